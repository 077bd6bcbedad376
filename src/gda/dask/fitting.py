"""From the partitions of X, lined up with those of the labels and weights, to one fit."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from dask.base import compute, is_dask_collection
from dask.delayed import delayed

from gda._base.typing import Array, Data
from gda.dask.containers import is_frame, whole_rows
from gda.deployment import partitions
from gda.deployment.models import streaming_options
from gda.errors import listing
from gda.moments import Moments
from gda.options import Options

Estimator = TypeVar("Estimator")

# How many moments one task adds up, and so holds at a time.
_FAN_IN = 8


class _MisalignedError(ValueError):
    """A partition of X and its counterpart in y or the weights differ in length."""


def fit(estimator: Estimator, X: Data, y: Data, sample_weight: Data = None) -> Estimator:
    """Fit an estimator in one pass over the partitions. A call that raises changes nothing.

    Parameters
    ----------
    estimator : LDA, QDA or NaiveBayes
    X : Dask array or Dask frame of shape (n, p)
    y : Dask array, Dask series, in-memory array, or name of a column of X
        Matched to the rows of X by position, however either is partitioned.
    sample_weight : like `y`, optional

    Returns
    -------
    estimator
        The one given, fitted.

    Examples
    --------
    >>> import dask.array, gda
    >>> X = dask.array.from_array([[0.0], [1.0], [4.0], [5.0]], chunks=2)
    >>> fit(gda.LDA(), X, ["low", "low", "high", "high"]).predict([[3.0]]).tolist()
    ['high']
    """
    options = streaming_options(estimator)
    X, columns = _take_named(whole_rows(X), {"y": y, "sample_weight": sample_weight})
    total = None
    # Lengths that are unknown may turn out to differ only once the partitions have been paired.
    if (parts := _gather_in_pairs(options, X, list(columns.values()))) is not None:
        total = _merge_tree(parts)
    if total is None or isinstance(total, _MisalignedError):
        total = _merge_tree(_gather_by_position(options, X, columns))
    partitions.finish_tree(estimator, options, total)
    return estimator


def _take_named(X: Data, columns: dict[str, Data]) -> tuple[Data, dict[str, Data]]:
    """Replace each name by that column, which leaves X. Absent weights are left out."""
    taken, names = {}, []
    for role, column in columns.items():
        if column is None and role != "y":
            continue
        if isinstance(column, str):
            if not is_frame(X) or column not in X.columns:
                offer = listing(X.columns) if is_frame(X) else "none, as it is an array"
                raise ValueError(f"{role}={column!r} is not a column of X, which has {offer}")
            names.append(column)
            column = X[column]
        elif not is_dask_collection(column):
            column = np.asarray(column)
        if column.ndim != 1:
            raise ValueError(f"{role} must have one value for each row, so one dimension")
        taken[role] = column
    return X.drop(columns=names) if names else X, taken


def _blocks(data: Data) -> list[Any]:
    # Arrays optimised apart would each repeat the tasks that they share.
    return list(data.to_delayed() if is_frame(data) else data.to_delayed(False).ravel())


def _known_lengths(data: Data) -> Sequence[int] | None:
    return None if is_frame(data) or np.isnan(data.shape[0]) else data.chunks[0]


def _gather(
    X: Data, y: Data, sample_weight: Data = None, *, options: Options, partition_info: Any
) -> Moments | Exception:
    if any(column is not None and len(column) != X.shape[0] for column in (y, sample_weight)):
        return _MisalignedError("X, y and sample_weight changed length between two computations")
    return partitions.gather(options, partition_info["number"], [(X, y, sample_weight)], 1)


def _gather_each(options: Options, blocks: list[list[Any]]) -> list[Any]:
    gather, shared = delayed(_gather), delayed(options, traverse=False)
    return [
        gather(*aligned, options=shared, partition_info={"number": number})
        for number, aligned in enumerate(zip(*blocks, strict=True))
    ]


def _gather_in_pairs(options: Options, X: Data, columns: list[Data]) -> list[Any] | None:
    """Take partition i of each, which spares a pass to count rows; None if that cannot be right."""
    if not all(is_dask_collection(column) for column in columns):
        return None
    if all(_derive_from_one_frame(X, column) for column in columns):
        # One query: two would each run a shuffle upstream, and could order its rows differently.
        gathered = X.map_partitions(
            _gather,
            *columns,
            options=options,
            meta=(None, object),
            enforce_metadata=False,
            clear_divisions=True,
        )
        return _blocks(gathered)
    blocks = [_blocks(data) for data in (X, *columns)]
    known = {_known_lengths(data) for data in (X, *columns)} - {None}
    if len(known) > 1 or len({len(some) for some in blocks}) > 1:
        return None
    return _gather_each(options, blocks)


def _derive_from_one_frame(X: Data, column: Data) -> bool:
    if not (is_frame(X) and is_frame(column)) or X.npartitions != column.npartitions:
        return False
    steps = {step._name for step in X.expr.walk()}
    return any(step._name in steps for step in column.expr.walk())


def _gather_by_position(options: Options, X: Data, columns: dict[str, Data]) -> list[Any]:
    """Cut the labels and weights where X is cut. X itself never moves."""
    blocks, edges = _blocks_and_edges(X)
    aligned = [blocks]
    for role, column in columns.items():
        in_memory = isinstance(column, np.ndarray)
        own, own_edges = ([column], [0, len(column)]) if in_memory else _blocks_and_edges(column)
        if own_edges[-1] != edges[-1]:
            raise ValueError(f"X has {edges[-1]} rows but {role} has {own_edges[-1]}")
        aligned.append([_cut(own, own_edges, start, stop) for start, stop in pairwise(edges)])
    return _gather_each(options, aligned)


def _blocks_and_edges(data: Data) -> tuple[list[Any], list[int]]:
    blocks = _blocks(data)
    lazy = (block.shape[0] for block in blocks)
    lengths = _known_lengths(data) or compute(*lazy)  # type: ignore[no-untyped-call]
    return blocks, np.cumsum([0, *lengths]).tolist()


def _cut(blocks: list[Any], edges: list[int], start: int, stop: int) -> Any:
    """Rows `start` to `stop` of a column whose blocks begin at `edges`."""
    if isinstance(blocks[0], np.ndarray):
        return blocks[0][start:stop]
    touched = range(np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, stop))
    pieces = [(blocks[i], max(start - edges[i], 0), stop - edges[i]) for i in touched]
    return delayed(_join)(pieces)


def _join(pieces: list[tuple[Data, int, int]]) -> Array:
    filled = [np.asarray(block)[start:stop] for block, start, stop in pieces if len(block)]
    return np.concatenate(filled) if filled else np.empty(0)


def _merge_tree(parts: list[Any]) -> Moments | Exception:
    merge = delayed(partitions.merge)
    while len(parts) > 1:
        parts = [merge(parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
    total: Moments | Exception = parts[0].compute()
    return total
