"""Boxes of plans: which actions are taken, and a range for each one's change. And what a box can cost.

Arrays are levers (or choices) by boxes. A change is counted in its lever's steps, if it has any.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from typing import Any

import numpy as np

from mace_causal.semantics.action_space import Lever
from mace_causal.semantics.query import Query
from mace_causal.semantics.rounding import as_written
from mace_causal.spec.actions import Plan
from mace_causal.spec.numbers import Bools, Floats, Ints, exact

NO, YES, OPEN = 0, 1, 2
"""Whether an action is taken."""

_ROUNDING = 1e-13
_THINNEST = 1e-11
"""A range is not split once it is this share of its feature's size, nor once it starts that far out."""


@dataclass(frozen=True)
class Boxes:
    taken: Ints
    """For each lever, and then each joint action."""
    low: Floats
    high: Floats
    """The range of a lever that is taken lies on one side of 0. That of any other holds 0."""
    undecided: Bools
    """For each scenario: whether some plans in the box may work there, and others not."""
    wins: Ints
    """In how many scenarios all of them work."""
    blame: Floats
    """For each choice, how much of the remaining doubt it causes."""
    floor: Floats
    """No plan in the box costs less."""

    def __len__(self) -> int:
        return len(self.wins)

    def __getitem__(self, which: Any) -> "Boxes":
        return Boxes(*(getattr(self, field.name)[..., which] for field in fields(self)))

    @staticmethod
    def joined(parts: Sequence["Boxes"]) -> "Boxes":
        columns = ([getattr(part, field.name) for part in parts] for field in fields(Boxes))
        return Boxes(*(np.concatenate(column, axis=-1) for column in columns))

    @property
    def corner(self) -> Floats:
        """The cheapest change of each lever."""
        return np.asarray(np.clip(0.0, self.low, self.high))

    @property
    def is_point(self) -> Bools:
        return np.asarray((self.taken != OPEN).all(axis=0) & (self.low == self.high).all(axis=0))


@dataclass(frozen=True)
class Budget:
    """Holds every plan in a box that is cheap enough: from the corner, each lever may go `down` or `up` so
    far, at a price for each step, while all prices add up to at most `spare`."""

    down: Floats
    up: Floats
    price_down: Floats
    price_up: Floats
    spare: Floats

    def __getitem__(self, which: Any) -> "Budget":
        return Budget(*(getattr(self, field.name)[..., which] for field in fields(self)))


class ActionSpace:
    """The levers and joint actions of one query, in floats."""

    def __init__(self, query: Query) -> None:
        self.query, self.levers = query, list(query.levers.values())
        self.choices = [*query.levers, *query.joint_actions]
        self.units = [lever.unit or Fraction(1) for lever in self.levers]
        self.is_stepped = self._column(lambda lever: lever.unit is not None).astype(bool)
        self._is_category = self._column(lambda lever: lever.variable.kind == "categorical").astype(bool)
        self._rates = [
            self._column(lambda lever, side=side: lever.prices[side].rate * (lever.unit or 1))
            for side in (0, 1)
        ]
        self._per_size = self._column(lambda lever: lever.prices.up.per_size)
        joint_fees = map(query.objective.joint_fee, query.joint_actions)
        self._fees = np.array([*(lever.fee for lever in self.levers), *joint_fees], dtype=float)[:, None]
        self._l2, self._linf = float(query.objective.euclidean), float(query.objective.largest)
        self.sizes = self._column(_usual_size)

    @property
    def usual_cost(self) -> float:
        """The least that it costs to move a feature by its whole range, or its scale."""
        distances = np.where(self._is_category, 1.0, self.sizes)
        costs = np.minimum(*self._rates) * distances * float(self.query.objective.steepness)
        return float(min(costs[costs > 0], default=0.0))

    def _column(self, of_lever: Any) -> Floats:
        return np.array([of_lever(lever) for lever in self.levers], dtype=float).reshape(-1, 1)

    def everything(self, scenarios: int) -> Boxes:
        low, high = (
            self._column(lambda v, end=end: getattr(v, end) / (v.unit or 1)) for end in ("low", "high")
        )
        taken, undecided = np.full((len(self.choices), 1), OPEN), np.ones((scenarios, 1), dtype=bool)
        return Boxes(taken, low, high, undecided, np.zeros(1, dtype=int), np.ones(taken.shape), np.zeros(1))

    def plan(self, taken: Ints, changes: Floats) -> Plan:
        """For one point. A change of 0 is an action only where it holds its feature."""
        actions = {}
        for lever, unit, is_taken, change in zip(self.levers, self.units, taken, changes, strict=False):
            if is_taken == YES and (change or lever.can_hold):
                meant = min(max(exact(change) * unit, lever.low), lever.high)
                actions[lever.variable.name] = as_written(lever.action(Fraction(meant)))
        joints = zip(self.query.joint_actions, taken[len(self.levers) :], strict=True)
        return Plan(actions, tuple(name for name, is_taken in joints if is_taken == YES))

    # What a box costs.

    def cost(self, taken: Ints, changes: Floats) -> Floats:
        sizes = self._sizes(changes)
        total = (self._fees * (taken == YES)).sum(axis=0) + (self._per_size * sizes).sum(axis=0)
        total += self._l2 * np.linalg.norm(sizes, axis=0) + self._linf * sizes.max(axis=0, initial=0)
        for lever, unit, row in zip(self.levers, self.units, changes, strict=True):
            if shares := lever.prices.up.distribution:
                for box in np.flatnonzero(row):
                    shift = shares.share(lever.old + exact(row[box]) * unit) - shares.share(lever.old)
                    total[box] += float(lever.prices[int(row[box] > 0)].per_share * abs(shift))
        return np.asarray(total)

    def _sizes(self, changes: Floats) -> Floats:
        distance = np.where(self._is_category, changes != 0, np.abs(changes))
        return np.asarray(distance * np.where(changes < 0, *self._rates))

    def within(self, boxes: Boxes, ceiling: float) -> Boxes:
        """The boxes that hold a plan this cheap, each cut down to what such plans can reach."""
        boxes = replace(boxes, floor=self.cost(boxes.taken, boxes.corner) * (1 - _ROUNDING))
        boxes = boxes[boxes.floor <= ceiling]
        if ceiling == math.inf:
            return boxes
        count, corner, sizes = len(self.levers), boxes.corner, self._sizes(boxes.corner)
        spare = ceiling * (1 + _ROUNDING) - boxes.floor - self._fees * (boxes.taken == OPEN)
        taken = np.where(spare < 0, NO, boxes.taken)
        spare, norm = np.maximum(spare[:count], 0.0), np.linalg.norm(sizes, axis=0)
        with np.errstate(all="ignore"):
            growth = np.where(self._per_size > 0, spare / self._per_size, np.inf)
            if self._l2:
                extra = spare / self._l2
                growth = np.minimum(growth, np.sqrt(sizes**2 + extra * (2 * norm + extra)) - sizes)
            if self._linf:
                growth = np.minimum(growth, sizes.max(axis=0, initial=0) + spare / self._linf - sizes)
            growth = growth + _ROUNDING * (growth + sizes)
            down, up = (np.where(rate > 0, growth / rate, np.inf) for rate in self._rates)
        # Every other category is equally far.
        down, up = (np.where(self._is_category & (far >= 1), np.inf, far) for far in (down, up))
        down, up = (np.where(self.is_stepped, np.floor(far), far) for far in (down, up))
        low, high = np.maximum(boxes.low, corner - down), np.minimum(boxes.high, corner + up)
        is_off = taken[:count] == NO
        return replace(boxes, taken=taken, low=np.where(is_off, 0.0, low), high=np.where(is_off, 0.0, high))

    def budget(self, boxes: Boxes, ceiling: float) -> Budget:
        """The Euclidean norm is replaced by its tangent at the middle of the box, which lies below it."""
        corner, sizes = boxes.corner, self._sizes(boxes.corner)
        down, up = corner - boxes.low, boxes.high - corner
        # An endless range has no slope to go by, and is followed by its ends alone.
        down, up = (np.where(np.isinf(down + up), 0.0, far) for far in (down, up))
        middle = sizes + np.maximum(down * self._rates[0], up * self._rates[1]) * ~self._is_category / 2
        tangent = middle / np.maximum(np.linalg.norm(middle, axis=0), 1e-300)
        below = self._l2 * (np.linalg.norm(sizes, axis=0) - (tangent * sizes).sum(axis=0))
        per_size = (self._per_size + self._l2 * tangent) * ~self._is_category * (1 - _ROUNDING)
        spare = min(ceiling * (1 + _ROUNDING), 1e300) - boxes.floor + np.maximum(below, 0.0)
        return Budget(down, up, per_size * self._rates[0], per_size * self._rates[1], spare)

    def trial_plans(self, boxes: Boxes, ceiling: float) -> Boxes:
        """In each box, a plan on its diagonal that is worth a try: as far along as the ceiling allows."""
        corner, is_taken = boxes.corner, boxes.taken[: len(self.levers)] == YES
        far = np.where(is_taken, np.where(boxes.high > corner, boxes.high, boxes.low), 0.0)
        far = np.where(np.isinf(far), 2 * corner + np.sign(far) * self.sizes, far)
        with np.errstate(all="ignore"):
            along = np.nan_to_num(
                (ceiling - boxes.floor) / (self.cost(boxes.taken, far) - boxes.floor), nan=1
            )
        along = np.where(boxes.wins >= self.query.request.required, 1e-6, np.minimum(along, 1.0))
        steps = (far - corner) * along
        taken = np.where(boxes.taken == OPEN, NO, boxes.taken)
        return self._at(
            replace(boxes, taken=taken), corner + np.where(self.is_stepped, np.trunc(steps), steps)
        )

    def stretched(self, plans: Boxes, factors: Floats) -> Boxes:
        """Single plans with their numeric actions multiplied, as far as the levers go."""
        reach, changes = self.everything(0), plans.low * factors
        changes = np.clip(np.where(self.is_stepped, np.rint(changes), changes), reach.low, reach.high)
        has_options = self._column(lambda lever: lever.options is not None).astype(bool)
        return self._at(plans, np.where(has_options, plans.low, changes))

    def _at(self, boxes: Boxes, changes: Floats) -> Boxes:
        return replace(boxes, low=changes, high=changes, floor=self.cost(boxes.taken, changes))

    # Splitting.

    def can_split(self, boxes: Boxes) -> Bools:
        """For each choice."""
        corner = np.abs(boxes.corner)
        is_wide = boxes.high - boxes.low > np.where(self.is_stepped, 0, _THINNEST * (corner + self.sizes))
        can = boxes.taken == OPEN
        can[: len(self.levers)] |= is_wide & (corner < np.minimum(self.sizes / _THINNEST, 2.0**52))
        return np.asarray(can)

    def split(self, boxes: Boxes) -> Boxes:
        """Each box along the choice that is most to blame. Together the parts hold all its plans."""
        widths = np.ones(boxes.taken.shape)
        widths[: len(self.levers)] = np.minimum((boxes.high - boxes.low) / self.sizes, 1.0)
        # A jump's blame does not shrink with the range, which must not keep the others waiting for ever.
        blame = (boxes.blame / np.maximum(boxes.blame.max(axis=0), 1e-300) + 1e-6) * widths**0.25
        chosen = np.where(self.can_split(boxes), blame, -1.0).argmax(axis=0)
        is_open, parts = boxes.taken[chosen, np.arange(len(boxes))] == OPEN, []
        for choice in np.unique(chosen):
            if len(these := boxes[(chosen == choice) & is_open]):
                parts += self._decided(these, choice)
            if len(these := boxes[(chosen == choice) & ~is_open]):
                parts += self._halved(these, choice)
        return Boxes.joined(parts)

    def _decided(self, boxes: Boxes, choice: int) -> list[Boxes]:
        if choice >= len(self.levers):
            return [replace(boxes, taken=_with(boxes.taken, choice, answer)) for answer in (NO, YES)]
        lever, taken = self.levers[choice], replace(boxes, taken=_with(boxes.taken, choice, YES))
        parts = [_narrowed(replace(boxes, taken=_with(boxes.taken, choice, NO)), choice, 0.0, 0.0)]
        if lever.can_hold:
            parts.append(_narrowed(taken, choice, 0.0, 0.0))
        if lever.options is not None:
            changes = (float((position - lever.old) / self.units[choice]) for position in lever.options)
            return [*parts, *(_narrowed(taken, choice, change, change) for change in changes)]
        least = lever.variable.min_change / self.units[choice]
        first = float(max(math.ceil(least), 1) if lever.unit else least)
        down, up = taken[taken.low[choice] < 0], taken[taken.high[choice] > 0]
        return [*parts, _narrowed(down, choice, -np.inf, -first), _narrowed(up, choice, first, np.inf)]

    def _halved(self, boxes: Boxes, lever: int) -> list[Boxes]:
        low, high, corner = boxes.low[lever], boxes.high[lever], boxes.corner[lever]
        further = 4 * corner + np.where(high > corner, 1, -1) * self.sizes[lever]
        middle = np.where(np.isinf(high - low), further, low / 2 + high / 2)
        last, first = (np.floor(middle), np.floor(middle) + 1) if self.is_stepped[lever] else (middle, middle)
        return [_narrowed(boxes, lever, -np.inf, last), _narrowed(boxes, lever, first, np.inf)]


def _usual_size(lever: Lever) -> Fraction:
    """Of the lever's feature, in steps."""
    return (lever.variable.scale or lever.variable.span or max(abs(lever.old), Fraction(1))) / (
        lever.unit or 1
    )


def _with(table: Any, row: int, values: Any) -> Any:
    changed = table.copy()
    changed[row] = values
    return changed


def _narrowed(boxes: Boxes, lever: int, low: Any, high: Any) -> Boxes:
    """Those of the boxes that reach into this range, kept to it."""
    low, high = np.maximum(boxes.low[lever], low), np.minimum(boxes.high[lever], high)
    return replace(boxes, low=_with(boxes.low, lever, low), high=_with(boxes.high, lever, high))[low <= high]
