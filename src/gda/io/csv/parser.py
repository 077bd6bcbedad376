"""From a block of CSV rows to columns, through pyarrow."""

import re
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from gda.errors import listing, warn
from gda.io.csv import cells
from gda.io.csv.blocks import Block
from gda.io.csv.header import Header
from gda.io.csv.options import CsvOptions
from gda.io.csv.syntax import Row
from gda.io.tables import Batch, Selection, numbered, quote

#: The matrix of numbers, and the columns of text.
_Columns: TypeAlias = tuple[NDArray[np.float64], list[pa.Array]]

_IS_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE).fullmatch
# Stands in for the decimal mark until one shows, so that pyarrow takes only whole numbers.
_NO_MARK = "\x7f"


class BlockParser:
    """Turns blocks of one file into batches. Threads share it."""

    def __init__(self, header: Header, selection: Selection, options: CsvOptions) -> None:
        self.syntax, self.names, self.selection = header.syntax, header.names, selection
        self.numeric, self.textual = selection.numeric, selection.stored
        self.words = cells.number_words(options)
        self.fill_values = [float(w.replace(",", ".")) for w in self.words if cells.is_number(w)]
        sample = pa.array(
            [row[i] for row in header.sample for i in self.numeric if i < len(row)], pa.string()
        )
        self.mark = options.decimal or cells.decimal_mark(sample, self.words, self.syntax.delimiter)
        first = header.sample[0] if header.sample else []
        #: The cells of a regular row, counting the empty ones after trailing separators.
        self.n_cells = max(len(first), len(self.names))
        truths = {i for i, cell in enumerate(first) if cell.lower() in cells.TRUTHS}
        self.types = {i: pa.bool_() if i in truths else pa.float64() for i in self.numeric}
        self.has_warned = False

    def may_settle_mark(self, block: Block) -> bool:
        """Whether later blocks must wait for this one, to read their numbers in the same way."""
        comma = b'"' if self.syntax.delimiter == "," else b","
        return self.mark is None and (b"." in block.text or comma in block.text)

    def parse(self, block: Block, share_read: float) -> Batch:
        numbers, texts = self._read_regular(block.text) or self._read_irregular(block)
        if block.is_last:
            self._refuse_totals(block, numbers)
        n_features = len(self.selection.features)
        return self.selection.batch(
            numbers[:, :n_features],
            None if self.selection.weight is None else pa.array(numbers[:, n_features]),
            dict(zip(self.textual, texts, strict=True)),
            lambda row: self._place(block, row),
            share_read,
        )

    def _read_regular(self, text: bytearray) -> _Columns | None:
        """Let pyarrow convert the numbers as it reads. Give None on any doubt of the result."""
        if self.mark is None and _NO_MARK.encode() in text:
            return None
        spare = list(range(len(self.names), self.n_cells))
        as_text = dict.fromkeys(self.textual + spare, pa.string())
        try:
            table = rest = self._read(text, self.n_cells, as_text | self.types)
            if not as_text.keys().isdisjoint(self.types):  # A feature is also kept, as written.
                rest = self._read(text, self.n_cells, as_text)
        except pa.ArrowInvalid:
            return None
        columns = table.select([str(i) for i in self.numeric])
        if pa.bool_() in self.types.values():
            columns = columns.cast(pa.schema(dict.fromkeys(columns.schema.names, pa.float64())))
        numbers = np.asarray(columns.to_tensor(null_to_nan=True, row_major=False))
        gaps = np.isnan(numbers)
        is_doubtful = (
            any(pc.any(pc.not_equal(rest[str(i)], "")).as_py() for i in spare)
            # pyarrow takes nan(1) for a number, and -999 too if there are spaces around it.
            or (gaps.any() and gaps.sum() != sum(column.null_count for column in columns.columns))
            or np.isin(numbers, self.fill_values).any()
            or gaps.all(axis=1).any()  # The row may be an empty one.
        )
        return None if is_doubtful else (numbers, self._trimmed(rest, self.textual))

    def _read_irregular(self, block: Block) -> _Columns:
        """Even out the rows, and have pyarrow read them as text, so that a fault can be found."""
        as_text = dict.fromkeys(self.selection.positions, pa.string())
        if not (text := self._evened(block)):
            return np.empty((0, len(self.numeric))), [pa.array([], pa.string())] * len(self.textual)
        try:
            table = self._read(text, len(self.names), as_text)
        except pa.ArrowInvalid:
            for row in self._rows(block):
                self.syntax.cells(row)  # Names the line that is not UTF-8.
            raise
        # Row by row, so that the first fault is the one reported.
        order = np.arange(len(table) * len(self.numeric)).reshape(-1, len(table)).T
        numeric = pa.concat_arrays(self._trimmed(table, self.numeric)).take(order.ravel())
        if mark := self.mark or cells.decimal_mark(numeric, self.words, self.syntax.delimiter):
            self.mark = mark

        def locate(index: int) -> str:
            row, column = divmod(index, len(self.numeric))
            return f"{self._place(block, row)}, column {quote(self.names[self.numeric[column]])}"

        numbers = cells.parse_numbers(numeric, mark, self.words, locate)
        return numbers.reshape(order.shape), self._trimmed(table, self.textual)

    def _read(
        self, text: bytes | bytearray, n_cells: int, types: dict[int, pa.DataType]
    ) -> pa.RecordBatch:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(self.syntax.without_spaces_before_quotes(text)),
            pyarrow.csv.ReadOptions(
                column_names=numbered(n_cells), use_threads=False, block_size=len(text) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.syntax.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=len(self.names) > 1,
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=[str(i) for i in types],
                column_types={str(i): kind for i, kind in types.items()},
                null_values=[word for word, value in self.words.items() if np.isnan(value)],
                true_values=[word for word, value in self.words.items() if value == 1],
                false_values=[word for word, value in self.words.items() if value == 0],
                decimal_point=self.mark or _NO_MARK,
            ),
        )
        batches = table.combine_chunks().to_batches()
        return batches[0] if batches else pa.RecordBatch.from_pylist([], table.schema)

    def _trimmed(self, table: pa.RecordBatch, positions: list[int]) -> list[pa.Array]:
        return [pc.utf8_trim(table[str(i)], cells.PADDING) for i in positions]

    def _evened(self, block: Block) -> bytes:
        """The block without its empty rows and trailing separators."""
        syntax, width = self.syntax, len(self.names)
        first_cells, lines, gap = syntax.first_cells(width), [], None
        for row in syntax.rows(block.text, block.first_line):
            if syntax.is_empty(row):
                if width == 1 or row.text.strip(b" \r\n"):
                    gap = gap or row
                continue
            self._remark_on(gap)
            used = first_cells.match(row.text)
            if not used or not syntax.is_empty(row._replace(text=row.text[used.end() :])):
                found = syntax.cells(row)
                raise ValueError(
                    f"{syntax.place(row)} does not have the table's {width} columns but "
                    f"{len(found)} ({listing(found, 6)}); correct or delete the line"
                )
            lines.append(used[0] + b"\n")
        if not block.is_last:
            self._remark_on(gap)
        return b"".join(lines)

    def _remark_on(self, gap: Row | None) -> None:
        """Bare separators amid the data may be a gap in a sheet, or a row of missing values."""
        if gap and not self.has_warned:
            self.has_warned = True
            warn(
                f"{self.syntax.name}: rows with nothing in them, such as line {gap.line}, are "
                "passed over; write NA for missing values to keep such a row"
            )

    def _refuse_totals(self, block: Block, numbers: NDArray[np.float64]) -> None:
        """A spreadsheet's closing row of sums would otherwise pass for one more sample."""
        ending = block.text[-4096 - 32 * len(self.names) :].lower()
        if len(numbers) < 3 or (b"total" not in ending and b"sum" not in ending):
            return
        sizes = np.nan_to_num(abs(numbers))
        if not (sizes[-1] > sizes[:-1].max(axis=0)).any():
            return
        *above, last = map(self.syntax.cells, rows := self._rows(block))
        for position, cell in enumerate(last):
            if _IS_TOTAL(cell) and all(other[position] != cell for other in above):
                raise ValueError(f"{self.syntax.place(rows[-1])} is a row of totals; delete it")

    def _rows(self, block: Block) -> list[Row]:
        rows = self.syntax.rows(block.text, block.first_line)
        return [row for row in rows if not self.syntax.is_empty(row)]

    def _place(self, block: Block, row: int) -> str:
        return self.syntax.place(self._rows(block)[row])
