"""An estimator in each state that can be pickled. Run this file to write the missing fixtures.

A fixture is never rewritten: it stands for the pickles that users already have.
"""

import json
import pickle
import warnings

import numpy as np

import gda
from reference import make_data
from saved_files import FIXTURES, sample

METHODS = [
    *("predict", "predict_log_proba", "decision_function", "transform"),
    *("mahalanobis", "score_samples", "typicality"),
]


def estimators():
    """Those that only `partial_fit` has seen hold moments, and no model yet."""
    frame, y = sample()
    X, priors = frame.to_numpy(), {"ant": 0.2, "bee": 0.3, "çat": 0.5}
    few, few_labels = make_data(6, 4, 3)
    return {
        "lda": gda.LDA(priors=priors, cost=1 - np.eye(3), rank=1).fit(X, y),
        "lda_few_rows": gda.LDA().fit(few, few_labels),
        "lda_stream": gda.LDA(half_life=40).partial_fit(X, y),
        "lda_stream_few_rows": gda.LDA().partial_fit(few, few_labels),
        "qda": gda.QDA(shrinkage="auto", pooling=0.25).fit(X, y),
        "qda_stream": gda.QDA(shrinkage="auto").partial_fit(X[:, :3], y),
        "qda_stream_few_rows": gda.QDA().partial_fit(*make_data(18, 4, 3)),
        "naive_bayes": gda.NaiveBayes(missing="marginalize").fit(X, y),
        "naive_bayes_stream": gda.NaiveBayes().partial_fit(X, y),
        "rdacv": gda.RDACV(cv=2).fit(X, y),
        "logistic": gda.LogisticRegression(C=2.0).fit(X, y),
        "background": gda.Background(ridge=0.5).fit(X),
        "background_few_rows": gda.Background().fit(few[:3]),
        "batched": gda.Batched(gda.QDA(), [[0, 1], [2]]).fit(X, y),
        "batched_stream": gda.Batched(gda.LDA()).partial_fit(X, np.c_[y, y[::-1]]),
        "unfitted": gda.QDA(pooling=0.5),
    }


def results(estimator):
    """What each of its methods gives, as JSON values."""
    if not hasattr(estimator, "n_features_in_"):
        return {}
    rows = np.array([[0.5, -1, 2, 1.5], [0, 0, 0, 0], [-1, 0.25, 1, -1.25]])
    rows = rows[:, : estimator.n_features_in_]
    known = [name for name in METHODS if hasattr(estimator, name)]
    return {name: getattr(estimator, name)(rows).tolist() for name in known}


if __name__ == "__main__":
    warnings.simplefilter("ignore", gda.SingularCovarianceWarning)
    for name, estimator in estimators().items():
        path = FIXTURES / "pickles" / f"{name}.v{gda.saving.archive.FORMAT_VERSION}.pickle"
        if not path.exists():
            path.write_bytes(pickle.dumps(estimator, protocol=4))
            path.with_suffix(".json").write_text(json.dumps(results(estimator)) + "\n")
