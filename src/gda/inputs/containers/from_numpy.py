"""Arrays, what can be sliced like one, and lists of rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gda._base.typing import Array, Data
from gda.errors import BadValueError
from gda.inputs.columns import array_column, column_table
from gda.inputs.table import Table, check_shape, rows_per_copy
from gda.inputs.values import check_dtype, is_float32, is_readable, to_numbers


def array_table(X: Array, names: tuple[str, ...] | None = None) -> Table:
    """For a plain `ndarray`."""
    shape, dtype = X.shape, X.dtype
    if len(shape) == 2 and shape[1] and is_readable(dtype):
        return Table(*shape, names, is_float32(dtype), lambda start, stop: X[start:stop])
    if len(shape) == 1 and dtype.names:
        return _record_table(X, dtype.names)
    return sliced_table(X, names)


def _record_table(X: Array, names: tuple[str, ...]) -> Table:
    fields = [X[name] for name in names]
    for name, field in zip(names, fields, strict=True):
        if field.ndim != 1:
            raise ValueError(f"field {name!r} holds arrays: pass X[{name!r}] alone")
    columns = list(map(array_column, fields, names))
    return column_table(columns, len(X), names, all(is_float32(field.dtype) for field in fields))


def subclass_table(X: Array) -> Table:
    if not isinstance(X, np.ma.MaskedArray) or X.mask is np.ma.nomask:
        return array_table(np.asarray(X))
    if X.ndim == 1 and X.dtype.names:
        return _record_table(X, X.dtype.names)
    return sliced_table(X)


def sliced_table(X: Data, names: tuple[str, ...] | None = None) -> Table:
    """For anything with a shape and a NumPy dtype whose rows are converted or loaded in slices."""
    check_shape(X.shape)
    check_dtype("X", X.dtype)
    n_rows, n_columns = X.shape

    def read(start: int, stop: int) -> Array:
        rows = X[start : min(stop, start + rows_per_copy(n_columns))]
        return to_numbers(np.asanyarray(rows), start)

    return Table(n_rows, n_columns, names, is_float32(X.dtype), read)


def list_table(X: Sequence[Any]) -> Table:
    first = X[0] if X else ()
    shape = (len(X), len(first)) if type(first) is list else (len(X), *np.shape(first))
    check_shape(shape if X else (0,))
    n_rows, n_columns = shape
    float32 = all(isinstance(row, np.ndarray) and is_float32(row.dtype) for row in X)

    def read(start: int, stop: int) -> Array:
        rows = X[start : min(stop, start + rows_per_copy(n_columns))]
        return to_numbers(_stack(rows, start, n_columns), start)

    return Table(n_rows, n_columns, None, float32, read)


def _stack(rows: Sequence[Any], first_row: int, n_columns: int) -> Array:
    is_masked = type(rows[0]) is not list and isinstance(rows[0], np.ma.MaskedArray)
    try:
        values: Array = np.ma.array(rows) if is_masked else np.array(rows)
        if values.shape[1:] == (n_columns,) and values.dtype.kind in "fiubO":
            return values
    except ValueError:  # the rows differ in length
        pass
    # NumPy would make every value text if one is, which hides the one to blame.
    values = np.empty((len(rows), n_columns), dtype=object)
    for place, row in enumerate(rows):
        if isinstance(row, str) or not hasattr(row, "__len__") or len(row) != n_columns:
            problem = f"every row of X must hold {n_columns} numbers, as the first does"
            raise BadValueError(problem, first_row + place)
        values[place] = np.fromiter(row, dtype=object)
    return values
