"""Reading Arrow and polars frames, whose columns are in chunks and may hold vectors."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from gda._base.typing import Array, Data
from gda.inputs.table import Block, rows_per_copy

#: Up to this many values, one copy made by the library is quicker than a view of each column.
FEW_VALUES = 1 << 14
# Shorter chunks are joined: a visit to each would cost more than the copy.
_SHORT_CHUNK = 2048
# A slice walks past all earlier chunks, so a frame is first cut into windows of this many.
_WINDOW_CHUNKS = 256


class FrameFeatures(NamedTuple):
    """What a frame's names and types say about it."""

    n_columns: int
    names: tuple[str, ...] | None
    float32: bool

    @classmethod
    def of(cls, names: list[str], widths: list[int | None], float32: bool) -> "FrameFeatures":
        """`widths` has the length of each column's vectors, or None for single numbers."""
        if widths.count(None) < len(widths):
            names = [
                feature
                for name, width in zip(names, widths, strict=True)
                for feature in ([name] if width is None else [f"{name}[{j}]" for j in range(width)])
            ]
        return cls(len(names), tuple(names), float32)

    def n_converted(self, n_stored: int, n_copied: int) -> int:
        """The features to copy from a frame of `n_stored` columns, of which `n_copied` need it.

        Vectors are read in place only as the sole column. Otherwise everything is joined.
        """
        has_vectors = self.n_columns != n_stored
        return self.n_columns if has_vectors and (n_copied or n_stored > 1) else n_copied


class ChunkReader:
    """Reads long chunks in place, and joins short ones.

    `lengths` are those of the chunks of the column that has most. `n_converted` counts the
    features that are always copied. `views` gives an array for each column of a slice, and
    `is_whole` says whether each of them is a single chunk.
    """

    def __init__(
        self,
        frame: Data,
        lengths: Iterable[int],
        n_columns: int,
        n_converted: int,
        views: Callable[[Data], list[Array]],
        is_whole: Callable[[Data], bool],
    ) -> None:
        self._frame, self._views, self._is_whole = frame, views, is_whole
        self._edges = [0, *accumulate(lengths)]
        self._copied_rows = rows_per_copy(n_columns)
        self._most_rows = rows_per_copy(n_converted) if n_converted else self._edges[-1]
        self._window = (0, 0, frame)

    def __call__(self, start: int, stop: int) -> Block:
        chunk = bisect_right(self._edges, start) - 1
        first, end, window = self._window_at(chunk, start)
        wanted = min(stop, end) - start
        count = min(wanted, self._edges[chunk + 1] - start)
        piece = None
        if count == wanted or count >= min(_SHORT_CHUNK, self._copied_rows):
            piece = _cut(window, start - first, min(count, self._most_rows))
        if piece is None or (len(piece) > self._copied_rows and not self._is_whole(piece)):
            piece = _cut(window, start - first, min(wanted, self._copied_rows))
        return _joined(self._views(piece))

    def _window_at(self, chunk: int, row: int) -> tuple[int, int, Data]:
        window = self._window
        if not window[0] <= row < window[1]:
            edges = self._edges[chunk : chunk + _WINDOW_CHUNKS + 1]
            first, end = edges[0], edges[-1]
            window = self._window = first, end, _cut(self._frame, first, end - first)
        return window


def _cut(frame: Data, start: int, count: int) -> Data:
    return frame if count == len(frame) else frame.slice(start, count)


def _joined(parts: list[Array]) -> Block:
    if all(part.ndim == 1 for part in parts):
        return parts
    if len(parts) == 1:
        return parts[0]
    return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1, dtype=np.float64)
