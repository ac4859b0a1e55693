"""The page of the benchmark of robust plans."""

import statistics
from collections.abc import Sequence

from experiments import landings
from experiments.pages import agreement, conditions, duration, figure, ratio, table
from experiments.records import Record, Run
from experiments.robust_contest import Measured, Solved, geometric_mean
from experiments.robust_peers import PLAUSIBLE_ROWS, REGION_ROWS, Regions
from experiments.robust_workloads import ENTRIES, PLAIN, RANGES_TARGET

_METHOD = """
## Method

- **Workloads** are in `experiments/robust_workloads.py`, and the rows are the first held-out ones that the
  model rejects. The forests, the SCMs and the network are those of the [plain benchmark](benchmark.md). For
  XGBoost and LightGBM, the four sums of money are real, so that a radius moves them, and the rest are
  integers. `loans` and `heloc` are problem files, each with a monotone booster of 500 trees. `loans` has
  steps, rules, `max_actions` and a nonlinear SCM. An isolation forest has as many trees as its model, and
  `contamination=0.1`.
- **Drift:** each actionable number of the table drifts by a twentieth of its standard deviation in the
  training rows, rounded down to a whole number.
{drifts}
- **Time** is the geometric mean of a row's wall time, and **times plain** is that of its ratio to the plain
  query's. A workload's cases run one after another in one process, pinned to one core, with {limit:g} s for
  each row and again for its ranges. A case gets all rows in one call of `solve_many`, replay included, after
  a warm-up on three other rows.
- **Proved** rows are optimal or infeasible. A target is **met** if the ratio is within it, every row is
  proved, and no plan is broken.
- **Landings** are drawn by `experiments/landings.py`, which follows the equations by itself. A plan gets
  {count:,}: the intended one, every corner (or {corners} at random, if there are more), and uniform draws. It
  is **broken** if the model's own `predict` turns one down, or under plausibility, if it ends on an outlier.
  Sampling can miss a narrow gap, so the count of broken plain plans is a lower limit.
"""


def page(
    measured: Sequence[Measured],
    plausible: Sequence[tuple[Record, Record]],
    regions: Sequence[Regions],
    faults: Sequence[str],
    run: Run,
) -> list[str]:
    cases = [each for each in measured if each.case.name != PLAIN]
    drifts = [
        f"  - {_title(each.workload)}: "
        + ", ".join(f"{name} {size:,}" for name, size in robust.drift.items())
        for each in cases
        if (robust := each.case.robust) and robust.drift
    ]
    return [
        "# Robust plans, ranges and plausibility",
        _times(cases),
        "**Faults:**\n\n" + "\n".join(f"- {fault}" for fault in faults) if faults else "",
        "## Price\n\nCosts are means, over the rows that have a plan in both queries.",
        _prices(cases),
        "## Ranges\n\nThe time is that of `result.ranges` alone, against the plain query for the same row.",
        _ranges(measured),
        *(_beside_oceanpy(plausible, run) if plausible else ()),
        *(_beside_treecf(regions, run) if regions else ()),
        _METHOD.format(
            drifts="\n".join(drifts), limit=run.limit, count=landings.COUNT, corners=landings.COUNT // 2
        ),
        "## Conditions",
        conditions(run),
    ]


def _title(workload: str) -> str:
    return ENTRIES[workload].title


def _names(each: Measured) -> tuple[str, str]:
    return _title(each.workload), each.case.name.replace(",", ", ")


def _target(most: int | None, slowdown: float, is_sound: bool) -> tuple[object, str]:
    return ("", "") if most is None else (most, "yes" if is_sound and slowdown <= most else "**no**")


def _times(cases: Sequence[Measured]) -> str:
    rows = []
    for each in cases:
        proofs = sum(row.is_proved for row in each.rows)
        is_sound = all(row.is_proved for row in (*each.rows, *each.plain)) and not each.broken
        rows.append(
            (
                *_names(each),
                duration(geometric_mean(row.seconds for row in each.plain)),
                duration(geometric_mean(row.seconds for row in each.rows)),
                duration(max(row.seconds for row in each.rows)),
                figure(each.slowdown),
                *_target(ENTRIES[each.workload].targets[each.case.name], each.slowdown, is_sound),
                f"{sum(row.is_proved for row in each.plain)} of {len(each.plain)}",
                f"{proofs} of {len(each.rows)}",
                f"{len(each.broken)} of {len(each.planned)}",
            )
        )
    header = "workload|case|plain time|time|slowest|times plain|at most|met|plain proved|proved|broken"
    return table(header.split("|"), rows)


def _prices(cases: Sequence[Measured]) -> str:
    rows = []
    for each in cases:
        costs = [(a.cost, b.cost) for a, b in zip(each.plain, each.rows, strict=True) if a.cost and b.cost]
        prices = ["", "", ""]
        if costs:
            means = (f"{statistics.mean(side):.4f}" for side in zip(*costs, strict=True))
            prices = [*means, figure(statistics.median(robust / plain for plain, robust in costs))]
        lost = sum(
            a.cost is not None and b.status == "infeasible"
            for a, b in zip(each.plain, each.rows, strict=True)
        )
        broken = f"{len(each.plain_broken)} of {sum(bool(row.actions) for row in each.plain)}"
        rows.append((*_names(each), broken, *prices, lost))
    header = "workload|case|plain plans broken|plain cost|cost|median ratio|rows that lose all recourse"
    return table(header.split("|"), rows)


def _ranges(measured: Sequence[Measured]) -> str:
    rows = []
    for each in filter(lambda each: each.planned, measured):
        plans = [each.rows[at] for at in each.planned]
        widest = sum(plan.are_widest for plan in plans)
        rows.append(
            (
                *_names(each),
                _time_of_ranges(plans),
                figure(each.ranges_slowdown),
                *_target(
                    RANGES_TARGET, each.ranges_slowdown, widest == len(plans) and not each.ranges_broken
                ),
                f"{widest} of {len(plans)}",
                f"{len(each.ranges_broken)} of {len(plans)}",
            )
        )
    return table(("workload", "plan", "time", "times plain", "at most", "met", "widest", "broken"), rows)


def _time_of_ranges(plans: Sequence[Solved]) -> str:
    return duration(geometric_mean(plan.ranges_seconds for plan in plans))


def _beside_oceanpy(contests: Sequence[tuple[Record, Record]], run: Run) -> list[str]:
    rows = [
        (
            _title(ours.workload),
            *(duration(side.seconds) for side in (theirs, ours)),
            ratio(ours, theirs),
            *(f"{side.proofs} of {len(side.rows)}" for side in (theirs, ours)),
            *(f"{sum(row.valid for row in side.rows)} of {len(side.rows)}" for side in (theirs, ours)),
            agreement(ours, theirs),
        )
        for ours, theirs in contests
    ]
    header = "workload|its time|our time|times faster|it proved|we proved|its valid|our valid|same optimum"
    return [
        "## Plausibility beside oceanpy",
        f"Both get the same isolation forest and threshold, on the first {PLAUSIBLE_ROWS} rows whose plain "
        "plan ends on an outlier. oceanpy runs CP-SAT with one worker. A row that runs out of its "
        f"{run.limit:g} s counts at that limit. A plan is valid if the `predict` of both forests gives 1.",
        table(header.split("|"), rows),
    ]


def _beside_treecf(regions: Sequence[Regions], run: Run) -> list[str]:
    rows = []
    for each in regions:
        count, given = len(each.ours), sum(bool(plan.actions) for plan in each.theirs)
        widths = [
            (theirs.ranges[name][1] - theirs.ranges[name][0]) / (high - low)
            for ours, theirs in zip(each.ours, each.theirs, strict=True)
            for name, (low, high) in ours.ranges.items()
            if theirs.actions and low < high
        ]
        rows.append(
            (
                _title(each.workload),
                each.mode,
                *map(_time_of_ranges, (each.theirs, each.ours)),
                *(f"{sum(plan.are_widest for plan in side)} of {count}" for side in (each.theirs, each.ours)),
                figure(statistics.median(widths)) if widths else "",
                f"{len(each.broken)} of {given}",
            )
        )
    header = "workload|its mode|its time|our time|its widest|our widest|its width over ours|its broken"
    return [
        "## Ranges beside treecf's regions",
        f"Both widen our first {REGION_ROWS} plain plans, in the features that each acts on, with "
        f"{run.limit:g} s for a plan. treecf's `fast` mode does not try to prove its ends the widest. Width "
        "is the median over the actions; a plan has many widest boxes, so neither side need hold the other.",
        table(header.split("|"), rows),
    ]
