"""Which actions a person may take (section 5.2): their symbols and their limits."""

import math
from dataclasses import dataclass, field
from fractions import Fraction

from mace_causal.encoders.formulas import Formulas
from mace_causal.encoders.linear import ONE, Formula, Linear, Values
from mace_causal.encoders.reach import lever_within
from mace_causal.semantics.action_space import Lever
from mace_causal.semantics.query import Query
from mace_causal.spec.actions import Plan
from mace_causal.spec.numbers import Bound


@dataclass(frozen=True)
class EncodedAction:
    """One lever's symbols."""

    lever: Lever
    change: Linear
    acts: Formula | None
    """None where nothing depends on whether the action is taken, only on its size."""
    picks: dict[int, Formula] = field(default_factory=dict)
    """For a lever with options: when it picks each."""


class Actions:
    """The unknowns of a query: the actions within reach at a threshold."""

    def __init__(self, formulas: Formulas, query: Query, threshold: Bound) -> None:
        self.formulas, self.query, self.threshold = formulas, query, threshold
        self.moves: dict[str, EncodedAction] = {}
        self.distances: dict[str, Linear] = {}
        """The sizes of the moves, as far as they have been asked for."""
        self.joints = {
            name: formulas.boolean(f"takes {name}")
            for name in query.joint_actions
            if query.objective.joint_fee(name) <= threshold
        }

    def declare(self, name: str, low: Bound = -math.inf, high: Bound = math.inf) -> None:
        """Make the symbols for a feature's own action, given that only changes in this range can be legal."""
        lever = lever_within(self.query.levers[name], self.threshold) if name in self.query.levers else None
        if lever and (lever := lever.between(min(low, Fraction(0)), max(high, Fraction(0)))):
            with self.formulas.group(f"actions on {name}"):
                self.moves[name] = self._sized(lever) if lever.options is None else self._picked(lever)

    def fix(self, plan: Plan) -> None:
        """Put one plan's numbers in place of the unknowns."""
        true = self.formulas.true
        self.joints = dict.fromkeys(plan.joint_actions, true)
        for name, action in plan.actions.items():
            lever = self.query.levers[name]
            self.moves[name] = EncodedAction(lever, Linear.of(lever.change(action)), true)

    def takes(self, name: str) -> Formula:
        """That the joint action, or the feature's own action, is taken."""
        if name not in self.moves:
            return self.joints.get(name, self.formulas.false)
        assert self.moves[name].acts is not None, "Whatever a constraint asks about has a switch."
        return self.moves[name].acts

    def acts(self, name: str) -> Formula:
        return self.formulas.any(map(self.takes, self.query.intervening_on(name)))

    def taken(self) -> dict[str, Formula]:
        return {
            **{name: move.acts for name, move in self.moves.items() if move.acts is not None},
            **self.joints,
        }

    def plan(self, values: Values) -> Plan:
        actions = {}
        for name, move in self.moves.items():
            change = move.change.at(values)
            if change or (move.lever.can_hold and move.acts is not None and values(move.acts)):
                actions[name] = move.lever.action(change)
        return Plan(actions, tuple(name for name, taken in self.joints.items() if values(taken)))

    def other_than(self, plan: Plan) -> Formula:
        """That the actions differ from the plan's in some way."""
        formulas = self.formulas
        if not set(plan.actions) <= set(self.moves) or not set(plan.joint_actions) <= set(self.joints):
            return formulas.true
        same = [t if name in plan.joint_actions else formulas.negation(t) for name, t in self.joints.items()]
        for name, move in self.moves.items():
            change = move.lever.change(plan.actions[name]) if name in plan.actions else 0
            same.append(formulas.is_0(move.change - change))
            if move.lever.can_hold and move.acts is not None:
                same.append(move.acts if name in plan.actions else formulas.negation(move.acts))
        return formulas.negation(formulas.all(same))

    def _needs_switch(self, lever: Lever) -> bool:
        return bool(
            lever.can_hold
            or lever.fee
            or lever.variable.min_change
            or lever.variable.name in self.query.counted
            or len(self.query.intervening_on(lever.variable.name)) > 1
            or (not lever.is_soft and len(self.query.scenarios) > 1)
        )

    def _sized(self, lever: Lever) -> EncodedAction:
        formulas, name, unit = self.formulas, lever.variable.name, lever.unit or ONE
        what = "change" if unit == 1 else "steps"
        count = formulas.number(
            f"{what} of {name}", lever.low / unit, lever.high / unit, whole=bool(lever.unit)
        )
        formulas.prices.update(dict.fromkeys(count.terms, lever.least_price.per_unit * unit))
        change = count * unit
        if not self._needs_switch(lever):
            return EncodedAction(lever, change, None)
        acts = formulas.boolean(f"acts on {name}")
        formulas.require(*(formulas.any([acts, formulas.at_least_0(side)]) for side in (change, -change)))
        least = lever.variable.min_change
        # An action that is neither a change nor a hold must not pass for one where that would count.
        if least or (not lever.can_hold and name in self.query.watched):
            moves = [formulas.at_least_0(side - least, strict=not least) for side in (change, -change)]
            formulas.require(formulas.implies(acts, formulas.any(moves)))
        return EncodedAction(lever, change, acts)

    def _picked(self, lever: Lever) -> EncodedAction:
        formulas, variable = self.formulas, lever.variable
        picks = {
            at: formulas.boolean(f"picks {variable.name} = {variable.categories[at]}")
            for at in lever.options or ()
        }
        for at, pick in picks.items():
            distance = 1 if variable.kind == "categorical" else abs(at - lever.old)
            formulas.prices[pick] = lever.price_of(lever.action(at - lever.old)).per_unit * distance
        acts = formulas.boolean(f"acts on {variable.name}")
        spare = formulas.indicator(acts) - Linear.sum(
            (ONE, formulas.indicator(pick)) for pick in picks.values()
        )
        formulas.require(formulas.at_least_0(spare) if lever.can_hold else formulas.is_0(spare))
        change = Linear.sum((at - lever.old, formulas.indicator(pick)) for at, pick in picks.items())
        return EncodedAction(lever, change.known_within(lever.low, lever.high), acts, picks)
