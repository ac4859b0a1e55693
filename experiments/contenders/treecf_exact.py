"""treecf's exact backend with its `refine` search, its default warm start, and no cap on nodes."""

import math

import treecf  # type: ignore[import-not-found]

from experiments.contenders import Answer, Array, Solve, Task


def prepare(task: Task) -> Solve:
    bounds = map(treecf.Range, task.names, task.low, task.high)
    whole = dict.fromkeys(task.integers, "integer")
    explainer = treecf.Explainer(
        task.model, normalizers=task.ranges, constraints=list(bounds), value_policy=whole
    )
    # A forest's raw score is its vote share, and a booster's is its margin. A tie is a rejection.
    tie = 0.5 if hasattr(task.model, "estimators_") else 0.0
    target = treecf.Target.raw(range=(tie + 1e-7, math.inf))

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
