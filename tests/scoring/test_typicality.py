"""Of new Gaussian rows, the share below any level of typicality is about that level."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gda
from reference import make_data

pytestmark = pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")


def shares_below(clf, per_class, p, correlation, holes=0.0):
    rng, y, found = np.random.default_rng(0), np.arange(3 * per_class + 900) % 3, []
    for _ in range(30 if p < 100 else 5):
        own, common = rng.normal(size=(len(y), p)), rng.normal(size=(len(y), 1))
        X = np.sqrt(1 - correlation) * own + np.sqrt(correlation) * common + 50 * y[:, None]
        rows = np.where(rng.random((900, p)) < holes, np.nan, X[:900])
        found.append(clf.fit(X[900:], y[900:]).typicality(rows))
    return np.mean(np.less(found, 0.01)), np.mean(np.less(found, 0.5))


@pytest.mark.parametrize(
    ("per_class", "p"), [(12, 1), (10, 10), (20, 20), (50, 13), (20, 150), (300, 20)]
)
@pytest.mark.parametrize(
    ("clf", "correlation"),
    [
        *[(cls(), correlation) for cls in (gda.LDA, gda.QDA) for correlation in (0, 0.7)],
        (gda.NaiveBayes(), 0),
        (gda.LDA(ddof=0), 0),
        (gda.LDA(shrinkage=0.3), 0.7),
        (gda.QDA(shrinkage="oas", pooling=0.3), 0),
    ],
    ids=str,
)
def test_calibration(clf, correlation, per_class, p):
    rare, half = shares_below(clf, per_class, p, correlation)
    assert 0.003 < rare < 0.025
    assert 0.4 < half < 0.6


def test_calibration_with_missing_values(estimator):
    rare, half = shares_below(estimator(missing="marginalize"), 15, 12, 0, holes=0.3)
    assert 0.003 < rare < 0.025
    assert 0.4 < half < 0.6


def test_a_row_that_leaves_a_constant_is_atypical(estimator):
    X, y = make_data(300, 3, 3)
    clf = estimator(missing="marginalize").fit(np.c_[X, np.full(300, 0.1)], y)
    rows = np.c_[X[[0, 0, 0, 0]], [0.1, np.float32(0.1), np.nan, 0.11]]
    usual = estimator().fit(X, y).typicality(X[:1])[0]
    assert_allclose(clf.typicality(rows), [usual, usual, usual, 0])
    assert clf.typicality(rows, log=True)[3] == -np.inf
    assert_array_equal(clf.classify(rows, typicality=True).typicality, clf.typicality(rows))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_logarithms_rank_the_rows_whose_typicality_underflows(estimator, dtype):
    X, y = make_data(9000, 4, 2)
    clf, rows = estimator().fit(X, y), (X[:1] * [[1], [1e2], [1e3], [1e4]]).astype(dtype)
    logs = clf.typicality(rows, log=True)
    assert_allclose(np.exp(logs), clf.typicality(rows), rtol=1e-4)
    assert np.isfinite(logs).all()
    assert (np.diff(logs) < 0).all()


def test_one_row_in_each_class_rejects_nothing(estimator):
    X = make_data(90, 4, 3)[0]
    assert estimator().fit(X[:3], [0, 1, 2]).typicality(X).min() > 0.99
