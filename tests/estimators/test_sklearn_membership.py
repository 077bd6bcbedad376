"""The estimators work wherever scikit-learn's own do."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier
from sklearn.exceptions import DataConversionWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks, estimator_html_repr

import gda
from reference import make_data

X, y = make_data(300, 4, 3, spread=3)
NAMES = list("abcd")

# The checks fit to as few as two rows.
singular_is_expected = pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")


@singular_is_expected
@pytest.mark.parametrize("missing", ["error", "marginalize"])
def test_check_estimator(estimator, missing):
    results = estimator_checks.check_estimator(
        estimator(missing=missing), on_fail=None, on_skip=None
    )
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert sum(result["status"] == "passed" for result in results) > 50


def test_column_names_are_checked_as_scikit_learn_does(estimator):
    estimator_checks.check_dataframe_column_names_consistency(estimator.__name__, estimator())


@singular_is_expected
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_output_transform_pandas",
        "check_global_set_output_transform_polars",
    ],
)
def test_transformer_checks(check):
    getattr(estimator_checks, check)("LDA", gda.LDA())


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_set_output_with_out(library):
    fitted, out = gda.LDA().fit(X, y), np.empty((300, 2))
    expected = fitted.transform(X)
    frame = fitted.set_output(transform=library).transform(X, out=out)
    assert list(frame.columns) == ["lda0", "lda1"]
    np.testing.assert_array_equal(frame.to_numpy(), expected)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_names_carry_across_libraries(frame):
    columns = dict(zip(NAMES, X.T.copy(), strict=True))
    fitted = gda.LDA().fit(pd.DataFrame(columns), y)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        expected = fitted.predict(X)
    np.testing.assert_array_equal(fitted.predict(frame(columns)), expected)
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(frame(dict(reversed(columns.items()))))
    assert not hasattr(fitted.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize("hold", [np.array, np.ndarray.tolist, pd.DataFrame, pl.DataFrame])
def test_a_column_of_labels_warns(hold):
    with pytest.warns(DataConversionWarning, match="column-vector y"):
        fitted = gda.LDA().fit(X, hold(y[:, None]))
    np.testing.assert_array_equal(fitted.means_, gda.LDA().fit(X, y).means_)


def test_pipeline(estimator):
    pipeline = make_pipeline(StandardScaler(), estimator()).fit(X, y)
    expected = estimator().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(pipeline.predict_proba(X), expected, atol=1e-10)


def test_grid_search_with_two_jobs():
    pipeline, grid = make_pipeline(gda.LDA(), gda.QDA()), {"qda__pooling": [0, 0.5, 1]}
    serial, parallel = (
        GridSearchCV(pipeline, grid, scoring="neg_log_loss", n_jobs=n_jobs).fit(X, y).cv_results_
        for n_jobs in (1, 2)
    )
    assert len(set(serial["mean_test_score"])) == 3
    np.testing.assert_allclose(parallel["mean_test_score"], serial["mean_test_score"])


@pytest.mark.parametrize("wrap", [CalibratedClassifierCV, AdaBoostClassifier])
@pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")  # boosting leaves few rows
def test_meta_estimators(estimator, wrap):
    alone = estimator().fit(X, y).score(X, y)
    assert wrap(estimator()).fit(X, y).score(X, y) > alone - 0.05 > 0.6


def test_weights_are_routed_and_out_is_not(estimator):
    weights = 1.0 + np.arange(300) % 3
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(estimator().set_fit_request(sample_weight=True))
        pipeline.fit(X, y, sample_weight=weights)
        np.testing.assert_array_equal(pipeline[0].means_, estimator().fit(X, y, weights).means_)
        assert "'out'" not in str(estimator().get_metadata_routing())
    for method in ("predict", "predict_proba", "decision_function", "transform"):
        assert not hasattr(estimator(), f"set_{method}_request")


@pytest.mark.parametrize(
    "twin", [copy.copy, copy.deepcopy, lambda e: pickle.loads(pickle.dumps(e))]
)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_copies_train_on_apart(estimator, twin, method):
    first = getattr(estimator(), method)(X[:150], y[:150])
    second = twin(first).partial_fit(X[150:], y[150:])
    assert first.moments_.n_rows == 150
    np.testing.assert_allclose(second.means_, estimator().fit(X, y).means_)


def test_clone_and_repr(estimator):
    fitted = estimator(ddof=0).fit(X, y)
    assert repr(clone(fitted)) == repr(fitted) == f"{estimator.__name__}(ddof=0)"
    assert not hasattr(clone(fitted), "classes_")
    assert "Not fitted" in estimator_html_repr(clone(fitted))
    assert "Not fitted" not in estimator_html_repr(fitted)


def test_a_stream_with_nothing_to_factor_can_be_shown(estimator):
    assert estimator.__name__ in estimator_html_repr(estimator().partial_fit(X[:1], y[:1], None, 0))
