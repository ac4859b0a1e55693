"""The workloads of the benchmark of robust plans, the cases that each is put to, and their targets."""

import math
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest

import mace_causal as mc
from experiments import workloads
from experiments.workloads import Workload
from mace_causal.files.models import load_model
from mace_causal.problem import compiled_of
from mace_causal.spec.numbers import Bools
from mace_causal.spec.world import World

ROWS = 50
RANGES_TARGET = 3
LENDERS = ("loans", "heloc")
PLAIN, DRIFT, PLAUSIBLE = "plain", "overshoot=1,drift", "plausibility"

_SPARE_ROWS = 3
_DRIFT_IN_DEVIATIONS = 1 / 20
_MONEY = ("max_bill", "max_payment", "recent_bill", "recent_payment")
_ON_TREES = {"overshoot=1": 5, "radius=0.002": 5, "overshoot=inf": 20}


@dataclass(frozen=True)
class Entry:
    title: str
    targets: Mapping[str, int | None]
    """By case: how many times the plain time it may take, if it has a target."""


ENTRIES = {
    "forest-5": Entry("credit, forest of depth 5", {**_ON_TREES, PLAUSIBLE: None}),
    "forest-8": Entry("credit, forest of depth 8", _ON_TREES),
    "xgboost": Entry("credit, XGBoost", _ON_TREES),
    "lightgbm": Entry("credit, LightGBM", _ON_TREES),
    "scm-soft": Entry("credit, forest, soft SCM", {DRIFT: 20}),
    "scm-hard": Entry("credit, forest, hard SCM", {DRIFT: 20}),
    "loans": Entry("loans, LightGBM, SCM", {DRIFT: 20}),
    "heloc": Entry("HELOC, XGBoost", {DRIFT: 20}),
    "network-10": Entry("credit, 2 x 10 network", {"overshoot=1": 20}),
    "forest-small": Entry("credit, forest of 10 trees", {PLAUSIBLE: None}),
}


@dataclass(frozen=True)
class Case:
    name: str
    robust: mc.Robust | None = None

    @property
    def is_plausible(self) -> bool:
        return self.name == PLAUSIBLE


@dataclass(frozen=True)
class Setting:
    """A problem with its model and rejected rows, fitted here or read from a lender's files."""

    source: Workload | Path
    model: Any
    train: pd.DataFrame
    rejected: pd.DataFrame
    probability: float | None = None
    """Of class 1, if that is the target."""
    isolation: Any = None

    @property
    def rows(self) -> pd.DataFrame:
        return self.rejected.iloc[:-_SPARE_ROWS]

    @property
    def spare(self) -> pd.DataFrame:
        """Further rejected rows, on which the compiled code is loaded."""
        return self.rejected.iloc[-_SPARE_ROWS:]

    def problem(self, is_plausible: bool = False) -> mc.Problem:
        if isinstance(self.source, Path):
            return mc.load_problem(self.source)
        return replace(self.source, plausibility=self.isolation if is_plausible else None).problem()

    def world(self) -> World:
        return compiled_of(self.problem()).world

    def accepts(self, points: pd.DataFrame) -> Bools:
        """By the model's own methods."""
        texts = self.train.select_dtypes(exclude="number").columns
        table = points[self.train.columns].astype(dict.fromkeys(texts, "category"))
        if self.probability is None:
            return np.asarray(self.model.predict(table) == 1)
        return np.asarray(self.model.predict_proba(table)[:, 1] >= self.probability)


def case_of(name: str, world: World, train: pd.DataFrame) -> Case:
    robust = {
        "overshoot=1": mc.Robust(overshoot=1),
        "overshoot=inf": mc.Robust(overshoot=math.inf),
        "radius=0.002": mc.Robust(radius=0.002),
        DRIFT: mc.Robust(overshoot=1, drift=_drift(world, train)),
    }
    return Case(name, robust.get(name))


def _drift(world: World, train: pd.DataFrame) -> dict[str, float]:
    """Each actionable number of the table drifts by a twentieth of its standard deviation, rounded down."""
    sizes = {
        name: math.floor(_DRIFT_IN_DEVIATIONS * train[name].std())
        for name, variable in world.variables.items()
        if variable.role == "actionable" and not variable.has_categories and name in train
    }
    return {name: size for name, size in sizes.items() if size}


def _real_money(make: Callable[[], Any], data_dir: Path, count: int) -> Workload:
    """A radius moves only real features, so a booster cannot keep the integers of the plain benchmark."""
    table = workloads.credit_table(data_dir).astype(dict.fromkeys(_MONEY, float))
    return workloads.fit(table, make(), count)


_FITTED = workloads.WORKLOADS | {
    "xgboost": partial(_real_money, workloads.xgboost),
    "lightgbm": partial(_real_money, workloads.lightgbm),
    "forest-small": partial(workloads.real_credit, partial(workloads.forest, 5, 10)),
}


def load(name: str, data_dir: Path, lender_dir: Path, count: int) -> Setting:
    if name in LENDERS:
        return _of_lender(lender_dir / name, count + _SPARE_ROWS)
    workload, isolation = _FITTED[name](data_dir, count + _SPARE_ROWS), None
    if PLAUSIBLE in ENTRIES[name].targets:
        trees = workload.model.n_estimators
        isolation = IsolationForest(n_estimators=trees, contamination=0.1, random_state=0).fit(workload.train)
    return Setting(workload, workload.model, workload.train, workload.rows, isolation=isolation)


def _of_lender(folder: Path, count: int) -> Setting:
    if not (path := folder.resolve() / "problem.toml").is_file():
        raise SystemExit(f"There is no {path}. Give --lender-dir the folder that holds loans/ and heloc/.")
    stated = tomllib.loads(path.read_text())
    return Setting(
        path,
        load_model(folder / stated["model"]["path"]),
        pd.read_csv(folder / stated["data"]),
        pd.read_csv(folder / "rejected.csv", index_col="id", nrows=count),
        stated.get("target", {}).get("probability"),
    )
