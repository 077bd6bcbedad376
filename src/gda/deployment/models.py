"""What the adapters share: the models and estimators that they take, and names for results."""

from typing import Any, TypeAlias

from gda._base.typing import Array
from gda.discriminative.linear import LinearModel
from gda.fitting import check_complete, check_streamable
from gda.model import Model
from gda.moments import Moments
from gda.options import Options

Deployable: TypeAlias = Model | LinearModel


def as_model(model: Any) -> Deployable:
    """A model that classifies, or that of a fitted estimator."""
    is_estimator = hasattr(type(model), "model_")
    fitted = model.model_ if is_estimator else model
    if not isinstance(fitted, Deployable):
        raise TypeError(
            f"model must be a gda.Model or a fitted gda classifier; got {type(model).__name__}"
        )
    return fitted


def streaming_options(estimator: Any) -> Options:
    """The options of an estimator that an adapter is about to fit from moments."""
    if isinstance(estimator, type) or not hasattr(estimator, "fit_moments"):
        raise TypeError(
            f"estimator must be gda.LDA(), gda.QDA() or gda.NaiveBayes(); got {estimator!r}"
        )
    options: Options = estimator._options()
    check_streamable(options)
    return options


def finish(estimator: Any, options: Options, moments: Moments) -> None:
    """Fit the estimator from the moments of all its rows."""
    check_complete(moments, options)
    estimator.fit_moments(moments)


def result_columns(classes: Array, proba: bool) -> list[str]:
    """The names of the columns that scoring a frame or a file adds."""
    return ["prediction", *(f"proba_{label}" for label in classes.tolist() if proba)]
