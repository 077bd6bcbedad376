"""The objective of logistic regression, with its gradient and curvature."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.blas import dgemm
from scipy.sparse import csr_array, issparse

from gda._base.typing import Data, Floats, Mask
from gda.discriminative.linear import LinearModel
from gda.estimation.columns import screen_columns
from gda.fitting import check_has_weight
from gda.gaussians import Covariances, DiagonalCovariances, Formula, SharedCovariance
from gda.inputs import LabelledRows, take_rows
from gda.inputs.features import is_sparse
from gda.moments import Moments, Statistics
from gda.scoring.outputs import LOG_PROBA
from gda.scoring.scorer import Scorer

# Wider rows are only rescaled: a matrix would cost more than the iterations that it saves.
_MOST_WHITENED = 4096
# The same for sparse rows, and for those so few that they are solved in their own span.
_ALWAYS_WHITENED = 512
# The least of these that lets tied columns be factored is added to the correlations. It changes
# the route to the optimum, not the optimum.
_DAMPINGS = (1e-12, 1e-9, 1e-6, 1.0)
# Beyond so many deviations from 0, a column costs the gradient digits unless it is centred.
_FAR_OFFSET = 1e4
# With a larger share of its values stored, a sparse matrix is faster made dense.
_DENSE_SHARE = 0.1
_BLOCK_VALUES = 1 << 20


class Point(NamedTuple):
    """`parameters` has a row for each class with weight: its score at `origin`, then its slopes."""

    origin: Floats
    parameters: Floats
    value: float
    gradient: Floats

    def seen_from(self, origin: Floats) -> "Point":
        parameters, gradient = self.parameters.copy(), self.gradient.copy()
        move = origin - self.origin
        parameters[:, 0] += parameters[:, 1:] @ move
        gradient[:, 1:] -= gradient[:, :1] * move
        return Point(origin, parameters, self.value, gradient)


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
        moments = self._new_moments().add(rows)
        check_has_weight(moments)
        sample = moments.statistics()
        self.classes, counts = sample.classes, sample.counts
        if len(self.classes) == 1:
            raise ValueError(f"y holds only one class, {self.classes.item()!r}; two are needed")

        self.present, total = counts > 0, counts.sum()
        self.priors, means = counts[self.present] / total, sample.means[self.present]
        self.centre = means[0] + self.priors @ (means - means[0])
        self.gaps = means - self.centre
        self.within = sample.scatter.total().scale(1 / total)
        variances = self.within.variances[0]
        self.used = screen_columns(variances, means).used
        self.deviations = self.used * np.sqrt(variances + self.priors @ self.gaps**2)
        self.is_offset = np.any(self.used * np.abs(self.centre) > _FAR_OFFSET * self.deviations)
        self.sparse_rows: Any = csr_array(X, dtype=float) if sparse and not self.is_offset else None

        places = np.maximum(self.present.cumsum() - 1, 0).astype(np.min_scalar_type(len(means)))
        self.positions = places[rows.labels.positions(self.classes, 0, n)]
        weights = None if rows.weights is None else rows.weights[0:n]
        self.shares = np.broadcast_to((1 if weights is None else weights.astype(float)) / total, n)
        # For two classes, scikit-learn penalises the difference of their weights.
        self.penalty = (2 if len(self.classes) == 2 else 1) / C / total

    def _new_moments(self) -> Moments:
        structure = SharedCovariance if self.has_few_columns else DiagonalCovariances
        return Moments.of(structure, None, "error", self.n_threads)

    def start(self) -> Point:
        """LDA with the penalty as a ridge; or the priors alone, if they fit better."""
        log_priors = np.log(self.priors)
        curvature = (1 - self.priors @ self.priors) / max(len(self.priors) - 1, 1)
        whitener = _whitener(self.within.total().scale(curvature), self.used, self.penalty)
        weights = curvature * product(product(self.gaps, whitener.T), whitener)
        lda = np.column_stack([log_priors - (weights * self.gaps).sum(axis=1) / 2, weights])
        point = self.at(self.centre, lda - lda.mean(axis=0))
        if point.value <= -self.priors @ log_priors:
            return point
        return self.at(self.centre, np.column_stack([log_priors - log_priors.mean(), 0 * weights]))

    def _log_probabilities(
        self, origin: Floats, parameters: Floats
    ) -> Iterator[tuple[slice, Any, Any]]:
        """For each block: where it is, its rows and their log-probabilities."""
        intercepts, weights = parameters[:, 0].copy(), parameters[:, 1:].copy()
        if self.sparse_rows is None:
            scorer = _log_softmax(origin, self.deviations, weights, intercepts)
            most_rows = max(64, _BLOCK_VALUES // sum(weights.shape))
            for start, stop, block in self.table.blocks(most_rows):
                rows = take_rows(block, slice(None))
                yield slice(start, stop), rows, scorer.score_rows(rows, self.n_threads)["log_proba"]
            return
        K, slopes = len(weights), np.ascontiguousarray(weights.T)
        scorer = _log_softmax((weights * origin).sum(axis=1), np.ones(K), np.eye(K), intercepts)
        for start in range(0, self.table.n_rows, step := max(64, _BLOCK_VALUES // K)):
            rows = self.sparse_rows[start : start + step]
            logs = scorer.score_rows(rows @ slopes, self.n_threads)["log_proba"]
            yield slice(start, start + step), rows, logs

    def at(self, origin: Floats, parameters: Floats) -> Point:
        weights, gradient = parameters[:, 1:], np.zeros_like(parameters)
        value = self.penalty * np.square(weights).sum() / 2
        for some, rows, logs in self._log_probabilities(origin, parameters):
            own = np.arange(0, logs.size, logs.shape[1]) + self.positions[some]
            own_logs, shares = logs.take(own), self.shares[some]
            value -= (shares * own_logs).sum()
            residuals = np.exp(logs, out=logs)
            residuals.put(own, np.expm1(own_logs))
            residuals *= shares[:, None]
            gradient[:, 0] += np.einsum("ik->k", residuals)
            gradient[:, 1:] += product((rows - origin if self.is_offset else rows).T, residuals).T
        if not self.is_offset:
            gradient[:, 1:] -= gradient[:, :1] * origin
        gradient[:, 1:] += self.penalty * weights
        return Point(origin, parameters, float(value), gradient)

    def coordinates(self, point: Point, coupled: bool) -> tuple[Point, Any]:
        """The point seen from the rows that bend the loss, and a whitener of its curvature.

        That is the whole Hessian if `coupled`, and otherwise one block that serves every class.
        """
        K, width = point.parameters.shape
        pairs = list(combinations(range(K), 2)) if coupled else []
        sums = [self._new_moments() for _ in range(len(pairs) or 1)]
        for some, rows, logs in self._log_probabilities(point.origin, point.parameters):
            chances, shares, unlabelled = np.exp(logs), self.shares[some], np.zeros(len(logs), int)
            if not coupled:
                doubt = np.einsum("ik,ik->i", chances, -np.expm1(logs))
                sums[0].update(rows, unlabelled, shares * doubt / (K - 1))
            for (a, b), moments in zip(pairs, sums, strict=False):
                moments.update(rows, unlabelled, shares * chances[:, a] * chances[:, b])
        origin = max(sums, key=lambda moments: moments.counts[0]).means[0]
        point = point.seen_from(origin)
        used, penalties = np.r_[True, self.used], np.r_[0, np.full(width - 1, self.penalty)]
        if not coupled:
            return point, _whitener(_products(sums[0].statistics()), used, penalties)
        hessian = np.zeros((K, width, K, width))
        for (a, b), moments in zip(pairs, sums, strict=True):
            hessian[a, :, b] = hessian[b, :, a] = -_products_from(moments.statistics(), origin)
        hessian[range(K), :, range(K)] = -hessian.sum(axis=2)
        square = hessian.reshape(K * width, -1)
        return point, _whitener(
            SharedCovariance(square[None]), np.tile(used, K), np.tile(penalties, K)
        )

    def model(self, point: Point) -> LinearModel:
        weights = np.zeros((len(self.classes), self.table.n_columns))
        intercepts = np.full(len(self.classes), -np.inf)
        intercepts[self.present] = point.parameters[:, 0]
        weights[self.present] = point.parameters[:, 1:]
        terms = point.origin, self.deviations, weights, intercepts
        return LinearModel(self.classes, self.table.schema, *terms, self.n_threads)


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
