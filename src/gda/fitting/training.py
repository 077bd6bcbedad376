"""An estimator's moments and model, from one call to the next."""

import contextlib

from gda._base.locks import WorkLock
from gda._base.typing import Data
from gda.fitting.first_release import first_estimate
from gda.fitting.fit import (
    as_model,
    check_complete,
    check_streamable,
    fit_model,
    gathered,
    warn_of_skipped,
)
from gda.inputs import LabelledRows
from gda.model import Model
from gda.moments import Moments
from gda.options import Options


class Training:
    """Moments that may still grow, and their model, which is made when something needs it."""

    def __init__(
        self,
        options: Options,
        moments: Moments,
        model: Model | None = None,
        warned: dict[str, int] | None = None,
    ) -> None:
        self.options, self.moments, self._model = options, moments, model
        self._warned = {} if warned is None else warned
        self._lock = WorkLock()

    @classmethod
    def finished(cls, options: Options, rows: LabelledRows) -> "Training":
        """Of all the rows that there are."""
        moments = gathered(options, rows)
        check_complete(moments, options)
        return cls(options, moments, fit_model(moments, options, rows))

    @classmethod
    def from_moments(cls, options: Options, moments: Moments) -> "Training":
        options.check_moments(moments)
        own = moments.copy()
        return cls(options, own, fit_model(own, options))

    @classmethod
    def continued(
        cls, earlier: "Training | None", options: Options, rows: LabelledRows, classes: Data
    ) -> "Training":
        """Add a chunk. The earlier training's moments are updated in place."""
        check_streamable(options)
        options.check_width(rows.table.n_columns)
        earlier = earlier or cls(options, options.new_moments())
        moments, warned = earlier.moments, earlier._warned
        if moments.n_features:
            moments.schema.check(rows.table.schema, options.name)
        if moments.settings != options.settings:
            moments = moments.with_settings(*options.settings)
        if moments.add(rows, classes).n_skipped and "first skipped" not in warned:
            warn_of_skipped(moments)
            warned["first skipped"] = moments.n_skipped
        return cls(options, moments, None, warned)

    def model(self) -> Model:
        """Of the moments as they are now. Threads that ask together share one factorisation."""
        model = self._model
        if model is None or not model.is_fitted_from(self.moments):
            with self._lock():
                model = self._model
                if model is None or not model.is_fitted_from(self.moments):
                    model = self._model = fit_model(self.moments, self.options, None, self._warned)
        return model

    def to_state(self) -> dict[str, Data]:
        """It shares no moments that `partial_fit` would update in place."""
        model = self._model
        if model is not None and model.is_fitted_from(self.moments):
            return {"model": model}
        return {"options": self.options.to_state(), "moments": self.moments.copy()}

    @classmethod
    def from_state(cls, state: dict[str, Data], version: int) -> "Training":
        if "model" in state:
            return cls(state["model"].options, state["model"].moments, state["model"])
        options, moments = Options.from_state(state["options"], version), state["moments"]
        if version == 1:
            with contextlib.suppress(ValueError):  # the stream had no model yet
                found = first_estimate(moments, options)
                return cls(options, moments, as_model(found, moments.copy(), options))
        return cls(options, moments)

    def __setstate__(self, state: dict[str, Data]) -> None:
        """Pickles of format version 1 name this class."""
        vars(self).update(vars(self.from_state(state, 1)))
