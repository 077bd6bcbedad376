"""A line that tells someone at a terminal how far a long job has come."""

import sys
import time

# In seconds.
_QUIET, _BETWEEN_LINES = 1.0, 0.2


class ProgressLine:
    """Use it in a `with`, which wipes the line."""

    def __init__(self, total: int, things: str) -> None:
        self._total, self._things, self._done, self._width = total, things, 0, 0
        self._start = time.monotonic()
        is_watched = sys.stderr is not None and sys.stderr.isatty()
        self._next = self._start + _QUIET if is_watched else float("inf")

    def __enter__(self) -> "ProgressLine":
        return self

    def __exit__(self, *_: object) -> None:
        if self._width:
            self._show("")

    def advance(self, count: int) -> None:
        self._done += count
        if self._done and (now := time.monotonic()) >= self._next:
            left = (now - self._start) * (self._total / self._done - 1)
            self._show(f"{self._done:,} of {self._total:,} {self._things}, {left:.0f} s left")
            self._next = now + _BETWEEN_LINES

    def _show(self, text: str) -> None:
        sys.stderr.write(f"\r{text:{self._width}}\r")
        sys.stderr.flush()
        self._width = len(text)
