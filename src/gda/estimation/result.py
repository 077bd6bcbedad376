"""What estimation gives."""

from typing import NamedTuple

import numpy as np

from gda._base.batch import PerModel
from gda._base.typing import Floats, Mask
from gda.gaussians import LOW_RANK, Covariances, Gaussians
from gda.saving import archive


class Support(NamedTuple):
    """What the error of a fit depends on."""

    #: By class: its rows, not counting the repeats that the rank gave away.
    rows: Floats
    #: By covariance: the weight in it of the sample covariance of its own rows.
    own: Floats


class Estimate(NamedTuple):
    gaussians: Gaussians
    #: By covariance: the share that is the target's.
    shrinkage: Floats
    #: The columns that are constant within classes and differ between them.
    separating: Mask
    #: None where the parameters count as exact.
    support: Support | None = None
    #: Friedman's lambda that comes nearest to the pooling of the automatic estimate.
    pooling: PerModel = 0.0
    #: Why the default is not the textbook's estimate, if it is not. Never saved.
    warning: str | None = None
    #: The rows that came after the covariances were estimated, and are only in the rest.
    age: int = 0

    def to_state(self) -> archive.State:
        return {
            "shrinkage": self.shrinkage,
            "separating": self.separating,
            "gaussians": self.gaussians.to_state(),
            "support": None if self.support is None else self.support._asdict(),
            "pooling": self.pooling,
            "age": self.age,
        }

    @classmethod
    def from_state(
        cls, saved: archive.Fields, structure: type[Covariances], K: int, p: int
    ) -> "Estimate":
        if saved.part("gaussians").get("form") == "low rank":
            structure = LOW_RANK[structure]
        gaussians = Gaussians.from_state(saved["gaussians"], structure, K, p)
        G = len(gaussians.covariances)
        found = cls(
            gaussians, saved.floats("shrinkage", (G,)), saved.array("separating", np.bool_, (p,))
        )
        found = found._replace(age=saved.count("age") if saved.version > 1 else 0)
        if saved.version == 1 or saved["support"] is None:
            return found
        support = saved.part("support")
        return found._replace(
            support=Support(
                support.floats("rows", (K,), False), support.floats("own", (G,), False)
            ),
            pooling=saved.number("pooling"),
        )
