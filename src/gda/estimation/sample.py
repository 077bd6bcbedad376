"""The covariances that the textbook gives, which may be singular."""

import math

import numpy as np

from gda._base.batch import agreed, alone
from gda._base.locks import cached_property
from gda._base.typing import Floats, Indices, Mask
from gda._core import count_nonzero, rank_scale, rounding_noise
from gda.errors import listing
from gda.estimation.columns import FLOOR, screen_columns, underflowing
from gda.estimation.pooling import POOLED, Pooling
from gda.estimation.result import Estimate, Support
from gda.gaussians import Calibration, Columns, Covariances
from gda.gaussians.cholesky import RANK_TOLERANCE, reciprocal
from gda.moments.statistics import Statistics, degrees_of_freedom
from gda.options import Options

# Far below any real spread of a class, as a share of the pooled one; keeps whiteners finite.
_THINNEST = 1e-80
# More rows than this are no surer, and their square would overflow.
_ENDLESS = 1e30
# A class whose variances are over this many times the usual ones would hide the others.
_OVERWHELMING = 1e4


class Sample:
    """The covariances after any `pooling`, and the rows behind them. Uses up the scatter.

    In a batch, the models share their counts and masks, and have their own means and variances.
    """

    #: Of all the classes. If there is only one covariance, it is `covariances` itself.
    pooled: Covariances
    #: Whoever finishes the estimate may overwrite them.
    covariances: Covariances
    #: By covariance: it has no scatter of its own, and so is the pooled one.
    borrowers: Mask = np.zeros(1, dtype=bool)
    #: By class and column, before any pooling; None if there is only one covariance.
    own_variances: Floats | None = None
    #: By covariance and column: the variance that counts as none.
    noise: Floats
    pooling: Pooling = POOLED
    _seen_spreads: Floats | None = None

    def __init__(self, statistics: Statistics, options: Options, priors: Floats) -> None:
        self.options, self.priors, self.present = options, priors, statistics.counts > 0
        counts = statistics.counts.tolist()
        self._lacks_a_class = min(counts) == 0
        if counts == statistics.squared_weights.tolist() and min(counts) > options.ddof:
            self.degrees, rows = statistics.counts - options.ddof, statistics.counts  # no weights
        else:
            self.degrees, rows = statistics.degrees(options.ddof), statistics.rows
        #: By class, whatever their weights' unit.
        self.rows = np.minimum(rows, _ENDLESS)
        if statistics.observed is not None:
            self._seen_spreads = statistics.scatter.variances * reciprocal(statistics.observed[0])
            statistics = _as_if_complete(statistics, self.degrees, options)
        self.statistics, self.means = statistics, statistics.means
        scatter = options.structure.from_scatter(statistics.scatter)
        if not isinstance(options.shrinkage_target, str) and options.shrinkage != 0:
            scatter = scatter.in_full()  # as the target is
        total = math.fsum(self.degrees.tolist())
        if total == 0 and options.ddof > 1 and scatter.variances.any():
            raise ValueError(f"ddof={options.ddof} leaves no degrees of freedom: lower it")
        self.covariances = self.pooled = scatter.total().scale(1 / total if total else 0)
        self._screen(self.pooled.variances[..., 0, :].copy(order="K"))
        self.noise = self.columns.noise[..., None, :]
        if scatter is not self.pooled:
            self._by_class(scatter)
        if count_nonzero(separating := self.columns.separating):
            self.pooled.clear(separating)
            self.covariances.clear(separating)

    @property
    def is_batch(self) -> bool:
        return self.means.ndim > 2

    @property
    def present_means(self) -> Floats:
        return self.means[..., self.present, :] if self._lacks_a_class else self.means

    def _screen(self, variances: Floats) -> None:
        means = self.present_means
        if count_nonzero(variances < 1e-270) and (tiny := underflowing(variances, means)).any():
            alone(tiny.any(axis=-1))
            if self.options.half_life is None or tiny.all():
                raise ValueError(
                    f"the values of {self.name_columns(np.flatnonzero(tiny))} are outside 1e-140 "
                    "to 1e140 in size, where float64 cannot hold their squares: rescale them"
                )
            variances, means = variances * ~tiny, means * ~tiny  # long quiet, and so forgotten
        self.columns = screen_columns(variances, means)

    def _by_class(self, scatter: Covariances) -> None:
        columns, degrees, share = self.columns, self.degrees, self.options.pooling
        self.noise = rounding_noise(self.means) + _THINNEST * columns.variances[..., None, :]
        self.own_variances = scatter.variances * reciprocal(degrees)[:, None]
        has_spread = agreed((self.own_variances > self.noise) @ columns.used)
        if not share and count_nonzero(has_spread) == len(degrees):  # each stands alone
            self.borrowers, self.pooling = ~has_spread, Pooling(np.zeros(len(degrees)))
            self.covariances = scatter.scale(1 / degrees)
            return
        lacks_spread = ~has_spread & columns.used.any()
        self.borrowers = lacks_spread & (share == 0) | ~self.present
        self.pooling = Pooling(np.where(self.borrowers, 1.0, share))
        self.covariances = self.pooling.covariances(scatter, degrees, self.pooled)

    def name_columns(self, indices: Indices) -> str:
        names = listing(self.statistics.schema.column(j) for j in indices)
        return f"column {names}" if len(indices) == 1 else f"columns {names}"

    @property
    def class_variances(self) -> Floats:
        """`own_variances`, for a single class too."""
        return self.pooled.variances if self.own_variances is None else self.own_variances

    @property
    def spreads(self) -> Floats:
        """`class_variances` of the values as they were seen, with no degree of freedom taken."""
        shares = self.degrees / (self.statistics.counts + 1e-300)
        spreads = self.class_variances * shares[:, None]
        if self._seen_spreads is None:
            return spreads
        return np.where(self._seen_spreads > 0, self._seen_spreads, spreads)

    @property
    def row_degrees(self) -> Floats:
        """By class: its degrees of freedom, in rows."""
        degrees: Floats = np.maximum(self.rows - 1, 0)
        return degrees

    @property
    def is_defective(self) -> bool:
        """Whether there is no textbook estimate, whatever a factorisation would say."""
        is_borrowed = count_nonzero(self.borrowers) and count_nonzero(self.borrowers & self.present)
        return bool(is_borrowed or count_nonzero(self.columns.separating))

    def scales(self, used: Mask) -> Floats:
        """Units in which the rank tolerance covers rounding too; 0 for the columns left out.

        A sum of many columns is rounded many times, which is allowed for while it stays small.
        """
        variances, noise = self.covariances.variances, self.noise
        if self.pooling is not POOLED and count_nonzero(shares := self.pooling.shares):
            noise = noise + shares[:, None] * (self.columns.noise[..., None, :] - noise)
        scales = rank_scale(variances, noise, float(used.shape[-1]), FLOOR, RANK_TOLERANCE)
        return scales if count_nonzero(used) == used.size else scales * used[..., None, :]

    @cached_property
    def balanced(self) -> Covariances:
        """The pooled covariance, with less weight on any class that would hide the others."""
        if self.own_variances is None or self.options.pooling:
            return self.pooled
        units = reciprocal(self.columns.variances)
        sizes = np.einsum("...kj,...j->...k", self.own_variances, units)
        is_uneven = sizes.max(axis=-1) > _OVERWHELMING * sizes.min(
            axis=-1, where=sizes > 0, initial=np.inf
        )
        if not is_uneven.any():
            return self.pooled
        alone(is_uneven)
        most = _OVERWHELMING * np.quantile(sizes[sizes > 0], 0.5, method="lower")
        if sizes.max() <= most:
            return self.pooled
        weights = self.degrees * most / np.maximum(sizes, most)
        return self.covariances.total(
            weights * (self.degrees @ sizes) / (weights @ sizes) / self.degrees.sum()
        )

    def estimate(
        self,
        covariances: Covariances,
        columns: Columns,
        shrinkage: Floats,
        own: Floats,
        calibration: Calibration | None = None,
    ) -> Estimate:
        """`own` is the weight that each of `covariances` gives to its `Sample.covariances`."""
        means = self.means
        if self._lacks_a_class:
            means = np.where(self.present[:, None], means, (self.priors @ means)[..., None, :])
        gaussians = covariances.gaussians(means, self.priors, self.present, columns, calibration)
        if self.pooling is not POOLED and count_nonzero(self.pooling.shares):
            own = own * self.degrees * reciprocal(self.pooling.mix(self.degrees))
        return Estimate(gaussians, shrinkage, self.columns.separating, Support(self.rows, own))


def trust_in(seen: Floats, rows: Floats, plenty: float) -> Floats:
    """From 0 to 1: how far the values `seen` in a column can speak for all of these rows."""
    trust: Floats = np.minimum(seen * reciprocal(np.minimum(rows / 2, plenty))[:, None], 1)
    return trust


def _as_if_complete(statistics: Statistics, degrees: Floats, options: Options) -> Statistics:
    """The same variances, as the scatter that all of a class's rows would have.

    A class with no value in a column takes the spread of all the others, which favours none.
    """
    assert statistics.observed is not None
    weights, means, scatter = statistics.observed[0], statistics.means, statistics.scatter.variances
    seen, totals = (
        degrees_of_freedom(*statistics.observed, options.ddof),
        reciprocal(weights.sum(axis=0)),
    )
    origin = means[weights.argmax(axis=0), np.arange(means.shape[1])]
    centre = origin + (weights * (means - origin)).sum(axis=0) * totals
    within = scatter.sum(axis=0) * reciprocal(seen.sum(axis=0))
    between = (weights * np.square((means - centre) * (weights > 0))).sum(axis=0) * totals
    variances = np.where(seen > 0, scatter * reciprocal(seen), within + between * (weights == 0))
    if options.shrinkage != 0:
        seen_rows = weights * reciprocal(statistics.row_weights)[:, None]
        doubt = (1 - trust_in(seen_rows, statistics.rows, 15)) * (weights > 0)
        variances += doubt * (within - variances)
    scatter[:] = variances * degrees[:, None]
    return statistics._replace(means=np.where(weights > 0, means, centre), observed=None)
