"""How many rows of a 3 x 100 ReLU network are proved, at the time limit at which release 0.1.0 proves half.

python -m experiments.networks --data-dir DIR
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from experiments.contest import CONTENDERS, enter
from experiments.environments import RELEASE
from experiments.pages import conditions, duration, figure, table, verdict, write_page
from experiments.records import Record, Run
from experiments.workloads import CHECKOUT, ROWS, load

WORKLOAD, TARGET = "network-100", 18
_AMPLE = 15.0
_SEARCH_SHARE = 0.9
"""A search stops at this share of its time limit."""

_METHOD = f"""
## Method

The network has three layers of 100 ReLUs over the 14 standardised features of the credit table, all real and
free. The rows are the first {ROWS} held-out ones that it rejects, and the cost is `l1`. Each version has
its own process on one core, and gets all rows in one call of `solve_many`.

The release first gets {_AMPLE:g} s a row. The shorter limit is set between the times of its 10th and 11th
proofs. A time is the geometric mean over the rows, and a row that is not proved counts at the limit.
"""


def limit_for_half(record: Record) -> float:
    seconds = sorted(map(record.charged, record.rows))
    return round((seconds[ROWS // 2 - 1] + seconds[ROWS // 2]) / 2 / _SEARCH_SHARE, 2)


def _line(record: Record) -> list[object]:
    return [
        CONTENDERS[record.contender].title,
        duration(record.run.limit),
        f"{record.proofs} of {len(record.rows)}",
        duration(record.seconds),
        duration(max(map(record.charged, record.rows))),
        f"{figure(record.megabytes)} MB",
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data-dir", type=Path, required=True, help="the folder that holds credit.csv.gz")
    parser.add_argument("--out", type=Path, default=CHECKOUT, help="where to write, in place of the checkout")
    given = parser.parse_args()
    workload, run = load(WORKLOAD, given.data_dir), Run.now("networks", _AMPLE)
    unhurried = enter(WORKLOAD, workload, "released", run)
    hurry = replace(run, limit=limit_for_half(unhurried))
    released, ours = (enter(WORKLOAD, workload, version, hurry) for version in ("released", "ours"))
    agreed, in_words = verdict([(ours, unhurried), (ours, released)])
    outcome = "met" if ours.proofs >= TARGET else "**missed**"
    header = ("version", "time limit", "proved", "time", "slowest row", "memory")
    write_page(
        given.out,
        "networks",
        "# Proofs on a large network",
        table(header, map(_line, (unhurried, released, ours))),
        f"The target is {TARGET} proofs at the limit at which {RELEASE} has 10. It is {outcome}. {in_words}",
        _METHOD,
        "## Conditions",
        conditions(run),
    )
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
