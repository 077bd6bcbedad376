"""A forked child can fit and score, whatever its parent's other threads were doing."""

import contextlib
import multiprocessing
import os
import pkgutil
import threading

import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gda
from conftest import LONG
from reference import make_data

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]

FORKS = 300 if LONG else 8


def in_child(check):
    child = multiprocessing.get_context("fork").Process(target=check)
    child.start()
    child.join(30)
    status = child.exitcode
    child.kill()
    assert status == 0, "the child hangs" if status is None else "the child failed"


@contextlib.contextmanager
def meanwhile(work):
    """Repeats `work` on another thread."""
    stop = threading.Event()

    def repeat():
        while not stop.is_set():
            work()

    work()  # Python's own import locks do not survive a fork
    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(30)
    assert not thread.is_alive()


def test_after_threaded_work(estimator):
    X, y = make_data(50_000, 20, 4)
    expected = estimator(n_threads=4).fit(X, y).predict_proba(X)

    def check():
        assert_array_equal(estimator(n_threads=4).fit(X, y).predict_proba(X), expected)

    def check_and_fork_again():
        check()
        in_child(check)

    in_child(check_and_fork_again)
    check()


def test_while_another_thread_has_the_workers():
    X, y = make_data(100_000, 20, 4)
    clf = gda.QDA(n_threads=3).fit(X, y)
    expected = clf.predict(X)
    with meanwhile(lambda: clf.predict(X)):
        for _ in range(FORKS):
            in_child(lambda: assert_array_equal(clf.predict(X), expected))


def test_while_another_thread_merges_a_chunk():
    X, y = make_data(200, 200, 100)
    moments = gda.Moments().update(X, y)
    counts, scatter = moments.counts, moments.scatter

    def check():
        repeats = moments.n_rows // len(X)
        assert_array_equal(moments.counts, repeats * counts)
        assert_allclose(moments.scatter[:, 0], repeats * scatter[:, 0], atol=1e-6)

    with meanwhile(lambda: moments.update(X, y)):
        for _ in range(FORKS):
            in_child(check)


@pytest.mark.parametrize("stage", ["fitting.training.fit_model", "model.model.scorer_of"])
def test_while_another_thread_makes_the_model(stage, monkeypatch):
    X, y = make_data(500, 5, 3)
    expected = gda.QDA().fit(X, y).predict(X)
    clf = gda.QDA().partial_fit(X, y)
    original, parent = pkgutil.resolve_name(f"gda.{stage}"), os.getpid()
    inside, forked = threading.Event(), threading.Event()

    def paused(*arguments, **options):
        if os.getpid() == parent:
            inside.set()
            forked.wait()
        return original(*arguments, **options)

    monkeypatch.setattr(f"gda.{stage}", paused)
    threading.Thread(target=clf.predict, args=[X], daemon=True).start()
    try:
        assert inside.wait(30)
        in_child(lambda: assert_array_equal(clf.predict(X), expected))
    finally:
        forked.set()
