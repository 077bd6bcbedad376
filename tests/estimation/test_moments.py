"""Moments: what they hold, how they merge, and what an update may cost."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gda
from memory import peak_bytes
from reference import Reference, make_data

X, y = make_data(200, 5, 4)
KINDS = pytest.mark.parametrize("kind", ["class", "pooled", "diagonal"])


def assert_same(first, second):
    for name in ("classes", "counts", "squared_weights", "means", "scatter", "n_rows"):
        assert_array_equal(getattr(first, name), getattr(second, name))


@KINDS
def test_what_they_hold(kind):
    weights = np.random.default_rng(0).exponential(size=len(y))
    moments = gda.Moments(kind).update(X.astype(np.float32), 10 - y, weights)
    expected = Reference("QDA", X.astype(np.float32), 10 - y, weights)
    scatter = {
        "class": expected.scatter,
        "pooled": expected.scatter.sum(axis=0),
        "diagonal": expected.scatter.diagonal(axis1=1, axis2=2),
    }[kind]
    assert_array_equal(moments.classes, [7, 8, 9, 10])
    assert_allclose(moments.counts, expected.counts, rtol=1e-14)
    assert_allclose(moments.means, expected.means, rtol=0, atol=1e-14)
    assert_allclose(moments.scatter, scatter, rtol=0, atol=1e-12)
    assert (moments.scatter.shape, moments.scatter.dtype) == (scatter.shape, np.float64)


@KINDS
def test_empty_moments_add_nothing(kind):
    moments = gda.Moments(kind).update(X, y)
    for empty in gda.Moments(kind), gda.Moments(kind).update(X[:0], y[:0]):
        assert_same(moments + empty, moments)
        assert_same(empty + moments, moments)
        with pytest.raises(ValueError, match="nothing to fit"):
            (gda.LDA if kind == "pooled" else gda.NaiveBayes)().fit_moments(empty)
    assert_same(sum([moments]), moments)


@KINDS
def test_nothing_is_shared_with_sums_models_or_attributes(kind):
    first, second = (gda.Moments(kind).update(X[i::2], y[i::2]) for i in range(2))
    before = pickle.loads(pickle.dumps(first))
    clf = (gda.NaiveBayes if kind == "diagonal" else gda.LDA)().fit_moments(first)
    for other in first + second, first + gda.Moments(kind), first + first, clf.moments_:
        other.update(X, y)
    clf.partial_fit(X, y)
    first.means[:], first.scatter[:], first.counts[:] = 0, 0, 0
    assert_same(first, before)


@pytest.mark.parametrize("half_life", [None, 50])
@pytest.mark.parametrize(
    ("rows", "weights"),
    [
        (np.where(np.arange(200)[:, None] == 199, np.nan, X), None),
        (X * 1e200, None),
        (X[:, :4], None),
        (X, np.r_[-1, np.ones(199)]),
    ],
)
def test_an_update_that_raises_changes_nothing(half_life, rows, weights):
    moments = gda.Moments(half_life=half_life).update(X, y)
    with pytest.raises(ValueError, match=r"NaN|overflow|features|negative"):
        moments.update(rows, y + 1, weights)
    assert_same(moments, gda.Moments(half_life=half_life).update(X, y))


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (gda.Moments("pooled").update(X, y), "scatter="),
        (gda.Moments(half_life=9).update(X, y), "half_life="),
        (gda.Moments().update(X[:, :2], y), "2 features"),
    ],
)
def test_moments_that_do_not_fit_together(other, message):
    with pytest.raises(ValueError, match=message):
        gda.Moments().update(X, y) + other


def test_moments_that_cannot_serve_an_estimator():
    with pytest.raises(ValueError, match="gather them with scatter='class'"):
        gda.QDA().fit_moments(gda.Moments("pooled").update(X, y))


def test_a_merge_that_overflows_is_refused_by_the_fit(estimator):
    low, high = (gda.Moments().update([[value]] * 2, [0, 1]) for value in (-1e200, 1e200))
    with pytest.raises(ValueError, match="rescale"):
        estimator().fit_moments(low + high)


@pytest.mark.parametrize("half_life", [None, 1000])
def test_a_small_chunk_copies_only_its_own_classes(half_life):
    rows, labels = make_data(600, 64, 300)
    clf = gda.QDA(half_life=half_life).partial_fit(rows, labels)
    matrix = 64 * 64 * 8
    with peak_bytes(above=matrix, below=10 * matrix):
        clf.partial_fit(rows[:2], labels[:2])


def test_lda_never_holds_a_matrix_for_each_class():
    rows, labels = make_data(3000, 128, 300)
    gda.LDA().fit(X, y)  # whose imports are not to be counted
    with peak_bytes(below=300 * 128 * 128 * 8 / 10):
        gda.LDA().fit(rows, labels)


@pytest.mark.parametrize("scatter", ["class", "pooled", "diagonal"])
def test_moments_from_arrays_fit_and_merge_like_gathered_ones(scatter):
    rows, labels = make_data(300, 4, 3)
    known = Reference("QDA", rows[:200], labels[:200])
    sums = {
        "class": known.scatter[::-1],
        "pooled": known.scatter.sum(axis=0),
        "diagonal": known.scatter.diagonal(axis1=1, axis2=2)[::-1],
    }[scatter]
    given = gda.Moments.from_arrays(known.counts[::-1], known.means[::-1], sums, [2, 1, 0])
    whole = gda.Moments(scatter).update(rows, labels)
    assert_allclose(given.update(rows[200:], labels[200:]).scatter, whole.scatter, atol=1e-10)
    assert_allclose(given.means, whole.means, atol=1e-12)
    with pytest.raises(ValueError, match="scatter must"):
        gda.Moments.from_arrays(known.counts, known.means, -sums)
