"""What conflicts and loosenings cost on a lender's loans. It writes experiments/tables/reasons.md.

    python -m experiments.reasons --lender-dir LENDER

LENDER holds the folder loans/, which does not ship with the package: problem.toml with its model and training
table, applicants.csv and rejected.csv. It exits with 1 if someone whom policy declines is told that they are
accepted, or if a conflict for a plain query is not minimal.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd
import tomlkit

import mace_causal as mc
from experiments.pages import conditions, duration, figure, table, write_page
from experiments.records import Run, timed
from experiments.workloads import CHECKOUT

KNOCK_OUTS = ("debt_to_income <= 35", "inquiries_last_12m <= 6", "loan_to_income <= 0.45")
CONFLICT_TARGET, COMMAND_TARGET = 100, 3
_RUNS = 3
_COLUMNS = (
    "query",
    "median solve",
    "minimal conflicts",
    "their sizes",
    "conflict: median, slowest",
    "loosening: median, slowest",
)

_METHOD = f"""
## Method

The model is LightGBM with 500 trees, under an SCM with ratios, four rules and `max_actions = 4`. Its three
knock-outs are stated as `policy`: {", ".join(f"`{text}`" for text in KNOCK_OUTS)}. Who fails one is
worked out by pandas, from the table of all applicants.

Every rejected row is solved with the default options, after a warm-up that loads the compiled code. Each
infeasible row's `conflict` and `loosening` are then timed once; a loosening includes a solve of its own. The
command `solve --out` runs in a new process with one worker, with and without `--no-reasons` in turn, and the
table has the median of {_RUNS} runs of each. Its times include starting up and reading the model.
"""


@dataclass(frozen=True)
class Reasons:
    """Of one infeasible row."""

    row: str
    size: int
    is_minimal: bool
    seconds: float
    loosening_seconds: float


def with_policy(lender: Path, scratch: Path) -> Path:
    """A copy of the loans, in which the knock-outs are policy instead of rules."""
    path = Path(shutil.copytree(lender / "loans", scratch / "loans")) / "problem.toml"
    stated: dict[str, Any] = tomlkit.loads(path.read_text()).unwrap()
    stated["rules"] = [rule for rule in stated["rules"] if rule.removeprefix("new.") not in KNOCK_OUTS]
    path.write_text(tomlkit.dumps({**stated, "policy": list(KNOCK_OUTS)}))
    return path


def measure(problem: mc.Problem, rows: pd.DataFrame, **options: Any) -> tuple[float, list[Reasons]]:
    """The median time of a solve, and the reasons of each infeasible row."""
    results = (problem.solve(row, **options) for _, row in rows.iterrows())
    assert next(result for result in results if result.status == "infeasible").conflict is not None
    times, reasons = [], []
    for name, row in rows.iterrows():
        result, seconds = timed(problem.solve, row, **options)
        times.append(seconds)
        if result.status == "infeasible":
            conflict, seconds = timed(getattr, result, "conflict")
            loosening = timed(problem.loosening, row, **options)[1]
            reasons.append(Reasons(str(name), len(conflict), conflict.is_minimal, seconds, loosening))
    return median(times), reasons


def command_seconds(path: Path) -> tuple[float, float]:
    """Without reasons, and with them."""

    def run(number: int, *flags: str) -> float:
        files = [path, path.with_name("rejected.csv"), "--out", path.with_name(f"{number}{len(flags)}.jsonl")]
        command = [sys.executable, "-m", "mace_causal", "solve", *map(str, files), "--jobs", "1", *flags]
        return float(timed(subprocess.run, command, check=True, capture_output=True)[1])

    without, with_them = zip(*((run(n, "--no-reasons"), run(n)) for n in range(_RUNS)), strict=True)
    return median(without), median(with_them)


def summary(query: str, solve: float, reasons: list[Reasons]) -> list[str]:
    def spread(times: list[float]) -> str:
        return f"{duration(median(times))}, {duration(max(times))}"

    return [
        query,
        duration(solve),
        f"{sum(each.is_minimal for each in reasons)} of {len(reasons)}",
        f"{min(each.size for each in reasons)} to {max(each.size for each in reasons)}",
        spread([each.seconds for each in reasons]),
        spread([each.loosening_seconds for each in reasons]),
    ]


def against(ratio: float, target: int) -> list[str]:
    return [f"{figure(ratio)} times", f"{target} times", "yes" if ratio <= target else "**no**"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--lender-dir", type=Path, required=True, help="the folder that holds loans/")
    parser.add_argument("--out", type=Path, default=CHECKOUT, help="where to write, in place of the checkout")
    given, run = parser.parse_args(), Run.now("reasons")
    with tempfile.TemporaryDirectory() as scratch:
        path = with_policy(given.lender_dir, Path(scratch))
        problem = mc.load_problem(path)
        rejected, applicants = (
            pd.read_csv(path.with_name(name), index_col="id") for name in ("rejected.csv", "applicants.csv")
        )
        declined = applicants.query(" or ".join(f"not ({text})" for text in KNOCK_OUTS))
        misled = sum(result.status == "already_accepted" for result in problem.solve_many(declined))
        solve, reasons = measure(problem, rejected)
        lasting = measure(problem, rejected, robust=mc.Robust(overshoot=1))
        without, with_them = command_seconds(path)
    in_time = sum(each.seconds <= CONFLICT_TARGET * solve for each in reasons)
    slowest = max(each.seconds for each in reasons)
    write_page(
        given.out,
        "reasons",
        "# Reasons on a lender's loans",
        f"Of {len(applicants):,} applicants, {len(declined)} fail a knock-out, and {misled or 'none'} of "
        f"those came out as `already_accepted`. What follows is about {len(rejected)} rejected rows.",
        table(
            _COLUMNS,
            [summary("plain", solve, reasons), summary("`overshoot=1`", *lasting)],
        ),
        table(
            ("plain query", "ratio", "target", "met"),
            [
                [
                    "The slowest conflict, against the median solve",
                    *against(slowest / solve, CONFLICT_TARGET),
                ],
                [
                    f"`solve --out`: {duration(with_them)} with reasons, against {duration(without)} without",
                    *against(with_them / without, COMMAND_TARGET),
                ],
            ],
        ),
        f"{in_time} of {len(reasons)} conflicts came within {CONFLICT_TARGET} times the median solve.",
        _METHOD,
        "## Conditions",
        conditions(run),
    )
    return int(bool(misled) or not all(each.is_minimal for each in reasons))


if __name__ == "__main__":
    sys.exit(main())
