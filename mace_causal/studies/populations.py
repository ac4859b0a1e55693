"""The rejected people of section 4.3: both methods' answers, and both options of section 3.1."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from mace_causal.assurance.scoring import Score, compared, judge
from mace_causal.datasets import salary_and_balance
from mace_causal.problem import Problem, compiled_of
from mace_causal.results.result import Result
from mace_causal.solving.options import Options
from mace_causal.solving.rows import solve_rows
from mace_causal.spec.actions import Action, Set
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.rows import read_plan
from mace_causal.spec.scm import SCM
from mace_causal.studies.models import fit
from mace_causal.studies.paper_problems import DATASETS, Dataset

AUTHORS_SEED = 54321
EPSILON = 1e-6
"""Small beside the cheapest plans, as their costs are divided by one another."""

Row = dict[Any, Any]


@dataclass(frozen=True)
class Case:
    mint: Result
    mace: Result
    options: tuple[Score, Score] | None
    """What acting on the nearest counterfactual does. None if there is no such counterfactual."""


@dataclass(frozen=True)
class Population:
    model: str
    seed: int
    cases: list[Case]

    @property
    def costs(self) -> list[tuple[float, float]]:
        """Those of `mint` and `mace`, for the people who have both."""
        return [
            (case.mint.cost, case.mace.cost)
            for case in self.cases
            if case.mint.cost is not None and case.mace.cost is not None
        ]


def salary_world(seed: int) -> tuple[Problem, pd.DataFrame]:
    """The paper's rule and equation, with the ranges of 1,000 drawn people, and the rejected among them."""
    table = salary_and_balance(seed=seed)
    data = table.drop(columns="approved")
    problem = Problem("salary + 5 * balance >= 225000", data=data, scm=SCM({"balance": "0.3 * salary"}))
    return problem, data[table["approved"] == 0]


def german_world(model: str, seed: int, german: Dataset = DATASETS["german"]) -> tuple[Problem, pd.DataFrame]:
    """A default model on unscaled columns, as the authors have it, and the test rows that it rejects."""
    table = german.load()
    train, test = german.split(table, seed)
    fitted, test = fit(model, train, german.label, seed, scale=False), test.drop(columns=german.label)
    return german.problem(fitted, table), test[fitted.predict(test) == 0]


def solve(problem: Problem, rows: list[Row], method: str) -> list[Result]:
    results = []
    for answer in solve_rows(compiled_of(problem), rows, _options(method)):
        if isinstance(answer, RecourseError):
            raise answer
        results.append(answer)
    return results


def score(problem: Problem, row: Row, actions: dict[str, Action], method: str = "mint") -> Score:
    compiled = compiled_of(problem)
    return judge(compiled, row, read_plan(compiled.world, actions, ()), _options(method))


def _options(method: str) -> Options:
    # With no time limit, no figure depends on the machine's speed.
    return Options(method=method, epsilon=EPSILON, time_limit=None, engine="smt")


def population(model: str, seed: int, people: int) -> Population:
    """The first rejected people. The model "rule" is the salary world's; the rest are German credit's."""
    problem, rejected = salary_world(seed) if model == "rule" else german_world(model, seed)
    return Population(model, seed, cases(problem, rejected.head(people).to_dict("records")))


def cases(problem: Problem, rows: list[Row]) -> list[Case]:
    found = []
    for row, mint, mace in zip(rows, solve(problem, rows, "mint"), solve(problem, rows, "mace"), strict=True):
        options = None
        if mace.counterfactual is not None:
            first = score(problem, row, mace.actions)
            second = score(problem, row, _with_holds(problem, row, mace.actions))
            options = compared(first, mint), compared(second, mint)
        found.append(Case(mint, mace, options))
    return found


def _with_holds(problem: Problem, row: Row, actions: dict[str, Action]) -> dict[str, Action]:
    """Option 2, less the holds that change nothing. Otherwise any immutable feature would rule it out."""
    held = dict(actions)
    for name in compiled_of(problem).world.parents:
        if name not in held and problem.simulate(row, held)[name] != row[name]:
            held[name] = Set(row[name])
    return held
