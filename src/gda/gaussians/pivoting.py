"""Cholesky factorisation with pivoting, which finds the rank of a matrix."""

import numpy as np

from gda._base.typing import Floats, Indices

# LAPACK cannot be interrupted, so it only gets what takes it a fraction of a second.
_LARGEST_FOR_LAPACK = 4000
_PANEL = 128
_STRIP = 256


def pivoted_cholesky(matrix: Floats, tolerance: float) -> tuple[Floats, Indices]:
    """As many columns of the lower factor as the rank, and the order of its rows.

    `matrix` is overwritten, and the factor's upper triangle holds anything.
    """
    if len(matrix) > _LARGEST_FOR_LAPACK:
        return _in_panels(matrix, tolerance)
    from scipy.linalg.lapack import dpstrf

    factor, pivots, rank, _ = dpstrf(matrix.T, tol=tolerance, lower=1, overwrite_a=1)
    return factor[:, :rank], pivots.astype(np.intp) - 1


def _in_panels(upper: Floats, tolerance: float) -> tuple[Floats, Indices]:
    """The same in short steps. The upper triangle turns into the factor's transpose."""
    p = len(upper)
    order, unexplained = np.arange(p), upper.diagonal().copy()
    for first in range(0, p, _PANEL):
        end = min(first + _PANEL, p)
        for j in range(first, end):
            k = j + int(unexplained[j:].argmax())
            if not unexplained[k] > tolerance:
                return upper[:j].T, order
            for vector in (order, unexplained):
                vector[j], vector[k] = vector[k], vector[j]
            _swap(upper[:j, j], upper[:j, k])
            _swap(upper[j, j + 1 : k], upper[j + 1 : k, k])
            _swap(upper[j, k + 1 :], upper[k, k + 1 :])
            upper[j, j], row = np.sqrt(unexplained[j]), upper[j, j + 1 :]
            row -= upper[first:j, j] @ upper[first:j, j + 1 :]
            row /= upper[j, j]
            unexplained[j + 1 :] -= row * row
        for start in range(end, p, _STRIP):
            panel = upper[first:end, start:]
            upper[start : start + _STRIP, start:] -= panel[:, :_STRIP].T @ panel
    return upper.T, order


def _swap(first: Floats, second: Floats) -> None:
    first[:], second[:] = second, first.copy()
