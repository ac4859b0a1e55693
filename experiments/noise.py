"""What a confidence costs in time, on the three-variable worlds. It writes experiments/tables/noise.md.

    python -m experiments.noise

It exits with 1 if a row is not proved.
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from sklearn.linear_model import LogisticRegression

import mace_causal as mc
from experiments.grid_search import WITHIN, grid_seconds
from experiments.pages import conditions, duration, figure, table, write_page
from experiments.records import Run, timed
from experiments.workloads import CHECKOUT

LEVEL, CLOSED_TARGET, SAMPLED_TARGET = 0.9, 3, 100
_ROWS, _TRAINING, _GRID_LIMIT, _SCENARIOS = 30, 250, 10, mc.Confidence(LEVEL).samples
_FEATURES = ["x1", "x2", "x3"]


@dataclass(frozen=True)
class Workload:
    world: str
    method: str
    over: str
    mechanism: str | None = None
    """None for the true SCM."""
    engine: str = "auto"


WORKLOADS = (
    Workload("3var-causal", "icr", "individual"),
    Workload("3var-noncausal", "icr", "individual"),
    Workload("3var-causal", "icr", "subpopulation"),
    Workload("3var-noncausal", "icr", "subpopulation"),
    Workload("3var-causal", "mint", "subpopulation"),
    Workload("linear", "mint", "subpopulation"),
    Workload("3var-causal", "icr", "individual", engine="scenarios"),
    Workload("3var-noncausal", "mint", "individual"),
    Workload("3var-noncausal", "mint", "subpopulation"),
    Workload("3var-noncausal", "mar", "individual"),
    Workload("nonlinear-additive", "mint", "subpopulation"),
    Workload("non-additive", "mint", "subpopulation"),
    Workload("linear", "mint", "individual", "linear"),
    Workload("linear", "mint", "individual", "gp"),
    Workload("nonlinear-additive", "mint", "individual", "gp"),
    Workload("non-additive", "mint", "individual", "gp"),
)
_COLUMNS = ("world", "SCM", "query", "way", "proved", "plain", "ours", "ratio", "target", "met", "grid")
_METHOD = f"""
## Method

A logistic regression, and any fitted SCM, come from {_TRAINING} rows. The people are the next that the model
rejects. Every query has a confidence of {LEVEL} and the default options, so a sampled one starts from 200
scenarios. Its time includes drawing them, every further search, and the checks on fresh draws. Times are
geometric means, on one core, after a warm-up.

The plain query is `mint` with no confidence, for the same row, under the world's true equations. In 3var-
noncausal, where no plain query can follow the unobserved outcome, its equations leave the outcome out.

The grid search tries each set of hard actions on a grid, in NumPy, and halves its step until it has a plan
within {WITHIN:.0%} of our cost; ours is proved to within 0.0001. It is handed our scenarios or our threshold,
tries no point that costs more than its goal or takes more actions than our plan, and checks nothing on fresh
draws. Only its last grid is timed. It gives up after {_GRID_LIMIT} s, and then counts as that. It proves
nothing, and on its own could not tell when to stop. It is not run on the few rows for which our search had to
draw more scenarios.
"""


def measure(workload: Workload, count: int) -> tuple[list[object], bool]:
    """The table's line, and whether every row was proved."""
    world = mc.datasets.world(workload.world, 2000, seed=0)
    rows, labels = world.data[_FEATURES], world.data.iloc[:, -1]
    model = LogisticRegression().fit(rows[:_TRAINING], labels[:_TRAINING])
    people = rows[_TRAINING:][model.predict(rows[_TRAINING:]) == 0].head(count + 1)
    problem = plain = world.problem(model)
    if workload.mechanism:
        problem = world.problem(model, scm=mc.SCM.fit(rows[:_TRAINING], world.scm.graph, workload.mechanism))
    if workload.world == "3var-noncausal":
        plain = world.problem(model, scm=mc.SCM({"x2": "x1", "x3": "x1 + x2"}), outcome=None)
    options = {
        "method": workload.method,
        "engine": workload.engine,
        "confidence": mc.Confidence(LEVEL, workload.over),
    }
    timings = [
        (timed(plain.solve, row)[1], *timed(problem.solve, row, **options)) for _, row in people.iterrows()
    ]
    plain_times, results, times = zip(*timings[1:], strict=True)
    from_first_draws = (r for r in results if r.cost and (not r.scenarios or r.scenarios[1] == _SCENARIOS))
    grids = [grid_seconds(problem, result, _GRID_LIMIT) for result in from_first_draws]
    sampled, proved = sum(bool(r.scenarios) for r in results), sum(r.status == "optimal" for r in results)
    ratio, target = (
        geometric_mean(times) / geometric_mean(plain_times),
        SAMPLED_TARGET if sampled else CLOSED_TARGET,
    )
    grid = duration(geometric_mean(seconds or _GRID_LIMIT for seconds in grids))
    line = [
        workload.world,
        workload.mechanism or "true",
        f"`{workload.method}`, {workload.over}",
        "closed form" if not sampled else "scenarios" if sampled == count else f"scenarios for {sampled}",
        f"{proved} of {count}",
        *(duration(geometric_mean(each)) for each in (plain_times, times)),
        figure(ratio),
        target,
        "yes" if ratio <= target else "**no**",
        f"over {grid}; gave up on {grids.count(None)}" if None in grids else grid,
    ]
    print(*line, file=sys.stderr)
    return line, proved == count


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=_ROWS)
    parser.add_argument("--out", type=Path, default=CHECKOUT)
    given, run = parser.parse_args(), Run.now("noise")
    lines, proofs = zip(*(measure(workload, given.rows) for workload in WORKLOADS), strict=True)
    write_page(
        given.out,
        "noise",
        "# The time that a confidence takes",
        table(_COLUMNS, lines),
        _METHOD,
        "## Conditions",
        conditions(run),
    )
    return int(not all(proofs))


if __name__ == "__main__":
    sys.exit(main())
