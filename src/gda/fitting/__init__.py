"""From moments and options to a model: in `fit`, at once; in `training`, when it is needed."""

from gda.fitting.fit import check_complete, check_has_weight, check_streamable, fit_model
from gda.fitting.training import Training

__all__ = ["Training", "check_complete", "check_has_weight", "check_streamable", "fit_model"]
