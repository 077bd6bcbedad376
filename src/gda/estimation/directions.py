"""Directions along which the classes have next to no spread, and what they mean.

Such a direction is redundant if the class means agree along it, and decisive if they do not. All
is judged in the eigenbasis of the pooled correlations, which has no order of columns.
"""

from typing import NamedTuple

import numpy as np

from gda._base.machine import check_memory
from gda._base.typing import Floats, Mask
from gda.estimation.columns import FLOOR
from gda.estimation.sample import Sample
from gda.gaussians import Columns, Covariances
from gda.gaussians.axes import Axes
from gda.gaussians.cholesky import RANK_TOLERANCE, reciprocal

#: A smaller variance on the correlation scale is thin: MASS and scikit-learn cut there too.
THIN = 1e-8
# In standard errors: how far beyond chance the classes must differ along a thin direction.
_CLEARLY = 3.5
_EPS = float(np.finfo(np.float64).eps)
# Of the pooled covariance, with those that the fit already holds.
_COPIES = 7
_WAY_OUT = "Use NaiveBayes."


class Directions(NamedTuple):
    """In units of the pooled deviations. Vectors are columns, over all p features."""

    #: Along the axes: the pooled variances, and the means of the classes that have rows. Axes
    #: on which both are 0 may be left out.
    variances: Floats
    centres: Floats
    #: The axes that are not thin.
    rank: int
    #: (p, s), orthonormal: the thin directions along which the classes differ.
    decisive: Floats
    #: The variance to allow each of those; empty if the rows are too few to believe them.
    allowed: Floats = np.empty(0)
    #: (p, rank), orthonormal: all that is not redundant. None if nothing is, or nothing can be.
    kept: Floats | None = None
    #: Whether a decisive direction has no spread at all.
    separates: bool = False
    #: Whether that is only because the distinct rows are fewer than the columns.
    lacks_rows: bool = False


class _Frame:
    """Axes that span the pooled correlations and the classes' centres, among `n_columns`."""

    def __init__(self, axes: Axes, centres: Floats, n_columns: int) -> None:
        self._axes, self.centres = [axes], axes.project(centres)
        self.variances = np.maximum(axes.variances, 0)
        if len(self.variances) < n_columns:
            further, coordinates = axes.off_axes(centres, self.centres)
            self._axes.append(further)
            self.centres = np.c_[self.centres, coordinates]
            self.variances = np.r_[self.variances, np.zeros(coordinates.shape[1])]

    def as_columns(self, mixtures: Floats) -> Floats:
        """Of columns of coordinates."""
        parts = np.split(mixtures.T, [len(self._axes[0].variances)], axis=1)
        first, *further = (axes.lift(part) for axes, part in zip(self._axes, parts, strict=False))
        vectors: Floats = sum(further, first).T
        return vectors

    def means_of(self, by_column: Floats) -> Floats:
        return np.concatenate([axes.means_of(by_column) for axes in self._axes])


def along_axes(covariance: Covariances, centres: Floats, units: Floats) -> tuple[Floats, Floats]:
    """The variances and centres of `Directions`, in other `units`."""
    axes = covariance.axes(0, units)
    assert axes is not None
    frame = _Frame(axes, centres * units, int(np.count_nonzero(units)))
    return frame.variances, frame.centres


def find_directions(sample: Sample, thin: float) -> Directions:
    columns, rows = sample.columns, sample.rows[sample.present]
    p, units = len(columns.used), reciprocal(np.sqrt(columns.variances))
    centres = _centred(sample.means[sample.present], units)
    is_live, nothing = columns.used & ~columns.separating, np.empty((p, 0))
    n_live = int(np.count_nonzero(is_live))
    apart = centres[:, columns.separating]  # each such column is an axis of its own

    def along(variances: Floats, centres: Floats) -> tuple[Floats, Floats]:
        return np.r_[variances, np.zeros(apart.shape[1])], np.c_[centres, apart]

    check_memory(_COPIES * sample.pooled.nbytes, f"Finding the rank of {p:,} features", _WAY_OUT)
    if not n_live or (axes := sample.balanced.axes(0, units * is_live)) is None:
        return Directions(*along(np.ones(n_live), centres[:, is_live]), n_live, nothing)
    centres[:, columns.separating] = 0
    frame = _Frame(axes, centres, n_live)
    variances, centres = frame.variances, frame.centres
    noise = np.full(len(variances), 8 * _EPS * np.sqrt(p) * variances.max())
    if (rounding := columns.noise * units**2 * is_live).max() > 1e-3 * noise[0]:
        noise += frame.means_of(rounding)
    is_null = variances <= np.maximum(n_live * noise, RANK_TOLERANCE)
    is_thin = is_null | (variances < thin)
    rank, degrees = int(np.count_nonzero(~is_thin)), float(sample.row_degrees.sum())
    if rank == n_live:
        return Directions(*along(variances, centres), rank, nothing)

    # A gap along a thin direction is blurred by sampling, the more so for a class far along the
    # others, and by rounding.
    blur = np.sqrt(variances[is_thin] / max(degrees - rank, 1) + noise[is_thin])
    far = np.square(centres[:, ~is_thin]) @ (1 / variances[~is_thin])
    sure = 1 / np.sqrt(max(degrees, 1) / rows + far)
    gaps = centres[:, is_thin] / blur * sure[:, None]
    gaps -= np.outer(sure, sure @ gaps) / (sure @ sure)
    _, sizes, turns = np.linalg.svd(gaps, full_matrices=False)
    count = int(np.count_nonzero(sizes > np.sqrt([len(gaps), n_live - rank]).sum() + _CLEARLY))
    n_seen = int(np.count_nonzero(~is_null))
    n_null, few_rows = (
        n_live - n_seen,
        Directions(*along(variances, centres), rank + count, nothing),
    )
    # A rank this near the count of rows is not believed, even if one row under two labels has
    # hidden every other sign.
    if n_null and (
        n_seen >= degrees - 1e-6
        or (
            degrees <= 3 * rank
            and n_null >= max(n_seen / 4, 10)
            and _lacks_most(frame, is_null, is_live)
        )
    ):
        return few_rows._replace(separates=True, lacks_rows=True)

    def as_columns(mixtures: Floats) -> Floats:
        coordinates = np.zeros((len(variances), mixtures.shape[1]))
        coordinates[is_thin] = mixtures
        return frame.as_columns(coordinates)

    decisive = np.linalg.qr(turns[:count].T / blur[:, None])[0]
    spreads = (variances * ~is_null)[is_thin] @ np.square(decisive)
    moves, vectors = centres[:, is_thin] @ decisive, as_columns(decisive)
    separates, kept = bool((spreads <= RANK_TOLERANCE).any()), None
    if rank + count < n_live:
        mixtures = np.zeros((len(variances), rank + count))
        mixtures[~is_thin, range(rank)] = 1
        mixtures[is_thin, rank:] = np.linalg.qr(turns[:count].T * blur[:, None])[0]
        kept = frame.as_columns(mixtures)
    # Few rows leave a sign however often they are counted: they separate the classes by accident,
    # and so in nearly every column that is not redundant.
    if separates and (n_null > 1 or n_live >= 10):
        left = without_redundant(sample, kept)
        if _involves_most(_on_used(vectors, left, units)[~columns.separating[left.used]]):
            return few_rows._replace(separates=True, lacks_rows=True)
    if degrees < 2 * rank or not count:
        return few_rows._replace(decisive=vectors, kept=kept, separates=separates)
    # The decisive directions take the place of the thin axes, each in a unit of its own.
    allowed = np.clip(
        np.maximum(spreads, FLOOR * moves.var(axis=0) * (spreads <= RANK_TOLERANCE)),
        10 * RANK_TOLERANCE,
        1,
    )
    axes_found = along(
        np.r_[variances[~is_thin], spreads / allowed],
        np.c_[centres[:, ~is_thin], moves / np.sqrt(allowed)],
    )
    return Directions(*axes_found, rank + count, vectors, allowed, kept, separates)


def _on_used(vectors: Floats, columns: Columns, units: Floats) -> Floats:
    """The same combinations, with each dependent column written as those that it depends on."""
    parts = columns.dependence.T @ (vectors * units[:, None])[columns.dependent]
    rewritten: Floats = vectors[columns.used] + parts / units[columns.used, None]
    return rewritten


def _lacks_most(frame: _Frame, is_null: Mask, is_live: Mask) -> bool:
    """Whether most columns have a part in the directions that have no spread."""
    if np.count_nonzero(~is_null) < 0.1 * np.count_nonzero(is_live):
        return True  # each of the others can hold one column at most
    seen = frame.as_columns(np.eye(len(is_null))[:, ~is_null])[is_live]
    return bool(np.mean(1 - np.square(seen).sum(axis=1) > 1e-10) > 0.8)


def _involves_most(vectors: Floats) -> bool:
    """Whether most columns have a part in these directions."""
    parts = np.square(vectors).sum(axis=1)
    return bool(np.mean(parts > 1e-10 / len(parts)) > 0.8)


def _centred(means: Floats, units: Floats) -> Floats:
    """The means, seen from one in their midst, so that a remote class costs the rest no digits."""
    gaps: Floats = means - means.mean(axis=0)
    gaps *= units
    np.subtract(means, means[np.abs(gaps, out=gaps).max(axis=1).argmin()], out=gaps)
    gaps *= units
    return gaps


def without_redundant(sample: Sample, kept: Floats | None) -> Columns:
    """Leave out a column for each direction that is not `kept`: those that weigh most in them.

    If those are the more, keep the columns that weigh most in the others. Of columns that weigh
    the same, the one furthest from 0 goes, as it is the most rounded.
    """
    from scipy.linalg import qr

    used = sample.columns.used.copy()
    if kept is None:
        return Columns.of(used)
    live, k = np.flatnonzero(used & ~sample.columns.separating), kept.shape[1]
    deviations = np.sqrt(sample.columns.variances)
    offsets = np.abs(sample.means[sample.present]).max(axis=0) * reciprocal(deviations)
    order = np.round(np.log(offsets + 1e-3), 11).argsort(kind="stable").argsort()
    bias = 1 + 1e-3 * order[live] / len(order)
    if len(live) - k <= k:
        redundant = qr(kept[live])[0][:, k:]
        pivots = qr(redundant.T * bias, mode="r", pivoting=True)[1]
        gone, stay = np.sort(pivots[: len(live) - k]), np.sort(pivots[len(live) - k :])
        slopes = -np.linalg.solve(redundant[gone].T, redundant[stay].T)
    else:
        pivots = qr(kept[live].T / bias, overwrite_a=True, mode="raw", pivoting=True)[-1]
        stay, gone = np.sort(pivots[:k]), np.sort(pivots[k:])
        slopes = kept[live[gone]] @ np.linalg.inv(kept[live[stay]])
    dependent, used[live[gone]] = live[gone], False
    slopes *= deviations[dependent, None]
    slopes /= deviations[live[stay]]
    if np.count_nonzero(used) > k:  # the separating columns have no part
        slopes, on_live = np.zeros((len(gone), np.count_nonzero(used))), slopes
        slopes[:, ~sample.columns.separating[used]] = on_live
    return Columns(used, dependent, slopes)
