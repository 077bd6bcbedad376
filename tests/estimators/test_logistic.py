"""LogisticRegression reaches the optimum of scikit-learn's objective, whatever the data."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.linalg import null_space
from scipy.special import log_softmax
from sklearn import datasets, linear_model
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import estimator_checks

import gda
from reference import make_data

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

SIZES = [1e3, 1e6, 1e9, 1e13, 1e20, 1e38, 1e140]


def objective(clf, X, y, C=1.0):
    scores = X @ clf.coef_.T + clf.intercept_
    if scores.shape[1] == 1:
        scores = np.c_[np.zeros(len(X)), scores]
    own = scores[np.arange(len(X)), np.searchsorted(clf.classes_, y)]
    # `log_softmax` rounds each loss to 1e-16, which shows when the classes are separable.
    losses = np.logaddexp.reduce(scores - own[:, None], axis=1)
    return losses.sum() + np.square(clf.coef_).sum() / 2 / C


def newton(X, y, C=1.0, sample_weight=None, solver="newton-cholesky"):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        peer = linear_model.LogisticRegression(C=C, solver=solver, tol=1e-12, max_iter=300)
        return peer.fit(X, y, sample_weight)


def altered(change, n=300, p=5, n_classes=3):
    X, y = make_data(n, p, n_classes, spread=2)
    return change(X, y), y


DATA = {
    "iris": lambda: datasets.load_iris(return_X_y=True),
    "wine": lambda: datasets.load_wine(return_X_y=True),
    "breast cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
    "few digits": lambda: [part[:60] for part in datasets.load_digits(n_class=4, return_X_y=True)],
    "rare classes": lambda: datasets.make_classification(
        2000, 8, n_informative=5, n_classes=4, weights=[0.9, 0.09, 0.007], random_state=0
    ),
    "tied columns": lambda: altered(lambda X, y: np.c_[X, 3 * X[:, 0] + 1, 0 * y + 0.1]),
    "separating column": lambda: altered(lambda X, y: np.c_[X, y], n_classes=2),
    "far apart": lambda: altered(lambda X, y: X + 100 * y[:, None]),
    "heavy tails": lambda: altered(lambda X, y: np.exp(2 * X)),
    "mixed units": lambda: altered(lambda X, y: X * np.logspace(-4, 4, 5)),
    "no signal": lambda: altered(lambda X, y: 0 * X),
}


@pytest.mark.parametrize("C", [1e-3, 1.0, 1e3])
@pytest.mark.parametrize("name", DATA)
def test_reaches_the_optimum(name, C):
    X, y = DATA[name]()
    ours, theirs = gda.LogisticRegression(C).fit(X, y), newton(X, y, C)
    assert objective(ours, X, y, C) <= objective(theirs, X, y, C) * (1 + 1e-9)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_attributes_and_methods_are_scikit_learns(n_classes):
    X, y = make_data(400, 6, n_classes)
    weights = np.random.default_rng(0).exponential(size=len(X))
    ours, theirs = gda.LogisticRegression().fit(X, y, weights), newton(X, y, 1, weights)
    pairs = [(getattr(ours, name), getattr(theirs, name)) for name in ("coef_", "intercept_")]
    for name in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        pairs.append((getattr(ours, name)(X), getattr(theirs, name)(X)))
    for found, expected in pairs:
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(found, expected, atol=1e-5)
    np.testing.assert_array_equal(
        ours.predict_top_k(X, 2)[0], np.argsort(-theirs.predict_proba(X))[:, :2]
    )
    assert ours.n_iter_.shape == theirs.n_iter_.shape


def test_whitening_keeps_the_iterations_few():
    assert gda.LogisticRegression().fit(*DATA["breast cancer"]()).n_iter_[0] <= 25


def test_few_wide_correlated_rows():
    rng, y = np.random.default_rng(0), np.arange(40) % 3
    X = (
        rng.normal(size=(40, 5)) @ rng.normal(size=(5, 900)) + rng.normal(size=(40, 900))
    ) * rng.lognormal(size=900)
    ours, theirs = gda.LogisticRegression().fit(X, y), newton(X, y, solver="newton-cg")
    assert objective(ours, X, y) == pytest.approx(objective(theirs, X, y), rel=1e-8)


@pytest.mark.parametrize("p", [40, 3000])
def test_sparse_rows(p):
    X, y = sparse.random(200, p, density=0.05, format="coo", random_state=0), np.arange(200) % 3
    ours, theirs = gda.LogisticRegression(30).fit(X, y), newton(X, y, 30, solver="newton-cg")
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)


def test_an_offset_changes_no_probability():
    X, y = make_data(500, 4, 3)
    shifted = X + 1e9
    expected = newton(shifted - 1e9, y).predict_proba(shifted - 1e9)
    np.testing.assert_allclose(
        gda.LogisticRegression().fit(shifted, y).predict_proba(shifted), expected, atol=1e-5
    )


def test_without_a_penalty_units_and_tied_columns_change_nothing():
    X, y = make_data(500, 4, 3)
    changed = np.c_[X * [1e-12, 1, 1e6, 1e12], X[:, 0] - X[:, 1]]
    found = gda.LogisticRegression(np.inf).fit(changed, y).predict_proba(changed)
    np.testing.assert_allclose(found, newton(X, y, 1e14).predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("name", ["few digits", "separating column", "far apart", "wine"])
def test_without_a_penalty_separable_classes_are_separated(name):
    X, y = DATA[name]()
    with pytest.warns(ConvergenceWarning, match="separable"):
        clf = gda.LogisticRegression(np.inf).fit(X, y)
    assert np.isfinite(clf.coef_).all()
    assert clf.predict_proba(X)[np.arange(len(y)), y].min() > 1 - 1e-9


def test_without_a_penalty_all_the_digits_are_separated():
    X, y = datasets.load_digits(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="no finite optimum"):
        clf = gda.LogisticRegression(np.inf).fit(X, y)
    assert clf.predict_proba(X)[np.arange(len(y)), y].min() > 1 - 1e-9


def test_one_separable_class_warns_and_the_others_are_fitted():
    X, y = DATA["iris"]()
    with pytest.warns(ConvergenceWarning, match="separable"):
        clf = gda.LogisticRegression(np.inf).fit(X, y)
    least = objective(newton(X[50:], y[50:], np.inf), X[50:], y[50:], np.inf)
    assert objective(clf, X, y, np.inf) == pytest.approx(least, rel=1e-9)


@pytest.mark.parametrize("mixing", [0, 0.3])
def test_a_few_separable_rows_warn_and_the_others_are_fitted(mixing):
    X, y = make_data(300, 3, 2)
    flagged = (y == 0) & (np.arange(300) < 10)
    wider = np.c_[X, flagged] @ (np.eye(4) + mixing)
    with pytest.warns(ConvergenceWarning, match="separable"):
        clf = gda.LogisticRegression(np.inf).fit(wider, y)
    rest = X[~flagged], y[~flagged]
    least = objective(newton(*rest, np.inf), *rest, np.inf)
    assert objective(clf, wider, y, np.inf) == pytest.approx(least, rel=1e-9)


@pytest.mark.parametrize(("seed", "n_classes"), [(59, 4), (698, 2)])
def test_separable_rows_warn_when_their_curvature_is_barely_seen(seed, n_classes):
    X, y = make_data(600, 6, n_classes, seed, spread=2)
    flagged = (y == 0) & (np.arange(600) < 12)
    with pytest.warns(ConvergenceWarning, match="separable"):
        gda.LogisticRegression(np.inf).fit(np.c_[X, flagged] @ (np.eye(7) + 0.3), y)


@pytest.mark.parametrize("seed", [14, 20])
def test_heavy_tails_do_not_pass_for_separable(seed):
    X, y = make_data(150, 5, 4, seed, spread=2)
    X = np.exp(3 * X)
    ours, theirs = gda.LogisticRegression(np.inf).fit(X, y), newton(X, y, np.inf)
    assert objective(ours, X, y, np.inf) <= objective(theirs, X, y, np.inf) * (1 + 1e-9)


def test_uneven_weights_do_not_pass_for_separable():
    X, y = make_data(150, 5, 4, 2, spread=2)
    gda.LogisticRegression(np.inf).fit(X, y, 10 ** np.random.default_rng(2).uniform(-10, 10, 150))


@pytest.mark.parametrize("C", [1e6, 1e14])
@pytest.mark.parametrize("seed", [5, 11])
def test_separable_classes_with_a_tiny_penalty(seed, C):
    X, y = make_data(150, 5, 4, seed, spread=6)
    X += 30 * y[:, None]
    ours, theirs = gda.LogisticRegression(C).fit(X, y), newton(X, y, C)
    assert objective(ours, X, y, C) <= objective(theirs, X, y, C) * (1 + 1e-9)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("columns", [[1, 0, 0], [1, 1, 1]])
@pytest.mark.parametrize(("n_classes", "n_wild"), [(2, 1), (2, 5), (3, 1), (3, 5)])
def test_wild_rows_on_the_right_side_change_nothing(n_classes, n_wild, columns, size):
    X, y = make_data(300, 3, n_classes, spread=3)
    expected = newton(X, y)
    wild = X[:n_wild] + size * np.random.default_rng(0).normal(size=(n_wild, 3)) * columns
    found = gda.LogisticRegression().fit(np.r_[wild, X], np.r_[expected.predict(wild), y])
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-4)
    np.testing.assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-5)


@pytest.fixture
def _fills_pass(monkeypatch):
    """So that the search itself meets rows that would be refused."""
    monkeypatch.setattr("gda.moments.moments.check_added", lambda *_: None)


@pytest.mark.parametrize("columns", [[0], [0, 1, 2]])
@pytest.mark.parametrize("n_rows", [1, 6])
def test_fill_values_that_would_move_the_boundary_are_refused(columns, n_rows):
    X, y = make_data(300, 3, 2, spread=3)
    expected = newton(X, y)
    X[:n_rows, columns] = -3.4e38
    y[:n_rows] = (1 + expected.predict(X[:1]) + np.arange(n_rows)) % 2
    with pytest.raises(ValueError, match=r"row 0.*nodata=-3.4e\+38"):
        gda.LogisticRegression().fit(X, y)
    with pytest.raises(ValueError, match=r"row 0, column 0.*missing value"):
        gda.LogisticRegression(nodata=-3.4e38).fit(X, y)


@pytest.mark.usefixtures("_fills_pass")
@pytest.mark.parametrize("size", SIZES[3:])
@pytest.mark.parametrize("direction", [[1.0, 0, 0], [1.0, -2, 3]])
def test_a_wild_row_on_the_wrong_side_takes_its_direction_out(direction, size):
    X, y = make_data(300, 3, 2, spread=3)
    wild, rest = size * np.array([direction]), X @ null_space([direction])
    rows, labels = np.r_[wild, X], np.r_[1 - newton(X, y).predict(wild), y]
    found = objective(gda.LogisticRegression().fit(rows, labels), rows, labels)
    assert found == pytest.approx(objective(newton(rest, y), rest, y), rel=1e-9)


# The least objectives are from Newton's method in mpmath, at 90 digits.
@pytest.mark.parametrize(
    ("seed", "least"),
    [
        (2, 19.020338991397537),
        (4, 11.608774942321046),
        (13, 29.078402542589533),
        (26, 19.336674069020525),
        (33, 24.20019619413229),
        (39, 29.92697429101003),
    ],
)
@pytest.mark.usefixtures("_fills_pass")
def test_wild_rows_of_different_sizes(seed, least):
    rng = np.random.default_rng(seed)
    X, y = make_data(30, 2, 2 + seed % 2, seed, spread=2)
    for row in rng.choice(30, rng.integers(1, 5), replace=False):
        columns = [[0], [1], [0, 1]][rng.integers(3)]
        X[row, columns] = rng.normal(size=len(columns)) * 10 ** rng.uniform(4, 22)
    assert objective(gda.LogisticRegression().fit(X, y), X, y) == pytest.approx(least, rel=1e-9)


@pytest.mark.parametrize("tol", [1e-2, 1e-4])
@pytest.mark.parametrize("size", [1e3, 1e20])
def test_a_loose_tol_is_met_beside_a_wild_value(size, tol):
    X, y = make_data(2000, 3, 2, spread=3)
    expected = newton(X, y)
    X[0, 0] = size
    y[0] = expected.predict(X[:1])[0]
    found = gda.LogisticRegression(tol=tol).fit(X, y)
    assert objective(found, X, y) <= objective(newton(X[1:], y[1:]), X, y) * (1 + tol**2)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("p", [40, 700])
def test_a_wild_value_in_wide_or_sparse_rows(p, container):
    X, y = sparse.random(200, p, density=0.05, random_state=0).toarray(), np.arange(200) % 3
    expected, wild = newton(X, y, 30, solver="newton-cg"), 1e20 * np.eye(1, p)
    rows, labels = np.r_[wild, X], np.r_[expected.predict(wild), y]
    found = gda.LogisticRegression(30).fit(container(rows), labels)
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-4)


def test_a_wild_row_with_no_weight_changes_nothing():
    X, y = make_data(300, 3, 3)
    X[0] = 1e20
    found = gda.LogisticRegression().fit(X, y, np.arange(300) > 0)
    np.testing.assert_allclose(found.coef_, newton(X[1:], y[1:]).coef_, atol=1e-5)


@pytest.mark.parametrize("size", [1e11, 1e20])
@pytest.mark.usefixtures("_fills_pass")
def test_rows_of_fill_values_in_both_classes_are_beyond_float64(size):
    X, y = make_data(300, 4, 2, spread=2)
    X[:6], y[:6] = size, [0, 0, 0, 0, 1, 1]
    with pytest.warns(ConvergenceWarning, match="no further progress in float64"):
        gda.LogisticRegression().fit(X, y)


def test_a_class_with_no_weight_has_probability_zero(tmp_path):
    X, y = make_data(400, 3, 4)
    gda.LogisticRegression().fit(X, y, y != 1).save(tmp_path / "m.gda")
    found = gda.load(tmp_path / "m.gda").predict_proba(X)
    expected = newton(X[y != 1], y[y != 1]).predict_proba(X)
    np.testing.assert_allclose(found, np.insert(expected, 1, 0, axis=1), atol=1e-5)


@pytest.mark.parametrize(
    "container",
    [
        np.asfortranarray,
        np.int16,
        np.float32,
        np.ndarray.tolist,
        sparse.csc_array,
        pd.DataFrame,
        pl.DataFrame,
    ],
)
def test_containers_and_labels(container):
    X, y = make_data(300, 4, 3)
    X, names = np.round(10 * X), np.array(["ant", "bee", "cat"])
    clf, expected = (
        gda.LogisticRegression().fit(container(X), pd.Categorical(names[y])),
        newton(X, y),
    )
    np.testing.assert_allclose(
        clf.predict_proba(container(X)), expected.predict_proba(X), atol=1e-4
    )
    assert clf.predict(container(X)).tolist() == names[expected.predict(X)].tolist()


def test_float32_scores_keep_their_accuracy(kernel):
    X, y = make_data(20_000, 8, 3, spread=5)
    X = (X * np.logspace(-2, 2, 8) + 1e3).astype(np.float32)
    clf = gda.LogisticRegression(100).fit(X[:2000], y[:2000])
    expected = np.exp(log_softmax(X.astype(float) @ clf.coef_.T + clf.intercept_, axis=1))
    assert clf.predict_proba(X).dtype == np.float32
    np.testing.assert_allclose(clf.predict_proba(X), expected, atol=1e-4)


def test_saving_and_pickling(tmp_path):
    X, y = make_data(200, 3, 3)
    frame = pd.DataFrame(X, columns=list("abc"))
    clf = gda.LogisticRegression().fit(frame, np.array(["x", "y", "z"], dtype=object)[y])
    clf.save(tmp_path / "m.gda")
    for twin in (gda.load(tmp_path / "m.gda"), pickle.loads(pickle.dumps(clf))):
        np.testing.assert_array_equal(twin.predict_proba(frame), clf.predict_proba(frame))
        np.testing.assert_array_equal(twin.predict(frame), clf.predict(frame))
        with pytest.raises(ValueError, match="feature names should match"):
            twin.predict(frame[["b", "a", "c"]])
        assert not any(hasattr(twin, name) for name in ("sample", "mahalanobis", "score_samples"))


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"C": 0}, {}, "C must be a positive"),
        ({"C": np.nan}, {}, "C must be a positive"),
        ({"tol": -1}, {}, "tol must be"),
        ({"max_iter": 0}, {}, "max_iter must be"),
        ({}, {"X": [[0.0], [np.nan], [1.0]]}, "row 1, column 0"),
        ({}, {"y": [1, 1, 1]}, "only one class"),
        ({}, {"sample_weight": [1, -1, 1]}, "row 1: sample_weight"),
        ({}, {"sample_weight": [0, 0, 0]}, "every sample_weight is zero"),
    ],
)
def test_bad_input_leaves_the_fit_as_it_was(options, arguments, message):
    good = {"X": [[0.0], [2.0], [1.0]], "y": [0, 0, 1]}
    clf = gda.LogisticRegression().fit(**good)
    before = clf.model_
    with pytest.raises(ValueError, match=message):
        clf.set_params(**options).fit(**good | arguments)
    assert clf.model_ is before


def test_stopping_short_warns():
    with pytest.warns(ConvergenceWarning, match="after 2 iterations: it reached max_iter"):
        gda.LogisticRegression(max_iter=2).fit(*DATA["wine"]())


def test_unfitted():
    with pytest.raises(NotFittedError, match="call fit first"):
        gda.LogisticRegression().predict([[0.0]])


def test_conforms_to_scikit_learn():
    estimator_checks.check_estimator(gda.LogisticRegression(), on_skip=None)
    estimator_checks.check_dataframe_column_names_consistency("", gda.LogisticRegression())
