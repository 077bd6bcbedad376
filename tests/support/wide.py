"""Tables with fewer rows than columns, and a switch between the two forms of their moments."""

import contextlib
from unittest import mock

import numpy as np

KINDS = [
    *("plain", "units", "counts", "constant", "few columns", "low rank", "low rank and apart"),
    *("repeated", "weighted", "heavy", "far", "one each", "many classes"),
]


@contextlib.contextmanager
def form(low_rank):
    """Small tables keep their rows too, and score through them; or no table does."""
    with (
        mock.patch("gda.moments.scatter_rows.LEAST_COLUMNS", 1 if low_rank else np.inf),
        mock.patch("gda.gaussians.low_rank._SMALL_MATRICES", 0),
    ):
        yield


def factor_data(n, p, n_classes, seed=0):
    """Classes that differ a little in every column, under a few strong common factors."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % n_classes
    noise = rng.normal(size=(n, p)) * (1 + 0.3 * (y[:, None] % 3))
    factors = rng.normal(size=(n, 4)) @ rng.normal(size=(4, p))
    return noise + factors + 0.3 * rng.normal(size=(n_classes, p))[y], y


def hard_table(kind, seed=0):
    """X, y and weights; then new rows, and a few of X's."""
    rng = np.random.default_rng(seed)
    K, p = int(rng.integers(2, 5)), int(rng.integers(30, 70))
    n = int(rng.integers(3 * K, p))
    if kind == "many classes":
        K, n = 24, 3 * p
    n = K if kind == "one each" else n
    X, y = factor_data(n + 12, p, K, seed)
    weights = {"weighted": np.r_[np.ones(K), rng.integers(0, 4, n - K)], "heavy": np.full(n, 1e3)}
    match kind:
        case "units":
            X = X * 10 ** rng.uniform(-4, 4, p) + 10 ** rng.uniform(-2, 3, p)
        case "counts":
            X = rng.poisson(np.exp(X / 4 - 2)) * 1.0
        case "constant":
            X[:, :5], X[:, 5], X[:, 7] = 3, y, X[:, 6]
        case "few columns":
            X[:, 3:] = 0
            X[:, 5] = X[:, 0] + 2 * X[:, 1]
        case "low rank":
            X = X[:, :3] @ rng.normal(size=(3, p))
        case "low rank and apart":
            X = X[:, :2] @ rng.normal(size=(2, p)) + np.outer(y, np.eye(p)[0])
        case "repeated":
            X[n - K : n] = X[n - 2 * K : n - K]
        case "far":
            X += 1e3 * rng.normal(size=(K, p))[y]
    return X[:n], y[:n], weights.get(kind), np.r_[X[n:], X[:3]]
