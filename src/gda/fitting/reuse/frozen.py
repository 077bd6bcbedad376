"""Covariances that stay as they are, while means, priors and classes follow the stream."""

from collections.abc import Callable
from functools import cache

import numpy as np

from gda._base.typing import Array, Floats, Indices
from gda.estimation.policy import sample_of
from gda.estimation.result import Support
from gda.fitting.reuse.running import Reuse, Running, log_of
from gda.gaussians import Calibration, Covariances, Formula, LinearGaussians
from gda.gaussians.cholesky import reciprocal
from gda.gaussians.linear import FAR_APART
from gda.inputs.classes import unify
from gda.model import Model
from gda.moments import Census, Moments
from gda.options import Options


class Frozen(Reuse):
    def __init__(self, base: Model) -> None:
        super().__init__(base)
        self._covariances, census = self._fitted.covariances, self._census
        self._weights: _Weights | None = None
        # The bias of a class is inverse to its rows, which the rank may have shown to be fewer.
        support = base.estimate.support
        self._rows = census.rows if support is None else support.rows
        self._bias = float(np.max(self._fitted.biases * self._rows))
        self._row_share = self._rows.sum() / census.rows.sum()

    @staticmethod
    def serves(model: Model) -> bool:
        """Until some class has two rows, there is no covariance to keep."""
        return bool(model.census and model.census.rows.max() > 1)

    def suits(self, options: Options) -> bool:
        return options.refresh is not None and super().suits(options)

    def _age(self, census: Census) -> int:
        return self._base.estimate.age + census.n_rows - self._census.n_rows

    def _is_due(self, census: Census, options: Options) -> bool:
        return self._age(census) >= (options.refresh or 0) or not census.counts.any()

    def _biases(self, census: Census) -> Floats:
        return self._bias * reciprocal(census.rows * self._row_share)

    def model(self, moments: Moments, options: Options) -> Model | None:
        return (
            None
            if self._is_due(moments.census(), options)
            else self._moved(moments, options, moments)
        )

    def _moved(self, moments: Moments, options: Options, kept: Moments | None) -> Model:
        """One that only scores keeps no moments, which the next chunk would have to copy."""
        base, fitted, (classes, census, *_, means) = self._base, self._fitted, moments.changes()
        options.check_cost(len(classes))
        priors, present = options.class_priors(classes, census.counts), census.counts > 0
        if census.blank is not None and fitted.covariances.fits_columns_apart:  # rows had gaps
            means = sample_of(moments, options).means
        means[~present] = priors @ means

        # A new class is taken to be as well known as the best known one, but for its mean.
        places, rows = _places_among(base.classes, classes), census.rows * self._row_share
        like = np.where(places < 0, self._rows.argmax(), places)
        covariances = self._covariances_for(places)
        owners = fitted.covariances.owners(len(base.classes))[like][: len(covariances)]
        calibration = fitted.calibration and Calibration(fitted.temperature, self._biases(census))
        support, stretches = base.estimate.support, np.ones(len(rows))
        if support:
            stretches = (1 + reciprocal(rows)) / (1 + reciprocal(self._rows[like]))
        found = base.estimate._replace(
            gaussians=covariances.gaussians(means, priors, present, fitted.columns, calibration),
            shrinkage=base.shrinkage[owners],
            support=support and Support(rows, support.own[owners]),
            warning=None,
            age=self._age(census),
        )
        # A column that has begun to vary is still left out, but no longer makes a row atypical.
        blank = (means[present] != fitted.means[fitted.present][0]).any(axis=0)
        census = census._replace(blank=blank if census.blank is None else blank | census.blank)
        given = census, lambda: base.distances.taken(like, stretches)
        return Model(found, classes, options, moments.schema, kept, *given)

    def _covariances_for(self, places: Indices) -> Covariances:
        """If each class has its own, a new one gets their mean."""
        frozen, present, is_new = self._fitted.covariances, self._fitted.present, places < 0
        if len(frozen.by_covariance(is_new * 1.0)) != len(self._covariances):
            covariances = frozen.take(places.clip(0)).scale(1.0 - is_new)
            frozen.total(present / present.sum()).add_to(covariances, 1.0 * is_new)
            self._covariances = covariances.for_factoring().factor_on(self._fitted.used, None)
        return self._covariances

    def running(
        self, moments: Moments, options: Options, model: Callable[[], Model]
    ) -> Running | None:
        fitted, formula = self._fitted, None
        if not isinstance(fitted, LinearGaussians) or options.rank is not None:
            classes, census = moments.classes, moments.census()
        else:
            weights = self._weights = self._weights or _Weights(fitted)
            classes, census = weights.update(moments)
            formula = weights.formula(
                options.class_priors(classes, census.counts), self._biases(census)
            )
        if self._is_due(census, options):
            return None
        moved = cache(lambda: self._moved(moments, options, None))
        return Running(moments, classes, census, options, formula, moved)


def _places_among(known: Array, labels: Array) -> Indices:
    """Where each label is, or -1."""
    known, labels = unify(known, labels)
    places = {label: place for place, label in enumerate(known.tolist())}
    return np.array([places.get(label, -1) for label in labels.tolist()], np.intp)


class _Weights:
    """The linear scores of the current means. A class that changes gets a new row at the end."""

    def __init__(self, fitted: LinearGaussians) -> None:
        self._fitted, self._stamp, self._classes = fitted, -1.0, np.empty(0, np.int64)
        self._rows, self._n_rows = np.empty((0, len(fitted.used))), 0
        #: By class.
        self._places, self._intercepts = np.empty(0, np.intp), np.empty(0)

    def update(self, moments: Moments) -> tuple[Array, Census]:
        classes, census, stamp, changed, means = moments.changes(self._stamp)
        K, places, intercepts = len(classes), self._places, self._intercepts
        if len(places) != K:
            old = _places_among(self._classes, classes)
            places, intercepts = np.r_[places, 0][old], np.r_[intercepts, 0][old]
        rows, n_rows, places, intercepts = (
            self._rows,
            self._n_rows,
            places.copy(),
            intercepts.copy(),
        )
        if n_rows + len(changed) > len(rows):  # formulas that were given out keep the old array
            stay = np.setdiff1d(np.arange(K), changed)
            rows, n_rows = np.empty((K + K // 8 + 8, rows.shape[1])), len(stay)
            rows[:n_rows], places[stay] = self._rows[places[stay]], np.arange(n_rows)
        gaps = (means - self._fitted.centre) * (census.counts[changed, None] > 0)
        weights = self._fitted.covariances.solve(gaps, 0)
        places[changed] = n_rows + np.arange(len(changed))
        rows[places[changed]], intercepts[changed] = (
            weights,
            -0.5 * np.einsum("kj,kj->k", weights, gaps),
        )
        state = stamp, classes, rows, n_rows + len(changed), places, intercepts
        self._stamp, self._classes, self._rows, self._n_rows, self._places, self._intercepts = state
        return classes, census

    def formula(self, priors: Floats, biases: Floats) -> Formula | None:
        """None if the classes are too far apart to share an origin."""
        fitted, rows, places = self._fitted, self._rows[: self._n_rows], self._places
        if -2 * (intercepts := self._intercepts).min() > FAR_APART:
            return None
        return Formula(
            fitted.centre,
            fitted.deviations,
            0,
            log_of(priors) + biases,
            gain=fitted.temperature**-0.5,
            function=lambda z: (z @ rows.T).take(places, axis=1) + intercepts,
        )
