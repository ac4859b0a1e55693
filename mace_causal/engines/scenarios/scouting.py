"""A plan to fall back on. The search works upward in cost, so it has none until it reaches the optimum."""

import math
from dataclasses import replace

import numpy as np

from mace_causal.engines.scenarios.action_boxes import ActionSpace, Boxes
from mace_causal.engines.scenarios.screening import screened
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.replay import Replayed

_STRETCHES = np.array([1.25, 1.6, 2.5, 4.0])
_SHARES_OF_BEST = np.array([0.8, 0.95])
_MOST_DIRECTIONS = 8


class Scout:
    """Boxes that stay open hold plans that nearly work. It takes those further in the same direction."""

    def __init__(self, space: ActionSpace, deadline: Deadline) -> None:
        self._space, self._deadline = space, deadline
        self.best: Replayed | None = None

    def look_beyond(self, plans: Boxes) -> None:
        """Each of `plans` is a box that holds a single plan."""
        plans = plans[plans.floor > 0][:_MOST_DIRECTIONS]
        ceiling = float(self.best.cost) if self.best else math.inf
        factors = _SHARES_OF_BEST[:, None] * ceiling / plans.floor if self.best else _STRETCHES[:, None]
        further = Boxes.joined([self._space.stretched(plans, factor) for factor in factors])
        working = screened(self._space, self._after_a_first_look(further[further.floor < ceiling]), math.inf)
        if len(working):
            at = working.floor.argmin()
            plan = self._space.plan(working.taken[:, at], working.low[:, at])
            found = self._space.query.replayed(plan, self._deadline)
            if found and found.cost < ceiling:
                self.best = found

    def _after_a_first_look(self, plans: Boxes) -> Boxes:
        """Those that a few scenarios do not rule out. Most plans fail in most, so this saves much work."""
        count = len(plans.undecided)
        few = min(2 * (count - self._space.query.request.required) + 4, count)
        is_among_few = np.broadcast_to((np.arange(count) < few)[:, None], plans.undecided.shape)
        hopeful = replace(plans, undecided=is_among_few, wins=np.full(len(plans), count - few))
        left = screened(self._space, hopeful, math.inf)
        return replace(left, undecided=np.ones_like(left.undecided), wins=np.zeros_like(left.wins))
