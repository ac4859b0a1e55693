"""An enclosure must admit the value that the replay computes, however it has been refined."""

import math
import random
from contextlib import suppress
from fractions import Fraction

import pytest
from pysmt import operators

from mace_causal.encoders import enclosures
from mace_causal.encoders.formulas import Formulas
from mace_causal.runtime.deadline import Deadline
from mace_causal.spec.expressions.curves import Curve, Undefined

F, INF = Fraction, math.inf
CURVES = [
    *(Curve(name) for name in ("exp", "log", "tanh", "sigmoid")),
    *(Curve("power", F(power)) for power in ("2", "3", "4", "0.5", "1/3", "1.5", "-0.5")),
    *(Curve("base", F(base)) for base in ("2", "0.5", "1.0001")),
]
RANGES = [
    *((F(low), F(high)) for low, high in [(-3, 5), (0, 1), (-2, 0), (-9, -1), ("0.1", "0.3"), (-800, 800)]),
    *((F(low), F(high)) for low, high in [("-1e-9", "1e-9"), ("1e-30", "1e30"), ("1e250", "1e260")]),
    *[(-INF, INF), (F(0), INF), (-INF, F(2)), (F(7), INF)],
]
AWKWARD = [
    F(text) for text in ("0", "1", "1e-17", "1e-290", "19", "37", "700", "745", "1000", "1e15", "1e255")
]


def value_of(node, values):
    """The formula's value, worked out from its pysmt nodes alone."""
    kind = node.node_type()
    if node.is_symbol() or node.is_constant():
        return values[node] if node.is_symbol() else node.constant_value()
    parts = (value_of(arg, values) for arg in node.args())
    whole = {operators.AND: all, operators.OR: any, operators.PLUS: sum, operators.TIMES: math.prod}
    if kind in whole:
        return whole[kind](parts)
    return {
        operators.NOT: lambda a: not a,
        operators.LE: lambda a, b: a <= b,
        operators.LT: lambda a, b: a < b,
        operators.EQUALS: lambda a, b: a == b,
    }[kind](*parts)


def admits(formulas, values):
    in_range = all(low <= values[symbol] <= high for symbol, (low, high) in formulas.ranges.items())
    return in_range and all(value_of(formula, values) for _, formula in formulas.assertions)


def points_in(rng, low, high, count):
    points = [end for end in (low, high) if isinstance(end, F)]
    start, stop = F(max(low, min(high, 0) - 40)), F(min(high, max(low, 0) + 40))
    if len(points) == 2:
        start, stop = points
    points += [x for size in AWKWARD for x in {size, -size} if low <= x <= high]
    return points + [F(float(start + (stop - start) * F(rng.random()))) for _ in range(count)]


def beside(points, low, high):
    near = [x * (1 + F(side, 10**digits)) for x in points for side, digits in ((1, 16), (-1, 16), (1, 7))]
    return [x for x in near if low <= x <= high]


def only(form):
    (symbol,) = form.terms
    return symbol


def refine_at(formulas, values):
    return [refine(values.__getitem__) for refine in formulas.refiners]


@pytest.mark.parametrize("function", CURVES, ids=lambda curve: f"{curve.name} {curve.parameter}")
def test_a_curve_stays_inside_its_enclosure(function):
    rng, checked = random.Random(0), 0
    for index, (low, high) in enumerate(RANGES):
        learned, knots = {}, []
        # The second round starts from what the first has learned.
        for _ in range(2):
            formulas = Formulas(learned, Deadline(), spelled_out=index % 2 == 1)
            x = formulas.number("the argument", low, high)
            y, defined = enclosures.curve(formulas, "key", function, x)
            for at in rng.sample(points_in(rng, low, high, 3), 2) if y.terms else ():
                knots.append(at)
                refine_at(formulas, {only(x): at, only(y): F(rng.randint(-3, 3))})
        for at in [*points_in(rng, low, high, 3), *knots, *beside(knots, low, high)]:
            try:
                height = function(at)
            except Undefined:
                continue
            values = {only(x): at, **dict.fromkeys(y.terms, height)}
            assert y.at(values.get) == height
            assert value_of(defined, values), (low, high, at)
            assert admits(formulas, values), (float(low), float(high), float(at))
            checked += 1
    assert checked > 100


@pytest.mark.parametrize("function", CURVES, ids=lambda curve: f"{curve.name} {curve.parameter}")
def test_refining_rules_out_a_point_off_the_curve(function):
    for error in (F(1, 10**3), F(-1, 10**3), F(1, 10**8), F(-1, 10**8)):
        formulas = Formulas({}, Deadline())
        x = formulas.number("the argument", F(-3), F(5))
        y, _ = enclosures.curve(formulas, "key", function, x)
        values = {only(x): F(17, 10), only(y): function(F(17, 10)) + error}
        refine_at(formulas, values)
        assert not admits(formulas, values)


@pytest.mark.parametrize("function", [Curve("log"), Curve("power", F(1, 2)), Curve("power", F(-1, 2))])
def test_a_curve_has_no_value_outside_its_domain(function):
    formulas = Formulas({}, Deadline())
    x = formulas.number("the argument", F(-1), F(1))
    _, defined = enclosures.curve(formulas, "key", function, x)
    has_value = [value_of(defined, {only(x): at}) for at in (F(-1, 10**30), F(0), F(1, 10**30))]
    assert has_value == [False, function.parameter > 0, True]


def with_squares(formulas, values, x, y):
    """Add the two helper squares of a product, which are (a x + b y)^2 and (a x - b y)^2."""
    u, v = (form.at(values.get) * enclosures._scale(form) for form in (x, y))
    helpers = [symbol for symbol in formulas.ranges if symbol not in values]
    return values | dict(zip(helpers, ((u + v) ** 2, (u - v) ** 2), strict=True))


@pytest.mark.parametrize("first", range(len(RANGES)))
@pytest.mark.parametrize("operation", ["times", "divided"])
def test_a_product_or_ratio_stays_inside_its_enclosure(operation, first):
    rng, checked = random.Random(first), 0
    for ranges in ((RANGES[first], other) for other in rng.sample(RANGES, 3)):
        formulas = Formulas({}, Deadline())
        x, y = (formulas.number(f"factor {index}", *ends) for index, ends in enumerate(ranges))
        if operation == "times":
            z, defined = enclosures.times(formulas, "key", x, y), formulas.true
        else:
            z, defined = enclosures.divided(formulas, "key", x, y)
        pairs = [[rng.choice(points_in(rng, *ends, 8)) for ends in ranges] for _ in range(10)]
        for a, b in pairs[:3]:
            refine_at(formulas, {only(x): a, only(y): b, only(z): F(rng.randint(-9, 9), 7)})
        for a, b in [*pairs, (pairs[0][0], pairs[1][1])]:
            values = {only(x): a, only(y): b}
            assert value_of(defined, values) == (operation == "times" or b != 0)
            # With no true value, any will do, but there must be one: the branch may go unused.
            values[only(z)] = F(min(max(z.low, 0), z.high))
            with suppress(ZeroDivisionError):
                values[only(z)] = a * b if operation == "times" else a / b
            factor = x if operation == "times" else z
            assert admits(formulas, with_squares(formulas, values, factor, y)), (ranges, a, b)
            checked += 1
    assert checked == 33
