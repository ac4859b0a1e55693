"""What a rule asks of the changes, as far as that is linear. To leave the rest out only lowers a bound."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from mace_causal.engines.linear.program import VAST, Limit, Program, Terms
from mace_causal.semantics.query import Query
from mace_causal.spec.expressions.evaluation import MissingValue, evaluate
from mace_causal.spec.expressions.tree import Expr, operations, slopes_in

_LINEAR = frozenset(("sum", "number", "new", "old"))
_MOST_ASKED = 4
"""Of how many levers one rule may ask whether they are pulled."""


class Case(NamedTuple):
    """One way to keep a rule."""

    pulled: Mapping[str, bool]
    limits: tuple[Limit, ...]


class Rules:
    def __init__(self, query: Query, program: Program, changes: Mapping[str, Terms]) -> None:
        self._query, self._program, self._changes = query, program, changes

    def cases(self, rule: Expr, pulled: Mapping[str, bool]) -> Iterator[Case]:
        """Every plan that keeps the rule falls under one of these. Those with fewer actions come first."""
        if rule.op == "if" and rule.args[0].op == "acts" and len(pulled) < _MOST_ASKED:
            name, then, otherwise = rule.args[0].value, *rule.args[1:]
            if not pulled.get(name, False):
                yield from self.cases(otherwise, {**pulled, name: False})
            if pulled.get(name, name in self._query.levers):
                yield from self.cases(then, {**pulled, name: True})
        elif rule.op != "truth" or rule.value:
            yield Case(pulled, tuple(self._limits(rule)))

    def _limits(self, rule: Expr) -> Iterator[Limit]:
        for part in rule.args if rule.op == "and" else (rule,):
            is_linear = part.op in ("at_least_0", "above_0") and operations(part.args[0]) <= _LINEAR
            if is_linear and (limit := self._at_least_0(part.args[0])):
                yield limit

    def _at_least_0(self, value: Expr) -> Limit | None:
        try:
            now = evaluate(value, self._query.old, self._query.old)
        except MissingValue:
            return None
        slopes = slopes_in(value)
        if any(number and not 1 / VAST < abs(number) < VAST for number in (now, *slopes.values())):
            return None
        changes = ((float(slope), self._changes.get(name, {})) for name, slope in slopes.items())
        row = self._program.row(
            {at: slope * each for slope, change in changes for at, each in change.items()}
        )
        if now < 0:
            self._program.margins[row] = 0.0
        return Limit(row, -float(now), float("inf"))
