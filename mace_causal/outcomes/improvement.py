"""Whether a plan improves the true outcome, or only games the model."""

from dataclasses import replace
from typing import Literal

from mace_causal.results.findings import OutcomeEffect
from mace_causal.semantics.counterfactual import interventions, simulate
from mace_causal.semantics.noise.uncertainty import leaves_doubt
from mace_causal.spec.actions import Add, Plan, Set
from mace_causal.spec.confidence import Confidence
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.evaluation import holds, leeway
from mace_causal.spec.expressions.tree import names
from mace_causal.spec.noise.equations import NoiseModel
from mace_causal.spec.numbers import is_quantity
from mace_causal.spec.person import Person
from mace_causal.spec.rows import show_value
from mace_causal.spec.variable import State
from mace_causal.spec.world import World


def effect_on_outcome(person: Person, plan: Plan) -> OutcomeEffect | None:
    """Judged under the SCM, whichever method found the plan."""
    world = person.world
    if (name := world.outcome) is None:
        return None
    acted = interventions(person, plan)
    before = after = None if name in person.unknown else person.old[name]
    verdict: Literal["improves", "games", "undetermined"] = "games"
    if moved_causes(person, plan):
        try:
            new = simulate(person, plan)
        except RecourseError:
            # A nearest counterfactual is found without the SCM, which may be unable to follow it.
            new = dict.fromkeys(world.variables)
        after, met = new[name], goal_is_met(world, new)
        if met and _is_better(world, person.old, new):
            verdict = "improves"
        elif met is None and (before is None or before != after):
            verdict = "undetermined"
    variable = world.variables[name]
    non_causes = tuple(feature for feature in world.variables if feature in acted.keys() - world.causes)
    return OutcomeEffect(name, verdict, show_value(variable, before), show_value(variable, after), non_causes)


def moved_causes(person: Person, plan: Plan) -> set[str]:
    """Holding a cause where it is moves nothing, so it cannot excuse actions on non-causes beside it."""
    return {
        name
        for name, actions in interventions(person, plan).items()
        if name in person.world.causes and any(a not in (Set(person.old[name]), Add(0)) for a in actions)
    }


def effect_under_noise(
    person: Person, plan: Plan, noise: NoiseModel, confidence: Confidence, meets_goal: bool
) -> OutcomeEffect | None:
    """Where the outcome is left to chance, a plan improves it only if the goal's probability was shown."""
    effect, world = effect_on_outcome(person, plan), person.world
    if effect is None or plan == Plan():
        return None
    on_the_way = (name for name in (effect.name, *world.causes) if name in world.equations)
    is_fresh = confidence.over == "subpopulation"
    is_certain = effect.after is not None and not any(
        is_fresh or leaves_doubt(person, name, noise[name]) for name in on_the_way
    )
    if is_certain or not (moved_causes(person, plan) or (is_fresh and world.causes & plan.actions.keys())):
        return effect
    return replace(effect, verdict="improves" if meets_goal else "undetermined", after=None)


def _is_better(world: World, old: State, new: State) -> bool:
    """Given that the goal is met afterwards: whether it was missed before, or is now met by more."""
    assert world.goal is not None
    return not goal_is_met(world, old) or leeway(world.goal.tree, new) > leeway(world.goal.tree, old)


def goal_is_met(world: World, state: State) -> bool | None:
    """None if there is no goal, or a value that it reads is not known."""
    if world.goal is None or not all(is_quantity(state[name]) for name in names(world.goal.tree, "new")):
        return None
    return holds(world.goal, state)
