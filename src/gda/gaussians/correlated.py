"""What covariances with correlations have in common, whether they are dense or of low rank."""

from abc import abstractmethod
from typing import Self

import numpy as np

from gda._base.typing import Array, Floats, Indices
from gda.gaussians.block_marginals import ClassMarginals, SharedMarginals
from gda.gaussians.covariances import Covariances, Downdate
from gda.gaussians.gaussians import Columns, Gaussians
from gda.gaussians.marginals import Marginals
from gda.gaussians.shared import Shared


class Correlated(Covariances):
    @classmethod
    def shape_of_one(cls, p: int) -> tuple[int, ...]:
        return p, p

    @classmethod
    def rows_needed(cls, p: int) -> int:
        return p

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

    # For incomplete rows

    def times_precision(self, gaps: Floats, g: int) -> Floats:
        """`solve`, for where digits are to spare."""
        return self.solve(gaps, g)

    @abstractmethod
    def blocks(self, g: int, columns: Indices) -> Floats:
        """(n, m, m): of covariance g, on each of n rows of m columns."""

    @abstractmethod
    def precision_blocks(self, g: int, columns: Indices) -> Floats:
        """The same of its inverse."""

    @abstractmethod
    def with_dependent(self, columns: Columns) -> Self:
        """A copy in which the dependent columns follow the used ones exactly."""

    def block_cost(self, orders: Array, p: int) -> Array:
        """Roughly, nanoseconds to score a row through blocks of these orders."""
        cost: Array = len(self) * (2 * p + _factoring_cost(orders))
        return cost

    def factoring_cost(self, sizes: Array) -> Array:
        """The same to `select` so many columns, and factor those."""
        return len(self) * _factoring_cost(sizes)


def _factoring_cost(orders: Array) -> Array:
    cost: Array = 300 + orders**2 * (5 + orders / 40)
    return cost


class ByClass(Correlated):
    """QDA's. Goes before the class that stores them, among the bases."""

    kind, estimator, scatter = "qda", "QDA", "class"
    made_from = ("class",)
    options = ("shrinkage", "shrinkage_target", "pooling")
    if_too_large = "LDA keeps one matrix for all classes, and NaiveBayes keeps none."

    @classmethod
    def from_scatter(cls, scatter: Covariances) -> Covariances:
        return scatter

    @classmethod
    def products_of(cls, rows: Floats) -> Floats:
        return rows[..., None] * rows[..., None, :]

    def marginals(self, gaussians: Gaussians) -> Marginals:
        return ClassMarginals(gaussians, self)


class Pooled(Shared, Correlated):
    """LDA's, likewise."""

    if_too_large = "NaiveBayes keeps no matrix."

    @classmethod
    def products_of(cls, rows: Floats) -> Floats:
        return (rows.swapaxes(-1, -2) @ rows)[..., None, :, :]

    def marginals(self, gaussians: Gaussians) -> Marginals:
        return SharedMarginals(gaussians, self)
