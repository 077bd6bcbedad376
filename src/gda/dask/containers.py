"""Telling Dask's arrays from its frames, and checking X."""

import numpy as np
from dask.base import is_dask_collection

from gda._base.typing import Data


def is_frame(data: Data) -> bool:
    """A Dask frame or series."""
    return is_dask_collection(data) and hasattr(data, "map_partitions")


def whole_rows(X: Data) -> Data:
    """X, with all its columns in each partition."""
    if not (is_dask_collection(X) and hasattr(X, "ndim")):
        raise TypeError(
            f"X must be a Dask array or frame; got {type(X).__name__}. For data in memory, call "
            "the estimator's own methods."
        )
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, rows and features; it has {X.ndim}")
    if is_frame(X):
        return X
    return (X.copy().compute_chunk_sizes() if np.isnan(X.shape[1]) else X).rechunk({1: -1})
