"""The textbook loop on German credit: bisect the cost, with a new Z3 solver over the whole model each time.

Two things are in its favour: the formulas are built once, not at each threshold, and the upper end drops to
the cost of each plan found.
"""

import math
import time
from fractions import Fraction
from typing import Any

import numpy as np
import z3

from experiments.contenders import EPSILON, Answer, Array, Solve, Task

SEX, AGE, CREDIT, DURATION = range(4)


def prepare(task: Task) -> Solve:
    new = [z3.Int("sex"), z3.Int("age"), z3.Real("credit"), z3.Int("duration")]
    votes, forest = [], []
    for index, estimator in enumerate(task.model.estimators_):
        votes.append(vote := z3.Real(f"vote {index}"))
        forest += _paths(estimator.tree_, 0, [], new, vote)
    accepted = z3.And(*forest, z3.Sum(votes) > 0)

    def solve(row: Array) -> Answer:
        deadline = time.perf_counter() + task.limit
        sets_credit = z3.Bool("sets credit")
        allowed, cost = _interventions(task, row, new, sets_credit)
        # Two features can be acted on, each for at most 1.
        low, high, plan = 0.0, 2.0, None
        while high - low > EPSILON:
            threshold = high if plan is None else (low + high) / 2
            solver = z3.Solver()
            solver.set(timeout=max(1, int(1000 * (deadline - time.perf_counter()))))
            solver.add(accepted, allowed, cost <= threshold)
            verdict = solver.check()
            if verdict == z3.unknown:
                return Answer(False, low, actions=plan)
            if verdict == z3.sat:
                model = solver.model()
                high, plan = _value(model, cost), {"age": _value(model, new[AGE])}
                if z3.is_true(model.eval(sets_credit, model_completion=True)):
                    plan["credit"] = _value(model, new[CREDIT])
            elif plan is None:
                return Answer(True, math.inf)
            else:
                low = threshold
        return Answer(True, low, actions=plan)

    return solve


def _paths(tree: Any, node: int, path: list[Any], new: list[Any], vote: Any) -> list[Any]:
    """Each path from the root implies its leaf's vote."""
    if tree.children_left[node] < 0:
        against, favourable = tree.value[node, 0] / tree.value[node, 0].sum()
        return [z3.Implies(z3.And(path), vote == z3.RealVal(f"{favourable - against:.9f}"))]
    value, cut = new[tree.feature[node]], tree.threshold[node]
    if value.is_int():
        left = value <= math.floor(cut)
        right = z3.Not(left)
    else:
        # The forest reads float32, in which a value a hair above the threshold is on it.
        left, right = value <= cut, value >= cut + float(np.spacing(np.float32(cut)))
    return [
        *_paths(tree, tree.children_left[node], [*path, left], new, vote),
        *_paths(tree, tree.children_right[node], [*path, z3.Not(left)], new, vote),
        z3.Or(left, right),
    ]


def _interventions(task: Task, row: Array, new: list[Any], sets_credit: Any) -> tuple[Any, Any]:
    """The paper's graph and roles, and the cost."""
    change = [
        (z3.ToReal(value) if value.is_int() else value) - old for value, old in zip(new, row, strict=True)
    ]
    effect = {
        child: z3.Sum([change[parent] * slope for parent, slope in slopes.items()])
        for child, slopes in task.slopes.items()
    }
    bounds = zip(new, task.low.astype(int).tolist(), task.high.astype(int).tolist(), strict=True)
    allowed = z3.And(
        *(z3.And(value >= low, value <= high) for value, low, high in bounds),
        change[SEX] == 0,
        change[AGE] >= 0,
        z3.Or(sets_credit, change[CREDIT] == effect[CREDIT]),
        change[DURATION] - 0.5 <= effect[DURATION] - 1e-9,
        effect[DURATION] <= change[DURATION] + 0.5 - 1e-9,
    )
    paid = z3.If(sets_credit, z3.Abs(change[CREDIT]), 0)
    return allowed, change[AGE] / task.ranges[AGE] + paid / task.ranges[CREDIT]


def _value(model: Any, term: Any) -> float:
    return float(Fraction(model.eval(term, model_completion=True).as_string()))
