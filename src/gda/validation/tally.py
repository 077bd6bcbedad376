"""What is kept of each model's results on its held-out rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gda._base.machine import check_memory
from gda._base.typing import Array, Floats, Indices, Mask
from gda.errors import Message, SingularCovarianceWarning, listing, warn
from gda.fitting.merits import MERITS, Scored
from gda.scoring.outputs import POSITION, PROBA
from gda.validation.design import Design
from gda.validation.result import CrossValidation

_WAY_OUT = "Take fewer folds, slices or permutations."
_OF_ONE_CLASS = {
    "roc_auc": "NaN, and means leave them out; proba serves for",
    "balanced_accuracy": "plain accuracy; class_errors are of",
}


class Tested(NamedTuple):
    """Some models, on two axes that all these broadcast to, and their held-out rows on a third."""

    labellings: Indices
    folds: Indices
    problems: Indices
    rows: Indices
    labels: Indices


class Tally:
    def __init__(self, design: Design, scoring: str) -> None:
        self._design, self._scoring = design, scoring
        n, K, problems = design.folds.n_rows, len(design.classes), design.problems
        F, P, each = (
            len(design.folds.tests),
            len(design.permutations),
            (len(problems), design.n_tested),
        )
        self._keeps_rows = not (design.generalizes or problems.has_neighbours)
        T = len(problems) * self._keeps_rows
        check_memory(
            8 * ((F + 2 * P) * each[0] * each[1] + T * K * (n + K)), "The result", _WAY_OUT
        )
        self._scores = np.full((F, *each), np.nan)
        #: By permutation: the sum of the folds' scores that are defined, and their count.
        self._null, self._defined = np.zeros((P, *each)), np.zeros((P, *each), np.int32)
        self._proba, self._confusion = np.zeros((n, T, K)), np.zeros((T, K, K), np.int64)
        #: The models that got help, and one's warning; and any other warning.
        self.n_helped, self.why_helped, self.remark = 0, "", ""

    def merits(self, scored: Scored, labels: Indices) -> Floats:
        """(V, S, slices), for results and labels that have an axis of slices before the rows."""
        return MERITS[self._scoring](scored, labels, np.ones(labels.shape[-1]))

    def add(self, tested: Tested, merits: Floats, scored: Scored, is_sound: Mask) -> None:
        """The sound ones of models that are all of the true labels, or all of permutations."""

        def sound(array: Array, *more: int) -> Array:
            if is_sound.size == 1 and is_sound[0, 0]:  # a model alone
                return np.asarray(array[0])
            return np.asarray(np.broadcast_to(array, is_sound.shape + more)[is_sound])

        (labellings, folds, problems), merits = map(sound, tested[:3]), merits[is_sound]
        if labellings.any():
            is_defined = ~np.isnan(merits)
            np.add.at(self._null, (labellings - 1, problems), np.where(is_defined, merits, 0))
            np.add.at(self._defined, (labellings - 1, problems), is_defined)
            return
        self._scores[folds, problems] = merits
        if self._keeps_rows:
            _, T, K = self._proba.shape
            rows, labels = (sound(each, tested.rows.shape[-1]) for each in tested[3:])
            cells = (rows * T + problems[:, None])[..., None] * K + np.arange(K)
            np.add.at(self._proba.reshape(-1), cells.ravel(), scored(PROBA)[is_sound].ravel())
            cells = (problems[:, None] * K + labels) * K + scored(POSITION)[is_sound][:, 0]
            np.add.at(self._confusion.reshape(-1), cells.ravel(), 1)

    def result(self, estimator: str) -> CrossValidation:
        design, problems = self._design, self._design.problems
        T = (problems.n_slices,) * problems.has_slices
        shape = (
            (len(problems.neighbourhoods),) * problems.has_neighbours + T + T * design.generalizes
        )
        proba = confusion = null = None
        with np.errstate(invalid="ignore"):
            if self._keeps_rows:
                self._proba /= design.folds.times_held_out()[:, None, None]
                proba = self._proba.reshape(-1, *T, len(design.classes))
                confusion = self._confusion.reshape(T + self._confusion.shape[1:])
            if len(self._null):
                null = np.divide(self._null, self._defined, out=self._null).reshape(-1, *shape)
        axes = ["neighbourhood"] * problems.has_neighbours + ["slice"] * len(T)
        axes += ["tested slice"] * design.generalizes
        scores = self._scores.reshape(-1, *shape)
        return CrossValidation(
            estimator, self._scoring, design.classes, tuple(axes), scores, proba, confusion, null
        )

    def _remarks_on_folds(self) -> Iterator[str]:
        design, labels = self._design, self._design.labels
        folds, K, totals = design.folds, len(design.classes), np.bincount(labels)
        is_lacked, n_single = np.zeros(K, bool), 0
        for fold, test in enumerate(folds.tests):
            n_single += len(test) == 1 or not np.ptp(labels[test])
            if fold in folds.trains:
                is_lacked |= np.bincount(labels[folds.trains[fold]], minlength=K) == 0
            elif len(test) >= totals.min():
                is_lacked |= np.bincount(labels[test], minlength=K) == totals
        if is_lacked.any():
            names = listing(design.classes[is_lacked].tolist())
            yield f"Some folds have no training row of class {names}, and never predict it."
        if n_single and self._scoring in _OF_ONE_CLASS:
            yield (
                f"{n_single:,} of {len(folds.tests):,} folds hold out only one class, so their "
                f"{self._scoring} is {_OF_ONE_CLASS[self._scoring]} all the rows together."
            )

    def warn(self) -> None:
        """Once, of everything."""
        parts = [*self._remarks_on_folds(), self._design.permutations.doubt, self.remark]
        if self.n_helped:
            count = f"{self.n_helped:,} of {self._design.n_models:,} models needed help. "
            parts.insert(0, Message(count, self.why_helped))
        if parts := [part for each in parts if each for part in (" ", each)]:
            warn(Message(*parts[1:]), SingularCovarianceWarning if self.n_helped else UserWarning)
