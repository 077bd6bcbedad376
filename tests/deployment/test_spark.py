"""Spark data frames give the in-memory answer."""

import numpy as np
import pyarrow as pa
import pytest
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions

import gda
from clusters import LOOPBACK, listening_addresses, spark_session
from reference import Reference, make_data
from wide import factor_data

X, y = make_data(300, 4, 3)
X = X.round(6)
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, 300)
LABELS = np.array(["a.a", "b `b`", "ç"])[y]
NAMES = ["a.b", "c `d`", "f", "F"]
ROWS = pa.table(list(X.T), NAMES)


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    settings = {
        "spark.sql.execution.arrow.maxRecordsPerBatch": 40,
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",  # starts sooner
    }
    with spark_session(tmp_path_factory.mktemp("spark"), **settings) as session:
        yield session


def frame(spark, rows=ROWS, **more):
    """Two partitions of consecutive rows."""
    for name, values in more.items():
        rows = rows.append_column(name, pa.array(values))
    plain = rows.rename_columns([f"c{i}" for i in range(rows.num_columns)])
    return spark.createDataFrame(plain).toDF(*rows.column_names)


def vectors(spark, rows=X, **more):
    return frame(spark, pa.table({"v.1": pa.array(list(rows))}), **more)


def assert_same(fitted, expected, rows=ROWS):
    np.testing.assert_allclose(
        fitted.predict_proba(rows), expected.predict_proba(X), rtol=0, atol=1e-10
    )


def test_fit_with_odd_names_text_labels_and_weights(spark, estimator):
    fitted = gda.spark.fit(estimator(), frame(spark, label=LABELS, w=WEIGHTS), "label", weight="w")
    assert fitted.feature_names_in_.tolist() == NAMES
    assert fitted.classes_.tolist() == sorted(set(LABELS))
    assert_same(fitted, Reference(estimator.__name__, X, y, WEIGHTS))


def test_spark_listens_on_loopback_only(spark):
    assert listening_addresses() == {LOOPBACK}


def test_a_tree_of_partitions_some_empty_keeps_the_order(spark, monkeypatch):
    monkeypatch.setattr("gda.spark.driver._FAN_IN", 3)
    order = np.argsort(y + np.random.default_rng(0).uniform(0, 1.5, 300))
    rows = [(i, *X[row].tolist(), int(y[row])) for i, row in enumerate(order)]
    df = spark.sparkContext.parallelize(rows, 10).toDF(
        "i int, a double, b double, c double, d double, y int"
    )
    fitted = gda.spark.fit(gda.QDA(half_life=90), df.where("i < 60 or i >= 120"), "y", list("abcd"))
    kept, fades = np.delete(order, range(60, 120)), 0.5 ** (np.arange(239, -1, -1) / 90)
    assert_same(
        fitted, Reference("QDA", X[kept], y[kept], fades), ROWS.rename_columns(list("abcd"))
    )
    assert not spark.sparkContext._jsc.getPersistentRDDs()


def test_predict_is_lazy_and_keeps_every_column(spark):
    model = gda.QDA().fit(ROWS, LABELS)
    df = frame(spark, ROWS.select(NAMES[::-1]), id=np.arange(300)).withColumns(
        {
            "when": functions.expr("timestamp_micros(id * 1000000007)"),
            "nested": functions.expr("named_struct('m', map('k', id), 'a', array(id, null))"),
            "price": functions.expr("cast(id / 8 as decimal(9, 3))"),
            "vector": array_to_vector(functions.expr("array(cast(id as double))")),
        }
    )
    spark.sparkContext.setJobGroup("lazy", "")
    scored = gda.spark.predict(model, df, proba=True)
    assert not spark.sparkContext.statusTracker().getJobIdsForGroup("lazy")
    assert scored.columns == [*df.columns, "prediction", "proba_a.a", "proba_b `b`", "proba_ç"]
    assert scored.schema.fields[:-4] == df.schema.fields
    rows, expected = scored.collect(), Reference("QDA", X, LABELS)
    assert [row[:-4] for row in rows] == [tuple(row) for row in df.collect()]
    assert [row.prediction for row in rows] == expected.predict(X).tolist()
    np.testing.assert_allclose([row[-3:] for row in rows], expected.predict_proba(X), atol=1e-10)


@pytest.mark.parametrize("as_ml_vector", [False, True])
def test_a_column_of_vectors(spark, as_ml_vector):
    df = vectors(spark, y=y)
    if as_ml_vector:
        df = df.select(array_to_vector("`v.1`").alias("v.1"), "y")
    fitted, expected = gda.spark.fit(gda.LDA(), df, "y", "v.1"), Reference("LDA", X, y)
    assert_same(fitted, expected, X)
    scored = gda.spark.predict(fitted.model_, df)
    assert [row.prediction for row in scored.collect()] == expected.predict(X).tolist()


def test_decimal_integer_and_boolean_features(spark):
    columns = {"d": X[:, 0], "i": (X[:, 1] * 9).astype(np.int8), "b": X[:, 2] > X[:, 2].mean()}
    rows = pa.table(columns)
    df = frame(spark, rows, y=y == 0).withColumn("d", functions.col("d").cast("decimal(12, 6)"))
    fitted, values = gda.spark.fit(gda.LDA(), df, "y"), np.column_stack(list(columns.values()))
    expected = Reference("LDA", values, y == 0)
    np.testing.assert_allclose(
        fitted.predict_proba(rows), expected.predict_proba(values), atol=1e-10
    )
    scored = gda.spark.predict(fitted, df)
    assert dict(scored.dtypes) == {**dict(df.dtypes), "prediction": "boolean"}
    assert [row.prediction for row in scored.collect()] == expected.predict(values).tolist()


@pytest.mark.parametrize(
    ("classes", "kind"),
    [
        (np.array([-1, 0, 1], np.int8), "tinyint"),
        (np.array([0, 1, 255], np.uint8), "bigint"),
        (np.array([0, 1, 2**64 - 1], np.uint64), "decimal(38,0)"),
        (np.array([0, 10**9, 10**18], "datetime64[ns]"), "timestamp_ntz"),
    ],
    ids=str,
)
def test_labels_get_a_type_that_holds_them(spark, classes, kind):
    model = gda.LDA().fit(X, classes[y])
    scored = gda.spark.predict(model, frame(spark))
    assert scored.dtypes[-1] == ("prediction", kind)
    predicted = np.array([row.prediction for row in scored.collect()], classes.dtype)
    np.testing.assert_array_equal(predicted, model.predict(X))


def test_nulls(spark):
    rows = ROWS.set_column(2, "f", pa.array(X[:, 2], mask=np.arange(300) == 50))
    df = frame(spark, rows, y=y)
    with pytest.raises(ValueError, match="partition 0, row 50, column 'f'"):
        gda.spark.fit(gda.LDA(), df, "y")
    fitted = gda.spark.fit(gda.LDA(missing="marginalize"), df, "y")
    assert fitted.n_skipped_ == 1
    assert_same(fitted, Reference("LDA", np.delete(X, 50, 0), np.delete(y, 50)))
    row = gda.spark.predict(fitted, df, proba=True).collect()[50]
    np.testing.assert_allclose(row[-3:], fitted.predict_proba(rows)[50], atol=1e-12)


def test_bad_rows_are_named_and_nothing_changes(spark):
    fitted = gda.LDA().fit(X, y)
    model = fitted.model_
    for df, message in [
        (frame(spark, y=pa.array(y, mask=np.arange(300) == 45)), "partition 0, row 45: .*missing"),
        (vectors(spark, [*X[:47], X[47, :3], *X[48:]], y=y), "row 47, column 'v.1': .* 3 values"),
        (frame(spark, y=y).where("y > 9"), "nothing to fit"),
    ]:
        with pytest.raises(ValueError, match=message):
            gda.spark.fit(fitted, df, "y")
    assert fitted.model_ is model


def test_bad_arguments(spark):
    df, named = frame(spark, y=y, text=LABELS), gda.LDA().fit(ROWS, y)
    cases = [
        (TypeError, "Spark DataFrame", gda.spark.fit, gda.LDA(), ROWS, "y"),
        (ValueError, "no column named 'Y'", gda.spark.fit, gda.LDA(), df, "Y"),
        (ValueError, "'text' holds string", gda.spark.fit, gda.LDA(), df, "y"),
        (ValueError, "used twice", gda.spark.fit, gda.LDA(), df, "y", ["f", "y"]),
        (ValueError, "no features", gda.spark.fit, gda.LDA(), df, "y", []),
        (ValueError, "more than one", gda.spark.fit, gda.LDA(), df.toDF(*"aabcyt"), "y", "a"),
        (ValueError, "only feature", gda.spark.fit, gda.LDA(), vectors(spark, y=y, x=y), "y"),
        (ValueError, "has 4 features", gda.spark.predict, named, df, NAMES[:3]),
        (ValueError, "in order", gda.spark.predict, named, df, [*NAMES[1:], "y"]),
        (ValueError, "already has", gda.spark.predict, named, frame(spark, prediction=y)),
    ]
    for error, message, function, *arguments in cases:
        with pytest.raises(error, match=message):
            function(*arguments)


def test_fill_values(spark):
    df = frame(spark, ROWS.set_column(2, "f", pa.array(np.r_[-3.4e38, X[1:, 2]])), y=y)
    with pytest.raises(ValueError, match=r"partition 0, row 0, column 'f'.*nodata"):
        gda.spark.fit(gda.LDA(), df, "y")
    fitted = gda.spark.fit(gda.LDA(nodata=-3.4e38, missing="marginalize"), df, "y")
    assert_same(fitted, Reference("LDA", X[1:], y[1:]))


def test_wide_vectors(spark):
    wide, labels = factor_data(40, 20_000, 3)
    df = vectors(spark, wide, label=labels)
    fitted = gda.spark.fit(gda.QDA(shrinkage="auto"), df, "label", "v.1")
    scored = gda.spark.predict(fitted, df, features="v.1", proba=True).select("proba_0").collect()
    expected = gda.QDA(shrinkage="auto").fit(wide, labels).predict_proba(wide)[:, 0]
    assert fitted.moments_.statistics().scatter.is_low_rank
    np.testing.assert_allclose(np.ravel(scored), expected, atol=1e-10)
