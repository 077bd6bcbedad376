"""The Cholesky factor L of a diagonal plus a low-rank matrix, in memory linear in the columns.

Below its diagonal blocks, L has the same low rank. So it is applied a block of columns at a time,
with a state of one number for each row of the low-rank part, as a Kalman filter would.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gda._base.typing import Floats, Indices
from gda.gaussians.axes import Strip, stacked, weights_of
from gda.gaussians.cholesky import whiten


class _Step(NamedTuple):
    columns: Indices
    #: The inverse of L's block on the diagonal, and that block.
    whitener: Floats
    factor: Floats
    #: What whitened coordinates add to the state.
    gain: Floats


class Staircase:
    """On the `used` columns. It gives the same coordinates as a dense factor would."""

    def __init__(self, strips: Sequence[Strip], diagonal: Floats, used: Indices) -> None:
        self._strips, self._steps, weights = strips, [], weights_of(strips)
        size = len(used) if len(used) <= len(weights) else max(64, len(weights) // 4)
        explained = None  # of the state's covariance, by the columns so far
        for start in range(0, len(used), max(size, 1)):
            columns = used[start : start + size]
            rows = stacked(strips, columns)
            pulls = weights[:, None] * rows - (0 if explained is None else explained @ rows)
            block = rows.T @ pulls + np.diag(diagonal[columns])
            whitener = whiten(block[None], np.sqrt(block.diagonal())[None])[0][0]
            gain = whitener @ pulls.T
            self._steps.append(_Step(columns, whitener, block @ whitener.T, gain))
            if start + size < len(used):
                explained = gain.T @ gain + (0 if explained is None else explained)
        self._rank = len(weights)

    def whiten(self, gaps: Floats) -> Floats:
        result, state = gaps * 0, np.zeros((len(gaps), self._rank))
        for columns, whitener, _, gain in self._steps:
            news = gaps[:, columns] - state @ stacked(self._strips, columns)
            result[:, columns] = white = news @ whitener.T
            state += white @ gain
        return result

    def colour(self, noise: Floats) -> Floats:
        result, state = np.zeros(noise.shape), np.zeros((len(noise), self._rank))
        for columns, _, factor, gain in self._steps:
            white = noise[:, columns]
            result[:, columns] = white @ factor.T + state @ stacked(self._strips, columns)
            state += white @ gain
        return result
