"""Gaussians from means and covariances that the user gives."""

import contextlib

import numpy as np

from gda._base import checks
from gda._base.typing import Array, Data, Floats
from gda.errors import listing
from gda.gaussians.dense import ClassCovariances, SharedCovariance
from gda.gaussians.gaussians import Columns, Gaussians
from gda.inputs.targets import distinct_labels


def given_gaussians(means: Data, covariance: Data, classes: Data) -> tuple[Gaussians, Array]:
    """The Gaussians, with equal priors, and their labels."""
    means = checks.finite_array("means", means, 2)
    shared = True
    with contextlib.suppress(ValueError):  # ragged, which the next check puts into words
        shared = np.ndim(covariance) != 3
    covariances = checks.finite_array("covariance", covariance, 2 if shared else 3)
    K, p = means.shape
    if not means.size or covariances.shape not in ((p, p), (K, p, p)):
        raise ValueError(
            f"means has shape {means.shape}, so covariance needs shape {(p, p)} or "
            f"{(K, p, p)}, and neither may be empty; it has {covariances.shape}"
        )
    checks.check_symmetric("covariance", covariances)
    stack = (SharedCovariance if shared else ClassCovariances).from_array(_symmetric(covariances))
    labels = np.arange(K) if classes is None else distinct_labels(classes, K)
    variances = stack.variances
    if (
        np.any((variances > 0) & (variances < 1e-280))
        or max(np.abs(variances).max() ** 0.5, np.abs(means).max()) > 1e140
    ):
        raise ValueError(
            "deviations must be within 1e-140 to 1e140, and means below 1e140: rescale them"
        )
    columns = Columns.every(p)
    if (invalid := stack.factor_on(columns.used).factors.singular).any():
        whose = "" if shared else f" of class {listing(labels[invalid].tolist())}"
        raise ValueError(f"the covariance{whose} is not positive definite")
    return stack.gaussians(means, np.full(K, 1 / K), np.ones(K, dtype=bool), columns), labels


def _symmetric(matrices: Floats) -> Floats:
    """Exactly so: factors read one triangle, and marginals may read the other."""
    return np.ascontiguousarray(matrices / 2 + matrices.swapaxes(-1, -2) / 2)
