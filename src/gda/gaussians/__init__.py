"""The parameters of a model, and all that depends on the structure of its covariances.

`covariances` says what every structure can do; `dense` and `diagonal` do it, and `shared` makes
one covariance serve all classes. `Gaussians` add means and priors, and state a `Formula` for each
kind of score.
"""

from gda.gaussians.covariances import Covariances
from gda.gaussians.dense import ClassCovariances, SharedCovariance
from gda.gaussians.diagonal import DiagonalCovariances
from gda.gaussians.formula import Formula, Scores
from gda.gaussians.gaussians import Calibration, Columns, Gaussians
from gda.gaussians.linear import LinearGaussians

#: By the `kind` of an estimator's options, and by the `scatter` of its moments.
BY_KIND: dict[str, type[Covariances]] = {
    each.kind: each for each in (SharedCovariance, ClassCovariances, DiagonalCovariances)
}
BY_SCATTER = {each.scatter: each for each in BY_KIND.values()}

__all__ = [
    "BY_KIND",
    "BY_SCATTER",
    "Calibration",
    "ClassCovariances",
    "Columns",
    "Covariances",
    "DiagonalCovariances",
    "Formula",
    "Gaussians",
    "LinearGaussians",
    "Scores",
    "SharedCovariance",
]
