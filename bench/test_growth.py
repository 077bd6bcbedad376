"""Jobs that must cost about as much as their easy relatives, or less."""

import numpy as np
import pytest

import gda
from harness.data import Shape, dataset

TABLE = "Beside an easier job"


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
@pytest.mark.parametrize("pairs", [False, True], ids=["alone", "in pairs"])
def test_classes_far_apart(race, method, pairs):
    rng = np.random.default_rng(0)
    means, noise = rng.normal(size=(2000, 16)), rng.normal(size=(2000, 16))

    def job(spread):
        centres = spread * means[np.arange(2000) // (1 + pairs)] + means
        score, X = getattr(gda.Model.from_parameters(centres, np.eye(16)), method), centres + noise
        return lambda: score(X)

    case = f"2,000 far classes, {'in pairs' if pairs else 'alone'}: {method}"
    race(TABLE, case, job(3000), {"gda on the easier": job(3)}, target=0.1)


def test_the_top_50_of_many_classes(race):
    rng = np.random.default_rng(0)
    model = gda.Model.from_parameters(3 * rng.normal(size=(100_000, 16)), np.eye(16))
    X = 3 * rng.normal(size=(100, 16))
    peers = {"gda on the easier": lambda: model.predict_top_k(X, 5)}
    race(TABLE, "top 50 of 100,000, not 5", lambda: model.predict_top_k(X, 50), peers, target=0.5)


def test_a_chunk_of_object_labels(race):
    def job(K):
        rng, labels = np.random.default_rng(0), np.array([f"user{k}" for k in range(K)], object)
        clf, X = gda.LDA().partial_fit(rng.normal(size=(K, 8)), labels), rng.normal(size=(10, 8))
        return lambda: clf.partial_fit(X, labels[:10])

    case = "a chunk after 100,000 object labels, not 1,000"
    race(TABLE, case, job(100_000), {"gda on the easier": job(1000)}, target=0.5)


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_a_low_rank(race, method):
    X, y = dataset(Shape(60_000, 384, 256))
    low, full = (getattr(gda.LDA(rank=rank, shrinkage=0).fit(X, y), method) for rank in (4, None))
    case = f"60kx384x256 {method}"
    race("rank=4", case, lambda: low(X), {"gda at full rank": lambda: full(X)}, target=2)
