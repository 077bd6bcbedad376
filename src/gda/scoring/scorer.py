"""One formula, run over the rows of a table and reduced to some outputs."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np

from gda import _core
from gda._base.locks import cached_property
from gda._base.machine import resolve_threads, step_size
from gda._base.typing import Array, Floats, Indices, Mask
from gda.gaussians import Formula, Gaussians
from gda.gaussians.formula import unchanged
from gda.inputs import Block, Table, as_table, take_rows
from gda.inputs.table import rows_per_copy
from gda.scoring.outputs import POSITION, Output, Results, scores_for
from gda.scoring.packing import against_first, float32_plan, float64_plan
from gda.scoring.screen import LEAST_PRUNED, rows_to_repay_screen, screen_of

#: In deviations: where a row's direction alone decides its class, and its squares still fit.
REMOTE = 2.0**300
# The same where the core is handed the scores, and squares those.
_REMOTE_OF_GIVEN = 2.0**120
# A formula's function takes so many numbers at a time, though enough rows to repay its weights.
_FUNCTION_NUMBERS, _FUNCTION_ROWS = 1 << 17, 48
# Less work does not repay making a float32 plan.
_FLOAT32_CYCLES = 2e4
# Labels of so many float64 rows, that cost more than this each, are first tried in float32.
_ROUNDED_ROWS, _ROUNDED_CYCLES = 256, 12
_BLOCK_ROWS, _SURE_COLUMNS = 1 << 22, 128
# So many rows show whether a screen pays, and whether pruning does. It takes no fewer than these.
_TRIAL_ROWS, _LEAST_SCREENED = 288, 48


class Scoring(Protocol):
    """A `Scorer`, or something that does more around one."""

    @property
    def allocate(self) -> Callable[[int, type], Results]: ...

    @property
    def score_array(self) -> Callable[[Array, int | None], Array | None]: ...

    def score(self, table: Table, results: Results, n_threads: int | None) -> None: ...


class Scorer:
    """`labels` stand for the classes in results, and are of a fixed size.

    `cost` chooses the class of labels and typicality, and `tails` are for the latter.
    """

    def __init__(
        self,
        formula: Formula,
        outputs: tuple[Output, ...],
        labels: Array | None = None,
        cost: Floats | None = None,
        tails: Floats | None = None,
    ) -> None:
        self.formula, self.outputs, self.labels = formula, outputs, labels
        chooses = tails is not None or "label" in [output.kind for output in outputs]
        self.cost = cost if chooses else None
        self._plan = float64_plan(formula)
        K, p = len(formula.offsets), len(formula.origin)
        described = [(o.kind, math.prod(o.row_shape(K)), self._labels_of(o)) for o in outputs]
        self._core = _core.Scorer(self._plan, described, self.cost, tails)
        self._cycles, self._rows_labelled = self._plan.cycles, 0
        self._only_labels = all(output.kind == "label" for output in outputs)
        # Sizes of an array: up to the first there is nothing to choose, and beyond the last it
        # must be cut into blocks.
        self._few, self._many = p * _FLOAT32_CYCLES / self._cycles, p * step_size(self._cycles)

    def _labels_of(self, output: Output) -> Array | None:
        if output == POSITION:
            K = len(self.formula.offsets)
            return np.arange(K, dtype=np.min_scalar_type(-K))
        return self.labels if output.labels else None

    def allocate(self, n_rows: int, dtype: type = np.float64) -> Results:
        results = {}
        for output in self.outputs:
            shape = (n_rows, *output.row_shape(len(self.formula.offsets)))
            if output.labels and (labels := self._labels_of(output)) is not None:
                results[output.labels] = np.empty(shape, labels.dtype)
            if output.values:
                results[output.values] = np.empty(shape, dtype)
        return results

    def score_array(self, X: Array, n_threads: int | None) -> Array | None:
        """The one result, if one call of the core can give it."""
        if self.formula.function:
            return None
        if X.size < self._few:
            return self._core.score_array(X, None, 1)
        if not 0 < X.size <= self._many or X.ndim != 2 or self._has_earned_screen(len(X)):
            return None
        float32 = self._float32_plan if self._tries_float32(len(X), X.dtype.char == "f") else None
        return self._core.score_array(X, float32, self._threads(len(X), n_threads))

    def score_rows(self, rows: Array, n_threads: int | None) -> Results:
        """Float64 results for an array whose columns have been checked."""
        results = self.allocate(len(rows))
        self.score(as_table(rows)._replace(float32=False), results, n_threads)
        return results

    def score(self, table: Table, results: Results, n_threads: int | None) -> None:
        """Fill `results`."""
        for places, rows in self.score_finite(table, results, n_threads):
            table.check_finite(rows, places, allow_nan=False)

    def score_finite(
        self, table: Table, results: Results, n_threads: int | None
    ) -> Iterator[tuple[Indices, Floats]]:
        """Fill `results`, but yield the rows with a NaN or an infinity, after their places."""
        for start, stop, block, first, threads in self._steps(table, n_threads):
            arrays = [array[start:stop] for array in results.values()]
            unscored, whole = np.zeros(stop - start, dtype=bool), stop - start == table.n_rows
            is_computed = self.formula.function and (
                self.formula.function is not unchanged or self.formula.gain != 1
            )
            given = self._computed(block) if is_computed else block
            if self._core.run(given, arrays, table.float32, unscored, whole, first, threads):
                continue
            left, step = np.flatnonzero(unscored), rows_per_copy(table.n_columns)
            for picks in np.split(left, range(step, len(left), step)):
                rows = take_rows(block, picks)
                if (remote := finite_rows(rows)).any():
                    assign(results, start + picks[remote], self._remote(rows[remote], n_threads))
                    rows, picks = rows[~remote], picks[~remote]
                if len(picks):
                    yield start + picks, rows

    def _steps(
        self, table: Table, n_threads: int | None
    ) -> Iterator[tuple[int, int, Block, _core.Plan | _core.Screening | None, int]]:
        """Blocks after their bounds; what goes first on each, and the threads."""
        n, done, cycles = table.n_rows, 0, self._cycles
        threads = self._threads(n, n_threads)
        first: _core.Plan | _core.Screening | None = None
        if self._has_earned_screen(n) and (screen := self._screen):
            trial = _core.Screening(screen, table.n_columns >= LEAST_PRUNED)
            for start, done, block in table.blocks(n, 0, n if n < 4 * _TRIAL_ROWS else _TRIAL_ROWS):
                yield start, done, block, trial, threads
            # As shares of the time that float64 takes.
            in_full = done * self._plan.multiplications
            rounded, exact = trial.rounded / 4 / in_full, trial.exact / in_full
            if rounded + exact < (0.5 if self._tries_float32(n, table.float32) else 0.9):
                first, cycles = _core.Screening(screen, rounded < 0.21), cycles * (rounded + exact)
        if first is None and done < n and self._tries_float32(n, table.float32):
            first = self._float32_plan
        # BLAS may round a row differently in another cut.
        most_rows = step_size(cycles, 1 if self._plan.blas else threads)
        if self.formula.function:
            most_rows = max(_FUNCTION_NUMBERS // table.n_columns, _FUNCTION_ROWS)
        for start, stop, block in table.blocks(min(_BLOCK_ROWS, max(most_rows, 48)), done):
            yield start, stop, block, first, threads

    def _has_earned_screen(self, n_rows: int) -> bool:
        """Labels are the same either way, so their calls may share the cost of making it."""
        if n_rows < _LEAST_SCREENED:
            return False
        if n_rows + self._rows_labelled >= self._rows_to_repay_screen:
            return True
        self._rows_labelled += n_rows * self._only_labels
        return False

    @cached_property
    def _rows_to_repay_screen(self) -> float:
        suits = all(
            o.kind in ("label", "top") and o.top <= _core.MOST_LEADERS for o in self.outputs
        )
        return (
            rows_to_repay_screen(self.formula, self._plan)
            if suits and self.cost is None
            else math.inf
        )

    @cached_property
    def _screen(self) -> _core.Screen | None:
        with np.errstate(all="ignore"):
            return screen_of(self.formula, self._plan)

    def _computed(self, block: Block) -> Floats:
        """The scores that the formula's function gives, for the core to reduce."""
        formula = self.formula
        assert formula.function is not None
        with np.errstate(all="ignore"):  # the core lists the rows that are not finite
            scores: Floats = formula.function(take_rows(block, slice(None)) - formula.origin)
            scores *= formula.gain**2
            # Rounding must not leave a distance below zero.
            return np.minimum(scores, 0, out=scores) if formula.covariances else scores

    def _threads(self, n_rows: int, n_threads: int | None) -> int:
        return resolve_threads(n_threads) if _core.repays_threads(self._cycles * n_rows) else 1

    def _tries_float32(self, n_rows: int, float32: bool) -> bool:
        repays = self._only_labels and n_rows >= _ROUNDED_ROWS and self._cycles > _ROUNDED_CYCLES
        return self._cycles * n_rows >= _FLOAT32_CYCLES and (float32 or repays)

    @cached_property
    def _float32_plan(self) -> _core.Plan | None:
        if self.cost is not None or self.formula.function:
            return None
        with np.errstate(all="ignore"):
            return float32_plan(
                self.formula, self._plan.blas, min(map(self._tolerated, self.outputs))
            )

    def _tolerated(self, output: Output) -> float:
        """With a larger error in the typical row's scores, float64 would redo too many rows."""
        if self.formula.anchors is not None and output.kind == "label":
            return math.inf  # most rows of such classes have a huge lead
        if output.scores == "typical":
            degrees = max(int(np.count_nonzero(self.formula.deviations)) - 2, 0)
            return 1e-4 * math.sqrt(3 * degrees) * self.formula.gain**2
        limit = {"label": 2e-2, "proba": 5e-3, "top": 5e-3}.get(output.kind, 4e-4)
        if (
            self.formula.covariances
            and len(self.formula.origin) >= _SURE_COLUMNS
            and output.kind in ("proba", "top")
        ):
            limit *= 6  # most rows are then sure enough of their class to bear it
        if self.formula.covariances and output.kind in ("scores", "distances", "log_sum"):
            limit += 1e-4 * len(self.formula.origin) / 2  # these are held to a relative error
        return limit

    def _remote(self, rows: Floats, n_threads: int | None) -> Results:
        """Rows whose squares would overflow: score them from nearer, and scale the scores up."""
        given = rows.copy()
        reach = _REMOTE_OF_GIVEN if self.formula.function else REMOTE
        halvings = halve_remote(rows, self.formula.origin, self.formula.deviations, reach)
        if not np.isfinite(rows).all() or np.array_equal(rows, given):
            raise ValueError(
                "the scores overflow float64 even near the model's centre: its means are too many "
                "standard deviations apart, or from 0"
            )
        return self.scale_up(self.score_rows(rows, n_threads), halvings)

    def scale_up(self, results: Results, halvings: Array) -> Results:
        """Turn the results of rows that `halve_remote` moved into those of the rows as given."""
        powers = halvings * (2 if self.formula.covariances else 1)
        for output in self.outputs if halvings.any() else ():
            if output.values and not output.is_bounded:
                with np.errstate(over="ignore"):
                    np.ldexp(results[output.values].T, powers, out=results[output.values].T)
        return results


def scorer_of(gaussians: Gaussians, outputs: tuple[Output, ...], *settings: Any) -> Scorer:
    """The scorer of complete rows. `settings` are the further arguments of a `Scorer`."""
    formula = gaussians.formula(scores := scores_for(outputs))
    return Scorer(against_first(formula) if scores == "posterior" else formula, outputs, *settings)


def assign(results: Results, places: Indices, some: Results) -> None:
    with np.errstate(over="ignore"):  # to infinity, in float32
        for name, array in results.items():
            array[places] = some[name]


def finite_rows(rows: Floats) -> Mask:
    finite: Mask = np.einsum("ij,j->i", rows, np.zeros(rows.shape[1])) == 0
    return finite


def halve_remote(rows: Floats, origin: Floats, deviations: Floats, reach: float = REMOTE) -> Array:
    """Halve remote rows towards the origin, in place. Returns how often each was halved."""
    halvings = np.zeros(len(rows), dtype=np.intc)
    limits = np.abs(origin) + reach * deviations
    largest = max(np.fmax.reduce(rows, None), -np.fmin.reduce(rows, None))
    if largest > np.min(limits, where=deviations > 0, initial=reach):
        beyond = np.abs(rows) > limits
        np.copyto(rows, origin, where=beyond & (deviations == 0))
        remote = np.flatnonzero((beyond & (deviations > 0)).any(axis=1))
        halves = rows[remote] / 2 - origin / 2
        sizes = np.frexp(halves)[1] - np.frexp(reach * deviations)[1]
        halvings[remote] = np.where(beyond[remote] & (halves != 0), sizes, 0).max(axis=1) + 1
        rows[remote] = origin + np.ldexp(halves, 1 - halvings[remote, None])
    return halvings
