"""Which part of X, and which labels, each of a batch of models has."""

from typing import NamedTuple

import numpy as np

from gda import _core
from gda._base.machine import resolve_threads
from gda._base.typing import Array, Data, Floats, Indices
from gda.errors import BadValueError
from gda.inputs import LabelledRows, Schema, Table, as_labels, as_table, as_weights
from gda.inputs.classes import unify
from gda.inputs.labels import Labels
from gda.inputs.table import holds_small_integers
from gda.inputs.weights import weight_column
from gda.many.problems import as_slices, column_sets, has_slices, selected
from gda.saving import archive

# The last level of cache holds so many bytes. Fewer rows would not repay a call for each model.
_CACHED_BYTES, _LEAST_ROWS = 16 << 20, 4096


class LabelColumns(NamedTuple):
    #: Of all the columns together, sorted.
    classes: Array
    #: (columns, n): positions among those.
    codes: Array
    #: (columns, K)
    counts: Indices

    @classmethod
    def of(cls, Y: Data, n_rows: int) -> "LabelColumns":
        if not has_columns(Y):
            return cls.of_one(Y, n_rows)
        values = np.array(Y, dtype=object) if isinstance(Y, list | tuple) else np.asanyarray(Y)
        if values.ndim != 2 or len(values) != n_rows or not values.shape[1]:
            raise ValueError(
                f"X has {n_rows} rows, so Y needs shape ({n_rows}, B); it has {values.shape}"
            )
        flat, B = values.reshape(-1), values.shape[1]
        try:
            return cls.of_one(
                flat.tolist() if isinstance(Y, list | tuple) else flat, values.size, B
            )
        except BadValueError as error:
            error.row, error.model = error.row // B, f"model {error.row % B}"
            raise

    @classmethod
    def of_one(cls, y: Data, size: int, n_columns: int = 1) -> "LabelColumns":
        """From one sequence, in which the columns take turns."""
        codes, values = as_labels(y, size).encode(0, size, resolve_threads(None))
        classes = unify(values[:0], values)[1]
        places = (order := classes.argsort()).argsort().astype(np.int32)
        return cls(classes[order], *_core.label_columns(codes, places, n_columns))

    def of_model(self, b: int) -> Array:
        codes: Array = self.codes[b % len(self.codes)]
        return codes


def has_columns(Y: Data) -> bool:
    if isinstance(Y, list | tuple):
        return bool(len(Y) and np.ndim(Y[0]))
    return len(getattr(Y, "shape", ())) > 1


class Features(NamedTuple):
    """An X: its first slice as a table, and all of them if it has a third axis."""

    table: Table
    slices: Array | None

    @classmethod
    def of(cls, X: Data) -> "Features":
        slices = as_slices(X) if has_slices(X) else None
        return cls(as_table(X if slices is None else slices[:, :, 0]), slices)


class Layout(NamedTuple):
    schema: Schema
    n_models: int
    has_slices: bool
    #: By model; None if each has them all.
    columns: list[Indices] | None

    @classmethod
    def of(cls, X: Features, labels: LabelColumns, columns: Data) -> "Layout":
        schema, chosen = X.table.schema, None
        counts = {"Y": len(labels.codes)} if len(labels.codes) > 1 else {}
        if X.slices is not None:
            counts["X"] = X.slices.shape[2]
        if columns is not None:
            if not hasattr(columns, "__len__") or isinstance(columns, str) or not len(columns):
                raise ValueError("columns must hold an array of columns for each model")
            chosen, counts["columns"] = (
                column_sets(columns, schema, "columns of model"),
                len(columns),
            )
        if len(set(counts.values())) > 1:
            sizes = " and ".join(f"{name} is for {count}" for name, count in counts.items())
            raise ValueError(f"the number of models is in doubt: {sizes}")
        return cls(schema, max(counts.values(), default=1), X.slices is not None, chosen)

    def check(self, X: Features, labels: LabelColumns | None = None) -> None:
        """That they are shaped as those of the fit."""
        B, p = self.n_models, self.schema.n_features
        if (None if X.slices is None else X.slices.shape[2]) != (B if self.has_slices else None):
            wanted = f"(n, {p}, {B})" if self.has_slices else f"(n, {p})"
            given = X.table[:2] if X.slices is None else X.slices.shape
            raise ValueError(f"X has shape {given}, but these models were fitted on {wanted}")
        self.schema.check(X.table.schema, "Batched")
        if labels and len(labels.codes) not in (1, B):
            raise ValueError(f"Y has {len(labels.codes)} columns, but there are {B} models")

    def columns_of(self, b: int) -> Indices | None:
        return None if self.columns is None else self.columns[b]

    def table(self, X: Features, b: int) -> Table:
        table = X.table if X.slices is None else as_table(X.slices[:, :, b])
        return selected(table, self.columns_of(b))

    def cached_rows(self, X: Features) -> list[tuple[int, int]]:
        """Stretches of rows that stay in cache while each model reads its part of them."""
        n, width = X.table.n_rows, X.table.n_columns * (self.n_models if self.has_slices else 1)
        first = X.table.read(0, 1) if n else []
        size = first.itemsize if isinstance(first, np.ndarray) else 8
        step = max(_CACHED_BYTES // (size * width), _LEAST_ROWS)
        return [(start, min(start + step, n)) for start in range(0, max(n, 1), step)]

    def to_state(self) -> archive.State:
        columns = self.columns
        return {
            "n_features": self.schema.n_features,
            "feature_names": self.schema.names,
            "n_models": self.n_models,
            "has_slices": self.has_slices,
            "columns": columns and np.concatenate(columns).astype(np.int64),
            "bounds": columns and np.cumsum([0, *map(len, columns)], dtype=np.int64),
        }

    @classmethod
    def from_state(cls, saved: archive.Fields) -> "Layout":
        p, B, columns = saved.count("n_features", 1), saved.count("n_models", 1), None
        schema = Schema(p, saved.names("feature_names", p))
        if saved["columns"] is not None:
            if len(bounds := saved.bounds("bounds")) != B + 1:
                raise saved.damaged("bounds")
            parts = np.split(saved.array("columns", np.int64, (bounds[-1],)), bounds[1:-1])
            columns = list(map(schema.positions, parts))
        return cls(schema, B, bool(saved["has_slices"]), columns)


class Chunk(NamedTuple):
    """The rows of one call."""

    layout: Layout
    X: Features
    labels: LabelColumns
    weights: Floats | None
    nodata: float | None

    @classmethod
    def of(
        cls,
        X: Data,
        Y: Data,
        weights: Data,
        nodata: float | None,
        layout: Layout | None,
        columns: Data,
    ) -> "Chunk":
        """`layout` is that of any earlier rows."""
        features = Features.of(X)
        labels = LabelColumns.of(Y, n := features.table.n_rows)
        if layout:
            layout.check(features, labels)
            chosen = (
                None if columns is None else column_sets(columns, layout.schema, "columns of model")
            )
            if [each.tolist() for each in chosen or ()] != [
                each.tolist() for each in layout.columns or ()
            ]:
                raise ValueError("columns cannot change in a stream: fit starts afresh")
        layout = layout or Layout.of(features, labels, columns)
        given = as_weights(weights, n)
        return cls(layout, features, labels, None if given is None else np.asarray(given), nodata)

    @property
    def is_tame(self) -> bool:
        """Whether X is of integers so small that none can be a fill value."""
        first = self.X.table.read(0, 1) if self.X.table.n_rows else []
        return isinstance(first, np.ndarray) and holds_small_integers(first)

    def rows(self, b: int, start: int = 0, stop: int | None = None) -> LabelledRows:
        table = self.layout.table(self.X, b).without(self.nodata).between(start, stop)
        weights = None if self.weights is None else self.weights[start:stop]
        labels = Labels(self.labels.of_model(b)[start:stop], self.labels.classes)
        return LabelledRows(table, labels, weight_column(weights, table.n_rows))
