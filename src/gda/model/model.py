"""A fitted model: immutable, and free of scikit-learn."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gda._base.locks import cached_property
from gda._base.typing import Array, Data, Floats, Indices, Mask
from gda.errors import listing
from gda.estimation import Estimate
from gda.estimation.typicality import Distances
from gda.gaussians import Gaussians, LinearGaussians
from gda.gaussians.given import given_gaussians
from gda.gaussians.linear import Projection
from gda.inputs import Schema, labelled_rows
from gda.leave_one_out import loo_predict_proba
from gda.moments import Census, Moments
from gda.options import Options
from gda.saving import archive
from gda.scoring.by_size import sized
from gda.scoring.constants import ConstantsScorer
from gda.scoring.incomplete import ExpectingScorer, MarginalScorer
from gda.scoring.methods import GaussianMethods
from gda.scoring.outputs import COORDINATES, Output, scores_for, typicality_among
from gda.scoring.scorable import Scorable
from gda.scoring.scorer import Scorer, Scoring, scorer_of
from gda.summary import Summary, summarise


@archive.public
class Model(GaussianMethods, Scorable, archive.Saveable):
    """Gaussian classes, ready to score. Safe to share between threads.

    Get one from ``estimator.model_``, `gda.load` or `Model.from_parameters`.

    Attributes
    ----------
    classes : ndarray of shape (K,)
        The labels, in the order of every result's columns.
    options : gda.options.Options
        What it was fitted with.
    """

    classes: Array
    options: Options
    schema: Schema
    estimate: Estimate
    _moments: Moments | None
    _given_census: Census | None
    _given_distances: Callable[[], Distances] | None

    def __init__(
        self,
        estimate: Estimate,
        classes: Array,
        options: Options,
        schema: Schema,
        moments: Moments | None,
        census: Census | None = None,
        distances: Callable[[], Distances] | None = None,
    ) -> None:
        """The last two stand for what the `moments` would otherwise give."""
        for array in (classes, estimate.shrinkage, estimate.separating):
            array.setflags(write=False)
        vars(self).update(
            estimate=estimate,
            classes=classes,
            options=options,
            schema=schema,
            _moments=moments,
            _given_census=census,
            _given_distances=distances,
            n_threads=options.n_threads,
            nodata=options.nodata,
        )

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a Model is immutable: with_options makes one with another {name}")

    @classmethod
    def from_parameters(
        cls,
        means: Data,
        covariance: Data,
        priors: Data = None,
        classes: Data = None,
        **options: Any,
    ) -> "Model":
        """The exact Bayes classifier of known Gaussians.

        Parameters
        ----------
        means : array of shape (K, p)
        covariance : array of shape (p, p), shared by all classes, or (K, p, p)
        priors : array of shape (K,) or mapping, optional
            Equal by default.
        classes : array of shape (K,), optional
            Labels, in the order of `means`; 0 to K - 1 by default.
        **options
            `cost`, `missing`, `nodata` and `n_threads`, as for the estimators.

        Examples
        --------
        >>> Model.from_parameters([[-1.0], [1.0]], [[1.0]]).predict([[0.2]]).tolist()
        [1]
        """
        fitted, labels = given_gaussians(means, covariance, classes)
        chosen = Options(fitted.covariances.kind, priors, **_decision_options(options))
        chosen.check_cost(len(labels))
        fitted = replace(fitted, priors=chosen.class_priors(labels, fitted.priors))
        estimate = Estimate(fitted, np.zeros(len(fitted.covariances)), ~fitted.used)
        return cls(estimate, labels, chosen, Schema(fitted.n_used, None), None)

    def with_options(self, **changes: Any) -> "Model":
        """The same Gaussians with other `priors`, `cost`, `missing`, `nodata` or `n_threads`.

        Nothing is read or factored again.
        """
        options = replace(self.options, **_decision_options(changes, "priors"))
        options.check_cost(len(self.classes))
        counts = self._fitted.present * 1.0 if self.census is None else self.census.counts
        fitted = replace(self._fitted, priors=options.class_priors(self.classes, counts))
        estimate = self.estimate._replace(gaussians=fitted)
        given = self._moments, self._given_census, self._given_distances
        return Model(estimate, self.classes, options, self.schema, *given)

    @property
    def _fitted(self) -> Gaussians:
        return self.estimate.gaussians

    @cached_property
    def gaussians(self) -> Gaussians:
        """What rows are scored under: with `rank`, the means differ in that many directions."""
        if self.options.rank is None:
            return self._fitted
        return self._fitted.as_linear().reduced(self.options.rank)

    @property
    def projection(self) -> Projection:
        return self._fitted.as_linear().projection

    @property
    def name(self) -> str:
        return self.options.name

    def _model(self) -> "Model":
        return self

    def _gaussians(self) -> Gaussians:
        return self.gaussians

    def _new_scorer(self, outputs: tuple[Output, ...], labels: Array) -> Scoring:
        is_linear = isinstance(self.gaussians, LinearGaussians) and scores_for(outputs) in (
            "posterior",
            "decision",
        )
        if is_linear and self.options.missing == "error":  # the covariance has no further part
            return self._scorer_under(self.gaussians, outputs, labels)
        return sized(self.gaussians, lambda each: self._scorer_under(each, outputs, labels))

    def _scorer_under(
        self, gaussians: Gaussians, outputs: tuple[Output, ...], labels: Array
    ) -> Scoring:
        lenient = self.options.missing == "marginalize"
        if outputs == (COORDINATES,):
            # Early in a stream there may be fewer directions than were asked for.
            scalings = np.zeros((self.n_features, self.n_components))
            found = self.projection.scalings[:, : self.n_components]
            scalings[:, : found.shape[1]] = found
            complete = Scorer(gaussians.as_linear().projecting(scalings), outputs)
            return ExpectingScorer(complete, gaussians.marginals) if lenient else complete
        typicality = typicality_among(outputs)
        distances = self.distances if typicality else None
        tails = None if distances is None else distances.tails(gaussians.temperature)
        complete = scorer_of(gaussians, outputs, labels, self.options.cost, tails)
        scorer = MarginalScorer(complete, gaussians.marginals, distances) if lenient else complete
        if typicality and self.estimate.support and len(constant := self._constant):
            return ConstantsScorer(scorer, typicality, constant, gaussians.centre[constant])
        return scorer

    @cached_property
    def _constant(self) -> Indices:
        """The columns that were seen to keep one value."""
        constant = self.gaussians.columns.constant
        blank = self.census and self.census.blank
        return constant if blank is None else constant[~blank[constant]]

    @cached_property
    def census(self) -> Census | None:
        """None for given parameters."""
        return self._given_census or (self._moments.census() if self._moments else None)

    @cached_property
    def distances(self) -> Distances:
        if self._given_distances:
            return self._given_distances()
        return Distances.of(self.estimate, self._moments, self.options)

    @property
    def n_components(self) -> int:
        """The columns that `transform` gives."""
        return self.options.n_components or max(self.projection.scalings.shape[1], 1)

    def transform(self, X: Data, *, out: Array | None = None) -> Array:
        """(n, n_components): centred discriminant coordinates, of unit variance within classes."""
        return self.result(COORDINATES, X, out, self.n_threads)

    def loo_predict_proba(self, X: Data, y: Data, sample_weight: Data = None) -> Array:
        """(n, K): each training row's probabilities under a fit without it, with these priors.

        `X`, `y` and `sample_weight` must be what was fitted; in any order, unless with `half_life`.
        Textbook fits have a closed form; the others are estimated again for each row.
        """
        rows = labelled_rows(self.table(X), y, sample_weight)
        return loo_predict_proba(self, self.estimate, self.options, self._moments, rows)

    def summary(self) -> Summary:
        """Classes, columns left out, conditioning, the classical statistics and advice."""
        return summarise(
            self.estimate, self.classes, self.options, self.schema, self.census, self._moments
        )

    @property
    def shrinkage(self) -> Floats:
        """The amount used for each covariance."""
        return self.estimate.shrinkage

    @property
    def temperature(self) -> float:
        """What log densities are divided by when classes are compared; 1 unless calibrated."""
        return self._fitted.temperature

    @property
    def separating(self) -> Mask:
        """(p,): the columns that are constant within classes and differ between them."""
        return self.estimate.separating

    @property
    def priors(self) -> Floats:
        """(K,): the probability of each class before a row is seen."""
        return self._fitted.priors

    @property
    def means(self) -> Floats:
        """(K, p): the mean of each class."""
        return self._fitted.means

    @property
    def covariance(self) -> Floats:
        """As regularised: (p, p) for LDA, (K, p, p) for QDA, (K, p) for naive Bayes."""
        covariances = self._fitted.covariances
        values: Floats = covariances.as_seen(covariances.values.view())
        values.setflags(write=False)
        return values

    @property
    def moments(self) -> Moments | None:
        """A copy of what it was fitted from, to train on or merge; None if it has none.

        It carries the `priors` and `cost`, for an estimator that sets none of its own.
        """
        if self._moments is None:
            return None
        moments, options = self._moments.copy(), self.options.to_state()
        moments.carried = {k: options[k] for k in ("priors", "cost") if options[k] is not None}
        return moments

    def is_fitted_from(self, moments: Moments) -> bool:
        return self._moments is not None and self._moments.is_same(moments)

    def __repr__(self) -> str:
        return (
            f"<Model: {self.options.name}, {len(self.classes)} classes, {self.n_features} features>"
        )

    def __getstate__(self) -> archive.State:
        return self.state()

    def state(self, moments: bool = True) -> archive.State:
        kept = self._moments.__getstate__() if moments and self._moments else None
        # What typicality and a summary need, where the moments will not give it.
        census = self._given_census if kept else self.census
        fields: archive.State = {
            "options": self.options.to_state(),
            "classes": self.classes,
            "n_features": self.n_features,
            "feature_names": self.feature_names,
            **self.estimate.to_state(),
            "moments": kept,
            "census": census and census.to_state(),
            "distances": census and self.distances.to_state(),
        }
        if kept and np.array_equal(kept["means"], self.means):
            kept["means"] = self.means  # and so stored once
        return archive.stamp("Model", fields)

    def __setstate__(self, state: archive.State) -> None:
        saved = archive.Fields(state, "Model")
        options, classes = (
            Options.from_state(saved["options"], saved.version),
            saved.labels("classes"),
        )
        options.check_cost(len(classes))
        p = saved.count("n_features", least=1)
        estimate = Estimate.from_state(saved, options.structure, len(classes), p)
        moments = None
        if saved["moments"] is not None:
            moments = archive.from_state(Moments, saved["moments"])
            if moments.n_features != p or moments.classes.tolist() != classes.tolist():
                raise saved.damaged("moments")
        schema = Schema(p, saved.names("feature_names", p))
        given: tuple[Any, ...] = ()
        if saved.get("census") is not None:
            distances = Distances.from_state(saved, estimate.gaussians)
            given = Census.from_state(saved.part("census"), len(classes), p), lambda: distances
        Model.__init__(self, estimate, classes, options, schema, moments, *given)


def _decision_options(options: dict[str, Any], *others: str) -> dict[str, Any]:
    """Refuse any option that would need a new fit."""
    allowed = (*others, "cost", "missing", "nodata", "n_threads")
    if unknown := [name for name in options if name not in allowed]:
        raise TypeError(f"{listing(unknown)} cannot be set here; only {listing(allowed)} can")
    return options
