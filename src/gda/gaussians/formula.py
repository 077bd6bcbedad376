"""Scores as a function of a row, in the one form that the kernels compute."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gda._base.typing import Floats

if TYPE_CHECKING:
    from gda.gaussians.covariances import Covariances

#: "posterior" is only right up to a constant for each row; "decision" is scikit-learn's choice
#: of that constant, and "typical" the one that keeps the distances. Those three are calibrated.
#: "distance" is minus half the squared distance.
Scores = Literal["posterior", "decision", "typical", "distance", "likelihood", "joint"]


def compares_classes(scores: Scores) -> bool:
    return scores in ("posterior", "decision", "typical")


def has_priors(scores: Scores) -> bool:
    return scores not in ("distance", "likelihood")


def unchanged(scores: Any) -> Any:
    return scores


@dataclass(frozen=True, eq=False)
class Formula:
    """Scores as a function of ``z = x - origin``, in the caller's units.

    Score k is ``offsets[k] + weights[k] z + intercepts[k] - |gain W[k] z - centres[k]|² / 2``, for
    the whiteners W of the `covariances`, without the terms that are None. For what the kernels
    cannot compute, it is ``offsets[k] + gain² function(z)[k]`` instead.
    """

    origin: Floats
    #: The typical size of each column of z, within a class; 0 for a column to ignore.
    deviations: Floats
    #: The typical squared length of z, in those units.
    squared_norm: float
    offsets: Floats
    weights: Floats | None = None
    intercepts: Floats | None = None
    covariances: "Covariances | None" = None
    centres: Floats | None = None
    gain: float = 1.0
    function: Callable[[Any], Any] | None = None
    #: If the weights are ``loadings @ directions``, for a few directions.
    loadings: Floats | None = None
    directions: Floats | None = None
    #: The classes' means, if they are so far apart that a row must be measured from the nearest.
    anchors: Floats | None = None

    def tempered(self, temperature: float) -> "Formula":
        """With all but the offsets divided by the temperature."""
        if temperature == 1:
            return self
        gain = temperature**-0.5
        factors = {"weights": gain * gain, "intercepts": gain * gain, "centres": gain, "gain": gain}
        factors["loadings"] = gain * gain
        terms = {name: getattr(self, name) for name in factors if getattr(self, name) is not None}
        return replace(self, **{name: term * factors[name] for name, term in terms.items()})

    @classmethod
    def identity(cls, offsets: Floats) -> "Formula":
        """For rows that are scores already, but for their offsets."""
        K = len(offsets)
        return cls(np.zeros(K), np.ones(K), K, offsets, function=unchanged)
