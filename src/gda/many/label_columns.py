"""Sums of the same rows under many labels: one total scatter, and one pass for all class sums."""

from collections.abc import Iterator

import numpy as np

from gda import _core
from gda._base.grouping import scattered
from gda._base.machine import check_memory, resolve_threads, step_size
from gda._base.typing import Array, Data, Floats
from gda.gaussians import DiagonalCovariances, SharedCovariance
from gda.gaussians.cholesky import reciprocal
from gda.inputs import LabelledRows, Table, as_table, take_rows
from gda.inputs.labels import Labels
from gda.inputs.table import rows_per_copy
from gda.many.batches import LEAST_LEFT
from gda.many.layout import Chunk, LabelColumns, has_columns
from gda.many.problems import naming, origin_of, selected
from gda.moments import Moments, Statistics
from gda.options import Options

# The class sums of so many numbers are taken at a time, and stay in cache.
_SUMS = 1 << 20
# A smaller share of the squares has lost digits, and is found again from its own class's means.
_LEAST_OF_SQUARES = 1e-7


def _total(table: Table, n_threads: int | None) -> Statistics:
    """Of all the rows, as one class."""
    rows = LabelledRows(table, Labels(np.zeros(table.n_rows, np.uint8)), None)
    return Moments.of(SharedCovariance, None, "error", n_threads).add(rows).statistics()


def _sums(
    table: Table,
    labels: LabelColumns,
    origin: Floats,
    n_threads: int,
    squares: Floats | None = None,
) -> Floats:
    """(B, K, p): of each class's rows, less the origin. The `squares` of all are added to."""
    (B, K), p, total = labels.counts.shape, table.n_columns, None
    check_memory(16 * B * K * p, f"The means of {B:,} labels of {K:,} classes", "Take fewer.")
    first = table.read(0, 1)
    is_adjacent = isinstance(first, np.ndarray) and first.strides[1] == first.itemsize
    most_rows = max(step_size(B * p / 8, n_threads) if is_adjacent else rows_per_copy(p), 4 * K)
    for start, stop, block in table.blocks(most_rows):
        if not isinstance(block, np.ndarray) or block.strides[1] != block.itemsize:
            block = np.ascontiguousarray(take_rows(block, slice(None)))
        codes = np.ascontiguousarray(labels.codes[:, start:stop])
        sums = _core.sum_by_label(block, codes, K, origin, n_threads, squares)
        total = sums if total is None else np.add(total, sums, out=total)
    assert total is not None
    return total


def sharing_moments(chunk: Chunk, options: Options) -> Iterator[tuple[int, Moments]]:
    """Of the models that a total scatter serves sooner, and as well, as a pass of their own."""
    layout, labels, n = chunk.layout, chunk.labels, chunk.X.table.n_rows
    own = layout.columns or [np.arange(layout.schema.n_features)] * layout.n_models
    union = np.unique(np.concatenate(own))
    is_plain = options.structure is SharedCovariance and options.half_life is None
    is_plain &= chunk.weights is None and not layout.has_slices and n > len(union)
    if not is_plain or 2 * len(union) ** 2 > sum(len(each) * (len(each) + 64) for each in own):
        return
    is_whole = len(union) == layout.schema.n_features
    table = selected(chunk.X.table, None if is_whole else union).without(chunk.nodata)
    try:
        total = _total(table, options.n_threads)
    except ValueError:  # each model alone will take the value, or say why not
        return
    mean, whole = total.means[0], total.scatter.in_full()
    sums = _sums(table, labels, mean, resolve_threads(options.n_threads))
    for b, columns in enumerate(map(union.searchsorted, own)):
        present = labels.counts[b % len(sums)] > 0
        sizes = labels.counts[b % len(sums), present] * 1.0
        moves = sums[b % len(sums)][present][:, columns] / sizes[:, None]
        scatter = whole.select(columns)
        least = LEAST_LEFT * scatter.variances
        scatter.values -= scatter.products_of(moves * np.sqrt(sizes)[:, None])
        if (scatter.variances >= least).all():
            numbers = sizes, sizes, mean[columns] + moves, scatter, layout.table(chunk.X, b).schema
            yield (
                b,
                options.new_moments().with_statistics(
                    Statistics(labels.classes[present], *numbers, n)
                ),
            )


def snr(X: Data, Y: Data, *, n_threads: int | None = None) -> Floats:
    """Each column's variance between classes over that within them, both divided by n.

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (n, p)
    Y : labels of shape (n, B) or (n,)
    n_threads : int, optional

    Returns
    -------
    ndarray of shape (B, p), or (p,)
        0 for a constant column, and infinite for one that is constant only within the classes.

    Examples
    --------
    >>> snr([[0.0], [2.0], [4.0], [6.0]], [0, 0, 1, 1]).tolist()
    [4.0]
    """
    table, threads = as_table(X), resolve_threads(n_threads)
    if not table.n_rows:
        raise ValueError("X has no rows")
    labels = LabelColumns.of(Y, table.n_rows)
    n, p, shares = table.n_rows, table.n_columns, reciprocal(labels.counts * 1.0)
    few = table.take(np.sort(scattered(np.arange(n), 16)))
    origin, squares, between = (
        origin_of(few, np.arange(len(few)))[0],
        np.zeros(p),
        np.empty((len(shares), p)),
    )
    within = np.empty(between.shape)
    # A slab of columns at a time: few enough to stay in cache, unless each must sort many labels.
    step = max(_SUMS // shares.size // 128, n // len(labels.classes) // 64, 1) * 128
    with np.errstate(all="ignore"):  # the check comes next
        for some in (slice(start, start + step) for start in range(0, p, step)):
            sums = _sums(selected(table, some), labels, origin[some], threads, squares[some])
            of_the_mean = np.square(sums[0].sum(axis=0)) / n
            between[:, some] = (
                np.einsum("bk,bkj->bj", shares, np.square(sums, out=sums)) - of_the_mean
            )
            within[:, some] = squares[some] - of_the_mean - between[:, some]
        is_lost = ~(np.minimum(within, between) >= _LEAST_OF_SQUARES * squares) | (squares > 1e280)
    for b in np.flatnonzero(is_lost.any(axis=1)).tolist():
        columns = np.flatnonzero(is_lost[b])
        rows = LabelledRows(selected(table, columns), Labels(labels.codes[b]), None)
        with naming("", None, columns):
            own = Moments.of(DiagonalCovariances, None, "error", n_threads).add(rows).statistics()
        gaps = own.means - own.means[0]
        between[b, columns] = own.counts @ np.square(gaps - own.counts @ gaps / n)
        within[b, columns] = own.scatter.variances.sum(axis=0)
    with np.errstate(divide="ignore"):
        ratios: Array = np.divide(between, within, out=between, where=between > 0)
    return ratios if has_columns(Y) else ratios[0]
