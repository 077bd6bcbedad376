"""The moments of each fold's training rows, from as few passes as the folds allow."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gda._base.typing import Array, Floats, Indices
from gda.completion import completed
from gda.fitting.merits import HeldOut
from gda.inputs import LabelledRows, Table, as_table
from gda.inputs.labels import Labels
from gda.inputs.table import rows_per_copy
from gda.inputs.weights import weight_column
from gda.moments import Moments
from gda.moments.folds import Folds, leaving_out
from gda.options import Options

# The moments of more folds than this are not all kept in memory.
_MOST_KEPT = 20


class Rows(NamedTuple):
    """Rows that have been checked, labelled by their position among the `classes`."""

    table: Table
    labels: Indices
    weights: Floats | None
    classes: Array
    #: The classes that all moments have, whether or not they have rows of them.
    declared: Array | None = None

    def labelled(self, picks: Indices, values: Floats) -> LabelledRows:
        table = as_table(values)._replace(names=self.table.names)
        weights = None if self.weights is None else weight_column(self.weights[picks], len(picks))
        return LabelledRows(table, Labels(self.labels[picks], self.classes), weights)

    def _chunks(self, picks: Indices) -> Iterator[LabelledRows]:
        """Copies of the picked rows, a few megabytes at a time."""
        parts = self.table.picked(np.sort(picks), 4 * rows_per_copy(self.table.n_columns))
        return (self.labelled(*part) for part in parts)

    def _with(self, moments: Moments, picks: Indices) -> Moments:
        moments = moments.copy()
        for chunk in self._chunks(picks):
            moments.add(chunk, self.declared, checked=True)
        return moments

    def training_moments(
        self, folds: Folds, wanted: Indices, options: Options, report: Callable[[str], None]
    ) -> Iterator[tuple[int, Moments]]:
        """Of the `wanted` folds, which increase. Warnings go to `report`."""
        empty, count = options.new_moments(), len(folds.tests)
        found: Iterator[tuple[int, Moments]] = (
            (fold, self._with(empty, folds.train(fold))) for fold in wanted.tolist()
        )
        if len(wanted) > 1 and folds.is_partition():
            parts = [self._with(empty, test) for test in folds.tests] if count <= _MOST_KEPT else []

            def joined(others: Moments, start: int, stop: int) -> Moments:
                if parts:
                    return sum(parts[start:stop], others)
                return self._with(others, folds.held_out(start, stop))

            found = leaving_out(empty, joined, count, wanted)
        for fold, moments in found:
            if moments.n_skipped:
                moments = completed(
                    empty, moments, self._chunks(folds.train(fold)), options, report
                )
            yield fold, moments

    def folds(self, folds: Folds, options: Options) -> Iterator[tuple[Moments, HeldOut]]:
        """Those that hold out no weight are skipped."""
        weights = np.ones(self.table.n_rows) if self.weights is None else self.weights
        wanted = np.flatnonzero([weights[test].any() for test in folds.tests])
        for fold, moments in self.training_moments(folds, wanted, options, lambda _: None):
            test = np.sort(folds.tests[fold])
            yield moments, HeldOut(self.table.take(test), self.labels[test], weights[test])
