"""Distances, densities, typicality and top-k, against SciPy and sorting."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from scipy.stats import chi2, multivariate_normal

import gda
from reference import Reference, make_data

DENSITIES = ["mahalanobis", "log_likelihood", "score_samples", "typicality"]


def expected_densities(means, covariances, priors, X):
    classes = list(map(multivariate_normal, means, covariances))
    likelihood = np.transpose([each.logpdf(X) for each in classes])
    distances = 2 * ([each.logpdf(each.mean) for each in classes] - likelihood)
    with np.errstate(divide="ignore"):
        joint = likelihood + np.log(priors)
    return {
        "mahalanobis": distances,
        "log_likelihood": likelihood,
        "score_samples": logsumexp(joint, axis=1),
        "typicality": chi2.sf(distances[np.arange(len(X)), joint.argmax(axis=1)], X.shape[1]),
        "predict_proba": softmax(joint, axis=1),
    }


@pytest.mark.parametrize(("p", "K"), [(1, 2), (2, 3), (9, 17), (41, 4)])
def test_against_scipy(estimator, kernel, p, K):
    X, y = make_data(100 * K, p, K)
    priors, rows = np.arange(1, K + 1) / (K * (K + 1) / 2), X[:150] * 1.5
    clf, known = (
        estimator(priors=priors, shrinkage=0).fit(X, y),
        Reference(estimator.__name__, X, y),
    )
    expected = expected_densities(known.means, known.covariances, priors, rows)
    best = expected["predict_proba"].argmax(axis=1)
    expected["typicality"] = known.typicality(expected["mahalanobis"][range(150), best], best, p)
    for name, values in expected.items():
        assert_allclose(getattr(clf, name)(rows), values, 1e-10, 1e-11, err_msg=name)


@pytest.mark.parametrize("name", DENSITIES)
def test_float32_out_and_no_rows(estimator, name):
    X, y = make_data(3000, 12, 4)
    method, narrow = getattr(estimator().fit(X, y), name), X.astype(np.float32)
    expected = method(narrow.astype(np.float64))
    out = np.empty(expected.shape, np.float32)
    assert method(narrow, out=out) is out
    assert_allclose(out, expected, rtol=1e-4, atol=1e-4)
    assert method(X[:0]).shape == (0, *expected.shape[1:])


@pytest.mark.parametrize("p", [1, 2, 7, 300, 3001])
def test_typicality_keeps_its_digits_in_the_tail(p):
    X = np.array([[-1.0], [1], [1e3 - 1], [1e3 + 1]]) * np.ones(p)
    tails = np.array([1 - 1e-9, 0.9, 0.5, 1e-3, 1e-30, 1e-250])
    rows = np.outer(-np.sqrt(chi2.isf(tails, p) / p), np.ones(p))
    clf = gda.NaiveBayes(shrinkage=0).fit(X, [0, 0, 1, 1], sample_weight=np.full(4, 1e18))
    assert_allclose(clf.typicality(rows), tails, 1e-9)
    assert_allclose(clf.typicality(rows, log=True)[1:], np.log(tails[1:]), 1e-9)


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("priors", [[0.25] * 4, [0.5, 0.5, 0, 0]])
@pytest.mark.parametrize("gap", [1e2, 1e5, 1e10])
def test_classes_far_apart(shared, priors, gap):
    """A row loses no more than its own rounding, however far away the other classes are."""
    means = np.array([[0, 0], [1, 1], [gap, 0], [gap + 1, -1]])
    covariances = np.array([[2, 0.7], [0.7, 1]]) * np.reshape(
        [1, 1 + 0.3 * (not shared)] * 2, (4, 1, 1)
    )
    model = gda.Model.from_parameters(means, covariances[0] if shared else covariances, priors)
    rows = np.random.default_rng(0).normal(size=(40, 2)) + np.tile(means, (10, 1))
    for name, values in expected_densities(means, covariances, priors, rows).items():
        errors = np.abs(getattr(model, name)(rows) - values) / (1 + np.abs(values))
        assert (1e-9 + 4 * np.spacing(np.abs(rows[:, 0])) >= errors.T).all(), name


@pytest.mark.parametrize("name", DENSITIES)
def test_columns_left_out_count_for_nothing(estimator, name):
    X, y = make_data(200, 3, 3)
    wide = np.c_[np.full(200, 0.1), X]
    wide = wide if estimator is gda.NaiveBayes else np.c_[wide, X[:, 0] - 2 * X[:, 2]]
    expected = getattr(estimator().fit(X, y), name)(X)
    assert_allclose(getattr(estimator().fit(wide, y), name)(wide), expected, atol=1e-10)


def test_a_model_with_no_columns_finds_every_row_typical(estimator):
    clf = estimator().fit([[1.0], [1], [1]], [0, 0, 1])
    assert clf.typicality([[1.0]]).tolist() == [1]
    assert_allclose(clf.predict_proba([[1.0]]), [[2 / 3, 1 / 3]])


def test_a_declared_class_has_no_density(estimator):
    X, y = make_data(200, 3, 2)
    clf, plain = estimator().partial_fit(X, y + 1, classes=[0]), estimator().fit(X, y)
    assert_allclose(clf.mahalanobis(X), np.c_[[np.inf] * 200, plain.mahalanobis(X)])
    assert_allclose(clf.log_likelihood(X), np.c_[[-np.inf] * 200, plain.log_likelihood(X)])
    assert_allclose(clf.score_samples(X), plain.score_samples(X))
    assert_allclose(clf.typicality(X), plain.typicality(X))
    assert_array_equal(clf.predict_top_k(X, 3)[0][:, 2], 0)


@pytest.mark.parametrize("k", [1, 3, 19])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_top_k_is_a_stable_sort(estimator, kernel, k, dtype):
    X, y = make_data(1900, 5, 19)
    names = np.array([f"class {i:02}" for i in range(19)])
    clf, rows = estimator().fit(X, names[y]), np.r_[X, 300 * X[:50]].astype(dtype)
    logs = clf.predict_log_proba(rows.astype(np.float64))
    order = np.argsort(-logs, axis=1, kind="stable")[:, :k]
    labels, probabilities = clf.predict_top_k(rows, k)
    assert_array_equal(labels, names[order])
    assert probabilities.dtype == dtype
    tolerance = 1e-4 if dtype is np.float32 else 1e-12
    assert_allclose(probabilities, np.exp(np.take_along_axis(logs, order, 1)), atol=tolerance)


@pytest.mark.parametrize("n", [1, 5000])
def test_top_k_ties_go_to_the_first_class(kernel, n):
    means, priors = [[1.0], [0], [1], [0], [0], [0]], [0.25, 0.25, 0.25, 0, 0.25, 0]
    model = gda.Model.from_parameters(means, [[1.0]], priors)
    assert_array_equal(model.predict_top_k(np.zeros((n, 1)), 6)[0], [[1, 4, 0, 2, 3, 5]] * n)


@pytest.mark.parametrize("k", [0, 3, 1.0, True])
def test_bad_k(k):
    with pytest.raises(ValueError, match=r"^k "):
        gda.Model.from_parameters([[0.0], [1]], [[1.0]]).predict_top_k([[0.0]], k)
