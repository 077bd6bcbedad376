"""The columns that a fit saw, and the check that later input has the same."""

import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gda._base.typing import Indices
from gda.errors import listing, warn


def feature_names(columns: list[Any]) -> tuple[str, ...] | None:
    """The names of a frame's columns, which count only if they are strings."""
    types = set(map(type, columns))
    if types == {str}:
        return tuple(columns)
    are_text = [issubclass(kind, str) for kind in types]
    if not any(are_text):
        return None
    if all(are_text):
        return tuple(map(str, columns))
    raise TypeError(
        "Feature names are only supported if all input features have string names, but X's are "
        f"of types {sorted(kind.__name__ for kind in types)}: use X.columns = X.columns.astype(str)"
    )


def _bullets(heading: str, names: set[str]) -> str:
    shown = [*sorted(names)[:5], *["..."] * (len(names) > 5)]
    return f"{heading}:\n" + "".join(f"- {name}\n" for name in shown) if names else ""


class Schema(NamedTuple):
    n_features: int
    names: tuple[str, ...] | None

    def column(self, index: int) -> int | str:
        """How a message refers to a column."""
        return self.names[index] if self.names else int(index)

    def by_name(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names or ())}

    def positions(self, columns: Any, by_name: dict[str, int] | None = None) -> Indices:
        """Of columns that are given by name or position, as a slice, or as a mask."""
        p = self.n_features
        if isinstance(columns, np.ndarray) and columns.dtype.kind in "iu":
            columns = columns.tolist()
        if type(columns) is list and set(map(type, columns)) == {int}:  # a searchlight has many
            is_plain = min(columns) >= 0 and max(columns) < p and len({*columns}) == len(columns)
            if is_plain:
                return np.array(columns, np.intp)
        if isinstance(columns, slice):
            columns = range(p)[columns]
        chosen: list[Any] = (
            [columns] if isinstance(columns, str | numbers.Integral) else list(columns)
        )
        if chosen and all(isinstance(each, bool | np.bool_) for each in chosen):
            if len(chosen) != p:
                raise ValueError(f"a mask of columns needs {p} entries; it has {len(chosen)}")
            chosen = np.flatnonzero(chosen).tolist()
        by_name, found = by_name or self.by_name(), []
        for each in chosen:
            if isinstance(each, numbers.Integral) and -p <= int(each) < p:
                found.append(int(each) % p)
            elif isinstance(each, str) and each in by_name:
                found.append(by_name[each])
            else:
                names = f", named {listing(self.names)}" if self.names else ", and have no names"
                raise ValueError(f"there is no column {each!r}: they are 0 to {p - 1}{names}")
        if not found or len(set(found)) < len(found):
            raise ValueError(f"choose one or more columns, each once; got {listing(chosen)}")
        return np.array(found, np.intp)

    def stand_ins(self, chosen: list[Any], key: Callable[[str], str] = str) -> list[Any]:
        """The columns for the features, in order, of those that a user has chosen.

        Other names stand in by position, and the features' own keep their places. Names match
        if their `key` does.
        """
        names = list(self.names or ())
        given, own = [key(str(column)) for column in chosen], list(map(key, names))
        if sorted(given) == sorted(own):
            return names
        if not set(own).isdisjoint(a for a, b in zip(given, own, strict=False) if a != b):
            raise ValueError(
                f"features must match the model's, in order: {listing(names)}; "
                f"got {listing(chosen)}"
            )
        return chosen

    def check(self, given: "Schema", owner: str) -> None:
        """The rules and phrases are scikit-learn's, whose conformance checks match on them."""
        if self.names != given.names:
            self._check_names(given.names, owner)
        if given.n_features != self.n_features:
            raise ValueError(
                f"X has {given.n_features} features, but {owner} is expecting "
                f"{self.n_features} features as input."
            )

    def _check_names(self, names: tuple[str, ...] | None, owner: str) -> None:
        if self.names is None:
            warn(f"X has feature names, but {owner} was fitted without feature names")
        elif names is None:
            warn(f"X does not have valid feature names, but {owner} was fitted with feature names")
        else:
            fitted, given = set(self.names), set(names)
            details = _bullets("Feature names unseen at fit time", given - fitted) + _bullets(
                "Feature names seen at fit time, yet now missing", fitted - given
            )
            raise ValueError(
                "The feature names should match those that were passed during fit.\n"
                + (details or "Feature names must be in the same order as they were in fit.\n")
            )
