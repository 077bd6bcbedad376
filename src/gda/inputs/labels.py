"""Class labels: numbering them, and giving them back in their own type."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gda import _core
from gda._base.typing import Array, Data, Indices, Mask
from gda.errors import BadValueError
from gda.inputs.classes import MISSING, check_alike, find_unfit, problem_with, unify


class Labels(NamedTuple):
    """A label for each row: `keys` themselves, or positions in `categories`.

    With `read`, `keys` is a container that only it can look into, a slice of rows at a time.
    """

    keys: Data
    categories: Array | None = None
    read: Callable[[slice], "Labels"] | None = None

    def encode(self, start: int, stop: int, n_threads: int) -> tuple[_core.Codes, Array]:
        """Number the labels of some rows. Also returns the label of each number."""
        if self.read is None:
            keys, categories = self.keys[start:stop], self.categories
        else:
            keys, categories, _ = self.read(slice(start, stop))
        codes = number(keys, n_threads)
        values = codes.distinct
        if categories is not None:
            values = categories[values]
            if len(set(values.tolist())) < len(values):  # Arrow's categories may repeat
                codes = number(values[codes.to_numpy()], n_threads)
                values = codes.distinct
        elif keys.dtype.kind not in "OT" and not values.dtype.isnative:
            values = values.astype(values.dtype.newbyteorder("="))
        if (unfit := find_unfit(values)) is not None:
            row = int(unfit[codes.to_numpy()].argmax())
            problem = str(problem_with(values[codes.to_numpy()[row]]))
            raise BadValueError(problem, start + row, argument="y")
        if keys.dtype.kind == "T":
            values = values.astype(keys.dtype)
        elif values.dtype.kind == "O":
            check_alike(values)
        return codes, values

    def positions(self, classes: Array, start: int, stop: int) -> Indices:
        """For some rows, where each label stands in `classes`."""
        codes, values = self.encode(start, stop, 1)
        classes, values = unify(classes, values)
        known = {label: place for place, label in enumerate(classes.tolist())}
        places = np.array([known.get(value, -1) for value in values.tolist()], dtype=np.intp)
        found = places[codes.to_numpy()]
        if (places < 0).any():
            row = int(found.argmin())
            label = values.tolist()[codes.to_numpy()[row]]
            problem = f"y holds {label!r}, which is not a fitted class"
            raise BadValueError(problem, start + row, argument="y")
        return found


def number(keys: Array, n_threads: int) -> _core.Codes:
    try:
        return _core.Codes(keys, n_threads)
    except TypeError as error:
        raise ValueError(
            f"Unknown label type: each row of y must be one number or string ({error})"
        ) from None


def refuse_missing(missing: Mask, first_row: int) -> None:
    if missing.any():
        raise BadValueError(MISSING, first_row + int(missing.argmax()), argument="y")


def masked_labels(keys: Array, missing: Mask, first_row: int = 0) -> Labels:
    refuse_missing(missing, first_row)
    return Labels(keys)
