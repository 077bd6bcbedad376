"""Locks, and a cached property, that a forked child can go on using.

Only the forking thread lives on in a child, so a lock that another thread held is never released.
"""

import contextlib
import functools
import itertools
import os
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

Value = TypeVar("Value")
Lock: TypeAlias = contextlib.AbstractContextManager[object]

# Shared out in turn, so that a fork can take them all without knowing who has them.
_UPDATE_LOCKS = [threading.RLock() for _ in range(64)]
_NEXT_UPDATE_LOCK = itertools.cycle(_UPDATE_LOCKS)


def update_lock() -> Lock:
    """A lock for brief changes in place, which a fork waits for. Never hold two at once."""
    return next(_NEXT_UPDATE_LOCK)


def _acquire_all() -> None:
    for lock in _UPDATE_LOCKS:
        lock.acquire()


def _release_all() -> None:
    for lock in _UPDATE_LOCKS:
        lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_acquire_all, after_in_parent=_release_all, after_in_child=_release_all
    )


class WorkLock:
    """A lock that only saves repeating long work. A child process finds it free."""

    def __init__(self) -> None:
        self._by_process: dict[int, Lock] = {}

    def __call__(self) -> Lock:
        return self._by_process.setdefault(os.getpid(), threading.RLock())


def cached_property(method: Callable[[Any], Value]) -> "functools.cached_property[Value]":
    """The standard one, without the lock over all instances that it has in Python 3.11."""
    cached = functools.cached_property(method)
    if sys.version_info < (3, 12):
        vars(cached)["lock"] = contextlib.nullcontext()
    return cached
