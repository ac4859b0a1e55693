"""The data sets of the two papers: what may be done in each, its causal graph, and the authors' split."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from mace_causal import datasets
from mace_causal.files.tables import read_table
from mace_causal.problem import Problem
from mace_causal.spec.errors import RecourseError, listing
from mace_causal.spec.feature import Feature
from mace_causal.spec.scm import SCM

_FREE, _FIXED, _RISING = Feature(), Feature(role="immutable"), Feature(direction="increase")
_MONEY = Feature(kind="real")
_BLOCK = 250


@dataclass(frozen=True)
class Dataset:
    source: Callable[[], pd.DataFrame] | str
    """A packaged table, or the name of a file in the data folder."""
    label: str
    features: Mapping[str, Feature]
    graph: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def file(self, data_dir: Path | None) -> Path | None:
        """None for a packaged table."""
        if not isinstance(self.source, str):
            return None
        if data_dir is None:
            raise RecourseError(
                f"{self.source} is not packaged. Name the folder that holds it with --data-dir."
            )
        for name in (self.source, f"{self.source}.gz"):
            if (data_dir / name).is_file():
                return data_dir / name
        raise RecourseError(f"{data_dir} holds neither {self.source} nor {self.source}.gz. Check --data-dir.")

    def load(self, data_dir: Path | None = None) -> pd.DataFrame:
        """The complete rows, under their positions in the source."""
        columns, path = [*self.features, self.label], self.file(data_dir)
        if not isinstance(self.source, str):
            return self.source()[columns].dropna()
        assert path is not None
        table = read_table(path, expected=columns, numeric=[self.label])
        if absent := [column for column in columns if column not in table]:
            raise RecourseError(
                f"{path} has no column {listing(absent)}. See docs/experiments.md for its layout."
            )
        table = table[columns].dropna()
        counts = table[self.label].value_counts()
        if set(counts.index) != {0, 1} or counts.min() < 10:
            raise RecourseError(
                f"{path}: column {self.label!r} must hold only 0 and 1, each at least ten times."
            )
        return table

    def problem(self, model: Any, table: pd.DataFrame, cost: str = "l1") -> Problem:
        """Ranges and equations come from the whole table, so that costs compare across splits."""
        data = table[list(self.features)]
        return Problem(model, data=data, features=self.features, scm=SCM.fit(data, self.graph), cost=cost)

    def split(self, table: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        return balanced_split(table, self.label, seed)


def balanced_split(table: pd.DataFrame, label: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """As the authors do: equal classes, in multiples of 250 rows, shuffled, with 70% for training."""
    from sklearn.model_selection import train_test_split

    classes = [table[table[label] == value] for value in (0, 1)]
    smaller = min(map(len, classes))
    size = smaller // _BLOCK * _BLOCK or smaller
    balanced = pd.concat([rows.sample(size, random_state=seed) for rows in classes])
    shuffled = balanced.sample(frac=1, random_state=seed)
    train, test = train_test_split(shuffled, train_size=0.7, random_state=seed)
    return train, test


DATASETS = {
    "salary": Dataset(
        datasets.salary_and_balance, "approved", {"salary": _FREE, "balance": _FREE}, {"balance": ["salary"]}
    ),
    "german": Dataset(
        datasets.german_credit,
        "good_risk",
        {"sex": _FIXED, "age": _RISING, "credit": _MONEY, "duration": Feature(role="mutable")},
        {"credit": ["sex", "age"], "duration": ["credit"]},
    ),
    "adult": Dataset(
        datasets.adult,
        "high_income",
        {
            "age": _RISING,
            "workclass": _FREE,
            "education_num": _RISING,
            "marital_status": _FREE,
            "occupation": _FREE,
            "relationship": _FREE,
            "sex": _FIXED,
            "capital_gain": _MONEY,
            "capital_loss": _MONEY,
            "hours_per_week": _FREE,
            "native_country": _FIXED,
        },
    ),
    "credit": Dataset(
        "credit.csv",
        "no_default",
        {
            "is_male": _FIXED,
            "is_married": _FREE,
            "age_group": _RISING,
            "education_level": _RISING,
            "max_bill": _MONEY,
            "max_payment": _MONEY,
            "months_zero_balance": _FREE,
            "months_low_spending": _FREE,
            "months_high_spending": _FREE,
            "recent_bill": _MONEY,
            "recent_payment": _MONEY,
            "overdue_count": _FREE,
            "months_overdue": _FREE,
            "has_overdue_history": _FREE,
        },
    ),
    "compas": Dataset(
        "compas.csv",
        "no_recidivism",
        {
            "age_group": Feature(
                kind="ordinal", categories=["under_25", "25_to_45", "over_45"], direction="increase"
            ),
            "race": _FIXED,
            "sex": _FIXED,
            "priors_count": _FREE,
            "charge_degree": _FREE,
        },
    ),
}
