"""The sums without some of their rows.

What is left has the rounding error of the largest sums that it was ever part of. `peaks` records
those for each variance, never shrinks, and is what the variance is judged against. One that has
lost over half its digits is refused, unless something else shows it to be exactly 0.
"""

from itertools import pairwise
from typing import NamedTuple, NoReturn

import numpy as np

from gda._base.typing import Array, Floats, Mask
from gda.errors import listing
from gda.gaussians import Covariances
from gda.gaussians.cholesky import reciprocal
from gda.gaussians.terms import Rows
from gda.moments.arrays import SumsArrays
from gda.moments.class_sums import ClassSums
from gda.moments.peaks import ROUNDING, common_means, mean_errors
from gda.moments.products import bears_float32

# As shares of a peak: what rounding surely cannot leave of nothing, and the least that keeps half
# its digits.
_BEYOND_ROUNDING, _HALF_THE_DIGITS = 1e-11, 1e-8
# The first, where products were float32.
_BEYOND_FLOAT32 = 1e-5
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
    part = part.including(whole.labels)[0]
    by_column = whole.cells is not None or part.cells is not None
    a, b = _Side.of(whole, by_column), _Side.of(part, by_column)
    kept, removed = whole.arrays(), part.arrays()
    left, between = _left_of(a, b, kept)
    peaks, slack = _error_bounds(a, b, left, between, kept, removed)
    _check_is_part(left, between, slack, kept, removed)
    is_flat = _flat_cells(left, peaks, kept)

    scatter: Floats | Rows
    if by_column:
        scatter = left.variances * ~is_flat
    elif isinstance(kept.scatter, Rows) and isinstance(removed.scatter, Rows):
        scatter = _rows_left(kept.scatter, removed.scatter, between, peaks, is_flat)
    else:
        scatter = _values_left(kept, removed, between, slack, is_flat)
    counts, means = left.weights[:, -1], left.means
    stays = (counts > 0) | (b.weights[:, -1] == 0) & (whole.order < n_classes)
    if len(peaks) < len(counts):  # a pooled peak is shared out among the classes
        peaks = np.broadcast_to(peaks / max(stays.sum(), 1), between.shape)
    n_skipped = kept.n_skipped - removed.n_skipped
    found = kept._replace(
        weights=np.c_[counts, left.squares[:, -1]],
        means=means,
        scatter=scatter,
        # A weight may stand for rows that were never counted one by one.
        n_rows=max(kept.n_rows - removed.n_rows, n_skipped + int(np.count_nonzero(counts))),
        n_skipped=n_skipped,
        peaks=peaks,
        is_rounded=kept.is_rounded or removed.is_rounded,
    )
    if by_column:  # the complete rows can no longer be told from the others
        cells = np.array([*left[:2], *np.pad([means[:, 0], scatter], [(0, 0), (0, 0), (0, 1)])])
        found = found._replace(
            weights=0 * found.weights, means=0 * means, scatter=0 * between, cells=cells
        )
    rest = ClassSums.of(_of_classes(found, stays))
    if rest.is_rounded and stays.any():
        _check_float32(rest)
    return rest


def _check_float32(rest: ClassSums) -> None:
    """What is left must bear the rounding of all the rows that it was part of."""
    slots, totals = list(range(len(rest.labels))), rest.structure.by_covariance
    peaks, variances = totals(rest.peaks_by_slot()), rest.variances(slots)
    shares = np.divide(variances, peaks, np.ones(peaks.shape), where=peaks > 0).min(axis=1)
    as_if = totals(rest.core.weights[slots, 0]) * np.minimum(shares, 1)
    if not (as_if.all() and bears_float32(rest, 1, n_rows=as_if)):
        raise ValueError(
            "subtracting these moments would leave too few digits, since an estimator summed "
            "float32 rows in float32: gather them with Moments.update, which never does"
        )


def _left_of(a: _Side, b: _Side, sums: SumsArrays) -> tuple[_Side, Floats]:
    """What is left; and by class, the row whose products the scatter loses beyond b's own."""
    weights, squares = _weights_left(a, b, sums.labels)
    p, odds = sums.schema.n_features, b.weights * reciprocal(weights)
    gaps = (a.means - b.means).sum(axis=1) * (b.weights[:, :p] > 0)
    between = np.sqrt(a.weights * np.where(weights > 0, odds, 1))[:, :p] * gaps
    variances = a.variances - b.variances - sums.structure.by_covariance(np.square(between))
    steps = a.means[:, 1] + odds[:, :p] * gaps
    means = np.stack([moved := a.means[:, 0] + steps, steps - (moved - a.means[:, 0])], 1)
    return _Side(weights, squares, means * (weights > 0)[:, None, :p], variances), between


def _error_bounds(
    a: _Side, b: _Side, left: _Side, between: Floats, kept: SumsArrays, removed: SumsArrays
) -> tuple[Floats, Floats]:
    """For each variance that is left: its peak, and more than rounding can have moved it."""
    totals, p = kept.structure.by_covariance, kept.schema.n_features
    earlier = sum(totals(each.peaks) for each in (kept, removed) if each.peaks is not None)
    peaks = np.hypot(earlier, a.variances * (totals(b.weights[:, :p]) > 0))
    # A mean that was gathered elsewhere, or over gaps, has no second part to keep its digits.
    slips = np.sqrt(a.weights * b.weights * reciprocal(left.weights))[:, :p] * np.abs(a.means[:, 0])
    slips *= 1e-15 * ((a.means[:, 1] == 0) | (b.means[:, 1] == 0))
    share = _BEYOND_FLOAT32 if kept.is_rounded or removed.is_rounded else _BEYOND_ROUNDING
    return peaks, share * peaks + totals(slips * (np.abs(between) + slips))


def _check_is_part(
    left: _Side, between: Floats, slack: Floats, kept: SumsArrays, removed: SumsArrays
) -> None:
    weights, variances = left.weights[:, : kept.schema.n_features], left.variances
    if removed.n_skipped > kept.n_skipped:
        _not_a_part("they have skipped more rows")
    if (differs := ((weights == 0) & (np.square(between) > slack)).any(axis=1)).any():
        label = listing(kept.labels[differs].tolist())
        _not_a_part(f"they have as much of class {label}, but another mean")
    has_no_rows = kept.structure.by_covariance(weights) == 0
    if (impossible := (variances < -slack) | has_no_rows & (variances > slack)).any():
        _not_a_part(f"{_place(kept, impossible)} would have no possible variance")


def _weights_left(a: _Side, b: _Side, labels: Array) -> tuple[Floats, Floats]:
    weights = a.weights - b.weights
    weights[np.abs(weights) <= ROUNDING * a.weights] = 0
    if (short := (weights < 0).any(axis=1)).any():
        _not_a_part(f"they have more of class {listing(labels[short].tolist())}")
    if (is_lost := ((weights > 0) & (weights < _HALF_THE_DIGITS * a.weights)).any(axis=1)).any():
        _too_few_digits(f"the weight of class {listing(labels[is_lost].tolist())}")
    # The squares only count rows, and lose their digits sooner.
    squares = a.squares - b.squares
    squares = np.where(squares > 1e3 * ROUNDING * a.squares, squares, weights)
    return weights, np.minimum(squares, np.square(weights))


def _place(sums: SumsArrays, cells: Mask) -> str:
    """Of the first of some cells, by covariance and column."""
    g, j = np.argwhere(cells)[0]
    whose = f" in class {sums.labels.tolist()[g]!r}" if len(cells) > 1 else ""
    return f"column {sums.schema.column(j)!r}{whose}"


def _flat_cells(left: _Side, peaks: Floats, sums: SumsArrays) -> Mask:
    """By covariance and column: where no spread is left. Raises where rounding may hide some."""
    totals, p, means = sums.structure.by_covariance, sums.schema.n_features, left.means[:, 0]
    weights, variances = left.weights[:, :p], left.variances
    is_doubtful, is_flat = variances < _HALF_THE_DIGITS * peaks, variances <= ROUNDING * peaks
    degrees = totals(np.square(weights) * reciprocal(left.squares[:, :p]) - (weights > 0))

    # What rounding could hide is nothing beside the spread that the column keeps elsewhere.
    centre = (weights * means).sum(axis=0) * reciprocal(weights.sum(axis=0))
    between = (weights * np.square(means - centre)).sum(axis=0)
    is_negligible = (variances * ~is_doubtful).sum(axis=0) + between >= _HALF_THE_DIGITS * peaks
    # A mean keeps twice the digits of a variance, and real spread would not leave it whole, nor
    # equal to those of the other classes.
    errors = mean_errors(peaks, weights, means)
    is_whole = (np.abs(means - np.rint(means)) <= errors) & (errors < 1e-6)
    agree = common_means(means, errors, weights > 0)[1] & ((weights > 0).sum(axis=0) > 1)
    is_constant = (totals(1.0 * ((weights > 0) & ~is_whole)) == 0) | agree

    is_excused = is_flat & (is_negligible | is_constant | (degrees < 1e-6))
    is_excused |= is_negligible & (degrees < _FEW_ROWS) | (totals(weights) == 0)
    if (is_lost := is_doubtful & ~is_excused).any():
        _too_few_digits(_place(sums, is_lost))
    return np.asarray(is_flat)


def _values_left(
    kept: SumsArrays, removed: SumsArrays, between: Floats, slack: Floats, is_flat: Mask
) -> Floats:
    assert not isinstance(kept.scatter, Rows)
    assert not isinstance(removed.scatter, Rows)
    left: Covariances = kept.structure(
        kept.scatter - removed.scatter - kept.structure.products_of(between)
    )
    changed = np.flatnonzero(kept.structure.by_covariance(removed.weights[:, 0]))
    raised = left.take(changed)
    raised.add_variances(slack[changed], np.ones(len(changed)))
    if not raised.factor(
        np.sqrt(np.abs(raised.variances), order="C") * ~is_flat[changed]
    ).factors.least_shares.all():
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
            stay = variances > 0.1 * ROUNDING * len(sizes)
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
