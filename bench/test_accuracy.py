"""Error and log loss on real sets with no options set, by training rows for each column."""

import warnings
from collections import defaultdict

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import gda
from harness import real_sets

MODELS = {
    "scikit-learn's LDA": LinearDiscriminantAnalysis(),
    "scikit-learn's shrunk LDA": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    "Standardised logistic regression": make_pipeline(
        StandardScaler(), LogisticRegression(max_iter=2000)
    ),
    "LDA": gda.LDA(),
    "QDA": gda.QDA(),
    "RDACV": gda.RDACV(),
    "NaiveBayes": gda.NaiveBayes(),
}


def error_and_loss(model, X, y, draw):
    """A row's loss stops at 36, as in scikit-learn's `log_loss`."""
    with warnings.catch_warnings(action="ignore"):
        proba = model.fit(X[draw.train], y[draw.train]).predict_proba(X[draw.test])
    truth = y[draw.test]
    own = proba[np.arange(len(truth)), truth].clip(np.finfo(float).eps)
    return 100 * np.mean(proba.argmax(axis=1) != truth), -np.log(own).mean()


@pytest.mark.parametrize("half", ["TUNING", "REPORTED"])
@threadpool_limits.wrap(1)
def test_accuracy(race, half):
    found = {label: defaultdict(list) for label in MODELS}
    for name in getattr(real_sets, half):
        X, y = real_sets.load(name)
        for draw in real_sets.draws(name, y, X.shape[1]):
            for label, model in MODELS.items():
                result = error_and_loss(model, X, y, draw)
                found[label][draw.bin].append(result)
                found[label]["all"].append(result)
    for label, results in found.items():
        means = {rows: np.mean(results[rows], axis=0) for rows in (*real_sets.BINS, "all")}
        figures = {rows: f"{error:.1f}, {loss:.2f}" for rows, (error, loss) in means.items()}
        race.record(f"Accuracy on the {half.lower()} sets", label, figures)
    errors = {label: np.mean(results["all"], axis=0)[0] for label, results in found.items()}
    assert max(errors["LDA"], errors["QDA"]) < errors["scikit-learn's shrunk LDA"]
