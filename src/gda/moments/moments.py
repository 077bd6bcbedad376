"""What the data said: weights, means and centred scatter by class."""

from collections.abc import Set
from typing import Any, Literal, NamedTuple, NoReturn, Self

import numpy as np

from gda._base.checks import check_choice, check_half_life, check_missing
from gda._base.dispatch import fits_with_blas
from gda._base.locks import update_lock
from gda._base.machine import check_threads, resolve_threads
from gda._base.typing import Array, Data, Floats
from gda.inputs import Labels, Schema, Table, as_labels, as_table
from gda.inputs.columns import Column
from gda.inputs.weights import check_weights, weight_column
from gda.moments.class_sums import Tally
from gda.moments.forgetting import FORGOTTEN, fade, row_weights
from gda.saving import archive

ScatterKind = Literal["class", "pooled", "diagonal"]

# A block takes a fraction of a second, and its label codes a few megabytes.
_BLOCK_PRODUCTS = 1 << 32
_BLOCK_ROWS = 1 << 20


class _Contents(NamedTuple):
    tally: Tally
    schema: Schema
    n_rows: int
    n_skipped: int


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
        check_choice("scatter", scatter, ("class", "pooled", "diagonal"))
        check_missing(missing)
        check_half_life(half_life)
        check_threads(n_threads)
        self._kind = scatter
        self.half_life, self.missing, self.n_threads = half_life, missing, n_threads
        self._contents: _Contents | None = None
        self._lock = update_lock()

    def update(self, X: Data, y: Data, sample_weight: Data = None, *, classes: Data = None) -> Self:
        """Add rows, in one pass. A call that raises changes nothing.

        `classes` declares labels that may have no rows yet.
        """
        table = as_table(X)
        labels = as_labels(y, table.n_rows)
        weights = weight_column(sample_weight, table.n_rows)
        if self._contents is not None:
            self._contents.schema.check(table.schema, "Moments")
        tally, n_skipped = self._accumulate(table, labels, weights)
        if classes is not None:
            declared = as_labels(list(classes) if isinstance(classes, Set) else classes, None)
            tally, _ = tally.including(declared.encode(0, len(declared.keys), 1)[1])
        self._add(_Contents(tally, table.schema, table.n_rows, n_skipped))
        return self

    def _accumulate(
        self, table: Table, labels: Labels, weights: Column | None
    ) -> tuple[Tally, int]:
        p, n_threads = table.n_columns, resolve_threads(self.n_threads)
        products = p if self._kind == "diagonal" else p * p // 2 + 1
        blas = self._kind != "diagonal" and fits_with_blas(p)
        skip = self.missing == "marginalize"
        tally, n_skipped = None, 0
        most_rows = min(_BLOCK_ROWS, max(256, n_threads * _BLOCK_PRODUCTS // products))
        for start, stop, block in table.blocks(most_rows):
            codes, values = labels.encode(start, stop, n_threads)
            # Labels of these types differ if their bytes do, so the first block needs no matching.
            if tally is None and values.dtype.kind in "iuUS":
                tally, slots = Tally.of(self._kind, p, values), list(range(len(values)))
            else:
                tally, slots = (tally or self._no_classes(p)).including(values)
            some = row_weights(weights, self.half_life, start, stop, table.n_rows)
            skipped = tally.sums.accumulate(block, codes, slots, some, skip, blas, n_threads)
            if skipped is None:
                _explain_failure(table, weights, start, stop, allow_nan=skip)
            n_skipped += skipped
        return tally or self._no_classes(p), n_skipped

    def _no_classes(self, n_features: int) -> Tally:
        return Tally.of(self._kind, n_features, np.empty(0, np.int64))

    def _add(self, added: _Contents) -> None:
        left = 1.0  # of the weight so far
        if self.half_life is not None:
            left = float(fade(np.array(float(added.n_rows)), self.half_life))
        with self._lock:
            if self._contents is None:
                self._contents = added
                return
            old = self._contents
            tally, slots = old.tally.including(added.tally.labels)
            n_rows, n_skipped = old.n_rows + added.n_rows, old.n_skipped + added.n_skipped
            # No Python call separates these two, so Ctrl-C cannot come between them.
            self._contents = _Contents(tally, old.schema, n_rows, n_skipped)
            tally.sums.merge(added.tally.sums, slots, left)

    def __add__(self, other: "Moments") -> "Moments":
        """The moments of both sets of rows, with classes aligned by label."""
        if not isinstance(other, Moments):
            return NotImplemented
        if other.kind != self.kind:
            raise ValueError(
                f"cannot add moments with scatter={self.kind!r} and {other.kind!r}; "
                "gather both with the same scatter"
            )
        total, added = self.copy(), other.copy()._contents
        if added is None:
            return total
        if total._contents is None:
            return other.copy()
        if other.half_life != self.half_life:
            raise ValueError(
                f"cannot add moments with half_life={self.half_life} and {other.half_life}; "
                "gather both with the same half_life"
            )
        total._contents.schema.check(added.schema, "Moments")
        total._add(added)
        return total

    def __radd__(self, other: int) -> "Moments":
        """Lets `sum` start from 0."""
        return self.copy() if isinstance(other, int) and other == 0 else NotImplemented

    def copy(self) -> "Moments":
        """An independent copy. No numbers are copied until either side is updated."""
        twin = object.__new__(type(self))
        with self._lock:
            twin.__dict__.update(self.__dict__, _lock=update_lock())
            if self._contents is not None:
                self._contents.tally.shared = True
        return twin

    __copy__ = copy

    def is_same(self, other: "Moments") -> bool:
        """Whether one is a copy of the other, and neither has been updated since."""
        return self._contents is other._contents

    def _read(self, part: Any, empty_dimensions: int) -> Floats:
        """Apply `part(sums, order of the classes)` while no other thread is adding to them."""
        with self._lock:
            if self._contents is None:
                return np.empty((0,) * empty_dimensions)
            values: Floats = part(self._contents.tally.sums, self._contents.tally.order)
            return values

    @property
    def kind(self) -> ScatterKind:
        """The `scatter` that these moments were made with."""
        return self._kind

    @property
    def classes(self) -> Array:
        """The labels, sorted. Every other attribute follows this order."""
        contents = self._contents
        return np.empty(0) if contents is None else contents.tally.labels[contents.tally.order]

    @property
    def counts(self) -> Floats:
        """(K,): the total weight of each class; 0 once `half_life` has faded it away."""
        counts = self._read(lambda sums, order: sums.weights[:, 0].take(order), 1)
        if self.half_life is not None:
            counts[counts < FORGOTTEN * counts.max(initial=0)] = 0
        return counts

    @property
    def squared_weights(self) -> Floats:
        """(K,): the sum of the squared weights of each class."""
        return self._read(lambda sums, order: sums.weights[:, 1].take(order), 1)

    @property
    def means(self) -> Floats:
        """(K, p); zeros for a class with no weight."""
        return self._read(lambda sums, order: sums.means[:, 0].take(order, axis=0), 2)

    @property
    def scatter(self) -> Floats:
        """Centred sums of products: (K, p, p), (p, p) if pooled, or (K, p) if diagonal."""
        return self._read(
            lambda sums, order: sums.export_scatter(order), 2 + (self.kind == "class")
        )

    @property
    def schema(self) -> Schema:
        return Schema(0, None) if self._contents is None else self._contents.schema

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
        return 0 if self._contents is None else self._contents.n_rows

    @property
    def n_skipped(self) -> int:
        """Rows left out for having a missing value."""
        return 0 if self._contents is None else self._contents.n_skipped

    def __repr__(self) -> str:
        sizes = f"{self.n_rows:,} rows, {self.n_features} features, {len(self.classes)} classes"
        return f"<Moments(scatter={self.kind!r}): {sizes}>"

    def __getstate__(self) -> archive.State:
        fixed = self.copy()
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
            "weights": fixed._read(lambda sums, order: sums.weights[order], 2),
            "means": fixed._read(lambda sums, order: sums.means[order], 3),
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
        shape = {"class": (K, p, p), "pooled": (p, p), "diagonal": (K, p)}[self.kind]
        scatter, means = saved.floats("scatter", shape), saved.floats("means", (K, 2, p))
        tally = Tally.of(self.kind, p, classes)
        tally.sums.weights[:] = saved.floats("weights", (K, 2), finite=False)
        tally.sums.means[:] = means
        tally.sums.import_scatter(scatter)
        schema = Schema(p, saved.names("feature_names", p))
        self._contents = _Contents(tally, schema, saved.count("n_rows"), saved.count("n_skipped"))


def _explain_failure(
    table: Table, weights: Column | None, start: int, stop: int, allow_nan: bool
) -> NoReturn:
    """The core only notices that a block's sums are not finite. Find the value to blame."""
    if weights is not None:
        check_weights(weights[start:stop].astype(np.float64), start)
    largest = np.zeros(table.n_columns)
    for first, last, values in table.arrays(start, stop):
        table.check_finite(values, range(first, last), allow_nan)
        largest = np.fmax(largest, np.fmax.reduce(np.abs(values)))
    column = table.schema.column(int(largest.argmax()))
    raise ValueError(
        f"column {column!r} reaches {largest.max():.3g}, and its weighted squares overflow "
        "float64: rescale X or sample_weight"
    )
