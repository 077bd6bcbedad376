"""The options that have no closed form, and rows that are not the training rows."""

from typing import NoReturn

import numpy as np

from gda._base.typing import Floats
from gda.inputs import LabelledRows
from gda.moments import Moments, Statistics
from gda.options import Options


def refuse(reason: str) -> NoReturn:
    raise ValueError(
        f"leave-one-out has no exact closed form here: {reason}. Refit instead, with "
        "sklearn.model_selection.cross_val_predict(..., method='predict_proba')"
    )


def check_options(options: Options, shrinkage: Floats, n_directions: int) -> None:
    if options.half_life is not None:
        refuse("with half_life, leaving a row out changes the weights of the others")
    if options.rank is not None and options.rank < n_directions:
        refuse("with rank, each row moves the discriminant directions")
    if isinstance(options.shrinkage, str):
        refuse(f"each row moves the amount that shrinkage={options.shrinkage!r} chooses")
    if not (shrinkage == (options.shrinkage or 0)).all():
        refuse("a covariance is singular, and each row moves the shrinkage that was chosen for it")
    target = options.shrinkage_target
    if options.shrinkage and isinstance(target, str) and target == "diagonal":
        refuse("each row moves shrinkage_target='diagonal' (but not 'identity' or a matrix)")


def check_training_rows(moments: Moments, rows: LabelledRows) -> None:
    """By their moments, so in any order and however they were first chunked."""
    empty = Moments.of(moments.structure, None, moments.missing, moments.n_threads)
    given = empty.add(rows, moments.classes).statistics()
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
