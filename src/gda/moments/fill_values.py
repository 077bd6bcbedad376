"""Refusing values so large that they would round the other rows out of the sums.

Such a value stands for "no data", as -3.4e38 does in a raster. Once it is in, the sums are those
of columns that copy each other, and no later row can mend them.
"""

from typing import Any

import numpy as np

from gda._base.typing import Floats, Mask
from gda.errors import BadValueError, Message, Option
from gda.inputs import LabelledRows, take_rows
from gda.moments.class_sums import ClassSums

#: The squares of larger values overflow, and those of values below its reciprocal underflow.
LARGEST_SCALE = 1e140
# Beside the square of a value so many times larger, the others' keep two digits.
_RATIO = 1e7
# Only a value this large is refused, since real columns too mix sizes that far apart. If it is
# always the same, it is a code such as -999. Otherwise it must exceed most amounts, which may
# stand beside the residues of rounding. Beside one other value it must exceed any timestamp.
_LEAST_CODE, _LEAST_WILD, _LEAST_ALONE = 999, 1e7, 1e19
_SAMPLED_ROWS, _MOST_COLUMNS, _EARLY_ROWS = 8, 4, 50


def _swamps(size: Any, others: Any, others_vary: Any, is_code: Any) -> Mask:
    least = np.where(others_vary, np.where(is_code, _LEAST_CODE, _LEAST_WILD), _LEAST_ALONE)
    swamps: Mask = (others > 0) & (size / _RATIO >= others) & (size >= least)
    return swamps


def _way_out(value: float | None) -> Message:
    nodata = Option("nodata", None if value is None else float(value))
    marginalize = Option("missing", "marginalize")
    return Message(
        "if it is real, take logarithms; if it stands for no data, drop the row, or set ",
        *(nodata, " and, for a Gaussian model, ", marginalize),
    )


def check_added(
    added: ClassSums,
    rows: LabelledRows | None,
    total: ClassSums | None,
    slots: list[int],
    fades: bool,
) -> None:
    """Before the sums `added`, of these `rows`, join the classes at these slots of the `total`."""
    bounds = added.extremes(list(range(len(added.labels))))
    least, most = bounds[0], bounds[1]
    largest = added.largest = float(most[most.argmax()])
    if rows is not None and rows.table.n_rows > 1 and largest > _LEAST_CODE / 2:
        _check_rows(added, rows, most)
    if largest > LARGEST_SCALE:
        _check_range(added, total)
    if total is not None and max(largest, total.largest) > _LEAST_CODE / 2:
        old_least, old_most = total.extremes(slots)
        if np.count_nonzero((most / _RATIO >= old_least) | (old_most / _RATIO >= least)):
            _check_merge(total, slots, added, fades)


def sampled_rows(n_rows: int) -> slice:
    return slice(0, n_rows, -(-n_rows // _SAMPLED_ROWS))


def _doubts(sample: Floats, most: Floats) -> Floats:
    """By column: above 1 if a size of `most` lies far above those of a few sampled rows."""
    sample = np.abs(sample)
    sample.sort(axis=0)
    low, following = sample.take([len(sample) // 5, len(sample) // 5 + 1], axis=0, mode="clip")
    # Zeros, gaps and repeats say nothing of the usual size; it is then taken as 1.
    usual = np.where((low > 0) & (low < following), np.maximum(low, _LEAST_CODE / _RATIO), 1)
    doubts: Floats = most / usual / (0.4 * _RATIO)
    return doubts


def may_be_refused(sample: Floats, most: Floats) -> Mask:
    """By column, from the `sampled_rows` and a bound on the sizes: whether to look closer."""
    if (is_small := most <= _LEAST_CODE / 2).all():
        return ~is_small
    return ~(is_small | (_doubts(sample, most) <= 1) & (most <= LARGEST_SCALE))


def _check_rows(added: ClassSums, rows: LabelledRows, most: Floats) -> None:
    _, stop, block = next(rows.table.blocks(rows.table.n_rows))
    doubts = _doubts(take_rows(block, sampled_rows(stop)), most)
    if count := int(np.count_nonzero(doubts > 1)):
        for column in np.argsort(-doubts)[: min(count, _MOST_COLUMNS)]:
            _check_column(added, rows, int(column))


def _check_column(added: ClassSums, rows: LabelledRows, column: int) -> None:
    table, labels, weights = rows
    blocks = (block for *_, block in table.blocks(table.n_rows))
    values = np.concatenate([b[column] if isinstance(b, list) else b[:, column] for b in blocks])
    values = values.astype(np.float64)
    if weights is not None:  # a row counts as far as its weight lets it
        shares = weights[0 : table.n_rows].astype(np.float64)
        values[shares < shares.max() / _RATIO**2] = np.nan
    sizes = np.abs(values)
    is_large = sizes > np.fmax.reduce(sizes) / 1e3
    is_small = ~is_large & ~np.isnan(values)
    large, small = values[is_large], values[is_small]
    if not (len(large) and len(small)):
        return
    if _swamps(sizes[is_large].min(), sizes[is_small].max(), np.ptp(small) > 0, not np.ptp(large)):
        # Whole classes may lie that far away.
        classes = labels.positions(added.labels, 0, table.n_rows)
        for row in np.flatnonzero(is_large & np.isin(classes, classes[is_small]))[:1]:
            problem = f"{values[row]:.7g} would round the other rows out of the sums; "
            place = int(row), table.schema.column(column)
            raise BadValueError(Message(problem, _way_out(values[row])), *place)


def _check_merge(total: ClassSums, slots: list[int], added: ClassSums, fades: bool) -> None:
    """The same from sums alone, for rows of `added` that join the classes at these slots."""
    own = list(range(len(slots)))
    (has_old, old, old_spread), (has_new, new, new_spread) = (
        total.means_and_deviations(slots),
        added.means_and_deviations(own),
    )
    old_size, new_size = np.abs(old) + old_spread, np.abs(new) + new_spread
    # A column that has long been 0 fades towards it, its mean sooner than its deviation.
    old_varies = (old_spread > 0) & ~(fades & (np.abs(old) < 1e-6 * old_spread))
    new_is_code, old_is_code = new_spread < 1e-3 * np.abs(new), old_spread < 1e-3 * np.abs(old)
    by_new = _swamps(new_size, old_size, old_varies, new_is_code) & has_old & has_new
    # Earlier rows that merely vary more than these have passed already.
    by_old = _swamps(old_size, new_size, new_spread > 0, True) & old_is_code & has_old & has_new
    # The first few rows of an amount may happen to be all small, or all large.
    is_early, larger = total.core.weights[slots, :1] < _EARLY_ROWS, np.where(by_new, new, old)
    is_amount = is_early & (larger > 0) & (larger < _LEAST_ALONE)
    for k, j in np.argwhere((by_new | by_old) & ~is_amount)[:1]:
        which, value = ("new", new[k, j]) if by_new[k, j] else ("earlier", old[k, j])
        fault = (
            f"in column {total.schema.column(j)!r}, the {which} rows of class "
            f"{added.labels.tolist()[k]!r} average {value:.7g}, which would round the others out "
            "of the sums; "
        )
        is_one_value = by_old[k, j] or np.broadcast_to(new_spread, new.shape)[k, j] == 0
        raise ValueError(Message(fault, _way_out(value if is_one_value else None)))


def _check_range(sums: ClassSums, earlier: ClassSums | None) -> None:
    """Refuse at once what no model could be made of later."""
    parts = [
        each.means_and_deviations(list(range(len(each.labels)))) for each in (sums, earlier) if each
    ]
    means: Floats = np.concatenate([np.where(has, means, np.nan) for has, means, _ in parts])
    spread = np.concatenate([deviations for *_, deviations in parts]).max(axis=0)
    largest = np.fmax.reduce(np.abs(means)) + spread
    varies = (spread > 0) | (np.fmax.reduce(means) > np.fmin.reduce(means))
    for j in np.flatnonzero(varies & (largest > LARGEST_SCALE))[:1]:
        fault = (
            f"the values of column {sums.schema.column(j)!r} are outside 1e-140 to 1e140 in size, "
            "where float64 cannot hold their squares: rescale them, or name a fill value with "
        )
        raise ValueError(Message(fault, Option("nodata")))
