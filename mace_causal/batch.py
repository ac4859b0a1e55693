"""Many rows, a chunk at a time, in this process or in several."""

import time
from collections.abc import Iterable, Iterator
from itertools import islice
from numbers import Integral
from typing import Any

from mace_causal.options import Options
from mace_causal.result import Result
from mace_causal.solving import Setting, as_result, solve_rows
from mace_causal.spec.errors import RecourseError

_LARGEST_CHUNK = 256
_CHUNK_SECONDS = 0.5


def solve_all(setting: Setting, rows: Iterable[Any], options: Options, n_jobs: int = 1) -> Iterator[Result]:
    """Results in the order of the rows, as they come."""
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise RecourseError(f"n_jobs must be a number of processes, or -1 for all cores, not {n_jobs!r}.")
    if n_jobs != 1:
        from joblib import Parallel, delayed

        pending = iter(rows)
        chunks = iter(lambda: list(islice(pending, 8)), [])
        for solved in Parallel(n_jobs, return_as="generator")(
            delayed(solve_chunk)(setting, c, options) for c in chunks
        ):
            yield from solved
        return
    pending, size = iter(rows), 8
    while chunk := list(islice(pending, size)):
        started = time.perf_counter()
        solved = solve_chunk(setting, chunk, options)
        # Large enough to share the calls of `predict`, and small enough for progress to show.
        size = max(1, min(_LARGEST_CHUNK, int(len(chunk) * _CHUNK_SECONDS / (time.perf_counter() - started))))
        yield from solved


def solve_chunk(setting: Setting, rows: list[Any], options: Options) -> list[Result]:
    return [as_result(answer, options) for answer in solve_rows(setting, rows, options)]
