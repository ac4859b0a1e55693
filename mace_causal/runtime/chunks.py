"""Work on a stream of items, a chunk at a time, with the answers in the order of the items."""

import time
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol, TypeAlias, TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

# Large enough to share the calls of `predict`, and small enough for progress to show.
_LARGEST_CHUNK = 256
_CHUNK_SECONDS = 0.5
# How far, per worker, the others may run ahead of a slow item.
_ITEMS_AHEAD = 2048


class Work(Protocol[Item, Answer]):
    """What to do with each item. It is pickled once for each worker, so it should hold the model."""

    @property
    def seconds(self) -> float:
        """The longest that one item may take. Well past that, its worker is stopped."""

    def __call__(self, items: list[Item], /) -> list[Answer]:
        """An answer for each item, which does not depend on the other items."""

    def failed(self, item: Item, reason: str, /) -> Answer:
        """The answer for an item that raised an exception, crashed its worker or overran."""


Timed: TypeAlias = tuple[list[Any], float]
"""A chunk's answers, and the seconds that they took."""


class Pool(Protocol):
    """Workers, here or on a cluster. They can take one work after another."""

    @property
    def width(self) -> int:
        """How many chunks can run at once."""

    def assign(self, work: Work[Any, Any]) -> None: ...
    def submit(self, items: list[Any]) -> Future[Timed]: ...
    def close(self) -> None: ...


@dataclass
class _Pace:
    """The time per item. It has a long memory, so that chunks stay small where some items are slow."""

    items: float = 0.0
    seconds: float = 0.0

    def note(self, items: int, seconds: float) -> None:
        self.items, self.seconds = 0.98 * self.items + items, 0.98 * self.seconds + seconds

    @property
    def chunk(self) -> int:
        fitting = _CHUNK_SECONDS * self.items / max(self.seconds, 1e-9)
        return max(1, int(min(fitting, 4 * self.items, _LARGEST_CHUNK)))


def attempt(work: Work[Item, Answer], items: list[Item]) -> Timed:
    """Work on a chunk in this process. An exception costs only the item that raises it."""
    started = time.perf_counter()
    try:
        answers = work(items)
    except Exception as error:
        if len(items) == 1:
            answers = [work.failed(items[0], f"Solving it raised {type(error).__name__}: {error}")]
        else:
            answers = [answer for item in items for answer in attempt(work, [item])[0]]
    return answers, time.perf_counter() - started


def in_order(
    work: Work[Item, Answer], items: Iterable[Item], pool: Pool | None = None
) -> Generator[Answer, None, None]:
    """The answers as they come, from a pool or else from this process. Items are read only as needed."""
    waiting, pace = iter(items), _Pace()
    if pool is None:
        while chunk := list(islice(waiting, pace.chunk)):
            answers, seconds = attempt(work, chunk)
            pace.note(len(chunk), seconds)
            yield from answers
        return

    pool.assign(work)
    queue: deque[Future[Timed]] = deque()
    running: set[Future[Timed]] = set()
    ahead = 0
    while True:
        for finished in [future for future in running if future.done()]:
            running.remove(finished)
            if finished.exception() is None:
                answers, seconds = finished.result()
                pace.note(len(answers), seconds)
        # A second chunk waits for each worker, so that none is idle while answers are being written.
        while len(running) < 2 * pool.width and ahead < _ITEMS_AHEAD * pool.width:
            if not (chunk := list(islice(waiting, pace.chunk))):
                break
            queue.append(pool.submit(chunk))
            running.add(queue[-1])
            ahead += len(chunk)
        if not queue:
            return
        if queue[0] in running:
            wait(running, timeout=1, return_when=FIRST_COMPLETED)
        else:
            answers, _ = queue.popleft().result()
            ahead -= len(answers)
            yield from answers
