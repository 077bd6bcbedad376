"""One formula with one ending, run over a table."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from gda import _core
from gda._base.machine import resolve_threads
from gda._base.typing import Array, Floats, Indices, Mask
from gda.inputs import Block, Table, as_table, take_rows
from gda.inputs.table import rows_per_copy
from gda.scoring.plan import Formula

Ending = Literal[
    "scores",
    "distances",
    "difference",
    "label",
    "cheapest",
    "proba",
    "log_proba",
    "log_sum",
    "top",
    "typicality",
]

# With a larger error in the typical row's scores, float64 would redo too many rows.
_NARROW_LIMITS = {"label": 2e-2, "proba": 5e-3, "top": 5e-3}
_NARROW_LIMIT = 4e-4
# A block takes a fraction of a second, after which Python hears Ctrl-C.
_BLOCK_CYCLES = 3e8
_BLOCK_ROWS = 1 << 22
#: In deviations: where a row's direction alone decides its class, and its squares still fit.
REMOTE = 2.0**300
# The endings whose values do not grow with a row's distance.
_BOUNDED = ("proba", "top", "typicality")


class Results(NamedTuple):
    """Either or both, with a first axis of rows."""

    values: Array | None
    labels: Array | None

    def rows(self, start: int, stop: int) -> "Results":
        values, labels = self
        return Results(
            None if values is None else values[start:stop],
            None if labels is None else labels[start:stop],
        )

    def assign(self, rows: Indices, source: "Results") -> None:
        with np.errstate(over="ignore"):  # to infinity, in float32
            for target, some in zip(self, source, strict=True):
                if target is not None:
                    target[rows] = some


#: Scores rows with missing values: `(a copy of the rows, their places in the results, results)`.
Marginaliser: TypeAlias = Callable[[Floats, Indices, Results], None]


class Task:
    """A formula and an ending, as a job for the core.

    `classes` are the labels to write and `top` how many. `cost` is for the ending "cheapest", and
    `degrees`, of freedom, for "typicality". "Narrow" means float32 here, and "wide" float64.
    """

    def __init__(
        self,
        formula: Formula,
        ending: Ending,
        classes: Array | None = None,
        *,
        top: int = 1,
        cost: Floats | None = None,
        degrees: int = 0,
    ) -> None:
        self.formula, self.ending = formula, ending
        self.has_values = ending not in ("label", "cheapest")
        self.classes = classes if not self.has_values or ending == "top" else None
        gains = None
        if ending == "cheapest" and cost is not None:
            layout = _core.Layout(False, False, formula.wide_layout)
            gains = _core.Weights(
                layout, np.ascontiguousarray(-cost.T)[None], np.ones(len(cost)), False
            )
        limit = _NARROW_LIMITS.get(ending, _NARROW_LIMIT)
        if formula.factors is not None and ending in ("scores", "distances", "log_sum"):
            limit += 1e-4 * len(formula.origin) / 2  # these are held to a relative error
        if ending == "typicality":
            limit = 1e-4 * np.sqrt(3 * max(degrees - 2, 0))
        self.job = _core.Job(
            formula.wide_plan(),
            ending,
            resolve_threads,
            make_narrow=partial(formula.narrow_plan, limit),
            table=self.classes,
            top=top,
            gains=gains,
            degrees=degrees,
        )

    def allocate(self, n_rows: int, narrow: bool) -> Results:
        shape = (n_rows, *self.job.row_shape)
        return Results(
            np.empty(shape, np.float32 if narrow else np.float64) if self.has_values else None,
            None if self.classes is None else np.empty(shape, self.classes.dtype),
        )

    def blocks(
        self, table: Table, n_threads: int | None, grouped: bool = False
    ) -> Iterator[tuple[int, int, Block]]:
        plan = self.job.wide
        # BLAS, and grouping by missing values, may round a row differently in another cut.
        cycles = _BLOCK_CYCLES * (1 if plan.blas or grouped else resolve_threads(n_threads))
        return table.blocks(int(min(_BLOCK_ROWS, max(cycles / plan.cycles, 48))))

    def run(
        self,
        table: Table,
        results: Results,
        n_threads: int | None,
        marginalise: Marginaliser | None = None,
    ) -> None:
        """Fill `results`. The core hands back the rows that are invalid, incomplete or remote."""
        for start, stop, block in self.blocks(table, n_threads, marginalise is not None):
            some, unscored = results.rows(start, stop), np.zeros(stop - start, dtype=bool)
            if self.job.run(block, table.narrow, *some, unscored, table.n_rows, n_threads):
                continue
            rows, step = np.flatnonzero(unscored), rows_per_copy(table.n_columns)
            for picks in np.split(rows, range(step, len(rows), step)):
                values = take_rows(block, picks)
                table.check_finite(values, start + picks, allow_nan=marginalise is not None)
                remote = ~incomplete_rows(values)
                if remote.any():
                    some.assign(picks[remote], self._score_remote(values[remote], n_threads))
                    values, picks = values[~remote], picks[~remote]
                if marginalise is not None and len(picks):
                    marginalise(values, picks, some)

    def score(self, rows: Array, n_threads: int | None) -> Results:
        """Float64 results for an array with no missing values."""
        results = self.allocate(len(rows), narrow=False)
        self.run(as_table(rows)._replace(narrow=False), results, n_threads)
        return results

    def _score_remote(self, rows: Floats, n_threads: int | None) -> Results:
        """Rows whose squares would overflow: score them from nearer, and scale the scores up."""
        given = rows.copy()
        halvings = draw_in(rows, self.formula.origin, self.formula.deviations)
        if not np.isfinite(rows).all() or np.array_equal(rows, given):
            raise ValueError(
                "the scores overflow float64 even near the model's centre: its means are too many "
                "standard deviations apart, or from 0"
            )
        return self.scale_up(self.score(rows, n_threads), halvings)

    def scale_up(self, results: Results, halvings: Array) -> Results:
        """Turn the results of rows that `draw_in` moved into those of the rows as they were."""
        if results.values is not None and self.ending not in _BOUNDED and halvings.any():
            powers = halvings * (1 if self.formula.factors is None else 2)
            with np.errstate(over="ignore"):
                np.ldexp(results.values.T, powers, out=results.values.T)
        return results


def incomplete_rows(rows: Floats) -> Mask:
    """Which rows have a NaN, among rows with no infinity."""
    incomplete: Mask = np.isnan(np.einsum("ij,j->i", rows, np.zeros(rows.shape[1])))
    return incomplete


def draw_in(rows: Floats, origin: Floats, deviations: Floats) -> Array:
    """Move remote rows towards the origin, in place. Returns how often each was halved."""
    halvings = np.zeros(len(rows), dtype=np.intc)
    limits = np.abs(origin) + REMOTE * deviations
    largest = max(np.fmax.reduce(rows, None), -np.fmin.reduce(rows, None))
    if largest > np.min(limits, where=deviations > 0, initial=REMOTE):
        beyond = np.abs(rows) > limits
        np.copyto(rows, origin, where=beyond & (deviations == 0))
        remote = np.flatnonzero((beyond & (deviations > 0)).any(axis=1))
        halves = rows[remote] / 2 - origin / 2
        sizes = np.frexp(halves)[1] - np.frexp(REMOTE * deviations)[1]
        halvings[remote] = np.where(beyond[remote] & (halves != 0), sizes, 0).max(axis=1) + 1
        rows[remote] = origin + np.ldexp(halves, 1 - halvings[remote, None])
    return halvings
