"""The benchmark's workloads: a fitted model, its `Problem`, and the first held-out rows that it rejects.

    load("forest-5", data_dir)  # .model, .problem(), .rows

Every seed is 0, and a cost is `l1` over the ranges of the whole table unless its name says `linf`. All 14
features of the credit table are free. Without an SCM they are real. With an SCM they are integers, and so
they are for XGBoost, whose thresholds sit on the data's own values: over the reals, a move of a millionth
would win for most rows.
"""

import hashlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

import joblib
import pandas as pd
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc

CHECKOUT = Path(__file__).resolve().parent.parent
BUILD = CHECKOUT / "build" / "experiments"
ROWS = 20

CREDIT_GRAPH = {
    "max_bill": ["recent_bill"],
    "max_payment": ["recent_payment", "max_bill"],
    "overdue_count": ["has_overdue_history"],
    "months_overdue": ["overdue_count"],
}
ADULT_GRAPH = {
    "education_num": ["age", "sex"],
    "hours_per_week": ["age", "sex", "education_num"],
    "capital_gain": ["age", "education_num"],
}
GERMAN_GRAPH = {"credit": ["sex", "age"], "duration": ["credit"]}


@dataclass(frozen=True)
class Workload:
    model: Any
    data: pd.DataFrame
    """The features of the whole table, which give the kinds and the ranges."""
    train: pd.DataFrame
    labels: "pd.Series[int]"
    """Of the training rows."""
    rows: pd.DataFrame
    features: Mapping[str, mc.Feature] = field(default_factory=dict)
    graph: Mapping[str, list[str]] = field(default_factory=dict)
    plausibility: Any = None
    """An isolation forest that must call a plan's end an inlier."""
    cost: str = "l1"

    def scm(self) -> mc.SCM:
        return mc.SCM.fit(self.train, self.graph)

    def problem(self) -> mc.Problem:
        # The released version, which the benchmark runs too, has no such argument.
        extra = {} if self.plausibility is None else {"plausibility": self.plausibility}
        return mc.Problem(
            self.model, data=self.data, features=self.features, scm=self.scm(), cost=self.cost, **extra
        )


def fit(table: pd.DataFrame, model: Any, count: int = ROWS, **world: Any) -> Workload:
    """Fit on 70% of the table, whose last column is the label. Fitted models are kept under build/."""
    data, labels = table.iloc[:, :-1], table.iloc[:, -1]
    train, test, known, _ = train_test_split(data, labels, test_size=0.3, random_state=0)
    recipe = joblib.hash((model, sklearn.__version__, list(map(str, table.dtypes)), list(table.columns)))
    digest = hashlib.sha256(recipe.encode() + pd.util.hash_pandas_object(table).to_numpy().tobytes())
    saved = BUILD / "models" / f"{digest.hexdigest()[:16]}.joblib"
    if not saved.exists():
        saved.parent.mkdir(parents=True, exist_ok=True)
        joblib.dump(model.fit(train, known), partly := saved.with_suffix(f".{os.getpid()}"))
        partly.replace(saved)
    model = joblib.load(saved)
    return Workload(model, data, train, known, test[model.predict(test) == 0].head(count), **world)


def credit_table(data_dir: Path) -> pd.DataFrame:
    if not (path := Path(data_dir) / "credit.csv.gz").is_file():
        raise SystemExit(f"There is no {path}. Give --data-dir the folder that holds the credit table.")
    return pd.read_csv(path)


def all_real(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(dict.fromkeys(table.columns[:-1], float))


def forest(depth: int, trees: int = 100) -> Any:
    return RandomForestClassifier(trees, max_depth=depth, class_weight="balanced", random_state=0)


def network(*widths: int) -> Any:
    return make_pipeline(StandardScaler(), MLPClassifier(widths, early_stopping=True, random_state=0))


def xgboost() -> Any:
    from xgboost import XGBClassifier

    return XGBClassifier(n_estimators=200, max_depth=4, random_state=0, n_jobs=1)


def lightgbm() -> Any:
    from lightgbm import LGBMClassifier

    return LGBMClassifier(random_state=0, n_jobs=1, verbose=-1)


def real_credit(make: Callable[[], Any], data_dir: Path, count: int) -> Workload:
    return fit(all_real(credit_table(data_dir)), make(), count)


def _xgboost(data_dir: Path, count: int) -> Workload:
    return fit(credit_table(data_dir), xgboost(), count)


def _largest_change(depth: int, data_dir: Path, count: int) -> Workload:
    """Scaled to [0, 1], since Veritas has one radius for all features."""
    table = credit_table(data_dir)
    scaled = (table - table.min()) / (table.max() - table.min())
    model = RandomForestClassifier(100, max_depth=depth, random_state=0)
    return fit(scaled.astype({table.columns[-1]: int}), model, count, cost="linf")


def _causal_credit(intervention: Literal["soft", "hard"], data_dir: Path, count: int) -> Workload:
    table = credit_table(data_dir)
    features = dict.fromkeys(table.columns[:-1], mc.Feature(intervention=intervention))
    return fit(table, forest(5), count, features=features, graph=CREDIT_GRAPH)


def _adult(data_dir: Path, count: int) -> Workload:
    # `education` only spells out `education_num`.
    table = mc.datasets.adult().drop(columns="education")
    text = list(table.select_dtypes(exclude="number").columns)
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((one_hot, text), remainder="passthrough").set_output(transform="pandas")
    model = make_pipeline(columns, lightgbm())
    fixed = ("sex", "race", "native_country", "marital_status", "relationship")
    features = dict.fromkeys(fixed, mc.Feature(role="immutable"))
    features |= dict.fromkeys(("age", "education_num"), mc.Feature(direction="increase"))
    features |= dict.fromkeys(("capital_gain", "capital_loss"), mc.Feature(role="mutable"))
    return fit(table, model, count, features=features, graph=ADULT_GRAPH)


def german(model: Any, count: int = ROWS) -> Workload:
    """The graph and the roles of Karimi, Schölkopf and Valera (2021), section 4.3. `sex` is 1 for male."""
    table = mc.datasets.german_credit()[["sex", "age", "credit", "duration", "good_risk"]]
    features = {
        "sex": mc.Feature(role="immutable"),
        "age": mc.Feature(direction="increase"),
        "credit": mc.Feature(kind="real"),
        "duration": mc.Feature(role="mutable"),
    }
    return fit(
        table.assign(sex=(table.sex == "male") * 1), model, count, features=features, graph=GERMAN_GRAPH
    )


def german_tree(count: int = ROWS) -> Workload:
    return german(DecisionTreeClassifier(max_depth=6, class_weight="balanced", random_state=0), count)


WORKLOADS: dict[str, Callable[[Path, int], Workload]] = {
    "forest-5": partial(real_credit, partial(forest, 5)),
    "forest-8": partial(real_credit, partial(forest, 8)),
    "xgboost": _xgboost,
    "lightgbm": partial(real_credit, lightgbm),
    "linf-5": partial(_largest_change, 5),
    "linf-8": partial(_largest_change, 8),
    "scm-soft": partial(_causal_credit, "soft"),
    "scm-hard": partial(_causal_credit, "hard"),
    "adult": _adult,
    "network-10": partial(real_credit, partial(network, 10, 10)),
    "network-50": partial(real_credit, partial(network, 50, 50)),
    "network-100": partial(real_credit, partial(network, 100, 100, 100)),
    "german": lambda _, count: german(LogisticRegression(class_weight="balanced", max_iter=1000), count),
    "german-tree": lambda _, count: german_tree(count),
}


def load(name: str, data_dir: Path | str, count: int = ROWS) -> Workload:
    """`data_dir` holds credit.csv.gz. `count` is the number of rejected rows."""
    return WORKLOADS[name](Path(data_dir), count)
