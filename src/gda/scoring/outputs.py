"""What can be made of a row's scores."""

from typing import NamedTuple, TypeAlias

from gda._base.typing import Array
from gda.gaussians import Scores

#: By name, arrays whose first axis is the rows.
Results: TypeAlias = dict[str, Array]


class Output(NamedTuple):
    """The core reduces `scores` as `kind` says. `top` is the k of `predict_top_k`."""

    kind: str
    scores: Scores
    #: The names in `Results` of its labels and of its values, as far as it has them.
    labels: str | None = None
    values: str | None = "values"
    top: int = 1

    def row_shape(self, n_scores: int) -> tuple[int, ...]:
        if self.kind in ("label", "difference", "log_sum") or self.scores == "typical":
            return ()
        return (self.top if self.kind == "top" else n_scores,)

    @property
    def is_bounded(self) -> bool:
        """Whether it stays the same as a remote row moves further out."""
        return self.kind in ("label", "proba", "top") or self.scores == "typical"


# These can share one pass.
LABEL = Output("label", "posterior", "labels", None)
POSITION = Output("label", "posterior", "positions", None)  # of the label among the classes
PROBA = Output("proba", "posterior", values="proba")
LOG_PROBA = Output("log_proba", "posterior", values="log_proba")
TYPICALITY = Output("typicality", "typical", values="typicality")
LOG_TYPICALITY = Output("log_typicality", "typical", values="typicality")


def top(k: int) -> Output:
    return Output("top", "posterior", "top_labels", "top_proba", k)


# Each of these has a pass of its own.
COORDINATES = Output("scores", "decision", values="coordinates")  # of a projection
DECISION = Output("scores", "decision")
LOG_ODDS = Output("difference", "posterior")
MAHALANOBIS = Output("distances", "distance")
LIKELIHOOD = Output("scores", "likelihood")
DENSITY = Output("log_sum", "joint")


def typicality_among(outputs: tuple[Output, ...]) -> Output | None:
    return next((output for output in outputs if output.scores == "typical"), None)


def scores_for(outputs: tuple[Output, ...]) -> Scores:
    """The scores that serve them all."""
    return (typicality_among(outputs) or outputs[0]).scores
