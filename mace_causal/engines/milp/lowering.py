"""The encoders' formulas as linear rows over bounded columns, with big-M values from the ranges in reach.

Whatever satisfies the formulas satisfies the rows. The rows allow a little more: `>` becomes `>=`.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import islice
from typing import TypeAlias

from mace_causal.encoders import enclosures, outlines
from mace_causal.encoders.formulas import Formulas
from mace_causal.encoders.linear import Formula, Linear, Values
from mace_causal.engines.milp.matrix import BeyondFloats, MixedIntegerProgram, ProgramBuilder, Terms
from mace_causal.engines.milp.relu_cuts import Rectifier, add_hull_cuts
from mace_causal.spec.numbers import Bound, Floats

_Literal: TypeAlias = tuple[int, bool]
"""A 0-1 column, and the value at which the literal is true."""

_Signed: TypeAlias = tuple[Formula, bool]
"""A formula, and whether it is to hold or to fail."""

_FEWEST_RECTIFIERS = 8
_NOISE = 1e-9
"""The share of its range within which a value is taken to be 0, or to be at an end."""


class Lowering:
    """Keeps up with a growing set of formulas."""

    def __init__(self, formulas: Formulas, cost: Linear, threshold: Bound) -> None:
        self._cost, self._threshold = cost, threshold
        self.formulas, self._builder = formulas, ProgramBuilder()
        self._columns: dict[Formula, int] = {}
        self._switches: dict[_Signed, _Literal] = {}
        self._ladders: dict[object, list[tuple[tuple[Fraction, bool], int]]] = {}
        self._lowered, self._group = 0, ""
        self._last_rows: dict[Formula, int] = {}
        """For each assertion, the last row that it became."""

    def program(self) -> MixedIntegerProgram:
        formulas, is_first = self.formulas, not self._lowered
        try:
            for symbol, (low, high) in islice(formulas.ranges.items(), len(self._columns), None):
                whole = not symbol.symbol_type().is_real_type()
                self._columns[symbol] = self._builder.column(float(low), float(high), whole=whole)
            for group, formula in formulas.assertions[self._lowered :]:
                formulas.deadline.check()
                self._group = group
                if group != enclosures.KNOT_VALUES:
                    self._require(formula, True, ())
                    self._last_rows[formula] = self._builder.row_count - 1
                self._lowered += 1
            cost = self._terms(self._cost, 1), float(self._cost.constant)
            if is_first:
                self._tighten(cost)
            return self._builder.program(*cost)
        except OverflowError:
            raise BeyondFloats from None

    def values(self, program: MixedIntegerProgram, point: Floats) -> Values:
        """A solution in exact numbers, with the solver's noise taken out of integers, zeros and ends."""
        numbers, scales = program.unscaled(point).tolist(), program.scale.tolist()

        def value(symbol: Formula) -> Fraction:
            column = self._columns[symbol]
            if program.whole[column]:
                return Fraction(round(numbers[column]))
            number, scale = numbers[column], scales[column]
            for end in (0, *self.formulas.ranges[symbol]):
                if abs(number - float(end)) <= _NOISE * scale:
                    return Fraction(end)
            return Fraction(repr(round(number, 12 - math.ceil(math.log10(scale)))))

        return value

    def _tighten(self, cost: tuple[Terms, float]) -> None:
        budget = float(self._threshold)
        prices = [(self._columns[symbol], float(price)) for symbol, price in self.formulas.prices.items()]
        prices = [(column, price) for column, price in prices if 1e-30 < price < 1e30]
        rectifiers = list(self.rectifiers())
        if prices and 1e-30 < budget < 1e30 and len(rectifiers) >= _FEWEST_RECTIFIERS:
            add_hull_cuts(self._builder, rectifiers, prices, budget, cost)

    def rectifiers(self) -> Iterator[Rectifier]:
        """The encoders' ReLUs, by their columns and their big-M rows."""
        for relu in self.formulas.relus:
            above, below, switch = (self._columns[symbol] for symbol in (relu.above, relu.below, relu.is_on))
            rows = self._last_rows[relu.if_off], self._last_rows[relu.if_on]
            yield Rectifier(above, below, switch, rows, self._terms(relu.form, 1), float(relu.form.constant))

    def _require(self, formula: Formula, holds: bool, unless: Sequence[_Literal]) -> None:
        """Rows that make the formula hold, or fail, unless one of the literals is true."""
        while formula.is_not():
            formula, holds = formula.arg(0), not holds
        if formula in self.formulas.atoms:
            self._require_atom(formula, holds, unless)
        elif formula.is_bool_constant():
            if formula.is_true() != holds:
                self._clause(unless)
        elif formula.is_and() if holds else formula.is_or():
            for part in formula.args():
                self._require(part, holds, unless)
        else:
            self._require_any(list(_alternatives(formula, holds)), unless)

    def _require_any(self, alternatives: list[_Signed], unless: Sequence[_Literal]) -> None:
        literals = [*unless, *((self._columns[f], holds) for f, holds in alternatives if f.is_symbol())]
        others = [(f, holds) for f, holds in alternatives if not f.is_symbol()]
        # The last one needs no column of its own, unless its strictness would be lost on the others.
        last = others.pop() if len(others) == 1 or (others and not self._is_strict(*others[-1])) else None
        literals += [literal for other in others for literal in self._literals(*other)]
        if last:
            self._require(*last, literals)
        else:
            self._clause(literals)

    def _require_atom(self, atom: Formula, holds: bool, unless: Sequence[_Literal]) -> None:
        form, relation = self.formulas.atoms[atom]
        if relation != "=":
            strict, edge = self._is_strict(atom, holds), atom in self.formulas.edges
            self._at_least_0(form, 1 if holds else -1, unless, strict=strict, edge=edge)
        elif not holds:
            self._clause([*unless, *self._literals(atom, False)])
        elif unless:
            self._at_least_0(form, 1, unless)
            self._at_least_0(form, -1, unless)
        else:
            self._builder.row(self._terms(form, 1), [float(form.constant)], equal=True)

    def _is_strict(self, formula: Formula, holds: bool) -> bool:
        return formula in self.formulas.atoms and (self.formulas.atoms[formula][1] == ">") == holds

    def _literals(self, formula: Formula, holds: bool) -> list[_Literal]:
        """Literals that each make the formula hold, or fail. If it does, one of them can be true."""
        if formula in self.formulas.atoms:
            form, relation = self.formulas.atoms[formula]
            if relation != "=":
                column, truth = self._rung(form, relation == ">", formula in self.formulas.edges)
                return [(column, truth == holds)]
            if not holds:
                return [self._rung(side, True, False) for side in (form, -form)]
        if (formula, holds) not in self._switches:
            column = self._builder.column(0.0, 1.0, whole=True)
            self._switches[formula, holds] = column, True
            self._require(formula, holds, [(column, False)])
        return [self._switches[formula, holds]]

    def _rung(self, form: Linear, strict: bool, edge: bool) -> _Literal:
        """The literal of a comparison, chained to the others of the same quantity.

        Without the chain, a point on a cut could be both below it and above it, and escape either case.
        """
        terms = sorted((self._columns[symbol], coefficient) for symbol, coefficient in form.terms.items())
        lead = terms[0][1]
        rising = lead > 0
        ladder = self._ladders.setdefault(tuple((column, c / lead) for column, c in terms), [])
        cut = -form.constant / lead, strict == rising
        at = bisect_left(ladder, (cut, -1))
        if at == len(ladder) or ladder[at][0] != cut:
            column = self._builder.column(0.0, 1.0, whole=True)
            self._at_least_0(form, 1, [(column, not rising)], strict=strict, edge=edge)
            self._at_least_0(form, -1, [(column, rising)], strict=not strict, edge=edge)
            if at:
                self._clause([(column, False), (ladder[at - 1][1], True)])
            if at < len(ladder):
                self._clause([(column, True), (ladder[at][1], False)])
            ladder.insert(at, (cut, column))
        return ladder[at][1], rising

    def _at_least_0(
        self, form: Linear, sign: int, unless: Sequence[_Literal], *, strict: bool = False, edge: bool = False
    ) -> None:
        step = 0
        if strict and form.is_whole:
            step, strict = 1, False
        terms, constants = self._terms(form, sign), [sign * float(form.constant), -step]
        if unless:
            least = form.low if sign > 0 else -form.high
            big_m = max(float(step - least if step else -least), 0.0)
            terms += [(column, big_m if truth else -big_m) for column, truth in unless]
            constants += [big_m for _, truth in unless if not truth]
        self._builder.row(terms, constants, edge=edge or (strict and self._group != outlines.GROUP))

    def _clause(self, literals: Sequence[_Literal]) -> None:
        terms = [(column, 1.0 if truth else -1.0) for column, truth in literals]
        self._builder.row(terms, [sum(not truth for _, truth in literals) - 1.0])

    def _terms(self, form: Linear, sign: int) -> Terms:
        columns = self._columns
        return [(columns[symbol], sign * c.numerator / c.denominator) for symbol, c in form.terms.items()]


def _alternatives(formula: Formula, holds: bool) -> Iterator[_Signed]:
    """The parts of a disjunction, however it is nested and negated."""
    pending = [(formula, holds)]
    while pending:
        formula, holds = pending.pop()
        if formula.is_not():
            pending.append((formula.arg(0), not holds))
        elif formula.is_or() if holds else formula.is_and():
            pending += [(part, holds) for part in reversed(formula.args())]
        else:
            yield formula, holds
