"""The search for the coefficients of logistic regression.

L-BFGS starts from the LDA solution, in coordinates that whiten the rows near the boundaries.
It is restarted in fresh coordinates until they show that nothing is left to gain. Where it is slow
or those coordinates could mislead, Newton's steps take over.
"""

from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import norm, qr
from scipy.optimize import minimize, nnls

from gda._base import checks
from gda._base.machine import check_memory
from gda._base.typing import Data, Floats
from gda.discriminative.linear import LinearModel
from gda.discriminative.log_loss import MOST_COUPLED, REMOTE, LogLoss, Point, Quadratic, product
from gda.inputs import as_table, labelled_rows

_REMEMBERED_STEPS = 20
# Float64 may not see a fall of this share of the objective.
_UNSEEN = 1e-10
# The share of a sum's terms that its rounding may reach.
_ROUNDING = 1e-15
# With less loss than this, the classes are separable and no penalty holds the weights back.
_NO_LOSS = 1e-16
# Enough for float64 to see the curvature of rows that have been separated.
_VISIBLE_LOSS = 1e-8
# Just under the 1 by which Newton's step widens the margin of a row that can be separated.
_WIDENED = 0.99
_WALLS_AT_ONCE = 32
# After so many of Newton's steps in a row that rounding spoils, more would only crawl.
_MOST_SPOILT_STEPS = 40


class Stop(Enum):
    """Why the search ended."""

    OPTIMUM = auto()
    MAX_ITER = auto()
    ROUNDING = auto()
    SEPARABLE = auto()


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
    nodata: float | None,
    n_threads: int | None,
) -> tuple[Solution, Stop]:
    """The options are those of `gda.LogisticRegression`."""
    if not checks.is_number(C) or not C > 0:
        raise ValueError(f"C must be a positive number, or numpy.inf for no penalty; got {C!r}")
    checks.check_fraction("tol", tol)
    checks.check_count("max_iter", max_iter)
    checks.check_nodata(nodata)
    given = labelled_rows(X, y, sample_weight, nodata)
    table, loss = given.table, LogLoss(given, X, C, n_threads)
    n_classes, p = loss.gaps.shape
    check_memory(
        8 * (2 * _REMEMBERED_STEPS + 20) * n_classes * p,
        f"Logistic regression of {n_classes:,} classes on {p:,} features",
        "NaiveBayes needs less.",
    )
    # Far rows would swamp the others in every column of the span.
    if loss.has_few_rows and not len(loss.far):
        # The optimal weights lie in the span of the rows: solve there, then on the rows as given.
        centred = np.concatenate([rows - loss.origin for *_, rows in table.arrays()])
        basis, coordinates = qr(centred.T, overwrite_a=True, mode="economic", check_finite=False)
        small = LogLoss(given._replace(table=as_table(coordinates.T)), None, C, n_threads)
        point, n_first, _ = _minimise(small, small.start(), tol / 100, max_iter)
        intercepts, weights = point.parameters[:, 0], point.parameters[:, 1:]
        slopes = product(weights, basis.T) * loss.used
        start = loss.at(np.c_[intercepts - weights @ small.origin, slopes])
    else:
        start, n_first = loss.start(), 0
    point, n_more, stop = _minimise(loss, start, tol, max_iter - n_first)
    if stop is Stop.ROUNDING or loss.is_held_back(point):
        loss.new_moments().add(given)  # refuses fill values
    if stop is Stop.SEPARABLE and np.any((loss.shares > 0) & (loss.shares != loss.least_share)):
        # Rows too light to show in the objective may still keep the classes from being separable.
        even = LogLoss(labelled_rows(X, y, loss.shares > 0), X, C, n_threads)
        if _minimise(even, even.start(), tol, max_iter)[2] is Stop.OPTIMUM:
            stop = Stop.OPTIMUM
    return Solution(loss.model(point, nodata), n_first + n_more, stop is Stop.OPTIMUM), stop


def _minimise(loss: LogLoss, point: Point, tol: float, max_iter: int) -> tuple[Point, int, Stop]:
    """Also returns the number of iterations."""
    n_parameters, has_far_rows = point.parameters.size, len(loss.far) > 0
    patience = 20 + min(n_parameters, MOST_COUPLED) // 20  # about the cost of a whole Hessian
    # Until its loss is very small, the curvature of a distant row hides what the others can gain.
    # Without a penalty, only a close fit tells whether an optimum exists.
    tol = min(tol, max(0.1 / loss.reach, 1e-6) if loss.penalty else 1e-6)
    no_loss = 0 if loss.penalty else _NO_LOSS * loss.least_share * loss.table.n_rows
    n_iterations, n_spoilt, coupled = 0, 0, has_far_rows and loss.has_few_parameters
    if loss.reach > REMOTE and point.value > no_loss:
        hope = loss.quadratic(point, coupled, hopeful=True)
        point = _along(loss, point, _newton_step(point, hope)[0])
    while point.value > no_loss:
        near = loss.quadratic(point, coupled)
        move, gain = _newton_step(point, near)
        may_couple = loss.has_few_parameters and not coupled
        if gain <= tol**2:
            if not (may_couple and near.is_uneven):
                break
            coupled = True
            continue
        if n_iterations >= max_iter:
            return point, n_iterations, Stop.MAX_ITER
        found, is_slow = point, False
        if coupled or has_far_rows:
            found, n_iterations = _along(loss, point, move), n_iterations + 1
        if not (coupled and has_far_rows) and n_iterations < max_iter and found.value > no_loss:
            # A whole Hessian soon goes stale, so its searches are short.
            most = min(3 + n_parameters // 50 if coupled else patience, max_iter - n_iterations)
            found, n_steps = _search(loss, found, near.whitener, tol, most)
            n_iterations, is_slow = n_iterations + max(n_steps, 1), n_steps == patience
        if found is point and not may_couple:
            # What far rows have settled is tiny, but so by now is what is left to gain.
            move, whole_gain = _newton_step(point, near._replace(gradient=point.gradient))
            found, gain = _along(loss, point, move), min(gain, whole_gain)
            n_iterations += found is not point and n_iterations < max_iter
        has_stalled = found.value >= point.value * (1 - min(gain, 1) / 100)
        n_spoilt = n_spoilt + 1 if near.is_blurred or (coupled and has_stalled) else 0
        if found is point or n_spoilt > _MOST_SPOILT_STEPS:
            if gain <= _UNSEEN and not near.is_uneven:
                break
            if not may_couple:
                return found, n_iterations, Stop.ROUNDING
        coupled = coupled or (may_couple and (is_slow or has_stalled))
        # A restart forgets what L-BFGS has learnt.
        point, patience = found, patience * (1 + is_slow)
    else:
        return point, n_iterations, Stop.OPTIMUM if loss.penalty else Stop.SEPARABLE
    if near.is_blurred:
        return point, n_iterations, Stop.ROUNDING
    return point, n_iterations, Stop.SEPARABLE if _is_unbounded(loss, point) else Stop.OPTIMUM


def _is_unbounded(loss: LogLoss, point: Point) -> bool:
    """Whether some rows can be separated, at a point where next to nothing is left to gain.

    If they can, Newton's step always widens a margin by 1 or more; at an optimum it moves none.
    """
    if loss.penalty or len(loss.priors) == 1 or not loss.has_few_parameters:
        return False
    near = loss.quadratic(point, True)
    # Damping and rounding shorten the step where curvature is faint, so only a short one is proof.
    if not near.is_singular and loss.most_gained(_newton_step(point, near)[0]) < _WIDENED / 2:
        return False

    def move(least_loss: float) -> Floats:
        near = loss.quadratic(point, True, least_loss=least_loss * point.value / loss.table.n_rows)
        return _newton_step(point, near)[0]

    # The added loss shifts a finite optimum in proportion to its size; take that part out.
    return loss.most_gained(2 * move(_VISIBLE_LOSS) - move(2 * _VISIBLE_LOSS)) >= _WIDENED


def _newton_step(point: Point, near: Quadratic) -> tuple[Floats, float]:
    """The best move that crosses no wall, and twice the share of the objective that it gains."""
    free, walls = -_whitened(near.gradient, near.whitener), near.walls
    step, slack, each = free, walls.slack.copy(), np.arange(len(walls.rows))
    sizes = np.abs(point.parameters)
    rounding = _ROUNDING * (np.abs(walls.rows) * (sizes[walls.own] + sizes[walls.other])).sum(1)
    met, normals, has_given = each[:0], np.empty((0, len(free))), False
    while True:
        move = _unwhitened(step, near.whitener, sizes.shape)
        scores = walls.rows @ move.T
        lost = scores[each, walls.other] - scores[each, walls.own]
        crossed = np.setdiff1d(each[lost > slack - rounding], met)
        if not len(crossed) and not has_given:
            return move, float(abs(step @ (2 * free - step)) / point.value)
        soonest = crossed[np.argsort(slack[crossed] / (1 + np.abs(lost[crossed])))[:_WALLS_AT_ONCE]]
        met = np.r_[met, soonest]
        normals = np.vstack([normals, *(_normal(near, i) for i in soonest)])
        lengths = np.array([norm(normal) for normal in normals])
        room = (slack - rounding)[met] / lengths - _ROUNDING * norm(free)
        step, forces = _nearest(free, normals / lengths[:, None], room)
        # An exponential loss gives way until it equals the force on it.
        with np.errstate(divide="ignore"):
            given = np.log(forces / point.value) - np.log(lengths) - walls.costs[met]
        gives = given > slack[met] + 1
        slack[met[gives]], has_given = given[gives], bool(gives.any())


def _normal(near: Quadratic, wall: int) -> Floats:
    """How fast the wall's margin narrows along each whitened coordinate."""
    normal, row = np.zeros_like(near.gradient), near.walls.rows[wall]
    normal[near.walls.other[wall]], normal[near.walls.own[wall]] = row, -row
    return _whitened(normal, near.whitener)


def _nearest(target: Floats, normals: Floats, room: Floats) -> tuple[Floats, Floats]:
    """The x nearest to `target` with ``normals @ x <= room``, and the Lagrange multipliers."""
    unit = norm(target) or 1.0
    system = np.vstack([-normals.T, (normals @ target - room) / unit])
    solution = nnls(system, np.r_[np.zeros(len(target)), 1], maxiter=100 * len(room))[0]
    # This is at least 1/2 if x = 0 is allowed, and 0 if the walls contradict each other.
    left = 1 - system[-1] @ solution
    if left < 0.25 and room.min() < 0:
        return _nearest(target, normals, np.maximum(room, 0))
    forces = unit * solution / left
    return target - forces @ normals, forces


def _along(loss: LogLoss, start: Point, move: Floats) -> Point:
    """A lower point on this line, or `start`."""
    best = loss.at(start.parameters + move)
    if best.value < start.value:
        # Where the loss decays exponentially, Newton's step is far too short.
        for length in (2, 4, 8):
            further = loss.at(start.parameters + length * move)
            if not further.value < best.value:
                break
            best = further
        return best
    while abs(np.vdot(start.gradient, move)) > _ROUNDING * start.value and np.isfinite(move).all():
        move = move / 4
        if (best := loss.at(start.parameters + move)).value < start.value:
            return best
    return start


def _unwhitened(step: Floats, whitener: Any, shape: tuple[int, ...]) -> Floats:
    move = product(step.reshape(-1, whitener.shape[0]), whitener).reshape(shape)
    # A move common to all classes changes no probability, and can only add to the penalty.
    centred: Floats = move - move.mean(axis=0)
    return centred


def _whitened(gradient: Floats, whitener: Any) -> Floats:
    """The whitener spans the parameters of one class, and then serves each, or of all classes."""
    return product(gradient.reshape(-1, whitener.shape[0]), whitener.T).ravel()


def _search(
    loss: LogLoss, start: Point, whitener: Any, tol: float, most_steps: int
) -> tuple[Point, int]:
    """Run L-BFGS until these coordinates show that `tol` is met."""
    # SciPy's first step has length 1; in this unit that is Newton's step.
    unit = norm(_whitened(start.gradient, whitener))
    best, enough = start, tol * np.sqrt(start.value)
    if unit <= enough:
        return start, 0

    def value_and_gradient(position: Floats) -> tuple[float, Floats]:
        nonlocal best
        move = _unwhitened(unit * position, whitener, start.parameters.shape)
        point = loss.at(start.parameters + move) if position.any() else start
        if point.value < best.value:
            best = point
        return float(point.value / unit**2), _whitened(point.gradient, whitener) / unit

    size = start.parameters.size
    options: Any = {
        "maxiter": most_steps,
        "gtol": enough / unit / np.sqrt(size),
        "ftol": 0,
        "maxls": 40,
        "maxcor": _REMEMBERED_STEPS,
    }
    result = minimize(
        value_and_gradient, np.zeros(size), jac=True, method="L-BFGS-B", options=options
    )
    return best, result.nit
