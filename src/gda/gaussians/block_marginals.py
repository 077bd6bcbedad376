"""Marginals of covariances that have correlations.

A row that keeps o columns and lacks m needs a factor of the covariance's o x o block, or of the
precision's m x m block: the marginal precision is the Schur complement of that. The rows of a
group all keep equally many.
"""

from abc import abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from gda._base.locks import cached_property
from gda._base.typing import Floats, Indices, Mask
from gda.gaussians.cholesky import whiten
from gda.gaussians.gaussians import Gaussians
from gda.gaussians.marginals import Group, Marginals, Terms, dots
from gda.gaussians.patterns import group_rows

if TYPE_CHECKING:
    from gda.gaussians.correlated import Correlated

# Added to a dependent column's variance, as a share, so that rounding cannot make it negative.
_ROUNDING = 1e-13


class _BlockMarginals(Marginals):
    def __init__(self, gaussians: Gaussians, covariances: "Correlated") -> None:
        super().__init__(gaussians)
        self._covariances = covariances

    def groups(self, rows: Floats) -> Iterator[Group]:
        return group_rows(self.gaussians, self._covariances, rows, self._cancels_little)

    def _terms(self, rows: Floats, kept: Mask, any_origin: bool) -> Terms:
        if self._uses_precision(kept):
            return self._from_precision(np.where(kept, rows, 0), kept)
        columns = _columns(kept)
        return self._from_covariance(rows[kept].reshape(columns.shape), columns, any_origin)

    @abstractmethod
    def _from_precision(self, filled: Floats, kept: Mask) -> Terms: ...

    @abstractmethod
    def _from_covariance(self, values: Floats, columns: Indices, any_origin: bool) -> Terms: ...

    @cached_property
    def _whole(self) -> "Correlated":
        """With the dependent columns following the used ones."""
        covariances, columns = self._covariances, self.gaussians.columns
        if not len(columns.dependent):
            return covariances
        whole, sizes = covariances.with_dependent(columns), np.zeros(covariances.variances.shape)
        sizes[:, columns.dependent] = columns.largest_parts(np.sqrt(covariances.variances))
        whole.add_variances(np.square(sizes), np.full(len(whole), _ROUNDING))
        return whole

    def _uses_precision(self, kept: Mask) -> bool:
        g = self.gaussians
        is_smaller = 2 * kept[0].sum() > g.n_used
        return bool(is_smaller and not kept[0, g.columns.dependent].any() and self._cancels_little)

    def _schur(self, g: int, gaps: Floats, lacking: Indices) -> tuple[Floats, ...]:
        """Squared distances and log determinants under covariance g, for gaps with 0 if lacking.

        Also the whiteners of the precision's blocks, and what those take off the gaps.
        """
        pulls, p = self._covariances.times_precision(gaps, g), gaps.shape[1]
        whiteners, logs = _factor(self._covariances.precision_blocks(g, lacking))
        relief = _apply(whiteners, pulls.take(lacking + p * np.arange(len(gaps))[:, None]))
        logs += self._covariances.factors.log_determinants[g]
        return dots(gaps, pulls) - dots(relief, relief), logs, whiteners, relief


class ClassMarginals(_BlockMarginals):
    _reach = 0.0  # each class measures rows from its own mean

    def _from_precision(self, filled: Floats, kept: Mask) -> Terms:
        g, shares = self.gaussians, kept * 1.0
        lacking = _columns(g.used & ~kept)
        distances, logs = np.empty((2, len(g.means), len(filled)))
        for k, mean in enumerate(g.means):
            gaps = filled - mean
            gaps *= shares
            distances[k], logs[k] = self._schur(k, gaps, lacking)[:2]
        return Terms(-0.5 * distances.T, logs.T)

    def _from_covariance(self, values: Floats, columns: Indices, any_origin: bool) -> Terms:
        means = self.gaussians.means
        distances, logs = np.empty((2, len(means), len(values)))
        for k, mean in enumerate(means):
            whiteners, logs[k] = _factor(self._whole.blocks(k, columns))
            whitened = _apply(whiteners, values - mean[columns])
            distances[k] = dots(whitened, whitened)
        return Terms(-0.5 * distances.T, logs.T)


class SharedMarginals(_BlockMarginals):
    def _from_precision(self, filled: Floats, kept: Mask) -> Terms:
        g = self.gaussians.as_linear()
        lacking, gaps = _columns(g.used & ~kept), (filled - g.centre) * kept
        distances, logs, whiteners, relief = self._schur(0, gaps, lacking)
        weights, intercepts = g.linear_form
        lost = _linear_scores(relief, whiteners @ weights.T[lacking])
        return Terms(gaps @ weights.T + intercepts - lost, logs[:, None], -0.5 * distances[:, None])

    def _from_covariance(self, values: Floats, columns: Indices, any_origin: bool) -> Terms:
        g, means = self.gaussians, self.gaussians.means.T[columns]
        whiteners, logs = _factor(self._whole.blocks(0, columns))

        def seen_from(origins: Floats) -> tuple[Floats, Floats]:
            return _apply(whiteners, values - origins), whiteners @ (means - origins[..., None])

        whitened, centres = seen_from(g.centre[columns])
        if any_origin and not self._cancels_little:
            nearest = np.square(centres - whitened[..., None]).sum(axis=1).argmin(axis=1)
            whitened, centres = seen_from(g.means[nearest[:, None], columns])
        common = -0.5 * dots(whitened, whitened)
        return Terms(_linear_scores(whitened, centres), logs[:, None], common[:, None])

    def expected_gaps(self, gaps: Floats, group: Group) -> Floats:
        if group.is_common:
            return super().expected_gaps(gaps, group)
        covariances, kept = self._covariances, group.kept
        gaps = np.where(kept, gaps, 0)
        if self._uses_precision(kept):
            lacking = self.gaussians.used & ~kept
            blocks = covariances.precision_blocks(0, _columns(lacking))
            gaps[lacking] = -_solve(blocks, covariances.times_precision(gaps, 0)[lacking])
            return gaps
        gaps[kept] = _solve(self._whole.blocks(0, _columns(kept)), gaps[kept])
        return self._whole.times(gaps, 0)


def _columns(mask: Mask) -> Indices:
    columns: Indices = np.flatnonzero(mask) % mask.shape[1]
    return columns.reshape(len(mask), -1)


def _factor(blocks: Floats) -> tuple[Floats, Floats]:
    """Whiteners and log determinants. A block is never nearer to singular than its matrix."""
    if not blocks.size:
        return blocks, np.zeros(len(blocks))
    whiteners, logs, _ = whiten(blocks, np.sqrt(blocks.diagonal(axis1=1, axis2=2), order="C"))
    return whiteners, logs


def _solve(blocks: Floats, values: Floats) -> Floats:
    """Solve each block for its part of these flattened vectors."""
    whiteners = _factor(blocks)[0]
    whitened = _apply(whiteners, values.reshape(blocks.shape[:2]))
    return _apply(whiteners.swapaxes(1, 2), whitened).ravel()


def _apply(matrices: Floats, vectors: Floats) -> Floats:
    products: Floats = np.einsum("nij,nj->ni", matrices, vectors)
    return products


def _linear_scores(points: Floats, centres: Floats) -> Floats:
    """(n, K): `point . centre - |centre|² / 2`, for points (n, s) and centres (n, s, K)."""
    scores: Floats = np.einsum("nik,nik->nk", points[..., None] - 0.5 * centres, centres)
    return scores
