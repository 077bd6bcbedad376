"""The moments of many training sets at once: the sums of all the rows, less those that are absent.

The scatter within classes is the total scatter less that of the class means. So a permutation
changes only the class sums, and a fold only subtracts its own rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gda import _core
from gda._base.locks import cached_property
from gda._base.typing import Array, Floats, Indices, Mask
from gda.gaussians import ClassCovariances, Covariances, DiagonalCovariances, SharedCovariance
from gda.gaussians.many import ManyByClass, ManyShared, TrainingRows, centred, products_less
from gda.gaussians.many_wide import ManyWide, suits_rows
from gda.many.batches import LEAST_LEFT, BatchMoments
from gda.many.problems import origin_of
from gda.moments.fill_values import may_be_refused, sampled_rows
from gda.options import Options


class Round(NamedTuple):
    """V training sets with the same class counts. Either the labels or the rows serve all."""

    labellings: Indices  # (V,) or (1,)
    labels: Indices  # (V, n) or (1, n)
    folds: Indices  # (V,) or (1,)
    tests: Indices  # (V, h) or (1, h)
    #: The training rows, if they are not all but the tested ones.
    train: Indices | None
    counts: Indices  # (K,)

    def labels_of(self, rows: Indices) -> Indices:
        return np.take_along_axis(self.labels, rows, 1)

    def trains(self) -> Indices:
        if self.train is not None:
            return self.train[None]
        stays = np.ones((len(self.tests), self.labels.shape[1]), bool)
        np.put_along_axis(stays, self.tests, False, 1)
        return stays.nonzero()[1].reshape(len(stays), -1)


def batch_numbers(options: Options, n: int, p: int, K: int) -> int:
    """Roughly, the memory that each model of a batch takes."""
    matrices: dict[type, int] = {
        SharedCovariance: min(n, p) * p // 2,
        ClassCovariances: 4 * K * p * p + n * p,
    }
    return (
        matrices.get(options.structure, 0)
        + (40 + n * options.needs_rows) * p
        + 8 * K * p
        + min(K * K, 4096) * (p + 100)
    )


def _by_model(array: Floats) -> Floats:
    """From (V, rows, p, S) to (V, S, rows, p), in place."""
    return array.transpose(0, 3, 1, 2)


class Slab:
    """Some problems of one width, centred, with the problems adjacent in memory."""

    def __init__(self, values: Array, problems: Indices, n_threads: int) -> None:
        self.problems, self._n_threads = problems, n_threads
        given, n = _by_model(values.reshape(1, *values.shape[:2], -1)), len(values)
        #: (1, S, 1, p). Through the first row, so that a constant column becomes exact zeros.
        self.origin = origin_of(given, np.arange(n))
        #: (1, S, 1, p): the sums of the squares of all the rows.
        self._rows, self.squares = centred(given, np.arange(n)[None, None], self.origin, n_threads)
        self._values = self._rows[0].transpose(1, 2, 0)
        self._kept: dict[str, tuple[object, Floats]] = {}

    def rows(self, places: Indices) -> Floats:
        """(V, S, rows, p), for (V, rows) places."""
        rows: Floats = self._values.take(places, axis=0)
        return _by_model(rows)

    def doubtful(self) -> Mask:
        """By problem: whether a value may be one that no fit takes."""
        with np.errstate(all="ignore"):
            most = (np.abs(self.origin) + np.sqrt(self.squares))[0, :, 0]
            few = self._values[sampled_rows(len(self._values))] + self.origin[0, :, 0].T
            return np.asarray(may_be_refused(few, most.T).any(axis=0))

    @cached_property
    def _squared(self) -> Floats:
        return np.asarray(np.square(self._values))

    @cached_property
    def _products(self) -> Floats:
        return products_less(None, self._rows, self._n_threads)

    def _keep(self, name: str, labels: Indices, make: Callable[[], Floats]) -> Floats:
        """What all the folds of these labellings share."""
        if name not in self._kept or self._kept[name][0] is not labels:
            self._kept[name] = labels, make()
        return self._kept[name][1]

    def _by_class(self, values: Floats, labels: Indices, K: int) -> Floats:
        """(V, K, p, S), of (rows, p, S) values under (V, rows) labels."""
        flat, codes = values.reshape(len(values), -1), np.ascontiguousarray(labels, np.int32)
        sums = _core.sum_by_label(flat, codes, K, np.zeros(flat.shape[1]), self._n_threads)
        return sums.reshape(len(labels), K, *values.shape[1:])

    def _sums(self, name: str, values: Floats, held: Floats, round: Round) -> tuple[Floats, Floats]:
        """By class that is present: those of the training rows, and what they are left of."""
        K, labels = len(round.counts), round.labels
        if round.train is not None:
            sums = whole = self._by_class(values[round.train], labels[:, round.train], K)
        else:
            whole = self._keep(name, labels, lambda: self._by_class(values, labels, K))
            own, held = round.labels_of(round.tests), held.transpose(0, 2, 3, 1)
            if len(held) == 1:
                sums = whole - self._by_class(held[0], own, K)
            else:
                members = 1.0 * (own[:, None] == np.arange(K)[:, None])
                absent = members @ held.reshape(*own.shape, -1)
                sums = whole - absent.reshape(len(own), K, *values.shape[1:])
        present = slice(None) if round.counts.all() else round.counts > 0
        by_model = np.ascontiguousarray(sums[:, present].transpose(1, 2, 0, 3))
        return by_model.transpose(2, 3, 0, 1), _by_model(whole[:, present])

    def moments(
        self, options: Options, classes: Array, round: Round, held: Floats
    ) -> tuple[BatchMoments, Mask]:
        """And which models' are sound. `held` are the `rows` that the round tests."""
        counts = round.counts[round.counts > 0] * 1.0
        with np.errstate(all="ignore"):  # the check comes last
            sums = self._sums("sums", self._values, held, round)[0]
            gaps, between = sums / counts[:, None], sums / np.sqrt(counts)[:, None]
            scatter, arrays, variances, peaks = _SCATTERS[options.structure](
                self, round, held, between
            )
            means = gaps + self.origin
            is_sound = np.asarray((variances >= LEAST_LEFT * peaks).all(axis=(-2, -1)))
        sizes = counts, counts, int(counts.sum())
        rows = self._training_rows(round, gaps) if options.needs_rows else None
        return BatchMoments(
            classes[round.counts > 0], *sizes, means, scatter, arrays, rows
        ), is_sound

    def _training_rows(self, round: Round, centres: Floats) -> TrainingRows:
        picks = round.trains()
        codes = (round.counts > 0).cumsum()[round.labels_of(picks)] - 1
        return TrainingRows(self._rows, picks[:, None], centres, codes[:, None])

    def _pooled(self, round: Round, held: Floats, between: Floats) -> "_Scatter":
        n_threads, n_rows = self._n_threads, int(round.counts.sum())
        train = None if round.train is None else self.rows(round.train[None])
        peaks = self.squares if train is None else _squares(train)
        squares = peaks - _squares(held) if train is None else peaks
        variances = squares - _squares(between)
        if suits_rows(n_rows, between.shape[-1]):

            def wide(means: Floats, variances: Floats, *rows: Array) -> Covariances:
                return ManyWide(TrainingRows._make(rows), variances, means, n_threads)

            centres = between / np.sqrt(round.counts[round.counts > 0, None])
            given = self._training_rows(round, centres)
            return wide, (variances, *given), variances, peaks
        if train is not None:
            arrays = [products_less(None, train, n_threads)]
        elif len(round.labels) > 1:  # they all start from the same rows
            arrays = [products_less(self._products, held, n_threads)]
        else:
            arrays = [self._products, held]

        def scatter(means: Floats, variances: Floats, base: Floats, *rows: Floats) -> Covariances:
            return ManyShared(base, rows, variances, means, n_threads)

        return scatter, (variances, *arrays, between), variances, peaks

    def _diagonal(self, round: Round, held: Floats, between: Floats) -> "_Scatter":
        squares, peaks = self._sums("squares", self._squared, np.square(held), round)
        variances = squares - np.square(between)
        return lambda _, own: DiagonalCovariances(own.copy("K")), (variances,), variances, peaks

    def _class_products(self, rows: Indices, round: Round) -> Floats:
        """(V, S, K, p, p). Each labelling's rows have as many of each class as the first's."""
        labels = round.labels_of(rows)
        by_class = self.rows(np.take_along_axis(rows, labels.argsort(axis=1, kind="stable"), 1))
        ends = np.bincount(labels[0], minlength=len(round.counts)).cumsum()
        parts = np.split(np.ascontiguousarray(by_class), ends[:-1], axis=2)
        return np.stack([part.swapaxes(-1, -2) @ part for part in parts], axis=2)

    def _by_classes(self, round: Round, held: Floats, between: Floats) -> "_Scatter":
        if round.train is not None or len(round.labels) > 1:
            products = whole = self._class_products(round.trains(), round)
        else:
            everyone = np.arange(len(self._values))[None]
            whole = self._keep(
                "products", round.labels, lambda: self._class_products(everyone, round)
            )
            products = whole - self._class_products(round.tests, round)
        present = slice(None) if round.counts.all() else round.counts > 0
        values = products[:, :, present] - ClassCovariances.products_of(between)
        variances, peaks = (each.diagonal(0, -2, -1) for each in (values, whole[:, :, present]))
        return lambda _, own: ManyByClass(own.copy()), (values,), variances, peaks


#: How to make the scatter, and from what; its diagonals, and the sums that those are left of.
_Scatter = tuple[Callable[..., Covariances], tuple[Array, ...], Floats, Floats]
_SCATTERS: dict[type[Covariances], Callable[[Slab, Round, Floats, Floats], _Scatter]] = {
    SharedCovariance: Slab._pooled,
    ClassCovariances: Slab._by_classes,
    DiagonalCovariances: Slab._diagonal,
}


def _squares(rows: Floats) -> Floats:
    squares: Floats = np.einsum("...ij,...ij->...j", rows, rows)[..., None, :]
    return squares
