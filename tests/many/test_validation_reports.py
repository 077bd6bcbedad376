"""What `cross_validate` tells its caller: p-values, warnings, errors, progress and pictures."""

import io
import pickle
import sys
import warnings

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import model_selection as selection

import gda
from gda._base import progress
from gda.moments.folds import Folds, Strata
from gda.validation.permutations import Drawn
from loops import trials
from memory import peak_bytes

SHRUNK = gda.LDA(shrinkage=0.1)


def drawn(labels, folds, groups=None, most=64):
    return np.concatenate([*Drawn(40, 0, labels, folds, groups).chunks(most)])


def test_labels_are_shuffled_within_each_fold_and_group():
    y, groups = trials(60, 1, 1, 3)[1], np.arange(60) % 2
    folds = Folds.numbered(fold := Strata(np.bincount(y), 3).folds(y), 3)
    for given, cells in (None, fold), (groups, 2 * fold + groups):
        labels = drawn(y, folds, given)
        assert len(np.unique(labels, axis=0)) == 40
        assert_array_equal(np.sort(labels + 3 * cells), np.tile(np.sort(y + 3 * cells), (40, 1)))
    assert_array_equal(drawn(y, folds, most=7), drawn(y, folds))


def test_where_no_fold_has_two_classes_they_are_shuffled_among_the_folds():
    y, groups = np.arange(60) // 5 % 2, np.arange(60) // 5
    assert len(np.unique(drawn(y, Folds.each_row(60)), axis=0)) == 40
    labels = drawn(y, Folds.numbered(groups % 3, 3), groups).reshape(40, 12, 5)
    assert not np.ptp(labels, axis=2).any()
    assert_array_equal(labels.sum(axis=(1, 2)), 30)
    assert len(np.unique(labels, axis=0)) > 30


def test_p_values_are_uniform_without_an_effect_and_small_with_one():
    X = np.random.default_rng(0).normal(size=(40, 3, 400))
    y = np.arange(40) % 2
    X[:, :, 0] += 2 * y[:, None]
    options = {"scoring": "neg_log_loss", "permutations": 99, "random_state": 0}
    result = gda.cross_validate(SHRUNK, X, y, 4, **options)
    assert result.p_value[0] == result.p_value_corrected[0] == 0.01
    assert_allclose(np.quantile(result.p_value[1:], [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.06)
    assert (result.p_value_corrected[1:] <= 0.05).sum() == 0
    alone = gda.cross_validate(SHRUNK, X[:, :, 7], y, 4, **options)
    assert_allclose(alone.null, result.null[:, 7])


def test_subjects_of_one_class_each_do_not_pass_for_an_effect():
    """Their rows are alike, so shuffling rows would make any score seem rare."""
    rng, groups = np.random.default_rng(0), np.arange(200) // 20
    X = rng.normal(size=(200, 2, 200)) + 2 * rng.normal(size=(10, 2, 200))[groups]
    result = gda.cross_validate(SHRUNK, X, groups % 2, 5, groups, permutations=39, random_state=0)
    assert np.mean(result.p_value <= 0.05) < 0.1


@pytest.mark.parametrize(
    ("cv", "size"),
    [
        (3, 10),
        (selection.RepeatedStratifiedKFold(n_splits=2, n_repeats=5, random_state=0), None),
        (selection.StratifiedShuffleSplit(6, train_size=0.5, test_size=0.3, random_state=0), None),
    ],
    ids=["subjects", "repeated", "shuffled"],
)
def test_folds_that_were_balanced_for_the_labels_do_not_favour_them(cv, size):
    rng, groups = np.random.default_rng(0), size and np.arange(12 * size) // size
    y = groups % 2 if size else np.arange(24) % 2
    X = rng.normal(size=(len(y), 3, 1500))
    result = gda.cross_validate(SHRUNK, X, y, cv, groups, permutations=39, random_state=0)
    assert result.null.mean() == pytest.approx(result.mean.mean(), abs=0.01)
    assert np.mean(result.p_value <= 0.05) < 0.065


def test_a_shuffle_that_can_change_few_labels_is_remarked():
    groups = np.arange(120) // 10
    X, y = trials(120, 3, 1)[0], groups % 2
    y[0] = 1
    with pytest.warns(UserWarning, match=r"changes only 1\.5% of the labels"):
        gda.cross_validate(SHRUNK, X, y, 3, groups, permutations=9)


def test_folds_of_one_row_cannot_be_balanced():
    with pytest.warns(UserWarning, match="30 of 30 folds.*plain accuracy"):
        gda.cross_validate(SHRUNK, *trials(30, 3, 1), "loo", scoring="balanced_accuracy")


def test_a_large_problem_is_never_copied_whole():
    X = sparse.random(16_000, 2000, 0.002, "csr", random_state=np.random.default_rng(0))
    with peak_bytes(below=8 * 16_000 * 2000 / 2):
        gda.cross_validate(
            gda.NaiveBayes(shrinkage=0.1), X, np.arange(16_000) % 2, 3, permutations=7
        )


def test_one_warning_tells_of_everything():
    X, y = trials(30, 20, 50)
    y[:2], y[20:] = 2, 0
    with pytest.warns(gda.SingularCovarianceWarning) as told:
        gda.cross_validate(gda.LDA(), X, y, selection.KFold(3), scoring="roc_auc")
    (text,) = (str(each.message) for each in told)
    assert text.startswith("150 of 150 models needed help. In fold 0, slice 0: The covariance is")
    assert "no training row of class 2" in text
    assert "1 of 3 folds hold out only one class" in text
    assert told[0].filename == __file__


def test_no_warning_where_a_single_fit_has_none():
    with warnings.catch_warnings(action="error"):
        for estimator, n in (gda.LDA(), 200), (gda.QDA(shrinkage="auto"), 14):
            assert gda.cross_validate(estimator, *trials(n, 5, 9)).scores.shape == (5, 9)


@pytest.mark.parametrize("T", [3, 30])
@pytest.mark.parametrize(
    ("value", "cause"), [(np.nan, "NaN"), (np.inf, "infinity"), (-3e38, "nodata")]
)
def test_a_bad_value_is_placed(estimator, value, cause, T):
    X, y = trials(60, 4, T)
    X[31, 3, 2] = value
    with pytest.raises(ValueError, match=f"slice 2, row 31, column 3: .*{cause}"):
        gda.cross_validate(estimator(shrinkage=0.1), X, y, 3)
    with pytest.raises(ValueError, match=f"neighbourhood 1, slice 2, row 31, column 3: .*{cause}"):
        gda.cross_validate(estimator(shrinkage=0.1), X, y, 3, neighbours=[[0, 1], [3, 2]])
    assert gda.cross_validate(estimator(shrinkage=0.1), X, y, 3, neighbours=[[0, 1]]).scores.all()


def test_a_model_that_is_refused_is_named():
    X, y = trials(60, 4, 9)
    X[:, 2, 6] = y
    with pytest.raises(ValueError, match=r"fold 0, slice 6: .*column 2 is constant within"):
        gda.cross_validate(gda.LDA(shrinkage=0), X, y)
    with pytest.raises(ValueError, match="fold 0, slice 0: y holds only one class"):
        gda.cross_validate(SHRUNK, X, np.sort(y), selection.KFold(2))
    with pytest.raises(ValueError, match="fold 0, slice 0: priors has 3 entries"):
        gda.cross_validate(gda.LDA(priors=[0.2, 0.3, 0.5]), X, y)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cv": 1}, "cv must be"),
        ({"cv": 16}, "15 rows of the largest class"),
        ({"cv": "lpo"}, "'loo'"),
        ({"cv": []}, "no splits"),
        ({"cv": [([0, 1], [])]}, "fold 0 has no test rows"),
        ({"cv": [([0, 1], [30])]}, "rows that X lacks"),
        ({"groups": [0, 1] * 15}, "the 2 groups"),
        ({"groups": [0, 1]}, "groups has 2"),
        ({"scoring": "f1"}, "scoring must be"),
        ({"generalize": True, "neighbours": [[0]]}, "no neighbours"),
        ({"neighbours": [[0], [4]]}, "neighbourhood 1: there is no column 4"),
        ({"neighbours": [[0], []]}, "neighbourhood 1: choose one or more"),
        ({"neighbours": np.eye(3, dtype=bool)}, "a column for each of X's 4"),
        ({"permutations": -1}, "permutations must be"),
        ({"permutations": np.zeros((2, 29))}, r"shape \(count, 30\)"),
        ({"permutations": [[0, 1] * 15, [0, 5] * 15]}, "permutation 1, row 1: y holds 5"),
    ],
)
def test_bad_arguments(options, cause):
    with pytest.raises(ValueError, match=cause):
        gda.cross_validate(SHRUNK, *trials(30, 4, 2), **options)


def test_memory_does_not_grow_with_the_models():
    X, y = trials(40, 12, 64)
    with peak_bytes(below=40e6):  # their matrices alone would take 370 MB
        gda.cross_validate(SHRUNK, X, y, permutations=1000)


def test_progress_shows_only_at_a_terminal(monkeypatch):
    monkeypatch.setattr(progress, "_QUIET", 0)
    for is_terminal in True, False:
        monkeypatch.setattr(sys, "stderr", stream := io.StringIO())
        stream.isatty = lambda answer=is_terminal: answer
        gda.cross_validate(SHRUNK, *trials(30, 4, 20))
        assert ("of 100 models" in stream.getvalue()) == is_terminal
        assert not stream.getvalue().rstrip("\r").rpartition("\r")[2].strip()


def test_the_result_prints_its_scores_and_errors_by_class():
    X, y = [[0.0], [1], [2], [7], [8], [9], [6.5], [7.5]], [*"aaabbbab"]
    result = pickle.loads(pickle.dumps(gda.cross_validate(gda.LDA(), X, y, "loo")))
    assert result.class_errors.tolist() == [0.25, 0]
    assert repr(result).splitlines() == [
        "LDA(): 8 folds",
        "accuracy: 0.8750 (sd 0.3307 over the folds)",
        "",
        "true \\ predicted  a  b  error",
        "a                 3  1  25.0%",
        "b                 0  4   0.0%",
    ]


@pytest.mark.parametrize("permutations", [0, 30])
def test_pictures(permutations):
    (X, y), times = trials(60, 4, 6), np.linspace(-0.1, 0.4, 6)

    def drawn(X, **options):
        result = gda.cross_validate(SHRUNK, X, y, permutations=permutations, **options)
        assert "accuracy: " in repr(result)
        return result, result.plot(times, Figure().add_subplot())

    result, ax = drawn(X)
    (line,) = (each for each in ax.lines if each.get_label().startswith("mean"))
    assert_allclose(line.get_data(), [times, result.scores.mean(axis=0)])
    assert len(ax.collections) == 1 + bool(permutations)
    for options in {"generalize": True}, {"neighbours": [[0], [1, 2]]}:
        result, ax = drawn(X, **options)
        assert_allclose(ax.collections[0].get_array(), result.scores.mean(axis=0))
    assert drawn(X[:, :, 0])[1].get_xlabel() == "accuracy"
    assert drawn(X[:, :, 0], neighbours=[[0], [1]])[1].get_xlabel() == "neighbourhood"
    with pytest.raises(ValueError, match=r"times must have shape \(5,\)"):
        drawn(X[:, :, 1:])
