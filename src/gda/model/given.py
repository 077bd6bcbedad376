"""Gaussians from means and covariances that the user gives."""

import contextlib

import numpy as np

from gda._base import checks
from gda._base.typing import Array, Data, Floats
from gda.errors import listing
from gda.gaussians import Gaussians
from gda.gaussians.cholesky import diagonals, factorise
from gda.inputs import as_labels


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
    covariances = _symmetric(covariances.reshape(-1, p, p))
    labels = np.arange(K) if classes is None else _distinct_labels(classes, K)
    variances = diagonals(covariances)
    if (
        np.any((variances > 0) & (variances < 1e-280))
        or max(np.abs(variances).max() ** 0.5, np.abs(means).max()) > 1e140
    ):
        raise ValueError(
            "deviations must be within 1e-140 to 1e140, and means below 1e140: rescale them"
        )
    factors = factorise(covariances, np.sqrt(np.abs(variances)))
    invalid = factors.singular | (variances <= 0).any(axis=1)
    if invalid.any():
        whose = "" if shared else f" of class {listing(labels[invalid].tolist())}"
        raise ValueError(f"the covariance{whose} is not positive definite")
    gaussians = Gaussians(
        shared=shared,
        means=means,
        priors=np.full(K, 1 / K),
        present=np.ones(K, dtype=bool),
        covariances=covariances,
        whiteners=factors.whiteners,
        log_determinants=factors.log_determinants,
        used=np.ones(p, dtype=bool),
        dependent=np.empty(0, np.intp),
        dependence=np.empty((0, p)),
    )
    return gaussians, labels


def _symmetric(matrices: Floats) -> Floats:
    """Exactly so: factors read one triangle, and marginals may read the other."""
    return np.ascontiguousarray(matrices / 2 + matrices.swapaxes(1, 2) / 2)


def _distinct_labels(classes: Data, count: int) -> Array:
    labels = as_labels(classes, None)
    codes, values = labels.encode(0, count + 1, 1)
    if len(values) != count or len(codes.to_numpy()) != count:
        raise ValueError(f"classes must hold {count} distinct labels, one for each mean")
    ordered: Array = values[codes.to_numpy()]
    return ordered
