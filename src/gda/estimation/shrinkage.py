"""Shrinkage targets, and the two estimates of how far to go towards them."""

import numpy as np

from gda._base.typing import Floats
from gda.estimation.columns import Screening
from gda.gaussians.cholesky import factorise, reciprocal


class Target:
    """What covariances shrink towards, and the coordinates in which that is a sphere."""

    def __init__(self, target: str | Floats, columns: Screening) -> None:
        self._used = columns.used
        self._matrix: Floats | None = None
        self._n_used = max(int(columns.used.sum()), 1)
        if not isinstance(target, str):
            self._matrix = target * columns.used * columns.used[:, None]
        # The diagonal of a named target, on the scale of the data.
        self._shape = columns.variances
        if isinstance(target, str) and target == "identity":
            self._shape = columns.used * (columns.variances.sum() / self._n_used)
        self._inverse = reciprocal(self._shape)

    def shrink(self, covariances: Floats, amounts: Floats, out: Floats | None = None) -> Floats:
        """(1 - amount) C + amount T, for each covariance. `out` may be `covariances`."""
        sizes = covariances.diagonal(axis1=1, axis2=2) @ self._inverse / self._n_used
        shrunk: Floats = np.multiply(covariances, (1 - amounts)[:, None, None], out=out)
        if self._matrix is not None:
            for matrix, amount in zip(shrunk, amounts, strict=True):
                matrix += amount * self._matrix
            return shrunk
        sizes = np.where(sizes > 0, sizes, 1)  # with no spread at all, the shape as it is
        np.einsum("kii->ki", shrunk)[:] += (amounts * sizes)[:, None] * self._shape
        return shrunk

    def matrix(self, variances: Floats) -> Floats:
        """The target of a covariance with these variances."""
        if self._matrix is not None:
            return self._matrix
        return np.diag(variances @ self._inverse / self._n_used * self._shape)

    def whitener(self) -> Floats:
        """Into the target's coordinates: a vector for a named target, else a matrix."""
        if self._matrix is None:
            return np.sqrt(self._inverse)
        variances = self._matrix.diagonal()
        factors = factorise(self._matrix[None], np.sqrt(np.abs(variances))[None])
        if factors.singular[0] or (variances[self._used] <= 0).any():
            raise ValueError("shrinkage_target must be positive definite")
        whitener: Floats = factors.whiteners[0]
        return whitener

    def _traces(self, covariances: Floats) -> tuple[Floats, Floats]:
        """Of each covariance and of its square, in the target's coordinates."""
        whitener = self.whitener()
        traces = np.empty((2, len(covariances)))
        for k, covariance in enumerate(covariances):
            if whitener.ndim == 1:
                moved = covariance * whitener
                moved *= whitener[:, None]
            else:
                moved = whitener @ covariance @ whitener.T
            traces[:, k] = moved.trace(), np.einsum("ij,ij->", moved, moved)
        return traces[0], traces[1]

    def oracle_approximating(self, covariances: Floats, n_rows: Floats) -> Floats:
        """Chen, Wiesel, Eldar and Hero (2010), without their terms in 2 / p."""
        trace, squares = self._traces(covariances)
        return _ratio(squares + trace**2, (n_rows + 1) * (squares - trace**2 / self._n_used))

    def ledoit_wolf(self, covariances: Floats, fourth_moments: Floats, n_rows: Floats) -> Floats:
        """Ledoit and Wolf (2004), from covariances and mean fourth powers of length over n."""
        trace, squares = self._traces(covariances)
        return _ratio(fourth_moments - squares, n_rows * (squares - trace**2 / self._n_used))


def _ratio(error: Floats, distance: Floats) -> Floats:
    """Sampling error over distance from the target, within 0 and 1."""
    error = np.maximum(error, 0)
    ratio: Floats = np.divide(error, distance, out=np.ones(len(error)), where=distance > error)
    return ratio
