"""A row in a world: its values, and whether they are enough to follow each equation."""

import math
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress
from fractions import Fraction

from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.curves import Undefined
from mace_causal.spec.expressions.evaluation import evaluate
from mace_causal.spec.expressions.inversion import NotInvertible, solve_for
from mace_causal.spec.expressions.long_numbers import ends_around, is_long
from mace_causal.spec.expressions.tree import added_terms, names, nodes
from mace_causal.spec.numbers import absence, is_quantity
from mace_causal.spec.variable import State
from mace_causal.spec.world import Equation, World

_ASK_A_CHANCE = "Give a confidence, such as 0.9, for a plan that works with that probability."
_OR_ASK_A_CHANCE = f"Or g{_ASK_A_CHANCE[1:]}"


class Undetermined(RecourseError):
    """The SCM does not say how a variable responds. That is an error only if the variable matters."""


def needed_but(name: str, problem: Undetermined) -> RecourseError:
    return RecourseError(f"The new value of {name!r} is needed, but {problem}")


@contextmanager
def explaining_failures(name: str) -> Iterator[None]:
    """Around the abduction of a variable's noise: say in the user's words why this row defeats it."""
    try:
        yield
    except Undefined as problem:
        raise RecourseError(
            f"The equation of {name!r} has no value for this row ({problem}). Correct the row, or guard "
            "the equation with 'if'."
        ) from None
    except NotInvertible as problem:
        raise RecourseError(
            f"The equation of {name!r} cannot be solved for noise in this row: {problem}. Correct the "
            "row, or write an equation that only rises, or only falls, with noise."
        ) from None


class Person:
    """A row in a world.

    Hidden variables and the outcome are worked out where the row determines them. The rest are `unknown`,
    and stand at 0 in `old`: only their changes can be followed, and only through linear terms.
    """

    def __init__(self, world: World, row: State) -> None:
        self.world = world
        self.old = {name: row.get(name) for name in world.variables}
        self.unrounded: dict[str, Fraction] = {}
        """For a value that was solved for: the solution, before it was made a whole number."""
        while self._infer_one():
            pass
        self.unknown = frozenset(name for name in world.latent if self.old[name] is None)
        self.inferred = frozenset(name for name in world.latent - self.unknown if row.get(name) is None)
        self.old.update(dict.fromkeys(self.unknown, Fraction(0)))

    def equation(self, name: str, moving: Set[str], *, is_drawn: bool = False) -> Equation:
        """The variable's equation, if it and this row say how the variable responds to these parents.

        Where scenarios are drawn, the row need not pin the noise down.
        """
        variable, equation = self.world.variables[name], self.world.equations.get(name)
        if equation is None or moving - equation.parents:
            parent = min(moving - equation.parents if equation else moving)
            raise Undetermined(
                f"the equation of {name!r} is missing: the SCM has the arrow {parent} -> {name}, but does "
                f"not say how {name!r} responds. Add an equation for {name!r} that reads {parent!r}."
            )
        for parent in sorted(equation.reads):
            if not is_quantity(value := self.old[parent]):
                raise RecourseError(
                    f"{parent!r} is {absence(value)} in this row, and the equation of {name!r} needs it. "
                    "Fill it in."
                )
        if equation.compares_noise and not is_drawn:
            raise Undetermined(
                f"the equation of {name!r} compares its noise, which the row does not pin down. "
                f"{_ASK_A_CHANCE}"
            )
        if name in self.unknown and (equation.has_noise or variable.has_categories):
            raise Undetermined(
                f"the present value of {name!r} is not known. Give it in the row. {_OR_ASK_A_CHANCE}"
            )
        if unseen := equation.reads & self.unknown:
            if equation.has_noise or variable.kind == "categorical":
                raise self._needs(name, min(unseen))
            for _, term in added_terms(equation.tree):
                read = names(term, "new")
                if term.op != "new" and read & moving and read & unseen:
                    raise self._needs(name, min(read & unseen))
        return equation

    def _needs(self, name: str, unseen: str) -> Undetermined:
        return Undetermined(
            f"the equation of {name!r} needs the value of {unseen!r}, which is not observed. Give it in the "
            "row, declare an equation noiseless so that it follows, or let it enter as a linear term. "
            f"{_OR_ASK_A_CHANCE}"
        )

    def _infer_one(self) -> bool:
        for name in sorted(self.world.latent):
            if self.old[name] is None:
                with suppress(Undefined):
                    value = self._from_parents(name)
                    value = self._from_children(name) if value is None else value
                    # Along a chain of products, each value would be twice as long as the last.
                    self.old[name] = ends_around(value)[0] if value and is_long(value) else value
                if self.old[name] is not None:
                    return True
        return False

    def _is_determined(self, name: str, given: str | None = None) -> bool:
        """Whether the variable is a known function of values in hand, and of `given`."""
        equation = self.world.equations.get(name)
        return (
            equation is not None
            and name in self.world.noiseless
            and equation.parents >= set(self.world.parents[name])
            and all(is_quantity(self.old[parent]) or parent == given for parent in equation.reads)
        )

    def _from_parents(self, name: str) -> Fraction | None:
        if not self._is_determined(name):
            return None
        return self.world.variables[name].nearest(evaluate(self.world.equations[name].tree, self.old))

    def _from_children(self, name: str) -> Fraction | None:
        world = self.world
        witnesses = [
            (world.variables[child], world.equations[child].tree, seen)
            for child in world.graph.successors(name)
            if is_quantity(seen := self.old[child]) and self._is_determined(child, given=name)
        ]
        if witnesses and world.variables[name].has_categories:
            fitting = [
                position
                for position in map(Fraction, range(len(world.variables[name].categories)))
                if all(
                    math.isclose(child.nearest(evaluate(tree, {**self.old, name: position})), seen)
                    for child, tree, seen in witnesses
                )
            ]
            return fitting[0] if len(fitting) == 1 else None
        for child, tree, seen in witnesses:
            reads = [node for node in nodes(tree) if node.op == "new" and node.value == name]
            with suppress(NotInvertible):
                if child.kind == "real":
                    self.unrounded[name] = solve_for(tree, reads, self.old, seen)
                    return world.variables[name].nearest(self.unrounded[name])
                # A rounded child pins a whole parent down only if its neighbours would show otherwise.
                if child.kind == world.variables[name].kind == "integer":
                    guess = child.nearest(solve_for(tree, reads, self.old, seen))
                    shown = [child.nearest(evaluate(tree, {**self.old, name: guess + d})) for d in (-1, 0, 1)]
                    if shown[1] == seen and shown.count(seen) == 1:
                        return guess
        return None
