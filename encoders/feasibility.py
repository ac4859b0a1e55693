"""Which actions a person may take (section 5.2): their symbols, their limits, and the rules over them."""

import math
from dataclasses import dataclass, field
from fractions import Fraction

from mace_causal.encoders.expression import EncodedScenario
from mace_causal.encoders.formulas import Formulas
from mace_causal.encoders.linear import ONE, Formula, Linear, Values
from mace_causal.encoders.reach import lever_within
from mace_causal.semantics.query import Lever, Query
from mace_causal.spec.actions import Action, Plan, Set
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
        self.joints = {
            name: formulas.boolean(f"takes {name}")
            for name in query.joint_actions
            if query.world.joint_actions[name].cost <= threshold
        }

    def declare(self, name: str, low: Bound = -math.inf, high: Bound = math.inf) -> None:
        """Make the symbols for a feature's own action, given that only changes in this range can be legal."""
        lever = lever_within(self.query, name, self.threshold) if name in self.query.levers else None
        if lever and (lever := lever.between(min(low, Fraction(0)), max(high, Fraction(0)))):
            with self.formulas.group(f"actions on {name}"):
                self.moves[name] = self._sized(lever) if lever.options is None else self._picked(lever)

    def joint_effects(self, name: str) -> list[tuple[Formula, Action]]:
        effects = ((taken, self.query.world.joint_actions[key].effects) for key, taken in self.joints.items())
        return [(taken, effect[name]) for taken, effect in effects if name in effect]

    def acts(self, name: str) -> Formula:
        """acts(name): the joint action is taken, or something intervenes on the feature."""
        if name in self.query.world.joint_actions:
            return self.joints.get(name, self.formulas.false)
        own = [self.moves[name].acts] if name in self.moves else []
        return self.formulas.any([*own, *(taken for taken, _ in self.joint_effects(name))])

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
        query, variable = self.query, lever.variable
        return bool(
            lever.can_hold
            or query.cost.l0
            or variable.fixed_cost
            or variable.min_change
            or query.world.max_actions is not None
            or variable.name in query.watched
            or variable.name in query.world.when
            or self.joint_effects(variable.name)
            or (not lever.is_soft and any(variable.name in other.limits for other in query.variants))
        )

    def _sized(self, lever: Lever) -> EncodedAction:
        formulas, name, unit = self.formulas, lever.variable.name, lever.unit or ONE
        what = "change" if unit == 1 else "steps"
        count = formulas.number(
            f"{what} of {name}", lever.low / unit, lever.high / unit, whole=bool(lever.unit)
        )
        formulas.prices.update(dict.fromkeys(count.terms, self.query.cost.l1 * lever.rate * unit))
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
            formulas.prices[pick] = self.query.cost.l1 * lever.rate * distance
        acts = formulas.boolean(f"acts on {variable.name}")
        spare = formulas.indicator(acts) - Linear.sum(
            (ONE, formulas.indicator(pick)) for pick in picks.values()
        )
        formulas.require(formulas.at_least_0(spare) if lever.can_hold else formulas.is_0(spare))
        change = Linear.sum((at - lever.old, formulas.indicator(pick)) for at, pick in picks.items())
        return EncodedAction(lever, change.known_within(lever.low, lever.high), acts, picks)


def encode_compatibility(actions: Actions) -> None:
    """The cap on the number of actions, and at most one Set, with no Add, on each variable."""
    formulas, world = actions.formulas, actions.query.world
    if world.max_actions is not None:
        with formulas.group("max_actions"):
            count = Linear.sum((ONE, formulas.indicator(taken)) for taken in actions.taken().values())
            formulas.require(formulas.at_least_0(-count + world.max_actions))
    with formulas.group("joint actions"):
        for name in world.variables:
            falling = [(taken, isinstance(effect, Set)) for taken, effect in actions.joint_effects(name)]
            if falling and name in actions.moves:
                falling.append((actions.moves[name].acts, not actions.moves[name].lever.is_soft))
            for index, (first, first_sets) in enumerate(falling):
                for second, second_sets in falling[:index]:
                    if first_sets or second_sets:
                        formulas.require(formulas.implies(first, formulas.negation(second)))


def encode_rules(encoded: EncodedScenario, actions: Actions, query: Query) -> None:
    """Each `when`, each rule, and the outcome's goal."""
    formulas = encoded.formulas
    for name, taken in actions.taken().items():
        if name in query.world.when:
            with formulas.group(f"when {name} may be acted on{encoded.name}"):
                formulas.require(formulas.implies(taken, encoded.holds(query.world.when[name])))
    for rule in (*query.rules, *([query.goal] if query.goal else [])):
        with formulas.group(f"{'goal' if rule is query.goal else 'rule'} {rule.text}{encoded.name}"):
            formulas.require(encoded.holds(rule))
