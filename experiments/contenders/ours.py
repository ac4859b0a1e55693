"""mace-causal as a user runs it: all rows in one call of `solve_many`, replay included."""

import time
from collections.abc import Iterator
from typing import Any

import pandas as pd

from experiments.workloads import Workload

_WARM_UP_SECONDS = 1.0


def events(workload: Workload, engine: str, limit: float, spare: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """`spare` holds rejected training rows, on which the compiled code is loaded."""
    started = time.perf_counter()
    problem = workload.problem()
    problem.solve_many(spare, engine=engine, time_limit=_WARM_UP_SECONDS)
    first = time.perf_counter()
    problem.solve_many(spare, engine=engine, time_limit=_WARM_UP_SECONDS)
    # The second pass shows how much of the first was plain solving.
    yield {"setup": max(0.0, (first - started) - (time.perf_counter() - first))}

    started = time.perf_counter()
    results = problem.solve_many(workload.rows, engine=engine, time_limit=limit)
    unattributed = max(0.0, time.perf_counter() - started - sum(result.seconds for result in results))
    for result in results:
        if result.status in ("error", "already_accepted"):
            raise RuntimeError(f"A rejected row came back as: {result}")
        yield {
            "seconds": result.seconds + unattributed / len(results),
            "proved": result.status in ("optimal", "infeasible"),
            "lower_bound": result.lower_bound,
            "cost": result.cost,
            "counterfactual": result.counterfactual,
            "engine": result.engine,
        }
