"""A forest's cheapest plan beside its cheapest lasting plan, on German credit."""

from collections.abc import Mapping
from textwrap import indent
from typing import Any

import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from mace_causal.datasets import german_credit
from mace_causal.problem import Problem
from mace_causal.spec.feature import Feature
from mace_causal.spec.numbers import show
from mace_causal.spec.robust import Robust

_FEATURES = {
    "age": Feature(role="immutable"),
    "credit": Feature(),
    "duration": Feature(),
    "installment_rate": Feature(),
}
_TRAINING_ROWS = 700
_TREES = 30
_TRIED = 10
_UP_TO_TWICE = Robust(overshoot=1)
_STORY = f"""\
A forest of {_TREES} trees is fitted on {_TRAINING_ROWS} people of German credit. An applicant can change the
credit, its duration and the installment rate. Few will do exactly as they are told. What if they make
a change up to twice as large? That is an overshoot of 1."""


def forest_and_people() -> tuple[RandomForestClassifier, pd.DataFrame, pd.DataFrame]:
    """The forest, the people that it was fitted on, and the newcomers."""
    credit = german_credit()
    people = credit[list(_FEATURES)]
    train, newcomers = people[:_TRAINING_ROWS], people[_TRAINING_ROWS:]
    forest = RandomForestClassifier(_TREES, max_depth=5, class_weight="balanced", random_state=0)
    return forest.fit(train, credit["good_risk"][:_TRAINING_ROWS]), train, newcomers


def run() -> None:
    forest, train, newcomers = forest_and_people()
    problem = Problem(forest, data=train, features=_FEATURES)
    print(_STORY)

    broken = []
    rejected = newcomers[forest.predict(newcomers) == 0].head(_TRIED).to_dict("records")
    for row in rejected:
        plain = problem.solve(row)
        if plain.cost and (landing := problem.score(row, plain.actions, robust=_UP_TO_TWICE).landing):
            broken.append((row, plain, landing))
    print(f"\nIt breaks the cheapest plan for {len(broken)} of the first {len(rejected)} rejected newcomers.")
    if not broken:  # Another version of scikit-learn may grow another forest.
        return
    row, plain, landing = broken[0]
    print(f"The first of them has {_in_words(row)}.")
    print(f"\nThe plain plan\n{indent(str(plain), '  ')}")
    lasting = problem.solve(row, robust=_UP_TO_TWICE)
    print(f"\nThe lasting plan\n{indent(str(lasting), '  ')}")

    places = {"as they are": row, "plain plan": plain.counterfactual, "plain, overshot": landing}
    if lasting.counterfactual:
        places["lasting plan"] = lasting.counterfactual
        places["lasting, doubled"] = _doubled(row, lasting.counterfactual, train)
    table = pd.DataFrame(list(places.values()), index=list(places))
    verdicts = ["accepted" if good else "rejected" for good in forest.predict(table)]
    print(f"\nThe forest's own predict\n{indent(table.assign(verdict=verdicts).to_string(), '  ')}")


def _doubled(old: Mapping[Any, Any], new: Mapping[str, Any], train: pd.DataFrame) -> dict[str, Any]:
    """Each change made twice as large, as far as the data's range allows."""
    return {
        name: value
        if value == old[name]
        else min(max(2 * value - old[name], train[name].min()), train[name].max())
        for name, value in new.items()
    }


def _in_words(row: Mapping[Any, Any]) -> str:
    return ", ".join(f"{name} {show(value)}" for name, value in row.items())
