"""Whatever holds the rows, the answer is that of the plain array, and no whole copy is made."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import gda
from containers import CONTAINERS, FLOAT32, WITH_MISSING, arrow, named, polars
from gda.inputs import as_table, table
from gda.inputs.containers import chunks, from_scipy
from memory import peak_bytes
from reference import Reference, make_data


def whole_numbers(n, p=5):
    X, y = make_data(n, p, 3)
    return np.clip(np.rint(10 + 12 * X), 0, 100) + 0.0, y


def read_back(X, start=0, end=None):
    return np.vstack([rows for _, _, rows in as_table(X).arrays(start, end)])


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    """Shrinks every threshold, so that a few hundred rows take the routes of a large input."""
    if request.param == "large":
        monkeypatch.setattr(table, "COPY_BYTES", 2000)
        monkeypatch.setattr(chunks, "_SHORT_CHUNK", 20)
        monkeypatch.setattr(chunks, "_WINDOW_CHUNKS", 4)
        monkeypatch.setattr(from_scipy, "_BAND_ENTRIES", 200)
        for module in ("from_arrow", "from_polars"):
            monkeypatch.setattr(f"gda.inputs.containers.{module}.FEW_VALUES", 0)


@pytest.mark.parametrize("name", CONTAINERS)
def test_fit_and_scores_are_those_of_the_plain_array(name, size):
    X, y = whole_numbers(300)
    held = CONTAINERS[name](X)
    fitted, expected = gda.QDA().fit(held, y), Reference("QDA", X, y)
    probabilities = fitted.predict_proba(held)
    assert type(probabilities) is np.ndarray
    assert probabilities.dtype == np.float64
    np.testing.assert_allclose(probabilities, expected.predict_proba(X), atol=1e-10)
    np.testing.assert_array_equal(fitted.predict(CONTAINERS[name](X[:1])), expected.predict(X[:1]))
    np.testing.assert_array_equal(read_back(held, 101, 257), X[101:257])


@pytest.mark.parametrize("name", WITH_MISSING)
def test_missing_values_read_as_nan_and_are_located(name, size):
    X, y = whole_numbers(300)
    X[[211, 211, 299], [2, 4, 0]] = np.nan
    held = WITH_MISSING[name](X)
    np.testing.assert_array_equal(read_back(held), X)
    with pytest.raises(ValueError, match=r"row 211, column \S*2\S*: X contains NaN"):
        gda.LDA().fit(held, y)
    clf = gda.LDA(missing="marginalize")
    np.testing.assert_allclose(clf.fit(held, y).means_, clf.fit(X, y).means_)


@pytest.mark.parametrize("name", FLOAT32)
def test_float32_gives_float32(name, size):
    X, y = whole_numbers(300)
    held = FLOAT32[name](X)
    probabilities = gda.LDA().fit(held, y).predict_proba(held)
    assert probabilities.dtype == np.float32
    np.testing.assert_allclose(probabilities, Reference("LDA", X, y).predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_of_different_types_lose_nothing(frame, size):
    columns = {
        "u": np.array([2**64 - 2048, 1], dtype="u8"),
        "i": np.array([-(2**53), 2**24 + 1]),
        "f": np.array([0.1, -3e38], dtype="f4"),
        "h": np.array([2**24 + 1, -1], dtype="i4"),
        "b": np.array([True, False]),
    }
    for names in ("ui", "if", "fh", "h", "bf", "uifhb"):
        held = frame({name: columns[name] for name in names})
        assert read_back(held).T.tolist() == [columns[name].tolist() for name in names]
        assert not as_table(held).float32


@pytest.mark.parametrize(
    "held",
    [
        pd.DataFrame({"a": pd.array([True, None, False]), "b": [None] * 3}),
        pl.DataFrame({"a": [True, None, False], "b": [None] * 3}),
        pa.table({"a": [True, None, False], "b": [None] * 3}),
    ],
)
def test_booleans_with_nulls_and_columns_of_nothing(held):
    np.testing.assert_array_equal(read_back(held).T, [[1, np.nan, 0], [np.nan] * 3])


@pytest.mark.parametrize(
    "make",
    [
        lambda rows: pa.array(rows, pa.list_(pa.int32(), 2)),
        lambda rows: pl.Series(rows, dtype=pl.Array(pl.Int32, 2)),
    ],
)
def test_a_null_vector_is_a_row_of_missing_values(make):
    held = make([[0, 0], [1, 2], None, [3, None]])[1:]
    np.testing.assert_array_equal(read_back(held), [[1, 2], [np.nan] * 2, [3, np.nan]])


def test_vector_columns_name_their_features():
    X, y = whole_numbers(60, 3)
    frame = pl.DataFrame({"v": pl.Series(X[:, :2]), "w": X[:, 2]})
    fitted = gda.LDA().fit(frame, y)
    assert fitted.feature_names_in_.tolist() == ["v[0]", "v[1]", "w"]
    np.testing.assert_array_equal(fitted.predict(frame.to_arrow()), fitted.predict(frame))


def test_sparse_duplicates_are_summed_and_the_matrix_is_left_alone(size):
    rng = np.random.default_rng(0)
    entries = rng.integers(9, size=900), (rng.integers(200, size=900), rng.integers(4, size=900))
    held = sparse.coo_array(entries, shape=(200, 4))
    np.testing.assert_array_equal(read_back(held), held.toarray())
    np.testing.assert_array_equal(held.data, entries[0])


def test_sparse_diagonals_and_blocks(size):
    rng = np.random.default_rng(0)
    banded = sparse.dia_array((rng.normal(size=(90, 8)), np.arange(-174, 6, 2)), shape=(180, 8))
    np.testing.assert_array_equal(read_back(banded), banded.toarray())
    blocked = sparse.bsr_array(banded.toarray(), blocksize=(9, 2))
    np.testing.assert_array_equal(read_back(blocked), banded.toarray())


def test_memory_mapped_file(tmp_path):
    X, y = whole_numbers(300)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert np.shares_memory(as_table(mapped).read(0, 300), mapped)
    np.testing.assert_allclose(gda.LDA().fit(mapped, y).means_, Reference("LDA", X, y).means)


@pytest.mark.parametrize("name", ["pandas mixed", "pandas arrow", "polars", "arrow", "csr array"])
def test_no_rows_in_no_rows_out(name):
    X, y = whole_numbers(60)
    held = CONTAINERS[name](X)
    fitted = gda.LDA().fit(held, y)
    assert fitted.predict_proba(held[:0]).shape == (0, 3)
    assert fitted.partial_fit(held[:0], []).moments_.n_rows == 60


@pytest.mark.parametrize(
    "name",
    [
        *("fortran", "strided", "matrix", "records", "__array__", "pandas", "pandas mixed"),
        *("pandas nullable", "polars", "polars mixed", "polars vectors", "arrow", "arrow batch"),
        *("arrow mixed", "arrow vector array", "arrow tensors"),
    ],
)
def test_readable_numbers_are_read_in_place(name):
    held = CONTAINERS[name](whole_numbers(20_000)[0])
    once, again = as_table(held).read(0, 20_000), as_table(held).read(0, 20_000)
    pairs = zip(once, again, strict=True) if isinstance(once, list) else [(once, again)]
    assert all(len(a) == 20_000 and np.may_share_memory(a, b) for a, b in pairs)


def test_long_chunks_are_read_in_place():
    columns = named(whole_numbers(5000)[0])
    tables = pa.concat_tables([pa.table(columns)] * 3)
    frames = pl.concat([pl.DataFrame(columns)] * 3, rechunk=False)
    for held in (tables, frames):
        blocks = [block for _, _, block in as_table(held).blocks(10**6)]
        assert len(blocks) == 3
        assert np.shares_memory(blocks[0][4], blocks[2][4])


@pytest.mark.parametrize(
    "name",
    [
        *("big-endian", "masked", "on disk", "list of arrays", "pandas nullable", "pandas sparse"),
        *("polars", "polars chunks", "polars uneven chunks", "arrow", "arrow chunks"),
        *("arrow uneven chunks", "arrow vectors and more", "csr array", "csc array", "coo array"),
    ],
)
def test_the_rest_is_converted_in_bounded_memory(name, monkeypatch):
    monkeypatch.setattr(table, "COPY_BYTES", 1 << 17)
    monkeypatch.setattr(from_scipy, "_BAND_ENTRIES", 1 << 13)
    X = whole_numbers(40_000, 10)[0]
    X[-1] = np.nan
    held = CONTAINERS[name](X)
    as_table(held)  # imports the adapter
    # tracemalloc does not see the memory of Arrow or polars, but their copies are the blocks.
    with peak_bytes(below=X.nbytes / 3):
        longest = max(stop - start for start, stop, _ in as_table(held).blocks(10**9))
    assert longest * 10 * 8 <= 1 << 17


WEIGHTS = {
    "list": lambda w: [None if np.isnan(value) else value for value in w],
    "masked": np.ma.masked_invalid,
    "pandas": pd.Series,
    "nullable": lambda w: pd.Series(w).astype("Int32"),
    "pandas arrow": lambda w: pd.Series(w).astype("double[pyarrow]"),
    "polars": lambda w: polars(w[:, None])["x0"].cast(pl.UInt8),
    "arrow": lambda w: pa.array(w, from_pandas=True),
    "arrow chunks": lambda w: CONTAINERS["arrow chunks"](w[:, None])["x0"],
    "arrow decimal": lambda w: arrow(w[:, None])["x0"].cast(pa.decimal128(5, 1)),
}


@pytest.mark.parametrize("name", WEIGHTS)
def test_weights_in_any_container(name, size):
    X, y = whole_numbers(300)
    weights, held = np.arange(300.0) % 4, sparse.csr_array(X)
    fitted = gda.LDA().fit(held, y, WEIGHTS[name](weights))
    np.testing.assert_allclose(fitted.means_, Reference("LDA", X, y, weights).means, rtol=1e-12)
    weights[222] = np.nan
    with pytest.raises(ValueError, match="row 222: sample_weight is nan"):
        fitted.fit(held, y, WEIGHTS[name](weights))


def test_another_librarys_frame_keeps_its_names():
    X, y = whole_numbers(60, 2)
    frame = CONTAINERS["__array__"](X)
    frame.columns = ["a", "b"]
    assert gda.LDA().fit(frame, y).feature_names_in_.tolist() == ["a", "b"]
