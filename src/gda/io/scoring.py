"""From a source and a model to a file of predictions."""

import os
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from gda.deployment.arrow import predicted_columns
from gda.deployment.models import Deployable, as_model, result_columns
from gda.io.columns import Columns
from gda.io.csv import CsvOptions
from gda.io.formats import format_of
from gda.io.pipeline import write_behind
from gda.io.scan import Progress, scan
from gda.io.sources import PathLike, Source, Tables, refuse_to_overwrite
from gda.io.tables import Batch, Column, quote
from gda.io.writers import writer
from gda.loading import load
from gda.saving.atomic import replacing


def predict(
    model: Any,
    source: Source,
    destination: PathLike,
    *,
    proba: bool = False,
    keep: Column | Sequence[Column] | None = None,
    features: Column | Sequence[Column] | None = None,
    exclude: Column | Sequence[Column] | None = None,
    escape_formulas: bool = True,
    csv: CsvOptions | None = None,
    progress: Progress | None = None,
) -> int:
    """Score a source, a batch at a time, and write a row for each of its rows, in order.

    Parameters
    ----------
    model : fitted estimator, Model or path of a saved one
    source : path, list of paths, or iterable of record batches
    destination : path
        A Parquet, CSV, Arrow IPC or .npy file, which appears only once it is complete. Its
        columns are those in `keep`, ``prediction`` and, with `proba`, ``proba_<label>``.
    proba : bool, default False
        Also write the probability of each class.
    keep : sequence of str or int, optional
        Columns to copy from the source, such as an id.
    features, exclude : sequence of str or int, optional
        Needed only if the model has no feature names, or the source has other names.
    escape_formulas : bool, default True
        In CSV, put an apostrophe before text that a spreadsheet would run as a formula.
    csv : CsvOptions, optional
        As for `fit`.
    progress : callable, optional
        As for `fit`.

    Returns
    -------
    int
        The number of rows.
    """
    (fitted, n_threads), tables = opened(model), Tables(source, csv)
    target = Path(destination).expanduser()
    format_of(target)
    refuse_to_overwrite(tables.paths, target)
    columns = Columns(fitted.schema, features, exclude, keep=keep)
    longest_label = max(len(str(label)) for label in fitted.classes.tolist())
    n_rows = 0
    scored = _scored(fitted, n_threads, tables, columns, proba, progress)
    with replacing(target) as path, closing(scored):
        if (first := next(scored, None)) is None:
            raise ValueError(f"{tables.name} has no rows, and no columns to shape the output")
        output = writer(path, target, first.schema, longest_label, escape_formulas)
        with output as write_now, write_behind(write_now) as write:
            for rows in chain([first], scored):
                write(rows)
                n_rows += rows.num_rows
    return n_rows


def opened(model: Any) -> tuple[Deployable, int | None]:
    """The model of a fitted estimator or of a path, and the threads that it is to score with."""
    fitted = as_model(load(model) if isinstance(model, str | os.PathLike) else model)
    return fitted, getattr(model, "n_threads", None)


def _scored(
    model: Deployable,
    n_threads: int | None,
    tables: Tables,
    asked: Columns,
    proba: bool,
    progress: Progress | None,
) -> Generator[pa.RecordBatch, None, None]:
    classes, added = model.classes, result_columns(model.classes, proba)
    labels = pa.array(classes if classes.dtype.kind in "biufM" else classes.tolist())

    def score(rows: Batch, n_threads: int | None) -> pa.RecordBatch:
        with rows.locating_errors():
            columns = predicted_columns(model, labels, rows.X, proba, n_threads)
        names = rows.selection.other_names + added
        source = {"source": ascii(rows.selection.table.name)[1:-1]}
        return pa.record_batch([*map(_plain, rows.others), *columns], names, metadata=source)

    schema = None
    in_turn, in_parallel = partial(score, n_threads=n_threads), partial(score, n_threads=1)
    with closing(
        scan(tables, asked, n_threads, progress, in_turn, in_parallel, len(added))
    ) as batches:
        for rows in batches:
            if schema is None:
                _refuse_repeats(rows.schema.names)
                schema = rows.schema.remove_metadata()
            if rows.schema != schema:
                source = rows.schema.metadata[b"source"].decode()
                kept = zip(rows.columns[: -len(added)], schema, strict=False)
                columns = [_as_before(column, field, source) for column, field in kept]
                rows = pa.record_batch(columns + rows.columns[-len(added) :], schema=schema)
            yield rows.replace_schema_metadata()


def _plain(column: pa.Array) -> pa.Array:
    """A kept column in a type that every format takes and every batch agrees on."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(
            pa.dictionary(column.type.index_type, _storable(column.type.value_type))
        )
        column = column.dictionary_decode()
    return column.cast(_storable(column.type))


def _storable(kind: pa.DataType) -> pa.DataType:
    if kind in (pa.string_view(), pa.large_string(), pa.null()):
        return pa.string()
    return pa.binary() if kind == pa.binary_view() else kind


def _as_before(column: pa.Array, field: pa.Field, place: str) -> pa.Array:
    """Give a later file's column the type that the output has, if no value changes by it."""
    if column.type == field.type:
        return column
    try:
        cast = column.cast(field.type)
        if cast.cast(column.type).equals(column):
            return cast
    except pa.ArrowException:
        pass
    raise ValueError(
        f"{place}: column {quote(field.name)} holds {column.type} here but {field.type} before, "
        "and the output has one type for it; score the files separately"
    )


def _refuse_repeats(names: list[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise ValueError(
                f"the output would have two columns named {quote(name)}; keep fewer columns"
            )
        seen.add(name)
