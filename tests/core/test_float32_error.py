"""The estimate that decides which rows float64 must redo, against float32's real error."""

import numpy as np
import pytest

import gda
from gda import _core
from gda.scoring import packing

N_ROWS = 800


def covariances(p, rng):
    rotation, lags = np.linalg.qr(rng.normal(size=(p, p)))[0], np.arange(p)
    yield np.eye(p)
    yield rotation * np.geomspace(1, 1e-5, p) @ rotation.T
    yield rotation * np.r_[np.ones(p - 1), 1e-4] @ rotation.T
    yield 0.99 + 0.01 * np.eye(p)
    yield 0.99 ** np.abs(lags[:, None] - lags)


def awkward_rows(covariance, rng):
    """Typical rows, outliers, rows off the data's surface, common shifts and spikes."""
    noise = rng.normal(size=(N_ROWS, len(covariance)))
    X = noise @ np.linalg.cholesky(covariance).T
    X[:100] *= 8
    X[100:200] += 0.3 * noise[100:200]
    X[200:300] = 0.1 * X[200:300] + 5 * rng.normal(size=(100, 1))
    X[300:400, -1] += 30
    return X.astype(np.float32)


def error_over_estimate(model, X):
    formula = model.gaussians.formula("posterior")
    plan = packing.float64_plan(formula)
    sizes = packing.sizes_of(rounded := packing.with_float32_origin(formula))
    bound = packing.error_bound(rounded, sizes, plan.blas)
    trusting = packing.pack(
        rounded, plan.blas, error=dict.fromkeys(bound, 0.0), sizes=dict.fromkeys(sizes, 0.0)
    )
    scorer = _core.Scorer(plan, [("scores", 3, None)], None, 0)
    single, double = (
        scorer.score_array(X, trusting, 1),
        scorer.score_array(X * np.float64(1), None, 1),
    )
    assert (single != double.astype(np.float32)).any()

    best = double.max(axis=1)
    norm, gap = (
        np.linalg.norm((X - formula.origin) / packing.units_of(formula), axis=1),
        bound["ceiling"] - best,
    )
    estimate = bound["base"] + bound["per_norm"] * norm + bound["per_gap"] * np.abs(gap)
    estimate += (bound["root_base"] + bound["root_per_norm"] * norm) * np.sqrt(np.abs(gap))
    error = single - double
    error -= np.take_along_axis(error, double.argmax(axis=1)[:, None], axis=1)
    return (np.abs(error) * (double > best[:, None] - 12) / estimate[:, None]).max()


@pytest.mark.parametrize("p", [2, 9, 64, 200])
@pytest.mark.parametrize("far", [0, 30])
def test_the_estimate_exceeds_the_error(kernel, p, far):
    rng = np.random.default_rng(p)
    step = np.where(np.arange(p) < p / 2, 0.2, -0.2) / np.sqrt(p)
    means, y = np.array([step, -step, far + 0.3 * step]), np.arange(900) % 3
    cases = [(gda.NaiveBayes().fit(means[y] + rng.normal(size=(900, p)), y).model_, np.eye(p))]
    for C in covariances(p, rng):
        for covariance in (C, [C, C * (1 + 0.3 / np.sqrt(p)), C]):
            cases.append((gda.Model.from_parameters(means, covariance), C))
    assert max(error_over_estimate(model, awkward_rows(C, rng)) for model, C in cases) < 1


@pytest.mark.parametrize("p", [20, 150, 700])
def test_probabilities_of_classes_whose_weights_differ_in_length(kernel, p):
    rng = np.random.default_rng(p)
    means = rng.normal(size=(30, p)) / np.sqrt(p) * np.geomspace(2, 60, 30)[:, None]
    means = np.r_[means, means + rng.normal(size=(30, p)) / np.sqrt(p)]
    X = (means[rng.integers(60, size=3000)] + rng.normal(size=(3000, p))).astype(np.float32)
    model = gda.Model.from_parameters(means, np.eye(p))
    found, exact = model.predict_proba(X), model.predict_proba(X.astype(np.float64))
    assert np.abs(found - exact).max() < 1e-4
