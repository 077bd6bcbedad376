"""sample and Model.from_parameters."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare, kstest, norm

import gda
from reference import Reference, make_data


@pytest.mark.parametrize("n", [20_000, 150_000])
def test_rows_follow_their_class(estimator, n):
    X, y = make_data(300, 4, 3)
    priors, known = np.array([0.2, 0.3, 0.5]), Reference(estimator.__name__, X, y)
    rows, labels = estimator(priors=priors).fit(X, y + 10).sample(n, random_state=0)
    assert chisquare(np.bincount(labels - 10), n * priors).pvalue > 1e-3
    assert len(np.unique(rows)) == rows.size
    for k, (mean, covariance) in enumerate(zip(known.means, known.covariances, strict=True)):
        white = np.linalg.solve(np.linalg.cholesky(covariance), (rows[labels == k + 10] - mean).T)
        assert kstest(white.ravel(), norm.cdf).pvalue > 1e-3
        assert_allclose(np.cov(white), np.eye(4), atol=5 / np.sqrt(white.shape[1]))


@pytest.mark.parametrize("make", [gda.LDA, gda.QDA, lambda: gda.LDA(rank=1)])
def test_columns_left_out_are_filled_in(make):
    X, y = make_data(300, 3, 3)
    wide = np.c_[X, 3 * X[:, 0] - X[:, 1] + 1, np.full(300, 0.1)]
    rows, _ = make().fit(wide, y).sample(100, random_state=0)
    assert_allclose(rows[:, 3], 3 * rows[:, 0] - rows[:, 1] + 1, atol=1e-12)
    assert_allclose(rows[:, 4], 0.1, rtol=1e-15)


def test_an_ill_conditioned_covariance_keeps_its_thin_direction():
    covariance = np.array([[1, 1 - 1e-11], [1 - 1e-11, 1]]) * np.outer([1e-9, 1e9], [1e-9, 1e9])
    rows, _ = gda.Model.from_parameters([[0, 0]], covariance).sample(20_000, random_state=0)
    assert np.var(rows @ [1e9, -1e-9]) / 2e-11 == pytest.approx(1, abs=0.04)


def test_seeds_and_threads(estimator):
    model = estimator().fit(*make_data(100, 4, 2)).model_
    one, three = (model.with_options(n_threads=n).sample(200_000, None, 5) for n in (1, 3))
    assert_array_equal(one[0], three[0])
    for make in (np.random.default_rng, np.random.RandomState):
        state = make(1)
        first, second = model.sample(3, 0, state)[0], model.sample(3, 0, state)[0]
        assert_array_equal(first, model.sample(3, 0, make(1))[0])
        assert not np.isin(first, second).any()


def test_one_class_no_rows_and_bad_arguments(estimator):
    X, y = make_data(100, 2, 2, spread=50)
    clf = estimator().partial_fit(X, np.array(["a", "b"])[y], classes=["c"])
    rows, labels = clf.sample(20, y="b", random_state=0)
    assert labels.tolist() == clf.predict(rows).tolist() == ["b"] * 20
    assert "c" not in clf.sample(1000, random_state=0)[1]
    assert clf.sample(0)[0].shape == (0, 2)
    for arguments, message in [((-1,), "n must"), ((1, "d"), "not one of"), ((1, "c"), "no rows")]:
        with pytest.raises(ValueError, match=message):
            clf.sample(*arguments)


def test_the_bayes_error_of_known_gaussians():
    model = gda.Model.from_parameters([[-1.0, 0], [1, 0]], np.eye(2))
    rows, labels = model.sample(100_000, random_state=0)
    assert np.mean(model.predict(rows) != labels) == pytest.approx(norm.cdf(-1), abs=0.004)


def test_given_classes_keep_their_order_and_the_arrays_are_copied(tmp_path):
    means, covariances = np.array([[0.0], [5]]), np.array([[[1.0]], [[4]]])
    model = gda.Model.from_parameters(means, covariances, {"a": 0.9, "z": 0.1}, ["z", "a"])
    means[:], covariances[:] = 0, 0
    model.save(tmp_path / "given.gda")
    joint = np.array([0.1 * norm.pdf(1), 0.9 * norm.pdf(1, 5, 2)])
    for each in (model, gda.load(tmp_path / "given.gda"), pickle.loads(pickle.dumps(model))):
        assert each.predict([[-1.0], [5]]).tolist() == ["z", "a"]
        assert_allclose(each.predict_proba([[1.0]])[0], joint / joint.sum())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"covariance": [[1, 2], [2, 1]]}, "not positive definite"),
        ({"covariance": [[1, 0], [0, 0]]}, "not positive definite"),
        ({"covariance": [np.eye(2), np.ones((2, 2))]}, "of class 1 is not positive"),
        ({"covariance": [[1, 0.5], [0, 1]]}, "symmetric"),
        ({"covariance": np.eye(3)}, "shape"),
        ({"covariance": [[1, 0], [0]]}, "covariance must be"),
        ({"means": [[0, np.nan], [1, 1]]}, "NaN"),
        ({"classes": ["a", "a"]}, "distinct"),
        ({"classes": ["a", "b", "a"]}, "distinct"),
        ({"priors": [1.0]}, "priors"),
        ({"cost": np.ones((3, 3))}, "cost"),
    ],
)
def test_bad_parameters(changes, message):
    with pytest.raises(ValueError, match=message):
        gda.Model.from_parameters(**{"means": np.eye(2), "covariance": np.eye(2), **changes})
