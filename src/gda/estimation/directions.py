"""Directions along which the classes have next to no spread, and what they mean.

Such a direction is redundant if the class means agree along it, and decisive if they do not. All
is judged in the eigenbasis of the pooled correlations, which has no order of columns.
"""

from typing import NamedTuple

import numpy as np

from gda._base.machine import check_memory
from gda._base.typing import Floats
from gda.estimation.columns import FLOOR
from gda.estimation.sample import Sample
from gda.gaussians import Columns
from gda.gaussians.cholesky import RANK_TOLERANCE, reciprocal

#: A smaller variance on the correlation scale is thin: MASS and scikit-learn cut there too.
THIN = 1e-8
# In standard errors: how far beyond chance the classes must differ along a thin direction.
_CLEARLY = 3.5
_EPS = float(np.finfo(np.float64).eps)
# Of the pooled covariance, with those that the fit already holds.
_COPIES = 7


class Directions(NamedTuple):
    """In units of the pooled deviations. Vectors are columns, over all p features."""

    #: Along the axes: the pooled variances, and the means of the classes that have rows.
    variances: Floats
    centres: Floats
    #: The axes that are not thin.
    rank: int
    #: (p, m): the thin directions along which the classes agree.
    redundant: Floats
    #: (p, s), orthonormal: those along which they differ.
    decisive: Floats
    #: The variance to allow each of those; empty if the rows are too few to believe them.
    allowed: Floats
    #: Whether one of them has no spread at all.
    separates: bool = False
    #: Whether that is only because the distinct rows are fewer than the columns.
    lacks_rows: bool = False


def find_directions(sample: Sample, thin: float) -> Directions:
    columns, rows = sample.columns, sample.rows[sample.present]
    p, units = len(columns.used), reciprocal(np.sqrt(columns.variances))
    centres = _centred(sample.means[sample.present], units)
    live, nothing = np.flatnonzero(columns.used & ~columns.separating), np.empty((p, 0))
    apart = centres[:, columns.separating]  # each such column is an axis of its own

    def along(variances: Floats, centres: Floats) -> tuple[Floats, Floats]:
        return np.r_[variances, np.zeros(apart.shape[1])], np.c_[centres, apart]

    if sample.pooled.fits_columns_apart or not len(live):
        unit_axes = along(np.ones(len(live)), centres[:, live])
        return Directions(*unit_axes, len(live), nothing, nothing, np.empty(0))
    check_memory(_COPIES * 8 * p * p, f"Finding the rank of {p:,} features", "Use NaiveBayes.")
    correlations = sample.balanced.select(live).matrix(0) * units[live] * units[live, None]
    variances, axes = np.linalg.eigh(correlations)
    noise = 8 * _EPS * np.sqrt(p) * variances[-1] + (columns.noise * units**2)[live] @ axes**2
    variances, centres = np.maximum(variances, 0), centres[:, live] @ axes
    is_null = variances <= np.maximum(len(live) * noise, RANK_TOLERANCE)
    is_thin = is_null | (variances < thin)
    rank, degrees = int(np.count_nonzero(~is_thin)), float(sample.row_degrees.sum())
    if rank == len(live):
        return Directions(*along(variances, centres), rank, nothing, nothing, np.empty(0))

    # A gap along a thin direction is blurred by sampling, the more so for a class far along the
    # others, and by rounding.
    blur = np.sqrt(variances[is_thin] / max(degrees - rank, 1) + noise[is_thin])
    far = np.square(centres[:, ~is_thin]) @ (1 / variances[~is_thin])
    sure = 1 / np.sqrt(max(degrees, 1) / rows + far)
    gaps = centres[:, is_thin] / blur * sure[:, None]
    gaps -= np.outer(sure, sure @ gaps) / (sure @ sure)
    _, sizes, turns = np.linalg.svd(gaps, full_matrices=len(gaps) < len(blur))
    count = int(np.count_nonzero(sizes > np.sqrt(gaps.shape).sum() + _CLEARLY))
    decisive, redundant = (
        np.linalg.qr(each.T / blur[:, None])[0] for each in np.split(turns, [count])
    )

    def as_columns(mixtures: Floats) -> Floats:
        vectors = np.zeros((p, mixtures.shape[1]))
        vectors[live] = axes[:, is_thin] @ mixtures
        return vectors

    spreads = (variances * ~is_null)[is_thin] @ np.square(decisive)
    moves, vectors = centres[:, is_thin] @ decisive, as_columns(decisive)
    separates, n_null = bool((spreads <= RANK_TOLERANCE).any()), int(np.count_nonzero(is_null))
    n_seen, redundant = len(live) - n_null, as_columns(redundant)
    lacks_rows = bool(n_null and n_seen >= degrees - 1e-6)
    # Few rows leave a sign however often they are counted: they separate the classes by accident,
    # and so in nearly every column that is not redundant.
    if separates and not lacks_rows and (n_null > 1 or len(live) >= 10):
        kept = without_redundant(sample, redundant)
        lacks_rows = _involves_most(_on_used(vectors, kept, units)[kept.used & ~columns.separating])
    # One row under two labels hides that sign. A rank this near the count is not believed anyway.
    is_deficient = n_null >= max(n_seen / 4, 10) and _involves_most(axes[:, is_null])
    lacks_rows |= is_deficient and degrees <= 3 * rank
    if lacks_rows or degrees < 2 * rank or not count:
        thin_ones = redundant, vectors, np.empty(0)
        signs = separates or lacks_rows, lacks_rows
        return Directions(*along(variances, centres), rank + count, *thin_ones, *signs)
    # The decisive directions take the place of the thin axes, each in a unit of its own.
    allowed = np.clip(
        np.maximum(spreads, FLOOR * moves.var(axis=0) * (spreads <= RANK_TOLERANCE)),
        10 * RANK_TOLERANCE,
        1,
    )
    axes_found = along(
        np.r_[variances[~is_thin], spreads / allowed, np.zeros(len(blur) - count)],
        np.c_[
            centres[:, ~is_thin], moves / np.sqrt(allowed), np.zeros((len(rows), len(blur) - count))
        ],
    )
    return Directions(*axes_found, rank + count, redundant, vectors, allowed, separates)


def _on_used(vectors: Floats, columns: Columns, units: Floats) -> Floats:
    """The same combinations, with each dependent column written as those that it depends on."""
    slopes = columns.dependence * units[columns.dependent, None] * reciprocal(units)
    rewritten: Floats = vectors + slopes.T @ vectors[columns.dependent]
    return rewritten


def _involves_most(vectors: Floats) -> bool:
    """Whether most columns have a part in these directions."""
    parts = np.square(vectors).sum(axis=1)
    return bool(np.mean(parts > 1e-10 / len(parts)) > 0.8)


def _centred(means: Floats, units: Floats) -> Floats:
    """The means, seen from one in their midst, so that a remote class costs the rest no digits."""
    distances = np.abs((means - np.median(means, axis=0)) * units).max(axis=1)
    centres: Floats = (means - means[distances.argmin()]) * units
    return centres


def without_redundant(sample: Sample, redundant: Floats) -> Columns:
    """Leave out a column for each redundant direction: those that weigh most in them.

    Of columns that weigh the same, the one furthest from 0 goes, as it is the most rounded.
    """
    from scipy.linalg import qr

    used, m = sample.columns.used.copy(), redundant.shape[1]
    if not m:
        return Columns.of(used)
    deviations = np.sqrt(sample.columns.variances)
    offsets = np.abs(sample.means[sample.present]).max(axis=0) * reciprocal(deviations)
    order = np.round(np.log(offsets + 1e-3), 11).argsort(kind="stable").argsort()
    _, pivots = qr(redundant.T * (1 + 1e-3 * order / len(order)), mode="r", pivoting=True)
    dependent = np.sort(pivots[:m]).astype(np.intp)
    used[dependent] = False
    slopes = -np.linalg.solve(redundant[dependent].T, redundant.T) * used
    return Columns(used, dependent, slopes * deviations[dependent, None] * reciprocal(deviations))
