"""The rice paddy of Karimi, Schölkopf and Valera (2021), sections 1 and 3.1.

The paper gives the story and the cooling of 1 degree per 100 m. The yield model and the ranges are ours.
"""

from collections.abc import Mapping
from textwrap import indent

from mace_causal.problem import Problem
from mace_causal.spec.actions import Action, Set
from mace_causal.spec.feature import Feature
from mace_causal.spec.numbers import show
from mace_causal.spec.scm import SCM

_GOOD_YIELD = "0.004 * altitude + 0.3 * temperature + 0.002 * water >= 12"
_COOLING = "-0.01 * altitude"


def run() -> None:
    problem = Problem(
        _GOOD_YIELD,
        features={
            "altitude": Feature(bounds=(0, 2000)),
            "temperature": Feature(role="mutable"),
            "water": Feature(bounds=(500, 2000)),
        },
        scm=SCM({"temperature": _COOLING}),
    )
    paddy = {"altitude": 300, "temperature": 26, "water": 1000}
    print(f"A model predicts a good rice yield when {_GOOD_YIELD}.")
    print(
        "A team can move its paddy (m) and water it (mm). Nobody can set the temperature (degrees Celsius),"
    )
    print(f"and it is colder higher up: temperature = {_COOLING} + noise.")
    print(f"The paddy now: {_in_words(paddy)}.")

    nearest = problem.solve(paddy, method="mace")
    print(f"\nmace: the nearest counterfactual\n{indent(str(nearest), '  ')}")
    ways: dict[str, Mapping[str, Action]] = {
        "Acting on the changed features only": nearest.actions,
        "Acting on every feature": {name: Set(v) for name, v in (nearest.counterfactual or {}).items()},
    }
    for way, actions in ways.items():
        score = problem.score(paddy, actions)
        verdict = "succeeds" if score.allowed and score.works else "fails"
        print(f"\n{way} {verdict}.\n  It leads to {_in_words(score.counterfactual or {})}.")
        print(f"  The model {'accepts' if score.works else 'still rejects'} that.")
        for violation in score.violations:
            print(f"  The plan is not allowed: {violation}.")

    print(f"\nmint: the cheapest actions, with their consequences\n{indent(str(problem.solve(paddy)), '  ')}")


def _in_words(row: dict[str, int]) -> str:
    return ", ".join(f"{name} {show(value)}" for name, value in row.items())
