"""Directions along which the classes have next to no spread, and what they mean.

Such a direction is redundant if the class means agree along it, and decisive if they do not. All
is judged in the eigenbasis of the pooled correlations, which has no order of columns.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from gda._base.batch import agreed, alone
from gda._base.machine import check_memory
from gda._base.typing import Floats, Mask
from gda.estimation.columns import FLOOR
from gda.estimation.sample import Sample
from gda.gaussians import Columns, Covariances
from gda.gaussians.axes import Frame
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
    #: Gives (p, rank), orthonormal: all that is not redundant. None if nothing is, or can be.
    kept: Callable[[], Floats] | None = None
    #: In a batch, that gives way to this: (p, a few), all that is redundant.
    redundant: Callable[[], Floats] | None = None
    #: Whether a decisive direction has no spread at all.
    separates: bool = False
    #: Whether that is only because the distinct rows are fewer than the columns.
    lacks_rows: bool = False


def along_axes(covariance: Covariances, centres: Floats, units: Floats) -> tuple[Floats, Floats]:
    """The variances and centres of `Directions`, in other `units`."""
    frame = covariance.frame(centres * units[..., None, :], units)
    assert frame is not None
    return frame.variances, frame.centres


def find_directions(sample: Sample, thin: float) -> Directions:
    columns, rows = sample.columns, sample.rows[sample.present]
    p, units = len(columns.used), reciprocal(np.sqrt(columns.variances))
    centres = _centred(sample.present_means, units[..., None, :])
    is_live, nothing = columns.used & ~columns.separating, np.empty((p, 0))
    n_live = int(np.count_nonzero(is_live))
    apart = centres[..., columns.separating]  # each such column is an axis of its own

    def along(variances: Floats, centres: Floats) -> tuple[Floats, Floats]:
        if not apart.size:
            return variances, centres
        return np.r_[variances, np.zeros(apart.shape[1])], np.c_[centres, apart]

    check_memory(_COPIES * sample.pooled.nbytes, f"Finding the rank of {p:,} features", _WAY_OUT)
    centres[..., columns.separating] = 0
    if not n_live or (frame := sample.balanced.frame(centres, units * is_live)) is None:
        return Directions(*along(np.ones(n_live), centres[..., is_live]), n_live, nothing)
    variances, centres = frame.variances, frame.centres
    noise = 8 * _EPS * np.sqrt(p) * variances.max(axis=-1, keepdims=True) + 0 * variances
    rounding = columns.noise * units**2 * is_live
    if (is_rounded := rounding.max(axis=-1) > 1e-3 * noise[..., 0]).any():
        alone(is_rounded)
        noise += frame.means_of(rounding)
    is_null = agreed(variances <= np.maximum(n_live * noise, RANK_TOLERANCE))
    is_thin = is_null | agreed(variances < thin)
    rank, degrees = int(np.count_nonzero(~is_thin)), float(sample.row_degrees.sum())
    found = Directions(*along(variances, centres), rank, nothing)
    if rank == n_live:
        return found
    n_seen = int(np.count_nonzero(~is_null))
    n_null = n_live - n_seen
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
        return found._replace(separates=True, lacks_rows=True)

    # A gap along a thin direction is blurred by sampling, the more so for a class far along the
    # others, and by rounding.
    blur = np.sqrt(variances[..., is_thin] / max(degrees - rank, 1) + noise[..., is_thin])
    far = (np.square(centres[..., ~is_thin]) / variances[..., None, ~is_thin]).sum(axis=-1)
    sure = 1 / np.sqrt(max(degrees, 1) / rows + far)[..., None]
    gaps = centres[..., is_thin] / blur[..., None, :] * sure
    gaps -= sure * (sure.swapaxes(-1, -2) @ gaps) / (sure.swapaxes(-1, -2) @ sure)
    _, sizes, turns = np.linalg.svd(gaps, full_matrices=False)
    is_clear = sizes > np.sqrt([len(rows), n_live - rank]).sum() + _CLEARLY
    alone(is_clear.any(axis=-1))
    count = int(np.count_nonzero(is_clear))

    @cache
    def kept() -> Floats:
        mixtures = np.zeros((len(is_thin), rank + count))
        mixtures[~is_thin, range(rank)] = 1
        if count:
            mixtures[is_thin, rank:] = np.linalg.qr(turns[:count].T * blur[:, None])[0]
        return frame.as_columns(mixtures)

    found = found._replace(rank=rank + count, kept=kept if rank + count < n_live else None)
    if not count:
        return found._replace(redundant=cache(partial(frame.thinnest, n_live - rank)))
    decisive = np.linalg.qr(turns[:count].T / blur[:, None])[0]
    spreads = (variances * ~is_null)[is_thin] @ np.square(decisive)
    coordinates = np.zeros((len(variances), count))
    coordinates[is_thin] = decisive
    moves, vectors = centres[:, is_thin] @ decisive, frame.as_columns(coordinates)
    separates = bool((spreads <= RANK_TOLERANCE).any())
    # Few rows leave a sign however often they are counted: they separate the classes by accident,
    # and so in nearly every column that is not redundant.
    if separates and (n_null > 1 or n_live >= 10):
        left = without_redundant(sample, found)
        if _involves_most(_on_used(vectors, left, units)[~columns.separating[left.used]]):
            return found._replace(kept=None, separates=True, lacks_rows=True)
    found = found._replace(decisive=vectors, separates=separates)
    if degrees < 2 * rank:
        return found
    # The decisive directions take the place of the thin axes, each in a unit of its own.
    allowed = np.clip(
        np.maximum(spreads, FLOOR * moves.var(axis=0) * (spreads <= RANK_TOLERANCE)),
        10 * RANK_TOLERANCE,
        1,
    )
    variances, centres = along(
        np.r_[variances[~is_thin], spreads / allowed],
        np.c_[centres[:, ~is_thin], moves / np.sqrt(allowed)],
    )
    return found._replace(variances=variances, centres=centres, allowed=allowed)


def _on_used(vectors: Floats, columns: Columns, units: Floats) -> Floats:
    """The same combinations, with each dependent column written as those that it depends on."""
    parts = columns.dependence.T @ (vectors * units[:, None])[columns.dependent]
    rewritten: Floats = vectors[columns.used] + parts / units[columns.used, None]
    return rewritten


def _lacks_most(frame: Frame, is_null: Mask, is_live: Mask) -> bool:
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
    gaps: Floats = means - means.mean(axis=-2, keepdims=True)
    gaps *= units
    middle = np.abs(gaps, out=gaps).max(axis=-1).argmin(axis=-1)
    np.subtract(means, np.take_along_axis(means, middle[..., None, None], -2), out=gaps)
    gaps *= units
    return gaps


def _pivots(vectors: Floats) -> Mask:
    """Overwrites them. The rows that a pivoted QR factorisation would take, which has no batch."""
    is_pivot = np.zeros(vectors.shape[:-1], bool)
    for _ in range(vectors.shape[-1]):
        largest = np.square(vectors).sum(axis=-1).argmax(axis=-1)[..., None]
        np.put_along_axis(is_pivot, largest, True, -1)
        row = np.take_along_axis(vectors, largest[..., None], -2)
        vectors -= vectors @ row.swapaxes(-1, -2) * row / (row @ row.swapaxes(-1, -2))
    return is_pivot


def without_redundant(sample: Sample, directions: Directions) -> Columns:
    """Leave out a column for each direction that is not `kept`: those that weigh most in them.

    If those are the more, keep the columns that weigh most in the others. Of columns that weigh
    the same, the one furthest from 0 goes, as it is the most rounded.
    """
    from scipy.linalg import qr

    used = sample.columns.used.copy()
    if directions.kept is None:
        return Columns.of(used)
    deviations = np.sqrt(sample.columns.variances)
    offsets = np.abs(sample.present_means).max(axis=-2) * reciprocal(deviations)
    order = np.round(np.log(offsets + 1e-3), 11).argsort(kind="stable").argsort()
    bias = 1 + 1e-3 * order / len(used)
    if sample.is_batch:  # each model has its own columns, and no use for the slopes
        assert directions.redundant is not None
        return Columns.of(used)._replace(
            used=used & ~_pivots(directions.redundant() * bias[..., None])
        )
    kept, live = directions.kept(), np.flatnonzero(used & ~sample.columns.separating)
    bias, k = bias[live], kept.shape[1]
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
