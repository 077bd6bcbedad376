"""What executors run: from a partition's record batches to its moments or its predictions."""

import pickle
from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyspark import TaskContext

from gda.deployment import partitions
from gda.deployment.arrow import predicted_columns
from gda.deployment.models import Deployable
from gda.moments import Moments
from gda.options import Options
from gda.spark.columns import Features, alias

#: A part is the pickled moments of neighbouring partitions, or the error that they met.
PART_SCHEMA = "position long, part binary"


def _slot() -> tuple[int, int]:
    """This task's partition, and the threads that it may use."""
    context = TaskContext.get()
    assert context is not None
    return context.partitionId(), context.cpus()


def _as_row(position: int, part: Moments | Exception) -> pa.RecordBatch:
    return pa.record_batch({"position": [position], "part": [pickle.dumps(part)]})


def gather(
    options: Options,
    features: Features,
    label: int,
    weight: int | None,
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    partition, n_threads = _slot()
    rows = (
        (
            features.read(batch),
            batch[alias(label)],
            None if weight is None else batch[alias(weight)],
        )
        for batch in batches
        if batch.num_rows
    )
    part: Moments | Exception
    try:
        part = partitions.gather(options, partition, rows, n_threads)
    except (ValueError, TypeError) as error:
        part = error  # raised here, it would be retried, and then buried in a Java stack trace
    yield _as_row(partition, part)


def merge_rows(rows: Iterable[tuple[int, bytes]]) -> Moments | Exception:
    return partitions.merge(pickle.loads(part) for _, part in sorted(rows))


def merge(group: pa.Table) -> pa.Table:
    rows = zip(group["position"].to_pylist(), group["part"].to_pylist(), strict=True)
    return pa.table(_as_row(group["group"][0].as_py(), merge_rows(rows)))


def score(
    model: Deployable,
    labels: pa.Array,
    features: Features,
    n_kept: int,
    proba: bool,
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    """Give the first `n_kept` columns back, with the new ones after them."""
    (partition, n_threads), first_row = _slot(), 0
    with partitions.locating_errors(partition, lambda: first_row):
        for batch in filter(len, batches):
            X = partitions.as_fitted(model, features.read(batch))
            label, *chances = predicted_columns(model, labels, X, proba, n_threads)
            added = [label, *(column.cast(pa.float64()) for column in chances)]
            names = [*batch.schema.names[:n_kept], *(f"new{i}" for i in range(len(added)))]
            yield pa.record_batch([*batch.columns[:n_kept], *added], names=names)
            first_row += len(batch)
