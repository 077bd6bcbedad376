"""Full covariances for a batch of models, along two leading axes.

The core takes one model in each lane of a vector, and is fastest on arrays whose models are
adjacent in memory. NumPy's operations keep that order, and gain from it too.
"""

import copy
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, NoReturn, Self

import numpy as np

from gda import _core
from gda._base.batch import agreed, all_alone, alone
from gda._base.typing import Array, Floats, Indices
from gda.gaussians.axes import Frame
from gda.gaussians.cholesky import RANK_TOLERANCE, Factors, reciprocal
from gda.gaussians.covariances import Covariances
from gda.gaussians.dense import ClassCovariances, SharedCovariance
from gda.gaussians.diagonal import DiagonalCovariances
from gda.saving.triangles import mirror

#: Where a column has a smaller share of its variance to itself, the rounding of a batch's sums
#: could show in the eighth digit of a probability.
LEAST_SHARE = 1e-6
# So many directions of no more than this variance are found by inverse iteration.
_MOST_THIN, _NULL = 12, 1e-11


def _aligned(*shape: int) -> Floats:
    """Empty, and at the start of a cache line."""
    room = np.empty(math.prod(shape) + 7)
    start = -room.__array_interface__["data"][0] // 8 % 8
    return room[start : start + len(room) - 7].reshape(shape)


def models_last(models: tuple[int, ...], rows: int, columns: int) -> Floats:
    """An empty array of shape ``(*models, rows, columns)``."""
    return _aligned(rows, columns, *models).transpose(2, 3, 0, 1)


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


def products(few: Floats, many: Floats, n_threads: int) -> Floats:
    """Of each of a few rows with each of many."""
    models = max(len(few), len(many)), max(few.shape[1], many.shape[1])
    results = models_last(models, few.shape[-2], many.shape[-2])
    run("products", None, [many], n_threads, vectors=few, results=results)
    return results


def products_less(base: Floats | None, rows: Floats, n_threads: int) -> Floats:
    """The lower triangles of `base` less the products of some rows; or of those, with no base."""
    models = rows.shape[:2] if base is None else np.broadcast_shapes(base.shape[:2], rows.shape[:2])
    results = models_last(models, rows.shape[-1], rows.shape[-1])  # nothing is written above
    run("matrices", base, [rows], n_threads, results=results)
    return results


def centred(
    values: Array,
    picks: Indices,
    centres: Floats,
    n_threads: int,
    codes: Indices | None = None,
    units: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Picked rows, each less the centre of its code, in some units; and their sums of squares.

    The values, centres and units have axes of models, rows and columns, and so have the results.
    The picks and codes have one of rows, after two of models. Those broadcast.
    """
    codes = np.zeros((1, 1, picks.shape[-1]), np.intp) if codes is None else codes
    units = np.ones((1, 1, 1, values.shape[-1])) if units is None else units
    values = np.require(values, np.float64, "A")
    V, S = np.broadcast_shapes(*(a.shape[:2] for a in (values, picks, centres, codes, units)))
    # Where models along the second axis pick their own rows, they are taken one by one.
    parts, n, p = max(picks.shape[1], codes.shape[1]), picks.shape[-1], values.shape[-1]
    results, squares = (
        _aligned(V, parts, n, p, S // parts),
        np.empty((V, parts, 1, p, S // parts)),
    )

    def part(array: Array, v: int, u: int) -> Array:
        own = array[v % len(array)]
        own = own if parts == 1 else own[u % len(own), None]
        return own if len(own) == S // parts else np.broadcast_to(own, (S // parts, *own.shape[1:]))

    for v, u in np.ndindex(V, parts):
        given, origins, scales = (
            part(a, v, u).transpose(1, 2, 0) for a in (values, centres, units)
        )
        places = [
            np.ascontiguousarray(a[v % len(a), u % a.shape[1]], np.intp) for a in (picks, codes)
        ]
        origins, scales = np.ascontiguousarray(origins), np.ascontiguousarray(scales)
        squares[v, u] = _core.centre_many(
            given, places[0], origins, places[1], scales, results[v, u], n_threads
        )
    rows, sums = (a.transpose(0, 1, 4, 2, 3).reshape(V, S, -1, p) for a in (results, squares))
    return rows, sums


class TrainingRows(NamedTuple):
    """Each model's are the `picks` of the `values`, whose `codes` give their classes' `centres`."""

    values: Floats
    picks: Indices
    centres: Floats
    codes: Indices

    def gaps(self, n_threads: int, units: Floats | None = None) -> Floats:
        """From those centres."""
        return centred(self.values, self.picks, self.centres, n_threads, self.codes, units)[0]


def symmetric(triangles: Floats) -> Floats:
    p = triangles.shape[-1]
    return mirror(np.ascontiguousarray(triangles).reshape(-1, p, p)).reshape(triangles.shape)


class Spectra(Frame):
    """Of each model. Only the thinnest axes are ever formed, if a function can find them."""

    def __init__(
        self, variances: Floats, centres: Floats, find: Callable[[int], Floats] | None = None
    ) -> None:
        self.variances, self.centres, self._find = np.maximum(variances, 0), centres, find

    def as_columns(self, mixtures: Floats) -> NoReturn:
        all_alone(self.variances.shape[:-1])

    def thinnest(self, count: int) -> Floats:
        if self._find is None or count > min(_MOST_THIN, self.variances.shape[-1] / 2):
            all_alone(self.variances.shape[:-1])
        alone((self.variances[..., count - 1] > _NULL) | (self.variances[..., count] < LEAST_SHARE))
        return self._find(count)


class ManyByClass(ClassCovariances):
    """`values` is (V, S, K, p, p)."""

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

    @property
    def nbytes(self) -> int:
        return 0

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
        find = partial(copy.copy(self)._thinnest, units[..., None, :])  # as they are now
        n_left_out = np.count_nonzero(agreed(units == 0))  # and sorted first
        return Spectra(variances[..., 0, n_left_out:], along[..., n_left_out:], find)

    def _thinnest(self, units: Floats, count: int) -> Floats:
        deviations, found = reciprocal(units), np.empty((*self._models, 1, 1))
        raised = copy.copy(self)
        raised.add_variances(np.square(deviations), np.array([_NULL]))
        vectors = np.random.default_rng(0).standard_normal((count, units.shape[-1]))
        for _ in range(2):
            given = vectors * deviations
            raised._run("solve", units, vectors=given, results=given, values=found)
            alone(found[..., 0, 0] == 0)
            vectors = np.linalg.qr((given * deviations).swapaxes(-1, -2))[0].swapaxes(-1, -2)
        return vectors.swapaxes(-1, -2)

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
        self.factors = Factors(np.empty(0), np.empty(0), found, found <= RANK_TOLERANCE)
        return self

    def reduced_means(self, priors: Floats, rank: int) -> Floats:
        """As `LinearGaussians.reduced` has them, from the products of the K means. Solves anew."""
        centre, roots = (priors @ self._means)[..., None, :], np.sqrt(priors)[:, None]
        pulls = np.concatenate([0 * centre, self._pulls], axis=-2)
        gaps, pulls = self._means - centre, pulls - (priors @ pulls)[..., None, :]
        between = gaps @ pulls.swapaxes(-1, -2)
        sizes, turns = np.linalg.eigh(roots * np.nan_to_num(between) * roots.T)
        alone(sizes[..., -rank] - sizes[..., -rank - 1] <= 10 * LEAST_SHARE * sizes[..., -1])
        axes = roots * turns[..., -rank:] / np.sqrt(sizes[..., None, -rank:])
        mixing = between @ axes @ axes.swapaxes(-1, -2)
        self._pulls = (mixing[..., 1:, :] - mixing[..., :1, :]) @ pulls
        return np.asarray(centre + mixing @ gaps)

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
            sums = products(pulls, rows, self._n_threads).swapaxes(-1, -2)
        scores = np.zeros((means.shape[-2], V, S, n)).transpose(1, 2, 3, 0)  # for long inner loops
        np.subtract(sums, intercepts, out=scores[..., 1:])
        return scores
