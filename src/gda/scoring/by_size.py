"""Low-rank covariances score a few rows as they are, and a large batch through their matrices."""

from collections.abc import Callable
from functools import cache

from gda.gaussians import Gaussians
from gda.inputs import Table
from gda.scoring.outputs import Results
from gda.scoring.scorer import Scoring


def sized(gaussians: Gaussians, scorer_for: Callable[[Gaussians], Scoring]) -> Scoring:
    """A scorer that takes `Gaussians.for_rows` of each table."""
    if gaussians.for_rows(0) is gaussians and gaussians.covariances.is_low_rank:
        return _BySize(gaussians, cache(scorer_for))
    return scorer_for(gaussians.for_rows(0))


class _BySize:
    def __init__(self, gaussians: Gaussians, scorer_for: Callable[[Gaussians], Scoring]) -> None:
        self._gaussians, self._scorer_for = gaussians, scorer_for
        plain = scorer_for(gaussians)
        self.allocate, self.score_array = plain.allocate, plain.score_array

    def score(self, table: Table, results: Results, n_threads: int | None) -> None:
        self._scorer_for(self._gaussians.for_rows(table.n_rows)).score(table, results, n_threads)
