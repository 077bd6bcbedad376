"""`Batched` and `snr` against loops over single fits."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import gda
from gda.many import layout
from loops import FAULTS, awkward, fitted, proba_among, trials
from memory import peak_bytes

pytestmark = pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")


def traces(n, p, B, K, dtype=float):
    """Each label leaks into a column of its own."""
    rng = np.random.default_rng([n, p, B, K])
    Y, X = rng.integers(K, size=(n, B)), rng.normal(100, 8, (n, p)) + rng.normal(0, 5, (n, 1))
    np.add.at(X.T, np.arange(B) % p, 20 / K * Y.T)
    return X.astype(dtype), Y


def part(X, b, columns=None):
    own = X[:, :, b] if X.ndim == 3 else X
    return own if columns is None else own[:, columns[b]]


def check(many, X, Y, weights=None, tolerance=1e-8):
    """On the training rows, which are moved a little."""
    new, labels = X[:30] + 0.25, np.broadcast_to(np.reshape(Y, (len(Y), -1)), (len(Y), len(many)))
    proba, predicted, own = (
        many.predict_proba(new),
        many.predict(new),
        many.log_proba_of(new, Y[:30]),
    )
    assert_array_equal(many.classes_, np.unique(Y))
    assert_allclose(np.exp(many.predict_log_proba(new)), proba, atol=1e-12)
    for b in range(len(many)):
        single = fitted(many.estimator, part(X, b, many.columns), labels[:, b], weights)
        rows = part(new, b, many.columns)
        assert_allclose(proba[:, b], proba_among(many.classes_, single, rows), atol=tolerance)
        assert_array_equal(predicted[:, b], single.predict(rows))
        logs = single.predict_log_proba(rows)[
            range(30), single.classes_.searchsorted(labels[:30, b])
        ]
        assert_allclose(own[:, b], logs, rtol=tolerance, atol=tolerance)
        assert_allclose(many[b].predict_proba(rows), single.predict_proba(rows), atol=tolerance)


def streamed(many, X, Y, size=17):
    for start in range(0, len(X), size):
        many.partial_fit(X[start : start + size], Y[start : start + size])
    return many


@pytest.mark.parametrize(
    ("n", "p", "B"), [(200, 4, 9), (45, 14, 40), (36, 50, 7), (40, 130, 6), (50, 3, 1)]
)
@pytest.mark.parametrize("shrinkage", [None, "oas", 0.2])
def test_slices(estimator, shrinkage, n, p, B):
    X, y = trials(n, p, B, 3)
    X, y = X[y.argsort()], np.array(["c", "a", "b"])[np.sort(y)]  # so classes come one by one
    check(gda.Batched(estimator(shrinkage=shrinkage)).fit(X, y), X, y)
    check(streamed(gda.Batched(estimator(shrinkage=shrinkage)), X, y), X, y)


@pytest.mark.parametrize("fault", sorted(set(FAULTS) - {"hidden"}))
def test_awkward_slices(estimator, fault):
    X, y = trials(60, 5, 8)
    X = awkward(fault, X, y)
    check(gda.Batched(estimator(missing="marginalize")).fit(X, y), X, y)


@pytest.mark.parametrize("dtype", [float, np.int16, np.uint8])
@pytest.mark.parametrize("columns", [None, [[0, 5], [7, 1, 2], [2], [3, 4], [0, 4, 1]]])
def test_label_columns(estimator, columns, dtype):
    X, Y = traces(300, 8, 5, 4, dtype)
    Y[:, 1] = 3 + Y[:, 1] % 2  # with a class of its own, and without some of the others
    check(gda.Batched(estimator(), columns).fit(X, Y), X, Y)
    check(streamed(gda.Batched(estimator(), columns), X, Y, 70), X, Y)


@pytest.mark.parametrize("fault", sorted(set(FAULTS) - {"hidden"}))
def test_a_shared_scatter_gives_way_on_awkward_columns(fault):
    X, y = trials(90, 5, 2)
    X, Y = awkward(fault, X, y)[:, :, 1], np.c_[y, y[::-1], np.roll(y, 1)]
    check(gda.Batched(gda.LDA(missing="marginalize")).fit(X, Y), X, Y)


@pytest.mark.parametrize(
    "single",
    [
        gda.LDA(rank=1),
        gda.LDA(priors=[0.5, 0.5, 0], cost=[[0, 1, 9], [1, 0, 1], [2, 1, 0]]),
        gda.LDA(half_life=40),
        gda.QDA(shrinkage="ledoit-wolf"),
        gda.QDA(pooling=0.3, ddof=0),
    ],
    ids=repr,
)
def test_options_and_weights(single, monkeypatch):
    monkeypatch.setattr(layout, "_CACHED_BYTES", 0)
    monkeypatch.setattr(layout, "_LEAST_ROWS", 25)
    weights = np.random.default_rng(0).uniform(0.5, 2, 90)
    for X, Y in trials(90, 4, 7, 3), traces(90, 4, 3, 3):
        check(gda.Batched(single).fit(X, Y), X, Y)
        check(gda.Batched(single).fit(X, Y, weights), X, Y, weights)


def test_slices_with_their_own_labels_and_columns_with_one_label():
    (X, y), Y = trials(60, 4, 3), traces(60, 1, 3, 2)[1]
    check(gda.Batched(gda.LDA()).fit(X, Y), X, Y)
    check(gda.Batched(gda.LDA(), [[0], [1, 2]]).fit(X[:, :, 0], y), X[:, :, 0], y)


def test_frames_and_names():
    X, Y = traces(80, 4, 2, 3)
    frame, labels = pd.DataFrame(X, columns=[*"abcd"]), pd.DataFrame(np.array([*"xyz"])[Y])
    many = gda.Batched(gda.LDA(), [["d", "a"], ["b"]]).fit(frame, labels)
    plain = gda.Batched(gda.LDA(), [[3, 0], [1]]).fit(X, Y)
    assert_allclose(many.log_proba_of(frame, labels), plain.log_proba_of(X, Y))
    assert many[0].feature_names == ("d", "a")
    assert many.score(frame, labels) == plain.score(X, Y) > 0.4
    with pytest.raises(ValueError, match="same order"):
        many.predict(frame[[*"dcba"]])


def test_float32_and_many_rows(estimator):
    X, y = trials(2100, 3, 6)
    many = gda.Batched(estimator()).fit(X, y)
    assert_allclose(many.predict_proba(X)[:9], many.predict_proba(X[:9]), atol=1e-12)
    narrow = many.predict_proba(np.float32(X))
    assert narrow.dtype == np.float32
    assert_allclose(narrow, many.predict_proba(X), atol=1e-4)
    assert many.predict_proba(X[:0]).shape == (0, 6, 2)


@pytest.mark.parametrize("K", [2, 5, 37])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_kernel_writes_only_its_own_models_results(kernel, estimator, dtype, K):
    X, Y = traces(1003, 6, 3, K, dtype)
    many = gda.Batched(estimator(shrinkage=0.1), [[0, 5], [1], [2, 3, 4]]).fit(X, Y)
    for method in "predict_proba", "predict_log_proba":
        each = [getattr(many[b], method)(X[:, own].copy()) for b, own in enumerate(many.columns)]
        assert_allclose(getattr(many, method)(X), np.stack(each, axis=1), rtol=1e-4, atol=1e-6)


def test_remote_and_incomplete_rows_are_scored_as_by_a_single_model(estimator):
    X, y = trials(60, 3, 6)
    many, new = gda.Batched(estimator(missing="marginalize")).fit(X, y), X[:4].copy()
    new[0, 1, 2], new[1, 0, 4] = np.nan, 1e200
    expected = [model.predict_proba(new[:, :, b]) for b, model in enumerate(many)]
    assert_allclose(many.predict_proba(new), np.stack(expected, axis=1), atol=1e-12)


def test_a_label_that_was_never_seen_has_no_probability():
    X, Y = traces(60, 3, 2, 3)
    many = gda.Batched(gda.LDA()).fit(X, Y)
    Y[0, 1] = 9
    assert_array_equal(np.isinf(many.log_proba_of(X, Y)), Y == 9)
    assert np.isinf(many.log_proba_of(X[:1], [7])).all()
    declared = gda.Batched(gda.LDA()).partial_fit(X, Y % 2, classes=[0, 1, 2])
    assert not declared.predict_proba(X)[..., 2].any()


def test_log_proba_of_holds_no_array_of_all_classes():
    X, Y = traces(20_000, 4, 4, 256)
    many = gda.Batched(gda.LDA()).fit(X, Y)
    with peak_bytes(below=20_000 * 4 * 256):
        many.log_proba_of(X, Y)


@pytest.mark.parametrize(
    "data", [trials(70, 3, 7, 3), traces(70, 4, 3, 3)], ids=["slices", "labels"]
)
def test_saving_and_training_on(estimator, data):
    X, Y = data
    columns = None if X.ndim == 3 else [[0, 1], [2], [3, 0]]
    many = gda.Batched(estimator(priors="uniform"), columns).partial_fit(X[:40], Y[:40])
    unfinished, expected = pickle.dumps(many), many.predict_proba(X)
    many.save(whole := io.BytesIO())
    many.save(light := io.BytesIO(), moments=False)
    for file in whole, light:
        assert_allclose(
            gda.load(io.BytesIO(file.getvalue())).predict_proba(X), expected, atol=1e-12
        )
    resumed = [gda.Batched.load(io.BytesIO(whole.getvalue())), pickle.loads(unfinished)]
    for each in *resumed, pickle.loads(pickle.dumps(many)):
        check(each.partial_fit(X[40:], Y[40:]), X, Y)
    with pytest.raises(ValueError, match="no moments"):
        gda.Batched.load(io.BytesIO(light.getvalue())).partial_fit(X, Y)
    with pytest.raises(ValueError, match=r"use Batched\.load"):
        estimator.load(io.BytesIO(whole.getvalue()))


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (-3.4e38, "nodata")])
def test_a_bad_value_is_placed_and_changes_nothing(value, cause):
    for (X, Y), columns in (trials(60, 4, 8), None), (traces(60, 4, 6, 2), [[0]] * 5 + [[1, 3]]):
        many = gda.Batched(gda.LDA(), columns).fit(X, Y)
        before, bad = many.predict_proba(X), X.copy()
        bad[(21, 3, 5)[: X.ndim]] = value
        for call in many.fit, many.partial_fit:
            with pytest.raises(ValueError, match=f"model 5, row 21, column 3: .*{cause}"):
                call(bad, Y)
        with pytest.raises(ValueError, match=f"model 5.*{cause}"):
            many.partial_fit(bad[21:22], Y[21:22])
        assert many.partial_fit(X[:0], Y[:0])[0].moments.n_rows == 60
        assert_allclose(many.predict_proba(X), before, atol=1e-12)
        if np.isnan(value):
            with pytest.raises(ValueError, match="model 5, row 21, column 3: X contains NaN"):
                many.predict(bad)


def test_one_warning_for_all_the_models():
    X, y = trials(12, 20, 30)
    with pytest.warns(
        gda.SingularCovarianceWarning, match="30 of 30 models.*model 0: .*20 col"
    ) as told:
        gda.Batched(gda.LDA()).fit(X, y)
    assert len(told) == 1
    with pytest.raises(ValueError, match="model 0: The covariance is singular"):
        gda.Batched(gda.LDA(shrinkage=0)).fit(X, y)
    X[0, 0] = np.nan
    with pytest.warns(UserWarning, match="30 models.*skipped") as told:
        streamed(gda.Batched(gda.LDA(missing="marginalize")), X, y, 3)
    assert len(told) == 1


def test_shapes_that_do_not_fit_are_named():
    (X, y), many = trials(30, 3, 4), gda.Batched(gda.LDA())
    with pytest.raises(NotFittedError):
        many.predict(X)
    gappy = np.c_[y, y].astype(float)
    gappy[7, 1] = np.nan
    for call, cause in [
        (lambda: many.fit(X, np.c_[y, y]), "Y is for 2 and X is for 4"),
        (lambda: many.fit(X[:, :, 0], np.c_[y, y][1:]), r"needs shape \(30, B\)"),
        (lambda: many.fit(X[:, :, 0], gappy), "model 1, row 7"),
        (lambda: many.fit(X[:, :, 0], np.c_[y, 0 * y]), "model 1: y holds only one class"),
        (
            lambda: clone(many).set_params(columns=[[0], [3]]).fit(X[:, :, 0], y),
            "model 1: .*column 3",
        ),
        (lambda: many.fit(X, y).predict(X[:, :, :3]), r"fitted on \(n, 3, 4\)"),
        (lambda: many.score(X, np.array([y] * 4)), r"needs shape \(30, B\)"),
        (lambda: many.predict(X[:, :2]), "expecting 3 features"),
        (lambda: many.set_params(columns=[[0]] * 4).partial_fit(X, y), "cannot change"),
        (lambda: gda.Batched(gda.LDA(refresh=9)).partial_fit(X, y), "refresh"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    with pytest.raises(IndexError, match="there are 4"):
        many[4]
    with pytest.raises(TypeError, match="LDA, QDA or NaiveBayes"):
        gda.Batched(gda.RDACV()).fit(X, y)


def plain_snr(X, y):
    means = np.array([X[y == k].mean(axis=0) for k in y])
    return means.var(axis=0) / np.square(X - means).mean(axis=0)


@pytest.mark.parametrize("container", [np.array, np.asfortranarray, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("dtype", [float, np.float32, np.int16, np.uint8])
def test_snr(container, dtype):
    X, Y = traces(300, 140, 3, 40, dtype)
    expected = [plain_snr(np.float64(X), y) for y in Y.T]
    assert_allclose(gda.snr(container(X), Y), expected, rtol=1e-10)
    assert_allclose(gda.snr(container(X), Y[:, 1].astype(str)), expected[1], rtol=1e-10)


def test_snr_of_many_classes_in_slabs_of_columns():
    X, Y = traces(900, 700, 16, 256, np.int16)
    assert_allclose(gda.snr(X + 30_000, Y)[15], plain_snr(np.float64(X), Y[:, 15]), rtol=1e-9)


def test_snr_keeps_its_digits_and_its_limits():
    X, Y = traces(200, 4, 1, 3)
    y = Y[:, 0]
    X[:, 1], X[:, 2], X[:, 3] = 0.1, 0.1 * y, X[:, 3] + 1e9 * y
    found = gda.snr(X, y)
    assert found[1:3].tolist() == [0, np.inf]
    assert found[3] == pytest.approx(plain_snr(X[:, 3], y), rel=1e-6)
    X[5, 2] = np.nan
    with pytest.raises(ValueError, match="row 5, column 2"):
        gda.snr(X, y)
