"""Models one at a time, as the estimator itself would fit and score them."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from gda._base.typing import Array, Floats, Indices
from gda.completion import gathered
from gda.errors import Message
from gda.fitting.fit import finished_model
from gda.fitting.folds import Rows
from gda.inputs import LabelledRows, Table, as_table
from gda.inputs.labels import Labels
from gda.inputs.table import rows_per_copy
from gda.leave_one_out.downdates import LeaveOneOut, NoClosedFormError
from gda.many.decisions import Decisions, among_all
from gda.many.problems import naming
from gda.model import Model
from gda.moments import Moments
from gda.scoring.outputs import LOG_PROBA, POSITION, PROBA, Output
from gda.validation.design import Design
from gda.validation.tally import Tally, Tested

# A problem of up to so many numbers is copied once, in place of being picked from again and again.
_COPIED_NUMBERS = 1 << 21


class Alone:
    """The folds of one problem under one labelling."""

    def __init__(
        self, design: Design, tally: Tally, problem: int, labelling: int, labels: Indices
    ) -> None:
        self._design, self._tally, self._options = design, tally, design.options
        self._problem, self._labelling = problem, labelling
        self._columns, table = design.problems.columns(problem), design.problems.table(problem)
        self._take: Callable[[Indices], Floats] = table.take
        if table.n_rows * table.n_columns <= _COPIED_NUMBERS:
            values = table.take(np.arange(table.n_rows))
            table, self._take = (
                as_table(values)._replace(names=table.names),
                values.__getitem__,
            )
        self._rows = Rows(table, labels, None, design.classes)
        self._all = LabelledRows(table, Labels(labels, design.classes), None)

    def _name(self, fold: int | None = None) -> str:
        return self._design.name(self._problem, self._labelling, fold)

    def _remark(self, message: str) -> None:
        place = f"In {name}: " if (name := self._name()) else ""
        self._tally.remark = self._tally.remark or f"{place}{message}."

    def check(self) -> Moments:
        """Refuse the values that any fit would. Gives the moments of all the rows."""
        with naming(self._name(), None, self._columns):
            return self._options.new_moments().add(self._all)

    def _refitted(self, fold: int) -> Model:
        train = self._design.folds.train(fold)
        with naming(self._name(fold), train, self._columns):
            rows = self._rows.labelled(train, self._take(train))
            return finished_model(gathered(self._options, rows, self._remark), self._options, rows)

    def _models(self, folds: Indices) -> Iterator[tuple[int, Model]]:
        # Sums of folds save passes, but are rounded otherwise, which a nearly singular model shows.
        numbers = (len(folds) - 2) * self._rows.table.n_rows * self._rows.table.n_columns
        if numbers <= _COPIED_NUMBERS or not self._options.rests_on_sums:
            yield from ((fold, self._refitted(fold)) for fold in folds.tolist())
            return
        self.check()
        found = self._rows.training_moments(self._design.folds, folds, self._options, self._remark)
        for fold in folds.tolist():
            with naming(self._name(fold), None, self._columns):
                model = finished_model(next(found)[1], self._options)
            yield fold, model

    def why_helped(self, fold: int, model: Model | None = None) -> str:
        warning = (model or self._refitted(fold)).estimate.warning or ""
        return Message(f"In {self._name(fold)}: ", warning)

    def run(self, folds: Indices) -> Iterator[None]:
        """Tally these folds, which increase, and yield after each."""
        design, tally = self._design, self._tally
        for fold, model in self._models(folds):
            if model.estimate.warning:
                tally.n_helped += 1
                tally.why_helped = tally.why_helped or self.why_helped(fold, model)
            test = design.folds.tests[fold]
            labels, merits = self._rows.labels[test][None, None], []
            is_complete = len(model.classes) == len(design.classes)
            present = (
                np.arange(len(design.classes))
                if is_complete
                else np.unique(self._rows.labels[design.folds.train(fold)])
            )
            for problem, table in self._tested(test):
                table = table._replace(names=model.feature_names, float32=False)
                scored = partial(_result, model, present, len(design.classes), table, {})
                with naming(design.name(problem, self._labelling, fold), test, self._columns):
                    merits.append(tally.merits(scored, labels[None]))
            places = (np.full((1, 1), each) for each in (self._labelling, fold, self._problem))
            tested = Tested._make([*places, test[None, None], labels])
            tally.add(tested, np.concatenate(merits, axis=-1), scored, np.ones((1, 1), bool))
            yield

    def _tested(self, test: Indices) -> Iterator[tuple[int, Table]]:
        if self._design.generalizes:
            return enumerate(map(as_table, self._design.problems.in_every_slice(test)))
        table = self._rows.table
        step = rows_per_copy(table.n_columns)

        def read(start: int, stop: int) -> Floats:
            return self._take(test[start : min(stop, start + step)])

        return iter([(self._problem, table._replace(n_rows=len(test), read=read))])

    def closed_form(self) -> LeaveOneOut | None:
        """Of leave-one-out, from the fit of all the rows."""
        moments, K = self.check(), len(self._design.classes)
        if moments.n_skipped or len(moments.counts) < K or moments.counts.min() < 2:
            return None
        try:
            model = finished_model(moments, self._options)
            return LeaveOneOut(model, model.estimate, self._options, moments)
        except (NoClosedFormError, ValueError):
            return None

    def run_in_closed_form(self, decisions: Decisions) -> bool:
        """Tally leave-one-out, if that serves every row."""
        options, labels, counts = self._options, self._rows.labels, np.bincount(self._rows.labels)
        if (form := self.closed_form()) is None:
            return False
        try:
            scores, priors = form.scores(self._all), form.gaussians.priors
        except NoClosedFormError:
            return False
        if options.priors is None:  # they too are without the row
            scores[np.arange(len(labels)), labels] += np.log1p(-1 / counts)[labels]
        folds = self._design.folds.held_out()[:, None]
        scored = decisions.given(scores[folds, None, None], priors > 0, np.arange(len(priors)))
        if not scored.is_sound.all():
            return False
        own = labels[folds, None]
        places = np.full((1, 1), self._labelling), np.arange(len(folds))[:, None]
        tested = Tested(*places, np.full((1, 1), self._problem), folds[..., None], own)
        self._tally.add(tested, self._tally.merits(scored, own[..., None]), scored, folds >= 0)
        return True


def _result(
    model: Model, present: Indices, K: int, table: Table, known: dict[Output, Array], output: Output
) -> Array:
    """With an axis for each of the two of models, and for the slices."""
    if not known:  # one scorer gives them all
        outputs = POSITION, PROBA, LOG_PROBA
        results = model.results(outputs, table, model.n_threads).values()
        known.update(zip(outputs, results, strict=True))
    return among_all(output, known[output], present, K)[None, None, None]
