"""Scoring under Gaussians, with the detours for classes far apart and for incomplete rows."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from gda._base.locks import cached_property
from gda._base.typing import Array, Data, Floats, Indices, Mask
from gda.gaussians import Gaussians
from gda.inputs import Schema, Table, as_table
from gda.scoring.formulas import Formulas
from gda.scoring.marginals import Marginals
from gda.scoring.neighbourhoods import INCOMPLETE, Neighbourhoods, most_local_tasks
from gda.scoring.patterns import group_rows
from gda.scoring.plan import Formula
from gda.scoring.scorer import (
    MAHALANOBIS,
    PREDICT,
    PROBA,
    TYPICALITY,
    BaseScorer,
    Request,
    check_out,
)
from gda.scoring.task import Marginaliser, Results, Task, draw_in

# For the cache of sub-models; one is kept whatever its size.
_CACHE_BYTES = 16 << 20


class GaussianScorer(BaseScorer):
    """Scores rows under Gaussians. With `marginalise`, on the features that each row has."""

    def __init__(
        self,
        gaussians: Gaussians,
        classes: Array,
        schema: Schema,
        owner: str,
        cost: Floats | None = None,
        marginalise: bool = False,
    ) -> None:
        super().__init__(classes, schema, owner)
        self.gaussians, self.cost, self.marginalise = gaussians, cost, marginalise
        self.formulas = Formulas(gaussians)
        self._endings: dict[Request, Task] = {}

    def task(self, request: Request) -> Task:
        if request not in self._tasks:
            self._tasks[request] = self._new_task(request, self.formulas.of(request.scores))
        return self._tasks[request]

    def _new_task(self, request: Request, formula: Formula) -> Task:
        weighs_cost = request.ending == "label" and self.cost is not None
        return Task(
            formula,
            "cheapest" if weighs_cost else request.ending,
            self._keys,
            top=request.top,
            cost=self.cost,
            degrees=max(self.gaussians.n_used, 1),
        )

    def _is_indirect(self, request: Request) -> bool:
        with_cost = request == TYPICALITY and self.cost is not None
        return with_cost or self.formulas.needs_local_origin(request.scores)

    def run(self, request: Request, table: Table, results: Results, n_threads: int | None) -> None:
        task = self.task(request)
        marginalise = self._marginaliser(task, partial(self._score_group, request, n_threads))
        if self._is_indirect(request):
            self._run_by_class(request, table, results, n_threads, marginalise)
        else:
            task.run(table, results, n_threads, marginalise)

    def project(self, task: Task, X: Data, out: Array | None, n_threads: int | None) -> Array:
        """Run a linear task. An incomplete row gets its expected result, given what it has."""
        table = self.table(X)
        if out is None:
            out = task.allocate(table.n_rows, table.narrow).values
            assert out is not None
        else:
            check_out(out, X, task, table, None)

        def expected(rows: Floats, kept: Mask) -> Results:
            return task.score(self._complete(rows, kept, n_threads), n_threads)

        task.run(table, Results(out, None), n_threads, self._marginaliser(task, expected))
        return out

    def score_rows(self, rows: Floats, n_threads: int | None, request: Request) -> Results:
        """Float64 results for a float64 array, whose columns are not checked."""
        results = self.task(request).allocate(len(rows), narrow=False)
        self.run(request, as_table(rows), results, n_threads)
        return results

    @cached_property
    def _by_position(self) -> "GaussianScorer":
        """The same scorer, whose labels are the positions of the classes."""
        return GaussianScorer(
            self.gaussians, np.arange(len(self.classes)), self.schema, self.owner, self.cost
        )

    # Classes far apart

    @cached_property
    def _neighbourhoods(self) -> Neighbourhoods:
        return Neighbourhoods(self.formulas, self.marginalise)

    @cached_property
    def _task_near(self) -> Callable[[Request, int], Task]:
        """The task of a request, with the mean of class k as its origin."""
        make, formulas = self._new_task, self.formulas

        @lru_cache(most_local_tasks(self.gaussians))
        def near(request: Request, k: int) -> Task:
            return make(request, formulas.of(request.scores, k))

        return near

    def _run_by_class(
        self,
        request: Request,
        table: Table,
        results: Results,
        n_threads: int | None,
        marginalise: Marginaliser | None,
    ) -> None:
        for k, places, rows in self._neighbourhoods.batches(table, request.has_priors, n_threads):
            if marginalise is not None and k == INCOMPLETE:
                marginalise(rows, places, results)
            elif request == TYPICALITY and self.cost is not None:
                score = partial(self._by_position.score_rows, rows, n_threads)
                results.assign(places, _typicality(score, self.gaussians.n_used))
            else:
                results.assign(places, self._task_near(request, k).score(rows, n_threads))

    # Incomplete rows

    def _marginaliser(
        self, task: Task, score_group: Callable[[Floats, Mask], Results]
    ) -> Marginaliser | None:
        """What scores incomplete rows, by `score_group(rows, kept)`; None if they are errors."""

        def marginalise(rows: Floats, places: Indices, results: Results) -> None:
            halvings = draw_in(rows, self.gaussians.centre, self._marginals.deviations)
            for group, kept in group_rows(self.gaussians, rows):
                scored = score_group(rows.take(group, axis=0), kept)
                results.assign(places[group], task.scale_up(scored, halvings[group]))

        return marginalise if self.marginalise else None

    def _score_group(
        self, request: Request, n_threads: int | None, rows: Floats, kept: Mask
    ) -> Results:
        """For one `patterns.Group`."""
        if kept.ndim == 1:
            sub_model = self._sub_model(kept.tobytes())
            return sub_model.score_rows(rows.compress(kept, axis=1), n_threads, request)
        if request == TYPICALITY:
            score = partial(self._by_position._score_group, n_threads=1, rows=rows, kept=kept)
            return _typicality(score, np.count_nonzero(kept, axis=1))
        return self._ending(request).score(self._marginals.scores(request.scores, rows, kept), 1)

    def _complete(self, rows: Floats, kept: Mask, n_threads: int | None) -> Floats:
        """Each row's expectation under the mixture, given the columns that it keeps."""
        g, probabilities = self.gaussians, self._score_group(PROBA, n_threads, rows, kept).values
        assert probabilities is not None
        means = g.centre + probabilities @ (g.means - g.centre)
        if kept.ndim == 2:
            gaps = self._marginals.regress(rows - means, kept)
        else:
            whitener = self._sub_model(kept.tobytes()).gaussians.whiteners[0]
            whitened = (rows - means).compress(kept, axis=1) @ whitener.T
            gaps = whitened @ (whitener @ self._marginals.covariances[0][kept])
        return np.where(kept, rows, means + gaps)

    @cached_property
    def _marginals(self) -> Marginals:
        return Marginals(self.gaussians)

    @cached_property
    def _sub_model(self) -> Callable[[bytes], "GaussianScorer"]:
        """The scorer of some columns, from the bytes of their mask."""
        g, marginals, keys, cost = self.gaussians, self._marginals, self._keys, self.cost

        @lru_cache(max(1, _CACHE_BYTES // (4 * (g.whiteners.nbytes + g.means.nbytes) + 2**16)))
        def on(kept: bytes) -> GaussianScorer:
            columns = np.flatnonzero(np.frombuffer(kept, dtype=bool))
            return GaussianScorer(marginals.on(columns), keys, Schema(len(columns), None), "", cost)

        return on

    def _ending(self, request: Request) -> Task:
        """The task that takes scores without their priors, and only ends them."""
        if request not in self._endings:
            g, K = self.gaussians, len(self.classes)
            offsets = g.log_priors if request.has_priors else g.log_presence
            identity = Formula(np.zeros(K), np.ones(K), K, offsets, np.eye(K), np.zeros(K))
            self._endings[request] = self._new_task(request, identity)
        return self._endings[request]


def _typicality(score: Callable[[Request], Results], degrees: int | Array) -> Results:
    """From separate labels, which are positions, and distances."""
    from scipy.special import chdtrc

    predicted, distances = score(PREDICT).labels, score(MAHALANOBIS).values
    assert predicted is not None
    assert distances is not None
    # With no columns the distance is 0, whose tail is 1 for any degrees but 0.
    tails = chdtrc(np.maximum(degrees, 1), distances[np.arange(len(predicted)), predicted])
    return Results(tails, None)
