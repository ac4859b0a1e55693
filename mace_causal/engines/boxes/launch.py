"""Calls into the kernel: compiled if it is on disk, and else run by Python until compiling is worth the wait.

Both ways give the same bits, and neither Python's time nor the compiler's counts against a time limit. So
what is on disk changes how long a query takes, but not its answer. See docs/installing.md.
"""

import gc
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import numba
from numba.core import event

from mace_causal.engines.boxes.kernel import arrays, branching, by_score, jit, worst_landing
from mace_causal.engines.boxes.kernel.arrays import Extended, Forest, Leaves, Program, Scratch, Stack
from mace_causal.engines.boxes.uncompiled import attempt, in_python
from mace_causal.runtime.deadline import CLOCK
from mace_causal.runtime.waits import Wait, announce

T = TypeVar("T")

FOLDER: str | None = cast(Any, branching.explore).stats.cache_path
"""Where numba keeps compiled code, if anywhere."""

_MOST_NODES = 200_000
"""With more, Python could take all of its allowance to list the leaves of one box."""
_SHORT_SLICE = 2_000
"""The effort between two looks at the allowance."""
_LONGEST_COMPILING = 600


class Allowance:
    """The CPU seconds for which Python may still run the kernel in this process.

    A script that never uses up its own would stay slow for good. So all runs add to a tally on disk, and
    once they have taken as long as compiling does, later ones get no allowance.
    """

    FOR_ONE_RUN, FOR_ALL_RUNS = 2.5, 20.0

    def __init__(self, tally: Path | None) -> None:
        """The file `tally` grows by a byte for each millisecond, which takes no lock and no parsing."""
        spent = tally.stat().st_size / 1000 if tally and tally.exists() else 0.0
        self._tally, self.left = tally, self.FOR_ONE_RUN if spent < self.FOR_ALL_RUNS else 0.0

    def spend(self, seconds: float) -> None:
        self.left -= seconds
        if self._tally:
            with suppress(OSError), self._tally.open("ab") as tally:
                tally.write(b"." * round(seconds * 1000))


ALLOWANCE = Allowance(Path(FOLDER, f"uncompiled_{jit.DIGEST}.tally") if FOLDER else None)
if os.environ.get("_MACE_CAUSAL_ALWAYS_COMPILE"):  # Our tests and experiments set it.
    ALLOWANCE.left = 0.0


class Variant(Generic[T]):
    """One of the kernel's entries, for one set of types. `uncompiled` may give up, by returning None."""

    def __init__(
        self, purpose: str, entry: Callable[..., T], uncompiled: Callable[..., T | None] | None = None
    ) -> None:
        self._purpose, self._entry, self._uncompiled = purpose, entry, uncompiled
        self._is_compiled = self._was_sought = False

    def __call__(self, *arguments: Any) -> T:
        if not self._is_compiled:
            with CLOCK.stopped():
                if (result := self._without_compiling(arguments)) is not None:
                    return result
                if not _load(self._entry, arguments):  # Another process may have compiled it meanwhile.
                    self._announce()
                    _compile(self._entry, arguments)
            self._is_compiled = True
        return self._entry(*arguments)

    def _without_compiling(self, arguments: tuple[Any, ...]) -> T | None:
        """The result from Python, unless the compiled code is on disk or is worth waiting for."""
        forest: Forest = arguments[1]
        if self._uncompiled is None or ALLOWANCE.left <= 0 or len(forest.nodes) > _MOST_NODES:
            return None
        if not self._was_sought and _load(self._entry, arguments):
            return None
        self._was_sought, started = True, time.thread_time()
        result = attempt(self._uncompiled, arguments)
        ALLOWANCE.spend(time.thread_time() - started)
        return result

    def _announce(self) -> None:
        advice = (
            "Later runs will not wait. `mace-causal compile` does it ahead of time."
            if FOLDER
            else "Every run will wait, until NUMBA_CACHE_DIR names a folder that can be written to."
        )
        announce(Wait(f"the search for {self._purpose}", advice, _LONGEST_COMPILING))


class _NotOnDisk(Exception):
    pass


class _NoCompiling(event.Listener):  # type: ignore[misc]
    """numba tells its listeners of a compilation once it has found nothing on disk, and before it starts."""

    def __init__(self, entry: object) -> None:
        self._entry = entry

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"] is self._entry:
            raise _NotOnDisk

    def on_end(self, ended: Any) -> None:
        pass


def _load(entry: Any, arguments: tuple[Any, ...]) -> bool:
    """Load an entry from disk. False if it is not there."""
    try:
        with event.install_listener("numba:compile", _NoCompiling(entry)):
            entry.compile(tuple(map(numba.typeof, arguments)))
    except _NotOnDisk:
        return False
    return True


def _compile(entry: Any, arguments: tuple[Any, ...]) -> None:
    """numba makes so many objects that full collections would take an eighth of its time. One will do."""
    thresholds = gc.get_threshold()
    gc.set_threshold(*thresholds[:2], 2**30)
    try:
        entry.compile(tuple(map(numba.typeof, arguments)))
    finally:
        gc.set_threshold(*thresholds)
    gc.collect()


def _explore_in_python(
    program: Program,
    forest: Forest,
    leaves: Leaves,
    stack: Stack,
    scratch: Scratch,
    until: int,
    extended: Extended | None,
) -> int | None:
    """A pause leaves no trace in the search, so short slices add up to just what one call does."""
    status, give_up_at = scratch.status[0], time.thread_time() + ALLOWANCE.left
    while time.thread_time() < give_up_at:
        pause = min(status["effort"] + _SHORT_SLICE, until)
        stop: int = in_python(branching.explore)(program, forest, leaves, stack, scratch, pause, extended)
        if stop != arrays.PAUSED or status["effort"] >= until:
            return stop
    return None


def _worsen_in_python(program: Program, forest: Forest, scratch: Scratch) -> float:
    return float(in_python(worst_landing.worsen)(program, forest, scratch))


explore_plain = Variant("trees", branching.explore, _explore_in_python)
explore_extended = Variant("curves and large ensembles", branching.explore, _explore_in_python)
worsen = Variant("robust plans", worst_landing.worsen, _worsen_in_python)
# It serves large models only, and its `vectorised` loop rules Python out.
seek = Variant("conflicts", by_score.seek)
