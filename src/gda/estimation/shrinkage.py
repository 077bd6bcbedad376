"""Shrinkage by an amount or a rule that the user names, and its targets."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from gda._base.batch import agreed, alone
from gda._base.machine import resolve_threads
from gda._base.typing import Floats
from gda.estimation.columns import FLOOR
from gda.estimation.result import Estimate
from gda.estimation.sample import Sample
from gda.gaussians import Columns, Covariances, DiagonalCovariances, SharedCovariance
from gda.gaussians.cholesky import reciprocal
from gda.gaussians.many import TrainingRows
from gda.inputs import LabelledRows
from gda.moments.forgetting import faded_weights
from gda.moments.statistics import TINY

#: Those of the moments, for a rule that reads them again.
Rows: TypeAlias = LabelledRows | TrainingRows | None


class Target:
    """What covariances shrink towards: a `shape`, which is resized to each unless it was given."""

    shape: Covariances

    def __init__(self, sample: Sample, target: str | Floats, with_constants: bool = False) -> None:
        columns, self.is_given = sample.columns, not isinstance(target, str)
        self.is_default = not self.is_given and target == "diagonal"
        if isinstance(target, str):
            variances = columns.variances[..., None, :].copy(order="K")
            if not self.is_default:
                variances[:] = variances.sum(axis=-1, keepdims=True) / max(columns.used.sum(), 1)
            self.shape = DiagonalCovariances(variances)
        else:
            self.shape = type(sample.pooled).from_scatter(SharedCovariance(target[None].copy()))
        #: A constant column has a variance once it is shrunk, unless its rounding would show.
        self.used = columns.used
        if not self.used.all():
            is_fine = columns.noise < 1e-20 * self.shape.variances[..., 0, :]
            self.used = agreed(columns.used | with_constants & is_fine)
            self.shape.clear(~self.used)

    def sizes(self, covariances: Covariances, always: bool = False) -> Floats:
        """What the shape is multiplied by, for each covariance."""
        if self.is_given and not always:
            return np.ones(len(covariances))
        units = reciprocal(self.shape.variances)
        sizes = np.einsum("...j,...j->...", covariances.variances, units) / max(self.used.sum(), 1)
        return np.where(sizes > 0, sizes, 1)  # with no spread at all, the shape as it is

    def factored(self) -> Covariances:
        if self.shape.factor_on(self.used).factors.singular.any():
            raise ValueError("shrinkage_target must be positive definite")
        return self.shape

    def lens_on(self, pooled: Covariances, gaps: Floats) -> tuple[Covariances, Floats, Floats]:
        """A covariance, some gaps and the units of the columns, in which this is the identity."""
        lens = self.factored()
        if not self.is_given:
            return pooled, gaps, np.sqrt(lens.inverse_variances()[..., 0, :])
        alone(np.ones(gaps.shape[:-2], bool))
        seen = lens.whiten(lens.whiten(pooled.matrix(0), 0).T, 0)
        return SharedCovariance(seen[None]), lens.whiten(gaps, 0), self.used * 1.0


def _oracle_approximating(sample: Sample, target: Target, _: Rows) -> Floats:
    """Chen, Wiesel, Eldar and Hero (2010), without their terms in 2 / p."""
    trace, squares = sample.covariances.traces(target.factored())
    error = sample.pooled.sampling_error(trace, squares)
    rows = sample.pooling.mix(sample.degrees) / _weights(sample)[1]
    return np.maximum(_ratio(error, (rows + 1) * _distance(trace, squares, target)), FLOOR)


def _fourth_powers(sample: Sample, lens: Covariances, rows: Rows) -> Floats:
    """By class: the total of its rows' `squared_sizes`, seen through the lens."""
    K = len(sample.rows)
    if isinstance(rows, TrainingRows):
        whitened = rows.gaps(resolve_threads(sample.options.n_threads), lens.factors.whiteners)
        members = 1.0 * (rows.codes[..., None] == np.arange(K))
        return np.asarray(
            np.einsum("...i,...ik->...k", sample.pooled.squared_sizes(whitened), members)
        )
    assert rows is not None
    powers = np.zeros(K)
    for start, values, positions, _ in rows.chunks(sample.statistics.classes):
        gaps, n = values - sample.means[positions], rows.table.n_rows
        some = faded_weights(rows.weights, sample.options.half_life, start, start + len(gaps), n)
        if some is not None:  # first, so that a wild row of no weight cannot overflow
            gaps *= np.sqrt(np.sqrt(some))[:, None]
        whitened = lens.whiten(np.nan_to_num(gaps), 0)  # a gap is at the mean
        powers += np.bincount(positions, sample.pooled.squared_sizes(whitened), K)
    return powers


def _ledoit_wolf(sample: Sample, target: Target, rows: Rows) -> Floats:
    """Ledoit and Wolf (2004), from a second pass over the rows."""
    (weights, row), lens = _weights(sample), target.factored()
    alone(np.full(sample.means.shape[:-2], target.is_given))
    powers = sample.pooling.mix(_fourth_powers(sample, lens, rows))
    bias = sample.pooling.mix(sample.degrees) / weights
    trace, squares = sample.covariances.traces(lens)
    distance = _distance(bias * trace, bias**2 * squares, target)
    return _ratio(powers / weights - bias**2 * squares, weights / row * distance)


_RULES: dict[str, Callable[[Sample, Target, Rows], Floats]] = {
    "oas": _oracle_approximating,
    "ledoit-wolf": _ledoit_wolf,
}


def _weights(sample: Sample) -> tuple[Floats, Floats]:
    """Behind each covariance: the total weight, and the weight that counts as one row."""
    counts = sample.statistics.counts
    weights = np.maximum(sample.pooling.mix(counts), TINY)
    row = sample.pooling.mix(sample.statistics.row_weights * counts) / weights
    return weights, np.where(row > 0, row, weights)


def _distance(trace: Floats, squares: Floats, target: Target) -> Floats:
    """Squared, from the nearest multiple of the target."""
    distance: Floats = squares - trace**2 / max(target.used.sum(), 1)
    return distance


def _ratio(error: Floats, distance: Floats) -> Floats:
    """Sampling error over distance from the target, within 0 and 1."""
    error = np.maximum(error, 0)
    ratio: Floats = np.divide(error, distance, out=np.ones(error.shape), where=distance > error)
    return ratio


def shrunk(sample: Sample, shrinkage: float | str, rows: Rows) -> Estimate:
    """Overwrites the sample's covariances."""
    covariances = sample.covariances
    options, is_rule = sample.options, isinstance(shrinkage, str)
    target = Target(sample, options.shrinkage_target, with_constants=not is_rule)
    if isinstance(shrinkage, str):
        amounts = _RULES[shrinkage](sample, target, rows)
    else:
        amounts = np.full(len(covariances), float(shrinkage))
    if np.count_nonzero(sample.columns.separating):
        amounts = np.maximum(amounts, FLOOR)
    sizes = target.sizes(covariances)

    def singular_after(steps: Floats) -> Floats:
        nonlocal covariances
        target.shape.add_to(covariances.scale(1 - steps), steps * sizes)
        covariances = covariances.for_factoring()
        return covariances.factor_on(target.used, options.n_threads).factors.singular * 1.0

    if np.count_nonzero(too_little := singular_after(amounts) * (amounts < FLOOR)):
        alone(too_little.any(axis=-1))
        # Two steps towards a target are one longer step.
        singular_after(too_little * (FLOOR - amounts) / (1 - amounts * too_little))
        amounts = np.where(too_little, FLOOR, amounts)
    if np.count_nonzero(covariances.factors.singular):
        raise ValueError(
            "the covariance is singular even after shrinkage: raise shrinkage, or use a "
            "shrinkage_target that is positive definite and on the scale of the data"
        )
    return sample.estimate(covariances, Columns.of(target.used), amounts, 1 - amounts)
