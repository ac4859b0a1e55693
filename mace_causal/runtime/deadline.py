"""The time limit of one query, and native calls that honour it and Ctrl-C."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

LOCK = threading.RLock()
"""Held around all solving: the solvers are not safe to call from two threads, even on separate problems."""


class OutOfTime(Exception):
    """The deadline has passed. Whatever was under way has proved nothing."""


@dataclass(frozen=True)
class Deadline:
    at: float = math.inf

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(time.monotonic() + seconds)

    @property
    def remaining(self) -> float:
        return self.at - time.monotonic()

    def check(self) -> None:
        if self.remaining <= 0:
            raise OutOfTime

    def run(self, call: Callable[[], T], interrupt: Callable[[], object]) -> T:
        """Run a solver in a thread, since Python hears Ctrl-C only between its own instructions."""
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

        threading.Thread(target=work, daemon=True).start()
        try:
            while not finished.wait(min(max(self.remaining, 0.0), 0.2)):
                self.check()
        finally:
            while not finished.is_set():
                interrupt()
                finished.wait(0.01)
        if errors:
            raise errors[0]
        return results[0]
