"""A background for detectors, as a scikit-learn transformer."""

from collections.abc import Iterable
from typing import Any, Self

from gda._base.checks import check_not_negative
from gda._base.typing import Array, Data, Floats
from gda.completion import gathered
from gda.detectors.background import BackgroundModel, unlabelled_rows
from gda.detectors.feature_maps import window_moments
from gda.estimators.fitted import Estimator, Transformer
from gda.fitting.fit import warn_of_skipped
from gda.inputs import Schema
from gda.loading import Saved
from gda.moments import Moments
from gda.options import Options
from gda.saving import archive
from gda.scoring.outputs import COORDINATES


@archive.public
class Background(Transformer, Estimator[BackgroundModel]):
    """One Gaussian fitted to unlabelled rows, for whitening and for instant linear detectors.

    Parameters
    ----------
    ridge : float, default=0.0
        Added to every variance.
    shrinkage : float, "auto" or "oas", optional
        As for `LDA`, before the ridge. With a ridge, the default shrinks only what is singular.
    missing, nodata
        As for `LDA`.
    n_threads : int, optional
        By default, all that the process may use.

    Attributes
    ----------
    mean_ : ndarray of shape (p,)
    covariance_ : ndarray of shape (p, p)
        Without the ridge.
    shrinkage_ : float
    model_ : BackgroundModel
        Immutable, and free of scikit-learn.
    moments_, n_features_in_, feature_names_in_
        As for `LDA`.

    Examples
    --------
    >>> background = Background().fit([[-2.0], [0.0], [2.0]])
    >>> w, b = background.detector([[8.0]])
    >>> w.tolist(), b
    ([2.0], -8.0)
    """

    def __init__(
        self,
        ridge: float = 0.0,
        *,
        shrinkage: float | str | None = None,
        missing: str = "error",
        nodata: float | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.ridge, self.shrinkage = ridge, shrinkage
        self.missing, self.nodata, self.n_threads = missing, nodata, n_threads

    def _options(self) -> Options:
        return Options("lda", missing=self.missing, nodata=self.nodata, n_threads=self.n_threads)

    @classmethod
    def from_feature_maps(
        cls, maps: Iterable[Data], window: int | tuple[int, int], **options: Any
    ) -> Self:
        """The background of windows, if covariance depends only on the offset between cells.

        Parameters
        ----------
        maps : iterable of arrays of shape (H, W, C)
            Read once. H and W may differ from map to map.
        window : (height, width) in cells, or one number for both
            Its features are ``map[y:y + height, x:x + width].ravel()``.
        **options
            `ridge`, `shrinkage` and `n_threads`.
        """
        background = cls(**options)
        check_not_negative("ridge", background.ridge)  # before the maps are used up
        return background.fit_moments(window_moments(maps, window))

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Fit to these rows alone; `y` is ignored."""
        options = self._options()
        return self.fit_moments(
            gathered(options, unlabelled_rows(options.new_moments(), X, sample_weight))
        )

    def partial_fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Add rows to those already seen. Nothing is factored until something needs it."""
        while True:
            earlier = self._training
            options, skipped = self._options(), earlier.moments.n_skipped if earlier else 0
            moments = self._with_options(earlier.moments) if earlier else options.new_moments()
            if moments.add(unlabelled_rows(moments, X, sample_weight)).n_skipped and not skipped:
                warn_of_skipped(moments)
            model = BackgroundModel(moments, self.ridge, self.shrinkage)
            if self._training is earlier:  # or another thread's chunk came first
                self._training = model
                return self

    def fit_moments(self, moments: Moments) -> Self:
        """Fit from the moments of one class, such as ``a.moments_ + b.moments_``."""
        if not isinstance(moments, Moments):
            raise TypeError(f"moments must be a gda.Moments; got {type(moments).__name__}")
        model = BackgroundModel(
            self._with_options(moments),
            self.ridge,
            self.shrinkage,
        )
        _ = model.estimate  # factored now, so that an error leaves the earlier fit in place
        self._training = model
        return self

    def _with_options(self, moments: Moments) -> Moments:
        options = self._options()
        carried = {name: getattr(moments, name) for name in ("half_life", "nodata")}
        return moments.with_settings(*options.completed(carried).settings)

    def whiten(self, X: Data, *, out: Array | None = None) -> Array:
        """(n, p): centred coordinates in which ``covariance_ + ridge * I`` is the identity."""
        return self.model_.result(COORDINATES, X, out, self.n_threads)

    def transform(self, X: Data) -> Array:
        """`whiten`, for pipelines."""
        return self.whiten(X)

    def detector(self, X_pos: Data) -> tuple[Floats, float]:
        """`(w, b)` from one or more examples: ``x @ w + b`` is their log-likelihood ratio.

        ``w = inverse(covariance_ + ridge * I) @ (X_pos.mean(axis=0) - mean_)``, from the stored
        factor. The score is 0 halfway between the two means.
        """
        return self.model_.detector(X_pos)

    @staticmethod
    def _outcome_state(outcome: BackgroundModel) -> archive.State:
        return {"model": outcome}

    @staticmethod
    def _outcome_from(state: archive.State) -> BackgroundModel:
        model: BackgroundModel = state["model"]
        return model

    @classmethod
    def _outcome_of(
        cls, saved: Saved, further: archive.State
    ) -> tuple[dict[str, Any], BackgroundModel] | None:
        return (
            (vars(saved.moments) | vars(saved), saved)
            if isinstance(saved, BackgroundModel)
            else None
        )

    def _schema(self) -> Schema:
        return self.model_.schema

    @property
    def model_(self) -> BackgroundModel:
        """The immutable background of the rows seen so far, which needs no scikit-learn."""
        return self._fitted()

    @property
    def moments_(self) -> Moments:
        """A copy of the moments of the rows seen so far."""
        return self.model_.moments

    @property
    def mean_(self) -> Floats:
        """(p,): the mean of the rows seen so far."""
        return self.model_.mean

    @property
    def covariance_(self) -> Floats:
        """(p, p): the sample covariance, without the ridge."""
        return self.model_.covariance

    @property
    def shrinkage_(self) -> float:
        """The amount used."""
        return float(self.model_.estimate.shrinkage[0])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "marginalize"
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.n_features_in_
