"""Scoring each row from the mean of a class near it, for classes too far apart to share an origin.

Seen from far away, neighbouring classes differ only in the last digits of huge scores. Seen from
the mean of a class near the row, they keep them all.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from gda._base.grouping import batches, split_by
from gda._base.typing import Array, Floats, Indices
from gda.gaussians import Gaussians, LinearGaussians
from gda.gaussians.formula import has_priors
from gda.inputs import Table, take_rows
from gda.inputs.table import rows_per_copy
from gda.scoring.outputs import POSITION, Output, Results, scores_for
from gda.scoring.scorer import Scorer, assign

# So many rows are sorted by class at a time, which spreads the cost of each class's scorer.
_SORTED_ROWS = 1 << 19
_CACHE_BYTES = 16 << 20
# Stands for the class near a row that is not finite.
_NONE = -1


def scorer_of(gaussians: Gaussians, outputs: tuple[Output, ...], *settings: Any) -> Scorer:
    """The scorer of complete rows. `settings` are the further arguments of a `Scorer`."""
    if gaussians.needs_local_origin(scores := scores_for(outputs)):
        return LocalScorer(gaussians.as_linear(), outputs, *settings)
    return Scorer(gaussians.formula(scores), outputs, *settings)


class LocalScorer(Scorer):
    def __init__(
        self, gaussians: LinearGaussians, outputs: tuple[Output, ...], *settings: Any
    ) -> None:
        scores = scores_for(outputs)
        super().__init__(gaussians.formula(scores), outputs, *settings)
        cache = lru_cache(max(2, _CACHE_BYTES // (3 * gaussians.means.nbytes + 2**14)))

        def scorer_near(k: int) -> Scorer:
            return Scorer(gaussians.formula(scores, k), outputs, *settings)

        def finder_near(k: int) -> Scorer:
            formula = gaussians.formula("posterior", k)
            if not has_priors(scores):
                formula = replace(formula, offsets=gaussians.log_presence)
            return Scorer(formula, (POSITION,))

        self._gaussians = gaussians
        self._scorer_near, self._finder_near = cache(scorer_near), cache(finder_near)

    def score_array(self, X: Array, n_threads: int | None) -> None:
        return None

    def score_finite(
        self, table: Table, results: Results, n_threads: int | None
    ) -> Iterator[tuple[Indices, Floats]]:
        # The view from the class nearest 0 finds one that shares half of a row's digits. If that
        # can still be far, the view from there finds one that shares them all.
        first = self._finder_near(self._gaussians.nearest_zero)
        found = first.allocate(table.n_rows)
        nearest = found["positions"]
        for places, rows in first.score_finite(table, found, n_threads):
            nearest[places] = _NONE
            yield places, rows
        if self._gaussians.needs_second_view:
            for k, places, rows in self._by_class(table, nearest):
                assign(found, places, self._finder_near(k).score_rows(rows, n_threads))
        for k, places, rows in self._by_class(table, nearest):
            assign(results, places, self._scorer_near(k).score_rows(rows, n_threads))

    def _by_class(self, table: Table, nearest: Array) -> Iterator[tuple[int, Indices, Floats]]:
        """Rows that are near one class: the class, their places in the table and their values."""
        step = rows_per_copy(max(self._gaussians.means.shape))
        for start, stop, block in table.blocks(_SORTED_ROWS):
            classes = nearest[start:stop].astype(np.intp)
            for group in split_by(classes):
                if (k := int(classes[group[0]])) != _NONE:
                    for picks in batches(group, step):
                        yield k, start + picks, take_rows(block, picks)
