"""`gda.io` gives the in-memory answer, from every kind of source to every kind of output."""

import contextlib
import sqlite3
import threading
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from sklearn import metrics

import gda
import gda.io
from file_samples import FEATURES, SUFFIXES, arrays, assert_same_moments, read, sample, write
from gda.io import parquet, pipeline
from gda.io.csv import blocks

TABLE = sample()
X, Y = arrays(TABLE)
PROBAS = ["proba_ash", "proba_elm", "proba_oak"]


@pytest.fixture(scope="module")
def model():
    return gda.QDA().fit(TABLE.select(FEATURES), Y)


def assert_scores(table, expected, X=X):
    assert np.asarray(table["prediction"]).tolist() == expected.predict(X).tolist()
    found = np.column_stack([table[name] for name in PROBAS])
    np.testing.assert_allclose(found, expected.predict_proba(X), atol=1e-10)


def assert_all_rows(source, label="species", features=FEATURES, **options):
    found = gda.io.accumulate(gda.Moments(), source, label, features, **options)
    assert_same_moments(found, gda.Moments().update(X, Y))
    return found


@pytest.mark.parametrize("estimator", [gda.LDA, gda.QDA, gda.NaiveBayes])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_round_trip(tmp_path, suffix, estimator):
    source, out = write(TABLE, tmp_path / f"in{suffix}"), tmp_path / f"out{suffix}"
    fitted = gda.io.fit(estimator(), source, label="species", exclude="id")
    assert fitted.feature_names_in_.tolist() == FEATURES
    assert gda.io.predict(fitted, source, out, proba=True, keep=["id", "width"]) == len(X)
    scored = read(out)
    assert scored.column_names == ["id", "width", "prediction", *PROBAS]
    assert scored["id"].to_pylist() == TABLE["id"].to_pylist()
    assert_scores(scored, estimator().fit(X, Y))


@pytest.mark.parametrize("n_threads", [1, 2, 5])
@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_many_batches_keep_their_order(tmp_path, monkeypatch, suffix, n_threads):
    monkeypatch.setattr(parquet, "rows_per_batch", lambda _: 500)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1 << 14)
    monkeypatch.setattr(pipeline, "_WAITING_BYTES", 1)
    table = sample(6000)
    X, y = arrays(table)
    source, out = tmp_path / f"in{suffix}", tmp_path / "out.parquet"
    write(table, source)
    seen = []
    fitted = gda.io.fit(
        gda.QDA(half_life=5e3, n_threads=n_threads),
        source,
        "species",
        FEATURES,
        progress=lambda *at: seen.append(at),
    )
    gda.io.predict(fitted, source, out, proba=True, keep="id")
    assert len(seen) > 1
    assert seen == sorted(seen)
    assert seen[-1] == (len(X), 1)
    assert read(out)["id"] == table["id"]
    assert_scores(read(out), gda.QDA(half_life=5e3).fit(X, y), X)


def test_the_first_fault_is_the_one_reported(tmp_path, monkeypatch, model):
    monkeypatch.setattr(parquet, "rows_per_batch", lambda _: 100)
    monkeypatch.setattr(pipeline, "_WAITING_BYTES", 1)
    table = sample(3000)
    widths = np.where(np.arange(3000) >= 1190, np.inf, table["width"])
    source = write(table.set_column(2, "width", [widths]), tmp_path / "in.parquet")
    with pytest.raises(ValueError, match="row 1191, column 'width'"):
        gda.io.fit(gda.LDA(n_threads=2), source, "species", FEATURES)
    with pytest.raises(ValueError, match="row 1191, column 'width'"):
        gda.io.predict(model, source, tmp_path / "out.csv")


def test_folders_and_globs_go_in_natural_order(tmp_path, model):
    folder = tmp_path / "it's [data]"
    for part in range(15):
        rows = TABLE.slice(6 * part, 6)
        rows = rows.select(rows.column_names[::-1]) if part % 2 else rows
        write(rows, folder / f"part-{part}{SUFFIXES[part % 6]}")
    write(TABLE.slice(0, 0), folder / "part-99.parquet")
    (folder / "_SUCCESS").touch()
    (folder / ".part-0.parquet.crc").touch()
    for source in (folder, str(tmp_path / "*" / "part-*"), str(tmp_path / "i*" / "**")):
        assert list(assert_all_rows(source, features=None, exclude="id").feature_names) == FEATURES
        gda.io.predict(model, source, tmp_path / "out.arrow", keep="id")
        assert read(tmp_path / "out.arrow")["id"].to_pylist() == TABLE["id"].to_pylist()
    assert_all_rows(folder.glob("part-*"))
    (folder / "part-100").touch()
    with pytest.warns(UserWarning, match="not read.*'part-100'"):
        assert_all_rows(folder)


def test_a_label_in_the_folder_names(tmp_path, model):
    pq.write_to_dataset(TABLE, tmp_path / "data", partition_cols=["species"])
    assert_all_rows(tmp_path / "data")
    gda.io.predict(model, tmp_path / "data", tmp_path / "out.csv", keep=["id", "species"])
    assert read(tmp_path / "out.csv").sort_by("id")["species"].to_pylist() == Y.tolist()


IN_MEMORY = {
    "table": lambda: TABLE,
    "batches": lambda: TABLE.to_batches(7),
    "generator": lambda: iter(TABLE.to_batches(7)),
    "reader": lambda: TABLE.to_reader(7),
    "data set": lambda: pyarrow.dataset.dataset(TABLE),
    "pandas": lambda: TABLE.to_pandas(),
    "polars": lambda: pl.from_arrow(TABLE),
    "frames": lambda: (rows.to_pandas() for rows in TABLE.to_batches(7)),
    "changing columns": lambda: [TABLE.slice(0, 9), TABLE.slice(9).select([4, 3, 2, 1, 0])],
}


@pytest.mark.parametrize("kind", IN_MEMORY)
def test_sources_in_memory(tmp_path, kind, model):
    assert_all_rows(IN_MEMORY[kind]())
    gda.io.predict(model, IN_MEMORY[kind](), tmp_path / "out.csv", proba=True, keep="id")
    assert_scores(read(tmp_path / "out.csv"), gda.QDA().fit(X, Y))


def test_an_iterable_is_drawn_as_needed_on_the_callers_thread():
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        TABLE.to_pandas().to_sql("trees", database, index=False)
        chunks = pd.read_sql("select * from trees", database, chunksize=10)
        drawn, lead = [], []
        source = (drawn.append(chunk) or chunk for chunk in chunks)
        assert_all_rows(source, progress=lambda n, _: lead.append(10 * len(drawn) - n))
    assert max(lead) == 0


def test_reading_ahead_is_bounded(monkeypatch):
    monkeypatch.setattr(pipeline, "_WAITING_BYTES", 30)
    made = []

    def stream(first):
        for item in range(first, first + 50):
            made.append(item)
            yield item, 5

    items = pipeline.read_ahead((stream(first) for first in range(0, 1000, 50)), 3)
    for expected, item in zip(range(1000), items, strict=True):
        assert item == expected
        assert len(made) - item <= 4 * 4


@pytest.mark.parametrize("order", "CF")
def test_npy(tmp_path, order):
    np.save(tmp_path / "X.npy", np.asarray(X, ">f8", order=order))
    np.save(tmp_path / "y.npy", Y)
    fitted = gda.io.fit(gda.LDA(), tmp_path / "X.npy", label=tmp_path / "y.npy")
    gda.io.predict(fitted, tmp_path / "X.npy", tmp_path / "out.npy", proba=True)
    assert_scores(np.load(tmp_path / "out.npy"), gda.LDA().fit(X, Y))
    gda.io.predict(fitted, tmp_path / "X.npy", tmp_path / "out.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), fitted.predict(X))

    codes = np.arange(len(X)) % 3
    np.save(tmp_path / "both.npy", np.insert(X, 1, codes, axis=1))
    found = gda.io.accumulate(gda.Moments(), tmp_path / "both.npy", label=1)
    assert_same_moments(found, gda.Moments().update(X, codes))
    np.save(tmp_path / "y.npy", Y[1:])
    with pytest.raises(ValueError, match="one value for each of its 90 rows"):
        gda.io.fit(gda.LDA(), tmp_path / "X.npy", label=tmp_path / "y.npy")


def test_a_pickle_in_an_npy_file_is_not_loaded(tmp_path):
    np.save(tmp_path / "objects.npy", X.astype(object))
    with pytest.raises(ValueError, match="plain values"):
        gda.io.fit(gda.LDA(), tmp_path / "objects.npy", label=-1)


@pytest.mark.parametrize("kind", [pa.list_(pa.float64()), pa.list_(pa.float64(), 3)])
def test_a_column_of_embeddings(tmp_path, kind):
    table = TABLE.select(["id", "species"]).append_column("v", pa.array(X.tolist(), kind))
    source = write(table, tmp_path / "in.parquet")
    fitted = gda.io.fit(gda.LDA(), source, label="species", features="v")
    assert fitted.feature_names_in_.tolist() == ["v[0]", "v[1]", "v[2]"]
    for model in (fitted, gda.LDA().fit(X, Y)):
        gda.io.predict(model, source, tmp_path / "out.parquet", proba=True)
        assert_scores(read(tmp_path / "out.parquet"), gda.LDA().fit(X, Y))
        empty = write(table.slice(0, 0), tmp_path / "empty.parquet")
        assert gda.io.predict(model, empty, tmp_path / "out.parquet") == 0
    mixed = TABLE.select(["count", "species"]).add_column(0, "v", pa.array(X[:, :2].tolist()))
    assert_all_rows(mixed, features=None)
    with pytest.raises(ValueError, match="row 2, column 'v': the list has 1 values"):
        gda.io.fit(gda.LDA(), pa.table({"v": [[1.0, 2.0], [3.0]], "y": [0, 1]}), label="y")


def test_decimals_and_dictionaries_are_numbers_and_a_pandas_index_is_not(tmp_path):
    frame = TABLE.drop_columns("id").to_pandas().set_axis(np.arange(90)[::-1] ** 2)
    frame["width"] = [Decimal(str(value)) for value in frame["width"]]
    frame["count"] = frame["count"].astype("category")
    frame.to_feather(tmp_path / "in.feather")
    assert_all_rows(tmp_path / "in.feather", features=None)


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_weights(tmp_path, suffix):
    weights = np.random.default_rng(0).uniform(size=len(X))
    table = TABLE.drop_columns("id")
    source = write(table.append_column("w", [weights]), tmp_path / f"in{suffix}")
    found = gda.io.accumulate(gda.Moments(), source, label="species", weight="w")
    assert_same_moments(found, gda.Moments().update(X, Y, weights))
    weights[50] = -1
    write(table.append_column("w", [weights]), source)
    with pytest.raises(ValueError, match=r"(row 51|line 52), column 'w'.*-1"):
        gda.io.accumulate(gda.Moments(), source, label="species", weight="w")


def test_missing_values_are_named_or_marginalized(tmp_path, model):
    gaps = np.arange(len(X)) == 77
    table = TABLE.set_column(3, "count", pa.array(TABLE["count"].to_numpy(), mask=gaps))
    source, out = write(table, tmp_path / "in.parquet"), tmp_path / "out.parquet"
    with pytest.raises(ValueError, match=r"in\.parquet, row 78, column 'count'"):
        gda.io.predict(model, source, out)
    fitted = gda.io.fit(gda.LDA(missing="marginalize"), source, "species", FEATURES)
    gda.io.predict(fitted, source, out, proba=True)
    incomplete = arrays(table)[0]
    assert_scores(read(out), gda.LDA(missing="marginalize").fit(incomplete, Y), incomplete)


@pytest.mark.parametrize("estimator", [gda.RDACV(), gda.LogisticRegression(), gda.LDA])
def test_only_estimators_that_stream_can_be_fitted(estimator):
    with pytest.raises(TypeError, match=r"must be gda\.LDA\(\)"):
        gda.io.fit(estimator, TABLE, "species", FEATURES)


def test_columns_for_a_model_without_names(tmp_path):
    nameless, out = gda.LDA().fit(X, Y), tmp_path / "out.parquet"
    source = write(TABLE, tmp_path / "in.parquet")
    with pytest.raises(ValueError, match="3 features are needed, but 5 columns"):
        gda.io.predict(nameless, source, out)
    for choice in ({"features": FEATURES}, {"keep": "id", "exclude": "species"}):
        gda.io.predict(nameless, source, out, proba=True, **choice)
        assert_scores(read(out), nameless)


def test_features_never_reorder_a_models_own_names(tmp_path, model):
    out, expected = tmp_path / "out.parquet", gda.QDA().fit(X, Y)
    gda.io.predict(model, TABLE, out, proba=True, features=FEATURES[::-1])
    assert_scores(read(out), expected)
    renamed = TABLE.rename_columns({"width": "w"})
    gda.io.predict(model, renamed, out, proba=True, features=["length", "w", "count"])
    assert_scores(read(out), expected)
    with pytest.raises(ValueError, match="in order"):
        gda.io.predict(model, renamed, out, features=["w", "length", "count"])


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (TABLE, {}, "column 'id' holds string, not numbers"),
        (TABLE, {"features": ["length", "species"]}, "'species' is used twice"),
        (TABLE, {"features": ["lenght"]}, "no column 'lenght'; its columns are 'id', 'length'"),
        (TABLE, {"exclude": ["id", "idd"]}, "no column 'idd'"),
        ([TABLE.select([1, 4]), TABLE.select([1, 2, 4])], {}, "columns that .* lacks: 'width'"),
        (TABLE.slice(0, 0), {"features": FEATURES}, "no rows"),
        ("s3://bucket/data.parquet", {}, "not a local file"),
    ],
)
def test_a_failed_fit_says_why_and_changes_nothing(source, options, message):
    estimator = gda.LDA().fit(X, Y)
    before = estimator.predict_proba(X)
    with pytest.raises(ValueError, match=message):
        gda.io.fit(estimator, source, label="species", **options)
    np.testing.assert_array_equal(estimator.predict_proba(X), before)


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".npy"])
def test_a_failed_run_leaves_the_old_output_and_no_threads(tmp_path, model, suffix):
    def interrupt(n_rows, _):
        if n_rows > 200:
            raise KeyboardInterrupt

    source, out = write(TABLE, tmp_path / "in.parquet"), tmp_path / f"out{suffix}"
    out.write_text("old")
    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        gda.io.predict(model, [source] * 20, out, progress=interrupt)
    assert out.read_text() == "old"
    assert set(tmp_path.iterdir()) == {source, out}
    assert threading.active_count() <= threads


def test_an_input_is_never_the_output(tmp_path, model):
    source = write(TABLE, tmp_path / "data" / "in.csv")
    (tmp_path / "link.csv").symlink_to(source)
    for out in (source, tmp_path / "link.csv"):
        with pytest.raises(ValueError, match="is one of the inputs"):
            gda.io.predict(model, source.parent, out)
    assert read(source) == TABLE


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_no_rows_in_no_rows_out(tmp_path, model, suffix):
    source, out = write(TABLE.slice(0, 0), tmp_path / f"in{suffix}"), tmp_path / f"out{suffix}"
    assert gda.io.predict(model, source, out, proba=True, keep="id") == 0
    assert read(out).shape == (0, 5)


def test_kept_columns_are_not_retyped_to_fit_an_earlier_file(tmp_path, model):
    numbered = TABLE.set_column(0, "id", [np.arange(len(X))])
    with pytest.raises(ValueError, match="'id' holds string here but int64"):
        gda.io.predict(model, [numbered, TABLE], tmp_path / "out.parquet", keep="id")


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    ids = ["=1+1", "@SUM(A1)", "+cmd", "-2+3", " =1", "-5", "+1.5", "-", "a=b"] * 10
    table = sample(classes=("=A1", "elm")).set_column(0, "=id", [ids])
    fitted, out = gda.io.fit(gda.LDA(), table, "species", FEATURES), tmp_path / "out.csv"
    with pytest.warns(UserWarning, match="formula"):
        gda.io.predict(fitted, table, out, keep="=id")
    scored = pd.read_csv(out)
    assert scored["'=id"][:9].tolist() == ["'" + text for text in ids[:5]] + ids[5:9]
    assert set(scored["prediction"]) == {"'=A1", "elm"}
    gda.io.predict(fitted, table, out, keep="=id", escape_formulas=False)
    assert pd.read_csv(out)["=id"].tolist() == ids


def test_evaluate_matches_scikit_learn(tmp_path):
    cost = [[0, 1, 1], [5, 0, 1], [1, 1, 0]]
    fitted = gda.LDA(cost=cost).fit(X, Y)
    weights = np.arange(len(X)) % 4
    source = write(TABLE.append_column("w", [weights]), tmp_path / "in.csv")
    for weight, w in [(None, None), ("w", weights)]:
        found = gda.io.evaluate(fitted, source, "species", FEATURES, weight)
        predicted, proba = fitted.predict(X), fitted.predict_proba(X)
        assert found.n_rows == len(X)
        assert found.accuracy == pytest.approx(
            metrics.accuracy_score(Y, predicted, sample_weight=w)
        )
        assert found.log_loss == pytest.approx(metrics.log_loss(Y, proba, sample_weight=w))
        expected = metrics.confusion_matrix(Y, predicted, sample_weight=w)
        np.testing.assert_array_equal(found.confusion, expected)


@pytest.mark.parametrize("roles", [{"label": Y}, {"weight": np.ones(len(Y))}, {"features": [1.5]}])
def test_a_column_is_a_name_or_a_position(roles):
    with pytest.raises(TypeError, match="by its name or position"):
        gda.io.fit(gda.LDA(), TABLE, **{"label": -1, "features": FEATURES, **roles})
