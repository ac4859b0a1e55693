"""`Problem.simulate` against DoWhy's `gcm.counterfactual_samples`, on the same SCMs, rows and actions.

It writes experiments/tables/against_dowhy.md, and exits with 1 if any counterfactual differs.
"""

import argparse
import pickle
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from sklearn.neural_network import MLPRegressor
from sklearn.tree import DecisionTreeRegressor

import mace_causal as mc
from experiments.environments import environment
from experiments.pages import conditions, table, write_page
from experiments.records import Run
from experiments.workloads import CHECKOUT, GERMAN_GRAPH

DOWHY = "dowhy==0.14"
QUERIES = 200
TOLERANCE = 1e-9

Plan = dict[str, tuple[bool, float]]
"""For each feature acted on, whether the action is soft, and its value."""

_METHOD = f"""
## Method

Each SCM gets {QUERIES} queries, drawn with seed 0: a row, and one to three actions, each of them hard or
soft. The equations are written twice, as text here and in NumPy for DoWhy (`experiments/dowhy_side.py`),
which runs in its own environment. On German credit each side fits its own least squares. The fitted tree
and network are the same objects on both sides.

A difference is relative to the value, or absolute below 1, and a query matches if no variable differs by
more than {TOLERANCE:g}. "With consequences" counts the queries in which DoWhy moves a variable that nobody
acted on, so those that a `simulate` which ignored the SCM would fail. Every variable is real, so the
rounding of integer children is not compared.
"""


@dataclass(frozen=True)
class Case:
    title: str
    data: pd.DataFrame
    scm: mc.SCM


def cases() -> dict[str, Case]:
    random = np.random.default_rng(0)
    # Abduction explains any row, so the rows need not be drawn from the SCM itself.
    normal = pd.DataFrame(random.normal(size=(500, 4)), columns=["x1", "x2", "x3", "x4"])
    three = normal.drop(columns="x4")
    curved = three.assign(x2=np.sin(2 * three.x1) + 0.2 * three.x2)
    curved = curved.assign(x3=curved.x1 * curved.x2 + 0.2 * curved.x3)
    network = MLPRegressor(hidden_layer_sizes=(8,), solver="lbfgs", max_iter=2000, random_state=0)
    fitted = {
        "x2": DecisionTreeRegressor(max_depth=4, random_state=0).fit(curved[["x1"]], curved.x2),
        "x3": network.fit(curved[["x1", "x2"]], curved.x3),
    }
    german = mc.datasets.german_credit()
    german = german.assign(sex=german.sex == "male")[["sex", "age", "credit", "duration"]].astype(float)
    linear = {"x2": "-0.8 * x1", "x3": "0.5 * x1 + 1.5 * x2 + 2", "x4": "0.3 * x2 - 0.7 * x3"}
    smooth = {
        "x2": "3 * tanh(x1)",
        "x3": "exp(x1 / 2) + 2 * sigmoid(x2)",
        "x4": "log(1 + x2 ** 2) + x3 / sqrt(1 + x1 ** 2)",
    }
    piecewise = {"x2": "2 * x1 if x1 > 0.25 else -x1", "x3": "max(x1, x2) - abs(x2 - 1)"}
    multiplicative = {"x2": "x1 * exp(noise)", "x3": "(x1 + x2) * exp(noise)"}
    return {
        "linear": Case("linear, five edges", normal, mc.SCM(linear)),
        "german": Case("German credit, fitted linearly", german, mc.SCM.fit(german, GERMAN_GRAPH)),
        "polynomial": Case("polynomial", three, mc.SCM({"x2": "x1", "x3": "sqrt(3) * x1 * x2 ** 2"})),
        "smooth": Case("tanh, exp, sigmoid, log, sqrt and a ratio", normal, mc.SCM(smooth)),
        "piecewise": Case("piecewise linear, with a jump", three, mc.SCM(piecewise)),
        "multiplicative": Case("multiplicative noise", three.map(np.exp), mc.SCM(multiplicative)),
        "regressors": Case("a fitted tree and a fitted network", curved, mc.SCM(fitted)),
    }


def draw(data: pd.DataFrame) -> list[tuple[int, Plan]]:
    """Values and amounts come from other rows, which keeps a positive variable positive."""
    random, queries = np.random.default_rng(0), []
    for _ in range(QUERIES):
        names = random.choice(list(data.columns), random.integers(1, 4), replace=False)
        plan = {str(name): (random.random() < 0.5, float(random.choice(data[name]))) for name in names}
        queries.append((int(random.integers(len(data))), plan))
    return queries


def ask_dowhy(python: Path, shared: dict[str, Case]) -> Any:
    job = {}
    for name, case in shared.items():
        job[name] = {
            "data": case.data.to_dict("list"),
            "edges": list(case.scm.graph.edges),
            "regressors": {c: model for c, model in case.scm.equations.items() if not isinstance(model, str)},
            "queries": draw(case.data),
        }
    with tempfile.TemporaryDirectory() as folder:
        asked, answered = Path(folder, "job"), Path(folder, "answers")
        asked.write_bytes(pickle.dumps(job))
        subprocess.run([python, "-m", "experiments.dowhy_side", asked, answered], cwd=CHECKOUT, check=True)
        return pickle.loads(answered.read_bytes())


def compare(case: Case, answers: list[dict[str, float]]) -> tuple[list[float], int]:
    """The largest difference in each query, and how many queries have consequences."""
    problem = mc.Problem(" + ".join(case.data.columns) + " >= 0", data=case.data, scm=case.scm)
    differences, consequential = [], 0
    for (index, plan), theirs in zip(draw(case.data), answers, strict=True):
        old = case.data.iloc[index]
        ours = problem.simulate(old, {n: (mc.Add if soft else mc.Set)(to) for n, (soft, to) in plan.items()})
        differences.append(float(np.max([_apart(ours[name], theirs[name]) for name in case.data.columns])))
        consequential += any(
            _apart(old[name], theirs[name]) > TOLERANCE for name in theirs.keys() - plan.keys()
        )
    return differences, consequential


def _apart(ours: float, theirs: float) -> float:
    return abs(ours - theirs) / max(1.0, abs(theirs))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", help="the Python for DoWhy's environment, if not this one")
    parser.add_argument("--out", type=Path, default=CHECKOUT, help="where to write, in place of the checkout")
    given = parser.parse_args()
    pins = (DOWHY, f"scikit-learn=={sklearn.__version__}", f"numpy=={np.__version__}")
    shared, run = cases(), Run.now("against_dowhy", others=[DOWHY])
    answers = ask_dowhy(environment("dowhy", pins, 11, given.peer_python), shared)
    lines, agreed = [], True
    for name, case in shared.items():
        differences, consequential = compare(case, answers[name])
        matches = sum(difference <= TOLERANCE for difference in differences)
        agreed &= matches == QUERIES
        lines.append([case.title, f"{matches} of {QUERIES}", consequential, f"{np.max(differences):.1e}"])
    write_page(
        given.out,
        "against_dowhy",
        "# Counterfactuals against DoWhy's",
        table(("SCM", "queries that match", "with consequences", "largest difference"), lines),
        _METHOD,
        "## Conditions",
        conditions(run),
    )
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
