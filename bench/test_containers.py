"""Other containers and integer types, beside the same values in a C-ordered float64 array."""

import numpy as np
import pytest

from harness.agreement import same_labels
from harness.cells import SCOREBOARD, gda_job
from harness.containers import CONTAINERS, as_bytes
from harness.data import Shape, dataset

SHAPE = Shape(1_000_000, 32, 10)


@pytest.fixture(scope="module")
def plain():
    X, y = dataset(SHAPE)
    return as_bytes(X), y


@pytest.fixture(scope="module", params=CONTAINERS)
def container(request, plain):
    return request.param, CONTAINERS[request.param](plain[0])


def same_moments(ours, theirs):
    np.testing.assert_allclose(ours.means_, theirs.means_, rtol=1e-10, atol=1e-12)
    np.testing.assert_allclose(ours.covariance_, theirs.covariance_, atol=1e-8)


@pytest.mark.parametrize("method", ["fit", "predict"])
@pytest.mark.parametrize("kind", ["LDA", "QDA"])
def test_container(race, plain, container, kind, method):
    (X, y), (name, contained) = plain, container
    race(
        f"Containers, {SHAPE}",
        f"{name} {kind} {method}",
        gda_job(kind, method, contained, y),
        {"gda on a float64 array": gda_job(kind, method, X, y)},
        agree=same_moments if method == "fit" else same_labels("float64"),
        target=1 / 1.5,
        rounds=6,
    )


@pytest.mark.parametrize(("dtype", "size"), [("int8", 30), ("int16", 1000)])
@pytest.mark.parametrize(("shape", "kind"), SCOREBOARD[2:], ids=str)
def test_integer_fits(race, shape, kind, dtype, size):
    X, y = dataset(shape)
    X = (size * X).clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    peers = {"gda on float64": gda_job(kind, "fit", X.astype(np.float64), y)}
    ours, case = gda_job(kind, "fit", X, y), f"{shape} {kind} {dtype}"
    race("Integer fits", case, ours, peers, agree=same_moments, target=2)
