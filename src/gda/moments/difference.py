"""The sums without some of their rows.

What is left has the rounding error of the largest sums that it was ever part of: its `peaks`. So
each variance is judged against those. One that has lost over half its digits is refused, unless
something else shows it to be exactly 0, as when a column is constant in the rows that stay.
"""

from itertools import pairwise
from typing import NamedTuple, NoReturn

import numpy as np

from gda._base.typing import Floats, Mask
from gda.errors import listing
from gda.gaussians import Covariances
from gda.gaussians.cholesky import reciprocal
from gda.gaussians.terms import Rows
from gda.moments.arrays import SumsArrays
from gda.moments.class_sums import ClassSums

# As shares of a peak: what rounding may leave of nothing, what it surely cannot, and the least
# that keeps half its digits.
_ROUNDING, _BEYOND_ROUNDING, _HALF_THE_DIGITS = 2e-14, 1e-11, 1e-8
# So few rows may nearly agree in some column by chance.
_FEW_ROWS = 5


class _Side(NamedTuple):
    """By class. The weights are by column too if rows had gaps; the last counts the rows."""

    weights: Floats
    squares: Floats
    means: Floats  # (K, 2, p)
    variances: Floats  # by covariance

    @classmethod
    def of(cls, sums: ClassSums, by_column: bool) -> "_Side":
        order, p = sums.order, sums.schema.n_features
        if by_column:
            weights, squares, means, scatter = sums.with_cells(order)
            return cls(weights, squares, np.stack([means, 0 * means], 1)[..., :p], scatter[:, :p])
        weights, squares = sums.core.weights[order].T[..., None]
        return cls(weights, squares, sums.core.means[order], sums.variances(order))


def _not_a_part(why: str) -> NoReturn:
    raise ValueError(f"cannot subtract these moments, as they are not part of the others: {why}")


def _too_few_digits(where: str) -> NoReturn:
    raise ValueError(
        f"subtracting these moments would leave too few digits of {where}, since what goes is far "
        "larger than what stays: gather the rows that stay afresh"
    )


def difference(whole: ClassSums, part: ClassSums) -> ClassSums:
    """Neither is changed."""
    if (whole.rows is None) != (part.rows is None):
        whole, part = whole.in_full(), part.in_full()
    n_classes, whole = len(whole.labels), whole.including(part.labels)[0]
    part, p = part.including(whole.labels)[0], whole.schema.n_features
    by_column = whole.cells is not None or part.cells is not None
    a, b = _Side.of(whole, by_column), _Side.of(part, by_column)
    kept, removed, structure = whole.arrays(), part.arrays(), whole.structure
    weights, squares = _weights_left(a, b, kept, removed)
    w, totals = weights[:, :p], structure.by_covariance

    gaps = (a.means - b.means).sum(axis=1) * (b.weights[:, :p] > 0)
    moves = b.weights[:, :p] * reciprocal(w) * gaps
    # The scatter also loses the products of these, and a class that goes must have no such gap.
    between = np.sqrt(a.weights * np.where(weights > 0, b.weights * reciprocal(weights), 1))
    between = between[:, :p] * gaps
    variances = a.variances - b.variances - totals(np.square(between))
    earlier = sum(totals(each.peaks) for each in (kept, removed) if each.peaks is not None)
    # A mean that was gathered elsewhere, or over gaps, has its own rounding.
    slips = np.sqrt(a.weights * b.weights * reciprocal(weights))[:, :p] * np.abs(a.means[:, 0])
    slips *= (a.means[:, 1] == 0) | (b.means[:, 1] == 0)
    is_touched = totals(b.weights[:, :p]) > 0
    peaks = np.hypot(earlier, a.variances * is_touched)
    slack = _BEYOND_ROUNDING * peaks + totals(1e-15 * slips * (np.abs(between) + 1e-15 * slips))
    for k in np.flatnonzero(((w == 0) & (np.square(between) > slack)).any(axis=1))[:1]:
        _not_a_part(f"they have as much of class {kept.labels.tolist()[k]!r}, but another mean")
    for g, j in np.argwhere((variances < -slack) | (totals(w) == 0) & (variances > slack))[:1]:
        _not_a_part(f"{_place(kept, g, j, len(variances))} would have no possible variance")

    steps = a.means[:, 1] + moves
    means = np.stack([moved := a.means[:, 0] + steps, steps - (moved - a.means[:, 0])], 1)
    means *= (w > 0)[:, None]
    is_flat = _flat_cells(kept, variances, peaks, w, squares[:, :p], means)
    scatter: Floats | Rows
    if by_column:
        scatter = variances * ~is_flat
    elif isinstance(kept.scatter, Rows) and isinstance(removed.scatter, Rows):
        scatter = _rows_left(kept.scatter, removed.scatter, between, peaks, is_flat)
    else:
        scatter = _values_left(kept, removed, between, slack, is_flat)

    stays = (weights[:, -1] > 0) | (b.weights[:, -1] == 0) & (whole.order < n_classes)
    peaks = np.broadcast_to(peaks * ~is_flat, gaps.shape) / (
        1 if len(peaks) == len(gaps) else max(stays.sum(), 1)
    )
    left = kept._replace(
        weights=np.c_[weights[:, -1], squares[:, -1]],
        means=means,
        scatter=scatter,
        n_rows=kept.n_rows - removed.n_rows,
        n_skipped=kept.n_skipped - removed.n_skipped,
        peaks=peaks,
    )
    if by_column:  # the complete rows can no longer be told from the others
        cells = np.array(
            [weights, squares, *np.pad([means[:, 0], scatter], [(0, 0), (0, 0), (0, 1)])]
        )
        left = left._replace(
            weights=0 * left.weights, means=0 * means, scatter=0 * gaps, cells=cells
        )
    return ClassSums.of(_of_classes(left, stays))


def _weights_left(
    a: _Side, b: _Side, kept: SumsArrays, removed: SumsArrays
) -> tuple[Floats, Floats]:
    weights = a.weights - b.weights
    weights[np.abs(weights) <= _ROUNDING * a.weights] = 0
    if (short := (weights < 0).any(axis=1)).any():
        _not_a_part(f"they have more of class {listing(kept.labels[short].tolist())}")
    n_fitted = kept.n_rows - kept.n_skipped - (removed.n_rows - removed.n_skipped)
    if n_fitted < np.count_nonzero(weights[:, -1] >= 1) or removed.n_skipped > kept.n_skipped:
        _not_a_part("they have more rows")
    is_lost = (weights > 0) & (weights < _HALF_THE_DIGITS * a.weights)
    for k in np.flatnonzero(is_lost.any(axis=1))[:1]:
        _too_few_digits(f"the weight of class {kept.labels.tolist()[k]!r}")
    # The squares only count rows, and lose their digits sooner.
    squares = a.squares - b.squares
    squares = np.where(squares > 1e3 * _ROUNDING * a.squares, squares, weights)
    return weights, np.minimum(squares, np.square(weights))


def _place(sums: SumsArrays, g: int, j: int, G: int) -> str:
    whose = f" in class {sums.labels.tolist()[g]!r}" if G > 1 else ""
    return f"column {sums.schema.column(j)!r}{whose}"


def _flat_cells(
    sums: SumsArrays,
    variances: Floats,
    peaks: Floats,
    weights: Floats,
    squares: Floats,
    means: Floats,
) -> Mask:
    """By covariance and column: where no spread is left. Means that must agree are made to."""
    totals, present = sums.structure.by_covariance, np.broadcast_to(weights > 0, means[:, 0].shape)
    is_doubtful, is_flat = variances < _HALF_THE_DIGITS * peaks, variances <= _ROUNDING * peaks
    degrees = totals(np.square(weights) * reciprocal(squares) - (weights > 0))
    # The spread that other classes keep shows that no rounding has hidden this one's.
    sound = (variances * ~is_doubtful).sum(axis=0)
    is_excused = (sound >= 1e-3 * peaks) & (is_flat | (degrees < _FEW_ROWS))
    is_excused |= is_flat & (degrees < 1e-6)

    # A mean keeps twice the digits of a variance, so means that agree show a constant column.
    errors = _ROUNDING * (np.sqrt(peaks * reciprocal(weights)) * present + np.abs(means[:, 0]))
    wholes = np.rint(means[:, 0])
    is_whole = (np.abs(means[:, 0] - wholes) <= errors) & (errors < 1e-6)
    columns = np.arange(means.shape[2])
    surest = np.where(present, errors, np.inf).argmin(axis=0)
    level = np.where(is_whole, wholes, means[:, 0])[surest, columns]
    agree = (~present | (np.abs(means[:, 0] - level) <= 2 * errors)).all(axis=0)
    is_constant = agree & is_flat.all(axis=0) & peaks.any(axis=0)
    is_constant &= (present.sum(axis=0) > 1) | is_whole[surest, columns]
    is_settled = (is_flat & (peaks > 0) & is_whole | is_constant) & present
    is_excused |= is_constant | is_flat & (totals(1.0 * (present & ~is_whole)) == 0)
    for g, j in np.argwhere(is_doubtful & ~is_excused)[:1]:
        _too_few_digits(_place(sums, g, j, len(variances)))
    means[:, 0] = np.where(is_settled, np.where(is_constant, level, wholes), means[:, 0])
    means[:, 1] *= ~is_settled
    flat: Mask = is_flat & (peaks > 0)
    return flat


def _values_left(
    kept: SumsArrays, removed: SumsArrays, between: Floats, slack: Floats, is_flat: Mask
) -> Floats:
    assert not isinstance(kept.scatter, Rows)
    assert not isinstance(removed.scatter, Rows)
    left: Covariances = kept.structure(
        kept.scatter - removed.scatter - kept.structure.products_of(between)
    )
    changed = np.flatnonzero(slack.any(axis=1))
    raised = left.take(changed)
    raised.add_variances(slack[changed], np.ones(len(changed)))
    if not raised.factor(np.sqrt(np.abs(raised.variances), order="C")).factors.least_shares.all():
        _not_a_part("the columns would have no possible covariance")
    left.scale_columns(1.0 - is_flat)
    return left.values


def _rows_left(kept: Rows, removed: Rows, between: Floats, peaks: Floats, is_flat: Mask) -> Rows:
    """Class by class, in an orthonormal basis of the rows of both sides."""
    from scipy.linalg import qr

    parts = []
    for k, (own, gone) in enumerate(
        zip(pairwise(kept.bounds), pairwise(removed.bounds), strict=True)
    ):
        rows, less, g = kept.values[slice(*own)], removed.values[slice(*gone)], k % len(peaks)
        if len(less) or between[k].any():
            sizes = np.sqrt(peaks[g])
            both = np.concatenate([rows, less, between[k, None]]) * reciprocal(sizes)
            basis, coordinates = qr(both.T, overwrite_a=True, mode="economic", check_finite=False)
            signs = np.where(np.arange(len(both)) < len(rows), 1, -1)
            variances, axes = np.linalg.eigh(coordinates * signs @ coordinates.T)
            if variances[0] < -_BEYOND_ROUNDING * len(sizes):
                _not_a_part("the columns would have no possible covariance")
            stay = variances > 0.1 * _ROUNDING * len(sizes)
            rows = (axes[:, stay] * np.sqrt(variances[stay])).T @ basis.T * sizes
        parts.append(rows * ~is_flat[g])
    return Rows(np.concatenate(parts), np.cumsum([0, *map(len, parts)]))


def _of_classes(sums: SumsArrays, stays: Mask) -> SumsArrays:
    scatter = sums.scatter
    if isinstance(scatter, Rows):
        values = scatter.values if stays.all() else scatter.values[stays.repeat(scatter.sizes)]
        scatter = Rows(values, np.r_[0, scatter.sizes[stays].cumsum()])
    elif len(sums.structure.by_covariance(np.zeros(2))) > 1:
        scatter = scatter[stays]
    names = "labels", "weights", "means", "thinned", "peaks"
    cells = None if sums.cells is None else sums.cells[:, stays]
    return sums._replace(
        scatter=scatter, cells=cells, **{n: getattr(sums, n)[stays] for n in names}
    )
