"""The one way from moments and options to a model."""

import numpy as np

from gda.estimation.covariance import ShrinkagePath, estimate_covariances
from gda.estimation.swamping import warn_if_swamped
from gda.gaussians import Columns
from gda.gaussians.linear import most_directions
from gda.inputs import LabelledRows
from gda.model import Model
from gda.moments import Moments
from gda.options import Options

# The squares of lighter weights underflow, and the sums of heavier ones may overflow.
_LIGHTEST, _HEAVIEST = 1e-140, 1e280


def check_streamable(options: Options) -> None:
    """Refuse options that the moments alone cannot serve."""
    if isinstance(options.shrinkage, str) and options.shrinkage == "ledoit-wolf":
        raise ValueError(
            "shrinkage='ledoit-wolf' needs a second pass over the rows, which only fit can make; "
            "use shrinkage='auto'"
        )


def fit_model(
    moments: Moments,
    options: Options,
    rows: LabelledRows | None = None,
    path: ShrinkagePath | None = None,
) -> Model:
    """Estimate, regularise and factor. `moments` suit the options, and are left as they are.

    `rows` are those of the moments, if they can be read again. `path` carries work over between
    calls that differ only in the amount of shrinkage.
    """
    if rows is None:
        check_streamable(options)
    moments = moments.copy()
    check_has_weight(moments)
    options.check_width(moments.n_features)
    sample = moments.statistics()
    classes, means, present = sample.classes, sample.means, sample.counts > 0
    priors = options.class_priors(classes, sample.counts)
    options.check_cost(len(classes))
    estimate = (estimate_covariances if path is None else path.estimate)(sample, options, rows)
    if np.count_nonzero(present) < len(present):
        means = np.where(present[:, None], means, priors @ means)
    found = estimate.columns
    columns = Columns(found.used, found.dependent, found.dependence)
    fitted = estimate.covariances.gaussians(means, priors, present, columns)
    if rows is not None and len(columns.dependent):
        warn_if_swamped(fitted, moments, rows)
    return Model(
        fitted, classes, options, sample.schema, estimate.shrinkage, found.separating, moments
    )


def check_has_weight(moments: Moments) -> None:
    """Refuse moments with no weight, or with more or less than float64 can work with."""
    heaviest = max(moments.counts.tolist(), default=0)
    if heaviest == 0:
        raise ValueError(_why_nothing(moments))
    if not _LIGHTEST < heaviest < _HEAVIEST:
        raise ValueError(
            f"the weights of the heaviest class add up to {heaviest:.3g}, outside {_LIGHTEST:g} to "
            f"{_HEAVIEST:g}: rescale sample_weight"
        )


def _why_nothing(moments: Moments) -> str:
    if moments.n_rows == 0:
        return "there is nothing to fit: 0 sample(s) were given, and a minimum of 1 is required"
    if moments.n_skipped == moments.n_rows:
        return "there is nothing to fit: every row has a missing value"
    return "there is nothing to fit: every sample_weight is zero"


def check_complete(moments: Moments, options: Options) -> None:
    """Checks that wait, in a stream, for classes that may still come."""
    n_classes = len(moments.classes)
    if n_classes == 1:
        raise ValueError(
            f"y holds only one class, {moments.classes.tolist()[0]!r}; a classifier needs two or "
            "more (partial_fit accepts one at a time)"
        )
    most = most_directions(n_classes, moments.n_features)
    for name, wanted in (("n_components", options.n_components), ("rank", options.rank)):
        if wanted is not None and n_classes and wanted > most:
            raise ValueError(
                f"{name}={wanted} cannot be larger than min(n_features, n_classes - 1) = {most}"
            )
