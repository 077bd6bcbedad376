"""Ctrl-C is heard soon in any long call, and leaves the estimator as it was."""

import contextlib
import itertools
import pickle
import signal
import sys
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gda
from conftest import LONG
from reference import make_data

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="needs interval timers"),
    pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning"),
]


@contextlib.contextmanager
def on_each_chance(handler):
    """Python runs `handler` wherever it could also raise KeyboardInterrupt."""
    before = signal.signal(signal.SIGALRM, lambda *_: handler())
    signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def interrupt(call, chance=3):
    chances = itertools.count(1)

    def handler():
        if next(chances) == chance:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), on_each_chance(handler):
        call()


def repeated(n, p, n_classes=3):
    """Many different rows in little memory: each starts one number after the last."""
    numbers = np.random.default_rng(0).standard_normal(n + p)
    labels = np.resize(np.arange(n_classes, dtype=np.int16), n)
    return np.lib.stride_tricks.sliding_window_view(numbers, p)[:n], labels


@pytest.mark.parametrize("method", ["fit", "partial_fit", "predict"])
def test_an_interrupted_call_changes_nothing(estimator, method):
    X, y = make_data(1000, 200, 3)
    clf = estimator().fit(X, y)
    before, expected = pickle.dumps(clf), clf.predict_proba(X)
    rows, labels = np.broadcast_to(X[0], (50_000_000, 200)), np.broadcast_to(y[0], 50_000_000)
    interrupt(
        lambda: clf.predict(rows) if method == "predict" else getattr(clf, method)(rows, labels)
    )
    assert pickle.dumps(clf) == before
    assert_array_equal(clf.predict_proba(X), expected)


def test_an_interrupt_at_any_function_leaves_a_chunk_wholly_in_or_out(estimator):
    X, y = make_data(200, 4, 3)
    outcomes = [estimator().fit(X, y) for _ in range(2)]
    outcomes[1].partial_fit(X, y + 1)
    expected = [clf.predict_proba(X).tobytes() for clf in outcomes]
    found = []
    for moment in itertools.count():
        clf, events = estimator().fit(X, y), itertools.count()

        def trace(frame, event, argument, moment=moment, events=events):
            if event in ("call", "c_return") and next(events) == moment:
                raise KeyboardInterrupt

        with contextlib.suppress(KeyboardInterrupt):
            sys.setprofile(trace)
            clf.partial_fit(X, y + 1).predict(X)
            sys.setprofile(None)
            break
        found.append(expected.index(clf.predict_proba(X).tobytes()))
    assert found == sorted(found)
    assert set(found) == {0, 1}


def test_a_stack_of_factorisations_is_stopped_midway():
    covariances = np.broadcast_to(np.eye(400), (150, 400, 400)).copy()
    heard = []
    with on_each_chance(lambda: heard.append(sys._getframe(2).f_code.co_name)):
        gda.Model.from_parameters(np.zeros((150, 400)), covariances)
    assert heard.count("whiten") > 1


def fit(clf, n, p, n_classes=3):
    X, y = repeated(n, p, n_classes)
    return lambda: clf.fit(X, y).predict(X[:1000])


def score(clf, method, n, p, n_classes):
    clf.fit(*repeated(3 * p * n_classes, p, n_classes))
    X = repeated(n, p)[0]
    return lambda: getattr(clf, method)(X)


LONG_CALLS = {
    "many rows": lambda: fit(gda.QDA(), 4_000_000, 300),
    "many classes": lambda: fit(gda.QDA(shrinkage=0.1), 50_000, 500, 500),
    # One factorisation is never interrupted, and at this width takes less than a second.
    "wide": lambda: fit(gda.LDA(), 90_000, 3000),
    "logistic": lambda: fit(gda.LogisticRegression(), 1_000_000, 200, 10),
    "predict": lambda: score(gda.QDA(), "predict", 500_000, 400, 10),
    "densities": lambda: score(gda.LDA(), "score_samples", 100_000, 2500, 2),
}


@pytest.mark.skipif(not LONG, reason="runs in make test-long")
@pytest.mark.parametrize("name", LONG_CALLS)
def test_no_call_is_deaf_for_a_second(name, record_property):
    call = LONG_CALLS[name]()
    # This thread's processor time, which other work on the machine does not stretch.
    heard = [time.thread_time()]
    with on_each_chance(lambda: heard.append(time.thread_time())):
        call()
    longest = np.diff([*heard, time.thread_time()]).max()
    record_property("deaf", f"{longest:.2f} s of {heard[-1] - heard[0]:.1f}")
    assert longest < 1
