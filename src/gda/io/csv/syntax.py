"""Where the rows and cells of CSV text begin and end."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gda.errors import Message, Option
from gda.io.csv.cells import PADDING

# Repeated groups are atomic, as possessive ones alone match wrongly in early Python 3.11.
_IN_QUOTES = r'[^"]*+(?>""[^"]*+)*+'
_LINE_END = r"(?:\r\n?|\n)"


class Row(NamedTuple):
    #: Where the row starts, from 1.
    line: int
    #: As it stands in the file, with its line end.
    text: bytes
    #: The offset of the next row.
    end: int


class Syntax:
    """The rules of one file. Every text given to it must close with a line end."""

    def __init__(self, name: str, delimiter: str) -> None:
        self.name, self.delimiter = name, delimiter
        sep = re.escape(delimiter)
        stop, bare = rf"[{sep}\r\n]", rf"[^{sep}\r\n]*+"
        sound = rf' *+(?:"{_IN_QUOTES}" *+|(?!"){bare})'
        # Titles follow no rules, so a row is found whatever its quotes are like.
        cell = rf' *+(?>"{_IN_QUOTES}"|){bare}'
        self._sound_cells = _compile(rf'(?>[^"]*{stop}|{sound}{stop})*+')
        self._sound_rows = _compile(rf"(?>{sound}(?>{sep}{sound})*+{_LINE_END})*+")
        self._row = _compile(rf"{cell}(?>{sep}{cell})*+{_LINE_END}")
        self._cell = _compile(rf' *+(?>"({_IN_QUOTES})"|)({bare})(?:{sep}|{_LINE_END})')
        self._quoted = _compile(rf'({stop}) *+("{_IN_QUOTES}")')
        self._cell_pattern, self._blanks = cell, f'{delimiter}{PADDING}"\r\n'.encode()

    def whole_rows(self, text: bytearray, end: int) -> int:
        """The size of the rows before `end`, up to the first whose quotes do not close properly.

        pyarrow would let such a quote swallow the rows below it.
        """
        if b'"' not in text or self._sound_cells.fullmatch(text, 0, end):
            return end
        return next(self._sound_rows.finditer(text, 0, end)).end()

    def rows(self, text: bytes | bytearray, line: int, start: int = 0) -> Iterator[Row]:
        for found in self._row.finditer(text, start):
            yield (row := Row(line, bytes(found[0]), found.end()))
            line += len(row.text.splitlines())

    def cells(self, row: Row) -> list[str]:
        """The trimmed cells of a row, for a look at the header or for a message."""
        parts = self._cell.findall(row.text)
        cells = (quoted.replace(b'""', b'"') + bare for quoted, bare in parts)
        try:
            return [cell.decode().strip(PADDING) for cell in cells]
        except UnicodeDecodeError as error:
            fault = (
                f"{self.place(row)}: byte {error.object[error.start]:#x} is not UTF-8 text; save "
                "the file as UTF-8, or name its encoding (such as cp1252 or utf-16) with "
            )
            raise ValueError(Message(fault, Option("encoding"))) from None

    def is_empty(self, row: Row) -> bool:
        return not row.text.lstrip(self._blanks) and not any(self.cells(row))

    def first_cells(self, count: int) -> re.Pattern[bytes]:
        cell = self._cell_pattern
        return _compile(rf"{cell}(?>{re.escape(self.delimiter)}{cell}){{{count - 1}}}")

    def without_spaces_before_quotes(self, text: bytes | bytearray) -> bytes | bytearray:
        """To pyarrow, a quote after a space is only text."""
        if b'"' not in text or b' "' not in text:  # One byte is much the quicker to look for.
            return text
        return b"".join(self._quoted.split(b"\n" + text))[1:]

    def place(self, row: Row) -> str:
        return f"{self.name}, line {row.line}"


def count_lines(text: bytes | bytearray) -> int:
    codes = np.frombuffer(text, np.uint8)
    ends = codes == ord("\n")
    if b"\r" in text:
        returns = codes == ord("\r")
        ends[1:] &= ~returns[:-1]
        ends |= returns
    return int(np.count_nonzero(ends))


def _compile(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.encode())
