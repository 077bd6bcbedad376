"""The reader of Parquet files."""

from collections.abc import Generator, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from gda.io.arrow import ArrowTable, open_binary
from gda.io.tables import Batch, Selection, Stretch, decoding, rows_per_batch

# A smaller file is read a column chunk at a time, which checks each page's size before
# allocating for it.
_SMALL_FILE = 16 << 20
# Small row groups are joined into stretches of this many batches.
_BATCHES_IN_A_STRETCH = 4
# Past this width arithmetic outweighs reading, and is better spread over threads by the core.
_NARROW = 40


class ParquetTable(ArrowTable):
    """One file. With `enough_stretches` of row groups, its readers keep every core busy."""

    def __init__(self, path: Path, enough_stretches: float) -> None:
        self.path, self.enough_stretches = path, enough_stretches
        with decoding(str(path), "Parquet"), open_binary(path) as file:
            parquet = pq.ParquetFile(file)
            self.metadata = parquet.metadata
            super().__init__(str(path), parquet.schema_arrow)
            groups = map(self.metadata.row_group, range(self.metadata.num_row_groups))
            self.group_sizes = [group.num_rows for group in groups]
        self._check_count(sum(self.group_sizes), self.metadata.num_rows)

    def has_long_stretches(self, selection: Selection) -> bool:
        is_narrow = self._width(selection) <= _NARROW
        return is_narrow and len(list(self._runs(selection))) >= self.enough_stretches

    def read(self, selection: Selection) -> Generator[Stretch, None, None]:
        # Where row groups cannot keep every core busy, Arrow's threads share out the columns.
        use_threads = not self.has_long_stretches(selection)
        runs = list(self._runs(selection))
        for groups, rows in runs:
            yield self._batches(selection, groups, rows, use_threads)
        if not runs:
            yield self._no_rows(selection)

    def _runs(self, selection: Selection) -> Iterator[tuple[range, range]]:
        """Yield consecutive row groups, and their rows."""
        least_rows = _BATCHES_IN_A_STRETCH * rows_per_batch(self._width(selection))
        first_group = first_row = end_row = 0
        for end_group, size in enumerate(self.group_sizes, 1):
            end_row += size
            is_last = end_group == len(self.group_sizes)
            if end_row - first_row >= (1 if is_last else least_rows):
                yield range(first_group, end_group), range(first_row, end_row)
                first_group, first_row = end_group, end_row

    def _batches(
        self, selection: Selection, groups: range, rows: range, use_threads: bool
    ) -> Iterator[Batch]:
        names = [self.columns[position] for position in selection.positions]
        label = selection.label
        has_text_label = label is not None and self.types[label] in (pa.string(), pa.large_string())
        size, first = rows_per_batch(self._width(selection)), rows.start
        with decoding(self.name, "Parquet"), open_binary(self.path) as file:
            parquet = pq.ParquetFile(
                file,
                metadata=self.metadata,
                read_dictionary=[self.columns[label or 0]] if has_text_label else None,
                # Page by page. The default holds on to every row group that it has read.
                pre_buffer=False,
                buffer_size=1 << 16 if file.size() > _SMALL_FILE else 0,
                page_checksum_verification=True,
            )
            for stored in parquet.iter_batches(size, list(groups), names, use_threads):
                stored = stored.select(names)
                stored.validate(full=True)
                end = first + stored.num_rows
                yield self._batch(stored, selection, first, end / max(self.metadata.num_rows, 1))
                first = end
        self._check_count(first - rows.start, rows.stop - rows.start)

    def _check_count(self, found: int, declared: int) -> None:
        if found != declared:
            raise ValueError(
                f"{self.name} is damaged: it has {found:,} rows where it declares {declared:,}"
            )
