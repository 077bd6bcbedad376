"""The textbook formulas, slow and obvious. Nothing here uses gda."""

import numpy as np
from scipy import stats
from scipy.special import log_softmax


def make_data(n, p, n_classes, seed=0, spread=1.0):
    """Overlapping, correlated classes with their own covariances; every class gets n // K rows."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % n_classes)
    X = rng.normal(size=(n, p)) * rng.uniform(0.8, 1.25, size=(n_classes, p))[y]
    X += rng.normal(size=(n_classes, p))[y] * spread / np.sqrt(p)
    return X @ (np.eye(p) + 0.4 * rng.normal(size=(p, p)) / np.sqrt(p)) + rng.normal(size=p), y


class Reference:
    """`kind` is "LDA", "QDA" or "NaiveBayes"."""

    def __init__(self, kind, X, y, weights=None, ddof=1, priors=None, pooling=0.0):
        X, y = np.asarray(X, dtype=float), np.asarray(y)
        weights = np.ones(len(X)) if weights is None else np.asarray(weights, dtype=float)
        self.classes = np.unique(y)
        groups = [(X[y == label], weights[y == label]) for label in self.classes]
        self.counts = np.array([w.sum() for _, w in groups])
        self.means = np.array([w @ rows / w.sum() for rows, w in groups])
        self.scatter = np.array(
            [
                (rows - mean).T * w @ (rows - mean)
                for (rows, w), mean in zip(groups, self.means, strict=True)
            ]
        )
        self.degrees = np.array([w.sum() - ddof * min(1, w @ w / w.sum()) for _, w in groups])
        self.priors = self.counts / self.counts.sum() if priors is None else np.asarray(priors)
        share = 1.0 if kind == "LDA" else pooling
        scatter = (1 - share) * self.scatter + share * self.scatter.sum(axis=0)
        degrees = (1 - share) * self.degrees + share * self.degrees.sum()
        self.kind, self.behind = kind, degrees
        self.covariances = scatter / degrees[:, None, None]
        if kind == "NaiveBayes":
            self.covariances *= np.eye(X.shape[1])

    def mahalanobis(self, X):
        gaps = [np.asarray(X, dtype=float) - mean for mean in self.means]
        pairs = zip(gaps, self.covariances, strict=True)
        return np.array([(gap.T * np.linalg.solve(C, gap.T)).sum(axis=0) for gap, C in pairs]).T

    def typicality(self, distances, classes, p):
        """Of these squared distances from these classes in p columns, for whole rows and ddof=1."""
        d, distances = self.behind[classes], distances / (1 + 1 / self.counts[classes])
        if self.kind != "NaiveBayes":  # Hotelling's
            return stats.f.sf(distances * (d - p + 1) / (d * p), p, d - p + 1)
        # The F variable that has the mean and variance of a sum of p squares of Student's t.
        below = 4 + (d - 4) * (p + 2) / 3
        return stats.f.sf(distances / (p * d / (d - 2)) * below / (below - 2), p, below)

    def log_likelihood(self, X):
        log_determinants = np.linalg.slogdet(2 * np.pi * self.covariances)[1]
        return -0.5 * (self.mahalanobis(X) + log_determinants)

    def predict_log_proba(self, X):
        return log_softmax(self.log_likelihood(X) + np.log(self.priors), axis=1)

    def predict_proba(self, X):
        return np.exp(self.predict_log_proba(X))

    def predict(self, X):
        return self.classes[self.predict_log_proba(X).argmax(axis=1)]
