"""A row on its way to a result."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from mace_causal.semantics.query import Query
from mace_causal.solving.bracket import Bracket
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.noise.chances import Chance
from mace_causal.spec.variable import State

Avoided: TypeAlias = tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Search:
    """How a row's search ended."""

    query: Query | None
    """None if time ran out before it was posed."""
    engine: str | None
    """None if the row turned out to need no plan."""
    bracket: Bracket
    price_of_robustness: float | None = None
    warnings: tuple[str, ...] = ()
    chance: Chance | None = None
    """Under a confidence: how its plan fares. The judges have already seen it, in every draw."""


@dataclass
class Row:
    compiled: CompiledProblem
    """With the row's preferences."""
    preferences: dict[str, dict[str, Any]]
    record: Mapping[Any, Any]
    state: State
    seconds: float = 0.0
    is_accepted: bool = False
    """The judges' word on `latest`."""
    rejected_by: tuple[str, ...] = ()
    """Those of them that turn down the row as it came."""
    search: Search | None = None
    """None until then, and for a row that is accepted as it is."""

    @property
    def latest(self) -> State | None:
        """The row as it came, or after its search, where its plan leads."""
        if self.search is None:
            return self.state
        if chance := self.search.chance:
            unknown = (n for n in self.compiled.model.features if chance.typical[n] is None)
            return chance.typical if all(self.state[name] is None for name in unknown) else None
        return self.search.bracket.best.new if self.search.bracket.best else None
