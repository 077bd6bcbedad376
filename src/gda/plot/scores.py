"""Cross-validated scores: by fold, over time, and as a map."""

from typing import Any, Protocol

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes

from gda._base.typing import Array, Floats
from gda.plot.marks import axes_or_new, class_colours

_LEVEL = 0.05


class Validated(Protocol):
    """What is drawn of a `CrossValidation`."""

    @property
    def scoring(self) -> str: ...
    @property
    def classes(self) -> Array: ...
    @property
    def axes(self) -> tuple[str, ...]: ...
    @property
    def scores(self) -> Floats: ...
    @property
    def mean(self) -> Any: ...
    @property
    def null(self) -> Floats | None: ...
    @property
    def p_value_corrected(self) -> Any: ...


def scores(result: Validated, times: Any, ax: Axes | None) -> Axes:
    is_timed = times is not None and "slice" in result.axes
    n_places = result.mean.shape[-1] if result.axes else 0
    places = np.asarray(times, np.float64) if is_timed else np.arange(n_places) * 1.0
    if places.shape != (n_places,):
        raise ValueError(f"times must have shape ({n_places},); it has {places.shape}")
    ax, name = axes_or_new(ax), result.scoring.replace("_", " ")
    unit = "time" if is_timed else "slice" if "slice" in result.axes else "neighbourhood"
    if not result.axes:
        _by_fold(ax, result, name)
    elif len(result.axes) == 1:
        _line(ax, result, places)
        ax.set(xlabel=unit, ylabel=name)
    else:
        is_square = result.axes[0] == "slice"
        _map(ax, result, places, places if is_square else np.arange(len(result.mean)) * 1.0, name)
        ax.set(xlabel="tested " * is_square + unit)
        ax.set(ylabel=f"training {unit}" if is_square else "neighbourhood")
    return ax


def _chance(result: Validated) -> float | None:
    """Plain accuracy's depends on the classes' shares, so only permutations show it."""
    if result.null is not None:
        return float(np.nanmean(result.null))
    return {"roc_auc": 0.5, "balanced_accuracy": 1 / len(result.classes)}.get(result.scoring)


def _by_fold(ax: Axes, result: Validated, name: str) -> None:
    colour = class_colours(1)[0]
    if result.null is None:
        ax.hist(result.scores[~np.isnan(result.scores)], color=colour, alpha=0.5, label="folds")
    else:
        ax.hist(result.null, bins=25, color="0.75", label="permutations")
    ax.axvline(result.mean, color=colour, linewidth=2, label="mean of the folds")
    ax.set(xlabel=name, ylabel="count")
    ax.legend(frameon=False)


def _line(ax: Axes, result: Validated, places: Floats) -> None:
    colour, means = class_colours(1)[0], result.mean
    counts = (~np.isnan(result.scores)).sum(axis=0)
    errors = np.sqrt(
        np.nansum(np.square(result.scores - means), axis=0) / np.maximum(counts * (counts - 1), 1)
    )
    if result.null is not None:
        low, high = np.quantile(result.null, [_LEVEL / 2, 1 - _LEVEL / 2], axis=0)
        ax.fill_between(places, low, high, color="0.85", linewidth=0, label="95% of permutations")
    if (chance := _chance(result)) is not None:
        ax.axhline(chance, color="0.4", linewidth=0.8, linestyle="--")
    ax.fill_between(places, means - errors, means + errors, color=colour, alpha=0.25, linewidth=0)
    ax.plot(places, means, color=colour, label="mean of the folds, ± its standard error")
    if result.null is not None and (clear := result.p_value_corrected <= _LEVEL).any():
        label, low_edge = f"p ≤ {_LEVEL}, corrected", ax.get_xaxis_transform()
        marks = places[clear], np.full(clear.sum(), 0.02)
        ax.plot(*marks, "s", color=colour, markersize=3, transform=low_edge, label=label)
    ax.margins(x=0, y=0.08)
    ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, fontsize="small")


def _map(ax: Axes, result: Validated, across: Floats, up: Floats, name: str) -> None:
    chance = _chance(result)
    style: Any = (
        {} if chance is None else {"cmap": "RdBu_r", "norm": mpl.colors.CenteredNorm(chance)}
    )
    mesh = ax.pcolormesh(across, up, result.mean, shading="nearest", rasterized=True, **style)
    if up is across:
        ax.set_box_aspect(1)
    is_drawn = result.null is not None and min(result.mean.shape) > 1
    if is_drawn and (clear := result.p_value_corrected <= _LEVEL).any() and not clear.all():
        ax.contour(across, up, clear, [0.5], colors="black", linewidths=0.8)
    ax.figure.colorbar(mesh, ax=ax, label=name)
