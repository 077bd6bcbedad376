"""Real images and sentence embeddings, since screening and pruning depend on the data."""

from functools import cached_property, lru_cache, partial

import numpy as np
import pytest

import gda
from harness.agreement import same_answers
from harness.cells import Contest
from harness.large_sets import fashion, sentences
from peers.expert_fit import Quadratic, whitener

SETS = {"Fashion-MNIST": fashion, "Sentences": sentences}


class ShrunkContest(Contest):
    """Pixels that are constant in a class leave no textbook QDA, so the peers score gda's."""

    @cached_property
    def ours(self):
        return gda.QDA(shrinkage=0.1).fit(self.X, self.y)

    @cached_property
    def parameters(self):
        whiteners = np.array([whitener(each) for each in self.ours.covariance_])
        return Quadratic(np.log(self.ours.priors_), self.ours.means_, whiteners)


@lru_cache(maxsize=1)
def contest_on(name, kind, dtype):
    X, y, held_out = SETS[name]()
    contest = Contest if kind == "LDA" else ShrunkContest
    return contest(kind, X.astype(dtype), y, with_scikit_learn=False), held_out.astype(dtype)


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    ("name", "kind"), [("Fashion-MNIST", "LDA"), ("Fashion-MNIST", "QDA"), ("Sentences", "LDA")]
)
def test_held_out_rows(race, name, kind, dtype, method):
    contest, rows = contest_on(name, kind, dtype)
    race(
        "Real data",
        f"{name} {contest.shape._replace(n=len(rows))} {kind} {dtype} {method}",
        partial(getattr(contest.ours, method), rows),
        lambda: {peer: partial(score, rows) for peer, score in contest.scorers(method).items()},
        agree=same_answers(method, dtype),
        target=2,
    )


@pytest.mark.parametrize(("name", "kind"), [("Fashion-MNIST", "QDA"), ("Sentences", "LDA")])
def test_top_classes(race, name, kind):
    contest, rows = contest_on(name, kind, "float64")
    race(
        "Real data: top 3",
        f"{name} {kind}",
        partial(contest.ours.predict_top_k, rows, 3),
        {"gda with every probability": partial(contest.ours.predict_proba, rows)},
    )


@pytest.mark.parametrize(("name", "dtype"), [("Fashion-MNIST", "uint8"), ("Sentences", "float32")])
def test_fit(race, name, dtype):
    X, y, _ = SETS[name]()
    contest = Contest("LDA", X.astype(np.float32), y, with_scikit_learn=False)
    peers = {peer: partial(fit, contest.X, y) for peer, fit in contest.fitters().items()}
    fit = partial(gda.LDA(shrinkage=0).fit, X, y)
    race("Real data", f"{name} {contest.shape} LDA {dtype} fit", fit, peers, target=2)
