"""Threads that let reading, computing and writing overlap while rows stay in order."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from threading import Condition
from typing import TypeAlias, TypeVar

T = TypeVar("T")

_WAITING_BYTES = 64 << 20

#: Items, each with its size in bytes.
Stream: TypeAlias = Generator[tuple[T, int], None, None]


def read_ahead(
    streams: Generator[Stream[T], None, None], n_workers: int
) -> Generator[T, None, None]:
    """Chain streams, running several at once, each on a thread of its own.

    Only a few are under way, and each pauses when its share of the waiting room is full: that is
    what bounds memory. An error surfaces at its place in the order, so the first fault of a file
    is always the one reported.
    """
    workers, reader = ThreadPoolExecutor(n_workers), ThreadPoolExecutor(1)
    room = _WaitingRoom(_WAITING_BYTES // n_workers)

    def start_next() -> Iterator[T] | None:
        stream = next(streams, None)
        return None if stream is None else room.run(stream, workers)

    with closing(streams):
        try:
            started = deque(reader.submit(start_next) for _ in range(n_workers + 1))
            while (items := started.popleft().result()) is not None:
                yield from items
                started.append(reader.submit(start_next))
        finally:
            room.close()
            reader.shutdown(cancel_futures=True)
            workers.shutdown(cancel_futures=True)


class _WaitingRoom:
    """Where the items of streams wait for their turn."""

    def __init__(self, bytes_each: int) -> None:
        self.bytes_each = bytes_each
        self.changed = Condition()
        self.is_closed = False

    def run(self, stream: Stream[T], workers: ThreadPoolExecutor) -> Iterator[T]:
        waiting: deque[tuple[T, int]] = deque()

        def has_room() -> bool:
            return self.is_closed or sum(size for _, size in waiting) <= self.bytes_each

        def fill() -> None:
            with closing(stream):
                for item in stream:
                    with self.changed:
                        waiting.append(item)
                        self.changed.notify_all()
                        self.changed.wait_for(has_room)
                    if self.is_closed:
                        return

        def drain() -> Iterator[T]:
            while True:
                with self.changed:
                    self.changed.wait_for(lambda: waiting or filling.done())
                    if not waiting:
                        return filling.result()
                    item, _ = waiting.popleft()
                    self.changed.notify_all()
                yield item

        filling = workers.submit(fill)
        filling.add_done_callback(lambda _: self._announce())
        return drain()

    def close(self) -> None:
        self.is_closed = True
        self._announce()

    def _announce(self) -> None:
        with self.changed:
            self.changed.notify_all()


@contextmanager
def write_behind(write: Callable[[T], None]) -> Iterator[Callable[[T], None]]:
    """Give a `write` that returns at once, unless two earlier calls are still under way."""
    under_way: deque[Future[None]] = deque()
    with ThreadPoolExecutor(1) as writer:

        def submit(item: T) -> None:
            if len(under_way) == 2:
                under_way.popleft().result()
            under_way.append(writer.submit(write, item))

        yield submit
        for call in under_way:
            call.result()
