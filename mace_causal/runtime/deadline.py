"""The time limit of one query, and native calls that honour it and Ctrl-C."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

LOCK = threading.RLock()
"""Held around all solving: the solvers are not safe to call from two threads, even on separate problems."""


class OutOfTime(Exception):
    """The deadline has passed. Whatever was under way has proved nothing."""


class _Clock:
    """The time that counts against limits. One query runs at a time, so they all share it."""

    def __init__(self) -> None:
        self._uncounted = 0.0

    def now(self) -> float:
        return time.monotonic() - self._uncounted

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """For one-off work that comes on top of the time limit. It moves every deadline, and may nest."""
        started, before = time.monotonic(), self._uncounted
        try:
            yield
        finally:
            self._uncounted = before + (time.monotonic() - started)


CLOCK = _Clock()


@dataclass(frozen=True)
class Deadline:
    at: float = math.inf

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(CLOCK.now() + seconds)

    @property
    def remaining(self) -> float:
        return self.at - CLOCK.now()

    def earlier(self, seconds: float) -> "Deadline":
        return Deadline(self.at - seconds)

    def halfway(self) -> "Deadline":
        """For a step that must leave time for the next."""
        return self if self.at == math.inf else self.earlier(max(self.remaining, 0.0) / 2)

    def check(self) -> None:
        if self.remaining <= 0:
            raise OutOfTime

    def run(self, call: Callable[[], T], interrupt: Callable[[], object], patience: float = math.inf) -> T:
        """Run a solver in a thread, since Python hears Ctrl-C only between its own instructions.

        One that ignores the interrupt for `patience` seconds is left to stop by itself. Python's exit waits.
        """
        self.check()
        results: list[T] = []
        errors: list[Exception] = []
        finished = threading.Event()

        def work() -> None:
            try:
                results.append(call())
            except Exception as error:
                errors.append(error)
            finally:
                finished.set()

        threading.Thread(target=work, daemon=patience == math.inf).start()
        try:
            while not finished.wait(min(max(self.remaining, 0.0), 0.2)):
                self.check()
        finally:
            while not finished.is_set() and patience > 0:
                interrupt()
                finished.wait(0.01)
                patience -= 0.01
        if errors:
            raise errors[0]
        return results[0]


NEVER = Deadline()
