"""Rank and Cholesky factors of full matrices, both judged on the correlation scale.

A `scale` gives each column's unit, and is 0 for a column to leave out.
"""

from typing import NamedTuple

import numpy as np

from gda import _core
from gda._base.dispatch import factors_with_lapack
from gda._base.machine import resolve_threads, step_size
from gda._base.typing import Floats, Mask
from gda._core import count_nonzero

#: A column is a function of the others if they leave less than this share of its variance.
RANK_TOLERANCE = 1e-12


class Factors(NamedTuple):
    """For each of a stack of covariances C: the lower triangular W with W C W' = I."""

    whiteners: Floats
    log_determinants: Floats
    #: The least share of a column's variance that the others leave unexplained.
    least_shares: Floats
    singular: Mask


def reciprocal(scale: Floats) -> Floats:
    """With 0 for 0."""
    inverse: Floats = np.divide(1, scale, out=np.zeros(scale.shape), where=scale > 0)
    return inverse


def rank_of(covariance: Floats, scale: Floats) -> int:
    """By a pivoted Cholesky factorisation."""
    from scipy.linalg.lapack import dpstrf

    inverse = reciprocal(scale)
    correlation = covariance * inverse
    correlation *= inverse[:, None]
    return int(dpstrf(correlation.T, tol=RANK_TOLERANCE, lower=1, overwrite_a=1)[2])


def whiten(matrices: Floats, scales: Floats, n_threads: int | None = 1) -> tuple[Floats, ...]:
    """The first three fields of `Factors`."""
    stack, p = scales.shape[:-1], scales.shape[-1]
    if len(stack) > 1:
        found = whiten(matrices.reshape(-1, p, p), scales.reshape(-1, p), n_threads)
        return tuple(each.reshape(stack + each.shape[1:]) for each in found)
    scales = np.ascontiguousarray(scales)
    blas = factors_with_lapack(p)
    threads = resolve_threads(n_threads) if p >= 32 and not blas else 1
    return _core.whiten(matrices, scales, blas, threads, step_size((p + 24) ** 3 / 12, threads))


def factorise(matrices: Floats, scales: Floats, n_threads: int | None = 1) -> Factors:
    """Factor each matrix on the columns whose scale is not 0.

    A plain factor gives each column's variance inflation, which bounds every pivot in any
    order. Only when that bound is too weak is the pivoted factorisation run.
    """
    whiteners, log_determinants, least_shares = whiten(matrices, scales, n_threads)
    singular = least_shares <= RANK_TOLERANCE
    if count_nonzero(singular):
        for k in map(tuple, np.argwhere(singular & (least_shares > 0))):
            singular[k] = rank_of(matrices[k], scales[k]) < count_nonzero(scales[k])
    return Factors(whiteners, log_determinants, least_shares, singular)
