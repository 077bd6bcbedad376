"""Which kernels run, and when BLAS takes over their products."""

import math
import os
import platform

from gda import _core
from gda._base.machine import resolve_threads

VERSION = "0.1.0"

_core.select_kernel(os.environ.get("GDA_KERNEL", "").strip().lower() or None)

# On x86 our products are measured (docs/performance.md): LAPACK only wins at very wide factors.
# Elsewhere they are not tuned, and the platform's BLAS takes all wide shapes.
_TUNED = platform.machine().lower() in ("x86_64", "amd64")
_LAPACK_FROM, _BLAS_FROM = (2048, math.inf) if _TUNED else (128, 128)


def factors_with_lapack(n_features: int) -> bool:
    return _uses_blas(n_features >= _LAPACK_FROM)


def sums_with_blas(n_features: int) -> bool:
    return _uses_blas(n_features >= _BLAS_FROM)


def scores_with_blas(n_features: int, n_outputs: int) -> bool:
    return _uses_blas(min(n_features, n_outputs) >= _BLAS_FROM)


def multiplies_integers() -> bool:
    """Whether products of 16-bit integers go first, where they can."""
    return not _uses_blas(not _TUNED)


def _uses_blas(by_default: bool) -> bool:
    forced = _core.selected_kernel()[1]
    return by_default if forced is None else forced == "blas"


def get_config() -> dict[str, object]:
    """What `show_config` prints."""
    import scipy

    kernel, forced = _core.selected_kernel()
    blas = scipy.show_config(mode="dicts")["Build Dependencies"]["blas"]
    return {
        "version": VERSION,
        "kernel": forced or kernel,
        "threads": resolve_threads(None),
        "blas": f"{blas['name']} {blas['version']} (SciPy {scipy.__version__})",
    }


def show_config() -> None:
    """Print the version, the kernel in use, the default number of threads and the BLAS."""
    for name, value in get_config().items():
        print(f"{'BLAS' if name == 'blas' else name}: {value}")
