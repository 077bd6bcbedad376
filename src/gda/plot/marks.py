"""What the pictures share: axes, a colour for each class, points, ellipses and the legend."""

from collections.abc import Iterable
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Ellipse

from gda._base.checks import is_number
from gda._base.typing import Array, Data, Floats, Indices
from gda.deployment.models import Deployable
from gda.inputs import Schema, Table, as_labels

_MARKERS = "os^Dv"
_MOST_POINTS = 20_000
_MOST_IN_LEGEND = 20


def axes_or_new(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="compressed").add_subplot()


def texts(names: Iterable[object]) -> list[str]:
    """Names as they are, which matplotlib would read as mathematics between two dollar signs."""
    return [str(name).replace("$", r"\$") for name in names]


def column_names(schema: Schema) -> list[str]:
    return texts(schema.names or (f"x{j}" for j in range(schema.n_features)))


def class_colours(n_classes: int) -> Floats:
    """(K, 4): the style's own colours while they last."""
    cycle = mpl.rcParams["axes.prop_cycle"].by_key().get("color", [])
    if n_classes <= len(cycle):
        return mpl.colors.to_rgba_array(cycle[:n_classes])
    colours: Floats = mpl.colormaps["turbo"](np.linspace(0.05, 0.95, n_classes))
    return colours


def class_positions(model: Deployable, table: Table, y: Data) -> Indices:
    """Where each row's label, or else its prediction, stands among the classes."""
    labels = as_labels(model.predict(table) if y is None else y, table.n_rows)
    return labels.positions(model.classes, 0, table.n_rows)


def draw_points(ax: Axes, points: Floats, positions: Indices, colours: Floats) -> None:
    """Of very many points, a fixed sample."""
    if len(points) > _MOST_POINTS:
        sample = np.random.default_rng(0).choice(len(points), _MOST_POINTS, replace=False)
        points, positions = points[sample], positions[sample]
    size = np.clip(400 / np.sqrt(len(points) + 1), 3, 22)
    counts = np.bincount(positions)
    for k in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:  # rare ones on top
        x, y = points[positions == k].T
        marker = _MARKERS[k % len(_MARKERS)]
        ax.scatter(x, y, size, color=colours[k], marker=marker, alpha=0.65, linewidths=0)


def ellipse_radius(coverage: float) -> float:
    """The Mahalanobis distance within which a 2-D Gaussian has this share of its mass."""
    if not is_number(coverage) or not 0 < coverage < 1:
        raise ValueError(f"coverage must be between 0 and 1, or None; got {coverage!r}")
    return float(np.sqrt(-2 * np.log1p(-coverage)))


def draw_gaussian(
    ax: Axes, mean: Floats, covariance: Floats, radius: float, colour: Floats
) -> None:
    # On the correlation scale the axes are the diagonals, whatever the units of the columns.
    deviations = np.sqrt(covariance.diagonal())
    correlation = np.clip(covariance[0, 1] / (deviations.prod() or 1), -1, 1)
    width, height = 2 * radius * np.sqrt([1 + correlation, 1 - correlation])
    placing = mpl.transforms.Affine2D().scale(*deviations).translate(*mean) + ax.transData
    dark = tuple(0.75 * colour[:3])
    outline = Ellipse((0, 0), width, height, angle=45, fill=False, color=dark, linewidth=1.3)
    outline.set(transform=placing, zorder=3)
    ax.add_patch(outline)
    ax.plot(*mean, "X", markersize=8, color=dark, markeredgecolor="white", zorder=4)


def draw_legend(ax: Axes, classes: Array, colours: Floats) -> None:
    if len(classes) > _MOST_IN_LEGEND:
        return
    handles = [
        Line2D([], [], color=colour, marker=_MARKERS[k % len(_MARKERS)], linestyle="")
        for k, colour in enumerate(colours)
    ]
    # A long legend would hide the data.
    place: Any = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False}
    ax.legend(
        handles,
        texts(classes),
        handletextpad=0.2,
        **(place if len(classes) > 4 else {"loc": "best"}),
    )
