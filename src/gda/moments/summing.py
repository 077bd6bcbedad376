"""From rows to their sums by class."""

import contextlib
from typing import NamedTuple, NoReturn

import numpy as np

from gda._base.dispatch import sums_with_blas
from gda._base.machine import step_size
from gda._base.typing import Floats, Indices
from gda.errors import Message, Option
from gda.gaussians import Covariances
from gda.inputs import Block, LabelledRows, take_rows
from gda.inputs.table import rows_per_copy
from gda.inputs.weights import check_weights
from gda.moments import scatter_rows
from gda.moments.cell_sums import CellSums
from gda.moments.class_sums import ClassSums
from gda.moments.forgetting import faded_weights
from gda.moments.products import Float32, bears_float32, integer_centres
from gda.moments.scatter_rows import ScatterRows, suits_rows

# The label codes of a block take a few megabytes.
_BLOCK_ROWS = 1 << 20
_PRODUCTS_PER_CYCLE = 16
# Fewer rows than this are sooner added to large matrices one by one than summed in their own.
_FEW_ROWS, _LARGE_MATRICES = 64, 256
# No fewer repay quicker products.
_MANY_ROWS = 500
_NO_LABELS = np.empty(0, np.int64)
_FIRST, _PASSED_OVER = -1, -2


class Summing(NamedTuple):
    structure: type[Covariances]
    half_life: float | None
    skip_incomplete: bool
    n_threads: int


def sums_of(rows: LabelledRows, how: Summing, joins_matrices: bool, may_round: bool) -> ClassSums:
    """In one pass; or in two, if they are so few that they stand for their scatter."""
    is_low_rank = rows.table.n_columns >= scatter_rows.LEAST_COLUMNS and _are_few(
        how.structure, rows, joins_matrices
    )
    if (
        rows.table.n_rows > _MANY_ROWS
        and not is_low_rank
        and rows.weights is None
        and not how.half_life
    ):
        rounding = Float32.if_promising(how.structure, rows, how.n_threads) if may_round else None
        with contextlib.suppress(_NeedsFloat64):
            if rounding is None:
                return _summed(rows, how, False, "integers")
            sums = _summed(rows, how, False, "float32", np.array(rounding[:2]))
            if bears_float32(sums, how.n_threads, rounding.tails):
                rounding.unscale(sums)
                sums.is_rounded = True
                return sums
    return _summed(rows, how, is_low_rank, None)


class _NeedsFloat64(Exception):
    """Some value is beyond the quicker products."""


def _summed(
    rows: LabelledRows,
    how: Summing,
    is_low_rank: bool,
    quick: str | None,
    frame: Floats | None = None,
) -> ClassSums:
    """With the `quick` products in the blocks that suit them."""
    (table, labels, weights), (structure, half_life, skip_incomplete, n_threads) = rows, how
    schema, sums, n_skipped, all_slots = table.schema, None, 0, []
    p = 1 if is_low_rank else structure.rows_needed(table.n_columns)
    plain = "blas" if sums_with_blas(p) else "float64"
    cycles = table.n_columns * (p + 1) / 2 / _PRODUCTS_PER_CYCLE / (2 if quick == "float32" else 1)
    for start, stop, block in table.blocks(
        min(_BLOCK_ROWS, max(256, step_size(cycles, n_threads)))
    ):
        codes, values = labels.encode(start, stop, n_threads)
        # Labels of these types differ if their bytes do, so the first block needs no matching.
        if sums is None and values.dtype.kind in "iuUS":
            sums = ClassSums.empty(structure, schema, values, is_low_rank)
            slots = list(range(len(values)))
        else:
            sums = sums or ClassSums.empty(structure, schema, _NO_LABELS, is_low_rank)
            sums, slots = sums.including(values)
        if quick == "integers":
            frame = integer_centres(structure, block, codes)
        if quick and frame is not None:
            if (
                sums.core.accumulate(block, codes, slots, None, False, quick, n_threads, frame)
                is None
            ):
                raise _NeedsFloat64
            continue
        some = faded_weights(weights, half_life, start, stop, table.n_rows)
        skipped = sums.core.accumulate(block, codes, slots, some, skip_incomplete, plain, n_threads)
        if skipped is None:
            _explain_failure(rows, start, stop, skip_incomplete)
        if skipped or is_low_rank:
            own = np.take(slots, codes.to_numpy())
            left_out = _take_incomplete(sums, block, own, some, start) if skipped else []
            n_skipped, own[left_out] = n_skipped + len(left_out), _PASSED_OVER
            all_slots += [own] * is_low_rank
    sums = sums or ClassSums.empty(structure, schema, _NO_LABELS, is_low_rank)
    sums.n_rows, sums.n_skipped = table.n_rows, n_skipped
    if all_slots and table.n_rows > 1:
        shares = faded_weights(weights, half_life, 0, table.n_rows, table.n_rows)
        sums.rows = _scatter_rows(sums, rows, np.concatenate(all_slots), shares)
    return sums


def _are_few(structure: type[Covariances], rows: LabelledRows, joins_matrices: bool) -> bool:
    n, p, most = rows.table.n_rows, rows.table.n_columns, np.inf
    if joins_matrices:
        most = _FEW_ROWS if p >= _LARGE_MATRICES else 0
    if suits_rows(structure, p, np.array([n]), most):
        return True
    # Only if as many classes as rows would do are the labels worth a look, and the first may tell.
    for size in sorted({min(n, 16 * p), n}):
        if n > _BLOCK_ROWS or not suits_rows(structure, p, np.ones(size, np.intp), most):
            return False
        sizes = np.bincount(rows.labels.encode(0, size, 1)[0].to_numpy())
        if sizes.max() >= p:
            return False
    return suits_rows(structure, p, sizes, most)


def _scatter_rows(
    sums: ClassSums, rows: LabelledRows, slots: Indices, weights: Floats | None
) -> ScatterRows:
    """Of rows that are in these sums, at these `slots`; in the order of the classes."""
    p, weights = rows.table.n_columns, np.ones(len(slots)) if weights is None else weights
    counted = np.flatnonzero((slots != _PASSED_OVER) & (weights > 0))
    counted = counted[np.argsort(sums.order)[slots[counted]].argsort(kind="stable")]
    is_first = np.diff(slots[counted], prepend=-1) != 0
    places, others = np.full(len(slots), _PASSED_OVER), counted[~is_first]
    places[counted[is_first]], places[others] = _FIRST, np.arange(len(others))
    values, pivots = np.empty((len(others), p)), np.empty((sums.core.capacity, p))
    for start, stop, block in rows.table.blocks(max(rows_per_copy(p), 64)) if len(others) else ():
        some, given = (
            slice(start, stop),
            np.require(take_rows(block, slice(None)), None, ["C", "A"]),
        )
        sums.core.centre(given, slots[some].clip(0), weights[some], places[some], pivots, values)
    return ScatterRows.of(values, slots[others])


def _take_incomplete(
    sums: ClassSums, block: Block, slots: Indices, weights: Floats | None, first_row: int
) -> list[int]:
    """Take the rows of a block that the core has left out. Returns those that are skipped."""
    skipped, step = [], rows_per_copy(8 * sums.schema.n_features)
    weights = np.ones(len(slots)) if weights is None else weights
    check_weights(weights, first_row)
    for some in (slice(start, start + step) for start in range(0, len(slots), step)):
        rows = take_rows(block, some)
        picks = np.flatnonzero(np.isnan(rows).any(axis=1))
        own, shares = slots[some][picks], weights[some][picks]
        if not sums.structure.fits_columns_apart:
            sums.thinned |= frozenset(np.unique(own[shares > 0]).tolist())
            skipped += (some.start + picks).tolist()
        elif len(picks):
            cells = CellSums.of_rows(rows[picks], own, shares, len(sums.labels))
            sums.cells = cells if sums.cells is None else sums.cells.joined(cells)
    return skipped


def _explain_failure(rows: LabelledRows, start: int, stop: int, allow_nan: bool) -> NoReturn:
    """The core only notices that a block's sums are not finite. Find the value to blame."""
    table, _, weights = rows
    if weights is not None:
        check_weights(weights[start:stop].astype(np.float64), start)
    largest = np.zeros(table.n_columns)
    for first, last, values in table.arrays(start, stop):
        table.check_finite(values, range(first, last), allow_nan)
        largest = np.fmax(largest, np.fmax.reduce(np.abs(values)))
    column = table.schema.column(int(largest.argmax()))
    fault = (
        f"column {column!r} reaches {largest.max():.3g}, and its weighted squares overflow "
        "float64: rescale X or sample_weight, or name a fill value with "
    )
    raise ValueError(Message(fault, Option("nodata")))
