"""From a source to moments, and to a fitted estimator."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any, TypeVar

from gda.completion import completed
from gda.deployment.models import finish, streaming_options
from gda.errors import warn
from gda.inputs import labelled_rows
from gda.io.columns import Columns
from gda.io.csv import CsvOptions
from gda.io.labels import LabelReader, LabelTypeError, lookalikes
from gda.io.scan import Progress, scan
from gda.io.sources import Source, Tables
from gda.io.tables import Batch, Column, ColumnOrFile, quote
from gda.moments import Moments
from gda.options import Options

Estimator = TypeVar("Estimator", bound=Any)


def fit(
    estimator: Estimator,
    source: Source,
    label: ColumnOrFile,
    features: Column | Sequence[Column] | None = None,
    weight: ColumnOrFile | None = None,
    *,
    exclude: Column | Sequence[Column] | None = None,
    csv: CsvOptions | None = None,
    progress: Progress | None = None,
) -> Estimator:
    """Fit an estimator to a source, a batch at a time. A call that raises changes nothing.

    Parameters
    ----------
    estimator : LDA, QDA or NaiveBayes
    source : path, list of paths, or iterable of record batches
        Parquet, CSV, Arrow IPC or .npy files; folders and globs of them; or data frames.
    label : str or int
        The column of classes, by name or position. For a .npy source it may be another .npy file.
    features : sequence of str or int, optional
        By default every other column.
    weight : str or int, optional
        The column of sample weights.
    exclude : sequence of str or int, optional
        Columns that are not features.
    csv : CsvOptions, optional
        For CSV files that are ambiguous.
    progress : callable, optional
        Called after each batch with the number of rows so far and the share of the files read.

    Returns
    -------
    estimator
        The one given, fitted.
    """
    options = streaming_options(estimator)
    reading = source, label, features, weight, exclude, csv, progress
    moments = accumulated(options.new_moments(), options, *reading)
    finish(estimator, options, moments)
    return estimator


def accumulate(
    moments: Moments,
    source: Source,
    label: ColumnOrFile,
    features: Column | Sequence[Column] | None = None,
    weight: ColumnOrFile | None = None,
    *,
    exclude: Column | Sequence[Column] | None = None,
    csv: CsvOptions | None = None,
    progress: Progress | None = None,
) -> Moments:
    """Add a source's rows to a copy of `moments`: to train on, or to merge later.

    The arguments not listed here are as for `fit`.

    Parameters
    ----------
    moments : Moments
        Empty, or from earlier rows, whose feature names and type of label then hold.

    Returns
    -------
    Moments
    """
    options = Options(moments.structure.kind)
    return accumulated(moments, options, source, label, features, weight, exclude, csv, progress)


def accumulated(
    moments: Moments,
    options: Options,
    source: Source,
    label: ColumnOrFile,
    features: Column | Sequence[Column] | None,
    weight: ColumnOrFile | None,
    exclude: Column | Sequence[Column] | None,
    csv: CsvOptions | None,
    progress: Progress | None,
) -> Moments:
    """`accumulate`, where `options` give the model that missing values are expected under."""
    if label is None:
        raise TypeError("label must name the column of classes")
    tables, known = Tables(source, csv), moments.classes.tolist()

    def one_pass(labels: LabelReader) -> Moments:
        columns = Columns(moments.schema, features, exclude, label, weight)
        total = _added(moments.copy(), tables, columns, labels, progress)
        if total.n_skipped == moments.n_skipped or not tables.files:
            return total
        again = Columns(total.schema, features, exclude, label, weight)
        with closing(scan(tables, again, total.n_threads, progress, lambda rows: rows)) as batches:
            rows = (
                labelled_rows(b.X, labels.read(b), b.weight, total.nodata)
                for b in batches
                if len(b)
            )
            return completed(moments, total, rows, options)

    try:
        total = one_pass(LabelReader(tables.csv, known))
    except LabelTypeError:
        if known or not tables.files:
            raise
        # The first labels passed for numbers and a later one does not, so all of them are names.
        total = one_pass(LabelReader(tables.csv, as_text=True))
    if total.n_rows == 0:
        raise ValueError(f"{tables.name} has no rows")
    if alike := lookalikes(total.classes.tolist()):
        warn(
            f"{quote(alike[0])} and {quote(alike[1])} count as different classes; if they are "
            "one, spell them alike"
        )
    return total


def _added(
    total: Moments, tables: Tables, columns: Columns, labels: LabelReader, progress: Progress | None
) -> Moments:
    def add(rows: Batch, moments: Moments) -> Moments:
        if len(rows):
            y = labels.read(rows)
            with rows.locating_errors():
                moments.update(rows.X, y, rows.weight)
        return moments

    def apart(rows: Batch) -> Moments:
        empty = Moments.of(total.structure, total.half_life, total.missing, 1, total.nodata)
        return add(rows, empty)

    results = scan(tables, columns, total.n_threads, progress, lambda rows: add(rows, total), apart)
    with closing(results):
        for moments in results:
            if moments is not total:
                total += moments
    return total
