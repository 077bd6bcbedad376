"""Gaussian discriminant analysis on a compiled, streaming core.

`Moments` sum up the data, a `Model` scores rows, and the estimators give both scikit-learn's
interface. Importing gda loads NumPy alone: estimators and adapters load on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from gda._base.dispatch import VERSION as __version__
from gda._base.dispatch import show_config
from gda.detectors.background import BackgroundModel
from gda.discriminative.linear import LinearModel
from gda.errors import SingularCovarianceWarning
from gda.loading import load
from gda.many.label_columns import snr
from gda.many.model import BatchedModel
from gda.model import Model
from gda.moments import Moments

if TYPE_CHECKING:
    from gda.estimators.background import Background
    from gda.estimators.batched import Batched
    from gda.estimators.discriminants import LDA, QDA, NaiveBayes
    from gda.estimators.logistic import LogisticRegression
    from gda.estimators.rdacv import RDACV
    from gda.estimators.validation import cross_validate
    from gda.validation.result import CrossValidation

__all__ = [
    "LDA",
    "QDA",
    "RDACV",
    "Background",
    "BackgroundModel",
    "Batched",
    "BatchedModel",
    "CrossValidation",
    "LinearModel",
    "LogisticRegression",
    "Model",
    "Moments",
    "NaiveBayes",
    "SingularCovarianceWarning",
    "__version__",
    "cross_validate",
    "load",
    "show_config",
    "snr",
]

_ESTIMATORS = {
    "Background": "background",
    "Batched": "batched",
    "CrossValidation": "validation",
    "LDA": "discriminants",
    "LogisticRegression": "logistic",
    "NaiveBayes": "discriminants",
    "QDA": "discriminants",
    "RDACV": "rdacv",
    "cross_validate": "validation",
}
_ADAPTERS = ("dask", "io", "onnx", "plot", "spark")


def __getattr__(name: str) -> Any:
    if name in _ESTIMATORS:
        found = getattr(importlib.import_module(f"gda.estimators.{_ESTIMATORS[name]}"), name)
        return globals().setdefault(name, found)
    if name in _ADAPTERS:
        return importlib.import_module(f"gda.{name}")
    raise AttributeError(f"module 'gda' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
