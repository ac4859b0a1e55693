"""mace-causal under each case in turn: all rows in one call of `solve_many`, and then each plan's ranges."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import mace_causal as mc
from experiments.robust_workloads import Case, Setting

_WARM_UP_SECONDS = 1.0


def events(setting: Setting, cases: Sequence[Case], limit: float) -> Iterator[dict[str, Any]]:
    """The set-up, and then the rows of each case."""
    started = time.perf_counter()
    problems = {kind: setting.problem(kind) for kind in {case.is_plausible for case in cases}}
    for case in cases:
        problem = problems[case.is_plausible]
        for result in problem.solve_many(setting.spare, robust=case.robust, time_limit=_WARM_UP_SECONDS):
            _with_ranges(result)
    yield {"setup": time.perf_counter() - started}

    for case in cases:
        started = time.perf_counter()
        results = problems[case.is_plausible].solve_many(setting.rows, robust=case.robust, time_limit=limit)
        unattributed = max(0.0, time.perf_counter() - started - sum(result.seconds for result in results))
        share = unattributed / len(results)
        yield {"rows": [{"seconds": result.seconds + share, **_with_ranges(result)} for result in results]}


def _with_ranges(result: mc.Result) -> dict[str, Any]:
    started = time.perf_counter()
    ranges: Any = result.ranges
    seconds = time.perf_counter() - started
    widened = {"ranges": dict(ranges), "are_widest": ranges.are_widest} if result.actions else {}
    # Saving an infeasible result would search for its conflict.
    plan = result.to_dict() if result.actions else {}
    return {
        "status": result.status,
        "message": result.message,
        "engine": result.engine,
        "lower_bound": result.lower_bound,
        "cost": result.cost,
        "actions": plan.get("actions", {}),
        "end": plan.get("counterfactual"),
        "ranges_seconds": seconds,
        **widened,
    }
