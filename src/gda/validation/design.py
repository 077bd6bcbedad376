"""The models of one call: one for each labelling, fold, neighbourhood and slice."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gda._base.typing import Array, Data, Indices
from gda.inputs import Schema, Table, as_table
from gda.inputs.features import is_sparse
from gda.many.problems import as_slices, column_sets, has_slices, selected, with_gaps
from gda.moments.folds import Folds
from gda.options import Options
from gda.validation.permutations import Permutations


class Problems:
    """Problem ``i * T + t`` is the columns of neighbourhood i in slice t."""

    def __init__(self, X: Data, neighbours: Data, nodata: float | None) -> None:
        self.has_slices, self._nodata = has_slices(X), nodata
        self._slices = as_slices(X) if self.has_slices else None
        self._table = as_table(X if self._slices is None else self._slices[:, :, 0])
        self.n_rows, self.n_slices = (
            self._table.n_rows,
            1 if self._slices is None else self._slices.shape[2],
        )
        self._sparse = X.tocsc() if is_sparse(X) and neighbours is not None else None
        is_plain = type(X) is np.ndarray and not self.has_slices and X.dtype.kind in "biuf"
        #: (n, p, T), if that needs no copy.
        self._array = X[..., None] if is_plain else self._slices
        self.has_neighbours = neighbours is not None
        self.neighbourhoods: list[Indices | None] = [None]
        if self.has_neighbours:
            self.neighbourhoods = [*_neighbourhoods(neighbours, self._table.schema)]
        p = self._table.n_columns
        self.widths = np.array([p if each is None else len(each) for each in self.neighbourhoods])

    def __len__(self) -> int:
        return len(self.neighbourhoods) * self.n_slices

    def columns(self, problem: int) -> Indices | None:
        return self.neighbourhoods[problem // self.n_slices]

    def _of_columns(self, columns: Indices | None) -> Table:
        """Of an X that has no slices. A sparse one is not made dense beyond those."""
        if columns is None or self._sparse is None:
            return selected(self._table, columns)
        return as_table(self._sparse[:, columns])

    def table(self, problem: int) -> Table:
        if self._slices is None:
            table = self._of_columns(self.columns(problem))
        else:
            table = selected(
                as_table(self._slices[:, :, problem % self.n_slices]), self.columns(problem)
            )
        return table.without(self._nodata)._replace(float32=False)

    def name(self, problem: int) -> list[str]:
        i, t = divmod(problem, self.n_slices)
        return [f"neighbourhood {i}"] * self.has_neighbours + [f"slice {t}"] * self.has_slices

    def values(self, neighbourhoods: Indices, slices: slice) -> Array:
        """(n, p, neighbourhoods, slices), for neighbourhoods of one size."""
        array, used = self._array, None
        if self.has_neighbours:
            columns = np.array([self.neighbourhoods[i] for i in neighbourhoods]).T
            if array is None:
                used = np.unique(columns)
                columns = used.searchsorted(columns)
        if array is None:
            array = self._of_columns(used).take(np.arange(self.n_rows))[..., None]
        array = array[:, :, slices]
        chosen = array.take(columns, axis=1) if self.has_neighbours else array[:, :, None]
        return with_gaps(chosen, self._nodata)

    def in_every_slice(self, rows: Indices) -> Array:
        """(T, rows, p)"""
        assert self._slices is not None
        return with_gaps(self._slices[rows], self._nodata).transpose(2, 0, 1)


def _neighbourhoods(neighbours: Data, schema: Schema) -> list[Indices]:
    is_mask = getattr(neighbours, "ndim", 0) == 2 and neighbours.dtype == bool
    if is_sparse(neighbours) or is_mask:
        from scipy.sparse import csr_array

        if neighbours.shape[1] != schema.n_features:
            raise ValueError(
                f"neighbours has shape {neighbours.shape}, but needs a column for each of X's "
                f"{schema.n_features}"
            )
        matrix = csr_array(neighbours != 0).sorted_indices()
        neighbours = np.split(matrix.indices, matrix.indptr[1:-1]) if matrix.shape[0] else []
    if not hasattr(neighbours, "__len__") or isinstance(neighbours, str) or not len(neighbours):
        raise ValueError("neighbours must be a list of arrays of columns, or a sparse matrix")
    return column_sets(neighbours, schema, "neighbourhood")


@dataclass(frozen=True)
class Design:
    options: Options
    problems: Problems
    classes: Array
    #: Each row's position among the classes.
    labels: Indices
    folds: Folds
    permutations: Permutations
    #: Whether each model is tested on every slice.
    generalizes: bool
    #: The number of the `labels`: 0 for the true ones, and from 1 for the permutations.
    labelling: int = 0

    def with_moved_folds(self) -> Iterator["Design"]:
        """This, and one for each permutation that has folds of its own."""
        yield self
        for i, order in enumerate(self.permutations.orders(), 1):
            labels, folds = self.labels[order], self.folds.reordered(order)
            yield replace(
                self, labels=labels, folds=folds, permutations=Permutations(), labelling=i
            )

    def labellings(self, most: int) -> Iterator[tuple[Indices, Indices]]:
        """Their numbers and their labels, a chunk at a time."""
        yield np.array([self.labelling]), self.labels[None]
        for i, labels in enumerate(self.permutations.chunks(most)):
            yield 1 + i * most + np.arange(len(labels)), labels

    @property
    def n_tested(self) -> int:
        """The slices that each model is tested on."""
        return self.problems.n_slices if self.generalizes else 1

    @property
    def n_models(self) -> int:
        return len(self.problems) * len(self.folds.tests) * (1 + len(self.permutations))

    def name(self, problem: int, labelling: int = 0, fold: int | None = None) -> str:
        parts = [f"permutation {labelling - 1}"] * bool(labelling)
        return ", ".join(
            parts + [f"fold {fold}"] * (fold is not None) + self.problems.name(problem)
        )
