"""Checks of single options."""

import numbers
from typing import Any

import numpy as np

from gda._base.typing import Floats


def is_number(value: object) -> bool:
    return type(value) in (int, float) or (
        isinstance(value, numbers.Real) and not isinstance(value, bool)
    )


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}; got {value!r}")


def check_fraction(name: str, value: Any, others: str = "") -> None:
    """`others` words what else the option may be, for the message."""
    if not is_number(value) or not 0 <= value <= 1:
        raise ValueError(f"{name} must be {others}a number from 0 to 1; got {value!r}")


def check_not_negative(name: str, value: Any) -> None:
    if not is_number(value) or not 0 <= value < np.inf:
        raise ValueError(f"{name} must be a number of at least 0; got {value!r}")


def check_count(name: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}; got {value!r}")


def check_missing(value: object) -> None:
    check_choice("missing", value, ("error", "marginalize"))


def check_nodata(value: Any) -> None:
    if value is not None and not is_number(value):
        raise ValueError(f"nodata must be a number, or None; got {value!r}")


def check_half_life(value: Any) -> None:
    if value is not None and not (is_number(value) and 0 < value < np.inf):
        raise ValueError(f"half_life must be a positive number of rows, or None; got {value!r}")


def finite_array(name: str, value: Any, n_dimensions: int) -> Floats:
    """A private, read-only float64 copy of an option."""
    try:
        array = np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a {n_dimensions}-D array of numbers: {error}") from None
    if array.ndim != n_dimensions:
        raise ValueError(f"{name} must be a {n_dimensions}-D array; its shape is {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must not contain NaN or infinity")
    array.flags.writeable = False
    return array


def check_symmetric(name: str, matrices: Floats) -> None:
    """Up to the rounding of float32, on the correlation scale."""
    deviations = np.sqrt(np.abs(np.diagonal(matrices, axis1=-2, axis2=-1)))
    if matrices.shape[-1] != matrices.shape[-2] or np.any(
        np.abs(matrices - matrices.swapaxes(-1, -2))
        > 1e-6 * deviations[..., None] * deviations[..., None, :]
    ):
        raise ValueError(f"{name} must be square and symmetric")
