"""The sufficient statistics of labelled rows.

`Moments` is the public, growing object. It holds `ClassSums`, which wrap the core's sums, and
hands out `Statistics`: the same numbers as plain arrays.
"""

from gda.moments.moments import Moments
from gda.moments.statistics import Census, Statistics

__all__ = ["Census", "Moments", "Statistics"]
