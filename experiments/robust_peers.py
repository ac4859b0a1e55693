"""The peers' nearest features: oceanpy's isolation forest, and treecf's regions."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from experiments.contest import GRACE, cores, enter, events_of, task_of
from experiments.records import Record, Row, Run
from experiments.robust_contest import Measured, Referee, Solved
from experiments.robust_workloads import Setting
from experiments.workloads import Workload

PLAUSIBLE_ROWS, REGION_ROWS = 4, 10
WITH_REGIONS = ("forest-5", "forest-8", "xgboost", "lightgbm")
_REGION_MODES = {"maximal": "treecf_regions", "fast": "treecf_fast_regions"}


@dataclass(frozen=True)
class Regions:
    """Our ranges and treecf's regions, around the same plain plans."""

    workload: str
    mode: str
    ours: list[Solved]
    theirs: list[Solved]
    """With no actions where it gave no region."""
    broken: list[int]


def against_oceanpy(ours: Measured, setting: Setting, run: Run, peers: Path) -> tuple[Record, Record] | None:
    """Our record and theirs, on the first rows whose plain plan ends on an outlier."""
    assert isinstance(setting.source, Workload)
    if not (chosen := ours.plain_broken[:PLAUSIBLE_ROWS]):
        return None
    rows = []
    for at in chosen:
        row, label = ours.rows[at], int(setting.rows.index[at])
        is_valid = bool(row.actions) and at not in ours.broken
        rows.append(Row(label, row.seconds, row.is_proved, row.lower_bound, row.cost, is_valid, row.engine))
    workload = replace(setting.source, rows=setting.rows.iloc[chosen], plausibility=setting.isolation)
    theirs = enter(ours.workload, workload, "oceanpy", run, peers=peers)
    return Record(ours.workload, "ours", run, 0.0, 0.0, rows), theirs


def against_treecf(plain: Measured, setting: Setting, limit: float, peers: Path) -> list[Regions]:
    assert isinstance(setting.source, Workload)
    chosen, referee, found = plain.planned[:REGION_ROWS], Referee(setting, setting.world()), []
    task = task_of(replace(setting.source, rows=setting.rows.iloc[chosen]), limit)
    ends = np.array([[(plain.rows[at].end or {})[name] for name in task.names] for at in chosen], dtype=float)
    for mode, module in _REGION_MODES.items():
        theirs = [replace(row, actions={}, ranges_seconds=limit, are_widest=False) for row in plain.rows]
        done = 0
        while done < len(chosen):
            left = replace(task, rows=task.rows[done:], ends=ends[done:])
            _, *events = events_of(peers, (module, (left,)), cores()[-1], limit + GRACE)
            for at, event in zip(chosen[done:], events, strict=False):
                theirs[at] = replace(
                    plain.rows[at],
                    actions=plain.rows[at].actions if event["region"] else {},
                    ranges=event["region"] or {},
                    ranges_seconds=event["seconds"],
                    are_widest=event["proved"],
                )
            done += len(events) + 1  # If it was stopped, that row is lost.
        broken = referee.broken(theirs, plain.case, within_ranges=True)
        pair = ([rows[at] for at in chosen] for rows in (plain.rows, theirs))
        found.append(Regions(plain.workload, mode, next(pair), next(pair), broken))
    return found
