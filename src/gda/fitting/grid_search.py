"""Scores of many options on held-out rows, from moments that are gathered once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from gda._base.typing import Array, Floats, Indices
from gda.estimation.covariance import ShrinkagePath
from gda.fitting.fit import fit_model
from gda.inputs import Table, take_rows
from gda.inputs.table import rows_per_copy
from gda.model import Model
from gda.moments import Moments
from gda.options import Options

#: The positions of the training rows, and of the held-out rows.
Split: TypeAlias = tuple[Indices, Indices]

# The moments of more folds than this are not all kept in memory.
MOST_MERGED_FOLDS = 20
# As in scikit-learn, so that one row of a class that a fold lacks cannot decide everything.
_LEAST_LOG_PROBABILITY = float(np.log(np.finfo(np.float64).eps))


class Rows(NamedTuple):
    """Rows that have been checked, labelled by the position of their class."""

    table: Table
    labels: Indices
    weights: Array | None
    n_classes: int

    def chunks(self, picks: Indices) -> Iterator[tuple[Floats, Indices, Array | None]]:
        """Copies of the picked rows, with their labels and weights, a few megabytes at a time."""
        picks = np.sort(picks)
        for start, stop, block in self.table.blocks(4 * rows_per_copy(self.table.n_columns)):
            some = picks[picks.searchsorted(start) : picks.searchsorted(stop)]
            if len(some):
                weights = None if self.weights is None else self.weights[some].astype(np.float64)
                yield take_rows(block, some - start), self.labels[some], weights

    def moments(self, picks: Indices, options: Options) -> Moments:
        moments = options.new_moments()
        for chunk in self.chunks(picks):
            moments.update(*chunk, classes=np.arange(self.n_classes))
        return moments


def score_grid(
    rows: Rows, splits: Iterable[Split], grid: Sequence[Options], scoring: str | None
) -> Floats:
    """(options, splits), for options that differ only in pooling and shrinkage.

    A fit that is refused scores NaN. Splits that hold out no weight are skipped.
    """
    scores, refusal = [], "no split holds out a row"
    # One covariance serves all classes when they are fully pooled.
    grid = [replace(each, kind="lda") if each.pooling == 1 else each for each in grid]
    for moments, held_out in _training_moments(rows, splits, replace(grid[0], kind="qda")):
        chunks = list(rows.chunks(held_out))
        total = sum(len(y) if weights is None else weights.sum() for _, y, weights in chunks)
        if total == 0:
            continue
        scores.append(np.full(len(grid), np.nan))
        for place, options in enumerate(grid):
            if place == 0 or options.pooling != grid[place - 1].pooling:
                path = ShrinkagePath()
            try:
                model = fit_model(moments, options, path=path)
            except ValueError as error:
                refusal = str(error)
                continue
            scores[-1][place] = sum(_merit(model, scoring, *chunk) for chunk in chunks) / total
            del model  # so that the next reuses its memory
    if not scores or np.isnan(scores).any(axis=0).all():
        raise ValueError(f"no pooling and shrinkage could be scored on every split: {refusal}")
    return np.transpose(scores)


def _training_moments(
    rows: Rows, splits: Iterable[Split], options: Options
) -> Iterator[tuple[Moments, Indices]]:
    if isinstance(splits, list) and _is_partition(splits, rows.table.n_rows):
        folds = [rows.moments(held_out, options) for _, held_out in splits]
        for i, (_, held_out) in enumerate(splits):
            yield sum(folds[:i] + folds[i + 1 :], options.new_moments()), held_out
    else:
        for training, held_out in splits:
            yield rows.moments(training, options), held_out


def _is_partition(splits: list[Split], n_rows: int) -> bool:
    """Whether each row is held out once, and trains in all the other splits."""

    def is_everything(parts: Sequence[Indices]) -> bool:
        return bool((np.bincount(np.concatenate(parts), minlength=n_rows) == 1).all())

    held_out = [split[1] for split in splits]
    return bool(splits) and is_everything(held_out) and all(map(is_everything, splits))


def _merit(
    model: Model, scoring: str | None, X: Floats, y: Indices, weights: Array | None
) -> float:
    """The weighted sum over some rows."""
    if scoring == "neg_log_loss":
        merits = model.predict_log_proba(X)[np.arange(len(y)), y].clip(_LEAST_LOG_PROBABILITY)
    elif scoring is None and model.options.cost is not None:
        merits = -model.options.cost[y, model.predict(X)]
    else:
        merits = model.predict(X) == y
    return float(merits.sum() if weights is None else weights @ merits)
