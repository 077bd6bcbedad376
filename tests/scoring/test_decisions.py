"""cost, boundary and other priors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gda
from reference import Reference, make_data


@pytest.mark.parametrize("n", [1, 2000])
@pytest.mark.parametrize("K", [2, 11])
def test_cost_gives_the_cheapest_label_and_changes_no_probability(estimator, kernel, K, n):
    X, y = make_data(2000, 4, K)
    cost = np.random.default_rng(0).normal(size=(K, K)) - 2 * np.eye(K)
    clf, known = estimator(cost=cost).fit(X, y), Reference(estimator.__name__, X, y)
    probabilities = known.predict_proba(X[:n])
    cheapest = (probabilities @ cost).argmin(axis=1)
    assert_array_equal(clf.predict(X[:n]), cheapest)
    assert_allclose(clf.predict_proba(X[:n]), probabilities, atol=1e-12)
    distances = known.mahalanobis(X[:n])[np.arange(n), cheapest]
    assert_allclose(clf.typicality(X[:n]), known.typicality(distances, cheapest, 4), atol=1e-12)


def test_a_tie_in_cost_goes_to_the_first_class():
    model = gda.Model.from_parameters([[-1.0], [1], [1]], [[1.0]], cost=1 - np.eye(3))
    assert model.predict([[0.0], [2]]).tolist() == [0, 1]


def test_a_class_with_no_rows_can_stand_for_rejection(estimator):
    X, y = make_data(300, 2, 2)
    clf = estimator(cost=[[0, 1, 0.3], [1, 0, 0.3], [0, 0, 0]]).partial_fit(X, y, classes=[2])
    assert_array_equal(clf.predict(X) == 2, clf.predict_proba(X).max(axis=1) < 0.7)


@pytest.mark.parametrize("options", [{}, {"priors": [0.1, 0.2, 0.7]}])
def test_boundary_is_the_log_odds(estimator, options):
    X, y = make_data(300, 4, 3)
    logs = Reference(estimator.__name__, X, y, **options).predict_log_proba(X)
    wide = np.c_[X, np.full(300, 5.0)]
    clf = estimator(**options).fit(wide, np.array([*"abc"])[y])
    quadratic, linear, constant = clf.boundary("c", "a")
    found = np.einsum("ni,ij,nj->n", wide, quadratic, wide) + wide @ linear + constant
    assert_allclose(found, logs[:, 2] - logs[:, 0], atol=1e-10)
    assert_array_equal(quadratic, quadratic.T)
    assert quadratic.any() == (estimator is not gda.LDA)


def test_boundary_follows_rank():
    X, y = make_data(400, 4, 4)
    clf = gda.LDA(rank=1).fit(X, y)
    _, linear, constant = clf.boundary(1, 3)
    assert_allclose(X @ linear + constant, clf.predict_log_proba(X) @ [0, 1, 0, -1], atol=1e-10)


def test_boundary_with_priors_of_zero_or_an_unknown_class():
    model = gda.Model.from_parameters([[0.0], [1], [2]], [[1.0]], [1, 0, 0])
    assert model.boundary(0, 1)[2] == np.inf
    with pytest.raises(ValueError, match="prior of 0"):
        model.boundary(1, 2)
    with pytest.raises(ValueError, match="b=7 is not one of the classes"):
        model.boundary(0, 7)


@pytest.mark.parametrize("priors", [None, "uniform", [0.6, 0.4, 0], {0: 0.1, 1: 0.1, 2: 0.8}])
@pytest.mark.parametrize("make", [gda.QDA, gda.NaiveBayes, lambda **more: gda.LDA(rank=1, **more)])
def test_other_priors_equal_a_refit(make, priors):
    X, y = make_data(200, 3, 3)
    model = make(priors=[0.2, 0.5, 0.3]).fit(X, y).model_
    before = model.predict_proba(X)
    changed, refit = model.with_options(priors=priors), make(priors=priors).fit(X, y)
    assert_allclose(changed.predict_proba(X), refit.predict_proba(X), atol=1e-12)
    assert_allclose(changed.score_samples(X), refit.score_samples(X), atol=1e-12)
    assert_array_equal(model.predict_proba(X), before)


def test_a_model_is_immutable_and_only_decisions_can_change():
    model = gda.LDA().fit(*make_data(50, 2, 2)).model_
    with pytest.raises(TypeError, match="shrinkage"):
        model.with_options(shrinkage=0.5)
    with pytest.raises(AttributeError, match="with_options"):
        model.priors = [0.5, 0.5]
    with pytest.raises(ValueError, match="read-only"):
        model.means[0] = 0
