"""Labels of one type, from files that store them in different types or only as text."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gda.errors import Message, Option
from gda.io.csv.cells import PADDING, TRUTHS, missing_labels
from gda.io.csv.options import CsvOptions
from gda.io.tables import Batch, fold, quote

_ARROW_TYPES: dict[type, pa.DataType] = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
}
_DESCRIPTIONS = {bool: "true or false", int: "whole numbers", float: "numbers"}

# Only spellings that the number gives back: 007, +1 and 1e3 are names.
_WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]{0,18})(?:\.0+)?").fullmatch


class LabelTypeError(ValueError):
    """A label does not have the type of those before it."""


class LabelReader:
    """Gives each column of labels the type of a model's classes, or else of the first column.

    Parameters
    ----------
    classes : iterable
        The classes known so far.
    as_text : bool
        Whether labels are text whatever they look like, if no class is known.
    lenient : bool
        Whether ``007`` and ``+7`` may stand for a known class 7, as they would have for
        whatever program read the model's training data.
    """

    def __init__(
        self,
        csv: CsvOptions,
        classes: Iterable[Any] = (),
        *,
        as_text: bool = False,
        lenient: bool = False,
    ) -> None:
        known = list(classes)
        self.kind: type | None = str if as_text or csv.text_labels else None
        if known:
            self.kind = type(known[0])
        self.lenient = lenient
        self.spellings = {_tidy(label): label for label in known if isinstance(label, str)}
        self.spellings |= {label: label for label in known if isinstance(label, str)}
        self.missing = {"", *missing_labels(csv)} - self.spellings.keys()

    def read(self, batch: Batch, which: int = 0) -> pa.Array:
        """Convert the labels of a batch that has rows, or another of its further columns."""
        column, selection = batch.others[which], batch.selection
        is_text = selection.label is None or not selection.table.has_types

        name = quote(selection.other_names[which])

        def locate(row: int) -> str:
            return f"{batch.locate(row)}, column {name}"

        may_be_missing = column.null_count or pa.types.is_floating(column.type)
        if (
            may_be_missing
            and (row := pc.index(column.is_null(nan_is_null=True), True).as_py()) >= 0
        ):
            raise ValueError(f"{locate(row)}: the label is missing; fill it in or delete the row")
        if not is_text:
            stored = type(column[0].as_py())
            if pa.types.is_nested(column.type):
                raise ValueError(f"{locate(0)}: labels cannot be of type {column.type}")
            self.kind = self.kind or stored
            if self.kind is stored:
                return column

        if isinstance(column.type, pa.DictionaryType):
            column = column.dictionary_decode()
        encoded = column.dictionary_encode()
        distinct = encoded.dictionary.to_pylist()

        def place(code: int) -> str:
            return locate(pc.index(encoded.indices, code).as_py())

        if is_text:
            self._refuse_missing(distinct, place)
        self.kind = self.kind or _guess_kind(distinct)
        converted = [self._convert(label) for label in distinct]
        if None in converted:
            code = converted.index(None)
            others = _DESCRIPTIONS.get(self.kind, f"of type {self.kind.__name__}")
            raise LabelTypeError(
                Message(
                    f"{place(code)}: the label is {quote(distinct[code])}, but the other classes "
                    f"are {others}; correct it, or fit afresh with ",
                    Option("text_labels"),
                )
            )
        return pa.array(converted, _ARROW_TYPES[self.kind]).take(encoded.indices)

    def _refuse_missing(self, distinct: list[str], place: Callable[[int], str]) -> None:
        for code, label in enumerate(distinct):
            if label in self.missing:
                advice = Message(f"; if {label} is a class, leave it out of ", Option("na_values"))
                raise ValueError(
                    Message(
                        f"{place(code)}: the label is missing ({quote(label)}); fill it in or "
                        "delete the row",
                        advice if label else "",
                    )
                )

    def _convert(self, label: Any) -> Any:
        text = str(int(label) if isinstance(label, float) and label.is_integer() else label)
        if self.kind is str:
            return self.spellings.get(text) or self.spellings.get(_tidy(text), _tidy(text))
        return parse_label(text, self.kind, lenient=self.lenient)


def parse_label(text: str, kind: type | None, *, lenient: bool = False) -> Any:
    """Read text as a label of the type `kind`, or give None if it is not one."""
    if kind is str:
        return text
    if kind is bool and text.lower() in TRUTHS:
        return text.lower() == "true"
    if kind is int and (whole := _WHOLE_NUMBER(text)):
        return int(whole[1]) if abs(int(whole[1])) < 2**63 else None
    if kind is float or (lenient and kind in (int, bool)):
        try:
            number = TRUTHS[text.lower()] if text.lower() in TRUTHS else float(text)
            return kind(number) if abs(number) < 2**53 and kind(number) == number else None
        except ValueError:
            return None
    return None


def lookalikes(classes: Iterable[Any]) -> tuple[str, str] | None:
    """Find two classes that differ only as a slip of the hand would make them differ."""
    seen: dict[str, str] = {}
    for label in classes:
        if isinstance(label, str):
            plain = fold(unicodedata.normalize("NFKC", label)).rstrip(".")
            # Single letters are often classes in both cases.
            if len(plain) > 1 and seen.setdefault(plain, label) != label:
                return seen[plain], label
    return None


def _guess_kind(texts: list[str]) -> type:
    for kind in (int, bool):
        if all(parse_label(text, kind) is not None for text in texts):
            return kind
    return str


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip(PADDING))
