"""Fitting with missing="marginalize" uses every value that there is."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

import gda
import gda.io
from reference import make_data


def holed(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def test_naive_bayes_is_exact_on_every_route():
    X, y = make_data(300, 30, 3)
    X, weights = holed(X + 1e6, 0.2), np.random.default_rng(1).integers(1, 4, 300)
    groups = [X[y == k].repeat(weights[y == k], axis=0) for k in range(3)]
    stream, merged = gda.NaiveBayes(missing="marginalize"), 0
    for some in np.array_split(np.argsort(-y), 17):
        stream.partial_fit(X[some], y[some], sample_weight=weights[some])
        merged += gda.Moments("diagonal", missing="marginalize").update(
            X[some], y[some], weights[some]
        )
    batch = gda.NaiveBayes(missing="marginalize").fit(X, y, weights)
    for clf in batch, stream, gda.NaiveBayes().fit_moments(merged):
        assert_allclose(clf.means_, [np.nanmean(rows, axis=0) for rows in groups], rtol=1e-14)
        assert_allclose(clf.covariance_, [np.nanvar(rows, axis=0, ddof=1) for rows in groups], 1e-8)
        assert_allclose(clf.priors_, np.bincount(y, weights) / weights.sum())


@pytest.mark.parametrize(("cls", "n_covariances"), [(gda.LDA, 1), (gda.QDA, 2)])
def test_the_fit_maximises_the_likelihood_of_what_was_seen(cls, n_covariances):
    X, y = make_data(200, 3, 2)
    X = holed(X @ (np.eye(3) + 0.5), 0.25)
    patterns, lower = np.unique(~np.isnan(X), axis=0), np.tril_indices(3)

    def unpacked(numbers):
        roots = np.zeros((n_covariances, 3, 3))
        roots[:, *lower] = numbers[6:].reshape(-1, 6)
        return numbers[:6].reshape(2, 3), np.resize(roots @ roots.transpose(0, 2, 1), (2, 3, 3))

    def loss(numbers):
        total = 0
        for k, (mean, covariance) in enumerate(zip(*unpacked(numbers), strict=True)):
            for has in patterns[patterns.any(axis=1)]:
                rows = X[(y == k) & (np.isnan(X) != has).all(axis=1)][:, has]
                total -= np.sum(
                    multivariate_normal.logpdf(rows, mean[has], covariance[has][:, has])
                )
        return total

    means, covariances = unpacked(
        minimize(loss, np.r_[[0] * 6, [*np.eye(3)[lower]] * n_covariances]).x
    )
    clf = cls(missing="marginalize", ddof=0).fit(X, y)
    assert_allclose(clf.means_, means, atol=1e-4)
    assert_allclose(clf.covariance_ - covariances, 0, atol=1e-3)


@pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")
@pytest.mark.parametrize(("n", "p", "share"), [(2000, 60, 0.05), (2000, 10, 0.4), (60, 100, 0.1)])
def test_few_complete_rows_cost_little(estimator, n, p, share):
    X, y = make_data(n + 2000, p, 2, spread=2)
    found = estimator(missing="marginalize").fit(holed(X[:n], share), y[:n]).score(X[n:], y[n:])
    assert found > estimator().fit(X[:n], y[:n]).score(X[n:], y[n:]) - 0.03


def test_files_equal_the_batch(estimator, tmp_path):
    X, y = make_data(900, 5, 3)
    frame = pd.DataFrame(holed(X, 0.2), columns=[*"abcde"])
    for part, some in enumerate(np.array_split(np.arange(900), 3)):
        frame.assign(label=y).iloc[some].to_parquet(tmp_path / f"{part}.parquet", index=False)
    found = gda.io.fit(estimator(missing="marginalize"), tmp_path, "label")
    expected = estimator(missing="marginalize").fit(frame, y)
    assert_allclose(found.predict_proba(frame), expected.predict_proba(frame), atol=1e-9)


def test_units_and_the_order_of_columns(estimator):
    X, y = make_data(400, 5, 3)
    X = holed(X, 0.2)
    moved, clf = ((X + 100) * np.geomspace(1e-8, 1e8, 5))[:, ::-1], estimator(missing="marginalize")
    assert_allclose(clf.fit(moved, y).predict_proba(moved), clf.fit(X, y).predict_proba(X), 0, 1e-8)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_class_that_never_has_a_column(estimator):
    X, y = make_data(3000, 4, 3, spread=4)
    rows = np.where((y[:, None] == 2) & (np.arange(4) == 1), np.nan, X)
    others = X[:, [0, 2, 3]]
    found = estimator(missing="marginalize").fit(rows, y).score(rows, y)
    assert found > estimator().fit(others, y).score(others, y) - 0.02


@pytest.mark.parametrize("cls", [gda.LDA, gda.QDA])
def test_a_stream_counts_what_it_skips_and_loses_no_class(cls):
    X, y = make_data(600, 3, 3)
    rows = np.where((y[:, None] == 2) & (np.arange(3) == 1), np.nan, X)
    with pytest.warns(UserWarning, match="200 of 600 rows"):
        clf = cls(missing="marginalize").partial_fit(rows, y)
    with pytest.raises(ValueError, match="every row of class 2"):
        clf.predict(X)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert set(clf.partial_fit(X, y).predict(X)) == {0, 1, 2}


@pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")
@pytest.mark.parametrize("seed", range(3))
def test_rare_dummies_with_gaps(estimator, seed):
    rng, y = np.random.default_rng(seed), np.arange(3000) % 3
    X = np.c_[rng.normal(size=(3000, 4)) + y[:, None], rng.random((3000, 5)) < 0.01]
    assert estimator(missing="marginalize").fit(holed(X[:300], 0.1), y[:300]).score(X, y) > 0.75


def test_a_separating_column_with_gaps(estimator):
    X, y = make_data(150, 4, 3)
    with pytest.warns(gda.SingularCovarianceWarning, match="column 4 is constant within classes"):
        clf = estimator(missing="marginalize").fit(holed(np.c_[X, y], 0.1), y)
    assert clf.score(np.c_[X, y], y) == 1


@pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")
@pytest.mark.parametrize("n_seen", [0, 1, 9, 30])
def test_a_column_that_few_rows_have(estimator, n_seen):
    rng, y = np.random.default_rng(0), np.arange(3000) % 3
    X = rng.normal(size=(3000, 5)) + y[:, None]
    rows = X[:300].copy()
    rows[n_seen:, 1] = np.nan
    clf, others = estimator(missing="marginalize").fit(rows, y[:300]), np.delete(X, 1, axis=1)
    assert clf.score(X, y) > estimator().fit(others[:300], y[:300]).score(others, y) - 0.04
    assert np.mean(clf.typicality(X) < 0.01) < 0.1


@pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")
def test_empty_rows_do_not_pass_for_evidence(estimator):
    rng, y = np.random.default_rng(0), np.arange(3000) % 3
    X = rng.normal(size=(3000, 4)) + y[:, None]
    clf = estimator(missing="marginalize").fit(np.r_[X[:15], np.full((300, 4), np.nan)], y[:315])
    assert clf.score(X, y) > estimator().fit(X[:15], y[:15]).score(X, y) - 0.03


def test_gaps_in_a_single_class(estimator):
    X = make_data(400, 3, 1)[0]
    gappy = np.where(np.arange(1200).reshape(X.shape) % 37, X, np.nan)
    with pytest.raises(ValueError, match="only one class"):
        estimator(missing="marginalize").fit(gappy, np.zeros(400))
    ours, whole = (gda.Background(missing="marginalize").fit(each) for each in (gappy, X))
    assert_allclose(ours.covariance_, whole.covariance_, atol=0.05 * X.var(axis=0).max())
