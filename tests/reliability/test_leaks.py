"""Calls leave nothing behind: no Python object, no reference and no memory of the core's."""

import contextlib
import gc
import pickle
import sys

import numpy as np
import psutil
import pytest

import gda
from conftest import LONG
from reference import make_data

X, Y = make_data(400, 8, 3)
NARROW, COLUMNS, NAMES = (
    X.astype(np.float32),
    np.asfortranarray(X),
    np.array(list("abc"), object)[Y],
)
BAD = np.where(X > 2, np.nan, X)[:50]
OUT = np.empty((len(X), 3))
QDA, NAMED, STREAM = gda.QDA().fit(X, Y), gda.LDA().fit(X, NAMES), gda.QDA()


def refused():
    for call in (QDA.predict, lambda rows: STREAM.partial_fit(rows, Y[:50])):
        with contextlib.suppress(ValueError):
            call(BAD)
            raise AssertionError("a NaN was accepted")


# With how many times fewer calls each gets, for being slow.
CALLS = {
    "one row": (lambda: QDA.predict(X[:1]), 1),
    "float32": (lambda: QDA.predict_proba(NARROW), 1),
    "columns": (lambda: QDA.predict_proba(COLUMNS, out=OUT), 1),
    "object labels": (lambda: NAMED.predict_top_k(X[:9], 2), 1),
    "partial_fit": (lambda: STREAM.partial_fit(X[:20], Y[:20]), 1),
    "refused": (refused, 10),
    "fit": (lambda: gda.QDA().fit(X, NAMES).predict_proba(NARROW), 20),
    "pickle": (lambda: pickle.loads(pickle.dumps(QDA)), 20),
}


def usage_after(call, count):
    for _ in range(count):
        call()
    gc.collect()
    # Not float64, a reference to which numpy.ones itself leaks.
    watched = (X, Y, NARROW, COLUMNS, OUT, Y.dtype, NARROW.dtype)
    references = sum(map(sys.getrefcount, watched))
    return np.array([sys.getallocatedblocks(), references, psutil.Process().memory_info().rss])


@pytest.mark.parametrize("name", CALLS)
def test_no_leak(name, record_property):
    call, slowness = CALLS[name]
    count = (1_000_000 if LONG else 8000) // slowness
    before = usage_after(call, 2000 // slowness)
    # A leak grows in every stretch of calls, where an allocator's arena grows once.
    growth = np.diff([before, usage_after(call, count), usage_after(call, count)], axis=0)
    objects, references, resident = growth.min(axis=0)
    record_property("growth", f"{objects} objects, {references} references, {resident} bytes")
    # Python's own free lists and caches may still be filling.
    assert objects < min(count // 2, 1000)
    assert references < 20
    assert resident < 1 << 20
