"""Warnings about a row whose answer is true, but may not be the one that the user meant to ask for."""

import math
from collections.abc import Collection, Iterator
from fractions import Fraction

from mace_causal.results.findings import Robustness
from mace_causal.semantics.noise.uncertainty import descendants, upstream
from mace_causal.spec.errors import RecourseError, listing
from mace_causal.spec.expressions.evaluation import holds
from mace_causal.spec.expressions.tree import Predicate, operations
from mace_causal.spec.noise.equations import NoiseModel
from mace_causal.spec.numbers import absence, is_quantity
from mace_causal.spec.variable import State
from mace_causal.spec.world import World


def about_slips(world: World, robust: Robustness) -> Iterator[str]:
    """A radius moves only real features, and a drift moves integers only by whole numbers."""
    whole = [
        name
        for name, variable in world.variables.items()
        if variable.kind == "integer" and variable.role != "immutable" and name in world.inputs
    ]
    if robust.radius and not robust.slipping:
        advice = f' To let {listing(whole)} slip, declare kind="real".' if whole else ""
        yield f"The radius has no effect: only real features that are not immutable can slip.{advice}"
    for name, size in robust.drift.items():
        if 0 < size < 1 and world.variables[name].kind == "integer":
            yield f"The drift of {name} has no effect: it is an integer, and moves by at least 1."


def about_float_noise(world: World, row: State) -> Iterator[str]:
    """Steps and limits count from the value exactly, so its last digit can decide what is in reach."""
    for name, variable in world.variables.items():
        if variable.limits_its_changes and variable.role == "actionable" and is_quantity(value := row[name]):
            meant = Fraction(f"{float(value):.12g}")
            if 0 < abs(value - meant) <= 4 * math.ulp(float(value)):
                yield (
                    f"{name} is {float(value)!r}, and its step, min_change and max_change count from there "
                    f"exactly. If {float(meant)!r} was meant, round it: that can allow a cheaper plan."
                )


def about_missing_levers(world: World, row: State) -> Iterator[str]:
    """For a row with no recourse. A conflict names only restrictions, and a gap is none."""
    for name, variable in world.variables.items():
        if variable.role != "actionable" or name in world.latent or is_quantity(value := row[name]):
            continue
        advice = " Filling it in may allow a plan." if value is None else ""
        yield f"{name} is {absence(value)} in this row, so it cannot be acted on.{advice}"


def about_guessed_categories(
    world: World, noise: NoiseModel, moved: Collection[str], with_outcome: bool
) -> Iterator[str]:
    """For a claim made with no confidence. `moved` are the variables that actions move, or could."""
    decisive = upstream(world, world.needed.union([world.outcome] if world.outcome and with_outcome else []))
    following = descendants(world, moved)
    if guessed := [name for name, e in noise.items() if e.is_a_guess and name in decisive & following]:
        yield (
            f"This rests on the fitted equation of {listing(guessed)}, whose likeliest category is taken as "
            "certain, though the fit is not known to be perfect. The real category may differ. For a plan "
            "that works with a stated probability, give a confidence."
        )


def about_broken_rules(world: World, row: State) -> Iterator[str]:
    """For a row that is accepted as it is. A rule over `new` alone may have been meant as a knock-out."""
    for rule in world.rules:
        if operations(rule.tree).isdisjoint(("old", "acts")) and _is_broken(rule, row):
            yield (
                f"This row is accepted, though it breaks the rule {rule.text}: rules bind only plans. To "
                "turn such people down, state it under policy, with bare names."
            )


def _is_broken(rule: Predicate, row: State) -> bool:
    try:
        return not holds(rule, row)
    except RecourseError:  # It reads a value that this row lacks.
        return False
