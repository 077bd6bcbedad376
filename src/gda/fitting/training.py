"""An estimator's moments and model, from one call to the next."""

import contextlib

from gda._base.locks import WorkLock
from gda._base.typing import Data
from gda.completion import gathered
from gda.fitting.first_release import first_estimate
from gda.fitting.fit import (
    Told,
    as_model,
    check_complete,
    check_streamable,
    fit_model,
)
from gda.fitting.reuse import Reuse, Running, reuse_of
from gda.inputs import LabelledRows
from gda.model import Model
from gda.moments import Moments
from gda.options import Options
from gda.scoring.scorable import Scorable


class Training:
    """Moments that may still grow, and their model, which is made when something needs it."""

    def __init__(
        self, options: Options, moments: Moments | None, model: Model | None = None
    ) -> None:
        """A model that was saved without its moments can only score."""
        self.options, self.moments, self._model = options, moments, model
        #: The options that came with the moments; see `Options.carried_by`.
        self.carried: dict[str, Data] = {}
        self._told, self._lock = Told(), WorkLock()
        self._reuse: Reuse | None = None
        self._running: Running | None = None

    @property
    def subject(self) -> Moments | Model:
        """What knows the classes and the columns, without a fit."""
        return self.moments or self.model()

    @classmethod
    def finished(cls, options: Options, rows: LabelledRows) -> "Training":
        """Of all the rows that there are."""
        moments = gathered(options, rows)
        check_complete(moments, options)
        return cls(options, moments, fit_model(moments, options, rows))

    @classmethod
    def from_moments(cls, options: Options, moments: Moments) -> "Training":
        options.check_moments(moments)
        own, carried = moments.copy(), options.carried_by(moments)
        own.carried, options = {}, options.completed(carried)
        training = cls(options, own, fit_model(own, options))
        training.carried = carried
        return training

    @classmethod
    def resumed(cls, model: Model) -> "Training":
        if moments := model.moments:
            moments.carried = {}
        return cls(model.options, moments, model)

    @classmethod
    def continued(
        cls, earlier: "Training | None", options: Options, rows: LabelledRows, classes: Data
    ) -> "Training":
        """Add a chunk. The earlier training's moments are updated in place."""
        check_streamable(options)
        options.check_width(rows.table.n_columns)
        earlier = earlier or cls(options, options.new_moments())
        if (moments := earlier.moments) is None:
            raise ValueError(
                "this model has no moments to train on from: save it with moments=True"
            )
        if moments.n_features:
            moments.schema.check(rows.table.schema, options.name)
        if moments.settings != options.settings:
            moments = moments.with_settings(*options.settings)
        earlier._told.check_chunk(moments.add(rows, classes, may_round=True))
        training = cls(options, moments)
        training.carried, training._told = earlier.carried, earlier._told
        reuse = earlier._reuse or (earlier._model and reuse_of(earlier._model, options))
        training._reuse = reuse if reuse and reuse.suits(options) else None
        return training

    def model(self) -> Model:
        """Of the moments as they are now. Threads that ask together share one factorisation."""
        if model := self._current():
            return model
        with self._lock():
            if model := self._current():
                return model
            assert self.moments is not None
            moments = self.moments.copy()
            if not (self._reuse and (model := self._reuse.model(moments, self.options))):
                model, self._reuse = fit_model(moments, self.options, None, self._told), None
            self._model = model
            return model

    def _current(self) -> Model | None:
        model, moments = self._model, self.moments
        return model if model and (moments is None or model.is_fitted_from(moments)) else None

    def scorable(self) -> Scorable:
        """The model; or what scores as it would, from an earlier one and the chunks since."""
        if (reuse := self._reuse) is None or (moments := self.moments) is None:
            return self._current() or self.model()
        with self._lock():
            if self._running is None or self._running.n_rows != moments.n_rows:
                self._told.check_skipped(moments)
                self._running = reuse.running(moments, self.options, self.model)
            return self._running or self.model()

    def to_state(self) -> dict[str, Data]:
        """It shares no moments that `partial_fit` would update in place."""
        model, moments = self._current(), self.moments and self.moments.copy()
        if not model and moments and self._reuse:
            with contextlib.suppress(ValueError):  # its priors may wait for classes to come
                model = self._reuse.model(moments, self.options)
        if model:
            return {"model": model, "carried": self.carried}
        return {"options": self.options.to_state(), "moments": moments, "carried": self.carried}

    @classmethod
    def from_state(cls, state: dict[str, Data], version: int) -> "Training":
        if "model" in state:
            training = cls.resumed(state["model"])
        else:
            options, moments = Options.from_state(state["options"], version), state["moments"]
            training = cls(options, moments)
            if version == 1:
                with contextlib.suppress(ValueError):  # the stream had no model yet
                    found = first_estimate(moments, options)
                    training._model = as_model(found, moments.copy(), options)
        training.carried = state.get("carried", {})
        return training

    def __setstate__(self, state: dict[str, Data]) -> None:
        """Pickles of format version 1 name this class."""
        vars(self).update(vars(self.from_state(state, 1)))
