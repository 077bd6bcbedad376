"""How the text of a flag becomes a value."""

import csv
from argparse import ArgumentTypeError

from gda.options import SHRINKAGE_RULES


def names(text: str) -> list[str]:
    """Split `A,B`. A name with a comma in it goes in quotes."""
    try:
        return [name for name in next(csv.reader([text], skipinitialspace=True)) if name]
    except csv.Error:
        raise ArgumentTypeError("put a name that has a line break in double quotes") from None


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a number") from None


def shrinkage(text: str) -> float | str:
    return text if text in SHRINKAGE_RULES else number(text)


def priors(text: str) -> str | list[float] | dict[str, float]:
    """The keys of a mapping stay text until the type of the labels is known."""
    if text == "uniform":
        return text
    entries = [entry.rpartition("=") for entry in names(text)]
    if not any(sign for _, sign, _ in entries):
        return [number(value) for _, _, value in entries]
    return {label.strip(): number(value) for label, _, value in entries}


def cost(text: str) -> list[list[float]]:
    rows = [[number(value) for value in row.split(",")] for row in text.split(";")]
    if any(len(row) != len(rows) for row in rows):
        raise ArgumentTypeError("give K rows of K numbers, as in '0,1;5,0'")
    return rows


def delimiter(text: str) -> str:
    return "\t" if text in ("tab", "\\t") else text
