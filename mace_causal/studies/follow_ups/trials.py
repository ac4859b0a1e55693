"""People get plans, and carry them out in the true world with their own noise."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from mace_causal.datasets.known_world import KnownWorld
from mace_causal.problem import Problem


@dataclass(frozen=True)
class Trial:
    status: str
    seconds: float
    message: str | None = None
    cost: float | None = None
    """None if there is no plan, and then so is all that follows."""
    accepted: bool | None = None
    improved: bool | None = None
    by_refits: float | None = None
    """The share of the refitted models that accept."""


def fitted(estimator: Any, rows: pd.DataFrame) -> Any:
    """On raw columns, with the label last."""
    # Sums split over threads round differently, and the same seed must give the same model.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return estimator.fit(rows.iloc[:, :-1], rows.iloc[:, -1])


def trials(
    world: KnownWorld,
    problem: Problem,
    models: Sequence[Any],
    people: pd.DataFrame,
    **options: Any,
) -> list[Trial]:
    """The first of `models` is the problem's, and the rest are its refits."""
    results = dict(zip(people.index, problem.solve_many(people, **options), strict=True))
    found = {row: Trial(r.status, r.seconds, r.message, r.cost) for row, r in results.items()}
    after = {row: world.after(row, r.actions) for row, r in results.items() if r.cost is not None}
    inputs = pd.DataFrame(after.values(), columns=people.columns)
    verdicts = [model.predict(inputs) == 1 for model in models] if after else []
    for row, (accepted, *refits) in zip(after, zip(*verdicts, strict=True), strict=True):
        improved = bool(after[row][world.outcome.name]) if world.outcome else None
        share = fmean(refits) if refits else None
        found[row] = replace(found[row], accepted=bool(accepted), improved=improved, by_refits=share)
    return list(found.values())


def counts(found: Sequence[Trial]) -> list[int]:
    """People, those with a plan, and those whose plan is proved the cheapest."""
    proved = sum(trial.status in ("optimal", "already_accepted") for trial in found)
    return [len(found), len(planned(found)), proved]


def planned(found: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in found if trial.cost is not None]


def costs(found: Sequence[Trial]) -> list[float]:
    return [trial.cost for trial in found if trial.cost is not None]
