"""Readers of typed columns: what they share, Arrow IPC files and record batches in memory."""

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from gda.errors import BadValueError
from gda.inputs.containers.lists import stack_lists
from gda.io.tables import (
    Batch,
    Selection,
    SourceTable,
    Stretch,
    decoding,
    deferred,
    quote,
    rows_from,
    rows_per_batch,
)

_LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.FixedShapeTensorType)


class ArrowTable(SourceTable):
    """Turns the record batches that a subclass finds into batches."""

    types: list[pa.DataType]

    def __init__(self, name: str, schema: pa.Schema) -> None:
        self.name = name
        self.columns = schema.names
        self.types = schema.types
        index = _pandas_index(schema)
        self.index_columns = frozenset(i for i, name in enumerate(self.columns) if name in index)
        self.vector_columns = frozenset(
            i for i, kind in enumerate(self.types) if isinstance(kind, _LIST_TYPES)
        )

    def _sliced(
        self, stored: Iterable[tuple[pa.RecordBatch, float]], selection: Selection
    ) -> Iterator[Stretch]:
        """Cut up record batches of the selected columns, each with the share of the table read."""
        size, first = rows_per_batch(self._width(selection)), 0
        for rows, share in stored:
            for start in range(0, max(rows.num_rows, 1), size):
                some = rows.slice(start, size)
                yield deferred(self._batch, some, selection, first + start, share)
            first += rows.num_rows

    def _width(self, selection: Selection) -> int:
        # A list's length is unknown until it is read: allow for a wide embedding.
        return sum(1024 if i in self.vector_columns else 1 for i in selection.positions)

    def _batch(self, rows: pa.RecordBatch, selection: Selection, first: int, share: float) -> Batch:
        columns = dict(zip(selection.positions, rows.columns, strict=True))
        locate = rows_from(self.name, first)
        features = [
            _as_vectors(columns[i], self.columns[i], locate)
            if i in self.vector_columns
            else columns[i]
            for i in selection.features
        ]
        weight = None if selection.weight is None else columns[selection.weight]
        return selection.batch(features, weight, columns, locate, share)

    def _no_rows(self, selection: Selection) -> Stretch:
        """No rows, so that even an empty file gives the output its column types."""
        positions = selection.positions
        columns = [pa.nulls(0, self.types[position]) for position in positions]
        rows = pa.record_batch(columns, names=[self.columns[i] for i in positions])
        return deferred(self._batch, rows, selection, 0, 0.0)


class IpcTable(ArrowTable):
    """An Arrow IPC file (Feather) or a saved IPC stream."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with decoding(str(path), "Arrow IPC"), open_binary(path) as file:
            self.is_stream = file.read_at(6, 0) != b"ARROW1"
            super().__init__(str(path), self._open(file).schema)

    def _open(self, file: pa.NativeFile) -> Any:
        file.seek(0)
        return pa.ipc.open_stream(file) if self.is_stream else pa.ipc.open_file(file)

    def read(self, selection: Selection) -> Generator[Stretch, None, None]:
        yield self._no_rows(selection)
        yield from self._sliced(self._record_batches(selection.positions), selection)

    def _record_batches(self, positions: list[int]) -> Iterator[tuple[pa.RecordBatch, float]]:
        with decoding(self.name, "Arrow IPC"), open_binary(self.path) as file:
            reader = self._open(file)
            if self.is_stream:
                stored = ((rows, file.tell() / file.size()) for rows in reader)
            else:
                count = reader.num_record_batches
                stored = ((reader.get_batch(i), (i + 1) / count) for i in range(count))
            for rows, share in stored:
                rows = rows.select(positions)
                # IPC buffers are used as they lie, so a damaged offset would be followed.
                rows.validate(full=True)
                yield rows, share


class MemoryTable(ArrowTable):
    """Consecutive record batches that share a schema."""

    def __init__(self, name: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        super().__init__(name, schema)
        self.batches = batches

    def read(self, selection: Selection) -> Generator[Stretch, None, None]:
        positions = selection.positions
        yield from self._sliced(((rows.select(positions), 0.0) for rows in self.batches), selection)


def memory_tables(source: Iterable[Any]) -> Iterator[SourceTable]:
    """Read record batches, tables or data frames."""
    batches = itertools.chain.from_iterable(map(_as_batches, source))
    for run, (schema, alike) in enumerate(itertools.groupby(batches, lambda rows: rows.schema)):
        yield MemoryTable(f"part {run + 1} of the source" if run else "the source", schema, alike)


def open_binary(path: Path, mode: str = "rb") -> pa.NativeFile:
    """Open a local file. Given a name, pyarrow might take it for a URL and download it."""
    return pa.OSFile(bytes(path), mode)


def _as_batches(item: Any) -> Iterable[pa.RecordBatch]:
    if isinstance(item, pa.RecordBatch):
        return [item]
    if not hasattr(item, "__arrow_c_stream__"):
        raise TypeError(
            "source must be a path, a list of paths, a data frame, or an iterable of record "
            f"batches or data frames; it holds a {type(item).__name__}"
        )
    reader: Iterable[pa.RecordBatch] = pa.RecordBatchReader.from_stream(item)
    return reader


def _pandas_index(schema: pa.Schema) -> list[Any]:
    try:
        return list(schema.pandas_metadata["index_columns"])
    except (TypeError, KeyError, ValueError):
        return []


def _as_vectors(column: pa.Array, name: str, locate: Callable[[int], str]) -> pa.Array:
    """Give a column of lists the fixed length that all of them have."""
    if not isinstance(column.type, pa.ListType | pa.LargeListType):
        return column
    if len(column) == 0:
        return column.cast(pa.list_(column.type.value_type, 1))
    try:
        rows = stack_lists(column, name)
    except BadValueError as error:
        raise ValueError(f"{locate(error.row)}, column {quote(name)}: {error.problem}") from None
    return pa.FixedSizeListArray.from_arrays(pa.array(rows.reshape(-1)), rows.shape[1])
