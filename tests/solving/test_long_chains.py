"""Chains of nonlinear equations, along which exact numbers double in length."""

import math
from decimal import Decimal, localcontext
from fractions import Fraction

import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal import Feature, Set
from mace_causal.encoders.encoding import Encoding, Refinements
from mace_causal.encoders.expression import EncodedScenario, Quantity
from mace_causal.encoders.formulas import Formulas
from mace_causal.encoders.linear import Linear
from mace_causal.problem import compiled_of
from mace_causal.runtime.deadline import Deadline
from mace_causal.spec.expressions import long_numbers

LINKS = ["(4 * {x} + {x} * {x}) / 5", "(9 * {x} + {x} ** 3) / 10", "5 * {x} / (4 + {x} * {x})"]


def chain(link, count, model, first=None, **arguments):
    features = {f"x{at + 1}": Feature(bounds=(0, 1), role="mutable") for at in range(count)}
    features["x0"] = Feature(bounds=(0, 1), **first or {})
    scm = mc.SCM({f"x{at + 1}": link.format(x=f"x{at}") for at in range(count)})
    return mc.Problem(model, features=features, scm=scm, **arguments), dict.fromkeys(features, 0.5)


def last_value(link, count, start):
    with localcontext() as context:
        context.prec = 200
        x, follow = Decimal(repr(start)), eval("lambda x: " + link.format(x="x"))
        for _ in range(count):
            x = follow(x) + Decimal("0.5") - follow(Decimal("0.5"))
        return x


@pytest.mark.parametrize("link", LINKS)
def test_the_end_of_a_long_chain_is_right_to_the_last_digit(link):
    problem, row = chain(link, 60, "x60 >= 0.6")
    assert problem.simulate(row, {"x0": Set(0.54321)})["x60"] == float(last_value(link, 60, 0.54321))


@pytest.mark.parametrize("link", LINKS)
def test_the_formulas_of_a_long_chain_have_short_ranges(link):
    problem, row = chain(link, 16, "x16 >= 0.6")
    compiled = compiled_of(problem)
    query = compiled.query(compiled.read(row)[1], "mint", Fraction(1, 10**4))
    ranges = Encoding(query, Fraction(1, 7), Refinements(), Deadline()).formulas.ranges
    assert max(Fraction(end).denominator.bit_length() for ends in ranges.values() for end in ends) < 5000


@pytest.mark.parametrize("link", LINKS)
def test_the_formulas_enclose_a_chain_of_constants(link):
    problem, row = chain(link, 16, "x16 >= 0.6")
    formulas, value = Formulas({}, Deadline()), Linear.of(Fraction("0.54321"))
    compiled = compiled_of(problem)
    query = compiled.query(compiled.read(row)[1], "mint", Fraction(1, 10**4))
    encoded = EncodedScenario(formulas, "", query.scenarios[0], None, None, {"x0": Quantity(value)})
    for name, assignment in list(query.statement(query.scenarios[0]).assignments.items())[1:]:
        value = encoded.encode(assignment.natural)[0]
        encoded.moved[name] = Quantity(value)
    assert (
        value.low - Fraction(1, 10**150) < last_value(link, 16, 0.54321) < value.high + Fraction(1, 10**150)
    )
    assert 0 < value.high - value.low < 1e-12


@pytest.mark.parametrize("engine", ["boxes", "milp", "smt"])
def test_plans_and_bounds_agree_with_plain_arithmetic(monkeypatch, engine):
    monkeypatch.setattr(long_numbers, "_LONGEST", 1400)
    count, link = 9, LINKS[0]
    model = DecisionTreeClassifier().fit(pd.DataFrame({"x9": [0.5, 0.625]}), [0, 1])
    problem, row = chain(link, count, model, {"step": 0.05})
    least = next(n / 20 for n in range(10, 21) if last_value(link, count, n / 20) > 0.5625)
    result = problem.solve(row, engine=engine)
    assert (result.status, result.actions) == ("optimal", {"x0": Set(least)})


def test_a_chain_that_closes_in_on_its_bound_stays_inside():
    features = {f"x{at}": Feature(bounds=(0, 1)) for at in range(51)}
    scm = mc.SCM({f"x{at + 1}": f"x{at} ** 2" for at in range(50)})
    problem = mc.Problem("x50 < 0.5", features=features, scm=scm)
    score = problem.score(dict.fromkeys(features, 1), {"x0": Set(0.3)})
    assert (score.violations, score.counterfactual["x50"]) == ((), 0)


def test_a_chain_of_hidden_values_is_worked_out():
    equations = {f"x{at + 1}": LINKS[0].format(x=f"x{at}") for at in range(40)}
    hidden = [f"x{at}" for at in range(1, 40)]
    scm = mc.SCM(equations, hidden=hidden, noiseless=hidden)
    problem = mc.Problem("x40 >= 0.6", features=dict.fromkeys(("x0", "x40"), Feature(bounds=(0, 1))), scm=scm)
    assert problem.simulate({"x0": 0.9, "x40": 0.5}, {"x0": Set(0.95)})["x40"] > 0.5


def test_a_tie_that_the_kept_digits_cannot_settle_is_never_called_infeasible():
    problem, row = chain(
        LINKS[0], 14, "x0 >= 0.6", {"step": 0.1}, rules=["new.x14 * 3 - new.x14 == new.x14 * 2"]
    )
    with pytest.raises(mc.RecourseError, match="too close"):
        problem.solve(row, engine="smt")


@pytest.mark.parametrize("x", [Fraction(2, 7), Fraction(-22, 7), Fraction(1, 7**600)])
def test_arithmetic_on_an_enclosed_number_encloses_the_exact_result(x):
    y = Fraction(-5, 3)
    for text in ["x + y", "y - x", "x * y", "x * x - x", "x / y", "y / (x - 1)", "x**5", "abs(x - 2) ** 2"]:
        exact = eval(text, {"x": x, "y": y})
        for other in (y, long_numbers.enclosed(y)):
            held = eval(text, {"x": long_numbers.enclosed(x), "y": other})
            assert held.low < exact < held.high < held.low + Fraction(1, 10**390)
            assert (float(held), math.floor(held + Fraction(1, 2))) == (
                float(exact),
                math.floor(exact + Fraction(1, 2)),
            )
