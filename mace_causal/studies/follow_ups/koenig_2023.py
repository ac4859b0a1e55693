"""The experiments of König, Freiesleben and Grosse-Wentrup (2023), on improvement-focused causal recourse.

`koenig_2023.csv` holds the means of the authors' three runs of each setting. They were worked out from the
runs' own files, as mirrored at https://github.com/reprostudy/repro-icr, and not compared with the paper.
"""

from functools import lru_cache
from importlib.resources import files
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from mace_causal.datasets.known_world import KnownWorld
from mace_causal.datasets.koenig_2023 import WORLDS
from mace_causal.problem import Problem
from mace_causal.spec.confidence import Confidence, Over
from mace_causal.studies.follow_ups.running import FollowUp, Runs, Size
from mace_causal.studies.follow_ups.trials import Trial, counts, fitted, planned, trials
from mace_causal.studies.formatting import Cell, Table

_REFITS = 5
_METHODS: dict[str, tuple[str, Over]] = {
    "CR ind": ("mint", "individual"),
    "CR sub": ("mint", "subpopulation"),
    "ICR ind": ("icr", "individual"),
    "ICR sub": ("icr", "subpopulation"),
}
"""By the paper's name. Its CE is `mace`, which takes no confidence."""
_LINES = ("CE", *(f"{name} at {level}" for name in _METHODS for level in (0.75, 0.85, 0.9, 0.95)))

_NOTES = (
    "The people are fresh draws, so the figures can agree only statistically. Each plan is carried out under "
    "the true equations with the person's own noise, and only people with a plan count. The authors' figures "
    "are the means of their published runs, with those of CE pooled over the confidences. They search with a "
    "genetic algorithm, in steps of 0.1; we search exactly and without steps. Our costs can be far lower, "
    "and our plans keep no spare margin: they meet the confidence and little more, and one that ends on the "
    "model's boundary is often turned down by its refits."
)


def _classifier(name: str, seed: int, *, is_refit: bool) -> Any:
    if name.startswith("3var"):
        # The authors' refits have no penalty.
        return LogisticRegression(C=1e12 if is_refit else 1)
    return RandomForestClassifier(50, max_depth=30, class_weight="balanced_subsample", random_state=seed)


@lru_cache(maxsize=1)
def _prepared(name: str, seed: int) -> tuple[KnownWorld, Problem, list[Any], pd.DataFrame]:
    """Half of the rows train the model, and its refits on resamples. People are the other half's rejected."""
    half = 10_000 if name == "7var-covid" else 2_000
    world, random = WORLDS[name](2 * half, seed), np.random.default_rng([seed, 2])
    train, test = world.data[:half], world.data.iloc[half:, :-1]
    model = fitted(_classifier(name, seed, is_refit=False), train)
    refits = [
        fitted(_classifier(name, int(random.integers(2**32)), is_refit=True), train.iloc[rows])
        for rows in random.integers(half, size=(_REFITS, half))
    ]
    return world, world.problem(model, data=train), [model, *refits], test[model.predict(test) == 0]


def _run(name: str, line: str, seed: int, size: Size) -> list[Trial]:
    world, problem, models, rejected = _prepared(name, seed)
    theirs, _, level = line.partition(" at ")
    options: dict[str, Any] = {"method": "mace"}
    if level:
        method, over = _METHODS[theirs]
        options = {"method": method, "confidence": Confidence(float(level), over, seed=seed)}
    return trials(world, problem, models, rejected.head(size.people), time_limit=size.time_limit, **options)


def _tabulate(name: str, runs: Runs) -> Table:
    with files(__package__).joinpath("koenig_2023.csv").open("rb") as file:
        published = pd.read_csv(file).set_index(["world", "method", "confidence"]).sort_index()
    rows: list[list[Cell]] = []
    for line, seeds in runs.items():
        theirs, _, level = line.partition(" at ")
        everyone = [trial for found in seeds for trial in found]
        measures = [(t.improved, t.accepted, t.by_refits, t.cost) for t in planned(everyone)]
        ours: list[Cell] = [round(fmean(each), 2) for each in zip(*measures, strict=True)]
        ours = ours or [None] * 4
        same = published.loc[(name, theirs, slice(float(level), float(level)) if level else slice(None)), :]
        method = " ".join(_METHODS.get(theirs, ["mace"]))
        figures = [round(float(mean), 2) for mean in same.mean()]
        rows.append([method, float(level) if level else None, *counts(everyone), *ours, theirs, *figures])
    measured = ["improved", "accepted", "by refits", "cost"]
    columns = ["method", "confidence", "people", "plans", "proved", *measured, "authors' method"]
    return Table(name, f"König et al. 2023: {name}", [*columns, *(f"its {m}" for m in measured)], rows)


KOENIG_2023 = FollowUp("koenig-2023", tuple(WORLDS), _LINES, _run, _tabulate, _NOTES)
