"""Typicality under a model that left columns out for being constant."""

import numpy as np

from gda._base.typing import Array, Floats, Indices
from gda.inputs import Table
from gda.scoring.outputs import Output, Results
from gda.scoring.scorer import Scoring

# A constant may have been rounded to float32 on its way.
_ROUNDING = 1e-6


class ConstantsScorer:
    """No row of the fit departed from the `values` of these `columns`, so one that does is odd."""

    def __init__(self, others: Scoring, output: Output, columns: Indices, values: Floats) -> None:
        self._others, self._output, self._columns, self._values = others, output, columns, values
        self.allocate = others.allocate

    def score_array(self, X: Array, n_threads: int | None) -> None:
        return None

    def score(self, table: Table, results: Results, n_threads: int | None) -> None:
        self._others.score(table, results, n_threads)
        slack = _ROUNDING * np.abs(self._values) + 1e-140
        never = -np.inf if self._output.kind == "log_typicality" else 0
        for start, stop, rows in table.arrays():
            departs = (np.abs(rows[:, self._columns] - self._values) > slack).any(axis=1)
            results["typicality"][start:stop][departs] = never
