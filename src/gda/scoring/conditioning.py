"""How near to singular the covariances are, on the correlation scale."""

import numpy as np

from gda._base.typing import Floats
from gda.gaussians import Gaussians
from gda.gaussians.cholesky import diagonals


def variance_inflation(gaussians: Gaussians) -> Floats:
    """(G, p): each column's variance over the part of it that the other columns leave."""
    whiteners = gaussians.whiteners
    precisions = (
        np.square(whiteners)
        if gaussians.diagonal
        else np.einsum("kij,kij->kj", whiteners, whiteners)
    )
    inflation: Floats = precisions * diagonals(gaussians.covariances)
    return inflation


def condition_numbers(gaussians: Gaussians) -> Floats:
    """(G,): each correlation matrix's largest eigenvalue over its smallest."""
    used, numbers = gaussians.used, np.ones(len(gaussians.covariances))
    if gaussians.diagonal or not used.any():
        return numbers
    for k, covariance in enumerate(gaussians.covariances):
        scale = np.sqrt(covariance.diagonal()[used])
        sizes = np.linalg.eigvalsh(covariance[np.ix_(used, used)] / scale / scale[:, None])
        numbers[k] = sizes[-1] / max(sizes[0], sizes[-1] * np.finfo(np.float64).eps)
    return numbers
