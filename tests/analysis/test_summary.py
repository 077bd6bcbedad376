"""summary(): the published iris statistics, textbook formulas, and safe text."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import f_oneway
from sklearn.datasets import load_iris

import gda
from reference import Reference, make_data

IRIS = load_iris(return_X_y=True)


@pytest.mark.parametrize("options", [{}, {"ddof": 0, "priors": [0.8, 0.1, 0.1], "rank": 1}])
@pytest.mark.parametrize("weight", [None, 1 / 150])
def test_iris_lda(options, weight):
    summary = gda.LDA(**options).fit(*IRIS, sample_weight=weight).summary()
    assert_allclose(summary.eigenvalues, [32.191929, 0.285391], atol=5e-7)
    assert_allclose(summary.canonical_correlations, [0.984821, 0.471197], atol=5e-7)
    assert summary.wilks_lambda.statistic == pytest.approx(0.02343863, abs=5e-9)
    assert summary.wilks_lambda[1:3] == (pytest.approx(546.115, abs=5e-4), 8)
    assert [feature.name for feature in summary.features] == [2, 3, 1, 0]
    assert "0.02344" in str(summary)


@pytest.mark.parametrize("weight", [None, 1 / 150])
def test_iris_box_m(weight):
    test = gda.QDA(pooling=0.5).fit(*IRIS, sample_weight=weight).summary().box_m
    assert test[:3] == (pytest.approx(146.663, abs=5e-4), pytest.approx(140.94, abs=5e-3), 20)
    assert test.p_value == pytest.approx(3.35e-20, rel=1e-2, abs=0)


def test_features_against_determinants_and_anova():
    X, y = make_data(200, 5, 4)
    X, y = X[(y > 0) | (X[:, 0] > 0)], y[(y > 0) | (X[:, 0] > 0)]
    within = Reference("LDA", X, y).scatter.sum(axis=0)
    total = np.cov(X.T) * (len(X) - 1)

    def wilks(columns):
        block = np.ix_(columns, columns)
        return np.linalg.det(within[block]) / np.linalg.det(total[block])

    for j, partial, f_to_remove, share in gda.LDA().fit(X, y).summary().features:
        assert partial == pytest.approx(wilks(range(5)) / wilks(np.delete(range(5), j)))
        assert f_to_remove == pytest.approx((1 / partial - 1) * (len(X) - 4 - 4) / 3)
        anova = f_oneway(*(X[y == k, j] for k in range(4))).statistic
        assert share / (1 - share) * (len(X) - 4) / 3 == pytest.approx(anova)


def test_columns_left_out_and_rows_skipped(estimator):
    X, y = make_data(100, 2, 2)
    frame = pd.DataFrame({"a": X[:, 0], "flat": 0.1, "b": X[:, 1], "twice": 2 * X[:, 0]})
    frame.loc[:2, "b"] = np.nan
    summary = estimator(missing="marginalize").fit(frame, y).summary()
    assert (summary.n_rows, summary.n_skipped) == (100, 0)
    if estimator is gda.NaiveBayes:
        assert (summary.constant, summary.dependent) == (["flat"], [])
        return
    with pytest.warns(UserWarning, match="3 of 100 rows"):
        summary = estimator(missing="marginalize").partial_fit(frame, y).summary()
    assert (summary.n_rows, summary.n_skipped, summary.constant) == (97, 3, ["flat"])
    assert summary.dependent == ["twice"]
    assert_allclose(summary.counts, np.bincount(y[3:]))
    assert "skipped: 3" in str(summary)
    assert "constant: 'flat'" in repr(summary)


def test_condition_numbers():
    X, y = make_data(300, 4, 3)
    expected = [np.linalg.cond(np.corrcoef(X[y == k].T)) for k in range(3)]
    summary = gda.QDA().fit(X * [1e-9, 1, 1e9, 1], y).summary()
    assert_allclose(summary.condition_numbers, expected)
    assert summary.advice == []


def test_few_rows_get_advice_and_no_tests():
    X, y = make_data(20, 30, 2)
    with pytest.warns(gda.SingularCovarianceWarning):
        lda, qda = gda.LDA().fit(X, y), gda.QDA().fit(X, y)
    assert "20 rows are few for 30 features" in str(lda.summary())
    assert f"Shrinkage: {lda.shrinkage_:.4g}" in str(lda.summary())
    assert lda.summary().wilks_lambda.p_value is None
    assert "Class 0, 1 has few rows for 30 features" in str(qda.summary())
    assert qda.summary().box_m is None


def test_names_cannot_inject_markup_or_control_characters(estimator):
    X, y = make_data(100, 2, 2)
    frame = pd.DataFrame({"<i>a": X[:, 0], "b\x1b[2J": X[:, 1], "<u>flat": 1.0})
    summary = estimator().fit(frame, np.array(["<script>", "a&b\n"])[y]).summary()
    html = summary._repr_html_()
    assert "&lt;script&gt;" in html
    assert not any(tag in html for tag in ("<script>", "<i>", "<u>"))
    assert "\x1b" not in str(summary)


@pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1.0], [2]], [b"a", b"a"]),
        ([[1.0], [2]], [False, True]),
        ([[1.0], [1], [1]], [0, 0, 1]),
        ([[2.0], [2], [5], [5]], [0, 0, 1, 1]),
        ([[0.0], [1], [1e12], [1e12 + 1]], [0, 0, 1, 1]),
    ],
)
def test_degenerate_fits_give_strict_json(estimator, X, y):
    summary = estimator().partial_fit(X, y).summary()
    assert json.loads(json.dumps(summary.to_dict(), allow_nan=False))["n_rows"] == len(X)
    assert estimator.__name__ in str(summary)


def test_a_declared_class_changes_no_statistic(estimator):
    plain = estimator().fit(*IRIS).summary()
    declared = estimator().partial_fit(*IRIS, classes=[0, 1, 2, 3]).summary()
    assert declared.wilks_lambda == pytest.approx(plain.wilks_lambda)
    assert declared.box_m == pytest.approx(plain.box_m)
    assert declared.counts.tolist() == [50, 50, 50, 0]


def test_given_parameters():
    summary = gda.Model.from_parameters([[-2.0], [2.0]], [[1.0]]).summary()
    assert_allclose(summary.canonical_correlations, np.sqrt(4 / 5))
    assert "given parameters" in str(summary)


def test_a_loaded_model_needs_no_scikit_learn(tmp_path):
    gda.QDA().fit(*IRIS).save(tmp_path / "iris.gda")
    code = "import sys, gda; print(gda.load('iris.gda').summary(), 'sklearn' in sys.modules)"
    shown = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert "Box's M: 146.7" in shown
    assert shown.endswith("False\n")


def test_it_is_searched_like_its_text():
    summary = gda.LDA().fit(*IRIS).summary()
    assert "Wilks" in summary
    assert "Box's M" not in summary
