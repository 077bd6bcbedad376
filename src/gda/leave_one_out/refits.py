"""The model without each row, estimated afresh from moments.

Halving the rows again and again gives each row's moments from about log n sums of others, with
no subtraction that could cancel.
"""

from dataclasses import replace

import numpy as np

from gda._base.typing import Floats
from gda.errors import Message, message_of
from gda.estimation import estimate
from gda.inputs import LabelledRows, labelled_rows
from gda.moments import Moments
from gda.options import Options
from gda.scoring.incomplete import MarginalScorer
from gda.scoring.local import scorer_of
from gda.scoring.outputs import PROBA


def refitted_proba(
    moments: Moments, options: Options, priors: Floats, given: LabelledRows
) -> Floats:
    """(n, K), for the rows of these moments."""
    classes, options = np.arange(len(priors)), replace(options, priors=priors)
    _, *parts = zip(*given.chunks(moments.classes), strict=True)
    rows, labels, weights = map(np.concatenate, parts)
    proba = np.empty((len(rows), len(classes)))

    def with_rows(others: Moments, start: int, stop: int) -> Moments:
        some = labelled_rows(rows[start:stop], labels[start:stop], weights[start:stop])
        return others.copy().add(some, classes, checked=True)

    def leave_out(others: Moments, start: int, stop: int) -> None:
        """Each of these rows in turn. `others` are the moments of all the rest."""
        if stop - start > 1:
            middle = (start + stop) // 2
            leave_out(with_rows(others, middle, stop), start, middle)
            leave_out(with_rows(others, start, middle), middle, stop)
            return
        try:
            gaussians = estimate(others, options).gaussians
        except ValueError as error:
            raise ValueError(Message(f"without row {start}: ", message_of(error))) from None
        if options.rank is not None:
            gaussians = gaussians.as_linear().reduced(options.rank)
        complete = scorer_of(gaussians, (PROBA,))
        scorer = MarginalScorer(complete, gaussians.marginals)
        row = labelled_rows(rows[start:stop], labels[start:stop]).table
        scorer.score(row, {"proba": proba[start:stop]}, 1)

    leave_out(Moments.of(moments.structure, None, moments.missing, 1), 0, len(rows))
    return proba
