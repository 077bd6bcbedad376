"""Labels that have been shuffled, as far as the rows are exchangeable."""

import numbers
from collections.abc import Iterator

import numpy as np

from gda._base.checks import check_count
from gda._base.random import generator_of
from gda._base.typing import Array, Data, Indices
from gda.inputs import as_labels
from gda.many.problems import naming
from gda.moments.folds import Folds


class Permutations:
    """Those that were given, or so many drawn afresh on each reading, always the same.

    Labels are shuffled within each fold and group. Where none of those has two classes, as in
    leave-one-out, or in groups that are each of one class, they are shuffled among them instead.
    """

    def __init__(
        self,
        permutations: Data,
        random_state: Data,
        classes: Array,
        labels: Indices,
        folds: Folds,
        groups: Indices | None,
    ) -> None:
        self._labels, self._given, n = labels, None, len(labels)
        if not isinstance(permutations, numbers.Number):
            self._given = _checked(permutations, classes, n)
            permutations = len(self._given)
        check_count("permutations", permutations, least=0)
        self._count = int(permutations)
        if self._given is not None or not self._count:
            return
        self._seed = generator_of(random_state).integers(2**63)
        strata = np.zeros(n, np.intp)
        if folds.times_held_out().max() == 1:
            strata[folds.held_out()] = np.arange(1, len(folds.tests) + 1).repeat(
                [*map(len, folds.tests)]
            )
        if groups is not None:
            strata = strata * n + groups
        #: What is shuffled: each row's unit, and each unit's stratum and label.
        self._units, self._strata = np.arange(n), np.unique(strata, return_inverse=True)[1]
        if _is_pure(self._strata, labels):
            self._strata = np.zeros(n, np.intp) if groups is None else groups
        if groups is not None and _is_pure(groups, labels):
            _, firsts, self._units = np.unique(groups, return_index=True, return_inverse=True)
            self._labels, self._strata = labels[firsts], np.zeros(len(firsts), np.intp)

    def __len__(self) -> int:
        return self._count

    def chunks(self, most: int) -> Iterator[tuple[Indices, Indices]]:
        """Their numbers, from 1, and their labels."""
        if self._given is None and self._count:
            generator, places = np.random.default_rng(self._seed), self._strata.argsort().argsort()
        for start in range(0, self._count, most):
            some = np.arange(start, min(start + most, self._count))
            if self._given is not None:
                yield some + 1, self._given[some].astype(np.intp)
                continue
            keys = self._strata + generator.random((len(some), len(places))) / 2
            yield some + 1, self._labels[keys.argsort(axis=1)[:, places[self._units]]]


def _is_pure(strata: Indices, labels: Indices) -> bool:
    return len(np.unique(strata * (labels.max() + 1) + labels)) == len(np.unique(strata))


def _checked(permutations: Data, classes: Array, n_rows: int) -> Indices:
    if np.ndim(permutations) != 2 or np.shape(permutations)[1] != n_rows:
        raise ValueError(
            f"permutations must be a count, or labels of shape (count, {n_rows}); got "
            + (f"shape {np.shape(permutations)}" if np.ndim(permutations) else repr(permutations))
        )
    rows = np.asarray(permutations) if hasattr(permutations, "shape") else permutations
    found = np.empty((len(rows), n_rows), np.min_scalar_type(len(classes)))
    for i, labels in enumerate(rows):
        with naming(f"permutation {i}"):
            found[i] = as_labels(labels, n_rows).positions(classes, 0, n_rows)
    return found
