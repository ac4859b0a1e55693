"""Tidying a plan's numbers in floats: no slivers of actions, and as few digits as work."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query
from mace_causal.semantics.rounding import decimal_place
from mace_causal.semantics.screen import Numbers, Screen, numbers_of, with_numbers
from mace_causal.spec.actions import Plan
from mace_causal.spec.numbers import to_float

_HIGHEST_PLACE = 300
_MOST_HEIRS = 8
"""How many of the largest actions are offered the job of a sliver."""
_SLIVER = 50
"""An action is one if it costs less than this many times epsilon."""


def tidied_in_floats(
    query: Query,
    plan: Plan,
    floor: float,
    budget: float,
    deadline: Deadline,
    is_allowed: Callable[[Numbers], bool] = lambda numbers: True,
    *,
    on_trust: bool = False,
) -> Plan:
    """A plan that has yet to be replayed, or the same one. For a query of which a screen sees acceptance.

    `on_trust` is for a plan that has only just crossed the cuts of trees. A little more of each action then
    nearly always works, and a little less does not, so the model is not asked.
    """
    screen = Screen(query, plan)

    def may_work(numbers: Numbers) -> bool:
        deadline.check()
        return is_allowed(numbers) and screen.may_work(numbers)

    steps = list(
        Tidying(screen, floor, budget, may_work, is_allowed if on_trust else None).steps(numbers_of(plan))
    )
    return with_numbers(plan, steps[-1]) if steps else plan


@dataclass(frozen=True)
class Tidying:
    screen: Screen
    floor: float
    """A proved bound, below which nothing works."""
    budget: float
    works: Callable[[Numbers], bool]
    """A look in floats, or a replay."""
    trusted: Callable[[Numbers], bool] | None = None
    """If given, actions are only rounded outward, and this stands in for `works` there."""

    def steps(self, numbers: Numbers) -> Iterator[Numbers]:
        """Ever tidier numbers, all of which work."""
        for merged in self._without_slivers(numbers):
            yield (numbers := merged)
        yield from self._shortened(numbers)

    def _passes(self, numbers: Numbers, works: Callable[[Numbers], bool]) -> bool:
        return self.screen.may_cost(numbers, self.floor, self.budget) and works(numbers)

    def _without_slivers(self, numbers: Numbers) -> Iterator[Numbers]:
        """Within epsilon, a solver may split an action's job with a sliver of another. Give it back."""
        if len(numbers) < 2 or self.screen.has_separate_cuts:
            return
        screen, query = self.screen, self.screen.query
        steepness, small = to_float(query.objective.steepness), _SLIVER * to_float(query.epsilon)
        free = [n for n, x in numbers.items() if x != screen.origin(n) and self._is_free(n, x)]
        largest = sorted(free, key=lambda name: screen.size(name, numbers[name]))[-_MOST_HEIRS:]
        for sliver in free:
            if screen.size(sliver, numbers[sliver]) * steepness >= small:
                continue
            rest = {name: number for name, number in numbers.items() if name != sliver}
            if (spare := self.budget - screen.cost(rest)[1]) >= small:
                continue
            for heir in filter(largest.__contains__, rest):
                price = screen.price(heir, rest[heir]).in_floats.rate * steepness
                growth = 0.99 * spare / price if price else 0.0
                growth = growth // 1 if query.levers[heir].unit else growth
                grown = rest[heir] + (growth if rest[heir] > screen.origin(heir) else -growth)
                if self._passes(tried := rest | {heir: screen.within_range(heir, grown)}, self.works):
                    yield (numbers := tried)
                    break

    def _shortened(self, numbers: Numbers) -> Iterator[Numbers]:
        """Round each action to as few digits as work: all at one precision, before any tries the next."""
        screen, places = self.screen, {}
        for name, number in numbers.items():
            if (change := number - screen.origin(name)) and self._is_free(name, number):
                places[name] = min(decimal_place(max(abs(number), abs(change))) + 1, _HIGHEST_PLACE)
        price = {name: screen.price(name, numbers[name]).in_floats.per_unit for name in places}
        while places:
            for name, place in list(places.items()):
                nearest = round(numbers[name], -place)
                places[name] -= 1
                if nearest == numbers[name]:
                    del places[name]
                # Past this, the cost would leave its range either way.
                elif price[name] * abs(nearest - numbers[name]) <= self.budget - self.floor:
                    for number in self._either_side(name, numbers[name], place):
                        if self._passes(tried := {**numbers, name: number}, self.trusted or self.works):
                            yield (numbers := tried)
                            del places[name]
                            break

    def _is_free(self, name: str, number: float) -> bool:
        """Whether an action can vary freely: it is real, or a unit costs next to nothing, as with money."""
        query = self.screen.query
        lever = query.levers[name]
        if lever.unit is None:
            return True
        is_cheap = self.screen.price(name, number).in_floats.rate < to_float(query.epsilon)
        return is_cheap and lever.unit == 1 and not lever.variable.has_categories

    def _either_side(self, name: str, number: float, place: int) -> Iterator[float]:
        """The multiples of 10 ** place short of the number and then beyond it, kept to the lever's range."""
        origin, nearest = self.screen.origin(name), round(number, -place)
        other = round(nearest + (1 if nearest < number else -1) * 10.0**place, -place)
        short, beyond = sorted((nearest, other), reverse=number < origin)
        for multiple in (beyond,) if self.trusted else (short, beyond):
            if (end := self.screen.within_range(name, multiple)) != origin:
                yield end
