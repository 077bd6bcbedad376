"""Scoring in a stream, between one model and the next."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from gda._base.typing import Array, Data, Floats
from gda.errors import NotFiniteError
from gda.gaussians import Formula
from gda.inputs import as_table
from gda.model import Model
from gda.moments import Census, Moments
from gda.options import Options
from gda.scoring.outputs import Output, Results, scores_for
from gda.scoring.scorable import Scorable
from gda.scoring.scorer import Scorer


class Running(Scorable):
    """Compares classes by a `formula` where rows are few, and leaves all else to the `model`."""

    def __init__(
        self,
        moments: Moments,
        classes: Array,
        census: Census,
        options: Options,
        formula: Formula | None,
        model: Callable[[], Model],
    ) -> None:
        options.check_cost(len(classes))
        self.classes, self.schema, self.nodata = classes, moments.schema, options.nodata
        self.n_rows, self._options = census.n_rows, options
        self._formula, self._model = formula, model

    @property
    def name(self) -> str:
        return self._options.name

    def _new_scorer(self, outputs: tuple[Output, ...], labels: Array) -> Scorer:
        assert self._formula is not None
        return Scorer(self._formula, outputs, labels, self._options.cost)

    def result(self, output: Output, X: Data, out: Array | None, n_threads: int | None) -> Array:
        (result,) = self.results((output,), X, n_threads, out).values()
        return result

    def results(
        self, outputs: tuple[Output, ...], X: Data, n_threads: int | None, out: Array | None = None
    ) -> Results:
        table = as_table(X)
        # With as many rows as columns, scoring them costs as much as making the model.
        if self._formula and scores_for(outputs) == "posterior" and table.n_rows < table.n_columns:
            with contextlib.suppress(NotFiniteError):
                return super().results(outputs, table, n_threads, out)
        return self._model().results(outputs, table, n_threads, out)


class Reuse(ABC):
    """Its holder lets one thread in at a time. What it has given out never changes."""

    def __init__(self, base: Model) -> None:
        assert base.census is not None
        self._base, self._census, self._fitted = base, base.census, base.estimate.gaussians

    @staticmethod
    @abstractmethod
    def serves(model: Model) -> bool:
        """Whether this model, which has moments, can be the base."""

    def suits(self, options: Options) -> bool:
        return options.estimates_like(self._base.options)

    def model(self, moments: Moments, options: Options) -> Model | None:
        """Which takes over the moments; None if they must be fitted afresh."""
        return None

    @abstractmethod
    def running(
        self, moments: Moments, options: Options, model: Callable[[], Model]
    ) -> Running | None:
        """None likewise."""


def log_of(priors: Floats) -> Floats:
    logs: Floats = np.log(priors, np.full(len(priors), -np.inf), where=priors > 0)
    return logs
