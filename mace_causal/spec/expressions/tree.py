"""The tree that equations, rules, goals and text models share, and the one way to walk it."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any, Literal, TypeAlias, TypeVar

from mace_causal.spec.numbers import to_fraction

Op: TypeAlias = Literal[
    "number",  # value: a Fraction
    "truth",  # value: a bool
    "new",  # value: a name. The variable's number, or its category's position. Bare names are this.
    "old",  # the same, before any action
    "acts",  # value: the name of a variable or of a joint action
    "takes",  # value: the same. A variable's own action is taken, whatever joint actions do to it.
    "has_code",  # value: a code, or None for a gap. The variable in args holds it, before and after any plan.
    "noise",  # value: None, or for a classifier, the position of the class whose noise it is
    "drawn",  # an output of the function that a scenario draws for a fitted equation. value: which
    "lookup",  # value: one number per position of the variable in args
    "among",  # value: a set of positions of the variable in args
    "sum",  # value: one coefficient per argument
    "times",
    "divide",
    "curve",  # value: a Curve, or the Chain of a fitted model's own steps
    "round",  # to the nearest whole number, halves up. value: the name of what is rounded
    "indicator",  # 1 if its argument is true, else 0
    "min",
    "max",
    "at_least_0",
    "above_0",
    "is_0",
    "and",
    "or",
    "not",
    "if",  # args: condition, then, else
]

COMPARISONS = ("at_least_0", "above_0", "is_0")
_ONE_OF_EACH = (Fraction(1), Fraction(1))


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Expr:
    op: Op
    args: tuple["Expr", ...] = ()
    value: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickled flat, since a fitted tree can be deeper than the stack.
        order = {node: index for index, node in enumerate(nodes(self))}
        return _unflatten, ([(n.op, [order[a] for a in n.args], n.value) for n in order],)


def _unflatten(flat: list[tuple[Op, list[int], Any]]) -> Expr:
    built: list[Expr] = []
    for op, args, value in flat:
        built.append(Expr(op, tuple(built[index] for index in args), value))
    return built[-1]


T = TypeVar("T")
Visit: TypeAlias = Generator[Expr, T, T]


def walk(root: Expr, visit: Callable[[Expr], Visit[T]]) -> T:
    """Fold a tree without recursion. `visit` yields each child that it needs and is sent its result."""
    done: dict[Expr, T] = {}
    stack = [(root, visit(root))]
    result: Any = None
    while stack:
        node, visitor = stack[-1]
        try:
            child = visitor.send(result)
        except StopIteration as stop:
            done[node] = result = stop.value
            stack.pop()
            continue
        if child in done:
            result = done[child]
        else:
            stack.append((child, visit(child)))
            result = None
    return done[root]


def each(args: Iterable[Expr]) -> Generator[Expr, T, list[T]]:
    """Within a visitor: the results of all these children."""
    results = []
    for arg in args:
        results.append((yield arg))
    return results


def nodes(root: Expr) -> Iterator[Expr]:
    """Every distinct node, children before parents."""
    order: list[Expr] = []

    def visit(node: Expr) -> "Visit[None]":
        yield from each(node.args)
        order.append(node)

    walk(root, visit)
    return iter(order)


def names(root: Expr, *ops: Op) -> set[str]:
    """The names that the tree reads in any of these ways."""
    return {node.value for node in nodes(root) if node.op in ops}


@lru_cache(maxsize=128)
def operations(root: Expr) -> frozenset[Op]:
    return frozenset(node.op for node in nodes(root))


def is_curved(root: Expr) -> bool:
    return not operations(root).isdisjoint(("times", "divide", "curve"))


def substitute(root: Expr, replacements: Mapping[Expr, Expr]) -> Expr:
    def visit(node: Expr) -> Visit[Expr]:
        if node in replacements:
            return replacements[node]
        args: tuple[Expr, ...] = tuple((yield from each(node.args)))
        return node if args == node.args else Expr(node.op, args, node.value)

    return walk(root, visit)


def number(value: Fraction | int) -> Expr:
    return Expr("number", (), to_fraction(value))


def weighted_sum(terms: Iterable[tuple[Fraction | int, Expr]]) -> Expr:
    pairs = list(terms)
    return Expr("sum", tuple(term for _, term in pairs), tuple(to_fraction(weight) for weight, _ in pairs))


def difference(left: Expr, right: Expr) -> Expr:
    return weighted_sum([(1, left), (-1, right)])


def indicator(truth: Expr) -> Expr:
    return Expr("indicator", (truth,))


def shifted_by(tree: Expr, constant: Fraction) -> Expr:
    return Expr("sum", (tree, number(constant)), _ONE_OF_EACH)


def added_terms(tree: Expr, weight: Fraction = Fraction(1)) -> Iterator[tuple[Fraction, Expr]]:
    """The terms of a sum, however it is nested, each with its weight."""
    if tree.op != "sum":
        yield weight, tree
        return
    for coefficient, term in zip(tree.value, tree.args, strict=True):
        yield from added_terms(term, weight * coefficient)


def slopes_in(tree: Expr) -> dict[str, Fraction]:
    """The multiple of each new value that a sum adds as it is."""
    slopes: dict[str, Fraction] = {}
    for weight, term in added_terms(tree):
        if term.op == "new":
            slopes[term.value] = slopes.get(term.value, 0) + weight
    return slopes


@dataclass(frozen=True)
class Predicate:
    """A true-or-false expression, with the user's own words for it."""

    text: str
    tree: Expr
