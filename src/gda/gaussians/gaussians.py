"""The parameters of a fitted model, and what follows from them alone."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gda._base.batch import PerModel
from gda._base.locks import cached_property
from gda._base.machine import check_memory
from gda._base.typing import Floats, Indices, Mask
from gda._core import count_nonzero
from gda.gaussians.cholesky import reciprocal
from gda.gaussians.formula import Formula, Scores, compares_classes
from gda.saving import archive

if TYPE_CHECKING:
    from gda.gaussians.covariances import Covariances
    from gda.gaussians.linear import LinearGaussians
    from gda.gaussians.marginals import Marginals

# In deviations: measuring a class from this far away leaves its scores good to about 1e-12.
_FARTHEST_ORIGIN = 1e4


class Columns(NamedTuple):
    """Which of the p columns a model scores. The whiteners have zeros for the others."""

    used: Mask  # (p,)
    dependent: Indices  # (m,): those that are linear in the used ones
    dependence: Floats  # (m, used columns): their slopes

    @classmethod
    def of(cls, used: Mask) -> "Columns":
        """With none that depends on the others."""
        return cls(used, np.empty(0, np.intp), np.empty((0, count_nonzero(used))))

    @classmethod
    def every(cls, p: int) -> "Columns":
        return cls.of(np.ones(p, dtype=bool))

    @property
    def constant(self) -> Indices:
        return np.setdiff1d(np.flatnonzero(~self.used), self.dependent)

    def complete(self, gaps: Floats) -> Floats:
        """Overwrite what rows of gaps from a mean hold in the columns that are not used."""
        if not self.used.all():
            gaps *= self.used
            gaps[:, self.dependent] = gaps[:, self.used] @ self.dependence.T
        return gaps

    def largest_parts(self, sizes: Floats) -> Floats:
        """For each dependent column: the sum of its parts, if the columns have these sizes."""
        return sizes[..., self.used] @ np.abs(self.dependence).T


class Calibration(NamedTuple):
    """Classes are compared by ``log prior + bias + log density / temperature``."""

    temperature: PerModel
    biases: Floats  # (K,)

    def for_share(self, share: float) -> "Calibration":
        """For so much of the columns, or of the directions: each adds its part to a bias."""
        return Calibration(self.temperature, self.biases * share)


@dataclass(frozen=True, eq=False)
class Gaussians:
    """K Gaussians on p features, as `Covariances.gaussians` makes them."""

    means: Floats  # (K, p)
    priors: Floats  # (K,)
    present: Mask  # (K,): a class with no rows has no distribution
    covariances: "Covariances"
    columns: Columns
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        for array in (self.means, self.priors, self.present):
            array.setflags(write=False)

    @property
    def used(self) -> Mask:
        return self.columns.used

    @cached_property
    def n_used(self) -> int:
        return int(np.count_nonzero(self.used))

    @cached_property
    def centre(self) -> Floats:
        """The mean of the mixture, from which rows are measured.

        A column in which that would cost some class its digits is measured from the class mean
        nearest 0 instead.
        """
        mean = self.priors @ self.means
        lossy = np.abs(self.means - mean) > _FARTHEST_ORIGIN * np.sqrt(self.covariances.variances)
        if not np.count_nonzero(lossy):
            return mean
        return np.where(lossy.any(axis=0), self._least_means(), mean)

    def _least_means(self) -> Floats:
        """By column, the class mean nearest 0: as an origin it adds no rounding to any class's."""
        least: Floats = self.means[np.abs(self.means).argmin(axis=0), np.arange(len(self.used))]
        return least

    @cached_property
    def deviations(self) -> Floats:
        """A typical within-class standard deviation of each column; 0 if it is not used."""
        deviations: Floats = np.sqrt(self.covariances.typical_variances(self.present)) * self.used
        return deviations

    def whitened_means(self, origin: Floats) -> Floats:
        """Each class's mean, seen from `origin` through that class's whitener."""
        return self.covariances.whiten_each(self.means - origin)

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
        peaks = self.covariances.factors.log_determinants + self.n_used * np.log(2 * np.pi)
        return np.where(self.present, -0.5 * peaks, -np.inf)

    def log_heights(self, log_determinants: Floats) -> Floats | float:
        """The part of those that differs between the classes."""
        return -0.5 * log_determinants

    @property
    def temperature(self) -> float:
        return 1.0 if self.calibration is None else self.calibration.temperature

    @property
    def biases(self) -> Floats | float:
        return 0.0 if self.calibration is None else self.calibration.biases

    def formula(self, scores: Scores) -> Formula:
        """The formula of these scores."""
        terms = self.covariances.distance_terms(self.means - self.centre)
        return self._formula(scores, self.centre, **terms)

    def _formula(self, scores: Scores, origin: Floats, **terms: Any) -> Formula:
        formula = Formula(
            origin, self.deviations, self._squared_norm, self._offsets(scores), **terms
        )
        return formula.tempered(self.temperature) if compares_classes(scores) else formula

    def decisions(self, rows: Floats, origin: Floats) -> Floats:
        """Scores of a few rows, less `origin`, for a batch of models too. No kernel is set up."""
        scores = self.covariances.closeness(rows, self.means - origin)
        if self.calibration:
            scores /= np.asarray(self.calibration.temperature)[..., None]
        scores += self._offsets("decision")[..., None, :]
        return scores

    def _offsets(self, scores: Scores) -> Floats:
        if scores == "distance":
            return self.log_presence
        if scores == "likelihood":
            return self.log_normalisers
        if scores == "joint":
            return self.log_normalisers + self.log_priors
        heights = self.log_heights(self.covariances.factors.log_determinants)
        offsets = self.log_priors + self.biases + heights / self.temperature
        return offsets if scores == "decision" else offsets - offsets.max()

    @cached_property
    def _squared_norm(self) -> float:
        gaps = (self.means - self.centre) * reciprocal(self.deviations)
        return self.n_used + float(self.priors @ np.square(gaps).sum(axis=1))

    @cached_property
    def marginals(self) -> "Marginals":
        """What scores rows that lack values."""
        return self.covariances.marginals(self)

    def for_rows(self, n_rows: int) -> "Gaussians":
        """These, with their covariances in the form that is faster for so many rows."""
        return self if n_rows < self.covariances.rows_to_repay_matrices() else self._in_full

    @cached_property
    def _in_full(self) -> "Gaussians":
        return replace(self, covariances=self.covariances.in_full().factor_on(self.used, None))

    def as_linear(self) -> "LinearGaussians":
        """For what only a shared covariance gives."""
        raise TypeError(
            f"{self.covariances.estimator} is not linear: only LDA has coefficients and "
            "discriminant directions"
        )

    def boundary(self, a: int, b: int) -> tuple[Floats, Floats, float]:
        """The log-odds of class a over class b, as a quadratic in x."""
        p = len(self.used)
        check_memory(48 * p * p, f"A quadratic in {p:,} features", "Use decision_function.")
        owners, identity = self.covariances.owners(len(self.means)), np.eye(p)
        first, second = (self.covariances.solve(identity, owners[k]) for k in (a, b))
        # Written around the two means' gap, so that equal covariances cancel exactly.
        change, gap, mean = first - second, self.means[a] - self.means[b], self.means[a]
        linear = change @ mean + second @ gap
        peaks, T = self._offsets("decision"), self.temperature
        constant = (
            peaks[a] - peaks[b] - (0.5 * mean @ change @ mean + (mean - gap / 2) @ second @ gap) / T
        )
        return -0.25 / T * (change + change.T) + 0.0, linear / T, float(constant)

    def to_state(self) -> archive.State:
        fields = {
            "means": self.means,
            "priors": self.priors,
            "present": self.present,
            "used": self.used,
            "dependent": self.columns.dependent.astype(np.int64),
            "dependence": self.columns.dependence,
            "calibration": None if self.calibration is None else self.calibration._asdict(),
        }
        return archive.stamp("Gaussians", self.covariances.to_state() | fields)

    @staticmethod
    def from_state(
        state: archive.State, structure: "type[Covariances]", K: int, p: int
    ) -> "Gaussians":
        saved = archive.Fields(state, "Gaussians")
        dependent = saved.array("dependent", np.int64, (len(saved["dependent"]),))
        priors, present = saved.floats("priors", (K,)), saved.array("present", np.bool_, (K,))
        if np.any((dependent < 0) | (dependent >= p)):
            raise saved.damaged("dependent")
        if np.any(priors < 0) or abs(priors @ present - 1) > 1e-9:
            raise saved.damaged("priors")
        used = saved.array("used", np.bool_, (p,))
        if saved.version == 1:
            dependence = saved.floats("dependence", (len(dependent), p)).compress(used, axis=1)
        else:
            dependence = saved.floats("dependence", (len(dependent), int(used.sum())))
        columns = Columns(used, dependent.astype(np.intp), dependence)
        means = saved.floats("means", (K, p))
        calibration = None
        if saved.version > 1 and saved["calibration"] is not None:
            part = saved.part("calibration")
            calibration = Calibration(
                part.number("temperature", least=1e-100), part.floats("biases", (K,))
            )
        covariances = structure.from_state(saved, len(structure.by_covariance(priors)), used)
        return covariances.gaussians(means, priors, present, columns, calibration)
