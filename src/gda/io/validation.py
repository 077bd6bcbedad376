"""Cross-validation of a source, in a few passes and with one model's memory for each fold."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gda._base.grouping import split_by
from gda._base.typing import Array, Floats, Indices
from gda.completion import completed
from gda.errors import Message, SingularCovarianceWarning, listing, warn
from gda.fitting.fit import finished_model
from gda.inputs import LabelledRows, Table, as_labels, as_table, labelled_rows
from gda.inputs.labels import Labels
from gda.io.columns import Columns
from gda.io.evaluation import Evaluation, weights_of
from gda.io.labels import LabelReader
from gda.io.scan import Progress, scan
from gda.io.sources import Tables
from gda.many.decisions import among_all
from gda.many.problems import naming
from gda.model import Model
from gda.moments.folds import Strata, leaving_out
from gda.options import Options
from gda.scoring.outputs import LOG_PROBA, POSITION

#: From the labels, groups and number of folds: the fold of each row.
GroupSplitter: TypeAlias = Callable[[Indices, Indices, int], Indices]


class _Rows(NamedTuple):
    table: Table
    #: Positions among the classes.
    labels: Indices
    weights: Floats
    #: The distinct groups, and the place of each row's among them.
    groups: tuple[list[Any], Indices] | None

    def part(self, picks: Indices) -> Table:
        """At increasing places, with results in float64."""
        if picks[-1] - picks[0] == len(picks) - 1:
            return self.table.between(picks[0], picks[-1] + 1)._replace(float32=False)
        return as_table(self.table.take(picks))._replace(names=self.table.names)


class Validation:
    """Of a model that was fitted to all of these tables. Any column of groups is the one kept."""

    def __init__(
        self,
        model: Model,
        options: Options,
        tables: Tables,
        columns: Columns,
        progress: Progress | None,
    ) -> None:
        self._model, self._options, self._classes = model, options, model.classes
        self._tables, self._columns, self._progress = tables, columns, progress

    def _read(self) -> Iterator[_Rows]:
        csv, n_threads = self._tables.csv, self._options.n_threads
        labels, groups = LabelReader(csv, self._classes.tolist()), LabelReader(csv, as_text=True)
        batches = scan(self._tables, self._columns, n_threads, self._progress, lambda rows: rows)
        with closing(batches):
            for batch in filter(len, batches):
                n, found = len(batch), None
                if self._columns.keep:
                    codes, distinct = as_labels(groups.read(batch, 1), n).encode(0, n, 1)
                    found = distinct.tolist(), codes.to_numpy().astype(np.intp)
                own = as_labels(labels.read(batch), n).positions(self._classes, 0, n)
                yield _Rows(batch.X.without(self._options.nodata), own, weights_of(batch), found)

    def _splitter(
        self, count: int, split_groups: GroupSplitter
    ) -> Callable[[], Callable[[_Rows], Indices]]:
        """For each pass, it makes what gives the folds of one batch after another."""
        K, moments = len(self._classes), self._model.moments
        if not self._columns.keep:
            assert moments is not None
            sizes = np.rint(moments.counts).astype(np.intp)
            if self._columns.weight is not None or not self._options.rests_on_sums:
                sizes = sum(
                    (np.bincount(rows.labels, minlength=K) for rows in self._read()), 0 * sizes
                )
            if count > sizes.max():
                raise ValueError(
                    f"{count} folds are more than the {sizes.max()} rows of the largest class"
                )

            def stratified() -> Callable[[_Rows], Indices]:
                strata = Strata(sizes, count)
                return lambda rows: strata.folds(rows.labels)

            return stratified
        cells: Counter[tuple[Any, int]] = Counter()
        for rows in self._read():
            assert rows.groups is not None
            keys, counts = np.unique(rows.groups[1] * K + rows.labels, return_counts=True)
            names = [(rows.groups[0][key // K], key % K) for key in keys.tolist()]
            cells.update(dict(zip(names, counts.tolist(), strict=True)))
        distinct = sorted({name for name, _ in cells}, key=_by_value)
        places = {name: place for place, name in enumerate(distinct)}
        groups, labels = np.repeat([(places[name], k) for name, k in cells], [*cells.values()], 0).T
        folds = np.empty(len(places), np.intp)
        folds[groups] = split_groups(labels, groups, count)

        def grouped(rows: _Rows) -> Indices:
            assert rows.groups is not None
            found: Indices = folds[[places[name] for name in rows.groups[0]]][rows.groups[1]]
            return found

        return lambda: grouped

    def _models(
        self, count: int, splitter: Callable[[], Callable[[_Rows], Indices]]
    ) -> Iterator[Model]:
        options, empty = self._options, self._options.new_moments()

        def parts(folds: list[int], trains: bool) -> Iterator[tuple[int, LabelledRows]]:
            """The rows of these folds, or those that they train on."""
            fold_of = splitter()
            for rows in self._read():
                own = fold_of(rows)
                for fold in folds:
                    if len(picks := np.flatnonzero((own == fold) != trains)):
                        labels = Labels(rows.labels[picks], self._classes)
                        weights = None if self._columns.weight is None else rows.weights[picks]
                        yield fold, labelled_rows(rows.part(picks), labels, weights)

        sums = [empty.copy() for _ in range(count)]
        for fold, rows in parts([*range(count)], not options.rests_on_sums):
            sums[fold].add(rows, checked=True)
        found = leaving_out(
            empty, lambda others, a, b: sum(sums[a:b], others), count, np.arange(count)
        )
        for fold, moments in found if options.rests_on_sums else enumerate(sums):
            with naming(f"fold {fold + 1}"):
                if moments.n_skipped:
                    again = (rows for _, rows in parts([fold], True))
                    moments = completed(empty, moments, again, options, lambda _: None)
                model = finished_model(moments, options)
            yield model

    def run(self, count: int, split_groups: GroupSplitter) -> tuple[Evaluation, Floats]:
        """Of all the held-out rows together; and the accuracy of each fold."""
        splitter, K = self._splitter(count, split_groups), len(self._classes)
        models, fold_of = list(self._models(count, splitter)), splitter()
        helped = [
            (fold, each.estimate.warning)
            for fold, each in enumerate(models, 1)
            if each.estimate.warning
        ]
        if helped and not self._model.estimate.warning:
            start = f"{len(helped)} of {count} folds needed help. In fold {helped[0][0]}: "
            warn(Message(start, helped[0][1]), SingularCovarianceWarning)
        present = [as_labels(each.classes, None).positions(self._classes, 0, K) for each in models]
        if lacked := sorted({k for own in present for k in {*range(K)} - {*own.tolist()}}):
            names = listing(self._classes[lacked].tolist())
            warn(f"some folds have no training row of class {names}, so the log loss is infinite")
        confusion, hits, totals = np.zeros((K, K)), np.zeros(count), np.zeros(count)
        n_rows, loss = 0, 0.0
        for rows in self._read():
            folds, n_rows = fold_of(rows), n_rows + len(rows.labels)
            for picks in split_by(folds):
                fold, truth, weights = folds[picks[0]], rows.labels[picks], rows.weights[picks]
                results = models[fold].results(
                    (POSITION, LOG_PROBA), rows.part(picks), self._options.n_threads
                )
                predicted = among_all(POSITION, results["positions"], present[fold], K)
                logs = among_all(LOG_PROBA, results["log_proba"], present[fold], K)
                loss -= float(
                    np.where(weights > 0, logs[np.arange(len(picks)), truth], 0) @ weights
                )
                np.add.at(confusion.reshape(-1), truth * K + predicted, weights)
                hits[fold] += weights @ (predicted == truth)
                totals[fold] += weights.sum()
        counted: Array = confusion.astype(np.int64) if self._columns.weight is None else confusion
        means = float(hits.sum() / totals.sum()), float(loss / totals.sum())
        return Evaluation(n_rows, *means, self._classes.tolist(), [], counted), hits[
            totals > 0
        ] / totals[totals > 0]


def _by_value(name: str) -> tuple[float, str]:
    """Groups are read as text. Those that are numbers are sorted as an array of them would be."""
    is_number = name.removeprefix("-").replace(".", "", 1).isdecimal()
    return float(name) if is_number else np.inf, name
