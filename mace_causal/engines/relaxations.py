"""Robust plans from any engine: solve for the scenarios that have broken a plan, until none does."""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

from mace_causal.engines.protocol import Answer, Engine, Undecided
from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed, replay
from mace_causal.semantics.request import Scenario
from mace_causal.semantics.rounding import round_to_working_plan
from mace_causal.spec.numbers import Bound

_FIRST_GROWTH = Fraction(26, 25)
"""For a network. Its robust plan mostly costs little more than its plain one, and reach is dear."""


class Relaxations:
    """An engine for a query with an adversary, made of one that is told of some active scenarios alone.

    Each scenario is another copy of a network's neurons, and a new slip mostly does the job of the last.
    So a network's slip is left out once a newer one comes, and is kept for good if it then breaks a plan.
    """

    def __init__(self, start: Callable[[Query, Deadline], Engine], query: Query, deadline: Deadline) -> None:
        assert query.adversary is not None
        self.query, self.adversary, self.deadline, self._start = query, query.adversary, deadline, start
        self._bound: Bound = 0.0
        self._kept: list[Scenario] = []
        self._restart()
        self.first_threshold, self.growth = self._engine.first_threshold, self._engine.growth
        if any(form.neurons for form in query.forms):
            self.growth = _FIRST_GROWTH

    def probe(self, threshold: Bound) -> Answer:
        proved, self.growth = Answer(), min(3 * self.growth - 2, self._engine.growth)
        try:
            while proved.lower_bound < threshold or not proved.lower_bound:
                if is_fresh := self._told != self._wanted():
                    self._restart()
                answer = self._engine.probe(threshold)
                proved = replace(answer, found=None) if answer.lower_bound > proved.lower_bound else proved
                found = answer.found and self._robust(answer.found)
                # A fresh engine may stop once it has proved what was known. That is no sign of a tie.
                is_behind = (
                    is_fresh and not answer.found and 0 < answer.lower_bound <= self._bound < threshold
                )
                self._bound = max(self._bound, answer.lower_bound)
                if found or (self._told == self._wanted() and not is_behind):
                    return replace(proved, found=found)
        except OutOfTime:
            if not proved.lower_bound:
                raise
        return proved

    def _wanted(self) -> list[Scenario]:
        *earlier, latest = self.adversary.active
        return [*(s for s in earlier if not _is_a_networks_slip(s) or s in self._kept), latest]

    def _restart(self) -> None:
        self._told = self._wanted()
        self._engine = self._start(self.query.under(*self._told), self.deadline)

    def _robust(self, found: Replayed) -> Replayed | None:
        for scenario in reversed(self.adversary.active):
            if scenario not in self._told and not replay(self.query.request.under(scenario), found.plan):
                self._kept.append(scenario)
                return None
        try:
            return None if self.adversary.counterexample(found.plan, self.deadline) else found
        except Undecided:
            # Its worst slip lands on the very boundary. A hair further out, there is no doubt.
            return round_to_working_plan(self.query, found.plan, math.inf, self.deadline)


def _is_a_networks_slip(scenario: Scenario) -> bool:
    forms = (form for condition in scenario.acceptance for form in condition.forms)
    return bool(scenario.slips) and any(form.neurons for form in forms)
