"""Tables whose columns lie apart."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from gda._base.typing import Array
from gda.inputs.table import Block, Table, check_shape, rows_per_copy
from gda.inputs.values import check_dtype, is_readable, to_numbers


class Converted:
    """A column that is made into numbers a slice at a time."""

    def __init__(self, convert: Callable[[slice], Array]) -> None:
        self._convert = convert

    def __getitem__(self, rows: slice) -> Array:
        return self._convert(rows)


#: `column[start:stop]` is an array that the core reads.
Column: TypeAlias = Array | Converted


def subject(name: object) -> str:
    """How a message refers to a column."""
    return f"column {name!r}"


def array_column(values: Array, name: int | str) -> Column:
    if type(values) is np.ndarray and is_readable(values.dtype):
        return values
    check_dtype(subject(name), values.dtype)
    return Converted(lambda rows: to_numbers(values[rows], rows.start, name))


def column_table(
    columns: list[Column], n_rows: int, names: tuple[str, ...] | None, float32: bool
) -> Table:
    check_shape((n_rows, len(columns)))
    n_converted = list(map(type, columns)).count(Converted)
    most_rows = rows_per_copy(n_converted) if n_converted else n_rows

    def read(start: int, stop: int) -> Block:
        if not n_converted and stop - start == n_rows:
            return columns  # type: ignore[return-value]
        rows = slice(start, min(stop, start + most_rows))
        return [column[rows] for column in columns]

    return Table(n_rows, len(columns), names, float32, read)
