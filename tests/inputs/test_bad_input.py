"""Bad input gets an error that names the cause, and leaves the estimator exactly as it was."""

import pickle
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

import gda
from reference import make_data

X, y = make_data(40, 3, 2)
ONES = np.ones(40)


def spoilt(values, index, value, dtype=None):
    values = values.astype(dtype or values.dtype)
    values[index] = value
    return values


def frame(kind, middle):
    return kind({"a": X[:, 0].copy(), "b": middle, "c": X[:, 2].copy()})


BAD_ROWS = [
    (spoilt(X, (31, 1), np.nan), "row 31, column 1: X contains NaN"),
    (spoilt(X, (39, 2), -np.inf, "f4"), "row 39, column 2: X contains infinity"),
    (spoilt(X, (7, 1), "1.5", object), "row 7, column 1: '1.5' is not a real number"),
    (spoilt(X, (7, 1), "1.5", object).tolist(), "row 7, column 1: '1.5' is not a real number"),
    (spoilt(X, (7, 1), np.datetime64(1, "ns"), object), "row 7, column 1: .* not a real number"),
    (spoilt(X, (7, 1), np.complex128(1j), object), "row 7, column 1: .* not a real number"),
    (spoilt(X, (7, 1), 10**400, object), "row 7, column 1: the number overflows"),
    (spoilt(X, (7, 1), {}, object), "row 7, column 1: .* not 'dict'"),
    ([*X[:39].tolist(), [1.0]], "row 39: every row of X must hold 3 numbers"),
    (X.astype(str), "X must hold numbers"),
    (X.astype(complex), "Complex data"),
    (sparse.csr_array(X.astype(complex)), "Complex data"),
    *[(flat, "Expected 2D array") for flat in (ONES, [], X[None], None, "rows.csv", {"a": ONES})],
    *[(kind(ONES), "Expected 2D array") for kind in (list, pd.Series, pl.Series, pa.array)],
    *[(empty, r"0 feature\(s\)") for empty in (X[:, :0], pd.DataFrame(), pl.DataFrame())],
    (pl.LazyFrame({"a": ONES}), r"X.collect\(\)"),
    (pd.DataFrame(X, columns=["a", 1, 2]), "all input features have string names"),
]
BAD_LABELS = [
    (None, "y is None"),
    (y[:39], "X has 40 rows but y has 39"),
    (pl.Series(y[:39]), "X has 40 rows but y has 39"),
    (np.c_[y, y], r"shape \(40, 2\)"),
    (pd.DataFrame(np.c_[y, y]), r"shape \(40, 2\)"),
    (pa.table({"a": y, "b": y}), r"shape \(40, 2\)"),
    *[(lazy, "y should be a 1d array") for lazy in (iter(y), pl.LazyFrame({"y": y}))],
    (sparse.csr_array(y[:, None]), "y is sparse"),
    (y + 1j, "Complex data"),
    ([{}] * 40, "Unknown label type"),
    ([object() for _ in y], "Unknown label type"),
    (spoilt(y + 2, 39, None, object), "row 39: the label is missing"),
]
BAD_WEIGHTS = [
    *[(spoilt(ONES, 38, bad), f"row 38: sample_weight is {bad}") for bad in (-1.0, np.nan, np.inf)],
    *[(wrong, "give one per row") for wrong in (ONES[:39], ONES[:, None], pa.array(ONES[1:]))],
    *[(kind(["1"] * 40), "sample_weight' must hold numbers") for kind in (list, pl.Series)],
    ({0: 1, 1: 2}, "sample_weight"),
]


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        *[({"X": bad}, message) for bad, message in BAD_ROWS],
        *[({"y": bad}, message) for bad, message in BAD_LABELS],
        *[({"sample_weight": bad}, message) for bad, message in BAD_WEIGHTS],
    ],
)
def test_a_failed_fit_changes_nothing(method, bad, message, monkeypatch):
    monkeypatch.setattr(
        "gda.moments.summing._BLOCK_ROWS", 16
    )  # some blocks are summed before the error
    for estimator in (gda.QDA(), gda.QDA().fit(X, y), gda.LDA(half_life=9).partial_fit(X, y)):
        before = pickle.dumps(estimator)
        with pytest.raises((ValueError, TypeError), match=message):
            getattr(estimator, method)(**{"X": X, "y": y + 1, **bad})
        assert pickle.dumps(estimator) == before


@pytest.mark.parametrize(("bad", "message"), BAD_ROWS)
def test_bad_rows_are_not_scored(bad, message):
    fitted = gda.LDA().fit(X, y)
    for method in (fitted.predict, fitted.predict_proba, fitted.transform):
        with pytest.raises((ValueError, TypeError), match=message):
            method(bad)


@pytest.mark.parametrize(
    "held",
    [
        *[frame(kind, ["1.5"] * 40) for kind in (pd.DataFrame, pl.DataFrame, pa.table)],
        *[frame(kind, [date.min] * 40) for kind in (pd.DataFrame, pl.DataFrame, pa.table)],
        *[frame(kind, np.zeros(40, "M8[ns]")) for kind in (pd.DataFrame, pl.DataFrame, pa.table)],
        *[frame(kind, np.zeros(40, "m8[ns]")) for kind in (pd.DataFrame, pl.DataFrame, pa.table)],
        *[frame(kind, [[1.0, 2.0]] * 40) for kind in (pd.DataFrame, pl.DataFrame, pa.table)],
        frame(pd.DataFrame, pd.Categorical(["1"] * 40)),
        frame(pd.DataFrame, np.zeros(40, "M8[ns]"))[["b"]],
        frame(pd.DataFrame, pd.Series(["1"] * 40, dtype=object)),
        frame(pl.DataFrame, pl.Series(["1"] * 40, dtype=pl.Categorical)),
        frame(pa.table, pa.array(["1"] * 40).dictionary_encode()),
    ],
)
def test_a_column_that_is_not_numbers_is_named(held):
    with pytest.raises((ValueError, TypeError), match="column 'b'"):
        gda.LDA().fit(held, y)


def test_a_chunk_that_does_not_match_changes_nothing(estimator):
    fitted = estimator().partial_fit(X, y)
    before = pickle.dumps(fitted)
    for chunk, message in [
        ((X[:, :2], y), "X has 2 features, but .* is expecting 3"),
        ((X, y.astype(str)), "mix numbers and strings"),
        ((X, y + 5, ["a"]), "mix numbers and strings"),
    ]:
        with pytest.raises(ValueError, match=message):
            fitted.partial_fit(*chunk)
        assert pickle.dumps(fitted) == before


@pytest.mark.parametrize("priors", [[-0.2, 1.2], [1.0], [0.5, 0.6], [np.nan, 1], "equal", {0: 1}])
def test_bad_priors_keep_the_earlier_fit(estimator, priors):
    fitted = estimator().fit(X, y)
    model = fitted.model_
    with pytest.raises(ValueError, match="priors"):
        fitted.set_params(priors=priors).fit(X + 1, y)
    assert fitted.model_ is model


@pytest.mark.parametrize("method", ["predict", "predict_proba", "mahalanobis", "save"])
def test_unfitted(estimator, method):
    with pytest.raises(NotFittedError, match="call fit"):
        getattr(estimator(), method)(X)


def test_a_wrong_out_is_not_written_to(estimator):
    rows = X[:, :2].copy()
    fitted, locked = estimator().fit(rows, y), np.zeros((40, 2))
    locked.flags.writeable = False
    wrong = np.zeros((39, 2)), np.zeros((40, 2), "f4"), np.zeros((2, 40)).T, locked, rows, [0.0]
    for out in wrong:
        before = np.array(out)
        with pytest.raises((ValueError, TypeError), match="out must"):
            fitted.predict_proba(rows, out=out)
        np.testing.assert_array_equal(out, before)
