"""Fisher's discriminant directions."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gda._base.typing import Floats
from gda.gaussians.gaussians import Gaussians


class Projection(NamedTuple):
    """min(K - 1, p) directions, by decreasing variance between the classes."""

    #: (p, directions): whitens the within-class covariance.
    scalings: Floats
    #: The prior-weighted variance of the class means along each direction.
    between: Floats

    @property
    def explained_variance_ratio(self) -> Floats:
        ratio: Floats = self.between / (self.between.sum() or 1)
        return ratio


def most_directions(n_classes: int, n_features: int) -> int:
    return min(n_classes - 1, n_features)


def discriminant_directions(gaussians: Gaussians) -> Projection:
    """Each direction's sign makes its largest standardised loading positive."""
    n_classes, p = gaussians.means.shape
    count = most_directions(n_classes, p)
    found = min(count, gaussians.n_used)
    scalings, between = np.zeros((p, count)), np.zeros(count)
    if found == 0:
        return Projection(scalings, between)
    used = gaussians.used
    centres = gaussians.whitened_means(gaussians.centre)[:, used]
    if not np.isfinite(centres).all():  # LAPACK's SVD may never return from infinity
        raise ValueError("the scores overflow float64: the means are too many deviations apart")
    _, sizes, directions = np.linalg.svd(np.sqrt(gaussians.priors)[:, None] * centres, False)
    scalings[:, :found] = gaussians.whiteners[0][used].T @ directions[:found].T
    # Equal means still differ by their rounding.
    rounding = np.abs(gaussians.whiteners[0]) @ np.spacing(
        np.abs(gaussians.centre) + gaussians.deviations
    )
    between[:found] = np.square(sizes[:found]) * (sizes[:found] > 4 * np.linalg.norm(rounding))

    loadings = scalings * gaussians.deviations[:, None]
    largest = (np.abs(loadings) >= (1 - 1e-6) * np.abs(loadings).max(axis=0)).argmax(axis=0)
    scalings *= np.where(loadings[largest, np.arange(count)] < 0, -1, 1)
    return Projection(scalings, between)


def reduce_rank(gaussians: Gaussians, projection: Projection, rank: int) -> Gaussians:
    """The same Gaussians, with means that differ only along the first `rank` directions."""
    scalings, centre = projection.scalings[:, :rank], gaussians.centre
    positions = (gaussians.means - centre) @ scalings
    moves = positions @ (gaussians.covariances[0] @ scalings).T * gaussians.used
    moves[:, gaussians.dependent] = moves @ gaussians.dependence.T
    return replace(gaussians, means=centre + moves)
