"""Cross-validation as a plain loop over the single estimator, with scikit-learn's metrics."""

import warnings

import numpy as np
from sklearn import metrics
from sklearn.base import clone


def trials(n, p, T, K=2, seed=0):
    """Mixed noise, and classes that differ more in the later slices."""
    rng = np.random.default_rng([n, p, T, K, seed])
    y = rng.permutation(np.arange(n) % K)
    mixing = np.eye(p) + rng.normal(size=(p, p)) / np.sqrt(4 * p)
    X = np.einsum("ij,njt->nit", mixing, rng.normal(size=(n, p, T)))
    X *= 1 + 0.3 * y[:, None, None] * rng.random((p, 1))
    X += rng.normal(size=(K, p, 1))[y] * np.linspace(0, 2, T + 1)[1:] / np.sqrt(p)
    return X * rng.uniform(0.5, 3, (p, 1)) + rng.normal(size=(p, T)), y


def fitted(estimator, X, y, weights=None):
    with warnings.catch_warnings(action="ignore"):
        return clone(estimator).fit(X, y, weights)


def proba_among(classes, clf, X):
    proba = np.zeros((len(X), len(classes)))
    proba[:, classes.searchsorted(clf.classes_)] = clf.predict_proba(X)
    return proba


def score(scoring, classes, clf, X, y):
    with warnings.catch_warnings(action="ignore"):
        if scoring == "neg_log_loss":
            return -metrics.log_loss(y, proba_among(classes, clf, X), labels=classes)
        if scoring != "roc_auc":
            return metrics.get_scorer(scoring)(clf, X, y)
        if len(classes) == 2:
            return metrics.roc_auc_score(y, clf.decision_function(X))
        logs = dict(zip(clf.classes_, clf.predict_log_proba(X).T, strict=True))
        return np.mean([metrics.roc_auc_score(y == k, logs.get(k, 0 * X[:, 0])) for k in set(y)])


def looped(estimator, X, y, splits, scoring="accuracy", generalize=False):
    """Scores, probabilities and confusion matrices, for X of three axes."""
    classes, (n, _, T) = np.unique(y), X.shape
    scores, times = np.empty((len(splits), T, T if generalize else 1)), np.zeros(n)
    proba, confusion = np.zeros((n, T, len(classes))), np.zeros((T, len(classes), len(classes)))
    for fold, (train, test) in enumerate(splits):
        times[test] += 1
        for t in range(T):
            clf = fitted(estimator, X[train, :, t], y[train])
            tested = range(T) if generalize else [t]
            scores[fold, t] = [score(scoring, classes, clf, X[test, :, u], y[test]) for u in tested]
            proba[test, t] += proba_among(classes, clf, X[test, :, t])
            cells = classes.searchsorted([y[test], clf.predict(X[test, :, t])])
            np.add.at(confusion[t], tuple(cells), 1)
    proba /= np.where(times, times, np.nan)[:, None, None]
    return scores if generalize else scores[..., 0], proba, confusion


def awkward(fault, X, y):
    """Only some of the slices have it."""
    rng, some = np.random.default_rng(0), X[:, :, 1::2]
    match fault:
        case "constant":
            some[:, 1] = 0.1
        case "average reference":
            some -= some.mean(axis=1, keepdims=True)
        case "float32 reference":
            some[:] = np.float32(some - some.mean(axis=1, keepdims=True))
        case "copy":
            some[:, 0] = some[:, 1]
        case "separating":
            some[:, 2] = y[:, None]
        case "hidden":
            some[:, 2] = some[:, 1] + 1e-5 * y[:, None]
        case "dummy":
            some[:, 2] = rng.random(some[:, 2].shape) < 0.04
        case "flat in a class":
            some[y == 0, 2] = 3
        case "far apart":
            some += 1e5 * y[:, None, None]
        case "offset":
            some += 1e6
        case "outlier":
            some[7, 1] = 4e5
        case "tiny":
            some *= 1e-13
        case "repeated":
            some[8:] = some[np.unique(y, return_index=True)[1][y[8:]]]
        case "gaps":
            some[rng.random(some.shape) < 0.03] = np.nan
    return X


FAULTS = ["constant", "average reference", "float32 reference", "copy", "separating", "hidden"]
FAULTS += ["dummy", "flat in a class", "far apart", "offset", "outlier", "tiny", "repeated", "gaps"]
