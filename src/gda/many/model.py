"""A batch of fitted models: immutable, and free of scikit-learn."""

import operator
from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from gda._base.locks import cached_property
from gda._base.machine import check_memory, resolve_threads
from gda._base.typing import Array, Data, Indices
from gda.gaussians import Gaussians, SharedCovariance
from gda.gaussians.many import centred
from gda.inputs import Table
from gda.inputs.classes import unify
from gda.many.decisions import Decisions, among_all
from gda.many.layout import Features, LabelColumns, Layout
from gda.many.problems import naming, with_gaps
from gda.model import Model
from gda.options import Options
from gda.saving import archive, stacking
from gda.scoring.outputs import LOG_PROBA, POSITION, PROBA, Output

# So many numbers are scored at a time where results are passed on, so that they stay in cache.
_CACHED = 1 << 18
# With more numbers than this for NumPy to go through, each model repays setting up its own kernel.
_MOST_TOGETHER = 80_000


class Group(NamedTuple):
    """Slices whose models were estimated as one batch."""

    models: Indices
    gaussians: Gaussians


class BatchedMethods:
    """`X` is shaped as it was in the fit. Results are float32 if it is, and float64 otherwise.

    The K classes are those of all the models together. One that a model lacks has probability 0.
    """

    def _batch(self) -> "BatchedModel":
        raise NotImplementedError

    def __len__(self) -> int:
        return self._batch().layout.n_models

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, b: int) -> Model:
        """Model b, which takes its own slice or columns."""
        if not -len(self) <= (place := operator.index(b)) < len(self):
            raise IndexError(f"there is no model {b}: there are {len(self):,}")
        return self._batch().single(place % len(self))

    def __iter__(self) -> Iterator[Model]:
        return map(self._batch().single, range(len(self)))

    def predict(self, X: Data) -> Array:
        """(n, B): each model's label for each row."""
        return self._batch().classes.take(self._batch().result(POSITION, X))

    def predict_proba(self, X: Data) -> Array:
        """(n, B, K): the probability of each class."""
        return self._batch().result(PROBA, X)

    def predict_log_proba(self, X: Data) -> Array:
        """(n, B, K): the log-probability of each class."""
        return self._batch().result(LOG_PROBA, X)

    def log_proba_of(self, X: Data, Y: Data) -> Array:
        """(n, B): the log-probability of these labels, which are (n, B) or (n,).

        No array of (n, B, K) is made. A label that a model lacks gets minus infinity.
        """
        return self._batch().result(LOG_PROBA, X, Y)


@archive.public
class BatchedModel(BatchedMethods, archive.Saveable):
    """B models, ready to score. Get one from ``Batched.model_`` or `gda.load`.

    Attributes
    ----------
    classes : ndarray of shape (K,)
        Of all the models together, sorted.
    """

    name = "Batched"

    def __init__(
        self,
        options: Options,
        layout: Layout,
        singles: dict[int, Model],
        groups: list[Group],
        make: Callable[[int], Model] | None = None,
    ) -> None:
        """Each model is either among the `singles`, or in a group and made on request."""
        self.options, self.layout, self._groups = options, layout, groups
        self._alone, self._singles, self._make = sorted(singles), singles, make
        self._decisions: Decisions | None = None

    def _batch(self) -> "BatchedModel":
        return self

    @property
    def n_features(self) -> int:
        """The columns of X."""
        return self.layout.schema.n_features

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """None unless X had column names that are all strings."""
        return self.layout.schema.names

    def single(self, b: int) -> Model:
        if b not in self._singles:
            assert self._make is not None
            self._singles.setdefault(b, self._make(b))
        return self._singles[b]

    @cached_property
    def classes(self) -> Array:
        def joined(classes: Array, others: Array) -> Array:
            is_same = classes.dtype == others.dtype and np.array_equal(classes, others)
            return classes if is_same else np.unique(np.concatenate(unify(classes, others)))

        return reduce(joined, (self.single(b).classes for b in self._alone or [0]))

    def result(self, output: Output, X: Data, Y: Data = None) -> Array:
        """With `Y`, only the result for each of those labels."""
        given, layout = Features.of(X), self.layout
        n, B, K = given.table.n_rows, layout.n_models, len(self.classes)
        labels = None if Y is None else LabelColumns.of(Y, n)
        layout.check(given, labels)
        shape = (n, B, *(() if labels else output.row_shape(K)))
        dtype = np.float32 if given.table.float32 else np.float64
        check_memory(
            np.prod(shape, dtype=float) * dtype().itemsize, "The result", "Score fewer rows."
        )
        out = np.empty(shape, np.min_scalar_type(-K) if output == POSITION else dtype)
        job = _Job(output, out, labels and _positions(labels, self.classes))
        groups = self._groups if self._is_sooner_together(given) else []
        alone = set(self._alone if groups else range(B))
        for group in groups if n else ():
            alone.update(self._score_group(job, group, given))
        for start, stop in layout.cached_rows(given):
            for b in sorted(alone):
                table = layout.table(given, b).between(start, stop)
                with naming(f"model {b}", range(start, stop), layout.columns_of(b)):
                    self._score_single(job, b, table, start)
        return out

    def _is_sooner_together(self, X: Features) -> bool:
        passes = 1 if self.options.structure is SharedCovariance else 2 * len(self.classes)
        return X.table.n_rows * X.table.n_columns * passes <= _MOST_TOGETHER

    def accuracy(self, X: Data, Y: Data) -> float:
        predicted = self.result(POSITION, X)
        self.layout.check(Features.of(X), labels := LabelColumns.of(Y, len(predicted)))
        return float(np.mean(predicted == _positions(labels, self.classes)))

    def _score_group(self, job: "_Job", group: Group, X: Features) -> list[int]:
        """Gives the models that have to score alone after all."""
        (models, gaussians), K, options = group, len(self.classes), self.options
        assert X.slices is not None
        decisions = self._decisions = self._decisions or Decisions(
            K, options.cost, options.n_threads
        )
        is_run = models[-1] - models[0] == len(models) - 1
        place = slice(models[0], models[-1] + 1) if is_run else models
        origin, is_sound = gaussians.means[..., :1, :], np.ones(len(models), bool)
        step = max(_CACHED // (len(models) * max(K, X.table.n_columns)), 32)
        for rows in (slice(start, start + step) for start in range(0, len(X.slices), step)):
            values = with_gaps(X.slices[rows, :, place], options.nodata).transpose(2, 0, 1)[None]
            picks = np.arange(n := values.shape[2])[None, None]
            gaps = centred(values, picks, origin, resolve_threads(options.n_threads))[0]
            scores = decisions.of(gaussians, np.arange(K), gaps, origin, n)
            job.put(rows, place, scores(job.output)[0, :, 0].swapaxes(0, 1))
            is_sound &= scores.is_sound[0, :, 0].all(axis=-1)
        unsound: list[int] = models[~is_sound].tolist()
        return unsound

    def _score_single(self, job: "_Job", b: int, table: Table, first: int) -> None:
        model, K, n = self.single(b), len(self.classes), table.n_rows
        table = table._replace(names=model.feature_names)
        if len(model.classes) == K and job.out.ndim == 3:
            model.fill(job.output, table, job.out[first : first + n, b], model.n_threads)
            return
        present = np.searchsorted(*unify(self.classes, model.classes))
        step = max(n, 1) if job.output == POSITION else max(_CACHED // K, 64)
        for start in range(0, n, step):
            with naming("", range(start, n)):
                some = model.result(
                    job.output, table.between(start, start + step), None, model.n_threads
                )
            rows = slice(first + start, first + start + len(some))
            job.put(rows, slice(b, b + 1), among_all(job.output, some, present, K)[:, None])

    def __repr__(self) -> str:
        sizes = f"{len(self.classes)} classes, {self.n_features} features"
        return f"<BatchedModel: {len(self):,} of {self.options.name}, {sizes}>"

    def state(self, moments: bool = True) -> archive.State:
        models = stacking.stacked([model.state(moments) for model in self])
        return archive.stamp("BatchedModel", self.layout.to_state() | {"models": models})

    def __getstate__(self) -> archive.State:
        return self.state()

    def __setstate__(self, state: archive.State) -> None:
        saved = archive.Fields(state, "BatchedModel")
        layout, singles = Layout.from_state(saved), {}
        for b in range(layout.n_models):
            model = singles[b] = archive.from_state(Model, stacking.one_of(saved["models"], b))
            columns = layout.columns_of(b)
            if model.n_features != (layout.schema.n_features if columns is None else len(columns)):
                raise saved.damaged("models")
        BatchedModel.__init__(self, singles[0].options, layout, singles, [])


class _Job(NamedTuple):
    output: Output
    out: Array
    #: (n, B): the class whose result is wanted, or -1 for none of them; None for all.
    wanted: Array | None

    def put(self, rows: slice, models: slice | Indices, results: Array) -> None:
        """Those of some rows and models, along the first two axes."""
        if self.wanted is not None:
            own = np.broadcast_to(self.wanted, self.out.shape)[rows, models]
            results = np.where(
                own < 0, -np.inf, np.take_along_axis(results, own[..., None], 2)[..., 0]
            )
        with np.errstate(over="ignore"):  # to infinity, in float32
            self.out[rows, models] = results


def _positions(labels: LabelColumns, classes: Array) -> Array:
    classes, given = unify(classes, labels.classes)
    places = classes.searchsorted(given).clip(max=len(classes) - 1)
    return np.asarray(np.where(classes[places] == given, places, -1)[labels.codes.T])
