"""The moments at one time, as arrays in the order of the classes."""

from typing import NamedTuple

import numpy as np

from gda._base.typing import Array, Floats, Mask
from gda.gaussians import Covariances
from gda.inputs import Schema

TINY = float(np.finfo(np.float64).tiny)
# A smaller difference of two sums of weights is mostly their rounding.
_CANCELLED = 1e-14


def row_weights(counts: Floats, squared_weights: Floats) -> Floats:
    """The weight that counts as one row: 1, or the typical weight if that is lighter."""
    weights: Floats = np.minimum(squared_weights, counts) / np.maximum(counts, TINY)
    return weights


def degrees_of_freedom(counts: Floats, squared_weights: Floats, ddof: float) -> Floats:
    """Each class's weight, less that of `ddof` rows."""
    degrees: Floats = counts - ddof * row_weights(counts, squared_weights)
    degrees[degrees < _CANCELLED * counts] = 0
    return degrees


class Statistics(NamedTuple):
    """The arrays are copies, which their holder may overwrite."""

    classes: Array
    counts: Floats
    squared_weights: Floats
    means: Floats
    scatter: Covariances
    schema: Schema
    #: The rows that were not skipped, whatever their weight.
    n_rows: int
    #: If some rows were incomplete: `counts` and `squared_weights` by column, (K, p) each.
    observed: tuple[Floats, Floats] | None = None
    #: The columns that had under two values, and whose other cells were filled in.
    blank: Mask | None = None

    @property
    def rows(self) -> Floats:
        """By class. Weights below 1 are shares of a row, not counts of rows."""
        rows: Floats = self.counts / np.maximum(self.row_weights, TINY)
        return rows

    def recounted(self, rows: Floats) -> "Statistics":
        """As if each class had only so many rows, of weight 1. Overwrites the scatter."""
        if np.array_equal(rows, self.rows):
            return self
        new, old = self.scatter.by_covariance(rows), self.scatter.by_covariance(self.counts)
        scatter = self.scatter.scale(new / np.maximum(old, TINY))
        return self._replace(counts=rows, squared_weights=rows, scatter=scatter)

    def degrees(self, ddof: float) -> Floats:
        return degrees_of_freedom(self.counts, self.squared_weights, ddof)

    @property
    def row_weights(self) -> Floats:
        return row_weights(self.counts, self.squared_weights)
