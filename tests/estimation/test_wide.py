"""With fewer rows than columns, the results are those of the matrices that are never formed."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import gda
from memory import peak_bytes
from reference import Reference
from wide import KINDS, factor_data, form, hard_table

pytestmark = pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")

OPTIONS = [
    *({"shrinkage": each} for each in (None, "auto", "oas", "ledoit-wolf", 0, 0.01, 0.3, 1)),
    *({"shrinkage": each, "shrinkage_target": "identity"} for each in (None, 0.2)),
    {"half_life": 20},
    {"ddof": 0, "priors": "uniform"},
]
ESTIMATORS = [
    *(gda.LDA(**options) for options in [*OPTIONS, {"rank": 1}]),
    *(gda.QDA(**options) for options in OPTIONS),
    *(gda.QDA(pooling=0.4, shrinkage=each) for each in (None, 0.2)),
]


def with_gaps(X):
    """From none in the first row to nearly all in the last."""
    chances = np.linspace(0, 0.95, len(X))[:, None]
    return np.where(np.random.default_rng(0).random(X.shape) < chances, np.nan, X)


def everything(model, rows):
    model, summary = model.with_options(missing="marginalize"), model.summary()
    methods = ["predict_proba", "mahalanobis", "score_samples", "typicality"]
    found = {
        "covariance": model.covariance,
        "amounts": np.r_[model.shrinkage, model.temperature],
        "sample": model.sample(4, random_state=0)[0],
        "conditioning": np.log(summary.condition_numbers) / 100,
        "left out": np.r_[summary.dependent, -1, summary.constant],
        "boundary": model.boundary(0, 1)[1],
    }
    if summary.eigenvalues is not None:
        found["eigenvalues"] = summary.eigenvalues
        found["transform"] = model.transform(np.r_[rows, with_gaps(rows)])[:, 0]
    return found | {name: getattr(model, name)(np.r_[rows, with_gaps(rows)]) for name in methods}


def assert_alike(found, expected):
    for name, values in expected.items():
        slack = 1e-8 * max(1, np.abs(values).max())
        assert_allclose(found[name], values, rtol=0, atol=slack, err_msg=name)


@pytest.mark.parametrize("clf", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("kind", KINDS)
def test_every_method_and_option_gives_what_matrices_give(kind, clf):
    *training, rows = hard_table(kind)
    outcomes = []
    for low_rank in True, False:
        with form(low_rank):
            try:
                outcomes.append(everything(clf.fit(*training).model_, rows))
            except ValueError as error:
                outcomes.append(str(error))
    if isinstance(outcomes[1], str):
        assert (outcomes[0], clf.shrinkage) == (outcomes[1], 0)
    else:
        assert_alike(*outcomes)


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"one each"}))
def test_rdacv_chooses_alike(kind):
    *training, rows = hard_table(kind)
    with form(low_rank=True):
        wide = gda.RDACV(cv=2).fit(*training)
        found = everything(wide.model_, rows)
    with form(low_rank=False):
        dense = gda.RDACV(cv=2).fit(*training)
    assert wide.best_index_ == dense.best_index_
    assert_alike(found, everything(dense.model_, rows))


@pytest.mark.parametrize("options", [{}, {"ridge": 0.1}, {"ridge": 2.0, "shrinkage": "auto"}])
@pytest.mark.parametrize("kind", ["plain", "constant", "low rank", "few columns", "repeated"])
def test_a_background_whitens_to_the_same_coordinates(kind, options):
    X, _, _, rows = hard_table(kind)
    outcomes = []
    for low_rank in True, False:
        with form(low_rank):
            background = gda.Background(missing="marginalize", **options).fit(np.tile(X, 4))
            white = background.whiten(np.tile(np.r_[rows, with_gaps(rows)], 4))
            outcomes.append({"white": white, "w": background.detector(np.tile(rows, 4))[0]})
    assert_alike(*outcomes)


@pytest.mark.parametrize("name", ["LDA", "QDA"])
def test_shrunk_densities_are_scipys(name):
    X, y = factor_data(50, 520, 3)
    clf = getattr(gda, name)(shrinkage=0.3, shrinkage_target="identity").fit(X[:40], y[:40])
    plain = Reference(name, X[:40], y[:40])
    for k, (mean, own) in enumerate(zip(plain.means, plain.covariances, strict=True)):
        shrunk = 0.7 * own + 0.3 * own.trace() / 520 * np.eye(520)
        expected = stats.multivariate_normal(mean, shrunk).logpdf(X)
        assert_allclose(clf.log_likelihood(X)[:, k], expected, rtol=1e-10)


def test_a_number_and_the_identity_give_scikit_learns_probabilities():
    X, y = factor_data(60, 150, 3)
    ours = gda.LDA(shrinkage=0.4, shrinkage_target="identity", ddof=0).fit(X[:45], y[:45])
    theirs = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.4).fit(X[:45], y[:45])
    assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-8)


@pytest.mark.parametrize("half_life", [None, 60])
@pytest.mark.parametrize(("name", "K", "p"), [("LDA", 3, 130), ("QDA", 8, 128), ("LDA", 3, 260)])
def test_a_stream_passes_to_matrices_unseen(name, K, p, half_life, kernel):
    X, y = factor_data(420, p, K)
    X += 1e6
    weights = np.random.default_rng(0).integers(0, 3, len(y))
    clf, forms, start = getattr(gda, name)(half_life=half_life), set(), 0
    for stop in 9, 10, 11, 60, 129, 190, 191, 400, 401, 408:
        clf.partial_fit(X[start:stop], y[start:stop], sample_weight=weights[start:stop])
        start = stop
        forms.add(clf.moments_.statistics().scatter.is_low_rank)
        with form(low_rank=False):
            dense = getattr(gda, name)(half_life=half_life).fit(X[:stop], y[:stop], weights[:stop])
        assert_allclose(clf.moments_.scatter, dense.moments_.scatter, atol=1e-9)
        assert_allclose(clf.predict_proba(X[408:]), dense.predict_proba(X[408:]), atol=1e-8)
    assert forms == {True, False}


@pytest.mark.parametrize("scatter", ["pooled", "class"])
def test_either_form_merges_with_the_other_and_changes_neither(scatter):
    X, y = factor_data(500, 130, 3)
    y[:30] = np.minimum(y[:30], 1)
    parts = [
        gda.Moments(scatter).update(X[rows], y[rows]) for rows in np.split(np.arange(500), [30, 50])
    ]
    before = [part.scatter for part in parts]
    expected = gda.Moments(scatter).update(X, y).scatter
    for order in [0, 1, 2], [2, 1, 0], [1, 2, 0]:
        assert_allclose(sum(parts[i] for i in order).scatter, expected, atol=1e-9)
    for part, scatter_before in zip(parts, before, strict=True):
        assert_array_equal(part.scatter, scatter_before)


@pytest.mark.parametrize(
    "convert", [np.float32, np.asfortranarray, pd.DataFrame, np.ndarray.tolist]
)
def test_any_container_gives_the_same_model(convert):
    X, y = factor_data(30, 140, 3)
    X = X.astype(np.float32).astype(float)
    labels = np.array(["b", "c", "a"], dtype=object)[y]
    expected = gda.QDA().fit(X[:20], labels[:20]).predict_proba(X)
    clf = gda.QDA().fit(convert(X[:20]), labels[:20])
    assert_allclose(clf.predict_proba(X), expected, atol=1e-10)
    assert_allclose(clf.predict_proba(convert(X)), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["LDA", "QDA"])
def test_bad_and_remote_rows_are_treated_as_ever(name):
    X, y = factor_data(24, 600, 3)
    wide = getattr(gda, name)().fit(X, y)
    with form(low_rank=False):
        dense = getattr(gda, name)().fit(X, y)
    remote = X[:4] * np.array([[1e30], [1e60], [1e120], [1e300]])
    assert_array_equal(wide.predict(remote), dense.predict(remote))
    assert_allclose(wide.mahalanobis(remote), dense.mahalanobis(remote), rtol=1e-9)
    X[5, 7] = np.inf
    with pytest.raises(ValueError, match="row 5, column 7: X contains infinity"):
        wide.mahalanobis(X)


@pytest.mark.parametrize(
    "clf", [gda.LDA(), gda.QDA(), gda.LDA(shrinkage=0.2, shrinkage_target="identity")], ids=repr
)
def test_leave_one_out_is_that_of_matrices(clf):
    X, y = factor_data(15, 130, 3)
    with form(low_rank=False):
        expected = clf.fit(X, y).loo_predict_proba(X, y)
    assert_allclose(clf.fit(X, y).loo_predict_proba(X, y), expected, atol=1e-8)


@pytest.mark.parametrize("name", ["LDA", "QDA", "Background"])
def test_a_large_batch_goes_through_matrices_and_scores_alike(name):
    X, y = factor_data(4000, 600, 3)
    clf = getattr(gda, name)(shrinkage=0.2).fit(X[:500], y[:500])
    score = clf.whiten if name == "Background" else clf.mahalanobis
    with peak_bytes(below=2 * 8 * 600**2 * (1 + (name == "Background"))):
        few = score(X[-5:])
    assert_allclose(score(X)[-5:], few, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_the_conditioning_of_smooth_spectra_is_found(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(80, 140)).cumsum(axis=1).cumsum(axis=1) + 1e-3 * rng.normal(size=(80, 140))
    clf = gda.QDA().fit(X, np.arange(80) % 5, 0.97 ** np.arange(80))
    scales = np.sqrt(clf.covariance_.diagonal(axis1=1, axis2=2))
    expected = np.linalg.cond(clf.covariance_ / scales[:, None] / scales[..., None])
    assert_allclose(clf.summary().condition_numbers, expected, rtol=1e-4)


def test_a_target_that_is_a_matrix_serves_too():
    X, y = factor_data(30, 130, 3)
    clf = gda.QDA(shrinkage=0.5, shrinkage_target=np.eye(130) + 0.5).fit(X, y)
    expected = 0.5 * Reference("QDA", X, y).covariances + 0.5 * (np.eye(130) + 0.5)
    assert_allclose(clf.covariance_, expected, atol=1e-12)


@pytest.mark.parametrize("clf", [gda.LDA(), gda.QDA(), gda.QDA(shrinkage=0.5)], ids=repr)
@pytest.mark.parametrize("kind", ["plain", "counts"])
def test_memory_and_files_stay_in_proportion_to_the_rows(clf, kind):
    X, y = factor_data(60, 20_000, 3)
    X = np.floor(np.exp(X / 2 - 1)) if kind == "counts" else X
    with peak_bytes(below=5 * X.nbytes):
        proba = clf.fit(X, y).predict_proba(X)
    clf.save(file := io.BytesIO())
    assert file.tell() < 1.25 * X.nbytes
    assert len(pickle.dumps(clf)) < 1.25 * X.nbytes
    loaded = gda.load(io.BytesIO(file.getvalue()))
    assert_array_equal(loaded.predict_proba(X), proba)
    with peak_bytes(below=12 * X.nbytes):  # a matrix would be 333 times the rows
        assert_array_equal(loaded.typicality(X[:3] + 0.1), clf.typicality(X[:3] + 0.1))
        assert np.isfinite(loaded.sample(3, random_state=0)[0]).all()
        assert np.isfinite(
            loaded.with_options(missing="marginalize").mahalanobis(with_gaps(X[:4]))
        ).all()


def test_the_matrix_is_refused_if_it_would_not_fit():
    X, y = factor_data(6, 400_000, 2)
    clf = gda.LDA().fit(X, y)
    assert_array_equal(clf.predict(X), y)
    assert clf.boundary(0, 1)[0].shape == (400_000, 400_000)
    with pytest.raises(ValueError, match=r"matrix of 400,000 features needs [\d,.]+ GB"):
        _ = clf.covariance_


def test_many_small_classes_need_no_matrix_each():
    X, y = factor_data(1200, 400, 100)
    with peak_bytes(below=8 * X.nbytes):  # their matrices would be 33 times the rows
        assert gda.QDA().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("name", ["LDA", "QDA"])
def test_rows_with_gaps_are_fitted_almost_as_well_as_without(name):
    X, y = factor_data(1060, 1500, 3)
    gappy = np.where(np.random.default_rng(0).random((60, 1500)) < 0.1, np.nan, X[:60])
    with peak_bytes(below=8 * 1500**2):
        clf = getattr(gda, name)(missing="marginalize").fit(gappy, y[:60])
    complete = getattr(gda, name)().fit(X[:60], y[:60])
    assert clf.n_skipped_ == 0
    assert clf.score(X[60:], y[60:]) > complete.score(X[60:], y[60:]) - 0.02
    # The common factors fill a gap far better than the column's own mean does.
    alone = np.array([np.nanmean(gappy[y[:60] == k], axis=0) for k in range(3)])
    assert np.std(clf.means_ - complete.means_) < 0.8 * np.std(alone - complete.means_)
    variances = [each.model_.gaussians.covariances.variances.mean() for each in (clf, complete)]
    assert variances[0] == pytest.approx(variances[1], rel=0.03)


def test_a_column_with_a_value_or_two_cannot_outvote_the_rest():
    X, y = factor_data(540, 300, 2)
    gappy = X[:40].copy()
    gappy[2:, :30], gappy[3:, 30:60], gappy[:, 60] = np.nan, np.nan, np.nan
    clf = gda.LDA(missing="marginalize").fit(gappy, y[:40])
    without = gda.LDA().fit(X[:40, 61:], y[:40])
    assert clf.score(X[40:], y[40:]) > without.score(X[40:, 61:], y[40:]) - 0.02
    assert np.mean(clf.typicality(X[40:]) == 0) < 0.05
