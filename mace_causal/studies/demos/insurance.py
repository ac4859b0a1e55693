"""The minivan example of König, Freiesleben and Grosse-Wentrup (2021), Figure 1."""

from textwrap import indent

from mace_causal.outcomes.stability import stability
from mace_causal.problem import Problem, compiled_of
from mace_causal.spec.feature import Feature
from mace_causal.spec.goals import Outcome
from mace_causal.spec.scm import SCM

_STORY = """\
An insurer wants a low risk. Risk falls when the owner drives, and when the driver is defensive. Nobody sees
defensiveness, but defensive drivers like minivans, so the model also accepts anyone with a minivan.
This applicant has a sports car that someone else drives. Changing driver is three times the trouble of
changing car. The graph is the paper's; the numbers are ours.
"""
_METHODS = {
    "mint": "the cheapest way to be accepted",
    "mar": "the risk must meet its goal too",
    "ear": "act only on causes of the risk",
}


def run() -> None:
    problem = Problem(
        "driver == 'owner' or car == 'minivan'",
        features={
            "driver": Feature(categories=["someone else", "owner"], weight=3),
            "car": Feature(categories=["sports car", "minivan"]),
        },
        scm=SCM(
            {"risk": "0.5 - (0.2 if driver == 'owner' else 0) - 0.1 * defensiveness"},
            edges=[("defensiveness", "car")],
            hidden=["defensiveness"],
        ),
        outcome=Outcome("risk", "risk <= 0.45"),
    )
    print(_STORY)
    print(stability(compiled_of(problem).world))
    for method, meaning in _METHODS.items():
        result = problem.solve({"driver": "someone else", "car": "sports car", "risk": 0.6}, method=method)
        print(f"\n{method}: {meaning}\n{indent(str(result), '  ')}")
