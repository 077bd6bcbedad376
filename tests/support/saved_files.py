"""One object of each kind that can be saved. Run this file to write the fixtures that are missing.

A fixture is never rewritten: it stands for the files that users already have.
"""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd

import gda
from reference import make_data

FIXTURES = Path(__file__).parents[1] / "fixtures"


def sample():
    X, y = make_data(60, 3, 3)
    frame = pd.DataFrame(np.c_[X, X[:, 0] - X[:, 1]], columns=["a", "b", "c", "a - b"])
    return frame, np.array(["ant", "bee", "çat"])[y]


def without_moments(saved):
    saved.save(file := io.BytesIO(), moments=False)
    file.seek(0)
    return gda.load(file)


def examples():
    X, y = sample()
    priors, cost = {"ant": 0.2, "bee": 0.3, "çat": 0.5}, [[0, 1, 2], [1, 0, 1], [3, 1, 0]]
    wide, wide_labels = make_data(7, 128, 2)
    return {
        "lda": gda.LDA(priors=priors, cost=cost, rank=1).fit(X, y).model_,
        "qda": gda.QDA(shrinkage="auto", pooling=0.25, half_life=40).fit(X, y).model_,
        "naive_bayes": gda.NaiveBayes(missing="marginalize").fit(X, y).model_,
        "automatic": gda.QDA(shrinkage="auto", nodata=-9999).fit(X[:12], y[:12]).model_,
        "incomplete_moments": gda.Moments("diagonal", missing="marginalize").update(
            X.mask(X > 2), y
        ),
        "given": gda.Model.from_parameters(np.eye(2, 4), np.eye(4), classes=[7, -1]),
        "logistic": gda.LogisticRegression().fit(X, y).model_,
        "background": gda.Background(ridge=0.5).fit(X).model_,
        "wide_lda": gda.LDA(shrinkage="auto").fit(wide, wide_labels).model_,
        "wide_qda": gda.QDA(shrinkage="auto").fit(wide * (wide > 0), wide_labels).model_,
        "without_moments": without_moments(gda.QDA(shrinkage="auto").fit(X, y)),
        "refreshing": gda.LDA(refresh=50).fit(X[:40], y[:40]).partial_fit(X[40:], y[40:]).model_,
        "batched": gda.Batched(gda.LDA(), [["a", "b"], ["c"], ["b", "c"]])
        .fit(X, np.c_[y, y[::-1], np.where(y == "ant", "bee", y)])
        .model_,
        "difference": gda.Moments().update(X, y) - gda.Moments().update(X[:9], y[:9]),
        "class_moments": gda.Moments("class").update(X, y),
        "pooled_moments": gda.Moments("pooled").update(X, y),
        "diagonal_moments": gda.Moments("diagonal").update(X, y),
    }


def feature_names(saved):
    return (saved.moments if hasattr(saved, "whiten") else saved).feature_names


def behaviour(saved):
    """What an object does, as JSON values."""
    rows = np.array([[0.5, -1, 2, 1.5], [0, 0, 0, 0], [-1, 0.25, 1, -1.25]])
    rows = np.tile(rows, saved.n_features // 4)
    if names := feature_names(saved):
        rows = pd.DataFrame(rows, columns=names)
    if isinstance(saved, gda.Moments):
        numbers = [saved.counts, saved.means, saved.scatter]
        labels = saved.classes.tolist()
    elif hasattr(saved, "whiten"):
        numbers, labels = [saved.whiten(rows)], []
    else:
        numbers, labels = [saved.predict_log_proba(rows)], saved.predict(rows).tolist()
    return {"labels": labels, "numbers": np.concatenate(numbers, axis=None).tolist()}


if __name__ == "__main__":
    FIXTURES.mkdir(exist_ok=True)
    for name, saved in examples().items():
        path = FIXTURES / f"{name}.v{gda.saving.archive.FORMAT_VERSION}.gda"
        if not path.exists():
            saved.save(path)
            path.with_suffix(".json").write_text(json.dumps(behaviour(saved)) + "\n")
