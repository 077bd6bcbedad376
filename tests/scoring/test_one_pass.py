"""`classify` gives what the separate methods give, by every route."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chi2

import gda
from reference import make_data

NAMES = np.array(["ant", "bee", "cat", "doe"], dtype=object)


def awkward(X):
    """With remote rows, a common pattern of gaps and many rare ones."""
    rows = np.tile(X, (20, 1))
    rows[::2, 1] = np.nan
    rows[np.random.default_rng(0).random(rows.shape) < 0.02] = np.nan
    rows[5::501] *= 1e200
    return rows


@pytest.mark.parametrize("spread", [2, 1e5])
@pytest.mark.parametrize("cost", [None, np.arange(16.0).reshape(4, 4) % 5])
def test_it_equals_the_separate_methods(estimator, cost, spread):
    X, y = make_data(800, 6, 4, spread=spread)
    clf = estimator(cost=cost, missing="marginalize").fit(X, NAMES[y])
    rows = awkward(X)
    together = clf.classify(rows, proba=True, top_k=2, typicality=True)
    assert_array_equal(together.labels, clf.predict(rows))
    assert_allclose(together.proba, clf.predict_proba(rows), atol=1e-10)
    assert_allclose(together.typicality, clf.typicality(rows), atol=1e-10)
    assert_allclose(together.top_proba, clf.predict_top_k(rows, 2)[1], atol=1e-10)
    assert_array_equal(together.top_labels[:, 0], NAMES[together.proba.argmax(axis=1)])


def test_float32_redoes_a_row_that_any_output_doubts(estimator):
    X, y = make_data(3000, 30, 3, spread=3)
    clf = estimator().fit(X, y)
    inside, outside = clf.means_[0], clf.means_[1]
    for _ in range(60):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if clf.predict([middle]) == 0 else (inside, middle)
    ties = (inside + 1e-7 * np.random.default_rng(0).normal(size=X.shape)).astype(np.float32)
    expected = clf.predict(ties.astype(np.float64))
    assert len(set(expected)) == 2
    assert_array_equal(clf.classify(ties, proba=True, typicality=True).labels, expected)


def test_typicality_is_of_the_cheapest_class_even_with_a_prior_of_zero():
    X, y = make_data(600, 3, 3)
    clf = gda.LDA(priors=[0.5, 0.5, 0], cost=[[0, 1, 0.1], [1, 0, 0.1], [1, 1, 0]]).fit(X, y)
    model = gda.Model.from_parameters(clf.means_, np.eye(3), clf.priors_, cost=clf.cost)
    labels, *_, typicality = model.classify(X, typicality=True)
    assert (labels == 2).any()
    assert_allclose(typicality, chi2.sf(np.square(X - clf.means_[labels]).sum(axis=1), 3))


def test_only_what_is_asked_for_is_given():
    X, y = make_data(90, 3, 3)
    clf = gda.LogisticRegression().fit(X, y)
    labels, proba, *others = clf.classify(X, proba=True)
    assert_array_equal(labels, clf.predict(X))
    assert_array_equal(proba, clf.predict_proba(X))
    assert others == [None] * 3
    with pytest.raises(ValueError, match="top_k is 4, but there are only 3"):
        clf.classify(X, top_k=4)
