"""The bounds in docs/precision.md: against exact arithmetic, and float32 against float64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import gda
from exact import exact_probabilities
from reference import Reference, make_data

EPSILON = 2.0**-52
BOTH = pytest.mark.parametrize("cls", [gda.LDA, gda.QDA])


def ill_conditioned(n, p, n_classes, condition, seed=0):
    """The classes differ as much in the thin directions as in the wide ones."""
    X, y = make_data(n, p, n_classes, seed, spread=1.5)
    rotation = np.linalg.qr(np.random.default_rng(seed).normal(size=(p, p)))[0]
    return X * np.geomspace(1, condition**-0.5, p) @ rotation, y


def error_bound(kind, X, y):
    fit = Reference(kind, X, y)
    deviations = np.sqrt(fit.covariances.diagonal(axis1=1, axis2=2))
    condition = np.linalg.cond(fit.covariances / deviations[:, None] / deviations[..., None]).max()
    offset = np.abs(fit.means / deviations).max()
    return 1e-10 + 10 * EPSILON * (condition + offset * np.sqrt(condition))


def assert_within_bound(cls, X, y, bound=None):
    rows = X[:40]
    error = np.abs(
        cls(shrinkage=0).fit(X, y).predict_proba(rows)
        - exact_probabilities(cls.__name__, X, y, rows)
    )
    assert error.max() <= (bound or error_bound(cls.__name__, X, y))


@BOTH
@pytest.mark.parametrize("condition", [1, 1e4, 1e8, 1e11])
@pytest.mark.parametrize("offset", [0, 1e3])
def test_ill_conditioned_against_exact_arithmetic(cls, condition, offset):
    X, y = ill_conditioned(120, 5, 3, condition)
    assert_within_bound(cls, (X + offset) * np.geomspace(1e-12, 1e12, 5), y)


@BOTH
def test_powers_of_one_column(cls):
    x, y = make_data(150, 1, 2)
    assert_within_bound(cls, (x + 4) ** np.arange(1, 7), y)


@pytest.mark.parametrize("offset", [1e6, 1e9, 1e13])
def test_offsets_against_exact_arithmetic(estimator, offset):
    X, y = make_data(90, 3, 3)
    assert_within_bound(estimator, X + offset, y)


@pytest.mark.parametrize("distance", [1e3, 1e6, 1e12])
@pytest.mark.parametrize("remote", [0, 2])
def test_a_remote_class_costs_a_close_pair_nothing(estimator, distance, remote):
    X, y = make_data(90, 3, 3)
    assert_within_bound(estimator, X + distance * (y == remote)[:, None], y, 1e-9)


@pytest.mark.parametrize("distance", [1e3, 1e6, 1e9])
def test_close_pairs_far_from_each_other(estimator, distance):
    X, y = make_data(120, 3, 4)
    assert_within_bound(estimator, X + distance * (y // 2)[:, None] * [1, -2, 0], y)


@pytest.mark.parametrize("offset", [0, 1e6])
def test_classes_that_are_remote_at_several_scales(offset):
    means = np.array([[1e9], [-3.4e38], [0], [1], [1e25], [1e25 + 2.0**32]]) + offset
    model = gda.Model.from_parameters(means, [[1.0]])
    rows = np.r_[means, [[offset + 2]]]
    expected = softmax(-0.5 * (rows - means.T) ** 2, axis=1)
    np.testing.assert_allclose(model.predict_proba(rows), expected, rtol=0, atol=1e-9)


def test_given_variances_beyond_the_range_are_refused():
    with pytest.raises(ValueError, match="1e-140"):
        gda.Model.from_parameters([[0], [1]], [[1e-310]])


def test_a_class_of_fill_values():
    X, y = make_data(90, 3, 3)
    assert_within_bound(gda.LDA, np.where(y[:, None] == 1, -3.4e38, X), y, 1e-10)


@pytest.mark.parametrize("value", [1e6, -2e7])
@pytest.mark.parametrize("row", [0, 89])
def test_one_wild_value(estimator, value, row):
    X, y = make_data(90, 3, 3)
    X[row, 1] = value
    assert_within_bound(estimator, X, y, 1e-10)


def test_a_wild_first_row(estimator):
    X, y = make_data(90, 3, 3)
    X[0] = 1e5
    assert_within_bound(estimator, X, y)


@pytest.mark.parametrize("cls", [gda.QDA, gda.NaiveBayes])
@pytest.mark.parametrize("width", [1e-8, 1e-20])
def test_a_class_far_tighter_than_the_others(cls, width):
    X, y = make_data(90, 3, 3)
    assert_within_bound(cls, X * np.where(y == 1, width, 1)[:, None], y, 1e-10)


@pytest.mark.parametrize("size", [1e3, 1e10, 1e30])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_extreme_rows_among_ordinary_ones(estimator, size, dtype):
    X, y = make_data(90, 3, 3)
    rows = np.tile(X, (1000, 1)).astype(dtype)
    rows[::9001] *= size
    found = estimator().fit(X, y).predict_proba(rows)
    picks = np.r_[0:90_000:9001, 1:10]
    expected = exact_probabilities(estimator.__name__, X, y, rows[picks])
    assert_allclose(found[picks], expected, rtol=0, atol=1e-4 if dtype is np.float32 else 1e-10)


def assert_float32_keeps_up(clf, X, y):
    """Only a large batch is scored in float32."""
    narrow = X.astype(np.float32)
    wide = narrow.astype(np.float64)
    found = clf.fit(narrow, y).predict_proba(narrow)
    labels = clf.predict(narrow)
    assert found.dtype == np.float32
    assert_allclose(found, clf.fit(wide, y).predict_proba(wide), rtol=0, atol=1e-4)
    assert_array_equal(labels, clf.predict(wide))


@pytest.mark.parametrize("condition", [1, 1e2, 1e4, 1e6, 1e10])
@pytest.mark.parametrize(("p", "offset"), [(3, 0), (20, 0), (20, 1e3)])
def test_float32_when_ill_conditioned(estimator, condition, p, offset):
    X, y = ill_conditioned(40_000, p, 4, condition)
    assert_float32_keeps_up(estimator(), X + offset, y)


@pytest.mark.parametrize("distance", [10, 100, 1e3, 1e5])
def test_float32_with_close_pairs_far_apart(estimator, distance):
    X, y = make_data(40_000, 6, 6)
    X += distance * np.random.default_rng(0).normal(size=(3, 6))[y // 2]
    assert_float32_keeps_up(estimator(), X, y)


def test_float32_in_very_different_units(estimator):
    X, y = make_data(40_000, 6, 3)
    assert_float32_keeps_up(estimator(), X * np.geomspace(1e-30, 1e30, 6), y)
