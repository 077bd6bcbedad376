"""Decide which columns of each table are the features."""

import re
from collections.abc import Sequence

import pyarrow as pa

from gda.errors import Message, listing, warn
from gda.inputs import Schema, Table, as_table
from gda.io.tables import COLUMN_OPTIONS, Batch, Column, SourceTable, fold, quote


def as_columns(columns: Column | Sequence[Column] | None) -> list[Column]:
    if columns is None:
        return []
    return [columns] if isinstance(columns, str | int) else list(columns)


class Features:
    """Finds the same features, in the same order, in one table after another.

    Parameters
    ----------
    chosen, exclude
        The user's options.
    fixed
        What a model, or earlier moments, already have.
    """

    def __init__(
        self,
        chosen: Column | Sequence[Column] | None,
        exclude: Column | Sequence[Column] | None,
        fixed: Schema,
    ) -> None:
        self.chosen, self.exclude = as_columns(chosen), as_columns(exclude)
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
        return [name for name in self.chosen or self.names or [] if isinstance(name, str)]

    def find(self, table: SourceTable, roles: list[int], kept: list[int]) -> list[int]:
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
        if self.names is None and table.has_names:
            self.names = [table.columns[position] for position in positions]
        if self.schema is None and table.vector_columns.isdisjoint(positions):
            self.schema = Schema(len(positions), tuple(self.names) if self.names else None)
        return positions

    def matrix(self, batch: Batch, table: SourceTable, positions: list[int]) -> Table:
        """Give the columns that `find` found the names that the model knows them by."""
        rows = batch.features
        if isinstance(rows, list):
            is_named = self.names and len(self.names) == len(rows)
            names = self.names if is_named else [table.columns[i] for i in positions]
            rows = pa.record_batch(rows, names=names)
        X = as_table(rows)
        if self.schema is None:  # A fresh fit on vectors, whose entries have just been named.
            return X
        if X.n_rows and X.n_columns != self.schema.n_features:
            raise ValueError(
                f"{table.name}: {self.schema.n_features} features are needed, not {X.n_columns}"
            )
        return X._replace(n_columns=self.schema.n_features, names=self.schema.names)

    def _excluded(self, table: SourceTable) -> set[int]:
        # A misspelt name is an error, but a column need not be in every file.
        return {
            table.position(column)
            for column in self.exclude
            if self.names is None or not table.has_names or table.has(str(column))
        }

    def _unused(self, table: SourceTable, used: list[int]) -> list[int]:
        taken = {*used, *table.index_columns, *self._excluded(table)}
        return [position for position in range(len(table.columns)) if position not in taken]

    def _the_rest(self, table: SourceTable, roles: list[int], kept: list[int]) -> list[int]:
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


def _columns_for(names: list[str], table: SourceTable) -> list[str]:
    """The features ``v[0]``, ``v[1]`` and so on are the entries of the column of vectors ``v``."""
    if not table.vector_columns:
        return names
    stored = (name if table.has(name) else re.sub(r"\[\d+\]$", "", name) for name in names)
    return list(dict.fromkeys(stored))
