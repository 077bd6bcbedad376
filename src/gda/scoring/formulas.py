"""The formula behind each kind of score that Gaussians give."""

from typing import Literal

import numpy as np

from gda import _core
from gda._base.locks import cached_property
from gda._base.typing import Floats
from gda.gaussians import Gaussians
from gda.scoring.plan import Formula

#: "posterior" is only right up to a constant for each row; "decision" is scikit-learn's choice
#: of that constant. "distance" is minus half the squared distance.
Scores = Literal["posterior", "decision", "distance", "likelihood", "joint"]

# Beyond this squared distance from the centre, cancellation in a linear form exceeds 1e-10.
_FAR_APART = 1e6


class Formulas:
    """The formulas of one set of Gaussians, which share their packed factors."""

    def __init__(self, gaussians: Gaussians) -> None:
        self.gaussians = gaussians
        self._packed: dict[bool, tuple[_core.Layout, _core.Weights]] = {}

    @cached_property
    def _squared_norm(self) -> float:
        g = self.gaussians
        gaps = (g.means - g.centre)[:, g.used] / g.deviations[g.used]
        return g.n_used + float(g.priors @ np.square(gaps).sum(axis=1))

    def _offsets(self, scores: Scores) -> Floats:
        g = self.gaussians
        if scores == "distance":
            return g.log_presence
        if scores == "likelihood":
            return g.log_normalisers
        if scores == "joint":
            return g.log_normalisers + g.log_priors
        offsets = g.log_priors if g.shared else g.log_priors - 0.5 * g.log_determinants
        return offsets - offsets.max() if scores == "posterior" else offsets

    def is_linear(self, scores: Scores) -> bool:
        return self.gaussians.shared and scores in ("posterior", "decision")

    def needs_local_origin(self, scores: Scores) -> bool:
        """Whether each row must be scored from the mean of a class near it, to keep its digits."""
        g = self.gaussians
        if not g.shared or scores == "decision" or (scores == "posterior" and len(g.means) <= 2):
            return False
        return bool(-2 * g.linear_form[1].min() > _FAR_APART)

    @property
    def needs_second_view(self) -> bool:
        """Whether rounding could pick, as the class near a row, one that is itself far from it."""
        return self.gaussians.shared and bool(
            -self.gaussians.linear_form[1].min() > 1e14 * _FAR_APART
        )

    def of(self, scores: Scores, near: int | None = None) -> Formula:
        """With `near`, the origin is that class's mean."""
        g = self.gaussians
        origin = g.centre if near is None else g.means[near]
        terms: dict[str, Floats] = {}
        if g.shared:
            weights, intercepts = g.linear_form if near is None else g.linear_form_near(near)
            terms |= {"weights": weights, "intercepts": intercepts}
        if not self.is_linear(scores):
            centres = np.zeros((1, len(origin))) if g.shared else g.whitened_means(origin)
            terms |= {"factors": g.whiteners, "centres": centres}
        offsets = self._offsets(scores)
        return Formula(
            origin, g.deviations, self._squared_norm, offsets, packed=self._packed, **terms
        )

    def projection(self, scalings: Floats) -> Formula:
        """``(x - centre) @ scalings``"""
        g, zeros = self.gaussians, np.zeros(scalings.shape[1])
        weights = np.ascontiguousarray(scalings.T)
        return Formula(g.centre, g.deviations, self._squared_norm, zeros, weights, zeros)
