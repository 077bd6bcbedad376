"""The one meaning of `random_state`."""

from typing import Any

import numpy as np


def generator_of(random_state: Any) -> "np.random.Generator":
    """From None, a seed, a `numpy.random.Generator` or a `RandomState`."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31, size=4)
    return np.random.default_rng(random_state)
