"""What the names and values of columns suggest, for a person to confirm."""

import re
from fractions import Fraction

from mace_causal.spec.variable import Variable

_FIXED = re.compile(
    r"\b(sex|gender|male|female|race|ethnic|ethnicity|caste|religion|nationality|citizenship|disability"
    r"|disabled|marital|married|relationship|birth|birthplace|born|dob|native country|country of origin"
    r"|national origin|foreign worker)\b"
)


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
