"""The parameters of a model."""

from gda.gaussians.gaussians import Gaussians

__all__ = ["Gaussians"]
