"""polars frames and series. Nothing here needs pyarrow."""

from typing import Any

import numpy as np
import polars as pl

from gda._base.typing import Array, Data
from gda.inputs.columns import Column, Converted, subject
from gda.inputs.containers.chunks import FEW_VALUES, ChunkReader, FrameFeatures
from gda.inputs.labels import Labels, refuse_missing
from gda.inputs.table import Table, check_shape
from gda.inputs.values import wrong_type

_READABLE = {
    *(pl.Float64, pl.Int64, pl.Int32, pl.Int16, pl.Int8),
    *(pl.Float32, pl.UInt64, pl.UInt32, pl.UInt16, pl.UInt8),
}
# Fewer strings are sooner numbered as Python objects than by polars' query engine.
_FEW_STRINGS = 4096


def table(X: Data) -> Table:
    if isinstance(X, pl.LazyFrame):
        raise TypeError("X is a LazyFrame: pass X.collect(), or its batches to partial_fit")
    if isinstance(X, pl.Series):
        if not isinstance(X.dtype, pl.Array):
            check_shape(X.shape)
        return table(X.to_frame())._replace(names=None)
    n_rows, names, dtypes = X.height, X.columns, X.dtypes
    kinds = set(map(type, dtypes))
    plain = kinds <= _READABLE
    if plain:
        features = FrameFeatures(len(names), tuple(names), kinds == {pl.Float32})
    else:
        float32 = set(map(type, map(_number_type, dtypes, names))) == {pl.Float32}
        widths = [dtype.size if isinstance(dtype, pl.Array) else None for dtype in dtypes]
        features = FrameFeatures.of(names, widths, float32)
    p = features.n_columns
    check_shape((n_rows, p))
    if len(kinds) == 1 and plain and n_rows * p <= FEW_VALUES:
        values = X.to_numpy()
        return Table(n_rows, *features, lambda start, stop: values[start:stop])
    views = _plain_views if plain else _views
    if n_rows * p <= FEW_VALUES:
        reader = ChunkReader(X, [n_rows], p, 0, views, _is_whole)
        return Table(n_rows, *features, reader)
    columns, counts = X.get_columns(), X.n_chunks("all")
    lengths = columns[counts.index(max(counts))].chunk_lengths()
    n_copied = sum(not _is_viewable(series) for series in columns)
    n_converted = features.n_converted(len(columns), n_copied)
    return Table(n_rows, *features, ChunkReader(X, lengths, p, n_converted, views, _is_whole))


def _number_type(dtype: Any, name: str) -> Any:
    """The type of a column's numbers, which may be in vectors."""
    inner = dtype.inner if isinstance(dtype, pl.Array) else dtype
    if not (inner.is_numeric() or inner in (pl.Boolean, pl.Null)):
        if isinstance(dtype, pl.List):
            raise ValueError(f"{subject(name)} holds lists: fix their length with .list.to_array")
        raise wrong_type(subject(name), dtype)
    return inner


def _is_viewable(series: Any) -> bool:
    if series.null_count():
        return False
    if type(series.dtype) in _READABLE:
        return True
    return isinstance(series.dtype, pl.Array) and all(
        _is_viewable(chunk.explode()) for chunk in series.get_chunks()
    )


def _is_whole(frame: Any) -> bool:
    return bool(max(frame.n_chunks("all")) == 1)


def _plain_views(frame: Any) -> list[Array]:
    return [series.to_numpy() for series in frame.get_columns()]


def _views(frame: Any) -> list[Array]:
    return [_numbers(series) for series in frame.get_columns()]


def _numbers(series: Any) -> Array:
    dtype = series.dtype
    if isinstance(dtype, pl.Array):
        if series.null_count():  # a null vector explodes to one null, not to a row of them
            rows = np.full((len(series), dtype.size), np.nan)
            if series.null_count() < len(series):
                rows[series.is_not_null().to_numpy()] = _numbers(series.drop_nulls())
            return rows
        return _numbers(series.explode()).reshape(-1, dtype.size)
    values: Array = (series if type(dtype) in _READABLE else series.cast(pl.Float64)).to_numpy()
    return values


def first_column(frame: Data) -> Data:
    return frame.to_series(0)


def column(series: Data, name: str) -> Column:
    if _number_type(series.dtype, name) != series.dtype:
        raise wrong_type(subject(name), series.dtype)
    return Converted(lambda rows: _numbers(series[rows]))


def labels(series: Data) -> Labels:
    dtype = series.dtype

    def read(rows: slice) -> Labels:
        piece = series.slice(rows.start, rows.stop - rows.start)
        if piece.null_count():
            refuse_missing(piece.is_null().to_numpy(), rows.start)
        if type(dtype) in _READABLE:
            return Labels(piece.to_numpy())
        if dtype in (pl.String, pl.Categorical, pl.Enum) and len(piece) > _FEW_STRINGS:
            return _numbered(piece)
        if dtype.is_numeric() or dtype.is_nested() or getattr(dtype, "time_zone", None):
            return Labels(np.fromiter(piece.to_list(), dtype=object))
        return Labels(piece.to_numpy())

    return Labels(series, read=read)


def _numbered(strings: Any) -> Labels:
    distinct = strings.unique()
    if strings.dtype == pl.String:
        numbering = pl.Enum(distinct)
        strings, distinct = strings.cast(numbering), distinct.cast(numbering)
    numbers = distinct.to_physical().to_numpy()
    categories = np.empty(int(numbers.max()) + 1, dtype=object)
    categories[numbers] = distinct.to_list()
    return Labels(strings.to_physical().to_numpy(), categories)
