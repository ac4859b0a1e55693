"""Every engine against Z3, on seeded problems that are too large for brute force.

    python -m experiments.agreement --jobs 2

It draws problems until Z3 has settled 2,000 for each engine.
`--first-seed N --problems 1` repeats one problem.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

import mace_causal as mc
from experiments.agreement_trials import KINDS, Trial, draw
from experiments.pages import conditions, table, write_page
from experiments.records import Run
from experiments.workloads import CHECKOUT
from mace_causal.engines import FASTEST_FIRST

EPSILON = 1e-4
ROUNDING = 1e-12
REFERENCE = "smt"
ENGINES = [engine for engine in FASTEST_FIRST if engine != REFERENCE]
UNFINISHED = ("feasible", "unknown")
SETTLED = ("optimal", "infeasible")

_METHOD = """
## Method

The problems are those of `experiments/agreement_trials.py`: 5 to 10 features of every kind, on scales from
1e-4 to 1e7, with random equations, restrictions, rules and costs. Unless the kind of query says otherwise,
the model is a linear one, a tree, a forest, boosted trees or a small ReLU network. Each engine has
{limit:g} s for each problem.

An engine agrees if it has the status of `smt`, its cost is within epsilon of it, `predict` accepts its
plan, and its bound is above no engine's cost. Where one did not finish, only its plan and its bound are
compared. If one refuses the input, all must, in the same words. Z3 takes no query over drawn scenarios, so
the test suite compares the engine `scenarios` with brute force.
"""


@dataclass
class Comparison:
    kind: str
    ends: dict[str, str] = field(default_factory=dict)
    """What became of each engine."""
    disagreements: list[str] = field(default_factory=list)

    def is_settled_for(self, engine: str) -> bool:
        return self.ends[REFERENCE] in SETTLED and self.ends[engine] != "cannot express"


def faults(engine: str, results: dict[str, mc.Result], trial: Trial) -> list[str]:
    result, reference, found = results[engine], results.get(REFERENCE), []
    if result.status in UNFINISHED:
        pass  # It claims only a bound and perhaps a plan, which are checked below.
    elif reference and reference.status not in (result.status, *UNFINISHED):
        found.append(f"says {result.status}, and smt says {reference.status}")
    elif reference and reference.status == "optimal":
        assert result.cost is not None
        assert reference.cost is not None
        if abs(result.cost - reference.cost) > EPSILON + ROUNDING:
            found.append(f"costs {result.cost}, and smt costs {reference.cost}")
    for name, other in results.items():
        if other.cost is not None and result.lower_bound > other.cost + ROUNDING:
            found.append(f"proves {result.lower_bound}, but {name} has a plan that costs {other.cost}")
    # `icr` does not ask for acceptance.
    end = None if result.method == "icr" else result.counterfactual
    if end and trial.model.predict(pd.DataFrame([end]))[0] != 1:
        found.append("has a plan that predict rejects")
    return found


def compare(seed: int, time_limit: float) -> Comparison:
    trial, results, errors = draw(seed), {}, {}
    comparison = Comparison(trial.kind)
    for engine in FASTEST_FIRST:
        try:
            results[engine] = trial.problem.solve(
                trial.row, epsilon=EPSILON, time_limit=time_limit, engine=engine, **trial.options
            )
        except Exception as error:
            if isinstance(error, mc.RecourseError) and "cannot express" in str(error) and engine != REFERENCE:
                comparison.ends[engine] = "cannot express"
            else:
                errors[engine] = error
    is_bad_input = not results and len(set(map(repr, errors.values()))) == 1
    for engine, raised in errors.items():
        is_refusal = is_bad_input and isinstance(raised, mc.RecourseError)
        comparison.ends[engine] = "refused" if is_refusal else "FAILED"
        comparison.disagreements += [] if is_refusal else [f"seed {seed}: {engine} raises {raised!r}"]
    for engine, result in results.items():
        found = faults(engine, results, trial)
        comparison.ends[engine] = "FAILED" if found else result.status
        comparison.disagreements += [f"seed {seed}: {engine} {fault}" for fault in found]
    return comparison


def settled_for(engine: str, comparisons: Sequence[Comparison]) -> int:
    return sum(comparison.is_settled_for(engine) for comparison in comparisons)


def _by_kind(kind: str, comparisons: Sequence[Comparison]) -> list[object]:
    counts = [len(comparisons), *(settled_for(engine, comparisons) for engine in ENGINES)]
    return [kind, *(f"{count:,}" for count in counts), sum(bool(each.disagreements) for each in comparisons)]


def _by_engine(engine: str, comparisons: Sequence[Comparison]) -> list[object]:
    ends = Counter(comparison.ends[engine] for comparison in comparisons).most_common()
    return [f"`{engine}`", ", ".join(f"{count:,} {end}" for end, count in ends)]


def publish(comparisons: Sequence[Comparison], first_seed: int, run: Run, out: Path) -> None:
    failed = [comparison for comparison in comparisons if comparison.disagreements]
    kinds = [_by_kind(kind, [each for each in comparisons if each.kind == kind]) for kind in KINDS]
    header = [
        "kind of query",
        "problems",
        *(f"settled by Z3, for `{engine}`" for engine in ENGINES),
        "disagreements",
    ]
    write_page(
        out,
        "agreement",
        "# The engines against Z3",
        f"Of {len(comparisons):,} random problems from seed {first_seed}, {len(failed)} had a disagreement.",
        "\n".join(f"- {line}" for comparison in failed for line in comparison.disagreements),
        table(header, [*kinds, _by_kind("all", comparisons)]),
        table(("engine", "results"), (_by_engine(engine, comparisons) for engine in FASTEST_FIRST)),
        _METHOD.format(limit=run.limit),
        "## Conditions",
        conditions(run),
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--settled", type=int, default=2000, help="how many Z3 must settle for each engine")
    parser.add_argument("--problems", type=int, default=10_000, help="the most to draw")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--time-limit", type=float, default=3, help="seconds for each engine on each problem")
    parser.add_argument("--out", type=Path, default=CHECKOUT, help="where to write, in place of the checkout")
    given = parser.parse_args()
    run, comparisons = Run.now("agreement", given.time_limit), list[Comparison]()
    seeds = range(given.first_seed, given.first_seed + given.problems)
    jobs = (delayed(compare)(seed, given.time_limit) for seed in seeds)
    with closing(Parallel(given.jobs, return_as="generator")(jobs)) as compared:
        for comparison in compared:
            comparisons.append(comparison)
            for line in comparison.disagreements:
                print(line, flush=True)
            fewest = min(settled_for(engine, comparisons) for engine in ENGINES)
            if len(comparisons) % 50 == 0:
                print(f"{len(comparisons)} problems, {fewest} settled for each", file=sys.stderr, flush=True)
            if fewest >= given.settled:
                break
    publish(comparisons, given.first_seed, run, given.out)
    return int(any(comparison.disagreements for comparison in comparisons))


if __name__ == "__main__":
    sys.exit(main())
