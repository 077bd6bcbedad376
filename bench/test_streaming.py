"""What `partial_fit` costs beside `fit`, and how the cost of a tiny chunk grows."""

from functools import partial

import numpy as np
import pytest

import gda
from harness.agreement import same_fit
from harness.cells import SCOREBOARD, as_textbook, fit_gda, gda_job
from harness.data import Shape, dataset

CHUNK = 10_000
TINY_CHUNK = 4


@pytest.mark.parametrize(("shape", "kind"), SCOREBOARD, ids=str)
def test_chunks(race, shape, kind):
    X, y = dataset(shape)
    options = as_textbook(kind, X, y)

    def stream():
        estimator = getattr(gda, kind)(**options)
        for start in range(0, shape.n, CHUNK):
            estimator.partial_fit(X[start : start + CHUNK], y[start : start + CHUNK])
        assert estimator.model_ is not None  # The factorisation, which `fit` also pays for.
        return estimator

    table, peers = f"partial_fit in chunks of {CHUNK} rows", {"gda fit": gda_job(kind, "fit", X, y)}
    race(table, f"{shape} {kind}", stream, peers, agree=same_fit(X), target=1 / 1.3)


def tiny_update(kind, p, K):
    X, y = dataset(Shape(K * (p + 50), p, K))
    estimator = fit_gda(kind, X, y, shrinkage=0)
    _, first_of_each_class = np.unique(y, return_index=True)
    rows = first_of_each_class[:TINY_CHUNK]
    return partial(estimator.partial_fit, X[rows], y[rows])


@pytest.mark.parametrize("kind", ["LDA", "QDA"])
@pytest.mark.parametrize(
    ("p", "K", "allowed_growth"),
    # O(rows p^2) allows no growth with K and 16x for 4 times p; the rest is room for the cache.
    [(128, 200, 1.5), (512, 5, 24)],
    ids=["more_classes", "more_features"],
)
def test_tiny_chunk(race, kind, p, K, allowed_growth):
    table, case = f"partial_fit of {TINY_CHUNK} rows", f"{kind} p={p} K={K}"
    peers = {"gda at p=128 K=5": tiny_update(kind, 128, 5)}
    race(table, case, tiny_update(kind, p, K), peers, target=1 / allowed_growth)
