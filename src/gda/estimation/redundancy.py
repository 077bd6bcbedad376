"""Columns that are linear functions of others, over all the data.

A combination of columns with no spread within the classes is one of two things: redundant if the
class means agree along it, separating if they do not. The total covariance is never factored,
because classes that lie far apart would make it look singular.

Everything here works on columns divided by their `scale`.
"""

from typing import NamedTuple

import numpy as np

from gda._base.typing import Floats, Indices
from gda.estimation.columns import FLOOR, Screening
from gda.gaussians.cholesky import RANK_TOLERANCE, Regression, reciprocal, regress

# What the rounding of its sums leaves uncertain in a variance of 1.
_SUMMING_NOISE = 1e-15
# A fainter part in a relation may be an error of rounding.
_FAINT = 1e-4


class _Relations(NamedTuple):
    """The `dependent` columns are `slopes @ basis`, and a constant."""

    dependent: Indices
    basis: Indices
    slopes: Floats
    #: How far each column of the basis is from the span of the others.
    distances: Floats
    #: The last so many of the basis add no spread within classes, only gaps between them.
    n_separating: int


def drop_redundant(columns: Screening, within: Floats, means: Floats, n_rows: int) -> Screening:
    """Of columns that depend on each other, leave out the last.

    Where the distinct rows are fewer than the columns, every column depends on the others by
    accident. Then only multiples of a single earlier column are left out.
    """
    spread_scale = columns.scales(within.diagonal(), columns.noise)
    scale = np.where(columns.separating, np.sqrt(columns.variances / FLOOR), spread_scale)
    regression = regress(within, scale)
    if regression is None:
        return columns
    inverse = reciprocal(scale)
    centres, noise = _centred(means, inverse), columns.noise * inverse * inverse
    relations = _relations(regression, centres, noise, n_rows)
    if not len(relations.dependent):
        return columns
    if not _accidental(relations, n_rows, len(means)):
        dependent, basis, slopes = _solve_for_last(relations)
    elif len(relations.basis) > 1:
        dependent, basis, slopes = _copies(within, columns, inverse, centres, noise)
    else:  # in two rows, any column is a multiple of any other
        return columns
    dependence = np.zeros((len(dependent), len(scale)))
    dependence[:, basis] = slopes * scale[dependent, None] * inverse[basis]
    return columns.without(dependent, dependence)


def _centred(means: Floats, inverse_scale: Floats) -> Floats:
    """The means, seen from one in their midst, so that a remote class costs the rest no digits."""
    distances = np.abs((means - np.median(means, axis=0)) * inverse_scale).max(axis=1)
    centres: Floats = (means - means[distances.argmin()]) * inverse_scale
    return centres


def _relations(regression: Regression, centres: Floats, noise: Floats, n_rows: int) -> _Relations:
    """Of the relations that hold within the classes, those that the means obey too."""
    from scipy.linalg import qr, solve_triangular

    basis, rest, slopes, residuals, whitener = regression
    gaps = centres[:, rest] - centres[:, basis] @ slopes.T
    # A gap is real if it exceeds the relation's own blur, which grows as it is extrapolated.
    noise = noise + _SUMMING_NOISE
    blur = np.sqrt(residuals + noise[rest] + np.square(slopes) @ noise[basis])
    leverage = np.abs(centres[:, basis] @ whitener.T).max(axis=1, initial=0) / np.sqrt(n_rows)
    reach = 1 + np.abs(centres).max(axis=1) + leverage
    triangle, order = qr(gaps / blur / reach[:, None], mode="r", pivoting=True, check_finite=False)
    sizes = np.abs(triangle.diagonal())
    count = int(np.count_nonzero(sizes > 2 * np.sqrt(len(centres))))
    apart, level = order[:count], order[count:]

    on_apart = np.empty((len(level), 0))
    if count:
        on_apart = solve_triangular(triangle[:count, :count], triangle[:count, count:]).T
        on_apart *= blur[level, None] / blur[apart]
    return _Relations(
        dependent=rest[level],
        basis=np.r_[basis, rest[apart]],
        slopes=np.c_[slopes[level] - on_apart @ slopes[apart], on_apart],
        distances=np.r_[1 / np.linalg.norm(whitener, axis=0), sizes[:count] * blur[apart]],
        n_separating=count,
    )


def _accidental(relations: _Relations, n_rows: int, n_classes: int) -> bool:
    """Whether the columns depend on each other merely because the distinct rows are few.

    Repeats hide their number, but few rows leave a sign: the classes are separated, and the
    relations that lean on this are many, or separate every class and involve nearly every column.
    """
    count, rank = relations.slopes.shape
    if n_rows <= min(count + rank, 1.25 * rank + 1):
        return True
    involved = np.abs(relations.slopes) > np.sqrt(RANK_TOLERANCE)
    leaning = involved[involved[:, rank - relations.n_separating :].any(axis=1)]
    is_wide = rank > 2 and bool((leaning.sum(axis=1) > 0.8 * rank).any())
    return len(leaning) > rank or (is_wide and relations.n_separating >= n_classes - 1)


def _solve_for_last(relations: _Relations) -> tuple[Indices, Indices, Floats]:
    """Exchange columns with the basis until each dependent one needs only earlier ones."""
    dependent, basis, slopes, distances, _ = relations
    for i in dependent.argsort():
        parts = np.abs(slopes[i]) * distances
        needed = np.where(parts > _FAINT, basis, -1)
        if needed.max(initial=-1) < dependent[i]:
            continue
        last = needed.argmax()
        solved = -slopes[i] / slopes[i, last]
        solved[last] = 1 / slopes[i, last]
        users = np.flatnonzero(np.abs(slopes[:, last]) > _SUMMING_NOISE)
        uses = slopes[users, last]
        slopes[:, last] = 0
        slopes[users] += uses[:, None] * solved
        slopes[i], distances[last] = solved, parts[last]
        dependent[i], basis[last] = basis[last], dependent[i]
    order = dependent.argsort()
    return dependent[order], basis, slopes[order]


def _copies(
    within: Floats, columns: Screening, inverse_scale: Floats, centres: Floats, noise: Floats
) -> tuple[Indices, Indices, Floats]:
    """The columns that are a multiple of an earlier one, those, and the slopes between them."""
    apart = columns.separating
    variances = np.where(
        apart, np.square(centres).sum(axis=0), within.diagonal() * inverse_scale * inverse_scale
    )
    blur = 2 * np.sqrt(RANK_TOLERANCE + noise) * (1 + np.abs(centres))
    # The share of a column's variance that may be rounding.
    slack = np.minimum((RANK_TOLERANCE + noise) * reciprocal(variances), 0.25)
    units = reciprocal(np.sqrt(variances))
    originals, found = columns.used.copy(), {}
    for j in np.flatnonzero(columns.used):
        if apart[j]:
            products = centres[:, j] @ centres[:, :j]
        else:
            products = within[j, :j] * inverse_scale[j] * inverse_scale[:j]
        parallel = np.square(products * units[:j] * units[j]) >= 1 - slack[:j] - slack[j]
        for source in np.flatnonzero(parallel & originals[:j] & (apart[:j] == apart[j])):
            slope = products[source] / variances[source]
            misses = np.abs(centres[:, j] - slope * centres[:, source])
            if (misses <= blur[:, j] + abs(slope) * blur[:, source]).all():
                originals[j], found[j] = False, (source, slope)
                break
    sources, places = np.unique([source for source, _ in found.values()], return_inverse=True)
    slopes = np.zeros((len(found), len(sources)))
    slopes[np.arange(len(found)), places] = [slope for _, slope in found.values()]
    return np.array(list(found), dtype=np.intp), sources.astype(np.intp), slopes
