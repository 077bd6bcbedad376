"""The second pass over the rows that Ledoit and Wolf's amount of shrinkage needs."""

import numpy as np

from gda._base.typing import Floats
from gda.inputs import LabelledRows
from gda.moments import Statistics
from gda.moments.forgetting import faded_weights


def sum_fourth_powers(
    sample: Statistics, half_life: float | None, rows: LabelledRows, whitener: Floats
) -> Floats:
    """For each class, the weighted sum of |whitener (x - mean)|⁴. A vector is a diagonal."""
    totals = np.zeros(len(sample.classes))
    for start, values, positions, _ in rows.chunks(sample.classes):
        centred = values - sample.means[positions]
        some = faded_weights(rows.weights, half_life, start, start + len(values), rows.table.n_rows)
        if some is not None:  # first, so that a wild row of no weight cannot overflow
            centred *= np.sqrt(np.sqrt(some))[:, None]
        whitened = centred * whitener if whitener.ndim == 1 else centred @ whitener.T
        powers = np.square(np.einsum("ij,ij->i", whitened, whitened))
        powers[np.isnan(powers)] = 0  # the rows that were skipped
        totals += np.bincount(positions, powers, len(totals))
    return totals
