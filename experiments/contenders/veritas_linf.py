"""Veritas's own search for the `linf` distance to the other class: a bisection on the radius.

It has one radius for all features, so the table must be scaled to [0, 1].
"""

import numpy as np
import veritas  # type: ignore[import-not-found]

from experiments.contenders import EPSILON, Answer, Array, Solve, Task

_MOST_STEPS = 40
_PAST_A_CUT = 1e-7
"""Its default is as large as the gap. This much outlasts scikit-learn's cast to float32."""


def prepare(task: Task) -> Solve:
    trees = veritas.get_addtree(task.model, silent=True)
    trees.set_base_score(0, trees.get_base_score(0) - 1e-9)  # A tie is a rejection.

    def solve(row: Array) -> Answer:
        search = veritas.VeritasRobustnessSearch(
            row,
            start_delta=1.0,
            source_at=None,
            target_at=trees,
            num_steps=_MOST_STEPS,
            max_time=task.limit * _MOST_STEPS,  # It gives each step an equal share, and one may need it all.
            stop_condition=lambda low, high: high - low <= EPSILON,
            search_guard=_PAST_A_CUT,
            silent=True,
        )
        _, bound, _ = search.search()
        if not search.generated_examples:
            return Answer(lower_bound=bound)
        point = min(search.generated_examples, key=lambda found: np.abs(found - row).max())
        point = point + _PAST_A_CUT * (point > row)  # Its own guard applies only on the way down.
        # It can end between two cuts with no float32 between them, where the model never lands.
        is_reachable = trees.eval(point.astype(np.float32).astype(float)[None])[0, 0] > 0
        is_proved = is_reachable and np.abs(point - row).max() - bound <= EPSILON
        return Answer(bool(is_proved), bound, np.clip(point, task.low, task.high).tolist())

    return solve
