"""Dask and Spark fits beside the engine's bare pass: every value reaches a Python task."""

import importlib
import uuid

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gda
from harness.data import Shape, dataset

SHAPE = Shape(2_000_000, 32, 10)
N_FILES = 8
TABLE, TARGET = "Dask and Spark fits", 1 / 1.5
KINDS = pytest.mark.parametrize("kind", ["LDA", "QDA"])


@pytest.fixture(scope="module")
def clusters(pytestconfig):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(pytestconfig.rootpath / "tests" / "support")
        return importlib.import_module("clusters")


def write_files(folder, columns_of):
    X, y = dataset(SHAPE)
    for number, rows in enumerate(np.array_split(np.arange(SHAPE.n), N_FILES)):
        table = pa.table({**columns_of(X[rows]), "label": y[rows]})
        pq.write_table(table, folder / f"{number}.parquet", use_dictionary=False)
    return str(folder)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    return write_files(folder, lambda X: {f"x{j}": column for j, column in enumerate(X.T)})


@pytest.fixture(scope="module")
def lists(tmp_path_factory):
    def columns_of(X):
        return {"x": pa.ListArray.from_arrays(np.arange(0, X.size + 1, SHAPE.p), X.ravel())}

    return write_files(tmp_path_factory.mktemp("lists"), columns_of)


def fresh():
    """An argument that makes a task new, or Dask would hand back the last round's result."""
    return uuid.uuid4().hex


def compare(race, case, kind, fit, bare_pass, rounds=7):
    X, y = dataset(SHAPE)
    expected = getattr(gda, kind)().fit(X, y).covariance_

    def agree(fitted, n_rows):
        assert n_rows == SHAPE.n
        np.testing.assert_allclose(fitted.covariance_, expected, rtol=0, atol=1e-10)

    def ours():
        return fit(getattr(gda, kind)())

    bare_pass()  # The engine's first query also pays for its start.
    peers = {"bare pass": bare_pass}
    race(TABLE, f"{case} {SHAPE} {kind}", ours, peers, agree=agree, target=TARGET, rounds=rounds)


class TestDask:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def client(cls, clusters, tmp_path_factory):
        import dask

        folder = tmp_path_factory.mktemp("dask")
        with clusters.dask_client(folder) as client, dask.config.set(scheduler=client):
            yield client

    @KINDS
    def test_parquet(self, race, plain, kind):
        import dask.dataframe as dd

        frame = dd.read_parquet(plain)

        def bare_pass():
            return frame.map_partitions(lambda rows, _: len(rows), fresh()).compute().sum()

        compare(race, "Dask Parquet", kind, lambda e: gda.dask.fit(e, frame, "label"), bare_pass)

    @KINDS
    def test_array_in_memory(self, race, client, kind):
        import dask
        import dask.array as da

        def on_workers(values):
            blocks = np.array_split(values, N_FILES)
            pairs = zip(client.scatter(blocks), blocks, strict=True)
            return da.concatenate([da.from_delayed(f, b.shape, b.dtype) for f, b in pairs])

        X, y = map(on_workers, dataset(SHAPE))
        blocks = [*X.to_delayed(False).ravel(), *y.to_delayed(False)]

        def bare_pass():
            sums = [dask.delayed(lambda b, _: b.sum())(b, fresh()) for b in blocks]
            client.compute(sums, sync=True)
            return len(X)

        compare(race, "Dask array", kind, lambda e: gda.dask.fit(e, X, y), bare_pass)


class TestSpark:
    @pytest.fixture(scope="class")
    @classmethod
    def spark(cls, clusters, tmp_path_factory):
        with clusters.spark_session(tmp_path_factory.mktemp("spark")) as session:
            yield session

    @KINDS
    @pytest.mark.parametrize("files", ["plain", "lists"])
    def test_parquet(self, race, request, spark, files, kind):
        df = spark.read.parquet(request.getfixturevalue(files))

        def count(batches):
            yield pa.record_batch({"n": [sum(batch.num_rows for batch in batches)]})

        def bare_pass():
            return sum(row.n for row in df.mapInArrow(count, "n long").collect())

        compare(race, f"Spark {files}", kind, lambda e: gda.spark.fit(e, df, "label"), bare_pass, 3)
