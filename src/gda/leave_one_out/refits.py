"""The model without each row, estimated afresh: from moments if those can serve, or from rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gda._base.progress import ProgressLine
from gda._base.typing import Floats, Indices
from gda.completion import gathered
from gda.errors import Message, message_of
from gda.estimation import Estimate, estimate
from gda.inputs import LabelledRows, as_table, labelled_rows
from gda.moments import Moments
from gda.moments.folds import leaving_out
from gda.options import Options
from gda.scoring.incomplete import MarginalScorer
from gda.scoring.outputs import PROBA
from gda.scoring.scorer import scorer_of


def refitted_proba(
    moments: Moments, options: Options, priors: Floats, given: LabelledRows, is_filled: bool
) -> Floats:
    """(n, K), for the rows of these moments, whose gaps were either filled or skipped."""
    classes = np.arange(len(priors))
    options = replace(options, priors=priors, nodata=None, half_life=moments.half_life)
    _, *parts = zip(*given.chunks(moments.classes), strict=True)
    rows, labels, weights = map(np.concatenate, parts)
    empty = Moments.of(moments.structure, moments.half_life, moments.missing, options.n_threads)
    places, proba = np.arange(len(rows)), np.empty((len(rows), len(classes)))

    def some(picks: Indices | slice) -> LabelledRows:
        return labelled_rows(rows[picks], labels[picks], weights[picks])

    def joined(others: Moments, start: int, stop: int) -> Moments:
        return others.copy().add(some(slice(start, stop)), classes, checked=True)

    def estimates() -> Iterator[Estimate]:
        if options.rests_on_sums and not is_filled:
            for _, others in leaving_out(empty, joined, len(rows), places):
                yield estimate(others, options)
            return
        for row in places:
            rest = some(np.delete(places, row))
            if is_filled:
                yield estimate(gathered(options, rest, lambda _: None, classes), options, rest)
            else:
                yield estimate(empty.copy().add(rest, classes, checked=True), options, rest)

    with ProgressLine(len(rows), "rows") as progress:
        found = estimates()
        for row in range(len(rows)):
            try:
                gaussians = next(found).gaussians
            except ValueError as error:
                raise ValueError(Message(f"without row {row}: ", message_of(error))) from None
            if options.rank is not None:
                gaussians = gaussians.as_linear().reduced(options.rank)
            scorer = MarginalScorer(scorer_of(gaussians, (PROBA,)), gaussians.marginals)
            scorer.score(as_table(rows[row, None]), {"proba": proba[row, None]}, 1)
            progress.advance(1)
    return proba
