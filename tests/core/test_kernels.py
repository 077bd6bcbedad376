"""Every kernel against the reference, on both sides of every vector, panel and tile edge."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import chi2, f

import gda
from reference import Reference, make_data

pytestmark = pytest.mark.usefixtures("kernel", "many_cores")

WIDTHS = [1, 2, 3, 4, 5, 7, 8, 9, 11, 12, 13, 15, 16, 17, 23, 24, 25, 31, 32, 33, 47, 48, 49, 65]
CLASS_COUNTS = [2, 3, 4, 5, 6, 7, 8, 9, 15, 16, 17, 33]
ROW_COUNTS = [*range(10), 11, 12, 13, 15, 16, 17, 23, 24, 25, 47, 48, 49, 95, 96, 97, 145, 1001]
TYPES = [np.float16, np.float32, np.float64, np.bool_, np.int8, np.uint8, np.int16, np.uint16]
TYPES += [np.int32, np.uint32, np.int64, np.uint64]


def fit_both(estimator, X, y):
    return estimator(shrinkage=0).fit(X, y), Reference(estimator.__name__, X, y)


def assert_scores_match(clf, reference, X):
    expected = reference.predict_proba(X)
    assert_allclose(clf.predict_proba(X), expected, rtol=0, atol=1e-4 if X.dtype == "f4" else 1e-10)
    assert_array_equal(clf.predict(X), reference.classes[expected.argmax(axis=1)])


def test_every_width(estimator):
    for p in WIDTHS:
        X, y = make_data(12 * p + 53, p, 3, seed=p)
        clf, reference = fit_both(estimator, X, y)
        for rows in (X, np.asfortranarray(X), X[:1], X[-3:]):
            assert_scores_match(clf, reference, rows)


@pytest.mark.parametrize("p", [63, 64, 65, 130, 257])
def test_long_rows_and_few_classes(p):
    for n_classes in (2, 4, 5, 6, 11, 24, 25):
        X, y = make_data(1200, p, n_classes, seed=p)
        clf, reference = fit_both(gda.LDA, X, y)
        for rows in (X[:203], X[-1:], X[-5:], X[:40][::-1], X[-301:].astype(np.float32)):
            assert_scores_match(clf, reference, rows)


def test_every_class_count(estimator):
    for n_classes in CLASS_COUNTS:
        X, y = make_data(23 * n_classes, 5, n_classes, seed=n_classes)
        clf, reference = fit_both(estimator, X, y)
        for rows in (X, X[:2]):
            assert_scores_match(clf, reference, rows)


@pytest.mark.parametrize("order", "CF")
def test_every_row_count(estimator, order):
    X, y = make_data(1001, 10, 4)
    clf, reference = fit_both(estimator, X, y)
    for n in ROW_COUNTS:
        assert_scores_match(clf, reference, np.array(X[:n], order=order))


@pytest.mark.parametrize("p", [2, 3, 5, 16, 17, 50])
@pytest.mark.parametrize("order", "CF")
def test_float32_batches(estimator, p, order):
    X, y = make_data(600_000 // p + 7, p, 5, seed=p)
    X = np.array(X, dtype=np.float32, order=order)
    clf, reference = fit_both(estimator, X[:2000], y[:2000])
    exact = X.astype(np.float64)
    assert_allclose(clf.predict_proba(X), clf.predict_proba(exact), rtol=0, atol=1e-4)
    assert_array_equal(clf.predict(X), clf.predict_proba(exact).argmax(axis=1))
    assert_array_equal(clf.predict(exact), clf.predict(X))
    assert_allclose(clf.predict_proba(X)[-500:], reference.predict_proba(X[-500:]), atol=1e-4)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("order", "CF")
def test_every_number_type(dtype, order):
    X, y = make_data(301, 19, 3)
    if np.dtype(dtype).kind in "iu":  # over the type's whole range
        limits = np.iinfo(dtype)
        X = (X - X.min()) / np.ptp(X) * 0.99 * (float(limits.max) - limits.min) + limits.min
    X = np.array(np.median(X, axis=0) < X if dtype is np.bool_ else X, dtype=dtype, order=order)
    clf, reference = fit_both(gda.QDA, X, y)
    assert_allclose(clf.moments_.scatter, reference.scatter, rtol=1e-9, atol=1e-10)
    assert_scores_match(clf, reference, X)
    assert_array_equal(clf.predict(np.tile(X, (9, 1))), np.tile(reference.predict(X), 9))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 1e-4)])
@pytest.mark.parametrize(("n", "p", "n_classes"), [(1, 6, 3), (57, 9, 2), (9001, 20, 19)])
def test_every_output(estimator, dtype, tolerance, n, p, n_classes):
    X, y = make_data(9001, p, n_classes, spread=3)
    clf, reference = fit_both(estimator, X, y)
    X = X[:n].astype(dtype)
    log_proba, likelihood = reference.predict_log_proba(X), reference.log_likelihood(X)
    distances, best_first = reference.mahalanobis(X), np.argsort(-log_proba, axis=1)[:, :2]
    decision, best = clf.decision_function(X), best_first[:, 0]
    labels, top = clf.predict_top_k(X, 2)
    pairs = [
        (clf.predict_log_proba(X), log_proba),
        (clf.mahalanobis(X), distances),
        (clf.log_likelihood(X), likelihood),
        (clf.score_samples(X), logsumexp(likelihood, b=reference.priors, axis=1)),
        (clf.typicality(X), reference.typicality(distances[np.arange(n), best], best, p)),
        (top, np.exp(np.take_along_axis(log_proba, best_first, axis=1))),
        (decision, log_proba[:, 1] - log_proba[:, 0])
        if n_classes == 2
        else (decision - decision[:, :1], log_proba - log_proba[:, :1]),
    ]
    for result, expected in pairs:
        assert result.dtype == dtype
        assert_allclose(result, expected, rtol=tolerance, atol=tolerance)
    assert_array_equal(labels, best_first)

    together = clf.classify(X, proba=True, top_k=2, typicality=True)
    assert_array_equal(together.labels, best_first[:, 0])
    assert_array_equal(together.top_labels, best_first)
    pairs = [(together.proba, np.exp(log_proba)), (together.typicality, pairs[4][1])]
    for result, expected in [*pairs, (together.top_proba, top)]:
        assert result.dtype == dtype
        assert_allclose(result, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("scatter", ["class", "pooled", "diagonal"])
@pytest.mark.parametrize(
    ("n", "p", "n_classes"),
    [(127, 3, 1), (129, 25, 1), (20_000, 2, 3), (9000, 33, 70), (6000, 150, 14), (700, 300, 4)],
)
def test_moments_on_every_schedule(scatter, n, p, n_classes):
    X, y = make_data(n, p, n_classes)
    weights = np.random.default_rng(1).exponential(size=n) * (np.arange(n) % 7 > 0)
    for order, given, n_threads in [("C", None, 1), ("C", weights, 3), ("F", None, 5)]:
        reference = Reference("QDA", X, y, given)
        moments = gda.Moments(scatter, n_threads=n_threads)
        moments.update(np.array(X, order=order), y, given)
        expected = {
            "class": reference.scatter,
            "pooled": reference.scatter.sum(axis=0),
            "diagonal": reference.scatter.diagonal(axis1=1, axis2=2),
        }[scatter]
        assert_allclose(moments.counts, reference.counts, rtol=1e-12)
        assert_allclose(moments.means, reference.means, rtol=0, atol=1e-12)
        assert_allclose(moments.scatter, expected, rtol=0, atol=1e-13 * expected.max())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_scores_are_the_same_bits_for_any_thread_count(estimator, dtype):
    X, y = make_data(20_011, 21, 6)
    X = X.astype(dtype)
    clf = estimator().fit(X, y)
    results = [clf.set_params(n_threads=n).predict_proba(X) for n in (1, 2, 3, 7)]
    for result in results[1:]:
        assert_array_equal(result, results[0])


@pytest.mark.parametrize("degrees", [1, 2, 3, 17, 200, 1501])
def test_typicality_over_the_whole_range_of_distances(degrees):
    model = gda.Model.from_parameters(np.zeros((1, degrees)), np.eye(degrees))
    X = np.zeros((60, degrees))
    X[:, 0] = np.sqrt(
        degrees * np.r_[0, np.geomspace(1e-6, 1e3, 38), np.linspace(0.8, 2, 20), 1e30]
    )
    assert_allclose(model.typicality(X), chi2.sf(X[:, 0] ** 2, degrees), rtol=1e-10, atol=1e-300)


@pytest.mark.parametrize(("n", "p"), [(3, 1), (5, 3), (9, 2), (40, 37), (400, 30), (20_000, 5)])
def test_typicality_of_a_fit_over_the_whole_range_of_distances(n, p):
    X, y = make_data(n, p, 2)
    clf, reference = fit_both(gda.LDA, X, y)
    rows = reference.means[0] + np.geomspace(1e-3, 1e3, 60)[:, None] * (
        X[0] - reference.means[y[0]]
    )
    best, spare = reference.predict(rows), n - 1 - p
    distances = reference.mahalanobis(rows)[range(60), best] / (1 + 1 / reference.counts[best])
    tail = f(p, spare, scale=(n - 2) * p / spare)
    assert_allclose(clf.typicality(rows), tail.sf(distances), rtol=1e-8, atol=1e-300)
    is_held = tail.sf(distances) > 1e-290
    assert_allclose(
        clf.typicality(rows, log=True)[is_held], tail.logsf(distances)[is_held], 1e-8, 1e-12
    )
    assert (np.diff(clf.typicality(rows, log=True)[-5:]) < 0).all()


@pytest.mark.parametrize("p", [1, 3, 4, 7, 8, 9, 23, 24, 25, 49, 130])
def test_whiteners_are_the_inverse_cholesky_factors(p):
    X, y = make_data(9 * p + 30, p, 3)
    model = gda.QDA(shrinkage=0, n_threads=3).fit(X, y).model_
    whiteners, log_determinants, *_ = model.gaussians.covariances.factors
    expected = np.linalg.inv(np.linalg.cholesky(model.covariance))
    assert_allclose(whiteners, expected, rtol=0, atol=1e-12)
    assert_allclose(log_determinants, np.linalg.slogdet(model.covariance)[1], atol=1e-11)


@pytest.mark.parametrize("order", "CF")
def test_naive_bayes_on_very_long_rows(order):
    rng = np.random.default_rng(0)
    X, y = np.array(rng.normal(size=(60, 70_001)), order=order), np.arange(60) % 2
    clf = gda.NaiveBayes(shrinkage=0).fit(X, y)
    variances = np.array([X[y == k].var(axis=0, ddof=1) for k in (0, 1)])
    assert_allclose(clf.covariance_, variances, rtol=1e-12)
    expected = np.transpose([np.square(X - clf.means_[k]) @ (1 / variances[k]) for k in (0, 1)])
    assert_allclose(clf.mahalanobis(X), expected, rtol=1e-11)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("n_classes", "k"), [(9, 7), (64, 24), (25, 25), (128, 50), (131, 131), (900, 9), (700, 50)]
)
def test_long_lists_of_top_classes(dtype, n_classes, k):
    rng = np.random.default_rng(k)
    means, X = rng.normal(size=(n_classes, 5)), rng.normal(size=(700, 5)).astype(dtype)
    means[-1] = means[2]  # a tie in every row
    labels, top = gda.Model.from_parameters(means, np.eye(5)).predict_top_k(X, k)
    scores = -0.5 * np.square(X[:, None] - means).sum(axis=2)
    order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    expected = np.exp(np.take_along_axis(scores, order, 1) - logsumexp(scores, 1, keepdims=True))
    assert_array_equal(labels, order)
    assert_allclose(top, expected, rtol=0, atol=1e-4 if dtype is np.float32 else 1e-12)


@pytest.mark.parametrize(("p", "n_classes", "rank"), [(40, 30, 3), (130, 70, 9), (17, 100, 1)])
def test_scores_in_a_few_directions(p, n_classes, rank):
    X, y = make_data(3000, p, n_classes, spread=4)
    clf = gda.LDA(rank=rank, shrinkage=0).fit(X, y)
    for rows in (X, np.asfortranarray(X), X[:1], X.astype(np.float32)):
        points, centres = (
            clf.transform(each * np.float64(1))[:, :rank] for each in (rows, clf.means_)
        )
        scores = np.log(clf.priors_) - 0.5 * np.square(points[:, None] - centres).sum(axis=2)
        expected = np.exp(scores - logsumexp(scores, axis=1, keepdims=True))
        assert_allclose(
            clf.predict_proba(rows), expected, atol=1e-4 if rows.dtype == "f4" else 1e-10
        )
        assert_array_equal(clf.predict(rows), scores.argmax(axis=1))


@pytest.mark.parametrize("spread", [1e3, 1e7, 1e13])
@pytest.mark.parametrize("p", [1, 5, 40])
def test_pairs_of_classes_that_lie_far_from_the_others(spread, p):
    rng = np.random.default_rng(p)
    means = np.rint(rng.normal(size=(60, p)) * spread * 30).repeat(2, axis=0)
    means[1::2, 0] += 2
    X = means[rng.integers(120, size=700)] + rng.integers(-8, 8, (700, p)) / 4 + 0.125
    model, squares = (
        gda.Model.from_parameters(means, np.eye(p)),
        np.square(X[:, None] - means).sum(2),
    )
    log_proba = -0.5 * squares - logsumexp(-0.5 * squares, axis=1, keepdims=True)
    for rows in (X, np.asfortranarray(X)):
        assert_allclose(model.predict_log_proba(rows), log_proba, rtol=1e-10, atol=1e-10)
        assert_allclose(model.mahalanobis(rows), squares, rtol=1e-10, atol=1e-10)
        assert_array_equal(model.predict(rows), squares.argmin(axis=1))
