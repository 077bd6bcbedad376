"""A background whitens, and makes detectors, as the formulas say."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from sklearn.covariance import oas
from sklearn.utils import estimator_checks

import gda
from reference import make_data

X = make_data(500, 6, 3)[0]
POSITIVES = X[:7] + 1


def solved(rows, positives, ridge=0.0):
    covariance = np.cov(rows, rowvar=False) + ridge * np.eye(rows.shape[1])
    return np.linalg.solve(covariance, positives.mean(axis=0) - rows.mean(axis=0))


@pytest.mark.parametrize("ridge", [0.0, 0.3])
def test_a_detector_is_the_log_likelihood_ratio(ridge):
    w, b = gda.Background(ridge).fit(X).detector(POSITIVES)
    covariance = np.cov(X, rowvar=False) + ridge * np.eye(6)
    sought, rest = (multivariate_normal(rows.mean(axis=0), covariance) for rows in (POSITIVES, X))
    np.testing.assert_allclose(w, solved(X, POSITIVES, ridge), atol=1e-12)
    np.testing.assert_allclose(X @ w + b, sought.logpdf(X) - rest.logpdf(X), atol=1e-10)


@pytest.mark.parametrize("example", [X[0], X[:1], X[0].tolist()])
def test_one_example_is_enough(example):
    np.testing.assert_allclose(gda.Background().fit(X).detector(example)[0], solved(X, X[:1]))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_whitened_rows_are_centred_and_decorrelated(kernel, dtype):
    rows = (make_data(5000, 6, 3)[0] * np.logspace(-2, 6, 6) + 100).astype(dtype)
    whitened = gda.Background().fit(rows).whiten(rows)
    tolerance = 1e-10 if dtype == np.float64 else 1e-5
    assert whitened.dtype == dtype
    np.testing.assert_allclose(whitened.mean(axis=0, dtype=float), 0, atol=tolerance)
    np.testing.assert_allclose(np.cov(whitened, rowvar=False), np.eye(6), atol=tolerance)


def test_streaming_merging_and_weights_equal_the_batch():
    streamed = gda.Background(0.1)
    for chunk in np.split(X, [0, 1, 2, 90]):
        streamed.partial_fit(chunk)
    halves = [gda.Background().fit(half).moments_ for half in np.split(X, 2)]
    padded, weights = np.r_[X, X[:50], X[:9] + 5], np.r_[[0.5] * 50, [1] * 450, [0.5] * 50, [0] * 9]
    for background in (streamed, gda.Background(0.1).fit_moments(sum(halves))):
        np.testing.assert_allclose(background.mean_, X.mean(axis=0))
        np.testing.assert_allclose(background.covariance_, np.cov(X, rowvar=False))
        np.testing.assert_allclose(background.detector(POSITIVES)[0], solved(X, POSITIVES, 0.1))
    weighted = gda.Background().fit(padded, sample_weight=2 * weights)
    np.testing.assert_allclose(weighted.covariance_, np.cov(np.r_[X, X], rowvar=False))


def test_redundant_columns_change_no_score():
    def widened(rows):
        return np.c_[np.full(len(rows), 0.1), rows, 3 * rows[:, 0] - rows[:, 1] + 1]

    plain, wide = gda.Background().fit(X), gda.Background().fit(widened(X))
    (w, b), (wide_w, wide_b) = plain.detector(POSITIVES), wide.detector(widened(POSITIVES))
    np.testing.assert_allclose(widened(X) @ wide_w + wide_b, X @ w + b, atol=1e-10)
    white, wide_white = plain.whiten(X[:20]), wide.whiten(widened(X[:20]))
    np.testing.assert_allclose(wide_white @ wide_white.T, white @ white.T, atol=1e-10)


def test_a_ridge_uses_every_column_without_a_warning():
    few, positives = np.c_[X[:4], np.ones(4)], np.c_[POSITIVES, np.zeros(7)]
    w, _ = gda.Background(0.01).fit(few).detector(positives)
    np.testing.assert_allclose(w, solved(few, positives, 0.01))
    np.testing.assert_allclose(gda.Background(2).fit(X[:1]).detector(X[1])[0], (X[1] - X[0]) / 2)


def test_too_few_rows_are_shrunk_with_a_warning():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(30, 60)) + rng.normal(size=(30, 1))
    with pytest.warns(gda.SingularCovarianceWarning, match="too few rows for 60 columns"):
        background = gda.Background().fit(rows)
    auto = gda.Background(shrinkage="auto").fit(rows)
    np.testing.assert_array_equal(background.covariance_, auto.covariance_)
    background = gda.Background(shrinkage="oas").fit(rows)
    covariance = np.cov(rows, rowvar=False)
    amount = oas(rows / rows.std(axis=0))[1] * 31 / 30  # it counts 30 degrees of freedom, not 29
    shrunk = (1 - amount) * covariance + amount * np.diag(covariance.diagonal())
    expected = np.linalg.solve(shrunk, 1 - rows.mean(axis=0))
    np.testing.assert_allclose(background.detector(np.ones(60))[0], expected)


def test_saving_and_pickling(tmp_path):
    frame = pd.DataFrame(X, columns=list("abcdef"))
    background = gda.Background(0.1).fit(frame[:300])
    background.save(tmp_path / "b.gda")
    loaded = gda.load(tmp_path / "b.gda")
    for twin in (loaded, pickle.loads(pickle.dumps(background))):
        np.testing.assert_array_equal(twin.whiten(frame), background.whiten(frame))
        np.testing.assert_array_equal(
            twin.detector(frame[:3])[0], background.detector(frame[:3])[0]
        )
        with pytest.raises(ValueError, match="feature names should match"):
            twin.detector(frame[list("bacdef")])
    resumed = gda.Background().fit_moments(loaded.moments).partial_fit(frame[300:])
    np.testing.assert_allclose(resumed.covariance_, np.cov(X, rowvar=False))
    np.testing.assert_allclose(loaded.mean, X[:300].mean(axis=0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda b: b.set_params(ridge=-1).partial_fit(X), "ridge must be"),
        (lambda b: b.fit(X[:1]), "no column varies"),
        (lambda b: b.fit(X[:0]), "nothing to fit"),
        (lambda b: b.partial_fit(X[:, :2]), "Background is expecting 6"),
        (lambda b: b.partial_fit(np.r_[X, np.full((1, 6), np.inf)]), "row 500, column 0"),
        (lambda b: b.fit_moments(gda.Moments().update(X, np.arange(500) % 2)), "single class"),
        (lambda b: b.detector(X[:0]), "at least one example"),
        (lambda b: b.detector(X[0] * np.nan), "NaN"),
        (lambda b: b.detector(X[:, :2]), "Background is expecting 6"),
    ],
)
def test_bad_input_leaves_the_fit_as_it_was(call, message):
    background = gda.Background().fit(X)
    with pytest.raises(ValueError, match=message):
        call(background)
    np.testing.assert_allclose(background.detector(POSITIVES)[0], solved(X, POSITIVES))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_conforms_to_scikit_learn():
    estimator_checks.check_estimator(gda.Background(), on_skip=None)
    estimator_checks.check_dataframe_column_names_consistency("Background", gda.Background())
    estimator_checks.check_set_output_transform_pandas("Background", gda.Background())
