"""Which values are numbers, and how those that the core cannot read become floats."""

import numbers
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from gda._base.typing import Array, Floats
from gda.errors import BadValueError

_NOT_NUMBERS = (str, bytes, date, time, timedelta, np.datetime64, np.timedelta64, numbers.Complex)
_WAY_OUT = "convert strings, dates and categories to numbers, or leave them out"


def is_readable(dtype: np.dtype[Any]) -> bool:
    """Whether the core reads this type in place."""
    return dtype.kind in "fiub" and dtype.isnative and dtype.itemsize <= 8


def is_float32(dtype: np.dtype[Any]) -> bool:
    return dtype.char == "f"


def is_real(kind: type) -> bool:
    return kind is not np.timedelta64 and issubclass(kind, numbers.Real | Decimal | np.bool_)


def is_missing(value: object) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA is neither equal nor unequal to itself
        return True


def wrong_type(subject: str, dtype: object) -> ValueError:
    return ValueError(f"{subject} must hold numbers, but its type is {dtype}: {_WAY_OUT}")


def check_dtype(subject: str, dtype: np.dtype[Any]) -> None:
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {subject} must hold real numbers")
    if dtype.kind not in "fiubO":
        raise wrong_type(subject, dtype)


def to_numbers(values: Array, first_row: int, column: int | str | None = None) -> Array:
    """Some rows, or part of one `column`, as the core reads them. What is masked becomes NaN."""
    if type(values) is not np.ndarray:
        plain = np.asarray(values)
        if isinstance(values, np.ma.MaskedArray) and values.mask.any():
            plain = np.where(values.mask, np.nan, plain)
        values = plain
    if is_readable(values.dtype):
        return values
    if values.dtype.kind != "O" or all(map(is_real, set(map(type, values.flat)) - {type(None)})):
        try:
            with np.errstate(over="ignore"):
                return values.astype(np.float64)
        except OverflowError:
            pass
    return _one_by_one(values, first_row, column)


def _one_by_one(values: Array, first_row: int, column: int | str | None) -> Floats:
    floats = np.empty(values.shape)
    for index, value in np.ndenumerate(values):
        row, place = first_row + index[0], index[1] if values.ndim == 2 else column
        if not isinstance(value, np.ndarray) and is_missing(value):
            floats[index] = np.nan
        elif isinstance(value, _NOT_NUMBERS) and not is_real(type(value)):
            raise BadValueError(f"{value!r:.60} is not a real number; {_WAY_OUT}", row, place)
        else:
            try:
                floats[index] = float(value)
            except OverflowError:
                raise BadValueError("the number overflows float64; rescale", row, place) from None
            except TypeError as error:
                raise TypeError(str(BadValueError(str(error), row, place))) from None
    return floats
