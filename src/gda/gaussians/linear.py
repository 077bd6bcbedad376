"""Gaussians that share a covariance: linear scores, and Fisher's discriminant directions."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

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


class LinearGaussians(Gaussians):
    """The squared term of a distance is the same for all classes, so comparing them drops it."""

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

    def formula(self, scores: Scores, near: int | None = None) -> Formula:
        """With `near`, the origin is that class's mean."""
        origin = self.centre if near is None else self.means[near]
        weights, intercepts = self.linear_form if near is None else self.linear_form_near(near)
        if scores in ("posterior", "decision"):
            return self._formula(scores, origin, weights=weights, intercepts=intercepts)
        terms = self.covariances.distance_terms(np.zeros((1, len(origin))))
        if (common := terms.get("function")) is None:
            return self._formula(scores, origin, weights=weights, intercepts=intercepts, **terms)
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
        if scores == "decision" or (scores == "posterior" and len(self.means) <= 2):
            return False
        return bool(-2 * self.linear_form[1].min() > FAR_APART)

    @property
    def needs_second_view(self) -> bool:
        """Whether rounding could pick, as the class near a row, one that is itself far from it."""
        return bool(-self.linear_form[1].min() > 1e14 * FAR_APART)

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
        return replace(self, means=means, calibration=calibration)
