"""The moments of a batch of models, and their model, from one call to the next."""

import numpy as np

from gda._base.locks import WorkLock
from gda._base.typing import Data
from gda.completion import gathered
from gda.errors import Message, SingularCovarianceWarning, warn
from gda.estimation import estimate
from gda.fitting.fit import SKIPPING, as_model, check_fittable, check_streamable, finished_model
from gda.many.batches import estimates
from gda.many.label_columns import sharing_moments
from gda.many.layout import Chunk, Layout
from gda.many.model import BatchedModel, Group
from gda.many.problems import naming
from gda.many.slices import SliceSums, suits_slices
from gda.model import Model
from gda.moments import Moments
from gda.options import Options
from gda.saving import archive

# So many numbers of scatter are estimated at a time.
_ESTIMATED = 1 << 19


def _added(
    earlier: SliceSums | list[Moments] | None, chunk: Chunk, options: Options, classes: Data
) -> SliceSums | list[Moments]:
    """`earlier` stays as it is."""
    layout = chunk.layout
    if not isinstance(earlier, list) and suits_slices(chunk, options) and classes is None:
        assert chunk.X.slices is not None
        sums = earlier or SliceSums.empty(options.structure, chunk.X.slices, chunk.labels.classes)
        if stacked := sums.added(chunk, options.n_threads):
            return stacked
    models = range(layout.n_models)
    if isinstance(earlier, list):
        totals = [each.with_settings(*options.settings) for each in earlier]
    else:
        totals = [earlier.moments(b, options) if earlier else options.new_moments() for b in models]
    left = set(models)
    for b, moments in sharing_moments(chunk, options) if classes is None else ():
        with naming(f"model {b}", None, layout.columns_of(b)):
            totals[b] += moments
        left.remove(b)
    is_tame = chunk.is_tame
    for start, stop in layout.cached_rows(chunk.X):
        for b in sorted(left):
            with naming(f"model {b}", range(start, stop), layout.columns_of(b)):
                totals[b].add(chunk.rows(b, start, stop), classes, checked=is_tame)
    return totals


class BatchedTraining:
    def __init__(
        self,
        options: Options,
        layout: Layout,
        sums: SliceSums | list[Moments] | None,
        model: BatchedModel | None = None,
    ) -> None:
        """A model that was saved without its moments can only score."""
        self.options, self.layout, self.sums, self._model = options, layout, sums, model
        self._lock = WorkLock()
        #: What a stream has been warned of.
        self._told: set[str] = set()

    @classmethod
    def finished(cls, options: Options, chunk: Chunk) -> "BatchedTraining":
        """Of all the rows that there are."""
        training = cls(options, chunk.layout, _added(None, chunk, options, None))
        training._model = training._estimated(chunk)
        return training

    @classmethod
    def resumed(cls, model: BatchedModel) -> "BatchedTraining":
        moments = [each.moments for each in model]
        whole = [each for each in moments if each]
        return cls(model.options, model.layout, whole if len(whole) == len(model) else None, model)

    @classmethod
    def continued(
        cls, earlier: "BatchedTraining | None", options: Options, chunk: Chunk, classes: Data
    ) -> "BatchedTraining":
        check_streamable(options)
        if options.refresh is not None:
            raise ValueError("a batch of models is always exact: leave refresh at None")
        if earlier and earlier.sums is None:
            raise ValueError(
                "these models have no moments to train on from: save with moments=True"
            )
        if earlier and earlier.options.kind != options.kind:
            raise ValueError(f"this stream is of {earlier.options.name} models: fit starts afresh")
        sums = _added(earlier.sums if earlier else None, chunk, options, classes)
        training = cls(options, chunk.layout, sums)
        training._told = set(earlier._told) if earlier else set()
        skipping = (
            [b for b, each in enumerate(sums) if each.n_skipped] if isinstance(sums, list) else []
        )
        if skipping and "skipped" not in training._told:
            training._told.add("skipped")
            warn(
                f"{len(skipping):,} models, of which the first is model {skipping[0]}, have "
                f"skipped rows that have a missing value. {SKIPPING}"
            )
        return training

    def moments(self, b: int) -> Moments:
        assert self.sums is not None
        return (
            self.sums[b].copy()
            if isinstance(self.sums, list)
            else self.sums.moments(b, self.options)
        )

    def model(self) -> BatchedModel:
        with self._lock():
            if self._model is None:
                self._model = self._estimated(None)
            return self._model

    def _single(
        self, b: int, chunk: Chunk | None = None, remarks: list[str] | None = None
    ) -> Model:
        """With the `chunk` that holds all the rows, if there is one."""
        options, moments = self.options, self.moments(b)
        with naming(f"model {b}", None, self.layout.columns_of(b)):
            if chunk:
                rows, said = chunk.rows(b), [] if remarks is None else remarks
                if moments.n_skipped and isinstance(self.sums, list):
                    moments = gathered(
                        options, rows, lambda text: said.append(f"In model {b}: {text}.")
                    )
                    self.sums[b] = moments.copy()
                return finished_model(moments, options, rows)
            check_fittable(moments, options)
            return as_model(estimate(moments, options), moments, options)

    def _groups(self) -> list[tuple[Group, bool]]:
        """The models that are estimated together, and whether they needed help."""
        if not isinstance(sums := self.sums, SliceSums):
            return []
        groups, step = [], max(_ESTIMATED // sums.products[0].size // 32, 1) * 32
        for start in range(0, self.layout.n_models, step):
            moments = sums.batch(slice(start, start + step), self.options.n_threads)
            everyone = np.ones(moments.means.shape[:2], bool)
            for places, found in estimates(moments, self.options, everyone):
                if found:
                    group = Group(start + places.second[0], found.gaussians)
                    groups.append((group, found.warning is not None))
        return groups

    def _estimated(self, chunk: Chunk | None) -> BatchedModel:
        groups, B = self._groups(), self.layout.n_models
        is_alone, is_helped = np.ones(B, bool), np.zeros(B, bool)
        for (models, _), needed_help in groups:
            is_alone[models], is_helped[models] = False, needed_help
        remarks: list[str] = []
        singles = {b: self._single(b, chunk, remarks) for b in np.flatnonzero(is_alone).tolist()}
        is_helped[[b for b, each in singles.items() if each.estimate.warning]] = True
        model = BatchedModel(
            self.options, self.layout, singles, [g for g, _ in groups], self._single
        )
        if is_helped.any() and "helped" not in self._told:
            self._told.add("helped")
            first = int(is_helped.argmax())
            start = f"{is_helped.sum():,} of {B:,} models needed help. In model {first}: "
            parts = (
                start,
                model[first].estimate.warning or "",
                *(f" {each}" for each in remarks[:1]),
            )
            warn(Message(*parts), SingularCovarianceWarning)
        elif remarks:
            warn(remarks[0])
        return model

    def to_state(self) -> dict[str, Data]:
        if self._model:
            return {"model": self._model}
        moments = [self.moments(b) for b in range(self.layout.n_models)]
        layout = archive.stamp("Layout", self.layout.to_state())
        return {"options": self.options.to_state(), "layout": layout, "moments": moments}

    @classmethod
    def from_state(cls, state: dict[str, Data]) -> "BatchedTraining":
        if "model" in state:
            return cls.resumed(state["model"])
        saved = archive.Fields(state["layout"], "Layout")
        options = Options.from_state(state["options"], saved.version)
        return cls(options, Layout.from_state(saved), state["moments"])
