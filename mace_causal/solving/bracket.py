"""What is known of the optimum while a search goes on."""

import math
from dataclasses import dataclass
from fractions import Fraction

from mace_causal.engines.protocol import Answer
from mace_causal.results.findings import ProofKind
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed
from mace_causal.solving.polish import without_idle_actions
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import Bound

# Writing a plan's numbers as floats moves its cost, by far less than this share of epsilon.
_ROUNDING_OF_COSTS = Fraction(1, 1000)


@dataclass
class Bracket:
    """The optimum lies between a proved bound and the cost of a plan that works."""

    lower_bound: Bound = Fraction(0)
    best: Replayed | None = None
    proof: ProofKind = "exact"

    @property
    def upper_bound(self) -> Bound:
        return self.best.cost if self.best else math.inf

    def is_within(self, gap: Fraction) -> bool:
        return self.lower_bound == math.inf or self.upper_bound - self.lower_bound <= gap


def take(query: Query, answer: Answer, bracket: Bracket, deadline: Deadline) -> None:
    """Narrow the bracket by what an engine has proved and found."""
    if answer.lower_bound > bracket.lower_bound:
        bracket.lower_bound, bracket.proof = answer.lower_bound, answer.proof
    if answer.found and answer.found.cost < bracket.upper_bound:
        bracket.best = without_idle_actions(query, answer.found, deadline, bracket.lower_bound)
    if bracket.best:
        refuse_undercut(query, bracket)


def refuse_undercut(query: Query, bracket: Bracket) -> None:
    low, high = bracket.lower_bound, bracket.upper_bound
    if low > high and low > high + _ROUNDING_OF_COSTS * query.asked:
        raise RecourseError(
            "A plan that works costs less than a bound that was proved, so no result could be trusted. "
            "If you registered a reader, it is not equivalent to the model. Otherwise, please report it."
        )
