"""The textbook formulas in 120-digit arithmetic. Nothing here uses gda."""

import mpmath
import numpy as np


def exact_probabilities(kind, X, y, rows):
    """For labels from 0, with the default options. `kind` is "LDA", "QDA" or "NaiveBayes"."""
    with mpmath.workdps(120):
        as_exact = np.vectorize(lambda value: mpmath.mpf(float(value)), otypes=[object])
        groups, rows = [as_exact(X[y == k]) for k in range(y.max() + 1)], as_exact(rows)
        means = [group.sum(axis=0) / len(group) for group in groups]
        scatters = [(g - mean).T @ (g - mean) for g, mean in zip(groups, means, strict=True)]
        scores = []
        for group, mean, scatter in zip(groups, means, scatters, strict=True):
            covariance = {
                "LDA": sum(scatters) / (len(X) - len(groups)),
                "QDA": scatter / (len(group) - 1),
                "NaiveBayes": np.diag(scatter.diagonal()) / (len(group) - 1),
            }[kind]
            covariance = mpmath.matrix(covariance.tolist())
            precision = np.array((covariance**-1).tolist())
            distances = ((rows - mean) @ precision * (rows - mean)).sum(axis=1)
            scores.append(
                mpmath.log(len(group) / mpmath.sqrt(mpmath.det(covariance))) - distances / 2
            )
        gaps = (np.array(scores) - np.max(scores, axis=0)).astype(float).T
    return np.exp(gaps) / np.exp(gaps).sum(axis=1, keepdims=True)
