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
from gda.deployment.models import as_model
from gda.errors import listing
from gda.gaussians import Gaussians
from gda.inputs.classes import exactly_as
from gda.onnx.graph import Graph
from gda.scoring.gaussian_scorer import GaussianScorer
from gda.scoring.plan import Formula
from gda.scoring.scorer import FormulaScorer
from gda.scoring.task import REMOTE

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
    precision, scorer = _precision(dtype), as_model(model).scorer
    labels, p = _label_tensor(scorer.classes), scorer.schema.n_features
    op = Graph()
    rows, gaps, cost = op.cast(op.input("X", precision, p), np.float64), None, None
    if isinstance(scorer, GaussianScorer):
        cost = scorer.cost
        if scorer.marginalise:
            _check_marginalisable(scorer)
            gaps = op("IsNaN", rows)
            rows = op("Where", gaps, 0.0, rows)
    zero_if_finite = op("MatMul", op("Sub", rows, rows), np.ones(p))
    scores = _scores(op, rows, gaps, scorer, float(np.finfo(precision).max))
    scores = op("Add", scores, op("Unsqueeze", zero_if_finite, np.array([1])))
    probabilities = op("Softmax", scores, axis=1)
    merits = scores if cost is None else op("MatMul", probabilities, -cost)
    # ONNX has no assertion, but an index out of range is an error, which quotes the node's name.
    position = op("Where", op("IsNaN", zero_if_finite), len(labels), _best(op, merits))
    label = op("Gather", labels, position, name="X_must_not_contain_NaN_or_infinity")
    op.output("label", label, labels.dtype)
    op.output("probabilities", op.cast(probabilities, precision), precision, len(labels))

    metadata = {"classes": labels.tolist(), "feature_names": scorer.schema.names}
    return op.to_model(scorer.owner, {key: json.dumps(value) for key, value in metadata.items()})


def _precision(dtype: DTypeLike) -> np.dtype[Any]:
    for name in ("float32", "float64"):
        if dtype in (name, getattr(np, name)):
            return np.dtype(name)
    raise ValueError(f"dtype must be 'float32' or 'float64'; got {dtype!r}")


def _check_marginalisable(scorer: GaussianScorer) -> None:
    if not scorer.gaussians.diagonal:
        raise ValueError(
            f"an ONNX graph cannot reproduce {scorer.owner} with missing='marginalize', which "
            "factors a matrix for each pattern of gaps; to score complete rows only, export "
            "model.with_options(missing='error')"
        )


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


def _best(op: Graph, scores: str) -> str:
    """A tie goes to the first class, as in `predict`."""
    return op("ArgMax", scores, axis=1, keepdims=0)


def _scores(
    op: Graph, rows: str, gaps: str | None, scorer: GaussianScorer | FormulaScorer, largest: float
) -> str:
    """(n, K) log-probabilities, up to a constant for each row."""
    formula = (
        scorer.formulas.of("posterior") if isinstance(scorer, GaussianScorer) else scorer.formula
    )
    rows = _within_reach(op, rows, formula.deviations, largest)
    if isinstance(scorer, GaussianScorer) and not scorer.gaussians.shared:
        return _quadratic_scores(op, rows, gaps, scorer.gaussians)
    if isinstance(scorer, GaussianScorer) and scorer.formulas.needs_local_origin("posterior"):
        return _local_scores(op, rows, scorer.gaussians)
    return _linear_scores(op, rows, formula)


def _within_reach(op: Graph, rows: str, deviations: Floats, largest: float) -> str:
    """Blank the unused columns, and draw in rows whose squares would overflow. Others are exact."""
    used = deviations > 0
    if not used.all():
        rows = op("Mul", rows, used * 1.0)
    if (largest / REMOTE < deviations[used]).all():
        return rows
    sizes = op("Mul", op("Abs", rows), _REDUCTION / np.where(used, deviations, 1))
    limit = REMOTE * _REDUCTION
    return op("Mul", op("Div", rows, op("Max", op("ReduceMax", sizes, axes=[1]), limit)), limit)


def _linear_scores(op: Graph, rows: str, formula: Formula) -> str:
    assert formula.weights is not None
    assert formula.intercepts is not None
    products = op("MatMul", op("Sub", rows, formula.origin), formula.weights.T)
    return op("Add", products, formula.intercepts + formula.offsets)


def _local_scores(op: Graph, rows: str, gaussians: Gaussians) -> str:
    """Linear scores from the mean of a class near each row.

    Seen from far away, neighbouring classes differ only in the last digits of huge scores. The
    first view is from the class nearest 0, which adds no rounding to a row's own. It finds a class
    within eight digits of the row, and the view from there finds one within sixteen.
    """
    K, least = len(gaussians.means), gaussians.nearest_zero
    means, weights = (
        op.constant(gaussians.means),
        op.constant(gaussians.linear_form_near(least)[0].T),
    )
    by_origin = np.array([gaussians.linear_form_near(k)[1] for k in range(K)])
    intercepts = op.constant(by_origin + gaussians.log_priors)

    def products_from(near: str | int) -> str:
        return op("MatMul", op("Sub", rows, op("Gather", means, near)), weights)

    scores = op("Add", products_from(least), op("Gather", intercepts, least))
    for _ in range(2):
        products = products_from(near := _best(op, scores))
        own = op("GatherElements", products, op("Unsqueeze", near, np.array([1])), axis=1)
        scores = op("Add", op("Sub", products, own), op("Gather", intercepts, near))
    return scores


def _quadratic_scores(op: Graph, rows: str, gaps: str | None, gaussians: Gaussians) -> str:
    """A class at a time, from its own mean: nothing cancels, and no n x K x p array is made."""
    distances = []
    for mean, whitener in zip(gaussians.means, gaussians.whiteners, strict=True):
        product = "Mul" if gaussians.diagonal else "MatMul"
        whitened = op(product, op("Sub", rows, mean), whitener.T)
        if gaps is not None:
            whitened = op("Where", gaps, 0.0, whitened)
        distances.append(op("ReduceSumSquare", whitened, axes=[1]))
    scores = op("Mul", op("Concat", *distances, axis=1), -0.5)
    if gaps is not None:  # take the missing columns' share out of the determinants
        shares = np.log(np.where(gaussians.used, gaussians.whiteners, 1))
        scores = op("Sub", scores, op("MatMul", op.cast(gaps, np.float64), shares.T))
    return op("Add", scores, gaussians.log_priors - 0.5 * gaussians.log_determinants)
