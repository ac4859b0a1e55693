"""Telling the user of a wait for the compiler, once however many workers have to wait."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Wait(NamedTuple):
    subject: str
    """What is being compiled."""
    advice: str
    longest: float
    """In seconds, on a slow and busy machine."""


_printed: set[Wait] = set()
_lock = threading.Lock()


def _print_once(wait: Wait) -> None:
    with _lock:
        if wait not in _printed:
            _printed.add(wait)
            notice = f"mace-causal is compiling {wait.subject}, which can take a minute. {wait.advice}"
            print(notice, file=sys.stderr, flush=True)


_listeners: list[Callable[[Wait], object]] = [_print_once]


def announce(wait: Wait) -> None:
    _listeners[-1](wait)


@contextmanager
def announced_to(listener: Callable[[Wait], object]) -> Iterator[None]:
    """In place of standard error."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()
