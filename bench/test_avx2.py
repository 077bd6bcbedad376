"""The scoreboard, on fewer rows, as on a processor without AVX-512.

NumPy and OpenBLAS choose their instructions as they load, so each shape runs in a child process.
ONNX Runtime has no such switch and keeps AVX-512. scikit-learn, never the fastest, is left out.
"""

import os
import subprocess
import sys

import pytest
from numpy._core._multiarray_umath import __cpu_dispatch__, __cpu_features__

from gda import _core
from gda._base.dispatch import get_config
from harness.cells import METHODS, SCOREBOARD, cell_name, contest_of, scored_part
from harness.data import DTYPES
from harness.machine import blas_kernel

NUMPY_AVX512 = [name for name in __cpu_dispatch__ if name.startswith(("AVX512", "X86_V4"))]
HELD_TO_AVX2 = {
    "GDA_KERNEL": "avx2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": " ".join(NUMPY_AVX512),
}

pytestmark = pytest.mark.skipif("avx2" not in _core.available_kernels(), reason="needs AVX2")

if HELD_TO_AVX2.items() <= os.environ.items():

    @pytest.mark.parametrize("method", METHODS)
    @pytest.mark.parametrize("dtype", DTYPES)
    @pytest.mark.parametrize(("shape", "kind"), SCOREBOARD, ids=str)
    def test_cell(race, shape, kind, dtype, method):
        assert get_config()["kernel"] == "avx2"
        assert blas_kernel() == "openblas Haswell"
        assert not any(__cpu_features__[name] for name in NUMPY_AVX512)
        half = shape._replace(n=shape.n // 2)
        contest = contest_of(kind, half, dtype, with_scikit_learn=False)
        part = scored_part(kind, method, half, 5e9)
        case = cell_name(part, kind, dtype, method)
        contest.race(race, "Held to AVX2", case, method, part.n, rounds=3)

else:

    @pytest.mark.parametrize("shape", dict(SCOREBOARD), ids=str)
    def test_in_child_process(results, pytestconfig, shape):
        command = [sys.executable, "-m", "pytest", __file__, "-k", str(shape)]
        command += [f"--results={results.folder}"]
        command += ["--gda-only"] if pytestconfig.getoption("gda_only") else []
        subprocess.run(command, env=os.environ | HELD_TO_AVX2, check=True)
