"""With ddof=0 the numbers are scikit-learn's."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.covariance import ledoit_wolf, oas
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.fixes import parse_version

import gda
from reference import make_data

divides_by_n = pytest.mark.skipif(
    parse_version(sklearn.__version__) < parse_version("1.9.1"),
    reason="earlier scikit-learn divides the scatter by other numbers",
)


@pytest.fixture(params=[2, 5])
def data(request):
    X, y = make_data(400, 7, request.param, spread=2)
    kept = (y > 0) | (np.arange(400) < 200)  # classes of unequal sizes
    return X[kept], y[kept]


def assert_same(ours, theirs, X, methods=(), attributes=()):
    for name in ("predict_proba", "predict_log_proba", "predict", *methods):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), rtol=0, atol=1e-10)
    for name in attributes:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-10)
        assert getattr(ours, name).shape == getattr(theirs, name).shape


@divides_by_n
@pytest.mark.parametrize("given_priors", [False, True])
def test_lda(data, given_priors):
    X, y = data
    priors = np.random.default_rng(0).dirichlet(np.ones(y.max() + 1)) if given_priors else None
    ours = gda.LDA(ddof=0, priors=priors).fit(X, y)
    theirs = LinearDiscriminantAnalysis(priors=priors).fit(X, y)
    fitted = ["coef_", "intercept_", "means_", "priors_", "explained_variance_ratio_"]
    assert_same(ours, theirs, X, ["decision_function"], fitted)
    signs = np.sign((ours.scalings_ * theirs.scalings_).sum(axis=0))
    assert_allclose(ours.scalings_ * signs, theirs.scalings_, atol=1e-10)
    assert_allclose(ours.transform(X) * signs, theirs.transform(X), atol=1e-10)


def test_lda_with_shrinkage(data):
    X, y = data
    ours = gda.LDA(ddof=0, shrinkage=0.3, shrinkage_target="identity").fit(X, y)
    theirs = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.3).fit(X, y)
    assert_same(ours, theirs, X, attributes=["covariance_"])


@divides_by_n
@pytest.mark.parametrize("amount", [0.0, 0.2])
def test_qda_and_its_reg_param(data, amount):
    X, y = data
    ours = gda.QDA(ddof=0, shrinkage=amount, shrinkage_target=np.eye(7)).fit(X, y)
    theirs = QuadraticDiscriminantAnalysis(reg_param=amount, store_covariance=True).fit(X, y)
    assert_same(ours, theirs, X, ["decision_function"])
    assert_allclose(ours.covariance_, theirs.covariance_, atol=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
def test_naive_bayes(data, weighted):
    X, y = data
    weights = np.random.default_rng(0).exponential(size=len(y)) if weighted else None
    ours, theirs = gda.NaiveBayes(ddof=0), GaussianNB(var_smoothing=0)
    assert_same(ours.fit(X, y, weights), theirs.fit(X, y, weights), X)
    assert_allclose(ours.covariance_, theirs.var_)


@pytest.mark.parametrize(("name", "peer"), [("oas", oas), ("ledoit-wolf", ledoit_wolf)])
@pytest.mark.parametrize("target", ["identity", "diagonal", "array"])
@pytest.mark.parametrize(("n", "p"), [(600, 8), (45, 60)])
def test_amounts_of_shrinkage(name, peer, target, n, p):
    X, y = make_data(n, p, 3)
    X = X.cumsum(axis=1)  # far from any target, so that no amount is clipped
    centred = X - np.array([X[y == k].mean(axis=0) for k in range(3)])[y]
    matrix = 0.5 ** np.abs(np.subtract.outer(range(p), range(p)))
    root = {
        "identity": np.eye(p),
        "diagonal": np.diag(centred.std(axis=0)),
        "array": np.linalg.cholesky(matrix),
    }[target]
    moved = np.linalg.solve(root, centred.T).T
    options = {
        "ddof": 0,
        "shrinkage": name,
        "shrinkage_target": matrix if target == "array" else target,
    }

    lda, qda = gda.LDA(**options).fit(X, y), gda.QDA(**options).fit(X, y)
    pooled, amount = peer(moved, assume_centered=True)
    assert 0 < amount < 1
    assert lda.shrinkage_ == pytest.approx(amount)
    assert_allclose(qda.shrinkage_, [peer(moved[y == k])[1] for k in range(3)])
    if target != "array":  # which is taken as it is, where the peer scales its target
        assert_allclose(lda.covariance_, root @ pooled @ root.T)
