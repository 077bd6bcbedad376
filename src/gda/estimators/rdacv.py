"""Friedman's regularised discriminant analysis, tuned by cross-validation."""

import numbers
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import check_cv

from gda._base.checks import check_choice, check_count
from gda._base.progress import ProgressLine
from gda._base.typing import Array, Data
from gda.completion import gathered
from gda.estimators.base import GaussianEstimator
from gda.fitting import Training, check_complete, check_has_weight, check_streamable
from gda.fitting.fit import as_model
from gda.fitting.folds import Rows
from gda.fitting.grid_search import Search, search_grid, search_nearby
from gda.fitting.merits import MERITS, Merit, accuracy, neg_cost
from gda.inputs import labelled_rows
from gda.leave_one_out.training_rows import checked_for_gaps
from gda.loading import Saved
from gda.many.problems import naming
from gda.moments.folds import Folds
from gda.options import Options
from gda.saving import archive

# For the one of `poolings` and `shrinkages` that is not given, if the other is.
_POOLINGS, _SHRINKAGES = (1.0, 0.75, 0.5, 0.125, 0.0), (1e-6, 0.01, 0.1, 0.3, 0.7)
_SHARED = "shrinkage_target", "priors", "ddof", "cost", "missing", "nodata", "n_threads"


@archive.public
class RDACV(GaussianEstimator):
    """QDA with its pooling, shrinkage and temperature chosen by cross-validation.

    By default it searches around the automatic estimate, out to the textbook's LDA and QDA, and
    calibrates the probabilities on the held-out rows. Each fold's moments are gathered once. The
    options not listed here are as for `LDA`.

    Parameters
    ----------
    poolings, shrinkages : sequence of float, optional
        Search this grid of plain `QDA` models instead. A tie goes to the first pair, and one that
        leaves a covariance singular scores NaN.
    cv : int, scikit-learn splitter or iterable of splits, default=5
        A number gives stratified folds, without shuffling; fewer if no class has that many rows.
    scoring : {"accuracy", "balanced_accuracy", "roc_auc", "neg_log_loss"}, optional
        The best score wins. By default the score is accuracy or, with `cost`, minus the mean
        cost; and without a grid, the held-out log loss chooses, as far as the rows bear it out.

    Attributes
    ----------
    pooling_, shrinkage_, temperature_ : float
        Those chosen, with which all the rows were then fitted.
    best_index_, best_score_ : int, float
        Their place in `cv_results_`, and their mean score.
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

    _kind = "qda"

    def __init__(
        self,
        poolings: Any = None,
        shrinkages: Any = None,
        cv: Any = 5,
        *,
        scoring: str | None = None,
        shrinkage_target: Any = "diagonal",
        priors: Any = None,
        ddof: float = 1,
        cost: Any = None,
        missing: str = "error",
        nodata: float | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.poolings, self.shrinkages, self.cv, self.scoring = poolings, shrinkages, cv, scoring
        self.shrinkage_target, self.priors, self.ddof = shrinkage_target, priors, ddof
        self.cost, self.missing, self.nodata, self.n_threads = cost, missing, nodata, n_threads

    def fit(self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None) -> Self:
        """Choose, and fit all the rows. `groups` is for the splitter."""
        options = Options("qda", **{name: getattr(self, name) for name in _SHARED})
        grid, given = self._grid(options), labelled_rows(X, y, sample_weight, self.nodata)
        merit: Merit = accuracy if self.cost is None else partial(neg_cost, options.cost)
        if self.scoring is not None:
            check_choice("scoring", self.scoring, tuple(MERITS))
            merit = MERITS[self.scoring]
        moments = gathered(options, given)
        check_complete(moments, options)
        check_has_weight(moments)
        classes, n = moments.classes, given.table.n_rows
        options.check_cost(len(classes))
        options.check_width(moments.n_features)

        # The folds know the classes by position, and their rows have no `nodata` left.
        priors = None if self.priors is None else options.class_priors(classes, moments.counts)
        inner = replace(options, priors=priors, nodata=None, shrinkage="auto")
        weights = None if given.weights is None else given.weights[0:n].astype(np.float64)
        table, positions = given.table._replace(names=None), np.arange(len(classes))
        rows = Rows(table, given.labels.positions(classes, 0, n), weights, positions, positions)
        folds = rows.folds(self._splits(rows, groups), inner)
        if grid:
            inner_grid = [replace(each, priors=priors, nodata=None) for each in grid]
            search = search_grid(folds, inner_grid, merit)
            training = Training.from_moments(grid[search.best], moments)
        else:
            search, found = search_nearby(folds, moments, inner, merit, self.scoring is not None)
            pooling, shrinkage = search.pairs[search.best]
            options = replace(options, pooling=pooling, shrinkage=shrinkage)
            training = Training(options, moments, as_model(found, moments.copy(), options))
        self._training, self.cv_results_ = training, _tabulate(search)
        self.best_index_ = search.best
        self.best_score_ = float(self.cv_results_["mean_test_score"][search.best])
        return self

    def loo_predict_proba(self, X: Data, y: Data, sample_weight: Data = None) -> Array:
        """(n, K): each training row's probabilities under a whole new search without it.

        That is n times the cost of `fit`. The priors are held fixed.
        """
        model = self.model_
        given = labelled_rows(model.table(X), y, sample_weight)
        checked_for_gaps(self.moments_, given, model.options)
        _, *parts = zip(*given.chunks(model.classes), strict=True)
        (rows, labels, weights), K = map(np.concatenate, parts), len(model.classes)
        proba = np.zeros((len(rows), K), np.float32 if given.table.float32 else np.float64)
        with ProgressLine(len(rows), "rows") as progress:
            for row in range(len(rows)):
                rest = np.arange(len(rows)) != row
                present = np.unique(labels[rest])
                priors = model.priors[present] / model.priors[present].sum()
                cost = None if self.cost is None else model.options.cost[np.ix_(present, present)]
                search = clone(self).set_params(priors=priors, cost=cost, nodata=None)
                with naming(f"without row {row}"):
                    search.fit(rows[rest], labels[rest], weights[rest])
                proba[row, present] = search.predict_proba(rows[row, None])
                progress.advance(1)
        return proba

    def _grid(self, shared: Options) -> list[Options]:
        if self.poolings is None and self.shrinkages is None:
            return []
        pairs = product(
            _amounts("poolings", self.poolings, _POOLINGS),
            _amounts("shrinkages", self.shrinkages, _SHRINKAGES),
        )
        grid = [replace(shared, pooling=a, shrinkage=b) for a, b in pairs]
        for options in grid:
            check_streamable(options)
        return grid

    def _splits(self, rows: Rows, groups: Data) -> Folds:
        cv, labels = self.cv, rows.labels
        if isinstance(cv, numbers.Number):
            check_count("cv", cv, least=2)
            cv = min(self.cv, np.bincount(labels).max())
            if cv < 2:
                raise ValueError("every class has only 1 sample, so none can be held out")
        splitter, positions = check_cv(cv, labels, classifier=True), np.arange(len(labels))
        arguments = positions[:, None], labels, groups
        splits = ((positions[a], positions[b]) for a, b in splitter.split(*arguments))
        return Folds.of(splits, len(labels))

    def _further_state(self) -> archive.State:
        """A splitter is code, which no file holds."""
        grid = {name: getattr(self, name) for name in ("poolings", "shrinkages")}
        options = {name: None if values is None else list(values) for name, values in grid.items()}
        folds = {"cv": self.cv} if isinstance(self.cv, numbers.Integral) else {}
        return options | folds | {"scoring": self.scoring}

    @classmethod
    def _outcome_of(
        cls, saved: Saved, further: archive.State
    ) -> tuple[dict[str, Any], Training] | None:
        found = super()._outcome_of(saved, further)
        return found and (found[0] | further, found[1])

    @property
    def pooling_(self) -> float:
        """The pooling that was chosen, as Friedman's lambda."""
        return self._fitted().options.pooling

    @property
    def shrinkage_(self) -> Any:
        """The shrinkage that was chosen."""
        return self._fitted().options.shrinkage


def _amounts(name: str, values: Any, usual: tuple[float, ...]) -> list[Any]:
    values = usual if values is None else values
    if np.ndim(values) != 1 or len(values) == 0:
        raise ValueError(f"{name} must be a sequence of one or more amounts; got {values!r}")
    return list(values)


def _tabulate(search: Search) -> dict[str, Any]:
    pairs, scores, _ = search
    means = scores.mean(axis=1)
    losses = np.where(np.isnan(means), np.inf, -means)
    return {
        "params": [{"pooling": pooling, "shrinkage": shrinkage} for pooling, shrinkage in pairs],
        "param_pooling": np.array([pair[0] for pair in pairs]),
        "param_shrinkage": np.array([pair[1] for pair in pairs]),
        **{f"split{i}_test_score": column for i, column in enumerate(scores.T)},
        "mean_test_score": means,
        "std_test_score": scores.std(axis=1),
        "rank_test_score": 1 + np.sort(losses).searchsorted(losses),
    }
