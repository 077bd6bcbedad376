"""Incomplete rows, sorted by the columns that they keep, for covariances that have correlations."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from gda._base.grouping import batches, split_by
from gda._base.typing import Array, Floats, Indices, Mask
from gda.gaussians.gaussians import Gaussians
from gda.gaussians.marginals import BATCH_NUMBERS, Group
from gda.inputs.table import rows_per_copy

if TYPE_CHECKING:
    from gda.gaussians.correlated import Correlated

# A dependent column with a fainter part in the missing ones tells more of rounding than of them.
_FAINTEST_SLOPE = 1e-4


def group_rows(
    gaussians: Gaussians, covariances: "Correlated", rows: Floats, may_use_precision: bool
) -> Iterator[Group]:
    """One group for each pattern that repays a model of its own, then the rest in batches."""
    (K, p), observed = gaussians.means.shape, ~np.isnan(rows)
    patterns, pattern_of, counts = distinct_rows(observed)
    patterns = _informative(gaussians, patterns)
    sizes = np.count_nonzero(patterns, axis=1)
    blocks = np.minimum(sizes, gaussians.n_used - sizes) if may_use_precision else sizes
    by_rows = counts * (covariances.block_cost(blocks, p) + 20 * K)
    common = _repays_a_model(by_rows, sizes, 10 * K * p + covariances.factoring_cost(sizes))
    kinds = 2 * sizes + patterns[:, gaussians.columns.dependent].any(axis=1)
    keys = np.where(common, 2 * p + 1 + common.cumsum(), kinds)
    for alike in split_by(keys[pattern_of]):
        first = pattern_of[alike[0]]
        if common[first]:
            for batch in batches(alike, rows_per_copy(K)):
                yield Group(batch, patterns[first, None], is_common=True)
            continue
        numbers = min(p, BATCH_NUMBERS // 64) + K + blocks[first] * (blocks[first] + K)
        for batch in batches(alike, BATCH_NUMBERS // numbers):
            yield Group(batch, patterns.take(pattern_of[batch], axis=0))


def _repays_a_model(by_rows: Array, sizes: Indices, factoring: Array) -> Mask:
    """By rough costs in nanoseconds: of a factor for each row, against factoring once."""
    repays: Mask = (by_rows > 3e5 + factoring) & (sizes > 0)
    return repays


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
    used = gaussians.used
    slopes = gaussians.columns.dependence * gaussians.deviations[used]
    least = _FAINTEST_SLOPE * np.linalg.norm(slopes, axis=1)
    step = max(1, BATCH_NUMBERS // slopes.size)
    for start in range(0, len(kept), step):
        seen = observed[start : start + step]
        news = slopes * ~seen[:, None, used] * seen[:, dependent, None]
        # Gram-Schmidt, for all patterns at once: each takes its first column that is still news.
        while (is_new := (sizes := np.linalg.norm(news, axis=2)) > least).any():
            some = np.flatnonzero(is_new.any(axis=1))
            first = is_new[some].argmax(axis=1)
            kept[start + some, dependent[first]] = True
            directions = news[some, first] / sizes[some, first, None]
            news[some] -= news[some] @ directions[..., None] * directions[:, None]
    return kept
