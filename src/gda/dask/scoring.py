"""Lazy predictions, partitioned like the rows."""

from typing import Any

import numpy as np
from dask.delayed import delayed

from gda._base.typing import Array, Data
from gda.dask.containers import is_frame, whole_rows
from gda.deployment import partitions
from gda.deployment.models import Deployable, as_model, result_columns
from gda.scoring.outputs import LABEL, PROBA


def predict(model: Any, X: Data) -> Any:
    """Lazily predict the class of each row.

    Parameters
    ----------
    model : Model or fitted estimator
    X : Dask array or Dask frame
        If the model has feature names, a frame may have them in any order, among other columns.

    Returns
    -------
    Dask array or Dask series
        Partitioned like X. A series has X's index, and the name ``prediction``.
    """
    return _score(as_model(model), X, proba=False)


def predict_proba(model: Any, X: Data) -> Any:
    """Lazily compute the probability of each class; the arguments are as for `predict`.

    Returns
    -------
    Dask array or Dask frame
        Of shape (n, K). A frame has X's index, and the columns ``proba_<label>``.
    """
    return _score(as_model(model), X, proba=True)


def _score(model: Deployable, X: Data, proba: bool) -> Any:
    X, names = whole_rows(X), model.feature_names
    if is_frame(X) and names is not None and set(names) <= set(X.columns):
        X = X[list(names)]
    no_rows = X._meta if is_frame(X) else np.empty((0, X.shape[1]), X.dtype)
    model.table(no_rows)
    # One task holds the model, so that a worker receives and prepares it once.
    shared = delayed(model, traverse=False)
    if is_frame(X):
        meta = _score_partition(no_rows, model, proba, {"number": 0})
        return X.map_partitions(_score_partition, shared, proba, meta=meta)
    meta = _score_chunk(no_rows, model, proba, (0,))
    shape = {"chunks": (X.chunks[0], len(model.classes))} if proba else {"drop_axis": 1}
    return X.map_blocks(_score_chunk, shared, proba, meta=meta, **shape)


def _score_chunk(rows: Data, model: Deployable, proba: bool, block_id: tuple[int, ...]) -> Array:
    with partitions.locating_errors(block_id[0]):
        return model.result(PROBA if proba else LABEL, partitions.as_fitted(model, rows), None, 1)


def _score_partition(rows: Data, model: Deployable, proba: bool, partition_info: Any) -> Any:
    import pandas as pd

    scores = _score_chunk(rows, model, proba, (partition_info["number"],))
    name, *by_class = result_columns(model.classes, proba)
    if proba:
        return pd.DataFrame(scores, rows.index, by_class, copy=False)
    # Taken from all the classes, so that an empty partition gets the same type as the others.
    dtype = pd.Series(model.classes).dtype
    return pd.Series(scores, rows.index, dtype, name)
