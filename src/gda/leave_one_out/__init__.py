"""Leave-one-out probabilities without refitting: exact, or refused."""

from gda._base.typing import Array, Floats
from gda.gaussians import Gaussians
from gda.gaussians.linear import most_directions
from gda.inputs import LabelledRows
from gda.leave_one_out.downdates import LeaveOneOut
from gda.leave_one_out.refusals import check_options, check_training_rows
from gda.moments import Moments
from gda.options import Options
from gda.scoring.scorable import Scorable


def loo_predict_proba(
    model: Scorable,
    fitted: Gaussians,
    options: Options,
    shrinkage: Floats,
    moments: Moments | None,
    rows: LabelledRows,
) -> Array:
    """The first five arguments are a `Model` and its parts."""
    if moments is None:
        raise ValueError("a model of given parameters has no rows to leave out: use predict_proba")
    check_options(options, shrinkage, most_directions(int(fitted.present.sum()), fitted.n_used))
    check_training_rows(moments, rows)
    return LeaveOneOut(model, fitted, options, moments.statistics()).predict_proba(rows)
