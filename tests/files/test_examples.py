"""The files in examples/, against answers worked on paper."""

from pathlib import Path

import pandas as pd
import pytest

from mace_causal import Add, Set, load_problem

EXAMPLES = Path(__file__).parents[2] / "examples"


def solved(name):
    return load_problem(EXAMPLES / f"{name}.toml").solve_many(pd.read_csv(EXAMPLES / f"{name}.csv"))


def assert_optimal(result, actions, cost, joint_actions=()):
    assert (result.status, result.actions, result.joint_actions) == ("optimal", actions, joint_actions)
    assert result.cost == pytest.approx(cost)
    assert result.lower_bound <= cost + 1e-12


def test_a_raise_also_fills_the_account():
    # The score is 25,000 short. A unit of salary adds 1 + 5 * 0.3 = 2.5, so 10,000 of 200,000 will do;
    # the balance alone needs 5,000 of 60,000. The second row scores 250,000.
    rejected, accepted = solved("loan")
    assert_optimal(rejected, {"salary": Set(85_000)}, 0.05)
    assert rejected.counterfactual == {"salary": 85_000, "balance": 28_000}
    assert accepted.status == "already_accepted"


def test_age_only_increases():
    # Both score 40,000. Five years toward 40 cost 5/80, and 5,000 of income costs 5,000/50,000.
    # The years are cheaper, but only the 30-year-old can get nearer to 40.
    younger, older = solved("age")
    assert_optimal(younger, {"age": Set(35)}, 0.0625)
    assert_optimal(older, {"income": Set(55_000)}, 0.1)


def test_no_credit_on_a_temporary_visa():
    # Both are 15,000 short. Credit costs 0.1 and the income 0.15. A new visa and then credit would cost
    # 0.12, but the rule reads the old visa.
    permanent, temporary = solved("visa")
    assert_optimal(permanent, {"credit": Set(True)}, 0.1)
    assert_optimal(temporary, {"income": Set(50_000)}, 0.15)


def test_surgery_only_without_remission():
    # The non-smoker adds 15 for 0.15, plus the fixed 0.1. By quitting, the smoker reaches only 50, so needs
    # surgery, and for that must cut down to 5: 15/40, which lifts the heart to 47.5. Adding 12.5 costs
    # 0.125 + 0.1. One more cigarette given up would cost 0.025 and save 0.005.
    non_smoker, smoker = solved("remission")
    assert_optimal(non_smoker, {"heart": Add(15)}, 0.25)
    assert_optimal(smoker, {"heart": Add(12.5), "cigarettes": Set(5)}, 0.6)
    assert smoker.counterfactual["remission"] is False


def test_blood_pressure_before_surgery():
    # Surgery costs 1. From 160, reaching 140 takes 40 of medication, so two steps of 25: 0.5 more.
    # From 200, the full dose reaches only 150.
    normal, high, very_high = solved("surgery")
    assert_optimal(normal, {"surgery": Set(True)}, 1)
    assert_optimal(high, {"surgery": Set(True), "medication": Set(50)}, 1.5)
    assert high.counterfactual["blood_pressure"] == 135
    assert very_high.status == "infeasible"


def test_insulin_is_added_to_what_the_body_makes():
    # Glucose must fall by 20 (20/200), upon which the body makes 2 less. So the dose is 5 (5/50), though
    # insulin ends only 3 above where it began.
    (patient,) = solved("insulin")
    assert_optimal(patient, {"insulin": Add(5), "glucose": Set(140)}, 0.2)
    assert patient.counterfactual["insulin"] == 15


def test_a_new_job_resets_tenure():
    # The first scores 53,000: four years cost 0.2, and the job, for 0.12, gives 61,000. The second scores
    # 50,000, and as much in the new job, whose tenure is then set: only five years' wait will do.
    newcomer, veteran = solved("new_job")
    assert_optimal(newcomer, {}, 0.12, ("take a new job",))
    assert newcomer.counterfactual == {"income": 61_000, "tenure": 0}
    assert_optimal(veteran, {"tenure": Set(10)}, 0.25)
