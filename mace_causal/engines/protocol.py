"""The one question that every engine answers."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from fractions import Fraction
from typing import Protocol

from mace_causal.results.findings import ProofKind
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.replay import Replayed
from mace_causal.semantics.request import Scenario
from mace_causal.spec.actions import Plan
from mace_causal.spec.numbers import Bound


class Undecided(Exception):
    """The solver answered "unknown", or rounding leaves the question open. That proves nothing."""


class TooHard(Exception):
    """The effort that was allowed has run out. That proves nothing, and more may."""


@dataclass(frozen=True)
class Answer:
    """Either part may be absent, and if both are, the engine could not tell."""

    found: Replayed | None = None
    """A plan that works. Unless time ran out, it costs at most the threshold plus a quarter of epsilon."""
    lower_bound: Bound = Fraction(0)
    """Proved: no plan costs less. It is infinite if there is no plan at all."""
    proof: ProofKind = "exact"
    candidate: Plan | None = None
    """Only from `propose`: the optimum as floats see it. The bound holds whether or not it works."""

    @property
    def is_decisive(self) -> bool:
        """Whether it tells if there is any plan at all."""
        return self.found is not None or self.lower_bound == math.inf


class Engine(Protocol):
    """Made for one query and one deadline."""

    growth: Fraction
    """By what factor thresholds should grow."""

    @property
    def first_threshold(self) -> Bound:
        """Where the search should start. Infinite if small thresholds save this engine no work."""

    def probe(self, threshold: Bound) -> Answer:
        """Is there a plan this cheap? May raise `OutOfTime`."""


class Proposer(ABC):
    """An engine that can leave the replay to its caller, who may want to tidy the plan first."""

    @abstractmethod
    def propose(self, expected: float = 0.0) -> Answer:
        """Asked at most once, and before any probe. Probes follow if the answer is not enough.

        `expected` is a cost within which a plan is thought to lie. It only says where to start.
        """


class SlipSearch(Protocol):
    """Made for one query. The scenarios that it is given have one condition, and slips with no aim."""

    def failing(self, scenario: Scenario, plan: Plan, deadline: Deadline) -> Scenario | None:
        """The scenario with its slips aimed so that the plan fails; None if it is proved that none does.

        May raise `Undecided` or `OutOfTime`.
        """

    def suspect(self, scenario: Scenario, plan: Plan, deadline: Deadline) -> Scenario | None:
        """The same from a quick look, which may miss one."""
