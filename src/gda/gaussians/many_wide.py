"""LDA's covariances for a batch of models that have fewer rows than columns.

With R the rows less their class means, in the units of the diagonal D, a covariance is
``D + w R'R``. Its spectrum and its inverse both follow from the smaller matrix R R'.
"""

from typing import Any, Self

import numpy as np

from gda._base.batch import agreed, alone
from gda._base.typing import Floats, Indices
from gda.gaussians.axes import Frame
from gda.gaussians.cholesky import Factors, reciprocal
from gda.gaussians.covariances import Covariances
from gda.gaussians.diagonal import DiagonalCovariances
from gda.gaussians.many import LEAST_SHARE, ManyShared, Spectra, run

# A smaller eigenvalue, as a share of the largest, is what rounding leaves of none.
_NULL = 1e-13


def suits_rows(n_rows: int, p: int) -> bool:
    return p >= 48 and n_rows < 0.8 * p


class ManyWide(ManyShared):
    def __init__(
        self, rows: Floats, labels: Indices, variances: Floats, means: Floats, n_threads: int
    ) -> None:
        """`rows` may have any origin. `labels` are their positions among the `means`."""
        super().__init__(rows, [], variances, means, n_threads)
        self._members = labels[..., None] == np.arange(means.shape[-2])
        self._products: tuple[Floats, Floats, Floats] | None = None

    def _gram(self, units: Floats) -> tuple[Floats, Floats, Floats]:
        """Units that are a multiple of these, R in them, and R R'. Estimation needs only one."""
        if self._products is not None:
            known = self._products[0]
            ratios = units.sum(axis=-1, keepdims=True) / known.sum(axis=-1, keepdims=True)
            if (np.abs(known * ratios - units) <= 1e-14 * units).all():
                return self._products
        members = self._members / np.sqrt(self._members.sum(axis=-2, keepdims=True))
        given = np.ascontiguousarray(self._base)
        rows = members @ (members.swapaxes(-1, -2) @ given)
        np.subtract(given, rows, out=rows)
        rows *= units
        self._products = units, rows, rows @ rows.swapaxes(-1, -2)
        return self._products

    def _in_units(self, units: Floats) -> tuple[Floats, Floats, Floats]:
        """R and R R', and the weight that they have in these units."""
        known, rows, gram = self._gram(units)
        ratios = units.sum(axis=-1, keepdims=True) / known.sum(axis=-1, keepdims=True)
        return rows, gram, self._weights[..., :1] * np.square(ratios)

    def _on_gram(
        self, kind: str, gram: Floats, weight: Floats, ridge: float, **arrays: Floats
    ) -> None:
        ones = np.ones((1, 1, 1, gram.shape[-1]))
        arrays |= {"weights": weight * [1, 0], "diagonal": ridge * ones, "units": ones}
        run(kind, gram, [], self._n_threads, None, **arrays)

    def add_matrix(self, matrix: Floats, weights: Floats) -> None:
        alone(np.ones(self._models, bool))

    def traces(self, lens: Covariances) -> tuple[Floats, Floats]:
        alone(np.full(self._models, not isinstance(lens, DiagonalCovariances)))
        _, gram, weight = self._in_units(lens.factors.whiteners)
        squares = np.einsum("...ij,...ij->...", gram, gram)[..., None] * weight[..., 0] ** 2
        return np.einsum("...ii->...", gram)[..., None] * weight[..., 0], squares

    def frame(self, centres: Floats, units: Floats) -> Frame:
        rows, gram, weight = self._in_units(units[..., None, :])
        centres = np.ascontiguousarray(centres)
        pulls = centres @ rows.swapaxes(-1, -2) * np.sqrt(weight)
        sizes, along = np.empty((*self._models, 1, gram.shape[-1])), np.empty(pulls.shape)
        self._on_gram("spectrum", gram, weight, 0, vectors=pulls, results=along, values=sizes)
        # Small ones have too few digits to give the coordinates along their axes.
        is_null = sizes < _NULL * sizes[..., -1:]
        alone(~(is_null | (sizes > LEAST_SHARE * sizes[..., -1:])).all(axis=(-2, -1)))
        first = int(np.count_nonzero(agreed(is_null, 2)))
        sizes, along = sizes[..., first:], along[..., first:] / np.sqrt(sizes[..., first:])
        # Further axes span what those leave of the centres.
        rest = centres @ centres.swapaxes(-1, -2) - along @ along.swapaxes(-1, -2)
        lengths, turns = np.linalg.eigh(rest)
        further = turns * np.sqrt(np.maximum(lengths, 0))[..., None, :]
        variances = np.concatenate([0 * lengths, sizes[..., 0, :]], axis=-1)
        return Spectra(variances, np.concatenate([further, along], axis=-1))

    def factor(self, scales: Floats, n_threads: int | None = 1) -> Self:
        least = self._least_share(reciprocal(scales))
        alone(np.broadcast_to(least[..., 0] < LEAST_SHARE, self._models))
        units = reciprocal(np.sqrt(self._diagonal)) * (scales > 0)
        rows, gram, weight = self._in_units(units)
        gaps = np.multiply(self._gaps, units, order="C")
        pulls, found = gaps @ rows.swapaxes(-1, -2), np.empty((*self._models, 1, 1))
        self._on_gram("solve", gram, weight, 1, vectors=pulls, results=pulls, values=found)
        alone(found[..., 0, 0] == 0)
        self._pulls = (gaps - pulls * weight @ rows) * units  # by Woodbury's identity
        nothing: Any = None
        self.factors = Factors(nothing, nothing, least, np.zeros(least.shape, bool))
        return self
