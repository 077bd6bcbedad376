"""Find a CSV file's separator and header from its first lines."""

import re
from collections import Counter
from dataclasses import dataclass

from gda.errors import Message, Option, listing
from gda.io.csv.cells import is_number
from gda.io.csv.options import CsvOptions
from gda.io.csv.syntax import Row, Syntax, count_lines
from gda.io.tables import fold, numbered

_DELIMITERS = ",;\t|"
# A byte-order mark, and the line on which Excel declares the separator.
_PREAMBLE = re.compile(rb'(?:\xef\xbb\xbf)?(?:"?sep=([,;\t|])"?[ \t]*(?:\r\n?|\n))?')
_SAMPLE_ROWS = 200
_SAMPLE_CELLS = 20_000


@dataclass(frozen=True)
class Header:
    syntax: Syntax
    names: list[str]
    #: The bytes of the names and of all above them.
    size: int
    #: The cells of the first rows of data.
    sample: list[list[str]]

    def sampled(self, position: int) -> list[str]:
        return [cells[position] for cells in self.sample if position < len(cells)]


def find_header(text: bytes, name: str, expected: list[str], options: CsvOptions) -> Header:
    """Try each separator, and keep the one that shows the `expected` names and the most numbers."""
    wanted = {fold(column) for column in expected} if options.header is not False else set()
    preamble = next(_PREAMBLE.finditer(text))
    delimiters = options.delimiter or (preamble[1] or b"").decode() or _DELIMITERS
    readings = [_Reading(Syntax(name, sep), text, preamble.end(), wanted) for sep in delimiters]
    best = max(readings, key=_Reading.merit)
    return best.without_names() if options.header is False else best.with_names(options.header)


class _Reading:
    """The first rows as one separator splits them."""

    def __init__(self, syntax: Syntax, text: bytes, start: int, wanted: set[str]) -> None:
        self.syntax, self.start = syntax, start
        self.rows: list[Row] = []
        self.cells: list[list[str]] = []
        for row in syntax.rows(text, 1 + count_lines(text[:start]), start):
            if any(cells := syntax.cells(row)):
                self.rows.append(row)
                self.cells.append(cells)
                if len(self.rows) > min(_SAMPLE_ROWS, max(10, _SAMPLE_CELLS // len(cells))):
                    break
        if not self.rows:
            raise ValueError(f"{syntax.name} is empty")
        # The later rows are the ones most surely below any title.
        self.later = self.cells[len(self.cells) // 2 :]
        extents = Counter(map(_extent, self.later))
        self.width = max(extents, key=lambda extent: (extents[extent], extent))
        found = [wanted.intersection(map(fold, cells)) for cells in self.cells]
        self.top = max(range(len(found)), key=lambda i: (len(found[i]), self._fullness(i)))
        self.found = found[self.top]

    def _fullness(self, index: int) -> int:
        # A data frame's index has no name, so a header may start with an empty cell.
        return min(self.width, 1 + sum(map(bool, self.cells[index][1:])))

    def merit(self) -> tuple[int, float, int]:
        filled = [cell for cells in self.cells[-20:] for cell in cells if cell]
        return len(self.found), sum(map(is_number, filled)) / len(filled), self.width

    def without_names(self) -> Header:
        """Only a line that could not be a row, however many values it lacked, is a title."""
        size = Counter(map(len, self.later)).most_common(1)[0][0]
        width = max(_extent(cells) for cells in self.cells if len(cells) == size)
        n_titles = next(
            i for i, row in enumerate(self.cells) if len(row) >= width or any(map(is_number, row))
        )
        above = self.rows[n_titles - 1].end if n_titles else self.start
        return Header(self.syntax, numbered(width), above, self.cells[n_titles:])

    def with_names(self, is_certain: bool | None) -> Header:
        top, names = self.rows[self.top], self.cells[self.top]
        for row, cells in zip(self.rows[: self.top], self.cells, strict=False):
            if self._is_data(cells):
                raise ValueError(
                    f"{self.syntax.place(row)} looks like data ({listing(cells, 4)}) but stands "
                    f"above the header on line {top.line}; put the header first"
                )
        if not is_certain and self._is_data(names) and not self._names_are_numbers():
            fault = (
                f"{self.syntax.place(top)} holds numbers ({listing(names, 4)}) where the column "
                "names should be; add a header, or say whether there is one with "
            )
            raise ValueError(
                Message(fault, Option("header", True), " or ", Option("header", False))
            )
        below = self.cells[self.top + 1 :]
        return Header(self.syntax, names[: _extent(names)], top.end, below)

    def _is_data(self, cells: list[str]) -> bool:
        """Whether a row is as wide as the table, with numbers where the later rows have them."""
        later = self.cells[self.top + 1 :][-5:] or self.cells[-1:]
        numeric = {i for other in later for i, cell in enumerate(other) if is_number(cell)}
        under = [cell for i, cell in enumerate(cells) if i in numeric]
        as_wide = len(cells) == len(later[0]) or _extent(cells) >= self.width
        return as_wide and 2 * sum(map(is_number, under)) > len(under)

    def _names_are_numbers(self) -> bool:
        """Whether the top row is a header all the same, as of wavelengths or pandas' 0, 1, 2."""
        if len(self.found) > 1 or not all(map(is_number, self.found)):
            return True
        names = [cell for cell in self.cells[self.top] if cell]
        below = (cell for cells in self.cells[self.top + 1 :] for cell in cells)
        unlike_data = len(names) > 5 or any(is_number(c) and not c.isdigit() for c in below)
        return names == numbered(len(names)) and unlike_data


def _extent(cells: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return len(cells) - next(i for i, cell in enumerate(reversed(cells)) if cell)
