"""The one way from moments and options to a model: at once, or when it is first needed."""

from functools import partial

import numpy as np

from gda._base.locks import WorkLock
from gda._base.typing import Data
from gda.estimation.covariance import ShrinkagePath, estimate_covariances
from gda.estimation.fourth_powers import FourthPowers, sum_fourth_powers
from gda.estimation.swamping import warn_if_swamped
from gda.gaussians import Gaussians
from gda.gaussians.projection import most_directions
from gda.inputs import as_table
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
    fourth_powers: FourthPowers | None = None,
    path: ShrinkagePath | None = None,
) -> Model:
    """Estimate, regularise and factor. `moments` is left as it is.

    `fourth_powers` is the second pass that Ledoit-Wolf needs. `path` carries work over between
    calls that differ only in the amount of shrinkage.
    """
    options.check_moments(moments)
    if fourth_powers is None:
        check_streamable(options)
    moments = moments.copy()
    check_has_weight(moments)
    classes, counts, means = moments.classes, moments.counts, moments.means
    present = counts > 0
    options.check_width(moments.n_features)
    priors = options.class_priors(classes, counts)
    options.check_cost(len(classes))
    if path is None:
        estimate = estimate_covariances(moments, options, counts, means, fourth_powers)
    else:
        estimate = path.estimate(moments, options, counts, means)
    if np.count_nonzero(present) < len(present):
        means[~present] = priors @ means
    columns = estimate.columns
    fitted = Gaussians(
        shared=options.kind == "lda",
        means=means,
        priors=priors,
        present=present,
        covariances=estimate.covariances,
        whiteners=estimate.whiteners,
        log_determinants=estimate.log_determinants,
        used=columns.used,
        dependent=columns.dependent,
        dependence=columns.dependence,
    )
    return Model(
        fitted, classes, options, moments.schema, estimate.shrinkage, columns.separating, moments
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


class Training:
    """Moments that may still grow, and their model, which is made when something needs it."""

    def __init__(self, options: Options, moments: Moments, model: Model | None = None) -> None:
        self.options, self.moments, self._model = options, moments, model
        self._lock = WorkLock()

    @classmethod
    def from_rows(cls, options: Options, X: Data, y: Data, sample_weight: Data) -> "Training":
        table = as_table(X)
        moments = options.new_moments().update(table, y, sample_weight)
        check_complete(moments, options)
        model = fit_model(
            moments, options, partial(sum_fourth_powers, moments, table, y, sample_weight)
        )
        if len(model.gaussians.dependent):
            warn_if_swamped(model.gaussians, moments, table, sample_weight)
        return cls(options, moments, model)

    @classmethod
    def from_moments(cls, options: Options, moments: Moments) -> "Training":
        model = fit_model(moments, options)
        own = model.moments
        assert own is not None
        return cls(options, own, model)

    @classmethod
    def continued(
        cls, earlier: "Training | None", options: Options, X: Data, y: Data, **update: Data
    ) -> "Training":
        """Add a chunk. The earlier training's moments are updated in place."""
        check_streamable(options)
        table = as_table(X)
        options.check_width(table.n_columns)
        if earlier is None:
            return cls(options, options.new_moments().update(table, y, **update))
        moments = earlier.moments
        schema = moments.schema
        schema.check(table.schema, options.name)
        settings = options.half_life, options.missing, options.n_threads
        if settings != (moments.half_life, moments.missing, moments.n_threads):
            moments = moments.copy()
            moments.half_life, moments.missing, moments.n_threads = settings
        if table.names != schema.names:  # the check above has warned; `update` would again
            table = table._replace(names=schema.names)
        moments.update(table, y, **update)
        return cls(options, moments)

    def model(self) -> Model:
        """Of the moments as they are now. Threads that ask together share one factorisation."""
        model = self._model
        if model is None or not model.is_fitted_from(self.moments):
            with self._lock():
                model = self._model
                if model is None or not model.is_fitted_from(self.moments):
                    model = self._model = fit_model(self.moments, self.options)
        return model

    def __getstate__(self) -> dict[str, object]:
        model = self._model
        if model is not None and model.is_fitted_from(self.moments):
            return {"model": model}
        return {"options": self.options.to_state(), "moments": self.moments.copy()}

    def __setstate__(self, state: dict[str, Data]) -> None:
        if "model" in state:
            Training.__init__(self, state["model"].options, state["model"].moments, state["model"])
        else:
            Training.__init__(self, Options.from_state(state["options"]), state["moments"])
