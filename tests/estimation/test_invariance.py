"""What must not change a fit: chunks, merges, the order of rows, units and shifts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import gda
from reference import Reference, make_data

seeds = st.integers(0, 2**32 - 1)
classes = st.sampled_from([gda.LDA, gda.QDA, gda.NaiveBayes])
unit_free = st.sampled_from(
    [
        gda.LDA(),
        gda.QDA(),
        gda.NaiveBayes(),
        gda.LDA(shrinkage="auto"),
        gda.LDA(shrinkage="ledoit-wolf"),
        gda.LDA(rank=1),
        gda.QDA(shrinkage="auto"),
        gda.QDA(shrinkage=0.2, pooling=0.3),
    ]
)


def problem(seed):
    rng = np.random.default_rng(seed)
    p, n_classes = rng.integers(1, 12), rng.integers(2, 6)
    return rng, *make_data(n_classes * rng.integers(4 * p + 4, 90), p, n_classes, seed)


def chunks(rng, n):
    """Some are empty, and many lack classes."""
    return np.split(np.arange(n), np.sort(rng.integers(n, size=rng.integers(1, 30))))


@given(classes, seeds, st.booleans())
def test_any_chunks_in_any_order(cls, seed, by_class):
    rng, X, y = problem(seed)
    order = np.argsort(-y) if by_class else rng.permutation(len(y))
    clf = cls(shrinkage=0)
    for rows in chunks(rng, len(y)):
        clf.partial_fit(X[order[rows]], y[order[rows]])
    expected = Reference(cls.__name__, X, y).predict_proba(X)
    assert_allclose(clf.predict_proba(X), expected, rtol=0, atol=1e-10)


@given(classes, seeds, st.booleans())
def test_any_merge_tree(cls, seed, least):
    rng, X, y = problem(seed)
    weights = rng.exponential(size=len(y))
    kind = {gda.LDA: "pooled", gda.NaiveBayes: "diagonal"}.get(cls, "class") if least else "class"
    parts = [gda.Moments(kind).update(X[i], y[i], weights[i]) for i in chunks(rng, len(y))]
    parts.append(gda.Moments(kind))
    while len(parts) > 1:
        parts.append(parts.pop(rng.integers(len(parts))) + parts.pop(rng.integers(len(parts))))
    expected = Reference(cls.__name__, X, y, weights).predict_proba(X)
    assert_allclose(
        cls(shrinkage=0).fit_moments(parts[0]).predict_proba(X), expected, rtol=0, atol=1e-10
    )


@given(classes, seeds)
def test_chunks_at_a_large_offset(cls, seed):
    rng, X, y = problem(seed)
    X += 1e9
    clf = cls()
    for rows in chunks(rng, len(y)):
        clf.partial_fit(X[rows], y[rows])
    assert_allclose(clf.predict_proba(X), cls().fit(X, y).predict_proba(X), rtol=0, atol=1e-10)


@given(unit_free, seeds, st.sampled_from([12, 130]))
def test_units(clf, seed, decades):
    rng, X, y = problem(seed)
    expected = clf.fit(X, y).predict_proba(X)
    X *= 10 ** rng.uniform(-decades, decades, X.shape[1]) * rng.choice([-1, 1], X.shape[1])
    assert_allclose(clf.fit(X, y).predict_proba(X), expected, rtol=0, atol=1e-10)


@given(unit_free, seeds, st.sampled_from([1e3, 1e9, 1e12]))
def test_shifts(clf, seed, size):
    rng, X, y = problem(seed)
    shift = size * rng.uniform(-1, 1, X.shape[1])
    X += shift
    expected = clf.fit(X - shift, y).predict_proba(X - shift)
    assert_allclose(clf.fit(X, y).predict_proba(X), expected, rtol=0, atol=10 * np.spacing(size))


@pytest.mark.parametrize("cls", [gda.LDA, gda.QDA])
@pytest.mark.parametrize("p", [12, 50])
def test_units_and_shifts_of_singular_data(cls, p):
    rng, (X, y) = np.random.default_rng(0), make_data(60, p, 3)
    moved = (X + 1e3) * 10 ** rng.uniform(-12, 12, p)
    with pytest.warns(gda.SingularCovarianceWarning):
        first, second = (cls().fit(rows[:14], y[:14]) for rows in (X, moved))
    assert_allclose(second.predict_proba(moved), first.predict_proba(X), rtol=0, atol=1e-9)


@pytest.mark.parametrize("scale", [1e-130, 1e130])
def test_the_identity_target_at_any_common_scale(scale):
    X, y = make_data(90, 5, 3)
    clf = gda.QDA(shrinkage="auto", shrinkage_target="identity")
    expected = clf.fit(X, y).predict_proba(X)
    assert_allclose(clf.fit(X * scale, y).predict_proba(X * scale), expected, atol=1e-10)


@pytest.mark.parametrize("scale", [1e-200, 1e-150, 1e150, 1e200])
def test_a_scale_whose_squares_do_not_fit_is_refused(estimator, scale):
    X, y = make_data(90, 3, 3)
    with pytest.raises(ValueError, match=r"column 1 .* rescale"):
        estimator().fit(X * [1, scale, 1], y)
