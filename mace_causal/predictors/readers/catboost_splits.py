"""Which way each of a CatBoost model's splits sends a value, worked out in the library's own arithmetic.

A split tests a number, one category, or a target statistic (CTR). A statistic is looked up under a hash of
its elements, which are categorical features and the outcomes of other splits.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mace_causal.predictors.readers.catboost_format import MEANS
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import Bools, Ints

Grid: TypeAlias = Mapping[int, NDArray[Any]]
"""By column, the numbers or the hashes to try. The arrays broadcast against each other."""

_MULTIPLIER = np.uint64(0x4906BA494954CB65)
_COUNTS = ("Counter", "FeatureFreq")
_TYPES = ("Borders", "Buckets", *_COUNTS, *MEANS)


def _key(elements: Sequence[NDArray[Any]]) -> NDArray[np.uint64]:
    key = np.zeros(1, dtype=np.uint64)
    for element in elements:
        key = _MULTIPLIER * (key + _MULTIPLIER * element.astype(np.uint64))
    return key


class _Table:
    """What training counted under each key, and last a row of zeros for any other."""

    def __init__(self, stored: Any) -> None:
        rows = np.array(stored["hash_map"], dtype=object).reshape(-1, stored["hash_stride"])
        keys = np.array([int(key) for key in rows[:, 0]], dtype=np.uint64)
        order = np.argsort(keys)
        self.keys, self.denominator = keys[order], stored["counter_denominator"]
        self.counts = np.vstack([rows[order, 1:].astype(np.float64), np.zeros(rows.shape[1] - 1)])

    def rows(self, keys: NDArray[np.uint64]) -> Ints:
        """-1 for a key that is not there."""
        at = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[at] == keys, at, -1)


def _statistic(ctr: Any, table: _Table) -> NDArray[np.float32]:
    """For each row of the table."""
    kind, counts, border = ctr["ctr_type"], table.counts, ctr["target_border_idx"]
    if kind not in _TYPES:
        raise RecourseError(
            f"This CatBoost model uses the statistic {kind}, which cannot be read. Fit it with the default "
            "simple_ctr and combinations_ctr."
        )
    if kind in MEANS:
        part, whole = counts.T
    elif kind in _COUNTS:
        part, whole = counts[:, 0], np.full(len(counts), table.denominator)
    elif kind == "Buckets":
        part, whole = counts[:, border], counts.sum(axis=1)
    else:
        part, whole = counts[:, 1 if counts.shape[1] == 2 else border + 1 :].sum(axis=1), counts.sum(axis=1)
    above, below, shift, scale = (
        np.float32(ctr[name]) for name in ("prior_numerator", "prior_denomerator", "shift", "scale")
    )
    with np.errstate(all="ignore"):
        share = (part.astype(np.float32) + above) / (whole.astype(np.float32) + below)
    return np.asarray((share + shift) * scale)


class Splits:
    """Columns are numbered as the model is given them, numbers and categories together."""

    def __init__(self, stored: Any) -> None:
        info = stored["features_info"]
        numbers, labels = info.get("float_features", ()), info.get("categorical_features", ())
        self._numbers = {each["feature_index"]: each["flat_feature_index"] for each in numbers}
        self._labels = {each["feature_index"]: each["flat_feature_index"] for each in labels}
        self._one_hot = {each["flat_feature_index"]: each.get("values", []) for each in labels}
        self._ctrs, self._stored_tables = info.get("ctrs", []), stored.get("ctr_data") or {}
        # A split names its statistic only by its place among all the model's borders and one-hot values.
        first = sum(len(each["borders"] or ()) for each in numbers) + sum(map(len, self._one_hot.values()))
        owners = [(at, border) for at, ctr in enumerate(self._ctrs) for border in ctr["borders"] or ()]
        self._owners = dict(enumerate(owners, first))
        self._tables: dict[str, _Table] = {}
        self._statistics: dict[int, NDArray[np.float32]] = {}
        self.categorical = list(self._labels.values())
        self.missing_high = {
            each["flat_feature_index"]
            for each in numbers
            if each["has_nans"] and each["nan_value_treatment"] == "AsTrue"
        }
        """The columns in which a missing number is above every border. In the others it is below."""

    def _table(self, ctr: Any) -> _Table:
        name = ctr["identifier"]
        if name not in self._tables:
            self._tables[name] = _Table(self._stored_tables[name])
        return self._tables[name]

    def _column(self, element: Any) -> int:
        if "float_feature_index" in element:
            return int(self._numbers[element["float_feature_index"]])
        return int(self._labels[element["cat_feature_index"]])

    def _owner(self, split: Any) -> int:
        at, border = self._owners[split["split_index"]]
        if border != split["border"]:
            raise ValueError("a split's border is not that of its statistic")
        return at

    def reads(self, split: Any) -> list[tuple[int, float | None]]:
        """Each column that the split depends on, with the border if it is a number."""
        is_statistic = split["split_type"] == "OnlineCtr"
        elements = self._ctrs[self._owner(split)]["elements"] if is_statistic else [split]
        return [(self._column(element), element.get("border")) for element in elements]

    def _element(self, element: Any, grid: Grid) -> Any:
        values = grid[self._column(element)]
        if "border" in element:
            return values > element["border"]
        return values == element["value"] if "value" in element else values

    def goes_right(self, split: Any, grid: Grid) -> Bools:
        if split["split_type"] != "OnlineCtr":
            return np.asarray(self._element(split, grid))
        at = self._owner(split)
        ctr = self._ctrs[at]
        if at not in self._statistics:
            self._statistics[at] = _statistic(ctr, self._table(ctr))
        rows = self._table(ctr).rows(_key([self._element(element, grid) for element in ctr["elements"]]))
        return np.asarray(self._statistics[at][rows] > np.float32(split["border"]))

    @cached_property
    def _alone(self) -> dict[int, Any]:
        """By column, a statistic of that column alone."""
        single = (ctr for ctr in self._ctrs if len(ctr["elements"]) == 1)
        return {self._column(c["elements"][0]): c for c in single if len(c["elements"][0]) == 2}

    def shows_all(self, column: int) -> bool:
        """Whether the model shows every category that it was fitted on. One-hot splits show only theirs."""
        return column in self._alone

    def shows(self, column: int, hashes: Ints) -> Bools:
        if self.shows_all(column):
            return self._table(self._alone[column]).rows(_key([hashes])) >= 0
        return np.isin(hashes, self._one_hot[column])
