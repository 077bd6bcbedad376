"""Covariances as full matrices: one for each class, or one for all."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from gda._base.checks import check_symmetric
from gda._base.dispatch import factors_with_lapack
from gda._base.grouping import batches, split_by
from gda._base.locks import cached_property
from gda._base.typing import Floats, Indices, Mask
from gda.gaussians.axes import Axes
from gda.gaussians.cholesky import factorise, rank_of
from gda.gaussians.correlated import ByClass, Correlated, Pooled
from gda.gaussians.covariances import Covariances, Values
from gda.gaussians.gaussians import Columns
from gda.gaussians.sampling import CACHED_NUMBERS
from gda.saving import archive, triangles


class Dense(Correlated):
    """`values` is (G, p, p), and so are the whiteners."""

    kernel, n_axes = "quadratic", 2

    def as_shared(self) -> "SharedCovariance":
        return SharedCovariance(self.values)

    @property
    def variances(self) -> Floats:
        diagonals = self.values.diagonal(0, -2, -1)
        diagonals.setflags(write=self.values.flags.writeable)
        return diagonals

    def matrix(self, g: int) -> Floats:
        matrix: Floats = self.values[g]
        return matrix

    def select(self, columns: Indices) -> Self:
        return type(self)(self.values.take(columns, -2).take(columns, -1))

    def axes(self, g: int, units: Floats) -> Axes:
        live = np.flatnonzero(units)
        return Axes.of_matrix(
            self.values[g][np.ix_(live, live)] * np.outer(*[units[live]] * 2), units
        )

    def check_semidefinite(self, name: str) -> None:
        super().check_semidefinite(name)
        check_symmetric(name, self.values)
        if not self.is_semidefinite(1e-6):  # the rounding of float32
            raise ValueError(f"{name} must be positive semidefinite")

    def is_semidefinite(self, rounding: float) -> bool:
        """Whether adding this to the correlations' diagonal makes them definite."""
        raised = self.copy()
        raised.variances[:] *= 1 + rounding
        return not raised.factor(np.sqrt(np.maximum(self.variances, 0))).factors.singular.any()

    def is_near(self, other: Self, slack: Floats) -> bool:
        return bool((np.abs(self.values - other.values) <= np.outer(slack, slack)).all())

    def scale_columns(self, factors: Floats) -> None:
        self.values *= factors[..., None]
        self.values *= factors[..., None, :]

    def add_to(self, others: Covariances, weights: Floats) -> None:
        if weights.any():
            others.add_matrix(self.values[..., 0, :, :], weights)

    def add_matrix(self, matrix: Floats, weights: Floats) -> None:
        for g in range(len(self)):
            if (own := weights[..., g % weights.shape[-1], None, None]).any():
                self.values[..., g, :, :] += matrix * own

    def traces(self, lens: Covariances) -> tuple[Floats, Floats]:
        traces = np.empty((*self.values.shape[:-3], max(len(self), len(lens)), 2))
        for g in range(traces.shape[-2]):
            own, theirs = self.values[..., g % len(self), :, :], g % len(lens)
            seen = lens.whiten(lens.whiten(own, theirs).swapaxes(-1, -2), theirs)
            traces[..., g, 0] = trace = np.einsum("...ii->...", seen)
            traces[..., g, 1] = squares = np.einsum("...ij,...ij->...", seen, seen)
            # Where it is nearly a projection, typicality rests on how far it is from one. The
            # rounding in its null space must not hide that.
            rank = trace**2 / (squares + (squares == 0))
            is_near = (
                (abs(rank - np.rint(rank)) < 1e-3) & (rank > 0.5) & (rank < own.shape[-1] - 0.5)
            )
            for model in map(tuple, np.argwhere(is_near)) if is_near.any() else ():
                sizes = np.linalg.eigvalsh(seen[model])
                sizes = sizes[sizes > 1e-8 * sizes[-1]]
                traces[model][g] = sizes.sum(), sizes @ sizes
        return traces[..., 0], traces[..., 1]

    def ranks(self, scales: Floats) -> Indices:
        ranks = [rank_of(self.values[g], scales[g]) for g in np.ndindex(scales.shape[:-1])]
        return np.reshape(ranks, scales.shape[:-1])

    def factor(self, scales: Floats, n_threads: int | None = 1) -> Self:
        self.factors = factorise(self.values, scales, n_threads)
        return self

    def whitener(self, g: int) -> Any:
        return self.factors.whiteners[g]

    def whiten(self, gaps: Values, g: int) -> Values:
        whitened: Values = gaps @ self.factors.whiteners[..., g, :, :].swapaxes(-1, -2)
        return whitened

    def _colouring(self, g: int) -> tuple[Floats, int]:
        """What white rows are multiplied by, and how many of them to take at a time."""
        factor = self.factors.whiteners[g] @ self.values[g]
        return factor, max(CACHED_NUMBERS // len(factor), 256)

    def largest_stretches(self, units: Floats) -> tuple[float, float]:
        whiteners = self.factors.whiteners
        squares = np.einsum("gij,gij,j->gi", whiteners, whiteners, units**2)
        return float(np.sqrt(squares.max())), float(np.sqrt(squares.sum(axis=1).max()))

    def inverse_variances(self) -> Floats:
        diagonals: Floats = np.einsum("gij,gij->gj", self.factors.whiteners, self.factors.whiteners)
        return diagonals

    def condition_numbers(self, used: Mask) -> Floats:
        numbers = np.ones(len(self))
        for g, matrix in enumerate(self.values if used.any() else ()):
            scale = np.sqrt(matrix.diagonal()[used])
            sizes = np.linalg.eigvalsh(matrix[np.ix_(used, used)] / scale / scale[:, None])
            numbers[g] = sizes[-1] / max(sizes[0], sizes[-1] * np.finfo(np.float64).eps)
        return numbers

    def split_by_target(self, g: int, target: Covariances, used: Mask) -> tuple[Floats, Floats]:
        whitener = self.whitener(g)[used]
        shares, axes = np.linalg.eigh(whitener @ target.matrix(0) @ whitener.T)
        return axes.T @ whitener, shares

    # Incomplete rows

    @cached_property
    def _precisions(self) -> Floats:
        return self.factors.whiteners.swapaxes(1, 2) @ self.factors.whiteners

    def times_precision(self, gaps: Floats, g: int) -> Floats:
        products: Floats = gaps @ self._precisions[g]
        return products

    def blocks(self, g: int, columns: Indices) -> Floats:
        return blocks_of(self.values[g], columns)

    def precision_blocks(self, g: int, columns: Indices) -> Floats:
        return blocks_of(self._precisions[g], columns)

    def with_dependent(self, columns: Columns) -> Self:
        used, dependent, dependence = columns
        matrices = self.values.copy()
        matrices[:, dependent] = dependence @ matrices[:, used]
        matrices[:, :, dependent] = matrices[:, :, used] @ dependence.T
        return type(self)(matrices)

    # Saving

    def _saves_factors(self) -> bool:
        """Also LAPACK's, which take long, and whose bits may depend on its threads."""
        return super()._saves_factors() or factors_with_lapack(self.values.shape[-1])

    @staticmethod
    def packed(values: Floats) -> Floats:
        return triangles.packed(values)

    @staticmethod
    def unpacked(saved: archive.Fields, name: str, G: int, p: int) -> Floats:
        return saved.symmetric(name, G, p)

    def _saved_whiteners(self, saved: archive.Fields) -> Floats:
        return saved.triangular("whiteners", *self.values.shape[:2])


def blocks_of(matrix: Floats, columns: Indices) -> Floats:
    """For each row of `columns`, the block of a matrix on them."""
    return matrix.take(len(matrix) * columns[:, :, None] + columns[:, None, :])


class ClassCovariances(ByClass, Dense):
    """QDA's."""

    def whiten_each(self, gaps: Floats) -> Floats:
        whitened: Floats = np.einsum("kij,kj->ki", self.factors.whiteners, gaps)
        return whitened

    def colour(self, noise: Floats, classes: Indices) -> Iterator[tuple[Any, Floats]]:
        for group in split_by(classes):
            factor, step = self._colouring(classes[group[0]])
            for picks in batches(group, step):
                yield picks, noise.take(picks, axis=0) @ factor


class SharedCovariance(Pooled, Dense):
    """LDA's."""

    def colour(self, noise: Floats, classes: Indices) -> Iterator[tuple[Any, Floats]]:
        factor, step = self._colouring(0)
        for start in range(0, len(noise), step):
            yield slice(start, start + step), noise[start : start + step] @ factor
