"""The objective of logistic regression, with its gradient and curvature."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.blas import dgemm
from scipy.sparse import csr_array, issparse

from gda._base.grouping import scattered
from gda._base.machine import check_threads
from gda._base.typing import Data, Floats, Indices, Mask
from gda.discriminative.linear import LinearModel
from gda.estimation.columns import screen_columns
from gda.fitting import check_has_weight
from gda.gaussians import Covariances, DiagonalCovariances, Formula, SharedCovariance
from gda.inputs import LabelledRows, labelled_rows, take_rows
from gda.inputs.features import is_sparse
from gda.moments import Moments, Statistics
from gda.scoring.outputs import LOG_PROBA
from gda.scoring.scorer import Scorer

#: The most parameters whose whole Hessian is worth factoring.
MOST_COUPLED = 2048
# Wider rows are only rescaled: a matrix would cost more than the iterations that it saves.
_MOST_WHITENED = 4096
# The same for sparse rows, and for those so few that they are solved in their own span.
_ALWAYS_WHITENED = 512
# The least of these that lets tied columns be factored is added to the correlations. It changes
# the route to the optimum, not the optimum.
_DAMPINGS = (1e-14, 1e-12, 1e-9, 1e-6, 1.0)
# Beyond so many deviations from 0, a column costs the gradient digits unless it is centred.
_FAR_OFFSET = 1e4
# With a larger share of its values stored, a sparse matrix is faster made dense.
_DENSE_SHARE = 0.1
_BLOCK_VALUES = 1 << 20
_TYPICAL_ROWS = 255
# So many spreads out, a row can bend the loss more than all others and add nothing to its value.
_FAR = 1e4
# A far row is settled against a class that costs it less than this share of the objective.
_SETTLED = 1e-11
#: Beyond so many spreads, a step of 1 in a row's margin may be lost in the rounding of its scores.
REMOTE = 1e10
# A row that is surely misjudged has no curvature, and would ask for an endless step.
_LEAST_OWN_CHANCE = 1e-12
# Columns that leave each other less than this share of their variance are tied in float64.
_TIED = 1e-13


class Point(NamedTuple):
    """`parameters` has a row for each class with weight: its score at the origin, then slopes."""

    parameters: Floats
    value: float
    gradient: Floats


class Walls(NamedTuple):
    """Far rows, each with a class that costs it nothing until their margin has lost `slack`."""

    #: (1, x - origin)
    rows: Floats
    own: Indices
    other: Indices
    slack: Floats
    #: The logarithm of the present loss, as a share of the objective.
    costs: Floats


class Quadratic(NamedTuple):
    """The objective near a point, without what far rows have settled."""

    gradient: Floats
    #: Of the parameters of all classes, or of one class, and then it serves each.
    whitener: Any
    walls: Walls
    #: Float64 cannot see the curvature in some direction.
    is_singular: bool
    #: Rows near the origin are lost in the rounding of far ones, so a fall may go unseen.
    is_blurred: bool
    #: Some classes are told apart so much better than others that one block cannot serve all.
    is_uneven: bool


class LogLoss:
    """The weighted mean log loss, plus ``penalty * |weights|² / 2``."""

    def __init__(self, rows: LabelledRows, X: Data, C: float, n_threads: int | None) -> None:
        """`X` is the container of the rows, which is read directly if it is sparse."""
        self.table, self.n_threads = rows.table, n_threads
        n, p = self.table.n_rows, self.table.n_columns
        sparse = is_sparse(X) and X.nnz < _DENSE_SHARE * n * p
        self.has_few_rows = not sparse and p > _ALWAYS_WHITENED and n < min(p, _MOST_WHITENED)
        widest = _ALWAYS_WHITENED if sparse or self.has_few_rows else _MOST_WHITENED
        self.has_few_columns = p <= widest
        self.structure = SharedCovariance if self.has_few_columns else DiagonalCovariances
        check_threads(n_threads)
        # Far rows cost these sums their digits, but the search does not rest on them.
        moments = self.new_moments().add(rows, checked=True)
        check_has_weight(moments)
        sample = moments.statistics()
        self.classes, counts = sample.classes, sample.counts
        if len(self.classes) == 1:
            raise ValueError(f"y holds only one class, {self.classes.item()!r}; two are needed")

        self.present, total = counts > 0, counts.sum()
        self.priors, means = counts[self.present] / total, sample.means[self.present]
        self.centre = means[0] + self.priors @ (means - means[0])
        self.gaps = means - self.centre
        self.has_few_parameters = self.has_few_columns and len(means) * (p + 1) <= MOST_COUPLED
        self.within = sample.scatter.total().scale(1 / total)
        variances = self.within.variances[0]
        self.used = screen_columns(variances, means).used

        places = np.maximum(self.present.cumsum() - 1, 0).astype(np.min_scalar_type(len(means)))
        self.positions = places[rows.labels.positions(self.classes, 0, n)]
        weights = None if rows.weights is None else rows.weights[0:n]
        self.shares = np.broadcast_to((1 if weights is None else weights.astype(float)) / total, n)
        # For two classes, scikit-learn penalises the difference of their weights.
        self.penalty = (2 if len(self.classes) == 2 else 1) / C / total

        weighty = np.arange(n) if weights is None else np.flatnonzero(self.shares)
        self.least_share = float(1 / total if weights is None else self.shares[weighty].min())
        self.deviations = self.used * np.sqrt(variances + self.priors @ self.gaps**2)
        typical = scattered(weighty, max(min(_TYPICAL_ROWS, _BLOCK_VALUES // p), 15))
        self.origin, spreads = _middle_and_spread(self._take(np.unique(typical)))
        #: Near the boundaries, as `quadratic` last saw them; the model scores from there.
        self._boundary = self.origin
        #: Like the deviations, but blind to a few far rows.
        self.spreads = self.used * np.where(spreads > 0, spreads, self.deviations)
        self.is_offset = np.any(self.used * np.abs(self.origin) > _FAR_OFFSET * self.spreads)
        self.sparse_rows: Any = csr_array(X, dtype=float) if sparse and not self.is_offset else None
        furthest = self.deviations / np.sqrt(self.least_share)
        self._find_far_rows(furthest + np.abs(self.centre - self.origin))

    def new_moments(self) -> Moments:
        return Moments.of(self.structure, None, "error", self.n_threads)

    def _take(self, places: Indices) -> Floats:
        """The rows at these increasing places."""
        p = self.table.n_columns
        blocks = self.table.picked(places, max(64, _BLOCK_VALUES // p))
        return np.concatenate([np.empty((0, p)), *(rows for _, rows in blocks)])

    def _find_far_rows(self, bounds: Floats) -> None:
        """No row with weight is further from the origin than `bounds`, which may spare a pass."""
        units = np.where(self.spreads > 0, self.spreads, np.inf)
        #: In spreads: at least the distance of the furthest row.
        self.reach, distances = float((bounds / units).max(initial=1)), np.empty(0)
        if self.reach > _FAR:
            parts = [
                (np.abs(rows - self.origin) / units).max(axis=1) for *_, rows in self.table.arrays()
            ]
            distances = np.concatenate(parts) * (self.shares > 0)
            self.reach = float(distances.max(initial=1))
        self.far = np.flatnonzero(distances > _FAR)
        self._far_distances, self._far_rows = distances[self.far], self._take(self.far)

    def start(self) -> Point:
        """LDA with the penalty as a ridge; or the priors alone, if they fit better."""
        log_priors = np.log(self.priors)
        curvature = (1 - self.priors @ self.priors) / max(len(self.priors) - 1, 1)
        whitener = _whitener(self.within.copy().scale(curvature), self.used, self.penalty)
        weights = curvature * product(product(self.gaps, whitener.T), whitener)
        lda = np.column_stack([log_priors - (weights * self.gaps).sum(axis=1) / 2, weights])
        lda[:, 0] += weights @ (self.origin - self.centre)
        point = self.at(lda - lda.mean(axis=0))
        if point.value <= -self.priors @ log_priors:
            return point
        return self.at(np.column_stack([log_priors - log_priors.mean(), 0 * weights]))

    def _log_probabilities(self, parameters: Floats) -> Iterator[tuple[slice, Any, Any]]:
        """For each block: where it is, its rows and their log-probabilities."""
        intercepts, weights = parameters[:, 0].copy(), parameters[:, 1:].copy()
        if self.sparse_rows is None:
            scorer = _log_softmax(self.origin, self.deviations, weights, intercepts)
            most_rows = max(64, _BLOCK_VALUES // sum(weights.shape))
            for start, stop, block in self.table.blocks(most_rows):
                rows = take_rows(block, slice(None))
                yield slice(start, stop), rows, scorer.score_rows(rows, self.n_threads)["log_proba"]
            return
        K, slopes = len(weights), np.ascontiguousarray(weights.T)
        scorer = _log_softmax(
            (weights * self.origin).sum(axis=1), np.ones(K), np.eye(K), intercepts
        )
        for start in range(0, self.table.n_rows, step := max(64, _BLOCK_VALUES // K)):
            rows = self.sparse_rows[start : start + step]
            logs = scorer.score_rows(rows @ slopes, self.n_threads)["log_proba"]
            yield slice(start, start + step), rows, logs

    def _own(self, some: slice, logs: Floats) -> Indices:
        """Where each row's own class is in the flattened block."""
        own: Indices = np.arange(0, logs.size, logs.shape[1]) + self.positions[some]
        return own

    def _pull(self, rows: Any, residuals: Floats) -> Floats:
        """The gradient from a block."""
        totals = np.einsum("ik->k", residuals)[:, None]
        if self.is_offset:
            return np.hstack([totals, product((rows - self.origin).T, residuals).T])
        return np.hstack([totals, product(rows.T, residuals).T - totals * self.origin])

    def at(self, parameters: Floats) -> Point:
        weights, gradient = parameters[:, 1:], np.zeros_like(parameters)
        value = np.square(np.sqrt(self.penalty / 2) * weights).sum()
        for some, rows, logs in self._log_probabilities(parameters):
            own = self._own(some, logs)
            own_logs, shares = logs.take(own), self.shares[some]
            value -= (shares * own_logs).sum()
            residuals = np.exp(logs, out=logs)
            residuals.put(own, np.expm1(own_logs))
            residuals *= shares[:, None]
            gradient += self._pull(rows, residuals)
        gradient[:, 1:] += self.penalty * weights
        return Point(parameters, float(value), gradient)

    def _walls(self, point: Point, hopeful: bool) -> tuple[Mask, Walls]:
        """Which classes each far row has settled, and their walls."""
        rows = np.c_[np.ones(len(self.far)), self._far_rows - self.origin]
        own, scores = self.positions[self.far], rows @ point.parameters.T
        owns, distances = (np.arange(len(own)), own), self._far_distances[:, None]
        # The logarithm of the share of the objective that each class costs, where that is small.
        costs = scores - scores[owns][:, None] + np.log(self.shares[self.far])[:, None]
        costs -= np.log(point.value)
        is_small = costs < np.log(_SETTLED)
        settled = is_small | (hopeful & (distances > REMOTE))
        settled[owns] = False
        slack = np.log(_SETTLED / 100) - costs
        slack[is_small & (slack < 0)] = 0
        places, other = np.nonzero(settled)
        return settled, Walls(rows[places], own[places], other, slack[settled], costs[settled])

    def is_held_back(self, point: Point) -> bool:
        """Whether a far row is so near a boundary that it, and not the others, has put it there."""
        if not (len(self.far) and point.value):
            return False
        settled, walls = self._walls(point, hopeful=False)
        is_near = walls.slack < 100 + 1e-6 * self._far_distances[settled.nonzero()[0]]
        return bool(len(is_near) < settled.size - len(settled) or is_near.any())

    def _chances(
        self, point: Point, settled: Mask, least_loss: float
    ) -> Iterator[tuple[slice, Any, Floats, Floats]]:
        """For each block: where it is, its rows, their own class's chance, and the others'."""
        for some, rows, logs in self._log_probabilities(point.parameters):
            own, chances = self._own(some, logs), np.exp(logs, out=logs)
            own_chances = np.maximum(chances.take(own), _LEAST_OWN_CHANCE)
            if least_loss:
                least = least_loss / np.maximum(self.shares[some], least_loss)
                np.maximum(chances, np.minimum(least, 1e-3)[:, None], out=chances)
            first, last = np.searchsorted(self.far, [some.start, some.stop])
            chances[self.far[first:last] - some.start] *= ~settled[first:last]
            chances.put(own, 0)
            yield some, rows, own_chances, chances

    def quadratic(
        self, point: Point, coupled: bool, *, least_loss: float = 0, hopeful: bool = False
    ) -> Quadratic:
        """With the whole Hessian if `coupled`, and otherwise one block that serves every class.

        Each row is taken to lose at least `least_loss` to each other class. If `hopeful`, remote
        rows count as settled, and their walls ask for the margins that would settle them.
        """
        K, width = point.parameters.shape
        settled, walls = self._walls(point, hopeful)
        pairs = list(combinations(range(K), 2)) if coupled else []
        sums = [self.new_moments() for _ in range(len(pairs) or 1)]
        is_altered, gradient = bool(least_loss or len(self.far)), np.zeros((K, width))
        links = np.zeros((K, K)) if K > 2 and self.has_few_parameters and not coupled else None
        for some, rows, own_chances, chances in self._chances(point, settled, least_loss):
            shares, own = self.shares[some], self._own(some, chances)
            wrong = np.einsum("ik->i", chances)
            if is_altered:
                chances.put(own, -wrong)
                gradient += self._pull(rows, chances * shares[:, None])
                chances.put(own, 0)
            doubt = wrong * (2 * own_chances + wrong) - np.einsum("ik,ik->i", chances, chances)
            chances.put(own, own_chances)
            if links is not None:
                links += product(chances.T, chances * shares[:, None])
            for place, moments in enumerate(sums):
                bend = chances[:, pairs[place]].prod(axis=1) if coupled else doubt / (K - 1)
                block = labelled_rows(rows, np.zeros(len(bend), int), shares * np.maximum(bend, 0))
                moments.add(block, checked=True)
        gradient[:, 1:] += self.penalty * point.parameters[:, 1:]
        samples = [moments.statistics() for moments in sums]
        heaviest = max(samples, key=lambda sample: sample.counts[0])
        if heaviest.counts[0] > 0 and not is_altered:  # far rows would drag a mean away
            self._boundary = heaviest.means[0]
        whitener, curvature, used = self._whole(samples) if coupled else self._block(samples[0])
        with np.errstate(over="ignore", invalid="ignore"):
            is_seen = curvature.variance_inflation()[0] < 1 / _TIED
        is_tied = used & ~(is_seen & (curvature.variances[0] > 0))
        weight = sum(sample.counts[0] for sample in samples)
        usual = weight * np.square(np.r_[1, self.spreads]) + self.penalty
        is_swamped = curvature.variances.reshape(-1, width) > _FAR**2 * usual
        return Quadratic(
            gradient if is_altered else point.gradient,
            whitener,
            walls,
            is_singular=bool(is_tied.any()),
            is_blurred=bool(len(self.far) and (is_tied & is_swamped.ravel()).any()),
            is_uneven=links is not None and _is_uneven(links),
        )

    def _block(self, sample: Statistics) -> tuple[Any, Covariances, Mask]:
        """A whitener, the factored curvature, and which parameters it moves."""
        used, penalties = np.r_[True, self.used], np.r_[0, np.full(len(self.used), self.penalty)]
        curvature = _products(sample)
        whitener = _whitener(curvature, used, penalties)
        # The products are about the mean, and the parameters about the origin.
        shift = whitener @ np.r_[0, self.origin - sample.means[0]]
        if isinstance(whitener, np.ndarray):
            whitener[:, 0] += shift
        else:
            places = np.arange(len(used))
            whitener = whitener + csr_array((shift, (places, 0 * places)), shape=whitener.shape)
        return whitener, curvature, used

    def _whole(self, samples: list[Statistics]) -> tuple[Any, Covariances, Mask]:
        """The same for all classes, from the moments of each pair."""
        K, width = len(self.priors), len(self.used) + 1
        hessian, penalties = np.zeros((K, width, K, width)), np.r_[0, self.used * self.penalty / K]
        for (a, b), sample in zip(combinations(range(K), 2), samples, strict=True):
            products = _products_from(sample, self.origin) + np.diag(penalties)
            hessian[a, :, b] = hessian[b, :, a] = -products
        hessian[range(K), :, range(K)] = -hessian.sum(axis=2)
        # Only differences of scores count, so each parameter is held still in its stiffest class.
        used = np.tile(np.r_[True, self.used], (K, 1))
        used[np.einsum("kjkj->kj", hessian).argmax(axis=0), range(width)] = False
        curvature = SharedCovariance(hessian.reshape(1, K * width, -1))
        return _whitener(curvature, used.ravel(), 0), curvature, used.ravel()

    def most_gained(self, move: Floats) -> float:
        """The most that this move widens the margin of a row that is not far over a class."""
        counted, most = self.shares > 0, 0.0
        counted[self.far] = False
        for some, _, logs in self._log_probabilities(move):
            gains = logs.take(self._own(some, logs)) - logs.min(axis=1)
            most = max(most, gains.max(where=counted[some], initial=0))
        return most

    def model(self, point: Point, nodata: float | None) -> LinearModel:
        weights = np.zeros((len(self.classes), self.table.n_columns))
        intercepts = np.full(len(self.classes), -np.inf)
        intercepts[self.present] = point.parameters @ np.r_[1, self._boundary - self.origin]
        weights[self.present] = point.parameters[:, 1:]
        terms = self._boundary, self.deviations, weights, intercepts
        return LinearModel(self.classes, self.table.schema, *terms, self.n_threads, nodata)


def _middle_and_spread(rows: Floats) -> tuple[Floats, Floats]:
    """Each column's median, and the lower quartile of the distances from it that are not 0."""
    middle = np.sort(rows, axis=0)[len(rows) // 2]
    distances = np.sort(np.abs(rows - middle), axis=0)
    n_others = np.count_nonzero(distances, axis=0)
    quartiles = distances[-n_others + n_others // 4, range(len(middle))]
    return middle, 3 * quartiles  # about the deviation, if the column is Gaussian


def _is_uneven(links: Floats) -> bool:
    """`links` has the curvature between each two classes."""
    np.fill_diagonal(links, 0)
    sizes = np.linalg.eigvalsh(np.diag(links.sum(axis=1)) - links)
    return bool(sizes[1] < sizes[-1] / 100)


def _log_softmax(origin: Floats, deviations: Floats, weights: Floats, intercepts: Floats) -> Scorer:
    offsets = np.zeros(len(weights))
    return Scorer(Formula(origin, deviations, 0, offsets, weights, intercepts), (LOG_PROBA,))


def _products(sample: Statistics) -> Covariances:
    """The weighted sum of z z', for z = (1, x - mean) and rows of one class."""
    p = sample.schema.n_features
    products = sample.scatter.select(np.r_[0, :p])
    products.clear(np.arange(p + 1) == 0)
    products.variances[0, 0] = sample.counts[0]
    return products


def _products_from(sample: Statistics, origin: Floats) -> Floats:
    """The same as a matrix, for z = (1, x - origin)."""
    mean = np.r_[1, sample.means[0] - origin]
    products: Floats = sample.counts[0] * np.outer(mean, mean)
    return products + np.pad(sample.scatter.matrix(0), (1, 0))


def _whitener(curvature: Covariances, used: Mask, penalties: Floats | float) -> Any:
    """A dense or a sparse matrix. `curvature` is overwritten."""
    diagonal = curvature.variances.copy()
    scales = np.sqrt(diagonal + penalties) * used
    for damping in _DAMPINGS:
        curvature.variances[:] = diagonal + (damping * diagonal + penalties)
        if curvature.factor(scales).factors.least_shares[0] > 0:
            break
    return curvature.whitener(0)


def product(a: Any, b: Any) -> Floats:
    """``a @ b``, in the optimiser's BLAS: NumPy's has its own threads, and the two would fight."""
    if issparse(a) or issparse(b):
        return np.asarray(a @ b)
    a_rows, b_rows = a.flags.c_contiguous, b.flags.c_contiguous
    a, b = a.T if a_rows else a, b.T if b_rows else b
    return np.asarray(dgemm(1.0, a, b, trans_a=a_rows, trans_b=b_rows))
