"""Many rows, in this process or in several."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from mace_causal.options import Options
from mace_causal.pool import Processes, count_jobs
from mace_causal.result import Result
from mace_causal.solving import Setting, as_result, solve_rows
from mace_causal.spec.errors import RecourseError
from mace_causal.work import in_order


@dataclass(frozen=True)
class _SolvingHere:
    setting: Setting
    options: Options

    @property
    def seconds(self) -> float:
        return self.options.seconds

    def __call__(self, rows: list[Any]) -> list[Result]:
        return [as_result(answer, self.options) for answer in solve_rows(self.setting, rows, self.options)]

    def failed(self, row: Any, reason: str) -> Result:
        return as_result(RecourseError(f"{reason.rstrip('.')}. Try this row alone."), self.options)


class Solving:
    """The work that turns rows into results in their saved form, which is what crosses between processes."""

    def __init__(self, setting: Setting, options: Options) -> None:
        self._here = _SolvingHere(setting, options)

    @property
    def seconds(self) -> float:
        # Saving an infeasible result works out its conflict, which has a time limit of its own.
        return 2 * self._here.seconds

    def __call__(self, rows: list[Any]) -> list[dict[str, Any]]:
        return [result.to_dict() for result in self._here(rows)]

    def failed(self, row: Any, reason: str) -> dict[str, Any]:
        return self._here.failed(row, reason).to_dict()


def solve_all(setting: Setting, rows: Iterable[Any], options: Options, n_jobs: int = 1) -> Iterator[Result]:
    """Results in the order of the rows, as they come."""
    width = count_jobs(n_jobs, "n_jobs")
    if width == 1:
        yield from in_order(_SolvingHere(setting, options), rows)
        return
    with closing(Processes(width)) as pool:
        yield from map(Result.from_dict, in_order(Solving(setting, options), rows, pool))
