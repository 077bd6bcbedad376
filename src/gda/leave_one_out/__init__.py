"""Exact leave-one-out probabilities: by `downdates` where those exist, and else by `refits`."""

import contextlib

import numpy as np

from gda._base.typing import Array
from gda.estimation import Estimate
from gda.inputs import LabelledRows
from gda.leave_one_out.downdates import LeaveOneOut, NoClosedFormError
from gda.leave_one_out.refits import refitted_proba
from gda.leave_one_out.training_rows import checked_for_gaps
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
    from scipy.special import softmax

    if moments is None:
        raise ValueError(
            "a model of given parameters, or one saved with moments=False, has no rows to leave "
            "out: use predict_proba"
        )
    if estimate.gaussians.calibration and options.shrinkage not in (None, "auto"):
        raise ValueError(
            "this model was chosen on held-out rows, and only its RDACV can choose again without "
            "each row: call loo_predict_proba on that, or on RDACV.load of its file"
        )
    is_filled, proba = checked_for_gaps(moments, rows, options), None
    if options.rests_on_sums and not (is_filled or estimate.age):
        with contextlib.suppress(NoClosedFormError):
            proba = softmax(LeaveOneOut(model, estimate, options, moments).scores(rows), axis=1)
    if proba is None:
        proba = refitted_proba(moments, options, estimate.gaussians.priors, rows, is_filled)
    return np.asarray(proba, np.float32 if rows.table.float32 else np.float64)
