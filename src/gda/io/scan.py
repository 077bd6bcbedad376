"""One pass over a source: the chosen columns of all its tables, batch by batch, in order."""

import math
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from gda._base.machine import resolve_threads
from gda.io.pipeline import Stream, one_by_one, read_ahead
from gda.io.rows import Rows, ScannedColumns
from gda.io.selection import Features
from gda.io.sources import Parts
from gda.io.tables import (
    Column,
    ColumnOrFile,
    Readers,
)

#: Called after each batch with the rows so far, and the share of the files read.
Progress: TypeAlias = Callable[[int, float], None]

T = TypeVar("T")

# Overstated, since rows that wait gain nothing by being many.
_BYTES_PER_VALUE = 16
_SMALL_RESULT = 1 << 20


@dataclass(frozen=True)
class Scan:
    """What to read from a source."""

    parts: Parts
    features: Features
    label: ColumnOrFile | None = None
    weight: ColumnOrFile | None = None
    keep: Sequence[Column] = ()

    def map(
        self,
        in_turn: Callable[[Rows], T],
        in_parallel: Callable[[Rows], T] | None,
        n_threads: int | None,
        progress: Progress | None,
    ) -> Generator[T, None, None]:
        """Yield a result for each batch, in order. Close this to stop the threads.

        `in_turn` makes it on the calling thread. Where it pays, `in_parallel` makes it instead on
        the thread that read the batch, and must start no more. The choice never depends on timing.
        """
        n_cores = resolve_threads(n_threads)
        n_workers = min(n_cores, self.parts.most_readers)
        n_each = math.ceil(n_workers / max(len(self.parts.files), 1))

        def stream(batches: Iterator[Rows], is_long: bool) -> Stream[_Waiting[T]]:
            for rows in batches:
                if is_long and in_parallel:
                    result = in_parallel(rows)
                    size = getattr(result, "nbytes", _SMALL_RESULT)
                    yield _Waiting(partial(_same, result), len(rows), rows.share_read), size
                else:
                    size = _BYTES_PER_VALUE * len(rows) * (rows.X.n_columns + len(rows.others))
                    yield _Waiting(partial(in_turn, rows), len(rows), rows.share_read), size

        n_rows = 0
        with closing(self._stretches(Readers(n_each, n_cores > n_workers))) as stretches:
            streams = (stream(*stretch) for stretch in stretches)
            # A caller's iterable, such as a database cursor, may be tied to the caller's thread.
            in_order = read_ahead(streams, n_workers) if self.parts.files else one_by_one(streams)
            with closing(in_order) as results:
                for waiting in results:
                    yield waiting.result()
                    n_rows += waiting.n_rows
                    if progress:
                        progress(n_rows, waiting.share_read)

    def _stretches(self, readers: Readers) -> Generator[tuple[Iterator[Rows], bool], None, None]:
        label, weight = (
            os.fspath(role) if isinstance(role, os.PathLike) else role
            for role in (self.label, self.weight)
        )
        named = [column for column in (label, weight, *self.keep) if isinstance(column, str)]
        label_types = set()
        for part in self.parts.open(lambda: named + self.features.expected):
            columns = ScannedColumns(part, self.features, label, weight, self.keep)
            # The first labels set the type of the rest, so only their like may jump the queue.
            label_types.add(columns.label_type)
            in_any_order = label is None or (len(label_types) == 1 and None not in label_types)
            with closing(part.table.read(columns.selection, readers)) as stretches:
                for stretch in stretches:
                    yield map(columns.rows, stretch.batches), stretch.is_long and in_any_order


class _Waiting(NamedTuple, Generic[T]):
    result: Callable[[], T]
    n_rows: int
    share_read: float


def _same(result: T) -> T:
    return result
