"""An estimator's options, checked once and free of scikit-learn."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any

import numpy as np

from gda._base import checks
from gda._base.machine import check_threads
from gda._base.typing import Array, Floats, Mask
from gda.errors import listing
from gda.gaussians import BY_KIND, Covariances
from gda.moments import Moments
from gda.saving import archive

#: The options that every structure of covariances takes.
COMMON = ("priors", "ddof", "cost", "missing", "nodata", "half_life", "n_threads", "refresh")
#: The rules that choose an amount of shrinkage.
SHRINKAGE_RULES = ("auto", "oas", "ledoit-wolf")


@dataclass(frozen=True, eq=False)
class Options:
    """`kind` names the estimator; the estimators document the rest. Arrays are copied."""

    kind: str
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
    nodata: float | None = None
    refresh: float | None = None

    def __post_init__(self) -> None:
        checks.check_choice("kind", self.kind, tuple(BY_KIND))
        values, defaults = vars(self), vars(Options)
        for name, checked in _CHECKS.items():
            if values[name] is not defaults[name] and (kept := checked(values[name])) is not None:
                values[name] = kept

    @staticmethod
    def of(kind: str, estimator: object) -> "Options":
        """From its attributes. Plain values are checked only the first time that they are seen."""
        values = _GETTERS[kind](estimator)
        is_plain = _PLAIN.issuperset(map(type, values))
        return (_remembered if is_plain else _from_values)(kind, *values)

    @property
    def structure(self) -> type[Covariances]:
        return BY_KIND[self.kind]

    @property
    def name(self) -> str:
        """Of the estimator."""
        return BY_KIND[self.kind].estimator

    @property
    def settings(self) -> tuple[Any, ...]:
        """Those of its moments."""
        return self.half_life, self.missing, self.n_threads, self.nodata

    @property
    def needs_rows(self) -> bool:
        """Whether the moments alone cannot serve them."""
        return self.shrinkage == "ledoit-wolf"

    @property
    def rests_on_sums(self) -> bool:
        """Whether a fit needs only the sums of its rows, in whatever order and parts."""
        return self.half_life is None and not self.needs_rows

    def new_moments(self) -> Moments:
        """The least moments that serve these options."""
        return Moments.of(BY_KIND[self.kind], *self.settings)

    def carried_by(self, moments: Moments) -> dict[str, Any]:
        """What the moments say of the problem, where these options are at their default.

        That is their `half_life` and `nodata`, and any `priors` and `cost` of their model.
        """
        theirs = moments.carried | {"half_life": moments.half_life, "nodata": moments.nodata}
        return {
            name: value
            for name, value in theirs.items()
            if value is not None and getattr(self, name) is None
        }

    def completed(self, carried: dict[str, Any]) -> "Options":
        """With those, wherever these are still at their default."""
        if not carried:
            return self
        unset = {name: _restored(name, value) for name, value in carried.items()}
        return replace(self, **{k: v for k, v in unset.items() if getattr(self, k) is None})

    def estimates_like(self, other: "Options") -> bool:
        """Whether the same moments would get the same covariances."""
        names = "kind", "ddof", "shrinkage", "pooling", "half_life"
        is_alike = all(getattr(self, name) == getattr(other, name) for name in names)
        mine, theirs = self.shrinkage_target, other.shrinkage_target
        return is_alike and (mine is theirs or np.array_equal(mine, theirs))

    def check_moments(self, moments: Moments) -> None:
        if not isinstance(moments, Moments):
            raise TypeError(f"moments must be a gda.Moments; got {type(moments).__name__}")
        if moments.kind not in self.structure.made_from:
            raise ValueError(
                f"{self.name} cannot be fitted from moments with scatter={moments.kind!r}; "
                f"gather them with scatter={self.structure.scatter!r}"
            )

    def class_priors(self, classes: Array, counts: Floats) -> Floats:
        """Priors in the order of `classes`; 0 for a class with no rows."""
        if self.priors is None:
            return counts / (math.fsum(counts.tolist()) or 1)
        if isinstance(self.priors, str):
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
        return state | {name: archive.real(state[name]) for name in ("nodata", "refresh")}

    @classmethod
    def from_state(cls, state: dict[str, Any], version: int) -> "Options":
        state = migrated(state, version)
        options = cls(**{name: _restored(name, value) for name, value in state.items()})
        for name in ("n_components", "rank"):
            if state[name] is not None and name not in options.structure.options:
                raise ValueError(f"{options.name} has no {name}")
        return options


def _from_values(kind: str, *values: Any) -> Options:
    return Options(kind, **dict(zip((*COMMON, *BY_KIND[kind].options), values, strict=True)))


_GETTERS = {kind: attrgetter(*COMMON, *each.options) for kind, each in BY_KIND.items()}
_PLAIN = frozenset([type(None), str, int, float])
_remembered = lru_cache(64, typed=True)(_from_values)


def _restored(name: str, value: Any) -> Any:
    if name == "priors" and isinstance(value, list):
        return dict(value)
    return float(value) if name in ("nodata", "refresh") and value is not None else value


def migrated(options: dict[str, Any], version: int) -> dict[str, Any]:
    """Saved options, under the names that mean the same today."""
    if version == 1 and isinstance(rule := options.get("shrinkage"), str) and rule == "auto":
        return options | {"shrinkage": "oas"}
    return options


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


def _check_shrinkage(shrinkage: Any) -> None:
    if not (isinstance(shrinkage, str) and shrinkage in SHRINKAGE_RULES):
        checks.check_fraction("shrinkage", shrinkage, "None, 'auto', 'oas', 'ledoit-wolf' or ")


def _check_refresh(refresh: Any) -> None:
    if not (checks.is_number(refresh) and refresh >= 1):
        raise ValueError(
            f"refresh must be a number of rows from 1 to math.inf, or None; got {refresh!r}"
        )


def _checked_target(target: Any) -> Any:
    if isinstance(target, str):
        checks.check_choice("shrinkage_target", target, ("diagonal", "identity"))
        return target
    matrix = checks.finite_array("shrinkage_target", target, 2)
    checks.check_symmetric("shrinkage_target", matrix)
    return matrix


# For values other than the default. Each may return a private copy to keep.
_CHECKS: dict[str, Callable[[Any], Any]] = {
    "missing": checks.check_missing,
    "half_life": checks.check_half_life,
    "nodata": checks.check_nodata,
    "pooling": partial(checks.check_fraction, "pooling"),
    "n_threads": check_threads,
    "refresh": _check_refresh,
    "ddof": partial(checks.check_not_negative, "ddof"),
    "shrinkage": _check_shrinkage,
    "n_components": partial(checks.check_count, "n_components"),
    "rank": partial(checks.check_count, "rank"),
    "priors": _checked_priors,
    "cost": lambda cost: checks.finite_array("cost", cost, 2),
    "shrinkage_target": _checked_target,
}
