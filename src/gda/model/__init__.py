"""A fitted model: immutable, and free of scikit-learn."""

from gda.model.model import Model

__all__ = ["Model"]
