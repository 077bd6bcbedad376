"""How well a model does on a labelled source."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from gda._base.typing import Array, Floats
from gda.deployment.models import Deployable
from gda.errors import listing
from gda.inputs import as_labels, as_weights
from gda.inputs.weights import check_weights
from gda.io.columns import Columns
from gda.io.csv import CsvOptions
from gda.io.labels import LabelReader
from gda.io.scan import Progress, scan
from gda.io.scoring import opened
from gda.io.sources import Source, Tables
from gda.io.tables import Batch, Column, ColumnOrFile
from gda.scoring.outputs import LOG_PROBA, POSITION

_MOST_UNKNOWN_LABELS = 1000


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The result of `evaluate`.

    Attributes
    ----------
    n_rows : int
    accuracy, log_loss : float
        Weighted means over the rows. The log loss is infinite if a label has probability 0.
    classes : list
        The model's.
    unknown_labels : list
        Labels in the source that are not among `classes`. Their rows count as wrong.
    confusion : ndarray
        Rows, or their weight, with a row for each true label (`classes`, then `unknown_labels`)
        and a column for each predicted class.
    """

    n_rows: int
    accuracy: float
    log_loss: float
    classes: list[Any]
    unknown_labels: list[Any]
    confusion: Array


def evaluate(
    model: Any,
    source: Source,
    label: ColumnOrFile,
    features: Column | Sequence[Column] | None = None,
    weight: ColumnOrFile | None = None,
    *,
    exclude: Column | Sequence[Column] | None = None,
    csv: CsvOptions | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Compare a model's predictions with a source's labels, a batch at a time.

    The arguments not listed here are as for `fit`.

    Parameters
    ----------
    model : fitted estimator, Model or path of a saved one
        Labels are read in the type of its classes.

    Returns
    -------
    Evaluation
    """
    (fitted, n_threads), tables = opened(model), Tables(source, csv)
    columns = Columns(fitted.schema, features, exclude, label, weight)
    labels = LabelReader(tables.csv, fitted.classes.tolist(), lenient=True)
    totals = _Totals(fitted, n_threads, labels, weighted=weight is not None)
    batches = scan(
        tables, columns, n_threads, progress, lambda rows: rows, None, len(fitted.classes)
    )
    with closing(batches):
        for rows in filter(len, batches):
            totals.add(rows)
    return totals.result(tables.name)


class _Totals:
    def __init__(
        self, fitted: Deployable, n_threads: int | None, labels: LabelReader, weighted: bool
    ) -> None:
        self.model, self.n_threads, self.labels = fitted, n_threads, labels
        self.classes = fitted.classes.tolist()
        self.places = {label: place for place, label in enumerate(self.classes)}
        K = len(self.classes)
        self.confusion = np.zeros((K, K), float if weighted else np.int64)
        self.n_rows, self.loss = 0, 0.0

    def add(self, rows: Batch) -> None:
        K = len(self.classes)
        labels = self.labels.read(rows)
        with rows.locating_errors():
            truth, weights = self._truth(labels), weights_of(rows)
            X = rows.X._replace(float32=False)
            predicted, log_proba = self.model.results(
                (POSITION, LOG_PROBA), X, self.n_threads
            ).values()
        cells = truth * K + predicted
        np.add.at(self.confusion.reshape(-1), cells, 1 if rows.weight is None else weights)
        losses = -log_proba[np.arange(len(rows)), np.minimum(truth, K - 1)]
        losses[truth >= K] = np.inf
        self.loss += float(np.sum(np.where(weights > 0, losses, 0) * weights))
        self.n_rows += len(rows)

    def _truth(self, labels: Any) -> Array:
        """Each row's place among the classes and, after them, the unknown labels."""
        codes, distinct = as_labels(labels, None).encode(0, len(labels), 1)
        places = [self.places.setdefault(label, len(self.places)) for label in distinct.tolist()]
        if len(self.places) > len(self.classes) + _MOST_UNKNOWN_LABELS:
            raise self._mismatch(f"over {_MOST_UNKNOWN_LABELS:,} labels are not")
        if new := len(self.places) - len(self.confusion):
            self.confusion = np.pad(self.confusion, [(0, new), (0, 0)])
        truth: Array = np.array(places)[codes.to_numpy()]
        return truth

    def _mismatch(self, start: str) -> ValueError:
        return ValueError(
            f"{start} among the model's classes; is it the right column? It holds "
            f"{listing([*self.places][len(self.classes) :], 4)}, and the classes are "
            f"{listing(self.classes, 4)}"
        )

    def result(self, name: str) -> Evaluation:
        total, K = self.confusion.sum(), len(self.classes)
        if total == 0:
            raise ValueError(f"{name} has no rows{' with any weight' if self.n_rows else ''}")
        if not self.confusion[:K].any():
            raise self._mismatch(f"{name}: none of the labels is")
        accuracy, unknown = float(self.confusion.trace() / total), [*self.places][K:]
        log_loss = float(self.loss / total)
        return Evaluation(self.n_rows, accuracy, log_loss, self.classes, unknown, self.confusion)


def weights_of(rows: Batch) -> Floats:
    given = as_weights(rows.weight, len(rows))
    weights = np.ones(len(rows)) if given is None else np.asarray(given, np.float64)
    check_weights(weights, 0)
    return weights
