"""Which labels can name classes, and one type that holds two sets of them exactly."""

from datetime import date, timedelta
from typing import Any, NoReturn

import numpy as np

from gda._base.typing import Array, Mask
from gda.inputs.values import is_missing, is_real

MISSING = "the label is missing (y contains NaN, None or null); drop the row or label it"

_FAMILIES: dict[str, Any] = {
    "strings": str,
    "bytes": bytes,
    "dates": date | np.datetime64,
    "durations": timedelta | np.timedelta64,
}


def _family(label: Any) -> str:
    """Labels of different families are never the same class, nor classes of one model."""
    if is_real(type(label)):
        return "numbers"
    found = (name for name, types in _FAMILIES.items() if isinstance(label, types))
    return next(found, f"{type(label).__name__} objects")


def problem_with(label: Any) -> str | None:
    if is_missing(label):
        return MISSING
    if is_real(type(label)) and (abs(label) == np.inf or label != int(label)):
        return f"Unknown label type: continuous. y holds {label}, but labels must name classes"
    if isinstance(label, tuple | frozenset | complex):
        return f"Unknown label type: y holds {label!r}, but a row has one number or string"
    return None


def find_unfit(labels: Array) -> Mask | None:
    """Which of these labels have a problem; None if none has."""
    kind = labels.dtype.kind
    if kind in "iubUS":
        return None
    if kind == "f":
        unfit = ~np.isfinite(labels) | (np.floor(labels) != labels)
    elif kind in "mM":
        unfit = np.isnat(labels)
    elif set(map(type, labels)) <= {str, int, bool}:
        return None
    else:
        unfit = np.array([problem_with(label) is not None for label in labels])
    return unfit if unfit.any() else None


def _refuse_mixture(one: Any, other: Any) -> NoReturn:
    families = _family(one), _family(other)
    what = " and ".join(families) if families[0] != families[1] else f"kinds of {families[0]}"
    one, other = (v.item() if isinstance(v, np.number | np.character) else v for v in (one, other))
    raise ValueError(
        f"the labels mix {what}, such as {one!r} and {other!r}: convert them all to one type"
    )


def check_alike(labels: Array) -> None:
    """Python objects must be of one family, and have an order."""
    examples = dict(zip(map(type, labels), labels, strict=True))
    if examples.keys() <= {str}:
        return
    for label in examples.values():
        if _family(label) != _family(labels[0]):
            _refuse_mixture(labels[0], label)
    try:
        sorted(labels)
    except TypeError as error:
        raise ValueError(
            f"Unknown label type: the labels cannot be sorted ({error}); use numbers or strings"
        ) from None


def exactly_as(dtype: Any, values: list[Any]) -> Array | None:
    """Python's values as an array of this type, unless that changes one."""
    try:
        with np.errstate(all="ignore"):
            array = np.array(values, dtype=object).astype(dtype)
    except (OverflowError, TypeError, ValueError):
        return None
    return array if array.tolist() == values else None


def _exact(preferred: np.dtype[Any], values: list[Any]) -> Array:
    """In the first type that changes no value: the preferred one, 64-bit integers or objects."""
    integers = (np.int64, np.uint64) if preferred.kind in "fiu" else ()
    if preferred.kind == "f" and not any(isinstance(value, float) for value in values):
        preferred = np.dtype(np.int64)  # NumPy makes floats of signed and unsigned integers
    held = (exactly_as(dtype, values) for dtype in (preferred, *integers))
    return next((array for array in held if array is not None), np.array(values, dtype=object))


def natural_array(labels: Array) -> Array:
    """Labels from a list, in the type that NumPy would give them if that loses nothing."""
    builtin = (int, float, bool, str, bytes)
    if not all(type(label) in builtin or isinstance(label, np.generic) for label in labels):
        return labels
    if not len(labels):
        return np.empty(0, np.int64)
    if len(set(map(_family, labels))) > 1 or any(map(problem_with, labels)):
        return labels
    guess = np.array(labels.tolist())
    if guess.dtype.kind in "iubmM":
        return guess
    return _exact(guess.dtype, [v.item() if isinstance(v, np.generic) else v for v in labels])


def unify(known: Array, new: Array) -> tuple[Array, Array]:
    """Both sets of labels in one type, in which they are equal only if they were before."""
    if not len(new):
        return known, known[:0]
    if not len(known):
        return new[:0], new
    if _family(known[0]) != _family(new[0]):
        _refuse_mixture(known[0], new[0])
    kinds = {known.dtype.kind, new.dtype.kind}
    if "O" in kinds:
        both = np.concatenate([_objects(known), _objects(new)])
        check_alike(both)
    elif kinds <= set("fiub"):
        both = _exact(np.result_type(known, new), known.tolist() + new.tolist())
    else:
        both = np.concatenate([known, new])
        for before, after in ((known, both[: len(known)]), (new, both[len(known) :])):
            if kinds <= set("mM") and (after.astype(before.dtype) != before).any():
                _refuse_mixture(known[0], new[0])  # the finer unit cannot reach so far
    return both[: len(known)], both[len(known) :]


def _objects(labels: Array) -> Array:
    objects = labels.astype(object)
    if labels.dtype.kind in "mM" and isinstance(objects[0], int):  # Python has no nanoseconds
        raise ValueError(f"the labels mix {labels.dtype} and Python objects: convert them to one")
    return objects
