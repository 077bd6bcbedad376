"""The second pass over the rows that Ledoit and Wolf's amount of shrinkage needs."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from gda._base.typing import Data, Floats
from gda.inputs import Table, as_labels, as_weights
from gda.moments import Moments
from gda.moments.forgetting import row_weights

#: `sum_fourth_powers` of the training rows, as a function of the whitener alone.
FourthPowers: TypeAlias = Callable[[Floats], Floats]


def sum_fourth_powers(
    moments: Moments, table: Table, y: Data, sample_weight: Data, whitener: Floats
) -> Floats:
    """For each class, the weighted sum of |whitener (x - mean)|⁴. A vector is a diagonal."""
    labels, weights = as_labels(y, table.n_rows), as_weights(sample_weight, table.n_rows)
    classes, means = moments.classes, moments.means
    totals = np.zeros(len(classes))
    for start, stop, rows in table.arrays():
        positions = labels.positions(classes, start, stop)
        centred = rows - means[positions]
        some = row_weights(weights, moments.half_life, start, stop, table.n_rows)
        if some is not None:  # first, so that a wild row of no weight cannot overflow
            centred *= np.sqrt(np.sqrt(some))[:, None]
        whitened = centred * whitener if whitener.ndim == 1 else centred @ whitener.T
        powers = np.square(np.einsum("ij,ij->i", whitened, whitened))
        powers[np.isnan(powers)] = 0  # the rows that were skipped
        totals += np.bincount(positions, powers, len(classes))
    return totals
