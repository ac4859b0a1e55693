"""The search among all of a query's scenarios for one that breaks a plan."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from mace_causal.engines.protocol import SlipSearch, Undecided
from mace_causal.predictors.conditions import Condition
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import replay
from mace_causal.semantics.request import Scenario
from mace_causal.spec.actions import Plan


class ScenarioAdversary:
    """A query's `Adversary`. It replays the scenarios that are fixed, and searches those with slips."""

    def __init__(self, query: Query, slip_search: Callable[[Query, Condition], SlipSearch]) -> None:
        self._query, self._slip_search = query, slip_search
        self._searches: dict[Condition, SlipSearch] = {}
        self._proved: list[Plan] = []
        self.active = [query.scenarios[0]]

    def counterexample(self, plan: Plan, deadline: Deadline) -> Scenario | None:
        if plan in self._proved:
            return None
        failing = next(self._failing(plan, deadline), None)
        if failing is None:
            self._proved.append(plan)
        elif failing not in self.active:
            self.active.append(failing)
        return failing

    def works(self, plan: Plan, deadline: Deadline) -> bool:
        with suppress(Undecided):
            return self.counterexample(plan, deadline) is None
        return False

    def search_for(self, condition: Condition) -> SlipSearch:
        if condition not in self._searches:
            self._searches[condition] = self._slip_search(self._query, condition)
        return self._searches[condition]

    def _failing(self, plan: Plan, deadline: Deadline) -> Iterator[Scenario]:
        further = further_scenarios(self._query)
        for scenario in (scenario for scenario in further if scenario.is_intended):
            deadline.check()
            if not replay(self._query.request.under(scenario), plan):
                yield scenario
        for scenario in (scenario for scenario in further if scenario.slips):
            if failing := self.search_for(scenario.acceptance[0]).failing(scenario, plan, deadline):
                yield failing


def further_scenarios(query: Query) -> list[Scenario]:
    """Those after the first, one condition at a time: the engines need hear only of one that fails."""
    return [
        replace(scenario, acceptance=(condition,))
        for scenario in query.scenarios[1:]
        for condition in scenario.acceptance
    ]
