"""Scatter from integer and float32 products, and on every way of sharing it among threads."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gda
from gda import _core
from gda.moments import products, summing
from reference import Reference, make_data

pytestmark = pytest.mark.usefixtures("many_cores")


@pytest.fixture
def eager(monkeypatch, kernel):
    """Takes the quicker products however few the rows, and lists those of each pass."""
    if kernel == "blas":
        pytest.skip("BLAS sums in float64")
    passes, summed = [], summing._summed
    monkeypatch.setattr(products, "_LEAST_PRODUCTS", 0)
    monkeypatch.setattr(products, "_repays_checks", lambda *_: True)
    monkeypatch.setattr(summing, "_summed", lambda *a: passes.append(a[3]) or summed(*a))
    return passes


def assert_moments(moments, X, y, tolerance, weights=None):
    reference = Reference("QDA", X, y, weights, pooling=1)
    expected = reference.scatter if moments.kind == "class" else reference.scatter.sum(axis=0)
    assert_allclose(moments.counts, reference.counts, rtol=1e-12)
    assert_allclose(moments.means, reference.means, rtol=0, atol=tolerance * np.abs(X).max())
    assert_allclose(moments.scatter, expected, rtol=0, atol=tolerance * expected.max())


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "?"])
@pytest.mark.parametrize(("p", "K"), [(6, 3), (17, 2), (49, 40), (201, 3)])
def test_integers(eager, dtype, p, K):
    X, y = make_data(2001, p, K)
    size = 1500 if dtype[-1] == "2" else 60
    if dtype == "?":
        X = X > 0
    else:
        limits = np.iinfo(dtype)
        X = (size * X + (limits.min + limits.max) / 2).clip(limits.min, limits.max).astype(dtype)
    X[:, 1], X[:, 2] = X.max(), y % 2
    for kind, rows, n_threads in [("class", X, 1), ("pooled", X.T.copy().T, 3), ("class", X, 9)]:
        moments = gda.Moments(kind, n_threads=n_threads).update(rows, y)
        assert_moments(moments, X * 1.0, y, 1e-13)
        assert not moments.scatter[..., 1:3].any()
    assert eager == ["integers"] * 3


@pytest.mark.parametrize("far", [16_000, 17_000, 32_767])
@pytest.mark.parametrize("p", [9, 200])
def test_integers_that_would_overflow(eager, far, p):
    rng = np.random.default_rng(0)
    X, y = rng.integers(-5, 5, (3000, p), np.int16), np.arange(3000) % 2
    X[1500:] = far * rng.choice([-1, 1], (1500, 1))
    assert_moments(gda.Moments(n_threads=3).update(X, y), X * 1.0, y, 1e-13)
    assert eager == ["integers"] + [None] * (far > 16_384)


def test_integers_in_many_blocks(eager, monkeypatch):
    monkeypatch.setattr(summing, "_BLOCK_ROWS", 700)
    X, y = make_data(3000, 20, 5)
    X, y = (300 * X[y.argsort()]).astype(np.int16), np.sort(y)
    assert_moments(gda.Moments().update(X, y), X * 1.0, y, 1e-13)


@pytest.mark.parametrize(("dtype", "p"), [("i2", 20), ("i2", 200), ("f8", 200), ("f8", 1030)])
def test_labels_that_differ_only_in_their_bytes(dtype, p):
    X, y = make_data(60_000 if p == 20 else 1500, p, 3)
    X, labels = (300 * X).astype(dtype), np.array([0.0, 1.0, -0.0])[y]
    assert_moments(gda.Moments("pooled", n_threads=3).update(X, labels), X * 1.0, labels, 1e-13)


def tailed(name, n, p):
    X, y = make_data(n, p, 3, spread=2)
    spikes = np.sqrt(5 / np.random.default_rng(0).chisquare(5, (n, 1)))
    shapes = {
        "plain": X,
        "far": X + 1000,
        "binary": (X.mean(axis=0) < X) * 0.37 + 0.11,
        "heavy": X * spikes,
    }
    shapes["any units"] = X * np.r_[1e-33, 1e30, 4e-9, np.ones(p - 3)]
    return shapes[name].astype(np.float32), y


@pytest.mark.parametrize("name", ["plain", "far", "any units", "binary", "heavy"])
@pytest.mark.parametrize(("p", "order", "n_threads"), [(7, "C", 1), (50, "F", 2), (197, "C", 7)])
@pytest.mark.parametrize("estimator", [gda.LDA, gda.QDA])
def test_float32_keeps_probabilities(eager, estimator, name, p, order, n_threads):
    X, y = tailed(name, 9000, p)
    rows, exact = np.array(X[:8000], order=order), X.astype(np.float64)
    clf = estimator(shrinkage=0, n_threads=n_threads).fit(rows, y[:8000])
    plain = exact / exact.std(axis=0)
    expected = Reference(estimator.__name__, plain[:8000], y[:8000]).predict_proba(plain[8000:])
    assert_allclose(clf.predict_proba(exact[8000:]), expected, rtol=0, atol=1e-5)
    assert clf.moments_.is_rounded or name in ("binary", "heavy")


def spoilt(name, X, y):
    rng, late = np.random.default_rng(1), slice(len(X) // 2, None)
    if name == "derived":
        X[:, 0] = X[:, 1] + X[:, 2]
    elif name == "thin":
        X[:, 0] = X[:, 1] + 1e-3 * rng.normal(size=len(X))
    elif name == "derived in one class":
        X[y == 1, 0] = X[y == 1, 1]
    elif name == "rare":
        X[:, 0] = 0
        for k, count in enumerate([7, 2, 1]):
            X[np.flatnonzero(y == k)[-count:], 0] = 0.3
    elif name == "wild row":
        X[-1] = 3e3
    else:
        X[:, 0] = 0
        X[late, 0] = 1e-25 * rng.normal(size=len(X[late]))
    return X


@pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")
@pytest.mark.parametrize(
    "name",
    ["derived", "thin", "derived in one class", "rare", "wild row", "tiny later"],
)
def test_rows_that_need_float64_get_it(eager, name):
    X, y = tailed("plain", 6000, 12)
    X = spoilt(name, X, y)
    clf, exact = gda.QDA().fit(X, y), X.astype(np.float64)
    assert not clf.moments_.is_rounded
    expected = gda.QDA().fit(exact, y).predict_proba(exact)
    assert_allclose(clf.predict_proba(exact), expected, rtol=0, atol=1e-8)  # 10 ε κ


@pytest.mark.parametrize("wild", [300, 3000, 9999, 2e4])
def test_one_wild_row_among_very_many(wild):
    rng, y = np.random.default_rng(0), np.arange(1_000_000) % 2
    X = rng.standard_normal((len(y), 12), np.float32) + np.float32(0.6) * y[:, None].astype("f4")
    X[500_000], exact = wild, X[:20_000].astype(np.float64)
    expected = gda.LDA(shrinkage=0).fit(X.astype(np.float64), y).predict_proba(exact)
    clf = gda.LDA(shrinkage=0).fit(X, y)
    assert_allclose(clf.predict_proba(exact), expected, rtol=0, atol=1e-5)
    assert not clf.moments_.is_rounded or wild < 1000


@pytest.mark.parametrize("kind", ["class", "pooled"])
@pytest.mark.parametrize("n_odd", [2, 6])
def test_integers_whose_first_rows_are_unlike_the_rest(kind, n_odd):
    X, y = (
        np.random.default_rng(0).integers(9, size=(600_000, 8), dtype="u1"),
        np.arange(600_000) % 2,
    )
    X[:, :2] = 0
    X[:n_odd, :2] = 85, 255
    scatter = gda.Moments(kind).update(X, y).scatter.reshape(-1, 8, 8)[0]
    variance = 85**2 * n_odd / 2 * (1 - n_odd / 600_000) * (1 + (kind == "pooled"))
    assert_allclose(scatter[:2, :2], variance * np.outer([1, 3], [1, 3]), rtol=1e-13)


def test_a_constant_column_and_a_gap_in_float32(eager):
    X, y = tailed("plain", 6000, 12)
    X[:, 3] = 0.1
    moments = gda.LDA().partial_fit(X, y).moments_
    assert moments.is_rounded
    assert not moments.scatter[3].any()
    assert_array_equal(moments.means[:, 3], np.float32(0.1))
    X[-2, 5] = np.nan
    with pytest.raises(ValueError, match="row 5998, column 5"):
        gda.LDA().fit(X, y)


def test_rounded_moments_still_serve_what_checks_them(eager):
    X, y = tailed("plain", 6000, 12)
    clf, exact = gda.LDA().fit(X, y), X.astype(np.float64)
    moments = pickle.loads(pickle.dumps(clf.moments_))
    assert moments.is_rounded
    assert not gda.Moments().update(X, y).is_rounded
    expected = gda.LDA().fit(exact, y).loo_predict_proba(exact, y)
    assert_allclose(clf.loo_predict_proba(X, y), expected, rtol=0, atol=1e-5)
    rest = moments - gda.Moments("pooled").update(X[:3000], y[:3000])
    assert_moments(rest, exact[3000:], y[3000:], 1e-6)
    assert not len((moments - gda.Moments("pooled").update(X, y)).classes)
    with pytest.raises(ValueError, match="too few digits"):
        moments - gda.Moments("pooled").update(X[10:], y[10:])


@pytest.mark.parametrize("kind", ["class", "pooled"])
@pytest.mark.parametrize(("n", "p", "K"), [(1100, 193, 3), (900, 250, 2), (9000, 30, 3000)])
def test_many_threads_with_weights_and_gaps(kernel, kind, n, p, K):
    X, y = make_data(n, p, K)
    weights, is_whole = np.random.default_rng(0).exponential(size=n), np.arange(n) % 501 > 0
    rows = np.where(is_whole[:, None] | (np.arange(p) != p - 2), X, np.nan)
    for order, n_threads in [("C", 5), ("F", 64)]:
        moments = gda.Moments(kind, missing="marginalize", n_threads=n_threads)
        moments.update(np.array(rows, order=order), y, weights)
        assert moments.n_skipped == n - is_whole.sum()
        assert_moments(moments, X[is_whole], y[is_whole], 1e-13, weights[is_whole])


def test_a_bad_weight_among_wide_rows():
    X, y = make_data(900, 200, 2)
    with pytest.raises(ValueError, match="row 899"):
        gda.Moments(n_threads=8).update(X, y, np.r_[np.ones(899), -1])


def test_the_probe_finds_the_variance_inflation(kernel):
    X, y = make_data(2000, 60, 1)
    X[:, 1] = X[:, 0] + 0.1 * X[:, 1]
    sums = _core.Sums("pooled", 60, 1)
    sums.accumulate(X, _core.Codes(y, 1), [0], None, False, "float64", 1)
    v = np.linalg.inv(r := np.corrcoef(X.T)).diagonal()
    ratios = sums.inflations(1)[0] / [v.sum(), v.max(), v @ r**2 @ v]
    assert_allclose(np.log2(ratios) / [1, 1, 2], 0, atol=1.5)
