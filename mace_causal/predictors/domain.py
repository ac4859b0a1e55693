"""Where a model's transforms have no finite value, as with the logarithm of 0 or a division by it.

Some models take such a value, and are read as they treat it. For the others, it lies outside their domain:
nobody there is accepted.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from itertools import combinations, islice, permutations
from typing import TypeAlias

import numpy as np

from mace_causal.predictors.chains import Step
from mace_causal.predictors.columns import Column, Mixture
from mace_causal.predictors.forms import Point
from mace_causal.predictors.products import value_tree
from mace_causal.predictors.terms import Above, Derived, Is, Missing, value_of
from mace_causal.predictors.to_expression import derived_in_any_row, term_expression
from mace_causal.predictors.truths import ALWAYS, NEVER, all_of, any_of, is_never, is_one, negated
from mace_causal.spec.expressions.tree import Expr, Predicate, difference, number
from mace_causal.spec.numbers import show
from mace_causal.spec.variable import Variable

VAST = float(np.finfo(np.float32).max)
"""Most trees hold their inputs in float32, and raise on a larger one."""
_OUT_OF_REACH = 1e30
_MOST_EXAMPLES = 8
_TRIED = (0.0, -1.0, -2.0, 1.0, -1e6)


@dataclass(frozen=True)
class Stretch:
    """The values of one variable that are above `low`, and at most `high`."""

    feature: str
    low: float
    high: float
    is_category: bool = False
    """Then it holds just the position `high`."""

    @property
    def features(self) -> tuple[str, ...]:
        return (self.feature,)

    @property
    def condition(self) -> Derived:
        name = self.feature
        if self.is_category:
            return Derived(is_one(Is(name, int(self.high))))
        started = (
            is_one(Above(name, self.low)) if self.low > -math.inf else Expr("not", (is_one(Missing(name)),))
        )
        if self.high == math.inf:
            return Derived(started)
        return Derived(Expr("and", (started, Expr("not", (is_one(Above(name, self.high)),)))))

    def contains(self, point: Point) -> bool:
        return self.low < point[self.feature] <= self.high

    def examples(self, ordinary: Point) -> list[Point]:
        """Points in it that are otherwise like this one."""
        inside = self.high if self.high < _OUT_OF_REACH else self.low + max(1.0, abs(self.low))
        return [{**ordinary, self.feature: inside if math.isfinite(inside) else 0.0}]


@dataclass(frozen=True)
class Region:
    """Where a condition on several variables holds."""

    condition: Derived

    @property
    def features(self) -> tuple[str, ...]:
        return self.condition.features

    def contains(self, point: Point) -> bool:
        return bool(value_of(self.condition, point))

    def examples(self, ordinary: Point) -> list[Point]:
        """Those of some likely points that are in it, which may be none."""
        inputs = self.condition.inputs
        names = list(dict.fromkeys(term.feature for term in inputs if not isinstance(term, Is | Missing)))
        groups = [*combinations(names, 1), *combinations(names, 2), names]
        tried = [{**ordinary, **dict.fromkeys(group, x)} for x in _TRIED for group in groups]
        tried += [{**ordinary, a: ordinary[b]} for a, b in permutations(names, 2)]
        tried += [{**ordinary, a: 0.0, b: x} for a, b in permutations(names, 2) for x in (-1.0, 1.0)]
        tried += [{**ordinary, t.feature: float(t.position)} for t in inputs if isinstance(t, Is)]
        tried += [{**ordinary, name: math.nan} for name in self.features]
        return list(islice(filter(self.contains, tried), _MOST_EXAMPLES))


Hazard: TypeAlias = Stretch | Region


def _mixed_hazards(mixture: Mixture) -> Iterator[Hazard]:
    pending = [*mixture.infinite, mixture.gap]
    while pending:
        condition = pending.pop()
        if condition.op == "or":
            pending += condition.args
        elif not (is_never(condition) or _is_gap_in_row(condition)):
            yield _region(condition)
    for stretch in hazards_of(mixture.outer) if mixture.outer else ():
        assert isinstance(stretch, Stretch)
        above, beyond = (_exceeds(mixture, end) for end in (stretch.low, stretch.high))
        yield _region(all_of(negated(any_of(mixture.gap, *mixture.infinite)), above, negated(beyond)))


def _is_gap_in_row(condition: Expr) -> bool:
    """Whether a model takes those is found out for every variable anyway."""
    return condition.op == "above_0" and isinstance(condition.args[0].value, Missing)


def _exceeds(mixture: Mixture, cut: float) -> Expr:
    if abs(cut) > _OUT_OF_REACH:
        return ALWAYS if cut < 0 else NEVER
    return Expr("above_0", (difference(value_tree(mixture.sum), number(Fraction(cut))),))


@lru_cache(maxsize=1 << 10)
def _region(condition: Expr) -> Region:
    return Region(Derived(condition))


def unknown_of(column: Column | Mixture) -> list[Hazard]:
    """Where it cannot be told what the column holds."""
    return [_region(column.unknown)] if isinstance(column, Mixture) and not is_never(column.unknown) else []


def hazards_of(column: Column | Mixture) -> Iterator[Hazard]:
    """Where the column is NaN, infinite or vast, though its variable is not missing."""
    if isinstance(column, Mixture):
        yield from _mixed_hazards(column)
        return
    if not any(isinstance(each, Step) for each in column.operations):
        return
    name = column.variable.name
    flat = column.numeric().flatten(np.array([math.nextafter(-VAST, -math.inf), VAST]))
    ends = np.r_[-np.inf, flat.cuts, np.inf].tolist()
    for piece in np.flatnonzero(~(np.abs(flat.levels[:-1]) <= VAST)).tolist():
        if column.variable.has_categories:
            yield Stretch(name, piece - 1.0, float(piece), is_category=True)
        elif ends[piece] < _OUT_OF_REACH and ends[piece + 1] > -_OUT_OF_REACH:
            yield Stretch(name, ends[piece], ends[piece + 1])


def _merged(hazards: Sequence[Hazard]) -> tuple[Hazard, ...]:
    """The same places, with stretches that touch joined into one."""
    plain = [each for each in hazards if isinstance(each, Stretch) and not each.is_category]
    joined: list[Stretch] = []
    for each in sorted(plain, key=lambda stretch: (stretch.feature, stretch.low)):
        if joined and joined[-1].feature == each.feature and each.low <= joined[-1].high:
            joined[-1] = replace(joined[-1], high=max(joined[-1].high, each.high))
        else:
            joined.append(each)
    return (*joined, *(each for each in hazards if each not in plain))


@dataclass(frozen=True)
class Domain:
    """All points but those in the hazards that the model does not take."""

    excluded: tuple[Hazard, ...] = ()
    predicates: tuple[Predicate, ...] = ()
    """The same for the engines: all of these hold inside it."""
    labels: Mapping[str, tuple[object, ...]] | None = None

    @classmethod
    def without(cls, hazards: Sequence[Hazard], variables: Mapping[str, Variable]) -> "Domain":
        excluded = _merged(hazards)
        trees = (Expr("not", (derived_in_any_row(each.condition, variables),)) for each in excluded)
        predicates = tuple(Predicate("the model has a value", tree) for tree in trees)
        return cls(excluded, predicates, {name: variable.categories for name, variable in variables.items()})

    def contains(self, point: Point) -> bool:
        return not any(hazard.contains(point) for hazard in self.excluded)

    def objection(self, point: Point) -> str | None:
        """What is wrong with a row outside it."""
        hazard = next((hazard for hazard in self.excluded if hazard.contains(point)), None)
        if hazard is None:
            return None
        values = " and ".join(f"{name!r} is {self._shown(name, point[name])}" for name in hazard.features)
        return (
            f"The model has no value where {values}: one of its steps gives no finite number there. "
            "Correct the row, or give the model a step that deals with such values."
        )

    def _shown(self, name: str, x: float) -> str:
        labels = (self.labels or {}).get(name)
        return "missing" if x != x else repr(labels[int(x)]) if labels else show(x)

    def confining(self, equation: Expr) -> Expr:
        """A fitted equation that has no value outside it."""
        if not self.excluded:
            return equation
        outside = Expr("or", tuple(term_expression(hazard.condition) for hazard in self.excluded))
        return Expr("if", (outside, Expr("divide", (number(1), number(0))), equation))
