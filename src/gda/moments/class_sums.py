"""The core's sums, with the label of each class."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from gda import _core
from gda._base.dispatch import sums_with_blas
from gda._base.locks import cached_property
from gda._base.machine import check_memory
from gda._base.typing import Array, Floats, Indices, Mask
from gda.gaussians import LOW_RANK, Covariances, DiagonalCovariances
from gda.gaussians.cholesky import reciprocal
from gda.gaussians.terms import Rows
from gda.inputs import Schema
from gda.inputs.classes import unify
from gda.moments.arrays import SumsArrays
from gda.moments.cell_sums import CellSums
from gda.moments.peaks import without_traces
from gda.moments.scatter_rows import ScatterRows, suits_rows
from gda.moments.statistics import Census, Statistics

Slots: TypeAlias = list[int] | Indices

# The sums, the covariances, their whiteners and half as much again for a plan.
_COPIES_IN_A_FIT = 3.5


@dataclass
class ClassSums:
    """Classes keep the slot in which they arrived, so a new one moves no other.

    The labels never change. The `core`, the `slots` and the `room` are added to in place, by the
    one `Moments` that owns them, until they are `shared`. A failed call may leave slots too many.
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
    #: While they are few, the scatter is the products of these, and the core has only variances.
    rows: ScatterRows | None = None
    #: As the core has the variances: the size of what they are the remainder of, if anything.
    peaks: Floats | None = None
    #: Whether some of the products were float32.
    is_rounded: bool = False
    shared: bool = False
    #: If given, an array that starts with the labels and has room for more.
    room: Array | None = None

    @classmethod
    def empty(
        cls, structure: type[Covariances], schema: Schema, labels: Array, is_low_rank: bool = False
    ) -> "ClassSums":
        """For distinct labels."""
        stored = DiagonalCovariances if is_low_rank else structure
        _check_size(stored, schema.n_features, len(labels))
        core = _core.Sums(stored.scatter, schema.n_features, len(labels))
        rows = ScatterRows() if is_low_rank else None
        return cls(structure, schema, labels, _slots(labels), core, rows=rows)

    @cached_property
    def order(self) -> Indices:
        """The slots, by increasing label."""
        return self.labels.argsort()

    @property
    def _stored(self) -> type[Covariances]:
        return self.structure if self.rows is None else DiagonalCovariances

    def including(self, labels: Array) -> tuple["ClassSums", list[int]]:
        """Sums that may be added to and have these classes too, and the slot of each."""
        merged, slots, room, K = self.labels, self.slots, self.room, len(self.labels)
        if labels.dtype != merged.dtype or labels.dtype.kind == "O":
            # One known label stands for all, unless their type must change.
            one, alike = unify(merged[:1], labels)
            merged, labels = (merged, alike) if one.dtype == merged.dtype else unify(merged, labels)
        if merged is not self.labels or len(slots) > K:  # a date's key depends on its unit
            slots, room = _slots(merged), None
        elif self.shared:
            slots, room = slots.copy(), None
        values = labels.tolist()
        new = {value: place for place, value in enumerate(values) if value not in slots}
        if new:
            _check_size(self._stored, self.schema.n_features, K + len(new))
            slots.update(zip(new, itertools.count(K)))
            if room is None or len(room) < len(slots):
                room = np.concatenate([merged, np.empty(len(new) + K // 2, merged.dtype)])
            room[K : len(slots)] = labels[list(new.values())]
            merged = room[: len(slots)]
        core = self.core
        if len(slots) > core.capacity:  # with room to spare, so that growing is cheap on average
            core = core.resized(K, max(len(slots), core.capacity * 3 // 2))
        elif self.shared:
            core = core.resized(K, core.capacity)
        cells = self.cells
        if new and cells is not None:
            cells = cells.moved(range(K), len(slots))
        counts = self.n_rows, self.n_skipped, cells, self.thinned
        rest = self.largest, self.blank, self.rows, self.peaks
        sums = ClassSums(self.structure, self.schema, merged, slots, core, *counts, *rest)
        sums.is_rounded, sums.room = self.is_rounded, room
        if not new and "order" in vars(self):
            sums.order = self.order
        return sums, [slots[value] for value in values]

    def ready_for(self, added: "ClassSums", slots: list[int]) -> "ClassSums":
        """These, or the same with matrices if rows would no longer be the cheaper form."""
        if self.rows is None:
            return self
        if added.rows is not None:
            sizes = self.rows.sizes(len(self.labels))
            sizes[slots] += added.rows.sizes(len(slots)) + (self.core.weights[slots, 0] > 0)
            if suits_rows(self.structure, self.schema.n_features, sizes):
                return self
        return self.in_full()

    def in_full(self) -> "ClassSums":
        """With matrices."""
        if self.rows is None:
            return self
        core, slots = (
            self.empty(self.structure, self.schema, self.labels).core,
            range(len(self.labels)),
        )
        full = replace(
            self, core=core, slots=_slots(self.labels), rows=None, shared=False, room=None
        )
        core.merge(self.core, slots, 1, *full.merging(self))
        return full

    def merging(self, added: "ClassSums") -> tuple[Any, ...]:
        """The further arguments with which the core merges the other's."""
        if added.rows is None or self.rows is not None:
            return ()
        return *added.rows.joined(self.schema.n_features), sums_with_blas(self.schema.n_features)

    def take_in(self, added: "ClassSums", slots: list[int], left: float) -> None:
        """All of a merge but the core's. `left` is the share of the weight so far that stays."""
        self.n_rows += added.n_rows
        self.n_skipped += added.n_skipped
        self.blank = None if self.blank is None or added.blank is None else self.blank & added.blank
        self.is_rounded |= added.is_rounded
        self.largest = max(self.largest, added.largest)
        if self.rows is not None and added.rows is not None:
            self.rows = self.rows.merged(self.core, added.rows, added.core, slots, left)
        if added.peaks is not None:
            peaks = self.peaks_by_slot()
            peaks[slots] += added.peaks_by_slot()
            self.peaks = peaks
        if added.thinned:
            self.thinned |= {slots[slot] for slot in added.thinned}
        if self.cells is not None:
            self.cells = self.cells.faded(left)
        if added.cells is not None:
            cells = added.cells.moved(slots, len(self.labels))
            self.cells = cells if self.cells is None else self.cells.joined(cells)

    def peaks_by_slot(self) -> Floats:
        """A copy of `peaks`, with zeros for the classes that came since."""
        peaks = np.zeros((len(self.labels), self.schema.n_features))
        if self.peaks is not None:
            peaks[: len(self.peaks)] = self.peaks
        return peaks

    def sorted_rows(self) -> tuple[Floats, Indices]:
        """The `rows` in the order of the labels, and the bounds between the classes."""
        assert self.rows is not None
        rows = self.rows = self.rows.sorted(self.order, self.schema.n_features)
        bounds = np.r_[0, rows.sizes(len(self.labels))[self.order].cumsum()]
        return rows.joined(self.schema.n_features)[0], bounds

    def variances(self, slots: Slots) -> Floats:
        """The diagonals of the scatter behind the covariances of these classes."""
        if self.rows is None:
            return self.core.variances(slots)
        return self.structure.by_covariance(self.core.variances(range(len(self.labels))), slots)

    def with_cells(self, slots: Slots) -> CellSums:
        core = self.core
        complete = CellSums.of_complete(
            core.weights[slots], core.means[slots, 0], core.variances(slots)
        )
        if self.cells is None:
            return complete
        return complete.joined(CellSums(*(array[slots] for array in self.cells)))

    def census(self) -> Census:
        """In the order of the labels."""
        weights, blank = self.core.export_weights(self.order), self.blank
        if self.cells is not None:
            cells = self.with_cells(self.order)
            weights = cells.weights[:, -1].copy(), cells.squared_weights[:, -1].copy()
            blank = (np.square(cells.weights.sum(axis=0)) <= cells.squared_weights.sum(axis=0))[:-1]
        return Census(*weights, self.n_rows, self.n_skipped, blank)

    def _scatter(self) -> Covariances:
        if self.rows is None:
            return self.structure(self.core.export_scatter(self.order))
        return LOW_RANK[self.structure].of_scatter(*self.sorted_rows())

    def statistics(self) -> Statistics:
        (counts, squares, n_rows, n_skipped, blank), order = self.census(), self.order
        if self.cells is None:
            means, scatter, observed = self.core.export_means(order), self._scatter(), None
        else:
            *by_column, means, variances = (a[:, :-1].copy() for a in self.with_cells(order))
            observed, scatter = (by_column[0], by_column[1]), self.structure(variances)
        numbers = counts, squares, means, scatter, self.schema, n_rows - n_skipped
        sample = Statistics(self.labels[order], *numbers, observed, blank)
        has_peaks = self.peaks is not None and len(order)
        return without_traces(sample, self.peaks_by_slot()[order]) if has_peaks else sample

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
            weights, _, means, scatter = (array[:, :-1] for array in self.with_cells(slots))
            return weights > 0, means, np.sqrt(scatter * reciprocal(weights))
        weights, scatter = self.core.weights[slots, :1], self.variances(slots)
        behind = self.structure.by_covariance(np.minimum(self.core.weights[:, :1], 1e300), slots)
        return weights > 0, self.core.means[slots, 0], np.sqrt(scatter * reciprocal(behind))

    def arrays(self, slots: Slots | None = None) -> SumsArrays:
        """Copies, in the order of the labels; or with matrices, of these `slots` alone."""
        order, rows = self.order if slots is None else slots, None
        if self.rows is not None:
            rows = Rows(*self.sorted_rows())
        return SumsArrays(
            self.structure,
            self.schema,
            self.labels[order],
            self.core.weights[order],
            self.core.means[order],
            self.core.export_scatter(order) if rows is None else rows,
            self.n_rows,
            self.n_skipped,
            None if self.cells is None else np.array(self.cells)[:, order],
            np.isin(order, list(self.thinned)),
            self.blank,
            None if self.peaks is None else self.peaks_by_slot()[order],
            self.is_rounded,
        )

    @classmethod
    def of(cls, arrays: SumsArrays) -> "ClassSums":
        structure, schema, labels, weights, means, scatter = arrays[:6]
        sums = cls.empty(structure, schema, labels, isinstance(scatter, Rows))
        if isinstance(scatter, Rows):
            sums.rows = ScatterRows.of(scatter.values, np.arange(len(labels)).repeat(scatter.sizes))
        sums.core.import_scatter(scatter.squares if isinstance(scatter, Rows) else scatter)
        sums.core.weights[:], sums.core.means[:] = weights, means
        sums.n_rows, sums.n_skipped = arrays.n_rows, arrays.n_skipped
        sums.cells = None if arrays.cells is None else CellSums(*arrays.cells)
        sums.blank, sums.peaks, sums.is_rounded = arrays.blank, arrays.peaks, arrays.is_rounded
        if arrays.thinned is not None:
            sums.thinned = frozenset(np.flatnonzero(arrays.thinned).tolist())
        return sums


def _slots(labels: Array) -> dict[Any, int]:
    return {label: slot for slot, label in enumerate(labels.tolist())}


def _check_size(structure: type[Covariances], p: int, K: int) -> None:
    n_bytes = _COPIES_IN_A_FIT * 8 * (p + 8) * (math.prod(structure.shape(K, p)) / p + 3 * K)
    if n_bytes >= 1 << 26:
        id_column = " With so many classes, check that the label is not an id column." * (K > 1000)
        what = f"A fit of {K:,} classes and {p:,} features"
        check_memory(n_bytes, what, structure.if_too_large + id_column)
