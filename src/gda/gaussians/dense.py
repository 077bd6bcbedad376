"""Covariances as full matrices: one for each class, or one for all."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from gda._base.checks import check_symmetric
from gda._base.grouping import batches, split_by
from gda._base.typing import Floats, Indices, Mask
from gda.gaussians.cholesky import factorise, rank_of
from gda.gaussians.covariances import Covariances, Downdate, Rows
from gda.gaussians.dense_marginals import ClassMarginals, SharedMarginals
from gda.gaussians.gaussians import Gaussians
from gda.gaussians.marginals import Marginals
from gda.gaussians.sampling import CACHED_NUMBERS
from gda.gaussians.shared import Shared


class Dense(Covariances):
    """`values` is (G, p, p), and so are the whiteners."""

    kernel = "quadratic"

    @classmethod
    def shape_of_one(cls, p: int) -> tuple[int, ...]:
        return p, p

    @classmethod
    def rows_needed(cls, p: int) -> int:
        return p

    @property
    def variances(self) -> Floats:
        diagonals: Floats = np.einsum("...ii->...i", self.values)
        return diagonals

    def matrix(self, g: int) -> Floats:
        matrix: Floats = self.values[g]
        return matrix

    def select(self, columns: Indices) -> Self:
        return type(self)(self.values.take(columns, -2).take(columns, -1))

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
        for g in weights.nonzero()[0]:
            others.values[g] += self.values[0] * weights[g]

    def traces(self, lens: Covariances) -> tuple[Floats, Floats]:
        traces = np.empty((2, max(len(self), len(lens))))
        for g in range(traces.shape[1]):
            own, theirs = self.values[g % len(self)], g % len(lens)
            seen = lens.whiten(lens.whiten(own, theirs).T, theirs)
            traces[:, g] = seen.trace(), np.einsum("ij,ij->", seen, seen)
        return traces[0], traces[1]

    def ranks(self, scales: Floats) -> Indices:
        return np.array(list(map(rank_of, self.values, scales)))

    def factor(self, scales: Floats, n_threads: int | None = 1) -> Self:
        self.factors = factorise(self.values, scales, n_threads)
        return self

    def whitener(self, g: int) -> Any:
        return self.factors.whiteners[g]

    def whiten(self, gaps: Rows, g: int) -> Rows:
        whitened: Rows = gaps @ self.factors.whiteners[g].T
        return whitened

    def solve(self, gaps: Floats, g: int) -> Floats:
        solved: Floats = self.whiten(gaps, g) @ self.factors.whiteners[g]
        return solved

    def _colouring(self, g: int) -> tuple[Floats, int]:
        """What white rows are multiplied by, and how many of them to take at a time."""
        factor = self.factors.whiteners[g] @ self.values[g]
        return factor, max(CACHED_NUMBERS // len(factor), 256)

    def largest_stretch(self, units: Floats) -> float:
        whiteners = self.factors.whiteners
        return float(np.sqrt(np.einsum("gij,gij,j->gi", whiteners, whiteners, units**2).max()))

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

    @staticmethod
    def downdated(change: Downdate) -> tuple[Floats, Floats]:
        # Sherman and Morrison's formula.
        gaps, variances, loss, stretch, moves = change
        scaled = gaps / variances
        near, across = np.einsum("ij,ij->i", scaled, gaps)[:, None], scaled @ moves.T
        far = np.broadcast_to(1 / variances, gaps.shape) @ np.square(moves).T
        left = 1 - loss * near
        distances = stretch**2 * near + 2 * stretch * across + far
        return distances + loss / left * np.square(stretch * near + across), left


class ClassCovariances(Dense):
    """QDA's."""

    kind, estimator, scatter = "qda", "QDA", "class"
    made_from = ("class",)
    options = ("shrinkage", "shrinkage_target", "pooling")
    if_too_large = "LDA keeps one matrix for all classes, and NaiveBayes keeps none."

    @classmethod
    def from_scatter(cls, scatter: Covariances) -> Self:
        return cls(scatter.values)

    def whiten_each(self, gaps: Floats) -> Floats:
        whitened: Floats = np.einsum("kij,kj->ki", self.factors.whiteners, gaps)
        return whitened

    def colour(self, noise: Floats, classes: Indices) -> Iterator[tuple[Any, Floats]]:
        for group in split_by(classes):
            factor, step = self._colouring(classes[group[0]])
            for picks in batches(group, step):
                yield picks, noise.take(picks, axis=0) @ factor

    def marginals(self, gaussians: Gaussians) -> Marginals:
        return ClassMarginals(gaussians)


class SharedCovariance(Shared, Dense):
    """LDA's."""

    if_too_large = "NaiveBayes keeps no matrix."

    def colour(self, noise: Floats, classes: Indices) -> Iterator[tuple[Any, Floats]]:
        factor, step = self._colouring(0)
        for start in range(0, len(noise), step):
            yield slice(start, start + step), noise[start : start + step] @ factor

    def marginals(self, gaussians: Gaussians) -> Marginals:
        return SharedMarginals(gaussians)
