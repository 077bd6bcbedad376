"""A formula as a plan for the kernels, in float64 or float32. Plans are never saved."""

from dataclasses import replace
from typing import Any

import numpy as np

from gda import _core
from gda._base.dispatch import scores_with_blas
from gda._base.typing import Floats
from gda.gaussians import Formula

FLOAT32_ROUNDING = 2.0**-24
# A score that is within this share of the largest terms of the best has lost too many digits.
_NEAR = 1e-3
# Classes whose score is further than this below the best have no weight in any result.
_CONTENTION = 10.0
# Roundings in a squared distance, for each unit of distance and of its terms' size.
_PER_DISTANCE = 10.0
_FEW_CLASSES, _LONG_ROWS = 24, 96
# The share of their worst that a sum's roundings reach: if its terms can be equal, and if not.
_COHERENT, _SLIGHTLY_COHERENT, _PER_RANDOM_SUM = 0.2, 0.08, 8
# An error that no probability feels.
_HARMLESS = 3e-4
# The kernels cut long sums into short ones.
_ROOT_OF_CHAIN = 8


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
    if (rounded := with_float32_origin(formula)) is None:
        return None
    units = units_of(formula)
    sizes = sizes_of(rounded)
    bound = error_bound(rounded, sizes, blas)
    step = np.linalg.norm((rounded.origin - formula.origin) / units)
    norm, gap = np.sqrt(formula.squared_norm) + step, _CONTENTION
    gap += len(units) / 2 if formula.covariances else 0
    typical = bound["base"] + bound["per_norm"] * norm + bound["per_gap"] * gap
    typical += (bound["root_base"] + bound["root_per_norm"] * norm) * np.sqrt(gap)
    is_sound = typical <= tolerated and max(sizes.values()) < 1e30
    if not is_sound:
        return None
    shares = None
    if rounded.intercepts is not None and not rounded.covariances and typical > _HARMLESS:
        constants = np.abs(rounded.intercepts) + sizes["offset"]
        parts = _norms(rounded) / (sizes["weights"] or 1), constants / (sizes["intercept"] or 1)
        shares = np.maximum(*parts)
    return pack(rounded, blas, error=bound, sizes=sizes, shares=shares)


def with_float32_origin(formula: Formula) -> Formula | None:
    """The same scores, from the nearest origin that float32 holds. None if it lacks the range."""
    units, is_used = units_of(formula), formula.deviations > 0
    shift = formula.origin * is_used / units
    if not ((np.abs(np.log2(units)) < 125).all() and (np.abs(shift) < 1e30).all()):
        return None
    return moved(formula, np.where(is_used, shift.astype(np.float32) * units, formula.origin))


def moved(formula: Formula, origin: Floats) -> Formula:
    """The same scores from another origin, which has no anchors."""
    weights, intercepts, centres = formula.weights, formula.intercepts, formula.centres
    step = origin - formula.origin
    if weights is not None and intercepts is not None:
        intercepts = intercepts + weights @ step
    if formula.covariances is not None and centres is not None:
        steps = np.broadcast_to(formula.gain * step, centres.shape)
        centres = centres - formula.covariances.whiten_each(steps)
    return replace(formula, origin=origin, intercepts=intercepts, centres=centres, anchors=None)


def against_first(formula: Formula) -> Formula:
    """With the first class's score taken off every score, if that spares a good share of the work.

    The others' weights then lengthen, and their rounding with them: only so much is accepted.
    """
    weights, intercepts, offsets = formula.weights, formula.intercepts, formula.offsets
    if weights is None or intercepts is None or formula.anchors is not None or projects(formula):
        return formula
    if len(weights) > _FEW_CLASSES or len(formula.origin) < _LONG_ROWS or offsets[0] == -np.inf:
        return formula
    gaps, variances = weights - weights[0], np.square(formula.deviations)
    if (np.square(gaps) @ variances).max() > 4.5 * np.median(np.square(weights) @ variances):
        return formula
    return replace(
        formula,
        weights=gaps,
        intercepts=intercepts - intercepts[0],
        offsets=offsets - offsets[0],
        loadings=None,
    )


def frame_of(formula: Formula) -> tuple[Floats, Floats, Floats]:
    """The units of the kernels' features, which are ``x * scale - shift``; and those two."""
    scale = (formula.deviations > 0) / (units := units_of(formula))
    return units, scale, formula.origin * scale


def projects(formula: Formula) -> bool:
    """Whether the scores are much sooner found from a few directions."""
    if formula.loadings is None:
        return False
    (K, rank), p = formula.loadings.shape, len(formula.origin)
    return bool(0 < 1.3 * rank * (p + K) < K * p)


def pack(formula: Formula, blas: bool, **float32: Any) -> _core.Plan:
    """In float32 if that has an `error` bound and its `sizes`, and otherwise in float64."""
    weights, intercepts, covariances = formula.weights, formula.intercepts, formula.covariances
    (units, scale, shift), terms = frame_of(formula), float32.copy()
    if formula.anchors is not None and weights is not None and intercepts is not None:
        # From 0, a row keeps every bit until its anchor is taken off.
        norms = np.linalg.norm(weights * units, axis=1)
        sizes = np.abs(intercepts) + norms * np.linalg.norm(shift)
        terms["anchors"] = formula.anchors * scale, _NEAR * sizes.max(), _NEAR * norms.max()
        intercepts, shift = intercepts - weights * units @ shift, 0 * shift
    elif covariances is None and intercepts is not None:
        intercepts = formula.offsets + intercepts
    frame = bool(float32), blas, units, scale, shift
    if projects(formula) and formula.directions is not None:
        zeros, weights = np.zeros(len(formula.directions)), formula.loadings
        terms["projection"] = _core.Plan(
            "linear", *frame, zeros, weights=formula.directions, intercepts=zeros
        )
    elif covariances is None and weights is not None and intercepts is not None:
        is_fixed = len(weights) > 1 and intercepts[0] == 0 and not np.count_nonzero(weights[0])
        weights = weights[1:] if is_fixed and formula.anchors is None else weights
    terms |= {"weights": weights, "intercepts": intercepts}
    if covariances is None:
        return _core.Plan("linear", *frame, formula.offsets, **terms)
    key = bool(float32), formula.gain, units.tobytes()
    plan = _core.Plan(
        covariances.kernel if weights is None else "shared",
        *frame,
        formula.offsets,
        whiteners=covariances.factors.whiteners,
        gain=formula.gain,
        centres=formula.centres,
        like=covariances.plans.get(key),
        **terms,
    )
    covariances.plans.setdefault(key, plan)
    return plan


def _norms(formula: Formula) -> Floats:
    """By class: what bounds the sum of the sizes of its products with a row of length 1."""
    weights, units = formula.weights, units_of(formula)
    if projects(formula) and formula.loadings is not None and formula.directions is not None:
        weights = np.abs(formula.loadings) @ np.abs(formula.directions)
    assert weights is not None
    norms: Floats = np.sqrt(np.square(weights) @ np.square(units))
    return norms


def _are_unlike(weights: Floats) -> bool:
    """Whether few weights of any row are equal. Equal products round alike, which adds up."""
    sizes = np.sort(np.abs(weights), axis=1)
    repeats = np.count_nonzero(np.diff(sizes) < 1e-5 * sizes[:, 1:], axis=1)
    return bool(repeats.max() < 0.1 * weights.shape[1])


def sizes_of(formula: Formula) -> dict[str, float]:
    """The terms of `gda_sizes`; and as "row", the longest of any whitener."""
    units, finite = units_of(formula), formula.offsets[np.isfinite(formula.offsets)]
    sizes = dict.fromkeys(("weights", "intercept", "factor", "row", "centre"), 0.0)
    sizes |= {"offset": np.abs(finite).max(), "ceiling": finite.max(), "coherence": _COHERENT}
    if formula.weights is not None and formula.intercepts is not None:
        sizes["weights"], sizes["intercept"] = (
            _norms(formula).max(),
            np.abs(formula.intercepts).max(),
        )
        if not projects(formula) and _are_unlike(formula.weights[:: 1 + len(finite) // 16] * units):
            sizes["coherence"] = _SLIGHTLY_COHERENT
        sizes["intercept"] += sizes["offset"] * (formula.covariances is None)
    if formula.covariances is not None and formula.centres is not None:
        row, factor = formula.covariances.largest_stretches(units)
        sizes |= {"row": formula.gain * row, "factor": formula.gain * factor}
        sizes["centre"] = np.linalg.norm(formula.centres, axis=1).max()
        sizes["ceiling"] += _CONTENTION
    return sizes


def error_bound(formula: Formula, sizes: dict[str, float], blas: bool) -> dict[str, float]:
    """The terms of the likely `gda_error_bound`, which docs/precision.md derives."""
    root_p, covariances = np.sqrt(len(formula.origin)), formula.covariances
    # The panels of a triangle add their squares in groups; the other routes one by one.
    one_by_one = blas or (covariances is not None and covariances.kernel != "quadratic")
    per_sum = 1.25 * (root_p if blas else min(root_p, _ROOT_OF_CHAIN)) + 6
    per_gap = root_p * (1 + one_by_one) + 6
    base = (root_p + 6) * sizes["offset"] * (covariances is not None) + per_sum * sizes["intercept"]
    is_random = sizes["coherence"] < _COHERENT and not blas
    per_norm = (_PER_RANDOM_SUM if is_random else per_sum) * sizes["weights"]
    root_base, root_per_norm = _PER_DISTANCE * sizes["centre"], _PER_DISTANCE * sizes["row"]
    if covariances is not None and formula.intercepts is not None:
        # The one whitened row is longer than its distance to a class by that class's mean.
        reach = np.sqrt(sizes["intercept"])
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
    scaled = {name: float(FLOAT32_ROUNDING * term) for name, term in terms.items()}
    return scaled | {"ceiling": sizes["ceiling"]}
