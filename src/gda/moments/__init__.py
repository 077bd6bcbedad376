"""The sufficient statistics of labelled rows."""

from gda.moments.moments import Moments, ScatterKind

__all__ = ["Moments", "ScatterKind"]
