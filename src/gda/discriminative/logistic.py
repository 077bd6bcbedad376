"""The search for the coefficients of logistic regression.

L-BFGS starts from the LDA solution, in coordinates that whiten the rows near the boundaries.
It is restarted in fresh coordinates until they show that nothing is left to gain.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import norm, qr
from scipy.optimize import minimize

from gda._base import checks
from gda._base.machine import check_memory
from gda._base.typing import Data, Floats
from gda.discriminative.linear import LinearModel
from gda.discriminative.log_loss import LogLoss, Point, product
from gda.inputs import as_table, labelled_rows

# The most parameters whose whole Hessian is worth factoring.
_MOST_COUPLED = 2048
_REMEMBERED_STEPS = 20
# Float64 cannot see a fall in the loss once the relative gradient is about this small.
_ROUNDING_TOLERANCE = 1e-5
# With less loss than this, the classes are separable and no penalty holds the weights back.
_NO_LOSS = 1e-16


class Solution(NamedTuple):
    """Pickles of format version 1 name this class."""

    model: LinearModel
    n_iterations: int
    converged: bool


def fit_logistic(
    X: Data,
    y: Data,
    sample_weight: Data,
    *,
    C: float,
    tol: float,
    max_iter: int,
    n_threads: int | None,
) -> Solution:
    """The options are those of `gda.LogisticRegression`."""
    if not checks.is_number(C) or not C > 0:
        raise ValueError(f"C must be a positive number, or numpy.inf for no penalty; got {C!r}")
    checks.check_fraction("tol", tol)
    checks.check_count("max_iter", max_iter)
    given = labelled_rows(X, y, sample_weight)
    table, loss = given.table, LogLoss(given, X, C, n_threads)
    n_classes, p = loss.gaps.shape
    check_memory(
        8 * (2 * _REMEMBERED_STEPS + 20) * n_classes * p,
        f"Logistic regression of {n_classes:,} classes on {p:,} features",
        "NaiveBayes needs less.",
    )
    if not loss.has_few_rows:
        point, n_iterations, converged = _minimise(loss, loss.start(), tol, max_iter)
        return Solution(loss.model(point), n_iterations, converged)

    # The optimal weights lie in the span of the rows: solve there, and finish on the rows as given.
    centred = np.concatenate([rows - loss.centre for *_, rows in table.arrays()])
    basis, coordinates = qr(centred.T, overwrite_a=True, mode="economic", check_finite=False)
    small = LogLoss(given._replace(table=as_table(coordinates.T)), None, C, n_threads)
    point, n_first, _ = _minimise(small, small.start(), tol / 100, max_iter)
    intercepts, weights = np.hsplit(point.seen_from(np.zeros(table.n_rows)).parameters, [1])
    start = loss.at(loss.centre, np.hstack([intercepts, product(weights, basis.T) * loss.used]))
    point, n_more, converged = _minimise(loss, start, tol, max_iter - n_first)
    return Solution(loss.model(point), n_first + n_more, converged)


def _minimise(loss: LogLoss, point: Point, tol: float, max_iter: int) -> tuple[Point, int, bool]:
    """Also returns the number of iterations, and whether they reached the optimum."""
    n_parameters = point.parameters.size
    has_few_parameters = loss.has_few_columns and n_parameters <= _MOST_COUPLED
    patience = 20 + min(n_parameters, _MOST_COUPLED) // 20  # about the cost of a whole Hessian
    n_iterations, coupled, converged = 0, False, True
    while point.value > _NO_LOSS:
        point, whitener = loss.coordinates(point, coupled)
        slope = norm(_whitened(point.gradient, whitener)) / np.sqrt(point.value)
        if slope <= tol or n_iterations == max_iter:
            converged = bool(slope <= tol)
            break
        most = min(patience, max_iter - n_iterations)
        found, n_steps = _search(loss, point, whitener, tol / slope, most)
        stuck, may_couple = found is point, has_few_parameters and not coupled
        if stuck and (slope <= _ROUNDING_TOLERANCE or not may_couple):
            converged = bool(slope <= _ROUNDING_TOLERANCE)
            break
        point, n_iterations = found, n_iterations + max(n_steps, 1)
        if may_couple and (stuck or n_steps == patience):
            # A whole Hessian soon goes stale, so its searches are short.
            coupled, patience = True, 3 + n_parameters // 50
        elif not coupled and n_steps == patience:
            patience *= 2  # a restart forgets what L-BFGS has learnt
    return point, n_iterations, converged


def _whitened(gradient: Floats, whitener: Any) -> Floats:
    """The whitener spans the parameters of one class, and then serves each, or of all classes."""
    return product(gradient.reshape(-1, whitener.shape[0]), whitener.T).ravel()


def _search(
    loss: LogLoss, start: Point, whitener: Any, reduction: float, most_steps: int
) -> tuple[Point, int]:
    """Run L-BFGS until the gradient has shrunk to `reduction` of its length."""
    # SciPy's first step has length 1; in this unit that is Newton's step.
    unit = norm(_whitened(start.gradient, whitener))
    best = start

    def value_and_gradient(position: Floats) -> tuple[float, Floats]:
        nonlocal best
        move = product(unit * position.reshape(-1, whitener.shape[0]), whitener)
        move = move.reshape(start.parameters.shape)
        # A move common to all classes changes no probability, and can only add to the penalty.
        parameters = start.parameters + move - move.mean(axis=0)
        point = loss.at(start.origin, parameters) if position.any() else start
        if point.value < best.value:
            best = point
        return float(point.value / unit**2), _whitened(point.gradient, whitener) / unit

    size = start.parameters.size
    options: Any = {
        "maxiter": most_steps,
        "gtol": reduction / np.sqrt(size),
        "ftol": 0,
        "maxls": 40,
        "maxcor": _REMEMBERED_STEPS,
    }
    result = minimize(
        value_and_gradient, np.zeros(size), jac=True, method="L-BFGS-B", options=options
    )
    return best, result.nit
