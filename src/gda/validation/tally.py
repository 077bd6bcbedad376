"""What is kept of each model's results on its held-out rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gda._base.machine import check_memory
from gda._base.typing import Floats, Indices, Mask
from gda.errors import Message, SingularCovarianceWarning, warn
from gda.fitting.merits import MERITS, Scored
from gda.scoring.outputs import POSITION, PROBA
from gda.validation.design import Design
from gda.validation.result import CrossValidation

_WAY_OUT = "Take fewer folds, slices or permutations."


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
        labellings, folds, problems = (
            np.broadcast_to(a, is_sound.shape)[is_sound] for a in tested[:3]
        )
        merits = merits[is_sound]
        if labellings.any():
            is_defined = ~np.isnan(merits)
            np.add.at(self._null, (labellings - 1, problems), np.where(is_defined, merits, 0))
            np.add.at(self._defined, (labellings - 1, problems), is_defined)
            return
        self._scores[folds, problems] = merits
        if self._keeps_rows:
            (_, T, K), shape = self._proba.shape, (*is_sound.shape, tested.rows.shape[-1])
            rows, labels = (np.broadcast_to(each, shape)[is_sound] for each in tested[3:])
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

    def warn(self, remarks: Sequence[str]) -> None:
        """Once, of everything."""
        parts, undefined = [*remarks, self.remark], np.isnan(self._scores).any(axis=(1, 2)).sum()
        if undefined:
            parts.append(
                f"{undefined} of {len(self._scores)} folds hold out only one class, so their "
                f"{self._scoring} is NaN, and means leave them out."
            )
        if self.n_helped:
            count = f"{self.n_helped:,} of {self._design.n_models:,} models needed help. "
            parts.insert(0, Message(count, self.why_helped))
        if parts := [part for each in parts if each for part in (" ", each)]:
            warn(Message(*parts[1:]), SingularCovarianceWarning if self.n_helped else UserWarning)
