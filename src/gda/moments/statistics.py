"""The moments at one time, as arrays in the order of the classes."""

from typing import NamedTuple

import numpy as np

from gda._base.typing import Array, Floats, Mask
from gda.gaussians import Covariances
from gda.inputs import Schema
from gda.saving import archive

TINY = float(np.finfo(np.float64).tiny)
# A smaller difference of two sums of weights is mostly their rounding.
_CANCELLED = 1e-14


def row_weights(counts: Floats, squared_weights: Floats) -> Floats:
    """The weight that counts as one row: 1, or the typical weight if that is lighter."""
    weights: Floats = np.minimum(squared_weights, counts) / np.maximum(counts, TINY)
    return weights


def rows_of(counts: Floats, squared_weights: Floats) -> Floats:
    """By class. Weights below 1 are shares of a row, not counts of rows."""
    rows: Floats = counts / np.maximum(row_weights(counts, squared_weights), TINY)
    return rows


def degrees_of_freedom(counts: Floats, squared_weights: Floats, ddof: float) -> Floats:
    """Each class's weight, less that of `ddof` rows."""
    degrees: Floats = counts - ddof * row_weights(counts, squared_weights)
    degrees[degrees < _CANCELLED * counts] = 0
    return degrees


class Census(NamedTuple):
    """How many rows the moments have seen: all that a model needs of them once it is fitted."""

    counts: Floats
    squared_weights: Floats
    #: With the skipped ones.
    n_rows: int
    n_skipped: int
    #: The columns that had under two values.
    blank: Mask | None

    @property
    def rows(self) -> Floats:
        return rows_of(self.counts, self.squared_weights)

    def to_state(self) -> archive.State:
        return self._asdict()

    @classmethod
    def from_state(cls, saved: archive.Fields, K: int, p: int) -> "Census":
        weights = (saved.floats(name, (K,), finite=False) for name in cls._fields[:2])
        blank = None if saved["blank"] is None else saved.array("blank", np.bool_, (p,))
        return cls._make([*weights, saved.count("n_rows"), saved.count("n_skipped"), blank])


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
        return rows_of(self.counts, self.squared_weights)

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
