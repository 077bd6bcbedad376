"""The parts of a low-rank covariance: rows that many share, and each one's weights."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gda._base.locks import cached_property
from gda._base.typing import Floats, Indices
from gda.gaussians.axes import Axes, Strip
from gda.saving import archive


class Rows:
    """Never written to. They are in groups, each from one of the `bounds` to the next."""

    def __init__(self, values: Floats, bounds: Indices | None = None) -> None:
        self.values = values
        self.bounds = np.array([0, len(values)]) if bounds is None else bounds
        self.sizes = np.diff(self.bounds)
        self._last: SharedAxes | None = None

    @cached_property
    def squares(self) -> Floats:
        """(groups, p): the sum of the squares of each column."""
        squares = np.empty((len(self.sizes), self.values.shape[1]))
        for sums, (start, stop) in zip(squares, pairwise(self.bounds), strict=True):
            np.einsum("ij,ij->j", self.values[start:stop], self.values[start:stop], out=sums)
        return squares

    def axes(self, scale: Floats) -> tuple["SharedAxes", float]:
        """Of all the rows, under a scale that is so many times smaller than this one.

        Judging a sample and factoring its estimates so share one product of the rows.
        """
        if (last := self._last) is not None and last.strip.scale.any():
            known, largest = last.strip.scale, scale.argmax()
            ratio = float(scale[largest] / known[largest]) if known[largest] else 0.0
            if ratio and (np.abs(scale - ratio * known) <= 1e-14 * scale).all():
                return last, ratio
        self._last = found = SharedAxes(Strip(self.values, np.ones(len(self.values)), scale))
        return found, 1.0


class SharedAxes:
    def __init__(self, strip: Strip) -> None:
        self.strip, self.axes = strip, Axes.of_strips([strip])

    @cached_property
    def loadings(self) -> Floats:
        return self.axes.loadings(self.strip)


class Term(NamedTuple):
    """Covariance g has the products of each group's rows, times `weights[g]` and `scales[g]`."""

    rows: Rows
    weights: Floats  # (G, groups)
    scales: Floats  # (G, p), or (1, p) for all

    def scale_of(self, g: int) -> Floats:
        scale: Floats = self.scales[g % len(self.scales)]
        return scale

    def span(self, weights: Floats) -> tuple[slice, Floats]:
        """The rows from the first group with weight to the last, and the weight of each."""
        rows, found = self.rows, np.flatnonzero(weights * self.rows.sizes)
        first, end = (found[0], found[-1] + 1) if len(found) else (0, 0)
        each = weights[first:end].repeat(rows.sizes[first:end])
        return slice(rows.bounds[first], rows.bounds[end]), each

    def strip(self, g: int) -> Strip:
        span, weights = self.span(self.weights[g])
        return Strip(self.rows.values[span], weights, self.scale_of(g))

    def common_weights(self) -> Floats:
        """(G,): the weight that each covariance gives to all the rows at least."""
        weights = self.weights[:, self.rows.sizes > 0]
        least: Floats = weights.min(axis=1) if weights.size else np.ones(len(weights))
        return least

    def own_weights(self) -> Floats:
        """What `weights` have beyond those and beyond rounding."""
        excess = self.weights - self.common_weights()[:, None]
        own: Floats = excess * (excess > 1e-14 * np.abs(self.weights)) * (self.rows.sizes > 0)
        return own

    def is_like(self, other: "Term") -> bool:
        """Whether the two differ only in their weights."""
        return self.rows.values is other.rows.values and np.array_equal(self.scales, other.scales)

    def to_state(self) -> archive.State:
        return {
            "rows": self.rows.values,
            "bounds": self.rows.bounds.astype(np.int64),
            "weights": self.weights,
            "scales": None if (self.scales == 1).all() else self.scales,
        }

    @classmethod
    def from_state(cls, saved: archive.Fields, G: int, p: int) -> "Term":
        bounds = saved.bounds("bounds")
        rows = Rows(saved.floats("rows", (bounds[-1], p)), bounds)
        scales: Floats = np.ones((1, p))
        if saved["scales"] is not None:
            scales = saved.floats("scales", (G if len(saved["scales"]) > 1 else 1, p))
        return cls(rows, saved.floats("weights", (G, len(bounds) - 1)), scales)
