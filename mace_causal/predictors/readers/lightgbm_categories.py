"""Which columns LightGBM was given as pandas categoricals. It keeps their categories, but not their places.

It does keep, for each column, the numbers that its trees were grown on. For a pandas categorical those are
codes. So the lists of categories are laid over the columns in every way that keeps their order, and the
answer stands only if one way is left.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Column, Columns
from mace_causal.spec.labels import spelling_key
from mace_causal.spec.variable import Label

Keys: TypeAlias = tuple[Label, ...]
"""A list of categories, each as its `spelling_key`."""
Places: TypeAlias = tuple[int, ...]


def numbers_seen(info: str) -> list[float]:
    """From an entry of `feature_infos`: a column's least and greatest value, or else its category codes."""
    if info.startswith("["):
        return [float(end) for end in info.strip("[]").split(":")]
    return [float(code) for code in re.findall(r"-?\d+", info) if code != "-1"]


@dataclass(frozen=True)
class _Candidate:
    """A raw column, and what is known of it on either side of LightGBM's encoding."""

    name: str
    seen: list[float]
    usage: ColumnUsage

    @cached_property
    def values(self) -> set[Label]:
        return set(map(spelling_key, self.usage.values(self.name)))

    def may_be(self, categories: Keys | None) -> bool:
        """Whether nothing rules out that it had these categories, or with None, that it had none."""
        if categories is None:
            return not self.usage.holds_text(self.name)
        if not all(code.is_integer() and code < len(categories) and code >= 0 for code in self.seen):
            return False
        return not self.values or not self.values.isdisjoint(categories)

    def fits(self, categories: Keys | None) -> bool:
        """Whether its values would then give the very numbers that LightGBM saw."""
        if not self.values:
            return True
        if categories is None:
            return self.values.issuperset(self.seen)
        return {categories[int(code)] for code in self.seen} <= self.values <= set(categories)

    def is_stated_as(self, categories: Keys | None) -> bool:
        stated = getattr(self.usage.stated.get(self.name), "categories", None) or ()
        return categories is None or set(map(spelling_key, stated)) == set(categories)


def _layouts(
    by_codes: Places, options: Sequence[Callable[[Keys | None], bool]], lists: Sequence[Keys]
) -> list[Places]:
    """Up to two ways to place the lists that differ in effect. `options` says what each column allows.

    Of ways with the same effect, the one with most lists on the columns that are split `by_codes` is kept.
    """
    # The categories 0, 1, 2 are their own codes, so their place makes no difference.
    matters = [categories != tuple(range(len(categories))) for categories in lists]
    ways: list[dict[Places, Places]] = [{(): ()}, *({} for _ in lists)]
    for place, allows in enumerate(options):
        grown = [dict(way) if allows(None) else {} for way in ways]
        for done, categories in enumerate(lists):
            for effect, places in ways[done].items() if allows(categories) else ():
                key, found = (*effect, place) if matters[done] else effect, grown[done + 1]
                if key in found or len(found) < 2:
                    rivals = [way for way in (found.get(key), (*places, place)) if way]
                    found[key] = max(rivals, key=lambda way: len(set(way).intersection(by_codes)))
        ways = grown
    return list(ways[-1].values())


def categorical_places(
    stored: Sequence[Sequence[Any]], infos: Sequence[str], columns: Columns, usage: ColumnUsage
) -> Places | None:
    """The place of each of the `stored` lists of categories, or None if that cannot be known."""
    lists = [tuple(map(spelling_key, categories)) for categories in stored]
    by_codes = tuple(place for place, info in enumerate(infos) if info[0] != "[" and info != "none")
    candidates = {
        place: _Candidate(column.source, numbers_seen(info), usage)
        for place, (column, info) in enumerate(zip(columns, infos, strict=True))
        if isinstance(column, Column) and column.raw
    }

    def possible(places: Places) -> bool:
        chosen = dict(zip(places, lists, strict=False))
        are_all_placed = len(places) == len(lists) and candidates.keys() >= set(places)
        return are_all_placed and all(c.may_be(chosen.get(place)) for place, c in candidates.items())

    def layouts(test: Callable[[_Candidate, Keys | None], bool]) -> list[Places]:
        def options(column: _Candidate | None) -> Callable[[Keys | None], bool]:
            if column is None or not any(map(column.may_be, lists)):
                return lambda categories: categories is None
            return lambda categories: column.may_be(categories) and test(column, categories)

        return _layouts(by_codes, [options(candidates.get(place)) for place in range(len(columns))], lists)

    typed = tuple(place for place, column in candidates.items() if column.name in usage.declared)
    if possible(typed):
        return typed
    for test in (lambda column, categories: True, _Candidate.fits, _Candidate.is_stated_as):
        if len(found := layouts(test)) == 1:
            return found[0]
    # With no data to go by, a wrong place for words cannot pass unnoticed: no row would hold them there.
    are_words = all(any(isinstance(label, str) for label in categories) for categories in lists)
    return by_codes if usage.data is None and are_words and possible(by_codes) else None
