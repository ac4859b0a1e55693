"""Every engine against Z3, on seeded problems that are too large for brute force.

    python -m experiments.agreement --jobs 2

An engine agrees if it has Z3's status, a cost within epsilon of Z3's, a plan that the model's own `predict`
accepts, and a lower bound that no engine's plan undercuts. `--first-seed N --problems 1` repeats one problem.
"""

import argparse
import sys
import warnings
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn import ensemble, linear_model, neural_network, preprocessing, tree
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline

import mace_causal as mc
from mace_causal.engines import FASTEST_FIRST

EPSILON = 1e-4
ROUNDING = 1e-12
ROWS = 200
COLOURS, LEVELS = ["red", "green", "blue", "grey"], ["none", "low", "mid", "high"]
COSTS: list[Any] = [
    *("l1", "l1", "l1", "l1", "l0", "l2", "linf", "percentile"),
    *({"l0": 0.1, "l1": 1.0}, {"l1": 0.5, "linf": 1.0}),
]


@dataclass(frozen=True)
class Trial:
    problem: mc.Problem
    model: Any
    row: dict[str, Any]
    method: str


def pick(rng: np.random.Generator, options: Any) -> Any:
    return options[rng.integers(len(options))]


def decimal(number: float) -> str:
    return np.format_float_positional(number, precision=3, fractional=False, trim="-")


def draw_table(rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray, dict[str, str]]:
    """Columns on scales from 1e-4 to 1e7, each row's label, and the equations that made the columns."""
    columns: dict[str, Any] = {}
    scales: dict[str, float] = {}
    equations, score = {}, rng.normal(0, 0.4, ROWS)
    for name in (f"x{index}" for index in range(rng.integers(5, 11))):
        kind = rng.choice(["real", "integer", "ordinal", "categorical"], p=[0.5, 0.3, 0.1, 0.1])
        if kind in ("ordinal", "categorical") and len(scales) >= 2:
            codes = rng.integers(0, 4, ROWS)
            is_ordered = kind == "ordinal"
            labels = pd.Index(LEVELS if is_ordered else COLOURS)
            columns[name] = pd.Categorical.from_codes(codes, labels, is_ordered)
            score += rng.normal(0, 0.6, 4)[codes]
            continue
        scale = 10.0 ** (pick(rng, [0.5, 1, 3]) if kind == "integer" else pick(rng, [-4, -1, 0, 2, 4, 7]))
        values, terms = rng.normal(3, 1, ROWS) * scale, []
        for parent in rng.permutation(list(scales))[: pick(rng, [0, 0, 1, 1, 2])]:
            slope = decimal(rng.uniform(-0.8, 0.8) * scale / scales[parent])
            cap = decimal(columns[parent].mean()) if rng.random() < 0.1 else None
            values += float(slope) * np.minimum(columns[parent], float(cap or "inf"))
            terms.append(f"{slope} * min({parent}, {cap})" if cap else f"{slope} * {parent}")
        if terms:
            equations[name] = " + ".join(terms)
        columns[name], scales[name] = np.rint(values).astype(int) if kind == "integer" else values, scale
        standard = (values - values.mean()) / values.std()
        score += rng.normal(0, 1) * standard + rng.normal(0, 0.3) * np.abs(standard)
    return pd.DataFrame(columns), (score > np.quantile(score, 0.55)).astype(int), equations


def draw_model(rng: np.random.Generator, data: pd.DataFrame, labels: np.ndarray) -> Any:
    trees = {
        "n_estimators": int(rng.integers(5, 31)),
        "max_depth": int(rng.integers(2, 5)),
        "random_state": 0,
    }
    layers = pick(rng, [(4,), (6,), (4, 3)])
    model = pick(
        rng,
        [
            linear_model.LogisticRegression(),
            tree.DecisionTreeClassifier(max_depth=7, random_state=0),
            ensemble.RandomForestClassifier(**trees),
            ensemble.ExtraTreesClassifier(**trees),
            ensemble.GradientBoostingClassifier(learning_rate=0.3, **trees),
            neural_network.MLPClassifier(
                hidden_layer_sizes=layers, solver="lbfgs", max_iter=40, random_state=0
            ),
        ],
    )
    one_hot = ("labels", preprocessing.OneHotEncoder(), list(data.select_dtypes("category")))
    columns = ColumnTransformer([one_hot], remainder=preprocessing.StandardScaler(), sparse_threshold=0)
    with warnings.catch_warnings(action="ignore"):
        return make_pipeline(columns, model).fit(data, labels)


def draw_feature(rng: np.random.Generator, column: pd.Series, is_child: bool) -> mc.Feature:
    options: dict[str, Any] = {
        "role": pick(rng, [None] * 5 + ["mutable" if is_child else "immutable"]),
        "weight": pick(rng, [1, 1, 1, 0.5, 3]),
        "fixed_cost": pick(rng, [0] * 6 + [0.05]),
    }
    if column.dtype != "category" or column.cat.ordered:
        options["direction"] = pick(rng, ["any"] * 6 + ["increase", "decrease"])
        options["intervention"] = pick(rng, ["hard", "hard", "soft"])
    if column.dtype != "category" and rng.random() < 0.25:
        limit = pick(rng, ["step", "min_change", "max_change"])
        size = float(decimal(column.std() * (1 if limit == "max_change" else 0.3)))
        options[limit] = size if column.dtype == float else max(1, round(size))
    return mc.Feature(**options)


def draw_rule(rng: np.random.Generator, numbers: pd.DataFrame) -> str:
    a, b = map(str, rng.permutation(list(numbers.columns))[:2])
    ratio, spread = decimal(numbers[a].std() / numbers[b].std()), decimal(numbers[a].std())
    rules = [
        f"new.{a} <= old.{a} + {spread}",
        f"new.{a} - old.{a} <= {ratio} * (new.{b} - old.{b}) + 0.5 * {spread}",
        f"not (acts({a}) and acts({b}))",
        f"implies(acts({a}), new.{b} >= {decimal(numbers[b].median())})",
    ]
    return str(pick(rng, rules))


def draw(seed: int) -> Trial:
    rng = np.random.default_rng(seed)
    data, labels, equations = draw_table(rng)
    model, numbers = draw_model(rng, data, labels), data.select_dtypes("number")
    features = {name: draw_feature(rng, data[name], name in equations) for name in data.columns}
    # Only roots are immutable, so any other feature may take a joint action.
    touched = [name for name in rng.permutation(list(numbers.columns)) if features[name].role != "immutable"][
        :2
    ]
    effects = {str(name): mc.Add((data[name][0] - data[name][1]).item()) for name in touched}
    problem = mc.Problem(
        model,
        data=data,
        features=features,
        scm=mc.SCM(equations),
        rules=[draw_rule(rng, numbers) for _ in range(pick(rng, [0, 0, 1, 2]))],
        joint_actions=[mc.JointAction("package", effects, 0.05)] if effects and rng.random() < 0.15 else [],
        cost=pick(rng, COSTS),
        max_actions=pick(rng, [None] * 6 + [1, 2]),
    )
    rows = data[model.predict(data) == 0].to_dict("records") or data.to_dict("records")
    return Trial(problem, model, pick(rng, rows), pick(rng, ["mint"] * 5 + ["mace"]))


def faults(engine: str, results: dict[str, mc.Result], model: Any) -> list[str]:
    result, reference, found = results[engine], results.get("smt"), []
    if result.status in ("feasible", "unknown"):
        pass  # It claims only a bound and perhaps a plan, which are checked below.
    elif reference and reference.status not in (result.status, "feasible", "unknown"):
        found.append(f"says {result.status}, and smt says {reference.status}")
    elif reference and reference.status == "optimal":
        assert result.cost is not None
        assert reference.cost is not None
        if abs(result.cost - reference.cost) > EPSILON + ROUNDING:
            found.append(f"costs {result.cost}, and smt costs {reference.cost}")
    for name, other in results.items():
        if other.cost is not None and result.lower_bound > other.cost + ROUNDING:
            found.append(f"proves {result.lower_bound}, but {name} has a plan that costs {other.cost}")
    if result.counterfactual and model.predict(pd.DataFrame([result.counterfactual]))[0] != 1:
        found.append("has a plan that predict rejects")
    return found


def compare(seed: int, time_limit: float) -> tuple[dict[str, str], list[str]]:
    """What became of each engine on this problem, and each disagreement in words."""
    trial, results, ends, lines = draw(seed), {}, {}, []
    for engine in FASTEST_FIRST:
        try:
            results[engine] = trial.problem.solve(
                trial.row, method=trial.method, epsilon=EPSILON, time_limit=time_limit, engine=engine
            )
        except Exception as error:
            declines = isinstance(error, mc.RecourseError) and "cannot express" in str(error)
            ends[engine] = "cannot express" if declines and engine != "smt" else "FAILED"
            if ends[engine] == "FAILED":
                lines.append(f"seed {seed}: {engine} raises {error!r}")
    for engine, result in results.items():
        found = faults(engine, results, trial.model)
        ends[engine] = "FAILED" if found else result.status
        lines += [f"seed {seed}: {engine} {fault}" for fault in found]
    return ends, lines


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--problems", type=int, default=2200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--time-limit", type=float, default=3, help="seconds for each engine on each problem")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "tables" / "agreement.md")
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.problems)
    counts: dict[str, Counter[str]] = {engine: Counter() for engine in FASTEST_FIRST}
    found: list[str] = []
    run, failed = Parallel(given.jobs, return_as="generator"), 0
    for done, (ends, lines) in enumerate(run(delayed(compare)(s, given.time_limit) for s in seeds), 1):
        for engine, end in ends.items():
            counts[engine][end] += 1
        failed += bool(lines)
        found += lines
        for line in lines:
            print(line, flush=True)
        if done % 50 == 0:
            print(f"{done} of {len(seeds)}", file=sys.stderr, flush=True)
    page = [
        "# The engines against Z3",
        "",
        f"Of {len(seeds):,} random problems from seed {given.first_seed}, {failed} had a disagreement.",
        f"Each engine had {given.time_limit:g} s. Where one did not finish (`feasible`, `unknown`),",
        "only its plan and its bound are compared.",
        "",
        "| engine | results |",
        "|---|---|",
        *(f"| `{e}` | {', '.join(f'{n:,} {s}' for s, n in c.most_common())} |" for e, c in counts.items()),
        "",
        *(f"- {line}" for line in found),
        "",
        "From `python -m experiments.agreement`. An engine agrees if it has the status of `smt`, its cost is",
        "within epsilon of it, `predict` accepts its plan, and its bound is above no engine's cost.",
    ]
    given.out.write_text("\n".join(page).replace("\n\n\n", "\n\n") + "\n")
    print("\n".join(page))
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
