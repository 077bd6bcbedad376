"""The covariances that the textbook gives, which may be singular."""

import numpy as np

from gda._base.typing import Floats, Indices, Mask
from gda.errors import listing
from gda.estimation.columns import Columns, out_of_range, screen_columns
from gda.estimation.pooling import SHARED, TINY, Pooling, degrees_of_freedom
from gda.estimation.redundancy import drop_redundant
from gda.gaussians.cholesky import RANK_TOLERANCE, Factors, diagonals, factorise, reciprocal
from gda.moments import Moments
from gda.options import Options

# A class whose variances are this many times another's hides it in their pooled covariance.
_OVERWHELMING = 1e10
# At this ratio the other class shows, yet its own rounding noise does not.
_TAMED = 1e6
# A class that is within this factor of the pooled covariance's conditioning is no worse than it.
_NO_WORSE = 1e-2


class Textbook:
    """The covariances before any shrinkage, and what is known of their columns."""

    #: Pooled over the classes: (p, p), or (p,) for naive Bayes.
    within: Floats
    #: (1, p, p) for LDA, (K, p, p) for QDA, (K, p) for naive Bayes.
    covariances: Floats
    #: By covariance and column: the variance that counts as none.
    noise: Floats
    pooling: Pooling
    columns: Columns

    def __init__(self, moments: Moments, options: Options, counts: Floats, means: Floats) -> None:
        self.moments, self.options, self.counts = moments, options, counts
        self.shared = options.kind == "lda"
        self.squared_weights = moments.squared_weights
        self.degrees = degrees_of_freedom(counts, self.squared_weights, options.ddof)
        self.present: Mask = counts > 0
        complete = np.count_nonzero(counts) == len(counts)
        self.means = means if complete else means[self.present]

        scatter = moments.scatter
        if options.kind == "nb" and moments.kind == "class":
            scatter = diagonals(scatter).copy()
        if options.ddof <= 1 and not np.count_nonzero(self.degrees):
            scatter[:] = 0  # each class is one row, and others that weigh next to nothing
        self.within = self._pool(scatter if moments.kind == "pooled" else np.add.reduce(scatter))
        self.columns = self._screen(diagonals(self.within[None])[0])
        if self.shared:
            self.noise, self.pooling = self.columns.noise[None], SHARED
            self.covariances = self.within[None]
        else:
            self._by_class(scatter, means)
        if np.count_nonzero(separating := self.columns.separating):
            _clear(self.within[None], separating)
            _clear(self.covariances, separating)

    def _by_class(self, scatter: Floats, means: Floats) -> None:
        self.noise = self.columns.class_noise(means)
        spread = (diagonals(scatter) > self.noise * self.counts[:, None]) @ self.columns.used
        no_scatter = ~(spread & (self.degrees > 0)) & bool(np.count_nonzero(self.columns.used))
        self.pooling = Pooling.by_class(self.options.pooling, self.present, no_scatter)
        self.covariances = self.pooling.covariances(scatter, self.degrees, self.within)
        if np.count_nonzero(self.pooling.shares):
            self.noise += self.pooling.shares[:, None] * (self.columns.noise - self.noise)

    def _pool(self, total: Floats) -> Floats:
        degrees = float(np.add.reduce(self.degrees))
        if degrees == 0 and total.any():
            raise ValueError(f"ddof={self.options.ddof} leaves no degrees of freedom: lower it")
        total *= 1 / (degrees or 1)
        return total

    def _screen(self, variances: Floats) -> Columns:
        if len(extreme := out_of_range(variances, self.means)):
            raise ValueError(
                f"the values of {self.name_columns(extreme)} are outside 1e-140 to 1e140 in size, "
                "where float64 cannot hold their squares: rescale them"
            )
        return screen_columns(variances.copy(), self.means)

    def name_columns(self, indices: Indices) -> str:
        names = listing(self.moments.schema.column(j) for j in indices)
        return f"column {names}" if len(indices) == 1 else f"columns {names}"

    def sample_sizes(self) -> tuple[Floats, Floats]:
        """Behind each covariance: the total weight, and the weight that counts as one row."""
        weights = np.maximum(self.pooling.mix(self.counts), TINY)
        rows = self.pooling.mix(np.minimum(self.squared_weights, self.counts)) / weights
        return weights, np.where(rows > 0, rows, weights)

    def scales(self) -> Floats:
        return self.columns.scales(diagonals(self.covariances), self.noise)

    def flat(self) -> Mask:
        """By covariance and column: no spread, although the column is used."""
        flat: Mask = (diagonals(self.covariances) <= self.noise) & self.columns.used
        return flat

    def factorise(self) -> Factors:
        factors = factorise(self.covariances, self.scales(), self.options.n_threads)
        if self.shared or not np.count_nonzero(factors.singular):
            return factors
        # Columns that only just escape being redundant must not make some class singular.
        borderline = factors.singular & (factors.least_shares > _NO_WORSE * RANK_TOLERANCE)
        if borderline.any():
            scale = self.columns.scales(self.within.diagonal(), self.columns.noise)
            pooled = factorise(self.within[None], scale[None])
            if not pooled.singular[0]:
                no_worse = factors.least_shares > _NO_WORSE * pooled.least_shares
                factors.singular[borderline & no_worse] = False
        return factors

    def is_singular(self, factors: Factors) -> bool:
        count = np.count_nonzero
        return bool(
            count(factors.singular)
            or count(self.columns.separating)
            or count(self.pooling.borrowers)
        )

    def drop_redundant(self) -> bool:
        """Returns whether any column was."""
        n_rows = self.moments.n_rows - self.moments.n_skipped
        weight = self.counts.sum()
        if self.squared_weights.sum() >= weight:  # the weights count rows, so those of 0 are none
            n_rows = min(n_rows, round(weight))
        self.columns = drop_redundant(self.columns, self._balanced_within(), self.means, n_rows)
        return len(self.columns.dependent) > 0

    def _balanced_within(self) -> Floats:
        """The pooled covariance, with any class that would hide the others scaled down."""
        if self.shared:
            return self.within
        sizes = diagonals(self.covariances) @ reciprocal(self.columns.variances)
        least = sizes[sizes > 0].min(initial=np.inf)
        if sizes.max() <= _OVERWHELMING * least:
            return self.within
        weights = self.degrees * (self.pooling.shares == 0) / np.maximum(sizes, _TAMED * least)
        if not weights @ sizes:
            return self.within
        return np.tensordot(weights / (weights @ sizes), self.covariances, 1)


def _clear(covariances: Floats, columns: Mask) -> None:
    """Replace rounding noise by zeros."""
    covariances[:, columns] = 0
    covariances[..., columns] = 0
