"""Where a probability is a function of one score: the ordinary request that asks for just enough of it.

That is so when at most one condition is uncertain, and that one compares a score with noise that the size
of no action can alter. The score is the outcome's own equation or a linear model. The noise is the outcome's
own, and over a subpopulation, Gaussian noise that reaches the score through linear equations.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import combinations
from typing import Any

from mace_causal.predictors.conditions import Condition, TextRule
from mace_causal.semantics.action_space import bounds_of
from mace_causal.semantics.noise.hurdles import Hurdle, Inexact, least_score
from mace_causal.semantics.noise.scores import (
    NoClosedForm,
    Score,
    linear_parts,
    score_of_goal,
    score_of_model,
)
from mace_causal.semantics.noise.uncertainty import Uncertainty, descendants, upstream
from mace_causal.spec.actions import Plan
from mace_causal.spec.expressions.evaluation import evaluate
from mace_causal.spec.expressions.tree import (
    Expr,
    Predicate,
    added_terms,
    difference,
    names,
    number,
    substitute,
)
from mace_causal.spec.noise.laws import StatedLaw
from mace_causal.spec.numbers import exact, is_quantity
from mace_causal.spec.variable import State, Variable
from mace_causal.spec.world import World

_MOST_LEVERS = 6
"""Upstream of Gaussian noise. Each set of them has a threshold of its own."""
_FAR_TAIL = 9
_ALWAYS = TextRule(Predicate("true", Expr("truth", value=True)))


@dataclass(frozen=True)
class _Case:
    """What the score faces when one set of levers is pulled."""

    shift: float = 0.0
    """From the score with this person's own noise, to its mean under fresh noise."""
    hurdle: Hurdle | None = None
    """None if nothing is left to chance."""
    chance: float | None = None
    """If the actions do not reach the outcome, the probability that the row itself gives its goal."""


@dataclass(frozen=True)
class ClosedForm:
    world: World
    """Without what is uncertain and of no concern. It allows every plan that the problem's own world does."""
    acceptance: tuple[Condition, ...]
    """The conditions that are certain."""
    rules: tuple[Predicate, ...]
    """That the score is high enough, and the limits of actions whose features' bounds were widened."""
    score: Score | None
    """None if nothing is uncertain."""
    _cases: Mapping[frozenset[str], _Case]

    def probability(self, plan: Plan, new: State) -> float:
        """For a plan that meets the certain conditions, and leads to `new` in this world."""
        if self.score is None:
            return 1.0
        case = self._cases[frozenset(plan.actions) & max(self._cases, key=len)]
        if case.chance is not None:
            return case.chance
        if case.hurdle is None:
            return float(evaluate(self.score.clears(0.0), new))
        return case.hurdle.chance(float(evaluate(self.score.tree, new)) + case.shift)


def closed_form(
    uncertainty: Uncertainty,
    acceptance: tuple[Condition, ...],
    with_goal: bool,
    acted_on: Collection[str],
    level: float,
) -> ClosedForm | None:
    try:
        return _closed_form(uncertainty, acceptance, with_goal, acted_on, level)
    except (NoClosedForm, Inexact):
        return None


def _closed_form(
    uncertainty: Uncertainty,
    acceptance: tuple[Condition, ...],
    with_goal: bool,
    acted_on: Collection[str],
    level: float,
) -> ClosedForm:
    world, uncertain = uncertainty.person.world, uncertainty.uncertain
    ruled = (names(rule.tree, "new", "old", "acts") for rule in (*world.rules, *world.when.values()))
    if not uncertain.isdisjoint(world.plausibility_inputs.union(*ruled)):
        raise NoClosedForm
    certain = tuple(condition for condition in acceptance if uncertain.isdisjoint(condition.features))
    scores = [score_of_model(uncertainty, condition) for condition in acceptance if condition not in certain]
    goal = world.goal if with_goal else None
    if goal and uncertain & names(goal.tree, "new"):
        scores.append(score_of_goal(uncertainty, goal))
        goal = None
    if len(scores) > 1:
        raise NoClosedForm
    score, read = next(iter(scores), None), frozenset(name for c in certain for name in c.features)
    scored = names(score.tree, "new") if score else set()
    carriers = uncertain & upstream(world, scored)
    followed = {name: e for name, e in world.equations.items() if name not in uncertain - carriers}
    policy = tuple(rule for rule in world.policy if uncertain.isdisjoint(names(rule.tree, "new")))
    plain = replace(world, equations=followed, inputs=read | scored, policy=policy, goal=goal)
    plain = replace(plain, noiseless=world.noiseless & followed.keys())
    if score is None:
        return ClosedForm(plain, certain or (_ALWAYS,), (), None, {})
    noise = _GaussianNoise(uncertainty, score, carriers)
    levers = noise.levers(acted_on)
    cases = {
        frozenset(pulled): noise.case(pulled)
        for count in range(len(levers) + 1)
        for pulled in combinations(levers, count)
    }
    enough = Predicate(
        f"a probability of at least {level}", _enough(score, cases, levers, frozenset(), level)
    )
    plain = replace(plain, variables={**world.variables, **noise.widened_variables()})
    return ClosedForm(plain, certain or (_ALWAYS,), (enough, *noise.limits_of_actions()), score, cases)


def _enough(
    score: Score,
    cases: Mapping[frozenset[str], _Case],
    levers: list[str],
    pulled: frozenset[str],
    level: float,
) -> Expr:
    """That the score reaches the threshold for whichever levers are pulled."""
    if levers:
        branches = (_enough(score, cases, levers[1:], more, level) for more in (pulled | {levers[0]}, pulled))
        return Expr("if", (Expr("acts", value=levers[0]), *branches))
    case = cases[pulled]
    if case.chance is not None:
        return Expr("truth", value=case.chance >= level)
    if case.hurdle is None:
        return score.clears(0.0)
    least = least_score(case.hurdle, level) - case.shift
    return score.clears(least) if math.isfinite(least) else Expr("truth", value=least < 0)


class _GaussianNoise:
    """The uncertain variables that the score follows. Each is linear in the others, with Gaussian noise."""

    def __init__(self, uncertainty: Uncertainty, score: Score, carriers: frozenset[str]) -> None:
        self._uncertainty, self._score, self._world = uncertainty, score, uncertainty.person.world
        self._old = uncertainty.person.old
        if carriers and not uncertainty.is_fresh:
            raise NoClosedForm
        self._slopes: dict[str, dict[str, float]] = {}
        self._shifts: dict[str, float] = {}
        self._spreads: dict[str, float] = {}
        for name in filter(carriers.__contains__, self._world.parents):
            self._read(name, carriers)
        self._weights = linear_parts(score.tree, carriers)

    def _read(self, name: str, carriers: frozenset[str]) -> None:
        uncertainty, variable, equation = (
            self._uncertainty,
            self._world.variables[name],
            self._uncertainty.model.get(name),
        )
        unseen = uncertainty.person.unknown.union(uncertainty.latent, uncertainty.obstacles)
        if equation is None or equation.fit or not unseen.isdisjoint((name, *self._world.parents[name])):
            raise NoClosedForm
        if variable.kind != "real" or variable.direction != "any" or not is_quantity(old := self._old[name]):
            raise NoClosedForm
        uncertainty.person.equation(name, set())
        self._slopes[name] = slopes = linear_parts(equation.tree, carriers)
        self._shifts[name] = self._spreads[name] = 0.0
        if equation.kind != "none":
            if not (isinstance(law := equation.law, StatedLaw) and law.family == "norm" and "" in slopes):
                raise NoClosedForm
            noises = (term for _, term in added_terms(equation.tree) if term.op == "noise")
            expected = evaluate(
                substitute(equation.tree, dict.fromkeys(noises, number(exact(law.mean)))), self._old
            )
            self._shifts[name], self._spreads[name] = float(expected - old), abs(slopes[""]) * law.spread
        slopes.pop("", None)

    def levers(self, acted_on: Collection[str]) -> list[str]:
        """Those of which it matters whether they are pulled at all."""
        if not self._uncertainty.is_fresh:
            return []
        causes = upstream(self._world, [*self._slopes, *filter(None, [self._score.outcome])])
        levers = [name for name in self._world.parents if name in causes and name in acted_on]
        is_joint = any(causes & joint.effects.keys() for joint in self._world.joint_actions.values())
        if is_joint or len(levers) > _MOST_LEVERS:
            raise NoClosedForm
        return levers

    def case(self, pulled: Collection[str]) -> _Case:
        world, score = self._world, self._score
        below = descendants(world, pulled)
        if self._uncertainty.is_fresh and score.outcome and score.outcome not in below:
            return _Case(chance=score.chance_now)
        # Back up the graph: what one unit of each variable's noise adds to the score.
        effects, shift, variance = dict.fromkeys(self._slopes, 0.0) | self._weights, 0.0, 0.0
        for name in reversed(self._slopes):
            if name in below and not (name in pulled and world.variables[name].intervention == "hard"):
                shift += effects[name] * self._shifts[name]
                variance += (effects[name] * self._spreads[name]) ** 2
                for parent, slope in self._slopes[name].items():
                    effects[parent] += effects[name] * slope
        return _Case(shift, Hurdle(math.sqrt(variance), score.own) if variance or score.own else None)

    def widened_variables(self) -> dict[str, Variable]:
        """The engines follow this person's own noise, which no bound or code binds where noise is fresh."""
        room, widened = dict[str, float](), {}
        for name, slopes in self._slopes.items():
            carried = sum(abs(slope) * room[parent] for parent, slope in slopes.items())
            room[name] = abs(self._shifts[name]) + _FAR_TAIL * self._spreads[name] + carried
            variable = widened[name] = replace(self._world.variables[name], codes=())
            far = Fraction(math.ceil(room[name]))
            if variable.bounds:
                if not variable.span:
                    raise NoClosedForm
                low, high = bounds_of(variable, self._old[name] or Fraction(0))
                bounds: Any = low - far, high + far  # A search for a conflict lifts an end to infinity.
                widened[name] = replace(variable, bounds=bounds, scale=variable.scale or variable.span)
        return widened

    def limits_of_actions(self) -> list[Predicate]:
        """They do bind a value that is certain: one that is set, or has no action upstream of it."""
        rules = []
        for name in self._slopes:
            variable, value = self._world.variables[name], Expr("new", value=name)
            if (variable.bounds or variable.codes) and variable.role == "actionable":
                low, high = bounds_of(variable, self._old[name] or Fraction(0))
                gaps = [difference(value, number(Fraction(low)))] if low > -math.inf else []
                gaps += [difference(number(Fraction(high)), value)] if high < math.inf else []
                codes = (Expr("is_0", (difference(value, number(code)),)) for code in variable.codes)
                limits = [Expr("at_least_0", (gap,)) for gap in gaps]
                limits += [Expr("not", (is_code,)) for is_code in codes]
                within = Expr("and", tuple(limits))
                if variable.intervention == "hard":
                    is_uncertain = Expr("not", (Expr("acts", value=name),))
                else:
                    above = sorted(upstream(self._world, self._world.parents[name]))
                    is_uncertain = Expr("or", tuple(Expr("acts", value=cause) for cause in above))
                rules.append(Predicate(f"the bounds of {name}", Expr("or", (is_uncertain, within))))
        return rules
