"""Run the cases of one workload in one process on one core, and referee the plans by sampled landings."""

import math
import statistics
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import mace_causal as mc
from experiments import landings
from experiments.contest import GRACE, cores, events_of
from experiments.robust_workloads import PLAIN, Case, Setting, case_of
from mace_causal.spec.world import World


@dataclass(frozen=True)
class Solved:
    """One row under one case."""

    seconds: float
    status: str
    message: str | None
    engine: str | None
    lower_bound: float
    cost: float | None
    actions: dict[str, dict[str, Any]]
    end: dict[str, Any] | None
    ranges_seconds: float
    ranges: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    are_widest: bool = False

    @property
    def is_proved(self) -> bool:
        return self.status in ("optimal", "infeasible")


@dataclass(frozen=True)
class Measured:
    """One workload under one case. Lists of numbers hold positions among its rows."""

    workload: str
    case: Case
    rows: list[Solved]
    plain: list[Solved]
    broken: list[int]
    """The plans that a landing breaks, or under plausibility, that end on an outlier."""
    plain_broken: list[int]
    """The same for the plain plans, put to this case."""
    ranges_broken: list[int]
    faults: list[str]

    @property
    def planned(self) -> list[int]:
        return [at for at, row in enumerate(self.rows) if row.actions]

    @property
    def slowdown(self) -> float:
        return geometric_mean(a.seconds / b.seconds for a, b in zip(self.rows, self.plain, strict=True))

    @property
    def ranges_slowdown(self) -> float:
        return geometric_mean(self.rows[at].ranges_seconds / self.plain[at].seconds for at in self.planned)


def geometric_mean(values: Iterable[float]) -> float:
    return statistics.geometric_mean(given) if (given := list(values)) else math.nan


def measure(name: str, setting: Setting, case_names: Sequence[str], limit: float) -> Iterator[Measured]:
    """The plain case, and then the others. Nothing is refereed until all are timed."""
    world = setting.world()
    cases = [case_of(case, world, setting.train) for case in (PLAIN, *case_names)]
    patience = 2 * (limit + GRACE) * len(setting.rows)
    _, *events = events_of(
        Path(sys.executable), ("ours_robust", (setting, cases, limit)), cores()[-1], patience
    )
    if len(events) < len(cases):
        raise SystemExit(f"mace-causal ran far past its time limit on {name}.")
    solved = [[Solved(**row) for row in event["rows"]] for event in events]
    referee, plain = Referee(setting, world), solved[0]
    for case, rows in zip(cases, solved, strict=True):
        broken, ranges_broken = referee.broken(rows, case), referee.broken(rows, case, within_ranges=True)
        found = [
            *((at, "the plan is turned down at a landing") for at in broken),
            *((at, "the plan is turned down within its ranges") for at in ranges_broken),
            *referee.other_faults(rows, plain),
        ]
        faults = [f"{name}, {case.name}, row {setting.rows.index[at]}: {words}" for at, words in found]
        yield Measured(name, case, rows, plain, broken, referee.broken(plain, case), ranges_broken, faults)


@dataclass(frozen=True)
class Referee:
    setting: Setting
    world: World

    def broken(self, rows: Sequence[Solved], case: Case, *, within_ranges: bool = False) -> list[int]:
        """The positions of the plans that the models' own `predict` turns down somewhere."""
        if not (planned := [at for at, row in enumerate(rows) if row.actions]):
            return []
        points = pd.concat([self._landings(at, rows[at], case, within_ranges) for at in planned])
        holds = self.setting.accepts(points).reshape(len(planned), -1).all(axis=1)
        if case.is_plausible and not within_ranges:
            holds &= self.setting.isolation.predict(points[:: landings.COUNT]) == 1
        return np.array(planned)[~holds].tolist()  # type: ignore[no-any-return]

    def other_faults(self, rows: Sequence[Solved], plain: Sequence[Solved]) -> Iterator[tuple[int, str]]:
        for at, row in enumerate(rows):
            if row.status in ("error", "already_accepted"):
                yield at, f"a rejected row came back as {row.status}. {row.message or ''}"
            if row.cost is not None and row.cost < plain[at].lower_bound:
                yield at, "the plan costs less than the plain query's lower bound"
            if row.end:
                intended = self._landings(at, row, Case(PLAIN), False).iloc[0]
                if names := [name for name in self.world.variables if _differ(intended[name], row.end[name])]:
                    yield at, f"the sampler has the plan end elsewhere in {', '.join(names)}"

    def _landings(self, at: int, row: Solved, case: Case, within_ranges: bool) -> pd.DataFrame:
        old, ranges = self.setting.rows.iloc[at].to_dict(), row.ranges if within_ranges else None
        return landings.sample(self.world, old, row.actions, case.robust or mc.Robust(), ranges)


def _differ(sampled: Any, shown: Any) -> bool:
    if shown is None:
        return not pd.isna(sampled)
    return bool(
        sampled != shown if isinstance(shown, str) else not math.isclose(sampled, shown, abs_tol=1e-9)
    )
