"""A formula in 16-bit integers, with proven bounds on its error; docs/precision.md derives them."""

import math
from typing import Any

import numpy as np

from gda import _core
from gda._base.dispatch import multiplies_integers
from gda._base.typing import Array, Floats
from gda.gaussians import Formula
from gda.scoring.packing import FLOAT32_ROUNDING, frame_of, projects, with_float32_origin

# The most that a weight may be; and a row of them, for its product with a row to fit 31 bits.
_LARGEST, _LONGEST = 32767, 65000
# Of every bound: for the float32 in which it is found, as a factor and as a share of the terms.
_MARGIN, _ROUNDINGS = 1.02, 16 * FLOAT32_ROUNDING
# The shares of the features after which a class may be dropped.
_STAGES = np.array([2, 3, 4, 5, 6]) / 6
_MOST_COLUMNS, _LEAST_QUADRATIC = 1 << 15, 56
#: Shorter rows do not repay being gathered for each stage.
LEAST_PRUNED = 160


def rows_to_repay_screen(formula: Formula, plan: _core.Plan) -> float:
    """So many rows save the time that making it takes. Infinite if it cannot save any."""
    K, p = len(formula.offsets), len(formula.origin)
    is_plain = not (formula.function or projects(formula) or formula.anchors is not None)
    if not (is_plain and multiplies_integers() and p <= _MOST_COLUMNS):
        return np.inf
    if formula.covariances is None:
        saved = K * (p - 24) - 40 * p - 3000
        rows = 1500 * K * p + 5e7
    else:
        is_triangle = formula.weights is None and formula.covariances.kernel == "quadratic"
        saved = plan.multiplications * (is_triangle and p >= _LEAST_QUADRATIC and K > 1)
        rows = plan.multiplications * (2500 + 8 * p) + 3e7 * K
    return rows / saved if saved > 0 else np.inf


def screen_of(formula: Formula, plan: _core.Plan) -> _core.Screen | None:
    """For the float64 `plan` of the formula. None if float32 lacks the range."""
    if (rounded := with_float32_origin(formula)) is None:
        return None
    units, scale, shift = frame_of(rounded)
    parts = _linear(rounded, units) if formula.covariances is None else _quadratic(rounded, units)
    weights, terms, errors, further = parts
    if not (errors[:, :3] < 1e15).all():
        return None
    return _core.Screen(plan, scale, shift, weights, terms, errors, **further)


_Parts = tuple[Array, Floats, Floats, dict[str, Any]]


def _linear(formula: Formula, units: Floats) -> _Parts:
    assert formula.weights is not None
    assert formula.intercepts is not None
    exact = formula.weights * units
    weights, steps, slips = _rounded(exact)
    constants = formula.intercepts + formula.offsets
    sizes = np.abs(np.nan_to_num(constants, neginf=0))
    errors = _errors(sizes, np.linalg.norm(exact, axis=1), np.linalg.norm(slips, axis=1), 0 * sizes)
    return weights, np.c_[steps, constants + errors[:, 0]], errors, {"exact": exact}


def _quadratic(formula: Formula, units: Floats) -> _Parts:
    assert formula.covariances is not None
    assert formula.centres is not None
    whiteners, offsets = formula.covariances.factors.whiteners, formula.offsets
    weights, steps = np.empty(whiteners.shape, np.int16), np.empty(whiteners.shape[:2])
    norms = np.empty((2, len(offsets)))
    for k, whitener in enumerate(whiteners):
        exact = whitener * (formula.gain * units)
        weights[k], steps[k], slips = _rounded(exact)
        norms[:, k] = spectral_bound(exact), spectral_bound(slips)
    raised = offsets + _ROUNDINGS * np.abs(np.nan_to_num(offsets, neginf=0))
    errors = _errors(np.linalg.norm(formula.centres, axis=1), norms[0], norms[1], raised)
    stages = np.ceil(_STAGES * len(units)).astype(int).tolist()
    # A density on the first features lacks the others' part of the determinant.
    others = whiteners.diagonal(0, 1, 2)[:, stages[0] :]
    heights = offsets - formula.gain**2 * np.log(np.where(others > 0, others, 1)).sum(axis=1)
    further = {"stages": stages, "heights": heights - heights.max()}
    return weights, np.stack([steps, -formula.centres], axis=2), errors, further


def _rounded(rows: Floats) -> tuple[Array, Floats, Floats]:
    """Whole numbers, the step of each row's, and what those two leave out of the rows."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    largest = np.maximum(rows.max(axis=1), -rows.min(axis=1))
    steps = np.maximum(largest / _LARGEST, lengths / _LONGEST) * (1 + 4 * FLOAT32_ROUNDING)
    steps = steps.clip(1e-20, 1e20).astype(np.float32).astype(np.float64)
    wholes = rows * (1 / steps[:, None])
    rounded = np.rint(wholes, out=wholes).clip(-_LARGEST, _LARGEST, out=wholes).astype(np.int16)
    wholes *= steps[:, None]
    return rounded, steps, np.subtract(rows, wholes, out=wholes)


def _errors(constants: Floats, norms: Floats, slips: Floats, offsets: Floats) -> Floats:
    """Rows of `gda_class_error`, from the sizes of the constants, the weights and their slips.

    For a row z that moves by dz and weights that move by dW, W z moves by W dz + dW (z + dz).
    """
    per_slip, per_norm = norms + slips, slips + _ROUNDINGS * norms
    error = _ROUNDINGS * constants + 1e-30
    return np.stack([error, _MARGIN * per_slip, _MARGIN * per_norm, offsets], axis=1)


def spectral_bound(matrix: Floats) -> float:
    """The 8-norm of its singular values. For 1,000 equal ones, that is 2.4 times too large."""
    size = max(matrix.max(), -matrix.min())
    if not 0 < size < np.inf:
        return float(size)
    power = np.multiply(matrix, 1 / size, dtype=np.float32)
    power += np.float32(1e-9)  # keeps products from going subnormal, and hides in the margin
    for _ in range(2):
        power = power @ power.T
    norm = math.sqrt(np.einsum("ij,ij->i", power, power).sum(dtype=np.float64))
    return float(size * norm**0.25 * (1 + FLOAT32_ROUNDING * len(matrix) ** 1.5))
