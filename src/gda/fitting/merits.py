"""How well a model does on held-out rows. Higher is better, and rows count by their weight."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from gda._base.grouping import scattered
from gda._base.typing import Array, Floats, Indices
from gda.model import Model

#: As in scikit-learn, so that one row of a class that a fold lacks cannot decide everything.
LEAST_LOG_PROBABILITY = float(np.log(np.finfo(np.float64).eps))


class HeldOut(NamedTuple):
    rows: Floats
    #: Positions among the classes.
    labels: Indices
    weights: Floats

    def sample(self, most: int) -> "HeldOut":
        """Of the rows that have weight."""
        picks = scattered(np.flatnonzero(self.weights), most)
        return HeldOut(self.rows[picks], self.labels[picks], self.weights[picks])

    def mean(self, values: Array) -> float:
        return float(self.weights @ values / self.weights.sum())


Merit: TypeAlias = Callable[[Model, HeldOut], float]


def accuracy(model: Model, held: HeldOut) -> float:
    return held.mean(model.predict(held.rows) == held.labels)


def balanced_accuracy(model: Model, held: HeldOut) -> float:
    hits = np.bincount(held.labels, held.weights * (model.predict(held.rows) == held.labels))
    totals = np.bincount(held.labels, held.weights)
    return float(np.mean(hits[totals > 0] / totals[totals > 0]))


def neg_cost(model: Model, held: HeldOut) -> float:
    return -held.mean(model.options.cost[held.labels, model.predict(held.rows)])


def neg_log_loss(model: Model, held: HeldOut) -> float:
    own = model.predict_log_proba(held.rows)[np.arange(len(held.rows)), held.labels]
    return held.mean(own.clip(LEAST_LOG_PROBABILITY))


def roc_auc(model: Model, held: HeldOut) -> float:
    """The mean over the classes that are held out, each against the rest."""
    logs, areas = model.predict_log_proba(held.rows), []
    if logs.shape[1] == 2:  # the odds tell rows apart where the probabilities have rounded to 1
        logs = logs - logs[:, ::-1]
    for k in np.unique(held.labels[held.weights > 0]):
        places = np.unique(logs[:, k], return_inverse=True)[1]
        own, rest = (
            np.bincount(places, held.weights * ((held.labels == k) == side)) for side in (1, 0)
        )
        if not rest.any():
            raise ValueError("scoring='roc_auc' needs two classes among each split's held-out rows")
        areas.append(own @ (rest.cumsum() - rest / 2) / own.sum() / rest.sum())
    return float(np.mean(areas))


MERITS: dict[str, Merit] = {
    each.__name__: each for each in (accuracy, balanced_accuracy, roc_auc, neg_log_loss)
}
