"""Gaussians that share a covariance: linear scores, and Fisher's discriminant directions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from gda._base.grouping import split_by
from gda._base.locks import cached_property
from gda._base.typing import Floats
from gda.gaussians.formula import Formula, Scores
from gda.gaussians.gaussians import Gaussians

#: Beyond this squared distance from the centre, cancellation in a linear form exceeds 1e-10.
FAR_APART = 1e6


class Projection(NamedTuple):
    """min(K - 1, p) directions, by decreasing variance between the classes."""

    #: (p, directions): whitens the within-class covariance.
    scalings: Floats
    #: The prior-weighted variance of the class means along each direction.
    between: Floats

    @property
    def explained_variance_ratio(self) -> Floats:
        ratio: Floats = self.between / (self.between.sum() or 1)
        return ratio


def most_directions(n_classes: int, n_features: int) -> int:
    return min(n_classes - 1, n_features)


@dataclass(frozen=True, eq=False)
class LinearGaussians(Gaussians):
    """The squared term of a distance is the same for all classes, so comparing them drops it."""

    #: If the means differ along these alone: (r, p), and they whiten.
    directions: Floats | None = None

    def as_linear(self) -> Self:
        return self

    @cached_property
    def centre(self) -> Floats:
        """The mean of the mixture."""
        return self.priors @ self.means

    def log_heights(self, log_determinants: Floats) -> float:
        return 0.0

    @cached_property
    def linear_form(self) -> tuple[Floats, Floats]:
        """`(w, b)` with distance² = |W z|² - 2 (w z + b), for z = x - centre."""
        gaps = self.means - self.centre
        weights = self.covariances.solve(gaps, 0)
        return weights, -0.5 * np.einsum("ki,ki->k", weights, gaps)

    def formula(self, scores: Scores) -> Formula:
        origin, (weights, intercepts) = self.centre, self.linear_form
        linear = {"weights": weights, "intercepts": intercepts}
        if is_local := self.needs_local_origin(scores):
            origin, weights = self._least_means(), self._weights_from_least
            intercepts = -0.5 * np.einsum("kj,kj->k", weights, self.means - origin)
            linear = {"weights": weights, "intercepts": intercepts, "anchors": self.means}
        if scores in ("posterior", "decision"):
            if self.directions is not None and not is_local:
                loadings = (self.means - origin) @ self.directions.T
                linear |= {"loadings": loadings, "directions": self.directions}
            return self._formula(scores, origin, **linear)
        terms = self.covariances.distance_terms(np.zeros((1, len(origin))))
        if (common := terms.get("function")) is None:
            return self._formula(scores, origin, **linear, **terms)
        if is_local:
            terms["function"] = partial(self._closeness_from_anchors, common)
            return self._formula(scores, 0 * origin, **terms)
        terms["function"] = lambda z: z @ weights.T + intercepts + common(z)
        return self._formula(scores, origin, **terms)

    def coefficients(self) -> tuple[Floats, Floats]:
        """`(w, b)` such that the decisions are ``x @ w.T + b``."""
        weights, intercepts = (each / self.temperature for each in self.linear_form)
        return weights, intercepts + self._offsets("decision") - weights @ self.centre

    def projecting(self, scalings: Floats) -> Formula:
        """The formula of ``(x - centre) @ scalings``."""
        zeros = np.zeros(scalings.shape[1])
        return Formula(
            self.centre, self.deviations, self._squared_norm, zeros, scalings.T.copy(), zeros
        )

    def whitening(self) -> Formula:
        """The formula of centred coordinates in which the covariance is the identity."""
        zeros, terms = np.zeros(len(self.used)), self.covariances.whitening_terms()
        return Formula(self.centre, self.deviations, self._squared_norm, zeros, **terms)

    def boundary(self, a: int, b: int) -> tuple[Floats, Floats, float]:
        gap, p, peaks = self.means[a] - self.means[b], len(self.used), self._offsets("decision")
        linear = self.covariances.solve(gap[None], 0)[0] / self.temperature
        zeros = np.broadcast_to(0.0, (p, p)) if self.covariances.is_low_rank else np.zeros((p, p))
        return zeros, linear, float(peaks[a] - peaks[b] - (self.means[a] - gap / 2) @ linear)

    # Classes far apart

    def needs_local_origin(self, scores: Scores) -> bool:
        """Whether each row must be scored from the mean of a class near it, to keep its digits."""
        if scores == "decision" or (scores == "posterior" and len(self.means) <= 2):
            return False
        return bool(-2 * self.linear_form[1].min() > FAR_APART)

    def _closeness_from_anchors(self, common: Callable[[Floats], Floats], rows: Floats) -> Floats:
        """What the kernels do with `Formula.anchors`, where they cannot find the `common` term."""
        scores = np.empty((len(rows), len(self.means)))
        anchors = np.full(len(rows), self.nearest_zero)
        for view in range(3):  # each finds an anchor that shares half of the digits that were left
            anchors = scores.argmax(axis=1) if view else anchors
            for group in split_by(anchors):
                weights, intercepts = self.linear_form_near(k := anchors[group[0]])
                scores[group] = (rows[group] - self.means[k]) @ weights.T + intercepts
        return scores + common(rows - self.means[anchors])

    @cached_property
    def nearest_zero(self) -> int:
        """The class whose mean, as an origin, adds least rounding to a row's own."""
        return int(np.abs(self.whitened_means(np.zeros(len(self.used)))).sum(axis=1).argmin())

    def linear_form_near(self, k: int) -> tuple[Floats, Floats]:
        """`linear_form` for z = x - means[k], which keeps the digits of the classes near k."""
        weights = self._weights_from_least - self._weights_from_least[k]
        return weights, -0.5 * np.einsum("kj,kj->k", weights, self.means - self.means[k])

    @cached_property
    def _weights_from_least(self) -> Floats:
        return self.covariances.solve(self.means - self._least_means(), 0)

    # Discriminant directions

    @cached_property
    def projection(self) -> Projection:
        """Each direction's sign makes its largest standardised loading positive."""
        n_classes, p = self.means.shape
        count = most_directions(n_classes, p)
        found = min(count, self.n_used)
        scalings, between = np.zeros((p, count)), np.zeros(count)
        if found == 0:
            return Projection(scalings, between)
        centres, covariances = self.whitened_means(self.centre), self.covariances
        if not np.isfinite(centres).all():  # LAPACK's SVD may never return from infinity
            raise ValueError("the scores overflow float64: the means are too many deviations apart")
        weighted = np.sqrt(self.priors)[:, None] * centres[:, self.used]
        _, sizes, directions = np.linalg.svd(weighted, False)
        scalings[self.used, :found] = directions[:found].T
        scalings[:] = covariances.pull_back(scalings.T, 0).T
        # Equal means still differ by their rounding.
        steps = np.spacing(np.abs(self.centre) + self.deviations)
        rounding = np.sqrt(np.square(steps * np.sqrt(covariances.inverse_variances()[0])).sum())
        between[:found] = np.square(sizes[:found]) * (sizes[:found] > 8 * rounding)

        loadings = scalings * self.deviations[:, None]
        largest = (np.abs(loadings) >= (1 - 1e-6) * np.abs(loadings).max(axis=0)).argmax(axis=0)
        scalings *= np.where(loadings[largest, np.arange(count)] < 0, -1, 1)
        return Projection(scalings, between)

    def reduced(self, rank: int) -> Self:
        """The same Gaussians, with means that differ only along the first `rank` directions."""
        scalings = self.projection.scalings[:, :rank]
        moves = (self.means - self.centre) @ scalings @ self.covariances.times(scalings.T, 0)
        share = min(rank / max(self.projection.scalings.shape[1], 1), 1)
        calibration = self.calibration and self.calibration.for_share(share)
        means = self.centre + self.columns.complete(moves)
        return replace(self, means=means, calibration=calibration, directions=scalings.T.copy())
