"""The search: split the cheapest boxes, drop those that cannot work often enough, and try a plan in each."""

import itertools
import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from mace_causal.engines.protocol import Answer
from mace_causal.engines.scenarios.action_boxes import ActionSpace, Boxes
from mace_causal.engines.scenarios.scouting import Scout
from mace_causal.engines.scenarios.screening import screened, survive_cases
from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed
from mace_causal.spec.numbers import Bound, Floats, Ints

_PAIRS = 3000
"""About how many pairs of a box and a scenario are split in one round, for a small model."""
_MOST_BOXES = 512
_FIRST_SHARE, _FIRST_GROWTH, _GROWTH = 1 / 20, Fraction(11, 10), Fraction(2)
_SCALES = 8
"""How many smaller versions of a plan are screened at a time."""
_PLAIN_ROUNDS = 15
"""A search that takes more may be stuck on a jump, so from then on it reasons by cases too."""
_ROUNDS_PER_LOOK = 5
"""How often such a search looks for a plan to fall back on, until it has found one itself."""
_TRIES = 3
"""Of the trial plans that pass the screen, how many are replayed in one round."""


class ScenarioEngine:
    def __init__(self, query: Query, deadline: Deadline, proved: Bound = 0) -> None:
        """No plan is known to cost less than `proved`. The optimum is then mostly just above that."""
        assert query.request.draws is not None
        self.query, self.deadline, self.space = query, deadline, ActionSpace(query)
        self.first_threshold: Bound = _FIRST_SHARE * self.space.usual_cost or math.inf
        self.growth = _FIRST_GROWTH if proved else _GROWTH
        self._scenarios, self._gap = query.request.draws.count, float(query.epsilon) / 2
        size = sum(form.tree_nodes / 5000 + form.neurons / 20 for form in query.forms)
        self._pairs = _PAIRS / (1 + size)
        self._best: Replayed | None = None
        self._ceiling = math.inf
        """Only plans that cost at most this are still of interest."""
        self._scout: Scout | None = Scout(self.space, deadline)
        self._rounds = itertools.count(1)

    def probe(self, threshold: Bound) -> Answer:
        self.deadline.check()
        self._best, self._ceiling = None, float(threshold)
        self.growth = min(3 * self.growth - 2, _GROWTH)
        given_up, pool = math.inf, self.space.everything(self._scenarios)
        rounds = itertools.count()
        try:
            pool = self._examined(pool)
            while len(pool := pool[pool.floor <= self._ceiling]):
                self.deadline.check()
                # Rounding keeps a box open that is too thin to split, so it caps what is proved.
                can_split = self.space.can_split(pool).any(axis=0)
                given_up = min(given_up, pool.floor[~can_split].min(initial=math.inf))
                parents, others = self._cheapest(pool[can_split])
                if next(rounds) > _PLAIN_ROUNDS:
                    parents = parents[survive_cases(self.space, parents, self._ceiling)]
                parts = [self._examined(self.space.split(parents))] if len(parents) else []
                pool = Boxes.joined([others, *parts])
                self._scout_from(pool)
        except OutOfTime:
            # Only now does the scout's plan count, so that it has no say in a search that ends in time.
            self._best = self._best or (self._scout.best if self._scout else None)
        bound = min(self._ceiling, given_up, pool.floor.min(initial=math.inf))
        if bound == float(threshold):
            return Answer(self._best, threshold)
        return Answer(self._best, Fraction(max(bound, 0.0)))

    def _scout_from(self, pool: Boxes) -> None:
        done = next(self._rounds)
        if self._scout and done > _PLAIN_ROUNDS and done % _ROUNDS_PER_LOOK == 0:
            likeliest = pool[np.argsort(-pool.wins - pool.undecided.sum(axis=0) / 2, kind="stable")[:32]]
            self._scout.look_beyond(self.space.trial_plans(likeliest, self._ceiling))

    def _cheapest(self, pool: Boxes) -> tuple[Boxes, Boxes]:
        """A round's worth of boxes, and the rest."""
        order = np.argsort(pool.floor, kind="stable")
        pairs = pool.undecided[:, order[:_MOST_BOXES]].sum(axis=0).cumsum()
        count = max(int((pairs <= self._pairs).sum()), 1)
        return pool[order[:count]], pool[order[count:]]

    def _examined(self, boxes: Boxes) -> Boxes:
        """Those that are left to search. A single plan is settled here, by the replay."""
        boxes = screened(self.space, self.space.within(boxes, self._ceiling), self._ceiling)
        points, boxes = boxes[boxes.is_point], boxes[~boxes.is_point]
        for at in np.argsort(points.floor, kind="stable"):
            if points.floor[at] <= self._ceiling:
                self._try(points.taken[:, at], points.low[:, at])
        self._try_inside(boxes[boxes.floor <= self._ceiling])
        return boxes

    def _try_inside(self, boxes: Boxes) -> None:
        trials = screened(self.space, self.space.trial_plans(boxes, self._ceiling), math.inf)
        for at in np.argsort(trials.floor, kind="stable")[:_TRIES]:
            if self._try(trials.taken[:, at], trials.low[:, at]):
                self._shrink(trials.taken[:, at], trials.low[:, at])
                return

    def _try(self, taken: Ints, changes: Floats) -> bool:
        """Whether this plan works and is the cheapest so far."""
        self.deadline.check()
        found = self.query.replayed(self.space.plan(taken, changes), self.deadline)
        if found is None or found.cost > self._ceiling + self._gap / 2:
            return False
        self._best, self._ceiling = found, min(self._ceiling, float(found.cost) - self._gap)
        self._scout = None
        return True

    def _shrink(self, taken: Ints, changes: Floats) -> None:
        """Scale a working plan's continuous actions down as far as a few rounds of screening allow."""
        assert self._best is not None
        is_stepped, works, fails = self.space.is_stepped, 1.0, 0.0
        cost, plans = (
            float(self._best.cost),
            self.space.everything(self._scenarios)[np.zeros(_SCALES, dtype=int)],
        )
        # The first round looks hardest just below the plan, which is mostly all but tight already.
        scales = 1 - 0.5 * 3.0 ** -np.arange(_SCALES)
        while (changes * ~is_stepped[:, 0]).any() and (works - fails) * cost > self._gap / 2:
            self.deadline.check()
            smaller = np.where(is_stepped, changes[:, None], changes[:, None] * scales)
            plans = replace(
                plans, taken=np.tile(taken[:, None], _SCALES), low=smaller, high=smaller, floor=scales
            )
            works = screened(self.space, plans, math.inf).floor.min(initial=works)
            fails = scales[scales < works].max(initial=fails)
            scales = np.linspace(fails, works, _SCALES + 2)[1:-1]
            if (works - fails) < (1 - works) / 8 or works == 1:
                break  # More precision is wasted on a plan that others will soon undercut.
        if works < 1:
            self._try(taken, np.where(is_stepped[:, 0], changes, changes * works))
