"""Scoring rows that lack values, on the features that they have."""

from collections.abc import Iterable, Iterator

import numpy as np

from gda import _core
from gda._base.locks import cached_property
from gda._base.typing import Array, Floats, Indices
from gda.estimation.typicality import Distances
from gda.gaussians import Formula, Scores
from gda.gaussians.formula import has_priors
from gda.gaussians.marginals import Group, Marginals
from gda.inputs import Table
from gda.inputs.table import rows_per_copy
from gda.scoring.outputs import POSITION, PROBA, Results, scores_for, typicality_among
from gda.scoring.scorer import Scorer, assign, halve_remote, scorer_of


class MarginalScorer:
    """Takes the rows that the scorer of `complete` rows leaves."""

    def __init__(
        self, complete: Scorer, marginals: Marginals, distances: Distances | None = None
    ) -> None:
        self._complete, self._marginals, self._distances = complete, marginals, distances
        self.allocate, self.score_array = complete.allocate, complete.score_array

    def score(self, table: Table, results: Results, n_threads: int | None) -> None:
        """Fill `results`."""
        complete, marginals = self._complete, self._marginals
        left = complete.score_finite(table, results, n_threads)
        for places, rows in _evenly(left, rows_per_copy(table.n_columns)):
            table.check_finite(rows, places, allow_nan=True)
            halvings = halve_remote(rows, marginals.gaussians.centre, marginals.deviations)
            for group in marginals.groups(rows):
                some = self.score_group(rows.take(group.rows, axis=0), group, n_threads)
                assign(results, places[group.rows], complete.scale_up(some, halvings[group.rows]))

    def score_group(self, rows: Floats, group: Group, n_threads: int | None) -> Results:
        complete, distances = self._complete, self._distances
        if group.is_common:
            gaussians = self._marginals.on(group.kept.tobytes())
            tails = distances and distances.tails(gaussians.temperature, kept=gaussians.n_used)
            scorer = scorer_of(gaussians, complete.outputs, complete.labels, complete.cost, tails)
            return scorer.score_rows(rows.compress(group.kept[0], axis=1), n_threads)
        scores, closeness = self._marginals.scores(self._scores, rows, group.kept)
        results = self._reducer.score_rows(scores, 1)
        if distances is not None and (output := typicality_among(complete.outputs)):
            classes, kept = results["positions"], np.count_nonzero(group.kept, axis=1)
            # Few rows differ in both, and each pair that does costs as much as many distances.
            pairs, own = np.unique(kept * len(closeness[0]) + classes, return_inverse=True)
            kept, among = np.divmod(pairs, len(closeness[0]))
            squares = -2 * closeness[np.arange(len(rows)), classes]
            tails = distances.tails(1, among, kept)[own]
            results["typicality"] = _core.f_tails(squares, tails, output.kind == "log_typicality")
        return results

    @property
    def _scores(self) -> Scores:
        outputs = self._complete.outputs
        return "posterior" if typicality_among(outputs) else scores_for(outputs)

    @cached_property
    def _reducer(self) -> Scorer:
        """Makes the outputs of scores that lack only their priors."""
        complete, g = self._complete, self._marginals.gaussians
        outputs = dict.fromkeys(POSITION if o.scores == "typical" else o for o in complete.outputs)
        formula = Formula.identity(g.log_priors if has_priors(self._scores) else g.log_presence)
        return Scorer(formula, tuple(outputs), complete.labels, complete.cost)


class ExpectingScorer(MarginalScorer):
    """For a linear formula: a row gets its expected result, given what it has."""

    @cached_property
    def _posterior(self) -> MarginalScorer:
        complete = scorer_of(self._marginals.gaussians, (PROBA,))
        return MarginalScorer(complete, self._marginals)

    def score_group(self, rows: Floats, group: Group, n_threads: int | None) -> Results:
        g, proba = self._marginals.gaussians, self._posterior.score_group(rows, group, n_threads)
        means = g.centre + proba["proba"] @ (g.means - g.centre)
        expected = means + self._marginals.expected_gaps(rows - means, group)
        return self._complete.score_rows(np.where(group.kept, rows, expected), n_threads)


def _evenly(pieces: Iterable[tuple[Array, Array]], size: int) -> Iterator[tuple[Indices, Floats]]:
    """The same places and rows, `size` at a time.

    A row's rounding depends on its group, which so does not depend on the threads.
    """
    held: list[tuple[Array, Array]] = []
    room = size
    for places, rows in pieces:
        while len(places) >= room:
            yield _joined([*held, (places[:room], rows[:room])])
            places, rows, held, room = places[room:], rows[room:], [], size
        if len(places):
            held.append((places, rows))
            room -= len(places)
    if held:
        yield _joined(held)


def _joined(pieces: list[tuple[Array, Array]]) -> tuple[Indices, Floats]:
    places, rows = zip(*pieces, strict=True)
    return pieces[0] if len(pieces) == 1 else (np.concatenate(places), np.concatenate(rows))
