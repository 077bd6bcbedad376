"""Friedman's regularised discriminant analysis, tuned by cross-validation."""

import numbers
from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from typing import Any, Self

import numpy as np
from sklearn.model_selection import check_cv

from gda._base.checks import check_choice, check_count
from gda._base.typing import Data, Floats
from gda.estimators.base import GaussianEstimator
from gda.fitting import Training, check_complete, check_has_weight, check_streamable
from gda.fitting.grid_search import MOST_MERGED_FOLDS, Rows, Split, score_grid
from gda.inputs import labelled_rows
from gda.options import Options
from gda.saving import archive


@archive.public
class RDACV(GaussianEstimator):
    """QDA with `pooling` and `shrinkage` chosen by cross-validation.

    Each fold's moments are gathered once, and every model of the grid is made from their sums.
    The options not listed here are as for `LDA`.

    Parameters
    ----------
    poolings : sequence of float
        Each is tried with each of `shrinkages`, and a tie goes to the first pair.
    shrinkages : sequence of float
        A pair that leaves a covariance singular, as a shrinkage of 0 may, scores NaN.
    cv : int, scikit-learn splitter or iterable of splits, default=5
        A number gives stratified folds, without shuffling; fewer if no class has that many rows.
    scoring : {"accuracy", "neg_log_loss"}, optional
        By default accuracy or, with `cost`, minus the mean cost. Rows count by their weight.

    Attributes
    ----------
    pooling_, shrinkage_ : float
        The best pair, with which all the rows were then fitted.
    best_score_ : float
    cv_results_ : dict of arrays
        As in `GridSearchCV`: `params`, `param_pooling`, `param_shrinkage`, `split0_test_score`
        and so on, `mean_test_score`, `std_test_score` and `rank_test_score`.
    classes_, priors_, means_, covariance_, model_, moments_
        As for `QDA`, of the fit to all the rows.

    Examples
    --------
    >>> X = [[-1.0], [1.0], [-0.5], [0.5], [-9.0], [9.0], [8.0], [-8.0]]
    >>> RDACV(poolings=[1.0, 0.0], cv=2).fit(X, [0, 0, 0, 0, 1, 1, 1, 1]).pooling_
    0.0
    """

    def __init__(
        self,
        poolings: Any = (1.0, 0.75, 0.5, 0.125, 0.0),
        shrinkages: Any = (1e-6, 0.01, 0.1, 0.3, 0.7),
        cv: Any = 5,
        *,
        scoring: str | None = None,
        shrinkage_target: Any = "diagonal",
        priors: Any = None,
        ddof: float = 1,
        cost: Any = None,
        missing: str = "error",
        n_threads: int | None = None,
    ) -> None:
        self.poolings, self.shrinkages, self.cv, self.scoring = poolings, shrinkages, cv, scoring
        self.shrinkage_target, self.priors, self.ddof = shrinkage_target, priors, ddof
        self.cost, self.missing, self.n_threads = cost, missing, n_threads

    def fit(self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None) -> Self:
        """Choose the best pair, and fit all the rows with it. `groups` is for the splitter."""
        grid, given = self._grid(), labelled_rows(X, y, sample_weight)
        if self.scoring is not None:
            check_choice("scoring", self.scoring, ("accuracy", "neg_log_loss"))
        moments = grid[0].new_moments().add(given)
        check_complete(moments, grid[0])
        check_has_weight(moments)
        classes, n = moments.classes, given.table.n_rows
        priors = None if self.priors is None else grid[0].class_priors(classes, moments.counts)
        grid[0].check_cost(len(classes))

        weights = None if given.weights is None else given.weights[0:n]
        rows = Rows(given.table, given.labels.positions(classes, 0, n), weights, len(classes))
        by_position = grid if priors is None else [replace(each, priors=priors) for each in grid]
        scores = score_grid(rows, self._splits(rows, groups), by_position, self.scoring)
        results = _tabulate(grid, scores)
        best = results["rank_test_score"].argmin()
        self._training = Training.from_moments(grid[best], moments)
        self.cv_results_, self.best_score_ = results, float(results["mean_test_score"][best])
        return self

    def _grid(self) -> list[Options]:
        names = "shrinkage_target", "priors", "ddof", "cost", "missing", "n_threads"
        shared = {name: getattr(self, name) for name in names}
        pairs = product(
            _amounts("poolings", self.poolings), _amounts("shrinkages", self.shrinkages)
        )
        grid = [Options("qda", pooling=a, shrinkage=b, **shared) for a, b in pairs]
        for options in grid:
            check_streamable(options)
        return grid

    def _splits(self, rows: Rows, groups: Data) -> Iterable[Split]:
        cv, labels = self.cv, rows.labels
        if isinstance(cv, numbers.Number):
            check_count("cv", cv, least=2)
            cv = min(self.cv, np.bincount(labels).max())
            if cv < 2:
                raise ValueError("every class has only 1 sample, so none can be held out")
        splitter, positions = check_cv(cv, labels, classifier=True), np.arange(len(labels))
        arguments = positions[:, None], labels, groups
        splits = ((positions[a], positions[b]) for a, b in splitter.split(*arguments))
        return list(splits) if splitter.get_n_splits(*arguments) <= MOST_MERGED_FOLDS else splits

    @property
    def pooling_(self) -> float:
        """The pooling of the best pair."""
        return self._fitted().options.pooling

    @property
    def shrinkage_(self) -> Any:
        """The shrinkage of the best pair."""
        return self._fitted().options.shrinkage


def _amounts(name: str, values: Any) -> list[Any]:
    if np.ndim(values) != 1 or len(values) == 0:
        raise ValueError(f"{name} must be a sequence of one or more amounts; got {values!r}")
    return list(values)


def _tabulate(grid: list[Options], scores: Floats) -> dict[str, Any]:
    means = scores.mean(axis=1)
    losses = np.where(np.isnan(means), np.inf, -means)
    return {
        "params": [{"pooling": each.pooling, "shrinkage": each.shrinkage} for each in grid],
        "param_pooling": np.array([each.pooling for each in grid]),
        "param_shrinkage": np.array([each.shrinkage for each in grid]),
        **{f"split{i}_test_score": column for i, column in enumerate(scores.T)},
        "mean_test_score": means,
        "std_test_score": scores.std(axis=1),
        "rank_test_score": 1 + np.sort(losses).searchsorted(losses),
    }
