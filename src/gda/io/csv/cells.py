"""What the text of a cell means."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gda.errors import Message, Option
from gda.io.csv.options import CsvOptions
from gda.io.tables import COLUMN_OPTIONS, quote

#: What is trimmed from around a value.
PADDING = " \t\0\N{NO-BREAK SPACE}"

TRUTHS = {"true": 1.0, "false": 0.0}

_MISSING_LABELS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "?")
# These make sense as the name of a class, but not as a number.
_MISSING_NUMBERS = (*_MISSING_LABELS, "na", "Null", "None", "none", "missing", "#NA", ".")

_NUMBER = r"(?i)^[+-]?(?:(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:e[+-]?[0-9]+)?|inf|infinity|nan)$"
_MAY_BE_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_GROUPED = r"[+-]?[0-9]{1,3}(?:[.,'\s][0-9]{3})+(?:[.,][0-9]*)?"


def missing_labels(options: CsvOptions) -> Sequence[str]:
    return _MISSING_LABELS if options.na_values is None else options.na_values


def number_words(options: CsvOptions) -> dict[str, float]:
    """The cells that stand for a number without being one."""
    missing = _MISSING_NUMBERS if options.na_values is None else options.na_values
    truths = {case(word): TRUTHS[word] for word in TRUTHS for case in (str, str.title, str.upper)}
    return truths | dict.fromkeys(["", *missing], np.nan)


def is_number(cell: str) -> bool:
    return re.fullmatch(_NUMBER, cell, re.ASCII) is not None


def decimal_mark(cells: pa.Array, words: dict[str, float], delimiter: str) -> str | None:
    """The mark of the first number that can be read in only one way: 1,5 but not 1,500."""
    marked = cells.filter(pc.match_substring_regex(cells, "[.,]")).to_pylist()
    has_point = False
    for cell in marked:
        if is_number(cell) and cell not in words:
            if not re.match(_MAY_BE_THOUSANDS, cell):
                return "." if "." in cell else ","
            has_point |= "." in cell
    # Where a semicolon separates, 1.500 is as likely to be a thousand and a half.
    return "." if has_point and delimiter != ";" else None


def parse_numbers(
    cells: pa.Array, mark: str | None, words: dict[str, float], locate: Callable[[int], str]
) -> NDArray[np.float64]:
    """Read trimmed cells as float64. With no decimal `mark`, only whole numbers will do."""
    word = pc.index_in(cells, pa.array(list(words)))
    plain = pc.if_else(word.is_null(), cells, None)
    is_sound = pc.match_substring_regex(plain, _NUMBER)
    for other in {".", ","} - {mark}:
        is_sound = pc.and_not(is_sound, pc.match_substring(plain, other))
    if (first := pc.index(is_sound, False).as_py()) >= 0:
        cell = cells[first].as_py()
        raise ValueError(Message(f"{locate(first)}: {quote(cell)} ", _why_not_a_number(cell, mark)))
    numbers = pc.replace_substring(plain, ",", ".").cast(pa.float64())
    return np.asarray(pc.coalesce(numbers, pa.array(words.values()).take(word)))


def _why_not_a_number(cell: str, mark: str | None) -> str:
    if re.match(_MAY_BE_THOUSANDS, cell):
        return Message(
            "may have a decimal mark or a thousands separator; name the decimal mark with ",
            Option("decimal"),
            ", or save the file without thousands separators",
        )
    if is_number(cell):
        return f"does not use the decimal mark {mark!r} of the rest of the file"
    if re.fullmatch(_GROUPED, cell):
        return "has thousands separators; save the file without them"
    if re.search(r"\d", cell) and not re.search(r"[A-Za-z]", cell):
        return "is not a plain number such as -12.5; correct the cell or its number format"
    return Message(
        "is not a number; correct the cell, list it in ",
        Option("na_values"),
        " if it means missing, or leave the column out with ",
        COLUMN_OPTIONS,
    )
