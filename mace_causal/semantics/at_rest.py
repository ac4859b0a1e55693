"""The levers of variables that only their own action can move. Rows share most values, so these are kept."""

from fractions import Fraction
from weakref import WeakKeyDictionary, proxy

from mace_causal.semantics.action_space import Lever, lever_of, limits_of
from mace_causal.semantics.cost import Objective
from mace_causal.semantics.statement import Assignment, LinearValue
from mace_causal.spec.expressions.tree import number
from mace_causal.spec.variable import Variable

_MOST_KEPT = 2048


class LeversAtRest:
    def __init__(self, objective: Objective) -> None:
        self._objective: Objective = proxy(objective)
        self._kept: dict[tuple[int, int, int], tuple[Lever, Assignment]] = {}

    def of(self, variable: Variable, old: Fraction) -> tuple[Lever, Assignment] | None:
        """None if there is nothing to do."""
        # A lever holds its variable, so no other can get that `id` while it is kept.
        if found := self._kept.get(key := (id(variable), *old.as_integer_ratio())):
            return found
        limits, prices = limits_of(variable, old), self._objective.prices(variable.name)
        if (lever := lever_of(variable, old, limits, prices, driven=False, watched=False)) is None:
            return None
        if len(self._kept) >= _MOST_KEPT:
            self._kept.clear()
        self._kept[key] = lever, Assignment(number(old), *limits, False, frozenset(), LinearValue(old, {}))
        return self._kept[key]


_BY_OBJECTIVE: WeakKeyDictionary[Objective, LeversAtRest] = WeakKeyDictionary()


def levers_at_rest(objective: Objective) -> LeversAtRest:
    if objective not in _BY_OBJECTIVE:
        _BY_OBJECTIVE[objective] = LeversAtRest(objective)
    return _BY_OBJECTIVE[objective]
