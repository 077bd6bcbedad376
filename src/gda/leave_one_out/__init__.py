"""Leave-one-out probabilities without refitting: exact, or refused."""

from gda._base.typing import Array, Data, Floats
from gda.gaussians.projection import most_directions
from gda.leave_one_out.downdates import LeaveOneOut
from gda.leave_one_out.refusals import check_options, check_training_rows
from gda.moments import Moments
from gda.options import Options
from gda.scoring.gaussian_scorer import GaussianScorer


def loo_predict_proba(
    scorer: GaussianScorer,
    options: Options,
    shrinkage: Floats,
    moments: Moments | None,
    X: Data,
    y: Data,
    sample_weight: Data,
) -> Array:
    """The first four arguments are the parts of a `Model`."""
    if moments is None:
        raise ValueError("a model of given parameters has no rows to leave out: use predict_proba")
    gaussians, table = scorer.gaussians, scorer.table(X)
    n_directions = most_directions(int(gaussians.present.sum()), gaussians.n_used)
    check_options(options, shrinkage, n_directions)
    check_training_rows(moments, table, y, sample_weight)
    return LeaveOneOut(scorer, options, moments).predict_proba(table, y, sample_weight)
