"""The covariances that the textbook gives, which may be singular."""

import numpy as np

from gda._base.typing import Floats, Indices, Mask
from gda.errors import listing
from gda.estimation.columns import Screening, out_of_range, screen_columns
from gda.estimation.pooling import Pooling
from gda.estimation.redundancy import drop_redundant
from gda.gaussians import Covariances
from gda.gaussians.cholesky import RANK_TOLERANCE, Factors, reciprocal
from gda.moments.statistics import TINY, Statistics
from gda.options import Options

# A class whose variances are this many times another's hides it in their pooled covariance.
_OVERWHELMING = 1e10
# At this ratio the other class shows, yet its own rounding noise does not.
_TAMED = 1e6
# A class that is within this factor of the pooled covariance's conditioning is no worse than it.
_NO_WORSE = 1e-2


class Textbook:
    """The covariances before any shrinkage, and what is known of their columns."""

    #: Pooled over the classes.
    within: Covariances
    covariances: Covariances
    #: By covariance and column: the variance that counts as none.
    noise: Floats
    pooling: Pooling
    columns: Screening

    def __init__(self, sample: Statistics, options: Options) -> None:
        self.sample, self.options, self.counts = sample, options, sample.counts
        self.degrees = sample.degrees(options.ddof)
        self.present: Mask = sample.counts > 0
        self.means = sample.means[self.present]
        scatter = options.structure.from_scatter(sample.scatter)
        self.shared = options.kind == "lda"
        if options.ddof <= 1 and not np.count_nonzero(self.degrees):
            scatter.scale(0)  # each class is one row, and others that weigh next to nothing
        self.within = self._pool(scatter if self.shared else scatter.total())
        self.columns = self._screen(self.within.variances[0])
        self.borrowers = np.zeros(len(scatter), dtype=bool)
        if self.shared:
            self.noise, self.pooling = self.columns.noise[None], Pooling(np.ones(1))
            self.covariances = self.within
        else:
            self._by_class(scatter, sample.means)
        if np.count_nonzero(separating := self.columns.separating):
            self.within.clear(separating)
            self.covariances.clear(separating)

    def _by_class(self, scatter: Covariances, means: Floats) -> None:
        self.noise = self.columns.class_noise(means)
        spread = (scatter.variances > self.noise * self.counts[:, None]) @ self.columns.used
        no_scatter = ~(spread & (self.degrees > 0)) & bool(np.count_nonzero(self.columns.used))
        self.borrowers = no_scatter & self.present & (self.options.pooling == 0)
        self.pooling = Pooling(
            scatter.pooled_shares(self.options.pooling, self.borrowers | ~self.present)
        )
        self.covariances = self.pooling.covariances(scatter, self.degrees, self.within)
        if np.count_nonzero(self.pooling.shares):
            self.noise += self.pooling.shares[:, None] * (self.columns.noise - self.noise)

    def _pool(self, total: Covariances) -> Covariances:
        degrees = float(np.add.reduce(self.degrees))
        if degrees == 0 and total.values.any():
            raise ValueError(f"ddof={self.options.ddof} leaves no degrees of freedom: lower it")
        return total.scale(1 / (degrees or 1))

    def _screen(self, variances: Floats) -> Screening:
        if len(extreme := out_of_range(variances, self.means)):
            raise ValueError(
                f"the values of {self.name_columns(extreme)} are outside 1e-140 to 1e140 in size, "
                "where float64 cannot hold their squares: rescale them"
            )
        return screen_columns(variances.copy(), self.means)

    def name_columns(self, indices: Indices) -> str:
        names = listing(self.sample.schema.column(j) for j in indices)
        return f"column {names}" if len(indices) == 1 else f"columns {names}"

    def sample_sizes(self) -> tuple[Floats, Floats]:
        """Behind each covariance: the total weight, and the weight that counts as one row."""
        weights = np.maximum(self.pooling.mix(self.counts), TINY)
        rows = self.pooling.mix(self.sample.row_weights * self.counts) / weights
        return weights, np.where(rows > 0, rows, weights)

    def scales(self) -> Floats:
        return self.columns.scales(self.covariances.variances, self.noise)

    def flat(self) -> Mask:
        """By covariance and column: no spread, although the column is used."""
        flat: Mask = (self.covariances.variances <= self.noise) & self.columns.used
        return flat

    def factorise(self) -> Factors:
        factors = self.covariances.factor(self.scales(), self.options.n_threads).factors
        if self.shared or not np.count_nonzero(factors.singular):
            return factors
        # Columns that only just escape being redundant must not make some class singular.
        borderline = factors.singular & (factors.least_shares > _NO_WORSE * RANK_TOLERANCE)
        if borderline.any():
            scale = self.columns.scales(self.within.variances[0], self.columns.noise)
            pooled = self.within.factor(scale[None]).factors
            if not pooled.singular[0]:
                no_worse = factors.least_shares > _NO_WORSE * pooled.least_shares
                factors.singular[borderline & no_worse] = False
        return factors

    def is_singular(self, factors: Factors) -> bool:
        count = np.count_nonzero
        return bool(
            count(factors.singular) or count(self.columns.separating) or count(self.borrowers)
        )

    def drop_redundant(self) -> bool:
        """Returns whether any column was."""
        n_rows = self.sample.n_rows
        weight = self.counts.sum()
        if (
            self.sample.squared_weights.sum() >= weight
        ):  # the weights count rows, so those of 0 are none
            n_rows = min(n_rows, round(weight))
        self.columns = drop_redundant(self.columns, self._balanced_within(), self.means, n_rows)
        return len(self.columns.dependent) > 0

    def _balanced_within(self) -> Floats:
        """The pooled covariance, with any class that would hide the others scaled down."""
        if self.shared:
            return self.within.matrix(0)
        sizes = self.covariances.variances @ reciprocal(self.columns.variances)
        least = sizes[sizes > 0].min(initial=np.inf)
        if sizes.max() <= _OVERWHELMING * least:
            return self.within.matrix(0)
        weights = self.degrees * (self.pooling.shares == 0) / np.maximum(sizes, _TAMED * least)
        if not weights @ sizes:
            return self.within.matrix(0)
        return np.tensordot(weights / (weights @ sizes), self.covariances.values, 1)
