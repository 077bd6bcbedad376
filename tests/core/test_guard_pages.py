"""No kernel reads or writes a byte outside the caller's arrays: here that would crash."""

import ctypes
import mmap
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gda
from conftest import LONG
from gda.moments import products
from gda.scoring import scorer
from reference import make_data

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect"),
    pytest.mark.usefixtures("kernel"),
]

WIDTHS = [*range(1, 35), 49, 67, 131] if LONG else [1, 2, 3, 5, 17, 67]
ROW_COUNTS = [*range(1, 35), 47, 48, 49, 97, 1009, 2500] if LONG else [1, 16, 49, 1009]
TYPES = ["f8", "f4", "f2", "i8", "u8", "i4", "u4", "i2", "u2", "i1", "u1", "?"]
ENDINGS = ["predict", "predict_proba", "predict_log_proba", "decision_function"]
ENDINGS += ["mahalanobis", "log_likelihood", "score_samples"]


@pytest.fixture(params=["start", "end"])
def fence(request):
    """Copies an array so that one side of it touches a page that allows no access."""
    page, libc = mmap.PAGESIZE, ctypes.CDLL(None)

    def copy(values):
        size = -(-values.nbytes // page) * page
        memory = np.frombuffer(mmap.mmap(-1, size + 2 * page), np.uint8)
        for guard in (memory[:page], memory[-page:]):
            assert libc.mprotect(ctypes.c_void_p(guard.ctypes.data), ctypes.c_size_t(page), 0) == 0
        offset = page if request.param == "start" else page + size - values.nbytes
        fenced = np.ndarray(values.shape, values.dtype, memory, offset)
        fenced[...] = values
        return fenced

    return copy


def layouts(X, fence):
    """X in every way that the core reads in place, always with a value next to the guard."""
    yield fence(X)
    yield fence(X.T).T
    yield fence(X[::-1])[::-1]
    yield fence(X[:, ::-1])[:, ::-1]
    yield fence(X.repeat(2, axis=0)[:-1])[::2]
    yield fence(X.repeat(2, axis=1)[:, :-1])[:, ::2]


def small_numbers(n, p, n_classes, dtype):
    X, y = make_data(n, p, n_classes)
    return (np.median(X, axis=0) < X if dtype == "?" else np.abs(9 * X + 50)).astype(dtype), y


def test_a_guard_allows_no_access(fence, tmp_path):
    fenced = fence(np.zeros(3, np.uint8))
    with open(tmp_path / "bytes", "wb", buffering=0) as file:

        def is_readable(offset):  # a system call reports what would crash the process
            try:
                return file.write((ctypes.c_char * 1).from_address(fenced.ctypes.data + offset))
            except OSError:
                return False

        assert is_readable(0)
        assert is_readable(2)
        assert not (is_readable(-1) and is_readable(3))


@pytest.mark.parametrize("dtype", TYPES)
def test_rows_that_are_scored(fence, dtype):
    for p in WIDTHS:
        X, y = small_numbers(2500, p, 3, dtype)
        model = gda.LDA().fit(X, y).model_
        for n in ROW_COUNTS:
            expected = model.predict_proba(X[:n].astype(np.float64))
            for rows in layouts(X[:n], fence):
                assert np.abs(model.predict_proba(rows) - expected).max() < 1e-4
                assert np.array_equal(model.predict(rows), expected.argmax(axis=1))


@pytest.mark.parametrize("dtype", TYPES)
def test_rows_that_are_fitted(fence, dtype):
    settings = [("class", "error", False), ("pooled", "marginalize", True)]
    settings += [("diagonal", "error", True)]
    for p in WIDTHS:
        X, y = small_numbers(2500, p, 3, dtype)
        for turn, n in enumerate(ROW_COUNTS):
            scatter, missing, weighted = settings[(turn + p) % 3]
            weights = y[:n] + 0.5 if weighted else None
            expected = gda.Moments(scatter).update(X[:n].astype(float), y[:n], weights).scatter
            labels, weights = fence(y[:n]), fence(weights) if weighted else None
            for rows in layouts(X[:n], fence):
                found = gda.Moments(scatter, missing=missing).update(rows, labels, weights).scatter
                assert np.abs(found - expected).max() <= 1e-12 * expected.max()


@pytest.mark.parametrize("dtype", ["f4", "i2", "u1"])
def test_rows_that_take_quicker_products(fence, dtype, monkeypatch):
    monkeypatch.setattr(products, "_LEAST_PRODUCTS", 0)
    monkeypatch.setattr(products, "_repays_checks", lambda *_: True)
    for p in (7, 67):
        X, y = small_numbers(2501, p, 2, dtype)
        expected = gda.LDA().fit(X.astype(float), y).covariance_
        for rows in layouts(X, fence):
            assert_allclose(
                gda.LDA().fit(rows, y).covariance_, expected, atol=1e-6 * expected.max()
            )


@pytest.mark.parametrize("dtype", ["f8", "f4", "u1"])
def test_rows_that_are_screened(fence, dtype, monkeypatch):
    monkeypatch.setattr(
        scorer.Scorer,
        "_has_earned_screen",
        lambda self, n: not self._plan.blas and self._only_labels,
    )
    for estimator, p, n_classes in [(gda.LDA, 67, 90), (gda.QDA, 161, 2)]:
        X, y = small_numbers(1500, p, n_classes, dtype)
        model = estimator(shrinkage=0.1).fit(X, y).model_
        expected = model.predict_proba(X.astype(float)).argmax(axis=1)
        for rows in layouts(X[:209], fence):
            assert_array_equal(model.predict(rows, out=fence(np.zeros(209, int))), expected[:209])


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_results(fence, estimator, dtype):
    for n_classes in [*range(2, 20), 33] if LONG else [2, 3, 5, 17]:
        X, y = make_data(2500, 6, n_classes)
        model = estimator().fit(X, y).model_
        for n in ROW_COUNTS:
            rows = fence(X[:n].astype(dtype))
            for ending in ENDINGS + ["transform"] * (estimator is gda.LDA):
                expected = getattr(model, ending)(rows)
                out = fence(np.zeros_like(expected))
                getattr(model, ending)(rows, out=out)
                assert np.array_equal(out, expected), ending
            assert_array_equal(model.typicality(rows), model.typicality(rows.copy()))
            assert_array_equal(model.predict_top_k(rows, 2)[0][:, 0], model.predict(rows))


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", "f8", "S3", "S7", "S9", "U1", "U5"])
def test_labels(fence, dtype):
    X, y = make_data(1009, 4, 3)
    y = y.astype(dtype)
    expected = gda.LDA(cost=1 - np.eye(3)).fit(X, y)
    for labels in (fence(y), fence(y[::-1])[::-1]):
        assert_allclose(gda.LDA().fit(X, labels).means_, expected.means_)
    out = fence(np.zeros_like(y))
    assert_array_equal(expected.predict(X, out=out), gda.LDA().fit(X, y).predict(X))
