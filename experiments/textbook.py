"""The tuned search on Z3 against the textbook loop, on German credit with a 100-tree forest of depth 6.

It writes experiments/tables/textbook.md, and exits with 1 if the costs disagree.
"""

import argparse
import sys
from pathlib import Path

from experiments.contest import enter
from experiments.pages import agreement, duration, provenance, ratio, table, verdict, write_page
from experiments.records import Record, Row, Run, pairs, speed_up
from experiments.workloads import CHECKOUT, forest, german

TARGET = 20

_METHOD = """
## Method

German credit, with the graph and the roles of Karimi, Schölkopf and Valera (2021). The forest has 100 trees
of depth 6 and balanced class weights, and the rows are the first {rows} held-out ones that it rejects. Both
sides run on Z3, close the gap in `l1` cost to 0.0001, and have their own process, one core and {limit:g} s
for each row. A row that runs out of time counts at that limit. Times are geometric means, without set-up.

The tuned search is `solve_many(rows, engine="smt")`, replay included. The textbook loop
(`experiments/contenders/textbook_loop.py`) bisects the cost and gives the whole model to a new solver at
each threshold. It builds the forest's formula only once, and drops its upper end to the cost of each plan
it finds.
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10)
    parser.add_argument("--time-limit", type=float, default=20.0, help="seconds for each row")
    parser.add_argument("--out", type=Path, default=CHECKOUT, help="where to write, in place of the checkout")
    given = parser.parse_args()
    if given.rows < 1:
        parser.error("--rows must be at least 1")
    workload, run = german(forest(6), given.rows), Run.now("textbook", given.time_limit)
    tuned, textbook = (enter("german-forest", workload, name, run) for name in ("smt", "textbook"))
    for record in (tuned, textbook):
        record.save(given.out / "build" / "experiments" / "textbook")
    faster = speed_up(tuned, textbook)
    agreed, in_words = verdict([(tuned, textbook)])
    summary = [duration(textbook.seconds), duration(tuned.seconds), ratio(tuned, textbook), TARGET]
    met = "yes" if faster >= TARGET and tuned.proofs == len(tuned.rows) else "**no**"
    write_page(
        given.out,
        "textbook",
        "# The tuned search against the textbook loop",
        table(
            ("textbook loop", "tuned search", "times faster", "target", "met", "same optimum"),
            [[*summary, met, agreement(tuned, textbook)]],
        ),
        in_words,
        table(
            ("row", "textbook time", "textbook cost", "tuned time", "tuned cost"),
            ([a.label, *_cells(textbook, b), *_cells(tuned, a)] for a, b in pairs(tuned, textbook)),
        ),
        _METHOD.format(rows=len(tuned.rows), limit=run.limit),
        "## Conditions",
        provenance([tuned, textbook]),
    )
    return 0 if agreed else 1


def _cells(record: Record, row: Row) -> tuple[str, str]:
    if row.cost is None:
        cost = "no plan exists" if row.proved else "no plan found"
    else:
        cost = f"{row.cost:.5f}" if row.proved else f"{row.lower_bound:.5f} to {row.cost:.5f}"
        cost += "" if row.valid else " (invalid)"
    return duration(record.charged(row)), cost


if __name__ == "__main__":
    sys.exit(main())
