"""Tying labels to a CatBoost model, which holds only hashes of their texts."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from mace_causal.predictors.column_usage import ColumnUsage, plain
from mace_causal.predictors.columns import Column, is_gap
from mace_causal.predictors.readers.catboost_format import saved
from mace_causal.predictors.readers.catboost_splits import Splits
from mace_causal.spec.errors import RecourseError, listing
from mace_causal.spec.labels import spelling_key
from mace_causal.spec.numbers import Ints

_FILLERS = ("nan", "NaN", "NA", "N/A", "n/a", "<NA>", "None", "none", "NULL", "null", "?", "-")
"""CatBoost takes no missing label, so people fill gaps with texts that a file's reader takes for gaps."""
_WIDEST_CODE = 10


def _text(label: Any) -> str | None:
    """What CatBoost hashes, or None if it takes no such label. A step's whole numbers are floats to us."""
    label = plain(label)
    if isinstance(label, str):
        return label
    is_whole = isinstance(label, int) or (isinstance(label, float) and label.is_integer())
    return str(int(label)) if is_whole else None


@lru_cache(maxsize=64)
def _hashes_of(texts: frozenset[str]) -> dict[str, int]:
    """CatBoost has no function for this, but it lists the hashes of a table that is saved with a model."""
    import catboost

    def table(labels: Sequence[str]) -> Any:
        return catboost.Pool([[label, at] for at, label in enumerate(labels)], cat_features=[0])

    carrier = catboost.CatBoostRegressor(
        iterations=1, depth=1, thread_count=1, allow_writing_files=False, logging_level="Silent"
    ).fit([["a", 0], ["b", 1]], [0, 1], cat_features=[0])
    found: dict[str, int] = {}
    # Of texts that share a hash, only one is listed each time.
    while left := sorted(texts.difference(found)):
        listed = json.loads(saved(carrier, format="json", pool=table(left)))["features_info"]
        found |= {entry["value"]: entry["hash"] for entry in listed["cat_features_hash"]}
        if found.keys().isdisjoint(left):
            raise RecourseError(f"CatBoost gives no hash for {listing(left)}. Rename those categories.")
    return found


def _hashes(texts: Sequence[str]) -> Ints:
    """As the signed numbers that a model holds."""
    found = _hashes_of(frozenset(texts)) if texts else {}
    return np.array([found[text] for text in texts], dtype=np.int64).astype(np.int32).astype(np.int64)


def _respellings(label: Any) -> list[str]:
    """The other texts that a file's reader, or pandas, turns into this whole number or truth value."""
    key = spelling_key(label)
    if not (isinstance(key, float) and key.is_integer()):
        return []
    whole = int(label) if isinstance(label, int) else int(key)
    words = [case(str(bool(whole))) for case in (str, str.lower, str.upper)] if whole in (0, 1) else []
    return [f"{whole}.0", *(f"{whole:0{width}}" for width in range(1, _WIDEST_CODE + 1)), *words]


def _fitted_labels(held: Sequence[Any], splits: Splits, index: int) -> list[Any]:
    """Those of the labels that the model may have met, each in the spelling in which it did."""

    def shown(texts: Iterable[str]) -> list[str]:
        texts = list(dict.fromkeys(texts))
        return [text for text, met in zip(texts, splits.shows(index, _hashes(texts)), strict=True) if met]

    texts = {label: _text(label) or str(label) for label in held}
    others = {label: _respellings(label) for label in held}
    met = set(shown([*texts.values(), *(text for each in others.values() for text in each), *_FILLERS]))
    unclaimed = met.difference(texts.values())
    labels = []
    for label, text in texts.items():
        if text not in met and (respelled := [other for other in others[label] if other in unclaimed]):
            labels.append(respelled[0])
        elif text in met or not splits.shows_all(index):
            labels.append(label)
    labels += [text for text in _FILLERS if text in unclaimed]
    if any(isinstance(label, str) for label in labels):
        return [texts.get(label, label) for label in labels]
    return labels


def note_labels(column: Column, splits: Splits, index: int, usage: ColumnUsage) -> None:
    """Take note of a column that the model has as its categorical feature at `index`."""
    if not column.raw:
        return
    usage.hashed.add(column.source)
    usage.objects.add(column.source)  # CatBoost raises on a float, even a whole one.
    if held := usage.values(column.source):
        labels = _fitted_labels(held, splits, index)
        usage.learn(column, labels or held)
        if not set(labels) <= {*held, *map(_text, held), *_FILLERS}:
            usage.check_spelling(column, labels, "CatBoost booster")


def coded(column: Column) -> tuple[Column, Ints]:
    """The column as codes, and the hash of each code."""
    if column.sloped.any():
        raise RecourseError(
            f"CatBoost takes {column.source!r} as categories, and does not keep their labels. Declare it "
            'with kind="categorical" or "ordinal", and list its categories or pass data.'
        )
    texts = [_text(level) for level in column.levels]
    strays = [level for level, text in zip(column.levels, texts, strict=True) if text is None]
    if strays := [level for level in strays if not is_gap(level)]:
        raise RecourseError(
            f"CatBoost takes only text and whole numbers as categories, but {column.source!r} can be "
            f"{listing(strays)}. Give the column the type that it had in training."
        )
    codes = {text: code for code, text in enumerate(dict.fromkeys(t for t in texts if t is not None))}
    # CatBoost raises on a missing label, so any code will do.
    levels = np.array([0 if text is None else codes[text] for text in texts], dtype=np.float64)
    return replace(column.holding(levels), dtype=levels.dtype), _hashes(list(codes))
