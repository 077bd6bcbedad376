"""From scatter to covariances: degrees of freedom, and how much each class takes from the rest."""

from typing import NamedTuple

import numpy as np

from gda._base.typing import Floats, Mask

TINY = float(np.finfo(np.float64).tiny)
# A smaller difference of two sums of weights is mostly their rounding.
_CANCELLED = 1e-14


def degrees_of_freedom(counts: Floats, squared_weights: Floats, ddof: float) -> Floats:
    """Each class's weight, less `ddof` rows: of weight 1, or of their typical weight if lighter."""
    row = np.minimum(squared_weights, counts) / np.maximum(counts, TINY)
    degrees: Floats = counts - ddof * row
    degrees[degrees < _CANCELLED * counts] = 0
    return degrees


class Pooling(NamedTuple):
    """Covariance k is made of `shares[k]` of all the rows, and the remainder of class k's own."""

    shares: Floats
    #: The classes that have rows but no scatter, and so take the pooled covariance unasked.
    borrowers: Mask

    @classmethod
    def by_class(cls, share: float, present: Mask, no_scatter: Mask) -> "Pooling":
        borrowers = no_scatter & present & (share == 0)
        return cls(np.where(borrowers | ~present, 1.0, share), borrowers)

    def mix(self, by_class: Floats) -> Floats:
        """Combine a total over each class's rows, as the scatter is combined."""
        total = by_class.sum()
        if len(self.shares) == 1:
            return np.array([total])
        mixed: Floats = (1 - self.shares) * by_class + self.shares * total
        return mixed

    def covariances(self, scatter: Floats, degrees: Floats, within: Floats) -> Floats:
        """Turn each class's `scatter` into its covariance, in place. `within` is the pooled one."""
        mixed = np.maximum(self.mix(degrees), TINY)
        scatter *= ((1 - self.shares) / mixed).reshape(-1, *[1] * within.ndim)
        for k in self.shares.nonzero()[0]:
            scatter[k] += within * (self.shares[k] * degrees.sum() / mixed[k])
        return scatter


#: LDA's: one covariance, made of all the rows.
SHARED = Pooling(np.ones(1), np.zeros(1, dtype=bool))
