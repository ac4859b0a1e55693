"""mace-causal against its peers and baselines, on the same models and rows.

    python -m experiments.benchmark --data-dir DIR                    # everything; about 35 minutes
    python -m experiments.benchmark --data-dir DIR --contenders ours  # our side again; the rest is kept
    python -m experiments.benchmark --data-dir DIR --only xgboost
    python -m experiments.benchmark --data-dir DIR --resume           # whatever has no record yet

It writes experiments/tables/benchmark.md and docs/images/benchmark.png, and exits with 1 if optima disagree.
"""

import argparse
import queue
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import lightgbm
import numpy as np
import sklearn
import xgboost

from experiments.benchmark_page import CONTESTS, ROWS, ROWS_IF_SLOW, publish
from experiments.contest import CONTENDERS, cores, enter
from experiments.environments import environment
from experiments.pages import duration
from experiments.records import Run, read_records
from experiments.workloads import CHECKOUT, load

PEERS = ("treecf==0.3.2", "dtai-veritas==0.3.1", "oceanpy==2.0.7", "ortools==9.14.6206", "dice-ml==0.12")
# Models reach the peers as pickles, which only the same versions are sure to read.
SHARED = (
    f"scikit-learn=={sklearn.__version__}",
    f"xgboost=={xgboost.__version__}",
    f"lightgbm=={lightgbm.__version__}",
    f"numpy=={np.__version__}",
)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    names = ["ours", *dict.fromkeys(name for contest in CONTESTS.values() for name in contest.targets)]
    add = parser.add_argument
    add("--data-dir", type=Path, required=True, help="the folder that holds credit.csv.gz")
    add("--only", nargs="+", choices=CONTESTS, default=list(CONTESTS), help="these workloads")
    add("--contenders", nargs="+", choices=names, default=names)
    add("--resume", action="store_true", help="skip what has a record; if all has, only rebuild the table")
    add("--rows", type=int, choices=range(1, ROWS + 1), default=ROWS, metavar="N")
    add("--time-limit", type=float, default=15.0, help="seconds for each row")
    add(
        "--jobs",
        type=int,
        choices=range(1, len(cores()) + 1),
        default=1,
        help="baselines at once, a core each",
    )
    add("--peer-python", help="Python 3.12 or newer, if none is on the PATH")
    add("--out", type=Path, default=CHECKOUT, help="where to write, in place of the checkout")
    return parser.parse_args()


def main() -> int:
    given = arguments()
    folder = given.out / "build" / "experiments" / "records"
    done = read_records(folder) if given.resume else {}
    entries = [
        (name, contender)
        for name in given.only
        for contender in ("ours", *CONTESTS[name].targets)
        if contender in given.contenders and (name, contender) not in done
    ]
    workloads = {name: load(name, given.data_dir, given.rows) for name in dict(entries)}
    needs_peers = any(CONTENDERS[contender].is_peer for _, contender in entries)
    peers = environment("peers", PEERS + SHARED, 12, given.peer_python) if needs_peers else None
    run = Run.now("benchmark", given.time_limit, PEERS if needs_peers else ())
    free: queue.LifoQueue[int] = queue.LifoQueue()
    for core in cores():
        free.put(core)

    def measure(entry: tuple[str, str]) -> bool:
        """A contender that fails must not cost the others their run."""
        (name, contender), core = entry, free.get()
        workload = workloads[name]
        if CONTENDERS[contender].is_slow:
            workload = replace(workload, rows=workload.rows.head(ROWS_IF_SLOW))
        try:
            record = enter(name, workload, contender, run, peers=peers, core=core)
        except SystemExit as failure:
            (folder / f"{name}.{contender}.json").unlink(missing_ok=True)
            print(f"{name}, {contender}: FAILED. {failure}", file=sys.stderr)
            return False
        finally:
            free.put(core)
        record.save(folder)
        proofs = f"{record.proofs} of {len(record.rows)} proved"
        print(f"{name}, {contender}: {duration(record.seconds)}, {proofs}", file=sys.stderr)
        return True

    ours = [entry for entry in entries if entry[1] == "ours"]
    for version in {"ours", "released"}.intersection(contender for _, contender in entries):
        # This compiles the search, so that no record's set-up holds that.
        enter("german-tree", load("german-tree", given.data_dir, 0), version, run)
    finished = list(map(measure, ours))
    baselines = [entry for entry in entries if entry not in ours]
    if given.jobs == 1:
        finished += map(measure, baselines)
    else:
        with ThreadPoolExecutor(given.jobs) as pool:
            finished += pool.map(measure, baselines)
    return 0 if publish(read_records(folder), given.out) and all(finished) else 1


if __name__ == "__main__":
    sys.exit(main())
