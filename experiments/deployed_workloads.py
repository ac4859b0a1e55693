"""The models that lenders deploy, at their defaults, on HELOC and on Lending Club. Every seed is 0."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import lightgbm
import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, QuantileTransformer, StandardScaler

import mace_causal as mc
from experiments.workloads import BUILD

BUREAU_CODES = [-9, -8, -7]
GRAPHS = {
    "heloc": {
        "NumTotalTrades": ["NumSatisfactoryTrades"],
        "NumInqLast6M": ["NumInqLast6Mexcl7days"],
        "NumTrades60Ever_DerogPubRec": ["NumTrades90Ever_DerogPubRec"],
        "ExternalRiskEstimate": ["AverageMInFile", "PercentTradesNeverDelq", "NumInqLast6M"],
    },
    "lending_club": {
        "monthly_debt": ["total_credit_utilized", "annual_income"],
        "debt_to_income": ["monthly_debt", "annual_income"],
        "loan_to_income": ["loan_amount", "annual_income"],
        "total_credit_limit": ["total_debit_limit", "total_credit_utilized"],
    },
}


@dataclass(frozen=True)
class Table:
    name: str
    train: pd.DataFrame
    labels: "pd.Series[int]"
    held_out: pd.DataFrame

    @classmethod
    def read(cls, name: str, data_dir: Path) -> "Table":
        table = pd.read_csv(data_dir / f"{name}.csv.gz")
        # Someone with no bureau file at all has nothing to act on.
        table = table[~table.iloc[:, :-1].isin(BUREAU_CODES).all(axis=1)]
        labels = table.pop(table.columns[-1])
        table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
        train, held_out, labels, _ = train_test_split(table, labels, test_size=0.2, random_state=0)
        return cls(name, train, labels, held_out)

    @property
    def texts(self) -> list[str]:
        return list(self.train.select_dtypes("category"))

    def problem(self, model: Any, with_scm: bool) -> mc.Problem:
        coded = [name for name in self.train if self.train[name].isin(BUREAU_CODES).any()]
        graph = GRAPHS[self.name]
        related = self.train[list({*graph, *(parent for each in graph.values() for parent in each)})]
        scm = mc.SCM.fit(related[~related.isin(BUREAU_CODES).any(axis=1)].dropna(), graph)
        return mc.Problem(
            model,
            data=pd.concat([self.train, self.held_out]),
            features={name: mc.Feature(codes=BUREAU_CODES) for name in coded},
            scm=scm if with_scm else None,
        )


def _lightgbm(table: Table) -> Any:
    return lightgbm.LGBMClassifier(random_state=0, n_jobs=1, verbose=-1)


def _scorecard(table: Table) -> Any:
    from optbinning import BinningProcess, Scorecard

    codes = BUREAU_CODES if table.name == "heloc" else None
    bins = BinningProcess(list(table.train), categorical_variables=table.texts, special_codes=codes)
    points = {"pdo": 20, "odds": 1, "scorecard_points": 600}
    return Scorecard(bins, LogisticRegression(), scaling_method="pdo_odds", scaling_method_params=points)


def _ebm(table: Table) -> Any:
    from interpret.glassbox import ExplainableBoostingClassifier

    return ExplainableBoostingClassifier(random_state=0)


def _logistic(table: Table, *steps: Any) -> Any:
    numbers = make_pipeline(*steps), [name for name in table.train if name not in table.texts]
    columns = make_column_transformer(numbers, (OneHotEncoder(sparse_output=False), table.texts))
    return make_pipeline(columns, LogisticRegression(max_iter=1000))


def _quantiles(table: Table) -> Any:
    """The logarithm of a bureau's code has no value, so the imputer fills it in."""
    steps = FunctionTransformer(np.log1p), SimpleImputer(), QuantileTransformer(random_state=0)
    return _logistic(table, *steps)


def _catboost(table: Table) -> Any:
    from catboost import CatBoostClassifier

    return CatBoostClassifier(cat_features=table.texts, random_seed=0, verbose=0, allow_writing_files=False)


def _vote(table: Table) -> Any:
    members = [("trees", _lightgbm(table)), ("line", _logistic(table, SimpleImputer(), StandardScaler()))]
    return VotingClassifier(members, voting="soft")


@dataclass(frozen=True)
class Entry:
    title: str
    make: Callable[[Table], Any]
    target: int | None
    """How many times as long as default LightGBM it may take."""


BASELINE = "lightgbm"
ENTRIES: Mapping[str, Entry] = {
    BASELINE: Entry("LightGBM", _lightgbm, None),
    "scorecard": Entry("optbinning scorecard", _scorecard, 10),
    "ebm": Entry("EBM", _ebm, 10),
    "quantiles": Entry("logistic regression behind `log1p` and quantiles", _quantiles, 10),
    "catboost": Entry("CatBoost", _catboost, 30),
    "calibrated": Entry("calibrated LightGBM", lambda table: CalibratedClassifierCV(_lightgbm(table)), 30),
    "vote": Entry("soft vote of LightGBM and logistic regression", _vote, 100),
}


def fitted(name: str, table: Table) -> Any:
    """It is kept under build/, since an EBM takes minutes to fit."""
    saved = BUILD / "deployed" / f"{table.name}-{name}.joblib"
    if not saved.exists():
        saved.parent.mkdir(parents=True, exist_ok=True)
        model = ENTRIES[name].make(table)
        with warnings.catch_warnings(action="ignore"):
            model.fit(table.train, table.labels)
        joblib.dump(model, saved)
    return joblib.load(saved)
