"""`gda fit --cv`, against scikit-learn's loop over the same rows."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn import model_selection as selection

import gda
from gda.cli import run
from loops import fitted, proba_among, trials

X, CODES = trials(240, 3, 1, 3)
X, Y, SUBJECTS = X[:, :, 0].round(4), np.array(["up", "left", "down"])[CODES], np.arange(240) // 20
FRAME = pd.DataFrame(X, columns=[*"abc"]).assign(choice=Y)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("trials.csv", index=False)
    return tmp_path


def assert_as_looped(capsys, line, estimator, splits, X=X, y=Y, weights=None):
    assert run(f"fit --label choice --json {line}".split()) == 0
    found, classes = json.loads(capsys.readouterr().out)["cv"], np.unique(y)
    proba, each, w = (
        np.zeros((len(y), len(classes))),
        [],
        np.ones(len(y)) if weights is None else weights,
    )
    for train, test in splits:
        clf = fitted(estimator, X[train], y[train], None if weights is None else w[train])
        proba[test] = proba_among(classes, clf, X[test])
        each.append(clf.score(X[test], y[test], w[test]))
    labels = classes[proba.argmax(axis=1)]
    assert_allclose(found["fold_accuracies"], each)
    assert_allclose(found["confusion_matrix"], metrics.confusion_matrix(y, labels, sample_weight=w))
    if proba[range(len(y)), classes.searchsorted(y)].all():
        assert found["log_loss"] == pytest.approx(metrics.log_loss(y, proba, sample_weight=w))
    else:
        assert found["log_loss"] is None


@pytest.mark.parametrize(
    ("flags", "estimator"),
    [
        ("", gda.LDA()),
        ("--model qda --shrinkage auto", gda.QDA(shrinkage="auto")),
        ("--model nb --half-life 90", gda.NaiveBayes(half_life=90)),
    ],
)
def test_stratified_folds_across_files(capsys, flags, estimator):
    FRAME[:2].to_parquet("1.parquet")
    FRAME[2:101].to_parquet("2.parquet")
    FRAME[101:].to_parquet("3.parquet")
    for data in "trials.csv", "1.parquet 2.parquet 3.parquet":
        splits = selection.StratifiedKFold(7).split(X, Y)
        assert_as_looped(capsys, f"{data} --cv 7 {flags}", estimator, splits)


def test_weights_and_gaps(capsys):
    weights, gappy = np.arange(240) % 5 / 2, np.where(np.arange(720).reshape(-1, 3) % 31, X, np.nan)
    FRAME.assign(w=weights, **dict(zip("abc", gappy.T, strict=True))).to_csv(
        "gaps.csv", index=False
    )
    line, splits = "gaps.csv --cv 3 --weight w --missing marginalize", selection.StratifiedKFold(3)
    estimator = gda.LDA(missing="marginalize")
    assert_as_looped(capsys, line, estimator, splits.split(X, Y), gappy, weights=weights)


@pytest.mark.parametrize("groups", [SUBJECTS, np.array([*"lkjihgfedcba"])[SUBJECTS]])
def test_groups_are_kept_together_and_are_no_feature(capsys, groups):
    FRAME.assign(subject=groups).to_csv("subjects.csv", index=False)
    splits = selection.StratifiedGroupKFold(4).split(X, Y, groups)
    assert_as_looped(capsys, "subjects.csv --cv 4 --groups Subject -o m.gda", gda.LDA(), splits)
    assert gda.load("m.gda").feature_names == ("a", "b", "c")


def test_groups_in_folder_names_and_a_class_that_one_group_has(capsys):
    y = np.where((SUBJECTS == 0) & (Y == "up"), "rare", Y)
    FRAME.assign(subject=SUBJECTS + 10, choice=y).to_parquet("lake", partition_cols=["subject"])
    splits = selection.StratifiedGroupKFold(3).split(X, y, SUBJECTS)
    assert_as_looped(capsys, "lake --cv 3 --groups subject", gda.LDA(), splits, y=y)


def test_the_report_needs_no_output_file(capsys, folder):
    assert run(["fit", "trials.csv", "--label", "choice", "--cv", "2"]) == 0
    text = capsys.readouterr().out
    assert text.startswith("LDA: 240 rows, 3 features, 3 classes\n\nHeld out, in 2 folds")
    assert "true \\ predicted" in text
    assert [path.name for path in folder.iterdir()] == ["trials.csv"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--cv 1", "2 or more folds"),
        ("--cv 81", "the 80 rows of the largest class"),
        ("--groups a", "required: --cv"),
        ("--cv 3 --partial", "neither --resume nor --partial"),
        ("--cv 3 --groups subject", "'subject'"),
        ("--cv 4 --groups choice", "the 3 groups"),
    ],
)
def test_refusals_write_nothing(capsys, folder, flags, cause):
    assert run(f"fit trials.csv --label choice -o m.gda {flags}".split()) in (1, 2)
    assert cause in capsys.readouterr().err
    assert not (folder / "m.gda").exists()
