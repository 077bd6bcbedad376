"""An X that holds several problems along a third axis, and errors that say which is meant."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from gda._base.grouping import scattered
from gda._base.typing import Array, Data, Floats, Indices
from gda.errors import BadValueError, Message, message_of
from gda.inputs import Block, Schema, Table, as_table


def has_slices(X: Data) -> bool:
    if isinstance(X, list | tuple):
        return bool(len(X)) and np.ndim(X[0]) == 2
    return len(getattr(X, "shape", ())) == 3


def as_slices(X: Data) -> Array:
    """(n, p, T) numbers, in place if they are an array of such."""
    array = np.asanyarray(X)
    if not array.shape[2]:
        raise ValueError(f"X has shape {array.shape}, and so no slice along its last axis")
    first = as_table(array[:, :, 0])  # which checks the type
    if np.ma.is_masked(array):
        return np.ma.filled(array.astype(np.float64), np.nan)
    is_readable = array.dtype.kind in "biuf" and array.itemsize <= 8 and first.n_rows
    return np.asarray(array, None if is_readable else np.float64)


def with_gaps(values: Array, nodata: float | None) -> Array:
    """With NaN for that value. A copy, if there is one."""
    if nodata is None:
        return values
    table = as_table(values.reshape(len(values), -1)).without(nodata)
    return table.take(np.arange(len(values))).reshape(values.shape)


def selected(table: Table, columns: Indices | slice | None) -> Table:
    """Some of the columns, read in place."""
    if columns is None:
        return table
    picks = range(table.n_columns)[columns] if isinstance(columns, slice) else columns.tolist()

    def read(start: int, stop: int) -> Block:
        block = table.read(start, stop)
        if isinstance(block, list):
            return [block[j] for j in picks]
        return block[:, columns] if isinstance(columns, slice) else [block[:, j] for j in picks]

    names = table.names and tuple(table.names[j] for j in picks)
    return table._replace(n_columns=len(picks), names=names, read=read)


def column_sets(sets: Data, schema: Schema, noun: str) -> list[Indices]:
    found, by_name = [], schema.by_name()
    for columns in sets:
        try:
            found.append(schema.positions(columns, by_name))
        except ValueError as error:
            raise ValueError(f"{noun} {len(found)}: {error}") from None
    return found


def origin_of(rows: Array, picks: Indices) -> Floats:
    """(..., 1, p): near the mean of some rows, and exactly the value of a constant column."""
    few, first = rows[..., scattered(picks, 16), :], rows[..., picks[:1], :]
    with np.errstate(all="ignore"):  # what is not finite is found in the sums
        origin: Floats = first + np.subtract(few, first, dtype=np.float64).mean(-2, keepdims=True)
    return origin


@contextmanager
def naming(
    model: str, rows: Indices | range | None = None, columns: Indices | None = None
) -> Iterator[None]:
    """Let errors name the model, and the place in X of those `rows` and `columns` of it."""
    try:
        yield
    except BadValueError as error:
        error.model = model or error.model
        if rows is not None:
            error.row = int(rows[error.row])
        if columns is not None and isinstance(error.column, int):
            error.column = int(columns[error.column])
        raise
    except ValueError as error:
        if not model:
            raise
        among = "" if columns is None else " (numbered among its own columns)"
        about = among * ("column" in str(error))
        raise ValueError(Message(f"{model}{about}: ", message_of(error))) from None
