"""gda's own kernels beside its BLAS route (`GDA_KERNEL=blas`): the evidence for the default.

Where the ratio is under 1, `gda._base.dispatch` should choose BLAS.
"""

from contextlib import contextmanager

import pytest

from gda import _core
from harness.agreement import same_outcome
from harness.cells import cell_name, gda_job, scored_part
from harness.data import DTYPES, Shape, dataset


@contextmanager
def forced(kernel):
    _, before = _core.selected_kernel()
    _core.select_kernel(kernel)
    try:
        yield
    finally:
        _core.select_kernel(before)


@pytest.mark.parametrize("method", ["fit", "predict_proba"])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("shape", "kind"),
    [
        (Shape(400_000, 32, 10), "LDA"),
        (Shape(400_000, 32, 10), "QDA"),
        (Shape(40_000, 256, 10), "QDA"),
        (Shape(40_000, 256, 500), "LDA"),
        (Shape(12_000, 1024, 3), "LDA"),
        (Shape(12_000, 1024, 3), "QDA"),
        (Shape(5000, 3072, 3), "LDA"),
    ],
    ids=str,
)
def test_against_blas(race, shape, kind, dtype, method):
    X, y = dataset(shape, dtype)
    part = scored_part(kind, method, shape, 5e9)

    def job_on(kernel):
        with forced(kernel):
            return forced(kernel)(gda_job(kind, method, X, y, part.n))

    own_kernel, _ = _core.selected_kernel()
    race(
        "Own kernels and BLAS",
        cell_name(part, kind, dtype, method),
        job_on(own_kernel),
        {"gda through BLAS": job_on("blas")},
        agree=same_outcome(method, X),
        rounds=3,
    )
