"""The estimate that decides which rows float64 must redo, against float32's real error."""

import numpy as np
import pytest

import gda
from gda import _core
from gda.scoring.formulas import Formulas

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
    formula = Formulas(model.gaussians).of("posterior")
    bound = formula._error_bound(0)
    layout = _core.Layout(True, formula.wide_layout.blas)
    trusting = formula._plan(layout, True, dict.fromkeys(bound, 0.0))
    job = _core.Job(formula.wide_plan(), "scores", lambda _: 1, make_narrow=lambda: trusting)
    narrow, wide = np.empty((N_ROWS, 3), np.float32), job.quick(X.astype(np.float64), 1)
    assert job.run(X, True, narrow, None, np.zeros(N_ROWS, bool), 10**9, 1)
    assert (narrow != wide.astype(np.float32)).any()

    best = wide.max(axis=1)
    norm, gap = (
        np.linalg.norm((X - formula.origin) / formula.units, axis=1),
        bound["ceiling"] - best,
    )
    estimate = bound["base"] + bound["per_norm"] * norm + bound["per_gap"] * np.abs(gap)
    estimate += (bound["root_base"] + bound["root_per_norm"] * norm) * np.sqrt(np.abs(gap))
    error = narrow - wide
    error -= np.take_along_axis(error, wide.argmax(axis=1)[:, None], axis=1)
    return (np.abs(error) * (wide > best[:, None] - 12) / estimate[:, None]).max()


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
