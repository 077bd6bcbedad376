"""The reader of CSV files."""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from gda.errors import Message
from gda.io.arrow import open_binary
from gda.io.csv import blocks
from gda.io.csv.header import find_header
from gda.io.csv.options import CsvOptions
from gda.io.csv.parser import BlockParser
from gda.io.csv.syntax import count_lines
from gda.io.tables import COLUMN_OPTIONS, Selection, SourceTable, Stretch, decoding, deferred, quote


class CsvTable(SourceTable):
    has_types = False

    def __init__(
        self, path: Path, compression: str | None, expected: list[str], options: CsvOptions
    ) -> None:
        self.name = str(path)
        self.path, self.compression, self.options = path, compression, options
        with self._open() as (stream, _):
            self.header = find_header(self._first_lines(stream), self.name, expected, options)
        self.columns = self.header.names
        self.has_names = options.header is not False

    def remarks(self, features: list[int]) -> Iterator[str]:
        for position in features:
            for cell in self.header.sampled(position):
                if re.fullmatch(r"0[0-9]+", cell):
                    yield Message(
                        f"{self.name}: column {quote(self.columns[position])} is used as a feature "
                        f"though it looks like an id ({quote(cell)}); choose the columns with ",
                        COLUMN_OPTIONS,
                    )
                    break

    def read(self, selection: Selection) -> Generator[Stretch, None, None]:
        parser = BlockParser(self.header, selection, self.options)
        with self._open() as (stream, share_read):
            for block in blocks.split(stream, self.header):
                if parser.may_settle_mark(block):
                    yield [parser.parse(block, share_read())]
                else:
                    yield deferred(parser.parse, block, share_read())

    @contextmanager
    def _open(self) -> Iterator[tuple[pa.NativeFile, Callable[[], float]]]:
        """Give a stream of UTF-8, and a function that tells the share of the file read."""
        encoding = self.options.encoding
        kind = f"{self.compression or encoding} data"
        with decoding(self.name, kind), open_binary(self.path) as file:
            size = max(file.size(), 1)
            stream = pa.input_stream(file, compression=self.compression)
            text = pa.transcoding_input_stream(stream, encoding, "utf-8")
            yield text, lambda: file.tell() / size

    def _first_lines(self, stream: pa.NativeFile) -> bytes:
        """Read enough whole lines to show the header."""
        head: bytes = stream.read(1 << 16)
        while more := stream.read(max(len(head), 1)):
            head += more
            lines = head[: max(head.rfind(b"\n"), head.rfind(b"\r", 0, -1)) + 1]
            # After an odd number of quotes, the last lines may all be inside one cell.
            is_enough = count_lines(lines) > 50 and lines.count(b'"') % 2 == 0
            if is_enough or (lines and len(head) > blocks.LONGEST_ROW):
                return lines
            if len(head) > blocks.LONGEST_ROW:
                raise ValueError(
                    f"{self.name}, line 1: the row is longer than {blocks.LONGEST_ROW >> 20} MB"
                )
        return head + b"\n"
