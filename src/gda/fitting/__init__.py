"""From moments and options to a model."""

from gda.fitting.fitting import (
    Training,
    check_complete,
    check_has_weight,
    check_streamable,
    fit_model,
)

__all__ = ["Training", "check_complete", "check_has_weight", "check_streamable", "fit_model"]
