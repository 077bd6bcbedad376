"""How many threads, how much memory and how long a step this process may use."""

import contextlib
import functools
import math
import numbers
import os
from pathlib import Path

from gda._core import count_cores

_CGROUP = Path("/sys/fs/cgroup")
_STEP_CYCLES = 1 << 28


def _cgroup_numbers(*files: str) -> list[float]:
    """The numbers in these control files; empty where there is no such limit."""
    try:
        return [float(word) for file in files for word in (_CGROUP / file).read_text().split()]
    except (OSError, ValueError):  # not Linux, the other cgroup version, or "max"
        return []


@functools.cache
def _cpu_quota() -> float:
    found = _cgroup_numbers("cpu.max") or _cgroup_numbers(
        "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"
    )
    return math.ceil(found[0] / found[1]) if found and found[0] > 0 else math.inf


def check_threads(n_threads: object) -> None:
    if n_threads is None or (type(n_threads) is int and n_threads > 0):
        return
    whole = isinstance(n_threads, numbers.Integral) and not isinstance(n_threads, bool)
    if not whole or not (n_threads == -1 or n_threads > 0):  # type: ignore[operator]
        raise ValueError(
            f"n_threads must be a positive integer, or None for all; got {n_threads!r}"
        )


def resolve_threads(n_threads: int | None) -> int:
    """The threads to use: as asked, or all that affinity, quota and OMP_NUM_THREADS allow."""
    if n_threads is not None and n_threads != -1:
        check_threads(n_threads)
        return min(int(n_threads), 256)
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    asked = int(limit) if limit.isdecimal() else 0
    return int(min(count_cores(), _cpu_quota(), asked or math.inf))


@functools.cache
def memory_limit() -> float:
    """Bytes of physical memory, or the container's share; infinite if the system does not say."""
    limits = _cgroup_numbers("memory.max") or _cgroup_numbers("memory/memory.limit_in_bytes")
    with contextlib.suppress(AttributeError, ValueError):  # Windows, which never overcommits
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    return min(limits, default=math.inf)


def check_memory(n_bytes: float, what: str, way_out: str) -> None:
    """Refuse at once a job that could only end with the system killing the process."""
    if n_bytes > memory_limit():
        raise ValueError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB of memory, and this machine has "
            f"{memory_limit() / 1e9:,.1f} GB. {way_out}"
        )


def step_size(cycles_each: float, n_threads: int = 1) -> int:
    """How many items to hand the core at once, for Ctrl-C to be heard within half a second."""
    return max(1, int(n_threads * _STEP_CYCLES / cycles_each))
