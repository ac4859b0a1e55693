import re
import warnings
from dataclasses import replace

import cvc5
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mace_causal as mc
from mace_causal import SCM, Feature, Robust
from mace_causal.assurance import certificates
from mace_causal.encoders import smtlib
from tests.examples import ROW, box, loan


def second_opinion(text):
    solver = cvc5.Solver(cvc5.TermManager())
    parser = cvc5.InputParser(solver)
    parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, text, "certificate")
    said = ""
    while not (command := parser.nextCommand()).isNull():
        said += command.invoke(solver, parser.getSymbolManager())
    return said.strip()


def fitted(model):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.uniform(0, 10, 300), "b": rng.integers(0, 11, 300)})
    with warnings.catch_warnings(action="ignore"):
        model.fit(data, data.a + data.b + rng.normal(0, 2, 300) > 10)
    return mc.Problem(model, data=data, scm=SCM({"b": "0.4 * a"})), {"a": 1.0, "b": 2}, {}


HOSTILE = "x|) (assert false)\n;\\ é"
CASES = {
    "rule": lambda: (loan(), ROW, {}),
    "mace": lambda: (loan(), ROW, {"method": "mace"}),
    "l0": lambda: (loan(cost="l0"), ROW, {}),
    "l2": lambda: (box("a + 2 * b >= 7", "a", "b", cost="l2"), {"a": 0, "b": 0}, {}),
    "robust": lambda: (loan(), ROW, {"robust": Robust(0.01)}),
    "nonlinear": lambda: (box("a * b + exp(a / 9) >= 20", "a", "b"), {"a": 1, "b": 1}, {}),
    "linear": lambda: fitted(LogisticRegression()),
    "forest": lambda: fitted(RandomForestClassifier(10, max_depth=4, random_state=0)),
    "network": lambda: fitted(MLPClassifier((5,), solver="lbfgs", max_iter=50, random_state=0)),
    "hostile names": lambda: (box(f"`{HOSTILE}` >= 3", HOSTILE), {HOSTILE: 0}, {}),
}


@pytest.mark.parametrize("name", CASES)
def test_cvc5_confirms_the_bound_and_refutes_one_past_the_cost(name):
    problem, row, options = CASES[name]()
    result = problem.solve(row, **options)
    text, too_high = problem.certificate(result), result.cost + 0.01
    assert result.status == "optimal"
    assert second_opinion(text) == "unsat"
    assert (
        second_opinion(re.sub(r"(define-fun lower_bound \(\) Real) .*", rf"\1 {too_high:f})", text)) == "sat"
    )
    assert second_opinion(problem.certificate(replace(result, lower_bound=too_high))) == "sat"


def test_infeasibility_is_certified_and_a_false_claim_of_it_is_not():
    frozen = loan({"bounds": (0, 80_000)}, {"role": "mutable"})
    result = frozen.solve(ROW)
    assert result.status == "infeasible"
    assert "(assert false)" not in frozen.certificate(result)
    assert second_opinion(frozen.certificate(result)) == "unsat"
    assert second_opinion(loan().certificate(result)) == "sat"


def test_an_alternatives_certificate_keeps_to_its_own_question():
    problem = loan()
    second = problem.alternatives(ROW, 2)[1]
    assert "acts(salary)" in problem.certificate(second).split("(set-logic")[0]
    assert second_opinion(problem.certificate(second)) == "unsat"
    assert second_opinion(problem.certificate(replace(second, avoids=()))) == "sat"


def test_a_result_robust_to_other_models_needs_them_again():
    robust = Robust(models=["salary >= 90000"])
    result = loan().solve(ROW, robust=robust)
    assert second_opinion(loan().certificate(result, robust=robust)) == "unsat"
    with pytest.raises(mc.RecourseError, match="same Robust"):
        loan().certificate(result)


def test_names_are_readable_and_the_header_states_the_assumptions():
    problem = mc.Problem('home == "own"', features={"home": Feature(categories=["rent", "own"])})
    text = problem.certificate(problem.solve({"home": "rent"}))
    assert "|picks home = own|" in text
    assert text.startswith("; mace-causal certificate, format 1")
    assert "; It assumes that:" in text


def z3_verdict(text):
    return re.search(r"verdict when they were written: (.*)\.", text)[1]


def test_confirmed_speaks_of_the_text_that_is_written(monkeypatch):
    problem = loan()
    result = problem.solve(ROW)
    assert z3_verdict(problem.certificate(result)) == "confirmed"
    monkeypatch.setattr(certificates, "real", lambda bound: smtlib.real(2 * bound))
    text = problem.certificate(result)
    assert (z3_verdict(text), second_opinion(text)) == ("not confirmed", "sat")


@pytest.mark.parametrize("epsilon", [1e-4, 1e-6])
@pytest.mark.parametrize("seed", range(4))
def test_a_bound_from_linear_programs_is_one_that_its_certificate_proves(seed, epsilon):
    """A narrow range far from 0 makes the allowance for rounding large, and it varies with the reach."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"a": rng.uniform(1000, 1000.05, 80), "b": rng.uniform(0, 3, 80)})
    model = make_pipeline(
        StandardScaler(), MLPClassifier((3, 3), solver="lbfgs", max_iter=60, random_state=1)
    )
    with warnings.catch_warnings(action="ignore"):
        model.fit(data, 60 * (data.a - 1000) + data.b > 3)
    problem = mc.Problem(model, data=data, cost="linf")
    result = problem.solve(data[~model.predict(data)].iloc[0], engine="milp", epsilon=epsilon)
    text = problem.certificate(result)
    assert (result.status, z3_verdict(text), second_opinion(text)) == ("optimal", "confirmed", "unsat")


def test_with_no_time_to_check_it_the_text_is_written_and_says_that_it_is_unconfirmed():
    problem, row, _ = CASES["forest"]()
    result = problem.solve(row)
    text = problem.certificate(result, time_limit=0)
    assert (z3_verdict(text), second_opinion(text)) == ("timed out", "unsat")
    assert "the claim is unconfirmed" in text
    assert "unconfirmed" not in problem.certificate(result)


def test_writing_the_text_has_a_deadline(monkeypatch):
    monkeypatch.setattr(certificates, "_LEAST_TIME_TO_WRITE", 0.0)
    with pytest.raises(mc.RecourseError, match="before the certificate was written"):
        loan().certificate(loan().solve(ROW), time_limit=0)
