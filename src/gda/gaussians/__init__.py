"""The parameters of a model, and all that depends on the structure of its covariances.

`covariances` says what every structure can do. `diagonal` does it for independent columns; `dense`
and `low_rank` are the two forms of `correlated` ones, and `shared` makes one serve all classes.
`Gaussians` add means and priors, and state a `Formula` for each kind of score.
"""

from gda.gaussians.covariances import Covariances
from gda.gaussians.dense import ClassCovariances, SharedCovariance
from gda.gaussians.diagonal import DiagonalCovariances
from gda.gaussians.formula import Formula, Scores
from gda.gaussians.gaussians import Calibration, Columns, Gaussians
from gda.gaussians.linear import LinearGaussians
from gda.gaussians.low_rank import ClassLowRank, LowRank, SharedLowRank

#: By the `kind` of an estimator's options, and by the `scatter` of its moments.
BY_KIND: dict[str, type[Covariances]] = {
    each.kind: each for each in (SharedCovariance, ClassCovariances, DiagonalCovariances)
}
BY_SCATTER = {each.scatter: each for each in BY_KIND.values()}
#: The low-rank form of the structures that have one.
LOW_RANK: dict[type[Covariances], type[LowRank]] = {
    SharedCovariance: SharedLowRank,
    ClassCovariances: ClassLowRank,
}

__all__ = [
    "BY_KIND",
    "BY_SCATTER",
    "LOW_RANK",
    "Calibration",
    "ClassCovariances",
    "Columns",
    "Covariances",
    "DiagonalCovariances",
    "Formula",
    "Gaussians",
    "LinearGaussians",
    "LowRank",
    "Scores",
    "SharedCovariance",
    "SharedLowRank",
]
