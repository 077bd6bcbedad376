"""The model without each row.

Taking a row of weight w out of a class of weight n moves the class's mean, and takes
``w n / (n - w)`` times the square of the row's gap from that mean out of the scatter. In a basis
that makes the covariance and the shrinkage target both diagonal, each covariance is then diagonal
less a matrix of rank one, whose inverse and determinant are Sherman and Morrison's.
"""

from typing import Any, NamedTuple

import numpy as np

from gda._base.grouping import split_by
from gda._base.typing import Floats, Indices
from gda.estimation import Estimate
from gda.estimation.evidence import spare_rows
from gda.estimation.policy import sample_of
from gda.estimation.shrinkage import Target
from gda.gaussians import Covariances, Gaussians
from gda.gaussians.cholesky import RANK_TOLERANCE
from gda.gaussians.covariances import Downdate
from gda.gaussians.linear import most_directions
from gda.inputs import LabelledRows, as_table
from gda.moments import Moments
from gda.moments.statistics import degrees_of_freedom
from gda.options import Options
from gda.scoring.outputs import LIKELIHOOD, LOG_PROBA, Output
from gda.scoring.scorable import Scorable
from gda.scoring.scorer import finite_rows

# With less than this share of some variance left, the rest has lost half its digits.
_LEAST_REMAINDER = 1e-8


class _Removal(NamedTuple):
    """What leaving out each of some rows does to their class. All but `gaps` are (n, 1)."""

    own: int
    gaps: Floats  # (n, p): from the class's mean
    stretch: Floats  # of that gap, as the mean moves away
    scatter: Floats  # lost, as a multiple of the gap's square
    degrees: Floats  # lost


class NoClosedFormError(Exception):
    """Leaving out a row changes more than the formulas allow for."""


def _require(condition: Any) -> None:
    if not np.all(condition):
        raise NoClosedFormError


class LeaveOneOut:
    """For a model that is the estimate of exactly these moments, from their sums alone."""

    def __init__(
        self, model: Scorable, estimate: Estimate, options: Options, moments: Moments
    ) -> None:
        fitted, amount = estimate.gaussians, options.shrinkage or 0
        self.model, self.gaussians, self.options = model, fitted, options
        _require(not isinstance(amount, str) and (estimate.shrinkage == amount).all())
        n_directions = most_directions(int(fitted.present.sum()), fitted.n_used)
        _require(options.rank is None or options.rank >= n_directions)
        self.shrinkage = float(amount) if fitted.n_used else 0.0
        plain = sample_of(moments, options)
        self.sample, self.degrees, self.pooling = plain.statistics, plain.degrees, plain.pooling
        self.mixed_degrees = self.pooling.mix(self.degrees)
        _require(self.mixed_degrees.all() and not plain.is_defective)
        _require(moments.statistics().observed is None)
        self.target = Target(plain, options.shrinkage_target, with_constants=True)
        if self.shrinkage:
            _require(not self.target.is_default)
            _require(self.target.used == fitted.used)
        #: The rows that the default can lose and still be the textbook's estimate.
        self.spare_rows = (
            np.inf if options.shrinkage is not None else spare_rows(plain, fitted.n_used)
        )
        self.owners = fitted.covariances.owners(len(fitted.means))
        self.sizes = self.target.sizes(plain.covariances)
        self.traces = plain.covariances.variances @ fitted.used
        self._least = _least_remainder(fitted, fitted.covariances)
        self._bases: dict[int, tuple[Floats, Floats]] = {}

    def _basis(self, g: int) -> tuple[Floats, Floats]:
        """Whitens covariance g; and along each of its axes, the share that is the target's."""
        if g not in self._bases:
            target = self.target.shape.copy().scale(self.shrinkage * self.sizes[g])
            self._bases[g] = self.gaussians.covariances.split_by_target(
                g, target, self.gaussians.used
            )
            _require(self._bases[g] is not None)
        return self._bases[g]

    def scores(self, given: LabelledRows) -> Floats:
        """(n, K): log-probabilities, up to a constant for each row."""
        result = np.empty((given.table.n_rows, K := len(self.owners)))
        for start, rows, classes, weights in given.chunks(self.model.classes, K):
            classes[(weights == 0) | ~finite_rows(rows)] = -1  # the fit never saw these
            for group in split_by(classes):
                own, values = classes[group[0]], rows.take(group, axis=0)
                if own < 0:
                    result[start + group] = self._score(LOG_PROBA, values)
                else:
                    result[start + group] = self._scores(own, values, weights[group, None])
        return result

    def _score(self, output: Output, rows: Floats) -> Floats:
        table = as_table(rows)._replace(names=self.model.feature_names)
        return self.model.result(output, table, None, self.options.n_threads)

    def _scores(self, own: int, rows: Floats, weights: Floats) -> Floats:
        """Log joint densities, up to a constant for each row, for rows of one class."""
        g, count = self.gaussians, self.sample.counts[own]
        is_last = count - weights <= _LEAST_REMAINDER * count
        rest = np.where(is_last, 0, count - weights)
        squares = np.maximum(self.sample.squared_weights[own] - weights**2, 0)
        degrees = self.degrees[own] - degrees_of_freedom(rest, squares, self.options.ddof)
        stretch = count / np.where(is_last, count, rest)
        removal = _Removal(own, rows - g.means[own], stretch, weights * stretch, degrees)
        _require(weights / self.sample.row_weights[own] <= self.spare_rows)
        parts, scores = self.pooling.parts(own), np.full((len(rows), len(g.means)), -np.inf)
        if not parts.all():  # some classes' densities stay as they are
            scores = self._score(LIKELIHOOD, rows) + 0.5 * g.n_used * np.log(2 * np.pi)
        for place in np.unique(self.owners[g.present & (parts[self.owners] > 0)]).tolist():
            classes = np.flatnonzero(self.owners == place)
            scores[:, classes] = self._downdated(place, parts[place], classes, removal)
        scores += g.log_priors
        scores[is_last[:, 0], own] = -np.inf  # a class with no rows has probability 0
        _require(not (is_last.any() and g.priors[own] == 1))
        return scores

    def _downdated(self, place: int, part: float, classes: Indices, removal: _Removal) -> Floats:
        """The log densities of the `classes` of a covariance, with `part` of the rows' class."""
        g, covariances, before = (
            self.gaussians,
            self.gaussians.covariances,
            self.mixed_degrees[place],
        )
        degrees, lost = before - part * removal.degrees, part * removal.scatter
        _require(degrees / before > _LEAST_REMAINDER)
        growth = before / degrees
        moves: Floats = g.means[removal.own] - g.means[classes]
        gaps: Floats
        if self.shrinkage:
            basis, shares = self._basis(place)
            gaps, moves = removal.gaps @ basis.T, moves @ basis.T
            squares = before * self.traces[place]
            trace = 1 - lost * _squared_lengths(removal.gaps * g.used) / squares
            _require(trace > self._least[place])
            target_growth = growth * trace if isinstance(self.options.shrinkage_target, str) else 1
            variances = growth + (target_growth - growth) * shares
            logs = np.log(variances).sum(axis=1, keepdims=True)
        else:
            gaps, moves = covariances.whiten(removal.gaps, place), covariances.whiten(moves, place)
            variances, logs = growth, g.n_used * np.log(growth)
        loss = (1 - self.shrinkage) * lost / degrees
        stretch = np.where(classes == removal.own, removal.stretch, 1)
        with np.errstate(divide="ignore", invalid="ignore"):  # the check comes next
            distances, left = covariances.downdated(Downdate(gaps, variances, loss, stretch, moves))
        _require(left > self._least[place])
        logs += covariances.factors.log_determinants[place] + np.log(left).sum(axis=1)[:, None]
        scores: Floats = -0.5 * (distances + logs)
        return scores


def _squared_lengths(rows: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->i", rows, rows)[:, None]
    return squares


def _least_remainder(gaussians: Gaussians, covariances: Covariances) -> Floats:
    """For each covariance, the share of a variance that cannot be told from none."""
    inflation, variances = covariances.variance_inflation(), covariances.variances
    sizes = np.zeros(variances.shape)
    np.maximum.at(sizes, np.arange(len(gaussians.means)) % len(sizes), np.abs(gaussians.means))
    rounding = np.spacing(sizes) * np.sqrt(inflation / np.where(gaussians.used, variances, 1))
    least: Floats = 2 * RANK_TOLERANCE * inflation.max(axis=1) + 4 * rounding.sum(axis=1)
    return least + _LEAST_REMAINDER
