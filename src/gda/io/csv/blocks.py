"""Cut a stream of CSV bytes into blocks of whole rows."""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from gda.io.csv.header import Header
from gda.io.csv.syntax import count_lines

BLOCK_BYTES = 4 << 20
#: Bytes. Without a limit, one unclosed quote would draw the whole file into memory.
LONGEST_ROW = 32 << 20


class Block(NamedTuple):
    text: bytearray
    first_line: int
    is_last: bool


def split(stream: pa.NativeFile, header: Header) -> Iterator[Block]:
    """Yield the rows below the header, from a stream that stands at the start of the file."""
    syntax, line = header.syntax, 1 + count_lines(stream.read(header.size))
    # pyarrow spends as long on starting a column as on dozens of its cells.
    size = BLOCK_BYTES * min(1 + len(header.names) // 4000, 4)
    rest, ahead = bytearray(), b""
    while True:
        # A long row doubles the block, so that it is scanned only a few times.
        start = len(rest) + len(ahead)
        text = bytearray(start + max(size, len(rest)))
        text[:start] = rest + ahead
        del text[start + stream.readinto(memoryview(text)[start:]) :]
        # A short tail joins the block before it: closing rows are judged by those above them.
        ahead = stream.read(size // 16)
        if at_end := len(ahead) < size // 16:
            text += ahead
            text += b"" if text.endswith(b"\n") else b"\n"
        # A final CR may be the first half of a CRLF.
        end = text.rfind(b"\n") + 1
        end = syntax.whole_rows(text, max(end, text.rfind(b"\r", end, -1) + 1))
        rest = text[end:]
        del text[end:]
        if text:
            yield Block(text, line, at_end and not rest)
            line += count_lines(text)
        if at_end and not rest:
            return
        if at_end or len(rest) > LONGEST_ROW:
            fault = (
                "a quoted value is not closed, or text follows its closing quote"
                if b'"' in rest
                else f"the row is longer than {LONGEST_ROW >> 20} MB"
            )
            raise ValueError(f"{syntax.name}, line {line}: {fault}")
