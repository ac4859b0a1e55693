import pickle
from itertools import product

import numpy as np
import pandas as pd

import mace_causal as mc
from mace_causal.outcomes.data_support import Support
from mace_causal.problem import compiled_of


def asker(rule, data, **more):
    compiled = compiled_of(mc.Problem(rule, data=data, **more))
    support = pickle.loads(pickle.dumps(Support.of(compiled.world, data)))
    return lambda **row: " ".join(support.warnings(compiled.read(row)[1]))


def test_a_value_beyond_the_data_is_named_with_their_range():
    ask = asker("x >= 5", pd.DataFrame({"x": np.arange(11.0)}))
    assert ask(x=10) == ask(x=0) == ""
    assert "x is 10.5, and the data run from 0 to 10" in ask(x=10.5)
    assert "x is -1" in ask(x=-1)


def test_values_in_range_that_never_occur_together_are_far_from_every_row():
    ask = asker("salary + 5 * balance >= 225000", mc.datasets.salary_and_balance())
    assert ask(salary=85_000, balance=28_000) == ""
    assert "no row is near it" in ask(salary=60_000, balance=45_000)


def test_people_drawn_like_the_data_are_seldom_flagged():
    table = pd.DataFrame(np.random.default_rng(0).standard_normal((3400, 6)), columns=list("abcdef"))
    ask = asker("a + b + c + d + e + f >= 0", table[:3000])
    assert sum(bool(ask(**row)) for row in table[3000:].to_dict("records")) <= 0.05 * 400


def test_an_unseen_category_and_an_unseen_pair_are_named():
    data = pd.DataFrame([("own", "yes"), ("own", "no"), ("rent", "no")] * 20, columns=["home", "mortgage"])
    features = {"home": mc.Feature(categories=["own", "rent", "boat"])}
    ask = asker("home == 'own' or mortgage == 'yes'", data, features=features)
    assert ask(home="rent", mortgage="no") == ""
    assert "no row has home = rent with mortgage = yes." in ask(home="rent", mortgage="yes")
    assert "no row has home = boat." in ask(home="boat", mortgage="no")


def test_a_missing_triple_is_found_though_every_pair_is_seen():
    data = pd.DataFrame([row for row in product((0, 1), repeat=3) if sum(row) < 3] * 5, columns=list("abc"))
    ask = asker("a + b + c >= 3", data)
    assert ask(a=1, b=1, c=0) == ""
    assert "a = 1 with b = 1 with c = 1" in ask(a=1, b=1, c=1)


def test_missing_values_raise_no_warning_of_their_own():
    data = pd.DataFrame({"x": [0, 1, 2, None] * 5, "z": [0.0, 1, 2, 3] * 5})
    ask = asker("x + z >= 1", data)
    assert ask(x=None, z=3) == ask(x=None, z=1) == ask(x=1, z=1) == ""


def test_dummy_columns_count_as_their_feature():
    data = pd.DataFrame([(1, 0, 1), (0, 1, 0), (0, 0, 0)] * 9, columns=["is_a", "is_b", "flag"])
    kind = mc.Feature(categories=["a", "b", "c"], dummies={"a": "is_a", "b": "is_b"})
    ask = asker("kind == 'a' or flag == 1", data, features={"kind": kind})
    assert ask(kind="c", flag=0) == ""
    assert "kind = c with flag = 1" in ask(kind="c", flag=1)


def test_a_plan_that_extrapolates_carries_the_warning():
    data = pd.DataFrame({"x": np.arange(11.0)})

    def solve(rule):
        features, scm = {"x": mc.Feature(bounds=(0, 100))}, mc.SCM({}, edges=[("x", "y")])
        return mc.Problem(rule, data=data, features=features, scm=scm, outcome=mc.Outcome("y")).solve(
            {"x": 1}
        )

    assert solve("x >= 7").warnings == ()
    assert "outside the support" in solve("x >= 50").warnings[0]
