"""What `half_life` does to weights: each is halved for every so many later rows."""

import numpy as np

from gda._base.typing import Floats
from gda.inputs.columns import Column
from gda.inputs.weights import check_weights

# Weights that have faded further count as zero, which keeps subnormal numbers out of the sums.
_LAST_HALVING = 400
#: A class with less than this share of the heaviest's weight is forgotten. Which rows count as
#: zero depends on the chunks, so this comes well before that could matter.
FORGOTTEN = 2.0**-300


def fade(later_rows: Floats, half_life: float) -> Floats:
    """The share of a row's weight that is left after so many later rows."""
    halvings = later_rows / half_life
    fades: Floats = np.exp2(-np.minimum(halvings, _LAST_HALVING)) * (halvings < _LAST_HALVING)
    return fades


def faded_weights(
    weights: Column | None, half_life: float | None, start: int, stop: int, n_rows: int
) -> Floats | None:
    """What rows `start` to `stop` weigh once all `n_rows` are in; None if each weighs 1."""
    some = None if weights is None else np.require(weights[start:stop], np.float64, ["C", "A"])
    if half_life is None:
        return some
    fades = fade(np.arange(n_rows - 1.0 - start, n_rows - 1.0 - stop, -1), half_life)
    if some is None:
        return fades
    check_weights(some, start)  # a fade of zero would hide a negative weight
    faded: Floats = some * fades
    return faded
