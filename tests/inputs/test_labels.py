"""Labels come back as they went in, are unified exactly or refused, and are never missing."""

import pickle
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gda
from containers import in_chunks

WORDS = ["b", "007", "ü and more than twelve bytes"]
DAYS = [date(2024, 5, 1), date(1999, 1, 1), date(2030, 2, 3)]
INSTANTS = [datetime(2024, 5, day, tzinfo=UTC) for day in (3, 1, 2)]


def array(dtype):
    return lambda values: np.array(values, dtype)


def series(dtype):
    return lambda values: pd.Series(values, dtype=dtype)


def polars(dtype=None):
    return lambda values: pl.Series(values, dtype=dtype)


def arrow(kind=None):
    return lambda values: in_chunks(pa.array(values, kind), 0)


def own_dictionaries(values):
    return pa.chunked_array([chunk.dictionary_encode() for chunk in arrow()(values).chunks])


#: Three labels, what holds them, and the type of the predictions.
KINDS = {
    "negative": ([5, -3, 10**12], array("i8"), "i8"),
    "int8": ([127, -128, 0], array("i1"), "i1"),
    "big-endian": ([256, 1, 2], array(">i4"), "i4"),
    "uint64": ([2**64 - 1, 2**64 - 2, 0], array("u8"), "u8"),
    "uint64 list": ([2**64 - 1, 2**64 - 2, 0], list, "u8"),
    "signed and huge": ([2**63 + 1, 2**63, -1], list, "O"),
    "beyond 64 bits": ([10**30 + 1, 10**30, 3], list, "O"),
    "whole floats": ([2.0, -1.0, 0.0], array("f4"), "f4"),
    "floats and a huge integer": ([1.0, 2**53 + 1, 2**53], list, "i8"),
    "bool": ([True, False, True], array(bool), bool),
    "bool list": ([True, False, True], list, bool),
    "unicode": (WORDS, array("U"), "U28"),
    "list": (WORDS, list, "U28"),
    "trailing zero bytes": (["a", "a\0", ""], tuple, "O"),
    "bytes": ([b"b", b"\xff", b"a"], array("S"), "S1"),
    "objects": (WORDS, array(object), "O"),
    "days": (DAYS, array("M8[D]"), "M8[D]"),
    "date objects": (DAYS, list, "O"),
    "decimals": ([Decimal(3), Decimal(1), Decimal(2)], list, "O"),
    "pandas string": (WORDS, series("string[python]"), "O"),
    "pandas arrow string": (WORDS, series("string[pyarrow]"), "O"),
    "pandas nullable": ([2**62 + 1, 2**62, -1], series("Int64"), "i8"),
    "pandas boolean": ([True, False, True], series("boolean"), bool),
    "pandas categorical": (WORDS, series(pd.CategoricalDtype([*WORDS, "unused"])), "O"),
    "pandas categorical numbers": ([7, 3, 5], pd.Categorical, "i8"),
    "pandas index": (WORDS, pd.Index, "O"),
    "pandas sparse": ([0, 3, 5], series("Sparse[int64]"), "i8"),
    "pandas zoned": (INSTANTS, pd.Series, "O"),
    "polars string": (WORDS, polars(), "O"),
    "polars categorical": (WORDS, polars(pl.Categorical), "O"),
    "polars enum": (WORDS, polars(pl.Enum(["unused", *WORDS])), "O"),
    "polars integers": ([7, 3, 5], polars(pl.UInt16), "u2"),
    "polars bool": ([True, False, True], polars(), bool),
    "polars dates": (DAYS, polars(), "M8[D]"),
    "polars zoned": (INSTANTS, polars(), "O"),
    "arrow string": (WORDS, arrow(), "O"),
    "arrow view": (WORDS, arrow(pa.string_view()), "O"),
    "arrow binary": ([b"b", b"\xff", b"a\0"], arrow(), "O"),
    "arrow dictionary": (WORDS, lambda values: pa.array(values).dictionary_encode(), "O"),
    "arrow dictionaries": (WORDS, own_dictionaries, "O"),
    "arrow integers": ([2**64 - 1, 3, 5], arrow(pa.uint64()), "u8"),
    "arrow dates": (DAYS, arrow(), "M8[D]"),
    "arrow zoned": (INSTANTS, arrow(), "O"),
}
if hasattr(np.dtypes, "StringDType"):
    KINDS["StringDType"] = (WORDS, array("T"), "T")


def rows_for(labels):
    """Far apart by label, so that every row is predicted right."""
    places = {label: place for place, label in enumerate(dict.fromkeys(labels))}
    noise = np.random.default_rng(0).normal(size=(len(labels), 1))
    return noise + [[100.0 * places[label]] for label in labels]


@pytest.mark.parametrize("repeats", [3, 1500])
@pytest.mark.parametrize("name", KINDS)
def test_labels_come_back_as_they_went_in(name, repeats, tmp_path):
    three, hold, dtype = KINDS[name]
    labels = three * repeats
    X, y = rows_for(labels), hold(labels)
    fitted = gda.LDA().fit(X, y)
    assert fitted.classes_.tolist() == sorted(set(three))
    fitted.save(tmp_path / "model.gda")
    loaded = gda.load(tmp_path / "model.gda")
    streamed = gda.LDA().partial_fit(X[:1], y[:1]).partial_fit(X[1:], y[1:])
    for model in (fitted, loaded, streamed, pickle.loads(pickle.dumps(fitted))):
        assert model.predict(X).tolist() == labels
        assert model.predict(X[:1]).dtype == np.dtype(dtype)
    np.testing.assert_array_equal(loaded.moments.update(X, y).counts, 2 * fitted.moments_.counts)


@pytest.mark.parametrize("name", KINDS)
def test_labels_are_read_in_blocks(name, monkeypatch):
    monkeypatch.setattr("gda.moments.summing._BLOCK_ROWS", 100)
    three, hold, _ = KINDS[name]
    labels = [three[0]] * 150 + three * 100
    X = rows_for(labels)
    assert gda.LDA().fit(X, hold(labels)).predict(X).tolist() == labels


def test_repeated_dictionary_entries_are_one_class():
    y = pa.DictionaryArray.from_arrays([0, 1, 2, 1], [7, 8, 7])
    moments = gda.Moments().update([[1.0], [5], [3], [7]], y)
    assert (moments.classes.tolist(), moments.means.tolist()) == ([7, 8], [[2.0], [6.0]])


def test_both_zeros_are_one_class():
    assert gda.Moments().update([[1.0], [3]], np.array([0.0, -0.0])).counts.tolist() == [2]


def test_intervals_are_labels_that_only_a_pickle_holds(tmp_path):
    X = np.arange(12.0)[:, None]
    y = pd.cut(X[:, 0], 3)
    fitted = gda.LDA().fit(X, y)
    assert pickle.loads(pickle.dumps(fitted)).predict(X).tolist() == y.tolist()
    with pytest.raises(TypeError, match="cannot save the label Interval"):
        fitted.save(tmp_path / "model.gda")
    assert not list(tmp_path.iterdir())


def moments_of(y):
    return gda.Moments().update(np.ones((len(y), 1)), y)


@pytest.mark.parametrize(
    ("one", "other", "classes", "dtype"),
    [
        (array("i1")([-1, 1]), array("u1")([1, 255]), [-1, 1, 255], "i2"),
        ([2**53 + 1, -1], array("u8")([2**53, 2**53 + 1]), [-1, 2**53, 2**53 + 1], "i8"),
        ([1, 2], array("u8")([2, 2**64 - 1]), [1, 2, 2**64 - 1], "u8"),
        ([-1, 2], array("u8")([2, 2**64 - 1]), [-1, 2, 2**64 - 1], "O"),
        ([1, 2], [2.0, 3.0], [1, 2, 3], "f8"),
        ([2**53 + 1, 2], [2.0, 2.0**53], [2, 2**53, 2**53 + 1], "i8"),
        ([False, True], [1, 2], [0, 1, 2], "i8"),
        (["a", "b"], ["b", "longer"], ["a", "b", "longer"], "U6"),
        (["a", "b"], pl.Series(["b", "c"]), ["a", "b", "c"], "O"),
        (DAYS[:2], array("M8[D]")(DAYS[1:]), sorted(DAYS), "O"),
        (array("M8[s]")([0, 1]), array("M8[ns]")([10**9, 5]), [0, 5, 10**9], "M8[ns]"),
    ],
)
def test_types_that_differ_are_unified_exactly(one, other, classes, dtype):
    for a, b in ((one, other), (other, one)):
        for total in (moments_of(a) + moments_of(b), moments_of(a).update(np.ones((2, 1)), b)):
            assert total.classes.tolist() == classes
            assert total.classes.dtype == dtype
            assert sorted(total.counts) == [1, 1, 2]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ([1], ["1"]),
        (array(object)([1]), array(object)(["1"])),
        (["a"], [b"a"]),
        ([1], array("M8[ns]")([1])),
        ([1], array("m8[ns]")([1])),
        (array("M8[D]")(["9999-01-01"]), array("M8[ns]")([1])),
        (DAYS, array("M8[ns]")([1])),
    ],
)
def test_types_that_cannot_be_unified_are_refused(one, other):
    for a, b in ((one, other), (other, one)):
        with pytest.raises(ValueError, match="the labels mix"):
            moments_of(a) + moments_of(b)


@pytest.mark.parametrize("hold", [list, array(object), pd.Series, pd.Categorical])
def test_a_number_among_strings_is_refused(hold):
    with pytest.raises(ValueError, match="the labels mix"):
        moments_of(hold(["1", 1, "2"]))


@pytest.mark.parametrize(
    ("label", "missing", "hold"),
    [
        *[("a", gap, list) for gap in (None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT"))],
        *[(1, gap, hold) for gap in (None, np.nan, pd.NA) for hold in (list, array(object))],
        (1.0, np.nan, array("f4")),
        (1, -1, lambda values: np.ma.masked_equal(values, -1)),
        (DAYS[0], None, array("M8[D]")),
        (INSTANTS[0], None, pd.Series),
        (1, None, series("Int8")),
        *[("a", None, series(t)) for t in ("category", "string[python]", "string[pyarrow]")],
        *[("a", None, polars(t)) for t in (pl.String, pl.Categorical)],
        (1, None, polars()),
        (1, None, arrow()),
        ("a", None, arrow()),
        ("a", None, own_dictionaries),
        ("a", None, lambda values: pa.array(values).dictionary_encode(null_encoding="encode")),
    ],
)
def test_a_missing_label_is_an_error_that_names_its_row(label, missing, hold, monkeypatch):
    monkeypatch.setattr("gda.moments.summing._BLOCK_ROWS", 100)
    with pytest.raises(ValueError, match="row 170: the label is missing"):
        moments_of(hold([label] * 170 + [missing, label] * 20))


@pytest.mark.parametrize("hold", [list, np.array, array(object), pl.Series])
@pytest.mark.parametrize("bad", [0.5, np.inf])
def test_fractions_are_not_labels(hold, bad):
    with pytest.raises(ValueError, match="row 2: Unknown label type: continuous"):
        moments_of(hold([1.0, 2.0, bad, 0.25]))


def test_object_labels_fill_out_and_top_k(monkeypatch):
    monkeypatch.setattr("gda.scoring.scorable._LOOK_UP_ROWS", 100)
    labels = [f"class {k}" for k in range(300)] * 2
    X, out = rows_for(labels), np.empty(600, dtype=object)
    fitted = gda.LDA().fit(X, pd.Series(labels))
    assert fitted.predict(X, out=out) is out
    assert out.tolist() == fitted.predict_top_k(X, 2)[0][:, 0].tolist() == labels


def test_a_time_in_nanoseconds_names_its_class():
    y = np.array([1, 1, 2, 2], "M8[ns]")
    fitted = gda.LDA().fit([[0.0], [1], [5], [6]], y)
    assert (fitted.sample(3, y=y[2])[1] == y[2]).all()


def test_declared_classes_may_be_a_set():
    fitted = gda.LDA().partial_fit([[0.0]], ["b"], classes={"c", "a"})
    assert fitted.classes_.tolist() == ["a", "b", "c"]
