"""The inverses of low-rank covariances that share their principal axes.

In some units, covariance g has `variances[g]` along the axes and `rests[g]` in every direction off
them. It may also have rows of its own, which lie on the axes and enter by Woodbury's identity.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from gda._base.locks import cached_property
from gda._base.typing import Floats, Indices
from gda.gaussians.axes import Axes, column_blocks
from gda.gaussians.cholesky import whiten

# A squared length may be this many times the distance that is left of it.
_MOST_CANCELLED = 1e5


class Spectral:
    def __init__(
        self,
        units: Floats,
        axes: Axes,
        variances: Floats,
        rests: Floats,
        own_rows: Iterable[Floats] = (),
    ) -> None:
        """`units` multiply the columns, and are 0 for one that is left out."""
        self.units, self.axes, self._variances = units, axes, variances
        n_off = np.count_nonzero(units) - variances.shape[1]
        self._off = 1 / rests if n_off else 0 * rests  # the precision off the axes
        self._traces = variances.sum(axis=1) + n_off * rests
        self.log_determinants = np.log(variances).sum(axis=1) - 2 * np.log(units[units > 0]).sum()
        self.log_determinants += n_off * np.log(rests) if n_off else 0
        #: Along the axes, the precision is ``diag(1 / variances) - relief' relief``.
        self._reliefs = [np.empty((0, variances.shape[1]))] * len(variances)
        for g, rows in enumerate(own_rows):
            if len(rows):
                pulls = rows / variances[g]
                core = (pulls @ rows.T + np.eye(len(rows)))[None]
                whiteners, logs, _ = whiten(core, np.sqrt(core.diagonal(0, 1, 2), order="C"))
                self._reliefs[g] = whiteners[0] @ pulls
                self.log_determinants[g] += logs[0]
        self._all_reliefs = np.concatenate(self._reliefs)
        self._reliefs = np.split(
            self._all_reliefs, np.cumsum([*map(len, self._reliefs[:-1])], dtype=int)
        )

    def on_axes(self, coordinates: Floats, g: int, less: float = 0) -> Floats:
        """Coordinates times the precision along the axes, `less` a multiple of the identity."""
        relief = self._reliefs[g]
        pulls: Floats = coordinates * (1 / self._variances[g] - less)
        return pulls - coordinates @ relief.T @ relief if len(relief) else pulls

    def solve(self, gaps: Floats, g: int) -> Floats:
        points, off = gaps * self.units, self._off[g]
        pulls: Floats = self.axes.lift(self.on_axes(self.axes.project(points), g, off))
        pulls += np.multiply(points, off, out=points)
        pulls *= self.units
        return pulls

    def root(self, points: Any, g: int) -> Any:
        """Times the symmetric root of the precision, of a covariance with no rows of its own."""
        off = np.sqrt(self._off[g])
        if not self._variances.size:
            return points * off
        gains = 1 / np.sqrt(self._variances[g]) - off
        return self.axes.lift(self.axes.project(points) * gains) + points * off

    def precision_blocks(self, g: int, columns: Indices) -> Floats:
        vectors = self.axes.vectors(columns.ravel()).T
        pulls = self.on_axes(vectors, g, self._off[g])
        shape, units = (*columns.shape, vectors.shape[1]), self.units[columns]
        blocks: Floats = pulls.reshape(shape) @ vectors.reshape(shape).swapaxes(1, 2)
        np.einsum("nii->ni", blocks)[:] += self._off[g]
        return blocks * units[:, :, None] * units[:, None, :]

    @cached_property
    def inverse_variances(self) -> Floats:
        """(G, p)"""
        result = np.empty((len(self._off), len(self.units)))
        for columns in column_blocks(len(self.units), self._variances.shape[1]):
            vectors = self.axes.vectors(columns)
            result[:, columns] = (1 / self._variances - self._off[:, None]) @ np.square(vectors)
            for g, relief in enumerate(self._reliefs):
                result[g, columns] -= np.square(relief @ vectors).sum(axis=0)
        return np.maximum(result + self._off[:, None], 0) * np.square(self.units)

    def squared_trace(self, diagonal: Floats, g: int) -> float:
        """The trace of the square of a diagonal matrix times the precision."""
        shares, off = diagonal * np.square(self.units), self._off[g]
        pulled = self.on_axes(self.axes.restricted(shares), g, off)
        across = 2 * (shares * diagonal) @ self.inverse_variances[g] - off * shares @ shares
        return float(off * across + np.vdot(pulled, pulled.T))

    def distances(self, means: Floats) -> list[Callable[[Any], Any]]:
        """Functions of rows, whose columns in turn are the squared distances to each mean."""
        centres = means * self.units
        if len(means) > 1 and np.square(centres).sum(axis=1).max() < 1e3 * self._traces.min():
            return [self._together(centres)]
        return [self._alone(mean, g) for g, mean in enumerate(means)]

    def _alone(self, mean: Floats, g: int) -> Callable[[Any], Any]:
        variances, off, relief = self._variances[g], self._off[g], self._reliefs[g]
        cancels = not len(variances) or variances[-1] * off > _MOST_CANCELLED

        def distances(rows: Any) -> Any:
            points = (rows - mean if mean.any() else rows) * self.units
            if cancels and not len(relief):
                return _lengths(self.root(points, g), len(mean))
            along = self.axes.project(points)
            total = _lengths(points, len(mean)) * off + _squares(
                along, (1 / variances - off)[:, None]
            )
            if len(relief):
                total = total - _lengths(along @ relief.T, len(relief))
            return total

        return distances

    def _together(self, centres: Floats) -> Callable[[Any], Any]:
        """The rows are projected once, and each squared difference is multiplied out."""
        off, places = self._off, self.axes.project(centres)
        gains, pulled = 1 / self._variances - off[:, None], centres * off[:, None]
        constants = (pulled * centres).sum(axis=1) + (gains * np.square(places)).sum(axis=1)
        reliefs, p = self._all_reliefs, len(self.units)
        relieved = np.concatenate([*map(np.matmul, self._reliefs, places)])
        owners = np.eye(len(off)).repeat([len(relief) for relief in self._reliefs], axis=0)

        def distances(rows: Any) -> Any:
            points = rows * self.units
            total = _lengths(points, p) * off - (points @ pulled.T) * 2.0 + constants
            if gains.size:
                along = self.axes.project(points)
                total = total + _squares(along, gains.T) - along @ (2 * gains * places).T
                if len(reliefs):
                    total = total - _squares(along @ reliefs.T - relieved, owners)
            return total

        return distances


def _squares(rows: Any, weights: Floats) -> Any:
    return (rows * rows) @ weights


def _lengths(rows: Any, p: int) -> Any:
    """Squared, as a column. An array is spared a copy."""
    if isinstance(rows, np.ndarray):
        return np.einsum("ij,ij->i", rows, rows)[:, None]
    return _squares(rows, np.ones((p, 1)))
