"""From the statistics of some rows to Gaussians.

`policy` chooses. `sample` holds the textbook's covariances, after `columns` and `pooling`.
`directions` and `evidence` judge how far the rows bear them out. Where they do not, `automatic`
takes over, with the amounts that `tuning` finds and a `diagnosis` for the warning. `shrinkage`
is for amounts and rules that the user names.
"""

from gda.estimation.policy import estimate
from gda.estimation.result import Estimate

__all__ = ["Estimate", "estimate"]
