"""The methods that a model and an estimator share."""

from typing import Any, NamedTuple

import numpy as np

from gda._base.checks import check_count
from gda._base.machine import resolve_threads
from gda._base.random import generator_of
from gda._base.typing import Array, Data, Floats
from gda.errors import listing
from gda.gaussians import Gaussians
from gda.gaussians.sampling import sample
from gda.scoring import outputs
from gda.scoring.scorable import Scorable


class Classification(NamedTuple):
    """What `classify` gives. Each field is None unless it was asked for."""

    labels: Array
    proba: Array | None = None
    top_labels: Array | None = None
    top_proba: Array | None = None
    typicality: Array | None = None


class ClassifierMethods:
    """Labels and probabilities.

    `X` is an array, a list, a frame or a sparse matrix of shape (n, p). Results are float32 if X
    is, and float64 otherwise. `out` is a C-contiguous array of the result's shape and type.
    """

    n_threads: int | None

    def _model(self) -> Scorable:
        raise NotImplementedError

    def predict(self, X: Data, *, out: Array | None = None) -> Array:
        """The most probable class of each row, or the one of least expected `cost`.

        A tie goes to the first class.
        """
        return self._model().result(outputs.LABEL, X, out, self.n_threads)

    def predict_proba(self, X: Data, *, out: Array | None = None) -> Array:
        """(n, K): the probability of each class."""
        return self._model().result(outputs.PROBA, X, out, self.n_threads)

    def predict_log_proba(self, X: Data, *, out: Array | None = None) -> Array:
        """(n, K): the log-probability of each class, accurate where the probability underflows."""
        return self._model().result(outputs.LOG_PROBA, X, out, self.n_threads)

    def decision_function(self, X: Data, *, out: Array | None = None) -> Array:
        """(n, K) log-probabilities up to a constant per row; for two classes, (n,) log-odds."""
        model = self._model()
        output = outputs.LOG_ODDS if len(model.classes) == 2 else outputs.DECISION
        return model.result(output, X, out, self.n_threads)

    def predict_top_k(self, X: Data, k: int) -> tuple[Array, Array]:
        """The `k` most probable labels and their probabilities, each (n, k), best first."""
        model = self._model()
        results = model.results((_top(model, "k", k),), X, self.n_threads)
        return results["top_labels"], results["top_proba"]

    def classify(self, X: Data, *, proba: bool = False, top_k: int | None = None) -> Classification:
        """`predict`, with `predict_proba` or `predict_top_k` or both, in one pass."""
        return self._classify(X, proba, top_k, False)

    def _classify(
        self, X: Data, proba: bool, top_k: int | None, typicality: bool
    ) -> Classification:
        model = self._model()
        wanted = [
            outputs.LABEL,
            *[outputs.PROBA] * bool(proba),
            *[outputs.TYPICALITY] * bool(typicality),
        ]
        if top_k is not None:
            wanted.append(_top(model, "top_k", top_k))
        return Classification(**model.results(tuple(wanted), X, self.n_threads))


class GaussianMethods(ClassifierMethods):
    """Densities and sampling too, for a model of the rows themselves."""

    def _gaussians(self) -> Gaussians:
        raise NotImplementedError

    def classify(
        self, X: Data, *, proba: bool = False, top_k: int | None = None, typicality: bool = False
    ) -> Classification:
        """`predict`, with any of `predict_proba`, `predict_top_k` and `typicality`, in one pass."""
        return self._classify(X, proba, top_k, typicality)

    def mahalanobis(self, X: Data, *, out: Array | None = None) -> Array:
        """(n, K): the squared Mahalanobis distance to each class's mean."""
        return self._model().result(outputs.MAHALANOBIS, X, out, self.n_threads)

    def log_likelihood(self, X: Data, *, out: Array | None = None) -> Array:
        """(n, K): log p(x | class)."""
        return self._model().result(outputs.LIKELIHOOD, X, out, self.n_threads)

    def score_samples(self, X: Data, *, out: Array | None = None) -> Array:
        """(n,): log p(x) under the mixture of all classes."""
        return self._model().result(outputs.DENSITY, X, out, self.n_threads)

    def typicality(self, X: Data, log: bool = False, *, out: Array | None = None) -> Array:
        """(n,): the chance that a new row of the predicted class lies further from its mean.

        It allows for the error of the fit, and is near 0 for a row of no known class. `log` gives
        its logarithm, which still ranks the rows whose chance rounds to 0.
        """
        output = outputs.LOG_TYPICALITY if log else outputs.TYPICALITY
        return self._model().result(output, X, out, self.n_threads)

    def sample(self, n: int, y: Any = None, random_state: Any = None) -> tuple[Floats, Array]:
        """Draw `n` rows and their labels, from the whole model or from class `y`.

        `random_state` is a seed, a `numpy.random.Generator` or a `RandomState`.
        """
        classes, gaussians = self._model().classes, self._gaussians()
        check_count("n", n, least=0)
        generator = generator_of(random_state)
        if y is None:
            drawn = generator.choice(len(classes), n, p=gaussians.priors)
        else:
            drawn = np.full(n, _position(classes, gaussians, "y", y))
        rows = sample(gaussians.for_rows(n), drawn, generator, resolve_threads(self.n_threads))
        return rows, classes[drawn]

    def boundary(self, a: Any, b: Any) -> tuple[Floats, Floats, float]:
        """The log-odds of class `a` over class `b`.

        Returns
        -------
        quadratic, linear, constant
            The log-odds at x are ``x @ quadratic @ x + linear @ x + constant``.
        """
        classes, gaussians = self._model().classes, self._gaussians()
        pair = [_position(classes, gaussians, "a", a), _position(classes, gaussians, "b", b)]
        if not gaussians.priors[pair].any():
            raise ValueError(f"{a!r} and {b!r} both have a prior of 0, so they have no odds")
        return gaussians.boundary(*pair)


def _top(model: Scorable, name: str, k: int) -> outputs.Output:
    check_count(name, k)
    if k > len(model.classes):
        raise ValueError(f"{name} is {k}, but there are only {len(model.classes)} classes")
    return outputs.top(int(k))


def _position(classes: Array, gaussians: Gaussians, name: str, label: Any) -> int:
    # As Python's values, times in nanoseconds would be integers.
    labels = list(classes) if classes.dtype.kind in "mM" else classes.tolist()
    if np.ndim(label) != 0 or label not in labels:
        raise ValueError(f"{name}={label!r} is not one of the classes: {listing(labels)}")
    if not gaussians.present[labels.index(label)]:
        raise ValueError(f"{name}={label!r} is a class with no rows yet")
    return int(labels.index(label))
