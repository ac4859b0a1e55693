"""The one loop of every solver that works on formulas: solve, check, and refine or exclude.

The formulas allow all that is true and a little more. So having no solution is a proof, while a solution is
only a candidate. One that fails the exact check is used to tighten the formulas.
"""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from mace_causal.encoders.encoding import Encoding, Rejected
from mace_causal.encoders.linear import Values
from mace_causal.semantics.replay import replay
from mace_causal.semantics.rounding import continuous, written_down

Found = TypeVar("Found")


class Refinement(ABC, Generic[Found]):
    """A search for something by counterexample-guided refinement. Any step may raise `Undecided`."""

    def run(self) -> Found | None:
        """What was sought, or None once the formulas have no solution left."""
        while (values := self.solve()) is not None:
            if (found := self.check(values)) is not None:
                return found
            is_refined = self.refine(values)
            if (found := self.look_nearby(values, is_refined)) is not None:
                return found
            if not is_refined:
                self.exclude(values)
        return None

    @abstractmethod
    def solve(self) -> Values | None:
        """A solution of the formulas as they now stand."""

    @abstractmethod
    def check(self, values: Values) -> Found | None:
        """What the solution stands for, if that passes the exact check."""

    @abstractmethod
    def refine(self, values: Values) -> bool:
        """Tighten the enclosures around a failed solution. False if they have nothing to add."""

    def look_nearby(self, values: Values, is_refined: bool) -> Found | None:
        """A second chance for a solution that may have failed only by lying on a boundary."""
        return None

    @abstractmethod
    def exclude(self, values: Values) -> None:
        """Rule out a failed solution that no enclosure explains."""


def refine_around(encoding: Encoding, values: Values) -> bool:
    """`Refinement.refine`, in a search for a plan."""
    if encoding.formulas.refiners and encoding.with_models:
        query, plan = encoding.query, encoding.actions.plan(values)
        # A plan of whole steps may fail on an exact tie, which no enclosure would ever close in on.
        if plan in encoding.refined_at and replay(query.request, written_down(plan)) is None:
            encoding.exclude(plan)
            return True
        if not continuous(query, plan):
            encoding.refined_at.append(plan)
    return encoding.formulas.refine(values)


def exclude_candidate(encoding: Encoding, values: Values) -> None:
    """Rule out a solution whose actions failed the replay, and if a model is why, all that fails with it."""
    if encoding.with_models:
        for index, encoded in enumerate(encoding.scenarios):
            state = encoded.state(values)
            for condition in encoded.scenario.acceptance:
                if condition.forms and not condition.judge([state])[0]:
                    encoding.exclude(Rejected(index, condition, state))
                    return
    encoding.exclude(encoding.actions.plan(values))
