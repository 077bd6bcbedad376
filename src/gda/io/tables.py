"""What every reader offers: a table, a selection of its columns, and batches of their rows."""

import itertools
import numbers
import os
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import pyarrow as pa
from numpy.typing import NDArray

from gda._base.locks import cached_property
from gda.errors import BadValueError, Message, Option, listing, message_of
from gda.inputs import Schema, Table, as_table

#: A column's name, or its position from 0 (from the end, if negative).
Column: TypeAlias = str | int
#: Beside a .npy source, another .npy file serves as a column.
ColumnOrFile: TypeAlias = Column | os.PathLike[str]
#: Consecutive batches. Iterating reads them, which any thread may do at any time.
Stretch: TypeAlias = Iterable["Batch"]

#: The options that choose the columns, for messages.
COLUMN_OPTIONS = Message(Option("features"), " or ", Option("exclude"))


class SourceTable(ABC):
    """One file or stream of rows."""

    name: str
    columns: list[str]
    #: False if the names in `columns` are only positions.
    has_names = True
    #: False if labels and kept columns arrive as text whatever they hold.
    has_types = True
    #: Of the columns, if the table has an Arrow schema.
    types: list[pa.DataType] | None = None
    #: Row names that a data frame wrote beside its columns.
    index_columns: frozenset[int] = frozenset()
    #: Columns that hold a list of numbers in each row.
    vector_columns: frozenset[int] = frozenset()
    #: The values in folder names such as ``year=2024``.
    partition: Mapping[str, str] = {}
    #: The share of the source that comes before it, and its own.
    share_before = share = 0.0

    @abstractmethod
    def read(self, selection: "Selection") -> Generator[Stretch, None, None]:
        """Yield the rows in order, in batches of bounded size."""

    def has_long_stretches(self, selection: "Selection") -> bool:
        """Whether the thread that reads a batch should also compute on it, while it is in cache."""
        return False

    def remarks(self, features: list[int]) -> Iterator[str]:
        """Yield doubts about columns that became features without being asked for."""
        return iter(())

    def position(self, column: Column) -> int:
        """Find a column: by its exact name, or else regardless of letter case and spaces."""
        if not isinstance(column, str | numbers.Integral):
            raise TypeError(
                f"a column is given by its name or position, not by a {type(column).__name__}; "
                "labels and weights must be columns of the source"
            )
        if isinstance(column, str):
            found = self._exact.get(column) or self._folded.get(fold(column), [])
            if len(found) == 1:
                return found[0]
            if found:
                places = " and ".join(str(i + 1) for i in found[:2])
                raise ValueError(
                    f"{self.name}: columns {places} are both named {quote(column)}; rename one"
                )
        if not isinstance(column, str) or re.fullmatch(r"-\d{1,9}", column):
            by_position = not isinstance(column, str) or not self.has_names
            if by_position and -len(self.columns) <= int(column) < len(self.columns):
                return int(column) % len(self.columns)
        shown = listing([name[:60] for name in self.columns], 20)
        raise ValueError(f"{self.name} has no column {quote(column)}; its columns are {shown}")

    def has(self, name: str) -> bool:
        return fold(name) in self._folded

    @cached_property
    def _exact(self) -> dict[str, list[int]]:
        return _positions(self.columns)

    @cached_property
    def _folded(self) -> dict[str, list[int]]:
        return _positions([fold(name) for name in self.columns])


@dataclass(frozen=True)
class Selection:
    """The columns to read from one table, by position."""

    table: SourceTable
    features: list[int]
    weight: int | None
    #: The label, if one was asked for, and then the kept columns. Text in place of a position is
    #: the value that a folder's name gives to every row.
    others: list[int | str]
    other_names: list[str]
    #: None too if a folder's name gives the label.
    label: int | None
    feature_names: list[str]
    #: What every batch is to have. None in a fresh fit on vectors, whose length is not yet known.
    schema: Schema | None

    @property
    def numeric(self) -> list[int]:
        return self.features + ([] if self.weight is None else [self.weight])

    @property
    def stored(self) -> list[int]:
        """Those of `others` that the table holds, which are passed on as they are."""
        return [at for at in self.others if isinstance(at, int)]

    @property
    def positions(self) -> list[int]:
        return sorted({*self.numeric, *self.stored})

    def batch(
        self,
        features: list[pa.Array] | NDArray[Any],
        weight: pa.Array | None,
        stored: Mapping[int, pa.Array],
        locate: Callable[[int], str],
        share_read: float,
    ) -> "Batch":
        """Put together what a reader found, under the names that the model knows."""
        if isinstance(features, list):
            features = pa.record_batch(features, names=self.feature_names)
        X = as_table(features)
        if self.schema is not None:
            count = self.schema.n_features
            if X.n_rows and X.n_columns != count:
                raise ValueError(
                    f"{self.table.name}: {count} features are needed, not {X.n_columns}"
                )
            X = X._replace(n_columns=count, names=self.schema.names)
        others = [
            stored[at] if isinstance(at, int) else pa.repeat(at, X.n_rows) for at in self.others
        ]
        return Batch(self, X, weight, others, locate, share_read)


@dataclass(frozen=True)
class Batch:
    """Some consecutive rows of a table, ready for `Moments.update` or for scoring."""

    selection: Selection
    X: Table
    weight: pa.Array | None
    others: list[pa.Array]
    #: Says where a row of this batch stands in its file.
    locate: Callable[[int], str]
    #: Of the table.
    share_read: float

    def __len__(self) -> int:
        return self.X.n_rows

    def pieces(self, most_rows: int) -> Iterator["Batch"]:
        """The same rows, so many at a time."""
        if len(self) <= most_rows:
            yield self
            return
        for start in range(0, len(self), most_rows):
            yield replace(
                self,
                X=self.X.between(start, start + most_rows),
                weight=None if self.weight is None else self.weight.slice(start, most_rows),
                others=[column.slice(start, most_rows) for column in self.others],
                locate=partial(self._locate_from, start),
            )

    def _locate_from(self, start: int, row: int) -> str:
        return self.locate(start + row)

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Re-word the core's complaint about a row of the batch as one about the file."""
        try:
            yield
        except BadValueError as error:
            place = f"{self.locate(error.row)}, column {quote(self._culprit(error))}: "
            raise ValueError(Message(place, error.in_cell())) from None
        except ValueError as error:
            name = self.selection.table.name
            raise ValueError(Message(f"{name}: ", message_of(error))) from error

    def _culprit(self, error: BadValueError) -> str:
        columns, features = self.selection.table.columns, self.selection.features
        if error.argument == "y":
            return self.selection.other_names[0]
        if error.argument == "sample_weight":
            return columns[self.selection.weight or 0]
        index = self.X.names.index(str(error.column)) if self.X.names else int(error.column or 0)
        return columns[features[index]] if len(features) == self.X.n_columns else str(error.column)


def deferred(read: Callable[..., Batch], *arguments: Any) -> Stretch:
    """A stretch of one batch."""
    return itertools.starmap(read, [arguments])


def _positions(names: list[str]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        positions.setdefault(name, []).append(position)
    return positions


def numbered(width: int) -> list[str]:
    """Stand-in names for the columns of a table that has none."""
    return [str(position) for position in range(width)]


def fold(name: str) -> str:
    """A form of a name that ignores letter case, outer spaces and how accents are stored."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def quote(value: object) -> str:
    """Show a user's value in a message: on one line, short, with no control characters."""
    if isinstance(value, str) and len(value) > 60:
        return f"{value[:57]!r}..."
    return repr(value)


def rows_from(name: str, first: int) -> Callable[[int], str]:
    """Locate the rows of a batch that follows `first` earlier rows."""
    return lambda row: f"{name}, row {first + row + 1}"


def rows_per_batch(width: int) -> int:
    """Enough rows to hide the cost of a Python call, and few enough to stay in cache."""
    return max(min(65_536, 1_500_000 // max(width, 1)), min(2048, 4_000_000 // max(width, 1)), 1)


@contextmanager
def decoding(name: str, kind: str) -> Iterator[None]:
    """Name the file in a decoder's complaint about it."""
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, OSError) and error.errno is not None:
            raise
        cause = " ".join(str(error).split())[:200]
        raise ValueError(f"{name} is damaged, cut short or not {kind}: {cause}") from error
