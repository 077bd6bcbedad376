"""`a - b` and `select` give the moments of the rows and columns that stay, or say why not."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

import gda
from reference import make_data
from wide import factor_data

pytestmark = pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")
SERVES = {"class": gda.QDA, "pooled": gda.LDA, "diagonal": gda.NaiveBayes}


@pytest.fixture(params=SERVES)
def scatter(request):
    return request.param


@pytest.fixture(params=[(300, 5), (45, 140)], ids=["tall", "wide"])
def table(request):
    return factor_data(*request.param, 3)


def of(scatter, X, y, rows=slice(None), weights=None, **options):
    some = None if weights is None else weights[rows]
    return gda.Moments(scatter, **options).update(X[rows], y[rows], some)


def assert_same(found, expected, X):
    assert_array_equal(found.classes, expected.classes)
    assert (found.n_rows, found.n_skipped) == (expected.n_rows, expected.n_skipped)
    assert_allclose(found.counts, expected.counts, rtol=1e-12)
    assert_allclose(found.means, expected.means, rtol=1e-12, atol=1e-12)
    assert_allclose(found.scatter, expected.scatter, atol=1e-11 * np.abs(expected.scatter).max())
    ours, theirs = (SERVES[found.kind]().fit_moments(each) for each in (found, expected))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-8)
    assert ours.summary().constant == theirs.summary().constant


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("weighted", [False, True])
def test_what_stays_is_as_if_gathered_alone(scatter, table, offset, weighted):
    X, y = table[0] + offset, table[1]
    rng = np.random.default_rng(0)
    weights, goes = rng.exponential(size=len(y)) if weighted else None, rng.random(len(y)) < 0.4
    whole, part = of(scatter, X, y, weights=weights), of(scatter, X, y, goes, weights)
    before = whole.scatter, part.scatter
    left, expected = whole - part, of(scatter, X, y, ~goes, weights)
    assert_allclose(left.scatter, expected.scatter, atol=1e-10)
    assert_allclose(left.squared_weights, expected.squared_weights)
    assert_allclose(left.means, expected.means, rtol=1e-15, atol=1e-13)
    if not offset:
        assert_same(left, expected, X + 0.5)
    assert_array_equal(whole.scatter, before[0])
    assert_array_equal(part.scatter, before[1])


def test_a_class_may_lose_all_its_rows_or_all_but_one(scatter, table):
    X, y = table
    goes = y == 1
    goes[np.flatnonzero(y == 2)[1:]] = True
    assert_same(of(scatter, X, y) - of(scatter, X, y, goes), of(scatter, X, y, ~goes), X + 0.5)


def test_nothing_and_everything(scatter, table):
    whole = of(scatter, *table)
    assert_array_equal((whole - gda.Moments(scatter)).scatter, whole.scatter)
    nothing = whole - of(scatter, table[0][::-1], table[1][::-1])
    assert (nothing.n_rows, len(nothing.classes)) == (0, 0)
    assert_same(nothing + whole, whole, table[0] + 0.5)


def test_a_declared_class_stays(scatter):
    X, y = make_data(30, 2, 2)
    whole = gda.Moments(scatter).update(X, y, classes=[0, 1, 2])
    part = gda.Moments(scatter).update(X[:9], y[:9], classes=[7])
    assert (whole - part).classes.tolist() == [0, 1, 2]


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-0.0712345, 13.9), (5, 5.37)])
def test_a_column_that_is_left_constant_is_exactly_so(scatter, table, low, high):
    X, y = table
    X[:, 0], X[:, 1] = low, low
    X[:2, 0], X[:9:3, 1], X[20:40:3, 1] = high, high, high  # the second, in one class only
    rows = np.arange(len(y)) >= 9
    left = of(scatter, X, y) - of(scatter, X, y, ~rows)
    assert_same(left, of(scatter, X, y, rows), X + 0.5)


def test_a_sliding_window_does_not_drift(scatter):
    X, y = make_data(6000, 3, 2)
    X += np.linspace(0, 1e4, 6000)[:, None]
    window = of(scatter, X, y, slice(100))
    for start in range(0, 5900, 10):
        window += of(scatter, X, y, slice(start + 100, start + 110))
        window -= of(scatter, X, y, slice(start, start + 10))
    assert_same(window, of(scatter, X, y, slice(5900, None)), X[-50:])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("p", [12, 130])
def test_a_window_over_sparse_columns_and_a_rare_class(scatter, weighted, p):
    """Columns, and whole classes, keep falling constant and coming back."""
    rng = np.random.default_rng(0)
    y = rng.choice(3, 500, p=[0.6, 0.36, 0.04])
    X = rng.poisson(np.geomspace(0.01, 2, p) * (1 + y[:, None])) * 1.0
    X, weights = (X - X.mean(axis=0)) / X.std(axis=0), rng.uniform(1, 2, 500) if weighted else None
    window = of(scatter, X, y, slice(40), weights)
    for start in range(0, 450, 5):
        window += of(scatter, X, y, slice(start + 40, start + 45), weights)
        if start % 25 == 0:
            expected = of(scatter, X, y, slice(start, start + 45), weights)
            ours, theirs = (SERVES[scatter]().fit_moments(each) for each in (window, expected))
            assert_allclose(ours.predict_proba(X[-9:]), theirs.predict_proba(X[-9:]), atol=1e-6)
        window -= of(scatter, X, y, slice(start, start + 5), weights)


def test_a_window_over_pixels_that_come_and_go(scatter):
    X, y = load_digits(return_X_y=True)
    window = of(scatter, X, y, slice(100))
    for start in range(0, 400, 5):
        window += of(scatter, X, y, slice(start + 100, start + 105))
        window -= of(scatter, X, y, slice(start, start + 5))
    assert_allclose(window.scatter, of(scatter, X, y, slice(400, 500)).scatter, atol=1e-8)


def test_a_class_is_unlearnt_a_row_at_a_time(scatter, table):
    X, y = table
    moments = of(scatter, X, y)
    for row in np.flatnonzero(y == 0):
        moments -= of(scatter, X, y, [row])
    assert_same(moments, of(scatter, X, y, y != 0), X + 0.5)


def test_weights_stand_for_rows_that_were_never_counted():
    X, y = make_data(40, 3, 2)
    heavy = of("class", X, y, weights=np.full(40, 10.0))
    given = gda.Moments.from_arrays(heavy.counts, heavy.means, heavy.scatter)
    for whole in heavy, given:
        left = whole - of("class", np.tile(X, (3, 1)), np.tile(y, 3))
        assert_allclose(left.scatter, 0.7 * heavy.scatter)


def test_a_wide_window_keeps_only_its_own_rows():
    X, y = factor_data(400, 200, 2)
    window = of("pooled", X, y, slice(40))
    for start in range(0, 360, 8):
        window.update(X[start + 40 : start + 48], y[start + 40 : start + 48])
        window -= of("pooled", X, y, slice(start, start + 8))
    assert window.statistics().scatter.nbytes == 38 * 200 * 8
    assert_same(window, of("pooled", X, y, slice(360, None)), X[:9])


def test_rows_with_gaps(scatter):
    X, y = make_data(200, 4, 2)
    gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    whole, part, rest = (
        of(scatter, gappy, y, rows, missing="marginalize")
        for rows in (slice(None), slice(70), slice(70, None))
    )
    left = whole - part
    assert left.n_skipped == rest.n_skipped
    assert_allclose(left.counts, rest.counts)
    assert_allclose(left.means, rest.means)
    assert_allclose((left + part).scatter, whole.scatter)


@pytest.mark.parametrize("size", [1e5, 3e6])
def test_a_wild_row_that_goes_would_leave_too_few_digits(scatter, table, size):
    X, y = table
    X[0, 2] = size * 10
    with pytest.raises(ValueError, match="too few digits of column 2"):
        of(scatter, X, y) - of(scatter, X, y, slice(1))


def test_digits_that_are_lost_a_few_at_a_time_are_counted(scatter):
    X, y = make_data(1000, 2, 2)
    X *= np.geomspace(1e6, 1, 1000)[:, None]
    window = of(scatter, X, y)
    with pytest.raises(ValueError, match="too few digits"):  # noqa: PT012
        for start in range(0, 950, 50):
            window = pickle.loads(
                pickle.dumps(window - of(scatter, X, y, slice(start, start + 50)))
            )
    assert start > 400


def test_a_weight_that_goes_may_be_too_heavy(scatter):
    X, y = make_data(40, 2, 2)
    weights = np.r_[1e12, np.ones(39)]
    with pytest.raises(ValueError, match="too few digits of the weight"):
        of(scatter, X, y, weights=weights) - of(scatter, X, y, slice(1), weights)


def test_rows_that_were_never_there_are_refused(scatter, table):
    X, y = table
    whole = of(scatter, X, y)
    others = [
        of(scatter, X, y + 1, slice(6)),
        of(scatter, np.r_[X, X], np.r_[y, y]),
        of(scatter, 20 * X, y, slice(6)),
        of(scatter, X + 1e-3, y, y == 0),
    ]
    for other in others:
        with pytest.raises(ValueError, match="not part of the others"):
            whole - other
    with pytest.raises(ValueError, match="not part of the others"):
        gda.Moments(scatter) - whole


@pytest.mark.parametrize("scatter", ["class", "pooled"])
def test_rows_that_break_a_correlation_are_refused(scatter, table):
    X, y = table
    X[:, 1] = X[:, 0]
    other = X[:3].copy()
    other[:, 1] += 0.1
    with pytest.raises(ValueError, match="no possible covariance"):
        of(scatter, X, y) - of(scatter, other, y[:3])


def test_moments_that_do_not_go_together():
    X, y = make_data(30, 3, 2)
    whole = of("class", X, y)
    for other, cause in [
        (of("pooled", X, y), "same scatter"),
        (of("class", X, y, half_life=9), "half_life"),
        (of("class", X[:, :2], y), "2 features"),
    ]:
        with pytest.raises(ValueError, match=cause):
            whole - other
    with pytest.raises(TypeError):
        whole - 1


@pytest.mark.parametrize("columns", [[3, 0], slice(1, None), [-1]])
def test_select(scatter, table, columns):
    X, y = table
    assert_same(
        of(scatter, X, y).select(columns), of(scatter, X[:, columns], y), X[:, columns] + 0.5
    )


def test_select_by_name_and_by_mask_and_train_on(scatter):
    X, y = make_data(60, 3, 2)
    X[0, 2] = np.nan if scatter == "diagonal" else 0
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    whole = gda.Moments(scatter, missing="marginalize", half_life=30).update(frame[:40], y[:40])
    expected = gda.Moments(scatter, missing="marginalize", half_life=30).update(
        frame[["a", "c"]], y
    )
    for columns in ["a", "c"], np.array([True, False, True]), frame.columns[::2], ["a", 2]:
        chosen = whole.select(columns).update(frame[["a", "c"]][40:], y[40:])
        assert chosen.feature_names == ("a", "c")
        assert_allclose(chosen.scatter, expected.scatter)
    assert whole.n_rows == 40


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        (["x"], "no column 'x'"),
        ([3], "0 to 2"),
        ([], "one or more"),
        ([0, 0], "each once"),
        ([True], "needs 3"),
    ],
)
def test_columns_that_cannot_be_selected(columns, cause):
    with pytest.raises(ValueError, match=cause):
        of("class", *make_data(9, 3, 2)).select(columns)
