"""Splits of the rows, and the moments of all folds but one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gda._base.grouping import split_by
from gda._base.typing import Indices
from gda.moments.moments import Moments


class Folds(NamedTuple):
    n_rows: int
    #: By fold: the rows that it holds out.
    tests: Sequence[Indices] | Indices
    #: The training rows of the folds where those are not all the others, in their order.
    trains: dict[int, Indices]

    @classmethod
    def of(
        cls, splits: Iterable[tuple[Indices, Indices]], n_rows: int, ordered: bool = False
    ) -> "Folds":
        """From training and test rows. Only if `ordered` does the order of the former count."""
        tests, trains = [], {}
        for fold, (train, test) in enumerate(splits):
            tests.append(test)
            is_rest = (np.bincount(np.r_[train, test], minlength=n_rows) == 1).all()
            if not is_rest or (ordered and (np.diff(train) < 0).any()):
                trains[fold] = train
        return cls(n_rows, tests, trains)

    @classmethod
    def each_row(cls, n_rows: int) -> "Folds":
        return cls(n_rows, np.arange(n_rows)[:, None], {})

    @classmethod
    def numbered(cls, folds: Indices, count: int) -> "Folds":
        """From the fold that holds each row out."""
        ends = np.bincount(folds, minlength=count).cumsum()
        return cls(len(folds), np.split(folds.argsort(kind="stable"), ends[:-1]), {})

    def reordered(self, order: Indices) -> "Folds":
        """Row i takes the part of row ``order[i]``."""
        places = order.argsort()
        trains = {fold: places[rows] for fold, rows in self.trains.items()}
        return Folds(self.n_rows, [places[rows] for rows in self.tests], trains)

    def train(self, fold: int) -> Indices:
        rows = self.trains.get(fold)
        return np.delete(np.arange(self.n_rows), self.tests[fold]) if rows is None else rows

    def held_out(self, start: int = 0, stop: int | None = None) -> Indices:
        """The test rows of these folds, one after another."""
        some = self.tests[start:stop]
        return some.ravel() if isinstance(some, np.ndarray) else np.concatenate(some)

    def times_held_out(self) -> Indices:
        return np.bincount(self.held_out(), minlength=self.n_rows)

    def is_partition(self) -> bool:
        """Whether each row is held out once, and trains in all the other folds."""
        return bool(len(self.tests) and not self.trains and (self.times_held_out() == 1).all())


class Strata:
    """Deals rows out to folds as scikit-learn's `StratifiedKFold` does without shuffling.

    The classes stand in line in the order in which they appear, and the places in that line go
    to the folds in turn. Each class's rows then take its places, those of the first fold first.
    """

    def __init__(self, sizes: Indices, count: int) -> None:
        """From the rows that each class will have in all."""
        self._sizes, self._count = sizes, count
        self._starts, self._dealt = np.full(len(sizes), -1), np.zeros(len(sizes), np.intp)

    def folds(self, labels: Indices) -> Indices:
        """Of the next rows."""
        folds, count = np.empty(len(labels), np.intp), self._count
        for rows in sorted(split_by(labels), key=lambda rows: rows[0]):
            if self._starts[k := labels[rows[0]]] < 0:
                self._starts[k] = self._sizes @ (self._starts >= 0)
            shares = (
                self._sizes[k] - 1 - (np.arange(count) - self._starts[k]) % count
            ) // count + 1
            folds[rows] = shares.cumsum().searchsorted(
                self._dealt[k] + np.arange(len(rows)), "right"
            )
            self._dealt[k] += len(rows)
        return folds


def leaving_out(
    empty: Moments, joined: Callable[[Moments, int, int], Moments], count: int, wanted: Indices
) -> Iterator[tuple[int, Moments]]:
    """For each of the `wanted` folds, which increase: the moments of all the others.

    `joined(moments, start, stop)` gives a copy with those folds added. Halving the folds again and
    again needs only about log(count) moments at a time, and no subtraction that could cancel.
    """

    def within(others: Moments, start: int, stop: int) -> Iterator[tuple[int, Moments]]:
        if stop - start == 1:
            yield start, others
            return
        middle = (start + stop) // 2
        for half, rest in ((start, middle), (middle, stop)), ((middle, stop), (start, middle)):
            if np.ptp(wanted.searchsorted(half)):
                yield from within(joined(others, *rest), *half)

    return within(empty, 0, count)
