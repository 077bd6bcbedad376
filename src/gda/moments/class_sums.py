"""The core's sums, with the label of each class."""

import math
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from gda import _core
from gda._base.dispatch import fits_with_blas
from gda._base.locks import cached_property
from gda._base.machine import check_memory, step_size
from gda._base.typing import Array, Floats, Indices, Mask
from gda.errors import Message, Option
from gda.gaussians import Covariances
from gda.gaussians.cholesky import reciprocal
from gda.inputs import Block, LabelledRows, Schema, take_rows
from gda.inputs.classes import unify
from gda.inputs.table import rows_per_copy
from gda.inputs.weights import check_weights
from gda.moments.cell_sums import CellSums
from gda.moments.forgetting import faded_weights
from gda.moments.statistics import Statistics
from gda.saving import archive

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
    #: Of the incomplete rows, where the structure can use them.
    cells: CellSums | None = None
    #: The slots of the classes that rows were skipped of.
    thinned: frozenset[int] = frozenset()
    #: No value in them is larger.
    largest: float = math.inf
    blank: Mask | None = None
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
        products = table.n_columns * (p + 1) // 2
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
            if skipped:
                n_skipped += sums._take_incomplete(
                    block, np.take(slots, codes.to_numpy()), some, start
                )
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
        cells = self.cells
        if new and cells is not None:
            cells = cells.moved(range(len(self.slots)), len(slots))
        rest = self.n_rows, self.n_skipped, cells, self.thinned, self.largest, self.blank
        sums = ClassSums(self.structure, self.schema, merged, slots, core, *rest)
        return sums, [slots[value] for value in values]

    def _take_incomplete(
        self, block: Block, slots: Indices, weights: Floats | None, first_row: int
    ) -> int:
        """Take the rows of a block that the core has left out. Returns how many are skipped."""
        n_skipped, step = 0, rows_per_copy(8 * self.schema.n_features)
        weights = np.ones(len(slots)) if weights is None else weights
        check_weights(weights, first_row)
        for some in (slice(start, start + step) for start in range(0, len(slots), step)):
            rows = take_rows(block, some)
            picks = np.flatnonzero(np.isnan(rows).any(axis=1))
            own, shares = slots[some][picks], weights[some][picks]
            if not self.structure.fits_columns_apart:
                self.thinned |= frozenset(np.unique(own[shares > 0]).tolist())
                n_skipped += len(picks)
            elif len(picks):
                cells = CellSums.of_rows(rows[picks], own, shares, len(self.labels))
                self.cells = cells if self.cells is None else self.cells.joined(cells)
        return n_skipped

    def take_in(self, added: "ClassSums", slots: list[int], left: float) -> None:
        """All of a merge but the core's. `left` is the share of the weight so far that stays."""
        self.n_rows += added.n_rows
        self.n_skipped += added.n_skipped
        self.blank = None if self.blank is None or added.blank is None else self.blank & added.blank
        self.largest = max(self.largest, added.largest)
        if added.thinned:
            self.thinned |= {slots[slot] for slot in added.thinned}
        if self.cells is not None:
            self.cells = self.cells.faded(left)
        if added.cells is not None:
            cells = added.cells.moved(slots, len(self.labels))
            self.cells = cells if self.cells is None else self.cells.joined(cells)

    def _with_cells(self, slots: list[int]) -> CellSums:
        assert self.cells is not None
        core = self.core
        complete = CellSums.of_complete(
            core.weights[slots], core.means[slots, 0], core.variances(slots)
        )
        return complete.joined(CellSums(*(array[slots] for array in self.cells)))

    def counts(self) -> Floats:
        """In the order of the labels."""
        counts = self.core.weights[:, 0].take(self.order)
        return counts if self.cells is None else counts + self.cells.weights[self.order, -1]

    def statistics(self) -> Statistics:
        core, order, n_rows = self.core, self.order, self.n_rows - self.n_skipped
        if self.cells is None:
            counts, squares = core.weights.take(order, axis=0).T.copy()
            means, scatter = core.means[:, 0].take(order, axis=0), core.export_scatter(order)
            observed, blank = None, self.blank
        else:
            cells = self._with_cells(order)
            counts, squares = cells.weights[:, -1], cells.squared_weights[:, -1]
            *by_column, means, scatter = (array[:, :-1].copy() for array in cells)
            observed = by_column[0], by_column[1]
            blank = np.square(observed[0].sum(axis=0)) <= observed[1].sum(axis=0)
        numbers = counts, squares, means, self.structure(scatter)
        return Statistics(self.labels[order], *numbers, self.schema, n_rows, observed, blank)

    def extremes(self, slots: list[int]) -> Floats:
        """(2, p): bounds on the usual size of a value in these classes, and on the size of any."""
        bounds = self.core.extremes(slots)
        if self.cells is not None:
            _, means, deviations = self.means_and_deviations(slots)
            bounds[0], bounds[1] = (
                0,
                (np.abs(means) + np.sqrt(self.n_rows) * deviations).max(axis=0, initial=0),
            )
        return bounds

    def means_and_deviations(self, slots: list[int]) -> tuple[Mask, Floats, Floats]:
        """After whether a class has any weight: three arrays that broadcast to (slots, p)."""
        if self.cells is not None:
            weights, _, means, scatter = (array[:, :-1] for array in self._with_cells(slots))
            return weights > 0, means, np.sqrt(scatter * reciprocal(weights))
        weights, scatter = self.core.weights[slots, :1], self.core.variances(slots)
        behind = self.structure.by_covariance(np.minimum(self.core.weights[:, :1], 1e300), slots)
        return weights > 0, self.core.means[slots, 0], np.sqrt(scatter * reciprocal(behind))

    def to_state(self) -> archive.State:
        """In the order of the labels. The incomplete rows stay apart."""
        order, scatter = self.order, self.structure(self.core.export_scatter(self.order))
        return {
            "n_features": self.schema.n_features,
            "feature_names": self.schema.names,
            "n_rows": self.n_rows,
            "n_skipped": self.n_skipped,
            "classes": self.labels[order],
            "weights": self.core.weights[order],
            "means": self.core.means[order],
            "scatter": scatter.as_seen(scatter.values),
            "cells": None if self.cells is None else np.array(self.cells)[:, order],
            "blank": self.blank,
            "thinned": np.isin(order, list(self.thinned)),
        }

    @classmethod
    def from_state(cls, structure: type[Covariances], saved: archive.Fields) -> "ClassSums":
        labels, p = saved.labels("classes"), saved.count("n_features")
        K, schema = len(labels), Schema(p, saved.names("feature_names", p))
        scatter = saved.floats("scatter", structure.shape(K, p))
        sums = cls.empty(structure, schema, labels)
        sums.core.import_scatter(scatter)
        sums.core.weights[:] = saved.floats("weights", (K, 2), finite=False)
        sums.core.means[:] = saved.floats("means", (K, 2, p))
        sums.n_rows, sums.n_skipped = saved.count("n_rows"), saved.count("n_skipped")
        if saved.version > 1:
            sums.thinned = frozenset(
                np.flatnonzero(saved.array("thinned", np.bool_, (K,))).tolist()
            )
            if saved["blank"] is not None:
                sums.blank = saved.array("blank", np.bool_, (p,))
            if saved["cells"] is not None and structure.fits_columns_apart:
                sums.cells = CellSums(*saved.floats("cells", (4, K, p + 1)))
        return sums

    @classmethod
    def from_statistics(cls, sample: Statistics) -> "ClassSums":
        sums = cls.empty(type(sample.scatter), sample.schema, sample.classes)
        sums.core.import_scatter(sample.scatter.values)
        sums.core.weights[:] = np.c_[sample.counts, sample.squared_weights]
        sums.core.means[:, 0], sums.n_rows, sums.blank = sample.means, sample.n_rows, sample.blank
        return sums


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
    fault = (
        f"column {column!r} reaches {largest.max():.3g}, and its weighted squares overflow "
        "float64: rescale X or sample_weight, or name a fill value with "
    )
    raise ValueError(Message(fault, Option("nodata")))
