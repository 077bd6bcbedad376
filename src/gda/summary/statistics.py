"""The classical statistics of a discriminant analysis. None depends on priors or `ddof`."""

from typing import NamedTuple

import numpy as np

from gda._base.typing import Floats, Mask
from gda.gaussians import Covariances, Gaussians


class ChiSquareTest(NamedTuple):
    """A statistic, and its chi-square approximation where that applies."""

    statistic: float
    chi_square: float | None = None
    degrees_of_freedom: int | None = None
    p_value: float | None = None


class Separation(NamedTuple):
    """How the scatter between the classes, B, compares with that within them, W."""

    #: Of inverse(W) B, decreasing.
    eigenvalues: Floats
    #: (p,): Wilks' lambda over its value without each column; 1 for a column not used.
    partial_lambdas: Floats
    #: (p,): the share of each column's variance that lies between the classes.
    between_shares: Floats


def separation(gaussians: Gaussians, weights: Floats) -> Separation:
    """`weights` are the classes' sizes, in the unit that makes W the shared covariance."""
    used, covariances = gaussians.used, gaussians.covariances
    gaps = gaussians.means - gaussians.means[weights.argmax()]
    gaps = (gaps - weights @ gaps / weights.sum()) * np.sqrt(weights)[:, None] * used
    count = min(int(np.count_nonzero(weights)) - 1, gaussians.n_used)
    _, sizes, directions = np.linalg.svd(covariances.whiten(gaps, 0), full_matrices=False)
    eigenvalues = np.square(sizes[:count])
    # A partial lambda is a ratio of diagonal entries, of inverse(W + B) and of inverse(W).
    lengths = np.where(used, np.sqrt(covariances.inverse_variances()[0]), 1)
    along = np.square(covariances.pull_back(directions[:count], 0) / lengths)
    partial_lambdas = np.maximum(1 - along.sum(axis=0), 0) + 1 / (1 + eigenvalues) @ along
    between = np.square(gaps).sum(axis=0)
    total = np.where(used, between + gaussians.covariances.variances[0], 1)
    return Separation(eigenvalues, np.minimum(partial_lambdas, 1), between / total)


def wilks_lambda(eigenvalues: Floats, p: int, sizes: Floats | None) -> ChiSquareTest:
    """Whether the means differ; with the classes' `sizes`, by Bartlett's approximation."""
    log_lambda = -float(np.log1p(eigenvalues).sum())
    if sizes is None:
        return ChiSquareTest(float(np.exp(log_lambda)))
    factor = sizes.sum() - 1 - (p + len(sizes)) / 2
    return _test(np.exp(log_lambda), -factor * log_lambda, p * (len(sizes) - 1))


def box_m(scatter: Covariances, sizes: Floats, used: Mask) -> ChiSquareTest | None:
    """Whether the covariances differ; None if one is singular. A row counts 1 in both."""
    degrees, K, p = sizes - 1, len(sizes), int(used.sum())
    if K < 2 or p == 0 or degrees.min() <= p - 1:
        return None
    scatter, every = scatter.select(np.flatnonzero(used)).in_full(), used[used]
    pooled = scatter.total().copy().scale(1 / degrees.sum()).factor_on(every).factors
    own = scatter.scale(1 / degrees).factor_on(every).factors
    if pooled.singular[0] or own.singular.any():
        return None
    statistic = max(float(degrees @ (pooled.log_determinants - own.log_determinants)), 0)
    bias = ((1 / degrees).sum() - 1 / degrees.sum()) * (2 * p * p + 3 * p - 1) / (6 * p + 6)
    return _test(statistic, statistic * (1 - bias / (K - 1)), (K - 1) * p * (p + 1) // 2)


def _test(statistic: float, chi_square: float, degrees: int) -> ChiSquareTest:
    from scipy.special import chdtrc

    if degrees == 0 or chi_square < 0:
        return ChiSquareTest(float(statistic))
    tail = float(chdtrc(degrees, chi_square))
    return ChiSquareTest(float(statistic), float(chi_square), degrees, tail)
