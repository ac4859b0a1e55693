"""The cells of a grid, and the work that turns a person in one of them into a record."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple

from mace_causal.problem import Problem, compiled_of, model_and_scm_of, prepared
from mace_causal.results.result import Result
from mace_causal.solving.batch import Solving
from mace_causal.solving.options import Options
from mace_causal.spec.errors import RecourseError
from mace_causal.studies.baseline import NEAREST
from mace_causal.studies.cohorts import Cohort
from mace_causal.studies.grid import Grid
from mace_causal.studies.judging import Judge
from mace_causal.studies.own_methods import OwnMethod, Setting
from mace_causal.studies.requirements import OWN, Requirement

Record = dict[str, Any]


@dataclass(frozen=True)
class _Own:
    method: OwnMethod
    setting: Setting


@dataclass(frozen=True)
class Cell:
    labels: Record
    cohort: Cohort
    judge: Judge
    planner: Solving | _Own | None = None
    """None for the baseline, whose plans are found in the main process."""


class Task(NamedTuple):
    cell: int
    row: int
    person: dict[Any, Any]
    answer: Record | None = None
    """The baseline's, which only has to be judged."""


def cells(grid: Grid, cohorts: Sequence[Cohort]) -> list[Cell]:
    """The baselines come first, as they do in every saved run."""
    found: list[Cell] = []
    for cohort in cohorts:
        try:
            found += _cells_of(grid, cohort)
        except RecourseError as error:
            raise RecourseError(f"{cohort.dataset}: {error}") from None
    return sorted(found, key=lambda cell: cell.planner is not None)


def _cells_of(grid: Grid, cohort: Cohort) -> Iterator[Cell]:
    """The labels `scm` and `requirement` appear only in a grid that sets those axes."""
    truth = cohort.truth if grid.judge == OWN else None
    for cost in [None] if grid.costs is None else grid.costs:
        problems = {name: cohort.under(cost, name) for name in {*grid.scms, grid.judge}}
        for requirement in grid.requirements(cohort.problem, cohort.seed):
            labels: Record = {"dataset": cohort.dataset, "model": cohort.model, "seed": cohort.seed}
            labels["cost"] = str(compiled_of(problems[grid.judge]).world.cost)
            labels |= {"requirement": requirement.label} if grid.asks_more else {}
            labels |= {"scm": None} if grid.varies_the_scm else {}
            labels |= {"method": NEAREST, "epsilon": None, "engine": None}
            best = _options(grid, "mint", min(grid.epsilons), grid.engines[0], requirement)
            judge = Judge(Solving(*prepared(problems[grid.judge], best)), truth)
            yield Cell(labels, cohort, judge)
            for scm in grid.scms:
                under = labels | ({"scm": scm} if grid.varies_the_scm else {})
                for asked, planner in _planners(grid, cohort, problems[scm], requirement):
                    is_best = scm == grid.judge and getattr(planner, "options", None) == judge.optimum.options
                    yield Cell(under | asked, cohort, judge, judge.optimum if is_best else planner)


def _planners(
    grid: Grid, cohort: Cohort, problem: Problem, requirement: Requirement
) -> Iterator[tuple[Record, Solving | _Own]]:
    for method in grid.methods:
        if own := grid.own_methods.get(method):
            model, scm = model_and_scm_of(problem)
            asked = requirement.confidence, requirement.robust
            setting = Setting(problem, model, scm, cohort.train, *asked, cohort.seed, grid.time_limit)
            yield {"method": method}, _Own(own, setting)
        elif method != "icr" or requirement.confidence:
            for epsilon, engine in product(grid.epsilons, grid.engines):
                options = _options(grid, method, epsilon, engine, requirement)
                yield (
                    {"method": method, "epsilon": epsilon, "engine": engine},
                    Solving(*prepared(problem, options)),
                )


def _options(grid: Grid, method: str, epsilon: float, engine: str, requirement: Requirement) -> Options:
    # `mace` ignores causes, and with them all noise. Its plans are still judged under the confidence.
    confidence = None if method == "mace" else requirement.confidence
    return Options(method, epsilon, grid.time_limit, engine, requirement.robust, confidence=confidence)


@dataclass(frozen=True)
class Work:
    """All cells as one work, so that no worker waits for a cell's slowest person."""

    steps: Sequence[tuple[Solving | _Own | None, Judge]]
    _optima: dict[tuple[int, int], Result] = field(default_factory=dict)
    """A process solves for each person's optimum once, however many plans it is set against."""

    @classmethod
    def of(cls, grid: Sequence[Cell]) -> "Work":
        return cls([(cell.planner, cell.judge) for cell in grid])

    @property
    def seconds(self) -> float:
        """For a plan, for the optimum, and for the judging."""
        return 3 * max(judge.optimum.seconds for _, judge in self.steps)

    def __call__(self, tasks: list[Task], /) -> list[Record]:
        # One at a time, as people who shared a call of `predict` would seem quicker in larger chunks.
        return [self._record(task) for task in tasks]

    def failed(self, task: Task, reason: str, /) -> Record:
        planner, _ = self.steps[task.cell]
        if planner is None:
            return _unjudged(task.answer or {}, reason)
        if isinstance(planner, _Own):
            return planner.method.failed(f"{reason}.").to_dict()
        return planner.failed(task.person, reason).to_dict()

    def _record(self, task: Task) -> Record:
        planner, judge = self.steps[task.cell]
        if planner is None:
            result = Result.from_dict(task.answer or {})
        elif isinstance(planner, _Own):
            result = planner.method(task.person, planner.setting)
        else:
            result = self._optimum(task) if planner is judge.optimum else planner([task.person])[0]
        if result.status not in ("optimal", "feasible", "already_accepted"):
            return result.to_dict()
        is_own = isinstance(planner, _Own)
        try:
            score = judge(task.row, task.person, result, self._optimum(task))
        except RecourseError as error:
            return _unjudged((replace(result, status="unknown") if is_own else result).to_dict(), str(error))
        if is_own and score["allowed"] and score["valid"]:
            result = replace(result, cost=score["cost"])
        elif is_own:
            # Or a method could win on coverage and cost by doing nothing.
            fault = "does not work" if score["allowed"] else "is not allowed"
            result = replace(result, status="unknown", message=f"Its plan {fault}.")
        return result.to_dict() | {"score": score}

    def _optimum(self, task: Task) -> Result:
        _, judge = self.steps[task.cell]
        if (key := (id(judge), task.row)) not in self._optima:
            self._optima[key] = judge.optimum([task.person])[0]
        return self._optima[key]


def _unjudged(record: Record, reason: str) -> Record:
    return record | {"score": {"message": reason}}
