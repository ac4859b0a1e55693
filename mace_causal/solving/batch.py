"""Many rows, in this process or in several."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any

from mace_causal.results.result import Result
from mace_causal.runtime.chunks import attempt, in_order
from mace_causal.runtime.pool import Processes, count_jobs
from mace_causal.solving.background import with_background
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.options import Options
from mace_causal.solving.ranges import with_ranges
from mace_causal.solving.rows import as_result, solve_rows
from mace_causal.spec.errors import RecourseError

_UNWATCHED_CHUNK = 256


@dataclass(frozen=True)
class Solving:
    """The work that turns rows into results."""

    compiled: CompiledProblem
    options: Options

    @property
    def seconds(self) -> float:
        # A result that leaves its process works out its conflict, or if it has a plan, its ranges.
        # Either has a time limit of its own.
        return 2 * self.options.seconds

    def __call__(self, rows: list[Any]) -> list[Result]:
        return [as_result(answer, self.options) for answer in solve_rows(self.compiled, rows, self.options)]

    def failed(self, row: Any, reason: str) -> Result:
        advice = "Try this row with another engine, and please report it."
        return as_result(RecourseError(f"{reason.rstrip('.')}. {advice}"), self.options)


def solve_all(
    compiled: CompiledProblem, rows: Iterable[Any], options: Options, n_jobs: int = 1, *, watched: bool = True
) -> Iterator[Result]:
    """Results in the order of the rows. Unless progress is `watched`, more rows share each `predict`."""
    work, width = Solving(compiled, options), count_jobs(n_jobs, "n_jobs")
    if width > 1:
        with closing(Processes(width)) as pool:
            # The problem stays behind in the worker, and so do ranges that nobody has asked for yet.
            for sent in in_order(work, rows, pool):
                result = with_background(sent, compiled)
                yield result if options.shows_ranges else with_ranges(result, compiled, options)
    elif watched:
        yield from in_order(work, rows)
    else:
        waiting = iter(rows)
        while chunk := list(islice(waiting, _UNWATCHED_CHUNK)):
            yield from attempt(work, chunk)[0]
