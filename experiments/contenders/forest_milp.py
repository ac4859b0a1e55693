"""One MILP over a whole forest and a linear SCM, for integer features.

The forest is in the split-and-leaf formulation: an ordered binary for each distinct threshold, a continuous
weight for each leaf, and at each split the leaves of a side weigh no more than that side's binary. The
binaries bound the features, and the actions on the SCM's roots, by increments. So only a hard intervention
on a child needs a big M.
"""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from experiments.contenders import Answer, Array, Solve, Task
from experiments.contenders.program import Program

_STRICT = 1e-5

Splits = list[dict[int, int]]
"""For each feature and whole threshold, in order, the binary that says the feature is above it."""


def prepare(task: Task) -> Solve:
    shared = Program()
    new = [shared.variable(low, high, integer=True) for low, high in zip(task.low, task.high, strict=True)]
    trees = [estimator.tree_ for estimator in task.model.estimators_]
    splits = [_thresholds(shared, trees, index, column) for index, column in enumerate(new)]
    shared.require([vote for tree in trees for vote in _leaves(shared, tree, splits)], low=_STRICT)

    def solve(row: Array) -> Answer:
        program = shared.copy()
        actions = [_action(program, task, row, index, new, splits) for index in range(len(new))]
        cost = [
            (move, 1 / width) for act, width in zip(actions, task.ranges, strict=True) for move in act[:2]
        ]
        found = program.minimise(cost, task.limit)
        if found.values is None:
            return Answer(found.proved, found.lower_bound)
        plan, values = {}, np.round(found.values)
        for name, old, (up, down, acts) in zip(task.names, row, actions, strict=True):
            amount = values[up] - values[down]
            if amount or (acts is not None and values[acts]):
                plan[name] = float(amount if task.soft else old + amount)
        return Answer(found.proved, found.lower_bound, actions=plan)

    return solve


def _thresholds(program: Program, trees: list[Any], feature: int, column: int) -> dict[int, int]:
    cuts = sorted({math.floor(cut) for tree in trees for cut in tree.threshold[tree.feature == feature]})
    above = {cut: program.variable(0, 1, integer=True) for cut in cuts}
    for lower, upper in pairwise(above.values()):
        program.require([(lower, 1), (upper, -1)], low=0)
    floors = [program.low[column], *(cut + 1 for cut in cuts)]
    ceilings = [*cuts, program.high[column]]
    program.require([(column, 1), *zip(above.values(), -np.diff(floors), strict=True)], low=floors[0])
    program.require([(column, 1), *zip(above.values(), -np.diff(ceilings), strict=True)], high=ceilings[0])
    return above


def _leaves(program: Program, tree: Any, splits: Splits) -> list[tuple[int, float]]:
    """Each leaf's column, and its vote for the favourable class less its vote for the other."""
    votes = []

    def under(node: int) -> list[tuple[int, float]]:
        if tree.children_left[node] < 0:
            against, favourable = tree.value[node, 0] / tree.value[node, 0].sum()
            votes.append((leaf := program.variable(0, 1), favourable - against))
            return [(leaf, 1)]
        left, right = under(tree.children_left[node]), under(tree.children_right[node])
        above = splits[tree.feature[node]][math.floor(tree.threshold[node])]
        program.require([*left, (above, 1)], high=1)
        program.require([*right, (above, -1)], high=0)
        return left + right

    program.require(under(0), 1, 1)
    return votes


def _action(
    program: Program, task: Task, row: Array, index: int, new: list[int], splits: Splits
) -> tuple[int, int, int | None]:
    """The columns of the moves up and down and, for a hard intervention on a child, of whether to act."""
    old, slopes = row[index], task.slopes.get(index, {})
    rise, fall = task.high[index] - old, old - task.low[index]
    ends = [
        sorted(slope * (end[parent] - row[parent]) for end in (task.low, task.high))
        for parent, slope in slopes.items()
    ]
    least, most = math.floor(sum(low for low, _ in ends)), math.ceil(sum(high for _, high in ends))
    up = program.variable(0, rise - least if task.soft else rise)
    down = program.variable(0, fall + most if task.soft else fall)
    unexplained = [(new[index], 1.0), (up, -1.0), (down, 1.0)]
    if not slopes:
        program.require(unexplained, old, old)
        _pay_for_crossings(program, old, up, down, splits[index])
        return up, down, None

    # What the parents pass on, rounded to the nearest whole number, halves up.
    effect = program.variable(least, most, integer=True)
    before = sum(slope * row[parent] for parent, slope in slopes.items())
    parents = [(new[parent], slope) for parent, slope in slopes.items()]
    program.require([*parents, (effect, -1)], before - 0.5, before + 0.5 - _STRICT)
    if task.soft:
        program.require([*unexplained, (effect, -1)], old, old)
        return up, down, None

    acts, followed = program.variable(0, 1, integer=True), program.variable(-fall, rise)
    program.require([*unexplained, (followed, -1)], old, old)
    program.require([(up, 1), (acts, -rise)], high=0)
    program.require([(down, 1), (acts, -fall)], high=0)
    program.require([(followed, 1), (acts, rise)], high=rise)
    program.require([(followed, 1), (acts, -fall)], low=-fall)
    program.require([(effect, 1), (followed, -1), (acts, -most)], high=0)
    program.require([(effect, 1), (followed, -1), (acts, -least)], low=0)
    return up, down, acts


def _pay_for_crossings(program: Program, old: float, up: int, down: int, above: dict[int, int]) -> None:
    """Without these, the relaxation could mix far cells on either side of the old value for free."""
    higher, lower = [cut for cut in above if cut >= old], [cut for cut in reversed(above) if cut < old]
    rises, falls = np.diff([old, *(cut + 1 for cut in higher)]), -np.diff([old, *lower])
    program.require([(up, 1), *zip((above[cut] for cut in higher), -rises, strict=True)], low=0)
    program.require([(down, 1), *zip((above[cut] for cut in lower), falls, strict=True)], low=falls.sum())
