"""Seeded random problems of every kind of query, each too large for brute force."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn import calibration, ensemble, linear_model, neural_network, preprocessing, tree
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline

import mace_causal as mc

ROWS = 200
COLOURS, LEVELS = ["red", "green", "blue", "grey"], ["none", "low", "mid", "high"]
COSTS: list[Any] = [
    *("l1", "l1", "l1", "l1", "l0", "l2", "linf", "percentile"),
    *({"l0": 0.1, "l1": 1.0}, {"l1": 0.5, "linf": 1.0}),
]


@dataclass(frozen=True)
class Trial:
    kind: str
    problem: mc.Problem
    model: Any
    row: dict[str, Any]
    options: dict[str, Any]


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
    return fitted(preprocessing.StandardScaler(), model, data, labels)


def fitted(on_numbers: Any, model: Any, data: pd.DataFrame, labels: np.ndarray) -> Any:
    one_hot = (
        "labels",
        preprocessing.OneHotEncoder(handle_unknown="ignore"),
        list(data.select_dtypes("category")),
    )
    columns = ColumnTransformer([one_hot], remainder=on_numbers, sparse_threshold=0)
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


@dataclass
class Draft:
    """A problem before it is compiled. Each kind of query changes it in its own way."""

    rng: np.random.Generator
    data: pd.DataFrame
    labels: np.ndarray
    equations: dict[str, str]
    model: Any
    features: dict[str, mc.Feature]
    arguments: dict[str, Any]
    """Further ones of `Problem`."""
    options: dict[str, Any]
    """Of `solve`."""
    noise: dict[str, Any] = field(default_factory=dict)
    codes: dict[str, int] = field(default_factory=dict)
    """What the row holds in place of its own values."""

    @property
    def numbers(self) -> pd.DataFrame:
        return self.data.select_dtypes("number")

    def some_numbers(self, count: int) -> list[str]:
        return list(map(str, self.rng.permutation(list(self.numbers))[:count]))


def draw_draft(rng: np.random.Generator) -> Draft:
    data, labels, equations = draw_table(rng)
    model, numbers = draw_model(rng, data, labels), data.select_dtypes("number")
    features = {name: draw_feature(rng, data[name], name in equations) for name in data.columns}
    # Only roots are immutable, so any other feature may take a joint action.
    touched = [name for name in rng.permutation(list(numbers)) if features[name].role != "immutable"][:2]
    effects = {str(name): mc.Add((data[name][0] - data[name][1]).item()) for name in touched}
    arguments = {
        "rules": [draw_rule(rng, numbers) for _ in range(pick(rng, [0, 0, 1, 2]))],
        "joint_actions": [mc.JointAction("package", effects, 0.05)]
        if effects and rng.random() < 0.15
        else [],
        "cost": pick(rng, COSTS),
        "max_actions": pick(rng, [None] * 6 + [1, 2]),
    }
    options = {"method": pick(rng, ["mint"] * 5 + ["mace"])}
    return Draft(rng, data, labels, equations, model, features, arguments, options)


def with_the_whole_decision(draft: Draft) -> None:
    """A policy, a scale, weights by direction, this person's preferences, and perhaps a code."""
    rng, numbers, features = draft.rng, draft.numbers, draft.features
    a, b = draft.some_numbers(2)
    ends = {name: decimal(numbers[name].quantile(rng.uniform(0.2, 0.8))) for name in (a, b)}
    draft.arguments["policy"] = [pick(rng, [f"{a} <= {ends[a]}", f"{a} > {ends[a]} or {b} >= {ends[b]}"])]
    scale = float(decimal(5 * numbers[a].std()))
    features[a] = replace(features[a], scale=scale, weight={"increase": 1, "decrease": pick(rng, [0.2, 3])})
    draft.options["preferences"] = {
        b: pick(rng, [{"weight": 4}, {"direction": "increase"}, {"fixed_cost": 0.1}])
    }
    texts = " ".join([a, b, *draft.equations, *draft.equations.values(), *draft.arguments["rules"]])
    for name in [name for name in numbers if name not in texts and numbers[name].min() > -9][:1]:
        features[name], draft.codes[name] = replace(features[name], codes=[-9]), -9


def with_a_deployed_model(draft: Draft) -> None:
    logistic, scaler = linear_model.LogisticRegression(), preprocessing.StandardScaler()
    boosted = ensemble.GradientBoostingClassifier(n_estimators=10, max_depth=2, random_state=0)
    small_tree = tree.DecisionTreeClassifier(max_depth=4, random_state=0)
    choices = [
        (preprocessing.KBinsDiscretizer(5, encode="onehot-dense"), logistic),
        (preprocessing.QuantileTransformer(n_quantiles=5), logistic),
        (scaler, ensemble.HistGradientBoostingClassifier(max_iter=12, max_depth=3, learning_rate=0.3)),
        (scaler, calibration.CalibratedClassifierCV(boosted, method="isotonic", cv=2)),
        (scaler, ensemble.VotingClassifier([("tree", small_tree), ("boosted", boosted)], voting="soft")),
    ]
    draft.model = fitted(*pick(draft.rng, choices), draft.data, draft.labels)


def with_an_overshoot(draft: Draft) -> None:
    draft.options["robust"] = mc.Robust(overshoot=pick(draft.rng, [0.2, 1, np.inf]))


def with_drift(draft: Draft) -> None:
    sizes = {name: float(decimal(0.15 * draft.data[name].std())) for name in draft.some_numbers(2)}
    draft.options["robust"] = mc.Robust(drift=sizes)


def with_a_challenger(draft: Draft) -> None:
    other = tree.DecisionTreeClassifier(max_depth=4, random_state=1)
    challenger = fitted(preprocessing.StandardScaler(), other, draft.data[::2], draft.labels[::2])
    draft.options["robust"] = mc.Robust(models=[challenger])


def with_plausibility(draft: Draft) -> None:
    forest = ensemble.IsolationForest(n_estimators=4, max_samples=16, contamination=0.3, random_state=0)
    draft.arguments["plausibility"] = forest.fit(draft.numbers)


def with_a_confidence(draft: Draft) -> None:
    """An outcome that is a threshold on its own noise, which has a closed form."""
    rng, causes = draft.rng, draft.some_numbers(3)
    slopes = {name: rng.normal(0, 2) / draft.data[name].std() for name in causes}
    score = " + ".join(f"{decimal(slopes[n])} * ({n} - {decimal(draft.data[n].mean())})" for n in causes)
    draft.equations["y"], draft.noise["y"] = f"1 if sigmoid({score}) >= noise else 0", stats.uniform(0, 1)
    draft.arguments["outcome"] = mc.Outcome("y", "y == 1")
    draft.options = {"method": "icr", "confidence": mc.Confidence(pick(rng, [0.75, 0.9, 0.95]))}


KINDS: dict[str, Callable[[Draft], None]] = {
    "plain": lambda draft: None,
    "policy, preferences and codes": with_the_whole_decision,
    "scorecards, transforms and ensembles": with_a_deployed_model,
    "overshoot": with_an_overshoot,
    "drift": with_drift,
    "a challenger model": with_a_challenger,
    "plausibility": with_plausibility,
    "a confidence, by a closed form": with_a_confidence,
}
_SHARES = np.array([6, 4, 3, 2, 2, 1, 1, 1]) / 20


def draw(seed: int) -> Trial:
    rng = np.random.default_rng(seed)
    kind, draft = str(rng.choice(list(KINDS), p=_SHARES)), draw_draft(rng)
    KINDS[kind](draft)
    data, scm = draft.data, mc.SCM(draft.equations, noise=draft.noise)
    problem = mc.Problem(draft.model, data=data, features=draft.features, scm=scm, **draft.arguments)
    rows = data[draft.model.predict(data) == 0].to_dict("records") or data.to_dict("records")
    return Trial(kind, problem, draft.model, pick(rng, rows) | draft.codes, draft.options)
