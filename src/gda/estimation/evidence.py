"""How far the rows bear out the textbook's covariances."""

from typing import NamedTuple

import numpy as np

from gda import _core
from gda._base.batch import agreed, alone
from gda._base.typing import Floats
from gda.estimation.columns import NEGLIGIBLE
from gda.estimation.directions import Directions
from gda.estimation.sample import Sample
from gda.gaussians.cholesky import RANK_TOLERANCE, reciprocal

# The most rows over which the help fades, and the least help that is worth giving.
_FADING_ROWS, _LEAST_HELP = 40, 1e-3


def rows_behind(sample: Sample) -> Floats:
    """By covariance: the degrees of freedom, in rows, of one that is as certain."""
    degrees, shares = sample.row_degrees, sample.pooling.shares
    own, others = degrees[: len(shares)], degrees.sum() - degrees[: len(shares)]
    behind: Floats = np.square(own + shares * others) / (own + shares**2 * others + NEGLIGIBLE)
    return behind


def rows_for_a_shape(rank: int) -> int:
    """The fewest that show how so many columns go together in one class."""
    return 3 * rank + 7


def plenty_of_rows(sample: Sample, rank: int) -> float:
    """The degrees of freedom from which a covariance of this rank needs no help."""
    if sample.pooled.fits_columns_apart:
        return min(3 * (rank - 1), 30)
    if sample.own_variances is None or sample.options.pooling == 1:
        return (rank - 1) * min(max(rank / 5, 3), 20)
    return max((rank - 1) * rank / 5, rows_for_a_shape(rank)) * (rank > 1)


def shortage(sample: Sample, rank: int) -> float:
    """How much help so many directions need: 1 with few rows, fading to 0 with plenty."""
    plenty = plenty_of_rows(sample, rank)
    if min(sample.rows.tolist()) > plenty + 1:
        return 0.0
    rows = min(rows_behind(sample).tolist()) + 1e-9
    # Squared, since the last of the help does the most good.
    share = min(max(plenty - rows, 0) / max(min(plenty / 2, _FADING_ROWS), NEGLIGIBLE), 1) ** 2
    return share if share > _LEAST_HELP else 0.0


def spare_rows(sample: Sample, rank: int) -> float:
    """How many rows any class could lose before the sample needs help."""
    if rank < 2:
        return np.inf
    spare = float(rows_behind(sample).min() - plenty_of_rows(sample, rank)) + 1e-9
    # A rare value may be on the verge of counting as such.
    return -1.0 if weak_spreads(sample, margin=1.1) and not sample.options.pooling else spare


class WeakSpreads(NamedTuple):
    """By class and column."""

    #: From 0 to 1: how far the variance rests on a few rows, or on none.
    weakness: Floats
    #: The variance to take instead.
    variances: Floats


def weak_spreads(sample: Sample, margin: float = 1) -> WeakSpreads | None:
    """Find the columns that are constant in a class, or have one value in all but a few rows.

    As if it were Gaussian, such a column would favour the class that has the fewest of those
    rows, in every row, and by more than all the other columns together. With a `margin`, so
    many times as many rows still count as few.
    """
    if sample.own_variances is None:
        return None
    spreads, means, noise = map(np.ascontiguousarray, (sample.spreads, sample.means, sample.noise))
    weakness = _core.weakness(sample.rows, means, spreads, noise, margin)
    if weakness is None:
        return None
    # A rate on the very edge of being rare must not fall to either side by its rounding.
    weakness *= ~sample.borrowers[:, None] & sample.columns.used & (weakness > 1e-9)
    if not (is_weak := weakness.max(axis=(-2, -1)) > _LEAST_HELP).any():
        return None
    alone(is_weak)
    # The variance where there is any, though no more than in a class that has the rows to show it.
    has_spread = spreads > sample.noise
    masses = sample.rows[:, None] * (spreads * has_spread * reciprocal(sample.columns.variances))
    masses *= reciprocal(masses.sum(axis=0))
    level = spreads.min(axis=0, where=has_spread & (weakness == 0), initial=np.inf)
    level = np.minimum(level, (masses * spreads).sum(axis=0))
    # A column that is common there, and absent here, does tell.
    away = np.square((means - (masses * means).sum(axis=0)) * (weakness > 0))
    return WeakSpreads(weakness, level * np.maximum(level * reciprocal(level + away), 0.5))


def distinct_rows(sample: Sample, directions: Directions, weak: WeakSpreads | None) -> Floats:
    """By class: its rows, or as few as the rank shows that it has, however they were counted."""
    rows, rank = sample.rows, np.count_nonzero(agreed(directions.variances > RANK_TOLERANCE))
    if directions.lacks_rows:
        rows = np.maximum(rows * (rank + sample.present.sum()) / rows.sum(), sample.present)
    if sample.own_variances is not None and not sample.options.pooling:
        scales = sample.scales(sample.columns.used) * ~sample.borrowers[:, None]
        ranks = agreed(sample.covariances.ranks(scales))
        explained = 0 if weak is None else np.count_nonzero(weak.weakness, axis=1)
        is_short = directions.rank - ranks - explained >= max(2, rank / 10)
        is_short |= directions.lacks_rows
        rows = np.where(is_short & ~sample.borrowers, ranks + 1, rows)
    distinct: Floats = np.minimum(rows, sample.rows)
    return distinct
