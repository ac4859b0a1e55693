"""oceanpy's CP-SAT explainer with one worker.

Its `l1` takes no weights, so it gets the same forest with every threshold rescaled to the unit range.
"""

import copy
import math
from typing import Any

import numpy as np
import ocean  # type: ignore[import-not-found]
import pandas as pd

from experiments.contenders import EPSILON, Answer, Array, Solve, Task

_OBJECTIVE_SCALE = 1e8
"""oceanpy's own, which makes its costs whole numbers."""
_FLOAT32_STEP = 3e-7
"""A point just past a rescaled threshold must still be past it in the table's units."""


def _rescaled(model: Any, task: Task) -> Any:
    forest = copy.deepcopy(model)
    for tree in (estimator.tree_ for estimator in forest.estimators_):
        splits = tree.children_left >= 0
        feature = tree.feature[splits]
        tree.threshold[splits] = (tree.threshold[splits] - task.low[feature]) / task.ranges[feature]
    return forest


def prepare(task: Task) -> Solve:
    kind = ocean.feature.Feature
    features = {name: kind(kind.Type.CONTINUOUS, levels=(-0.5, 1.5)) for name in task.names}
    mapper = ocean.abc.Mapper(features, columns=pd.Index(task.names))
    plausibility = {}
    if task.isolation is not None:
        # Its threshold is on the anomaly score, which scikit-learn negates.
        plausibility = {
            "isolation": _rescaled(task.isolation, task),
            "isolation_threshold": -task.isolation.offset_,
        }
    explainer = ocean.ConstraintProgrammingExplainer(
        _rescaled(task.model, task), mapper=mapper, **plausibility
    )
    explainer.solver.parameters.absolute_gap_limit = EPSILON * _OBJECTIVE_SCALE

    def solve(row: Array) -> Answer:
        scaled = (row - task.low) / task.ranges
        found = explainer.explain(scaled, y=1, norm=1, max_time=task.limit, num_workers=1)
        status = explainer.get_solving_status()
        if found is None:
            return Answer(True, math.inf) if status == "INFEASIBLE" else Answer()
        move = found.to_numpy() - scaled
        point = row + (move + np.sign(move) * _FLOAT32_STEP) * task.ranges
        bound = explainer.solver.BestObjectiveBound() / _OBJECTIVE_SCALE
        return Answer(status == "OPTIMAL", bound, point.tolist())

    return solve
