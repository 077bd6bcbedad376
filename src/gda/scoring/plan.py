"""Parameters packed for the kernels, in either precision. Plans are never saved.

A narrow plan is in float32, and a wide one in float64.
"""

from dataclasses import dataclass, field

import numpy as np

from gda import _core
from gda._base.dispatch import scores_with_blas
from gda._base.locks import cached_property
from gda._base.typing import Floats

_ROUNDING = 2.0**-24  # of float32
# Classes whose score is further than this below the best have no weight in any result.
_CONTENTION = 10.0
# Roundings in a squared distance, for each unit of distance and of its terms' size.
_PER_DISTANCE = 10.0


@dataclass(frozen=True, eq=False)
class Formula:
    """Scores as a function of ``z = x - origin``, in the caller's units.

    Score k is ``offsets[k] + weights[k] z + intercepts[k] - |factors[k] z - centres[k]|² / 2``,
    without the terms that are None. A single factor is shared by all scores.
    """

    origin: Floats
    #: The typical size of each column of z, within a class; 0 for a column to ignore.
    deviations: Floats
    #: The typical squared length of z, in those units.
    squared_norm: float
    offsets: Floats
    weights: Floats | None = None
    intercepts: Floats | None = None
    factors: Floats | None = None
    centres: Floats | None = None
    #: Packed factors by precision. Formulas with the same factors and deviations may share it.
    packed: dict[bool, tuple[_core.Layout, _core.Weights]] = field(default_factory=dict)

    @cached_property
    def form(self) -> str:
        if self.factors is None:
            return "linear"
        if self.weights is not None:
            return "shared"
        return "diagonal" if self.factors.ndim == 2 else "quadratic"

    @cached_property
    def units(self) -> Floats:
        """Powers of two near the deviations, so that dividing by them is exact."""
        units: Floats = np.ldexp(1.0, np.frexp(self.deviations * np.sqrt(0.5))[1])
        return units

    @cached_property
    def wide_layout(self) -> _core.Layout:
        if False in self.packed:
            return self.packed[False][0]
        p = len(self.origin)
        return _core.Layout(
            False, scores_with_blas(p, len(self.offsets) if self.factors is None else p)
        )

    def wide_plan(self) -> _core.Plan:
        return self._plan(self.wide_layout, narrow=False)

    def narrow_plan(self, tolerated: float) -> _core.Plan | None:
        """None if float32 would leave the typical row with more than the `tolerated` error."""
        if not (np.abs(np.log2(self.units)) < 100).all():
            return None
        with np.errstate(over="ignore", invalid="ignore"):
            shift = self.origin / self.units
            moved = np.linalg.norm((shift.astype(np.float32) - shift)[self.deviations > 0])
            bound = self._error_bound(float(moved))
        norm, gap = np.sqrt(self.squared_norm) + moved, _CONTENTION
        gap += 0 if self.factors is None else len(self.origin) / 2
        typical = bound["base"] + bound["per_norm"] * norm + bound["per_gap"] * gap
        typical += (bound["root_base"] + bound["root_per_norm"] * norm) * np.sqrt(gap)
        if not typical <= tolerated:
            return None
        layout = _core.Layout(True, self.wide_layout.blas, self.wide_layout)
        return self._plan(layout, narrow=True, error=bound)

    def _plan(
        self, layout: _core.Layout, narrow: bool, error: dict[str, float] | None = None
    ) -> _core.Plan:
        units = self.units
        scale = (self.deviations > 0) / units
        shift = self.origin * scale
        intercepts, centres = self.intercepts, self.centres
        if narrow:  # the kernel's origin is the nearest float32, and the constants make up for it
            rounded = shift.astype(np.float32).astype(np.float64)
            shift, step = rounded, (rounded - shift) * units
            if self.weights is not None and intercepts is not None:
                intercepts = intercepts + self.weights @ step
            if self.factors is not None and centres is not None:
                moves = self.factors * step if self.form == "diagonal" else self.factors @ step
                centres = centres - moves
        weights: _core.Weights | None = None
        if self.weights is not None:
            weights = _core.Weights(layout, self.weights[None], units, False)
        if self.form == "linear" and intercepts is not None:
            intercepts = intercepts + self.offsets
        factors: _core.Weights | Floats | None = None
        if self.factors is not None and self.form == "diagonal":
            factors = self.factors * units
        elif self.factors is not None:
            if narrow not in self.packed:
                self.packed[narrow] = layout, _core.Weights(layout, self.factors, units, True)
            factors = self.packed[narrow][1]
        return _core.Plan(
            layout,
            self.form,
            scale,
            shift,
            self.offsets,
            weights=weights,
            intercepts=intercepts,
            factors=factors,
            centres=centres,
            error=error,
        )

    def _error_bound(self, moved: float) -> dict[str, float]:
        """The terms of `gda_error_bound`, which docs/precision.md derives.

        `moved` is how far the origin moves in being rounded.
        """
        root_p = np.sqrt(len(self.origin))
        finite = self.offsets[np.isfinite(self.offsets)]
        base, per_norm, root_base, root_per_norm = np.abs(finite).max() * (root_p + 6), 0, 0, 0
        if self.weights is not None and self.intercepts is not None:
            per_sum = 1.25 * root_p + 6
            per_norm = per_sum * np.sqrt(np.square(self.weights) @ np.square(self.units)).max()
            base += per_sum * np.abs(self.intercepts).max() + per_norm * moved
        if self.factors is not None and self.centres is not None:
            if self.form == "diagonal":
                stretch = (self.factors * self.units).max()
            else:
                squares = np.einsum("kij,kij,j->ki", self.factors, self.factors, self.units**2)
                stretch = np.sqrt(squares.max())
            root_per_norm = _PER_DISTANCE * stretch
            root_base = _PER_DISTANCE * np.linalg.norm(self.centres, axis=1).max()
            root_base += root_per_norm * moved
        # The panels of a triangle add their squares in groups; the other routes one by one.
        per_gap = root_p * (2 if self.form == "diagonal" or self.wide_layout.blas else 1) + 6
        if self.form == "shared" and self.intercepts is not None:
            # The one whitened row is longer than its distance to a class by that class's mean.
            reach = np.sqrt(np.abs(self.intercepts).max())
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
        ceiling = finite.max() + (0 if self.factors is None else _CONTENTION)
        return {name: float(_ROUNDING * term) for name, term in terms.items()} | {
            "ceiling": ceiling
        }
