"""Sample weights, and the weights that `half_life` gives."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import gda
from reference import Reference, make_data

X, y = make_data(300, 5, 3)
seeds = st.integers(0, 2**32 - 1)
classes = st.sampled_from([gda.LDA, gda.QDA, gda.NaiveBayes])
CLASSIFIERS = [
    gda.LDA(),
    gda.QDA(),
    gda.NaiveBayes(),
    gda.LDA(shrinkage="auto", rank=1),
    gda.LDA(shrinkage="ledoit-wolf"),
    gda.QDA(shrinkage="auto", pooling=0.2),
    gda.QDA(shrinkage="ledoit-wolf"),
]
EACH = pytest.mark.parametrize("clf", CLASSIFIERS, ids=repr)


def probabilities(clf, *data):
    return clone(clf).fit(*data).predict_proba(X)


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-10)


@EACH
def test_whole_weights_are_repeats(clf):
    times = np.random.default_rng(0).integers(5, size=len(y))
    repeated = probabilities(clf, X.repeat(times, axis=0), y.repeat(times))
    assert_close(probabilities(clf, X, y, times), repeated)


@given(classes, seeds, st.sampled_from([1e-3, 1, 1e3]), st.sampled_from([0, 0.5, 1, 2]))
def test_fractional_weights(cls, seed, scale, ddof):
    weights = scale * np.random.default_rng(seed).exponential(size=len(y))
    expected = Reference(cls.__name__, X, y, weights, ddof).predict_proba(X)
    assert_close(probabilities(cls(ddof=ddof), X, y, weights), expected)


@EACH
@pytest.mark.parametrize("scale", [1 / 300, 1e-30, 1e-130])
def test_the_scale_of_light_weights_does_not_matter(clf, scale):
    weights = np.random.default_rng(0).random(len(y))
    assert_close(probabilities(clf, X, y, weights * scale), probabilities(clf, X, y, weights))
    assert_close(probabilities(clf, X, y, np.full(len(y), scale)), probabilities(clf, X, y))


@EACH
@pytest.mark.parametrize("scale", [1e100, 1e200])
def test_huge_weights_are_that_many_rows(clf, scale):
    expected = probabilities(clf, X, y, np.full(len(y), 1e20))
    assert_close(probabilities(clf, X, y, np.full(len(y), scale)), expected)


@pytest.mark.parametrize("scale", [1e-200, 1e306])
def test_weights_beyond_float64_are_refused(estimator, scale):
    with pytest.raises(ValueError, match="rescale sample_weight"):
        estimator().fit(X / 1000, y, np.full(len(y), scale))


@pytest.mark.parametrize("clf", [gda.LDA(), gda.QDA(), gda.QDA(pooling=0.5), gda.NaiveBayes()])
def test_all_the_weight_on_one_row_of_each_class(clf):
    heavy = np.unique(y, return_index=True)[1]
    weights = np.full(len(y), 1e-30)
    weights[heavy] = [0.1, 0.2, 0.7]
    with pytest.warns(gda.SingularCovarianceWarning):
        found, expected = (probabilities(clf, X[i], y[i], weights[i]) for i in (slice(None), heavy))
    assert_close(found, expected)


@EACH
@pytest.mark.parametrize("place", [0, 150, 300])
@pytest.mark.parametrize(("value", "weight"), [(1e12, 0), (-1e300, 0), (1e30, 1e-200)])
def test_a_wild_row_of_no_weight_changes_nothing(clf, place, value, weight):
    data = np.insert(X, place, value, axis=0), np.insert(y, place, 1)
    weights = np.insert(np.ones(len(y)), place, weight)
    assert_close(probabilities(clf, *data, weights), probabilities(clf, X, y))


def test_one_class_far_lighter_than_the_others(estimator):
    weights = np.where(y == 1, 1e-100, 1)
    expected = Reference(estimator.__name__, X, y, weights, priors=[1 / 3] * 3).predict_proba(X)
    assert_close(probabilities(estimator(priors="uniform"), X, y, weights), expected)


@EACH
def test_a_class_of_no_weight_has_probability_zero(clf):
    found = probabilities(clf, X, y, y != 1)
    assert_array_equal(found[:, 1], 0)
    assert_close(found[:, [0, 2]], probabilities(clf, X[y != 1], y[y != 1]))


@given(classes, seeds, st.sampled_from([25, 200.5, 1e9]), st.booleans())
def test_half_life_however_the_stream_is_cut(cls, seed, half_life, weighted):
    rng = np.random.default_rng(seed)
    weights = rng.exponential(size=len(y)) if weighted else np.ones(len(y))
    faded = weights * 0.5 ** (np.arange(len(y))[::-1] / half_life)
    expected = Reference(cls.__name__, X, y, faded).predict_proba(X)

    streamed, merged = cls(half_life=half_life, shrinkage=0), gda.Moments(half_life=half_life)
    for rows in np.split(np.arange(len(y)), np.sort(rng.integers(len(y), size=40))):
        some = weights[rows] if weighted else None
        streamed.partial_fit(X[rows], y[rows], sample_weight=some)
        merged += gda.Moments(half_life=half_life).update(X[rows], y[rows], some)
    assert_close(streamed.predict_proba(X), expected)
    assert_close(cls(shrinkage=0).fit_moments(merged).predict_proba(X), expected)
    assert_close(probabilities(streamed, X, y, weights), expected)


@pytest.mark.parametrize("halvings", [250, 350, 390, 450, 1100])
def test_a_class_fades_away_alike_in_any_chunks(estimator, halvings):
    later, labels = make_data(20 * halvings, 2, 2)
    rows, labels = np.r_[X[:, :2] + 1, later], np.r_[np.full(len(X), 2), labels]
    whole, streamed = (estimator(half_life=20, priors="uniform") for _ in range(2))
    for start in range(0, len(rows), 500):
        streamed.partial_fit(rows[start : start + 500], labels[start : start + 500])
    assert_close(streamed.predict_proba(later), whole.fit(rows, labels).predict_proba(later))
    assert (whole.priors_[2] == 0) == (halvings > 300)


def test_half_life_forgets_a_distant_past(estimator):
    rows, labels = make_data(6000, 3, 2)
    clf = estimator(half_life=30).partial_fit(1e9 * (1 + X[:, :3]), y % 2)
    for start in range(0, len(rows), 100):
        clf.partial_fit(rows[start : start + 100], labels[start : start + 100])
    assert_close(
        clf.predict_proba(rows), estimator(half_life=30).fit(rows, labels).predict_proba(rows)
    )
