"""One covariance that serves all classes, however it is stored."""

from typing import Any, Self

import numpy as np

from gda._base.typing import Floats, Indices, Mask
from gda.gaussians.covariances import Covariances
from gda.gaussians.linear import LinearGaussians


class Shared(Covariances):
    """A stack of one. Goes before the class that stores it, among the bases."""

    kind, estimator, scatter = "lda", "LDA", "pooled"
    made_from = ("pooled", "class")
    options = ("shrinkage", "shrinkage_target", "n_components", "rank")

    @classmethod
    def shape(cls, K: int, p: int) -> tuple[int, ...]:
        return cls.shape_of_one(p)

    @classmethod
    def from_array(cls, array: Floats) -> Self:
        return cls(array[None])

    @classmethod
    def from_scatter(cls, scatter: Covariances) -> Covariances:
        return scatter if isinstance(scatter, Shared) else scatter.total().as_shared()

    def __len__(self) -> int:
        return 1

    def as_seen(self, by_covariance: Floats) -> Any:
        return by_covariance[0]

    def owners(self, K: int) -> Indices:
        return np.zeros(K, np.intp)

    @classmethod
    def by_covariance(
        cls, by_class: Floats, classes: list[int] | Indices | slice = slice(None)
    ) -> Floats:
        totals: Floats = by_class.sum(axis=0, keepdims=True)
        return totals

    def typical_variances(self, present: Mask) -> Floats:
        variances: Floats = self.variances[0]
        return variances

    def gaussians(
        self, means: Floats, priors: Floats, present: Mask, *rest: Any
    ) -> LinearGaussians:
        return LinearGaussians(means, priors, present, self, *rest)

    def whiten_each(self, gaps: Floats) -> Floats:
        return self.whiten(gaps, 0)
