"""An estimator's moments and model, from one call to the next."""

from gda._base.locks import WorkLock
from gda._base.typing import Data
from gda.fitting.fit import check_complete, check_streamable, fit_model
from gda.inputs import LabelledRows
from gda.model import Model
from gda.moments import Moments
from gda.options import Options


class Training:
    """Moments that may still grow, and their model, which is made when something needs it."""

    def __init__(self, options: Options, moments: Moments, model: Model | None = None) -> None:
        self.options, self.moments, self._model = options, moments, model
        self._lock = WorkLock()

    @classmethod
    def finished(
        cls, options: Options, moments: Moments, rows: LabelledRows | None = None
    ) -> "Training":
        """Of all the rows that there are. It takes over `moments`."""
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
        if earlier is None:
            return cls(options, options.new_moments().add(rows, classes))
        moments = earlier.moments
        moments.schema.check(rows.table.schema, options.name)
        settings = options.half_life, options.missing, options.n_threads
        if settings != (moments.half_life, moments.missing, moments.n_threads):
            moments = moments.copy()
            moments.half_life, moments.missing, moments.n_threads = settings
        return cls(options, moments.add(rows, classes))

    def model(self) -> Model:
        """Of the moments as they are now. Threads that ask together share one factorisation."""
        model = self._model
        if model is None or not model.is_fitted_from(self.moments):
            with self._lock():
                model = self._model
                if model is None or not model.is_fitted_from(self.moments):
                    model = self._model = fit_model(self.moments, self.options)
        return model

    def to_state(self) -> dict[str, Data]:
        """It shares no moments that `partial_fit` would update in place."""
        model = self._model
        if model is not None and model.is_fitted_from(self.moments):
            return {"model": model}
        return {"options": self.options.to_state(), "moments": self.moments.copy()}

    def __setstate__(self, state: dict[str, Data]) -> None:
        """Pickles of the first release name this class, with the same state."""
        if "model" in state:
            Training.__init__(self, state["model"].options, state["model"].moments, state["model"])
        else:
            Training.__init__(self, Options.from_state(state["options"]), state["moments"])
