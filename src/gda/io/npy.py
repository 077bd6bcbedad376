"""The reader of NumPy's .npy files: a matrix, or a record array with named fields."""

from collections.abc import Generator
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gda.io.tables import (
    Batch,
    Selection,
    SourceTable,
    Stretch,
    deferred,
    numbered,
    quote,
    rows_from,
    rows_per_batch,
)


class NpyTable(SourceTable):
    """An array, and beside it any .npy files of labels or weights, as further columns."""

    def __init__(self, path: Path, companions: list[str]) -> None:
        self.name = str(path)
        self.path = path
        array = _map(path)
        self.has_names = array.dtype.names is not None
        if array.ndim != (1 if self.has_names else 2):
            raise ValueError(
                f"{path} has shape {array.shape}; save a matrix with one row for each sample"
            )
        if not self.has_names and array.dtype.kind not in "biuf":
            raise ValueError(f"{path} holds {array.dtype}, not real numbers")
        if array.size == 0 and array.shape[1:] > (1 << 20,):
            raise ValueError(f"{path} has no rows")
        self.n_rows = len(array)
        self.columns = list(array.dtype.names or numbered(array.shape[1]))
        self.width = len(self.columns)
        for companion in companions:
            if companion not in self.columns:
                self._add_column(companion)

    def _add_column(self, companion: str) -> None:
        shape = _map(Path(companion)).shape
        if shape not in ((self.n_rows,), (self.n_rows, 1)):
            raise ValueError(
                f"{companion} has shape {shape}, but {self.name} needs one value for each of "
                f"its {self.n_rows:,} rows"
            )
        self.columns.append(companion)

    def read(self, selection: Selection) -> Generator[Stretch, None, None]:
        size = rows_per_batch(self.width)
        for start in range(0, max(self.n_rows, 1), size):
            yield deferred(self._batch, selection, slice(start, min(start + size, self.n_rows)))

    def _batch(self, selection: Selection, rows: slice) -> Batch:
        # A map for each batch: pages of one lasting map would add up to the size of the file.
        block = _map(self.path)[rows]
        features: list[pa.Array] | NDArray[Any]
        if self.has_names or max(selection.features) >= self.width:
            features = [self._column(block, rows, i, numeric=True) for i in selection.features]
        else:
            first, count = selection.features[0], len(selection.features)
            adjacent = selection.features == list(range(first, first + count))
            features = block[:, slice(first, first + count) if adjacent else selection.features]
        weight = None
        if selection.weight is not None:
            weight = self._column(block, rows, selection.weight, numeric=True)
        stored = {i: self._column(block, rows, i, numeric=False) for i in selection.stored}
        share = rows.stop / max(self.n_rows, 1)
        return selection.batch(features, weight, stored, rows_from(self.name, rows.start), share)

    def _column(
        self, block: NDArray[Any], rows: slice, position: int, *, numeric: bool
    ) -> pa.Array:
        name = self.columns[position]
        if position >= self.width:
            values = _map(Path(name))[rows].reshape(-1)
        else:
            values = block[name] if self.has_names else block[:, position]
        usable = values.dtype.kind in ("biuf" if numeric else "biufUSM") and values.ndim == 1
        try:
            if usable:
                return pa.array(values.astype(values.dtype.newbyteorder("=")))
        except (pa.ArrowException, UnicodeError):
            pass
        raise ValueError(
            f"{self.name}: column {quote(name)} holds {values.dtype}, which cannot be read as "
            + ("a number for each row" if numeric else "a value for each row")
        )


def _map(path: Path) -> NDArray[Any]:
    try:
        with np.errstate(over="raise"):
            return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, TypeError, ArithmeticError, SyntaxError, TokenError) as error:
        raise ValueError(
            f"{path} is damaged, cut short or not a .npy file of plain values: {error}"
        ) from error
