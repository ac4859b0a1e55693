"""Whether time limits hold on wide and on deep problems. It writes experiments/tables/time_limits.md."""

import argparse
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import mace_causal as mc
from experiments.pages import conditions, duration, table, write_page
from experiments.records import Run
from experiments.workloads import CHECKOUT, forest, network

FEATURES, EQUATIONS = 300, 50
SHARE, SECONDS = 0.2, 0.2
"""A call may overrun its limit by this share of it, plus these seconds."""
COSTS = ("l0", "l1", "l2", "linf", "percentile")
LINKS = {
    "quadratic": "0.9 * {x} + 0.1 * {x} * {x}",
    "cubic": "0.95 * {x} + 0.05 * {x} ** 3",
    "ratio": "1.1 * {x} / (1 + 0.2 * {x} * {x})",
    "tanh, with noise inside": "tanh(1.2 * {x} + noise)",
}

_METHOD = f"""
## Method

A call is one `Problem.solve`, timed from outside by the wall clock. It may overrun its limit by {SHARE:.0%}
plus {SECONDS} s. The process's CPU time is in brackets: on a busy machine, it is the smaller of the two.

The wide problems have {FEATURES} real features, all free, and 1,000 rows with a linear label. The row to
solve is the one that is furthest from it. The models are a logistic regression, a network of 2 x 20 ReLUs
and a forest of 100 trees of depth 5.

The deep problems are chains of {EQUATIONS} equations, in which only the first variable can be acted on. Their
models are a rule on the last variable, and the same kind of forest on all of them. A robust query has a
radius of 0.001.

Every engine gets each problem that it takes. Before the timed calls, each solves one small problem, so
that its libraries are loaded and box search is compiled.
"""


@dataclass(frozen=True)
class Case:
    title: str
    problem: mc.Problem
    row: dict[str, float]
    has_trees: bool
    robust: mc.Robust | None = None

    @property
    def engines(self) -> tuple[str, ...]:
        return ("boxes", "milp", "smt") if self.has_trees and not self.robust else ("milp", "smt")


@dataclass(frozen=True)
class Call:
    limit: float
    seconds: float
    cpu_seconds: float
    status: str

    @property
    def is_late(self) -> bool:
        return self.seconds > self.limit * (1 + SHARE) + SECONDS

    def __str__(self) -> str:
        text = f"{duration(self.seconds)} ({duration(self.cpu_seconds)}), {self.status}"
        return f"**{text}: late**" if self.is_late else text


def wide(features: int = FEATURES) -> Iterator[Case]:
    draw = np.random.default_rng(0)
    data = pd.DataFrame(draw.random((1000, features))).add_prefix("x")
    score = data @ draw.normal(size=features)
    row = data.iloc[int(score.argmin())].to_dict()
    models = {"logistic": LogisticRegression(), "network": network(20, 20), "forest": forest(5)}
    for name, model in models.items():
        model.fit(data, score > score.median())
        for cost in COSTS:
            problem = mc.Problem(model, data=data, cost=cost)
            yield Case(f"wide, {name}, `{cost}`", problem, row, name == "forest")
        problem = mc.Problem(model, data=data)
        yield Case(f"wide, {name}, `l1`, robust", problem, row, name == "forest", mc.Robust(radius=0.001))


def deep() -> Iterator[Case]:
    names = [f"x{at}" for at in range(EQUATIONS + 1)]
    row = dict.fromkeys(names, 0.3)
    features = {name: mc.Feature(bounds=(0, 1), role="mutable") for name in names}
    features[names[0]] = mc.Feature(bounds=(0, 1))
    data = pd.DataFrame(np.random.default_rng(0).random((1000, len(names))), columns=names)
    models: dict[str, Any] = {
        "rule": f"{names[-1]} >= 0.30001",
        "forest": forest(5).fit(data, data[names[::10]].mean(axis=1) > 0.4),
    }
    for kind, link in LINKS.items():
        scm = mc.SCM({name: link.format(x=names[at]) for at, name in enumerate(names[1:])})
        for name, model in models.items():
            problem = mc.Problem(model, features=features, scm=scm)
            yield Case(f"deep, {kind}, {name}", problem, row, name == "forest")
            if kind == "quadratic":
                robust = mc.Robust(radius=0.001)
                yield Case(f"deep, {kind}, {name}, robust", problem, row, name == "forest", robust)


def timed(case: Case, engine: str, limit: float) -> Call:
    started, cpu_started = time.perf_counter(), time.process_time()
    result = case.problem.solve(case.row, engine=engine, time_limit=limit, robust=case.robust)
    call = Call(limit, time.perf_counter() - started, time.process_time() - cpu_started, result.status)
    if result.status == "already_accepted":
        raise SystemExit(f"{case.title}: the row needs no plan, so it measures nothing.")
    return call


def warm_up() -> None:
    small = next(case for case in wide(2) if case.has_trees)
    for engine in small.engines:
        timed(small, engine, 10)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--time-limits", nargs="+", type=float, default=[0.2, 1.5], help="seconds for each call")
    add("--out", type=Path, default=CHECKOUT, help="where to write, in place of the checkout")
    given = parser.parse_args()
    run, lines, calls = Run.now("time_limits"), [], []
    warm_up()
    for cases in (wide(), deep()):
        for case in cases:
            for engine in case.engines:
                calls += (latest := [timed(case, engine, limit) for limit in given.time_limits])
                lines.append([case.title, f"`{engine}`", *latest])
                print(*lines[-1], sep=" | ", file=sys.stderr)
    late = sum(call.is_late for call in calls)
    worst = max(calls, key=lambda call: call.seconds - call.limit)
    write_page(
        given.out,
        "time_limits",
        "# Time limits on wide and deep problems",
        f"{late or 'None'} of {len(calls)} calls overran by more than is allowed. The longest overrun took "
        f"{duration(worst.seconds)} against a limit of {duration(worst.limit)}.",
        table(("problem", "engine", *(f"limit of {duration(limit)}" for limit in given.time_limits)), lines),
        _METHOD,
        "## Conditions",
        conditions(run),
    )
    return 1 if late else 0


if __name__ == "__main__":
    sys.exit(main())
