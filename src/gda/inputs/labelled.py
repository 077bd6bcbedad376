"""X, y and the weights, checked once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gda._base.typing import Array, Data, Floats, Indices
from gda.inputs.columns import Column
from gda.inputs.features import as_table
from gda.inputs.labels import Labels
from gda.inputs.table import Table, rows_per_copy, take_rows
from gda.inputs.targets import as_labels
from gda.inputs.weights import weight_column


class LabelledRows(NamedTuple):
    """Their shapes and types agree. Their values are checked as they are read."""

    table: Table
    labels: Labels
    weights: Column | None

    def chunks(
        self, classes: Array, width: int = 1
    ) -> Iterator[tuple[int, Floats, Indices, Floats]]:
        """A few megabytes at a time: the first row's number, the rows, their classes and weights.

        The classes are positions among `classes`. The caller works on `width` numbers a row.
        """
        table, labels, weights = self
        for start, stop, block in table.blocks(rows_per_copy(max(table.n_columns, width))):
            some = np.ones(stop - start) if weights is None else weights[start:stop].astype(float)
            yield start, take_rows(block, slice(None)), labels.positions(classes, start, stop), some


def labelled_rows(
    X: Data, y: Data, sample_weight: Data = None, nodata: float | None = None
) -> LabelledRows:
    table = as_table(X).without(nodata)
    n = table.n_rows
    return LabelledRows(table, as_labels(y, n), weight_column(sample_weight, n))
