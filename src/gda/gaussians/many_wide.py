"""LDA's covariances for a batch of models that have fewer rows than columns.

With R the rows less their class means, in the units of the diagonal D, a covariance is
``D + w R'R``. Its spectrum and its inverse both follow from the smaller matrix R R'.
"""

from typing import Self

import numpy as np

from gda._base.batch import agreed, all_alone, alone
from gda._base.typing import Floats
from gda.gaussians.axes import Frame
from gda.gaussians.cholesky import Factors, reciprocal
from gda.gaussians.covariances import Covariances
from gda.gaussians.diagonal import DiagonalCovariances
from gda.gaussians.many import (
    LEAST_SHARE,
    ManyShared,
    Spectra,
    TrainingRows,
    products,
    products_less,
    run,
)

# A smaller eigenvalue, as a share of the largest, is what rounding leaves of none.
_NULL = 1e-13


def suits_rows(n_rows: int, p: int) -> bool:
    return p >= 48 and n_rows < 0.8 * p


class ManyWide(ManyShared):
    def __init__(
        self, rows: TrainingRows, variances: Floats, means: Floats, n_threads: int
    ) -> None:
        super().__init__(rows.values, [], variances, means, n_threads)
        self._given = rows
        self._known: tuple[Floats, Floats, Floats] | None = None

    def _in_units(self, units: Floats) -> tuple[Floats, Floats, Floats]:
        """R and R R' in a multiple of these units, and the weight that makes up for that.

        Those of one estimate are all multiples of each other, so they are found once.
        """
        if self._known is not None:
            known, rows, gram = self._known
            ratios = units.sum(axis=-1, keepdims=True) / known.sum(axis=-1, keepdims=True)
            if (np.abs(known * ratios - units) <= 1e-14 * units).all():
                return rows, gram, self._weights[..., :1] * np.square(ratios)
        rows = self._given.gaps(self._n_threads, units)
        self._known = units, rows, products_less(None, rows.swapaxes(-1, -2), self._n_threads)
        return rows, self._known[2], self._weights[..., :1]

    def _on_gram(
        self, kind: str, gram: Floats, weight: Floats, ridge: float, **arrays: Floats
    ) -> None:
        ones = np.ones((1, 1, 1, gram.shape[-1]))
        arrays |= {"weights": weight * [1, 0], "diagonal": ridge * ones, "units": ones}
        run(kind, gram, [], self._n_threads, None, **arrays)

    def add_matrix(self, matrix: Floats, weights: Floats) -> None:
        all_alone(self._models)

    def traces(self, lens: Covariances) -> tuple[Floats, Floats]:
        alone(np.full(self._models, not isinstance(lens, DiagonalCovariances)))
        _, gram, weight = self._in_units(lens.factors.whiteners)
        squares = np.empty((*self._models, 1, 1))
        self._on_gram("squared norms", gram, weight, 0, values=squares)
        return np.einsum("...ii->...", gram)[..., None] * weight[..., 0], squares[..., 0]

    def frame(self, centres: Floats, units: Floats) -> Frame:
        rows, gram, weight = self._in_units(units[..., None, :])
        pulls = products(centres, rows, self._n_threads) * np.sqrt(weight)
        sizes, along = np.empty((*self._models, 1, gram.shape[-1])), np.empty(pulls.shape)
        self._on_gram("spectrum", gram, weight, 0, vectors=pulls, results=along, values=sizes)
        # Small ones have too few digits to give the coordinates along their axes.
        is_null = sizes < _NULL * sizes[..., -1:]
        alone(~(is_null | (sizes > LEAST_SHARE * sizes[..., -1:])).all(axis=(-2, -1)))
        first = int(np.count_nonzero(agreed(is_null, 2)))
        sizes, along = sizes[..., first:], along[..., first:] / np.sqrt(sizes[..., first:])
        # Further axes span what those leave of the centres.
        rest = products(centres, centres, 1) - along @ along.swapaxes(-1, -2)
        lengths, turns = np.linalg.eigh(rest)
        further = turns * np.sqrt(np.maximum(lengths, 0))[..., None, :]
        variances = np.concatenate([0 * lengths, sizes[..., 0, :]], axis=-1)
        return Spectra(variances, np.concatenate([further, along], axis=-1))

    def factor(self, scales: Floats, n_threads: int | None = 1) -> Self:
        least = self._least_share(reciprocal(scales))
        alone(np.broadcast_to(least[..., 0] < LEAST_SHARE, self._models))
        units = reciprocal(np.sqrt(self._diagonal)) * (scales > 0)
        rows, gram, weight = self._in_units(units)
        gaps = self._gaps * units
        pulls, found = products(gaps, rows, self._n_threads), np.empty((*self._models, 1, 1))
        self._on_gram("solve", gram, weight, 1, vectors=pulls, results=pulls, values=found)
        alone(found[..., 0, 0] == 0)
        self._pulls = (
            gaps - products(pulls * weight, rows.swapaxes(-1, -2), self._n_threads)
        ) * units  # by Woodbury's identity
        self.factors = Factors(np.empty(0), np.empty(0), least, np.zeros(least.shape, bool))
        return self
