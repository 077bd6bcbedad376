"""The parameters of a fitted model, and what follows from them alone."""

from dataclasses import dataclass, fields

import numpy as np

from gda._base.locks import cached_property
from gda._base.typing import Floats, Indices, Mask
from gda.gaussians.cholesky import diagonals
from gda.saving import archive

# In deviations: measuring a class from this far away leaves its scores good to about 1e-12.
_FARTHEST_ORIGIN = 1e4


@dataclass(frozen=True, eq=False)
class Gaussians:
    """K Gaussians on p features. G is 1 if they share a covariance, and K if not.

    Columns that are not `used` have zeros in the whiteners, so every formula may run over all p.
    """

    shared: bool
    means: Floats  # (K, p)
    priors: Floats  # (K,)
    present: Mask  # (K,): a class with no rows has no distribution
    covariances: Floats  # (G, p, p), or (K, p) if diagonal
    whiteners: Floats  # the same shape; lower triangular
    log_determinants: Floats  # (G,), over the used columns
    used: Mask  # (p,)
    dependent: Indices  # (m,): the columns that are linear in the used ones
    dependence: Floats  # (m, p): their slopes

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)

    @property
    def diagonal(self) -> bool:
        return self.whiteners.ndim == 2

    @cached_property
    def n_used(self) -> int:
        return int(np.count_nonzero(self.used))

    @cached_property
    def centre(self) -> Floats:
        """The mean of the mixture, from which rows are measured.

        Without a shared covariance, a column in which that would cost some class its digits is
        measured from the class mean nearest 0 instead.
        """
        mean = self.priors @ self.means
        if self.shared:
            return mean
        lossy = np.abs(self.means - mean) > _FARTHEST_ORIGIN * np.sqrt(diagonals(self.covariances))
        if not np.count_nonzero(lossy):
            return mean
        return np.where(lossy.any(axis=0), self._least_means(), mean)

    @cached_property
    def deviations(self) -> Floats:
        """A typical within-class standard deviation of each column; 0 if it is not used."""
        variances = diagonals(self.covariances)
        typical = variances[0] if self.shared else self.present @ variances / self.present.sum()
        deviations: Floats = np.sqrt(typical) * self.used
        return deviations

    @cached_property
    def log_priors(self) -> Floats:
        logs: Floats = np.log(
            self.priors, np.full(len(self.priors), -np.inf), where=self.priors > 0
        )
        return logs

    @property
    def log_presence(self) -> Floats:
        """For scores that have no priors: 0, or -inf for a class with no rows."""
        return np.where(self.present, 0.0, -np.inf)

    @cached_property
    def log_normalisers(self) -> Floats:
        """Each class's log density at its mean."""
        peaks = -0.5 * (self.log_determinants + self.n_used * np.log(2 * np.pi))
        return np.where(self.present, peaks, -np.inf)

    def whitened_means(self, origin: Floats) -> Floats:
        """Each class's mean, seen from `origin` through that class's whitener."""
        gaps = self.means - origin
        if self.diagonal:
            return self.whiteners * gaps
        whitened: Floats = (
            gaps @ self.whiteners[0].T
            if self.shared
            else np.einsum("kij,kj->ki", self.whiteners, gaps)
        )
        return whitened

    @cached_property
    def linear_form(self) -> tuple[Floats, Floats]:
        """Shared covariance: `(w, b)` with distance² = |W z|² - 2 (w z + b), for z = x - centre."""
        whitened = self.whitened_means(self.centre)
        return whitened @ self.whiteners[0], -0.5 * np.einsum("ki,ki->k", whitened, whitened)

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
        weights: Floats = self.whitened_means(self._least_means()) @ self.whiteners[0]
        return weights

    def _least_means(self) -> Floats:
        """By column, the class mean nearest 0: as an origin it adds no rounding to any class's."""
        least: Floats = self.means[np.abs(self.means).argmin(axis=0), np.arange(len(self.used))]
        return least

    def precision(self, k: int) -> Floats:
        """The inverse covariance of class k, as a full matrix."""
        whitener = self.whiteners[0 if self.shared else k]
        matrix: Floats = np.diag(whitener**2) if self.diagonal else whitener.T @ whitener
        return matrix

    def boundary(self, a: int, b: int) -> tuple[Floats, Floats, float]:
        """The log-odds of class a over class b, as a quadratic in x."""
        first, second = self.precision(a), self.precision(b)
        # Written around the two means' gap, so that equal covariances cancel exactly.
        change, gap, mean = first - second, self.means[a] - self.means[b], self.means[a]
        linear = change @ mean + second @ gap
        peaks = self.log_priors + self.log_normalisers
        constant = (
            peaks[a] - peaks[b] - 0.5 * mean @ change @ mean - (mean - gap / 2) @ second @ gap
        )
        return -0.5 * change + 0.0, linear, float(constant)

    def to_state(self) -> archive.State:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return archive.stamp("Gaussians", state | {"dependent": self.dependent.astype(np.int64)})

    @classmethod
    def from_state(cls, state: archive.State, kind: str, K: int, p: int) -> "Gaussians":
        saved = archive.Fields(state, "Gaussians")
        shape = {"lda": (1, p, p), "qda": (K, p, p), "nb": (K, p)}[kind]
        dependent = saved.array("dependent", np.int64, (len(saved["dependent"]),))
        priors, present = saved.floats("priors", (K,)), saved.array("present", np.bool_, (K,))
        if np.any((dependent < 0) | (dependent >= p)):
            raise saved.damaged("dependent")
        if np.any(priors < 0) or abs(priors @ present - 1) > 1e-9:
            raise saved.damaged("priors")
        return cls(
            shared=kind == "lda",
            means=saved.floats("means", (K, p)),
            priors=priors,
            present=present,
            covariances=saved.floats("covariances", shape),
            whiteners=saved.floats("whiteners", shape),
            log_determinants=saved.floats("log_determinants", shape[:1]),
            used=saved.array("used", np.bool_, (p,)),
            dependent=dependent.astype(np.intp),
            dependence=saved.floats("dependence", (len(dependent), p)),
        )
