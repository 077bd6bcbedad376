"""Streams that keep part of their last model."""

import io
import math
import pickle
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import gda
from gda import _core
from memory import peak_bytes
from reference import Reference, make_data
from wide import factor_data

pytestmark = pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")


@pytest.fixture
def factored():
    """Lists how many matrices each factorisation is of."""
    counts, whiten = [], _core.whiten

    def counting(matrices, *others):
        counts.append(len(matrices))
        return whiten(matrices, *others)

    with mock.patch.object(_core, "whiten", counting):
        yield counts


def with_covariances_of(name, X, y, n_covariance, n):
    with np.errstate(invalid="ignore"):  # a class of one row
        current, old = (
            Reference(name, X[:n], y[:n]),
            Reference(name, X[:n_covariance], y[:n_covariance]),
        )
    known = dict(zip(old.classes, old.covariances, strict=True))
    mean = old.covariances.mean(axis=0)
    current.covariances = np.array([known.get(label, mean) for label in current.classes])
    return current


@pytest.mark.parametrize("refresh", [1, 7, math.inf])
def test_means_priors_and_classes_follow_and_the_covariance_waits(estimator, refresh):
    X, y = make_data(230, 6, 4)
    y[:205] = np.maximum(y[:205], 1)  # the first class comes late
    y[205:] = np.where(refresh < math.inf, np.maximum(y[205:], 1), y[205:])
    clf, n_covariance = estimator(refresh=refresh, shrinkage=0).fit(X[:200], y[:200]), 200
    for n in range(201, 231):
        clf.partial_fit(X[n - 1 : n], y[n - 1 : n])
        n_covariance = n if n - n_covariance >= refresh else n_covariance
        expected = with_covariances_of(estimator.__name__, X, y, n_covariance, n)
        assert_allclose(clf.predict_proba(X[:2]), expected.predict_proba(X[:2]), atol=1e-12)
        if n % 3 == 0:
            assert_array_equal(clf.classes_, expected.classes)
            assert_allclose(clf.means_, expected.means)
            assert_allclose(clf.mahalanobis(X), expected.mahalanobis(X), atol=1e-12)
            assert_array_equal(clf.predict(X), expected.predict(X))
    assert_allclose(clf.moments_.counts, expected.counts)


@pytest.mark.parametrize(
    "options",
    [{}, {"half_life": 50}, {"priors": "uniform"}, {"rank": 2}, {"missing": "marginalize"}],
)
@pytest.mark.parametrize("p", [12, 140])
def test_a_few_rows_score_as_under_the_whole_model(p, options):
    X, y = factor_data(120, p, 30)
    labels = np.array([f"c{k % 7}{k}" for k in y], dtype=object)
    labels[:40] = labels[y[:40] % 8]
    rows = X[:3] + 0.3
    rows[0, 0] = np.nan if "missing" in options else 0
    clf = gda.LDA(refresh=1000, **options).fit(X[:40], labels[:40])
    assert clf.temperature_ != 1 or p == 12
    for n in range(40, 120, 2):
        clf.partial_fit(X[n : n + 2], labels[n : n + 2])
        logs, top = clf.predict_log_proba(rows), clf.predict_top_k(rows, 3)[0]
        assert_allclose(logs, clf.model_.predict_log_proba(rows), atol=1e-9)
        assert_array_equal(top, clf.model_.predict_top_k(rows, 3)[0])


def test_a_step_neither_factors_nor_copies(factored):
    X, y = make_data(3100, 100, 300)
    clf = gda.LDA(refresh=1000).fit(X[:3000], y[:3000])
    clf.partial_fit(X[3000:3001], y[3000:3001]).predict(X[:1])
    factored.clear()
    for n in range(3001, 3030):
        with peak_bytes(below=8 * 100 * 300):  # the means alone
            clf.partial_fit(X[n : n + 1], y[n : n + 1]).predict(X[:1])
    assert not factored


def test_a_model_that_was_handed_out_stays_as_it_was():
    X, y = make_data(200, 5, 3)
    clf = gda.LDA(refresh=math.inf).fit(X[:100], y[:100]).partial_fit(X[100:110], y[100:110])
    model = clf.model_
    before = model.predict_proba(X)
    clf.partial_fit(X[110:] + 1, y[110:]).predict(X[:1])
    assert_array_equal(model.predict_proba(X), before)
    assert model.moments.n_rows == 110


@pytest.mark.parametrize("p", [5, 130])
@pytest.mark.parametrize("route", ["file", "pickle"])
def test_a_stream_that_is_saved_goes_on_as_if_it_had_not_been(estimator, route, p):
    X, y = factor_data(100, p, 4)
    y[:66] %= 3
    y[50] = 9
    clf = estimator(refresh=30).fit(X[:45], y[:45]).partial_fit(X[45:60], y[45:60])
    twin = pickle.loads(pickle.dumps(clf))
    if route == "file":
        clf.save(file := io.BytesIO())
        twin = estimator.load(io.BytesIO(file.getvalue()))
    for start in range(60, 100, 5):
        for each in clf, twin:
            each.partial_fit(X[start : start + 5], y[start : start + 5])
        assert_allclose(twin.predict_proba(X[:2] + 1), clf.predict_proba(X[:2] + 1), atol=1e-9)
        assert_allclose(twin.typicality(X[:2] + 1), clf.typicality(X[:2] + 1), atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_a_declared_class_that_arrives_scores_as_after_loading(estimator, seed):
    X, y = make_data(300, 8, 3, seed)
    X *= np.random.default_rng(seed).lognormal(size=(3, 8))[y]
    clf = estimator(refresh=1000, shrinkage="auto").partial_fit(X[y < 2], y[y < 2], [0, 1, 2])
    clf.predict(X)
    clf.partial_fit(X[y == 2], y[y == 2])
    assert_allclose(
        clf.predict_proba(X), pickle.loads(pickle.dumps(clf)).predict_proba(X), atol=1e-10
    )


def test_there_is_nothing_to_keep_until_a_class_has_two_rows():
    X, y = make_data(300, 3, 2)
    clf = gda.LDA(refresh=math.inf)
    clf.partial_fit(X[:1], y[:1]).predict(X[:1])
    clf.partial_fit(X[1:], y[1:])
    assert_allclose(clf.predict_proba(X), gda.LDA().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("change", [{"refresh": None}, {"shrinkage": 0.5}])
def test_other_options_take_effect_at_the_next_chunk(change):
    X, y = make_data(300, 3, 2)
    clf = gda.LDA(refresh=math.inf).fit(X[:100], y[:100]).partial_fit(X[100:200], y[100:200])
    clf.predict(X[:1])
    clf.set_params(**change).partial_fit(X[200:], y[200:])
    assert_allclose(clf.predict_proba(X[:2]), clone(clf).fit(X, y).predict_proba(X[:2]))


def test_typicality_allows_for_the_rows_that_the_covariance_has_seen():
    rng, shares = np.random.default_rng(0), []
    for _ in range(60):
        X = rng.normal(size=(1030, 10))
        clf = gda.LDA(refresh=math.inf, shrinkage=0).partial_fit(X[:30], np.zeros(30, int))
        clf.predict(X[:1])
        clf.partial_fit(X[30:530], np.zeros(500, int))
        shares.append(np.mean(clf.typicality(X[530:]) < 0.05))
    assert np.mean(shares) == pytest.approx(0.05, abs=0.015)


def test_bad_rows_and_bad_options_are_named():
    X, y = make_data(100, 4, 2)
    clf = gda.LDA(refresh=50).fit(X[:90], y[:90]).partial_fit(X[90:], y[90:])
    with pytest.raises(ValueError, match="row 0, column 1: X contains NaN"):
        clf.predict([[0, np.nan, 0, 0]])
    for refresh in 0, -1, "often", math.nan:
        with pytest.raises(ValueError, match="refresh must be a number of rows"):
            gda.LDA(refresh=refresh).fit(X, y)


@pytest.mark.parametrize("options", [{}, {"shrinkage": 0.2, "shrinkage_target": "identity"}])
def test_without_refresh_only_the_classes_that_changed_are_factored(options, factored):
    X, y = make_data(170 * 330, 40, 170)
    clf = gda.QDA(**options).fit(X, y).partial_fit(X, y)
    clf.predict(X[:1])
    new = X[:5] + 0.5
    factored.clear()
    found = [clf.partial_fit(new[[i]], y[[i]]).predict_log_proba(X[:2]) for i in range(5)]
    assert factored == [1] * 5
    exact = gda.QDA(**options).fit(np.r_[X, X, new], np.r_[y, y, y[:5]])
    assert_allclose(found[-1], exact.predict_log_proba(X[:2]), atol=1e-10)
    assert_allclose(clf.mahalanobis(X[:2]), exact.mahalanobis(X[:2]))


def test_a_chunk_that_leaves_a_class_in_doubt_refits_every_class(factored):
    X, y = make_data(170 * 330, 40, 170)
    clf = gda.QDA().fit(X, y)
    for rows, labels, weights in [(X[:1], [999], None), (X[:1] * 1e6, [0], [1e9])]:
        twin = pickle.loads(pickle.dumps(clf)).partial_fit(rows, labels, sample_weight=weights)
        exact = gda.QDA().fit_moments(twin.moments_)
        factored.clear()
        assert_allclose(twin.predict_proba(X[:2]), exact.predict_proba(X[:2]), atol=1e-10)
        assert max(factored) >= 170
