"""Abduction: what one row says about each mechanism, and about the variables that it does not hold."""

import math
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.curves import Undefined
from mace_causal.spec.expressions.evaluation import evaluate
from mace_causal.spec.expressions.inversion import NotInvertible, has_noise, solve_for, with_noise_solved
from mace_causal.spec.expressions.tree import Expr, names, nodes, weighted_sum
from mace_causal.spec.variable import State, Variable
from mace_causal.spec.world import World


class Undetermined(RecourseError):
    """The SCM does not say how a variable responds. That is an error only if the variable matters."""


@dataclass(frozen=True)
class Mechanism:
    """One person's equation f, with no noise left in it, and its value at their present parents."""

    tree: Expr
    before: Fraction


def nearest(variable: Variable, value: Fraction) -> Fraction:
    """A number as a value of the variable: the nearest whole number or level, halves up."""
    if variable.kind == "integer":
        return Fraction(math.floor(value + Fraction(1, 2)))
    if variable.kind == "ordinal" and (levels := variable.numbers):
        return Fraction(min(range(len(levels)), key=lambda at: (abs(levels[at] - value), -levels[at])))
    return value


def as_number(variable: Variable, value: Fraction) -> Fraction:
    """A value as the variable's equation counts it."""
    return variable.numbers[int(value)] if variable.kind == "ordinal" and variable.numbers else value


class Person:
    """A row in a world.

    Hidden variables and the outcome are worked out where the row determines them. The rest are `unknown`,
    and stand at 0 in `old`: only their changes can be followed, and only through linear terms.
    """

    def __init__(self, world: World, row: State) -> None:
        self.world = world
        self.old = {name: row.get(name) for name in world.variables}
        while self._infer_one():
            pass
        self.unknown = frozenset(name for name in world.latent if self.old[name] is None)
        self.old.update(dict.fromkeys(self.unknown, Fraction(0)))
        self._mechanisms: dict[tuple[str, frozenset[str]], Mechanism] = {}

    def mechanism(self, name: str, moving: Collection[str]) -> Mechanism:
        """How the variable responds when these others move."""
        key = name, frozenset(parent for parent in self.world.parents[name] if parent in moving)
        if key not in self._mechanisms:
            self._mechanisms[key] = self._abduct(*key)
        return self._mechanisms[key]

    def _abduct(self, name: str, moving: frozenset[str]) -> Mechanism:
        variable, equation, old = self.world.variables[name], self.world.equations.get(name), self.old[name]
        assert old is not None
        if equation is None or moving - equation.parents:
            parent = min(moving - equation.parents if equation else moving)
            raise Undetermined(
                f"the equation of {name!r} is missing: the SCM has the arrow {parent} -> {name}, but does "
                f"not say how {name!r} responds. Add an equation for {name!r} that reads {parent!r}."
            )
        for parent in sorted(equation.reads):
            if self.old[parent] is None:
                raise RecourseError(
                    f"{parent!r} is missing in this row, and the equation of {name!r} needs it. Fill it in."
                )
        tree, noisy = equation.tree, has_noise(equation.tree)
        if name in self.unknown and (noisy or variable.has_categories):
            raise Undetermined(f"the present value of {name!r} is not known. Give it in the row.")
        if unseen := equation.reads & self.unknown:
            if noisy or variable.kind == "categorical":
                raise self._needs(name, min(unseen))
            tree = self._without_unknowns(name, tree, moving)
        try:
            if noisy:
                tree = with_noise_solved(tree, self.old, as_number(variable, old))
            before = evaluate(tree, self.old)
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
        if name in self.world.noiseless and not unseen and nearest(variable, before) == old:
            # What separates the two is rounding, not noise, so it must not be carried along.
            before = as_number(variable, old)
        return Mechanism(tree, before)

    def _without_unknowns(self, name: str, tree: Expr, moving: frozenset[str]) -> Expr:
        """Drop the added terms that cancel in f(new) - f(old), and insist that the rest can be followed."""
        kept = []
        for weight, term in _terms(tree):
            read = names(term, "new")
            if read & moving:
                if term.op != "new" and read & self.unknown:
                    raise self._needs(name, min(read & self.unknown))
                kept.append((weight, term))
        return weighted_sum(kept)

    def _needs(self, name: str, unseen: str) -> Undetermined:
        return Undetermined(
            f"the equation of {name!r} needs the value of {unseen!r}, which is not observed. Give it in the "
            "row, declare an equation noiseless so that it follows, or let it enter as a linear term."
        )

    def _infer_one(self) -> bool:
        for name in sorted(self.world.latent):
            if self.old[name] is None:
                with suppress(Undefined):
                    value = self._from_parents(name)
                    self.old[name] = self._from_children(name) if value is None else value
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
            and all(self.old[parent] is not None or parent == given for parent in equation.reads)
        )

    def _from_parents(self, name: str) -> Fraction | None:
        if not self._is_determined(name):
            return None
        return nearest(self.world.variables[name], evaluate(self.world.equations[name].tree, self.old))

    def _from_children(self, name: str) -> Fraction | None:
        world = self.world
        witnesses = [
            (world.variables[child], world.equations[child].tree, seen)
            for child in world.graph.successors(name)
            if (seen := self.old[child]) is not None and self._is_determined(child, given=name)
        ]
        if witnesses and world.variables[name].has_categories:
            fitting = [
                position
                for position in map(Fraction, range(len(world.variables[name].categories)))
                if all(
                    math.isclose(nearest(child, evaluate(tree, {**self.old, name: position})), seen)
                    for child, tree, seen in witnesses
                )
            ]
            return fitting[0] if len(fitting) == 1 else None
        for child, tree, seen in witnesses:
            reads = [node for node in nodes(tree) if node.op == "new" and node.value == name]
            with suppress(NotInvertible):
                if child.kind == "real":
                    return nearest(world.variables[name], solve_for(tree, reads, self.old, seen))
                # A rounded child pins a whole parent down only if its neighbours would show otherwise.
                if child.kind == world.variables[name].kind == "integer":
                    guess = nearest(child, solve_for(tree, reads, self.old, seen))
                    shown = [
                        nearest(child, evaluate(tree, {**self.old, name: guess + d})) for d in (-1, 0, 1)
                    ]
                    if shown[1] == seen and shown.count(seen) == 1:
                        return guess
        return None


def _terms(tree: Expr, weight: Fraction = Fraction(1)) -> Iterator[tuple[Fraction, Expr]]:
    if tree.op != "sum":
        yield weight, tree
        return
    for coefficient, term in zip(tree.value, tree.args, strict=True):
        yield from _terms(term, weight * coefficient)
