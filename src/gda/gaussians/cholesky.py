"""Rank and Cholesky factors of full matrices, both judged on the correlation scale.

A `scale` gives each column's unit, and is 0 for a column to leave out.
"""

from typing import NamedTuple

import numpy as np

from gda import _core
from gda._base.dispatch import fits_with_blas
from gda._base.machine import check_memory, resolve_threads, step_size
from gda._base.typing import Floats, Indices, Mask

#: A column is a function of the others if they leave less than this share of its variance.
RANK_TOLERANCE = 1e-12
# Of a covariance, with those that the fit already holds.
_COPIES_IN_REGRESSING = 5


class Factors(NamedTuple):
    """For each of a stack of covariances C: the lower triangular W with W C W' = I."""

    whiteners: Floats
    log_determinants: Floats
    #: The least share of a column's variance that the others leave unexplained.
    least_shares: Floats
    singular: Mask


class Regression(NamedTuple):
    """Scaled columns, split into a basis and the rest, which are `slopes @ basis`."""

    basis: Indices
    rest: Indices
    slopes: Floats
    #: The variance of each of the rest that the basis does not explain.
    residuals: Floats
    #: Of the basis; lower triangular.
    whitener: Floats


def reciprocal(scale: Floats) -> Floats:
    """With 0 for 0."""
    inverse: Floats = np.divide(1, scale, out=np.zeros(scale.shape), where=scale > 0)
    return inverse


def _pivoted_cholesky(covariance: Floats, scale: Floats) -> tuple[Floats, Indices]:
    """As many columns of the factor as the rank, and the order of its rows."""
    from scipy.linalg.lapack import dpstrf

    inverse = reciprocal(scale)
    correlation = covariance * inverse
    correlation *= inverse[:, None]
    factor, pivots, rank, _ = dpstrf(correlation.T, tol=RANK_TOLERANCE, lower=1, overwrite_a=1)
    return factor[:, :rank], pivots.astype(np.intp) - 1


def regress(covariance: Floats, scale: Floats) -> Regression | None:
    """Express the columns in a well-conditioned basis; None if they are independent."""
    from scipy.linalg.blas import dtrmm
    from scipy.linalg.lapack import dtrtri

    what = f"Finding the rank of {len(scale):,} features"
    check_memory(_COPIES_IN_REGRESSING * covariance.nbytes, what, "NaiveBayes keeps no matrix.")
    factor, order = _pivoted_cholesky(covariance, scale)
    rank = factor.shape[1]
    places = rank + np.flatnonzero(scale[order[rank:]])
    if not len(places):
        return None
    rest, slopes, whitener = order[places], factor[places], np.tril(factor[:rank])
    residuals = covariance.diagonal()[rest] / scale[rest] ** 2 - np.square(slopes).sum(axis=1)
    if rank:
        whitener = dtrtri(whitener.T, overwrite_c=1)[0].T
        slopes = dtrmm(1.0, whitener.T, slopes.T).T
    return Regression(order[:rank], rest, slopes, np.maximum(residuals, 0), whitener)


def whiten(matrices: Floats, scales: Floats, n_threads: int | None = 1) -> tuple[Floats, ...]:
    """The first three fields of `Factors`."""
    p = scales.shape[1]
    blas = fits_with_blas(p)
    threads = resolve_threads(n_threads) if p >= 32 and not blas else 1
    return _core.whiten(matrices, scales, blas, threads, step_size((p + 24) ** 3 / 12, threads))


def factorise(matrices: Floats, scales: Floats, n_threads: int | None = 1) -> Factors:
    """Factor each matrix on the columns whose scale is not 0.

    A plain factor gives each column's variance inflation, which bounds every pivot in any
    order. Only when that bound is too weak is the pivoted factorisation run.
    """
    whiteners, log_determinants, least_shares = whiten(matrices, scales, n_threads)
    singular = least_shares <= RANK_TOLERANCE
    if np.count_nonzero(singular):
        for k in np.flatnonzero(singular & (least_shares > 0)):
            rank = _pivoted_cholesky(matrices[k], scales[k])[0].shape[1]
            singular[k] = rank < np.count_nonzero(scales[k])
    return Factors(whiteners, log_determinants, least_shares, singular)
