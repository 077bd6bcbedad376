"""Threads that share a model or an estimator."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gda
from conftest import LONG
from reference import make_data

N_THREADS = 8
ROUNDS = 200 if LONG else 4


@pytest.fixture(autouse=True)
def _switch_often(many_cores):
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def together(work, count=N_THREADS):
    """The results of `work(i)` on threads that start at the same moment."""
    barrier = threading.Barrier(count)

    def run(i):
        barrier.wait()
        return work(i)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_many_threads_make_the_first_call(estimator, dtype):
    X, y = make_data(5000, 20, 5)
    rows = X.astype(dtype)
    rows[::97, 3] = np.nan
    methods = ["predict", "predict_proba", "mahalanobis", "typicality"]

    def untouched():  # nothing is factored or packed yet
        return estimator(missing="marginalize", n_threads=3).partial_fit(X, y)

    expected = [getattr(untouched(), method)(rows) for method in methods]
    for _ in range(ROUNDS):
        clf = untouched()
        results = together(lambda i, clf=clf: getattr(clf, methods[i % 4])(rows))
        for i, result in enumerate(results):
            assert_array_equal(result, expected[i % 4])


def test_scorers_see_a_whole_number_of_chunks(estimator):
    X, y = make_data(400 * 10 * ROUNDS, 12, 4)
    y[len(y) // 2 :] += 1  # a class arrives midway
    chunks = list(zip(np.split(X, 10 * ROUNDS), np.split(y, 10 * ROUNDS), strict=True))
    rows, alone = X[:600], estimator()
    models = {alone.partial_fit(*chunk).predict_proba(rows).tobytes() for chunk in chunks}
    clf, trained, scored = estimator().partial_fit(*chunks[0]), threading.Event(), threading.Event()

    def train():
        for chunk in chunks[1:]:
            scored.clear()
            clf.partial_fit(*chunk)
            assert scored.wait(60)

    def work(i):
        seen = set()
        try:
            if i == 0:
                train()
            while i > 0 and not trained.is_set():
                seen.add(clf.predict_proba(rows).tobytes())
                scored.set()
        finally:
            trained.set()
        return seen

    seen = set().union(*together(work, 4))
    assert len(seen) > 2
    assert seen <= models
    assert_array_equal(clf.predict_proba(rows), alone.predict_proba(rows))


def test_threads_that_add_rows_lose_none(estimator):
    X, y = make_data(N_THREADS * 500, 10, 5)
    chunks = list(zip(np.split(X, N_THREADS), np.split(y, N_THREADS), strict=True))
    expected = estimator().fit(X, y).predict_proba(X)
    for _ in range(ROUNDS):
        clf = estimator()
        together(lambda i, clf=clf: clf.partial_fit(*chunks[i]))
        assert clf.moments_.n_rows == len(X)
        assert_allclose(clf.predict_proba(X), expected, rtol=0, atol=1e-10)


def test_fits_that_compete_for_the_workers_give_the_same_bits(estimator):
    X, y = make_data(40_000, 33, 6)

    def fit(_):
        return estimator(n_threads=4).fit(X, y).predict_proba(X[:3000])

    expected = fit(0)
    for _ in range(ROUNDS // 4):
        for result in together(fit):
            assert_array_equal(result, expected)


def test_a_background_keeps_the_chunks_of_every_thread():
    X, _ = make_data(20_000, 12, 2)
    background = gda.Background()
    n_calls = len(together(lambda _: background.partial_fit(X)))
    assert background.model_.moments.n_rows == n_calls * len(X)
