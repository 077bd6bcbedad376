"""Estimators come back from files with their options, and no route to training on drops any."""

import io
import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import gda
from reference import make_data
from saved_files import sample, without_moments
from wide import factor_data

PROBLEM = {
    "priors": {0: 0.7, 1: 0.2, 2: 0.1},
    "cost": 1.0 - np.eye(3),
    "half_life": 80,
    "nodata": -9,
}
ESTIMATORS = [
    gda.LDA(**PROBLEM, shrinkage=0.1, rank=1, n_components=1, ddof=0, refresh=math.inf),
    gda.QDA(**PROBLEM, shrinkage="auto", pooling=0.3, missing="marginalize", n_threads=1),
    gda.NaiveBayes(priors=[0.1, 0.1, 0.8], shrinkage="oas"),
    gda.RDACV([0.5, 1], [0.1], cv=3, scoring="neg_log_loss", priors="uniform"),
    gda.LogisticRegression(C=np.inf, tol=1e-4, max_iter=77, nodata=-9),
    gda.Background(ridge=0.5, shrinkage=0.1, nodata=-9),
]


def saved(thing, **options):
    thing.save(file := io.BytesIO(), **options)
    file.seek(0)
    return file


def scores(estimator, X):
    return estimator.whiten(X) if hasattr(estimator, "whiten") else estimator.predict_log_proba(X)


@pytest.mark.parametrize("original", ESTIMATORS, ids=lambda each: type(each).__name__)
def test_load_gives_the_estimator_as_it_was(original):
    X, y = make_data(300, 3, 3)
    original = clone(original).fit(X[:200], y[:200])
    loaded = type(original).load(saved(original))
    np.testing.assert_equal(loaded.get_params(), original.get_params())
    assert_array_equal(scores(loaded, X), scores(original, X))
    if hasattr(original, "partial_fit"):
        for each in original, loaded:
            each.partial_fit(X[200:], y[200:])
        assert_array_equal(scores(loaded, X), scores(original, X))


def test_a_file_of_another_kind_names_the_way_to_load_it():
    X, y = make_data(60, 2, 2)
    with pytest.raises(ValueError, match=r"no LDA: use QDA\.load"):
        gda.LDA.load(saved(gda.QDA().fit(X, y)))
    with pytest.raises(ValueError, match=r"no Background: use gda\.load, then fit_moments"):
        gda.Background.load(saved(gda.Moments().update(X, y)))


@pytest.mark.parametrize(
    "detour",
    [
        lambda clf: clf,
        lambda clf: pickle.loads(pickle.dumps(clf)),
        lambda clf: type(clf).load(saved(clf)),
    ],
)
def test_a_models_moments_carry_what_it_knew_of_the_problem(estimator, detour):
    X, y = make_data(400, 3, 3)
    original = estimator(**PROBLEM).fit(X[:200], y[:200])
    moments = gda.load(saved(gda.load(saved(original)).moments))
    resumed = estimator().fit_moments(moments)
    for rows in slice(200, 300), slice(300, 400):
        original.partial_fit(X[rows], y[rows])
        resumed = detour(resumed).partial_fit(X[rows], y[rows])
    assert_allclose(resumed.predict_proba(X), original.predict_proba(X), atol=1e-12)
    assert_array_equal(resumed.model_.options.cost, PROBLEM["cost"])
    with pytest.raises(ValueError, match="missing value"):
        resumed.partial_fit([[-9, 0, 0]], [0])


def test_an_estimators_own_options_win_and_fit_starts_afresh():
    X, y = make_data(300, 3, 3)
    first = gda.LDA(**PROBLEM).fit(X, y)
    assert_allclose(gda.LDA(priors="uniform").fit_moments(first.model_.moments).priors_, 1 / 3)
    assert_allclose(gda.LDA().fit_moments(first.moments_).priors_, 1 / 3, atol=0.05)
    again = gda.LDA().fit_moments(first.model_.moments).fit(X, y).partial_fit(X, y)
    assert_allclose(again.moments_.counts, 200)
    assert_allclose(again.priors_, 1 / 3)


def test_a_background_goes_on_forgetting():
    X = make_data(200, 3, 1)[0]
    moments = gda.Moments("pooled", half_life=20).update(X[:100], np.zeros(100, int))
    background = gda.Background().fit_moments(moments).partial_fit(X[100:])
    assert_allclose(background.mean_, moments.update(X[100:], np.zeros(100, int)).means[0])


@pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")
@pytest.mark.parametrize("shape", [(300, 4), (20, 12), (20, 140)])
def test_without_moments_every_score_is_the_same(estimator, shape):
    X, y = factor_data(*shape, 3)
    X[:, 1] = 2
    clf = estimator(missing="marginalize", priors=[0.2, 0.3, 0.5]).fit(X[1:], y[1:])
    slim = without_moments(without_moments(clf))
    X[0, 0], X[1, 1] = np.nan, 3
    for method in "predict_log_proba", "score_samples", "typicality":
        assert_array_equal(getattr(slim, method)(X), getattr(clf, method)(X))
    assert slim.moments is None
    assert_array_equal(
        slim.with_options(priors=None).priors, clf.model_.with_options(priors=None).priors
    )
    assert slim.summary().to_dict() == clf.summary().to_dict() | {"box_m": None}


def test_without_moments_training_cannot_go_on():
    X, y = sample()
    clf = gda.LDA.load(saved(gda.LDA().fit(X, y), moments=False))
    assert set(clf.predict(X)) == set(clf.classes_) == set(y)
    assert (clf.n_features_in_, clf.n_skipped_, hasattr(clf, "moments_")) == (4, 0, False)
    assert_array_equal(pickle.loads(pickle.dumps(clf)).predict(X), clf.predict(X))
    with pytest.raises(ValueError, match="no moments to train on"):
        clf.partial_fit(X, y)
    with pytest.raises(ValueError, match="would leave nothing"):
        saved(gda.Moments().update(X, y), moments=False)


def test_each_triangle_is_stored_once():
    X, y = make_data(4000, 100, 10)
    clf, triangles = gda.QDA(shrinkage=0).fit(X, y), 10 * 5050 * 8
    if gda._base.dispatch.factors_with_lapack(100):
        pytest.skip("LAPACK's factors are stored too")
    assert len(saved(clf).getvalue()) < 2.07 * triangles
    assert len(saved(clf, moments=False).getvalue()) < 1.05 * triangles


class Pipe(io.RawIOBase):
    """It cannot seek."""

    def __init__(self):
        self.data = bytearray()

    def write(self, data):
        self.data += data
        return len(data)

    def read(self):
        return bytes(self.data)


def test_open_files_are_written_and_read_where_they_stand(tmp_path):
    X, y = make_data(60, 2, 2)
    clf = gda.LDA().fit(X, y)
    with (tmp_path / "both").open("w+b") as file:
        file.write(b"before")
        clf.save(file)
        file.seek(6)
        assert_array_equal(gda.load(file).predict_proba(X), clf.predict_proba(X))
        assert not file.closed
    clf.save(pipe := Pipe())
    assert_array_equal(gda.LDA.load(pipe).predict_proba(X), clf.predict_proba(X))
    for call in clf.save, gda.load:
        with pytest.raises(TypeError, match="binary mode"):
            call(io.StringIO())
    with pytest.raises(ValueError, match="cannot load the file: it is truncated"):
        gda.load(io.BytesIO(saved(clf).read(200)))
