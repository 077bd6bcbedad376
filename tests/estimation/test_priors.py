"""Priors, and classes that have no rows yet."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gda
from reference import Reference, make_data

X, codes = make_data(300, 4, 4)
y = np.array(["c", "a", "b", "b"])[codes]


@pytest.mark.parametrize(
    ("priors", "values"),
    [
        (None, [0.25, 0.5, 0.25]),
        ("uniform", [1 / 3] * 3),
        ([0.7, 0.2, 0.1], [0.7, 0.2, 0.1]),
        ({"c": 0.1, "a": 0.7, "b": 0.2}, [0.7, 0.2, 0.1]),
        (pd.Series({"c": 0.1, "a": 0.7, "b": 0.2}), [0.7, 0.2, 0.1]),
    ],
)
def test_priors_add_their_logarithm_and_nothing_else(estimator, priors, values):
    clf = estimator(priors=priors).fit(X, y)
    expected = Reference(estimator.__name__, X, y, priors=values)
    assert_allclose(clf.priors_, values)
    assert_allclose(clf.predict_log_proba(X), expected.predict_log_proba(X), atol=1e-10)
    assert_array_equal(clf.covariance_, estimator().fit(X, y).covariance_)


def test_a_prior_of_zero(estimator):
    clf = estimator(priors=[0.5, 0, 0.5]).fit(X, y)
    assert_array_equal(clf.predict_log_proba(X)[:, 1], -np.inf)
    assert set(clf.predict(X)) == {"a", "c"}
    assert np.isfinite(clf.log_likelihood(X)).all()


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ([0.5, 0.5], "2 entries, but there are 3 classes"),
        ([1, 1, 1], "sum to 1"),
        ([np.nan, 0.5, 0.5], "NaN"),
        ([[0.2, 0.3, 0.5]], "1-D"),
        ({"a": 0.5, "b": 0.5}, "no entry for class 'c'"),
        ("equal", "uniform"),
    ],
)
def test_bad_priors(priors, message):
    with pytest.raises(ValueError, match=message):
        gda.LDA(priors=priors).fit(X, y)


@pytest.mark.parametrize("priors", [None, "uniform"])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_declared_class_has_probability_zero_and_changes_nothing(estimator, priors, offset):
    rows = X + offset
    clf = estimator(priors=priors).partial_fit(rows, y, classes=["a", "ab", "z"])
    assert clf.classes_.tolist() == ["a", "ab", "b", "c", "z"]
    found, plain = clf.predict_proba(rows), estimator(priors=priors).fit(rows, y)
    assert_array_equal(found[:, [1, 4]], 0)
    assert_allclose(found[:, [0, 2, 3]], plain.predict_proba(rows), atol=1e-10 + 1e-15 * offset)
    assert "z" in clf.partial_fit(rows + 9, ["z"] * len(X)).predict(rows + 9)


def test_given_priors_are_shared_among_the_classes_seen_so_far(estimator):
    clf = estimator(priors={"a": 0.1, "b": 0.3, "c": 0.6}).partial_fit(X[y != "c"], y[y != "c"])
    assert_allclose(clf.priors_, [0.25, 0.75])
    assert_allclose(clf.partial_fit(X, y).priors_, [0.1, 0.3, 0.6])


def test_one_class_so_far(estimator):
    clf = estimator().partial_fit(X, ["b"] * len(X), classes=["a", "b"])
    assert_array_equal(clf.predict_proba(X), [[0, 1]] * len(X))
    with pytest.raises(ValueError, match="only one class"):
        clf.fit(X, ["b"] * len(X))
