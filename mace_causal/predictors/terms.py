"""The inputs of an affine model or a network: most are a simple function of one raw variable."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

from mace_causal.predictors.chains import LARGEST, Chain
from mace_causal.spec.expressions.evaluation import evaluate
from mace_causal.spec.expressions.tree import Expr, nodes
from mace_causal.spec.numbers import exact


@dataclass(frozen=True)
class Value:
    """A real or integer variable, clipped to [low, high], less its centre. It is 0 when missing."""

    feature: str
    low: float = -math.inf
    high: float = math.inf
    centre: float = 0.0
    """Rounding errors are shares of a term's size, so they are bounded more tightly around a scaler's 0."""

    def at(self, x: float) -> float:
        return 0.0 if x != x else min(max(x, self.low), self.high) - self.centre


@dataclass(frozen=True)
class Above:
    """1 when a real or integer variable is strictly above the cut. It is 0 when missing."""

    feature: str
    cut: float

    def at(self, x: float) -> float:
        return float(x > self.cut)


@dataclass(frozen=True)
class Is:
    """1 when an ordinal or categorical variable is at this position. It is 0 when missing."""

    feature: str
    position: int

    def at(self, x: float) -> float:
        return float(x == self.position)


@dataclass(frozen=True)
class Missing:
    """1 when the variable is missing."""

    feature: str

    def at(self, x: float) -> float:
        return float(x != x)


@dataclass(frozen=True)
class Curved:
    """A real or integer variable after a chain of steps, such as a logarithm. It is 0 when missing.

    The chain has a finite value at every float.
    """

    feature: str
    chain: Chain
    span: tuple[float, float]
    """Where the variable usually lies. Box search follows the curve most closely there."""
    whole: bool = False
    """Whether the variable is an integer."""

    def at(self, x: float) -> float:
        return 0.0 if x != x else _value_of(self.chain, x)


@lru_cache(maxsize=1 << 12)
def _value_of(chain: Chain, x: float) -> float:
    """The plans of one row share most of their values."""
    return float(chain.at([x])[0])


SimpleTerm: TypeAlias = Value | Above | Is | Missing | Curved


@dataclass(frozen=True, eq=False)
class Derived:
    """An expression over simple terms, such as a product or a ratio. A true one counts as 1.

    Its `new` nodes hold terms in place of names. Those have a value for a gap and for a code, and so has it.
    """

    tree: Expr

    @cached_property
    def inputs(self) -> tuple[SimpleTerm, ...]:
        return tuple(dict.fromkeys(node.value for node in nodes(self.tree) if node.op == "new"))

    @cached_property
    def features(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(term.feature for term in self.inputs))


Term: TypeAlias = SimpleTerm | Derived


def features_of(term: Term) -> tuple[str, ...]:
    return term.features if isinstance(term, Derived) else (term.feature,)


def value_of(term: Term, point: Mapping[str, float]) -> float:
    if not isinstance(term, Derived):
        return term.at(point[term.feature])
    inputs: Any = {each: exact(each.at(point[each.feature])) for each in term.inputs}
    return float(min(max(evaluate(term.tree, inputs), -LARGEST), LARGEST))


def as_expression(term: Term) -> Expr:
    """As a part of a derived term."""
    return term.tree if isinstance(term, Derived) else Expr("new", value=term)
