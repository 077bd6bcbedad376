"""Where the textbook estimate does not exist: one warning that names the cause, and "auto"."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gda
from reference import Reference, make_data

X, y = make_data(240, 6, 3)
singular = gda.SingularCovarianceWarning
BOTH = pytest.mark.parametrize("cls", [gda.LDA, gda.QDA])


def changed(column, values, where=True):
    rows = X.copy()
    rows[:, column] = np.where(where, values, X[:, column])
    return rows


def only_first(count, label):
    kept = (y != label) | (np.cumsum(y == label) <= count)
    return X[kept], y[kept]


CASES = [
    (gda.LDA, *make_data(20, 30, 2), "too few rows for 30 columns"),
    (gda.LDA, *make_data(31, 30, 2), "too few rows for 30 columns"),
    (gda.QDA, *make_data(20, 30, 2), "too few rows in classes 0, 1 for 30 columns"),
    (gda.QDA, *only_first(6, 2), "too few rows in class 2 for 6 columns"),
    (gda.QDA, *only_first(1, 2), "class 2 has no scatter and borrows"),
    (gda.QDA, np.where(y[:, None] == 1, 0.1, X), y, "class 1 has no scatter"),
    (gda.QDA, changed(4, 0.1, y == 1), y, "column 4 is constant in class 1"),
    (gda.QDA, changed(4, 0, y > 0), y, "column 4 is constant in some of classes 1, 2"),
    (gda.QDA, changed(4, X[:, 0] - X[:, 2], y == 1), y, "in class 1, .* columns 0, 2, 4 is"),
    (gda.LDA, changed(3, 0.1 * y), y, "column 3 is constant within classes and separates"),
    (gda.QDA, changed(3, 0.1 * y), y, "column 3 is constant within classes and separates"),
    (gda.LDA, changed(3, X[:, 1] + y), y, "within classes, a combination of columns 1, 3 is"),
    (gda.QDA, changed(3, X[:, 1] + y), y, "within classes, a combination of columns 1, 3 is"),
]


@pytest.mark.parametrize(("cls", "rows", "labels", "cause"), CASES, ids=[c[3] for c in CASES])
def test_the_policy(cls, rows, labels, cause):
    with pytest.warns(singular, match=cause) as caught:
        clf = cls().fit(rows, labels)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert f"{np.max(clf.shrinkage_):.3g}" in str(caught[0].message)

    auto = cls(shrinkage="auto").fit(rows, labels)
    assert_array_equal(clf.shrinkage_, auto.shrinkage_)
    assert_array_equal(clf.predict_proba(rows + 0.01), auto.predict_proba(rows + 0.01))
    assert clf.model_.gaussians.used.all()
    with pytest.raises(ValueError, match=f"{cause}.*shrinkage='auto'"):
        cls(shrinkage=0).fit(rows, labels)


def test_the_fewest_rows_that_have_a_textbook_estimate():
    for cls, (rows, labels) in [(gda.LDA, make_data(32, 30, 2)), (gda.QDA, only_first(7, 2))]:
        expected = Reference(cls.__name__, rows, labels).predict_proba(rows)
        assert_allclose(cls(shrinkage=0).fit(rows, labels).predict_proba(rows), expected, atol=1e-9)


def test_names_of_columns_and_classes():
    frame = pd.DataFrame(changed(4, 0.1, y == 1), columns=list("abcdef"))
    with pytest.warns(singular, match="column 'e' is constant in class 'dog'"):
        gda.QDA().fit(frame, np.array(["cat", "dog", "eel"])[y])


def test_a_stream_warns_once_and_only_when_a_model_is_needed():
    clf = gda.LDA().partial_fit(X[:5], y[:5])
    with pytest.warns(singular) as caught:
        clf.predict(X), clf.predict_proba(X), clf.coef_
    assert len(caught) == 1
    assert clf.partial_fit(X[5:], y[5:]).shrinkage_ == 0


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_separating_column_decides_in_any_units(estimator, unit, offset):
    with pytest.warns(singular, match="column 3"):
        clf = estimator().fit(changed(3, (y + offset) * unit), y)
    assert_array_equal(clf.predict(changed(3, (y[::-1] + offset) * unit)), y[::-1])


def test_the_floors_of_a_separating_column():
    rows = changed(3, y**2)
    clf = gda.LDA(shrinkage=1e-12).fit(rows, y)
    assert clf.shrinkage_ == 1e-6
    # Its entry of D, the amount, and the mean of diag(C) / D, to which it adds a 0.
    assert clf.covariance_[3, 3] == pytest.approx(
        1e-6 * np.var([0, 1, 4]) * 1e-6 * 5 / 6, rel=1e-12, abs=0
    )


@BOTH
@pytest.mark.parametrize("gap", [1e-5, 1e-2, 1e3])
@pytest.mark.parametrize("distance", [0, 1e8])
def test_a_separating_combination_is_never_dropped(cls, gap, distance):
    rows = X + distance * (y == 0)[:, None]
    rows[:, 3] = rows[:, 1] + gap * (y == 2)
    with pytest.warns(singular, match="columns 1, 3"):
        assert cls().fit(rows, y).model_.gaussians.used.all()


@BOTH
@pytest.mark.parametrize(("n", "p"), [(2, 5), (3, 40), (6, 7), (12, 11), (30, 50), (30, 200)])
def test_few_rows_however_they_are_counted(cls, n, p):
    rows, labels = make_data(n, p, 2)
    others = np.random.default_rng(1).normal(size=(1000, p))
    weighted = cls(shrinkage="auto").fit(rows, labels, np.full(n, 20))
    repeated = cls(shrinkage="auto").fit(rows.repeat(20, axis=0), labels.repeat(20))
    masked = cls(shrinkage="auto").fit(
        np.r_[rows, others], np.r_[labels, [0] * 1000], np.r_[[20] * n, [0] * 1000]
    )
    assert weighted.model_.gaussians.used.all()
    for clf in repeated, masked:
        assert_allclose(clf.predict_proba(others), weighted.predict_proba(others), atol=1e-8)


def test_few_rows_with_one_in_both_classes():
    rows, labels = make_data(40, 100, 2)
    with pytest.warns(singular, match="too few rows"):
        clf = gda.LDA().fit(np.r_[rows, rows[:1]], np.r_[labels, 1 - labels[0]])
    assert clf.model_.gaussians.used.all()


def test_one_row_in_each_class_gives_the_nearest(estimator):
    rows = make_data(4, 6, 4)[0]
    with pytest.warns(singular):
        assert_array_equal(estimator().fit(rows, range(4)).predict(rows + 0.01), range(4))


def test_a_borrower_takes_the_pooled_covariance():
    rows, labels = only_first(1, 2)
    clf = gda.QDA(shrinkage=0.1).fit(rows, labels)
    assert_allclose(clf.covariance_[2], gda.LDA(shrinkage=0.1).fit(rows, labels).covariance_)


def test_pooling_mends_a_singular_class_without_shrinkage():
    rows, labels = only_first(1, 2)
    expected = Reference("QDA", rows, labels, pooling=0.1).predict_proba(X)
    assert_allclose(gda.QDA(pooling=0.1).fit(rows, labels).predict_proba(X), expected, atol=1e-10)


def test_a_wild_row_in_one_class_costs_qda_no_columns():
    rows, labels = make_data(600, 6, 3, spread=4)
    clean = gda.QDA().fit(rows[labels > 0], labels[labels > 0]).predict(rows[labels > 0])
    clf = gda.QDA().fit(np.r_[np.full((1, 6), -1e7), rows], np.r_[0, labels])
    assert (clf.predict(rows[labels > 0]) == clean).mean() > 0.98


@pytest.mark.parametrize("seed", range(12))
def test_small_tables_of_few_values_always_give_an_answer(estimator, seed):
    rng = np.random.default_rng(seed)
    for _ in range(25):
        n, p = rng.integers(2, 12), rng.integers(1, 8)
        rows = rng.integers(rng.integers(1, 4), size=(n, p)) * 0.1 + rng.choice([0, 1e6])
        labels = rng.permutation(np.r_[0, 1, rng.integers(rng.integers(2, 5), size=n - 2)])
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            probabilities = estimator().fit(rows, labels).predict_proba(rows)
        assert [w.category for w in caught] in ([], [singular])
        assert all("singular: ." not in str(w.message) for w in caught)
        assert_allclose(probabilities.sum(axis=1), 1)
