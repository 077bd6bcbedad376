"""The coefficients of a linear classifier or detector."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gda._base import checks
from gda._base.typing import Floats
from gda.deployment.models import as_model
from gda.discriminative.linear import LinearModel, decision_rows
from gda.inputs import Schema
from gda.plot import marks

# With more classes, bars are too thin to read.
_MOST_BARS = 5


def coefficients(
    model: Any,
    shape: Sequence[int] | None = None,
    *,
    standardize: bool = False,
    top: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """Draw ``coef_``: as bars, as a grid if classes are many, or as images of a given `shape`.

    Parameters
    ----------
    model : fitted LDA or LogisticRegression, its model, or an array of weights
        Such as a detector's `w`.
    shape : (height, width), optional
        The features are the pixels of an image, row by row.
    standardize : bool, default=False
        Multiply by each feature's standard deviation (within classes, for LDA), so that features
        in different units can be compared.
    top : int, default=20
        Without `shape`, the most features shown: those with the largest values.
    ax : matplotlib.axes.Axes, optional
    """
    checks.check_count("top", top)
    weights, deviations, classes, schema = _linear_terms(model)
    shown = weights * deviations if standardize else weights
    title = (
        "coefficient \N{MULTIPLICATION SIGN} standard deviation" if standardize else "coefficient"
    )
    if len(classes) == 2 and len(weights) == 1:
        title, classes = f"{title} (positive favours {classes[1]})", []
    if shape is not None:
        if np.shape(shape) != (2,) or min(shape) < 1 or math.prod(shape) != schema.n_features:
            raise ValueError(
                f"shape must be (height, width), of {schema.n_features} pixels; got {shape!r}"
            )
        return _draw_images(ax, shown.reshape(-1, *shape), classes, title)

    order = np.argsort(-np.abs(shown).max(axis=0), kind="stable")[:top]
    ax = marks.axes_or_new(
        ax, (6.4, max(2.5, 1 + len(order) * 0.1 * (2 + min(len(weights), 3) // 2)))
    )
    if len(weights) > _MOST_BARS:
        _draw_grid(ax, shown[:, order].T, title)
        step = math.ceil(len(classes) / 30)
        ax.set_xticks(
            range(0, len(classes), step),
            classes[::step],
            rotation=90 * (max(map(len, classes)) > 3),
        )
        ax.set(aspect="auto", xlabel="class")
    else:
        _draw_bars(ax, shown[:, order], classes, title)
    names = marks.column_names(schema)
    ax.set_yticks(range(len(order)), [names[j] for j in order])
    if len(order) < schema.n_features:
        ax.set_ylabel(f"largest {len(order)} of {schema.n_features} features")
    return ax


def _linear_terms(model: Any) -> tuple[Floats, Floats, list[str], Schema]:
    """The weights, the features' deviations, the names of the classes, and the columns."""
    if isinstance(model, np.ndarray | list):
        weights = checks.finite_array("the weights", np.atleast_2d(model), 2)
        count, p = weights.shape
        return weights, np.ones(p), marks.texts(range(count) if count > 1 else ()), Schema(p, None)
    model = as_model(model)
    classes = marks.texts(model.classes)
    if isinstance(model, LinearModel):
        return model.coef, model.deviations, classes, model.schema
    gaussians = model.gaussians.as_linear()
    return decision_rows(gaussians.coefficients()[0]), gaussians.deviations, classes, model.schema


def _draw_bars(ax: Axes, weights: Floats, classes: list[str], title: str) -> None:
    thickness, colours = 0.8 / len(weights), marks.class_colours(max(len(weights), 2))
    for k, values in enumerate(weights):
        places = np.arange(len(values)) + (k - (len(weights) - 1) / 2) * thickness
        ax.barh(places, values, thickness, color=colours[k if classes else (values > 0) * 1])
    ax.axvline(0, color="0.25", linewidth=0.8)
    ax.set(xlabel=title, ylim=(weights.shape[1] - 0.4, -0.6))
    if classes:
        ax.legend(ax.containers[-len(classes) :], classes, loc="best")


def _draw_grid(ax: Axes, values: Floats, title: str) -> None:
    # A feature that hardly varies can have a huge coefficient, which would bleach the rest.
    sizes = np.abs(values[np.isfinite(values)])
    reach = np.quantile(sizes, 0.98, method="higher") or sizes.max() or 1
    image = ax.imshow(values, cmap="RdBu_r", vmin=-reach, vmax=reach, interpolation="nearest")
    extend: Any = "both" if sizes.max() > reach else "neither"
    ax.figure.colorbar(image, ax.inset_axes((1.03, 0, 0.03, 1)), label=title, extend=extend)


def _draw_images(ax: Axes | None, images: Floats, classes: list[str], title: str) -> Axes:
    """Side by side in one picture, with a strip above each for its name."""
    count, height, width = images.shape
    across = min(count, max(5, math.ceil(math.sqrt(count))))
    down = math.ceil(count / across)
    strip, gap = (math.ceil(height / 4) if classes else 0), math.ceil(width / 10)
    sheet = np.full((down * (height + strip), across * (width + gap) - gap), np.nan)
    ax = marks.axes_or_new(ax, (6.4, np.clip(0.3 + 5.4 * len(sheet) / sheet.shape[1], 2, 5.4)))
    for k, image in enumerate(images):
        upper, left = k // across * (height + strip) + strip, k % across * (width + gap)
        sheet[upper : upper + height, left : left + width] = image
        if classes:
            ax.text(
                left + (width - 1) / 2,
                upper - 0.5 - strip / 8,
                classes[k],
                ha="center",
                va="bottom",
            )
    _draw_grid(ax, sheet, title)
    ax.set_axis_off()
    return ax
