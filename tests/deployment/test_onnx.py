"""Exported graphs, run in ONNX Runtime."""

import json
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from onnx.reference import ReferenceEvaluator
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError

import gda
from reference import Reference, make_data
from wide import factor_data

TOLERANCE = {"float32": 1e-7, "float64": 1e-10}


@pytest.fixture(params=TOLERANCE)
def dtype(request):
    return request.param


def run(model, X, dtype="float32"):
    graph = gda.onnx.convert(model, dtype)
    onnx.checker.check_model(graph, full_check=True)
    assert {node.domain for node in graph.graph.node} == {""}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    return session.run(["label", "probabilities"], {"X": np.asarray(X, dtype)})


def assert_reproduces(model, X, dtype, expected=None):
    """The graph against the float64 computation on the values that the graph is given."""
    expected, X = expected or model, np.asarray(X, dtype).astype(float)
    labels, probabilities = run(model, X, dtype)
    assert probabilities.dtype == dtype
    np.testing.assert_allclose(
        probabilities, expected.predict_proba(X), rtol=0, atol=TOLERANCE[dtype], equal_nan=False
    )
    assert labels.tolist() == expected.predict(X).tolist()


def test_two_class_lda_has_the_textbook_probability(dtype):
    model = gda.LDA().fit([[0.0], [1], [2], [3], [2], [8]], [0, 0, 0, 0, 1, 1])
    labels, probabilities = run(model, [[4.0], [9.0]], dtype)
    assert labels.shape == (2,)
    assert labels.tolist() == [0, 1]
    assert probabilities[0] == pytest.approx([0.5588818755, 0.4411181245], abs=TOLERANCE[dtype])


@pytest.mark.parametrize(("p", "n_classes"), [(1, 2), (5, 2), (7, 6)])
def test_graph_matches_the_reference(estimator, dtype, p, n_classes):
    X, y = make_data(300, p, n_classes)
    assert_reproduces(estimator().fit(X, y), X, dtype, Reference(estimator.__name__, X, y))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_logistic_regression(dtype, n_classes):
    X, y = make_data(200, 3, n_classes)
    X = np.c_[X * [1, 1e-6, 1e4] + [0, 0, 1e9], np.ones(200)].astype(dtype).astype(float)
    model = gda.LogisticRegression().fit(X, y.astype(str))
    assert_reproduces(model, np.r_[X, np.clip(X, -1, 1) * np.finfo(dtype).max], dtype)
    scores = X @ model.coef_.T + model.intercept_
    expected = softmax(np.c_[np.zeros(200), scores] if n_classes == 2 else scores, axis=1)
    np.testing.assert_allclose(run(model, X, dtype)[1], expected, atol=1e-7)


def test_the_standard_evaluator_agrees(estimator):
    X, y = make_data(60, 3, 3)
    model = estimator(cost=1 - np.eye(3)).fit(X, y)
    evaluator = ReferenceEvaluator(gda.onnx.convert(model, "float64"))
    labels, probabilities = evaluator.run(None, {"X": X})
    np.testing.assert_array_equal(labels, model.predict(X))
    np.testing.assert_allclose(probabilities, model.predict_proba(X), atol=1e-12)


def with_offset(X, y):
    return 1e9 + 300 * X


def with_wild_units(X, y):
    return X * [1e-12, 1, 1e12, 1e30]


def ill_conditioned(X, y):
    return np.c_[X[:, :3], X[:, 0] + 3e-4 * X[:, 3]]


def with_a_distant_class(X, y):
    return X + 1e5 * (y == 2)[:, None]


def with_dropped_columns(X, y):
    return np.c_[np.full(len(X), 0.1), X, 3 * X[:, 0] + 1]


def all_constant(X, y):
    return np.ones_like(X)


@pytest.mark.parametrize(
    "spoil",
    [
        with_offset,
        with_wild_units,
        ill_conditioned,
        with_a_distant_class,
        with_dropped_columns,
        all_constant,
    ],
)
def test_awkward_columns(estimator, dtype, spoil):
    X, y = make_data(301, 4, 3)
    X = spoil(X, y)
    assert_reproduces(estimator().fit(X, y), X, dtype)


@pytest.mark.parametrize("remote", [[1e9], [1e15], [1e9, -3.4e38], [-1e25, 1e4, 1e12]], ids=str)
def test_neighbouring_classes_far_from_the_centre(dtype, remote):
    model = gda.Model.from_parameters(np.r_[remote, 0, 1][:, None], [[1.0]])
    x, count = np.linspace(-2, 3, 11), len(remote)
    labels, probabilities = run(model, np.r_[remote, x][:, None], dtype)
    expected = 1 / (1 + np.exp(0.5 - x))
    np.testing.assert_allclose(probabilities[count:, -1], expected, rtol=0, atol=TOLERANCE[dtype])
    assert labels.tolist() == [*range(count), *(count + (x > 0.5))]


def test_a_separating_column(estimator, dtype):
    X, y = make_data(90, 2, 3)
    X = np.c_[X, y == 0]
    with pytest.warns(gda.SingularCovarianceWarning):
        model = estimator().fit(X, y)
    assert_reproduces(model, X, dtype)


@pytest.mark.parametrize("unit", [1e-120, 1.0, 1e120])
def test_the_largest_rows(estimator, dtype, unit):
    X, y = make_data(90, 3, 3)
    model = estimator().fit(np.c_[X, np.ones(90)] * unit, y)
    rows = np.c_[np.clip(X, -1, 1), -np.ones(90)] * float(np.finfo(dtype).max)
    assert_reproduces(model, np.r_[rows, rows / 1e18], dtype)


@pytest.mark.parametrize(
    ("labels", "label_type"),
    [
        (np.array(["", "zwölf", "犬"]), object),
        (np.array(["a", "b", "c"], dtype=object), object),
        (np.array([False, True]), bool),
        (np.array([-(2**63), 2**53 + 1, 2**63 - 1]), np.int64),
        (np.array([0, 2**63 + 1, 2**64 - 1], dtype=np.uint64), np.uint64),
        (np.array([0, 2**63 + 1, 2**64 - 1], dtype=object), np.uint64),
        (np.array([-3, 0, 7], dtype=np.int8), np.int8),
        (np.array([-1.0, 2.0, 5.0]), np.float64),
    ],
    ids=str,
)
def test_labels_come_back_as_they_went_in(labels, label_type):
    X, y = make_data(90, 2, len(labels), spread=4)
    model = gda.LDA().fit(X, labels[y])
    assert run(model, X)[0].dtype == label_type
    assert_reproduces(model, X, "float32")


@pytest.mark.parametrize(
    "labels", [np.array([-1, 2**70 + 1], dtype=object), np.array([b"a", b"\xff"])], ids=str
)
def test_labels_that_onnx_lacks_are_refused(labels):
    X, y = make_data(20, 2, 2)
    with pytest.raises(ValueError, match="no type for the labels"):
        gda.onnx.convert(gda.LDA().fit(X, labels[y]))


def test_costs_and_priors(estimator, dtype):
    X, y = make_data(300, 3, 3)
    cost, priors = np.array([[0, 1, 1], [6, 0, 2], [1, 3, 0]]), [0.5, 0.2, 0.3]
    model = estimator(cost=cost, priors=priors).fit(X, y)
    expected = Reference(estimator.__name__, X, y, priors=priors).predict_proba(X.astype(dtype))
    labels, _ = run(model, X, dtype)
    np.testing.assert_array_equal(labels, (expected @ cost).argmin(axis=1))
    assert (labels != expected.argmax(axis=1)).any()


@pytest.mark.parametrize(
    "model",
    [
        gda.LDA(rank=1),
        gda.RDACV(cv=2),
        gda.LDA(shrinkage="ledoit-wolf"),
        gda.QDA(pooling=0.4, shrinkage=0.2),
    ],
    ids=str,
)
def test_regularised_models(model, dtype):
    X, y = make_data(200, 5, 4)
    assert_reproduces(model.fit(X, y), X, dtype)


@pytest.mark.parametrize("distance", [0, 1e5])
def test_a_class_with_no_rows_is_never_predicted(estimator, dtype, distance):
    X, y = make_data(90, 2, 3)
    X += distance * (y == 2)[:, None]
    model = estimator().partial_fit(X, y + 1, classes=[0, 1, 2, 3])
    assert_reproduces(model, X, dtype)
    assert not run(model, X, dtype)[1][:, 0].any()


@pytest.mark.parametrize("covariance", [[[1.0]], [[[1.0]]] * 3], ids=["shared", "own"])
@pytest.mark.parametrize("cost", [None, 1 - np.eye(3)], ids=["plain", "cost"])
def test_a_tie_goes_to_the_first_class(covariance, cost):
    model = gda.Model.from_parameters(
        [[-1.0], [1.0], [1.0]], covariance, classes=["c", "b", "a"], cost=cost
    )
    assert run(model, [[2.0]])[0].tolist() == ["b"]


@pytest.mark.parametrize("distance", [0, 1e5])
def test_no_rows(estimator, dtype, distance):
    X, y = make_data(60, 2, 3)
    model = estimator().fit(X + distance * y[:, None], y.astype(str))
    labels, probabilities = run(model, X[:0], dtype)
    assert (labels.shape, probabilities.shape) == ((0,), (0, 3))


@pytest.mark.parametrize("column", [0, 2], ids=["used", "dropped"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_bad_value_never_becomes_a_label(estimator, dtype, value, column):
    X, y = make_data(60, 2, 3)
    X = np.c_[X, np.ones(60)]
    model = estimator().fit(X, y)
    X[7, column] = value
    with pytest.raises(Exception, match="X_must_not_contain_NaN_or_infinity"):
        run(model, X, dtype)


def test_naive_bayes_marginalises(dtype):
    X, y = make_data(90, 3, 3)
    model = gda.NaiveBayes(missing="marginalize").fit(np.c_[X, np.ones(90)], y)
    rows = np.c_[X[:3], np.ones(3)].astype(dtype)
    rows[1, [1, 3]] = rows[2] = np.nan
    expected = [
        Reference("NaiveBayes", X, y).predict_proba(rows[:1, :3])[0],
        Reference("NaiveBayes", X[:, ::2], y).predict_proba(rows[1:2, ::2])[0],
        [1 / 3] * 3,
    ]
    np.testing.assert_allclose(run(model, rows, dtype)[1], expected, atol=TOLERANCE[dtype])


@pytest.mark.parametrize("kind", [gda.LDA, gda.QDA])
def test_other_marginalising_models_are_refused_with_a_way_out(kind):
    X, y = make_data(60, 2, 3)
    model = kind(missing="marginalize").fit(X, y).model_
    with pytest.raises(ValueError, match=r"with_options\(missing='error'\)"):
        gda.onnx.convert(model)
    assert_reproduces(model.with_options(missing="error"), X, "float32")


def test_a_model_beyond_the_size_of_a_file_is_refused(monkeypatch):
    monkeypatch.setattr("gda.onnx.graph._MOST_BYTES", 1000)
    with pytest.raises(ValueError, match="an ONNX file holds 2 GB"):
        gda.onnx.convert(gda.QDA().fit(*make_data(90, 10, 2)))


def test_bad_arguments():
    X, y = make_data(60, 2, 3)
    with pytest.raises(NotFittedError):
        gda.onnx.convert(gda.LDA())
    for stranger in (gda.Moments(), "model.gda", LinearDiscriminantAnalysis().fit(X, y)):
        with pytest.raises(TypeError, match="fitted gda classifier"):
            gda.onnx.convert(stranger)
    for dtype in ("float16", int, None):
        with pytest.raises(ValueError, match="dtype must be"):
            gda.onnx.convert(gda.LDA().fit(X, y), dtype)


def test_metadata_names_the_columns():
    X, y = make_data(30, 2, 2)
    model = gda.LDA().fit(pd.DataFrame(X, columns=["u", "v"]), np.array(["no", "yes"])[y])
    metadata = {item.key: json.loads(item.value) for item in gda.onnx.convert(model).metadata_props}
    assert metadata == {"classes": ["no", "yes"], "feature_names": ["u", "v"]}


def test_export_needs_no_scikit_learn():
    script = (
        "import sys, gda; gda.onnx.convert(gda.Model.from_parameters([[0], [1]], [[1]])); "
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_calibrated_model(estimator, dtype):
    X, y = make_data(120, 20, 3, spread=3)
    clf = estimator(shrinkage="auto").fit(X[:25], y[:25])
    assert clf.temperature_ != 1
    assert_reproduces(clf, X, dtype)


def test_nodata_is_missing(dtype):
    X, y = make_data(90, 3, 3)
    clf, X[::4, 1] = gda.NaiveBayes(nodata=-9999.9, missing="marginalize").fit(X, y), -9999.9
    np.testing.assert_allclose(run(clf, X, dtype)[1], clf.predict_proba(X), atol=1e-4)
    with pytest.raises(Exception, match="X_must_not_contain_NaN_or_infinity"):
        run(clf.model_.with_options(missing="error"), X, dtype)


@pytest.mark.parametrize("options", [{}, {"shrinkage": 0.3}, {"shrinkage": 1e-6, "ddof": 0}])
@pytest.mark.parametrize("name", ["LDA", "QDA"])
@pytest.mark.parametrize("n", [3, 40])
@pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")
def test_a_wide_model_exports_without_its_matrices(name, options, n, dtype):
    X, y = factor_data(60, 2000, 3)
    X[:, :5] *= X[:, :5] > 3  # constant in some classes
    for rows in X, X[:, 5:]:
        model = getattr(gda, name)(**options).fit(rows[:n], y[:n])
        assert_reproduces(model, rows[n:], dtype)
        assert gda.onnx.convert(model).ByteSize() < 3 * rows.nbytes
