"""The moments of a window of cells, if covariance depends only on the offset between cells."""

from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np

from gda._base import checks
from gda._base.machine import check_memory
from gda._base.typing import Data, Floats
from gda.gaussians import SharedCovariance
from gda.moments import Moments

# The window's covariance, its scatter, its factor and their working copies.
_COPIES = 6
# A correlation matrix is semidefinite, up to rounding, if adding this makes it definite.
_ROUNDING = 1e-9


def window_moments(maps: Iterable[Data], window: Any) -> Moments:
    """In one pass over the maps. Features are ordered as in ``map[y:y + h, x:x + w].ravel()``."""
    height, width = _window_shape(window)
    products, shift = _sum_products(maps, height, width)
    # Axes: rows down, columns across, the first cell's channel, the second cell's channel.
    pairs, n_cells = products[..., -1:, -1:], int(products[0, width - 1, -1, -1])
    if n_cells < 2:
        raise ValueError("maps must hold at least two cells")
    mean = products[0, width - 1, -1, :-1] / n_cells
    centring = np.column_stack([np.eye(len(mean)), -mean])
    scatter = centring @ products @ centring.T
    covariance = _assemble(scatter / np.maximum(pairs, 1))
    if not SharedCovariance(covariance[None]).is_semidefinite(_ROUNDING):
        # One divisor for all offsets fades the far ones, and cannot give a negative variance.
        covariance = _assemble(scatter / n_cells)
    means, label = np.tile(shift + mean, (1, height * width)), np.zeros(1, np.int8)
    scatter = (covariance + covariance.T) / 2 * (n_cells - 1)
    return Moments.from_arrays([n_cells], means, scatter, label, kind="pooled")


def _window_shape(window: Any) -> tuple[int, int]:
    sides = (window, window) if np.ndim(window) == 0 else tuple(window)
    if len(sides) != 2:
        raise ValueError(f"window must be (height, width), in cells; got {window!r}")
    for side in sides:
        checks.check_count("each side of window", side)
    return int(sides[0]), int(sides[1])


def _sum_products(maps: Iterable[Data], height: int, width: int) -> tuple[Floats, Floats]:
    """For each offset, the sum of a b' over its pairs of cells; and the shift taken from cells.

    A last channel of ones adds the sums of a, the sums of b and the number of pairs.
    """
    products = shift = None
    for index, given in enumerate(maps):
        cells = checks.finite_array(f"maps[{index}], of H x W x C cells,", given, 3)
        n_rows, n_columns, n_channels = cells.shape
        if cells.size == 0:
            continue
        if products is None or shift is None:
            p = height * width * n_channels
            check_memory(_COPIES * 8 * p * p, f"A window of {p:,} features", "Use a smaller one.")
            products = np.zeros((height, 2 * width - 1, n_channels + 1, n_channels + 1))
            shift = cells[0, 0] + (cells - cells[0, 0]).mean(axis=(0, 1))
        if n_channels != len(shift):
            raise ValueError(f"maps[{index}] has {n_channels} channels, not {len(shift)} as before")
        # With zeros after each row, an offset is a fixed lag in the flattened map.
        padded = np.zeros((n_rows, n_columns + width - 1, n_channels + 1))
        padded[:, :n_columns, :-1], padded[:, :n_columns, -1] = cells - shift, 1
        flat = padded.reshape(-1, n_channels + 1)
        for down, across in product(range(height), range(1 - width, width)):
            if 0 <= (lag := down * padded.shape[1] + across) < len(flat):
                products[down, across + width - 1] += flat[: len(flat) - lag].T @ flat[lag:]
    if products is None or shift is None:
        raise ValueError("maps holds no cells")
    products[0, : width - 1] = products[0, : width - 1 : -1].swapaxes(1, 2)
    return products, shift


def _assemble(by_offset: Floats) -> Floats:
    """The window's covariance, from that of each offset that does not point upwards."""
    height, width = len(by_offset), (by_offset.shape[1] + 1) // 2
    every = np.concatenate([by_offset[:0:-1, ::-1].swapaxes(2, 3), by_offset])
    row, column = np.divmod(np.arange(height * width), width)
    blocks: Floats = every[row - row[:, None] + height - 1, column - column[:, None] + width - 1]
    return blocks.swapaxes(1, 2).reshape(len(row) * by_offset.shape[2], -1)
