"""How far new rows lie from their class's fitted mean, allowing for the error of the fit.

The squared distance is taken as a multiple of an F variable. For a textbook fit that is exact, and
Hotelling's. Otherwise the mean and variance are those that random matrix theory gives for a
regularised inverse, from the traces of inverse(C) S for the sample covariance S.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gda._base.typing import Floats, Indices
from gda.estimation.columns import NEGLIGIBLE
from gda.estimation.policy import sample_of
from gda.estimation.result import Estimate
from gda.gaussians import Gaussians
from gda.gaussians.cholesky import reciprocal
from gda.moments import Moments
from gda.options import Options
from gda.saving import archive

# With so many degrees of freedom below it, F is chi-square to float64's precision.
_ENDLESS = 1e17
# A class with fewer takes the spread of all the classes' rows for its own.
_FEWEST_DEGREES = 3


class Distances(NamedTuple):
    """By class, what the distribution depends on."""

    traces: Floats
    squares: Floats  # the traces of the squares
    own: Floats  # the weight of S in C
    degrees: Floats  # of S
    stretches: Floats  # for the error of the mean, for `ddof` and for that of the target
    p: int
    #: Whether each column's variance was fitted apart from the others'.
    is_apart: bool = False

    @classmethod
    def exact(cls, K: int, p: int) -> "Distances":
        """Under parameters that are known: chi-square."""
        ones = np.ones(K)
        return cls(p * ones, p * ones, ones, _ENDLESS * ones, ones, p)

    @classmethod
    def of(cls, estimate: Estimate, moments: Moments | None, options: Options) -> "Distances":
        gaussians, support = estimate.gaussians, estimate.support
        covariances, K, p = gaussians.covariances, len(gaussians.means), gaussians.n_used
        if support is None or moments is None:
            return cls.exact(K, p)
        sample = sample_of(moments, replace(options, pooling=0.0), support.rows)
        all_degrees, is_apart = sample.row_degrees.sum(), covariances.fits_columns_apart
        degrees, own = covariances.by_covariance(sample.row_degrees), support.own
        is_textbook = (own == 1).all() and not estimate.shrinkage.any()
        traces = np.full((2, len(own)), float(p))
        if not is_textbook:
            traces = np.array(sample.covariances.traces(covariances))
            if len(own) > 1 and (few := sample.borrowers | (degrees < _FEWEST_DEGREES)).any():
                traces = np.where(few, sample.pooled.traces(covariances), traces)
                own = np.where(few, 1 - estimate.shrinkage, own)
                degrees = np.where(few, all_degrees, degrees)
        # A target made of the rows' own variances suits them better than it suits new rows.
        is_fitted = (
            isinstance(options.shrinkage_target, str) and options.shrinkage_target == "diagonal"
        )
        leverages = np.minimum(own * traces[0] / np.maximum(degrees, 1), 1 - 1e-9)
        on_target = 1 - own * traces[1] / (traces[0] + NEGLIGIBLE)
        on_target = np.clip(on_target / (1 - leverages * (not is_apart)), 0, 1) * is_fitted
        # The other classes' rows share that part with it, as far as they span the columns.
        others = (
            np.maximum(1 - own - estimate.shrinkage, 0)
            / (1 + p / (all_degrees + 1) * (not is_apart)) ** 2
        )
        on_target *= estimate.shrinkage / (estimate.shrinkage + others + NEGLIGIBLE)
        bias = covariances.by_covariance(sample.degrees) * reciprocal(
            covariances.by_covariance(sample.statistics.degrees(1))
        )
        stretches = np.where(bias > 0, bias, 1) * (1 + 2 * on_target / max(all_degrees - 2, 1))
        table = np.array([*traces, own, np.maximum(degrees, 1), stretches])[
            :, covariances.owners(K)
        ]
        # With one row in each class, nothing is known of any spread, and no row is atypical.
        table[-1] *= 1 + reciprocal(support.rows) if all_degrees else np.inf
        return cls._make([*table, p, is_apart])

    def taken(self, places: Indices, stretches: Floats) -> "Distances":
        """Those of some classes, with their distances so many times longer."""
        *table, own_stretches = (each[places] for each in self[:5])
        return Distances._make([*table, own_stretches * stretches, self.p, self.is_apart])

    @classmethod
    def from_state(cls, saved: archive.Fields, gaussians: Gaussians) -> "Distances":
        table = saved.floats("distances", (5, len(gaussians.means)), finite=False)
        return cls._make([*table, gaussians.n_used, gaussians.covariances.fits_columns_apart])

    def to_state(self) -> Floats:
        return np.maximum(self[:5], 0)

    def tails(
        self,
        temperature: float = 1,
        classes: slice | Indices = slice(None),
        kept: Indices | int | None = None,
    ) -> Floats:
        """(classes, 4), as the core takes them, for rows that keep so many columns.

        Their squared distances have been divided by the `temperature`.
        """
        traces, squares, own, d, stretches = (each[classes] for each in self[:5])
        p = np.maximum(self.p if kept is None else kept, 1)
        share = p / max(self.p, 1)
        traces, squares = np.maximum(traces * share, NEGLIGIBLE), squares * share
        if self.is_apart:  # a sum of p terms, each about F(1, e)
            e = d / np.maximum(own, np.sqrt(1 / p)) ** 2
            above, below = p + 0 * d, np.where(e > 4, 4 + (e - 4) * (p + 2) / 3, e)
            mean = traces / np.maximum(1 - 2 * own * squares / traces / d, 1 / 3)
            scale = np.where(e > 3, mean * (1 - 2 / below), traces)
        else:
            leverage = np.clip(own * traces / d, 1e-20, 1 - 1e-9)
            # With next to no shrinkage, only the rounding of this difference would be left.
            excess = squares * (1 - 1e-12) - traces**2 / d
            spread = np.maximum(excess, NEGLIGIBLE) / np.square(traces * (1 - leverage))
            spread = np.clip(spread, 1 / p, 1 / (1 - leverage))
            above = np.clip(1 / (spread * (1 - leverage)), 1, p)
            # What the numerator's spread leaves of the whole, and the error of the traces.
            rest = np.maximum(spread - 1 / above, 0) + spread * (1 - own) * 2 / d
            below = np.minimum(1 / np.maximum(rest, 1 / _ENDLESS) + 1, _ENDLESS)
            scale = traces / (1 - leverage) * (1 - 1 / below)
            # Hotelling's are the same, but hold with no degree to spare too.
            below = np.where(own == 1, np.maximum(d - above + 1, 1), below)
            scale = np.where(own == 1, traces * d / below, scale)
        odds = temperature * above / (scale * stretches * below)
        return np.column_stack([odds, above / 2, below / 2, _log_beta(above / 2, below / 2)])


def _log_beta(a: Floats, b: Floats) -> Floats:
    from scipy.special import betaln, gammaln

    # For a large b, SciPy's difference of two logarithms cancels, and Stirling's series does not.
    rising = (b - 0.5) * np.log1p(a / b) + a * np.log(a + b) - a - a / (12 * b * (a + b))
    return np.where(b > 1e3, gammaln(a) - rising, betaln(a, b))
