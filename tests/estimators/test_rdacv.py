"""RDACV: on a grid, what a grid search over QDA gives; by default, better than its parts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    TimeSeriesSplit,
)
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
)

import gda
from reference import make_data

GRID = {"poolings": [0.0, 0.4, 1.0], "shrinkages": [0.0, 0.3, 0.05]}


def assert_equals_grid_search(X, y, cv=4, scoring=None, their_scoring=None, groups=None, **options):
    ours = gda.RDACV(**GRID, cv=cv, scoring=scoring, **options).fit(X, y, groups=groups)
    grid = {"pooling": GRID["poolings"], "shrinkage": GRID["shrinkages"]}
    theirs = GridSearchCV(gda.QDA(**options), grid, cv=cv, scoring=their_scoring or scoring)
    theirs.fit(X, y, groups=groups)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for name in ("split1_test_score", "mean_test_score", "std_test_score", "rank_test_score"):
        assert_allclose(ours.cv_results_[name], theirs.cv_results_[name], atol=1e-10)
    assert {"pooling": ours.pooling_, "shrinkage": ours.shrinkage_} == theirs.best_params_
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    assert_array_equal(ours.predict_proba(X), theirs.predict_proba(X))


@pytest.mark.parametrize("scoring", [None, "neg_log_loss", "balanced_accuracy"])
@pytest.mark.parametrize(
    "cv",
    [
        4,
        KFold(3, shuffle=True, random_state=0),
        ShuffleSplit(3, random_state=0),
        TimeSeriesSplit(2),
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_splitters_and_scorings(cv, scoring):
    assert_equals_grid_search(*make_data(200, 5, 3), cv, scoring)


def test_groups_and_many_folds():
    X, y = make_data(24, 2, 2)
    assert_equals_grid_search(X, y, GroupKFold(3), groups=np.arange(24) // 2)
    assert_equals_grid_search(X, y, LeaveOneOut())


def test_frames_labels_and_priors():
    X, y = make_data(200, 3, 3)
    frame, labels = pd.DataFrame(X, columns=[*"abc"]), np.array([*"zyx"])[y]
    priors = {"z": 0.6, "x": 0.3, "y": 0.1}
    assert_equals_grid_search(frame, labels, priors=priors, shrinkage_target="identity", ddof=0)


def test_a_cost_is_what_is_scored():
    cost = np.array([[0, 1, 1], [9, 0, 3], [1, 1, 0]])
    scorer = make_scorer(lambda y, predicted: -cost[y, predicted].mean())
    assert_equals_grid_search(*make_data(200, 5, 3), their_scoring=scorer, cost=cost)


def test_a_fold_may_lack_a_class():
    X, y = make_data(90, 2, 3)
    order = y.argsort()
    clf = gda.RDACV(cv=KFold(3), priors=[0.2, 0.3, 0.5]).fit(X[order], y[order])
    assert clf.best_score_ == 0


def test_singular_pairs_score_nan_and_are_never_chosen():
    X, y = make_data(40, 12, 4)
    clf = gda.RDACV(poolings=[0], shrinkages=[0, 0.5]).fit(X, y)
    assert np.isnan(clf.cv_results_["mean_test_score"][0])
    assert clf.shrinkage_ == 0.5
    with pytest.raises(ValueError, match=r"every split.*singular"):
        clf.set_params(shrinkages=[0]).fit(X, y)
    assert clf.shrinkage_ == 0.5


@pytest.mark.parametrize(("n_classes", "theirs"), [(2, "roc_auc"), (3, "roc_auc_ovr")])
def test_roc_auc(n_classes, theirs):
    assert_equals_grid_search(*make_data(200, 5, n_classes), 4, "roc_auc", theirs)


def test_defaults_on_digits():
    X, y = load_digits(return_X_y=True)
    clf, auto = gda.RDACV().fit(X[::2], y[::2]), gda.QDA(shrinkage="auto").fit(X[::2], y[::2])
    assert clf.score(X[1::2], y[1::2]) > 0.97
    losses = [log_loss(y[1::2], each.predict_proba(X[1::2])) for each in (clf, auto)]
    assert losses[0] < 0.7 * losses[1]
    assert clf.cv_results_["params"][clf.best_index_]["pooling"] == clf.pooling_


def test_heavy_tails_are_calibrated():
    rng, y = np.random.default_rng(0), np.arange(6000) % 2
    X = rng.normal(size=(6000, 8)) / np.sqrt(rng.chisquare(3, (6000, 1)) / 3) + 0.8 * y[:, None]
    clf, plain = gda.RDACV().fit(X[:1000], y[:1000]), gda.QDA().fit(X[:1000], y[:1000])
    sure = clf.predict_proba(X[1000:]).max(axis=1)
    assert sure.mean() == pytest.approx(clf.score(X[1000:], y[1000:]), abs=0.05)
    losses = [log_loss(y[1000:], each.predict_proba(X[1000:])) for each in (clf, plain)]
    assert losses[0] < 0.8 * losses[1]


def test_no_shrinkage_is_a_candidate():
    rng, y = np.random.default_rng(0), np.arange(2000) % 2
    common = rng.normal(size=(2000, 1))
    X = common + 1e-3 * rng.normal(size=(2000, 2)) * np.where(y, 1, 0.1)[:, None]
    clf = gda.RDACV().fit(X, y)
    assert (clf.pooling_, clf.shrinkage_) == (0, 0)
    assert clf.score(X, y) > 0.88


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy", "roc_auc", "neg_log_loss"])
def test_a_scoring_decides(scoring):
    clf = gda.RDACV(scoring=scoring).fit(*make_data(150, 6, 3))
    assert clf.best_score_ == np.nanmax(clf.cv_results_["mean_test_score"])


@pytest.mark.parametrize("grid", [{}, GRID], ids=["default", "grid"])
def test_no_complete_row(grid):
    X, y = make_data(600, 6, 3, spread=3)
    holed = np.where(np.arange(600)[:, None] % 6 == np.arange(6), -9999, X)
    clf = gda.RDACV(**grid, missing="marginalize", nodata=-9999).fit(holed[:300], y[:300])
    whole = gda.RDACV(**grid).fit(X[:300], y[:300])
    assert clf.score(X[300:], y[300:]) > whole.score(X[300:], y[300:]) - 0.03


def test_units_order_and_a_saved_file_change_nothing(tmp_path):
    X, y = make_data(40, 25, 3, spread=3)
    moved = ((X + 5) * np.geomspace(1e-6, 1e6, 25))[:, ::-1]
    clf = gda.RDACV().fit(moved, y)
    clf.save(tmp_path / "model.gda")
    found = gda.load(tmp_path / "model.gda").predict_proba(moved)
    assert_allclose(found, gda.RDACV().fit(X, y).predict_proba(X), atol=1e-8)


@pytest.mark.parametrize(
    "options",
    [{"cv": 1}, {"cv": 2.5}, {"poolings": 0.5}, {"shrinkages": []}, {"scoring": "f1"}],
    ids=str,
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        gda.RDACV(**options).fit(*make_data(40, 2, 2))


def test_a_bad_value_is_named_by_its_row_in_the_whole():
    X, y = make_data(40, 2, 2)
    X[33, 1] = np.inf
    with pytest.raises(ValueError, match="row 33, column 1"):
        gda.RDACV().fit(X, y)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learn_conformance():
    check_estimator(gda.RDACV())
    check_dataframe_column_names_consistency("RDACV", gda.RDACV())


def test_the_grid_and_the_folds_may_be_positional():
    search = gda.RDACV([0.5], [0.1], 3)
    assert (search.poolings, search.shrinkages, search.cv) == ([0.5], [0.1], 3)
