"""What can be told of each column alone: that it carries nothing, or separates the classes."""

from typing import NamedTuple

import numpy as np

from gda._base.batch import agreed, alone
from gda._base.typing import Floats, Mask
from gda._core import ROUNDING, count_nonzero, rounding_noise
from gda.moments.fill_values import LARGEST_SCALE

#: The least variance of a separating column, as a share of its variance across class means,
#: and the least shrinkage of a singular covariance.
FLOOR = 1e-6
#: Keeps a divisor from 0, and is large enough to be squared.
NEGLIGIBLE = 1e-100


class Screening(NamedTuple):
    used: Mask
    #: Constant within every class, but not across them.
    separating: Mask
    #: Pooled within-class variances, floored where separating, and 0 where not used.
    variances: Floats
    #: The pooled variance that rounding alone may give each column.
    noise: Floats


def screen_columns(variances: Floats, means: Floats) -> Screening:
    """Judge each column from its pooled variance and the means of the classes."""
    sizes = np.abs(means)
    noise = rounding_noise(np.maximum.reduce(sizes, -2))
    used = agreed(variances > noise)
    separating = ~used
    if count_nonzero(separating):
        # A spread far finer than one class's rounding belongs to other classes, nearer to 0.
        noise = np.where(variances * 1e4 < noise, rounding_noise(sizes.min(axis=-2)), noise)
        used = agreed(variances > noise)
        differ = ~used & (np.ptp(means, axis=-2) > 4 * ROUNDING * sizes.max(axis=-2))
        alone(differ.any(axis=-1))
        separating, variances = agreed(differ), variances * used
        variances[..., separating] = FLOOR * means[..., separating].var(axis=-2)
        used |= separating
    return Screening(used, separating, variances, noise)


def underflowing(variances: Floats, means: Floats) -> Mask:
    """The columns that vary, and are so small that their squares underflow."""
    tiny: Mask = np.abs(means).max(axis=-2) + np.sqrt(variances) < 1 / LARGEST_SCALE
    tiny &= (variances > 0) | (means != means[..., :1, :]).any(axis=-2)
    return tiny
