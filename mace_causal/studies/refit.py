"""Whether recourse survives the shift that it causes (König et al. 2021, sections 1 and 4).

Rejected people follow their plans, and the model is fitted again on the old data and on what they became.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from mace_causal.outcomes.improvement import goal_is_met
from mace_causal.predictors.conditions import accepted
from mace_causal.problem import Problem, compiled_of, data_of
from mace_causal.results.result import Result
from mace_causal.semantics.counterfactual import simulate
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.spec.actions import Plan
from mace_causal.spec.errors import RecourseError, listing
from mace_causal.spec.feature import Feature
from mace_causal.spec.frames import from_polars
from mace_causal.spec.goals import Outcome
from mace_causal.spec.person import Person
from mace_causal.spec.rows import read_plan
from mace_causal.spec.scm import SCM
from mace_causal.spec.variable import State

METHODS = ("mint", "mar", "ear")
_COUNTS = ["rejected", "unknown", "accepted", "improved", "still_accepted"]


@dataclass(frozen=True)
class _Case:
    """Someone before or after their plan, with their true label."""

    state: State
    row: dict[str, Any]
    meets_goal: bool


def simulate_refit(
    problem: Problem,
    learner: Any,
    rows: Any = None,
    *,
    methods: Sequence[str] = METHODS,
    **options: Any,
) -> pd.DataFrame:
    """One line per method; see docs/outcomes.md for the columns.

    A clone of `learner`, a scikit-learn classifier, is fitted to whether the outcome meets its goal. The
    applicants are `rows`, or else the problem's own data. `options` are those of `solve_many`.
    """
    compiled, data = compiled_of(problem), data_of(problem)
    if compiled.world.goal is None or data is None:
        raise RecourseError("A refit needs the problem's data, and an outcome with a goal. Give both.")
    if not hasattr(learner, "get_params") or isinstance(learner, type):
        raise RecourseError("The learner must be a scikit-learn classifier, such as LogisticRegression().")
    if absent := [column for column in compiled.columns if column not in data]:
        raise RecourseError(f"The data have no column {listing(absent)}, which the model takes. Add it.")
    old = _cases(compiled, data, "the data")
    applicants = old if rows is None else _cases(compiled, from_polars(rows), "the applicants")
    verdicts = accepted(compiled.acceptance, [case.state for case in applicants])
    rejected = [case for case, is_accepted in zip(applicants, verdicts, strict=True) if not is_accepted]

    lines = []
    for method in [methods] if isinstance(methods, str) else methods:
        results = problem.solve_many([case.row for case in rejected], method=method, **options)
        for result in results:
            if result.status == "error":
                raise RecourseError(f"Method {method!r} failed for an applicant: {result.message}")
        planned = [(case, r) for case, r in zip(rejected, results, strict=True) if r.cost is not None]
        new = [_follow(compiled, case, result) for case, result in planned]
        # Only under `mace`, which plans without the SCM, can someone follow a plan and stay rejected.
        admitted = np.array(accepted(compiled.acceptance, [case.state for case in new]), dtype=bool)
        honoured = _refitted_verdicts(compiled, data, learner, old, new)
        lines.append(
            {
                "method": method,
                "rejected": len(rejected),
                "unknown": sum(result.status == "unknown" for result in results),
                "accepted": int(admitted.sum()),
                "improved": sum(
                    after.meets_goal and not before.meets_goal
                    for (before, _), after in zip(planned, new, strict=True)
                ),
                "still_accepted": int((admitted & honoured).sum()),
                "mean_cost": pd.Series([result.cost for _, result in planned], dtype=float).mean(),
            }
        )
    return pd.DataFrame(lines, columns=["method", *_COUNTS, "mean_cost"])


def _cases(compiled: CompiledProblem, frame: pd.DataFrame, where: str) -> list[_Case]:
    if not isinstance(frame, pd.DataFrame):
        raise RecourseError(f"Give {where} as a pandas DataFrame, not {type(frame).__name__}.")
    cases = []
    for label, row in zip(frame.index, frame.to_dict("records"), strict=True):
        try:
            record, state = compiled.read(row)
            cases.append(_case(compiled, record, simulate(Person(compiled.world, state), Plan({}))))
        except RecourseError as fault:
            raise RecourseError(f"Row {label!r} of {where}: {fault}") from None
    return cases


def _case(compiled: CompiledProblem, record: Any, state: State) -> _Case:
    if (met := goal_is_met(compiled.world, state)) is None:
        outcome = compiled.world.outcome
        raise RecourseError(
            f"A refit needs everyone's true {outcome!r}, before and after their plan. Give it as a "
            "column, and give its equation."
        )
    return _Case(state, compiled.show(record, state), met)


def _follow(compiled: CompiledProblem, case: _Case, result: Result) -> _Case:
    plan = read_plan(compiled.world, result.actions, result.joint_actions)
    return _case(compiled, case.row, simulate(Person(compiled.world, case.state), plan))


def _refitted_verdicts(
    compiled: CompiledProblem, data: pd.DataFrame, learner: Any, old: list[_Case], new: list[_Case]
) -> Any:
    if not new:
        return np.zeros(0, dtype=bool)
    labels = [int(case.meets_goal) for case in (*old, *new)]
    if len(set(labels)) < 2:
        raise RecourseError("All meet the goal, or none do, so nothing can be learnt. Check the goal.")
    table = pd.DataFrame([case.row for case in (*old, *new)], columns=list(compiled.columns))
    ordered = {name: "category" for name in table if isinstance(data[name].dtype, pd.CategoricalDtype)}
    table = table.fillna(np.nan).infer_objects().astype(ordered)
    return clone(learner).fit(table, labels).predict(table.iloc[len(old) :]) == 1


def insurance(seed: int = 0, people: int = 100) -> Problem:
    """Figure 1 of the paper, which gives no numbers. Defensive drivers like minivans, and crash less."""
    random = np.random.default_rng(seed)
    defensiveness, owner_drives = random.standard_normal(people), random.integers(0, 2, people)
    minivan = (defensiveness + 0.5 * random.standard_normal(people) > 0.5).astype(int)
    risk = 0.5 - 0.2 * owner_drives - 0.1 * defensiveness + 0.02 * random.standard_normal(people)
    inputs = pd.DataFrame({"owner_drives": owner_drives, "minivan": minivan})
    data = inputs.assign(risk=risk.clip(0, 1).round(3))
    return Problem(
        LogisticRegression().fit(inputs, data["risk"] <= 0.45),
        data=data,
        features={"owner_drives": Feature(weight=3)},
        scm=SCM(
            {"risk": "0.5 - 0.2 * owner_drives - 0.1 * defensiveness"},
            edges=[("defensiveness", "minivan")],
            hidden=["defensiveness"],
        ),
        outcome=Outcome("risk", "risk <= 0.45"),
    )


def hiring(seed: int = 0, people: int = 100) -> Problem:
    """The model reads a test score, an effect of skill. Coaching lifts the score and leaves skill alone."""
    random = np.random.default_rng(seed)
    training, experience = random.uniform(0, 10, (2, people))
    skill = 0.5 * training + 0.5 * experience + random.standard_normal(people)
    score = skill + 0.5 * random.standard_normal(people)
    data = pd.DataFrame({"training": training, "experience": experience, "score": score, "skill": skill})
    data = data.round(2)
    return Problem(
        LogisticRegression().fit(data.drop(columns="skill"), data["skill"] >= 5),
        data=data,
        features={
            "training": Feature(bounds=(0, 20), direction="increase", weight=2),
            "experience": Feature(role="immutable"),
            "score": Feature(bounds=(-5, 15), intervention="soft"),
        },
        scm=SCM({"skill": "0.5 * training + 0.5 * experience", "score": "skill"}),
        outcome=Outcome("skill", "skill >= 5"),
    )


WORLDS: dict[str, Callable[[int, int], Problem]] = {"insurance": insurance, "hiring": hiring}


def refit_table(seeds: int | Iterable[int] = 5, *, people: int = 100, engine: str = "auto") -> pd.DataFrame:
    """Both built-in worlds, with counts summed over the seeds. A number n stands for the seeds 0 to n - 1.

    `still_low` and `still_high` are the least and greatest share still accepted under any one seed.
    """
    chosen = list(range(int(seeds)) if isinstance(seeds, Integral | int) else seeds)
    if not chosen or people < 20:
        raise RecourseError("The refit table needs at least one seed and 20 people.")
    runs = pd.concat(
        simulate_refit(build(seed, people), LogisticRegression(), engine=engine).assign(world=name)
        for name, build in WORLDS.items()
        for seed in chosen
    )
    runs["spent"] = runs["mean_cost"] * runs["accepted"]
    runs["share"] = runs["still_accepted"] / runs["accepted"]
    lines = runs.groupby(["world", "method"], sort=False)
    table = lines[_COUNTS].sum()
    return table.assign(
        still_low=lines["share"].min(),
        still_high=lines["share"].max(),
        mean_cost=lines["spent"].sum() / table["accepted"],
    ).reset_index()
