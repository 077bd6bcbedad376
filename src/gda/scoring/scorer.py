"""Every scoring method of a model: which task it is, and the checks around it."""

from typing import NamedTuple

import numpy as np

from gda._base.typing import Array, Data
from gda.inputs import Schema, Table, as_table
from gda.scoring.formulas import Scores
from gda.scoring.plan import Formula
from gda.scoring.task import Ending, Results, Task

_LOOK_UP_ROWS = 1 << 16


class Request(NamedTuple):
    """What to compute. `top` is the k of `predict_top_k`."""

    scores: Scores
    ending: Ending
    top: int = 1

    @property
    def has_priors(self) -> bool:
        return self.scores not in ("distance", "likelihood")


PREDICT = Request("posterior", "label")
PROBA = Request("posterior", "proba")
LOG_PROBA = Request("posterior", "log_proba")
DECISION = Request("decision", "scores")
LOG_ODDS = Request("posterior", "difference")
MAHALANOBIS = Request("distance", "distances")
LIKELIHOOD = Request("likelihood", "scores")
DENSITY = Request("joint", "log_sum")
TYPICALITY = Request("joint", "typicality")


class BaseScorer:
    """Runs a request over what the user passed. Tasks are made on first use, and never change."""

    def __init__(self, classes: Array, schema: Schema, owner: str) -> None:
        self.classes, self.schema, self.owner = classes, schema, owner
        # The core copies labels as bytes, which Python objects are not.
        positions = np.arange(len(classes), dtype=np.min_scalar_type(len(classes)))
        self._keys = positions if classes.dtype.hasobject else classes
        self._tasks: dict[Request, Task] = {}
        self._plain: dict[Request, Task] = {}  # those that `_plain_task` has passed

    def task(self, request: Request) -> Task:
        raise NotImplementedError

    def _is_indirect(self, request: Request) -> bool:
        """Whether the request takes more than running its task."""
        return False

    def score(self, request: Request, X: Data, out: Array | None, n_threads: int | None) -> Array:
        """The one result of a request."""
        if type(X) is np.ndarray and out is None:
            task = self._plain.get(request) or self._plain_task(request)
            if task is not None and (quick := task.job.quick(X, n_threads)) is not None:
                is_final = task.has_values or self._keys is self.classes
                return quick if is_final else self.classes.take(quick)
        values, labels = self.results(request, X, out, n_threads)
        result = labels if values is None else values
        assert result is not None
        return result

    def _plain_task(self, request: Request) -> Task | None:
        """The task for a request that needs nothing beyond one call of the core."""
        if self.schema.names is not None or self._is_indirect(request):
            return None
        return self._plain.setdefault(request, self.task(request))

    def table(self, X: Data) -> Table:
        """X, checked against the columns of the fit."""
        table = as_table(X)
        self.schema.check(table.schema, self.owner)
        return table

    def results(
        self, request: Request, X: Data, out: Array | None, n_threads: int | None
    ) -> Results:
        table, task = self.table(X), self.task(request)
        as_objects = task.classes is not None and self._keys is not self.classes
        if out is not None:
            check_out(out, X, task, table, self.classes.dtype)
        if out is None or as_objects:
            results = task.allocate(table.n_rows, table.narrow)
        else:
            results = Results(out, None) if task.has_values else Results(None, out)
        self.run(request, table, results, n_threads)
        if as_objects and results.labels is not None:
            return results._replace(labels=self._look_up(results.labels, out))
        return results

    def _look_up(self, positions: Array, out: Array | None) -> Array:
        """In pieces, since `take` first widens all the positions that it is given."""
        labels = np.empty(positions.shape, self.classes.dtype) if out is None else out
        for start in range(0, len(positions), _LOOK_UP_ROWS):
            rows = slice(start, start + _LOOK_UP_ROWS)
            self.classes.take(positions[rows], out=labels[rows], mode="clip")
        return labels

    def run(self, request: Request, table: Table, results: Results, n_threads: int | None) -> None:
        """Fill `results`, whose labels are positions if the classes are Python objects."""
        self.task(request).run(table, results, n_threads)


class FormulaScorer(BaseScorer):
    """Answers every request from one formula."""

    def __init__(self, formula: Formula, classes: Array, schema: Schema, owner: str) -> None:
        super().__init__(classes, schema, owner)
        self.formula = formula

    def task(self, request: Request) -> Task:
        if request not in self._tasks:
            self._tasks[request] = Task(self.formula, request.ending, self._keys, top=request.top)
        return self._tasks[request]


def check_out(out: Array, X: Data, task: Task, table: Table, label_dtype: np.dtype | None) -> None:
    """Refuse an `out` that the core could not write the task's result to."""
    shape = (table.n_rows, *task.job.row_shape)
    dtype = np.dtype(np.float32 if table.narrow else np.float64) if task.has_values else label_dtype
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
