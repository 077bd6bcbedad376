"""What can be told of each column alone: that it carries nothing, or separates the classes."""

from typing import NamedTuple

import numpy as np

from gda._base.typing import Floats, Indices, Mask
from gda.gaussians.cholesky import RANK_TOLERANCE

#: The least variance of a separating column, as a share of its variance across class means,
#: and the least shrinkage of a singular covariance.
FLOOR = 1e-6
#: Squares of larger values overflow, and those of values below its reciprocal underflow.
LARGEST_SCALE = 1e140

# How far a few operations may have moved a value, as a share of its size.
_ROUNDING = 2 * float(np.finfo(np.float64).eps)
# Far below any real spread of a class, as a share of the pooled one; keeps whiteners finite.
_THINNEST = 1e-80
_NO_COLUMNS = np.empty(0, np.intp)


class Screening(NamedTuple):
    used: Mask
    #: Constant within every class, but not across them.
    separating: Mask
    #: Pooled within-class variances, floored where separating, and 0 where not used.
    variances: Floats
    #: The pooled variance that rounding alone may give each column.
    noise: Floats
    #: Left out for being linear in the used columns; each row of `dependence` has the slopes.
    dependent: Indices
    dependence: Floats

    def without(self, dependent: Indices, dependence: Floats) -> "Screening":
        used = self.used.copy()
        used[dependent] = False
        return Screening(
            used, self.separating & used, self.variances * used, self.noise, dependent, dependence
        )

    def class_noise(self, means: Floats) -> Floats:
        """The variances at which a class with these means has no spread."""
        noise: Floats = _noise(np.abs(means)) + _THINNEST * self.variances
        return noise

    def scales(self, variances: Floats, noise: Floats) -> Floats:
        """Units in which the rank tolerance covers `noise` too; 0 for the unused columns.

        A sum of many columns is rounded many times, which is allowed for while it stays small.
        """
        noise = np.maximum(noise, np.minimum(len(self.used) * noise, FLOOR * variances))
        scales: Floats = np.sqrt(variances + noise * (1 / RANK_TOLERANCE)) * self.used
        return scales


def _noise(sizes: Floats) -> Floats:
    # Never 0, since a scale of 0 would leave the column out.
    noise: Floats = np.square(np.minimum(sizes, LARGEST_SCALE) * _ROUNDING + 1e-153)
    return noise


def screen_columns(variances: Floats, means: Floats) -> Screening:
    """Judge each column from its pooled variance and the means of the classes."""
    sizes = np.abs(means)
    noise = _noise(np.maximum.reduce(sizes))
    used = variances > noise
    separating = ~used
    if np.count_nonzero(separating):
        # A spread far finer than one class's rounding belongs to other classes, nearer to 0.
        noise = np.where(variances * 1e4 < noise, _noise(sizes.min(axis=0)), noise)
        used = variances > noise
        separating = ~used & (np.ptp(means, axis=0) > 4 * _ROUNDING * sizes.max(axis=0))
        variances = variances * used
        variances[separating] = FLOOR * means[:, separating].var(axis=0)
        used |= separating
    return Screening(used, separating, variances, noise, _NO_COLUMNS, np.empty((0, len(used))))


def out_of_range(variances: Floats, means: Floats) -> Indices:
    """Columns that vary, and are so small or large that their squares underflow or overflow."""
    sizes = np.maximum.reduce(np.abs(means)) + np.sqrt(variances)
    within = (sizes >= 1 / LARGEST_SCALE) & (sizes <= LARGEST_SCALE)
    if np.count_nonzero(within) == len(within):
        return _NO_COLUMNS
    constant = (variances == 0) & (means == means[0]).all(axis=0)
    return np.flatnonzero(~within & ~constant)
