"""Missing values, leave-one-out, RDACV and sampling, beside what a user would otherwise write."""

from functools import partial

import numpy as np
import pytest
from scipy.linalg import solve_triangular
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import gda
from harness.agreement import same_numbers
from harness.data import Shape, dataset
from harness.large_sets import fashion_part

KINDS = ["LDA", "QDA", "NaiveBayes"]


def full_covariances(clf):
    """(1, p, p) or (K, p, p)."""
    p = clf.n_features_in_
    is_diagonal = isinstance(clf, gda.NaiveBayes)
    return (clf.covariance_[:, None] * np.eye(p) if is_diagonal else clf.covariance_).reshape(
        -1, p, p
    )


def by_pattern(clf, X):
    """One factorisation for each pattern of missing values."""
    covariances, scores = full_covariances(clf), np.empty((len(X), len(clf.classes_)))
    keys = np.packbits(np.isnan(X), axis=1)
    _, numbers = np.unique(keys.view(f"V{keys.shape[1]}").ravel(), return_inverse=True)
    for rows in np.split(numbers.argsort(), np.bincount(numbers).cumsum()[:-1]):
        has = ~np.isnan(X[rows[0]])
        values, means = X[rows][:, has], clf.means_[:, has]
        factors = np.linalg.cholesky(covariances[:, has][:, :, has])
        if len(factors) == 1:
            centres = solve_triangular(factors[0], means.T, lower=True)
            weights = solve_triangular(factors[0], centres, lower=True, trans="T")
            scores[rows] = values @ weights - 0.5 * np.square(centres).sum(axis=0)
            continue
        for k, factor in enumerate(factors):
            white = solve_triangular(factor, (values - means[k]).T, lower=True, check_finite=False)
            distances = np.einsum("ij,ij->j", white, white)
            scores[rows, k] = -0.5 * distances - np.log(factor.diagonal()).sum()
    return softmax(scores + np.log(clf.priors_), axis=1)


def masked_products(clf, X):
    """Naive Bayes with missing values is three matrix products."""
    has, filled, precisions = ~np.isnan(X), np.nan_to_num(X), 1 / clf.covariance_
    constants = clf.means_**2 * precisions - np.log(precisions)
    scores = filled @ (clf.means_ * precisions).T
    scores -= 0.5 * (filled**2 @ precisions.T + has @ constants.T)
    return softmax(scores + np.log(clf.priors_), axis=1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("patterns", "n"), [("none missing", 500_000), ("8 patterns", 200_000), ("own patterns", 5000)]
)
def test_marginalize(race, kind, patterns, n):
    X, y = dataset(shape := Shape(n, 32, 10))
    clf, rng = getattr(gda, kind)(missing="marginalize").fit(X, y), np.random.default_rng(0)
    if patterns == "none missing":
        strict = getattr(gda, kind)().fit(X, y)
        peers = {"gda, missing='error'": lambda: strict.predict_proba(X)}
    else:
        holes = rng.random((8 if patterns == "8 patterns" else n, shape.p)) < 0.2
        X = np.where(holes[rng.permutation(n) % len(holes)], np.nan, X)
        peers = {"NumPy": lambda: (masked_products if kind == "NaiveBayes" else by_pattern)(clf, X)}
    case, agree = f"{shape} {kind} {patterns}", same_numbers("float64")
    race("Missing values", case, lambda: clf.predict_proba(X), peers, agree=agree)


@pytest.mark.parametrize("kind", KINDS)
def test_fit_with_gaps(race, kind):
    X, y = dataset(shape := Shape(20_000, 32, 5))
    X = np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.nan, X)
    theirs = make_pipeline(IterativeImputer(), LinearDiscriminantAnalysis())
    ours, peers = (
        getattr(gda, kind)(missing="marginalize"),
        {"scikit-learn": partial(theirs.fit, X, y)},
    )
    race("Missing values", f"{shape} {kind} fit", lambda: ours.fit(X, y), peers)


@pytest.mark.parametrize("kind", KINDS[:2])
@pytest.mark.parametrize("shape", [Shape(60, 40, 3), Shape(300, 200, 4), Shape(1000, 800, 5)])
def test_automatic_fit(race, kind, shape):
    X, y = dataset(shape)
    ours = getattr(gda, kind)(shrinkage="auto")
    theirs = {"LDA": LinearDiscriminantAnalysis, "QDA": QuadraticDiscriminantAnalysis}[kind]
    solver = "lsqr" if kind == "LDA" else "eigen"
    peers = {"scikit-learn": lambda: theirs(solver=solver, shrinkage="auto").fit(X, y)}
    race("Few rows", f"{shape} {kind}", lambda: ours.fit(X, y), peers)


@pytest.mark.parametrize("kind", KINDS)
def test_leave_one_out(race, kind):
    X, y = dataset(shape := Shape(500, 16, 4))
    ours, priors = getattr(gda, kind)(ddof=0), np.full(shape.K, 1 / shape.K)
    theirs = {
        "LDA": LinearDiscriminantAnalysis(priors=priors),
        "QDA": QuadraticDiscriminantAnalysis(priors=priors),
        "NaiveBayes": GaussianNB(priors=priors, var_smoothing=0),
    }[kind]

    def refits():
        return cross_val_predict(theirs, X, y, cv=LeaveOneOut(), method="predict_proba")

    race(
        "Model choice",
        f"{shape} {kind} leave-one-out",
        lambda: ours.fit(X, y).loo_predict_proba(X, y),
        {"scikit-learn": refits},
        agree=same_numbers("float64"),
    )


@pytest.mark.parametrize("shape", [Shape(300, 8, 3), Shape(20_000, 32, 10), Shape(3000, 128, 5)])
def test_rdacv(race, shape):
    """scikit-learn's QDA has no pooling, so its grid has as many amounts of shrinkage instead."""
    X, y = dataset(shape)
    ours = gda.RDACV()
    amounts = np.linspace(0, 0.7, len(ours.fit(X, y).cv_results_["params"]))
    search = partial(GridSearchCV, QuadraticDiscriminantAnalysis(solver="eigen"))
    peers = {
        "scikit-learn, one job": lambda: search({"shrinkage": amounts}).fit(X, y),
        "scikit-learn, all cores": lambda: search({"shrinkage": amounts}, n_jobs=-1).fit(X, y),
    }
    race("Model choice", f"{shape} RDACV", lambda: ours.fit(X, y), peers, target=10, rounds=2)


def test_rdacv_on_fashion_mnist(race):
    (X, y), clf, case = fashion_part("train"), gda.RDACV(), "3,000 Fashion-MNIST images"
    row = race("Model choice", f"{case} RDACV", lambda: clf.fit(X[:3000], y[:3000]), {}, rounds=1)
    accuracy = clf.score(*fashion_part("t10k"))
    race.record("RDACV accuracy", case, {"test accuracy": accuracy, "seconds": row.ours})
    assert accuracy > 0.78


@pytest.mark.parametrize("kind", KINDS)
def test_sample(race, kind):
    shape = Shape(500_000, 32, 10)
    clf = getattr(gda, kind)().fit(*dataset(shape))
    covariances = np.broadcast_to(full_covariances(clf), (shape.K, shape.p, shape.p))

    def by_class():
        rng = np.random.default_rng(0)
        y, X = rng.choice(shape.K, shape.n, p=clf.priors_), np.empty(shape[:2])
        for k, count in enumerate(np.bincount(y)):
            X[y == k] = rng.multivariate_normal(
                clf.means_[k], covariances[k], count, method="cholesky"
            )
        return X, y

    def same_spread(ours, theirs):
        np.testing.assert_allclose(np.cov(ours[0].T), np.cov(theirs[0].T), atol=0.01)

    peers = {"NumPy": by_class}
    race("Sampling", f"{shape} {kind}", lambda: clf.sample(shape.n), peers, agree=same_spread)
