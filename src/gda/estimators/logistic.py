"""The discriminative counterpart of LDA."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning

from gda._base.typing import Array, Data, Floats
from gda.discriminative.linear import LinearModel
from gda.discriminative.logistic import Solution, Stop, fit_logistic
from gda.errors import warn
from gda.estimators.fitted import Estimator
from gda.inputs import Schema
from gda.loading import Saved
from gda.saving import archive
from gda.scoring.methods import ClassifierMethods

_WHY_STOPPED = {
    Stop.MAX_ITER: "it reached max_iter short of the optimum. Raise max_iter",
    Stop.ROUNDING: (
        "it can make no further progress in float64, and may be short of the optimum. Look for "
        "fill values or other rows far from the rest, and for nearly tied columns"
    ),
    Stop.SEPARABLE: (
        "the classes are separable, wholly or in part, so without a penalty no finite optimum "
        "exists and the size of the coefficients is arbitrary. Give C a finite value"
    ),
}


@archive.public
class LogisticRegression(ClassifierMethods, ClassifierMixin, Estimator[Solution]):  # type: ignore[misc]
    """Binary or multinomial logistic regression with an L2 penalty, on columns of any scale.

    It minimises scikit-learn's objective: ``C`` times the weighted sum of the log losses, plus
    half the sum of the squares of ``coef_``.

    Parameters
    ----------
    C : float, default=1.0
        The smaller, the stronger the penalty; ``numpy.inf`` for none.
    tol : float, default=1e-6
        Stop once the objective is estimated to be within a share of ``tol ** 2`` of its least.
    max_iter : int, default=1000
        The most iterations; reaching it gives a `ConvergenceWarning`.
    nodata : float, optional
        A value that stands for a missing one, and so is an error.
    n_threads : int, optional
        By default, all that the process may use.

    Attributes
    ----------
    coef_, intercept_ : ndarray of shapes (K, p) and (K,)
        For two classes, one row: the log-odds of the second.
    n_iter_ : ndarray of shape (1,)
    model_ : LinearModel
        Immutable, and free of scikit-learn.
    classes_, n_features_in_, feature_names_in_
        As for `LDA`.

    Examples
    --------
    >>> clf = LogisticRegression().fit([[0.0], [1.0], [4.0], [5.0]], ["low", "low", "high", "high"])
    >>> clf.predict([[1.5], [3.0]]).tolist()
    ['low', 'high']
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        tol: float = 1e-6,
        max_iter: int = 1000,
        nodata: float | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.C, self.tol, self.max_iter = C, tol, max_iter
        self.nodata, self.n_threads = nodata, n_threads

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit to these rows. The arguments are as for `LDA.fit`."""
        solution, stop = fit_logistic(
            X,
            y,
            sample_weight,
            C=self.C,
            tol=self.tol,
            max_iter=self.max_iter,
            nodata=self.nodata,
            n_threads=self.n_threads,
        )
        if stop is not Stop.OPTIMUM:
            stopped = f"LogisticRegression stopped after {solution.n_iterations} iterations"
            warn(f"{stopped}: {_WHY_STOPPED[stop]}", ConvergenceWarning)
        self._training = solution
        return self

    def _schema(self) -> Schema:
        return self.model_.schema

    def _model(self) -> LinearModel:
        return self._fitted().model

    @staticmethod
    def _outcome_state(outcome: Solution) -> archive.State:
        return outcome._asdict()

    @staticmethod
    def _outcome_from(state: archive.State) -> Solution:
        return Solution(**state)

    def _further_state(self) -> archive.State:
        options = {"C": archive.real(self.C), "tol": self.tol, "max_iter": self.max_iter}
        return options | {
            "n_iterations": self._fitted().n_iterations,
            "converged": self._fitted().converged,
        }

    @classmethod
    def _outcome_of(
        cls, saved: Saved, further: archive.State
    ) -> tuple[dict[str, Any], Solution] | None:
        if not isinstance(saved, LinearModel):
            return None
        solution = Solution(saved, further.get("n_iterations", 0), further.get("converged", True))
        return further | {"nodata": saved.nodata, "n_threads": saved.n_threads}, solution

    @property
    def model_(self) -> LinearModel:
        """The immutable model, which needs no scikit-learn."""
        return self._fitted().model

    @property
    def classes_(self) -> Array:
        """The labels, sorted."""
        return self.model_.classes

    @property
    def coef_(self) -> Floats:
        """(K, p), or (1, p) for two classes; the decisions are ``X @ coef_.T + intercept_``."""
        return self.model_.coef

    @property
    def intercept_(self) -> Floats:
        """(K,), or (1,) for two classes."""
        return self.model_.intercept

    @property
    def n_iter_(self) -> Array:
        """(1,): the iterations, of L-BFGS and of Newton's method."""
        return np.array([self._fitted().n_iterations])
