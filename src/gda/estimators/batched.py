"""Many models of one estimator, fitted and scored together."""

from typing import Any, Self

from gda._base.typing import Array, Data
from gda.estimators.base import options_of
from gda.estimators.discriminants import LDA, QDA, NaiveBayes
from gda.estimators.fitted import Estimator
from gda.inputs import Schema
from gda.loading import Saved
from gda.many.layout import Chunk
from gda.many.model import BatchedMethods, BatchedModel
from gda.many.training import BatchedTraining
from gda.saving import archive

_BY_KIND: dict[str, Any] = {each._kind: each for each in (LDA, QDA, NaiveBayes)}


@archive.public
class Batched(BatchedMethods, Estimator[BatchedTraining]):
    """B models: one for each slice of X (n, p, B), or for each column of labels Y (n, B).

    Each is what the estimator would fit alone, and ``many[b]`` gives it as a `Model`.

    Parameters
    ----------
    estimator : LDA, QDA or NaiveBayes
        With any options. It is left as it is.
    columns : list of B arrays of columns, optional
        Each model's own features, by position or name. They are read in place.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
        Of all the models together, sorted.
    model_ : BatchedModel
        Immutable, and free of scikit-learn.

    Examples
    --------
    >>> X, Y = [[0.0], [1.0], [4.0], [5.0]], [[0, 1], [0, 1], [1, 2], [1, 2]]
    >>> Batched(LDA()).fit(X, Y).predict([[0.5], [6.0]]).tolist()
    [[0, 1], [1, 2]]
    """

    def __init__(self, estimator: Any, columns: Any = None) -> None:
        self.estimator, self.columns = estimator, columns

    def fit(self, X: Data, Y: Data, sample_weight: Data = None) -> Self:
        """Fit to these rows alone.

        Parameters
        ----------
        X : array or frame of shape (n, p), or array of shape (n, p, B)
        Y : labels of shape (n, B), or (n,) for all the models
        sample_weight : array of shape (n,), optional
        """
        options = options_of(self.estimator)
        chunk = Chunk.of(X, Y, sample_weight, options.nodata, None, self.columns)
        self._training = BatchedTraining.finished(options, chunk)
        return self

    def partial_fit(
        self, X: Data, Y: Data, classes: Data = None, sample_weight: Data = None
    ) -> Self:
        """Add rows to those already seen. A call that raises changes nothing.

        New labels may come at any time. `classes` declares labels for all the models in advance.
        """
        options, earlier = options_of(self.estimator), self._training
        layout = earlier.layout if earlier else None
        chunk = Chunk.of(X, Y, sample_weight, options.nodata, layout, self.columns)
        self._training = BatchedTraining.continued(earlier, options, chunk, classes)
        return self

    def score(self, X: Data, Y: Data) -> float:
        """The accuracy, as a mean over the models."""
        return self.model_.accuracy(X, Y)

    @property
    def model_(self) -> BatchedModel:
        """The immutable models of the rows seen so far."""
        return self._fitted().model()

    @property
    def classes_(self) -> Array:
        """The labels of all the models together, sorted."""
        return self.model_.classes

    def __len__(self) -> int:
        return self._fitted().layout.n_models

    def _batch(self) -> BatchedModel:
        return self.model_

    def _schema(self) -> Schema:
        return self._fitted().layout.schema

    @staticmethod
    def _outcome_state(outcome: BatchedTraining) -> archive.State:
        return outcome.to_state()

    @staticmethod
    def _outcome_from(state: archive.State) -> BatchedTraining:
        return BatchedTraining.from_state(state)

    @classmethod
    def _outcome_of(
        cls, saved: Saved, further: archive.State
    ) -> tuple[dict[str, Any], BatchedTraining] | None:
        if not isinstance(saved, BatchedModel):
            return None
        kind, options = _BY_KIND[saved.options.kind], vars(saved.options)
        estimator = kind(**{name: options[name] for name in kind._get_param_names()})
        columns = saved.layout.columns and [each.tolist() for each in saved.layout.columns]
        return {"estimator": estimator, "columns": columns}, BatchedTraining.resumed(saved)
