"""The models of moments that were saved without one in format version 1.

Those were streams in pickles, and backgrounds. They must score as they did, so they get the
estimate of that time: the textbook's wherever it exists, and otherwise "oas".
"""

import contextlib
from dataclasses import replace

import numpy as np

from gda._base.typing import Floats, Mask
from gda.estimation import Estimate, estimate
from gda.estimation.columns import FLOOR
from gda.fitting.fit import check_has_weight
from gda.gaussians.cholesky import RANK_TOLERANCE, reciprocal
from gda.moments import Moments
from gda.options import Options


def first_estimate(moments: Moments, options: Options) -> Estimate:
    check_has_weight(moments)
    sample = moments.statistics()
    scatter, counts = sample.scatter, sample.counts
    if options.structure.fits_columns_apart:  # a variance of 0 had a floor
        degrees, variances = sample.degrees(options.ddof)[:, None], scatter.variances
        floors = FLOOR * variances.sum(axis=0) * degrees * reciprocal(degrees.sum(keepdims=True))
        variances[:] = np.where(variances > 1e-20 * floors, variances, floors)
    else:  # columns that depend on earlier ones were left out, even with shrinkage
        gaps = sample.means - counts @ sample.means / counts.sum()
        dependent = _dependent(scatter.total().matrix(0) + gaps.T * counts @ gaps, sample.n_rows)
        scatter.clear(dependent)
        sample.means[:, dependent] = 0
    moments = moments.with_statistics(sample)
    if options.shrinkage is None:
        with contextlib.suppress(ValueError):
            return estimate(moments, replace(options, shrinkage=0))._replace(support=None)
        options = replace(options, shrinkage="oas")
    return estimate(moments, options)._replace(support=None)


def _dependent(scatter: Floats, n_rows: int) -> Mask:
    """The columns that earlier ones explain, unless that is because the rows are few."""
    units = reciprocal(np.sqrt(scatter.diagonal()))
    correlations, factor = scatter * units * units[:, None], np.zeros(scatter.shape)
    for j in range(len(units)):
        rest = correlations[j, j:] - factor[:j, j] @ factor[:j, j:]
        if rest[0] > RANK_TOLERANCE:
            factor[j, j:] = rest / np.sqrt(rest[0])
    dependent: Mask = factor.diagonal() == 0
    return dependent & (n_rows > 1.25 * np.count_nonzero(~dependent) + 1)
