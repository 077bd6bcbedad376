"""Which estimate the rows get. docs/few-rows.md has the rules.

By default it is the textbook's where rows are plentiful and that exists. As they get fewer, it
fades into the automatic one.
"""

from typing import Protocol

import numpy as np

from gda._base.batch import agreed, all_alone
from gda._base.typing import Floats
from gda._core import count_nonzero
from gda.errors import Message, Option
from gda.estimation.automatic import Automatic
from gda.estimation.diagnosis import why_not_textbook
from gda.estimation.directions import THIN, Directions, find_directions, without_redundant
from gda.estimation.evidence import WeakSpreads, distinct_rows, shortage, weak_spreads
from gda.estimation.result import Estimate
from gda.estimation.sample import Sample
from gda.estimation.shrinkage import Rows, shrunk
from gda.gaussians import Columns
from gda.moments import Statistics
from gda.options import Options


class Summed(Protocol):
    """`Moments`, or those of a batch of models."""

    def statistics(self) -> Statistics: ...


def estimate(moments: Summed, options: Options, rows: Rows = None) -> Estimate:
    sample, shrinkage = sample_of(moments, options), options.shrinkage
    if shrinkage == "auto":
        return automatic(moments, sample).estimate(1)
    if shrinkage:
        return shrunk(sample, shrinkage, rows)

    # With `shrinkage=0` no help is given, and only what float64 cannot resolve counts as thin.
    helps, used = shrinkage is None, sample.columns.used
    thin, p = THIN * helps, count_nonzero(used)
    weak = weak_spreads(sample) if helps else None
    need = float(weak.weakness.max()) if weak and p > 1 and not options.pooling else 0.0
    if not (sample.is_defective or need or (helps and shortage(sample, p))):
        textbook = _textbook(sample, Columns.of(used))
        # No eigenvalue is below the least share that a column has to itself, over p.
        if textbook and not count_nonzero(
            agreed(sample.covariances.factors.least_shares < p * thin)
        ):
            return textbook

    if sample.is_batch and not helps:  # their rank may lie in the last digits
        all_alone(sample.means.shape[:-2])
    directions = find_directions(sample, thin)
    is_singular = sample.is_defective or directions.separates
    help = max(need, is_singular, helps * shortage(sample, directions.rank))
    if help < 1:
        textbook = _textbook(sample, without_redundant(sample, directions))
        if textbook and not help:
            return textbook
        help, is_singular = (help, False) if textbook else (1, True)
        del textbook, sample.covariances.factors  # as large as the covariances
    if sample.is_batch:  # one of its models alone can say why
        return automatic(moments, sample, (directions, weak)).estimate(help)._replace(warning="")
    problem = why_not_textbook(sample, directions, weak, is_singular)
    if not helps:
        raise ValueError(f"{problem} Use shrinkage='auto', or a number above 0.")
    found = automatic(moments, sample, (directions, weak)).estimate(help)
    extent, amount = "the" if help > 0.999 else f"{help:.1%} of the", found.shrinkage[0]
    return found._replace(
        warning=Message(
            f"{problem} Used {extent} automatic estimate, with shrinkage {amount:.3g}. Set ",
            Option("shrinkage", "auto"),
            " to have it without this warning, or ",
            Option("shrinkage", 0),
            " for the textbook estimate, where that exists.",
        )
    )


def sample_of(moments: Summed, options: Options, rows: Floats | None = None) -> Sample:
    """With `rows`, as if each class had only so many, with the same spread."""
    statistics = moments.statistics()
    priors = options.class_priors(statistics.classes, statistics.counts)
    return Sample(statistics if rows is None else statistics.recounted(rows), options, priors)


def automatic(
    moments: Summed, sample: Sample, known: tuple[Directions, WeakSpreads | None] | None = None
) -> Automatic:
    """Ready to estimate from the sample of these moments, without repeats that its rank shows."""
    directions, weak = known or (find_directions(sample, THIN), weak_spreads(sample))
    rows = distinct_rows(sample, directions, weak)
    if (sample.rows - rows).max() > 1e-6:
        sample = sample_of(moments, sample.options, rows)
        directions, weak = find_directions(sample, THIN), weak_spreads(sample)
    return Automatic(sample, directions, weak)


def _textbook(sample: Sample, columns: Columns) -> Estimate | None:
    """None if it is singular on these columns."""
    covariances = sample.covariances = sample.covariances.for_factoring()
    G = len(covariances)
    covariances.factor(sample.scales(columns.used), sample.options.n_threads)
    if count_nonzero(agreed(covariances.factors.singular)):
        return None
    return sample.estimate(covariances, columns, np.zeros(G), np.ones(G))
