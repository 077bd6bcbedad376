"""Calls so small that overhead decides: one row, short batches and a small fit."""

from functools import partial

import numpy as np
import pytest

from harness.agreement import same_answers, same_labels
from harness.cells import contest_of
from harness.data import Shape
from peers.expert import bare_scores
from peers.plain import softmax


def bound_to(X, scorers):
    return {name: partial(score, X) for name, score in scorers.items()}


def test_one_row(race):
    contest = contest_of("LDA", Shape(20_000, 32, 10))
    x, classes, ours = contest.X[:1], np.arange(10), contest.ours
    W, b = np.ascontiguousarray(contest.parameters.W), contest.parameters.b
    libraries = {name: f for name, f in contest.scorers("predict").items() if "NumPy" not in name}
    peers = {"bare NumPy": lambda: classes[(x @ W + b).argmax(1)]} | bound_to(x, libraries)
    case, agree = "LDA.predict, p=32, K=10", same_labels("float64")
    race("One row", case, lambda: ours.predict(x), peers, agree=agree, target=1)


@pytest.mark.parametrize("rows", [1, 8, 100, 10_000], ids="{}rows".format)
@pytest.mark.parametrize("method", ["predict", "predict_proba"])
@pytest.mark.parametrize("kind", ["LDA", "QDA"])
@pytest.mark.parametrize("p", [8, 64, 768], ids="p{}".format)
def test_batch(race, p, kind, method, rows):
    contest = contest_of(kind, Shape(20_000, p, 10))
    X, classes = contest.X[:rows], np.arange(10)

    def peers():
        scorers = contest.scorers(method)
        if rows <= 100:  # A pool's hand-over alone takes longer than these batches.
            scorers = {name: score for name, score in scorers.items() if "pool" not in name}
        if rows * p <= 1_000_000:  # Past this, its temporaries fall out of the cache.
            scores = bare_scores(contest.parameters)
            scorers["NumPy: bare"] = {
                "predict": lambda X: classes[scores(X).argmax(1)],
                "predict_proba": lambda X: softmax(scores(X)),
            }[method]
        return bound_to(X, scorers)

    case, ours = f"p={p} {kind} {method}, n={rows}", partial(getattr(contest.ours, method), X)
    race("Batches", case, ours, peers, agree=same_answers(method, "float64"), target=1)


@pytest.mark.parametrize("kind", ["LDA", "QDA"])
def test_small_fit(race, kind):
    contest = contest_of(kind, Shape(200, 16, 2))
    contest.race(
        race,
        "Small fit",
        f"{contest.shape} {kind}",
        "fit",
        keep="scikit",
        target=10 if kind == "LDA" else None,
    )
