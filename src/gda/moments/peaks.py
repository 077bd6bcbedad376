"""What the rounding of earlier subtractions may have left in the means.

A column that was left constant has means that are a little off. Later rows of the same constant
would give it a trace of spread, and other classes a trace of separation, which no model may use.
"""

import numpy as np

from gda._base.typing import Floats, Mask
from gda.gaussians.cholesky import reciprocal
from gda.moments.statistics import Statistics

#: The share of a sum that its rounding may reach.
ROUNDING = 2e-14


def mean_errors(peaks: Floats, weights: Floats, means: Floats) -> Floats:
    """By class and column. `peaks` are by covariance."""
    errors: Floats = ROUNDING * (np.sqrt(peaks * reciprocal(weights)) + np.abs(means))
    return errors


def common_means(means: Floats, errors: Floats, present: Mask) -> tuple[Floats, Mask]:
    """By column: the surest class's mean, and whether all the others agree with it."""
    surest = means[np.where(present, errors, np.inf).argmin(axis=0), np.arange(means.shape[1])]
    return surest, np.asarray((~present | (np.abs(means - surest) <= 2 * errors)).all(axis=0))


def without_traces(sample: Statistics, peaks: Floats) -> Statistics:
    """Overwrites it. `peaks` are by class."""
    scatter, means = sample.scatter, sample.means
    weights = sample.counts[:, None] if sample.observed is None else sample.observed[0]
    peaks = scatter.by_covariance(peaks)
    is_flat = (scatter.variances <= (10 * ROUNDING) ** 2 * peaks) & (peaks > 0)
    if (scatter.variances * is_flat).any():
        scatter.scale_columns(1.0 - is_flat)
    surest, agree = common_means(means, mean_errors(peaks, weights, means), weights > 0)
    is_constant = agree & peaks.any(axis=0) & ~scatter.variances.any(axis=0)
    np.copyto(means, surest, where=is_constant & (weights > 0))
    return sample
