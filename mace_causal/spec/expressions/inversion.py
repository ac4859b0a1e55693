"""Solving an equation for its one unknown: the noise, or a parent that was not observed."""

from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise

from mace_causal.spec.expressions.curves import Undefined
from mace_causal.spec.expressions.evaluation import evaluate
from mace_causal.spec.expressions.tree import Expr, names, nodes, number, substitute
from mace_causal.spec.numbers import exact
from mace_causal.spec.variable import State

_SIZES = [Fraction(10) ** power for power in (-12, -6, -3, -2, -1, 0, 1, 2, 3, 4, 6, 9, 12, 18)]
_GRID = [*(-size for size in reversed(_SIZES)), Fraction(0), *_SIZES]
_CLOSE = Fraction(1, 10**9)


class NotInvertible(ArithmeticError):
    """No value of the unknown, or more than one, gives what was observed."""


def with_noise_solved(tree: Expr, state: State, observed: Fraction) -> Expr:
    """The equation with its noise replaced by the number that yields the observed value."""
    read = tuple((name, state[name]) for name in sorted(names(tree, "new", "old")))
    return _with_noise_solved(tree, read, observed)


@lru_cache(maxsize=1024)
def _with_noise_solved(tree: Expr, read: tuple[tuple[str, Fraction | None], ...], observed: Fraction) -> Expr:
    """Posing does this under its deadline, so the replay, which nothing cuts short, finds it done."""
    state = dict(read)
    noises = [node for node in nodes(tree) if node.op == "noise"]
    solution = solve_for(tree, noises, state, observed)
    if len(noises) == 1:
        # In `salary * exp(noise)` the factor is a plain ratio, though the noise itself is irrational.
        wrapper = [n for n in nodes(tree) if _depends_only_on(n, noises[0])][-1]
        factor = _secant(_as_function(tree, [wrapper], state), observed)
        if factor is not None:
            return substitute(tree, {wrapper: number(factor)})
    return substitute(tree, dict.fromkeys(noises, number(solution)))


def solve_for(tree: Expr, unknowns: list[Expr], state: State, observed: Fraction) -> Fraction:
    """The one value that, put in place of all the `unknowns`, makes the tree equal what was observed."""
    function = _as_function(tree, unknowns, state)
    seen = [(x, y) for x in _GRID if (y := function(x)) is not None]
    steps = {(after > before) - (after < before) for (_, before), (_, after) in pairwise(seen)} - {0}
    if len(steps) != 1:
        raise NotInvertible("more than one value fits" if steps else "it has no effect on this row")
    if (solution := _secant(function, observed)) is not None:
        return solution
    sign = steps.pop()
    below = [x for x, y in seen if sign * (y - observed) < 0]
    above = [x for x, y in seen if sign * (y - observed) > 0]
    hits = [x for x, y in seen if y == observed]
    if len(hits) == 1:
        return hits[0]
    if hits:
        raise NotInvertible("no single value fits")
    # Past the last grid point with a value, the solution may still lie short of the domain's edge.
    low = max(below or [x for x in _GRID if x < above[0]] or [_GRID[0]])
    high = min(above or [x for x in _GRID if x > below[-1]] or [_GRID[-1]])
    for _ in range(200):
        middle = exact((low + high) / 2)
        if middle in (low, high):
            break
        value = function(middle)
        too_low = not below if value is None else sign * (value - observed) < 0
        low, high = (middle, high) if too_low else (low, middle)
    reached = function(high)
    if reached is None or abs(reached - observed) > _CLOSE * (1 + abs(observed)):
        raise NotInvertible("no value fits")
    return high


def _depends_only_on(node: Expr, noise: Expr) -> bool:
    inside = list(nodes(node))
    return noise in inside and not any(part.op == "new" for part in inside)


def _as_function(tree: Expr, unknowns: list[Expr], state: State) -> Callable[[Fraction], Fraction | None]:
    placed = substitute(tree, dict.fromkeys(unknowns, Expr("new", value="")))

    def function(x: Fraction) -> Fraction | None:
        try:
            return Fraction(evaluate(placed, {**state, "": x}))
        except Undefined:
            return None

    return function


def _secant(function: Callable[[Fraction], Fraction | None], observed: Fraction) -> Fraction | None:
    """The exact solution, if the function or its reciprocal happens to be a straight line."""
    one, two = function(Fraction(1)), function(Fraction(2))
    if one is None or two is None or one == two:
        return None
    guesses = [1 + (observed - one) / (two - one)]
    if one and two and observed:
        guesses.append(1 + (1 / observed - 1 / one) / (1 / two - 1 / one))
    return next((guess for guess in guesses if function(guess) == observed), None)
