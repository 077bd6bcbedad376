"""Sums over the values that incomplete rows have, for a model whose columns are independent."""

from typing import NamedTuple

import numpy as np

from gda._base.typing import Floats, Indices
from gda.gaussians.cholesky import reciprocal


class CellSums(NamedTuple):
    """Each is (K, p + 1). No row lacks the last column, which holds zeros, so it counts rows."""

    weights: Floats
    squared_weights: Floats
    means: Floats
    scatter: Floats

    @classmethod
    def of_rows(cls, rows: Floats, classes: Indices, weights: Floats, K: int) -> "CellSums":
        """`classes` are below K."""
        order = classes.argsort(kind="stable")
        found, starts, own = np.unique(classes[order], return_index=True, return_inverse=True)
        values = np.pad(rows[order], [(0, 0), (0, 1)])
        cells = weights[order, None] * ~np.isnan(values)
        values[cells == 0] = 0
        total = np.add.reduceat(cells, starts)
        means = np.add.reduceat(cells * values, starts) * reciprocal(total)
        gaps = np.where(cells > 0, values - means[own], 0)
        slips = np.add.reduceat(cells * gaps, starts) * reciprocal(total)  # of the first means
        scatter = np.add.reduceat(cells * gaps * gaps, starts) - total * slips * slips
        squares = np.add.reduceat(cells * cells, starts)
        return cls(total, squares, means + slips, np.maximum(scatter, 0)).moved(found, K)

    @classmethod
    def of_complete(cls, weights: Floats, means: Floats, scatter: Floats) -> "CellSums":
        """From (K, 2) sums of weights and of their squares."""
        every = np.ones(means.shape[1] + 1)
        padded = np.pad([means, scatter], [(0, 0), (0, 0), (0, 1)])
        return cls(weights[:, :1] * every, weights[:, 1:] * every, *padded)

    def moved(self, places: Indices | list[int] | range, K: int) -> "CellSums":
        """Among K classes, of which these are at `places`."""
        arrays = np.zeros((4, K, self.weights.shape[1]))
        arrays[:, places] = self
        return CellSums(*arrays)

    def faded(self, share: float) -> "CellSums":
        weights, squares, means, scatter = self
        return CellSums(share * weights, share * share * squares, means, share * scatter)

    def joined(self, other: "CellSums") -> "CellSums":
        total, gaps = self.weights + other.weights, other.means - self.means
        theirs = other.weights * reciprocal(total)
        means = np.where(self.weights > 0, self.means + theirs * gaps, other.means)
        scatter = self.scatter + other.scatter + self.weights * theirs * gaps * gaps
        return CellSums(total, self.squared_weights + other.squared_weights, means, scatter)
