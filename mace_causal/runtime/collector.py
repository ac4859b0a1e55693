"""Keeping Python's full garbage collections away from a deadline.

With the model libraries loaded, one takes some tenths of a second, and nothing can interrupt it.
"""

import gc
from collections.abc import Mapping

from mace_causal.runtime.deadline import NEVER, Deadline

_LAST_SECONDS = 1.0
_NOT_DUE = 2**30


class Collector:
    """Within it, a full collection that falls due near the deadline waits for the next query, or the exit."""

    def __enter__(self) -> "Collector":
        self._thresholds, self._deadline = gc.get_threshold(), NEVER
        gc.callbacks.append(self._collected)
        return self

    def __exit__(self, *_: object) -> None:
        gc.callbacks.remove(self._collected)
        gc.set_threshold(*self._thresholds)

    def watch(self, deadline: Deadline) -> None:
        self._deadline = deadline
        gc.set_threshold(*self._thresholds)

    def _collected(self, phase: str, info: Mapping[str, int]) -> None:
        # Only a collection of the middle generation makes a full one due.
        if phase == "stop" and info["generation"] == 1 and self._deadline.remaining < _LAST_SECONDS:
            gc.set_threshold(*self._thresholds[:2], _NOT_DUE)
