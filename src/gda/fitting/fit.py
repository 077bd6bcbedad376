"""The one way from moments and options to a model."""

from dataclasses import dataclass

from gda.errors import SingularCovarianceWarning, listing, warn
from gda.estimation import Estimate, estimate
from gda.gaussians.linear import most_directions
from gda.inputs import LabelledRows
from gda.model import Model
from gda.moments import Moments
from gda.options import Options

# The squares of lighter weights underflow, and the sums of heavier ones may overflow.
_LIGHTEST, _HEAVIEST = 1e-140, 1e280
SKIPPING = "A stream can use such rows only for NaiveBayes; fit and files use them for all models."


def check_streamable(options: Options) -> None:
    """Refuse options that the moments alone cannot serve."""
    if options.needs_rows:
        raise ValueError(
            "shrinkage='ledoit-wolf' needs a second pass over the rows, which only fit can make; "
            "use shrinkage='auto'"
        )


def fit_model(
    moments: Moments,
    options: Options,
    rows: LabelledRows | None = None,
    told: "Told | None" = None,
) -> Model:
    """Estimate, regularise and factor. `moments` suit the options, and are left as they are.

    `rows` are those of the moments, if they can be read again. A stream keeps what it has
    been `told`.
    """
    if rows is None:
        check_streamable(options)
    moments, told = moments.copy(), told or Told()
    check_fittable(moments, options)
    told.check_skipped(moments)
    model = as_model(estimate(moments, options, rows), moments, options)
    if model.estimate.warning and not told.of_few_rows:
        warn(model.estimate.warning, SingularCovarianceWarning)
        told.of_few_rows = True
    return model


def finished_model(moments: Moments, options: Options, rows: LabelledRows | None = None) -> Model:
    """One of many, from all its rows. It takes over `moments`, and leaves warning to the caller."""
    check_complete(moments, options)
    check_fittable(moments, options)
    return as_model(estimate(moments, options, rows), moments, options)


def as_model(found: Estimate, moments: Moments, options: Options) -> Model:
    """It takes over `moments`."""
    classes = moments.classes
    options.check_cost(len(classes))
    return Model(found, classes, options, moments.schema, moments)


@dataclass
class Told:
    """What a stream has been warned of, so that it is not told at every chunk."""

    of_few_rows: bool = False
    #: The count of skipped rows that a chunk first reported, and that a model last saw.
    first_skipped: int = 0
    skipped: int = 0

    def check_chunk(self, moments: Moments) -> None:
        if moments.n_skipped and not self.first_skipped:
            warn_of_skipped(moments)
            self.first_skipped = moments.n_skipped

    def check_skipped(self, moments: Moments) -> None:
        """Refuse to lose a class, and warn again whenever the count has doubled."""
        if not moments.n_skipped:
            return
        _check_loses_no_class(moments)
        if moments.n_skipped >= 2 * self.skipped:
            if moments.n_skipped != self.first_skipped:
                warn_of_skipped(moments)
            self.skipped = moments.n_skipped


def warn_of_skipped(moments: Moments) -> None:
    count = f"{moments.n_skipped:,} of {moments.n_rows:,}"
    warn(f"{count} rows have a missing value, and were skipped. {SKIPPING}")


def check_fittable(moments: Moments, options: Options) -> None:
    check_has_weight(moments)
    options.check_width(moments.n_features)
    _check_loses_no_class(moments)


def _check_loses_no_class(moments: Moments) -> None:
    if moments.n_skipped and (lost := moments.lost_classes()):
        raise ValueError(
            f"every row of class {listing(lost)} has a missing value, and was skipped. {SKIPPING}"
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
        return "there is nothing to fit: every row has a missing value. " + SKIPPING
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
