"""What the Gaussian classifiers have in common."""

from typing import Any, ClassVar, Self

from sklearn.base import ClassifierMixin

from gda._base.typing import Array, Data, Floats
from gda.estimators.fitted import Estimator
from gda.fitting import Training
from gda.gaussians import Gaussians
from gda.inputs import Schema, labelled_rows
from gda.loading import Saved
from gda.model import Model
from gda.moments import Moments
from gda.options import COMMON, Options
from gda.saving import archive
from gda.scoring.methods import GaussianMethods
from gda.scoring.scorable import Scorable
from gda.summary import Summary


class GaussianEstimator(GaussianMethods, ClassifierMixin, Estimator[Training]):  # type: ignore[misc]
    """The methods and attributes that follow from a `Training`."""

    _kind: ClassVar[str]
    missing: str
    nodata: float | None

    def loo_predict_proba(self, X: Data, y: Data, sample_weight: Data = None) -> Array:
        """(n, K): each training row's probabilities without it; see `Model.loo_predict_proba`."""
        return self.model_.loo_predict_proba(X, y, sample_weight)

    def summary(self) -> Summary:
        """Classes, columns left out, conditioning, the classical statistics and advice."""
        return self.model_.summary()

    def _schema(self) -> Schema:
        return self._fitted().subject.schema

    def _model(self) -> Scorable:
        return (self._training or self._fitted()).scorable()

    def _gaussians(self) -> Gaussians:
        return self.model_.gaussians

    @staticmethod
    def _outcome_state(outcome: Training) -> archive.State:
        return outcome.to_state()

    @staticmethod
    def _outcome_from(state: archive.State) -> Training:
        return Training.from_state(state, archive.FORMAT_VERSION)

    @classmethod
    def _outcome_of(
        cls, saved: Saved, further: archive.State
    ) -> tuple[dict[str, Any], Training] | None:
        if not isinstance(saved, Model) or saved.options.kind != cls._kind:
            return None
        options, moments = saved.options, saved.moments
        options = options.completed(options.carried_by(moments) if moments else {})
        return vars(options), Training.resumed(saved)

    @property
    def model_(self) -> Model:
        """The immutable model of the rows seen so far."""
        return self._fitted().model()

    @property
    def moments_(self) -> Moments:
        """A copy of the moments of the rows seen so far."""
        if (moments := self._fitted().moments) is None:
            raise AttributeError("this model was saved without its moments")
        return moments.copy()

    @property
    def classes_(self) -> Array:
        """The labels, sorted."""
        return self._fitted().subject.classes

    @property
    def n_skipped_(self) -> int:
        """The incomplete rows that a stream had to leave out of the fit."""
        counted = self._fitted().moments or self.model_.census
        return counted.n_skipped if counted else 0

    @property
    def priors_(self) -> Floats:
        """(K,): the probability of each class before a row is seen."""
        return self.model_.priors

    @property
    def means_(self) -> Floats:
        """(K, p): the mean of each class."""
        return self.model_.means

    @property
    def covariance_(self) -> Floats:
        """As regularised: (p, p) for LDA, (K, p, p) for QDA, (K, p) for naive Bayes."""
        return self.model_.covariance

    @property
    def shrinkage_(self) -> float | Floats:
        """The amount used: a number for LDA, else one for each class."""
        model = self.model_
        amounts: float | Floats = model.gaussians.covariances.as_seen(model.shrinkage)
        return amounts

    @property
    def temperature_(self) -> float:
        """What log densities are divided by when classes are compared; 1 for the textbook."""
        return self.model_.temperature

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "marginalize"
        return tags


class GaussianClassifier(GaussianEstimator):
    """Options, and the ways to train with them."""

    def _store_common(self, *values: Any) -> None:
        """Store the options that all estimators take, unchecked, as scikit-learn requires."""
        self.__dict__.update(zip(COMMON, values, strict=True))

    def _options(self) -> Options:
        return Options.of(self._kind, self)

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit to these rows alone.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n, p)
        y : labels of shape (n,)
        sample_weight : array of shape (n,), optional
            A whole-number weight counts as that many copies of the row.
        """
        options, rows = self._options(), labelled_rows(X, y, sample_weight, self.nodata)
        self._training = Training.finished(options, rows)
        return self

    def partial_fit(
        self, X: Data, y: Data, classes: Data = None, sample_weight: Data = None
    ) -> Self:
        """Add rows to those already seen. Nothing is factored until something needs it.

        New labels may come at any time. `classes` declares labels in advance; one with no rows
        yet has probability 0.
        """
        earlier = self._training
        options = self._options().completed(earlier.carried) if earlier else self._options()
        rows = labelled_rows(X, y, sample_weight, options.nodata)
        training = Training.continued(earlier, options, rows, classes)
        if earlier is None and self._training is not None:  # another thread's chunk came first
            return self.partial_fit(X, y, classes, sample_weight)
        self._training = training
        return self

    def fit_moments(self, moments: Moments) -> Self:
        """Fit from moments, without the rows. `moments` is left as it is.

        Where this estimator sets none, it takes their `half_life` and `nodata`; and for the
        moments of a `Model`, its `priors` and `cost`.
        """
        self._training = Training.from_moments(self._options(), moments)
        return self


def options_of(estimator: Data) -> Options:
    """For a call that fits many models in the estimator's place."""
    if not isinstance(estimator, GaussianClassifier):
        raise TypeError(
            f"estimator must be an instance of LDA, QDA or NaiveBayes; got {estimator!r}"
        )
    return estimator._options()
