"""Whether some rows are those that a model was fitted from."""

import numpy as np

from gda.completion import completed
from gda.inputs import LabelledRows
from gda.moments import Moments, Statistics
from gda.options import Options

# In deviations: how far two fits of the same rows may differ: in float64, in float32, and if they
# filled in gaps.
_ROUNDING, _FLOAT32, _FILLING = 1e-9, 1e-5, 1e-2


def checked_for_gaps(moments: Moments, rows: LabelledRows, options: Options) -> bool:
    """Whether the fit filled in their gaps. They are known by their moments, however chunked."""
    empty = Moments.of(moments.structure, moments.half_life, moments.missing, moments.n_threads)
    given = empty.copy().add(rows, moments.classes, checked=True)
    is_filled = bool(given.n_skipped and not moments.n_skipped and given.n_rows == moments.n_rows)
    if is_filled:
        given = completed(empty, given, [rows], options, lambda _: None)
    tolerance = _FILLING if is_filled else _FLOAT32 if moments.is_rounded else _ROUNDING
    if given.classes.tolist() != moments.classes.tolist() or not _agree(
        given.statistics(), moments.statistics(), tolerance
    ):
        order = "" if moments.half_life is None else " in their order,"
        raise ValueError(
            f"loo_predict_proba needs all the training rows and no others,{order} with the labels "
            f"and sample_weight that were fitted ({moments.n_rows:,} rows); these "
            f"{rows.table.n_rows:,} differ. For new rows, use predict_proba"
        )
    return is_filled


def _agree(given: Statistics, fitted: Statistics, tolerance: float) -> bool:
    total, variances = fitted.counts.sum(), fitted.scatter.variances
    rounding = 4 * np.spacing(np.abs(fitted.means).max(axis=0))
    slack = tolerance * np.sqrt(variances.sum(axis=0) / total) + rounding
    return bool(
        np.allclose(given.counts, fitted.counts, rtol=1e-9, atol=0)
        and (np.abs(given.means - fitted.means) <= slack).all()
        and given.scatter.is_near(fitted.scatter, np.sqrt(total / tolerance) * slack)
    )
