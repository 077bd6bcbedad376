"""What the values that a row lacks are expected to be, given its class and those that it has."""

import numpy as np

from gda._base.grouping import batches, split_by
from gda._base.typing import Floats, Indices
from gda.gaussians.cholesky import reciprocal, whiten
from gda.gaussians.covariances import Covariances
from gda.gaussians.patterns import distinct_rows

_BATCH_NUMBERS = 1 << 19
# Added to the correlations' diagonal, so that columns which depend on each other can be inverted.
_RIDGE = 1e-9


class Conditionals:
    """From the block of a precision matrix that belongs to the lacking columns."""

    def __init__(self, covariances: Covariances, K: int) -> None:
        self._owners = covariances.owners(K)
        self._matrices = np.array([covariances.matrix(g) for g in range(len(covariances))])
        self._deviations = np.sqrt(covariances.variances)
        units = reciprocal(self._deviations)
        correlations = self._matrices * units[:, None] * units[..., None]
        np.einsum("gii->gi", correlations)[:] = 1 + _RIDGE
        self._precisions = _inverses(correlations)

    def distance(self, other: "Conditionals") -> float:
        """The largest difference between the covariances, on the correlation scale."""
        units = reciprocal(self._deviations)
        changes = self._matrices - other._matrices[: len(units)]
        return float(np.abs(changes * units[:, None] * units[..., None]).max())

    def fill(self, gaps: Floats, classes: Indices, weights: Floats) -> Floats:
        """Replace each NaN in rows of gaps from their class's mean by its expectation.

        Returns (G, p, p): the weighted sums of the covariances that are left.
        """
        p, lacking, owners = gaps.shape[1], np.isnan(gaps), self._owners[classes]
        left, counts = np.zeros(self._matrices.shape), np.count_nonzero(lacking, axis=1)
        for alike in split_by(owners * (p + 1) + counts):
            g, m = owners[alike[0]], counts[alike[0]]
            precision, deviations = self._precisions[g], self._deviations[g]
            for picks in batches(alike, _BATCH_NUMBERS // (p + m * m)) if m else ():
                patterns, own, _ = distinct_rows(lacking[picks])
                columns = (np.flatnonzero(patterns) % p).reshape(-1, m)
                entries = p * columns[:, :, None] + columns[:, None, :]
                blocks, places = _inverses(precision.take(entries)), columns[own]
                known = np.where(lacking[picks], 0, gaps[picks]) * reciprocal(deviations)
                pulls = np.take_along_axis(known @ precision, places, axis=1)
                expected = -np.einsum("nij,nj->ni", blocks[own], pulls)
                gaps[picks[:, None], places] = expected * deviations[places]
                blocks *= np.bincount(own, weights[picks])[:, None, None]
                left[g] += np.bincount(entries.ravel(), blocks.ravel(), p * p).reshape(p, p)
        return left * self._deviations[:, None] * self._deviations[..., None]


def _inverses(matrices: Floats) -> Floats:
    whiteners = whiten(matrices, np.sqrt(matrices.diagonal(axis1=1, axis2=2), order="C"))[0]
    return whiteners.swapaxes(1, 2) @ whiteners
