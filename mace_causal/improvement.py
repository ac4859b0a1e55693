"""Whether a plan improves the true outcome, or only games the model."""

from mace_causal.counterfactual import interventions, simulate
from mace_causal.replay import holds
from mace_causal.result import OutcomeEffect
from mace_causal.spec.actions import Plan
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expression import names
from mace_causal.spec.person import Person
from mace_causal.spec.rows import show_value


def effect_on_outcome(person: Person, plan: Plan) -> OutcomeEffect | None:
    """Judged under the SCM, whichever method found the plan."""
    world = person.world
    if (name := world.outcome) is None:
        return None
    acted = list(interventions(person, plan))
    non_causes = tuple(feature for feature in acted if feature not in world.causes)
    before = None if name in person.unknown else person.old[name]
    try:
        new = simulate(person, plan)
    except RecourseError:
        # A nearest counterfactual is found without the SCM, which may be unable to follow it.
        new = dict.fromkeys(world.variables)
    touches_causes = len(non_causes) < len(acted)
    after = new[name] if touches_causes else before
    met = None
    if touches_causes and world.goal and all(new[read] is not None for read in names(world.goal.tree, "new")):
        met = holds(world.goal, new)
    games = not touches_causes or met is False or (met is None and before is not None and before == after)
    variable = world.variables[name]
    verdict = "games" if games else "improves" if met else "undetermined"
    return OutcomeEffect(name, verdict, show_value(variable, before), show_value(variable, after), non_causes)  # type: ignore[arg-type]
