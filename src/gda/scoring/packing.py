"""A formula as a plan for the kernels, in float64 or float32. Plans are never saved."""

import numpy as np

from gda import _core
from gda._base.dispatch import scores_with_blas
from gda._base.typing import Floats
from gda.gaussians import Formula

_ROUNDING = 2.0**-24  # of float32
# Classes whose score is further than this below the best have no weight in any result.
_CONTENTION = 10.0
# Roundings in a squared distance, for each unit of distance and of its terms' size.
_PER_DISTANCE = 10.0


def units_of(formula: Formula) -> Floats:
    """Powers of two near the deviations, so that dividing by them is exact."""
    units: Floats = np.ldexp(1.0, np.frexp(formula.deviations * np.sqrt(0.5))[1])
    return units


def float64_plan(formula: Formula) -> _core.Plan:
    p = len(formula.origin)
    if formula.function:
        ones = np.ones(len(formula.offsets))
        return _core.Plan("given", False, False, ones, ones, 0 * ones, formula.offsets)
    return pack(formula, scores_with_blas(p, p if formula.covariances else len(formula.offsets)))


def float32_plan(formula: Formula, blas: bool, tolerated: float) -> _core.Plan | None:
    """None if float32 would leave the typical row with more than the `tolerated` error."""
    units = units_of(formula)
    if not (np.abs(np.log2(units)) < 100).all():
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        shift = formula.origin / units
        moved = np.linalg.norm((shift.astype(np.float32) - shift)[formula.deviations > 0])
        bound = error_bound(formula, blas, float(moved))
    norm, gap = np.sqrt(formula.squared_norm) + moved, _CONTENTION
    gap += len(units) / 2 if formula.covariances else 0
    typical = bound["base"] + bound["per_norm"] * norm + bound["per_gap"] * gap
    typical += (bound["root_base"] + bound["root_per_norm"] * norm) * np.sqrt(gap)
    return pack(formula, blas, bound) if typical <= tolerated else None


def pack(formula: Formula, blas: bool, error: dict[str, float] | None = None) -> _core.Plan:
    """In float32 if that has an `error` bound, and otherwise in float64."""
    weights, intercepts, covariances = formula.weights, formula.intercepts, formula.covariances
    units, centres, float32 = units_of(formula), formula.centres, error is not None
    scale = (formula.deviations > 0) / units
    shift = formula.origin * scale
    if float32:  # the kernel's origin is the nearest float32, and the constants make up for it
        rounded = shift.astype(np.float32).astype(np.float64)
        shift, step = rounded, (rounded - shift) * units
        if weights is not None and intercepts is not None:
            intercepts = intercepts + weights @ step
        if covariances is not None and centres is not None:
            centres = centres - covariances.whiten_each(
                np.broadcast_to(formula.gain * step, centres.shape)
            )
    frame = float32, blas, units, scale, shift, formula.offsets
    if covariances is None:
        assert intercepts is not None
        intercepts = formula.offsets + intercepts
        return _core.Plan("linear", *frame, weights=weights, intercepts=intercepts, error=error)
    key = float32, formula.gain, units.tobytes()
    plan = _core.Plan(
        covariances.kernel if weights is None else "shared",
        *frame,
        weights=weights,
        intercepts=intercepts,
        whiteners=covariances.factors.whiteners,
        gain=formula.gain,
        centres=centres,
        error=error,
        like=covariances.plans.get(key),
    )
    covariances.plans.setdefault(key, plan)
    return plan


def error_bound(formula: Formula, blas: bool, moved: float) -> dict[str, float]:
    """The terms of `gda_error_bound`, which docs/precision.md derives.

    `moved` is how far the origin moves in being rounded.
    """
    weights, intercepts, covariances = formula.weights, formula.intercepts, formula.covariances
    units, root_p = units_of(formula), np.sqrt(len(formula.origin))
    finite = formula.offsets[np.isfinite(formula.offsets)]
    base, per_norm, root_base, root_per_norm = np.abs(finite).max() * (root_p + 6), 0, 0.0, 0.0
    # The panels of a triangle add their squares in groups; the other routes one by one.
    one_by_one = blas or (covariances is not None and covariances.kernel != "quadratic")
    per_gap, ceiling = root_p * (1 + one_by_one) + 6, finite.max()
    if weights is not None and intercepts is not None:
        per_sum = 1.25 * root_p + 6
        per_norm = per_sum * np.sqrt(np.square(weights) @ np.square(units)).max()
        base += per_sum * np.abs(intercepts).max() + per_norm * moved
    if covariances is not None and formula.centres is not None:
        root_per_norm = _PER_DISTANCE * formula.gain * covariances.largest_stretch(units)
        root_base = _PER_DISTANCE * np.linalg.norm(formula.centres, axis=1).max()
        root_base += root_per_norm * moved
        ceiling += _CONTENTION
    if covariances is not None and intercepts is not None:
        # The one whitened row is longer than its distance to a class by that class's mean.
        reach = np.sqrt(np.abs(intercepts).max())
        base += root_base * reach + 2 * per_gap * reach**2
        per_norm += root_per_norm * reach
        per_gap *= 2
    terms = {
        "base": base,
        "per_norm": per_norm,
        "root_base": root_base,
        "root_per_norm": root_per_norm,
        "per_gap": per_gap,
    }
    return {name: float(_ROUNDING * term) for name, term in terms.items()} | {"ceiling": ceiling}
