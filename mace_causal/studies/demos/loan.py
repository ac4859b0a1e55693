"""The two loan applicants of Karimi, Schölkopf and Valera (2021), section 4.3."""

from textwrap import indent
from typing import Any

from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from mace_causal.datasets import german_credit
from mace_causal.problem import Problem
from mace_causal.spec.feature import Feature
from mace_causal.spec.numbers import show
from mace_causal.spec.scm import SCM

_METHODS = {
    "mint": "the cheapest actions, with their consequences",
    "mace": "the nearest counterfactual, as if nothing caused anything",
}
_TRAINING_ROWS = 700


def run() -> None:
    _salary_and_balance()
    print()
    _german_applicant()


def _salary_and_balance() -> None:
    rule, saving = "salary + 5 * balance >= 225000", "0.3 * salary"
    problem = Problem(
        rule,
        features={"salary": Feature(bounds=(0, 200_000)), "balance": Feature(bounds=(0, 60_000))},
        scm=SCM({"balance": saving}),
    )
    print("1. Salary and savings\n")
    print(f"A bank lends when {rule}.\nPeople save part of their pay: balance = {saving} + noise.")
    _compare(problem, {"salary": 75_000, "balance": 25_000})


def _german_applicant() -> None:
    credit = german_credit()
    people = credit[["sex", "age", "credit", "duration"]]
    train, test = people[:_TRAINING_ROWS], people[_TRAINING_ROWS:]
    encoder = make_column_transformer((OneHotEncoder(drop="first"), ["sex"]), remainder=StandardScaler())
    model = make_pipeline(encoder, LogisticRegression(class_weight="balanced"))
    model.fit(train, credit["good_risk"][:_TRAINING_ROWS])
    problem = Problem(
        model,
        data=train,
        features={
            "sex": Feature(role="immutable"),
            "age": Feature(direction="increase"),
            "duration": Feature(role="mutable"),
        },
        scm=SCM.fit(train, {"credit": ["sex", "age"], "duration": ["credit"]}),
    )
    print("2. German credit\n")
    print(f"A logistic regression is fitted on {len(train)} people, and so are the equations: sex and age")
    print("cause the credit, which causes its duration. Sex is fixed, age only rises, and the duration moves")
    print("only with the credit. Here is the first rejected newcomer for whom both methods have a plan.")
    rejected = test[model.predict(test) == 0].to_dict("records")
    _compare(problem, next(row for row in rejected if problem.solve(row, method="mace").cost))


def _compare(problem: Problem, row: dict[Any, Any]) -> None:
    print(f"Rejected: {', '.join(f'{name} {show(value)}' for name, value in row.items())}.")
    results = {method: problem.solve(row, method=method) for method in _METHODS}
    for method, result in results.items():
        print(f"\n{method}: {_METHODS[method]}\n{indent(str(result), '  ')}")
    mint, mace = results["mint"].cost, results["mace"].cost
    if mint and mace:
        print(
            f"\nThe nearest counterfactual costs {mace / mint:.2f} times as much as the minimal intervention."
        )
