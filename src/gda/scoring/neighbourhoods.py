"""Rows sorted by a class near them, for classes too far apart to share an origin.

Seen from far away, neighbouring classes differ only in the last digits of huge scores. Seen from
the mean of a class near the row, they keep them all.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from gda._base.typing import Array, Floats, Indices
from gda.gaussians import Gaussians
from gda.inputs import Table, take_rows
from gda.inputs.table import rows_per_copy
from gda.scoring.formulas import Formulas
from gda.scoring.grouping import batches, split_by
from gda.scoring.task import Results, Task

#: Stands for the class of a row with a missing value.
INCOMPLETE = -1

# So many rows are sorted by class at a time, which spreads the cost of each class's task.
_SORTED_ROWS = 1 << 19
_CACHE_BYTES = 16 << 20


def most_local_tasks(gaussians: Gaussians) -> int:
    """How many tasks with a class's mean as their origin one cache may keep."""
    return max(2, _CACHE_BYTES // (3 * gaussians.means.nbytes + 2**14))


class Neighbourhoods:
    """Finds a class near each row. Without `allow_nan`, an incomplete row is an error."""

    def __init__(self, formulas: Formulas, allow_nan: bool) -> None:
        self.formulas, self.allow_nan = formulas, allow_nan
        self._finder = lru_cache(most_local_tasks(formulas.gaussians))(partial(_finder, formulas))

    def batches(
        self, table: Table, with_priors: bool, n_threads: int | None
    ) -> Iterator[tuple[int, Indices, Floats]]:
        """Rows that are near one class: the class, their places in the table and their values."""
        return self._by_class(table, self._nearest(table, with_priors, n_threads))

    def _nearest(self, table: Table, with_priors: bool, n_threads: int | None) -> Array:
        """For each row a class near it, or `INCOMPLETE`.

        The view from the class nearest 0 finds one that shares half of the row's digits. If that
        can still be far, the view from there finds one that shares them all.
        """
        first = self._finder(with_priors, self.formulas.gaussians.nearest_zero)
        found = first.allocate(table.n_rows, narrow=False)
        nearest = found.labels
        assert nearest is not None
        first.run(table, found, n_threads, _mark_incomplete if self.allow_nan else None)
        if self.formulas.needs_second_view:
            for k, places, rows in self._by_class(table, nearest):
                if k != INCOMPLETE:
                    found.assign(places, self._finder(with_priors, k).score(rows, n_threads))
        return nearest

    def _by_class(self, table: Table, nearest: Array) -> Iterator[tuple[int, Indices, Floats]]:
        step = rows_per_copy(max(self.formulas.gaussians.means.shape))
        for start, stop, block in table.blocks(_SORTED_ROWS):
            classes = nearest[start:stop].astype(np.intp)
            for group in split_by(classes):
                for picks in batches(group, step):
                    yield int(classes[picks[0]]), start + picks, take_rows(block, picks)


def _finder(formulas: Formulas, with_priors: bool, k: int) -> Task:
    """The task that gives the position of each row's best class, as seen from class k."""
    formula, n_classes = formulas.of("posterior", k), len(formulas.gaussians.means)
    if not with_priors:
        formula = replace(formula, offsets=formulas.gaussians.log_presence)
    return Task(formula, "label", np.arange(n_classes, dtype=np.min_scalar_type(-n_classes)))


def _mark_incomplete(rows: Floats, places: Indices, results: Results) -> None:
    results.assign(places, Results(None, np.array(INCOMPLETE)))
