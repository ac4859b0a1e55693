"""treecf's exact backend with its `refine` search, its default warm start, and no cap on nodes."""

import math
from collections.abc import Iterable
from typing import Any

import treecf  # type: ignore[import-not-found]

from experiments.contenders import Answer, Array, Solve, Task


def explainer_of(task: Task, frozen: Iterable[str] = ()) -> Any:
    constraints = [*map(treecf.Range, task.names, task.low, task.high), *map(treecf.Freeze, frozen)]
    whole = dict.fromkeys(task.integers, "integer")
    return treecf.Explainer(task.model, normalizers=task.ranges, constraints=constraints, value_policy=whole)


def target_of(task: Task) -> Any:
    """A forest's raw score is its vote share, and a booster's is its margin. A tie is a rejection."""
    tie = 0.5 if hasattr(task.model, "estimators_") else 0.0
    return treecf.Target.raw(range=(tie + 1e-7, math.inf))


def prepare(task: Task) -> Solve:
    explainer, target = explainer_of(task), target_of(task)

    def solve(row: Array) -> Answer:
        found = explainer.explain(
            row,
            target,
            backend="exact",
            search="refine",
            time_budget_s=task.limit,
            node_budget=10**15,
            seed=0,
        )
        if isinstance(found, treecf.Infeasible):
            return Answer(True, math.inf) if found.proof == "certified" else Answer()
        proved = found.proof == "optimal"
        return Answer(proved, found.distance if proved else 0.0, found.x_cf.tolist())

    return solve
