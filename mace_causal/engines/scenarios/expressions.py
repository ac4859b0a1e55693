"""An expression's enclosure, for a batch of pairs of a box and a scenario."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from mace_causal.engines.scenarios.action_boxes import NO, YES
from mace_causal.engines.scenarios.enclosures import Arithmetic, Enclosure, Truth, shared_out, where, widened
from mace_causal.engines.scenarios.functions import chain_of, drawn_function
from mace_causal.engines.scenarios.jumps import Jumps, site_of
from mace_causal.semantics.noise.draws import Draws
from mace_causal.semantics.query import Query
from mace_causal.spec.expressions.curves import Curve, Undefined
from mace_causal.spec.expressions.evaluation import MissingValue, evaluate, has_code
from mace_causal.spec.expressions.tree import COMPARISONS, Expr, Visit, each, names, operations, walk
from mace_causal.spec.noise.evaluation import as_floats, is_drawn
from mace_causal.spec.numbers import Bools, Floats, Ints, is_quantity


class Evaluator:
    """`new` is filled by its user, parents first, with the variables that can move."""

    def __init__(
        self, query: Query, arithmetic: Arithmetic, jumps: Jumps, taken: Ints, scenario: Ints
    ) -> None:
        assert query.request.draws is not None
        self.query, self.arithmetic, self.jumps, self.draws = query, arithmetic, jumps, query.request.draws
        self.taken = dict(zip([*query.levers, *query.joint_actions], taken[:, None], strict=True))
        self.scenario = scenario
        self.new: dict[str, Enclosure] = {}
        self.rests: dict[str, Bools] = {}
        """For each of those: where no plan in the box touches it."""
        self.certain: dict[str, Bools] = {}
        """And where each plan gives it the same value in every scenario."""

    def is_certain(self, variables: Iterable[str]) -> Any:
        each = (self.certain.get(name, not is_drawn(self.draws.old[name])) for name in variables)
        return reduce(np.logical_and, each, np.ones((1, 1), dtype=bool))

    def is_fixed(self, tree: Expr) -> Any:
        """Where each plan gives the expression the same value in every scenario."""
        new, old, is_random = _reads(tree)
        return (
            not is_random and not any(is_drawn(self.draws.old[name]) for name in old) and self.is_certain(new)
        )

    def old(self, name: str) -> Enclosure:
        """As a model reads it: a code as its number, and a missing value as none."""
        value = self.draws.old[name]
        if is_drawn(value):
            return self.arithmetic.point(value[self.scenario])
        return self.arithmetic.point(np.nan if value is None else float(value))

    def value(self, name: str) -> Enclosure:
        return self.new.get(name) or self.old(name)

    def takes(self, choice: str) -> Truth:
        if choice not in self.taken:
            return self.arithmetic.truth(False, True)
        blame = np.array([float(other == choice) for other in self.taken])[:, None, None]
        return self.arithmetic.truth(self.taken[choice] != NO, self.taken[choice] != YES, blame)

    def enclose(self, tree: Expr, variable: str = "") -> Any:
        """An `Enclosure` or a `Truth`. For an equation, `variable` is whose noise and function it reads."""
        return walk(tree, lambda node: self._visit(node, variable))

    def _visit(self, node: Expr, variable: str) -> Visit[Any]:
        arithmetic, op = self.arithmetic, node.op
        match op:
            case "number":
                return arithmetic.number(node.value)
            case "truth" | "has_code":
                holds = node.value if op == "truth" else has_code(node, self.draws.old)
                return arithmetic.truth(holds, not holds)
            case "new" | "old":
                if not is_quantity(self.draws.old[node.value]):
                    # It could be anything, so the replay gets to read it, and to say what is missing.
                    return arithmetic.between(np.full((1, 1), -np.inf), np.full((1, 1), np.inf))
                return self.value(node.value) if op == "new" else self.old(node.value)
            case "takes":
                return self.takes(node.value)
            case "acts":
                return arithmetic.any_of([self.takes(c) for c in self.query.intervening_on(node.value)])
            case "noise":
                noise = self.draws.noise[variable][self.scenario]
                return arithmetic.point(noise if node.value is None else noise[:, node.value])
            case "if":
                test = yield node.args[0]
                if (test.can_hold & ~test.can_fail).all() or (test.can_fail & ~test.can_hold).all():
                    return (yield node.args[1 if test.can_hold.all() else 2])
                return self._either(test, (yield node.args[1]), (yield node.args[2]))
        values: list[Any] = yield from each(node.args)
        if op == "drawn":
            functions = self.draws.functions[variable].picked(self.scenario)
            return drawn_function(arithmetic, self.jumps, variable, functions, values, node.value)
        if op == "round":
            return self._rounded(node, values[0])
        if op in COMPARISONS:
            return self._compared(node, self._exact_at_rest(node, arithmetic.compare(values[0], op)))
        return _apply(arithmetic, node, values)

    def _rounded(self, node: Expr, x: Enclosure) -> Enclosure:
        low, high = self.jumps.kept_to_cases(node, np.floor(x.low + 0.5), np.floor(x.high + 0.5))
        low, high = np.ceil(low), np.floor(high)
        self.jumps.straddle_where((low < high) & np.isfinite(low), node, low, self.is_fixed(node))
        return self.arithmetic.narrowed(x._replace(radius=x.radius + 0.5), low, high)

    def _compared(self, node: Expr, truth: Truth) -> Truth:
        if not (is_open := truth.can_hold & truth.can_fail).any():
            return truth
        key, sign = site_of(node.args[0])
        for is_assumed, case in self.jumps.assumed(key):
            side = sign * case.side
            holds = side == 0 if node.op == "is_0" else side > 0 if node.op == "above_0" else side >= 0
            truth = self._settled(truth, is_open & is_assumed, holds)
        self.jumps.straddle_where(truth.can_hold & truth.can_fail, key, np.nan, self.is_fixed(node))
        return truth

    def _settled(self, truth: Truth, pairs: Bools, holds: Any) -> Truth:
        can_fail = np.where(pairs, np.logical_not(holds), truth.can_fail)
        return self.arithmetic.truth(np.where(pairs, holds, truth.can_hold), can_fail, truth.blame)

    def _either(self, test: Truth, then: Any, otherwise: Any) -> Any:
        if isinstance(then, Enclosure):
            return self.arithmetic.choose(test, then, otherwise)
        can_hold = (test.can_hold & then.can_hold) | (test.can_fail & otherwise.can_hold)
        can_fail = (test.can_hold & then.can_fail) | (test.can_fail & otherwise.can_fail)
        blame = test.blame + then.blame * test.can_hold + otherwise.blame * test.can_fail
        return self.arithmetic.truth(can_hold, can_fail, blame)

    def _exact_at_rest(self, node: Expr, truth: Truth) -> Truth:
        """A row may lie on the very threshold of a comparison, which rounding would leave undecided."""
        if not (is_open := truth.can_hold & truth.can_fail).any() or (read := _read_by(node)) is None:
            return truth
        is_open = reduce(np.logical_and, (self.rests.get(name, True) for name in read), is_open)
        if not is_open.any() or (holds := _at_rest(node, read, self.draws)) is None:
            return truth
        return self._settled(truth, is_open, holds)


@lru_cache(maxsize=1 << 12)
def _reads(tree: Expr) -> tuple[set[str], set[str], bool]:
    """The new values, the old values, and whether it reads anything that is drawn for an equation."""
    return names(tree, "new"), names(tree, "old"), not operations(tree).isdisjoint(("noise", "drawn"))


@lru_cache(maxsize=1 << 12)
def _read_by(node: Expr) -> frozenset[str] | None:
    """The variables that it reads, if it reads nothing else."""
    is_plain = operations(node).isdisjoint(("noise", "drawn", "acts", "takes"))
    return frozenset(names(node, "new", "old")) if is_plain else None


def _at_rest(node: Expr, read: frozenset[str], draws: Draws) -> bool | None:
    try:
        return None if any(is_drawn(draws.old[name]) for name in read) else bool(evaluate(node, draws.old))
    except (Undefined, MissingValue):
        return None


def _apply(arithmetic: Arithmetic, node: Expr, values: list[Any]) -> Any:
    match node.op:
        case "and":
            return arithmetic.all_of(values)
        case "or":
            return arithmetic.any_of(values)
        case "not":
            return values[0].negated
        case "sum":
            return arithmetic.sum([_weight(weight) for weight in node.value], values)
        case "times":
            return arithmetic.times(*values)
        case "divide":
            return arithmetic.times(values[0], _inverse(arithmetic, values[1]))
        case "curve":
            is_chain = not isinstance(node.value, Curve)
            return (
                chain_of(arithmetic, values[0], node.value)
                if is_chain
                else _curve(arithmetic, values[0], node.value)
            )
        case "indicator":
            return arithmetic.choose(values[0], arithmetic.point(1.0), arithmetic.point(0.0))
        case "max":
            return reduce(arithmetic.maximum, values)
        case "min":
            return arithmetic.negative(reduce(arithmetic.maximum, map(arithmetic.negative, values)))
        case "lookup":
            low, high = _over_positions(values[0], as_floats(node.value))
            return arithmetic.between(low, high, shared_out(values[0].blame, high - low), values[0].is_void)
        case "among":
            low, high = _over_positions(
                values[0], np.isin(np.arange(max(node.value, default=0) + 2), [*node.value])
            )
            has_value = ~values[0].is_void
            return arithmetic.truth((high > 0) & has_value, (low < 1) & has_value, values[0].blame)
    raise AssertionError(f"{node.op} has no enclosure")


def _weight(weight: Fraction) -> float:
    """A weight that is not its float must not pass for a short one, with which a sum is exact."""
    nearest = float(weight)
    return nearest if nearest == weight or nearest * 16 % 1 else float(np.nextafter(nearest, np.inf))


def _over_positions(position: Enclosure, table: Any) -> tuple[Floats, Floats]:
    """The least and the greatest entry within each range of positions."""
    first, last = (
        np.clip(end, 0, len(table) - 1) for end in (np.ceil(position.low), np.floor(position.high))
    )
    every = np.arange(len(table))[:, None, None]
    is_within, entries = (
        (first <= every) & (every <= np.maximum(first, last)),
        as_floats(table)[:, None, None],
    )
    return np.where(is_within, entries, np.inf).min(axis=0), np.where(is_within, entries, -np.inf).max(axis=0)


def _curve(arithmetic: Arithmetic, x: Enclosure, curve: Curve) -> Enclosure:
    """Where it has no value the plan fails, so the argument is kept to the domain."""
    function: Callable[[Floats], Floats] = curve.at
    if curve.domain[0] == 0:
        is_void = x.is_void | (x.high <= 0 if curve.excludes_0 else x.high < 0)
        x = x._replace(low=np.maximum(x.low, 0.0), high=np.maximum(x.high, 0.0), is_void=is_void)
    return arithmetic.curve(x, function)


def _inverse(arithmetic: Arithmetic, x: Enclosure) -> Enclosure:
    low, high = widened(1 / x.high, 1 / x.low)
    low, high = (
        np.where((x.low >= 0) & (x.high > 0), low, -np.inf),
        np.where((x.high <= 0) & (x.low < 0), high, np.inf),
    )
    across_0 = arithmetic.between(low, high, x.blame, x.is_void | ((x.low == 0) & (x.high == 0)))
    return where((x.low > 0) | (x.high < 0), arithmetic.curve(x, np.reciprocal), across_0)
