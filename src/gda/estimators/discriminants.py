"""LDA, QDA and naive Bayes."""

from typing import Any

from gda._base.typing import Array, Data, Floats
from gda.discriminative.linear import decision_rows
from gda.estimators.base import GaussianClassifier
from gda.estimators.fitted import Transformer
from gda.saving import archive
from gda.scoring.outputs import COORDINATES


@archive.public
class LDA(Transformer, GaussianClassifier):
    """Linear discriminant analysis: Gaussian classes that share one covariance.

    Parameters
    ----------
    priors : "uniform", array in the order of ``classes_``, or mapping by label, optional
        By default the classes' shares of the weight. They never change a covariance.
    ddof : float, default=1
        Degrees of freedom that each class loses to its mean. 0 gives scikit-learn's results.
    cost : array of shape (K, K), optional
        ``cost[i, j]`` is the price of predicting class j when the truth is class i.
    missing : {"error", "marginalize"}, default="error"
        "marginalize" fits from every value that there is, and scores a row on those that it has.
    nodata : float, optional
        A value that stands for a missing one, such as -9999.
    half_life : float, optional
        Halve a row's weight every so many later rows.
    n_threads : int, optional
        By default, all that the process may use.
    refresh : int, optional
        In a stream, estimate the covariance again only after so many more rows; `math.inf` keeps
        it. Means, priors and classes are always current. By default all is exact.
    shrinkage : float, "auto", "oas" or "ledoit-wolf", optional
        By default the textbook estimate where rows are plentiful and it exists, and otherwise
        "auto" with a `SingularCovarianceWarning`. "auto" tunes the shrinkage and calibrates the
        probabilities. 0 is the textbook estimate, or an error. Any other number, or the amount
        that "oas" or "ledoit-wolf" finds, is how far the covariance moves towards the target.
    shrinkage_target : "diagonal", "identity" or array of shape (p, p), default="diagonal"
        The pooled variances, which is free of units; a multiple of the identity; or that matrix.
    n_components : int, optional
        The columns that `transform` gives; min(K - 1, p) by default.
    rank : int, optional
        Classify in this many discriminant directions.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
        The labels, sorted. Every other attribute, and every result, follows this order.
    priors_ : ndarray of shape (K,)
    means_ : ndarray of shape (K, p)
    covariance_ : ndarray of shape (p, p)
        Pooled within the classes, after any shrinkage.
    shrinkage_, temperature_ : float
        The amount used, and what log densities are divided by when classes are compared.
    coef_, intercept_ : ndarray of shapes (K, p) and (K,)
        For two classes, one row: the log-odds of the second.
    scalings_ : ndarray of shape (p, min(K - 1, p))
        The discriminant directions.
    explained_variance_ratio_ : ndarray of shape (n_components,)
    model_ : Model
        Immutable, and free of scikit-learn.
    moments_ : Moments
        A copy, to merge or to fit from with other options.
    n_features_in_, n_skipped_ : int
        The columns, and the incomplete rows that a stream left out.
    feature_names_in_ : ndarray of shape (p,)
        Only if X had column names.

    Examples
    --------
    >>> clf = LDA().fit([[0.0], [1.0], [4.0], [5.0]], ["low", "low", "high", "high"])
    >>> clf.predict([[1.5], [3.0]]).tolist()
    ['low', 'high']
    """

    _kind = "lda"

    def __init__(
        self,
        *,
        priors: Any = None,
        ddof: float = 1,
        cost: Any = None,
        missing: str = "error",
        nodata: float | None = None,
        half_life: float | None = None,
        n_threads: int | None = None,
        refresh: float | None = None,
        shrinkage: float | str | None = None,
        shrinkage_target: Any = "diagonal",
        n_components: int | None = None,
        rank: int | None = None,
    ) -> None:
        self._store_common(priors, ddof, cost, missing, nodata, half_life, n_threads, refresh)
        self.shrinkage, self.shrinkage_target = shrinkage, shrinkage_target
        self.n_components, self.rank = n_components, rank

    def transform(self, X: Data, *, out: Array | None = None) -> Array:
        """(n, n_components): centred discriminant coordinates, of unit variance within classes."""
        return self.model_.result(COORDINATES, X, out, self.n_threads)

    def _linear_form(self) -> tuple[Floats, Floats]:
        weights, intercepts = self.model_.gaussians.as_linear().coefficients()
        return decision_rows(weights), decision_rows(intercepts)

    @property
    def coef_(self) -> Floats:
        """(K, p), or (1, p) for two classes; the decisions are ``X @ coef_.T + intercept_``."""
        return self._linear_form()[0]

    @property
    def intercept_(self) -> Floats:
        """(K,), or (1,) for two classes."""
        return self._linear_form()[1]

    @property
    def scalings_(self) -> Floats:
        """(p, min(K - 1, p)): the discriminant directions."""
        return self.model_.projection.scalings.copy()

    @property
    def explained_variance_ratio_(self) -> Floats:
        """Each component's share of the variance between the classes."""
        model = self.model_
        return model.projection.explained_variance_ratio[: model.n_components]

    @property
    def _n_features_out(self) -> int:
        return self.model_.n_components


@archive.public
class QDA(GaussianClassifier):
    """Quadratic discriminant analysis: Gaussian classes, each with its own covariance.

    The options not listed here are as for `LDA`. "auto" also pools the classes' shapes.

    Parameters
    ----------
    pooling : float, default=0.0
        Friedman's lambda: from each class's own covariance at 0 to LDA's at 1.

    Attributes
    ----------
    covariance_ : ndarray of shape (K, p, p)
        After any pooling and shrinkage.
    shrinkage_ : ndarray of shape (K,)
        The amount used for each class.
    classes_, priors_, means_, model_, moments_, n_features_in_, n_skipped_, feature_names_in_
        As for `LDA`.

    Examples
    --------
    >>> clf = QDA().fit([[-1.0], [1.0], [-9.0], [9.0]], ["tight", "tight", "wide", "wide"])
    >>> clf.predict([[0.0], [6.0]]).tolist()
    ['tight', 'wide']
    """

    _kind = "qda"

    def __init__(
        self,
        *,
        priors: Any = None,
        ddof: float = 1,
        cost: Any = None,
        missing: str = "error",
        nodata: float | None = None,
        half_life: float | None = None,
        n_threads: int | None = None,
        refresh: float | None = None,
        shrinkage: float | str | None = None,
        shrinkage_target: Any = "diagonal",
        pooling: float = 0.0,
    ) -> None:
        self._store_common(priors, ddof, cost, missing, nodata, half_life, n_threads, refresh)
        self.shrinkage, self.shrinkage_target, self.pooling = shrinkage, shrinkage_target, pooling


@archive.public
class NaiveBayes(GaussianClassifier):
    """Gaussian naive Bayes: QDA with diagonal covariances, in O(Kp) time and memory.

    The options are as for `QDA`, applied to the variances. ``pooling=1`` is diagonal LDA.

    Attributes
    ----------
    covariance_ : ndarray of shape (K, p)
        The variances.
    classes_, priors_, means_, model_, moments_, n_features_in_, n_skipped_, feature_names_in_
        As for `LDA`.

    Examples
    --------
    >>> clf = NaiveBayes().fit([[0.0], [1.0], [5.0], [6.0]], [0, 0, 1, 1])
    >>> clf.predict([[4.0]]).tolist()
    [1]
    """

    _kind = "nb"

    def __init__(
        self,
        *,
        priors: Any = None,
        ddof: float = 1,
        cost: Any = None,
        missing: str = "error",
        nodata: float | None = None,
        half_life: float | None = None,
        n_threads: int | None = None,
        refresh: float | None = None,
        shrinkage: float | str | None = None,
        shrinkage_target: Any = "diagonal",
        pooling: float = 0.0,
    ) -> None:
        self._store_common(priors, ddof, cost, missing, nodata, half_life, n_threads, refresh)
        self.shrinkage, self.shrinkage_target, self.pooling = shrinkage, shrinkage_target, pooling
