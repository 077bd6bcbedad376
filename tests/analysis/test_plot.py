"""What the pictures draw is what the models say."""

import io
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PathCollection
from matplotlib.contour import ContourSet
from scipy.stats import chi2

import gda
from reference import Reference, make_data

pytestmark = pytest.mark.filterwarnings("error")
X, y = make_data(300, 6, 3, spread=4)


@pytest.fixture(autouse=True)
def _no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def boundary_points(ax):
    lines = [each for each in ax.collections if isinstance(each, ContourSet) and not each.filled]
    return np.concatenate([path.vertices for each in lines for path in each.get_paths()])


def dots(ax):
    """Of classes of one size, in their order."""
    return np.concatenate([c.get_offsets() for c in ax.collections if type(c) is PathCollection])


def by_class(rows):
    return rows[y.argsort(kind="stable")]


def test_boundaries_ellipses_and_points_are_those_of_the_two_features(estimator):
    frame = pd.DataFrame(X, columns=list("abcdef"))
    ax = plt.figure().add_subplot()
    assert (
        gda.plot.decision_regions(estimator().fit(frame, y), frame, y, features=("e", 1), ax=ax)
        is ax
    )
    expected = Reference(estimator.__name__, X[:, [4, 1]], y)
    ranked = np.sort(expected.predict_proba(boundary_points(ax)))
    assert np.median(ranked[:, -1] - ranked[:, -2]) < 1e-4
    assert np.max(ranked[:, -1] - ranked[:, -2]) < 0.05
    assert len(ax.patches) == 3
    for k, ellipse in enumerate(ax.patches):
        outline = (ellipse.get_transform() - ax.transData).transform([[1, 0], [0, 1], [0.6, 0.8]])
        np.testing.assert_allclose(expected.mahalanobis(outline)[:, k], chi2.ppf(0.95, 2))
    np.testing.assert_array_equal(dots(ax), by_class(X[:, [4, 1]]))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("e", "b")


def test_each_region_has_the_colour_of_its_class():
    model = gda.Model.from_parameters([[0, 0], [9, 0], [0, 9]], np.eye(2))
    ax = gda.plot.decision_regions(model)
    fills = [each for each in ax.collections if each.filled]
    for k, (fill, handle) in enumerate(zip(fills, ax.get_legend().legend_handles, strict=True)):
        assert fill.get_paths()[0].contains_points(model.means).tolist() == [
            j == k for j in range(3)
        ]
        np.testing.assert_allclose(fill.get_facecolor()[0, :3], handle.get_color()[:3])


def test_a_cost_moves_the_boundary():
    model = gda.Model.from_parameters([[-1, 0, 0], [1, 0, 0]], np.eye(3), cost=[[0, 1], [9, 0]])
    points = boundary_points(gda.plot.decision_regions(model))
    np.testing.assert_allclose(points[:, 0], -np.log(9) / 2, atol=1e-3)


def test_a_logistic_model_is_cut_through_its_origin():
    clf = gda.LogisticRegression().fit(X, y > 0)
    points = boundary_points(gda.plot.decision_regions(clf, X))
    rows = np.c_[points, np.tile(clf.model_.origin[2:], (len(points), 1))]
    np.testing.assert_allclose(clf.decision_function(rows), 0, atol=1e-9)


@pytest.mark.parametrize(
    "fit",
    [
        lambda rows: gda.LDA().fit(rows, y),
        lambda rows: gda.LDA(rank=1, n_components=1, priors=[0, 0.5, 0.5]).fit(rows, y),
        lambda rows: gda.LDA().partial_fit(rows, y, classes=range(5)),
    ],
)
def test_awkward_models_are_drawn(fit):
    rows = np.c_[np.ones(len(X)), X[:, :2] * [1e-9, 1e9]]
    clf = fit(rows)
    assert gda.plot.decision_regions(clf, rows).get_xlabel() == "x1"
    for ax in (
        gda.plot.decision_regions(clf),
        gda.plot.projection(clf, rows),
        gda.plot.coefficients(clf),
    ):
        ax.figure.savefig(io.BytesIO(), dpi=30)
        assert np.isfinite(ax.axis()).all()


def test_labels_are_not_read_as_mathematics():
    names = np.array(["$1^$2", "_low", "z"])
    ax = gda.plot.decision_regions(gda.LDA().fit(X, names[y]))
    ax.figure.savefig(io.BytesIO(), dpi=30)
    assert [text.get_text() for text in ax.get_legend().texts] == [r"\$1^\$2", "_low", "z"]


def test_projection_shows_the_transform():
    clf = gda.LDA().fit(X, y)
    ax = gda.plot.projection(clf, X, y, components=(1, 0))
    np.testing.assert_allclose(dots(ax), by_class(clf.transform(X)[:, ::-1]))
    means = [line.get_xydata()[0] for line in ax.lines]
    np.testing.assert_allclose(means, clf.transform(clf.means_)[:, ::-1])
    assert f"{clf.explained_variance_ratio_[1]:.1%}" in ax.get_xlabel()


def test_projection_of_two_classes_shows_densities():
    clf = gda.LDA().fit(X, y > 0)
    ax = gda.plot.projection(clf, X, y > 0)
    peaks = [line.get_xdata()[line.get_ydata().argmax()] for line in ax.lines]
    np.testing.assert_allclose(peaks, clf.transform(clf.means_)[:, 0])
    assert len(ax.patches) == 2


@pytest.mark.parametrize("labels", [y, y > 0])
@pytest.mark.parametrize("name", ["LDA", "LogisticRegression"])
def test_bars_are_the_largest_coefficients(name, labels):
    clf = getattr(gda, name)().fit(X, labels)
    ax = gda.plot.coefficients(clf, top=4)
    largest = np.argsort(-np.abs(clf.coef_).max(axis=0))[:4]
    np.testing.assert_allclose([bars.datavalues for bars in ax.containers], clf.coef_[:, largest])
    assert [text.get_text() for text in ax.get_yticklabels()] == [f"x{j}" for j in largest]


def test_standardised_coefficients_are_free_of_units():
    plain, scaled = (
        gda.plot.coefficients(gda.LDA().fit(rows, np.arange(300) % 7), standardize=True)
        for rows in (X, X * np.logspace(-3, 3, 6))
    )
    np.testing.assert_allclose(plain.images[0].get_array(), scaled.images[0].get_array())


def test_coefficients_as_images():
    clf = gda.LDA().fit(X, y)
    sheet = gda.plot.coefficients(clf, shape=(2, 3)).images[0].get_array()
    np.testing.assert_allclose(sheet.compressed(), np.hstack(clf.coef_.reshape(3, 2, 3)).ravel())
    image = gda.plot.coefficients(X[0], (3, 2)).images[0].get_array()
    np.testing.assert_array_equal(image, X[0].reshape(3, 2))


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda lda: gda.plot.decision_regions(gda.LDA()), "not fitted"),
        (lambda lda: gda.plot.decision_regions(X), "fitted gda classifier"),
        (lambda lda: gda.plot.decision_regions(gda.LDA().fit(X[:, :1], y)), "two features"),
        (
            lambda lda: gda.plot.decision_regions(
                gda.LDA().fit(X[:, [0, 0, 1]], y), features=(0, 1)
            ),
            "tied",
        ),
        (lambda lda: gda.plot.decision_regions(lda, features=(0, "age")), "two columns"),
        (lambda lda: gda.plot.decision_regions(lda, X[:, :2]), "expecting 6"),
        (lambda lda: gda.plot.decision_regions(lda, X, y + 1), "not a fitted class"),
        (lambda lda: gda.plot.decision_regions(lda, limits=[[1, 0], [0, 1]]), "limits"),
        (lambda lda: gda.plot.decision_regions(lda, coverage=95), "coverage"),
        (lambda lda: gda.plot.projection(lda, components=(0, 2)), "2 directions"),
        (lambda lda: gda.plot.projection(gda.QDA().fit(X, y)), "only LDA"),
        (lambda lda: gda.plot.coefficients(gda.QDA().fit(X, y)), "not linear"),
        (lambda lda: gda.plot.coefficients(lda, (2, 2)), "6 pixels"),
    ],
)
def test_bad_input_opens_no_figure(draw, message):
    with pytest.raises((ValueError, TypeError), match=message):
        draw(gda.LDA().fit(X, y))
    assert not plt.get_fignums()


def test_without_matplotlib_the_extra_is_named():
    code = "import sys; sys.modules['matplotlib'] = None; import gda; gda.plot"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[plot]"' in result.stderr
