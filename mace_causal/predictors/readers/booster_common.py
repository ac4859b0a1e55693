"""What the readers for XGBoost and LightGBM share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Cells, Column, Mixture, unmixed
from mace_causal.predictors.raw_splits import Tree
from mace_causal.spec.errors import RecourseError


@dataclass(frozen=True, eq=False)
class BareRegressor:
    """A Booster with scikit-learn's methods."""

    booster: Any
    method: str

    def predict(self, table: Any) -> Cells:
        return np.asarray(getattr(self.booster, self.method)(table))


class BareClassifier(BareRegressor):
    """A Booster that reports probabilities. Its classes are 0, 1 and so on; the likeliest is predicted."""

    def predict_proba(self, table: Any) -> Cells:
        shares = super().predict(table)
        return np.column_stack([1 - shares, shares]) if shares.ndim == 1 else shares

    def predict(self, table: Any) -> Cells:
        shares = super().predict(table)
        return (shares > 0.5).astype(int) if shares.ndim == 1 else shares.argmax(axis=1)


def recode(given: Column | Mixture, categories: Sequence[Any], usage: ColumnUsage, library: str) -> Column:
    """A pandas categorical as its codes at training, with NaN for any other value."""
    column = unmixed(given, "A native categorical feature").single_out(categories)
    usage.learn(column, categories)
    usage.check_spelling(column, categories, f"{library} booster")
    usage.native[column.source] = tuple(categories)
    codes = {label: code for code, label in enumerate(categories)}
    levels = np.array([codes.get(level, np.nan) for level in column.levels], dtype=np.float64)
    return column.holding(levels)


def listed_codes(trees: Sequence[Tree], width: int) -> list[set[int]]:
    """Per column, the codes that some split lists."""
    codes: list[set[int]] = [set() for _ in range(width)]
    for tree in trees:
        for node, members in tree.members.items():
            if tree.column[node] >= 0:
                codes[tree.column[node]] |= members
    return codes


def unreadable(model: Any, what: str, instead: str) -> RecourseError:
    library = "XGBoost" if type(model).__module__.startswith("xgboost") else "LightGBM"
    return RecourseError(f"This {library} model uses {what}, which cannot be read. Fit it with {instead}.")
