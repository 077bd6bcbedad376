"""The principal axes of a covariance: from its matrix, or from the fewer rows that make it up."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from gda import _core
from gda._base.locks import cached_property
from gda._base.typing import Floats, Indices
from gda.gaussians.cholesky import reciprocal

_EPS = float(np.finfo(np.float64).eps)
# Columns are copied so many numbers at a time.
_BLOCK_NUMBERS = 1 << 18
# With more rows, copying them costs little beside BLAS's product on all its threads.
_MOST_FOR_THE_CORE = 256


class Strip(NamedTuple):
    """The sum of ``weight * row row'`` over the rows of ``values * scale``."""

    values: Floats  # (r, p), never copied whole
    weights: Floats  # (r,), which may be negative
    scale: Floats  # (p,)

    def times(self, units: Floats) -> "Strip":
        return self._replace(scale=self.scale * units)


def stacked(strips: Sequence[Strip], columns: Indices | slice) -> Floats:
    """The scaled rows of all the strips, on some columns. There is at least one strip."""
    rows = np.concatenate([strip.values[:, columns] for strip in strips])
    for strip, end in zip(strips, accumulate(len(strip.values) for strip in strips), strict=True):
        rows[end - len(strip.values) : end] *= strip.scale[columns]
    return rows


def weights_of(strips: Sequence[Strip]) -> Floats:
    return np.concatenate([strip.weights for strip in strips])


def products(strips: Sequence[Strip], columns: Indices | slice) -> Floats:
    """The matrix that the strips stand for, on some columns."""
    rows, weights = stacked(strips, columns), weights_of(strips)
    rows *= np.sqrt(np.abs(weights))[:, None]
    return rows.T @ (rows * np.sign(weights)[:, None] if (weights < 0).any() else rows)


def column_blocks(n_columns: int, n_rows: int) -> Iterator[slice]:
    step = max(256, _BLOCK_NUMBERS // max(n_rows, 1))
    return (slice(start, start + step) for start in range(0, n_columns, step))


class Axes:
    """Orthonormal directions, and the variance along each, increasing. Off them there is none."""

    def __init__(self, variances: Floats, vectors: Floats) -> None:
        self.variances, self._vectors = variances, vectors

    @staticmethod
    def of_matrix(matrix: Floats, units: Floats) -> "Axes":
        """For a matrix on the columns whose unit is not 0."""
        variances, found = np.linalg.eigh(matrix)
        vectors = np.zeros((len(matrix), len(units)))
        vectors[:, units > 0] = found.T
        return Axes(variances, vectors)

    @staticmethod
    def of_strips(strips: Sequence[Strip]) -> "Axes":
        """Through the products of the rows, or of the columns if those are fewer."""
        largest = np.maximum.reduce([np.abs(strip.scale) for strip in strips])
        weights = weights_of(strips)
        if 0 < len(weights) < np.count_nonzero(largest):
            return _RowAxes(strips, weights)
        largest = largest * bool(len(weights))
        return Axes.of_matrix(products(strips, np.flatnonzero(largest)), largest)

    def project(self, points: Any) -> Any:
        """Coordinates along the axes, for arrays or for values in a graph."""
        return points @ self._vectors.T

    def lift(self, coordinates: Any) -> Any:
        """The points that have these."""
        return coordinates @ self._vectors

    def vectors(self, columns: Indices | slice = slice(None)) -> Floats:
        """(axes, columns)"""
        return self._vectors[:, columns]

    def loadings(self, strip: Strip) -> Floats:
        """The coordinates of the rows of the one strip, with weights of 1, that these are of."""
        coordinates: Floats = strip.values @ (self._vectors * strip.scale).T
        return coordinates

    def means_of(self, by_column: Floats) -> Floats:
        """For each axis: the mean of these numbers, weighted by its squared entries."""
        blocks = column_blocks(len(by_column), len(self.variances))
        means: Floats = np.sum([np.square(self.vectors(b)) @ by_column[b] for b in blocks], axis=0)
        return means

    def restricted(self, diagonal: Floats) -> Floats:
        """A diagonal matrix that is not negative, along these axes."""
        matrix: Floats = self._vectors * diagonal @ self._vectors.T
        return matrix

    def off_axes(self, points: Floats, coordinates: Floats) -> tuple["Axes", Floats]:
        """Further axes, which span what these leave of some points; and coordinates on those."""
        rest = points - self.lift(coordinates)
        # Each at the same length, so that a remote point costs the others no digits.
        weights = reciprocal(np.einsum("ij,ij->i", rest, rest))
        further = _RowAxes([Strip(rest, weights, np.ones(rest.shape[1]))], weights)
        return further, further.project(rest)


class Frame:
    """Axes that span a covariance and the classes' centres, among `n_columns`."""

    def __init__(self, axes: Axes, centres: Floats, n_columns: int) -> None:
        self._axes, self.centres = [axes], axes.project(centres)
        self.variances = np.maximum(axes.variances, 0)
        if len(self.variances) < n_columns:
            further, coordinates = axes.off_axes(centres, self.centres)
            self._axes.append(further)
            self.centres = np.c_[self.centres, coordinates]
            self.variances = np.r_[self.variances, np.zeros(coordinates.shape[1])]

    def as_columns(self, mixtures: Floats) -> Floats:
        """Of columns of coordinates."""
        parts = np.split(mixtures.T, [len(self._axes[0].variances)], axis=1)
        first, *further = (axes.lift(part) for axes, part in zip(self._axes, parts, strict=False))
        vectors: Floats = sum(further, first).T
        return vectors

    def thinnest(self, count: int) -> Floats:
        """(p, count): a basis of the axes of least variance. For a batch, which has no others."""
        raise NotImplementedError

    def means_of(self, by_column: Floats) -> Floats:
        return np.concatenate([axes.means_of(by_column) for axes in self._axes])


def _gram(strips: Sequence[Strip], n_rows: int) -> Floats:
    """The products of the scaled rows with each other."""
    values, _, scale = strips[0]
    if len(strips) == 1 and 16 <= n_rows <= _MOST_FOR_THE_CORE:
        # That is the scatter of the columns, which the core reads in place. On one thread, so
        # that a loaded model finds the same bits.
        sums, labels = _core.Sums("pooled", n_rows, 1), _core.Codes(np.zeros(len(scale), bool), 1)
        if (
            sums.accumulate(values.T, labels, [0], np.square(scale), False, "float64", 1)
            is not None
        ):
            mean = sums.means[0, 0] * np.sqrt(sums.weights[0, 0])
            products: Floats = sums.export_scatter([0])[0] + np.outer(mean, mean)
            return products
    gram = np.zeros((n_rows, n_rows))
    for columns in column_blocks(len(scale), n_rows):
        block = stacked(strips, columns)
        gram += block @ block.T
    return gram


class _RowAxes(Axes):
    """Each axis is a combination of the rows, and is never written out."""

    def __init__(self, strips: Sequence[Strip], weights: Floats) -> None:
        self._strips, roots = strips, np.sqrt(np.abs(weights))
        sizes, turn = np.linalg.eigh(_gram(strips, len(weights)) * roots * roots[:, None])
        is_seen = sizes > 4 * _EPS * sizes[-1]
        lengths, turn = np.sqrt(sizes[is_seen]), turn[:, is_seen]
        self.variances, self._turn = sizes[is_seen], roots[:, None] * turn / lengths
        if (weights < 0).any():
            rows = turn * lengths
            self.variances, again = np.linalg.eigh(rows.T * np.sign(weights) @ rows)
            self._turn = self._turn @ again

    @cached_property
    def _parts(self) -> list[tuple[Strip, Floats]]:
        ends = accumulate(len(strip.values) for strip in self._strips)
        pairs = zip(self._strips, ends, strict=True)
        return [(strip, self._turn[end - len(strip.values) : end]) for strip, end in pairs]

    def project(self, points: Any) -> Any:
        first, *others = ((points * s.scale) @ s.values.T @ turn for s, turn in self._parts)
        return sum(others, first)

    def lift(self, coordinates: Any) -> Any:
        first, *others = ((coordinates @ turn.T @ s.values) * s.scale for s, turn in self._parts)
        return sum(others, first)

    def vectors(self, columns: Indices | slice = slice(None)) -> Floats:
        vectors: Floats = self._turn.T @ stacked(self._strips, columns)
        return vectors

    def restricted(self, diagonal: Floats) -> Floats:
        strips = [strip.times(np.sqrt(diagonal)) for strip in self._strips]
        matrix: Floats = self._turn.T @ _gram(strips, len(self._turn)) @ self._turn
        return matrix

    def loadings(self, strip: Strip) -> Floats:
        coordinates: Floats = self._turn * self.variances
        return coordinates
