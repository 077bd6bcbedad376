"""Labels that have been shuffled, as far as the rows are exchangeable."""

from collections.abc import Iterator

import numpy as np

from gda._base.random import generator_of
from gda._base.typing import Array, Data, Indices
from gda.inputs import as_labels
from gda.many.problems import naming
from gda.moments.folds import Folds


class Permutations:
    """Labellings that are read a chunk at a time, and are the same on each reading. Here, none."""

    #: A remark on why they make a poor test.
    doubt = ""

    def __len__(self) -> int:
        return 0

    def chunks(self, most: int) -> Iterator[Indices]:
        """The labels of those that share the true labels' folds."""
        return iter(())

    def orders(self) -> Iterator[Indices]:
        """The others: each a new order of the rows, for the labels and the folds together."""
        return iter(())


class Given(Permutations):
    def __init__(self, labels: Data, classes: Array, n_rows: int) -> None:
        if np.ndim(labels) != 2 or np.shape(labels)[1] != n_rows:
            raise ValueError(
                f"permutations must be a count, or labels of shape (count, {n_rows}); got "
                + (f"shape {np.shape(labels)}" if np.ndim(labels) else repr(labels))
            )
        rows = np.asarray(labels) if hasattr(labels, "shape") else labels
        self._labels = np.empty((len(rows), n_rows), np.min_scalar_type(len(classes)))
        for i, own in enumerate(rows):
            with naming(f"permutation {i}"):
                self._labels[i] = as_labels(own, n_rows).positions(classes, 0, n_rows)

    def __len__(self) -> int:
        return len(self._labels)

    def chunks(self, most: int) -> Iterator[Indices]:
        return (self._labels[at : at + most].astype(np.intp) for at in range(0, len(self), most))


class Drawn(Permutations):
    """Units are shuffled within strata. A unit is a row, or a group if each has one class.

    Folds may have been balanced for the true labels, and any others would then score too low. So
    a stratum lies within one fold; and where folds overlap, they move along with the labels.
    """

    def __init__(
        self, count: int, random_state: Data, labels: Indices, folds: Folds, groups: Indices | None
    ) -> None:
        self._count, self._seed = count, generator_of(random_state).integers(2**63)
        n, overlap = len(labels), folds.times_held_out().max() > 1
        strata = np.zeros(n, np.intp)
        for fold, test in enumerate(() if overlap else folds.tests, 1):
            strata[test] = fold
        self._units, widest = np.arange(n), np.zeros(n, np.intp) if groups is None else groups
        self._moves_folds = overlap and (groups is None or _splits_a_group(folds, groups))
        if groups is not None and _is_pure(groups, labels):
            _, firsts, self._units = np.unique(groups, return_index=True, return_inverse=True)
            strata = strata[firsts] * _is_pure(groups, strata)
            labels, widest, self._moves_folds = labels[firsts], 0 * firsts, False
        strata = np.unique(strata * n + widest, return_inverse=True)[1]
        self._labels, self._strata = labels, widest if _is_pure(strata, labels) else strata
        if (share := _changed(self._strata, labels)) < _changed(0 * strata, labels) / 4:
            self.doubt = (
                f"Shuffling within folds and groups changes only {share:.1%} of the labels, so the "
                "p-values say little: pass your own permutations."
            )

    def __len__(self) -> int:
        return self._count

    def _orders(self, most: int) -> Iterator[Indices]:
        generator, places = np.random.default_rng(self._seed), self._strata.argsort().argsort()
        for start in range(0, self._count, most):
            keys = generator.random((min(most, self._count - start), len(places))) / 2
            yield (self._strata + keys).argsort(axis=1)[:, places[self._units]]

    def chunks(self, most: int) -> Iterator[Indices]:
        return (
            self._labels[orders] for orders in (() if self._moves_folds else self._orders(most))
        )

    def orders(self) -> Iterator[Indices]:
        return (orders[0] for orders in (self._orders(1) if self._moves_folds else ()))


def _splits_a_group(folds: Folds, groups: Indices) -> bool:
    sizes = np.bincount(groups)
    return any(sizes[np.unique(groups[test])].sum() > len(test) for test in folds.tests)


def _changed(strata: Indices, labels: Indices) -> float:
    """The share of the labels that shuffling within these strata is expected to change."""
    cells, counts = np.unique(strata * (labels.max() + 1) + labels, return_counts=True)
    sizes = np.bincount(strata)[cells // (labels.max() + 1)]
    return float(counts @ (1 - counts / sizes) / len(labels))


def _is_pure(strata: Indices, labels: Indices) -> bool:
    return len(np.unique(strata * (labels.max() + 1) + labels)) == len(np.unique(strata))
