"""The options that moments cannot serve, and rows that are not the training rows."""

from typing import NoReturn

import numpy as np

from gda.inputs import LabelledRows
from gda.moments import Moments, Statistics
from gda.options import Options


def refuse(reason: str) -> NoReturn:
    raise ValueError(
        f"leave-one-out cannot be had from the moments here: {reason}. Refit instead, with "
        "sklearn.model_selection.cross_val_predict(..., method='predict_proba')"
    )


def check_options(options: Options, is_calibrated: bool) -> None:
    if is_calibrated and options.shrinkage not in (None, "auto"):
        refuse("the model was chosen and calibrated on held-out rows")
    if options.half_life is not None:
        refuse("with half_life, leaving a row out changes the weights of the others")
    if options.needs_rows:
        refuse(f"shrinkage={options.shrinkage!r} would read all the other rows for each")


def check_training_rows(moments: Moments, rows: LabelledRows) -> None:
    """By their moments, so in any order and however they were first chunked."""
    empty = Moments.of(moments.structure, None, moments.missing, moments.n_threads)
    given = empty.add(rows, moments.classes, checked=True).statistics()
    if empty.n_skipped and not moments.n_skipped and empty.n_rows == moments.n_rows:
        refuse("each row moves what is expected of the other rows' missing values")
    if given.classes.tolist() != moments.classes.tolist() or not _agree(
        given, moments.statistics()
    ):
        raise ValueError(
            "loo_predict_proba needs all the training rows and no others, with the labels and "
            f"sample_weight that were fitted ({moments.n_rows:,} rows); these "
            f"{rows.table.n_rows:,} differ. For new rows, use predict_proba"
        )


def _agree(given: Statistics, fitted: Statistics) -> bool:
    total, variances = fitted.counts.sum(), fitted.scatter.variances
    rounding = 4 * np.spacing(np.abs(fitted.means).max(axis=0))
    slack = 1e-9 * np.sqrt(variances.sum(axis=0) / total) + rounding
    return bool(
        np.allclose(given.counts, fitted.counts, rtol=1e-9, atol=0)
        and (np.abs(given.means - fitted.means) <= slack).all()
        and given.scatter.is_near(fitted.scatter, np.sqrt(1e9 * total) * slack)
    )
