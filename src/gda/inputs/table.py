"""The one shape that all input takes: a table, read a block of rows at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from gda._base.typing import Array, Floats, Indices
from gda.errors import NotFiniteError
from gda.inputs.schema import Schema

#: A 2-D array with any strides, or a list of columns, of numbers that the core reads.
Block: TypeAlias = Array | list[Array]

#: The most that is copied at a time from input that cannot be read in place.
COPY_BYTES = 8 << 20


def rows_per_copy(n_columns: int) -> int:
    return max(1, COPY_BYTES // (8 * n_columns))


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"Expected 2D array, got {len(shape)}D array instead: X has shape {shape}. Reshape "
            "your data with X.reshape(-1, 1) for one feature, or X.reshape(1, -1) for one row."
        )
    if shape[1] == 0:
        raise ValueError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")


def _count_rows(block: Block) -> int:
    return len(block[0] if isinstance(block, list) else block)


def holds_small_integers(values: Array) -> bool:
    """Whether its type is an integer of at most 16 bits."""
    return values.dtype.kind in "iub" and values.itemsize <= 2


def take_rows(block: Block, rows: Indices | slice) -> Floats:
    """Some rows of a block, as a float64 array that may be a view."""
    if isinstance(block, list):
        return np.array([column[rows] for column in block], dtype=np.float64).T
    return np.asarray(block[rows], dtype=np.float64)


def nodata_codes(nodata: float) -> list[np.float64]:
    """The value, and the nearest that a file of float32 could hold."""
    with np.errstate(over="ignore"):
        single = np.float32(nodata)
    return sorted({np.float64(nodata), np.float64(single if np.isfinite(single) else nodata)})


class Table(NamedTuple):
    """Rows of numbers. A missing value reads as NaN."""

    n_rows: int
    n_columns: int
    names: tuple[str, ...] | None
    #: Whether every value is a float32, as the results then are.
    float32: bool
    #: `read(start, stop)` gives the rows from `start`: at least one, and none from `stop` on.
    read: Callable[[int, int], Block]

    @property
    def schema(self) -> Schema:
        return Schema(self.n_columns, self.names)

    def blocks(
        self, most_rows: int, start: int = 0, end: int | None = None
    ) -> Iterator[tuple[int, int, Block]]:
        """Yield `(start, stop, block)` in order."""
        end = self.n_rows if end is None else end
        while start < end:
            block = self.read(start, min(start + most_rows, end))
            stop = start + _count_rows(block)
            yield start, stop, block
            start = stop

    def arrays(self, start: int = 0, end: int | None = None) -> Iterator[tuple[int, int, Floats]]:
        """Like `blocks`, as small float64 arrays that must not be written to."""
        for first, stop, block in self.blocks(rows_per_copy(self.n_columns), start, end):
            yield first, stop, take_rows(block, slice(None))

    def picked(self, places: Indices, most_rows: int) -> Iterator[tuple[Indices, Floats]]:
        """Copies of the rows at these increasing places, a block at a time, after their places."""
        for start, stop, block in (
            self.blocks(most_rows, places[0], places[-1] + 1) if len(places) else ()
        ):
            if len(some := places[places.searchsorted(start) : places.searchsorted(stop)]):
                yield some, take_rows(block, some - start)

    def between(self, start: int, stop: int | None) -> "Table":
        """These rows alone."""
        stop = self.n_rows if stop is None else min(stop, self.n_rows)
        if stop - start == self.n_rows:
            return self
        return self._replace(n_rows=stop - start, read=lambda a, b: self.read(start + a, start + b))

    def take(self, places: Indices) -> Floats:
        """A copy of the rows at these places, in any order."""
        order, rows, at = places.argsort(kind="stable"), np.empty((len(places), self.n_columns)), 0
        for some, values in self.picked(places[order], 4 * rows_per_copy(self.n_columns)):
            rows[order[at : at + len(some)]], at = values, at + len(some)
        return rows

    def without(self, nodata: float | None) -> "Table":
        """The same rows, with NaN for a value that stands for no data."""
        if nodata is None:
            return self
        codes = nodata_codes(nodata)

        def blanked(values: Array) -> Array:
            is_gap = np.logical_or.reduce([values == code for code in codes])
            return np.where(is_gap, np.nan, values) if is_gap.any() else values

        def read(start: int, stop: int) -> Block:
            block = self.read(start, min(stop, start + rows_per_copy(self.n_columns)))
            return list(map(blanked, block)) if isinstance(block, list) else blanked(block)

        return self._replace(read=read)

    def check_finite(self, values: Floats, rows: Indices | range, allow_nan: bool) -> None:
        """Raise for the first bad value among `values`, which are these `rows` of the table."""
        bad = np.isinf(values) if allow_nan else ~np.isfinite(values)
        if not bad.any():
            return
        row, column = divmod(int(bad.argmax()), self.n_columns)
        raise NotFiniteError(float(values[row, column]), int(rows[row]), self.schema.column(column))
