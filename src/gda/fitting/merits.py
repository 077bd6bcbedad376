"""How well models do on held-out rows. Higher is better, and rows count by their weight.

Labels are positions among the classes. They and the results have a last axis of rows, before any
of classes. Leading axes are of models, and are carried through.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from gda._base.grouping import scattered
from gda._base.typing import Array, Floats, Indices
from gda.model import Model
from gda.scoring.outputs import LOG_PROBA, POSITION, Output

#: As in scikit-learn, so that one row of a class that a fold lacks cannot decide everything.
LEAST_LOG_PROBABILITY = float(np.log(np.finfo(np.float64).eps))
# Equal rows may be rounded differently. Scores that agree to this share of their size are tied.
_TIED = 1e-12

#: Gives an output for the held-out rows.
Scored: TypeAlias = Callable[[Output], Array]
#: Of those outputs, the true labels and the rows' weights.
Merit: TypeAlias = Callable[[Scored, Indices, Floats], Floats]


class HeldOut(NamedTuple):
    rows: Floats
    labels: Indices
    weights: Floats

    def sample(self, most: int) -> "HeldOut":
        """Of the rows that have weight."""
        picks = scattered(np.flatnonzero(self.weights), most)
        return HeldOut(self.rows[picks], self.labels[picks], self.weights[picks])

    def merit(self, merit: Merit, model: Model) -> float:
        def scored(output: Output) -> Array:
            return model.result(output, self.rows, None, model.n_threads)

        found = float(merit(scored, self.labels, self.weights))
        if np.isnan(found):
            raise ValueError("scoring='roc_auc' needs two classes among each split's held-out rows")
        return found


def _mean(values: Array, weights: Floats) -> Floats:
    means: Floats = values @ weights / weights.sum()
    return means


def accuracy(scored: Scored, labels: Indices, weights: Floats) -> Floats:
    return _mean(scored(POSITION) == labels, weights)


def balanced_accuracy(scored: Scored, labels: Indices, weights: Floats) -> Floats:
    lists = labels.reshape(-1, len(weights))
    cells = lists + (int(labels.max()) + 1) * np.arange(len(lists))[:, None]
    totals = np.bincount(cells.ravel(), np.tile(weights, len(lists)))[cells].reshape(labels.shape)
    shares = weights / (totals + (totals == 0))  # each class's add up to 1
    means: Floats = ((scored(POSITION) == labels) * shares).sum(axis=-1) / shares.sum(axis=-1)
    return means


def neg_cost(cost: Floats, scored: Scored, labels: Indices, weights: Floats) -> Floats:
    return -_mean(cost[labels, scored(POSITION)], weights)


def neg_log_loss(scored: Scored, labels: Indices, weights: Floats) -> Floats:
    own = np.take_along_axis(scored(LOG_PROBA), labels[..., None], -1)[..., 0]
    return _mean(own.clip(LEAST_LOG_PROBABILITY), weights)


def roc_auc(scored: Scored, labels: Indices, weights: Floats) -> Floats:
    """The mean over the classes that are held out, each against the rest; NaN for only one."""
    logs = scored(LOG_PROBA)
    with np.errstate(invalid="ignore"):
        if (
            logs.shape[-1] == 2
        ):  # the odds tell rows apart where the probabilities have rounded to 1
            return _area(logs[..., 1] - logs[..., 0], labels == 1, weights)
        areas = np.array([_area(logs[..., k], labels == k, weights) for k in np.unique(labels)])
        means: Floats = np.nansum(areas, axis=0) / np.count_nonzero(~np.isnan(areas), axis=0)
    return means


def _area(scores: Floats, is_own: Array, weights: Floats) -> Floats:
    """The chance that a row of the class scores above one of the rest; a tie counts half."""
    order = scores.argsort(axis=-1)
    ranked, is_own = np.take_along_axis(scores, order, -1), np.take_along_axis(is_own, order, -1)
    own, rest = weights[order] * is_own, weights[order] * ~is_own
    upto = rest.cumsum(axis=-1)
    below, lower, upper = upto - rest, ranked[..., :-1], ranked[..., 1:]
    is_tied = (upper - lower < _TIED * np.abs(upper)) | (upper == lower)
    if is_tied.any():  # spread each tie's first `below`, and its last `upto`, over it
        below[..., 1:][is_tied], upto[..., :-1][is_tied] = 0, np.inf
        below = np.maximum.accumulate(below, axis=-1)
        upto = np.minimum.accumulate(upto[..., ::-1], axis=-1)[..., ::-1]
    areas: Floats = np.einsum("...i,...i->...", own, below + upto) / (
        2 * own.sum(axis=-1) * upto[..., -1]
    )
    return areas


MERITS: dict[str, Merit] = {
    each.__name__: each for each in (accuracy, balanced_accuracy, roc_auc, neg_log_loss)
}
