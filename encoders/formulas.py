"""A growing set of pysmt formulas, and the few constructions that every encoder needs."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal, TypeAlias

from pysmt import operators
from pysmt.formula import FormulaManager
from pysmt.typing import BOOL, INT, REAL

from mace_causal.encoders.linear import ONE, ZERO, Formula, Linear, Values
from mace_causal.runtime.deadline import Deadline
from mace_causal.spec.numbers import Bound

Relation: TypeAlias = Literal[">=", ">", "="]
Knots: TypeAlias = dict[Hashable, list[Any]]

_LARGEST_WHOLE_COEFFICIENT = 2**30


class _Manager(FormulaManager):  # type: ignore[misc]
    """A manager with no environment: it shares no state, and skips type checks that cost half its time."""

    def _do_type_check(self, formula: Formula) -> None:
        pass


@dataclass(frozen=True)
class ReLU:
    """Symbols with `above - below = form`, and the assertions that keep one of the two at 0."""

    form: Linear
    above: Formula
    below: Formula
    is_on: Formula
    if_on: Formula
    """That `below` is 0."""
    if_off: Formula
    """That `above` is 0."""


class Formulas:
    """Assertions in named groups. Whatever the ranges already decide is folded away as it is built.

    `knots` outlives one set of formulas: it holds the points at which enclosures have been refined.
    """

    def __init__(self, knots: Knots, deadline: Deadline, *, spelled_out: bool = False) -> None:
        self.manager = _Manager()
        self.true, self.false = self.manager.TRUE(), self.manager.FALSE()
        self.knots, self.deadline = knots, deadline
        self.spelled_out = spelled_out
        """For a certificate: leave comparisons for its checker to decide, even where ranges would."""
        self.assertions: list[tuple[str, Formula]] = []
        self.ranges: dict[Formula, tuple[Bound, Bound]] = {}
        """Every symbol, in order of creation. Its range is one of the constraints."""
        self.atoms: dict[Formula, tuple[Linear, Relation]] = {}
        """Each comparison, as a form set against 0."""
        self.edges: dict[Formula, Linear] = {}
        """The comparisons that a plan's rounding could tip."""
        self.nominal: list[Formula] = []
        """Not asserted: that the model accepts without the benefit of its tolerance."""
        self.prices: dict[Formula, Fraction] = {}
        """For some symbols: the cost is at least the sum of price times size over these."""
        self.refiners: list[Callable[[Values], bool]] = []
        """Each tightens an enclosure around a solver's answer, and says whether it had anything to add."""
        self.relus: list[ReLU] = []
        """Every `positive_part`, for an engine that has special cuts for them."""
        self._group = ""
        self._indicators: dict[Formula, Linear] = {}

    @contextmanager
    def group(self, name: str) -> Iterator[None]:
        outer, self._group = self._group, name
        yield
        self._group = outer

    def require(self, *formulas: Formula) -> None:
        self.assertions.extend((self._group, formula) for formula in formulas if formula is not self.true)

    def _symbol(self, name: str, sort: Any, low: Bound, high: Bound) -> Formula:
        self.deadline.check()
        taken = name in self.manager.symbols
        symbol = self.manager.Symbol(f"{name} #{len(self.ranges)}" if taken else name, sort)
        if symbol in self.ranges:
            return self._symbol(name + "'", sort, low, high)
        self.ranges[symbol] = low, high
        return symbol

    def boolean(self, name: str) -> Formula:
        return self._symbol(name, BOOL, ZERO, ONE)

    def number(self, name: str, low: Bound, high: Bound, *, whole: bool = False) -> Linear:
        """A new real or integer symbol in this range, or a constant if that is all the range holds."""
        if whole:
            low = Fraction(math.ceil(low)) if isinstance(low, Fraction) else low
            high = Fraction(math.floor(high)) if isinstance(high, Fraction) else high
        if low > high:
            self.require(self.false)
        if low >= high:
            return Linear.of(Fraction(low))
        return Linear({self._symbol(name, INT if whole else REAL, low, high): ONE}, ZERO, low, high)

    def refine(self, values: Values) -> bool:
        """Tighten every enclosure around a solution. False if none had anything to add."""
        added = [refine(values) for refine in self.refiners]
        return any(added)

    def negation(self, formula: Formula) -> Formula:
        if formula is self.true or formula is self.false:
            return self.false if formula is self.true else self.true
        return self.manager.Not(formula)

    def all(self, formulas: Iterable[Formula]) -> Formula:
        left = dict.fromkeys(formula for formula in formulas if formula is not self.true)
        return self.false if self.false in left else self.manager.And(list(left))

    def any(self, formulas: Iterable[Formula]) -> Formula:
        left = dict.fromkeys(formula for formula in formulas if formula is not self.false)
        return self.true if self.true in left else self.manager.Or(list(left))

    def implies(self, premise: Formula, conclusion: Formula) -> Formula:
        return self.any([self.negation(premise), conclusion])

    def either(self, condition: Formula, then: Formula, otherwise: Formula) -> Formula:
        if then is otherwise:
            return then
        return self.all([self.implies(condition, then), self.any([condition, otherwise])])

    def at_least_0(self, form: Linear, *, strict: bool = False, edge: bool = False) -> Formula:
        """`form >= 0`, or `form > 0`. An `edge` is a boundary between plans that work and plans that fail."""
        if not (self.spelled_out and form.terms):
            if form.low > 0 or (form.low == 0 and not strict):
                return self.true
            if form.high < 0 or (form.high == 0 and strict):
                return self.false
        if not form.is_continuous and (whole := _in_whole_numbers(form, strict)):
            form, strict = whole, False
        atom = self._atom(form, ">" if strict else ">=")
        if edge and form.is_continuous:
            self.edges[atom] = form
        return atom

    def is_0(self, form: Linear) -> Formula:
        if form.low >= 0 or form.high <= 0:
            return self.all([self.at_least_0(form), self.at_least_0(-form)])
        return self._atom(form, "=")

    def _atom(self, form: Linear, relation: Relation) -> Formula:
        self.deadline.check()
        manager, parts = self.manager, []
        for symbol, coefficient in form.terms.items():
            sort = symbol.symbol_type()
            if sort is BOOL:
                parts.append(manager.Ite(symbol, manager.Real(coefficient), manager.Real(0)))
                continue
            real = manager.create_node(operators.TOREAL, (symbol,)) if sort is INT else symbol
            parts.append(real if coefficient == 1 else manager.Times(manager.Real(coefficient), real))
        compare = {">=": manager.LE, ">": manager.LT, "=": manager.Equals}[relation]
        atom = compare(manager.Real(-form.constant), manager.Plus(parts))
        self.atoms[atom] = form, relation
        return atom

    def indicator(self, formula: Formula) -> Linear:
        """1 when the formula holds, else 0."""
        if formula is self.true or formula is self.false:
            return Linear.of(formula is self.true)
        if formula.is_not():
            return -self.indicator(formula.arg(0)) + 1
        if formula not in self._indicators:
            symbol = formula if formula.is_symbol() else self.named("a condition holds", formula)
            self._indicators[formula] = Linear({symbol: ONE}, ZERO, ZERO, ONE)
        return self._indicators[formula]

    def named(self, name: str, formula: Formula) -> Formula:
        """A Boolean symbol that stands for the formula."""
        if formula is self.true or formula is self.false or formula.is_symbol():
            return formula
        symbol = self.boolean(name)
        self.require(self.implies(symbol, formula), self.implies(formula, symbol))
        return symbol

    def choice(self, name: str, condition: Formula, then: Linear, otherwise: Linear) -> Linear:
        """`then if condition else otherwise`."""
        if condition is self.true or condition is self.false:
            return then if condition is self.true else otherwise
        low, high = min(then.low, otherwise.low), max(then.high, otherwise.high)
        if not (gap := then - otherwise).terms:
            return (otherwise + self.indicator(condition) * gap.constant).known_within(low, high)
        value = self.number(name, low, high, whole=then.is_whole and otherwise.is_whole)
        self.require(self.either(condition, self.is_0(value - then), self.is_0(value - otherwise)))
        return value

    def positive_part(self, name: str, form: Linear) -> Linear:
        """`max(form, 0)`, as one of two parts whose ranges are the tightest big-M values there are."""
        if form.low >= 0 or form.high <= 0:
            return form if form.low >= 0 else Linear.of(0)
        above = self.number(name, ZERO, form.high, whole=form.is_whole)
        below = self.number(f"{name}, cut off", ZERO, -form.low, whole=form.is_whole)
        is_on = self.boolean(f"{name} is on")
        self.require(self.is_0(above - below - form))
        if_on, if_off = (
            self.implies(is_on, self.at_least_0(-below)),
            self.any([is_on, self.at_least_0(-above)]),
        )
        self.require(if_on, if_off)
        if above.terms and below.terms:
            (positive,), (negative,) = above.terms, below.terms
            self.relus.append(ReLU(form, positive, negative, is_on, if_on, if_off))
        return above

    def rounded(self, name: str, form: Linear) -> Linear:
        """The nearest whole number, halves up."""
        if form.is_whole:
            return form
        raised = form + Fraction(1, 2)
        low = Fraction(math.floor(raised.low)) if isinstance(raised.low, Fraction) else raised.low
        whole = self.number(name, low, raised.high, whole=True)
        self.require(self.at_least_0(raised - whole, edge=True))
        self.require(self.at_least_0(whole - raised + 1, strict=True, edge=True))
        return whole

    def largest(self, name: str, forms: Sequence[Linear]) -> Linear:
        best = forms[0]
        for form in forms[1:]:
            low, high = max(best.low, form.low), max(best.high, form.high)
            best = (best + self.positive_part(name, form - best)).known_within(low, high)
        return best

    def smallest(self, name: str, forms: Sequence[Linear]) -> Linear:
        return -self.largest(name, [-form for form in forms])

    def kept_within(self, form: Linear, low: Bound, high: Bound) -> Linear:
        """Assert a range for the form, and return it with that range known."""
        if low <= form.low and form.high <= high and not self.spelled_out:
            return form
        if isinstance(low, Fraction):
            self.require(self.at_least_0(form - low, edge=True))
        if isinstance(high, Fraction):
            self.require(self.at_least_0(-form + high, edge=True))
        return form.known_within(low, high)


def _in_whole_numbers(form: Linear, strict: bool) -> Linear | None:
    """A comparison of integers as `whole form >= 0`, which leaves no sliver for a tolerance to slip into."""
    coefficients = form.terms.values()
    scale = Fraction(
        math.lcm(*(c.denominator for c in coefficients)), math.gcd(*(c.numerator for c in coefficients))
    )
    if max(map(abs, coefficients)) * scale > _LARGEST_WHOLE_COEFFICIENT:
        return None
    scaled = form if scale == 1 else form * scale
    return scaled + (
        (math.ceil(scaled.constant) - 1 if strict else math.floor(scaled.constant)) - scaled.constant
    )
