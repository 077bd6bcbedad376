"""What the data said: weights, means and centred scatter by class."""

import math
from collections.abc import Set
from typing import Literal, NamedTuple, Self

import numpy as np

from gda import _core
from gda._base import checks
from gda._base.locks import update_lock
from gda._base.machine import check_threads, resolve_threads
from gda._base.typing import Array, Data, Floats, Indices, Mask
from gda.gaussians import BY_SCATTER, Covariances, DiagonalCovariances
from gda.inputs import LabelledRows, Schema, as_labels, labelled_rows
from gda.inputs.targets import distinct_labels
from gda.moments.arrays import SumsArrays
from gda.moments.class_sums import ClassSums
from gda.moments.difference import difference
from gda.moments.fill_values import check_added
from gda.moments.forgetting import FORGOTTEN, fade
from gda.moments.scatter_rows import suits_rows
from gda.moments.statistics import Census, Statistics
from gda.moments.summing import Summing, sums_of
from gda.saving import archive

ScatterKind = Literal["class", "pooled", "diagonal"]


class Changes(NamedTuple):
    classes: Array
    census: Census
    #: To ask with next time.
    stamp: float
    #: The places of the classes that have had rows since, and their means.
    places: Indices
    means: Floats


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
        Whether a NaN is an error. If not, diagonal moments take every value that there is, and
        the others skip the row and count it in `n_skipped`.
    nodata : float, optional
        A value that stands for a missing one.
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
        nodata: float | None = None,
        n_threads: int | None = None,
    ) -> None:
        checks.check_choice("scatter", scatter, ("class", "pooled", "diagonal"))
        checks.check_missing(missing)
        checks.check_half_life(half_life)
        checks.check_nodata(nodata)
        check_threads(n_threads)
        self._start(BY_SCATTER[scatter], half_life, missing, n_threads, nodata)

    def _start(
        self,
        structure: type[Covariances],
        half_life: float | None = None,
        missing: str = "error",
        n_threads: int | None = None,
        nodata: float | None = None,
    ) -> None:
        self.structure = structure
        self.half_life, self.missing, self.n_threads = half_life, missing, n_threads
        self.nodata = nodata
        #: As they are saved: the priors and cost of the model that these came from.
        self.carried: dict[str, Data] = {}
        self._sums: ClassSums | None = None
        self._lock = update_lock()

    @classmethod
    def of(cls, structure: type[Covariances], *settings: Data) -> Self:
        """Empty moments, with `settings` that have been checked."""
        moments = object.__new__(cls)
        moments._start(structure, *settings)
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
        return cls.of(type(stack)).with_statistics(sample)

    @property
    def settings(self) -> tuple[Data, ...]:
        return self.half_life, self.missing, self.n_threads, self.nodata

    def with_settings(self, *settings: Data) -> "Moments":
        """A copy that treats later rows in this way."""
        twin = self.copy()
        twin.half_life, twin.missing, twin.n_threads, twin.nodata = settings
        return twin

    def with_statistics(self, sample: Statistics, n_skipped: int = 0) -> Self:
        """Moments with these settings, and those numbers."""
        return self._with(ClassSums.of(SumsArrays.of_statistics(sample, n_skipped)))

    def with_blank(self, columns: Mask) -> Self:
        """These, noting that too few values were seen in these columns."""
        assert self._sums is not None
        self._sums.blank = columns
        return self

    def _with(self, sums: ClassSums) -> Self:
        moments = self.of(sums.structure, *self.settings)
        moments._sums, moments.carried = sums, self.carried
        return moments

    def update(self, X: Data, y: Data, sample_weight: Data = None, *, classes: Data = None) -> Self:
        """Add rows, in one pass. A call that raises changes nothing.

        `classes` declares labels that may have no rows yet.
        """
        rows = labelled_rows(X, y, sample_weight, self.nodata)
        if self._sums is not None:
            self._sums.schema.check(rows.table.schema, "Moments")
        return self.add(rows, classes)

    def add(
        self,
        rows: LabelledRows,
        classes: Data = None,
        checked: bool = False,
        may_round: bool = False,
    ) -> Self:
        """`update`, for rows whose columns have been checked; and their sizes, if `checked`.

        Moments that are only to be fitted `may_round` the products of float32 rows.
        """
        n, p = rows.table[:2]
        n_threads = (
            resolve_threads(self.n_threads) if _core.repays_threads(n * (p + 16) ** 2 / 8) else 1
        )
        how = Summing(self.structure, self.half_life, self.missing == "marginalize", n_threads)
        joins_matrices = self._sums is not None and self._sums.rows is None
        added = sums_of(rows, how, joins_matrices, may_round)
        if classes is not None:
            declared = as_labels(list(classes) if isinstance(classes, Set) else classes, None)
            added, _ = added.including(declared.encode(0, len(declared.keys), 1)[1])
        self._merge(added, rows, checked)
        return self

    def _merge(
        self, added: ClassSums, rows: LabelledRows | None = None, checked: bool = False
    ) -> None:
        left = 1.0  # of the weight so far
        if self.half_life is not None:
            left = float(fade(np.array(float(added.n_rows)), self.half_life))
        with self._lock:
            total, slots = (None, []) if self._sums is None else self._sums.including(added.labels)
            if not checked:
                check_added(added, rows, total, slots, self.half_life is not None)
            if total is None:
                self._sums = added
                return
            total = total.ready_for(added, slots)
            total.take_in(added, slots, left)
            further = total.merging(added)
            # No Python call separates these two, so Ctrl-C cannot come between them.
            self._sums = total
            total.core.merge(added.core, slots, left, *further)

    def __add__(self, other: "Moments") -> "Moments":
        """The moments of both sets of rows, with classes aligned by label."""
        if not isinstance(other, Moments):
            return NotImplemented
        self._check_kind(other, "add")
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

    def _check_kind(self, other: "Moments", verb: str) -> None:
        if other.kind != self.kind:
            raise ValueError(
                f"cannot {verb} moments with scatter={self.kind!r} and {other.kind!r}; "
                "gather both with the same scatter"
            )

    def __sub__(self, other: "Moments") -> "Moments":
        """The moments without the other's rows. A class that loses all its rows goes too.

        Raises
        ------
        ValueError
            If those rows cannot be among these, if too few digits would be left, or with
            `half_life`.
        """
        if not isinstance(other, Moments):
            return NotImplemented
        self._check_kind(other, "subtract")
        whole, part = self.copy()._sums, other.copy()._sums
        if part is None:
            return self.copy()
        if self.half_life is not None or other.half_life is not None:
            raise ValueError(
                "cannot subtract moments with a half_life, under which a row's weight depends on "
                "when it came"
            )
        whole = whole or ClassSums.empty(
            self.structure, part.schema, part.labels[:0], part.rows is not None
        )
        whole.schema.check(part.schema, "Moments")
        return self._with(difference(whole, part))

    def select(self, columns: Data) -> "Moments":
        """The moments of these columns, in this order: names, positions, a slice or a mask.

        Rows that were skipped for a gap in another column stay skipped.
        """
        sums = self.copy()._sums
        if sums is None:
            raise ValueError("these moments have no columns yet")
        chosen = ClassSums.of(sums.arrays().select(sums.schema.positions(columns)))
        is_wide = chosen.rows and suits_rows(
            self.structure, chosen.schema.n_features, chosen.rows.sizes(len(chosen.labels))
        )
        return self._with(chosen if is_wide else chosen.in_full())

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
        """All the numbers at once."""
        with self._lock:
            if self._sums is None:
                scatter = self.structure.from_array(np.empty(self.structure.shape(0, 0)))
                none = np.empty(0)
                return Statistics(none, none, none, np.empty((0, 0)), scatter, self.schema, 0)
            sample = self._sums.statistics()
        if self.half_life is not None:
            _forget(sample.counts)
        return sample

    def census(self) -> Census:
        """Their counts alone."""
        with self._lock:
            census = (
                self._sums.census() if self._sums else Census(np.empty(0), np.empty(0), 0, 0, None)
            )
        if self.half_life is not None:
            _forget(census.counts)
        return census

    def changes(self, since: float = -1) -> "Changes":
        """Since the `stamp` of earlier changes; by default, every class has changed."""
        with self._lock:
            assert self._sums is not None
            sums, census = self._sums, self.census()
            slots = sums.order
            stamps = sums.core.stamps[slots]
            changed = np.flatnonzero(stamps > since)
            means = sums.core.export_means(slots[changed])
        return Changes(sums.labels[slots], census, stamps.max(), changed, means)

    def of_class(self, place: int) -> "Moments":
        """Of one class alone, for moments that have a matrix for each."""
        with self._lock:
            assert self._sums is not None
            return self._with(ClassSums.of(self._sums.arrays([self._sums.order[place]])))

    def variances_alone(self) -> Statistics:
        """The statistics that diagonal moments would have, for moments by class."""
        with self._lock:
            assert self._sums is not None
            (classes, census, *_, means), sums = self.changes(), self._sums
            variances = DiagonalCovariances(sums.variances(sums.order))
        return Statistics(classes, *census[:2], means, variances, sums.schema, census.n_rows)

    def lost_classes(self) -> list[object]:
        """Those that have had rows, and only such as were skipped."""
        sums = self._sums
        if sums is None or not sums.thinned:
            return []
        lost: list[object] = self.classes[
            np.isin(sums.order, [*sums.thinned]) & (sums.core.weights[sums.order, 0] == 0)
        ].tolist()
        return lost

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
        return self.census().counts

    @property
    def squared_weights(self) -> Floats:
        """(K,): the sum of the squared weights of each class."""
        return self.census().squared_weights

    @property
    def means(self) -> Floats:
        """(K, p); zeros for a class with no weight."""
        if self._sums is None or self._sums.cells is not None or self._sums.peaks is not None:
            return self.statistics().means
        return self.changes().means

    @property
    def scatter(self) -> Floats:
        """Centred sums of products: (K, p, p), (p, p) if pooled, or (K, p) if diagonal."""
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
    def is_rounded(self) -> bool:
        """Whether some of the scatter's products were float32."""
        return self._sums is not None and self._sums.is_rounded

    @property
    def n_skipped(self) -> int:
        """Rows left out for having a missing value."""
        return 0 if self._sums is None else self._sums.n_skipped

    def __repr__(self) -> str:
        sizes = f"{self.n_rows:,} rows, {self.n_features} features, {len(self.classes)} classes"
        return f"<Moments(scatter={self.kind!r}): {sizes}>"

    def state(self, moments: bool = True) -> archive.State:
        if not moments:
            raise ValueError("moments=False would leave nothing of a Moments to save")
        return self.__getstate__()

    def __getstate__(self) -> archive.State:
        sums = self.copy()._sums
        fields = {
            "kind": self.kind,
            "half_life": None if self.half_life is None else float(self.half_life),
            "missing": self.missing,
            "n_threads": None if self.n_threads is None else int(self.n_threads),
            "nodata": archive.real(self.nodata),
            "carried": self.carried,
        }
        return archive.stamp(
            "Moments", fields | (sums.arrays().to_state() if sums else {"n_features": 0})
        )

    def __setstate__(self, state: archive.State) -> None:
        saved = archive.Fields(state, "Moments")
        options = {name: saved[name] for name in ("half_life", "missing", "n_threads")}
        Moments.__init__(self, saved["kind"], nodata=saved.real("nodata"), **options)
        carried = saved.get("carried") or {}
        self.carried = {name: carried[name] for name in ("priors", "cost") if name in carried}
        self.half_life = self.half_life and float(self.half_life)  # JSON integers have no limit
        if saved.count("n_features"):
            self._sums = ClassSums.of(SumsArrays.from_state(self.structure, saved))


def _forget(counts: Floats) -> Floats:
    counts[counts < FORGOTTEN * counts.max(initial=0)] = 0
    return counts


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
