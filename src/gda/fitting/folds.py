"""The moments of each split's training rows, from as few passes as the splits allow."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from gda._base.typing import Floats, Indices
from gda.fitting.incomplete import completed
from gda.fitting.merits import HeldOut
from gda.inputs import LabelledRows, Table, labelled_rows
from gda.inputs.table import rows_per_copy
from gda.moments import Moments
from gda.options import Options

#: The positions of the training rows, and of the held-out rows.
Split: TypeAlias = tuple[Indices, Indices]

#: The moments of more folds than this are not all kept in memory.
MOST_MERGED_FOLDS = 20


class Rows(NamedTuple):
    """Rows that have been checked, labelled by the position of their class."""

    table: Table
    labels: Indices
    weights: Floats | None
    n_classes: int

    def _chunks(self, picks: Indices) -> Iterator[tuple[Floats, Indices, Floats | None]]:
        """Copies of the picked rows, with their labels and weights, a few megabytes at a time."""
        most_rows = 4 * rows_per_copy(self.table.n_columns)
        for some, rows in self.table.picked(np.sort(picks), most_rows):
            yield rows, self.labels[some], None if self.weights is None else self.weights[some]

    def _labelled(self, picks: Indices) -> Iterator[LabelledRows]:
        return (labelled_rows(*chunk) for chunk in self._chunks(picks))

    def _moments(self, picks: Indices, options: Options) -> Moments:
        moments = options.new_moments()
        for chunk in self._labelled(picks):
            moments.add(chunk, np.arange(self.n_classes), checked=True)
        return moments

    def folds(self, splits: Iterable[Split], options: Options) -> Iterator[tuple[Moments, HeldOut]]:
        """Splits that hold out no weight are skipped."""
        parts = []
        if isinstance(splits, list) and _is_partition(splits, self.table.n_rows):
            parts = [self._moments(held_out, options) for _, held_out in splits]
        for i, (training, held_out) in enumerate(splits):
            held_out = np.sort(held_out)
            weights = np.ones(len(held_out)) if self.weights is None else self.weights[held_out]
            if not weights.any():
                continue
            if parts:
                moments = sum(parts[:i] + parts[i + 1 :], options.new_moments())
            else:
                moments = self._moments(training, options)
            if moments.n_skipped:
                moments = completed(
                    options.new_moments(),
                    moments,
                    self._labelled(training),
                    options,
                    report=lambda _: None,
                )
            rows = np.concatenate([chunk[0] for chunk in self._chunks(held_out)])
            yield moments, HeldOut(rows, self.labels[held_out], weights)


def _is_partition(splits: list[Split], n_rows: int) -> bool:
    """Whether each row is held out once, and trains in all the other splits."""

    def is_everything(parts: Sequence[Indices]) -> bool:
        return bool((np.bincount(np.concatenate(parts), minlength=n_rows) == 1).all())

    held_out = [split[1] for split in splits]
    return bool(splits) and is_everything(held_out) and all(map(is_everything, splits))
