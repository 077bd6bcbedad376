"""Rows and classes along LDA's discriminant directions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gda._base.typing import Data, Floats
from gda.deployment.models import as_model
from gda.model import Model
from gda.plot import marks


def projection(
    model: Any,
    X: Data = None,
    y: Data = None,
    *,
    components: Sequence[int] | None = None,
    coverage: float | None = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw rows in discriminant coordinates, in which every class is fitted as a unit sphere.

    Two components give points and a circle for each class. One, which is all that two classes
    have, gives histograms under the fitted densities.

    Parameters
    ----------
    model : fitted LDA, or its model
    X, y : optional
        Rows to draw; coloured by `y`, or else by prediction.
    components : one or two columns of `transform`, counted from 0, optional
        By default the first two.
    coverage : float or None, default=0.95
        The share of a class inside its circle; None draws no circles.
    ax : matplotlib.axes.Axes, optional
    """
    model = as_model(model)
    if not isinstance(model, Model):
        raise TypeError("only LDA has discriminant directions; this is LogisticRegression")
    directions, gaussians = model.projection, model.gaussians
    count = min(model.n_components, directions.scalings.shape[1])
    chosen = list(range(min(2, count)) if components is None else components)
    if len(chosen) not in (1, 2) or any(each not in range(count) for each in chosen):
        raise ValueError(f"components must be one or two of the {count} directions; got {chosen}")
    radius = None if coverage is None else marks.ellipse_radius(coverage)
    points, positions = np.empty((0, len(chosen))), np.empty(0, np.intp)
    if X is not None:
        table = model.table(X)
        points = model.transform(table)[:, chosen]
        positions = marks.class_positions(model, table, y)
    means = (gaussians.means - gaussians.centre) @ directions.scalings[:, chosen]
    shares = directions.explained_variance_ratio
    titles = [f"LD{j + 1} ({shares[j]:.1%} of between-class variance)" for j in chosen]

    ax, colours = marks.axes_or_new(ax), marks.class_colours(len(model.classes))
    for k in np.flatnonzero(gaussians.present):
        if len(chosen) == 1:
            _draw_line_of_class(ax, means[k, 0], points[positions == k, 0], colours[k])
        elif radius is not None:
            marks.draw_gaussian(ax, means[k], np.eye(2), radius, colours[k])
    if len(chosen) == 1:
        ax.set(xlabel=f"LD{chosen[0] + 1}", ylabel="density within the class", ylim=(0, None))
    else:
        marks.draw_points(ax, points, positions, colours)
        ax.set(xlabel=titles[0], ylabel=titles[1])
        ax.set_aspect("equal", adjustable="datalim")
    marks.draw_legend(ax, model.classes, colours)
    return ax


def _draw_line_of_class(ax: Axes, mean: float, values: Floats, colour: Floats) -> None:
    if len(values):
        bins = min(60, int(np.sqrt(len(values))) + 1)
        ax.hist(values, bins, density=True, histtype="stepfilled", fc=colour, alpha=0.35)
    gaps = np.linspace(-4, 4, 161)
    ax.plot(mean + gaps, np.exp(-(gaps**2) / 2) / np.sqrt(2 * np.pi), color=colour)
