"""The models of one call: one for each labelling, fold, neighbourhood and slice."""

from dataclasses import dataclass

import numpy as np

from gda._base.locks import cached_property
from gda._base.typing import Array, Data, Indices
from gda.inputs import Schema, Table, as_table
from gda.inputs.features import is_sparse
from gda.many.problems import as_slices, has_slices, naming, selected, with_gaps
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

    def table(self, problem: int) -> Table:
        table = self._table
        if self._slices is not None:
            table = as_table(self._slices[:, :, problem % self.n_slices])
        return selected(table, self.columns(problem)).without(self._nodata)._replace(float32=False)

    def name(self, problem: int) -> list[str]:
        i, t = divmod(problem, self.n_slices)
        return [f"neighbourhood {i}"] * self.has_neighbours + [f"slice {t}"] * self.has_slices

    @cached_property
    def array(self) -> Array:
        """(n, p, T), without the nodata taken out."""
        if self._slices is not None:
            return self._slices
        block = self._table.read(0, self.n_rows)
        is_whole = isinstance(block, np.ndarray) and len(block) == self.n_rows
        return np.asarray(block if is_whole else self._table.take(np.arange(self.n_rows)))[
            ..., None
        ]

    def values(self, neighbourhoods: Indices, slices: slice) -> Array:
        """(n, p, neighbourhoods, slices), for neighbourhoods of one size."""
        array = self.array[:, :, slices]
        if not self.has_neighbours:
            return with_gaps(array[:, :, None], self._nodata)
        columns = np.array([self.neighbourhoods[i] for i in neighbourhoods]).T
        return with_gaps(array.take(columns, axis=1), self._nodata)

    def in_every_slice(self, rows: Indices) -> Array:
        """(T, rows, p)"""
        return with_gaps(self.array[rows], self._nodata).transpose(2, 0, 1)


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
    found = []
    for i, columns in enumerate(neighbours):
        with naming(f"neighbourhood {i}"):
            found.append(schema.positions(columns))
    return found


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

    @property
    def n_tested(self) -> int:
        """The slices that each model is tested on."""
        return self.problems.n_slices if self.generalizes else 1

    @property
    def n_models(self) -> int:
        return len(self.problems) * len(self.folds.tests) * (1 + len(self.permutations))

    def name(self, problem: int, labelling: int = 0, fold: int | None = None) -> str:
        """Labelling 0 is the true one, and the permutations follow."""
        parts = [f"permutation {labelling - 1}"] * bool(labelling)
        return ", ".join(
            parts + [f"fold {fold}"] * (fold is not None) + self.problems.name(problem)
        )
