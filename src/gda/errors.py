"""Warnings, exceptions and the wording that they share."""

import importlib
import json
import math
import os
import sys
import warnings
from collections.abc import Iterable
from itertools import chain
from types import FrameType, ModuleType
from typing import NamedTuple, Self


class SingularCovarianceWarning(UserWarning):
    """A covariance was singular, so it was regularised."""


class Option(NamedTuple):
    """An option that a message names, and perhaps the value to give it."""

    name: str
    value: str | float | None = None

    def __str__(self) -> str:
        if self.value is None:
            return f"the {self.name} option"
        return f"{self.name}={json.dumps(self.value) if type(self.value) is str else self.value}"


class Message(str):
    """Text that keeps the options in it apart, so that the command can spell them as flags."""

    parts: tuple[str | Option, ...]

    def __new__(cls, *parts: str | Option) -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        nested = (part.parts if isinstance(part, Message) else (part,) for part in parts)
        message.parts = tuple(chain.from_iterable(nested))
        return message


class BadValueError(ValueError):
    """One value of the input cannot be used.

    Attributes
    ----------
    row : int
        Counted from 0.
    column : int, str or None
        The column of X, by name if it has one; None for a label or a weight.
    argument : {"X", "y", "sample_weight"}
        Which input holds the value.
    problem : str
        What is wrong and the way out, without the place.
    model : str
        In a call that has many models, which one met it.
    """

    model = ""

    def __init__(
        self, problem: str, row: int, column: int | str | None = None, argument: str = "X"
    ) -> None:
        super().__init__(problem, row, column, argument)
        self.problem, self.row, self.column, self.argument = problem, row, column, argument

    def __str__(self) -> str:
        place = "" if self.column is None else f", column {self.column!r}"
        return f"{self.model}{', ' * bool(self.model)}row {self.row}{place}: {self.problem}"

    def in_cell(self) -> str:
        """The problem, for a reader who sees a file's cell and no X."""
        return self.problem


class NotFiniteError(BadValueError):
    """X holds a NaN or an infinity, which is its `value`."""

    def __init__(self, value: float, row: int, column: int | str) -> None:
        self.value = value
        what = "NaN (a missing value)" if math.isnan(value) else "infinity"
        super().__init__(Message(f"X contains {what}", self._way_out()), row, column)
        self.args = value, row, column

    def in_cell(self) -> str:
        what = "missing" if math.isnan(self.value) else "infinity"
        return Message(f"the value is {what}", self._way_out())

    def _way_out(self) -> str:
        if not math.isnan(self.value):
            return "; replace it, or drop the row"
        way_out = "; fill it in, drop the row, or, for a Gaussian classifier, set "
        return Message(way_out, Option("missing", "marginalize"))


def message_of(error: BaseException | str) -> Message:
    """What an error or a warning says."""
    match error:
        case BaseException(args=[Message() as message]):
            return message
    return Message(str(error))


def listing(items: Iterable[object], most: int = 8) -> str:
    """Name the first few items, and count the rest."""
    names = [repr(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into gda."""
    package = os.path.dirname(__file__) + os.sep
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {module.partition('.')[0]}, from the '{extra}' extra of "
            f'gaussian-discriminant: run pip install ".[{extra}]" in its source folder',
            name=error.name,
        ) from error
