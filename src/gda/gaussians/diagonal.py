"""Covariances of columns that are independent within each class."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from gda._base.grouping import batches
from gda._base.locks import cached_property
from gda._base.typing import Floats, Indices, Mask
from gda.gaussians.cholesky import RANK_TOLERANCE, Factors
from gda.gaussians.covariances import Covariances, Downdate, Values
from gda.gaussians.gaussians import Gaussians
from gda.gaussians.marginals import BATCH_NUMBERS, Group, Marginals, Terms, dots
from gda.gaussians.sampling import CACHED_NUMBERS


class DiagonalCovariances(Covariances):
    """Naive Bayes's. `values` is (K, p), and so are the whiteners."""

    kind, estimator, scatter, kernel = "nb", "NaiveBayes", "diagonal", "diagonal"
    made_from = ("diagonal", "class")
    options = ("shrinkage", "shrinkage_target", "pooling")
    fits_columns_apart, n_axes = True, 1
    if_too_large = "Use fewer features or classes."

    @classmethod
    def shape_of_one(cls, p: int) -> tuple[int, ...]:
        return (p,)

    @classmethod
    def rows_needed(cls, p: int) -> int:
        return 1

    @classmethod
    def from_scatter(cls, scatter: Covariances) -> Self:
        return scatter if isinstance(scatter, cls) else cls(np.array(scatter.variances))

    @property
    def variances(self) -> Floats:
        return self.values

    def matrix(self, g: int) -> Floats:
        return np.diag(self.values[g])

    def select(self, columns: Indices) -> Self:
        return type(self)(self.values.take(columns, -1))

    def axes(self, g: int, units: Floats) -> None:
        return None

    def scale_columns(self, factors: Floats) -> None:
        self.values *= np.square(factors)

    def add_to(self, others: Covariances, weights: Floats) -> None:
        others.add_variances(self.values, weights)

    def traces(self, lens: Covariances) -> tuple[Floats, Floats]:
        ratios = self.values * lens.inverse_variances()
        return ratios.sum(axis=-1), np.square(ratios).sum(axis=-1)

    @classmethod
    def products_of(cls, rows: Floats) -> Floats:
        return np.square(rows)

    @staticmethod
    def sampling_error(traces: Floats, squares: Floats) -> Floats:
        return 2 * squares

    @staticmethod
    def squared_sizes(rows: Floats) -> Floats:
        sizes: Floats = np.einsum("...j,...j->...", squares := np.square(rows), squares)
        return sizes

    def ranks(self, scales: Floats) -> Indices:
        return np.full(len(self), scales.shape[-1])  # few rows leave no mark on variances alone

    def factor(self, scales: Floats, n_threads: int | None = 1) -> Self:
        used = scales > 0
        shares = np.divide(self.values, np.square(scales), np.ones(scales.shape), where=used)
        safe, least = np.where(used & (shares > 0), self.values, 1), shares.min(axis=-1)
        whiteners, log_determinants = used / np.sqrt(safe), np.log(safe).sum(axis=-1)
        self.factors = Factors(whiteners, log_determinants, least, least <= RANK_TOLERANCE)
        return self

    def whitener(self, g: int) -> Any:
        from scipy.sparse import diags

        return diags(self.factors.whiteners[g])

    def whiten(self, gaps: Values, g: int) -> Values:
        units = self.factors.whiteners
        whitened: Values = gaps * (units[g] if units.ndim == 2 else units[..., g, None, :])
        return whitened

    def whiten_each(self, gaps: Floats) -> Floats:
        return gaps * self.factors.whiteners

    def pull_back(self, weights: Floats, g: int) -> Floats:
        return self.whiten(weights, g)

    def colour(self, noise: Floats, classes: Indices) -> Iterator[tuple[Any, Floats]]:
        deviations, step = np.sqrt(self.values), max(CACHED_NUMBERS // noise.shape[1], 1)
        for start in range(0, len(noise), step):
            rows = slice(start, start + step)
            yield rows, noise[rows] * deviations.take(classes[rows], axis=0)

    def largest_stretches(self, units: Floats) -> tuple[float, float]:
        largest = float((self.factors.whiteners * units).max())
        return largest, largest

    def inverse_variances(self) -> Floats:
        return np.square(self.factors.whiteners)

    def condition_numbers(self, used: Mask) -> Floats:
        return np.ones(len(self))

    @staticmethod
    def downdated(change: Downdate) -> tuple[Floats, Floats]:
        gaps, variances, loss, stretch, moves = change  # of the one class that has this covariance
        left = 1 - loss * np.square(gaps) / variances
        squares = np.square(stretch * gaps + moves) / (left * variances)
        return squares.sum(axis=1, keepdims=True), left

    def marginals(self, gaussians: Gaussians) -> Marginals:
        return _Marginals(gaussians)

    def log_variances(self, used: Mask) -> Floats:
        return np.log(np.where(used, self.values, 1))


class _Marginals(Marginals):
    """Sums over the columns that each row has."""

    def groups(self, rows: Floats) -> Iterator[Group]:
        g, observed = self.gaussians, ~np.isnan(rows)
        for batch in batches(np.arange(len(rows)), BATCH_NUMBERS // sum(g.means.shape)):
            yield Group(batch, observed[batch] & g.used)  # a mask costs less than sorting does

    @cached_property
    def _parts(self) -> tuple[Any, Floats]:
        g = self.gaussians
        return g.covariances.log_variances(g.used), g.whitened_means(g.centre)

    def _terms(self, rows: Floats, kept: Mask, any_origin: bool) -> Terms:
        g, shares = self.gaussians, kept.astype(np.float64)
        filled, (logs, centres) = np.where(kept, rows, g.centre), self._parts
        whiteners = g.covariances.factors.whiteners
        if self._cancels_little:
            filled -= g.centre
            distances = shares @ np.square(centres).T - filled @ (2 * centres * whiteners).T
            distances += np.square(filled, out=filled) @ np.square(whiteners).T
        else:
            distances = np.empty((len(rows), len(centres)))
            for k, mean in enumerate(g.means):
                whitened = (filled - mean) * shares * whiteners[k]
                distances[:, k] = dots(whitened, whitened)
        return Terms(-0.5 * distances, shares @ logs.T)
