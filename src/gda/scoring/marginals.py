"""Gaussians on some of their columns, where every row may keep other columns.

A row that keeps o columns and lacks m needs a factor of the covariance's o x o block, or of the
precision's m x m block: the marginal precision is the Schur complement of that.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gda import _core
from gda._base.locks import cached_property
from gda._base.typing import Floats, Indices, Mask
from gda.gaussians import Gaussians
from gda.gaussians.cholesky import diagonals
from gda.scoring.conditioning import variance_inflation
from gda.scoring.formulas import Scores

# A subtraction may cancel a number this many times its result, and leave 1e-10.
_MOST_CANCELLED = 1e5
# Added to a dependent column's variance, as a share, so that rounding cannot make it negative.
_ROUNDING = 1e-13


class Terms(NamedTuple):
    """Minus half the squared distance to each class is `by_class + common`."""

    by_class: Floats  # (n, K)
    common: Floats  # (n, 1)
    log_determinants: Floats  # (n, G)


class Marginals:
    """`kept` is a mask of `rows`; unless the covariances are diagonal, equally many in each."""

    def __init__(self, gaussians: Gaussians) -> None:
        self.gaussians = gaussians

    @cached_property
    def covariances(self) -> Floats:
        """As regularised, with the dependent columns following the used ones."""
        g = self.gaussians
        if not len(g.dependent):
            return g.covariances
        covariances = g.covariances.copy()
        covariances[:, g.dependent] = g.dependence @ covariances
        covariances[:, :, g.dependent] = covariances @ g.dependence.T
        sizes = np.sqrt(diagonals(g.covariances)) @ np.abs(g.dependence).T
        covariances[:, g.dependent, g.dependent] += _ROUNDING * np.square(sizes)
        return covariances

    @cached_property
    def deviations(self) -> Floats:
        """A typical standard deviation of each column; 0 for one that is never kept."""
        g, deviations = self.gaussians, self.gaussians.deviations.copy()
        deviations[g.dependent] = np.abs(g.dependence) @ g.deviations
        return deviations

    @cached_property
    def _precisions(self) -> Floats:
        return self.gaussians.whiteners.swapaxes(1, 2) @ self.gaussians.whiteners

    @cached_property
    def _cancels_little(self) -> bool:
        """Whether the quick routes, which subtract large terms, keep enough digits."""
        g = self.gaussians
        reach = 0.0
        if g.shared or g.diagonal:  # whose rows are measured from the centre
            centres = g.whitened_means(g.centre)
            reach = _dots(centres, centres).max()
        return bool(max(reach, variance_inflation(g).max()) < _MOST_CANCELLED)

    @cached_property
    def _diagonal_parts(self) -> tuple[Floats, Floats]:
        g = self.gaussians
        return np.log(np.where(g.used, g.covariances, 1)), g.whitened_means(g.centre)

    def on(self, columns: Indices) -> Gaussians:
        """The Gaussians of these columns alone, for full covariances."""
        g = self.gaussians
        covariances = self.covariances.take(columns, 1).take(columns, 2)
        whiteners, log_determinants = _factor(covariances)
        return replace(
            g,
            means=g.means.take(columns, 1),
            covariances=covariances,
            whiteners=whiteners,
            log_determinants=log_determinants,
            used=np.ones(len(columns), dtype=bool),
            dependent=np.empty(0, np.intp),
            dependence=np.empty((0, len(columns))),
        )

    def scores(self, scores: Scores, rows: Floats, kept: Mask) -> Floats:
        """(n, K), without the priors."""
        g = self.gaussians
        if g.diagonal:
            terms = self._diagonal(rows, kept)
        elif self._uses_precision(kept):
            terms = self._from_precision(rows, kept)
        elif g.shared:
            terms = self._from_shared_covariance(rows, kept, scores != "decision")
        else:
            terms = self._from_covariances(rows, kept)
        if scores in ("posterior", "decision"):
            return terms.by_class if g.shared else terms.by_class - 0.5 * terms.log_determinants
        closeness: Floats = np.minimum(terms.by_class + terms.common, 0)
        if scores != "distance":
            sizes = np.count_nonzero(kept, axis=1, keepdims=True)
            closeness -= 0.5 * (terms.log_determinants + sizes * np.log(2 * np.pi))
        return closeness

    def regress(self, gaps: Floats, kept: Mask) -> Floats:
        """Under a shared covariance, the expected gaps from a mean, given the kept ones."""
        gaps = np.where(kept, gaps, 0)
        if self._uses_precision(kept):
            lacking = self.gaussians.used & ~kept
            pulls = gaps @ self._precisions[0]
            gaps[lacking] = -_solve(self._precisions[0], lacking, pulls)
            return gaps
        gaps[kept] = _solve(self.covariances[0], kept, gaps)
        expected: Floats = gaps @ self.covariances[0]
        return expected

    def _uses_precision(self, kept: Mask) -> bool:
        g = self.gaussians
        is_smaller = 2 * kept[0].sum() > g.n_used
        return bool(is_smaller and not kept[0, g.dependent].any() and self._cancels_little)

    def _diagonal(self, rows: Floats, kept: Mask) -> Terms:
        g, shares = self.gaussians, kept.astype(np.float64)
        filled, (logs, centres) = np.where(kept, rows, g.centre), self._diagonal_parts
        if self._cancels_little:
            filled -= g.centre
            distances = shares @ np.square(centres).T - filled @ (2 * centres * g.whiteners).T
            distances += np.square(filled, out=filled) @ np.square(g.whiteners).T
        else:
            distances = np.empty((len(rows), len(centres)))
            for k, mean in enumerate(g.means):
                whitened = (filled - mean) * shares * g.whiteners[k]
                distances[:, k] = _dots(whitened, whitened)
        return Terms(-0.5 * distances, np.zeros((len(rows), 1)), shares @ logs.T)

    def _from_precision(self, rows: Floats, kept: Mask) -> Terms:
        g = self.gaussians
        lacking = _columns(g.used & ~kept)
        entries = _entries(lacking, rows.shape[1])
        places = lacking + rows.shape[1] * np.arange(len(rows))[:, None]
        filled, shares = np.where(kept, rows, 0), kept * 1.0
        distances, log_determinants = np.empty((2, len(self._precisions), len(rows)))
        for k, precision in enumerate(self._precisions):
            gaps = filled - (g.centre if g.shared else g.means[k])
            gaps *= shares
            pulls = gaps @ precision
            whiteners, log_determinants[k] = _factor(precision.take(entries))
            relief = _apply(whiteners, pulls.take(places))
            distances[k] = _dots(gaps, pulls) - _dots(relief, relief)
        log_determinants = log_determinants.T + g.log_determinants
        if not g.shared:
            return Terms(-0.5 * distances.T, np.zeros((len(rows), 1)), log_determinants)
        weights, intercepts = g.linear_form
        lost = _linear_scores(relief, whiteners @ weights.T[lacking])
        return Terms(gaps @ weights.T + intercepts - lost, -0.5 * distances.T, log_determinants)

    def _from_covariances(self, rows: Floats, kept: Mask) -> Terms:
        columns = _columns(kept)
        entries, values = _entries(columns, rows.shape[1]), rows[kept].reshape(columns.shape)
        distances, log_determinants = np.empty((2, len(self.covariances), len(rows)))
        for k, mean in enumerate(self.gaussians.means):
            whiteners, log_determinants[k] = _factor(self.covariances[k].take(entries))
            whitened = _apply(whiteners, values - mean[columns])
            distances[k] = _dots(whitened, whitened)
        return Terms(-0.5 * distances.T, np.zeros((len(rows), 1)), log_determinants.T)

    def _from_shared_covariance(self, rows: Floats, kept: Mask, any_origin: bool) -> Terms:
        g, columns = self.gaussians, _columns(kept)
        values, means = rows[kept].reshape(columns.shape), g.means.T[columns]
        entries = _entries(columns, rows.shape[1])
        whiteners, log_determinants = _factor(self.covariances[0].take(entries))

        def seen_from(origins: Floats) -> tuple[Floats, Floats]:
            return _apply(whiteners, values - origins), whiteners @ (means - origins[..., None])

        whitened, centres = seen_from(g.centre[columns])
        if any_origin and not self._cancels_little:
            nearest = np.square(centres - whitened[..., None]).sum(axis=1).argmin(axis=1)
            whitened, centres = seen_from(g.means[nearest[:, None], columns])
        common = -0.5 * _dots(whitened, whitened)
        return Terms(_linear_scores(whitened, centres), common[:, None], log_determinants[:, None])


def _columns(mask: Mask) -> Indices:
    columns: Indices = np.flatnonzero(mask) % mask.shape[1]
    return columns.reshape(len(mask), -1)


def _entries(columns: Indices, p: int) -> Indices:
    """Where each row's block lies in a flattened p x p matrix."""
    return p * columns[:, :, None] + columns[:, None, :]


def _factor(blocks: Floats) -> tuple[Floats, Floats]:
    """Whiteners and log determinants. A block is never nearer to singular than its matrix."""
    if not blocks.size:
        return blocks, np.zeros(len(blocks))
    return _core.whiten(blocks, np.sqrt(diagonals(blocks), order="C"))[:2]


def _solve(matrix: Floats, mask: Mask, vectors: Floats) -> Floats:
    """Solve each row's block of `matrix` for that part of its vector; flattened."""
    columns = _columns(mask)
    whiteners = _factor(matrix.take(_entries(columns, len(matrix))))[0]
    whitened = _apply(whiteners, vectors[mask].reshape(columns.shape))
    return _apply(whiteners.swapaxes(1, 2), whitened).ravel()


def _apply(matrices: Floats, vectors: Floats) -> Floats:
    products: Floats = np.einsum("nij,nj->ni", matrices, vectors)
    return products


def _dots(first: Floats, second: Floats) -> Floats:
    dots: Floats = np.einsum("ni,ni->n", first, second)
    return dots


def _linear_scores(points: Floats, centres: Floats) -> Floats:
    """(n, K): `point . centre - |centre|² / 2`, for points (n, s) and centres (n, s, K)."""
    scores: Floats = np.einsum("nik,nik->nk", points[..., None] - 0.5 * centres, centres)
    return scores
