"""The generative methods beside blocked NumPy, and SciPy where it has the function."""

from functools import partial

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from harness.agreement import same_labels, same_numbers
from harness.cells import contest_of
from harness.data import Shape
from harness.machine import TOP_K
from peers import expert

DATA = [(Shape(400_000, 32, 10), "float64"), (Shape(100_000, 128, 10), "float32")]


def numpy_peers(contest, method):
    model, X, counts = contest.parameters, contest.X, np.bincount(contest.y)
    degrees = counts - 1 if contest.kind == "QDA" else np.full(len(counts), len(X) - len(counts))
    peaks = expert.log_peaks(model)
    joint = peaks + model.log_priors
    distances = partial(expert.distance_scorers, model, X.dtype)
    scorers, ending, *arguments = {
        "mahalanobis": lambda: (distances(np.zeros_like(peaks), scale=-1), "scores"),
        "log_likelihood": lambda: (distances(peaks), "scores"),
        "score_samples": lambda: (distances(joint), "log_sum_exp"),
        "typicality": lambda: (distances(joint), "typicality", joint, counts, degrees),
        "predict_top_k": lambda: (expert.classifiers(model, X.dtype), "predict_top_k", TOP_K),
    }[method]()
    return {name: partial(getattr(each, ending), X, *arguments) for name, each in scorers.items()}


def scipy_log_likelihood(estimator, X):
    K, p = estimator.means_.shape
    covariances = np.broadcast_to(estimator.covariance_, (K, p, p))
    gaussians = list(map(multivariate_normal, estimator.means_, covariances))
    return lambda: np.array([gaussian.logpdf(X) for gaussian in gaussians]).T


def agreement(method, dtype):
    def same_ranking(ours, theirs):
        same_labels(dtype)(ours[0], theirs[0])
        same_numbers(dtype)(ours[1], theirs[1])

    return same_ranking if method == "predict_top_k" else same_numbers(dtype)


@pytest.mark.parametrize(
    "method", ["mahalanobis", "log_likelihood", "score_samples", "typicality", "predict_top_k"]
)
@pytest.mark.parametrize("kind", ["LDA", "QDA"])
@pytest.mark.parametrize(("shape", "dtype"), DATA, ids=str)
def test_density(race, machine, shape, dtype, kind, method):
    contest = contest_of(kind, shape, dtype)
    arguments = [TOP_K] if method == "predict_top_k" else []

    def peers():
        found = numpy_peers(contest, method)
        if method == "log_likelihood":
            found["SciPy"] = scipy_log_likelihood(contest.ours, contest.X)
        return found

    race(
        "Densities",
        f"{shape} {kind} {dtype} {method}",
        partial(getattr(contest.ours, method), contest.X, *arguments),
        peers,
        agree=agreement(method, dtype),
        limit=machine.limit(kind, method, shape, dtype),
        target=3,
    )
