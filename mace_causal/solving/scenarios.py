"""From a row and a `Robust` to every scenario in which the row's plan must work."""

import math
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

from mace_causal.results.findings import Robustness
from mace_causal.runtime.deadline import NEVER, Deadline
from mace_causal.semantics.query import Query, pose
from mace_causal.semantics.request import Scenario, Slip, person_under
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.noise.noisy_row import NoisyRow
from mace_causal.spec.confidence import Confidence
from mace_causal.spec.errors import RecourseError, unknown
from mace_causal.spec.expressions.tree import Predicate
from mace_causal.spec.numbers import exact, is_quantity
from mace_causal.spec.robust import Robust
from mace_causal.spec.variable import State
from mace_causal.spec.world import World


def slips_of(world: World, robust: Robust | None) -> dict[str, Slip]:
    """How each variable may land off. A radius and a drift add up."""
    if robust is None:
        return {}
    radii = radii_of(world, exact(robust.radius))
    for name, size in _drifts(world, robust.drift).items():
        radii[name] = radii.get(name, Fraction(0)) + size
    overshoot = math.inf if robust.overshoot == math.inf else exact(robust.overshoot)
    return {
        name: Slip(radii.get(name, Fraction(0)), overshoot=overshoot)
        for name, variable in world.variables.items()
        if radii.get(name) or (overshoot and variable.kind != "categorical" and name not in world.latent)
    }


def slips_in(recorded: Robustness) -> Robust:
    """What a result records of its `Robust`, apart from the models and the SCMs."""
    return Robust(recorded.radius, overshoot=recorded.overshoot, drift=recorded.drift)


def radii_of(world: World, radius: Fraction) -> dict[str, Fraction]:
    """How far a radius lets each variable land off, in its own units."""
    if not radius:
        return {}
    radii = {}
    for name, variable in world.variables.items():
        if variable.kind == "real" and variable.role != "immutable" and name not in world.latent:
            if variable.bounds is None:
                raise RecourseError(
                    f"radius is a share of each range, and {name!r} has none. Give it bounds."
                )
            radii[name] = radius * (variable.bounds[1] - variable.bounds[0])
    return radii


def _drifts(world: World, drift: Mapping[str, float]) -> dict[str, Fraction]:
    sizes = {}
    for name, size in drift.items():
        if name not in world.variables:
            raise unknown("feature", name, world.variables, "drift")
        variable = world.variables[name]
        if variable.has_categories or name in world.latent:
            what = "hidden or the outcome" if name in world.latent else variable.kind
            raise RecourseError(
                f"Only a real or integer feature can drift, and {name!r} is {what}. Take it out of drift."
            )
        sizes[name] = exact(size) if variable.kind == "real" else Fraction(math.floor(size))
    return sizes


def pose_row(
    compiled: CompiledProblem,
    row: State,
    method: str,
    epsilon: Fraction,
    slips: Mapping[str, Slip],
    extra_rules: tuple[Predicate, ...] = (),
    deadline: Deadline = NEVER,
    confidence: Confidence | None = None,
) -> Query:
    """The query with every combination of model, SCM and slips. The plain scenario comes first.

    With a confidence it is that of the closed form, and an error if there is none.
    """
    compiled.check_for_plans(row)
    if confidence:
        request = NoisyRow(compiled, row, method, confidence, extra_rules).closed_request()
        return pose(request, compiled.objective, epsilon, deadline)
    request = compiled.request(row, method, extra_rules)
    (nominal,), everyone = request.scenarios, (*compiled.acceptance, *compiled.challengers)
    rivals = [person_under(method, world, row) for world in compiled.rivals]
    scenarios = [nominal]
    if further := (*compiled.plausibility, *compiled.challengers):
        scenarios.append(Scenario(nominal.person, further))
    scenarios += [Scenario(person, (*everyone, *compiled.plausibility)) for person in rivals]
    if slips := {name: slip for name, slip in slips.items() if is_quantity(row[name])}:
        scenarios += [Scenario(person, everyone, slips) for person in (nominal.person, *rivals)]
    return pose(
        request.under(*scenarios) if scenarios[1:] else request, compiled.objective, epsilon, deadline
    )


def for_no_plan(compiled: CompiledProblem) -> CompiledProblem:
    """The problem as it bears on a row that is left as it is. Rules and plausibility bind only plans."""
    world, *rivals = (replace(world, rules=()) for world in (compiled.world, *compiled.rivals))
    return replace(compiled, world=world, rivals=tuple(rivals), plausibility=())
