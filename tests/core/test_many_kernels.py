"""The kernels that take many models at once, against NumPy's one at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gda import _core


def problem(B, p, n, layout):
    """A job's arrays, and the matrices that they stand for."""
    rng = np.random.default_rng([B, p, n])
    rows = rng.normal(size=(B, n + 3, p)) * rng.uniform(0.1, 10, p)
    base, common = rows.swapaxes(1, 2) @ rows, np.eye(p) + 0.1
    job = {
        "weights": rng.uniform(0.5, 1, (B, 1, 2)) * [1, n % 2],
        "diagonal": rng.random((B, 1, p)) * (n % 2),
        "units": rng.uniform(0.5, 2, (B, 1, p)) * ((np.arange(p) != 2) | (p < 5)),
        "vectors": rng.normal(size=(B, 5, p)),
    }
    weight, share = job["weights"][..., :1], job["weights"][..., 1:]
    matrices = weight * (rows[:, 3:].swapaxes(1, 2) @ rows[:, 3:]) + share * common
    matrices += job["diagonal"] * np.eye(p)
    job = {name: np.array(each, order=layout) for name, each in job.items()} | {"common": common}
    less = [np.array(each, order=layout) for each in (rows[:, :1], rows[:, 1:3])]
    return np.array(base, order=layout), less, job, matrices


SIZES = [(1, 1), (3, 2), (16, 3), (17, 7), (37, 12), (9, 41)]


@pytest.mark.parametrize("layout", "CF")
@pytest.mark.parametrize(("B", "p"), SIZES)
def test_solutions_and_least_shares(kernel, B, p, layout):
    base, less, job, matrices = problem(B, p, 2 * p + 1, layout)
    results, values = np.empty((B, 5, p), order=layout), np.empty((B, 1, 1))
    _core.fit_many("solve and judge", base, less, 2, results=results, values=values, **job)
    for b, units in enumerate(job["units"][:, 0]):
        used = units > 0
        inverse = np.linalg.inv(matrices[b][np.ix_(used, used)])
        assert_allclose(results[b][:, used], job["vectors"][b][:, used] @ inverse, atol=1e-12)
        assert not results[b][:, ~used].any()
        least = min(1, (units[used] ** 2 / inverse.diagonal()).min())
        assert values[b, 0, 0] == pytest.approx(least)


@pytest.mark.parametrize("n", [2, 6, 61, 100])
@pytest.mark.parametrize(("B", "p"), SIZES)
def test_spectra_even_of_singular_matrices(kernel, B, p, n):
    base, less, job, matrices = problem(B, p, n, "F")
    results, values = np.empty((B, 5, p)), np.empty((B, 1, p))
    _core.fit_many("spectrum", base, less, 2, results=results, values=values, **job)
    for b, units in enumerate(job["units"][:, 0]):
        matrix = matrices[b] * np.outer(units, units) - np.diag(units == 0)
        size, vectors = np.abs(matrix).max(), job["vectors"][b]
        assert_allclose(values[b, 0], np.linalg.eigvalsh(matrix), atol=1e-13 * size * p)
        ridge = 2 + size / 100
        expected = vectors @ np.linalg.solve(matrix + ridge * np.eye(p), vectors.T)
        assert_allclose(results[b] / (values[b] + ridge) @ results[b].T, expected, atol=1e-11)


def test_spectra_with_repeated_eigenvalues_and_blocks(kernel):
    ones = np.ones((6, 6))
    matrices = np.array(
        [np.eye(6), 0 * ones, ones, np.kron(np.eye(3), [[2, 1], [1, 2]]), ones + np.eye(6)]
    )
    job = {
        "weights": np.ones((5, 1, 2)),
        "diagonal": np.zeros((5, 1, 6)),
        "units": np.ones((5, 1, 6)),
    }
    values, none = np.empty((5, 1, 6)), np.empty((5, 0, 6))
    _core.fit_many("spectrum", matrices, [], 1, results=none, values=values, vectors=none, **job)
    assert_allclose(values[:, 0], np.linalg.eigvalsh(matrices), atol=1e-14)


def test_a_singular_model_spoils_only_its_own_lane(kernel):
    base, less, job, _ = problem(9, 5, 12, "F")
    base[4] *= -1
    results, values = np.empty((9, 5, 5)), np.empty((9, 1, 1))
    _core.fit_many("solve", base, less, 1, results=results, values=values, **job)
    assert_array_equal(values.ravel(), np.arange(9) != 4)
    assert np.isfinite(np.delete(results, 4, 0)).all()


@pytest.mark.parametrize(("B", "p"), SIZES)
def test_products_and_norms(kernel, B, p):
    rows, results = np.random.default_rng(0).normal(size=(B, 70, p)), np.zeros((B, p, p))
    _core.fit_many("matrices", None, [rows], 2, results=results)
    assert_allclose(results, np.tril(rows.swapaxes(1, 2) @ rows), atol=1e-12)
    base, less, job, matrices = problem(B, p, 9, "C")
    _core.fit_many("squared norms", base, less, 2, values=(norms := np.empty((B, 1, 1))), **job)
    scaled = matrices * job["units"] * job["units"].swapaxes(1, 2)
    assert_allclose(norms.ravel(), np.square(scaled).sum(axis=(1, 2)))


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i8", "i4", "i2", "u2", "i1", "u1", "?"])
@pytest.mark.parametrize(("n", "p", "K"), [(1, 1, 1), (70_000, 3, 2), (700, 131, 300)])
def test_sums_by_label(kernel, dtype, n, p, K):
    rng = np.random.default_rng(0)
    X = rng.integers(60_000, 65_000, (n, p)).astype(dtype)[::-1]
    codes = rng.integers(K, size=(3, n), dtype=np.int32)
    sums = _core.sum_by_label(X, codes, K, np.full(p, 7.0), 2, squares := np.ones(p))
    assert_array_equal(squares, 1 + np.square(X.astype(float) - 7).sum(axis=0))
    expected = (codes[:, None] == np.arange(K)[:, None]) @ (X.astype(float) - 7)
    assert_array_equal(sums, expected)


@pytest.mark.parametrize("layout", "CF")
@pytest.mark.parametrize(("B", "p"), SIZES)
def test_products_of_vectors_and_rows(kernel, B, p, layout):
    rng, results = np.random.default_rng(0), np.empty((B, 2, 11))
    vectors, rows = (np.array(rng.normal(size=(B, n, p)), order=layout) for n in (2, 11))
    _core.fit_many("products", None, [rows], 2, vectors=vectors, results=results)
    assert_allclose(results, vectors @ rows.swapaxes(1, 2), atol=1e-12)


@pytest.mark.parametrize("layout", "CF")
@pytest.mark.parametrize(("S", "p"), [(1, 1), (1, 600), (33, 40), (700, 2)])
def test_picked_rows_are_centred_and_scaled(S, p, layout):
    rng, picks, codes = np.random.default_rng(0), np.array([8, 0, 3, 3]), np.array([1, 1, 0, 2])
    values = np.array(rng.normal(size=(9, p, S + 2)), order=layout)[::-1, :, 2:]
    centres, units, results = rng.normal(size=(3, p, S)), rng.random((p, S)), np.empty((4, p, S))
    squares = _core.centre_many(values, picks, centres, codes, units, results, 2)
    assert_array_equal(results, (values[picks] - centres[codes]) * units)
    assert_allclose(squares, np.square(results).sum(axis=0))
    with pytest.raises(IndexError, match="no such row"):
        _core.centre_many(values, picks + 1, centres, codes, units, results, 2)
