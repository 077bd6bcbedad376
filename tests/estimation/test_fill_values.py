"""Values that stand for no data: refused unless `nodata` names them, and then missing."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gda
import gda.io
from reference import make_data

X, y = make_data(3000, 4, 3, spread=3)
X = 0.2 + 0.02 * X
FILLS = pytest.mark.parametrize("value", [-3.4e38, 9.97e36, 1e20, -2147483648, -1e200])
PLACES = pytest.mark.parametrize(
    "place", [5, (5, 2), slice(-200, None), slice(0, None, 100), slice(2000)], ids=str
)


def filled(place, value):
    rows = X.copy()
    rows[place] = value
    return rows


@FILLS
@PLACES
def test_every_route_refuses_them(estimator, place, value):
    rows, clf = filled(place, value), estimator().fit(X, y)
    before = clf.predict_proba(X)
    for fit in (clf.fit, clf.partial_fit, gda.RDACV().fit, gda.Moments().update):
        with pytest.raises(ValueError, match="nodata"):
            fit(rows, y)
    with pytest.raises(ValueError, match="nodata"):
        gda.Background().fit(rows)
    assert_array_equal(clf.predict_proba(X), before)


@FILLS
@pytest.mark.parametrize("n", [1, 50])
def test_a_stream_outlives_a_chunk_of_nothing_else(estimator, value, n):
    clf = estimator().partial_fit(X[:2000], y[:2000])
    with pytest.raises(ValueError, match="nodata"):
        clf.partial_fit(np.full((n, 4), value), y[:n])
    found = clf.partial_fit(X[2000:], y[2000:]).predict_proba(X)
    assert_allclose(found, estimator().fit(X, y).predict_proba(X), atol=1e-10)


def test_merging_refuses_them_on_either_side():
    clean, fills = gda.Moments().update(X, y), gda.Moments().update(np.full((9, 4), -3.4e38), y[:9])
    for first, second in (clean, fills), (fills, clean):
        with pytest.raises(ValueError, match="nodata"):
            first + second


def test_files_name_the_place(tmp_path):
    frame = pd.DataFrame(filled((1234, 2), -3.4e38), columns=[*"abcd"]).assign(label=y)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    with pytest.raises(ValueError, match=r"line 1236, column 'c'.*nodata"):
        gda.io.fit(gda.LDA(), tmp_path / "rows.csv", "label")
    found = gda.io.fit(
        gda.LDA(nodata=-3.4e38, missing="marginalize"), tmp_path / "rows.csv", "label"
    )
    assert_allclose(found.means_, gda.LDA().fit(X, y).means_, atol=1e-4)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("f8", -9999), ("f4", -3.4e38), ("f4", -9999.9), ("i2", -32768), ("f8", np.inf)],
)
def test_nodata_is_a_missing_value(estimator, dtype, value):
    rows, is_gap = (1000 * X).astype(dtype), np.random.default_rng(0).random(X.shape) < 0.05
    holed, coded = np.where(is_gap, np.nan, rows), np.where(is_gap, value, rows).astype(dtype)
    expected = estimator(missing="marginalize").fit(holed, y).predict_proba(holed)
    clf = estimator(missing="marginalize", nodata=value).fit(coded, y)
    assert_allclose(clf.predict_proba(coded), expected, atol=1e-4)
    with pytest.raises(ValueError, match="missing value"):
        estimator(nodata=value).fit(coded, y)


@pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")
@pytest.mark.parametrize(
    "column",
    [
        lambda rng: np.exp(4 * rng.normal(size=3000)),
        lambda rng: np.where(rng.random(3000) < 0.99, 0, 1e9 * rng.random(3000)),
        lambda rng: np.where(rng.random(3000) < 0.5, 0, 1.7e18 + 1e15 * rng.random(3000)),
        lambda rng: np.where(
            rng.random(3000) < 0.5, 1e-17 * rng.normal(size=3000), 1e4 * rng.random(3000)
        ),
        lambda rng: 10 ** (-30 * rng.random(3000)),
        lambda rng: 1e12 * y + rng.normal(size=3000),
    ],
    ids=["skewed", "amounts", "timestamps", "residues", "p-values", "remote classes"],
)
def test_real_columns_of_mixed_sizes_pass(estimator, column):
    rows, stream = np.c_[X, column(np.random.default_rng(0))], estimator()
    for some in np.split(np.arange(3000), np.r_[1:40, 100, 1000]):
        stream.partial_fit(rows[some], y[some])
    assert_allclose(stream.means_, estimator().fit(rows, y).means_, rtol=1e-9)


@pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")
def test_a_column_may_go_quiet_and_come_back(estimator):
    clf, quiet = estimator(half_life=100).partial_fit(X, y), X * [1, 1, 1, 0]
    for _ in range(60):
        assert clf.partial_fit(quiet, y).score(quiet, y) > 0.7
    assert clf.partial_fit(X, y).score(X, y) > estimator().fit(X, y).score(X, y) - 0.03


def test_a_stream_of_amounts_may_start_small():
    clf = gda.LDA()
    for amount in 3, 12, 40, 7, 9e8, 5e8, 2e6:
        clf.partial_fit([[amount]], [0])
    assert clf.moments_.n_rows == 7
