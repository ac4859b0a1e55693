"""Whether plans work as often as their confidence says. It writes experiments/tables/calibration.md.

    python -m experiments.calibration

It exits with 1 if a share falls short of what its confidence claims, by more than sampling error.
"""

import argparse
import itertools
import math
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import mace_causal as mc
from experiments.pages import conditions, table, write_page
from experiments.records import Run
from experiments.workloads import CHECKOUT
from mace_causal.spec.sampling import propagate

WORLDS, LEVELS, SEEDS = ("3var-causal", "3var-noncausal"), (0.75, 0.9, 0.95), (0, 1, 2)
_PEOPLE, _TRAINING, _EPSILON, _STANDARD_ERRORS = 200, 2000, 0.01, 2.5
_FEATURES = ["x1", "x2", "x3"]
_METHOD = f"""
## Method

For each seed, a world is drawn, and a logistic regression is fitted on {_TRAINING:,} of its rows. The people
are the next that it rejects. Plans are made under the true SCM, with the outcome unobserved and an `epsilon`
of {_EPSILON}. A `mint` plan succeeds if the model then accepts, and an `icr` plan if the outcome is then 1.
Someone with no plan counts as a failure. A share is bold if it is more than {_STANDARD_ERRORS} standard
errors below its level.

*Own noise* runs each plan through the true equations with the noise that made that person's row. *A peer's
noise* keeps that only for what lies upstream of the actions, or beside them, and takes the rest from another
member of the population. That is what a confidence over the subpopulation speaks of. It claims nothing for
the people who were turned down, whose own noise is worse than their peers': that is partly why they were.

*Everyone* does not select on rejection. It adds the accepted people who came between the rejected ones, about
as many again, each with their own noise. Under `icr` they get a plan too. Under `mint` they need none and
count as successes, so there the column says little.
"""


@dataclass(frozen=True)
class Cell:
    world: str
    method: str
    over: str
    level: float
    seed: int


class Counts(NamedTuple):
    own_noise: int
    """Of the rejected, who succeed with their own noise."""
    peers_noise: int
    sampled: int
    """Plans that came from drawn scenarios."""
    of_everyone: int
    """Of the rejected and the accepted together, who succeed with their own noise."""
    everyone: int


def successes(cell: Cell, count: int) -> Counts:
    world = mc.datasets.world(cell.world, _TRAINING + 4 * count, seed=cell.seed)
    rows, graph = world.data[_FEATURES], world.scm.graph
    model = LogisticRegression().fit(rows[:_TRAINING], world.data["y"][:_TRAINING])
    rejected = rows[_TRAINING:][model.predict(rows[_TRAINING:]) == 0].head(count).index
    people = rows.loc[_TRAINING : rejected[-1]]
    confidence = mc.Confidence(cell.level, cell.over, seed=cell.seed)
    results = world.problem(model).solve_many(
        people, method=cell.method, confidence=confidence, epsilon=_EPSILON
    )
    peers, ends, was_rejected = np.random.default_rng(cell.seed).permutation(len(rows)), [], []
    for person, result, peer in zip(people.index, results, peers, strict=False):
        if result.probability:
            noise = world.noise.loc[[person, person]].reset_index(drop=True)
            below = sorted(set().union(*(nx.descendants(graph, name) for name in result.actions)))
            noise.loc[1, below] = world.noise.loc[peer, below]
            ends.append(propagate(world.scm, noise, result.actions))
            was_rejected.append(person in rejected)
    new = pd.concat(ends)
    succeeds = new["y"].to_numpy() if cell.method == "icr" else model.predict(new[_FEATURES])
    own, with_peers = succeeds[::2], succeeds[1::2]
    sampled = sum(bool(r.scenarios) for at, r in zip(people.index, results, strict=True) if at in rejected)
    return Counts(own[was_rejected].sum(), with_peers[was_rejected].sum(), sampled, own.sum(), len(people))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--people", type=int, default=_PEOPLE, help="for each seed")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--out", type=Path, default=CHECKOUT)
    given = parser.parse_args()
    run, total = Run.now("calibration"), given.people * len(SEEDS)
    queries = list(itertools.product(("individual", "subpopulation"), WORLDS, ("icr", "mint"), LEVELS))
    cells = [
        Cell(world, method, over, level, seed) for over, world, method, level in queries for seed in SEEDS
    ]
    with ProcessPoolExecutor(given.jobs) as pool:
        counts = np.array(list(pool.map(partial(successes, count=given.people), cells)))

    def is_short(count: int, level: float, total: int = total) -> bool:
        return count / total < level - _STANDARD_ERRORS * math.sqrt(level * (1 - level) / total)

    def share(count: int, level: float, total: int = total) -> str:
        return ("**{:.3f}**" if is_short(count, level, total) else "{:.3f}").format(count / total)

    lines, is_false = [], False
    for (over, world, method, level), by_seed in zip(
        queries, counts.reshape(len(queries), -1, len(Counts._fields)), strict=True
    ):
        own, peers, sampled, of_everyone, everyone = by_seed.sum(axis=0)
        is_false |= is_short(own if over == "individual" else peers, level)
        seeds = ", ".join(f"{count / given.people:.3f}" for count in by_seed[:, 0])
        with_peers = "" if over == "individual" else share(peers, level)
        lines.append(
            [
                over,
                world,
                f"`{method}`",
                level,
                sampled,
                share(own, level),
                seeds,
                with_peers,
                share(of_everyone, level, everyone),
            ]
        )
    columns = (
        "over",
        "world",
        "method",
        "level",
        "sampled",
        "own noise",
        "by seed",
        "a peer's noise",
        "everyone",
    )
    write_page(
        given.out,
        "calibration",
        "# How often plans with a confidence work",
        f"The share who succeed, of {given.people} rejected people for each of {len(SEEDS)} seeds.",
        table(columns, lines),
        _METHOD,
        "## Conditions",
        conditions(run),
    )
    return int(is_false)


if __name__ == "__main__":
    sys.exit(main())
