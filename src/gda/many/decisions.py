"""Labels and probabilities from a batch of models."""

import numpy as np

from gda._base.typing import Array, Floats, Indices, Mask
from gda.gaussians import Formula, Gaussians
from gda.scoring.outputs import LOG_PROBA, POSITION, Output
from gda.scoring.scorer import Scorer

# Larger scores come from remote rows or classes, whose digits only a single model's scorer keeps.
_LARGEST_SCORE = 1e6
# Rounding decides between nearer scores, which whole numbers do give; it must be a single model's.
_TIED = 1e-10


class Decisions:
    """Reduces the scores of any models among K classes, through the core."""

    def __init__(self, n_classes: int, cost: Floats | None, n_threads: int | None) -> None:
        self._n_classes, self._cost, self._n_threads = n_classes, cost, n_threads
        self._scorers: dict[tuple[Output, bytes], Scorer] = {}

    def of(
        self, gaussians: Gaussians, present: Indices, rows: Floats, origin: Floats, n_rows: int
    ) -> "Scores":
        """For sets of `n_rows` rows less the `origin`. The models' classes are at `present`."""
        with np.errstate(all="ignore"):  # the check comes next
            scores = gaussians.decisions(rows, origin)
        scores = scores.reshape(*scores.shape[:2], -1, n_rows, len(present))
        found = self.given(scores, gaussians.priors > 0, present)
        if gaussians.used.any():  # or else the priors alone decide, and their ties are exact
            with np.errstate(invalid="ignore"):
                is_near = scores >= scores.max(axis=-1, keepdims=True) - _TIED
            if np.count_nonzero(is_near) != found.is_sound.size:
                found.is_sound &= np.count_nonzero(is_near, axis=-1) == 1
        return found

    def given(self, scores: Floats, is_possible: Mask, present: Indices) -> "Scores":
        offsets = np.full(self._n_classes, -np.inf)
        offsets[present[is_possible]] = 0
        if offsets.any():
            given, scores = scores, np.zeros((*scores.shape[:-1], self._n_classes))
            scores[..., present[is_possible]] = given[..., is_possible]
        is_sound: Array = np.ones(scores.shape[:-1], bool)
        if not -_LARGEST_SCORE < scores.min(initial=0) <= scores.max(initial=0) < _LARGEST_SCORE:
            is_sound &= (np.abs(scores) < _LARGEST_SCORE).all(axis=-1)
            scores[~is_sound] = 0
        return Scores(self, scores, offsets, is_sound)

    def reduce(self, output: Output, scores: Floats, offsets: Floats) -> Array:
        if (key := (output, offsets.tobytes())) not in self._scorers:
            self._scorers[key] = Scorer(Formula.identity(offsets), (output,), None, self._cost)
        rows = scores.reshape(-1, self._n_classes)
        (result,) = self._scorers[key].score_rows(rows, self._n_threads).values()
        return result.reshape(scores.shape[:-1] + result.shape[1:])


class Scores:
    """Called with an output, it gives that for each model and row."""

    def __init__(
        self, decisions: Decisions, values: Floats, offsets: Floats, is_sound: Mask
    ) -> None:
        self._decisions, self._values, self._offsets = decisions, values, offsets
        #: By model and row. The others have no scores, and need a single model's.
        self.is_sound = is_sound
        self._results: dict[Output, Array] = {}

    def __call__(self, output: Output) -> Array:
        if output not in self._results:
            self._results[output] = self._decisions.reduce(output, self._values, self._offsets)
        return self._results[output]


def among_all(output: Output, result: Array, present: Indices, n_classes: int) -> Array:
    """One model's result, whose classes are at the places `present` among more."""
    if len(present) == n_classes:
        return result
    if output == POSITION:
        return present[result]
    full = np.full((*result.shape[:-1], n_classes), -np.inf if output == LOG_PROBA else 0.0)
    full[..., present] = result
    return full
