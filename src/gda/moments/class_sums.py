"""The core's sums, with the label of each class."""

import math
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from gda import _core
from gda._base.dispatch import fits_with_blas
from gda._base.locks import cached_property
from gda._base.machine import check_memory, step_size
from gda._base.typing import Array
from gda.gaussians import Covariances
from gda.inputs import LabelledRows, Schema
from gda.inputs.classes import unify
from gda.inputs.weights import check_weights
from gda.moments.forgetting import faded_weights

# The sums, the covariances, their whiteners and half as much again for a plan.
_COPIES_IN_A_FIT = 3.5
# The label codes of a block take a few megabytes.
_BLOCK_ROWS = 1 << 20
_PRODUCTS_PER_CYCLE = 16


@dataclass
class ClassSums:
    """Classes keep the slot in which they arrived, so a new one moves no other.

    The labels never change. The `core` is added to in place, by the one `Moments` that owns it,
    until it is `shared`.
    """

    structure: type[Covariances]
    schema: Schema
    labels: Array
    slots: dict[Any, int]
    core: _core.Sums
    n_rows: int = 0
    n_skipped: int = 0
    shared: bool = False

    @classmethod
    def empty(cls, structure: type[Covariances], schema: Schema, labels: Array) -> "ClassSums":
        """For distinct labels."""
        _check_size(structure, schema.n_features, len(labels))
        core = _core.Sums(structure.scatter, schema.n_features, len(labels))
        return cls(structure, schema, labels, _slots(labels), core)

    @classmethod
    def of_rows(
        cls,
        structure: type[Covariances],
        rows: LabelledRows,
        half_life: float | None,
        skip_incomplete: bool,
        n_threads: int,
    ) -> "ClassSums":
        """In one pass."""
        table, labels, weights = rows
        schema, sums, n_skipped = table.schema, None, 0
        p = structure.rows_needed(table.n_columns)
        products = table.n_columns * p // 2 + 1
        most_rows = max(256, step_size(products / _PRODUCTS_PER_CYCLE, n_threads))
        for start, stop, block in table.blocks(min(_BLOCK_ROWS, most_rows)):
            codes, values = labels.encode(start, stop, n_threads)
            # Labels of these types differ if their bytes do, so the first block needs no matching.
            if sums is None and values.dtype.kind in "iuUS":
                sums, slots = cls.empty(structure, schema, values), list(range(len(values)))
            else:
                sums, slots = (sums or cls.empty(structure, schema, _NO_LABELS)).including(values)
            some = faded_weights(weights, half_life, start, stop, table.n_rows)
            skipped = sums.core.accumulate(
                block, codes, slots, some, skip_incomplete, fits_with_blas(p), n_threads
            )
            if skipped is None:
                _explain_failure(rows, start, stop, skip_incomplete)
            n_skipped += skipped
        sums = sums or cls.empty(structure, schema, _NO_LABELS)
        sums.n_rows, sums.n_skipped = table.n_rows, n_skipped
        return sums

    @cached_property
    def order(self) -> list[int]:
        """The slots, by increasing label."""
        slots: list[int] = self.labels.argsort().tolist()
        return slots

    def including(self, labels: Array) -> tuple["ClassSums", list[int]]:
        """Sums that may be added to and have these classes too, and the slot of each."""
        merged, slots = self.labels, self.slots
        if labels.dtype != merged.dtype or labels.dtype.kind == "O":
            merged, labels = unify(merged, labels)
            if merged.dtype != self.labels.dtype:  # a date's key depends on its unit
                slots = _slots(merged)
        values = labels.tolist()
        new = {value: place for place, value in enumerate(values) if value not in slots}
        if new:
            merged = np.concatenate([merged, labels[list(new.values())]])
            slots = slots | {value: slot for slot, value in enumerate(new, len(slots))}
            _check_size(self.structure, self.schema.n_features, len(slots))
        core = self.core
        if len(slots) > core.capacity:  # with room to spare, so that growing is cheap on average
            core = core.resized(len(self.slots), max(len(slots), core.capacity * 3 // 2))
        elif self.shared:
            core = core.resized(len(self.slots), core.capacity)
        counted = self.n_rows, self.n_skipped
        sums = ClassSums(self.structure, self.schema, merged, slots, core, *counted)
        return sums, [slots[value] for value in values]


_NO_LABELS = np.empty(0, np.int64)


def _slots(labels: Array) -> dict[Any, int]:
    return {label: slot for slot, label in enumerate(labels.tolist())}


def _check_size(structure: type[Covariances], p: int, K: int) -> None:
    n_bytes = _COPIES_IN_A_FIT * 8 * (p + 8) * (math.prod(structure.shape(K, p)) / p + 3 * K)
    if n_bytes >= 1 << 26:
        id_column = " With so many classes, check that the label is not an id column." * (K > 1000)
        what = f"A fit of {K:,} classes and {p:,} features"
        check_memory(n_bytes, what, structure.if_too_large + id_column)


def _explain_failure(rows: LabelledRows, start: int, stop: int, allow_nan: bool) -> NoReturn:
    """The core only notices that a block's sums are not finite. Find the value to blame."""
    table, _, weights = rows
    if weights is not None:
        check_weights(weights[start:stop].astype(np.float64), start)
    largest = np.zeros(table.n_columns)
    for first, last, values in table.arrays(start, stop):
        table.check_finite(values, range(first, last), allow_nan)
        largest = np.fmax(largest, np.fmax.reduce(np.abs(values)))
    column = table.schema.column(int(largest.argmax()))
    raise ValueError(
        f"column {column!r} reaches {largest.max():.3g}, and its weighted squares overflow "
        "float64: rescale X or sample_weight"
    )
