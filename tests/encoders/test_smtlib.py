"""Whatever features and categories are called, they stay names."""

import math
from fractions import Fraction

import pytest
import z3

import mace_causal as mc
from mace_causal.encoders.encoding import Encoding, Refinements
from mace_causal.encoders.formulas import Formulas
from mace_causal.encoders.smtlib import Script, real
from mace_causal.problem import compiled_of
from mace_causal.runtime.deadline import Deadline

NAMES = [
    *("a|b", "a%{7c}b", "back\\slash", "x| Real) (assert false) (declare-const |y", "; remark", 'say "hi"'),
    *(
        "two\n(assert false)",
        "cr\r(assert false)",
        "größe 収入 🙂",
        "nul\0",
        ".dot",
        "@at",
        "true",
        "a #1",
        "a",
    ),
]


def read_back(script):
    text = "\n".join(script.new_commands())
    assert all(" " <= letter <= "~" for letter in text.replace("\n", ""))
    solver = z3.Solver(ctx=z3.Context())
    solver.from_string(text)
    return solver


def test_each_symbol_keeps_a_name_of_its_own_and_asserts_nothing():
    formulas = Formulas({}, Deadline())
    for index, name in enumerate(NAMES * 2):
        with formulas.group(name):
            number = formulas.number(f"{name} it", Fraction(-1), Fraction(99))
            formulas.require(formulas.is_0(number - index))
    solver = read_back(Script(formulas, pseudo_boolean=False))
    assert solver.check() == z3.sat
    model = solver.model()
    assert sorted(model[symbol].as_fraction() for symbol in model) == list(range(2 * len(NAMES)))


@pytest.mark.parametrize("pseudo_boolean", [False, True])
def test_a_problem_with_awkward_names_and_categories_keeps_its_answer(pseudo_boolean):
    features = {name: mc.Feature(categories=NAMES) for name in NAMES}
    joint = mc.JointAction("| (assert false) |\n", {name: mc.Set(NAMES[1]) for name in NAMES}, 0.5)
    problem = mc.Problem(f"`a|b` == {NAMES[1]!r}", features=features, joint_actions=[joint])
    row = dict.fromkeys(NAMES, NAMES[0])
    assert problem.solve(row, engine="smt").joint_actions == (joint.name,)

    compiled = compiled_of(problem)
    query = compiled.query(compiled.read(row)[1], "mint", Fraction(1, 10**4))
    for threshold, verdict in ((Fraction(49, 100), z3.unsat), (Fraction(1, 2), z3.sat), (math.inf, z3.sat)):
        formulas = Encoding(query, threshold, Refinements(), Deadline()).formulas
        assert read_back(Script(formulas, pseudo_boolean=pseudo_boolean)).check() == verdict


def test_a_number_of_any_length_is_written_in_full():
    assert real(Fraction(-(10**5000), 3)) == f"(- (/ 1{'0' * 5000}.0 3.0))"
