"""Exact leave-one-out probabilities: by `downdates` where those exist, and else by `refits`."""

import contextlib

import numpy as np

from gda._base.typing import Array
from gda.estimation import Estimate
from gda.inputs import LabelledRows
from gda.leave_one_out.downdates import LeaveOneOut, NoClosedFormError
from gda.leave_one_out.refits import refitted_proba
from gda.leave_one_out.refusals import check_options, check_training_rows, refuse
from gda.moments import Moments
from gda.options import Options
from gda.scoring.scorable import Scorable


def loo_predict_proba(
    model: Scorable,
    estimate: Estimate,
    options: Options,
    moments: Moments | None,
    rows: LabelledRows,
) -> Array:
    """The first four arguments are a `Model` and its parts."""
    if moments is None:
        raise ValueError(
            "a model of given parameters, or one saved with moments=False, has no rows to leave "
            "out: use predict_proba"
        )
    if estimate.age:
        refuse("with refresh, the covariance is older than some of the rows")
    check_options(options, estimate.gaussians.calibration is not None)
    check_training_rows(moments, rows)
    with contextlib.suppress(NoClosedFormError):
        return LeaveOneOut(model, estimate, options, moments).predict_proba(rows)
    proba = refitted_proba(moments, options, estimate.gaussians.priors, rows)
    return proba.astype(np.float32 if rows.table.float32 else np.float64, copy=False)
