"""Where each class wins, in the plane of two features."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gda._base import checks
from gda._base.typing import Data, Floats, Indices
from gda.deployment.models import Deployable, as_model
from gda.discriminative.linear import LinearModel
from gda.errors import listing
from gda.inputs import Schema, Table, as_table
from gda.inputs.table import rows_per_copy
from gda.model import Model
from gda.plot import marks

_GRID = 300


def decision_regions(
    model: Any,
    X: Data = None,
    y: Data = None,
    *,
    features: Sequence[int | str] | None = None,
    limits: Data = None,
    coverage: float | None = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Shade where each class is predicted, with the boundaries and each class's ellipse.

    Parameters
    ----------
    model : fitted classifier or model
    X, y : optional
        Rows to draw, with all the model's features; coloured by `y`, or else by prediction.
    features : two positions or names, optional
        By default the first two that the model uses. A Gaussian model is marginalised to them;
        a logistic model is cut with its other features held at ``model.origin``.
    limits : ((left, right), (bottom, top)), optional
        By default, enough for the rows and the ellipses.
    coverage : float or None, default=0.95
        The share of a class inside its ellipse; None draws no ellipses.
    ax : matplotlib.axes.Axes, optional
    """
    model = as_model(model)
    pair = _chosen_pair(model, features)
    radius = marks.ellipse_radius(0.95 if coverage is None else coverage)
    points: Floats = np.empty((0, 2))
    positions = np.empty(0, np.intp)
    if X is not None:
        table = model.table(X)
        positions = marks.class_positions(model, table, y)
        points = np.concatenate([points, *(rows[:, pair] for *_, rows in table.arrays())])
    plane = _on_plane(model, pair)
    box = _surroundings(plane, points, radius) if limits is None else _checked_limits(limits)
    xs, ys = np.meshgrid(*np.linspace(box[:, 0], box[:, 1], _GRID).T)
    grid = as_table(np.column_stack([xs.ravel(), ys.ravel()]))._replace(names=plane.feature_names)
    winners, leads = (values.reshape(xs.shape) for values in _winners(plane, grid))

    ax, colours = marks.axes_or_new(ax), marks.class_colours(len(model.classes))
    for k in np.unique(winners):
        # The lead passes smoothly through 0 at the boundary, so its contour has no steps.
        lead = np.where(winners == k, leads, -leads)
        ax.contourf(xs, ys, lead, [0, np.inf], colors=[colours[k]], alpha=0.13, zorder=0)
        if lead.min() < 0:
            ax.contour(xs, ys, lead, [0], colors="0.25", linewidths=1)
    marks.draw_points(ax, points, positions, colours)
    if isinstance(plane, Model) and coverage is not None:
        covariances = _covariances(plane, [0, 1])
        for k in np.flatnonzero(plane.gaussians.present):
            marks.draw_gaussian(ax, plane.gaussians.means[k], covariances[k], radius, colours[k])
    names = marks.column_names(model.schema)
    ax.set(xlim=box[0], ylim=box[1], xlabel=names[pair[0]], ylabel=names[pair[1]])
    marks.draw_legend(ax, model.classes, colours)
    return ax


def _chosen_pair(model: Deployable, features: Sequence[int | str] | None) -> list[int]:
    p, names = model.n_features, model.feature_names or ()
    if p < 2:
        raise ValueError("decision_regions needs a model of two features or more; this has one")
    if features is None:
        used = model.gaussians.used if isinstance(model, Model) else model.deviations > 0
        return sorted(np.argsort(~used, kind="stable")[:2].tolist())
    pair: list[Any] = [names.index(each) if each in names else each for each in features]
    if len(pair) != 2 or pair[0] == pair[1] or any(each not in range(p) for each in pair):
        known = f" or among {listing(names)}" if names else ""
        raise ValueError(
            f"features must be two columns, from 0 to {p - 1}{known}; got {features!r}"
        )
    return [int(each) for each in pair]


def _covariances(model: Model, pair: list[int]) -> Floats:
    """(K, 2, 2)"""
    some = model.gaussians.covariances.select(np.array(pair))
    return np.array([some.matrix(g) for g in some.owners(len(model.classes))])


def _on_plane(model: Deployable, pair: list[int]) -> Deployable:
    if model.n_features == 2 and pair == [0, 1]:
        return model
    if isinstance(model, LinearModel):
        return replace(
            model,
            schema=Schema(2, None),
            origin=model.origin[pair],
            deviations=model.deviations[pair],
            weights=np.ascontiguousarray(model.weights[:, pair]),
        )
    means, covariances = model.gaussians.means[:, pair], _covariances(model, pair)
    try:
        plane = Model.from_parameters(means, covariances, model.priors, cost=model.options.cost)
    except ValueError as error:
        names = listing(model.schema.column(j) for j in pair)
        raise ValueError(f"columns {names} are constant or tied: choose other features") from error
    full = model.gaussians
    calibration = full.calibration and full.calibration.for_share(2 / full.n_used)
    estimate = plane.estimate._replace(gaussians=replace(plane.gaussians, calibration=calibration))
    return Model(estimate, plane.classes, plane.options, plane.schema, None)


def _surroundings(plane: Deployable, points: Floats, radius: float) -> Floats:
    """Limits that hold the points and the ellipses."""
    if isinstance(plane, Model):
        present = plane.gaussians.present
        variances = _covariances(plane, [0, 1]).diagonal(axis1=1, axis2=2)
        centres, reach = plane.gaussians.means[present], radius * np.sqrt(variances[present])
    else:
        centres, reach = (
            plane.origin[None],
            np.multiply(0 if len(points) else radius, plane.deviations),
        )
    corners = np.concatenate([points, centres - reach, centres + reach])
    low, high = np.nanmin(corners, axis=0), np.nanmax(corners, axis=0)
    margin = np.where(high > low, 0.06 * (high - low), 1)
    return np.column_stack([low - margin, high + margin])


def _checked_limits(limits: Data) -> Floats:
    box = checks.finite_array("limits", limits, 2)
    if box.shape != (2, 2) or (box[:, 0] >= box[:, 1]).any():
        raise ValueError(f"limits must be ((left, right), (bottom, top)); got {limits!r}")
    return box


def _winners(plane: Deployable, grid: Table) -> tuple[Indices, Floats]:
    """For each point, the predicted class and its lead over the runner-up."""
    cost = plane.options.cost if isinstance(plane, Model) else None
    winners, leads = np.empty(grid.n_rows, np.intp), np.empty(grid.n_rows)
    for start, stop, block in grid.blocks(rows_per_copy(len(plane.classes))):
        logs = plane.predict_log_proba(as_table(block)._replace(names=grid.names))
        merits = logs if cost is None else -np.exp(logs) @ cost
        best = np.arange(stop - start), merits.argmax(axis=1)
        winners[start:stop], leads[start:stop] = best[1], merits[best]
        merits[best] = -np.inf
        leads[start:stop] -= merits.max(axis=1)
    return winners, np.clip(leads, 1e-100, 1e100)
