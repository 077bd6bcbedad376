"""The model without each row.

Taking a row of weight w out of a class of weight n moves the class's mean, and takes
``w n / (n - w)`` times the square of the row's gap from that mean out of the scatter. In a basis
that makes the covariance and the shrinkage target both diagonal, each covariance is then diagonal
less a matrix of rank one, whose inverse and determinant are Sherman and Morrison's.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gda._base.typing import Array, Data, Floats, Indices
from gda.estimation.pooling import degrees_of_freedom
from gda.gaussians import Gaussians
from gda.gaussians.cholesky import RANK_TOLERANCE, diagonals, factorise
from gda.inputs import Table, as_labels, as_weights, take_rows
from gda.inputs.table import rows_per_copy
from gda.leave_one_out.refusals import refuse
from gda.moments import Moments
from gda.options import Options
from gda.scoring.conditioning import variance_inflation
from gda.scoring.gaussian_scorer import GaussianScorer
from gda.scoring.grouping import split_by
from gda.scoring.scorer import LIKELIHOOD, PROBA, Request
from gda.scoring.task import incomplete_rows

# With less than this share of some variance left, the rest has lost half its digits.
_LEAST_REMAINDER = 1e-8


class _Removal(NamedTuple):
    """What leaving out each of some rows does to their class. All but `gaps` are (n, 1)."""

    own: int
    numbers: Indices  # of the rows, for messages
    gaps: Floats  # (n, p): from the class's mean
    stretch: Floats  # of that gap, as the mean moves away
    scatter: Floats  # lost, as a multiple of the gap's square
    degrees: Floats  # lost

    def check(self, remainders: Floats, least: float) -> None:
        if (lost := ~(remainders > least)).any():
            row = self.numbers[lost.reshape(len(lost), -1).any(axis=1).argmax()]
            refuse(f"without row {row}, a covariance is singular or nearly so")


class LeaveOneOut:
    """For a model whose options `check_options` has passed."""

    def __init__(self, scorer: GaussianScorer, options: Options, moments: Moments) -> None:
        self.scorer, self.options = scorer, options
        self.gaussians = replace(scorer.gaussians, means=moments.means)  # as before `rank`
        self.counts, self.squared_weights = moments.counts, moments.squared_weights
        self.degrees = degrees_of_freedom(self.counts, self.squared_weights, options.ddof)
        self.pooling = 1.0 if self.gaussians.shared else float(options.pooling)
        self.shrinkage = float(options.shrinkage or 0) if self.gaussians.n_used else 0.0
        self.mixed_degrees = self._mix(self.degrees)
        scatter = moments.scatter[None] if moments.kind == "pooled" else moments.scatter
        self.mixed_squares = self._mix(diagonals(scatter)) * self.gaussians.used
        self._least = _least_remainder(self.gaussians)
        self._bases: dict[int, tuple[Floats, Floats]] = {}
        self._check_textbook()
        if self.shrinkage:
            self._pooled = self._factor_pooled(scatter.sum(axis=0, keepdims=True))

    def _mix(self, by_class: Floats) -> Floats:
        mixed: Floats = (1 - self.pooling) * by_class + self.pooling * by_class.sum(axis=0)
        return mixed[: len(self.gaussians.covariances)]

    def _check_textbook(self) -> None:
        """The covariances must be what the formulas say, with no variance floored or borrowed."""
        g = self.gaussians
        for k in np.flatnonzero(g.shared or g.present).tolist():
            variances = self.mixed_squares[k] / (self.mixed_degrees[k] or np.inf)
            if self.shrinkage:
                variances += self.shrinkage * (self._target(k).diagonal() - variances)
            actual = diagonals(g.covariances)[k, g.used]
            if not (self.mixed_degrees[k] and np.allclose(variances[g.used], actual, 1e-10, 0)):
                refuse("a class has a variance of 0, and each row moves what stands in for it")

    def _target(self, k: int) -> Floats:
        g, target = self.gaussians, self.options.shrinkage_target
        if isinstance(target, str):
            size = self.mixed_squares[k].sum() / (self.mixed_degrees[k] * g.n_used or np.inf)
            target = size * np.eye(len(g.used))
        matrix: Floats = target
        return matrix

    def _factor_pooled(self, scatter: Floats) -> Gaussians:
        """With shrinkage, the pooled scatter alone tells which columns a refit would use."""
        g = self.gaussians
        factors = factorise(scatter, np.sqrt(diagonals(scatter)) * g.used)
        if factors.singular[0] or not scatter[0].diagonal()[g.used].all():
            refuse("the pooled covariance is singular, so a refit may use other columns")
        return replace(g, shared=True, covariances=scatter, whiteners=factors.whiteners)

    def _basis(self, k: int) -> tuple[Floats, Floats]:
        """Whitens covariance k; and along each of its axes, the share that is the target's."""
        if k not in self._bases:
            whitener = self.gaussians.whiteners[k][self.gaussians.used]
            shares, axes = np.linalg.eigh(self.shrinkage * whitener @ self._target(k) @ whitener.T)
            self._bases[k] = axes.T @ whitener, shares
        return self._bases[k]

    def predict_proba(self, table: Table, y: Data, sample_weight: Data) -> Array:
        from scipy.special import softmax

        labels, weights = as_labels(y, table.n_rows), as_weights(sample_weight, table.n_rows)
        K, p = self.gaussians.means.shape
        result = np.empty((table.n_rows, K), np.float32 if table.narrow else np.float64)
        for start, stop, block in table.blocks(rows_per_copy(max(p, K))):
            rows = take_rows(block, slice(None))
            some = np.ones(len(rows)) if weights is None else weights[start:stop].astype(float)
            owners = labels.positions(self.scorer.classes, start, stop)
            owners[(some == 0) | incomplete_rows(rows)] = -1  # the fit never saw these
            for group in split_by(owners):
                own, values = owners[group[0]], rows.take(group, axis=0)
                if own < 0:
                    result[start + group] = self._score(PROBA, values)
                else:
                    scores = self._scores(own, start + group, values, some[group, None])
                    result[start + group] = softmax(scores, axis=1)
        return result

    def _score(self, request: Request, rows: Floats) -> Floats:
        values = self.scorer.score_rows(rows, self.options.n_threads, request).values
        assert values is not None
        return values

    def _scores(self, own: int, numbers: Indices, rows: Floats, weights: Floats) -> Floats:
        """Log joint densities, up to a constant for each row, for rows of one class."""
        g, count = self.gaussians, self.counts[own]
        is_last = count - weights <= _LEAST_REMAINDER * count
        rest = np.where(is_last, 0, count - weights)
        squares = np.maximum(self.squared_weights[own] - weights**2, 0)
        degrees = self.degrees[own] - degrees_of_freedom(rest, squares, self.options.ddof)
        stretch = count / np.where(is_last, count, rest)
        removal = _Removal(own, numbers, rows - g.means[own], stretch, weights * stretch, degrees)
        if self.shrinkage:
            whitened = removal.gaps @ self._pooled.whiteners[0].T
            remainder = 1 - removal.scatter * _squared_lengths(whitened)
            removal.check(remainder, _least_remainder(self._pooled)[0])
        if g.shared:
            scores = self._downdated(0, list(range(len(g.means))), removal)
        elif self.pooling:
            scores = np.full((len(rows), len(g.means)), -np.inf)
            for k in np.flatnonzero(g.present).tolist():
                scores[:, [k]] = self._downdated(k, [k], removal)
        else:
            scores = self._score(LIKELIHOOD, rows) + 0.5 * g.n_used * np.log(2 * np.pi)
            scores[:, [own]] = (
                self._downdated_diagonal(removal)
                if g.diagonal
                else self._downdated(own, [own], removal)
            )
        scores += g.log_priors
        scores[is_last[:, 0], own] = -np.inf  # a class with no rows has probability 0
        if is_last.any() and g.priors[own] == 1:
            refuse(f"without row {numbers[is_last.argmax()]}, no class has both rows and a prior")
        return scores

    def _downdated(self, k: int, classes: list[int], removal: _Removal) -> Floats:
        """The log densities of the `classes` that have covariance k."""
        g = self.gaussians
        basis, shares = self._basis(k) if self.shrinkage else (g.whiteners[k], None)
        part = 1.0 if g.shared or k == removal.own else self.pooling
        degrees, lost = self.mixed_degrees[k] - part * removal.degrees, part * removal.scatter
        removal.check(degrees / self.mixed_degrees[k], _LEAST_REMAINDER)
        growth, loss = self.mixed_degrees[k] / degrees, (1 - self.shrinkage) * lost / degrees
        whitened = removal.gaps @ basis.T
        moves = (g.means[removal.own] - g.means[classes]) @ basis.T
        if shares is None:
            logs, near = g.n_used * np.log(growth), _squared_lengths(whitened) / growth
            across, far = whitened @ moves.T / growth, _squared_lengths(moves).T / growth
        else:
            trace = 1 - lost * _squared_lengths(removal.gaps * g.used) / self.mixed_squares[k].sum()
            removal.check(trace, self._least[k])
            target_growth = growth * trace if isinstance(self.options.shrinkage_target, str) else 1
            variances = growth + (target_growth - growth) * shares
            logs, scaled = np.log(variances).sum(axis=1, keepdims=True), whitened / variances
            near = np.einsum("ij,ij->i", scaled, whitened)[:, None]
            across, far = scaled @ moves.T, 1 / variances @ np.square(moves).T
        remainder = 1 - loss * near
        removal.check(remainder, self._least[k])
        stretch = np.where(np.equal(classes, removal.own), removal.stretch, 1)
        distances = stretch**2 * near + 2 * across + far
        distances += loss / remainder * np.square(stretch * near + across)
        scores: Floats = -0.5 * (distances + g.log_determinants[k] + logs + np.log(remainder))
        return scores

    def _downdated_diagonal(self, removal: _Removal) -> Floats:
        g, own = self.gaussians, removal.own
        degrees = self.degrees[own] - removal.degrees
        squares = np.square(removal.gaps * g.whiteners[own])
        remainders = 1 - removal.scatter / self.degrees[own] * squares
        removal.check(np.minimum(remainders, degrees / self.degrees[own]), self._least[own])
        growth = self.degrees[own] / degrees
        distances = (squares / remainders).sum(axis=1, keepdims=True) * removal.stretch**2 / growth
        logs = np.log(remainders).sum(axis=1, keepdims=True) + g.n_used * np.log(growth)
        scores: Floats = -0.5 * (distances + g.log_determinants[own] + logs)
        return scores


def _squared_lengths(rows: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->i", rows, rows)[:, None]
    return squares


def _least_remainder(gaussians: Gaussians) -> Floats:
    """For each covariance, the share of a variance that cannot be told from none."""
    inflation, variances = variance_inflation(gaussians), diagonals(gaussians.covariances)
    sizes = np.abs(gaussians.means)
    sizes = sizes.max(axis=0) if gaussians.shared else sizes
    rounding = np.spacing(sizes) * np.sqrt(inflation / np.where(gaussians.used, variances, 1))
    least: Floats = 2 * RANK_TOLERANCE * inflation.max(axis=1) + 4 * rounding.sum(axis=1)
    return least + _LEAST_REMAINDER
