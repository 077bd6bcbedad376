import os

import pytest
from hypothesis import settings

import gda
from gda import _core

#: `make test-long` sets this, for the long forms of the reliability tests.
LONG = os.environ.get("GDA_LONG_TESTS") == "1"

settings.register_profile(
    "gda", derandomize=True, deadline=None, database=None, max_examples=500 if LONG else 30
)
settings.load_profile("gda")


@pytest.fixture(params=_core.available_kernels())
def kernel(request):
    """Runs a test under each kernel that this processor has, and under BLAS."""
    before = _core.selected_kernel()[1]
    _core.select_kernel(request.param)
    yield request.param
    _core.select_kernel(before)


@pytest.fixture
def many_cores():
    """Lets as many threads work at once as a test asks for, up to 16."""
    _core.pretend_cores(16)
    yield
    _core.pretend_cores(0)


@pytest.fixture(params=["LDA", "QDA", "NaiveBayes"])
def estimator(request):
    """Each of the three classes."""
    return getattr(gda, request.param)
