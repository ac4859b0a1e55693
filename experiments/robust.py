"""What robust plans, ranges and plausibility cost, in time and in price, and whether the plans hold.

    python -m experiments.robust --data-dir DIR --lender-dir LENDER       # everything
    python -m experiments.robust --data-dir DIR --only xgboost --rows 5 --no-peers
    python -m experiments.robust --data-dir DIR --cases overshoot=1

A full run writes experiments/tables/robust.md. Any other only prints it, unless --out is given. It exits
with 1 if a plan is turned down at a landing, or if optima disagree.

LENDER holds the folders loans/ and heloc/, which do not ship with the package. Each has a problem.toml with
its model and training table, and a rejected.csv with an `id` column.
"""

import argparse
import sys
from pathlib import Path

from experiments.benchmark import PEERS, SHARED
from experiments.environments import environment
from experiments.pages import duration, figure, write_page
from experiments.records import Run, disagreements
from experiments.robust_contest import Measured, geometric_mean, measure
from experiments.robust_page import page
from experiments.robust_peers import WITH_REGIONS, against_oceanpy, against_treecf
from experiments.robust_workloads import ENTRIES, LENDERS, PLAIN, ROWS, load
from experiments.workloads import CHECKOUT

_CASES = list(dict.fromkeys(case for entry in ENTRIES.values() for case in entry.targets))
_SECONDS = 15.0


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("--data-dir", type=Path, required=True, help="the folder that holds credit.csv.gz")
    add(
        "--lender-dir",
        type=Path,
        help="the folder that holds loans/ and heloc/; without it they are left out",
    )
    add("--only", nargs="+", choices=ENTRIES, help="these workloads")
    add("--cases", nargs="+", choices=_CASES, default=_CASES, metavar="CASE", help=" ".join(_CASES))
    add("--rows", type=int, choices=range(1, 101), default=ROWS, metavar="N")
    add("--time-limit", type=float, default=_SECONDS, help="seconds for each row")
    add("--no-peers", action="store_true", help="leave out oceanpy and treecf")
    add("--peer-python", help="Python 3.12 or newer, if none is on the PATH")
    add("--out", type=Path, help="where to write, in place of the checkout")
    given = parser.parse_args()
    if not given.lender_dir and set(given.only or ()) & set(LENDERS):
        parser.error("loans and heloc need --lender-dir.")
    given.only = given.only or [name for name in ENTRIES if given.lender_dir or name not in LENDERS]
    has_all = set(given.only) == set(ENTRIES) and set(given.cases) == set(_CASES) and not given.no_peers
    if has_all and given.rows >= ROWS and given.time_limit == _SECONDS:
        given.out = given.out or CHECKOUT
    return given


def main() -> int:
    given = arguments()
    wanted = {name: [case for case in ENTRIES[name].targets if case in given.cases] for name in given.only}
    settings = {
        name: load(name, given.data_dir, given.lender_dir, given.rows) for name in wanted if wanted[name]
    }
    peers = None if given.no_peers else environment("peers", PEERS + SHARED, 12, given.peer_python)
    run = Run.now("robust", given.time_limit, [pin for pin in PEERS if peers and "dice" not in pin])
    measured, plausible, regions, faults = [], [], [], []
    for name, setting in settings.items():
        try:
            for each in measure(name, setting, wanted[name], run.limit):
                print(_progress(each), file=sys.stderr)
                measured.append(each)
                faults += each.faults
                if peers and each.case.name == PLAIN and name in WITH_REGIONS:
                    regions += against_treecf(each, setting, run.limit, peers)
                if peers and each.case.is_plausible and (pair := against_oceanpy(each, setting, run, peers)):
                    plausible.append(pair)
                    faults += disagreements(*pair)
        except SystemExit as failure:  # One workload that fails must not cost the others their run.
            print(f"{name}: FAILED. {failure}", file=sys.stderr)
            faults.append(f"{name} did not run to its end")
    parts = page(measured, plausible, regions, faults, run)
    if given.out:
        write_page(given.out, "robust", *parts)
    else:
        print("\n\n".join(part.strip() for part in parts if part))
    return 1 if faults else 0


def _progress(each: Measured) -> str:
    engines = ", ".join(sorted({row.engine for row in each.rows if row.engine}))
    return (
        f"{each.workload}, {each.case.name}: {duration(geometric_mean(row.seconds for row in each.rows))} on "
        f"{engines}, {figure(each.slowdown)} times plain, {sum(row.is_proved for row in each.rows)} of "
        f"{len(each.rows)} proved; ranges {figure(each.ranges_slowdown)} times plain"
    )


if __name__ == "__main__":
    sys.exit(main())
