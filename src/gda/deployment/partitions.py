"""What Dask and Spark have in common: rows in ordered partitions, each handled by one task.

The engine already runs a task on every core, so a task uses the threads of its own slot, whatever
the estimator's `n_threads`.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeAlias

from gda._base.typing import Data
from gda.deployment.models import Deployable, finish
from gda.errors import BadValueError
from gda.inputs import Table, as_table
from gda.moments import Moments
from gda.options import Options

#: Some rows: `(X, y, sample_weight)`.
Batch: TypeAlias = tuple[Data, Data, Data]


@contextlib.contextmanager
def locating_errors(partition: int, first_row: Callable[[], int] = lambda: 0) -> Iterator[None]:
    """Re-word a complaint about a row of a batch as one about the partition."""
    try:
        yield
    except BadValueError as error:
        moved = BadValueError(error.problem, first_row() + error.row, error.column)
        raise ValueError(f"partition {partition}, {moved}") from None


def gather(options: Options, partition: int, batches: Iterable[Batch], n_threads: int) -> Moments:
    """The moments of one partition."""
    moments = replace(options, n_threads=n_threads).new_moments()
    with locating_errors(partition, lambda: moments.n_rows):
        for X, y, sample_weight in batches:
            if len(y):  # the columns of an empty batch can have any type
                moments.update(X, y, sample_weight)
    moments.n_threads = options.n_threads
    return moments


def merge(parts: Iterable[Moments | Exception]) -> Moments | Exception:
    """Add up neighbouring partitions, in their order, which `half_life` depends on.

    A partition that has no moments gives the reason instead, and the first reason is passed on.
    """

    total = None
    for part in parts:
        if isinstance(part, Exception):
            return part
        try:
            total = part if total is None else total + part
        except ValueError as error:
            return error
    return Moments() if total is None else total


def finish_tree(estimator: Any, options: Options, total: Moments | Exception) -> None:
    """Fit the estimator from the root of the merge tree."""
    if isinstance(total, Exception):
        raise total
    finish(estimator, options, total)


def as_fitted(model: Deployable, X: Data) -> Table:
    """Rows whose column names the driver has checked, under the model's."""
    return as_table(X)._replace(names=model.feature_names)
