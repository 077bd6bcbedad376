"""The core's sums, with the label of each class."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gda import _core
from gda._base.locks import cached_property
from gda._base.machine import check_memory
from gda._base.typing import Array
from gda.inputs.classes import unify

# The sums, the covariances, their whiteners and half as much again for a plan.
_COPIES_IN_A_FIT = 3.5


@dataclass
class Tally:
    """Classes keep the slot in which they arrived, so a new one moves no other.

    A tally's labels never change. Its sums are added to in place, by the one `Moments` that owns
    them, until they are `shared`.
    """

    kind: str
    n_features: int
    labels: Array
    slots: dict[Any, int]
    sums: _core.Sums
    shared: bool = False

    @classmethod
    def of(cls, kind: str, n_features: int, labels: Array) -> "Tally":
        """Empty sums for distinct labels."""
        _check_size(kind, n_features, len(labels))
        sums = _core.Sums(kind, n_features, len(labels))
        return cls(kind, n_features, labels, _slots(labels), sums)

    @cached_property
    def order(self) -> list[int]:
        """The slots, by increasing label."""
        slots: list[int] = self.labels.argsort().tolist()
        return slots

    def including(self, labels: Array) -> tuple["Tally", list[int]]:
        """A tally that may be added to and has these classes too, and the slot of each."""
        merged, slots = self.labels, self.slots
        if labels.dtype != merged.dtype or labels.dtype.kind == "O":
            merged, labels = unify(merged, labels)
            if merged.dtype != self.labels.dtype:  # a date's key depends on its unit
                slots = _slots(merged)
        values = labels.tolist()
        new = {value: place for place, value in enumerate(values) if value not in slots}
        if new:
            merged = np.concatenate([merged, labels[list(new.values())]])
            slots = slots | {value: slot for slot, value in enumerate(new, len(slots))}
            _check_size(self.kind, self.n_features, len(slots))
        sums = self.sums
        if len(slots) > sums.capacity:  # with room to spare, so that growing is cheap on average
            sums = sums.resized(len(self.slots), max(len(slots), sums.capacity * 3 // 2))
        elif self.shared:
            sums = sums.resized(len(self.slots), sums.capacity)
        return Tally(self.kind, self.n_features, merged, slots, sums), [slots[v] for v in values]


def _slots(labels: Array) -> dict[Any, int]:
    return {label: slot for slot, label in enumerate(labels.tolist())}


def _check_size(kind: str, n_features: int, n_classes: int) -> None:
    matrices = {"class": n_classes, "pooled": 1, "diagonal": 0}[kind]
    n_bytes = _COPIES_IN_A_FIT * 8 * (n_features + 8) * (matrices * n_features + 3 * n_classes)
    if n_bytes < 1 << 26:
        return
    way_out = {
        "class": "LDA keeps one matrix for all classes, and NaiveBayes keeps none.",
        "pooled": "NaiveBayes keeps no matrix.",
        "diagonal": "Use fewer features or classes.",
    }[kind]
    if n_classes > 1000:
        way_out += " With so many classes, check that the label is not an id column."
    check_memory(n_bytes, f"A fit of {n_classes:,} classes and {n_features:,} features", way_out)
