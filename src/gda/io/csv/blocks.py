"""Cut a stream of CSV bytes into blocks of whole rows."""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from gda.io.csv.syntax import Syntax, count_lines

BLOCK_BYTES = 4 << 20
#: Bytes. Without a limit, one unclosed quote would draw the whole file into memory.
LONGEST_ROW = 32 << 20


class Block(NamedTuple):
    text: bytearray
    first_line: int
    is_last: bool


def split(stream: pa.NativeFile, syntax: Syntax, line: int) -> Iterator[Block]:
    """Yield all the rows that are left in `stream`, the first of which is on `line`."""
    ahead = stream.read_buffer(BLOCK_BYTES)
    rest = bytearray()
    while True:
        # A long row doubles the block, so that it is scanned only a few times.
        size = max(BLOCK_BYTES, len(rest))
        text, ahead = rest + ahead, stream.read_buffer(size)
        # A short tail joins the block before it: closing rows are judged by those above them.
        if at_end := len(ahead) < size:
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
