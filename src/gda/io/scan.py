"""One pass over a source: the chosen columns of all its tables, batch by batch, in order."""

from collections.abc import Callable, Generator
from contextlib import closing
from typing import TypeAlias, TypeVar

from gda._base.machine import resolve_threads
from gda.io.columns import Columns
from gda.io.pipeline import Stream, read_ahead
from gda.io.sources import Tables
from gda.io.tables import Batch, Stretch

#: Called after each batch with the rows so far, and the share of the files read.
Progress: TypeAlias = Callable[[int, float], None]

T = TypeVar("T")

# Overstated, since rows that wait gain nothing by being many.
_BYTES_PER_VALUE = 16
_SMALL_RESULT = 1 << 20
_RESULT_NUMBERS = 1 << 22


def scan(
    tables: Tables,
    columns: Columns,
    n_threads: int | None,
    progress: Progress | None,
    in_turn: Callable[[Batch], T],
    in_parallel: Callable[[Batch], T] | None = None,
    result_width: int = 1,
) -> Generator[T, None, None]:
    """Yield a result for each batch, in order. Close this to stop the threads.

    `in_turn` makes it on the calling thread. Where it pays, `in_parallel` makes it instead on
    the thread that read the batch, and must start no more. The choice never depends on timing.
    Batches are cut short if each row gives many numbers, `result_width` of them.
    """
    n_cores, most_rows = resolve_threads(n_threads), max(_RESULT_NUMBERS // result_width, 64)

    def stream(stretch: Stretch, may_compute: bool) -> Stream[tuple[Batch | T, int, float]]:
        """Yield each batch or its result, with its rows and the share of the source read."""
        for batch in (piece for whole in stretch for piece in whole.pieces(most_rows)):
            table = batch.selection.table
            share_read = table.share_before + table.share * batch.share_read
            if may_compute and in_parallel:
                result = in_parallel(batch)
                yield (result, len(batch), share_read), getattr(result, "nbytes", _SMALL_RESULT)
            else:
                size = _BYTES_PER_VALUE * len(batch) * (batch.X.n_columns + len(batch.others))
                yield (batch, len(batch), share_read), size

    with closing(_stretches(tables, columns, n_cores)) as stretches:
        streams = (stream(*stretch) for stretch in stretches)
        if tables.files:
            in_order = read_ahead(streams, tables.n_readers(n_cores))
        else:  # A caller's iterable, such as a database cursor, may be tied to the caller's thread.
            in_order = (item for items in streams for item, _ in items)
        rows_so_far = 0
        with closing(in_order):
            for item, n_rows, share_read in in_order:
                yield in_turn(item) if isinstance(item, Batch) else item
                rows_so_far += n_rows
                if progress:
                    progress(rows_so_far, share_read)


def _stretches(
    tables: Tables, columns: Columns, n_cores: int
) -> Generator[tuple[Stretch, bool], None, None]:
    """Yield each stretch, and whether the thread that reads it may compute on it."""
    label_types = set()
    for table in tables.open(lambda: columns.expected, n_cores):
        selection = columns.select(table)
        # The first labels set the type of the rest, so only their like may jump the queue.
        label = selection.label
        label_types.add(table.types[label] if table.types and label is not None else None)
        in_any_order = columns.label is None or (len(label_types) == 1 and None not in label_types)
        may_compute = in_any_order and table.has_long_stretches(selection)
        with closing(table.read(selection)) as stretches:
            for stretch in stretches:
                yield stretch, may_compute
