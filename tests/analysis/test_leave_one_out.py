"""loo_predict_proba equals refitting without each row."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import load_iris

import gda
from reference import Reference, make_data

pytestmark = pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")

TARGET = np.diag([1.0, 2, 3, 4]) + 0.5


def refitted(clf, X, y, weights=None):
    weights = np.ones(len(X)) if weights is None else weights
    other = clone(clf).set_params(priors=clf.priors_)
    return [
        other.fit(X, y, weights * (np.arange(len(X)) != i)).predict_proba(X[[i]])[0]
        for i in range(len(X))
    ]


def assert_equals_refits(clf, X, y, weights=None, tolerance=1e-9):
    found = clf.fit(X, y, weights).loo_predict_proba(X, y, weights)
    assert_allclose(found, refitted(clf, X, y, weights), rtol=tolerance, atol=1e-14)


@pytest.mark.parametrize("ddof", [0, 1])
def test_against_the_reference(estimator, ddof):
    X, y = make_data(50, 4, 3)
    clf = estimator(ddof=ddof, shrinkage=0).fit(X, y)
    for i, found in enumerate(clf.loo_predict_proba(X, y)):
        rest = np.delete(X, i, 0), np.delete(y, i)
        without = Reference(estimator.__name__, *rest, ddof=ddof, priors=clf.priors_)
        assert_allclose(found, without.predict_proba(X[[i]])[0], atol=1e-12)


def test_iris_errors():
    X, y = load_iris(return_X_y=True)
    lda, qda = (make().fit(X, y).loo_predict_proba(X, y) for make in (gda.LDA, gda.QDA))
    assert (np.flatnonzero(lda.argmax(axis=1) != y) + 1).tolist() == [71, 84, 134]
    assert (qda.argmax(axis=1) != y).sum() == 4


@pytest.mark.parametrize("weights", [None, "whole", "light"])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("NaiveBayes", {}),
        ("LDA", {"rank": 2, "priors": [0.5, 0.5, 0]}),
        ("LDA", {"shrinkage": 0.3, "shrinkage_target": "identity"}),
        ("LDA", {"shrinkage": 1.0, "shrinkage_target": TARGET}),
        ("QDA", {}),
        ("QDA", {"shrinkage": 0}),
        ("NaiveBayes", {"shrinkage": 0}),
        ("QDA", {"pooling": 0.4}),
        ("QDA", {"shrinkage": 0.2, "shrinkage_target": TARGET}),
        ("QDA", {"pooling": 0.4, "shrinkage": 0.2, "shrinkage_target": "identity"}),
    ],
)
def test_options_and_weights(kind, options, weights):
    X, y = make_data(45, 4, 3)
    whole = np.random.default_rng(0).integers(0, 4, 45)
    weights = {None: None, "whole": whole, "light": whole / whole.sum()}[weights]
    assert_equals_refits(getattr(gda, kind)(**options), X, y, weights)


@pytest.mark.parametrize("options", [{}, {"shrinkage": 0.3, "shrinkage_target": "identity"}])
@pytest.mark.parametrize("kind", ["LDA", "QDA"])
def test_columns_left_out(kind, options):
    X, y = make_data(45, 3, 3)
    assert_equals_refits(getattr(gda, kind)(**options), np.c_[X, X[:, 0] - X[:, 1], [7] * 45], y)


@pytest.mark.parametrize("options", [{"pooling": 0.1}, {"shrinkage": 0.1}])
def test_classes_that_are_singular_alone(options):
    assert_equals_refits(gda.QDA(shrinkage_target="identity", **options), *make_data(20, 8, 4))


@pytest.mark.parametrize("clf", [gda.LDA(), gda.QDA(pooling=0.5)], ids=["LDA", "QDA"])
def test_a_class_of_one_row_has_no_chance_without_it(clf):
    X, y = make_data(30, 3, 2)
    y[4] = 2
    assert_equals_refits(clf, X, y)
    assert clf.loo_predict_proba(X, y)[4, 2] == 0


def test_no_column_is_used():
    clf = gda.QDA(shrinkage=0.2, shrinkage_target="identity")
    assert_equals_refits(clf, np.ones((7, 1)), np.arange(7) % 2)


def test_far_apart_classes_and_offsets(estimator):
    X, y = make_data(60, 3, 4)
    assert_equals_refits(estimator(), X + 1e6 * (y[:, None] > 1), y, tolerance=1e-7)


def test_incomplete_rows():
    X, y = make_data(45, 3, 3)
    X[::7, 1] = np.nan
    assert_equals_refits(gda.NaiveBayes(missing="marginalize"), X, y)


def test_any_order_chunking_container_and_precision(estimator):
    X, y = make_data(60, 3, 3)
    expected = estimator().fit(X, y).loo_predict_proba(X, y)
    frame, labels = pd.DataFrame(X.astype(np.float32), columns=[*"abc"]), np.array([*"xyz"])[y]
    clf = estimator().partial_fit(frame[:25], labels[:25], classes=["zz"])
    found = clf.partial_fit(frame[25:], labels[25:]).loo_predict_proba(frame[::-1], labels[::-1])
    assert found.dtype == np.float32
    assert_allclose(found[::-1], np.c_[expected, [0] * 60], atol=1e-5)
    merged = estimator().fit_moments(gda.Moments().update(X, y))
    assert_allclose(merged.loo_predict_proba(X, y), expected, atol=1e-12)


def test_other_rows_are_refused(estimator):
    X, y = make_data(60, 3, 3)
    clf, nudged = estimator().fit(X, y), X.copy()
    nudged[5, 1] += 1e-4
    spread = clf.means_[y] + 1.001 * (X - clf.means_[y])
    for given in [(X[1:], y[1:]), (nudged, y), (spread, y), (X, y[::-1]), (X, y + 1), (X, y, 2.0)]:
        with pytest.raises(ValueError, match="training rows"):
            clf.loo_predict_proba(*given)


@pytest.mark.parametrize(
    "options",
    [{"shrinkage": "auto"}, {"shrinkage": "oas"}, {"shrinkage": 0.1}, {"rank": 1}],
    ids=str,
)
def test_options_with_no_closed_form(options):
    assert_equals_refits(gda.LDA(**options), *make_data(60, 3, 3))


@pytest.mark.parametrize("n", range(10, 48, 3))
def test_wherever_a_row_less_changes_the_estimate(estimator, n):
    assert_equals_refits(estimator(), *make_data(n, 4, 2))


def without_each_row(clf, X, y):
    other = clone(clf).set_params(priors=clf.priors_)
    fits = (other.fit(np.delete(X, i, 0), np.delete(y, i)) for i in range(len(X)))
    return [fit.predict_proba(row[None])[0] for fit, row in zip(fits, X, strict=True)]


@pytest.mark.parametrize(
    "clf",
    [
        gda.LDA(half_life=20),
        gda.QDA(shrinkage="ledoit-wolf"),
        gda.LDA(missing="marginalize"),
        gda.RDACV(cv=2),
    ],
    ids=repr,
)
def test_fits_that_moments_cannot_repeat(clf):
    X, y = make_data(36, 3, 2)
    X[3::9, 1] = np.nan if clf.missing == "marginalize" else 0
    assert_allclose(clf.fit(X, y).loo_predict_proba(X, y), without_each_row(clf, X, y), atol=1e-9)
    with pytest.raises(ValueError, match="training rows"):
        clf.loo_predict_proba(X + 0.5, y)


def test_a_stream_between_refreshes_leaves_rows_out_of_the_exact_fit():
    X, y = make_data(100, 4, 2)
    clf = gda.LDA(refresh=50).fit(X[:90], y[:90]).partial_fit(X[90:], y[90:])
    assert_allclose(clf.loo_predict_proba(X, y), gda.LDA().fit(X, y).loo_predict_proba(X, y))


def test_a_search_cannot_be_repeated_from_its_model_alone():
    X, y = make_data(36, 3, 2)
    with pytest.raises(ValueError, match=r"RDACV\.load"):
        gda.RDACV().fit(X, y).model_.loo_predict_proba(X, y)


@pytest.mark.parametrize("offset", [0, 1e10])
def test_a_row_that_alone_gives_a_column_its_spread(estimator, offset):
    X, y = make_data(60, 3, 2)
    X[:, 2] = offset + 0.3 * np.isin(
        np.arange(60), [7] if estimator is gda.LDA else [7, y.argmin()]
    )
    y[7] = 1
    assert_equals_refits(estimator(), X, y, tolerance=1e-9 + 1e-13 * offset)
    if estimator is not gda.LDA:
        with pytest.raises(ValueError, match=r"without row \d+: The covariance is singular"):
            estimator(shrinkage=0).fit(X, y).loo_predict_proba(X, y)


def test_singular_data(estimator):
    X, y = make_data(60, 3, 2)
    X[:, 0] = y
    assert_equals_refits(estimator(), X, y)
