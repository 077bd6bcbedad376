"""Arrow tables, record batches and arrays."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gda._base.typing import Array, Data
from gda.inputs.columns import Column, Converted, subject
from gda.inputs.containers.chunks import FEW_VALUES, ChunkReader, FrameFeatures
from gda.inputs.labels import Labels, refuse_missing
from gda.inputs.table import Table, check_shape
from gda.inputs.values import wrong_type

_TEXT = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())
# Fewer strings are sooner numbered as Python objects.
_FEW_STRINGS = 64


class _Description(NamedTuple):
    schema: Any
    features: FrameFeatures
    #: Whether every column holds integers, float32 or float64.
    plain: bool


# Reading a schema costs more than scoring a few rows, and batches come with one after another.
_latest = _Description(pa.schema([]), FrameFeatures(0, None, False), True)


def table(X: Data) -> Table:
    global _latest
    if not isinstance(X, pa.Table | pa.RecordBatch):
        return _vector_table(X)
    described, n_rows = _latest, X.num_rows
    if not described.schema.equals(schema := X.schema):
        described = _latest = _describe(schema)
    _, features, plain = described
    p = features.n_columns
    check_shape((n_rows, p))
    if plain and 0 < n_rows * p <= FEW_VALUES:
        batch = X if isinstance(X, pa.RecordBatch) else _one_batch(X)
        values = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
        return Table(n_rows, *features, lambda start, stop: values[start:stop])
    if isinstance(X, pa.RecordBatch):
        X = pa.Table.from_batches([X])
    columns = X.columns
    lengths = map(len, max(columns, key=lambda column: column.num_chunks).chunks)
    if plain:
        n_converted = sum(column.null_count > 0 for column in columns)
    else:
        n_copied = sum(not _is_viewable(column) for column in columns)
        n_converted = features.n_converted(len(columns), n_copied)
    views = _plain_views if plain else _views
    return Table(n_rows, *features, ChunkReader(X, lengths, p, n_converted, views, _is_whole))


def table_of(columns: list[Any], names: list[Any]) -> Table:
    return table(pa.Table.from_arrays(columns, names=list(map(str, names))))


def _vector_table(X: Data) -> Table:
    if not isinstance(X, pa.Array | pa.ChunkedArray):
        raise TypeError(
            f"X is a {type(X).__name__}: pass a Table or a RecordBatch, or stream it with gda.io"
        )
    if not pa.types.is_nested(stored_type(X.type)):
        check_shape((len(X),))
    return table_of([X], ["X"])._replace(names=None)


def _one_batch(X: Any) -> Any:
    batches = X.to_batches()
    return (batches if len(batches) == 1 else X.combine_chunks().to_batches())[0]


def _describe(schema: Any) -> _Description:
    names, kinds = schema.names, schema.types
    if all(map(_is_plain, kinds)):
        float32 = all(map(pa.types.is_float32, kinds))
        return _Description(schema, FrameFeatures(len(names), tuple(names), float32), True)
    numbers = list(map(_number_type, kinds, names))
    widths = [getattr(stored_type(kind), "list_size", None) for kind in kinds]
    features = FrameFeatures.of(names, widths, all(map(pa.types.is_float32, numbers)))
    return _Description(schema, features, False)


def _is_plain(kind: Any) -> bool:
    return bool(pa.types.is_float64(kind) or pa.types.is_float32(kind) or pa.types.is_integer(kind))


def stored_type(kind: Any) -> Any:
    """Tensors are stored as vectors. Other extension types may only look like numbers."""
    return kind.storage_type if isinstance(kind, pa.FixedShapeTensorType) else kind


def is_number_type(kind: Any) -> bool:
    """Whether each value of this type reads as one number, or as missing."""
    types = pa.types
    tests = types.is_floating, types.is_integer, types.is_boolean, types.is_decimal, types.is_null
    return any(test(kind) for test in tests)


def _number_type(kind: Any, name: str) -> Any:
    """The type of a column's numbers, which may be in vectors or in a dictionary."""
    inner, types = stored_type(kind), pa.types
    if types.is_list(inner) or types.is_large_list(inner):
        raise ValueError(f"{subject(name)} holds lists: cast it to pyarrow.list_(type, length)")
    if types.is_fixed_size_list(inner) or types.is_dictionary(inner):
        inner = inner.value_type
    if not is_number_type(inner):
        raise wrong_type(subject(name), kind)
    return inner


def _is_viewable(column: Any) -> bool:
    if column.null_count:
        return False
    if pa.types.is_fixed_size_list(stored_type(column.type)):
        return all(_is_viewable(_entries(chunk)) for chunk in column.chunks)
    return _is_plain(column.type) or bool(pa.types.is_float16(column.type))


def _is_whole(frame: Any) -> bool:
    return all(column.num_chunks == 1 for column in frame.columns)


def _plain_views(frame: Any) -> list[Array]:
    return [column.to_numpy() for column in frame.combine_chunks().columns]


def _views(frame: Any) -> list[Array]:
    return [_numbers(column) for column in frame.columns]


def _entries(vectors: Any) -> Any:
    """The numbers of all vectors in a chunk, with room for those that are null."""
    vectors = getattr(vectors, "storage", vectors)
    width = vectors.type.list_size
    return vectors.values.slice(vectors.offset * width, len(vectors) * width)


def _numbers(column: Any) -> Array:
    """A chunked array as NumPy's, with NaN for null."""
    kind = stored_type(column.type)
    if pa.types.is_fixed_size_list(kind):
        entries = pa.chunked_array(list(map(_entries, column.chunks)), kind.value_type)
        rows = _numbers(entries).reshape(-1, kind.list_size)
        if column.null_count:
            return np.where(column.is_null().to_numpy()[:, None], np.nan, rows)
        return rows
    if pa.types.is_dictionary(kind):
        return _numbers(column.cast(kind.value_type))
    is_direct = pa.types.is_floating(kind) or pa.types.is_integer(kind)
    values: Array = (column if is_direct else column.cast(pa.float64())).to_numpy()
    return values


def _chunked(array: Any) -> Any:
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def first_column(frame: Data) -> Data:
    return frame.column(0)


def column(series: Data, name: str) -> Column:
    series = _chunked(series)
    _number_type(series.type, name)
    if pa.types.is_fixed_size_list(stored_type(series.type)):
        raise wrong_type(subject(name), series.type)
    if series.num_chunks == 1 and _is_viewable(series):
        return _numbers(series)
    return Converted(lambda rows: _numbers(series[rows]))


def labels(series: Data) -> Labels:
    series = _chunked(series)

    def read(rows: slice) -> Labels:
        piece = series.slice(rows.start, rows.stop - rows.start)
        if pa.types.is_dictionary(piece.type) and not _has_one_dictionary(piece):
            piece = piece.cast(piece.type.value_type)
        if piece.null_count:
            refuse_missing(piece.is_null().to_numpy(), rows.start)
        if piece.type in _TEXT and len(piece) > _FEW_STRINGS:
            piece = piece.dictionary_encode()
        if not pa.types.is_dictionary(piece.type):
            return Labels(_label_values(piece))
        indices = pa.chunked_array([chunk.indices for chunk in piece.chunks])
        return Labels(indices.to_numpy(), _label_values(piece.chunk(0).dictionary))

    return Labels(series, read=read)


def _has_one_dictionary(piece: Any) -> bool:
    """Whether the chunks share a dictionary that has no null and is no longer than they are."""
    if not len(piece):
        return False
    first, *others = [chunk.dictionary for chunk in piece.chunks]
    return not first.null_count and len(first) <= len(piece) and all(map(first.equals, others))


def _label_values(array: Any) -> Array:
    if getattr(array.type, "tz", None):  # NumPy's times have no zone
        return np.fromiter(array.to_pylist(), dtype=object)
    values: Array = array.to_numpy(zero_copy_only=False)
    return values
