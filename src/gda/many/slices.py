"""The sums of slices that share their labels, with an axis of models."""

from typing import NamedTuple

import numpy as np

from gda._base.grouping import split_by
from gda._base.machine import check_memory, resolve_threads
from gda._base.typing import Array, Floats, Indices
from gda.gaussians import ClassCovariances, Covariances, DiagonalCovariances, SharedCovariance
from gda.gaussians.cholesky import reciprocal
from gda.gaussians.many import ManyByClass, ManyShared, centred, products_less, symmetric
from gda.inputs import Schema
from gda.inputs.classes import unify
from gda.many.batches import LEAST_MODELS, BatchMoments
from gda.many.layout import Chunk
from gda.many.problems import origin_of, with_gaps
from gda.moments import Moments, Statistics
from gda.moments.fill_values import may_be_refused, sampled_rows
from gda.moments.scatter_rows import LEAST_COLUMNS
from gda.options import Options

# So many numbers are centred at a time.
_CENTRED = 1 << 20


def suits_slices(chunk: Chunk, options: Options) -> bool:
    layout = chunk.layout
    is_narrow = options.structure.fits_columns_apart or layout.schema.n_features < LEAST_COLUMNS
    is_plain = layout.columns is None and len(chunk.labels.codes) == 1 and chunk.weights is None
    is_many = layout.has_slices and layout.n_models >= 2 * LEAST_MODELS and chunk.X.table.n_rows > 0
    return is_narrow and is_plain and is_many and options.rests_on_sums


class SliceSums(NamedTuple):
    """Each class's rows are measured from an origin among its first ones, so that sums just add."""

    structure: type[Covariances]
    classes: Array
    counts: Floats  # (K,)
    origins: Floats  # (B, K, p)
    sums: Floats  # (B, K, p)
    products: Floats  # (B, G, p, p), or (B, K, p)
    #: (a few, p, B) early rows, and (p, B) bounds on the size of any: to notice fill values by.
    sample: Floats
    most: Floats

    @classmethod
    def empty(cls, structure: type[Covariances], X: Array, classes: Array) -> "SliceSums":
        (_, p, B), sample = X.shape, np.array(X[sampled_rows(len(X))], np.float64)
        none, G = np.empty((B, 0, p)), len(structure.by_covariance(np.empty(0)))
        products = np.zeros((B, G, *structure.shape_of_one(p)))
        return cls(
            structure, classes[:0], np.empty(0), none, none, products, sample, np.zeros((p, B))
        )

    def including(self, labels: Array) -> tuple["SliceSums", Indices]:
        """A copy that has these classes too, and the place of each."""
        old, labels = unify(self.classes, labels)
        classes = np.unique(np.concatenate([old, labels]))
        slots, (B, _, p) = classes.searchsorted(old), self.sums.shape
        size = B * np.prod(self.structure.shape(len(classes), p))
        check_memory(32.0 * size, f"A fit of {B:,} models", self.structure.if_too_large)

        def widened(array: Floats) -> Floats:
            wider = np.zeros((len(array), len(classes), *array.shape[2:]))
            wider[:, slots] = array
            return wider

        products = (
            self.products.copy() if self.structure is SharedCovariance else widened(self.products)
        )
        arrays = widened(self.counts[None])[0], widened(self.origins), widened(self.sums), products
        return SliceSums(self.structure, classes, *arrays, *self[-2:]), classes.searchsorted(labels)

    def added(self, chunk: Chunk, n_threads: int | None) -> "SliceSums | None":
        """None if the rows have gaps, or a value that only each model's own moments can judge."""
        X, (total, slots) = chunk.X.slices, self.including(chunk.labels.classes)
        assert X is not None
        most = 0 * self.most
        step = max(_CENTRED // self.most.size, 64)
        with np.errstate(all="ignore"):  # the check comes next
            for start in range(0, len(X), step):
                rows = with_gaps(X[start : start + step], chunk.nodata).transpose(2, 0, 1)[None]
                labels = slots[chunk.labels.codes[0, start : start + step]]
                most = np.maximum(most, total._add(rows, labels, resolve_threads(n_threads)).T)
            total = total._replace(most=np.maximum(self.most, most))
            later = np.asarray(X[sampled_rows(len(X))], np.float64)
            is_doubtful = may_be_refused(self.sample, most) | may_be_refused(later, total.most)
        return None if is_doubtful.any() else total

    def _add(self, rows: Floats, labels: Indices, n_threads: int) -> Floats:
        """In place. Gives (B, p) bounds on the sizes of the rows."""
        groups = split_by(labels)
        for picks in groups:
            if not self.counts[k := labels[picks[0]]]:
                self.origins[:, k] = origin_of(rows, picks)[0, :, 0]
        order = np.concatenate(groups)[None, None]
        gaps, squares = centred(rows, order, self.origins[None], n_threads, labels[order])
        if self.structure is SharedCovariance:
            self.products[:, 0] += symmetric(products_less(None, gaps, n_threads))[0]
        for picks, end in zip(groups, np.cumsum([*map(len, groups)]), strict=True):
            k, own = labels[picks[0]], gaps[:, :, end - len(picks) : end]
            self.counts[k] += len(picks)
            self.sums[:, k] += own[0].sum(axis=1)
            if self.structure is ClassCovariances:
                self.products[:, k] += symmetric(products_less(None, own, n_threads))[0]
            elif self.structure is DiagonalCovariances:
                self.products[:, k] += np.einsum("bij,bij->bj", own[0], own[0])
        most: Floats = np.abs(self.origins).max(axis=1) + np.sqrt(squares[0, :, 0])
        return most

    def _centred(self, models: slice) -> tuple[Floats, Floats]:
        """The means, and the values of the scatter."""
        sums, shares = self.sums[models], reciprocal(self.counts)[:, None]
        values = self.products[models] - self.structure.products_of(sums * np.sqrt(shares))
        return self.origins[models] + sums * shares, values

    def batch(self, models: slice, n_threads: int | None) -> BatchMoments:
        (means, values), counts = self._centred(models), self.counts

        def scatter(means: Floats, values: Floats) -> Covariances:
            if self.structure is not SharedCovariance:
                return (ManyByClass if self.structure is ClassCovariances else self.structure)(
                    values.copy()
                )
            variances = values.diagonal(0, -2, -1)
            return ManyShared(values[:, :, 0], [], variances, means, resolve_threads(n_threads))

        sizes = counts, counts, int(counts.sum())
        return BatchMoments(self.classes, *sizes, means[None], scatter, (values[None],))

    def moments(self, b: int, options: Options) -> Moments:
        (means,), (values,) = self._centred(slice(b, b + 1))
        numbers = (
            self.counts,
            self.counts,
            means,
            self.structure(values),
            Schema(means.shape[1], None),
        )
        sample = Statistics(self.classes, *numbers, int(self.counts.sum()))
        return options.new_moments().with_statistics(sample)
