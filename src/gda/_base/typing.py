"""Names for the array types used throughout."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: Always float64; NumPy's annotations lose the precision in arithmetic.
Floats: TypeAlias = NDArray[np.floating[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.intp]
#: Anything that `gda.inputs` reads: an array, a list, a frame, a series or a sparse matrix.
Data: TypeAlias = Any
