"""Decide which columns of each table are the features, the label and the weight."""

import os
import re
from collections.abc import Sequence

import pyarrow as pa

from gda.errors import Message, listing, warn
from gda.inputs import Schema
from gda.inputs.containers.from_arrow import is_number_type, stored_type
from gda.io.tables import COLUMN_OPTIONS, Column, ColumnOrFile, Selection, SourceTable, fold, quote


class Columns:
    """Finds the same columns, in the same order, in one table after another.

    Parameters
    ----------
    fixed
        The features that a model, or earlier moments, already have.
    chosen, exclude, label, weight, keep
        The user's options.
    """

    def __init__(
        self,
        fixed: Schema,
        chosen: Column | Sequence[Column] | None,
        exclude: Column | Sequence[Column] | None,
        label: ColumnOrFile | None = None,
        weight: ColumnOrFile | None = None,
        keep: Column | Sequence[Column] | None = None,
    ) -> None:
        self.label, self.weight = (
            os.fspath(role) if isinstance(role, os.PathLike) else role for role in (label, weight)
        )
        self.keep = _as_list(keep)
        self.chosen, self.exclude = _as_list(chosen), _as_list(exclude)
        if chosen is not None and not self.chosen:
            raise ValueError("features is empty; name at least one column, or leave it out")
        #: What to look for in the next table.
        self.names = None if fixed.names is None else list(fixed.names)
        self.count = fixed.n_features or None
        #: What every batch is to have; in a fresh fit, the first table decides.
        self.schema = fixed if self.count else None
        #: The table whose remaining columns became the features, if nobody named them.
        self.first_table: str | None = None
        if self.chosen:
            self.chosen = fixed.stand_ins(self.chosen, fold)

    @property
    def expected(self) -> list[str]:
        """The names that the next table should have."""
        columns = [self.label, self.weight, *self.keep, *(self.chosen or self.names or [])]
        return [name for name in columns if isinstance(name, str)]

    def select(self, table: SourceTable) -> Selection:
        asked = self.keep if self.label is None else [self.label, *self.keep]
        others = [_position_or_value(table, column) for column in asked]
        other_names = [c if isinstance(c, str) else table.columns[table.position(c)] for c in asked]
        label = others[0] if self.label is not None and isinstance(others[0], int) else None
        weight = None if self.weight is None else table.position(self.weight)
        if label is not None and label == weight:
            raise ValueError(f"{table.name}: the label and the weight are the same column")
        features = self._features(table, [at for at in (label, weight) if at is not None], others)
        names = [table.columns[position] for position in features]
        if self.names is None and table.has_names:
            self.names = names
        if self.schema is None and table.vector_columns.isdisjoint(features):
            self.schema = Schema(len(features), tuple(self.names) if self.names else None)
        if self.names and len(self.names) == len(features):
            names = self.names
        selection = Selection(
            table, features, weight, others, other_names, label, names, self.schema
        )
        _check_numeric(selection)
        return selection

    def _features(self, table: SourceTable, roles: list[int], kept: list[int | str]) -> list[int]:
        """Give the features' positions. `roles` are those of the label and the weight."""
        if self.chosen:
            positions = [table.position(column) for column in self.chosen]
            excluded = self._excluded(table)
            positions = [position for position in positions if position not in excluded]
        elif self.names and table.has_names:
            positions = [table.position(name) for name in _columns_for(self.names, table)]
            if self.first_table and self.count is None:
                self._refuse_extra(table, roles + positions)
        else:
            positions = self._the_rest(table, roles, kept)
            self.first_table = self.first_table or table.name
        self._check(table, positions, roles)
        return positions

    def _excluded(self, table: SourceTable) -> set[int]:
        # A misspelt name is an error, but a column need not be in every file.
        found = [
            _position_or_value(table, column)
            for column in self.exclude
            if self.names is None or not table.has_names or table.has(str(column))
        ]
        return {position for position in found if isinstance(position, int)}

    def _unused(self, table: SourceTable, used: list[int]) -> list[int]:
        taken = {*used, *table.index_columns, *self._excluded(table)}
        return [position for position in range(len(table.columns)) if position not in taken]

    def _the_rest(self, table: SourceTable, roles: list[int], kept: list[int | str]) -> list[int]:
        rest = self._unused(table, roles)
        for position in [position for position in rest if not table.columns[position]]:
            rest.remove(position)
            warn(f"{table.name}: column {position + 1} has no name and is left out")
        if self.count is not None:
            vectors = [position for position in rest if position in table.vector_columns]
            if len(vectors) == 1:
                return vectors
            if len(rest) != self.count:
                rest = [position for position in rest if position not in kept]
        for position in rest:
            table.position(table.columns[position])  # Refuses a name that occurs twice.
        for remark in table.remarks(rest):
            warn(remark)
        return rest

    def _refuse_extra(self, table: SourceTable, used: list[int]) -> None:
        if extra := [table.columns[i] for i in self._unused(table, used) if table.columns[i]]:
            raise ValueError(
                Message(
                    f"{table.name} has columns that {self.first_table} lacks: {listing(extra)}; "
                    "choose the columns with ",
                    COLUMN_OPTIONS,
                )
            )

    def _check(self, table: SourceTable, positions: list[int], roles: list[int]) -> None:
        if not positions:
            raise ValueError(
                f"{table.name} has no column left for the features among {listing(table.columns)}"
            )
        seen = set(roles)
        for position in positions:
            if position in seen:
                raise ValueError(
                    f"{table.name}: column {quote(table.columns[position])} is used twice among "
                    "the features, the label and the weight"
                )
            seen.add(position)
        count = self.schema and self.schema.n_features
        if count and len(positions) != count and table.vector_columns.isdisjoint(positions):
            raise ValueError(
                Message(
                    f"{table.name}: {count} features are needed, but {len(positions)} columns are "
                    f"on offer ({listing([table.columns[i] for i in positions])}); choose them "
                    "with ",
                    COLUMN_OPTIONS,
                )
            )


def _as_list(columns: Column | Sequence[Column] | None) -> list[Column]:
    if columns is None:
        return []
    return [columns] if isinstance(columns, str | int) else list(columns)


def _position_or_value(table: SourceTable, column: Column) -> int | str:
    """A column that the table lacks may have its value in a folder's name."""
    if isinstance(column, str) and not table.has(column):
        for key, value in table.partition.items():
            if fold(key) == fold(column):
                return value
    return table.position(column)


def _check_numeric(selection: Selection) -> None:
    table = selection.table
    if table.types is None:
        return
    for position in selection.numeric:
        kind = stored_type(table.types[position])
        is_vector = position in table.vector_columns and position != selection.weight
        if is_vector or isinstance(kind, pa.DictionaryType):
            kind = kind.value_type
        if not is_number_type(kind):
            raise ValueError(
                Message(
                    f"{table.name}: column {quote(table.columns[position])} holds "
                    f"{table.types[position]}, not numbers; choose the columns with ",
                    COLUMN_OPTIONS,
                )
            )


def _columns_for(names: list[str], table: SourceTable) -> list[str]:
    """The features ``v[0]``, ``v[1]`` and so on are the entries of the column of vectors ``v``."""
    if not table.vector_columns:
        return names
    stored = (name if table.has(name) else re.sub(r"\[\d+\]$", "", name) for name in names)
    return list(dict.fromkeys(stored))
