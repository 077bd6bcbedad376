"""What the data said: weights, means and centred scatter by class."""

import math
from collections.abc import Set
from typing import Literal, Self

import numpy as np

from gda._base import checks
from gda._base.locks import update_lock
from gda._base.machine import check_threads, resolve_threads
from gda._base.typing import Array, Data, Floats
from gda.gaussians import BY_SCATTER, Covariances
from gda.inputs import LabelledRows, Schema, as_labels, labelled_rows
from gda.inputs.targets import distinct_labels
from gda.moments.class_sums import ClassSums
from gda.moments.forgetting import FORGOTTEN, fade
from gda.moments.statistics import Statistics
from gda.saving import archive

ScatterKind = Literal["class", "pooled", "diagonal"]


@archive.public
class Moments(archive.Saveable):
    """Mergeable sufficient statistics of labelled rows, always float64 and centred.

    Parameters
    ----------
    scatter : {"class", "pooled", "diagonal"}
        A matrix for each class (serves every estimator), one matrix (LDA), or a vector for each
        class (naive Bayes).
    half_life : float, optional
        Halve a row's weight every so many later rows. In ``a + b``, b's rows are the later.
    missing : {"error", "marginalize"}
        Whether a row with a NaN is an error, or is skipped and counted in `n_skipped`.
    n_threads : int, optional
        By default, all that the process may use.

    Examples
    --------
    >>> first = Moments().update([[0.0], [2.0]], ["a", "a"])
    >>> second = Moments().update([[4.0], [7.0]], ["a", "b"])
    >>> (first + second).means.tolist()
    [[2.0], [7.0]]
    """

    def __init__(
        self,
        scatter: ScatterKind = "class",
        *,
        half_life: float | None = None,
        missing: str = "error",
        n_threads: int | None = None,
    ) -> None:
        checks.check_choice("scatter", scatter, ("class", "pooled", "diagonal"))
        checks.check_missing(missing)
        checks.check_half_life(half_life)
        check_threads(n_threads)
        self._start(BY_SCATTER[scatter], half_life, missing, n_threads)

    def _start(
        self,
        structure: type[Covariances],
        half_life: float | None = None,
        missing: str = "error",
        n_threads: int | None = None,
    ) -> None:
        self.structure = structure
        self.half_life, self.missing, self.n_threads = half_life, missing, n_threads
        self._sums: ClassSums | None = None
        self._lock = update_lock()

    @classmethod
    def of(cls, structure: type[Covariances], *options: Data) -> Self:
        """Empty moments, with options that have been checked."""
        moments = object.__new__(cls)
        moments._start(structure, *options)
        return moments

    @classmethod
    def from_arrays(
        cls,
        counts: Data,
        means: Data,
        scatter: Data,
        classes: Data = None,
        *,
        kind: ScatterKind | None = None,
    ) -> Self:
        """Moments that were gathered elsewhere.

        Parameters
        ----------
        counts : array of shape (K,)
            The rows of each class.
        means : array of shape (K, p)
        scatter : array of shape (K, p, p), (p, p) or (K, p)
            Sums of products around the class means: a covariance times its degrees of freedom.
        classes : array of shape (K,), optional
            Labels, in the order of `counts`; 0 to K - 1 by default.
        kind : {"class", "pooled", "diagonal"}, optional
            By default the shape of `scatter` decides, and a symmetric (p, p) is pooled.
        """
        counts, means = (
            checks.finite_array("counts", counts, 1),
            checks.finite_array("means", means, 2),
        )
        K, p = means.shape
        if len(counts) != K or not p or (counts < 0).any():
            raise ValueError(
                f"means has shape {means.shape}, so counts needs {K} numbers of at least 0, and "
                "there must be a feature"
            )
        stack = _given_scatter(scatter, kind, K, p)
        labels = np.arange(K) if classes is None else distinct_labels(classes, K)
        n_rows = math.ceil(counts.sum())
        sample = Statistics(labels, counts, counts, means, stack, Schema(p, None), n_rows)
        return cls.from_statistics(sample)

    @classmethod
    def from_statistics(cls, sample: Statistics) -> Self:
        moments, weights = (
            cls.of(type(sample.scatter)),
            np.c_[sample.counts, sample.squared_weights],
        )
        means = np.stack([sample.means, 0 * sample.means], axis=1)
        moments._restore(
            sample.schema, sample.classes, weights, means, sample.scatter, sample.n_rows, 0
        )
        return moments

    def _restore(
        self,
        schema: Schema,
        labels: Array,
        weights: Floats,
        means: Floats,
        scatter: Covariances,
        *counted: int,
    ) -> None:
        sums = ClassSums.empty(self.structure, schema, labels)
        sums.core.weights[:], sums.core.means[:] = weights, means
        sums.core.import_scatter(scatter.values)
        sums.n_rows, sums.n_skipped = counted
        self._sums = sums

    def update(self, X: Data, y: Data, sample_weight: Data = None, *, classes: Data = None) -> Self:
        """Add rows, in one pass. A call that raises changes nothing.

        `classes` declares labels that may have no rows yet.
        """
        rows = labelled_rows(X, y, sample_weight)
        if self._sums is not None:
            self._sums.schema.check(rows.table.schema, "Moments")
        return self.add(rows, classes)

    def add(self, rows: LabelledRows, classes: Data = None) -> Self:
        """`update`, for rows whose columns have been checked."""
        skip, n_threads = self.missing == "marginalize", resolve_threads(self.n_threads)
        added = ClassSums.of_rows(self.structure, rows, self.half_life, skip, n_threads)
        if classes is not None:
            declared = as_labels(list(classes) if isinstance(classes, Set) else classes, None)
            added, _ = added.including(declared.encode(0, len(declared.keys), 1)[1])
        self._merge(added)
        return self

    def _merge(self, added: ClassSums) -> None:
        left = 1.0  # of the weight so far
        if self.half_life is not None:
            left = float(fade(np.array(float(added.n_rows)), self.half_life))
        with self._lock:
            if self._sums is None:
                self._sums = added
                return
            total, slots = self._sums.including(added.labels)
            total.n_rows += added.n_rows
            total.n_skipped += added.n_skipped
            # No Python call separates these two, so Ctrl-C cannot come between them.
            self._sums = total
            total.core.merge(added.core, slots, left)

    def __add__(self, other: "Moments") -> "Moments":
        """The moments of both sets of rows, with classes aligned by label."""
        if not isinstance(other, Moments):
            return NotImplemented
        if other.kind != self.kind:
            raise ValueError(
                f"cannot add moments with scatter={self.kind!r} and {other.kind!r}; "
                "gather both with the same scatter"
            )
        total, added = self.copy(), other.copy()._sums
        if added is None:
            return total
        if total._sums is None:
            return other.copy()
        if other.half_life != self.half_life:
            raise ValueError(
                f"cannot add moments with half_life={self.half_life} and {other.half_life}; "
                "gather both with the same half_life"
            )
        total._sums.schema.check(added.schema, "Moments")
        total._merge(added)
        return total

    def __radd__(self, other: int) -> "Moments":
        """Lets `sum` start from 0."""
        return self.copy() if isinstance(other, int) and other == 0 else NotImplemented

    def copy(self) -> "Moments":
        """An independent copy. No numbers are copied until either side is updated."""
        twin = object.__new__(type(self))
        with self._lock:
            twin.__dict__.update(self.__dict__, _lock=update_lock())
            if self._sums is not None:
                self._sums.shared = True
        return twin

    __copy__ = copy

    def is_same(self, other: "Moments") -> bool:
        """Whether one is a copy of the other, and neither has been updated since."""
        return self._sums is other._sums

    def statistics(self) -> Statistics:
        """All the numbers at once. There must have been an update."""
        with self._lock:
            sums = self._sums
            assert sums is not None
            core, order = sums.core, sums.order
            counts, squares = core.weights.take(order, axis=0).T.copy()
            means = core.means[:, 0].take(order, axis=0)
            scatter = self.structure(core.export_scatter(order))
        counts, n_rows = self._remembered(counts), sums.n_rows - sums.n_skipped
        return Statistics(sums.labels[order], counts, squares, means, scatter, sums.schema, n_rows)

    def _remembered(self, counts: Floats) -> Floats:
        if self.half_life is not None:
            counts[counts < FORGOTTEN * counts.max(initial=0)] = 0
        return counts

    def _weights_and_means(self) -> tuple[Floats, Floats]:
        """(K, 2) and (K, 2, p), as the core keeps them."""
        with self._lock:
            if (sums := self._sums) is None:
                return np.empty((0, 2)), np.empty((0, 2, 0))
            return sums.core.weights[sums.order], sums.core.means[sums.order]

    @property
    def kind(self) -> str:
        """The `scatter` that these moments were made with."""
        return self.structure.scatter

    @property
    def classes(self) -> Array:
        """The labels, sorted. Every other attribute follows this order."""
        sums = self._sums
        return np.empty(0) if sums is None else sums.labels[sums.order]

    @property
    def counts(self) -> Floats:
        """(K,): the total weight of each class; 0 once `half_life` has faded it away."""
        return self._remembered(self._weights_and_means()[0][:, 0].copy())

    @property
    def squared_weights(self) -> Floats:
        """(K,): the sum of the squared weights of each class."""
        return self._weights_and_means()[0][:, 1].copy()

    @property
    def means(self) -> Floats:
        """(K, p); zeros for a class with no weight."""
        return self._weights_and_means()[1][:, 0].copy()

    @property
    def scatter(self) -> Floats:
        """Centred sums of products: (K, p, p), (p, p) if pooled, or (K, p) if diagonal."""
        if self._sums is None:
            return np.empty(self.structure.shape(0, 0))
        stack = self.statistics().scatter
        scatter: Floats = stack.as_seen(stack.values)
        return scatter

    @property
    def schema(self) -> Schema:
        return Schema(0, None) if self._sums is None else self._sums.schema

    @property
    def n_features(self) -> int:
        """0 before the first update."""
        return self.schema.n_features

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """None unless X had column names that are all strings."""
        return self.schema.names

    @property
    def n_rows(self) -> int:
        """Rows seen, whatever their weight, the skipped ones included."""
        return 0 if self._sums is None else self._sums.n_rows

    @property
    def n_skipped(self) -> int:
        """Rows left out for having a missing value."""
        return 0 if self._sums is None else self._sums.n_skipped

    def __repr__(self) -> str:
        sizes = f"{self.n_rows:,} rows, {self.n_features} features, {len(self.classes)} classes"
        return f"<Moments(scatter={self.kind!r}): {sizes}>"

    def __getstate__(self) -> archive.State:
        fixed = self.copy()
        weights, means = fixed._weights_and_means()
        fields = {
            "kind": self.kind,
            "half_life": None if self.half_life is None else float(self.half_life),
            "missing": self.missing,
            "n_threads": None if self.n_threads is None else int(self.n_threads),
            "n_features": fixed.n_features,
            "feature_names": fixed.feature_names,
            "n_rows": fixed.n_rows,
            "n_skipped": fixed.n_skipped,
            "classes": fixed.classes,
            "weights": weights,
            "means": means,
            "scatter": fixed.scatter,
        }
        return archive.stamp("Moments", fields)

    def __setstate__(self, state: archive.State) -> None:
        saved = archive.Fields(state, "Moments")
        options = {name: saved[name] for name in ("half_life", "missing", "n_threads")}
        Moments.__init__(self, saved["kind"], **options)
        self.half_life = self.half_life and float(self.half_life)  # JSON integers have no limit
        p = saved.count("n_features")
        if p == 0:
            return
        classes = saved.labels("classes")
        K = len(classes)
        self._restore(
            Schema(p, saved.names("feature_names", p)),
            classes,
            saved.floats("weights", (K, 2), finite=False),
            saved.floats("means", (K, 2, p)),
            self.structure.from_array(saved.floats("scatter", self.structure.shape(K, p))),
            saved.count("n_rows"),
            saved.count("n_skipped"),
        )


def _given_scatter(scatter: Data, kind: str | None, K: int, p: int) -> Covariances:
    if kind is not None:
        checks.check_choice("kind", kind, tuple(BY_SCATTER))
    shapes = {name: each.shape(K, p) for name, each in BY_SCATTER.items() if kind in (None, name)}
    fitting = [name for name, shape in shapes.items() if shape == np.shape(scatter)]
    if not fitting:
        wanted = " or ".join(map(str, shapes.values()))
        raise ValueError(f"scatter must have shape {wanted}; it has {np.shape(scatter)}")
    array = checks.finite_array("scatter", scatter, np.ndim(scatter))
    name = fitting[0] if len(fitting) == 1 or np.allclose(array, array.T) else fitting[-1]
    stack = BY_SCATTER[name].from_array(array)
    stack.check_semidefinite("scatter")
    return stack
