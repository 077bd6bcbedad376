"""The queries that fit and score."""

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, functions, types
from pyspark.sql.pandas.types import from_arrow_type

from gda._base.typing import Array
from gda.deployment import partitions
from gda.deployment.models import as_model, result_columns, streaming_options
from gda.errors import listing
from gda.inputs import Schema
from gda.moments import Moments
from gda.spark import tasks
from gda.spark.columns import Columns

Estimator = TypeVar("Estimator")

# How many moments one task adds up, and the most that the driver receives.
_FAN_IN = 32


def fit(
    estimator: Estimator,
    df: DataFrame,
    label: str,
    features: str | Sequence[str] | None = None,
    weight: str | None = None,
) -> Estimator:
    """Fit an estimator in one pass over a data frame. A call that raises changes nothing.

    Parameters
    ----------
    estimator : LDA, QDA or NaiveBayes
    df : pyspark.sql.DataFrame
    label : str
        The column of classes.
    features : str or sequence of str, optional
        Numeric columns, or one column of arrays or ML vectors. By default every other column.
    weight : str, optional
        The column of sample weights.

    Returns
    -------
    estimator
        The one given, fitted.
    """
    options, columns = streaming_options(estimator), Columns(df)
    roles = [label] if weight is None else [label, weight]
    rest = [name for name in columns.names if name not in roles]
    labels = columns.position(label)
    weights = None if weight is None else columns.numbers(weight)
    chosen = columns.features(rest if features is None else features)
    if len({*roles, *chosen.names}) < len(roles) + len(chosen.names):
        raise ValueError("a column is used twice among the features, the label and the weight")
    needed = [labels, *chosen.positions, *([] if weights is None else [weights])]
    gather = partial(tasks.gather, options, chosen, labels, weights)
    parts = columns.select(needed).mapInArrow(gather, tasks.PART_SCHEMA)
    partitions.finish_tree(estimator, options, _merge_tree(parts))
    return estimator


def _merge_tree(parts: DataFrame) -> Moments | Exception:
    # Spark learns the number of partitions as it runs, so the parts wait on the executors.
    level = parts.persist()
    try:
        last = max((row.position for row in parts.select("position").collect()), default=0)
        while last >= _FAN_IN:
            groups = level.withColumn("group", functions.expr(f"position div {_FAN_IN}"))
            level = groups.groupBy("group").applyInArrow(tasks.merge, tasks.PART_SCHEMA)
            last //= _FAN_IN
        return tasks.merge_rows(level.collect())
    finally:
        parts.unpersist()


def predict(
    model: Any, df: DataFrame, features: str | Sequence[str] | None = None, *, proba: bool = False
) -> DataFrame:
    """Lazily add the column ``prediction`` to a data frame.

    Parameters
    ----------
    model : Model or fitted estimator
    df : pyspark.sql.DataFrame
    features : str or sequence of str, optional
        By default the model's feature names. If it has none, the only column of arrays or ML
        vectors, or else every column.
    proba : bool, default False
        Also add the column ``proba_<label>`` for each class.

    Returns
    -------
    pyspark.sql.DataFrame
    """
    fitted, columns = as_model(model), Columns(df)
    if features is None:
        vectors = columns.vector_names()
        features = fitted.feature_names or (vectors if len(vectors) == 1 else columns.names)
    n_kept, chosen = len(columns.names), columns.features(features)
    if not chosen.is_vector:  # a vector's length shows only in a task
        chosen = columns.features(_stand_ins(fitted.schema, chosen.names))
    added = result_columns(fitted.classes, proba)
    if taken := [name for name in added if name in columns.names]:
        raise ValueError(f"df already has the column {listing(taken)}: drop or rename it")

    labels = _label_array(fitted.classes)
    selected = columns.select([*range(n_kept), *chosen.positions])
    kinds = [from_arrow_type(labels.type), *[types.DoubleType()] * (len(added) - 1)]
    fields = [types.StructField(f"new{i}", kind) for i, kind in enumerate(kinds)]
    schema = types.StructType(selected.schema.fields[:n_kept] + fields)
    score = partial(tasks.score, fitted, labels, chosen, n_kept, proba)
    return selected.mapInArrow(score, schema).toDF(*columns.names, *added)


def _stand_ins(schema: Schema, names: list[str]) -> list[str]:
    if len(names) != schema.n_features:
        raise ValueError(
            f"the model has {schema.n_features} features, but {len(names)} columns are on "
            f"offer ({listing(names)}): choose them with features="
        )
    return schema.stand_ins(names)


def _label_array(classes: Array) -> pa.Array:
    """The classes in a type that Spark has; it lacks unsigned, half-precision and nanoseconds."""
    if classes.dtype.kind in "mM" and np.datetime_data(classes.dtype)[0] != "D":
        coarse = classes.astype(f"{classes.dtype.kind}8[us]")
        if (coarse != classes).any():
            raise ValueError("the labels have nanoseconds, which Spark lacks: fit with strings")
        classes = coarse
    values = classes.tolist()
    if all(type(value) is int for value in values) and classes.dtype.kind in "uO":
        fits = all(-(2**63) <= value < 2**63 for value in values)
        return pa.array(values, pa.int64() if fits else pa.decimal128(38))
    if classes.dtype == np.float16 or classes.dtype.kind not in "if":
        return pa.array(values)
    return pa.array(classes)
