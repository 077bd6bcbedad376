"""From scatter to covariances: how much each class takes from the rest."""

from typing import NamedTuple

import numpy as np

from gda._base.typing import Floats
from gda.gaussians import Covariances
from gda.moments.statistics import TINY


class Pooling(NamedTuple):
    """Covariance g is made of `shares[g]` of all the rows, and the remainder of class g's own."""

    shares: Floats

    def mix(self, by_class: Floats) -> Floats:
        """Combine totals over each class's rows, as the scatter is combined."""
        own, total = by_class[..., : len(self.shares)], by_class.sum(axis=-1, keepdims=True)
        mixed: Floats = (1 - self.shares) * own + self.shares * total
        return mixed

    def parts(self, k: int) -> Floats:
        """How much of class k's scatter each covariance has."""
        return np.where(np.arange(len(self.shares)) == k, 1, self.shares)

    def covariances(
        self, scatter: Covariances, degrees: Floats, within: Covariances
    ) -> Covariances:
        """Turn `scatter` into covariances, in place. `within` is the pooled one."""
        mixed = np.maximum(self.mix(degrees), TINY)
        within.add_to(scatter.scale((1 - self.shares) / mixed), self.shares * degrees.sum() / mixed)
        return scatter


#: One covariance, made of all the rows.
POOLED = Pooling(np.ones(1))
