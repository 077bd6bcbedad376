"""Positions of rows, sorted into groups and cut into batches."""

import numpy as np

from gda._base.typing import Array, Indices


def split_by(keys: Array) -> list[Indices]:
    """The positions of each distinct integer, in order."""
    if not len(keys):
        return []
    keys = keys - keys.min()
    order = keys.astype(np.min_scalar_type(keys.max())).argsort(kind="stable")  # by radix if short
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)


def batches(rows: Indices, most: int) -> list[Indices]:
    """Even parts of up to `most` positions each. `rows` is not empty."""
    return np.array_split(rows, -(-len(rows) // max(most, 1)))


def scattered(places: Indices, most: int) -> Indices:
    """No more than so many of them, at uneven steps so that no period in the rows can bias them."""
    if len(places) <= most:
        return places
    return places[(np.arange(most) * np.euler_gamma % 1 * len(places)).astype(np.intp)]
