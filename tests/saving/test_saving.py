"""What is saved or pickled comes back the same."""

import copy
import io
import json
import pickle
import subprocess
import sys
import zipfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

import gda
from reference import Reference, make_data
from saved_files import FIXTURES, behaviour, examples, feature_names

EXAMPLES = examples()
METHODS = [
    *("predict", "predict_proba", "predict_log_proba", "decision_function"),
    *("mahalanobis", "log_likelihood", "score_samples", "typicality"),
]


@pytest.fixture
def reload(tmp_path):
    def reload(saved):
        saved.save(tmp_path / "saved.gda")
        return gda.load(tmp_path / "saved.gda")

    return reload


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_kind_comes_back(name, reload):
    saved = EXAMPLES[name]
    for twin in (reload(saved), pickle.loads(pickle.dumps(saved)), copy.deepcopy(saved)):
        assert type(twin) is type(saved)
        assert feature_names(twin) == feature_names(saved)
        assert behaviour(twin) == behaviour(saved)


@pytest.mark.parametrize("name", EXAMPLES)
def test_files_of_earlier_releases_still_load(name):
    paths = sorted(FIXTURES.glob(f"{name}.v*.gda"))
    assert paths, "run tests/support/saved_files.py"
    for path in paths:
        found, expected = (
            behaviour(gda.load(path)),
            json.loads(path.with_suffix(".json").read_text()),
        )
        assert found["labels"] == expected["labels"]
        np.testing.assert_allclose(found["numbers"], expected["numbers"], rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("p", [1, 7, 70])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")  # the widest is calibrated
def test_a_loaded_model_scores_the_same_bits(estimator, kernel, reload, p, dtype):
    X, y = make_data(400, p, 4)
    X = np.asfortranarray(np.c_[X + 1e3, np.ones(400), X[:, 0] * 2])
    fitted = estimator().fit(X, y)
    loaded, rows = reload(fitted), X.astype(dtype)
    for method in METHODS + ["transform"] * (estimator is gda.LDA):
        np.testing.assert_array_equal(getattr(loaded, method)(rows), getattr(fitted, method)(rows))
    np.testing.assert_array_equal(
        loaded.sample(5, random_state=0)[0], fitted.sample(5, random_state=0)[0]
    )


@pytest.mark.parametrize("half_life", [None, 70])
def test_a_loaded_model_trains_on_and_merges(estimator, reload, half_life):
    X, y = make_data(200, 3, 4)
    y[:120] = np.maximum(y[:120], 1)  # the first class arrives after the save
    weights = None if half_life is None else 0.5 ** (np.arange(199, -1, -1) / half_life)
    expected = Reference(estimator.__name__, X, y, weights).predict_proba(X)
    clf = estimator(half_life=half_life, shrinkage=0)
    first = reload(clf.fit(X[:120], y[:120])).moments
    second = reload(clf.fit(X[120:], y[120:]).moments_)
    merged = clf.fit_moments(first + second).model_
    resumed = clf.fit_moments(first).partial_fit(X[120:], y[120:])
    np.testing.assert_allclose(merged.predict_proba(X), expected, atol=1e-10)
    np.testing.assert_allclose(resumed.predict_proba(X), expected, atol=1e-10)


def objects(*labels):
    return np.array(labels, dtype=object)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-128, 127], np.int8),
        np.array([2**63, 2**64 - 1], np.uint64),
        np.array([-1, 2], np.float32),
        np.array(["", '犬\n"$array']),
        np.array([b"a", b"\xff"]),
        np.array([1, 2], "datetime64[ns]"),
        np.array([1, 2], "timedelta64[D]"),
        objects("007", "a\0\ud800"),
        objects(-1, 10**30 + 1),
        objects(False, True),
        objects(b"a\0", b"\xff"),
        objects(date(1999, 1, 2), date(2030, 3, 4)),
        objects(datetime(1999, 1, 2, 3, tzinfo=UTC), datetime(2030, 3, 4, 0, 0, 0, 1, UTC)),
        objects(time(1), time(2, 30)),
        objects(timedelta(-1, 2, 3), timedelta(4)),
        objects(Decimal(1), Decimal("2.00")),
        objects(UUID(int=1), UUID(int=2)),
    ],
    ids=lambda labels: f"{labels.dtype}-{type(labels[0]).__name__}",
)
def test_labels_survive_as_classes_and_as_keys_of_priors(labels, reload):
    X, y = make_data(40, 2, 2)
    keys = gda.LDA().fit(X, labels[y]).classes_.tolist()
    fitted = gda.LDA(priors=dict(zip(keys, [0.1, 0.9], strict=True))).fit(X, labels[y])
    loaded = reload(fitted)
    assert loaded.classes.dtype == fitted.classes_.dtype
    assert repr(loaded.predict(X).tolist()) == repr(fitted.predict(X).tolist())
    assert loaded.with_options().priors.tolist() == [0.1, 0.9]
    assert loaded.moments.update(X, labels[y]).counts.tolist() == [40, 40]


@pytest.mark.parametrize(
    "labels",
    [
        objects(pd.Interval(0, 1), pd.Interval(1, 2)),
        objects(pd.Timestamp(1, tz="UTC"), pd.Timestamp(2, tz="UTC")),
    ],
    ids=["intervals", "nanoseconds"],
)
def test_labels_that_a_file_would_change_are_refused(labels, tmp_path):
    X, y = make_data(40, 2, 2)
    fitted = gda.LDA().fit(X, labels[y])
    with pytest.raises(TypeError, match=r"cannot save the label .* or pickle"):
        fitted.save(tmp_path / "model.gda")
    assert not list(tmp_path.iterdir())
    assert pickle.loads(pickle.dumps(fitted)).classes_.tolist() == labels.tolist()


@pytest.mark.parametrize(
    "fitted",
    [
        gda.LDA(priors="uniform", ddof=0, shrinkage="ledoit-wolf", n_components=1, n_threads=-1),
        gda.LDA(priors=[0.5, 0.25, 0.25], shrinkage=np.float32(0.1), rank=np.int8(1), nodata=-9999),
        gda.QDA(priors=pd.Series([0.5, 0.25, 0.25], [2, 0, 1]), half_life=np.float64(95.5)),
        gda.QDA(shrinkage=0.5, shrinkage_target=np.eye(3), pooling=0.5, cost=1 - np.eye(3)),
        gda.NaiveBayes(missing="marginalize", nodata=-np.inf, ddof=0.5, n_threads=np.int64(1)),
    ],
    ids=range(5),
)
def test_every_option_survives(fitted, reload):
    model = fitted.fit(*make_data(90, 3, 3)).model_
    np.testing.assert_equal(vars(reload(model).options), vars(model.options))


def test_streams_in_any_state(reload):
    X, y = make_data(30, 2, 3)
    X[0, 0] = np.nan
    moments = gda.Moments("pooled", half_life=9, missing="marginalize")
    for step in (slice(0), slice(1), slice(1, 2), slice(2, None)):
        loaded = reload(moments)
        for each in (moments, loaded):
            each.update(X[step], y[step], classes=[5])
        assert (loaded.n_rows, loaded.n_skipped) == (moments.n_rows, moments.n_skipped)
        assert loaded.classes.tolist() == moments.classes.tolist()
        np.testing.assert_allclose(loaded.scatter, moments.scatter, rtol=1e-13)


def test_the_same_model_gives_the_same_bytes(tmp_path):
    EXAMPLES["qda"].save(tmp_path / "first.gda")
    gda.load(tmp_path / "first.gda").save(tmp_path / "second.gda")
    assert (tmp_path / "first.gda").read_bytes() == (tmp_path / "second.gda").read_bytes()


def test_the_documented_format_needs_only_zip_json_and_numpy(tmp_path):
    EXAMPLES["qda"].save(tmp_path / "model.gda")
    with zipfile.ZipFile(tmp_path / "model.gda") as file:
        header = json.loads(file.read("header.json"))
        means = np.load(io.BytesIO(file.read(header["gaussians"]["means"]["$array"])))
    assert (header["format"], header["version"], header["type"]) == ("gda", 2, "Model")
    np.testing.assert_array_equal(means, EXAMPLES["qda"].means)


def test_a_pickle_holds_no_plan(estimator):
    X, y = make_data(3000, 8, 3)
    fitted = estimator().fit(X, y)
    before = pickle.dumps(fitted)
    expected = fitted.predict_proba(X.astype(np.float32))
    assert pickle.dumps(fitted) == before
    assert b"gda._core" not in before
    np.testing.assert_array_equal(
        pickle.loads(before).predict_proba(X.astype(np.float32)), expected
    )


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_pickle_from_a_newer_release_is_refused(name, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("gda.saving.archive.FORMAT_VERSION", 99)
        data = pickle.dumps(EXAMPLES[name])
    with pytest.raises(ValueError, match="version 99, newer"):
        pickle.loads(data)


def test_loading_and_predicting_import_only_numpy(tmp_path, monkeypatch):
    monkeypatch.delenv("GDA_KERNEL", raising=False)
    X, y = make_data(90, 3, 3)
    for kind in (gda.LDA, gda.QDA, gda.NaiveBayes, gda.LogisticRegression):
        kind().fit(X, y).save(tmp_path / f"{kind.__name__}.gda")
    script = """
import sys, numpy, gda
for path in sys.argv[1:]:
    gda.load(path).predict_proba(numpy.ones((1000, 3)))
print(*{"sklearn", "scipy", "pandas"} & set(sys.modules))
"""
    command = [sys.executable, "-c", script, *tmp_path.iterdir()]
    assert subprocess.check_output(command, text=True).strip() == ""
