"""Inputs on which other implementations fail or are silently wrong, with their right values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_digits

import gda

A = np.array([[0.0], [1], [2], [3], [2], [8]])
a = np.array([0, 0, 0, 0, 1, 1])
q = np.array([[4.0]])
BOTH = pytest.mark.parametrize(
    ("cls", "expected"), [(gda.LDA, 0.4411181245), (gda.QDA, 0.4910764413)]
)
singular = gda.SingularCovarianceWarning


def P(clf, row=q):
    return clf.predict_proba(row)[0, 1]


def near(value, tolerance=1e-10):
    return pytest.approx(value, abs=tolerance)


@pytest.mark.parametrize(
    ("options", "weights", "lda", "qda"),
    [
        ({}, None, 0.4411181245, 0.4910764413),
        ({"ddof": 0}, None, 0.4979088692, 0.6822772062),
        ({"priors": [0.1, 0.9]}, None, 0.9342415176, 0.9455597717),
        ({}, [2, 1, 1, 1, 1, 3], 0.4853795239, 0.7114051744),
        ({}, [1 / 6] * 6, 0.4411181245, 0.4910764413),
    ],
)
def test_six_rows(options, weights, lda, qda):
    assert P(gda.LDA(**options).fit(A, a, weights)) == near(lda)
    assert P(gda.QDA(**options).fit(A, a, weights)) == near(qda)
    assert P(gda.NaiveBayes(**options).fit(A, a, weights)) == near(qda)


@pytest.mark.parametrize("priors", [[-0.2, 1.2], [1.0]])
def test_bad_priors(estimator, priors):
    with pytest.raises(ValueError, match="priors"):
        estimator(priors=priors).fit(A, a)


def test_log_probabilities_and_distances_far_out():
    clf = gda.LDA().fit(A, a)
    assert clf.predict_log_proba([[50], [1000]])[:, 0] == near([-27.76337456, -606.02424412], 1e-8)
    assert clf.predict_log_proba([[1e4]])[0, 0] < -6000
    assert clf.mahalanobis([[50.0]])[0] == near([409.08695652, 352.17391304], 1e-8)


def test_a_class_of_one_row_in_lda():
    assert P(gda.LDA().fit(A[:5], a[:5])) == near(0.3293128968)


@pytest.mark.parametrize("estimator", [gda.QDA, gda.NaiveBayes])
def test_a_class_of_one_row_borrows_the_pooled_covariance(estimator):
    with pytest.warns(singular, match="class 1 has no scatter"):
        assert P(estimator().fit(A[:5], a[:5])) == near(0.3293128968)


@BOTH
def test_offsets_and_units(cls, expected):
    assert P(cls().fit(A + 1e9, a), q + 1e9) == near(expected)
    assert P(cls().fit(A * 1e-9, a), q * 1e-9) == near(expected)


@BOTH
@pytest.mark.parametrize("column", [lambda x: 0 * x + 0.1, lambda x: 3 * x + 1])
def test_a_redundant_column(cls, expected, column):
    assert P(cls().fit(np.c_[A, column(A)], a), np.c_[q, column(q)]) == near(expected)


@BOTH
@pytest.mark.parametrize("step", [1, -1])
def test_a_row_at_a_time(cls, expected, step):
    clf = cls()
    for row, label in zip(A[::step], a[::step], strict=True):
        clf.partial_fit([row], [label])
    assert P(clf) == near(expected)


def test_no_spread_within_classes(estimator):
    X, y = [[2.0], [2], [5], [5]], [0, 0, 1, 1]
    with pytest.warns(singular, match="column 0 is constant within classes") as caught:
        assert_array_equal(estimator().fit(X, y).predict(X), y)
    assert len(caught) == 1


def test_a_column_equal_to_the_label(estimator):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=500)
    X = np.c_[rng.normal(size=(500, 5)), y]
    with pytest.warns(singular, match="column 5"):
        assert estimator().fit(X, y).score(X, y) == 1


def test_equal_class_means():
    rows = np.array([[1.0, 0], [-1, 0], [0, 1], [0, -1]]) + 0.1
    clf = gda.LDA().fit(np.tile(rows, (4, 1)), np.repeat([0, 1, 2, 2], 4))
    assert_allclose(clf.predict_proba([[3, 7]]), [[0.25, 0.25, 0.5]])
    assert clf.transform(rows).shape == (4, 2)
    assert_array_equal(clf.explained_variance_ratio_, [0, 0])


def test_three_means_on_a_line():
    noise = np.array([[1.0, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1]])
    y = np.repeat([0, 1, 2], 6)
    X = np.tile(noise, (3, 1)) + y[:, None]
    clf = gda.LDA().fit(X, y)
    assert len(clf.get_feature_names_out()) == 2
    within = clf.transform(X) - clf.transform(clf.means_)[y]
    assert_allclose(within.T @ within / 15, np.eye(2), atol=1e-12)


def test_float32_rows_with_an_offset(estimator):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200_000)
    X = (rng.normal(size=(200_000, 3)) + y[:, None] + 1e4).astype(np.float32)
    exact = X.astype(np.float64)
    clf = estimator().fit(X, y)
    assert_allclose(
        clf.means_ - 1e4, [(exact[y == k] - 1e4).mean(axis=0) for k in (0, 1)], atol=1e-11
    )
    assert_allclose(clf.predict_proba(X), estimator().fit(exact, y).predict_proba(exact), atol=1e-4)


@pytest.mark.parametrize("copies", [1, 50_000])
def test_extreme_float32_rows(copies):
    rows = np.tile(np.float32([[1e20], [-3.4e38]]), (copies, 1))
    clf = gda.QDA().fit(A.astype(np.float32), a)
    assert (clf.predict(rows) == 1).all()
    assert (clf.predict_proba(rows) == [0, 1]).all()


def test_extreme_float64_rows():
    rows = [[1e200], [-1.7e308]]
    assert_array_equal(gda.QDA().fit(A, a).predict_proba(rows), [[0, 1], [0, 1]])
    lda = gda.LDA().fit(A, a)
    assert_array_equal(lda.predict(rows), [1, 0])
    assert_allclose(lda.decision_function(rows), np.ravel(rows) * lda.coef_[0, 0])
    assert_array_equal(lda.mahalanobis(rows), np.inf)


def test_breast_cancer_needs_no_shrinkage():
    X, y = load_breast_cancer(return_X_y=True)
    clf = gda.QDA().fit(X, y)
    assert_array_equal(clf.shrinkage_, 0)
    assert clf.score(X, y) > 0.97


def test_digits():
    X, y = load_digits(return_X_y=True)
    with pytest.warns(singular):
        assert gda.QDA().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) == near(0.967, 0.005)
    with pytest.warns(singular):
        assert gda.LDA().fit(X[:60], y[:60]).score(X[900:], y[900:]) > 0.765
