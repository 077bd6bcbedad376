"""A table's batches in the form that the core takes, with the way back to the file."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa

from gda.errors import BadValueError, Message, message_of
from gda.inputs import Table
from gda.io.labels import LabelReader
from gda.io.selection import Features
from gda.io.sources import Part
from gda.io.tables import Batch, Column, Selection, SourceTable, fold, quote


@dataclass(frozen=True)
class Rows:
    """A batch, ready for `Moments.update` or for scoring."""

    X: Table
    weight: pa.Array | None
    #: The label, if one was asked for, and then the kept columns.
    others: list[pa.Array]
    other_names: list[str]
    table: SourceTable
    selection: Selection
    locate: Callable[[int], str]
    share_read: float

    def __len__(self) -> int:
        return self.X.n_rows

    def labels(self, labels: LabelReader) -> pa.Array:
        return labels.read(
            self.others[0],
            is_text=self.selection.label is None or not self.table.has_types,
            locate=lambda row: f"{self.locate(row)}, column {quote(self.other_names[0])}",
        )

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Re-word the core's complaint about a row of the batch as one about the file."""
        try:
            yield
        except BadValueError as error:
            place = f"{self.locate(error.row)}, column {quote(self._culprit(error))}: "
            raise ValueError(Message(place, error.in_cell())) from None
        except ValueError as error:
            raise ValueError(Message(f"{self.table.name}: ", message_of(error))) from error

    def _culprit(self, error: BadValueError) -> str:
        columns, features = self.table.columns, self.selection.features
        if error.argument == "y":
            return self.other_names[0]
        if error.argument == "sample_weight":
            return columns[self.selection.weight or 0]
        index = self.X.names.index(str(error.column)) if self.X.names else int(error.column or 0)
        return columns[features[index]] if len(features) == self.X.n_columns else str(error.column)


class ScannedColumns:
    """Where one table has the columns of a scan."""

    def __init__(
        self,
        part: Part,
        features: Features,
        label: Column | None,
        weight: Column | None,
        keep: Sequence[Column],
    ) -> None:
        self.part, self.features, table = part, features, part.table
        others = [*([] if label is None else [label]), *keep]
        self.names = [c if isinstance(c, str) else table.columns[table.position(c)] for c in others]
        self.constants = [_folder_value(part, column) for column in others]
        stored = [
            table.position(column)
            for column, constant in zip(others, self.constants, strict=True)
            if constant is None
        ]
        label_at = stored[0] if label is not None and self.constants[0] is None else None
        weight_at = None if weight is None else table.position(weight)
        if label_at is not None and label_at == weight_at:
            raise ValueError(f"{table.name}: the label and the weight are the same column")
        roles = [position for position in (label_at, weight_at) if position is not None]
        self.selection = Selection(features.find(table, roles, stored), weight_at, stored, label_at)
        self.label_type = table.types[label_at] if table.types and label_at is not None else None

    def rows(self, batch: Batch) -> Rows:
        part, stored = self.part, iter(batch.others)
        X = self.features.matrix(batch, part.table, self.selection.features)
        return Rows(
            X,
            batch.weight,
            [
                next(stored) if text is None else pa.repeat(text, X.n_rows)
                for text in self.constants
            ],
            self.names,
            part.table,
            self.selection,
            batch.locate,
            part.share_before + part.share * batch.share_read,
        )


def _folder_value(part: Part, column: Column) -> str | None:
    if isinstance(column, str) and not part.table.has(column):
        for key, value in part.partition.items():
            if fold(key) == fold(column):
                return value
    return None
