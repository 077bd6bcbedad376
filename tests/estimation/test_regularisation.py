"""Pooling, shrinkage targets and reduced rank, against their definitions."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import gda
from reference import Reference, make_data

X, y = make_data(500, 6, 5, spread=2)
KEPT = (y > 0) | (np.arange(500) < 200)  # classes of unequal sizes
X, y = X[KEPT] * np.geomspace(0.2, 5, 6), y[KEPT]
MATRIX = np.eye(6) + 0.5
POOLED = Reference("LDA", X, y).covariances[0]


def towards(target, covariance):
    if isinstance(target, np.ndarray):
        return target
    shape = np.diag(POOLED) if target == "diagonal" else np.ones(6)
    return np.mean(np.diag(covariance) / shape) * np.diag(shape)


@pytest.mark.parametrize(
    "target", ["diagonal", "identity", MATRIX], ids=["diagonal", "identity", "array"]
)
@pytest.mark.parametrize("amount", [0, 0.25, 1])
@pytest.mark.parametrize("pooling", [0, 0.3, 1, "LDA"])
def test_pooling_then_shrinkage(target, amount, pooling):
    options = {"shrinkage": amount, "shrinkage_target": target}
    clf = gda.LDA(**options) if pooling == "LDA" else gda.QDA(pooling=pooling, **options)
    expected = Reference("QDA", X, y, pooling=1 if pooling == "LDA" else pooling)
    expected.covariances = np.array(
        [(1 - amount) * C + amount * towards(target, C) for C in expected.covariances]
    )
    assert_allclose(clf.fit(X, y).predict_proba(X), expected.predict_proba(X), atol=1e-10)
    assert_allclose(clf.covariance_ - expected.covariances, 0, atol=1e-12)
    assert_array_equal(clf.shrinkage_, amount)


@pytest.mark.parametrize("amount", ["auto", "oas", "ledoit-wolf"])
def test_qda_pooled_fully_is_lda(amount):
    qda, lda = gda.QDA(pooling=1, shrinkage=amount).fit(X, y), gda.LDA(shrinkage=amount).fit(X, y)
    assert_allclose(qda.shrinkage_, lda.shrinkage_)
    assert_allclose(qda.predict_proba(X), lda.predict_proba(X), atol=1e-10)


@pytest.mark.parametrize("cls", [gda.LDA, gda.QDA])
def test_auto_needs_only_the_moments_and_leaves_them_alone(cls):
    moments = gda.Moments().update(X[:99], y[:99]) + gda.Moments().update(X[99:], y[99:])
    scatter = moments.scatter
    clf = cls(shrinkage="auto")
    assert_allclose(clf.fit_moments(moments).shrinkage_, clf.fit(X, y).shrinkage_)
    assert_array_equal(moments.scatter, scatter)


def test_ledoit_wolf_is_refused_without_the_rows():
    clf = gda.LDA(shrinkage="ledoit-wolf")
    with pytest.raises(ValueError, match="second pass"):
        clf.partial_fit(X, y)
    with pytest.raises(ValueError, match="second pass"):
        clf.fit_moments(gda.Moments().update(X, y))


def test_ledoit_wolf_takes_incomplete_rows():
    holed = np.where((np.arange(len(X)) < 50)[:, None] & (np.arange(6) == 2), np.nan, X)
    clf = gda.QDA(shrinkage="ledoit-wolf", missing="marginalize")
    assert_allclose(clf.fit(holed, y).shrinkage_, clf.fit(X, y).shrinkage_, atol=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shrinkage": 1.5}, "shrinkage must be"),
        ({"shrinkage": "lw"}, "shrinkage must be"),
        ({"shrinkage": True}, "shrinkage must be"),
        ({"pooling": np.nan}, "pooling must be"),
        ({"ddof": -1}, "ddof must be"),
        ({"ddof": 1000}, "no degrees of freedom"),
        ({"shrinkage_target": "eye"}, "shrinkage_target must be"),
        ({"shrinkage_target": np.eye(5)}, "6 features"),
        ({"shrinkage_target": np.tri(6)}, "symmetric"),
        ({"shrinkage_target": -np.eye(6), "shrinkage": 0.9}, "positive definite"),
        ({"shrinkage_target": np.ones((6, 6)), "shrinkage": "auto"}, "positive definite"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        gda.QDA(**options).fit(X, y)


@pytest.mark.parametrize("rank", [1, 2, 4])
@pytest.mark.parametrize("priors", [None, [0.4, 0.1, 0.1, 0.2, 0.2]])
def test_rank_classifies_in_the_first_directions(rank, priors):
    fit = Reference("LDA", X, y, priors=priors)
    gaps = fit.means - fit.priors @ fit.means
    directions = scipy.linalg.eigh(gaps.T * fit.priors @ gaps, POOLED)[1][:, ::-1][:, :rank]
    distances = np.square((X[:, None] - fit.means) @ directions).sum(axis=2)
    clf = gda.LDA(rank=rank, priors=priors).fit(X, y)
    expected = softmax(np.log(fit.priors) - distances / 2, axis=1)
    assert_allclose(clf.predict_proba(X), expected, atol=1e-10)
    assert_allclose(softmax(X @ clf.coef_.T + clf.intercept_, axis=1), expected, atol=1e-10)
    assert clf.transform(X).shape == (len(X), 4)


def test_the_projection_is_centred_whitened_and_of_fixed_sign():
    clf = gda.LDA().fit(X, y)
    projected = clf.transform(X)
    assert_allclose(projected.mean(axis=0), 0, atol=1e-12)
    assert_allclose(Reference("LDA", projected, y).covariances[0], np.eye(4), atol=1e-12)
    loadings = clf.scalings_ * np.sqrt(np.diag(POOLED))[:, None]
    assert_array_equal(loadings.max(axis=0), np.abs(loadings).max(axis=0))

    moved = X * np.geomspace(1e6, 1e-6, 6)
    assert_allclose(gda.LDA().fit(moved[::-1], -y[::-1]).transform(moved), projected, atol=1e-10)
    assert_allclose(gda.LDA(n_components=2).fit_transform(X, y), projected[:, :2], atol=1e-12)


def test_the_projection_keeps_its_width_with_fewer_useful_columns():
    rows = np.c_[X[:, :2], X[:, :2].sum(axis=1), np.ones(len(X))]
    projected = gda.LDA().fit_transform(rows, y)
    assert_allclose(projected[:, :2], gda.LDA().fit_transform(X[:, :2], y), atol=1e-10)
    assert_array_equal(projected[:, 2:], np.zeros((len(X), 2)))


def test_classes_centred_on_zero_explain_nothing():
    centred = X - Reference("LDA", X, y).means[y]
    assert_array_equal(gda.LDA().fit(centred, y).explained_variance_ratio_, 0)


def test_a_stream_refuses_a_target_of_the_wrong_size_at_once():
    with pytest.raises(ValueError, match="6 features"):
        gda.LDA(shrinkage=0.1, shrinkage_target=np.eye(5)).partial_fit(X, y)


@pytest.mark.parametrize("option", ["rank", "n_components"])
def test_more_directions_than_there_are(option):
    with pytest.raises(ValueError, match=f"{option}=5 cannot be larger"):
        gda.LDA(**{option: 5}).fit(X, y)
