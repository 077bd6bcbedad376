"""The methods that a model and an estimator share."""

from typing import Any

import numpy as np

from gda._base.checks import check_count
from gda._base.machine import resolve_threads
from gda._base.typing import Array, Data, Floats
from gda.errors import listing
from gda.scoring import scorer
from gda.scoring.gaussian_scorer import GaussianScorer
from gda.scoring.sampling import sample


class ClassifierMethods:
    """Labels and probabilities.

    `X` is an array, a list, a frame or a sparse matrix of shape (n, p). Results are float32 if X
    is, and float64 otherwise. `out` is a C-contiguous array of the result's shape and type.
    """

    n_threads: int | None

    def _scorer(self) -> scorer.BaseScorer:
        raise NotImplementedError

    def predict(self, X: Data, *, out: Array | None = None) -> Array:
        """The most probable class of each row, or the one of least expected `cost`.

        A tie goes to the first class.
        """
        return self._scorer().score(scorer.PREDICT, X, out, self.n_threads)

    def predict_proba(self, X: Data, *, out: Array | None = None) -> Array:
        """(n, K): the probability of each class."""
        return self._scorer().score(scorer.PROBA, X, out, self.n_threads)

    def predict_log_proba(self, X: Data, *, out: Array | None = None) -> Array:
        """(n, K): the log-probability of each class, accurate where the probability underflows."""
        return self._scorer().score(scorer.LOG_PROBA, X, out, self.n_threads)

    def decision_function(self, X: Data, *, out: Array | None = None) -> Array:
        """(n, K) log-probabilities up to a constant per row; for two classes, (n,) log-odds."""
        active = self._scorer()
        request = scorer.LOG_ODDS if len(active.classes) == 2 else scorer.DECISION
        return active.score(request, X, out, self.n_threads)

    def predict_top_k(self, X: Data, k: int) -> tuple[Array, Array]:
        """The `k` most probable labels and their probabilities, each (n, k), best first."""
        active = self._scorer()
        check_count("k", k)
        if k > len(active.classes):
            raise ValueError(f"k is {k}, but there are only {len(active.classes)} classes")
        request = scorer.Request("posterior", "top", int(k))
        probabilities, labels = active.results(request, X, None, self.n_threads)
        assert labels is not None
        assert probabilities is not None
        return labels, probabilities


class GaussianMethods(ClassifierMethods):
    """Densities and sampling too, for a model of the rows themselves."""

    def _scorer(self) -> GaussianScorer:
        raise NotImplementedError

    def mahalanobis(self, X: Data, *, out: Array | None = None) -> Array:
        """(n, K): the squared Mahalanobis distance to each class's mean."""
        return self._scorer().score(scorer.MAHALANOBIS, X, out, self.n_threads)

    def log_likelihood(self, X: Data, *, out: Array | None = None) -> Array:
        """(n, K): log p(x | class)."""
        return self._scorer().score(scorer.LIKELIHOOD, X, out, self.n_threads)

    def score_samples(self, X: Data, *, out: Array | None = None) -> Array:
        """(n,): log p(x) under the mixture of all classes."""
        return self._scorer().score(scorer.DENSITY, X, out, self.n_threads)

    def typicality(self, X: Data, *, out: Array | None = None) -> Array:
        """(n,): the chance that a row of the predicted class lies further from its mean.

        It is near 0 for a row that belongs to no known class.
        """
        return self._scorer().score(scorer.TYPICALITY, X, out, self.n_threads)

    def sample(self, n: int, y: Any = None, random_state: Any = None) -> tuple[Floats, Array]:
        """Draw `n` rows and their labels, from the whole model or from class `y`.

        `random_state` is a seed, a `numpy.random.Generator` or a `RandomState`.
        """
        active = self._scorer()
        check_count("n", n, least=0)
        if isinstance(random_state, np.random.RandomState):
            random_state = random_state.randint(2**31, size=4)
        generator = np.random.default_rng(random_state)
        if y is None:
            drawn = generator.choice(len(active.classes), n, p=active.gaussians.priors)
        else:
            drawn = np.full(n, _position(active, "y", y))
        rows = sample(active.gaussians, drawn, generator, resolve_threads(self.n_threads))
        return rows, active.classes[drawn]

    def boundary(self, a: Any, b: Any) -> tuple[Floats, Floats, float]:
        """The log-odds of class `a` over class `b`.

        Returns
        -------
        quadratic, linear, constant
            The log-odds at x are ``x @ quadratic @ x + linear @ x + constant``.
        """
        active = self._scorer()
        pair = [_position(active, "a", a), _position(active, "b", b)]
        if not active.gaussians.priors[pair].any():
            raise ValueError(f"{a!r} and {b!r} both have a prior of 0, so they have no odds")
        return active.gaussians.boundary(*pair)


def _position(active: GaussianScorer, name: str, label: Any) -> int:
    # As Python's values, times in nanoseconds would be integers.
    labels = list(active.classes) if active.classes.dtype.kind in "mM" else active.classes.tolist()
    if np.ndim(label) != 0 or label not in labels:
        raise ValueError(f"{name}={label!r} is not one of the classes: {listing(labels)}")
    if not active.gaussians.present[labels.index(label)]:
        raise ValueError(f"{name}={label!r} is a class with no rows yet")
    return int(labels.index(label))
