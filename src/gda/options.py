"""An estimator's options, checked once and free of scikit-learn."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np

from gda._base import checks
from gda._base.machine import check_threads
from gda._base.typing import Array, Floats, Mask
from gda.errors import listing
from gda.moments import Moments, ScatterKind

Kind = Literal["lda", "qda", "nb"]

_NAMES = {"lda": "LDA", "qda": "QDA", "nb": "NaiveBayes"}
_NAMED_SHRINKAGES = (None, "auto", "ledoit-wolf")
_SCATTER: dict[str, ScatterKind] = {"lda": "pooled", "qda": "class", "nb": "diagonal"}


@dataclass(frozen=True, eq=False)
class Options:
    """`kind` names the estimator; the estimators document the rest. Arrays are copied."""

    kind: Kind
    priors: Any = None
    ddof: float = 1
    cost: Any = None
    missing: str = "error"
    half_life: float | None = None
    n_threads: int | None = None
    shrinkage: float | str | None = None
    shrinkage_target: Any = "diagonal"
    pooling: float = 0.0
    n_components: int | None = None
    rank: int | None = None

    def __post_init__(self) -> None:
        checks.check_choice("kind", self.kind, ("lda", "qda", "nb"))
        checks.check_missing(self.missing)
        checks.check_half_life(self.half_life)
        checks.check_fraction("pooling", self.pooling)
        check_threads(self.n_threads)
        checks.check_not_negative("ddof", self.ddof)
        if not (isinstance(self.shrinkage, str | None) and self.shrinkage in _NAMED_SHRINKAGES):
            checks.check_fraction("shrinkage", self.shrinkage, "None, 'auto', 'ledoit-wolf' or ")
        if self.n_components is not None:
            checks.check_count("n_components", self.n_components)
        if self.rank is not None:
            checks.check_count("rank", self.rank)
        if self.priors is not None:
            object.__setattr__(self, "priors", _checked_priors(self.priors))
        if self.cost is not None:
            object.__setattr__(self, "cost", checks.finite_array("cost", self.cost, 2))
        if isinstance(self.shrinkage_target, str):
            checks.check_choice("shrinkage_target", self.shrinkage_target, ("diagonal", "identity"))
        else:
            target = checks.finite_array("shrinkage_target", self.shrinkage_target, 2)
            checks.check_symmetric("shrinkage_target", target)
            object.__setattr__(self, "shrinkage_target", target)

    @property
    def name(self) -> str:
        """Of the estimator."""
        return _NAMES[self.kind]

    def new_moments(self) -> Moments:
        """The least moments that serve these options."""
        return Moments(
            _SCATTER[self.kind],
            half_life=self.half_life,
            missing=self.missing,
            n_threads=self.n_threads,
        )

    def check_moments(self, moments: Moments) -> None:
        if not isinstance(moments, Moments):
            raise TypeError(f"moments must be a gda.Moments; got {type(moments).__name__}")
        if moments.kind not in ("class", _SCATTER[self.kind]):
            raise ValueError(
                f"{self.name} cannot be fitted from moments with scatter={moments.kind!r}; "
                f"gather them with scatter={_SCATTER[self.kind]!r}"
            )

    def class_priors(self, classes: Array, counts: Floats) -> Floats:
        """Priors in the order of `classes`; 0 for a class with no rows."""
        if self.priors is None:
            priors = counts
        elif isinstance(self.priors, str):
            priors = np.ones(len(classes))
        elif isinstance(self.priors, dict):
            if absent := [label for label in classes.tolist() if label not in self.priors]:
                raise ValueError(f"priors has no entry for class {listing(absent)}")
            priors = np.array([self.priors[label] for label in classes.tolist()])
        elif len(self.priors) == len(classes):
            priors = self.priors
        else:
            raise ValueError(
                f"priors has {len(self.priors)} entries, but there are {len(classes)} classes: "
                f"{listing(classes.tolist())}"
            )
        present: Mask = counts > 0
        total = priors @ present
        if total == 0:
            raise ValueError("priors are 0 for every class that has rows")
        shares: Floats = priors * present / total
        return shares

    def check_cost(self, n_classes: int) -> None:
        if self.cost is not None and self.cost.shape != (n_classes, n_classes):
            raise ValueError(
                f"cost has shape {self.cost.shape}, but there are {n_classes} classes: it needs "
                "a row for each true class and a column for each prediction"
            )

    def check_width(self, n_features: int) -> None:
        target = self.shrinkage_target
        if not isinstance(target, str) and len(target) != n_features:
            raise ValueError(
                f"shrinkage_target has shape {target.shape}, but X has {n_features} features"
            )

    def to_state(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        if isinstance(self.priors, dict):  # JSON's keys are only strings
            state["priors"] = list(self.priors.items())
        return state

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Options":
        priors = state["priors"]
        if state["kind"] != "lda" and (state["rank"], state["n_components"]) != (None, None):
            raise ValueError("only LDA has a rank or components")
        return cls(**{**state, "priors": dict(priors) if isinstance(priors, list) else priors})


def _checked_priors(priors: Any) -> Any:
    if isinstance(priors, str):
        checks.check_choice("priors, as a string,", priors, ("uniform",))
        return priors
    # A pandas Series is labelled too, and value_counts does not sort by label.
    by_label = (
        dict(priors.items()) if isinstance(priors, Mapping) or hasattr(priors, "items") else None
    )
    values = checks.finite_array("priors", priors if by_label is None else [*by_label.values()], 1)
    if (values < 0).any():
        raise ValueError(f"priors must not be negative; got {listing(values.tolist())}")
    if abs(values.sum() - 1) > 1e-5:
        raise ValueError(f"priors must sum to 1; they sum to {values.sum():.6g}")
    return values if by_label is None else dict(zip(by_label, values.tolist(), strict=True))
