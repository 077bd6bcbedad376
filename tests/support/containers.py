"""Ways to hold one matrix. Each maker takes a float64 array of whole numbers from 0 to 100."""

from decimal import Decimal
from itertools import cycle, pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from scipy import sparse

NUMBER_TYPES = ["f8", "i8", "f4", "u1", "i2", "u4", "i1", "u8", "i4", "u2"]


class OnlyArray:
    """Offers nothing but ``__array__``."""

    def __init__(self, values):
        self._values = values

    def __array__(self, dtype=None, copy=None):
        return self._values


class OnDisk:
    """Like an HDF5 data set: whatever is asked for is a fresh copy."""

    def __init__(self, values):
        self._values, self.shape, self.dtype = values, values.shape, values.dtype

    def __getitem__(self, rows):
        return self._values[rows].copy()

    def __array__(self, dtype=None, copy=None):
        return self._values.copy()


def named(X, types=("f8",)):
    return {f"x{j}": X[:, j].astype(t) for j, t in zip(range(X.shape[1]), cycle(types))}


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)


def in_chunks(array, seed, count=5):
    """With empty chunks, and offsets into their buffers."""
    edges = np.sort(np.random.default_rng(seed).integers(len(array) + 1, size=count))
    return pa.chunked_array([array[a:b] for a, b in pairwise([0, 0, *edges, len(array)])])


def arrow(X, types=("f8",)):
    return pa.table({k: pa.array(v, from_pandas=True) for k, v in named(X, types).items()})


def arrow_unevenly_chunked(X):
    table = arrow(X)
    columns = [in_chunks(column.chunk(0), j) for j, column in enumerate(table.columns)]
    return pa.table(columns, names=table.column_names)


def arrow_vectors(X):
    padded = pa.array(np.vstack([X[:3], X]).ravel(), from_pandas=True)
    return pa.FixedSizeListArray.from_arrays(padded, X.shape[1])[len(X[:3]) :]


def arrow_as(X, convert):
    table = arrow(X)
    return pa.table([convert(column) for column in table.columns], names=table.column_names)


def polars(X, types=("f8",)):
    return pl.DataFrame(named(X, types), nan_to_null=True)


def polars_in_chunks(X, rows):
    frame = polars(X)
    return pl.concat([frame[a : a + rows] for a in range(0, len(X), rows)], rechunk=False)


def polars_unevenly_chunked(X):
    cuts = np.random.default_rng(0).integers(len(X) + 1, size=X.shape[1]).tolist()
    pairs = zip(polars(X).get_columns(), cuts, strict=True)
    return pl.DataFrame([pl.concat([s[:cut], s[cut:]], rechunk=False) for s, cut in pairs])


def pandas_as(X, *types):
    frame = pd.DataFrame(named(X))
    return frame.astype(dict(zip(frame.columns, cycle(types))))


def objects(X, missing=None):
    return np.where(np.isnan(X), np.array(missing, dtype=object), X.astype(object))


def masked(X):
    return np.ma.array(np.nan_to_num(X, nan=77).astype(int), mask=np.isnan(X))


#: These also take NaN, and hold it as their own kind of missing value.
WITH_MISSING = {
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "big-endian": lambda X: X.astype(">f8"),
    "float16": lambda X: X.astype(np.float16),
    "longdouble": lambda X: X.astype(np.longdouble),
    "matrix": lambda X: X.view(np.matrix),
    "masked": masked,
    "masked rows": lambda X: list(masked(X)),
    "records": lambda X: np.rec.fromarrays(X.T),
    "objects": objects,
    "objects with NA": lambda X: objects(X, pd.NA),
    "lists": lambda X: objects(X).tolist(),
    "tuples": lambda X: tuple(map(tuple, X)),
    "list of arrays": list,
    "__array__": OnlyArray,
    "on disk": OnDisk,
    "pandas": lambda X: pd.DataFrame(named(X)),
    "pandas unnamed": lambda X: pd.DataFrame(X, copy=False),
    "pandas reordered": lambda X: pd.DataFrame(X[:, ::-1]).iloc[:, ::-1],
    "pandas nullable": lambda X: pandas_as(X, "Int64", "Float64", "UInt8", "Float32"),
    "pandas arrow": lambda X: arrow_unevenly_chunked(X).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas sparse": lambda X: pandas_as(X, pd.SparseDtype(float, 0.0), pd.SparseDtype(float)),
    "pandas of all kinds": lambda X: pandas_as(X, "category", "int64[pyarrow]", object, "Int8"),
    "polars": polars,
    "polars integers": lambda X: polars(X).cast(pl.Int16),
    "polars decimal": lambda X: polars(X).cast(pl.Decimal(10, 2)),
    "polars chunks": lambda X: polars_in_chunks(X, 7 + len(X) // 300),
    "polars uneven chunks": polars_unevenly_chunked,
    "polars vectors": lambda X: pl.DataFrame({"v": pl.Series(X)}),
    "polars vector series": pl.Series,
    "arrow": arrow,
    "arrow batch": lambda X: arrow(np.vstack([X[:3], X])).to_batches()[0].slice(len(X[:3])),
    "arrow chunks": lambda X: pa.Table.from_batches(arrow(X).to_batches(7 + len(X) // 300)),
    "arrow uneven chunks": arrow_unevenly_chunked,
    "arrow integers": lambda X: arrow_as(X, lambda column: column.cast(pa.uint8())),
    "arrow decimal": lambda X: arrow_as(X, lambda column: column.cast(pa.decimal128(9, 0))),
    "arrow dictionary": lambda X: arrow_as(X, lambda column: column.dictionary_encode()),
    "arrow vectors": lambda X: pa.table({"v": in_chunks(arrow_vectors(X), 0)}),
    "arrow vector array": arrow_vectors,
    "arrow vectors and more": lambda X: pa.table({"v": arrow_vectors(X[:, :-1]), "w": X[:, -1]}),
    "arrow tensors": lambda X: pa.table({"v": pa.FixedShapeTensorArray.from_numpy_ndarray(X)}),
    **{
        f"{layout} {kind}": getattr(sparse, f"{layout}_{kind}")
        for layout in ("csr", "csc", "coo", "bsr", "lil", "dok")
        for kind in ("array", "matrix")
    },
}

CONTAINERS = {
    **WITH_MISSING,
    **{name: lambda X, name=name: X.astype(name) for name in NUMBER_TYPES if name != "f4"},
    "decimals": lambda X: [[Decimal(value) for value in row] for row in X.tolist()],
    "pandas mixed": lambda X: pd.DataFrame(named(X, NUMBER_TYPES)),
    "polars mixed": lambda X: polars(X, NUMBER_TYPES),
    "arrow mixed": lambda X: arrow(X, NUMBER_TYPES),
    "arrow float16": lambda X: arrow(X, ["f2"]),
}

FLOAT32 = {
    "array": lambda X: X.astype("f4"),
    "big-endian": lambda X: X.astype(">f4"),
    "masked": lambda X: np.ma.masked_invalid(X.astype("f4")),
    "list of arrays": lambda X: list(X.astype("f4")),
    "csc": lambda X: sparse.csc_array(X.astype("f4")),
    "pandas": lambda X: pandas_as(X, "f4"),
    "pandas kinds": lambda X: pandas_as(X, "f4", "Float32", "float[pyarrow]", "Sparse[float32]"),
    "pandas arrow": lambda X: pandas_as(X, "float[pyarrow]"),
    "polars": lambda X: polars(X, ["f4"]),
    "polars vectors": lambda X: pl.Series(X.astype("f4")),
    "arrow": lambda X: arrow(X, ["f4"]),
    "arrow vectors": lambda X: arrow_vectors(X.astype("f4")),
}
