"""The default where rows are few: it predicts well, fades smoothly, and depends on nothing idle."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn import datasets
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score

import gda
from gda.estimation import tuning
from reference import Reference, make_data

pytestmark = pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")

seeds = st.integers(0, 2**32 - 1)
classes = st.sampled_from([gda.LDA, gda.QDA, gda.NaiveBayes])
amounts = st.sampled_from([None, "auto", "oas", 0.2])


def small_problem(seed):
    """From far fewer rows than columns to nearly plenty, with idle and awkward columns."""
    rng = np.random.default_rng(seed)
    p, n_classes = rng.integers(2, 30), rng.integers(2, 5)
    n = n_classes * rng.integers(2, 3 * p)
    X, y = make_data(n + 50, p, n_classes, seed, spread=3)
    extras = [X[:, 0] - 2 * X[:, 1], X[:, 1], np.ones(n + 50), X[:, 0] > np.quantile(X[:, 0], 0.9)]
    X = np.column_stack([X, *(each for each in extras if rng.random() < 0.3)])
    y[:n_classes] = range(n_classes)
    return rng, X[:n], y[:n], X[n:]


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer"])
def test_plenty_of_rows_get_the_textbook(estimator, name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        clf = estimator().fit(X, y)
    assert clf.temperature_ == 1
    assert_array_equal(clf.predict_proba(X), estimator(shrinkage=0).fit(X, y).predict_proba(X))


def test_one_column_gets_the_textbook(estimator):
    X, y = make_data(6, 1, 2)
    expected = Reference(estimator.__name__, X, y).predict_proba(X)
    assert_allclose(estimator().fit(X, y).predict_proba(X), expected, atol=1e-12)


def test_the_warning_names_both_ways_out():
    with pytest.warns(gda.SingularCovarianceWarning, match='"auto".*shrinkage=0') as caught:
        gda.LDA().fit(*make_data(40, 30, 2))
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("cls", "p", "sizes"),
    [(gda.LDA, 12, range(8, 46)), (gda.QDA, 6, range(3, 32)), (gda.NaiveBayes, 6, range(2, 20))],
)
def test_one_more_row_never_costs_much(cls, p, sizes):
    """LDA gains rows of both classes. The others gain rows of a class that is rare."""
    rng, y, scores = np.random.default_rng(0), np.arange(900) % 2, []
    for _ in range(40):
        X = rng.normal(size=(900, p)) + 2.5 / np.sqrt(p) * y[:, None]
        picks = [np.arange(n) if cls is gda.LDA else np.r_[:400:2, 1 : 2 * n : 2] for n in sizes]
        fits = (cls(priors="uniform").fit(X[some], y[some]) for some in picks)
        scores.append([np.mean(clf.predict(X[400:]) == y[400:]) for clf in fits])
    means = np.mean(scores, axis=0)
    assert np.diff(means).min() > -0.02
    assert means[len(means) // 4 :].min() > 0.78


@pytest.mark.parametrize("n", [30, 60, 62, 100, 200])
def test_probabilities_are_calibrated(estimator, n):
    X, y = make_data(n + 3000, 60, 2, spread=2)
    clf, (rows, labels) = estimator().fit(X[:n], y[:n]), (X[n:], y[n:])
    assert clf.predict_proba(rows).max(axis=1).mean() == pytest.approx(
        clf.score(rows, labels), abs=0.08
    )
    peer = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto").fit(X[:n], y[:n])
    if estimator is not gda.NaiveBayes:
        assert log_loss(labels, clf.predict_proba(rows)) < log_loss(
            labels, peer.predict_proba(rows)
        )


@pytest.mark.parametrize(("cls", "n"), [(gda.QDA, 80), (gda.RDACV, 30)])
def test_a_difference_of_size_alone(cls, n):
    rng, y = np.random.default_rng(0), np.arange(2000) % 2
    X = rng.normal(size=(2000, 30)) * (1 + y[:, None])
    assert cls().fit(X[:n], y[:n]).score(X[n:], y[n:]) > 0.95


def test_redundant_columns_do_not_favour_the_tighter_class():
    rng, y = np.random.default_rng(0), np.arange(2000) % 2
    X = rng.normal(size=(2000, 10)) * (1 + y[:, None]) @ rng.normal(size=(10, 80))
    predicted = gda.QDA(shrinkage="auto").fit(X[:200], y[:200]).predict(X[200:])
    assert np.mean(predicted == y[200:]) > 0.9


def test_naive_bayes_on_digits():
    assert (
        cross_val_score(gda.NaiveBayes(), *datasets.load_digits(return_X_y=True), cv=10).mean()
        > 0.88
    )


def test_every_method_describes_one_model(estimator):
    X, y = make_data(25, 20, 3, spread=3)
    clf, rows = estimator().fit(X, y), make_data(50, 20, 3, seed=1)[0]
    proba = clf.predict_proba(rows)
    assert clf.temperature_ != 1
    assert_allclose(softmax(clf.decision_function(rows), axis=1), proba, atol=1e-12)
    assert_array_equal(clf.predict(rows), proba.argmax(axis=1))
    assert_allclose(clf.predict_top_k(rows, 1)[1][:, 0], proba.max(axis=1), atol=1e-12)
    biases = np.log(proba) - clf.log_likelihood(rows) / clf.temperature_
    assert_allclose(np.ptp(biases - biases[:, :1], axis=0), 0, atol=1e-9)
    A, b, c = clf.boundary(0, 2)
    odds = np.einsum("ij,jk,ik->i", rows, A, rows) + rows @ b + c
    assert_allclose(odds, np.log(proba[:, 0] / proba[:, 2]), atol=1e-9)
    if estimator is gda.LDA:
        assert_allclose(softmax(rows @ clf.coef_.T + clf.intercept_, axis=1), proba, atol=1e-12)


@given(classes, amounts, st.sampled_from(["diagonal", "identity"]), seeds)
def test_columns_have_no_order(cls, amount, target, seed):
    rng, X, y, rows = small_problem(seed)
    clf, order = cls(shrinkage=amount, shrinkage_target=target), rng.permutation(X.shape[1])
    expected = clf.fit(X, y).predict_proba(rows)
    assert_allclose(clf.fit(X[:, order], y).predict_proba(rows[:, order]), expected, 0, 1e-8)


@given(classes, st.sampled_from([None, "auto", "oas"]), seeds)
def test_units_and_origins(cls, amount, seed):
    rng, X, y, rows = small_problem(seed)
    p = X.shape[1]
    units, origin = 10 ** rng.uniform(-9, 9, p) * rng.choice([-1, 1], p), rng.normal(size=p) * 100
    found = (
        cls(shrinkage=amount).fit((X + origin) * units, y).predict_proba((rows + origin) * units)
    )
    assert_allclose(found, cls(shrinkage=amount).fit(X, y).predict_proba(rows), 0, 1e-7)


@given(classes, amounts, seeds)
def test_chunks_and_merges(cls, amount, seed):
    rng, X, y, rows = small_problem(seed)
    batch, stream, merged = cls(shrinkage=amount).fit(X, y), cls(shrinkage=amount), gda.Moments()
    for some in np.array_split(rng.permutation(len(y)), rng.integers(2, 9)):
        stream.partial_fit(X[some], y[some])
        merged = gda.Moments().update(X[some], y[some]) + merged
    for clf in stream, cls(shrinkage=amount).fit_moments(merged):
        assert_allclose(clf.predict_proba(rows), batch.predict_proba(rows), 0, 1e-8)
        assert_allclose(clf.typicality(rows), batch.typicality(rows), 0, 1e-8)


@given(st.sampled_from([gda.LDA, gda.QDA]), st.sampled_from([2, 7, 1000]), seeds)
def test_repeated_rows(cls, times, seed):
    p = np.random.default_rng(seed).integers(20, 60)
    X, y = make_data(100, p, 2 + seed % 2, seed, spread=3)
    y[:6], n = np.arange(6) % (2 + seed % 2), p - 5
    expected = cls().fit(X[:n], y[:n]).predict_proba(X)
    assert_allclose(cls().fit(X[:n], y[:n], np.full(n, times)).predict_proba(X), expected, 0, 1e-8)
    repeated = cls().fit(np.tile(X[:n], (times, 1)), np.tile(y[:n], times))
    assert_allclose(repeated.predict_proba(X), expected, 0, 1e-8)


@pytest.mark.parametrize("cls", [gda.LDA, gda.QDA])
def test_repeated_rows_with_a_disputed_label(cls):
    X, y = make_data(2060, 150, 2, spread=3)
    twice, labels = np.tile(X[:60], (2, 1)), np.tile(y[:60], 2)
    agreed = cls().fit(twice, labels).score(X[60:], y[60:])
    labels[0] = 1 - labels[0]
    assert cls().fit(twice, labels).score(X[60:], y[60:]) > agreed - 0.03 > 0.7


def test_tied_separating_columns_have_equal_votes(estimator):
    y = np.repeat([0, 1], 5)
    assert_allclose(estimator().fit(np.c_[y, y], y).predict_proba([[0, 1], [1, 0]]), 0.5)


@pytest.mark.parametrize("target", ["identity", np.diag([1.0, 2, 3, 4, 5, 6, 7])])
def test_a_shrunk_model_uses_constant_and_one_hot_columns(target):
    X, y = make_data(90, 3, 3)
    X, rows = np.c_[X, np.eye(3)[np.arange(90) % 3], np.ones(90)], make_data(20, 7, 3)[0]
    expected = Reference("LDA", X, y)
    pooled = expected.covariances[0]
    towards = np.eye(7) * pooled.trace() / 7 if isinstance(target, str) else target
    expected.covariances = np.array([0.7 * pooled + 0.3 * towards] * 3)
    clf = gda.LDA(shrinkage=0.3, shrinkage_target=target).fit(X, y)
    assert_allclose(clf.predict_proba(rows), expected.predict_proba(rows), atol=1e-10)


def test_naive_bayes_pooled_fully_is_diagonal_lda():
    X, y = make_data(90, 5, 3)
    expected = gda.LDA(shrinkage=1.0).fit(X, y).predict_proba(X)
    assert_allclose(gda.NaiveBayes(pooling=1).fit(X, y).predict_proba(X), expected, atol=1e-12)


def test_the_amounts_of_a_stack_are_those_of_each_model():
    rng = np.random.default_rng(0)
    rows, divergences = rng.integers(3, 20, (4, 3)) * 1.0, rng.random((4, 3))
    variances, centres = rng.exponential(size=(4, 9)), rng.normal(size=(4, 3, 9))
    stack = tuning.Spectrum(variances, centres, rows, rows.sum(axis=1) - 3, np.full(4, 9.0))
    ridges = tuning.tuned_ridge(stack)
    sharpness, biases = tuning.calibration(stack, ridges[:, None], divergences, 0)
    for b in range(4):
        one = tuning.Spectrum(*(np.asarray(each[b]) for each in stack))
        assert ridges[b] == pytest.approx(tuning.tuned_ridge(one))
        alone = tuning.calibration(one, ridges[b, None], divergences[b], 0)
        assert_allclose(np.r_[sharpness[b], biases[b]], np.r_[alone])


def test_heavy_tails_do_not_pass_for_a_difference_of_size():
    """Wide rows of varying loudness, with columns that each class leaves at 0."""
    rng, y = np.random.default_rng(0), np.arange(2600) % 4
    masks, means = rng.random((4, 200)) < [[0.95], [0.9], [0.8], [0.7]], rng.normal(size=(4, 200))
    noise = rng.normal(size=(2600, 200)) * np.exp(0.5 * rng.normal(size=(2600, 1)))
    X = (noise + 0.15 * means[y]) * np.where(masks[y], 1, 0.3)
    qda, lda = (cls().fit(X[:600], y[:600]).score(X[600:], y[600:]) for cls in (gda.QDA, gda.LDA))
    assert qda > lda
