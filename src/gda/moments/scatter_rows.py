"""Scatter as the rows whose products make it up, for as long as those are few.

A class of m rows has m - 1. Merging only lists the pieces; they are copied into one array, in the
order of the classes, when something first needs that.
"""

from typing import NamedTuple

import numpy as np

from gda import _core
from gda._base.typing import Floats, Indices
from gda.gaussians import LOW_RANK, Covariances

#: With fewer columns, matrices are small and their kernels the faster.
LEAST_COLUMNS = 128


def suits_rows(structure: type[Covariances], p: int, sizes: Indices, most: float = np.inf) -> bool:
    """Whether so many rows of each class are cheaper than matrices, and are under `most`."""
    if p < LEAST_COLUMNS or structure not in LOW_RANK:
        return False
    behind, most = structure.by_covariance(sizes * 1.0), min(most, p)
    return bool(behind.max(initial=0) < most and behind.sum() < max(most, len(behind) * p / 4))


class ScatterRows(NamedTuple):
    """Immutable, so that copies of moments, and their models, share them."""

    pieces: tuple[Floats, ...] = ()
    #: By row: the slot of its class, and what its products have yet to be multiplied by.
    owners: Indices = np.empty(0, np.intp)
    fades: Floats = np.empty(0)

    @classmethod
    def of(cls, values: Floats, owners: Indices) -> "ScatterRows":
        return cls((values,), owners, np.ones(len(owners)))

    def sizes(self, K: int) -> Indices:
        """By slot."""
        return np.bincount(self.owners, minlength=K)

    def joined(self, p: int) -> tuple[Floats, Indices]:
        """All the rows, and their owners."""
        if len(self.pieces) == 1 and (self.fades == 1).all():
            return self.pieces[0], self.owners
        return self._placed(np.arange(len(self.owners)), p), self.owners

    def _placed(self, places: Indices, p: int) -> Floats:
        values, start = np.empty((len(places), p)), 0
        for rows in self.pieces:
            values[places[start : (start := start + len(rows))]] = rows
        if (self.fades != 1).any():
            values *= np.sqrt(self.fades[places.argsort()])[:, None]
        return values

    def sorted(self, order: Indices, p: int) -> "ScatterRows":
        """One piece, whose classes are in this order."""
        picks = np.argsort(order)[self.owners].argsort(kind="stable")
        if (np.diff(picks) > 0).all():
            return self.of(*self.joined(p))
        return self.of(self._placed(picks.argsort(), p), self.owners[picks])

    def merged(
        self,
        sums: _core.Sums,
        other: "ScatterRows",
        added: _core.Sums,
        slots: list[int],
        left: float,
    ) -> "ScatterRows":
        """After `sums.merge(added, slots, left)`, which has yet to run."""
        places = np.array(slots, np.intp)
        old, new = left * sums.weights[places, 0], added.weights[: len(slots), 0]
        both = np.flatnonzero((old > 0) & (new > 0))
        # The gap between two means adds one more row.
        gaps = (added.means[both] - sums.means[places[both]]).sum(axis=1)
        return ScatterRows(
            self.pieces + other.pieces + (gaps,) * bool(len(gaps)),
            np.concatenate([self.owners, places[other.owners], places[both]]),
            np.concatenate(
                [left * self.fades, other.fades, old[both] / (old + new)[both] * new[both]]
            ),
        )
