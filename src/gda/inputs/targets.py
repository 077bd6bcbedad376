"""Any y as labels."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from gda._base.typing import Array, Data
from gda.errors import warn
from gda.inputs.classes import natural_array
from gda.inputs.containers.adapters import adapter_for
from gda.inputs.features import is_sparse
from gda.inputs.labels import Labels, number, refuse_missing


def as_labels(y: Data, n_rows: int | None) -> Labels:
    """Wrap y, which must have `n_rows` labels if that is given."""
    labels = Labels(y) if type(y) is np.ndarray and y.ndim == 1 else _wrap(y)
    if labels.read is None and labels.keys.dtype.kind in "cV":
        what = (
            "Complex data not supported" if labels.keys.dtype.kind == "c" else "Unknown label type"
        )
        raise ValueError(f"{what}: y must hold numbers or strings, not {labels.keys.dtype}")
    if n_rows is not None and len(labels.keys) != n_rows:
        raise ValueError(
            f"X has {n_rows} rows but y has {len(labels.keys)}: inconsistent numbers of samples"
        )
    return labels


def distinct_labels(classes: Data, count: int) -> Array:
    """A label for each of so many means, in the order given."""
    codes, values = as_labels(classes, None).encode(0, count + 1, 1)
    if len(values) != count or len(codes.to_numpy()) != count:
        raise ValueError(f"classes must hold {count} distinct labels, one for each mean")
    ordered: Array = values[codes.to_numpy()]
    return ordered


def _wrap(y: Data) -> Labels:
    if y is None:
        raise ValueError("fitting requires y to be passed, but the target y is None")
    if isinstance(y, Labels):
        return y
    container: type = type(y)
    if hasattr(container, "__len__") and (adapter := adapter_for(container)):
        is_frame = _is_column_vector(getattr(y, "shape", (0,)))
        return adapter.labels(adapter.first_column(y) if is_frame else y)
    if isinstance(y, list | tuple | range):
        if y and isinstance(y[0], list | tuple | np.ndarray) and np.ndim(y[0]):
            rows = np.array(y, dtype=object)
            y = rows[:, 0].tolist() if _is_column_vector(rows.shape) else y
        return _list_labels(y)
    if is_sparse(y):
        raise ValueError("y is sparse, but should be a 1d array with one label for each row")
    values = np.asanyarray(y)
    if values.ndim == 0:
        raise ValueError(f"y should be a 1d array of labels, got {container.__name__} instead")
    _is_column_vector(values.shape)
    if type(values) is not np.ndarray and np.ma.is_masked(values):
        refuse_missing(np.ma.getmaskarray(values), 0)
    return Labels(np.asarray(values).reshape(-1))


def _is_column_vector(shape: tuple[int, ...]) -> bool:
    """Warns of a single column, and refuses more."""
    if len(shape) == 1:
        return False
    if shape[1:] != (1,):
        raise ValueError(f"y should be a 1d array, got an array of shape {shape} instead")
    # scikit-learn's users filter its own class of warning; nobody else should pay for its import.
    category = getattr(sys.modules.get("sklearn.exceptions"), "DataConversionWarning", UserWarning)
    warn("A column-vector y was passed when a 1d array was expected: use shape (n,)", category)
    return True


def _list_labels(y: Sequence[Any]) -> Labels:
    """NumPy alone would turn 1 and NaN among strings into "1" and "nan"."""

    def read(rows: slice) -> Labels:
        codes = number(np.fromiter(y[rows], dtype=object), 1)
        return Labels(codes.to_numpy(), natural_array(codes.distinct))

    return Labels(y, read=read)
