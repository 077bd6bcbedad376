"""Predictions as Arrow columns, for files and for Spark."""

import pyarrow as pa

from gda.deployment.models import Deployable
from gda.inputs import Table
from gda.scoring.outputs import POSITION, PROBA


def predicted_columns(
    model: Deployable, labels: pa.Array, X: Table, proba: bool, n_threads: int | None
) -> list[pa.Array]:
    """Those that `result_columns` names, from one pass. `labels` stand for the classes."""
    results = model.results((POSITION, PROBA) if proba else (POSITION,), X, n_threads)
    return [labels.take(results["positions"]), *map(pa.array, results["proba"].T if proba else ())]
