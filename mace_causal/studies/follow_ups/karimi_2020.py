"""Tables 1 and 2 of Karimi, von Kügelgen, Schölkopf and Valera (2020), on imperfect causal knowledge."""

from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean, pstdev
from typing import Any

import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from mace_causal.datasets.karimi_2020 import WORLDS, scaled_by
from mace_causal.datasets.known_world import KnownWorld
from mace_causal.spec.confidence import Confidence, Over
from mace_causal.spec.scm import SCM
from mace_causal.studies.follow_ups.running import FollowUp, Runs, Size
from mace_causal.studies.follow_ups.trials import Trial, costs, counts, fitted, trials
from mace_causal.studies.formatting import Cell, Table
from mace_causal.studies.paper_problems import balanced_split
from mace_causal.studies.scores import percentage

_DRAWN, _TRAINING, _MOST_PROBABLE, _LEVEL = 10_000, 250, 0.4, 0.95

_TABLES = {
    "linear": ("linear", "logistic"),
    "nonlinear-additive": ("nonlinear-additive", "logistic"),
    "non-additive": ("non-additive", "logistic"),
    "loan-logistic": ("loan", "logistic"),
    "loan-network": ("loan", "network"),
    "loan-forest": ("loan", "forest"),
}
_LINES: dict[str, tuple[str, Over | None]] = {
    "M*": ("true", None),
    "M-LIN": ("linear", None),
    "M-GP": ("gp", "individual"),
    "CATE*": ("true", "subpopulation"),
    "CATE-GP": ("gp", "subpopulation"),
}
"""By the paper's name: the SCM that we plan under, and what our confidence is over."""

# From Tables 4.1 and 4.2 of Karimi's thesis, which reprints the paper. In the order of `_LINES`: the share
# that is valid, and the cost's mean and standard deviation, all in %.
_PUBLISHED = {
    "linear":
        [(100, 10.9, 7.9), (100, 11.0, 7.0), (100, 12.2, 8.3), (90, 11.9, 9.2), (93, 12.2, 8.4)],
    "nonlinear-additive":
        [(100, 20.1, 12.3), (54, 20.6, 11.0), (100, 21.9, 12.9), (97, 26.3, 21.4), (94, 25.0, 14.8)],
    "non-additive":
        [(100, 13.2, 11.0), (98, 14.0, 13.5), (95, 13.4, 12.8), (100, 13.5, 13.0), (94, 13.2, 13.1)],
    "loan-logistic":
        [(100, 15.8, 7.6), (19, 15.4, 7.4), (100, 18.0, 7.7), (93, 22.0, 9.4), (93, 21.7, 9.2)],
    "loan-network":
        [(100, 11.0, 7.0), (80, 11.0, 6.9), (100, 11.7, 7.3), (95, 12.0, 7.7), (93, 12.0, 7.4)],
    "loan-forest":
        [(100, 15.2, 7.5), (94, 15.6, 7.6), (100, 16.3, 7.4), (98, 17.0, 7.3), (100, 17.1, 7.4)],
}  # fmt: skip

_NOTES = (
    "The people are fresh draws, so the figures can agree only statistically. A plan is valid if the person "
    "is accepted after it, under the true equations with their own noise; having no plan counts as invalid. "
    "The authors ask that the mean predicted probability, less 2 or 2.5 standard deviations, exceed 0.5; we "
    "ask for acceptance with probability 0.95. Our Gaussian process has a spline kernel where theirs has an "
    "RBF, and our linear fit has no penalty. Their search follows gradients or a grid, while ours is exact, "
    "so that with no confidence a plan ends on the boundary and any error in a fit can tip it."
)


@lru_cache(maxsize=1)
def _prepared(table: str, seed: int) -> tuple[KnownWorld, pd.DataFrame, Any]:
    """Only the first training rows fit the classifier and the equations, and give the ranges."""
    name, family = _TABLES[table]
    world = WORLDS[name](_DRAWN, seed)
    train = balanced_split(world.data, "approved", seed)[0].head(_TRAINING)
    estimator = {
        "logistic": LogisticRegression(),
        "network": MLPClassifier((10, 10), random_state=seed),
        "forest": RandomForestClassifier(random_state=seed),
    }[family]
    return world, train, fitted(estimator, train)


def _run(table: str, line: str, seed: int, size: Size) -> list[Trial]:
    (world, train, model), (mechanism, over) = _prepared(table, seed), _LINES[line]
    rows = train.drop(columns="approved")
    people = rows[model.predict_proba(rows)[:, 1] <= _MOST_PROBABLE].head(size.people)
    scm = world.scm if mechanism == "true" else SCM.fit(rows, world.scm.graph, mechanism)
    problem = world.problem(model, data=rows, features=scaled_by(world.features, rows), scm=scm)
    confidence = Confidence(_LEVEL, over, seed=seed) if over else None
    return trials(world, problem, [model], people, confidence=confidence, time_limit=size.time_limit)


def _tabulate(table: str, runs: Runs) -> Table:
    optima = [trial for found in runs["M*"] for trial in found]
    rows: list[list[Cell]] = []
    for (line, (mechanism, over)), (valid, mean, spread) in zip(
        _LINES.items(), _PUBLISHED[table], strict=True
    ):
        everyone = [trial for found in runs[line] for trial in found]
        by_seed = [share for found in runs[line] if (share := _valid(found)) is not None]
        spent = [100 * cost for cost in costs(everyone)]
        pairs = [(a.cost, b.cost) for a, b in zip(everyone, optima, strict=True) if a.cost and b.cost]
        rows.append(
            [
                mechanism,
                over and f"{_LEVEL} {over}",
                *counts(everyone),
                _valid(everyone),
                f"{min(by_seed):.0f} to {max(by_seed):.0f}" if by_seed else None,
                f"{fmean(spent):.1f} ± {pstdev(spent):.1f}" if spent else None,
                round(sum(a for a, _ in pairs) / sum(b for _, b in pairs), 3) if pairs else None,
                line,
                valid,
                f"{mean} ± {spread}",
            ]
        )
    columns = ["SCM", "confidence", "people", "plans", "proved", "valid, %", "by seed", "cost, %"]
    columns += ["cost / true optimum", "paper's method", "its valid, %", "its cost, %"]
    return Table(table, "Karimi et al. 2020: the {} world, {} model".format(*_TABLES[table]), columns, rows)


def _valid(found: Sequence[Trial]) -> float | None:
    return percentage([bool(trial.accepted) for trial in found])


KARIMI_2020 = FollowUp("karimi-2020", tuple(_TABLES), tuple(_LINES), _run, _tabulate, _NOTES)
