"""Thousands of models in one call, beside MNE, SCALib and loops over scikit-learn."""

import numpy as np
import pytest
from joblib import Parallel, delayed
from mne.decoding import GeneralizingEstimator, SlidingEstimator, cross_val_multiscore
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score
from threadpoolctl import threadpool_limits

import gda
from peers.blocks import CORES

pytestmark = pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")

SHRUNK = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
OURS = {"shrunk": gda.LDA(shrinkage="oas"), "no options": gda.LDA()}
SHAPES = [(100, 30), (200, 64), (400, 64), (200, 128), (100, 300), (400, 300)]


def epochs(n, p, T=100):
    """Correlated channels, and a pattern that grows with time."""
    rng, y = np.random.default_rng([n, p]), np.arange(n) % 2
    X = (np.eye(p) + rng.normal(size=(p, p)) / np.sqrt(4 * p)) @ rng.normal(size=(n, p, T))
    return X + y[:, None, None] * rng.normal(size=(p, 1)) * np.linspace(1, 2, T) / np.sqrt(p), y


def at_its_best(name, job):
    """On one thread, since BLAS's threads only slow small fits; and with a process on each core."""

    def alone():
        with threadpool_limits(1):
            return job(1)

    job(CORES)  # starts the processes
    return {f"{name}: one process": alone, f"{name}: all cores": lambda: job(CORES)}


def as_accurate(ours, theirs):
    assert np.mean(ours) > np.mean(theirs) - 0.03


def over_time(race, table, options, n, p, generalize):
    X, y = epochs(n, p)
    estimator = (GeneralizingEstimator if generalize else SlidingEstimator)(SHRUNK, verbose=False)

    def theirs(n_jobs):
        return cross_val_multiscore(estimator, X, y, cv=5, n_jobs=n_jobs, verbose=False)

    race(
        table,
        f"{n}x{p}x100, {options}",
        lambda: gda.cross_validate(OURS[options], X, y, generalize=generalize).scores,
        lambda: at_its_best("MNE", theirs),
        agree=as_accurate,
        target=100 if options == "shrunk" else 30,
    )


@pytest.mark.parametrize(("n", "p"), SHAPES)
@pytest.mark.parametrize("options", OURS)
def test_decoding_over_time(race, options, n, p):
    over_time(race, "Decoding over time", options, n, p, generalize=False)


@pytest.mark.parametrize(("n", "p"), [(100, 30), (200, 64), (400, 300)])
@pytest.mark.parametrize("options", OURS)
def test_generalisation(race, options, n, p):
    over_time(race, "Generalisation across time", options, n, p, generalize=True)


def looped(problems):
    """The mean score of each pair of X and y."""

    def scores(n_jobs):
        jobs = (delayed(cross_val_score)(SHRUNK, X, y, cv=5) for X, y in problems())
        return np.mean(Parallel(n_jobs)(jobs), axis=1)

    return lambda: at_its_best("scikit-learn", scores)


@pytest.mark.parametrize(("n", "p", "T", "size"), [(200, 64, 16, 7), (100, 1000, 1, 27)])
@pytest.mark.parametrize("options", OURS)
def test_a_searchlight(race, options, n, p, T, size):
    X, y = epochs(n, p, T)
    neighbours = (np.arange(p)[:, None] + np.arange(size)) % p
    race(
        "Searchlight",
        f"{n}x{p}x{T}, {size} neighbours, {options}",
        lambda: gda.cross_validate(OURS[options], X, y, neighbours=neighbours).scores,
        looped(lambda: ((X[:, each, t], y) for each in neighbours for t in range(T))),
        agree=as_accurate,
        target=200,
    )


@pytest.mark.parametrize(("n", "p"), [(100, 30), (200, 64), (100, 300)])
@pytest.mark.parametrize("options", OURS)
def test_permutations(race, options, n, p):
    (X, y), rng = epochs(n, p, 1), np.random.default_rng(0)
    race(
        "Permutation test",
        f"{n}x{p}, 1,000 permutations, {options}",
        lambda: gda.cross_validate(OURS[options], X[:, :, 0], y, permutations=1000).null,
        looped(lambda: ((X[:, :, 0], rng.permutation(y)) for _ in range(1000))),
        agree=as_accurate,
        target=300,
    )


@pytest.mark.parametrize("kind", ["LDA", "QDA", "NaiveBayes"])
def test_a_batch_of_slices(race, kind):
    (X, y), estimator = epochs(200, 16, 2000), getattr(gda, kind)
    race(
        "Fit and predict 2,000 slices of 200x16",
        kind,
        lambda: gda.Batched(estimator()).fit(X, y).predict(X).T,
        {
            "gda in a loop": lambda: [
                estimator().fit(each, y).predict(each) for each in X.transpose(2, 0, 1)
            ]
        },
        agree=assert_allclose,
    )


@pytest.mark.parametrize(
    ("n", "p", "width"), [(100_000, 1000, 50), (20_000, 5000, 100), (200_000, 100, 100)]
)
def test_side_channel_templates(race, n, p, width):
    from scalib.metrics import SNR
    from scalib.modeling import Lda, LdaAcc

    rng = np.random.default_rng(0)
    Y, X = (
        rng.integers(256, size=(n, 16), dtype=np.uint16),
        rng.integers(-500, 500, (n, p), np.int16),
    )
    columns = [np.sort(rng.choice(p, width, replace=False)).tolist() for _ in range(16)]
    for own, labels in zip(columns, Y.T.astype(np.uint8), strict=True):
        X[:, own[:8]] += 300 * np.unpackbits(labels[:, None], axis=1).astype(np.int16)

    def their_snr():
        (snr := SNR(256)).fit_u(X, Y)
        return snr.get_snr()

    def their_fit():
        (sums := LdaAcc(nc=256, pois=columns)).fit_u(X, Y)
        return Lda(sums, p=8)

    def our_fit():
        return gda.Batched(gda.LDA(rank=8, priors="uniform"), columns).fit(X, Y)

    def close(ours, theirs):
        """The two count degrees of freedom and weigh classes a little otherwise."""
        assert np.corrcoef(ours.ravel()[::7], theirs.ravel()[::7])[0, 1] > 0.99

    ours, theirs, new, labels = our_fit(), their_fit(), X[:5000], Y[:5000]
    for job, mine, peer, agree in [
        ("SNR", lambda: gda.snr(X, Y), their_snr, close),
        ("fit", our_fit, their_fit, None),
        (
            "probabilities",
            lambda: ours.predict_proba(new),
            lambda: theirs.predict_proba(new).swapaxes(0, 1),
            close,
        ),
        (
            "those of given labels",
            lambda: ours.log_proba_of(new, labels),
            lambda: theirs.predict_log2_proba_class(new, labels).T,
            close,
        ),
    ]:
        case = f"{n}x{p}, {width} columns each: {job}"
        race(
            "16 labels of 256 classes, int16",
            case,
            mine,
            {"SCALib": peer},
            agree=agree,
            target=2,
            rounds=5,
        )
