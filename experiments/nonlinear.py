"""Nonlinear SCMs against a fine grid search, at the default epsilon and time limit.

It writes experiments/tables/nonlinear.md, and exits with 1 unless every row is optimal and agrees.
"""

import argparse
import math
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from experiments.pages import conditions, write_page
from experiments.records import Run
from experiments.workloads import CHECKOUT

GRID = 500
PEOPLE = 600


def polynomial(rng):
    x1 = rng.normal(size=PEOPLE)
    x2 = x1 + rng.normal(size=PEOPLE)
    data = pd.DataFrame({"x1": x1, "x2": x2, "x3": math.sqrt(3) * x1 * x2**2 + rng.normal(size=PEOPLE)})
    scm = mc.SCM({"x2": "x1 + noise", "x3": "sqrt(3) * x1 * x2 ** 2 + noise"})

    def outcomes(row, first, second):
        """The new values and the action on x2, for x2 following x1 and for x2 being set."""
        for x2, moved in ((row.x2 + first - row.x1, 0 * second), (second, second - row.x2)):
            yield first, x2, row.x3 + math.sqrt(3) * (first * x2**2 - row.x1 * row.x2**2), moved

    return data, 0.3 * data.x1 - 0.2 * data.x2 + 0.4 * data.x3 + rng.normal(size=PEOPLE) > 0.5, scm, outcomes


def debt_to_income(rng):
    income, debt = rng.uniform(20_000, 150_000, PEOPLE), rng.uniform(0, 80_000, PEOPLE)
    data = pd.DataFrame({"income": income, "debt": debt, "dti": debt / income})

    def outcomes(row, first, second):
        yield first, second, row.dti + second / first - row.debt / row.income, second - row.debt

    labels = data.dti - data.income / 1e6 + rng.normal(0, 0.1, PEOPLE) < 0.3
    return data, labels, mc.SCM({"dti": "debt / income"}), outcomes


WORLDS = {"polynomial": polynomial, "debt to income": debt_to_income}
FAMILIES = {
    "linear": lambda: LogisticRegression(solver="newton-cholesky"),
    "tree": lambda: DecisionTreeClassifier(max_depth=4, random_state=0),
}


def grid_optimum(model, data, row, outcomes):
    low, high = data.min(), data.max()
    axes = [np.append(np.linspace(low[c], high[c], GRID), row[c]) for c in data.columns[:2]]
    best = math.inf
    for *values, moved in outcomes(row, *(side.ravel() for side in np.meshgrid(*axes))):
        new = pd.DataFrame(dict(zip(data.columns, values, strict=True)))
        works = model.predict(new) & ((new >= low) & (new <= high)).all(axis=1)
        cost = abs(values[0] - row.iloc[0]) / (high - low).iloc[0] + abs(moved) / (high - low).iloc[1]
        best = min(best, cost[works].min(initial=math.inf))
    return best


def compare(world, family, rows):
    """For the first rejected rows: our answer, whether `predict` accepts it, and the grid's best cost."""
    data, labels, scm, outcomes = WORLDS[world](np.random.default_rng(0))
    model = FAMILIES[family]().fit(data, labels)
    problem = mc.Problem(model, data=data, scm=scm, features={data.columns[2]: mc.Feature(role="mutable")})
    rejected = data[~model.predict(data)][:rows]
    results = problem.solve_many(rejected)
    ends = pd.DataFrame([result.counterfactual or result.factual for result in results])
    grid = [grid_optimum(model, data, row, outcomes) for _, row in rejected.iterrows()]
    return results.to_frame().assign(accepted=model.predict(ends), grid=grid)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50)
    parser.add_argument("--out", type=Path, default=CHECKOUT, help="where to write, in place of the checkout")
    given, run, agreed = parser.parse_args(), Run.now("nonlinear"), True
    lines = [
        "# Nonlinear SCMs against a grid search",
        "",
        "| SCM | model | rows | optimal | accepted | bound above the grid | largest gain on the grid |",
        "|---|---|--:|--:|--:|--:|--:|",
    ]
    for world in WORLDS:
        for family in FAMILIES:
            found = compare(world, family, given.rows)
            optimal, false_bounds = (found.status == "optimal").sum(), (found.lower_bound > found.grid).sum()
            agreed &= optimal == found.accepted.sum() == len(found) and not false_bounds
            counts = f"{len(found)} | {optimal} | {found.accepted.sum()} | {false_bounds}"
            lines.append(f"| {world} | {family} | {counts} | {(found.grid - found.cost).max():.4f} |")
            print(f"{world}, {family}: slowest row {found.seconds.max():.1f} s", file=sys.stderr)
    lines += [
        "",
        "The engine, epsilon and time limit are the defaults. The",
        "polynomial SCM is `x2 = x1 + noise`, `x3 = sqrt(3) * x1 * x2 ** 2 + noise`. In both, the",
        f"last variable is only mutable. The grid has {GRID} points for each of the two actions, so its",
        f"step costs {1 / (GRID - 1):.4f}. A bound above the grid's best plan would be a false proof.",
    ]
    write_page(given.out, "nonlinear", "\n".join(lines), "## Conditions", conditions(run))
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
