"""People get plans, and carry them out in the true world with their own noise."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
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
    found = []
    for row, result in zip(people.index, problem.solve_many(people, **options), strict=True):
        if result.cost is None:
            found.append(Trial(result.status, result.seconds, result.message))
            continue
        after = world.after(row, result.actions)
        inputs = pd.DataFrame([after])[people.columns]
        accepted, *refits = (bool(model.predict(inputs)[0]) for model in models)
        improved = bool(after[world.outcome.name]) if world.outcome else None
        share = sum(refits) / len(refits) if refits else None
        found.append(Trial(result.status, result.seconds, None, result.cost, accepted, improved, share))
    return found


def counts(found: Sequence[Trial]) -> list[int]:
    """People, those with a plan, and those whose plan is proved the cheapest."""
    proved = sum(trial.status in ("optimal", "already_accepted") for trial in found)
    return [len(found), len(planned(found)), proved]


def planned(found: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in found if trial.cost is not None]


def costs(found: Sequence[Trial]) -> list[float]:
    return [trial.cost for trial in found if trial.cost is not None]
