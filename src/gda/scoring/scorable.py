"""What every model does around its scorers: checking the input, and giving labels their type."""

import numpy as np

from gda._base.locks import cached_property
from gda._base.typing import Array, Data
from gda.inputs import Schema, Table, as_table
from gda.scoring.outputs import POSITION, Output, Results
from gda.scoring.scorer import Scoring

_LOOK_UP_ROWS = 1 << 16


class Scorable:
    """An immutable model, whose scorers are made on first use."""

    classes: Array
    schema: Schema
    #: The value that stands for a missing one.
    nodata: float | None = None

    @property
    def name(self) -> str:
        """Of the estimator that fits it."""
        raise NotImplementedError

    def _new_scorer(self, outputs: tuple[Output, ...], labels: Array) -> Scoring:
        raise NotImplementedError

    @cached_property
    def _scorers(self) -> dict[tuple[Output, ...], Scoring]:
        return {}

    @cached_property
    def _labels(self) -> Array:
        """The core copies labels as bytes. Python objects are none, so they go by position."""
        K = len(self.classes)
        has_objects = self.classes.dtype.hasobject
        return np.arange(K, dtype=np.min_scalar_type(K)) if has_objects else self.classes

    @cached_property
    def _takes_plain_arrays(self) -> bool:
        return self.schema.names is None and self.nodata is None

    def _scorer(self, outputs: tuple[Output, ...]) -> Scoring:
        if outputs not in self._scorers:
            self._scorers[outputs] = self._new_scorer(outputs, self._labels)
        return self._scorers[outputs]

    @property
    def n_features(self) -> int:
        """p, the columns that were left out included."""
        return self.schema.n_features

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """None unless X had column names that are all strings."""
        return self.schema.names

    def table(self, X: Data) -> Table:
        """X, checked against the columns of the fit."""
        table = as_table(X)
        self.schema.check(table.schema, self.name)
        return table.without(self.nodata)

    def result(self, output: Output, X: Data, out: Array | None, n_threads: int | None) -> Array:
        """The one result of an output."""
        scorer = self._scorers.get((output,)) or self._scorer((output,))
        plain = type(X) is np.ndarray and out is None and self._takes_plain_arrays
        if plain and (result := scorer.score_array(X, n_threads)) is not None:
            is_final = output.values or self._labels is self.classes
            return result if is_final else self.classes.take(result)
        (result,) = self.results((output,), X, n_threads, out).values()
        return result

    def results(
        self, outputs: tuple[Output, ...], X: Data, n_threads: int | None, out: Array | None = None
    ) -> Results:
        """Several outputs from one pass. `out` is for a single result."""
        table, scorer = self.table(X), self._scorer(outputs)
        dtype = np.float32 if table.float32 else np.float64
        has_objects = self._labels is not self.classes
        objects = [o.labels for o in outputs if has_objects and o.labels and o != POSITION]
        results = scorer.allocate(table.n_rows if out is None or objects else 0, dtype)
        if out is not None:
            ((name, own),) = results.items()
            _check_out(out, self.classes.dtype if name in objects else own.dtype, own, X, table)
            results = results if name in objects else {name: out}
        scorer.score(table, results, n_threads)
        for name in objects:
            results[name] = self._look_up(results[name], out)
        return results

    def fill(self, output: Output, X: Data, out: Array, n_threads: int | None) -> None:
        """Write an output's values to rows that may be a slice of wider ones."""
        assert output.values is not None
        self._scorer((output,)).score(self.table(X), {output.values: out}, n_threads)

    def _look_up(self, positions: Array, out: Array | None) -> Array:
        """In pieces, since `take` first widens all the positions that it is given."""
        labels = np.empty(positions.shape, self.classes.dtype) if out is None else out
        for start in range(0, len(positions), _LOOK_UP_ROWS):
            rows = slice(start, start + _LOOK_UP_ROWS)
            self.classes.take(positions[rows], out=labels[rows], mode="clip")
        return labels


def _check_out(out: Array, dtype: np.dtype, like: Array, X: Data, table: Table) -> None:
    """Refuse an `out` that the core could not write to. Its rows must be shaped `like` these."""
    shape = (table.n_rows, *like.shape[1:])
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array; got {type(out).__name__}")
    if out.shape != shape or out.dtype != dtype:
        raise ValueError(
            f"out must have shape {shape} and dtype {dtype}; it has {out.shape} and {out.dtype}"
        )
    if not (out.flags.c_contiguous and out.flags.aligned and out.flags.writeable):
        raise ValueError("out must be writeable, aligned and C-contiguous")
    first = table.read(0, table.n_rows) if table.n_rows else []
    sources = [X] if isinstance(X, np.ndarray) else first if isinstance(first, list) else [first]
    if any(np.may_share_memory(out, source) for source in sources):
        raise ValueError("out must not share memory with X")
