"""Dask arrays and frames give the in-memory answer."""

import os

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import gda
from clusters import LOOPBACK, dask_client, listening_addresses
from reference import Reference, make_data
from wide import factor_data

X, y = make_data(300, 4, 3)
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, 300)
NAMES = ["a.b", "c d", "`e`", "f"]
FRAME = pd.DataFrame(X, columns=NAMES).assign(label=np.array(["x", "yy", "zzz"])[y], w=WEIGHTS)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with dask_client(tmp_path_factory.mktemp("dask")) as client:
        yield client


@pytest.fixture
def on_cluster(client):
    with dask.config.set(scheduler=client):
        yield client


def assert_same(fitted, expected, rows=X):
    np.testing.assert_allclose(
        fitted.predict_proba(rows), expected.predict_proba(rows), rtol=0, atol=1e-10
    )


def of_unknown_length(array):
    return array.map_blocks(np.copy, chunks=((np.nan,) * array.numblocks[0], *array.chunks[1:]))


def never(*args, **kwargs):
    raise AssertionError("something was computed")


def test_arrays_on_a_cluster(estimator, on_cluster):
    rows = da.from_array(X, chunks=(17, 3))
    fitted = gda.dask.fit(estimator(), rows, da.from_array(y, 17), da.from_array(WEIGHTS, 17))
    expected = Reference(estimator.__name__, X, y, WEIGHTS)
    assert_same(fitted, expected)
    np.testing.assert_array_equal(gda.dask.predict(fitted, rows), expected.predict(X))
    probabilities = gda.dask.predict_proba(fitted.model_, rows).compute()
    np.testing.assert_allclose(probabilities, expected.predict_proba(X), atol=1e-10)


def test_frames_on_a_cluster(on_cluster):
    frame = dd.from_pandas(FRAME, npartitions=5)
    fitted = gda.dask.fit(gda.QDA(), frame, "label", "w")
    expected = gda.QDA().fit(FRAME[NAMES], FRAME["label"], WEIGHTS)
    assert fitted.feature_names_in_.tolist() == NAMES
    assert_same(fitted, expected, FRAME[NAMES])
    predicted = gda.dask.predict(fitted, frame).compute()
    assert predicted.tolist() == expected.predict(FRAME[NAMES]).tolist()


def test_the_cluster_listens_on_loopback_only(client):
    assert listening_addresses() == {LOOPBACK}


def test_a_worker_that_dies_mid_fit_changes_nothing(on_cluster, tmp_path):
    marker = tmp_path / "died"

    def die_once(block, block_id):
        if block_id[0] == 11 and not marker.exists():
            marker.write_text(str(os.getpid()))
            os._exit(1)
        return block

    rows, labels = da.from_array(X, chunks=(15, 4)), da.from_array(y, 15)
    undisturbed = gda.dask.fit(gda.QDA(), rows, labels)
    fitted = gda.dask.fit(gda.QDA(), rows.map_blocks(die_once, meta=X[:0]), labels)
    assert int(marker.read_text()) != os.getpid()
    np.testing.assert_array_equal(fitted.covariance_, undisturbed.covariance_)
    np.testing.assert_array_equal(fitted.means_, undisturbed.means_)


def test_a_bad_value_is_named_and_nothing_changes(on_cluster):
    fitted = gda.LDA().fit(X, y)
    model, spoilt = fitted.model_, X.copy()
    spoilt[205, 2] = np.nan
    rows = da.from_array(spoilt, chunks=(100, 4))
    with pytest.raises(ValueError, match="partition 2, row 5, column 2: X contains NaN"):
        gda.dask.fit(fitted, rows, y)
    assert fitted.model_ is model
    with pytest.raises(ValueError, match="partition 2, row 5, column 2: X contains NaN"):
        gda.dask.predict(fitted, rows).compute()


CUTS = [(0, 100, 0, 1, 199, 0), (10, 20, 30, 40, 50, 150), (300,), (4,) * 75]
COLUMNS = {
    "array": lambda values, cuts: da.from_array(values, (cuts,)),
    "unknown": lambda values, cuts: of_unknown_length(da.from_array(values, (cuts,))),
    "series": lambda values, cuts: dd.from_dask_array(da.from_array(values, (cuts,))),
    "list": lambda values, cuts: values.tolist(),
}


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("cuts", CUTS, ids=lambda cuts: f"{len(cuts)}-{cuts[0]}")
@pytest.mark.parametrize(
    "container", [da.asarray, of_unknown_length, dd.from_dask_array], ids=lambda f: f.__name__
)
def test_labels_and_weights_are_matched_by_position(container, cuts, column):
    rows = container(da.from_array(X, (CUTS[0], (1, 3))))
    labels, weights = (COLUMNS[column](values, cuts) for values in (y, WEIGHTS))
    assert_same(gda.dask.fit(gda.QDA(), rows, labels, weights), Reference("QDA", X, y, WEIGHTS))


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("cuts", [(150, 149), (150, 150, 1)], ids=["short", "long"])
def test_another_number_of_labels_is_refused(column, cuts):
    labels = COLUMNS[column](np.resize(y, sum(cuts)), cuts)
    with pytest.raises(ValueError, match=f"X has 300 rows but y has {sum(cuts)}"):
        gda.dask.fit(gda.LDA(), da.from_array(X, (150, 4)), labels)


def test_half_life_follows_the_order_of_partitions_that_lack_classes(estimator):
    order = np.argsort(y + np.random.default_rng(0).uniform(0, 1.5, 300))
    fitted = gda.dask.fit(estimator(half_life=90), da.from_array(X[order], (4, 4)), y[order])
    fades = 0.5 ** (np.arange(299, -1, -1) / 90)
    assert_same(fitted, Reference(estimator.__name__, X[order], y[order], fades))


def test_a_shared_source_is_read_once():
    reads = []

    def read(block):
        reads.append(len(block))
        return block

    data = da.from_array(np.c_[X, y], (100, 5)).map_blocks(read, meta=np.empty((0, 0)))
    with dask.config.set(scheduler="sync"):
        gda.dask.fit(gda.LDA(), data[:, :4], data[:, 4].astype(int))
    assert reads == [100] * 3


def test_rows_keep_their_labels_when_their_order_is_not_repeatable():
    generator = np.random.default_rng(0)
    frame = dd.from_pandas(FRAME, npartitions=3).map_partitions(
        lambda part: part.sample(frac=1, random_state=generator, ignore_index=True), meta=FRAME[:0]
    )
    with dask.config.set(scheduler="sync"):
        fitted = gda.dask.fit(gda.QDA(), frame[NAMES], frame["label"])
    assert_same(fitted, Reference("QDA", X, y), FRAME[NAMES])


@pytest.mark.parametrize("filesystem", ["fsspec", "arrow"])
@pytest.mark.parametrize("source", ["same", "second read", "memory"])
def test_parquet_partitions_that_the_optimiser_joins(tmp_path, filesystem, source):
    dd.from_pandas(FRAME, npartitions=10).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path, filesystem=filesystem)
    other = {
        "same": frame,
        "second read": dd.read_parquet(tmp_path, columns=["label"], filesystem=filesystem),
        "memory": dd.from_pandas(frame.compute(), npartitions=10, sort=False),
    }[source]
    fitted = gda.dask.fit(gda.QDA(), frame[NAMES], other["label"])
    assert_same(fitted, Reference("QDA", X, y), FRAME[NAMES])


@pytest.mark.parametrize("label_type", [object, "string", "category"])
def test_filtered_frames_with_empty_partitions(label_type):
    table = FRAME.astype({"label": label_type}).assign(kept=FRAME.index >= 130)
    frame = dd.from_pandas(table, npartitions=6)
    frame, kept = frame[frame["kept"]], FRAME[130:]
    fitted = gda.dask.fit(gda.LDA(), frame[NAMES], frame["label"])
    assert fitted.classes_.tolist() == ["x", "yy", "zzz"]
    assert_same(fitted, Reference("LDA", X[130:], y[130:]), FRAME[NAMES])
    predicted = gda.dask.predict(fitted, frame)
    assert {part.compute().dtype for part in predicted.partitions} == {predicted.dtype}
    assert predicted.compute().tolist() == fitted.predict(kept[NAMES]).tolist()


def test_nulls():
    table = FRAME.astype({"f": "Float64"})
    table.loc[[3, 250], "f"] = None
    frame = dd.from_pandas(table, npartitions=3)
    with pytest.raises(ValueError, match=r"partition [02], row \d+, column 'f'"):
        gda.dask.fit(gda.LDA(), frame, "label", "w")
    fitted = gda.dask.fit(gda.LDA(missing="marginalize"), frame[NAMES], frame["label"])
    assert fitted.n_skipped_ == 2
    assert_same(
        fitted,
        Reference("LDA", np.delete(X, [3, 250], 0), np.delete(y, [3, 250])),
        table[NAMES].dropna(),
    )
    probabilities = gda.dask.predict_proba(fitted, frame).compute()
    np.testing.assert_allclose(probabilities, fitted.predict_proba(table[NAMES]), atol=1e-10)
    table.loc[120, "label"] = None
    frame = dd.from_pandas(table, npartitions=3)
    with pytest.raises(ValueError, match=r"partition 1, row 20: .*missing"):
        gda.dask.fit(gda.LDA(), frame[NAMES[:3]], frame["label"])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
@pytest.mark.parametrize("container", [da.asarray, of_unknown_length])
def test_scoring_an_array_is_lazy_and_declares_its_result(container, dtype):
    model, values = gda.LDA().fit(X, FRAME["label"].to_numpy(str)), X.astype(dtype)
    rows = container(da.from_array(values, (CUTS[0], (2, 2))))
    for method in ("predict", "predict_proba"):
        with dask.config.set(scheduler=never):
            lazy = getattr(gda.dask, method)(model, rows)
        expected = getattr(model, method)(values)
        assert (lazy.dtype, lazy.shape[1:]) == (expected.dtype, expected.shape[1:])
        np.testing.assert_equal(lazy.chunks[0], rows.chunks[0])
        computed = lazy.compute()
        assert computed.dtype == expected.dtype
        if method == "predict":
            np.testing.assert_array_equal(computed, expected)
        else:
            np.testing.assert_allclose(
                computed, expected, atol=1e-4 if dtype is np.float32 else 1e-12
            )


def test_scoring_a_frame_is_lazy_and_keeps_the_index():
    table = FRAME.set_axis(pd.Index(np.arange(300) * 7, name="id")).iloc[:, ::-1]
    model, frame = gda.QDA().fit(FRAME[NAMES], y), dd.from_pandas(table, npartitions=4)
    with dask.config.set(scheduler=never):
        labels, probabilities = gda.dask.predict(model, frame), gda.dask.predict_proba(model, frame)
    assert labels.divisions == probabilities.divisions == frame.divisions
    expected = pd.Series(model.predict(table[NAMES]), table.index, name="prediction")
    dd.assert_eq(labels, expected)
    columns = ["proba_0", "proba_1", "proba_2"]
    dd.assert_eq(
        probabilities, pd.DataFrame(model.predict_proba(table[NAMES]), table.index, columns)
    )


def test_a_logistic_model_scores_too():
    model = gda.LogisticRegression().fit(X, y)
    predicted = gda.dask.predict(model, da.from_array(X, (100, 4)))
    np.testing.assert_array_equal(predicted, model.predict(X))


def test_two_models_in_one_graph_stay_apart():
    first, second, rows = gda.LDA().fit(X, y), gda.LDA().fit(X, 2 - y), da.from_array(X, (100, 4))
    a, b = dask.compute(gda.dask.predict(first, rows), gda.dask.predict(second, rows))
    np.testing.assert_array_equal(a, 2 - b)


def test_tasks_use_one_thread_whatever_the_estimator_asks(monkeypatch):
    asked = []
    for module in ("moments.moments", "scoring.scorer"):
        monkeypatch.setattr(f"gda.{module}.resolve_threads", lambda n: asked.append(n) or 1)
    rows, labels = make_data(40_000, 20, 3)
    rows = da.from_array(rows, (20_000, 20))
    with dask.config.set(scheduler="sync"):
        fitted = gda.dask.fit(gda.QDA(n_threads=8), rows, labels)
        gda.dask.predict(fitted, rows).compute()
    assert set(asked) == {1}
    assert fitted.moments_.n_threads == 8


def test_bad_arguments_are_refused_before_any_work():
    rows, frame = da.from_array(X), dd.from_pandas(FRAME, npartitions=2)
    cases = [
        (TypeError, "Dask array or frame", gda.dask.fit, gda.LDA(), X, y),
        (TypeError, r"gda.LDA\(\)", gda.dask.fit, gda.LDA, rows, y),
        (ValueError, "two dimensions", gda.dask.fit, gda.LDA(), rows[:, 0], y),
        (ValueError, "one dimension", gda.dask.fit, gda.LDA(), rows, rows),
        (ValueError, "'nope' is not a column", gda.dask.fit, gda.LDA(), frame, "nope"),
        (ValueError, "second pass", gda.dask.fit, gda.LDA(shrinkage="ledoit-wolf"), rows, y),
        (ValueError, "not fitted", gda.dask.predict, gda.LDA(), rows),
        (ValueError, "has 3 features", gda.dask.predict, gda.LDA().fit(X, y), rows[:, :3]),
        (ValueError, "now missing", gda.dask.predict, gda.LDA().fit(FRAME[NAMES], y), frame[["f"]]),
    ]
    for error, message, function, *arguments in cases:
        with dask.config.set(scheduler=never), pytest.raises(error, match=message):
            function(*arguments)


def test_too_little_data():
    rows = da.from_array(X, (100, 4))
    with pytest.raises(ValueError, match="only one class"):
        gda.dask.fit(gda.LDA(), rows, np.zeros(300))
    with pytest.raises(ValueError, match="nothing to fit"):
        gda.dask.fit(gda.LDA(), rows[:0], y[:0])


@pytest.mark.parametrize("rows", [[7], range(100, 200)], ids=["one row", "a partition"])
def test_fill_values(rows):
    table = FRAME.copy()
    table.loc[list(rows), NAMES] = -3.4e38
    frame = dd.from_pandas(table, npartitions=3)
    with pytest.raises(ValueError, match="nodata"):
        gda.dask.fit(gda.LDA(), frame[NAMES], frame["label"])
    clf = gda.NaiveBayes(nodata=-3.4e38, missing="marginalize")
    found = gda.dask.fit(clf, frame[NAMES], frame["label"]).means_
    np.testing.assert_allclose(found, table.drop(list(rows)).groupby("label")[NAMES].mean())


@pytest.mark.parametrize("name", ["LDA", "QDA"])
def test_wide_rows_on_a_cluster(name, on_cluster):
    wide, labels = factor_data(50, 60_000, 3)
    rows = da.from_array(wide, chunks=(12, -1))
    fitted = gda.dask.fit(getattr(gda, name)(shrinkage="auto"), rows[:40], labels[:40])
    expected = getattr(gda, name)(shrinkage="auto").fit(wide[:40], labels[:40]).predict_proba(wide)
    np.testing.assert_allclose(gda.dask.predict_proba(fitted, rows).compute(), expected, atol=1e-10)
