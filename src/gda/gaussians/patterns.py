"""Incomplete rows, sorted by the columns that they keep, for covariances that are full matrices."""

from collections.abc import Iterator

import numpy as np

from gda._base.grouping import batches, split_by
from gda._base.typing import Array, Floats, Indices, Mask
from gda.gaussians.gaussians import Gaussians
from gda.gaussians.marginals import BATCH_NUMBERS, Group
from gda.inputs.table import rows_per_copy

# A dependent column with a fainter part in the missing ones tells more of rounding than of them.
_FAINTEST_SLOPE = 1e-4


def group_rows(gaussians: Gaussians, rows: Floats) -> Iterator[Group]:
    """One group for each pattern that repays a model of its own, then the rest in batches."""
    (K, p), observed = gaussians.means.shape, ~np.isnan(rows)
    patterns, pattern_of, counts = distinct_rows(observed)
    patterns = _informative(gaussians, patterns)
    sizes = np.count_nonzero(patterns, axis=1)
    common = _repays_a_model(gaussians, sizes, counts)
    kinds = 2 * sizes + patterns[:, gaussians.columns.dependent].any(axis=1)
    keys = np.where(common, 2 * p + 1 + common.cumsum(), kinds)
    for alike in split_by(keys[pattern_of]):
        first = pattern_of[alike[0]]
        block = _smaller_block(gaussians, sizes[first])
        if common[first]:
            for batch in batches(alike, rows_per_copy(K)):
                yield Group(batch, patterns[first, None], is_common=True)
            continue
        for batch in batches(alike, BATCH_NUMBERS // (p + K + block * (block + K))):
            yield Group(batch, patterns.take(pattern_of[batch], axis=0))


def distinct_rows(observed: Mask) -> tuple[Mask, Indices, Indices]:
    """The distinct rows, which of them each row is, and how often each occurs."""
    n, p = observed.shape
    size = next((size for size in (1, 2, 4, 8) if 8 * size >= p), -(-p // 8))  # of a key, in bytes
    padded = np.zeros((n, 8 * size), dtype=bool)
    padded[:, :p] = observed
    keys = np.packbits(padded).view(f"u{size}" if size <= 8 else f"V{size}")
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    examples = np.empty(len(counts), np.intp)
    examples[inverse] = np.arange(n)
    return observed[examples], inverse, counts


def _informative(gaussians: Gaussians, observed: Mask) -> Mask:
    """The used columns, and the dependent ones that say something new about missing columns."""
    kept, dependent = observed & gaussians.used, gaussians.columns.dependent
    if not len(dependent):
        return kept
    slopes = gaussians.columns.dependence * gaussians.deviations
    lengths = np.linalg.norm(slopes, axis=1)
    step = max(1, BATCH_NUMBERS // slopes.size)
    for start in range(0, len(kept), step):
        some = slice(start, start + step)
        news = slopes * ~observed[some, None] * observed[some][:, dependent, None]
        for place, column in enumerate(dependent):  # Gram-Schmidt, for all patterns at once
            size = np.linalg.norm(news[:, place], axis=1)
            kept[some, column] = is_new = size > _FAINTEST_SLOPE * lengths[place]
            if is_new.any():
                direction = news[:, place, None] / np.where(is_new, size, np.inf)[:, None, None]
                later = news[:, place + 1 :]
                later -= (later * direction).sum(axis=2, keepdims=True) * direction
    return kept


def _smaller_block(gaussians: Gaussians, sizes: Array) -> Array:
    smaller: Array = np.minimum(sizes, gaussians.n_used - sizes)
    return smaller


def _repays_a_model(gaussians: Gaussians, sizes: Indices, counts: Indices) -> Mask:
    """By rough costs in nanoseconds: of factoring once, against a factor for each row."""
    (K, p), G = gaussians.means.shape, len(gaussians.covariances)

    def factoring(order: Array) -> Array:
        cost: Array = 300 + order**2 * (5 + order / 40)
        return cost

    per_row = G * (2 * p + factoring(_smaller_block(gaussians, sizes))) + 20 * K
    repays: Mask = (counts * per_row > 3e5 + 10 * K * p + G * factoring(sizes)) & (sizes > 0)
    return repays
