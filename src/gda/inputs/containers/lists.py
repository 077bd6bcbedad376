"""An Arrow column of lists, such as embeddings, as rows."""

from typing import Any

import numpy as np

from gda._base.typing import Array
from gda.errors import BadValueError


def stack_lists(column: Any, name: str) -> Array:
    """(n, p), in place where Arrow allows. A missing element reads as NaN."""
    lengths = column.value_lengths().fill_null(0).to_numpy()
    width = int(lengths[0]) if len(column) else 0
    for row in np.flatnonzero((lengths != width) | (lengths == 0))[:1]:
        problem = f"the list has {lengths[row]} values; every row needs a list of the same length"
        raise BadValueError(problem, int(row), name)
    values: Array = column.flatten().to_numpy(zero_copy_only=False)
    if values.dtype == object:  # booleans with gaps
        values = values.astype(np.float64)
    return values.reshape(len(column), width)
