"""Recognising the 0/1 columns that `get_dummies` makes of one feature."""

import re
from collections.abc import Sequence

import pandas as pd

from mace_causal.spec.feature import Feature
from mace_causal.spec.variable import Label

_GAP = re.compile(r"[_=:.\s]+")
_FLAG_PREFIXES = ("is", "has", "had", "was", "flag")


def dummy_groups(data: pd.DataFrame, columns: Sequence[str]) -> dict[str, Feature]:
    """Sets of 0/1 columns that share a prefix and are never 1 together, each as one feature."""
    left = [c for c in columns if data[c].notna().any() and data[c].dropna().isin([0, 1, False, True]).all()]
    prefixes = dict.fromkeys(column[: gap.end()] for column in left for gap in _GAP.finditer(column))
    groups: dict[str, Feature] = {}
    for prefix in sorted(prefixes, key=len):
        members = _starting_with(prefix, left)
        if len(members) < 2:
            continue
        lit = data[members].dropna().astype(int).sum(axis=1)
        shared = max((p for p in prefixes if _starting_with(p, members) == members), key=len)
        name = shared.rstrip("_=:. \t")
        if not name or lit.max() != 1 or (lit.min() == 0 and name.lower() in _FLAG_PREFIXES):
            continue
        dummies: dict[Label, str] = {column.removeprefix(shared): column for column in members}
        rest = "other"
        while rest in (str(label).casefold().strip("_ ") for label in dummies):
            rest = "another" if rest == "other" else f"{rest}1"
        while name in data.columns or name in groups:
            name += "_category"
        groups[name] = Feature(categories=[*dummies, *([rest] if lit.min() == 0 else [])], dummies=dummies)
        left = [column for column in left if column not in members]
    return groups


def _starting_with(prefix: str, columns: Sequence[str]) -> list[str]:
    return [column for column in columns if column.startswith(prefix) and column != prefix]
