"""Labels and top classes from 16-bit integers and from float32, against scores in full."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import gda
from gda import _core
from gda.scoring import scorer, screen


@pytest.fixture
def screenings(monkeypatch, kernel):
    """Screens every batch of a model that can be, whatever that costs, and lists each use."""
    if kernel == "blas":
        pytest.skip("BLAS has no integer products")
    uses, screening = [], _core.Screening
    monkeypatch.setattr(scorer, "rows_to_repay_screen", lambda *_: 0)
    monkeypatch.setattr(scorer, "LEAST_PRUNED", 20)
    monkeypatch.setattr(scorer, "_FLOAT32_CYCLES", 0)
    monkeypatch.setattr(_core, "Screening", lambda *a: uses.append(screening(*a)) or uses[-1])
    return uses


def gaussians(kind, p, K, spread, seed=0):
    """A model, rows of it, and a function that gives exact scores."""
    rng = np.random.default_rng([seed, p, K])
    means = rng.normal(size=(K, p)) * spread / np.sqrt(p) + 50
    roots = np.eye(p) + rng.normal(size=(K if kind == "QDA" else 1, p, p)) * 0.3 / p**0.75
    roots *= np.geomspace(0.01, 100, p)[:, None]
    means *= np.geomspace(0.01, 100, p)
    covariances, priors = roots @ roots.swapaxes(1, 2), rng.dirichlet(np.full(K, 3))
    model = gda.Model.from_parameters(
        means, covariances if kind == "QDA" else covariances[0], priors=priors
    )
    X = means[rng.integers(K, size=1501)] + rng.normal(size=(1501, p)) @ roots[0].T

    def scores(X):
        found = np.empty((len(X), K))
        for k, root in enumerate(np.broadcast_to(roots, (K, p, p))):
            white = (X - means[k]) @ np.linalg.inv(root).T
            found[:, k] = -0.5 * np.square(white).sum(axis=1) - np.linalg.slogdet(root)[1]
        return found + np.log(priors)

    return model, X, scores


def on_the_boundary(model, X, steps):
    """Rows between pairs of X that have different labels, ever closer to where the label turns."""
    labels = model.predict_proba(X).argmax(axis=1)
    differ = labels[1:] != labels[:-1]
    low, high, labels = X[:-1][differ], X[1:][differ], labels[:-1][differ]
    for step in range(steps):
        middle = (low + high) / 2
        goes_on = (np.arange(len(low)) % steps >= step)[:, None]
        stays = (model.predict_proba(middle).argmax(axis=1) == labels)[:, None]
        low, high = np.where(stays & goes_on, middle, low), np.where(stays, high, middle)
    return low


SHAPES = [("LDA", 2, 3), ("LDA", 33, 9), ("LDA", 64, 150), ("LDA", 97, 41)]
SHAPES += [("QDA", 2, 3), ("QDA", 17, 5), ("QDA", 32, 2), ("QDA", 75, 11)]


@pytest.mark.parametrize(("kind", "p", "K"), SHAPES)
@pytest.mark.parametrize("spread", [2, 30])
def test_labels_and_top_classes(screenings, kind, p, K, spread):
    model, X, scores = gaussians(kind, p, K, spread)
    for rows in (X, np.asfortranarray(X[:300]), X[::-2].astype(np.float32)):
        expected, k = scores(rows), min(K, 3)
        order = np.argsort(-expected, axis=1)[:, :k]
        assert_array_equal(model.predict(rows), order[:, 0])
        found = model.classify(rows, top_k=k)
        assert_array_equal(found.labels, order[:, 0])
        assert_array_equal(found.top_labels, order)
        proba = np.take_along_axis(softmax(expected, axis=1), order, axis=1)
        assert_allclose(found.top_proba, proba, atol=1e-4 if rows.dtype == "f4" else 1e-9)
    assert all(each.rounded for each in screenings[:1])
    assert len(screenings) >= 6


@pytest.mark.parametrize(("kind", "p", "K"), SHAPES)
def test_labels_never_contradict_probabilities(screenings, kind, p, K):
    model, X, _ = gaussians(kind, p, K, 4)
    X = on_the_boundary(model, X, 40)
    assert_array_equal(model.predict(X), model.predict_log_proba(X).argmax(axis=1))
    assert screenings[0].exact


@pytest.mark.parametrize("kind", ["LDA", "QDA"])
def test_only_the_classes_in_doubt_cost_more(screenings, kind):
    model, X, _ = gaussians(kind, 96, 60, 40)
    model.predict(X[:1000])
    full = 1000 * 60 * 96 * (1 if kind == "LDA" else 50)
    assert screenings[0].exact < 0.01 * full
    assert screenings[0].rounded <= full * (1 if kind == "LDA" else 0.4)


@pytest.mark.parametrize("kind", ["LDA", "QDA"])
def test_odd_rows_and_classes(screenings, kind):
    model, X, _ = gaussians(kind, 40, 12, 6)
    model = model.with_options(priors=np.r_[0, 0, np.full(10, 0.1)], missing="marginalize")
    X[3], X[5, 7], X[8] = model.priors @ model.means, np.nan, 0
    X[10:60] *= np.geomspace(1e1, 1e250, 50)[:, None]
    proba = model.predict_proba(X)
    assert_array_equal(model.predict(X), proba.argmax(axis=1))
    for k in (2, 12):
        assert_allclose(model.predict_top_k(X, k)[1], -np.sort(-proba)[:, :k], atol=1e-12)


def test_a_tie_goes_to_the_first_class(screenings):
    rng = np.random.default_rng(0)
    means, X = np.tile(rng.normal(size=(2, 50)), (150, 1)), rng.normal(size=(400, 50))
    for some in (means[:6], means):
        for covariance in (np.eye(50), [np.eye(50)] * len(some)):
            expected = np.square(X[:, None] - means[:2]).sum(axis=2).argmin(axis=1)
            assert_array_equal(gda.Model.from_parameters(some, covariance).predict(X), expected)


@pytest.mark.parametrize("kind", ["LDA", "QDA"])
def test_top_classes_are_the_same_bits_for_any_thread_count(screenings, kind):
    model, X, _ = gaussians(kind, 48, 40, 25)
    X = np.tile(X, (4, 1))
    found = [model.with_options(n_threads=n).predict_top_k(X, 2)[1] for n in (1, 2, 5)]
    assert_array_equal(found[1:], found[:1] * 2)


@pytest.mark.parametrize("seed", range(5))
def test_the_spectral_bound_is_a_close_upper_bound(seed):
    rng = np.random.default_rng(seed)
    matrix = np.tril(rng.normal(size=(150, 150))) * np.geomspace(1, 10.0 ** -(4 * seed), 150) * 1e9
    assert 1 <= screen.spectral_bound(matrix) / np.linalg.norm(matrix, 2) < 1.4


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("K", [2, 40])
@pytest.mark.parametrize("name", ["NaiveBayes", "LDA"])
def test_roundings_that_all_go_one_way(kernel, name, K, order):
    """Flat rows under equal weights, where float32's errors add up and do not cancel."""
    rng, p = np.random.default_rng(0), 3000
    means = np.r_[[np.zeros(p), np.full(p, 0.3 / np.sqrt(p))], 3 + rng.normal(size=(K - 2, p))]
    if name == "LDA":
        model = gda.Model.from_parameters(30 * means, np.eye(p))
    else:
        moments = gda.Moments.from_arrays(np.full(K, 801), means, 800 * np.square(1 + means))
        model = gda.NaiveBayes().fit_moments(moments).model_
    X = np.ones((600, p)) * rng.uniform(0.3, 1.2, (600, 1))
    X[::2, 0], X[1::2] = 0, X[::2]
    X[1::2, 0] = -4000 if name == "LDA" else 500
    X = np.array(on_the_boundary(model, X, 24), np.float32, order=order)
    exact = model.predict_proba(X.astype(np.float64))
    assert np.count_nonzero(exact.max(axis=1) < 0.6) > 20
    assert_array_equal(model.predict(X), exact.argmax(axis=1))
    assert_allclose(model.predict_proba(X), exact, rtol=0, atol=1e-4)
