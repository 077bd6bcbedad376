"""Noticing that a few enormous rows have made columns look redundant.

A row of fill values, such as -3.4e38, rounds every other row out of the sums, and the moments are
then those of columns that copy each other. Only the rows themselves can tell the difference.
"""

import numpy as np

from gda._base.typing import Floats, Indices
from gda.errors import Message, Option, SingularCovarianceWarning, listing, warn
from gda.gaussians import Gaussians
from gda.inputs import LabelledRows
from gda.moments import Moments
from gda.moments.forgetting import faded_weights

_SAMPLED_ROWS = 256
_MOST_COLUMNS = 32


def warn_if_swamped(fitted: Gaussians, moments: Moments, given: LabelledRows) -> None:
    """Judged on the last rows, which `half_life` has faded least."""
    table, n = given.table, given.table.n_rows
    start = max(n - _SAMPLED_ROWS, 0)
    rows = np.concatenate([some for _, _, some in table.arrays(start)])
    counted = ~np.isnan(rows).any(axis=1)
    weights = faded_weights(given.weights, moments.half_life, start, n, n)
    if weights is not None:
        counted &= weights > 1e-3 * moments.counts.sum() / n
    if counted.any() and len(swamped := _swamped_columns(fitted, rows[counted])):
        warn(
            Message(
                "A few enormous rows hide the rest, so columns such as "
                f"{listing(map(moments.schema.column, swamped))} look redundant and were left out. "
                "Drop those rows, or turn fill values into NaN and set ",
                Option("missing", "marginalize"),
                ".",
            ),
            SingularCovarianceWarning,
        )


def _swamped_columns(gaussians: Gaussians, rows: Floats) -> Indices:
    """Some of the dependent columns whose relation most of these training rows plainly break."""
    dependent = gaussians.columns.dependent[:_MOST_COLUMNS]
    slopes = gaussians.columns.dependence[:_MOST_COLUMNS]
    parts = np.abs(slopes) * gaussians.deviations
    slopes = slopes * (parts > 1e-4 * parts.max(axis=1, keepdims=True))  # the rest is rounding
    values = rows[:, dependent]
    misses, spreads = _spread(values - rows @ slopes.T), _spread(values)
    sizes = np.median(np.abs(values) + np.abs(rows) @ np.abs(slopes).T, axis=0)
    return dependent.compress((spreads > 0) & (misses > 0.1 * spreads) & (misses > 1e-4 * sizes))


def _spread(values: Floats) -> Floats:
    """The median absolute deviation of each column, which wild rows do not move."""
    spread: Floats = np.median(np.abs(values - np.median(values, axis=0)), axis=0)
    return spread
