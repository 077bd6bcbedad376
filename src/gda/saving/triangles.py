"""Stacks of symmetric or lower triangular matrices, as their lower triangles, row by row."""

import numpy as np

from gda._base.typing import Floats

# Rows are mirrored so many at a time, so that the writes fill whole cache lines.
_BAND = 64


def packed(matrices: Floats) -> Floats:
    """(G, p (p + 1) / 2)"""
    G, p = matrices.shape[:2]
    triangles, is_lower = np.empty((G, p * (p + 1) // 2)), np.tri(p, dtype=bool)
    for triangle, matrix in zip(triangles, matrices, strict=True):
        triangle[:] = matrix[is_lower]
    return triangles


def triangular(triangles: Floats, p: int) -> Floats:
    matrices, is_lower = np.zeros((len(triangles), p, p)), np.tri(p, dtype=bool)
    for triangle, matrix in zip(triangles, matrices, strict=True):
        matrix[is_lower] = triangle
    return matrices


def mirror(matrices: Floats) -> Floats:
    """Overwrite the upper triangles with the lower."""
    p, is_upper = matrices.shape[-1], ~np.tri(_BAND, dtype=bool)
    for start in range(0, p, _BAND):
        band, size = slice(start, start + _BAND), min(_BAND, p - start)
        matrices[:, :start, band] = matrices[:, band, :start].swapaxes(1, 2)
        corner = matrices[:, band, band]
        np.copyto(corner, corner.swapaxes(1, 2), where=is_upper[:size, :size])
    return matrices
