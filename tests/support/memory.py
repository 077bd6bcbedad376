"""Limits on the memory that Python and NumPy allocate."""

import contextlib
import tracemalloc


@contextlib.contextmanager
def peak_bytes(*, below, above=-1):
    """Fails unless the most that the block has allocated at one time is within these limits."""
    tracemalloc.start()
    try:
        yield
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert above < peak < below, f"the peak was {peak:,} bytes"
