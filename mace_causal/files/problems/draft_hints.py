"""What the names and values of columns suggest, for a person to confirm."""

import re
from collections.abc import Sequence
from fractions import Fraction

import pandas as pd

from mace_causal.files.tables.matching import fold
from mace_causal.spec.feature import Feature
from mace_causal.spec.variable import Label, Variable

_FIXED = re.compile(
    r"\b(sex|gender|male|female|race|ethnic|ethnicity|caste|religion|nationality|citizenship|disability"
    r"|disabled|marital|married|relationship|birth|birthplace|born|dob|native country|country of origin"
    r"|national origin|foreign worker)\b"
)
_GAP = re.compile(r"[_=:.\s]+")
_FLAG_PREFIXES = ("is", "has", "had", "was", "flag")


def words_of(name: str) -> str:
    """In lower case and between spaces, whether the name is in snake case or camel case."""
    return " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def proposal(variable: Variable) -> tuple[str, str, str] | None:
    """A key, its value and the reason. Only whole words count: `wage` is not `age`."""
    if re.fullmatch(r"Unnamed: 0(\.\d+)*", variable.name):
        return "role", "immutable", "it is the row number that pandas saved, which no model should read"
    words = words_of(variable.name)
    if _FIXED.search(words):
        return "role", "immutable", "nobody can change this, or should be asked to"
    if "age" not in words.split():
        return None
    # A flag such as age_under_25 may fall as age rises.
    if variable.kind == "categorical" or variable.bounds == (Fraction(0), Fraction(1)):
        return "role", "immutable", "it is a band of age, whose order is not known"
    return "direction", "increase", "age only rises"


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
        while rest in (fold(str(label)) for label in dummies):
            rest = "another" if rest == "other" else f"{rest}1"
        while name in data.columns or name in groups:
            name += "_category"
        groups[name] = Feature(categories=[*dummies, *([rest] if lit.min() == 0 else [])], dummies=dummies)
        left = [column for column in left if column not in members]
    return groups


def _starting_with(prefix: str, columns: Sequence[str]) -> list[str]:
    return [column for column in columns if column.startswith(prefix) and column != prefix]
