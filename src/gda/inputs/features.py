"""Any X as a table."""

import sys

import numpy as np

from gda._base.typing import Data
from gda.inputs.containers.adapters import adapter_for
from gda.inputs.containers.from_numpy import array_table, list_table, sliced_table, subclass_table
from gda.inputs.schema import feature_names
from gda.inputs.table import Table, rows_per_copy


def as_table(X: Data) -> Table:
    """Wrap X without copying it. Its shape and types are checked now, its values as it is read."""
    container: type = type(X)
    if container is np.ndarray:
        return array_table(X)
    if isinstance(X, Table):
        return X
    if adapter := adapter_for(container):
        return adapter.table(X)
    if isinstance(X, list | tuple):
        return list_table(X)
    if isinstance(X, np.ndarray):
        return subclass_table(X)
    if is_sparse(X):
        from gda.inputs.containers import from_scipy

        return from_scipy.table(X)
    return _foreign_table(X)


def is_sparse(X: Data) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(X))


def _foreign_table(X: Data) -> Table:
    if _loads_in_slices(X):
        return sliced_table(X)
    values = np.asanyarray(X)
    if values.ndim == 0:
        raise ValueError(
            f"Expected 2D array, got {type(X).__name__} instead: X must be an array, a list of "
            "rows, a frame or a sparse matrix"
        )
    table = subclass_table(values)
    columns = list(getattr(X, "columns", ()))
    return (
        table._replace(names=feature_names(columns)) if len(columns) == table.n_columns else table
    )


def _loads_in_slices(X: Data) -> bool:
    """Whether X is a large array that may not be in memory, as those of HDF5 and Zarr are."""
    return (
        isinstance(getattr(X, "dtype", None), np.dtype)
        and hasattr(X, "__getitem__")
        # Dask would compute a whole chunk again for each slice of it.
        and not (hasattr(X, "__dask_graph__") and X.__dask_graph__())
        and len(getattr(X, "shape", ())) == 2
        and X.shape[0] > rows_per_copy(max(X.shape[1], 1))
    )
