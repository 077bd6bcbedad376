"""missing="marginalize": a row scores as it would under a fit on the columns that it has."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

import gda
from memory import peak_bytes
from reference import Reference, make_data

METHODS = [
    "predict",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
    "mahalanobis",
    "log_likelihood",
    "score_samples",
    "typicality",
]


def with_holes(X, seed=0):
    """Rows that lack anything from no columns to all but one."""
    rng = np.random.default_rng(seed)
    holes = rng.random(X.shape) < rng.random((len(X), 1))
    holes[np.arange(len(X)), rng.integers(X.shape[1], size=len(X))] = False
    return np.where(holes, np.nan, X)


@pytest.fixture(params=["batches", "sub-models"])
def route(request, monkeypatch):
    common = request.param == "sub-models"
    monkeypatch.setattr(
        gda.gaussians.patterns, "_repays_a_model", lambda _, sizes, __: (sizes > 0) & common
    )


def assert_equals_refits(make, X, y, rows, methods=METHODS, tolerance=1e-9):
    clf = make(missing="marginalize").fit(X, y)
    found = {name: getattr(clf, name)(rows) for name in methods}
    labels, probabilities = clf.predict_top_k(rows, 2)
    for i, row in enumerate(rows):
        has = ~np.isnan(row)
        refit = make().fit(X[:, has], y)
        for name in methods:
            expected = getattr(refit, name)([row[has]])[0]
            assert_allclose(found[name][i], expected, tolerance, tolerance, err_msg=name)
        best = refit.predict_top_k([row[has]], 2)
        assert_array_equal(labels[i], best[0][0])
        assert_allclose(probabilities[i], best[1][0], atol=tolerance)


@pytest.mark.parametrize("K", [2, 4])
def test_every_method_equals_a_fit_on_the_observed_columns(estimator, route, K):
    X, y = make_data(300, 7, K)
    assert_equals_refits(estimator, X, y, with_holes(X[:40]))


def test_cost_and_priors(estimator, route):
    X, y = make_data(300, 5, 3)
    options = {"cost": [[0, 1, 1], [9, 0, 1], [1, 1, 0]], "priors": [0.7, 0.3, 0]}
    assert_equals_refits(lambda **more: estimator(**options, **more), X, y, with_holes(X[:40]))


@pytest.mark.parametrize("p", [3, 64, 70])
def test_against_scipy(estimator, kernel, p):
    X, y = make_data(600, p, 3)
    rows, reference = with_holes(X[:12]), Reference(estimator.__name__, X, y)
    clf = estimator(missing="marginalize", shrinkage=0).fit(X, y)
    for row, density, typicality in zip(
        rows, clf.score_samples(rows), clf.typicality(rows), strict=True
    ):
        has = ~np.isnan(row)
        pairs = zip(reference.means, reference.covariances, strict=True)
        classes = [multivariate_normal(m[has], C[np.ix_(has, has)]) for m, C in pairs]
        joint = [each.logpdf(row[has]) for each in classes] + np.log(reference.priors)
        best = classes[joint.argmax()]
        distance = 2 * (best.logpdf(best.mean) - best.logpdf(row[has]))
        assert density == pytest.approx(logsumexp(joint), abs=1e-10)
        expected = reference.typicality(distance, joint.argmax(), has.sum())
        assert typicality == pytest.approx(expected, abs=1e-10)


def test_a_row_with_nothing_gets_the_priors(estimator):
    X, y = make_data(90, 3, 3)
    clf = estimator(missing="marginalize", priors=[0.2, 0.5, 0.3]).fit(X, y)
    rows = np.full((20_000, 3), np.nan)
    assert_allclose(clf.predict_proba(rows), np.tile(clf.priors_, (len(rows), 1)), atol=1e-15)
    assert_array_equal(clf.predict_top_k(rows[:1], 3)[0], [[1, 2, 0]])
    assert_array_equal(clf.mahalanobis(rows[:1]), [[0, 0, 0]])
    assert_allclose(clf.score_samples(rows[:1]), 0, atol=1e-15)
    assert_array_equal(clf.typicality(rows[:1]), 1)


@pytest.mark.parametrize("kind", ["LDA", "QDA"])
def test_a_dropped_column_stands_in_for_those_it_depends_on(kind, route):
    X, y = make_data(300, 4, 3)
    X = np.c_[X, 3 * X[:, 0] + 1, X[:, 1] - 2 * X[:, 2], X[:, 0] + X[:, 1], np.full(300, 0.1)]
    rows = with_holes(X[:80])
    assert_equals_refits(getattr(gda, kind), X, y, rows[~np.isnan(rows[:, :7]).all(axis=1)])


def test_classes_far_apart_in_a_column_that_may_be_missing(estimator, route):
    X, y = make_data(300, 5, 4)
    X[:, 0] += 1e7 * (y > 1)
    methods = ["predict_proba", "mahalanobis", "score_samples", "typicality"]
    assert_equals_refits(estimator, X, y, with_holes(X[:40]), methods, 1e-8)


def test_nearly_equal_columns_do_not_spoil_rows_that_lack_them(estimator, route):
    X, y = make_data(300, 6, 3)
    X[:, 1] = X[:, 0] + 1e-5 * X[:, 1]
    rows = X[:10].copy()
    rows[:, :2] = np.nan
    assert_equals_refits(estimator, X, y, rows)


def test_units_and_offsets_change_nothing(estimator, route):
    X, y = make_data(300, 4, 3)
    rows, scale, shift = with_holes(X[:50]), [1e-12, 1, 1e12, 1], [0, 1e6, 0, 0]
    expected = estimator(missing="marginalize").fit(X, y).predict_proba(rows)
    moved = estimator(missing="marginalize").fit(X * scale + shift, y)
    assert_allclose(moved.predict_proba(rows * scale + shift), expected, atol=1e-8)


def test_remote_rows(estimator, route):
    X, y = make_data(300, 4, 3)
    rows = with_holes(X[:20]) * np.geomspace(1e20, 1e307, 20)[:, None]
    assert_equals_refits(estimator, X, y, rows)


def test_rank_keeps_the_means_of_the_full_model(route):
    X, y = make_data(400, 5, 4)
    clf, rows = gda.LDA(rank=1, missing="marginalize").fit(X, y), with_holes(X[:20])
    direction, centre = clf.scalings_[:, 0], X.mean(axis=0)
    means = centre + np.outer((clf.means_ - centre) @ direction, clf.covariance_ @ direction)
    for row, found in zip(rows, clf.predict_proba(rows), strict=True):
        has = ~np.isnan(row)
        around = multivariate_normal(row[has], clf.covariance_[np.ix_(has, has)])
        assert_allclose(found, softmax(around.logpdf(means[:, has])), atol=1e-10)


def test_transform_is_the_conditional_expectation(route):
    X, y = make_data(400, 6, 3)
    clf, rows = gda.LDA(missing="marginalize").fit(X, y), with_holes(X[:30])
    C, filled = clf.covariance_, []
    for row, probabilities in zip(rows, clf.predict_proba(rows), strict=True):
        has = ~np.isnan(row)
        slopes = np.linalg.solve(C[np.ix_(has, has)], C[has])
        filled.append(probabilities @ (clf.means_ + (row - clf.means_)[:, has] @ slopes))
    assert_allclose(clf.transform(rows), clf.transform(np.array(filled)), atol=1e-10)
    assert_allclose(clf.transform(np.full((1, 6), np.nan)), 0, atol=1e-12)


def test_a_declared_class_with_no_rows(estimator, route):
    X, y = make_data(200, 4, 2)
    clf = estimator(missing="marginalize").partial_fit(X, y, classes=[0, 1, 2])
    rows, without = with_holes(X[:20]), estimator(missing="marginalize").fit(X, y)
    assert_allclose(clf.predict_proba(rows), np.c_[without.predict_proba(rows), [0] * 20])
    assert_allclose(clf.mahalanobis(rows), np.c_[without.mahalanobis(rows), [np.inf] * 20])


def test_float32_out_frames_and_object_labels(estimator, route):
    X, y = make_data(200, 4, 3)
    names, labels = list("abcd"), np.array(["x", "yy", "z"], dtype=object)
    rows = with_holes(X).astype(np.float32)
    plain = estimator(missing="marginalize").fit(X, y)
    clf = estimator(missing="marginalize").fit(pd.DataFrame(X, columns=names), labels[y])
    frame, out = pd.DataFrame(rows, columns=names), np.empty((200, 3), np.float32)
    assert clf.predict_proba(frame, out=out) is out
    assert_allclose(out, plain.predict_proba(rows.astype(float)), atol=1e-4)
    assert_array_equal(clf.predict(frame), labels[plain.predict(rows)])
    assert_array_equal(clf.typicality(frame), plain.typicality(rows))


def test_complete_rows_and_the_input_are_untouched(estimator):
    X, y = make_data(500, 5, 3)
    rows = with_holes(X)
    before, complete = rows.copy(), ~np.isnan(rows).any(axis=1)
    found = estimator(missing="marginalize").fit(X, y).predict_proba(rows)
    assert_array_equal(found[complete], estimator().fit(X, y).predict_proba(X)[complete])
    assert_array_equal(rows, before)


def test_infinity_is_an_error_even_beside_a_missing_value(estimator):
    X, y = make_data(90, 3, 3)
    with pytest.raises(ValueError, match=r"row 1, column 2.*infinity"):
        estimator(missing="marginalize").fit(X, y).predict([[np.nan, 0, 0], [np.nan, 0, np.inf]])


def test_threads_change_no_bit(monkeypatch):
    monkeypatch.setattr(gda._base.machine, "_STEP_CYCLES", 1e5)
    X, y = make_data(30_000, 5, 3)
    model, rows = gda.QDA(missing="marginalize").fit(X, y).model_, with_holes(X)
    one, three = (model.with_options(n_threads=n).predict_proba(rows) for n in (1, 3))
    assert_array_equal(one, three)


def test_memory_is_bounded_when_every_row_has_its_own_pattern():
    X, y = make_data(20_000, 60, 3)
    clf = gda.LDA(missing="marginalize").fit(X, y)
    X[np.random.default_rng(0).random(X.shape) < 0.3] = np.nan
    clf.predict(X[:10])
    with peak_bytes(below=48e6):
        clf.predict(X)
