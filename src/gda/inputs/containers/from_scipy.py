"""SciPy's sparse matrices and arrays, made dense a few rows at a time."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from gda._base.typing import Array
from gda.inputs.table import Table, check_shape, rows_per_copy
from gda.inputs.values import check_dtype, is_float32, to_numbers

# Formats that are not stored by row become CSR a band of rows at a time. Finding a band can take
# a pass over all entries, so the bands are few.
_BAND_ENTRIES = 1 << 19
_MOST_BANDS = 32


def table(X: Any) -> Table:
    check_shape(X.shape)
    check_dtype("X", X.dtype)
    n_rows, n_columns = X.shape
    n_bands = 1 if X.format in ("csr", "dok") else min(1 + X.nnz // _BAND_ENTRIES, _MOST_BANDS)
    height = X.blocksize[0] if X.format == "bsr" else 1
    band_rows = -(-n_rows // (n_bands * height)) * height

    @lru_cache(maxsize=1)
    def band(first: int) -> Any:
        return (X if n_bands == 1 else _rows(X, first, min(first + band_rows, n_rows))).tocsr()

    def read(start: int, stop: int) -> Array:
        first = start - start % band_rows
        rows = band(first)
        stop = min(stop, start + rows_per_copy(n_columns), first + band_rows)
        if stop - start < rows.shape[0]:
            rows = rows[start - first : stop - first]
        return to_numbers(rows.toarray(), start)

    return Table(n_rows, n_columns, None, is_float32(X.dtype), read)


def _rows(X: Any, start: int, stop: int) -> Any:
    shape = (stop - start, X.shape[1])
    if X.format == "coo":
        picks = np.concatenate(
            [
                first + np.flatnonzero((rows >= start) & (rows < stop))
                for first in range(0, X.nnz, _BAND_ENTRIES)
                for rows in [X.row[first : first + _BAND_ENTRIES]]
            ]
        )
        return sparse.coo_array((X.data[picks], (X.row[picks] - start, X.col[picks])), shape)
    if X.format == "bsr":
        edges = X.indptr[start // X.blocksize[0] : stop // X.blocksize[0] + 1]
        entries = slice(edges[0], edges[-1])
        return sparse.bsr_array((X.data[entries], X.indices[entries], edges - edges[0]), shape)
    if X.format == "dia":
        crossing = (X.offsets > -stop) & (X.offsets < X.shape[1] - start)
        return sparse.dia_array((X.data[crossing], X.offsets[crossing] + start), shape)
    return X[start:stop]
