"""Robust plans from any engine: solve for the scenarios that have broken a plan, until none does."""

import math
from collections.abc import Callable
from dataclasses import replace

from mace_causal.engines.protocol import Answer, Engine, Undecided
from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed
from mace_causal.semantics.rounding import round_to_working_plan
from mace_causal.spec.numbers import Bound


class Relaxations:
    """An engine for a query with an adversary, made of one that is told of the active scenarios alone."""

    def __init__(self, start: Callable[[Query, Deadline], Engine], query: Query, deadline: Deadline) -> None:
        assert query.adversary is not None
        self.query, self.adversary, self.deadline, self._start = query, query.adversary, deadline, start
        self._bound: Bound = 0.0
        self._restart()
        self.first_threshold, self.growth = self._engine.first_threshold, self._engine.growth

    def probe(self, threshold: Bound) -> Answer:
        proved = Answer()
        try:
            while proved.lower_bound < threshold or not proved.lower_bound:
                if is_fresh := self._told < len(self.adversary.active):
                    self._restart()
                answer = self._engine.probe(threshold)
                proved = replace(answer, found=None) if answer.lower_bound > proved.lower_bound else proved
                found = answer.found and self._robust(answer.found)
                # A fresh engine may stop once it has proved what was known. That is no sign of a tie.
                is_behind = is_fresh and 0 < answer.lower_bound <= self._bound < threshold
                self._bound = max(self._bound, answer.lower_bound)
                if found or (self._told == len(self.adversary.active) and not is_behind):
                    return replace(proved, found=found)
        except OutOfTime:
            if not proved.lower_bound:
                raise
        return proved

    def _restart(self) -> None:
        self._told = len(self.adversary.active)
        self._engine = self._start(self.query.relaxed, self.deadline)

    def _robust(self, found: Replayed) -> Replayed | None:
        try:
            return None if self.adversary.counterexample(found.plan, self.deadline) else found
        except Undecided:
            # Its worst slip lands on the very boundary. A hair further out, there is no doubt.
            return round_to_working_plan(self.query, found.plan, math.inf, self.deadline)
