"""treecf's region around a given plan, in its `maximal` mode, which like `ranges` proves each end.

The features that the plan leaves alone are frozen, since `ranges` does not widen those either.
"""

from contextlib import suppress

import numpy as np
import treecf  # type: ignore[import-not-found]

from experiments.contenders import Answer, Array, Solve, Task
from experiments.contenders.treecf_exact import explainer_of, target_of


def prepare(task: Task, mode: str = "maximal") -> Solve:
    assert task.ends is not None
    target, names = target_of(task), np.array(task.names)
    explainers = [
        explainer_of(task, names[row == end].tolist()) for row, end in zip(task.rows, task.ends, strict=True)
    ]
    # An explainer may leave work to its first call, which is set-up too.
    for explainer, row, end in zip(explainers, task.rows, task.ends, strict=True):
        with suppress(treecf.TreecfError):
            explainer.recourse_region(row, end, target)
    waiting = zip(explainers, task.ends, strict=True)

    def solve(row: Array) -> Answer:
        explainer, end = next(waiting)
        try:
            found = explainer.recourse_region(row, end, target, mode=mode)
        except treecf.TreecfError:  # By its own reading of the model, the plan does not work.
            return Answer()
        region = {task.names[at]: (found.lo[at], found.hi[at]) for at in np.flatnonzero(row != end)}
        return Answer(mode == "maximal" and all(map(all, found.maximal.values())), region=region)

    return solve
