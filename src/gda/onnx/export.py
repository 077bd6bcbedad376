"""The graph of a model.

Whatever the type of its input, a graph computes in float64. The kernels can redo the rows for
which float32 is too coarse; a graph has one path for all rows, so it takes the one that is right.
"""

import json
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike

from gda._base.typing import Array, Floats
from gda.deployment.models import Deployable, as_model
from gda.errors import listing
from gda.gaussians import Formula, Gaussians, LinearGaussians
from gda.inputs.classes import exactly_as
from gda.inputs.table import nodata_codes
from gda.model import Model
from gda.onnx.graph import Graph, Value
from gda.scoring.scorer import REMOTE

# Distances are measured this much smaller, since they can be beyond float64 themselves.
_REDUCTION = 2.0**-500


def convert(model: Any, dtype: DTypeLike = "float32") -> onnx.ModelProto:
    """Express `predict` and `predict_proba` as an ONNX graph.

    Parameters
    ----------
    model : Model or fitted estimator
    dtype : {"float32", "float64"}
        The type of the input and of the probabilities. The arithmetic is always float64.

    Returns
    -------
    onnx.ModelProto
        With the input ``X`` (n, p) and the outputs ``label`` (n,) and ``probabilities`` (n, K).
        A run fails if X holds infinity, or a NaN that the model would refuse.

    Raises
    ------
    ValueError
        If no graph can reproduce the model: LDA or QDA with ``missing="marginalize"``, labels of
        a type that ONNX lacks, or more than 2 GB of parameters.

    Examples
    --------
    >>> import gda
    >>> graph = convert(gda.Model.from_parameters([[-1.0], [1.0]], [[1.0]])).graph
    >>> [output.name for output in graph.output]
    ['label', 'probabilities']
    """
    precision, model = _precision(dtype), as_model(model)
    labels, p = _label_tensor(model.classes), model.n_features
    op = Graph()
    rows, gaps = op.cast(op.input("X", precision, p), np.float64), None
    cost = model.options.cost if isinstance(model, Model) else None
    for code in () if model.nodata is None else nodata_codes(model.nodata):
        rows = op("Where", op("Equal", rows, code), np.nan, rows)
    if isinstance(model, Model) and model.options.missing == "marginalize":
        gaps = op("IsNaN", rows)
        rows = op("Where", gaps, 0.0, rows)
    zero_if_finite = (rows - rows) @ np.ones(p)
    scores = _scores(op, rows, gaps, model, float(np.finfo(precision).max))
    scores += op("Unsqueeze", zero_if_finite, np.array([1]))
    probabilities = op("Softmax", scores, axis=1)
    merits = scores if cost is None else probabilities @ -cost
    # ONNX has no assertion, but an index out of range is an error, which quotes the node's name.
    position = op("Where", op("IsNaN", zero_if_finite), len(labels), _best(op, merits))
    label = op("Gather", labels, position, name="X_must_not_contain_NaN_or_infinity")
    op.output("label", label, labels.dtype)
    op.output("probabilities", op.cast(probabilities, precision), precision, len(labels))

    metadata = {"classes": labels.tolist(), "feature_names": model.feature_names}
    return op.to_model(model.name, {key: json.dumps(value) for key, value in metadata.items()})


def _precision(dtype: DTypeLike) -> np.dtype[Any]:
    for name in ("float32", "float64"):
        if dtype in (name, getattr(np, name)):
            return np.dtype(name)
    raise ValueError(f"dtype must be 'float32' or 'float64'; got {dtype!r}")


def _label_tensor(classes: Array) -> Array:
    values = classes.tolist()
    if all(isinstance(value, str) for value in values):
        return np.array(values, dtype=object)
    for dtype in (classes.dtype, np.array(values).dtype, np.dtype(np.uint64)):
        is_numeric = classes.dtype.kind in "biufO" and dtype.kind in "biuf" and dtype.itemsize <= 8
        if is_numeric and (held := exactly_as(dtype.newbyteorder("="), values)) is not None:
            return held
    raise ValueError(
        f"ONNX has no type for the labels {listing(values)}: fit with labels that are strings, "
        "booleans or 64-bit numbers"
    )


def _best(op: Graph, scores: Value) -> Value:
    """A tie goes to the first class, as in `predict`."""
    return op("ArgMax", scores, axis=1, keepdims=0)


def _scores(op: Graph, rows: Value, gaps: Value | None, model: Deployable, largest: float) -> Value:
    """(n, K) log-probabilities, up to a constant for each row."""
    formula = model.gaussians.formula("posterior") if isinstance(model, Model) else model.formula
    rows = _within_reach(op, rows, formula.deviations, largest)
    if not isinstance(model, Model):
        return _linear_scores(rows, formula)
    gaussians = model.gaussians
    if gaps is not None:
        return _marginal_scores(op, rows, gaps, gaussians, formula)
    if formula.function is not None:
        scores: Value = formula.function(rows - formula.origin)
        return scores * formula.gain**2 + formula.offsets
    if formula.covariances is not None:
        return (
            _squared_distances(op, rows, gaussians) * (-0.5 / gaussians.temperature)
            + formula.offsets
        )
    if formula.anchors is not None:
        return _local_scores(op, rows, gaussians.as_linear())
    return _linear_scores(rows, formula)


def _within_reach(op: Graph, rows: Value, deviations: Floats, largest: float) -> Value:
    """Blank the unused columns, and halve rows whose squares would overflow. Others are exact."""
    used = deviations > 0
    if not used.all():
        rows *= used * 1.0
    if (largest / REMOTE < deviations[used]).all():
        return rows
    sizes, limit = (
        op("Abs", rows) * (_REDUCTION / np.where(used, deviations, 1)),
        REMOTE * _REDUCTION,
    )
    return op("Div", rows, op("Max", op("ReduceMax", sizes, axes=[1]), limit)) * limit


def _linear_scores(rows: Value, formula: Formula) -> Value:
    assert formula.weights is not None
    assert formula.intercepts is not None
    return (rows - formula.origin) @ formula.weights.T + (formula.intercepts + formula.offsets)


def _local_scores(op: Graph, rows: Value, gaussians: LinearGaussians) -> Value:
    """Linear scores from the mean of a class near each row, as for `Formula.anchors`."""
    K, least = len(gaussians.means), gaussians.nearest_zero
    means = op.constant(gaussians.means)
    weights = op.constant(gaussians.linear_form_near(least)[0].T / gaussians.temperature)
    by_origin = np.array([gaussians.linear_form_near(k)[1] for k in range(K)])
    intercepts = op.constant(
        by_origin / gaussians.temperature + gaussians.log_priors + gaussians.biases
    )
    scores = (rows - op("Gather", means, least)) @ weights + op("Gather", intercepts, least)
    for _ in range(2):
        products = (rows - op("Gather", means, near := _best(op, scores))) @ weights
        own = op("GatherElements", products, op("Unsqueeze", near, np.array([1])), axis=1)
        scores = products - own + op("Gather", intercepts, near)
    return scores


def _squared_distances(
    op: Graph, rows: Value, gaussians: Gaussians, gaps: Value | None = None
) -> Value:
    """A class at a time, from its own mean: nothing cancels, and no n x K x p array is made."""
    distances = []
    for k, mean in enumerate(gaussians.means):
        centred = rows - mean if gaps is None else op("Where", gaps, 0.0, rows - mean)
        distances.append(op("ReduceSumSquare", gaussians.covariances.whiten(centred, k), axes=[1]))
    return op("Concat", *distances, axis=1)


def _marginal_scores(
    op: Graph, rows: Value, gaps: Value, gaussians: Gaussians, formula: Formula
) -> Value:
    if (logs := gaussians.covariances.log_variances(gaussians.used)) is None:
        raise ValueError(
            f"an ONNX graph cannot reproduce {gaussians.covariances.estimator} with "
            "missing='marginalize', which factors a matrix for each pattern of gaps; to score "
            "complete rows only, export model.with_options(missing='error')"
        )
    # Each lacking column takes its part out of the determinants and the biases.
    gain = -0.5 / gaussians.temperature
    parts = gain * logs.T + np.outer(gaussians.used / max(gaussians.n_used, 1), gaussians.biases)
    distances = _squared_distances(op, rows, gaussians, gaps)
    return distances * gain - op.cast(gaps, np.float64) @ parts + formula.offsets
