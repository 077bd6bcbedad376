"""Many states of one form as one state, so that a file has a few arrays and not thousands."""

from typing import Any

import numpy as np


def stacked(values: list[Any]) -> dict[str, Any]:
    """As "fields" by name, a "stack" of arrays, one value for "all", or a list of "each"."""
    first = values[0]
    if all(isinstance(value, dict) and value.keys() == first.keys() for value in values):
        return {"fields": {name: stacked([value[name] for value in values]) for name in first}}
    if all(_is_same(value, first) for value in values):
        return {"all": first}
    forms = {(v.dtype, v.shape) if isinstance(v, np.ndarray) else None for v in values}
    if len(forms) == 1 and None not in forms and first.ndim and not first.dtype.hasobject:
        return {"stack": np.array(values)}
    return {"each": values}


def _is_same(value: Any, other: Any) -> bool:
    if type(value) is not type(other) or isinstance(value, list | dict):
        return value is other
    if isinstance(value, np.ndarray):
        return value.dtype == other.dtype and np.array_equal(value, other)
    return bool(value == other)


def one_of(state: dict[str, Any], place: int) -> Any:
    ((form, values),) = state.items()
    if form == "fields":
        return {name: one_of(each, place) for name, each in values.items()}
    return values if form == "all" else values[place]
