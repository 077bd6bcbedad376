"""A column that is constant, or linear in others, changes no textbook fit and raises no warning."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import gda
from reference import make_data

seeds = st.integers(0, 2**32 - 1)
classes = st.sampled_from([gda.LDA, gda.QDA])

COMBINATIONS = [
    lambda rng, X: np.full(len(X), rng.choice([0, 0.1, -1e9]), X.dtype),
    lambda rng, X: rng.choice(X, axis=1),
    lambda rng, X: -3 * rng.choice(X, axis=1) + 1,
    lambda rng, X: 1e-9 * rng.choice(X, axis=1),
    lambda rng, X: X.sum(axis=1),
    lambda rng, X: X[:, 0] - X[:, -1] / 7,
    lambda rng, X: X @ rng.normal(size=X.shape[1]).astype(X.dtype),
]


def padded(rng, X, kinds, count):
    """X with further columns among its own, each made from those before it."""
    columns, original = list(X.T), [True] * X.shape[1]
    for _ in range(count):
        place = rng.integers(1, len(columns) + 1)
        sources = np.transpose(columns[:place])[:, original[:place]]
        columns.insert(place, kinds[rng.integers(len(kinds))](rng, sources))
        original.insert(place, False)
    return np.transpose(columns), np.array(original)


def assert_as_without(clf, X, y, original, tolerance, rows=slice(None), weights=None):
    plain = X[:, original]
    expected = clf.fit(plain[rows], y[rows], weights).predict_proba(plain)
    clf.fit(X[rows], y[rows], weights)
    assert clf.model_.gaussians.n_used == original.sum()
    assert_allclose(clf.predict_proba(X), expected, rtol=0, atol=tolerance)


@given(classes, st.sampled_from([None, 0]), seeds)
def test_any_kind_anywhere(cls, amount, seed):
    rng = np.random.default_rng(seed)
    X, y = make_data(200, rng.integers(1, 12), rng.integers(2, 5), seed)
    X, original = padded(rng, X, COMBINATIONS, rng.integers(1, 20))
    assert_as_without(cls(shrinkage=amount), X, y, original, 1e-10)


@given(classes, seeds)
def test_in_any_order_of_columns(cls, seed):
    rng, (X, y) = np.random.default_rng(seed), make_data(200, 6, 3, seed)
    wide = rng.permutation(padded(rng, X, COMBINATIONS, 8)[0], axis=1)
    expected = cls().fit(X, y).predict_proba(X)
    assert_allclose(cls().fit(wide, y).predict_proba(wide), expected, rtol=0, atol=1e-7)


@given(classes, seeds, st.sampled_from([1e4, 1e9, 1e11]), st.sampled_from([3, 40]))
def test_at_large_offsets(cls, seed, offset, p):
    rng, (X, y) = np.random.default_rng(seed), make_data(1000, p, 3, seed)
    X, original = padded(rng, X + offset * rng.uniform(-1, 1, p), COMBINATIONS, 4)
    assert_as_without(cls(), X, y, original, 1e-10 + 10 * np.spacing(offset))


@given(classes, seeds, st.sampled_from([3, 40]))
def test_rounded_to_float32(cls, seed, p):
    rng, (X, y) = np.random.default_rng(seed), make_data(1000, p, 3, seed)
    X, original = padded(rng, X.astype(np.float32), COMBINATIONS, 4)
    assert X.dtype == np.float32
    assert_as_without(cls(), X, y, original, 1e-4)


@pytest.mark.parametrize("cls", [gda.LDA, gda.QDA])
def test_float32_rounding_is_never_used(cls):
    X, y = make_data(3000, 3, 4)
    counts = set()
    for offset in np.geomspace(4, 400, 150):
        moved = (X + offset).astype(np.float32)
        clf = cls().fit(np.c_[moved, 1.8 * moved[:, 0] + 32], y)
        assert_array_equal(clf.shrinkage_, 0)
        counts.add(clf.model_.gaussians.n_used)
    assert counts == {3}


@given(classes, seeds, st.sampled_from([1e3, 1e6, 1e9]))
def test_with_classes_far_apart(cls, seed, distance):
    rng, (X, y) = np.random.default_rng(seed), make_data(300, 5, 4, seed)
    X += distance * rng.normal(size=(2, 5))[y // 2]
    X, original = padded(rng, X, COMBINATIONS, 4)
    assert_as_without(cls(), X, y, original, 1e-10 + 100 * np.spacing(distance))


@given(classes, seeds)
def test_so_many_that_the_columns_outnumber_the_rows(cls, seed):
    rng, (X, y) = np.random.default_rng(seed), make_data(70, 8, 2, seed)
    X, original = padded(rng, X, COMBINATIONS, 100)
    assert_as_without(cls(), X, y, original, 1e-10)


@pytest.mark.parametrize("cls", [gda.LDA, gda.QDA])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_shares_and_indicators_that_sum_to_one(cls, dtype):
    rng, (X, y) = np.random.default_rng(0), make_data(5000, 6, 3)
    shares = np.exp(X, dtype=dtype)
    shares /= shares.sum(axis=1, keepdims=True)
    X = np.c_[np.eye(4, dtype=dtype)[(y + rng.binomial(5, 0.4, 5000)) % 4], shares]
    assert_as_without(
        cls(), X, y, ~np.isin(range(10), [3, 9]), 1e-4 if dtype is np.float32 else 1e-10
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_columns_that_are_nearly_always_tiny(dtype):
    X, y = make_data(2000, 12, 2)
    shares = softmax(X[:, 2:].astype(dtype) * 40, axis=1)
    X = np.c_[X[:, :2].astype(dtype), shares, 3 * shares[:, 0]]
    assert_as_without(gda.LDA(), X, y, np.arange(13) < 11, 1e-4)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_with_one_class_far_tighter_than_the_rest(n_classes):
    X, y = make_data(300, 4, n_classes)
    X = np.where(y[:, None] == 0, 1 + 1e-11 * X, X)
    assert_as_without(gda.QDA(), np.c_[X, X.sum(axis=1)], y, np.arange(5) < 4, 1e-10)


def test_rows_of_no_weight_need_not_keep_the_relation():
    X, y = make_data(400, 4, 2)
    X[:100, 3] = X[:100, 0] + X[:100, 1]
    assert_as_without(gda.LDA(), X, y, np.arange(4) < 3, 1e-10, weights=np.arange(400) < 100)


@pytest.mark.parametrize(
    ("p", "values"),
    [*product([3, 8], [[0.1], [1e150], [1e-300], [0.3, 0.1 + 0.2]]), (8, [1e300])],
)
def test_a_constant_large_small_or_with_rounding_noise(estimator, p, values):
    X, y = make_data(120, p, 3)
    X = np.c_[np.resize(values, 120), X]
    assert_as_without(estimator(), X, y, np.arange(p + 1) > 0, 1e-12)


def test_nothing_but_constants_gives_the_priors(estimator):
    clf = estimator().fit(np.full((4, 2), 0.1), [0, 1, 1, 1])
    assert_allclose(clf.predict_proba([[5.0, -1]]), [[0.25, 0.75]])


def test_values_in_a_column_that_was_left_out_are_ignored():
    X, y = make_data(90, 3, 3)
    clf = gda.QDA().fit(np.c_[X, X.sum(axis=1), np.ones(90)], y)
    assert_allclose(
        clf.predict_proba(np.c_[X, X[:, :2] * 1e6]), gda.QDA().fit(X, y).predict_proba(X)
    )


@given(classes, seeds)
def test_samples_keep_the_relations(cls, seed):
    rng, (X, y) = np.random.default_rng(seed), make_data(200, 5, 3, seed)
    X, original = padded(rng, X, COMBINATIONS, 6)
    drawn = cls().fit(X, y).sample(20, random_state=0)[0]
    slopes = np.linalg.lstsq(np.c_[X[:, original], np.ones(200)], X, rcond=None)[0]
    assert_allclose(np.c_[drawn[:, original], np.ones(20)] @ slopes, drawn, rtol=1e-9, atol=1e-9)


@pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")
@pytest.mark.parametrize("cls", [gda.LDA, gda.QDA])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_a_total_beside_a_separating_combination(cls, n_classes):
    y = np.arange(200) % n_classes
    for seed in range(12):
        parts = np.random.default_rng(seed).normal(size=(200, 6))
        X = np.c_[parts[:, 0] + y, parts, parts.sum(axis=1)]
        clf = cls().fit(X[:100], y[:100])
        assert clf.score(X[100:], y[100:]) == 1


@pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")
@pytest.mark.parametrize("cls", [gda.LDA, gda.QDA])
def test_rows_of_no_weight_do_not_make_an_accident_a_relation(cls):
    X, y = np.random.default_rng(0).normal(size=(30, 3)), np.arange(30) % 2
    weighted = cls().fit(X, y, sample_weight=np.arange(30) < 3)
    assert_allclose(weighted.predict_proba(X), cls().fit(X[:3], y[:3]).predict_proba(X), atol=1e-9)
