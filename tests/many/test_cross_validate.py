"""`cross_validate` against a plain loop."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import model_selection as selection

import gda
from gda.validation import alone, run
from loops import FAULTS, awkward, looped, trials

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

KINDS = [gda.LDA, gda.QDA, gda.NaiveBayes]
SCORINGS = ["accuracy", "balanced_accuracy", "roc_auc", "neg_log_loss"]


def stratified(y, count=3):
    return list(selection.StratifiedKFold(count).split(y, y))


def check(estimator, X, y, splits=None, scoring="neg_log_loss", **options):
    result = gda.cross_validate(estimator, X, y, **{"cv": splits or 3} | options, scoring=scoring)
    expected = looped(estimator, np.float64(X), y, splits or stratified(y), scoring)
    for ours, theirs in zip((result.scores, result.proba, result.confusion), expected, strict=True):
        assert_allclose(ours, theirs, rtol=1e-8, atol=1e-8)
    return result


@pytest.fixture
def in_batches(monkeypatch):
    """So that it is the batches that are checked, and not their way out."""

    def refuse(*_):
        raise AssertionError("a model was fitted alone")

    monkeypatch.setattr(alone.Alone, "run", refuse)


SHAPES = [(300, 4, 2), (61, 9, 3), (90, 18, 2), (45, 30, 2), (40, 70, 3), (50, 1, 2)]


@pytest.mark.parametrize(("n", "p", "K"), SHAPES)
@pytest.mark.parametrize("shrinkage", [None, "auto", "oas", "ledoit-wolf", 0.2])
@pytest.mark.parametrize("kind", KINDS)
def test_decoding_over_time(in_batches, kind, shrinkage, n, p, K):
    check(kind(shrinkage=shrinkage), *trials(n, p, 9, K))


@pytest.mark.parametrize(
    "estimator",
    [
        gda.LDA(shrinkage=0, ddof=0, priors="uniform"),
        gda.LDA(shrinkage="auto", shrinkage_target="identity", priors=[0.5, 0.5, 0]),
        gda.LDA(shrinkage=0.3, shrinkage_target=np.eye(6) + 0.2, rank=2),
        gda.LDA(cost=[[0, 1, 9], [1, 0, 1], [2, 1, 0]], n_components=1, refresh=5, n_threads=1),
        gda.LDA(rank=1, shrinkage="auto", priors=[0.2, 0.3, 0.5]),
        gda.QDA(pooling=0.4),
        gda.QDA(pooling=0.4, shrinkage="ledoit-wolf", shrinkage_target="identity"),
        gda.QDA(pooling=1, shrinkage="auto"),
        gda.QDA(pooling=0.2, shrinkage=0.3, shrinkage_target=np.eye(6) + 0.2),
        gda.QDA(shrinkage="oas", shrinkage_target="identity", priors={0: 0.2, 1: 0.3, 2: 0.5}),
        gda.NaiveBayes(pooling=1),
        gda.NaiveBayes(pooling=0.5, shrinkage=0.1, shrinkage_target=np.eye(6) + 0.2),
    ],
    ids=lambda each: repr(each)[:50],
)
def test_options_in_batches(in_batches, estimator):
    check(estimator, *trials(70, 6, 7, 3))


@pytest.mark.parametrize(
    "estimator",
    [
        gda.LDA(shrinkage="ledoit-wolf", shrinkage_target=np.eye(6) + 0.2),
        gda.QDA(half_life=30),
        gda.LDA(shrinkage="auto", shrinkage_target=np.eye(6) + 0.2),
        gda.LDA(shrinkage="oas", shrinkage_target=np.eye(6) + 0.2),
        gda.QDA(shrinkage="auto", shrinkage_target=np.eye(6) + 0.2),
    ],
    ids=lambda each: repr(each)[:50],
)
def test_options_that_need_single_fits(estimator):
    X, y = trials(70, 6, 7, 3)
    check(estimator, X, y)
    check(estimator, X, y, list(selection.ShuffleSplit(3, random_state=0).split(y)))


@pytest.mark.parametrize("K", [2, 4])
@pytest.mark.parametrize("scoring", SCORINGS)
@pytest.mark.parametrize("kind", KINDS)
def test_scorings_with_tied_rows(kind, scoring, K):
    X, y = trials(130, 3, 6, K)
    X[1::4] = X[0:-1:4]
    check(kind(), X[17:], np.array(list("dcba"))[y[17:]], scoring=scoring)


@pytest.mark.parametrize(
    "splitter",
    [
        selection.KFold(4, shuffle=True, random_state=0),
        selection.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0),
        selection.ShuffleSplit(4, train_size=0.5, test_size=0.2, random_state=0),
        selection.TimeSeriesSplit(3, test_size=10),
        selection.LeaveOneOut(),
    ],
    ids=lambda each: type(each).__name__,
)
@pytest.mark.parametrize("kind", KINDS)
def test_splitters(in_batches, kind, splitter):
    X, y = trials(60, 3, 5, 2)
    check(kind(), X, y, list(splitter.split(X, y)), cv=splitter)


@pytest.mark.parametrize("kind", KINDS)
def test_a_bootstrap_repeats_rows(kind):
    X, y = trials(60, 3, 5)
    draws = np.random.default_rng(0).integers(60, size=(3, 60))
    check(kind(), X, y, [(rows, np.setdiff1d(np.arange(60), rows)) for rows in draws])


@pytest.mark.parametrize("seed", range(5))
def test_a_number_gives_scikit_learns_folds(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(53, 2, 1)), rng.choice([7, 3, 5, 1], 53, p=[0.5, 0.2, 0.2, 0.1])
    check(gda.LDA(), X, y, stratified(y, 2 + seed), cv=2 + seed)


def test_groups_stay_together():
    X, y = trials(80, 3, 5)
    groups = np.array(list("abcdefgh")).repeat(10)
    for cv, splitter in (
        (4, selection.StratifiedGroupKFold(4)),
        ("loo", selection.LeaveOneGroupOut()),
    ):
        check(gda.LDA(), X, y, list(splitter.split(X, y, groups)), cv=cv, groups=groups)
    splitter = selection.GroupKFold(3)
    check(gda.LDA(), X, y, list(splitter.split(X, y, groups)), cv=splitter, groups=groups)


@pytest.mark.parametrize("shrinkage", [None, "auto", 0.1])
@pytest.mark.parametrize("priors", [None, "uniform"])
@pytest.mark.parametrize("kind", KINDS)
def test_leave_one_out_of_many_rows(kind, priors, shrinkage):
    X, y = trials(700, 12, 1, 3)
    estimator = kind(priors=priors, shrinkage=shrinkage, shrinkage_target="identity")
    result = gda.cross_validate(estimator, X[:, :, 0], y, cv="loo", scoring="neg_log_loss")
    rows = np.arange(0, 700, 70)
    splits = [(np.delete(np.arange(700), row), [row]) for row in rows]
    scores, proba, _ = looped(estimator, X, y, splits, "neg_log_loss")
    assert_allclose(result.scores[rows], scores[:, 0], atol=1e-8)
    assert_allclose(result.proba[rows], proba[rows, 0], atol=1e-8)
    assert result.confusion.sum() == 700


@pytest.mark.parametrize("scoring", SCORINGS)
@pytest.mark.parametrize(
    "estimator",
    [gda.LDA(), gda.QDA(), gda.NaiveBayes(), gda.LDA(rank=1), gda.LDA(half_life=9)],
    ids=repr,
)
def test_generalisation(estimator, scoring):
    X, y = trials(50, 8, 5, 3)
    result = gda.cross_validate(estimator, X, y, 3, scoring=scoring, generalize=True)
    assert_allclose(result.scores, looped(estimator, X, y, stratified(y), scoring, True)[0], 1e-8)
    assert result.proba is None
    assert result.confusion is None


@pytest.mark.parametrize("kind", KINDS)
def test_a_searchlight(kind):
    X, y = trials(60, 9, 4)
    adjacency = sparse.diags([1.0] * 5, range(-2, 3), (9, 9))
    neighbours = [np.flatnonzero(row) for row in adjacency.toarray()]
    expected = [
        looped(kind(), X[:, each], y, stratified(y), "neg_log_loss")[0] for each in neighbours
    ]
    for given in neighbours, adjacency, adjacency.toarray() > 0:
        result = gda.cross_validate(kind(), X, y, 3, scoring="neg_log_loss", neighbours=given)
        assert_allclose(result.scores, np.stack(expected, axis=1), rtol=1e-8)
    frame = pd.DataFrame(X[:, :, 0], columns=list("abcdefghi"))
    thin = gda.cross_validate(
        kind(), sparse.csr_array(frame), y, 3, None, "neg_log_loss", neighbours=adjacency
    )
    assert_allclose(thin.scores, result.scores[..., 0], rtol=1e-8)
    named = [frame.columns[each] for each in neighbours]
    flat = gda.cross_validate(kind(), frame, y, 3, scoring="neg_log_loss", neighbours=named)
    assert_allclose(flat.scores, result.scores[..., 0], rtol=1e-8)


@pytest.mark.parametrize(("n", "p", "T"), [(60, 4, 3), (40, 20, 1), (30, 60, 2)])
@pytest.mark.parametrize("scoring", SCORINGS)
@pytest.mark.parametrize("kind", KINDS)
def test_given_permutations(kind, scoring, n, p, T):
    X, y = trials(n, p, T)
    labels = np.random.default_rng(0).permuted(np.tile(y, (5, 1)), axis=1)
    labels = labels[[0, 1, 2, 0, 3, 0, 4, 0]]  # those with the same counts make a batch
    result = gda.cross_validate(kind(), X, y, 3, scoring=scoring, permutations=labels)
    null = [looped(kind(), X, each, stratified(y), scoring)[0].mean(axis=0) for each in labels]
    assert_allclose(result.null, null, rtol=1e-8)
    means = result.scores.mean(axis=0) - 1e-9
    assert_allclose(result.p_value, (1 + (null >= means).sum(axis=0)) / 9)
    highest = np.max(null, axis=1, keepdims=True)
    assert_allclose(result.p_value_corrected, (1 + (highest >= means).sum(axis=0)) / 9)


def test_permutations_of_a_map_and_of_a_searchlight():
    X, y = trials(40, 4, 3)
    labels = np.array([y[::-1]] * 4)
    null = gda.cross_validate(gda.LDA(), X, y, 3, generalize=True, permutations=labels).null
    assert_allclose(
        null[3], looped(gda.LDA(), X, y[::-1], stratified(y), generalize=True)[0].mean(0)
    )
    null = gda.cross_validate(
        gda.LDA(), X, y, 3, neighbours=[[0], [3, 1]], permutations=labels
    ).null
    assert_allclose(null[3, 1], looped(gda.LDA(), X[:, [3, 1]], y[::-1], stratified(y))[0].mean(0))


@pytest.mark.parametrize(("n", "p"), [(150, 5), (40, 16), (30, 60)])
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("kind", KINDS)
def test_awkward_models_are_treated_as_single_fits(kind, fault, n, p):
    X, y = trials(n, p, 8)
    for shrinkage in None, 0.1:
        check(kind(shrinkage=shrinkage, missing="marginalize"), awkward(fault, X.copy(), y), y)


@pytest.mark.parametrize("n", [40, 75, 300])
@pytest.mark.parametrize("kind", KINDS[:2])
def test_redundant_columns_stay_in_batches(in_batches, kind, n):
    """The held-out rows break the relations, and so show which columns were left out."""
    X, y = trials(n, 14, 8)
    train, test = np.arange(10, n), np.arange(10)
    X[train, :12] -= X[train, :12].mean(axis=1, keepdims=True)
    X[train, 12], X[:, 13] = 2 * X[train, 0], 5
    splits = [(train, test), (train[2:], test)]
    check(kind(), np.float32(X), y, splits)


@pytest.mark.parametrize(("p", "K", "rank"), [(8, 6, 3), (3, 7, 2), (70, 4, 2)])
def test_a_lower_rank(in_batches, p, K, rank):
    check(gda.LDA(rank=rank), *trials(63, p, 6, K))


@pytest.mark.parametrize("kind", KINDS)
def test_exact_ties_fall_as_in_a_single_fit(kind):
    X, y = np.random.default_rng(0).integers(3, size=(24, 1, 80)), np.arange(24) % 2
    check(kind(), X, y, scoring="accuracy")


@pytest.mark.parametrize("kind", KINDS)
def test_a_fold_that_lacks_a_class(kind):
    X, y = trials(60, 3, 6, 3)
    y[:4] = -1
    splits = list(selection.KFold(3).split(y))
    for scoring in SCORINGS:
        result = check(kind(), X, y, splits, scoring)
    assert not result.proba[:20, :, 0].any()


@pytest.mark.parametrize("count", [4, 25])
@pytest.mark.parametrize("kind", KINDS)
def test_large_problems_take_their_folds_from_moments(monkeypatch, kind, count):
    monkeypatch.setattr(alone, "_COPIED_NUMBERS", 0)
    monkeypatch.setattr(run, "_LARGEST_PROBLEM", 0)
    X, y = trials(100, 3, 2, 3)
    X[::9, 1, 1], y[:3] = np.nan, -1
    check(kind(missing="marginalize"), X, y, list(selection.KFold(count).split(y)))


@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.uint8, ">f8", object])
def test_types_and_layouts(dtype):
    X, y = trials(60, 3, 6)
    X = (X * 5 + 100).astype(dtype)
    expected = check(gda.LDA(), X, y).scores
    for other in np.asfortranarray(X), X.repeat(2, axis=2)[:, :, ::2], X.tolist():
        result = gda.cross_validate(gda.LDA(), other, y.tolist(), 3, scoring="neg_log_loss")
        assert_allclose(result.scores, expected, rtol=1e-10)


def test_nodata_and_masks_are_gaps():
    X, y = trials(60, 3, 6)
    X[3, 1, 2] = np.nan
    expected = check(gda.LDA(missing="marginalize"), X, y).proba
    coded = gda.LDA(missing="marginalize", nodata=-9999), np.nan_to_num(X, nan=-9999)
    for given in coded, (gda.LDA(missing="marginalize"), np.ma.masked_equal(coded[1], -9999)):
        assert_allclose(gda.cross_validate(*given, y, 3).proba, expected, atol=1e-12)


@pytest.mark.parametrize("container", [np.array, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("cv", [3, 30, "loo"])
def test_one_problem_has_no_axis_of_slices(container, cv):
    X, y = trials(90, 3, 1, 3)
    result = gda.cross_validate(gda.QDA(), container(X[:, :, 0]), y, cv, permutations=3)
    cv = selection.LeaveOneOut() if cv == "loo" else cv
    assert_array_equal(result.scores, selection.cross_val_score(gda.QDA(), X[:, :, 0], y, cv=cv))
    assert (result.proba.shape, result.confusion.shape) == ((90, 3), (3, 3))
    assert (result.null.shape, np.shape(result.p_value)) == ((3,), ())
