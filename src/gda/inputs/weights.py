"""Sample weights."""

import numpy as np

from gda._base.typing import Array, Data, Floats
from gda.errors import BadValueError
from gda.inputs.columns import Column, array_column
from gda.inputs.containers.adapters import adapter_for

_NAME = "sample_weight"


def weight_column(sample_weight: Data, n_rows: int) -> Column | None:
    """One weight for each row, to be read in slices. Their values are checked as they are used."""
    if sample_weight is None:
        return None
    container: type = type(sample_weight)
    if adapter := adapter_for(container):
        _check_shape(getattr(sample_weight, "shape", None) or (len(sample_weight),), n_rows)
        return adapter.column(sample_weight, _NAME)
    weights = np.asanyarray(sample_weight)
    if weights.ndim == 0:
        weights = np.broadcast_to(weights, n_rows)
    _check_shape(weights.shape, n_rows)
    return array_column(weights, _NAME)


def as_weights(sample_weight: Data, n_rows: int) -> Array | None:
    """Like `weight_column`, as one array."""
    column = weight_column(sample_weight, n_rows)
    return None if column is None else column[0:n_rows]


def _check_shape(shape: tuple[int, ...], n_rows: int) -> None:
    if shape != (n_rows,):
        raise ValueError(f"{_NAME} has shape {shape}, but X has {n_rows} rows: give one per row")


def check_weights(weights: Floats, first_row: int) -> None:
    """Raise for the first weight that is negative or not finite."""
    bad = ~((weights >= 0) & (weights < np.inf))
    if bad.any():
        row = int(bad.argmax())
        raise BadValueError(
            f"sample_weight is {weights[row]}; weights must be finite and not negative",
            first_row + row,
            argument=_NAME,
        )
