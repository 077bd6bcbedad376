"""Counts and offsets past 2**31, and fits that memory could not hold."""

import mmap
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gda
from conftest import LONG
from gda._base import machine
from memory import peak_bytes
from reference import Reference, make_data

long = pytest.mark.skipif(not LONG, reason="runs in make test-long")


def untouched_zeros(shape):
    """Bytes that take no memory until they are written."""
    memory = mmap.mmap(-1, int(np.prod(shape)), mmap.MAP_PRIVATE)
    return np.frombuffer(memory, np.uint8).reshape(shape)


@pytest.mark.skipif(sys.platform == "win32", reason="needs private mappings")
@pytest.mark.parametrize("order", "CF")
def test_values_more_than_2_to_the_32_bytes_apart(kernel, order):
    X, y = make_data(300, 5, 3)
    X = np.abs(9 * X + 50).astype(np.uint8)
    stored = X if order == "C" else X.T
    spread = untouched_zeros((len(stored), 2**32 // (len(stored) - 1) + 1))[:, : stored.shape[1]]
    spread[:] = stored
    rows = spread if order == "C" else spread.T
    expected = Reference("QDA", X, y).predict_proba(X)
    assert_allclose(gda.QDA().fit(rows, y).predict_proba(rows), expected, rtol=0, atol=1e-10)


def test_merged_streams_of_more_than_2_to_the_32_rows(tmp_path):
    X, y = make_data(1000, 3, 2)
    moments = gda.Moments().update(X, y)
    for _ in range(23):
        moments += moments
    moments.save(tmp_path / "moments.gda")
    clf = gda.QDA(ddof=0).fit_moments(gda.load(tmp_path / "moments.gda")).partial_fit(X, y)
    assert clf.moments_.n_rows == 1000 * (2**23 + 1)
    assert clf.moments_.counts.tolist() == [500 * (2**23 + 1)] * 2
    assert_allclose(clf.predict_proba(X), Reference("QDA", X, y, ddof=0).predict_proba(X))


@long
@pytest.mark.parametrize(("p", "order"), [(1, "C"), (33, "C"), (33, "F")])
def test_an_array_of_more_than_2_to_the_31_elements(p, order):
    X, y = make_data(1001, p, 3)
    X, y = np.abs(9 * X + 50).astype(np.uint8), y.astype(np.uint8)
    repeats = 2**31 // X.size + 1
    rows = np.tile(X, (repeats, 1)) if order == "C" else np.tile(X.T.copy(), repeats).T
    reference = Reference("QDA", X, y, ddof=0)
    clf = gda.QDA(ddof=0).fit(rows, np.tile(y, repeats))
    assert_array_equal(clf.moments_.counts, repeats * reference.counts)
    assert_allclose(clf.predict_proba(X), reference.predict_proba(X), rtol=0, atol=1e-10)
    labels = clf.predict(rows).reshape(repeats, -1)
    assert_array_equal(labels.min(axis=0), reference.predict(X))
    assert_array_equal(labels.max(axis=0), reference.predict(X))


@long
def test_a_result_of_more_than_2_to_the_31_elements():
    X, y = make_data(1001, 2, 100)
    X, clf = X.astype(np.float32), gda.LDA().fit(X, y)
    repeats = 2**31 // 100_100 + 1
    proba = clf.predict_proba(np.tile(X, (repeats, 1))).reshape(repeats, 1001, 100)
    for extreme in (proba.min(axis=0), proba.max(axis=0)):
        assert_allclose(extreme, Reference("LDA", X, y).predict_proba(X), rtol=0, atol=1e-4)


@long
def test_a_stream_of_more_than_2_to_the_32_rows(estimator):
    X, y = make_data(2**20, 2, 2)
    clf = estimator(ddof=0)
    for _ in range(2**12 + 1):
        clf.partial_fit(X, y)
    assert clf.moments_.counts.tolist() == [2**31 + 2**19] * 2
    expected = Reference(estimator.__name__, X, y, ddof=0).predict_proba(X[:1000])
    assert_allclose(clf.predict_proba(X[:1000]), expected, rtol=0, atol=1e-10)


@pytest.fixture
def _refused_early(monkeypatch):
    """On a machine of 16 GB, and before much has been allocated."""
    monkeypatch.setattr(machine, "memory_limit", lambda: 16e9)
    with peak_bytes(below=200e6):
        yield


WIDE = np.random.default_rng(0).standard_normal((10, 400_000), np.float32), np.arange(10) % 2


@pytest.mark.usefixtures("_refused_early")
@pytest.mark.parametrize(
    ("name", "way_out"),
    [("QDA", "LDA.*NaiveBayes"), ("RDACV", "LDA.*NaiveBayes"), ("LDA", "NaiveBayes")],
)
def test_too_many_features(name, way_out):
    clf = getattr(gda, name)()
    for method in {"fit", "partial_fit"} & set(dir(clf)):
        with pytest.raises(ValueError, match=rf"400,000 features needs [\d,.]+ GB.*{way_out}"):
            getattr(clf, method)(
                np.broadcast_to(WIDE[0][0], (800_000, 400_000)), np.arange(800_000) % 2
            )
    assert not hasattr(clf, "classes_")


@pytest.mark.usefixtures("_refused_early")
def test_an_id_column_as_the_label():
    X, y = make_data(1000, 100, 3)
    clf = gda.QDA(shrinkage=0).fit(X, y)
    before = clf.predict_proba(X)
    for method in (clf.fit, clf.partial_fit):
        with pytest.raises(ValueError, match=r"needs [\d,.]+ GB.*LDA.*NaiveBayes.*id column"):
            method(np.broadcast_to(X[0], (100_000, 100)), np.arange(100_000))
    assert_array_equal(clf.predict_proba(X), before)


def test_a_fit_that_turns_out_singular_is_refused_before_it_needs_more(monkeypatch):
    X, y = make_data(4100, 200, 2)
    monkeypatch.setattr(machine, "memory_limit", lambda: 4 * 8 * 200**2)
    gda.LDA().fit(X, y)
    with pytest.raises(ValueError, match=r"rank of 200 features needs.*NaiveBayes"):
        gda.LDA().fit(X[:250], y[:250])


def test_the_way_out_of_too_many_features_works():
    assert_array_equal(gda.NaiveBayes(shrinkage="auto").fit(*WIDE).predict(WIDE[0]), WIDE[1])
