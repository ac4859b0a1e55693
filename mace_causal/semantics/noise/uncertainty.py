"""Which values one row leaves open, once its person acts. This draws nothing yet."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from mace_causal.semantics.noise.inference import Response
from mace_causal.spec.confidence import Over
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.tree import names
from mace_causal.spec.noise.equations import NoiseModel, NoisyEquation
from mace_causal.spec.numbers import absence, is_quantity
from mace_causal.spec.person import Person, Undetermined
from mace_causal.spec.variable import State, Variable
from mace_causal.spec.world import World


@dataclass(frozen=True, eq=False)
class Uncertainty:
    person: Person
    """The `latent` variables stand at 0 here, so that they count as known. Each draw has its own values."""
    model: NoiseModel
    is_fresh: bool
    """Whether the descendants of an action get new noise, as they do over a subpopulation."""
    latent: tuple[str, ...]
    """The unobserved variables whose present values are drawn, parents first."""
    noisy: Mapping[str, NoisyEquation]
    """The variables whose response to their parents is drawn, parents first."""
    obstacles: Mapping[str, str]
    """For those whose response, or present value, would have to be drawn and cannot be: why not."""

    @cached_property
    def uncertain(self) -> frozenset[str]:
        """Every variable whose value after some plan differs between draws, or is not known."""
        return downstream(self.person.world, {*self.noisy, *self.obstacles}).union(self.latent)

    @cached_property
    def witnesses(self) -> tuple[str, ...]:
        """The observed children of the `latent` variables. They make some of their values more likely."""
        return _witnesses(self.person, self.latent)

    def check_response(self, name: str, moving: set[str]) -> None:
        """Raises `Undetermined` unless the variable's response to these parents can be drawn."""
        if name in self.obstacles:
            raise Undetermined(self.obstacles[name])
        self.person.equation(name, moving, is_drawn=True)

    def draws_response_of(self, name: str) -> bool:
        return name in self.noisy or (name in self.obstacles and name in self.person.world.equations)


def downstream(world: World, sources: Collection[str]) -> frozenset[str]:
    """These variables, and their descendants."""
    found = set(sources)
    for name, parents in world.parents.items():
        if not found.isdisjoint(parents):
            found.add(name)
    return frozenset(found)


def descendants(world: World, sources: Collection[str]) -> frozenset[str]:
    """One of these is among them only if it descends from another."""
    return downstream(world, [child for name in sources for child in world.graph.successors(name)])


def upstream(world: World, ends: Collection[str]) -> frozenset[str]:
    """These variables, and their ancestors."""
    found = set(ends)
    for name, parents in reversed(world.parents.items()):
        if name in found:
            found.update(parents)
    return frozenset(found)


def uncertainty_of(
    world: World, model: NoiseModel, row: State, over: Over, acted_on: Collection[str], with_goal: bool
) -> Uncertainty:
    """`acted_on` are the variables that some action can fall on."""
    person, is_fresh = Person(world, row), over == "subpopulation"
    moving = downstream(world, acted_on)
    asked = asked_about(world, with_goal)
    limited = {name for name in world.latent - person.unknown if _has_limits(world.variables[name])}
    matters = upstream(world, (world.variables.keys() - world.latent) | limited | asked | world.needed)
    responding = [
        name
        for name, parents in world.parents.items()
        if name in matters
        and name in model
        and is_quantity(person.old[name])
        and moving.intersection(parents)
    ]
    doubtful = {
        name
        for name in responding
        if (is_fresh and model[name].kind != "none") or leaves_doubt(person, name, model[name])
    }
    obstacles: dict[str, str] = {}
    latent: tuple[str, ...] = ()
    needing = [name for name in responding if _needs_unknowns(person, name, moving, name in doubtful)]
    if needing or asked & person.unknown:
        cannot = _undrawable(person, model)
        latent = tuple(name for name in world.parents if name in person.unknown - cannot.keys())
        obstacles = {name: cannot[name] for name in asked & cannot.keys()}
        # Such a variable could be followed only from values that stand in for its parents.
        idle = downstream(world, latent) - matters
        obstacles |= {name: f"the present value of {name!r} is not known." for name in idle}
        for name in needing:
            for unseen in sorted(cannot.keys() & {name, *world.parents[name]}):
                obstacles[name] = cannot[unseen]
        known = {name: value for name, value in person.old.items() if name not in person.unknown}
        person = Person(world, row | known | dict.fromkeys(latent, Fraction(0)))
    noisy = {}
    for name in responding:
        if name in doubtful or not {name, *world.parents[name]}.isdisjoint(latent):
            # One person's own residual is known from their row, whatever its law.
            is_known = model[name].kind == "added" or (model[name].kind == "inside" and name not in doubtful)
            needs_no_law = is_known and not is_fresh and name not in latent
            read = sorted(names(model[name].tree, "new"))
            lacking = model[name].obstacle if needs_no_law else model[name].lacks(name)
            if why := obstacles.get(name) or lacking or _absent_parent(person, name, read):
                obstacles[name] = why
            else:
                noisy[name] = model[name]
    return Uncertainty(person, model, is_fresh, latent, noisy, obstacles)


def asked_about(world: World, with_goal: bool) -> set[str]:
    """What the goal and the rules read. Unlike a model, they may read an outcome that the row lacks."""
    predicates = (*world.rules, *world.when.values(), world.goal if with_goal else None)
    return {name for each in predicates if each for name in names(each.tree, "new", "old")}


def _has_limits(variable: Variable) -> bool:
    """Whether its equation could give it a value that no plan may end on."""
    return variable.direction != "any" or bool(variable.bounds and not variable.has_categories)


def leaves_doubt(person: Person, name: str, equation: NoisyEquation) -> bool:
    """Whether this row leaves the variable's response open, though it holds the variable and its parents."""
    if equation.leaves_doubt or not (equation.is_rounded or equation.kind == "inside"):
        return equation.leaves_doubt
    if any(
        n in person.unknown or not is_quantity(person.old[n]) for n in (name, *names(equation.tree, "new"))
    ):
        return False
    # An equation that cannot be solved for its noise is refused where it is followed.
    with suppress(RecourseError):
        return Response(person.world.variables[name], equation, person.old, None, 1).hides_noise(
            person.old[name]
        )
    return False


def _needs_unknowns(person: Person, name: str, moving: frozenset[str], is_doubtful: bool) -> bool:
    """Where an unobserved value enters as a linear term, it cancels, and need not be drawn."""
    parents = person.world.parents[name]
    if person.unknown.isdisjoint((name, *parents)):
        return False
    if not is_doubtful:
        try:
            person.equation(name, moving.intersection(parents))
        except Undetermined:
            return True
    return is_doubtful


def _absent_parent(person: Person, name: str, parents: Collection[str]) -> str | None:
    for parent in parents:
        if not is_quantity(value := person.old[parent]):
            return f"{parent!r} is {absence(value)} in this row, and {name!r} depends on it. Fill it in."
    return None


def _witnesses(person: Person, latent: Collection[str]) -> tuple[str, ...]:
    return tuple(
        name
        for name, parents in person.world.parents.items()
        if name not in latent and name not in person.unknown and is_quantity(person.old[name])
        if any(parent in latent for parent in parents)
    )


def _undrawable(person: Person, model: NoiseModel) -> dict[str, str]:
    """The unobserved variables that have no posterior, each with the reason."""
    world, cannot = person.world, dict[str, str]()
    observed = {
        name for name in world.variables if name not in person.unknown and is_quantity(person.old[name])
    }
    has_evidence = upstream(world, observed)

    def why_not(name: str) -> str | None:
        """Why the law of this variable given its parents is not to be had."""
        parents, equation = world.parents[name], world.equations.get(name)
        if name not in model or not (equation.parents if equation else set()) >= set(parents):
            wanted = "an equation that reads all its parents" if parents else "a law under noise"
            return f"the SCM does not say how {name!r} comes about. Give it {wanted}."
        of_parent = next((cannot[parent] for parent in parents if parent in cannot), None)
        return of_parent or _absent_parent(person, name, parents) or model[name].lacks(name)

    for _ in person.unknown:
        for name in sorted(person.unknown - cannot.keys()):
            children = (child for child in world.graph.successors(name) if child in has_evidence)
            reasons = (cannot.get(each) or why_not(each) for each in (name, *children))
            if reason := next(filter(None, reasons), None):
                cannot[name] = reason
    return {
        name: f"the present value of {name!r} is not known, and cannot be drawn: {reason}"
        for name, reason in cannot.items()
    }
