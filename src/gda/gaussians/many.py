"""Full covariances for a batch of models, along two leading axes.

The core takes one model in each lane of a vector, and is fastest on arrays whose models are
adjacent in memory. NumPy's operations keep that order, and gain from it too.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from gda import _core
from gda._base.batch import agreed, alone
from gda._base.typing import Floats
from gda.gaussians.axes import Frame
from gda.gaussians.cholesky import Factors, reciprocal
from gda.gaussians.covariances import Covariances
from gda.gaussians.dense import ClassCovariances, SharedCovariance
from gda.gaussians.diagonal import DiagonalCovariances
from gda.saving.triangles import mirror

#: Where a column has a smaller share of its variance to itself, the rounding of a batch's sums
#: could show in the eighth digit of a probability.
LEAST_SHARE = 1e-6


def models_last(models: tuple[int, ...], *shape: int) -> Floats:
    """An empty array of shape ``models + shape``."""
    n = len(shape)
    return np.empty(shape + models).transpose(n, n + 1, *range(n))


def run(
    kind: str,
    base: Floats | None,
    rows: Sequence[Floats],
    n_threads: int,
    common: Floats | None = None,
    **arrays: Floats,
) -> None:
    """`_core.fit_many`, along the longer axis of models. Inputs broadcast to the outputs."""
    models = arrays["values" if "values" in arrays else "results"].shape[:2]
    along = int(models[1] >= models[0])

    def line(array: Floats, i: int) -> Floats:
        some = array[i % len(array)] if along else array[:, i % array.shape[1]]
        is_whole = len(some) == models[along]
        return some if is_whole else np.broadcast_to(some, (models[along], *some.shape[1:]))

    for i in range(models[1 - along]):
        named = {name: line(array, i) for name, array in arrays.items()}
        first, sets = None if base is None else line(base, i), [line(each, i) for each in rows]
        _core.fit_many(kind, first, sets, n_threads, common=common, **named)


def products_less(base: Floats | None, rows: Floats, n_threads: int) -> Floats:
    """The lower triangles of `base` less the products of some rows; or of those, with no base."""
    models = rows.shape[:2] if base is None else np.broadcast_shapes(base.shape[:2], rows.shape[:2])
    results = models_last(models, rows.shape[-1], rows.shape[-1])
    run("matrices", base, [rows], n_threads, results=results)
    return results


def symmetric(triangles: Floats) -> Floats:
    p = triangles.shape[-1]
    return mirror(np.ascontiguousarray(triangles).reshape(-1, p, p)).reshape(triangles.shape)


class Spectra(Frame):
    """Of each model. The axes themselves are never formed."""

    def __init__(self, variances: Floats, centres: Floats) -> None:
        self.variances, self.centres = np.maximum(variances, 0), centres

    def as_columns(self, mixtures: Floats) -> Floats:
        alone(np.ones(self.variances.shape[:-1], bool))
        raise AssertionError


class ManyByClass(ClassCovariances):
    """`values` is (V, S, K, p, p)."""

    def factor(self, scales: Floats, n_threads: int | None = 1) -> Self:
        shares = super().factor(scales, n_threads).factors.least_shares
        alone(((shares < LEAST_SHARE) & ~self.factors.singular).any(axis=-1))
        return self

    def frame(self, centres: Floats, units: Floats) -> Frame:
        first = ManyShared(self.values[..., 0, :, :], [], self.variances[..., :1, :], centres, 1)
        return first.frame(centres, units)


class ManyShared(SharedCovariance):
    """The lower triangles of `base` less the products of some `rows`, formed only in the core.

    Estimation may multiply them, and add a diagonal and a multiple of one matrix for all models.
    Factoring also solves for the `gaps` between the first class's mean and the others'.
    """

    def __init__(
        self, base: Floats, rows: Sequence[Floats], variances: Floats, means: Floats, n_threads: int
    ) -> None:
        """`variances` are the diagonals of that difference."""
        self._base, self._rows, self._own, self._n_threads = base, rows, variances, n_threads
        self._means, self._models = means, means.shape[:2]
        self._weights = np.array([[[[1.0, 0.0]]]])  # of the difference, and of `_common`
        self._diagonal = np.zeros((1, 1, 1, means.shape[-1]))
        self._common: Floats | None = None

    def __len__(self) -> int:
        return 1

    @property
    def nbytes(self) -> int:
        return 0

    @classmethod
    def from_scatter(cls, scatter: Covariances) -> Covariances:
        return scatter

    def as_shared(self) -> Self:
        return self

    @property
    def variances(self) -> Floats:
        variances: Floats = self._own * self._weights[..., :1] + self._diagonal
        if self._common is not None:
            variances += self._weights[..., 1:] * self._common.diagonal()
        return variances

    def scale(self, factors: Floats | float) -> Self:
        each = np.asarray(factors)[..., None]
        self._weights = self._weights * each
        if self._diagonal.any():
            self._diagonal = self._diagonal * each
        return self

    def add_variances(self, variances: Floats, weights: Floats) -> None:
        self._diagonal = self._diagonal + weights[..., None] * variances

    def add_to(self, others: Covariances, weights: Floats) -> None:
        assert not weights.any()  # one covariance has no other to borrow from

    def add_matrix(self, matrix: Floats, weights: Floats) -> None:
        self._common, self._weights = matrix, self._weights + weights[..., None] * [0, 1]

    def _run(self, kind: str, units: Floats, **arrays: Floats) -> None:
        arrays |= {"weights": self._weights, "diagonal": self._diagonal, "units": units}
        run(kind, self._base, self._rows, self._n_threads, self._common, **arrays)

    def traces(self, lens: Covariances) -> tuple[Floats, Floats]:
        alone(np.full(self._models, not isinstance(lens, DiagonalCovariances)))
        squares = np.empty((*self._models, 1, 1))
        self._run("squared norms", lens.factors.whiteners, values=squares)
        return (self.variances * lens.inverse_variances()).sum(axis=-1), squares[..., 0]

    def frame(self, centres: Floats, units: Floats) -> Frame:
        variances, along = np.empty((*self._models, 1, units.shape[-1])), np.empty(centres.shape)
        self._run("spectrum", units[..., None, :], vectors=centres, results=along, values=variances)
        alone(np.isnan(variances).any(axis=(-2, -1)))
        n_left_out = np.count_nonzero(agreed(units == 0))  # and sorted first
        return Spectra(variances[..., 0, n_left_out:], along[..., n_left_out:])

    @property
    def _gaps(self) -> Floats:
        return self._means[..., 1:, :] - self._means[..., :1, :]

    def _least_share(self, units: Floats) -> Floats:
        """What the diagonal alone shows of it."""
        least: Floats = np.min(self._diagonal * np.square(units) + (units == 0), axis=-1)
        return least

    def factor(self, scales: Floats, n_threads: int | None = 1) -> Self:
        units, gaps, shares = reciprocal(scales), self._gaps, np.empty((*self._models, 1, 1))
        self._pulls, least = models_last(self._models, *gaps.shape[2:]), self._least_share(units)
        is_sure = least.min() >= LEAST_SHARE  # which spares finding the inverse
        kind = "solve" if is_sure else "solve and judge"
        self._run(kind, units, vectors=gaps, results=self._pulls, values=shares)
        found = shares[..., 0] * least if is_sure else shares[..., 0]
        alone(found[..., 0] < LEAST_SHARE)
        nothing: Any = None
        self.factors = Factors(nothing, nothing, found, np.zeros(found.shape, bool))
        return self

    def closeness(self, rows: Floats, means: Floats) -> Floats:
        pulls, (V, S), n = self._pulls, self._models, rows.shape[-2]
        middles = (means[..., 1:, :] + means[..., :1, :]) / 2
        intercepts = np.einsum("...j,...j->...", pulls, middles)[..., None, :]
        if rows.shape[:2] == (1, 1):  # one product serves all
            sums = pulls.reshape(-1, pulls.shape[-1]) @ rows[0, 0].T
            sums = sums.reshape(V, S, -1, n).swapaxes(-1, -2)
        elif len(rows) == 1 and V * pulls.shape[-2] > 4:  # one for each place along the second
            each = np.ascontiguousarray(pulls.swapaxes(0, 1)).reshape(S, -1, pulls.shape[-1])
            sums = each @ np.ascontiguousarray(rows[0].swapaxes(-1, -2))
            sums = sums.reshape(S, V, -1, n).transpose(1, 0, 3, 2)
        else:
            sums = np.einsum("...ij,...kj->...ik", rows, pulls)
        scores = np.zeros((V, S, n, means.shape[-2]))
        np.subtract(sums, intercepts, out=scores[..., 1:])
        return scores
