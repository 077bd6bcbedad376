"""pandas frames and series.

The public way to a column costs as much as scoring a thousand rows, so this reads the arrays
behind a frame through three private names that pandas has kept since 1.1.
"""

from typing import Any

import numpy as np
import pandas as pd

from gda._base.typing import Array, Data
from gda.inputs.columns import Column, Converted, array_column, column_table, subject
from gda.inputs.containers.from_numpy import array_table
from gda.inputs.labels import Labels, masked_labels
from gda.inputs.schema import feature_names
from gda.inputs.table import Table, check_shape
from gda.inputs.values import is_readable, to_numbers, wrong_type

_NULLABLE = (pd.arrays.FloatingArray, pd.arrays.IntegerArray, pd.arrays.BooleanArray)


def table(X: Data) -> Table:
    if not isinstance(X, pd.DataFrame):
        check_shape(np.shape(X))
    titles = X.columns.tolist()
    names = feature_names(titles)
    blocks = [block.values for block in X._mgr.blocks]
    if len(blocks) == 1 and type(blocks[0]) is np.ndarray and is_readable(blocks[0].dtype):
        return array_table(X.to_numpy(), names)
    arrays = list(X._iter_column_arrays())
    containers, dtypes = set(map(type, blocks)), {block.dtype for block in blocks}
    float32 = all(map(_is_float32, dtypes))
    if containers == {np.ndarray} and all(map(is_readable, dtypes)):
        return column_table(arrays, len(X), names, float32)
    if containers == {pd.arrays.ArrowExtensionArray}:
        from gda.inputs.containers import from_arrow

        found = from_arrow.table_of([array.__arrow_array__() for array in arrays], titles)
        return found if names else found._replace(names=None)
    return column_table(list(map(_column, arrays, titles)), len(X), names, float32)


def _is_float32(dtype: Any) -> bool:
    stored = getattr(dtype, "numpy_dtype", dtype)
    return getattr(stored, "type", None) is np.float32


def first_column(frame: Data) -> Data:
    return frame.iloc[:, 0]


def _array_of(series: Data) -> Any:
    if isinstance(series.dtype, np.dtype):
        return series.to_numpy()
    return getattr(series, "array", series)


def column(series: Data, name: str) -> Column:
    return _column(_array_of(series), name)


def _column(values: Any, name: Any) -> Column:
    if isinstance(values, np.ndarray):
        return array_column(values, name)
    if isinstance(values, _NULLABLE):
        data, mask = values._data, values._mask
        if not mask.any():
            return np.asarray(data)
        return Converted(lambda rows: np.where(mask[rows], np.nan, data[rows]))
    if isinstance(values.dtype, pd.ArrowDtype):
        from gda.inputs.containers import from_arrow

        return from_arrow.column(values.__arrow_array__(), name)
    if isinstance(values, pd.arrays.SparseArray) and values.dtype.kind in "fiub":
        return _sparse_column(values)
    if isinstance(values, pd.Categorical) and values.categories.dtype.kind in "fiub":
        # The code of a missing value is -1.
        numbers, codes = np.append(np.asarray(values.categories, np.float64), np.nan), values.codes
        return Converted(lambda rows: numbers[codes[rows]])
    raise wrong_type(subject(name), values.dtype)


def _sparse_column(values: Any) -> Converted:
    places, stored = values.sp_index.to_int_index().indices, values.sp_values
    fill = to_numbers(np.array([values.fill_value], dtype=object), 0)[0]

    def convert(rows: slice) -> Array:
        start, stop, _ = rows.indices(len(values))
        first, last = places.searchsorted(np.array([start, stop], places.dtype))
        dense = np.full(stop - start, fill)
        dense[places[first:last] - start] = stored[first:last]
        return dense

    return Converted(convert)


def labels(series: Data) -> Labels:
    values = _array_of(series)
    if isinstance(values, np.ndarray | pd.arrays.NumpyExtensionArray):
        return Labels(np.asarray(values))
    if isinstance(values, _NULLABLE):
        return masked_labels(values._data, values._mask)
    if isinstance(values, pd.arrays.ArrowExtensionArray):
        from gda.inputs.containers import from_arrow

        return from_arrow.labels(values.__arrow_array__())
    categories = np.asarray(values.categories) if isinstance(values, pd.Categorical) else None

    def read(rows: slice) -> Labels:
        if categories is None:
            codes, distinct = values[rows].factorize()
        else:
            codes, distinct = values.codes[rows], categories
        return masked_labels(codes, codes < 0, rows.start)._replace(categories=np.asarray(distinct))

    return Labels(values, read=read)
