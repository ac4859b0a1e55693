import math
import pickle
import re
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from mace_causal import Feature, RecourseError, Set, load_problem
from mace_causal.files.problems import problem_inputs, problem_table, schema
from mace_causal.files.problems.validation import Keys
from mace_causal.files.tables import TableOptions
from mace_causal.problem import compiled_of, data_of

X = '[model]\nrule = "x >= 5"\n[features.x]\nbounds = [0, 10]\n'
CHAIN = "x,y,z\n0,0,1\n1,2,7\n2,4,13\n10,20,61\n"


@pytest.fixture
def load(tmp_path):
    """Load a problem from its text, beside other files given by name."""

    def run(text, data=None, **files):
        head = "format = 1\n"
        if data is not None:
            (tmp_path / "train.csv").write_text(data, encoding="utf-8")
            head += 'data = "train.csv"\n'
        for name, content in files.items():
            if isinstance(content, str):
                (tmp_path / name).write_text(content)
            else:
                skops.io.dump(content, tmp_path / name)
        (tmp_path / "p.toml").write_text(head + text, encoding="utf-8")
        return load_problem(tmp_path / "p.toml")

    return run


def score_x():
    """A logistic regression whose score is x."""
    model = LogisticRegression().fit(pd.DataFrame({"x": [-1.0, 1.0]}), ["deny", "ok"])
    model.coef_, model.intercept_ = np.array([[1.0]]), np.array([0.0])
    return model


def test_every_field_has_a_documented_key():
    assert set(schema.FeatureKeys.model_fields) == {field.name for field in fields(Feature)}
    assert set(schema.TableKeys.model_fields) == {field.name for field in fields(TableOptions)}
    page = (Path(__file__).parents[2] / "docs" / "problem-file.md").read_text(encoding="utf-8")
    tables = [table for table in vars(schema).values() if isinstance(table, type(Keys))]
    keys = [key for table in tables for key in table.model_fields]
    assert {"format", "bounds", "effects", "add"} < set(keys)
    assert [key for key in keys if not re.search(rf"`\[*{key}\b", page)] == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rule = []\n" + X, "p.toml: Unknown key 'rule'. Did you mean 'rules'?"),
        (X + "directon = 'increase'", "features.x: Unknown key 'directon'. Did you mean 'direction'?"),
        (X + "role = 'imutable'", "features.x: Unknown role 'imutable'. Did you mean 'immutable'?"),
        (X + "step = '2'", 'features.x.step: It must be a number, without quotes, not "2"'),
        (X + "weight = true", "features.x.weight: It must be a number"),
        (X + "cost = 'l0'", "Move it to the top of the file"),
        (X.replace("0, 10", "10, 0"), "Feature 'x': its bounds are reversed"),
        (X.replace("0, 10", "0, 1, 2"), "features.x.bounds: It must be a pair"),
        (X.replace("bounds = [0, 10]", ""), "Give bounds = [lower, upper]"),
        ("cost = 'l3'\n" + X, "cost: Unknown cost 'l3'"),
        ("rules = ['new.x >']\n" + X, "In rule 1: expected a number"),
        ("max_actions = -1\n" + X, "max_actions must be"),
        ("allow_pickle = true\n" + X, "A file cannot allow pickles"),
        ("data = 'gone.csv'\n" + X, "data: There is no file"),
        ('data = "data\\train.csv"\n' + X, "a backslash starts an escape"),
        ('data = "C:\\Users\\a.csv"\n' + X, "Write paths with /"),
        ("cost = \u201cl1\u201d\n" + X, "curly quotes"),
        ("cost =\u00a0'l1'\n" + X, "no-break space"),
        ("rules = ['new.g == \"o\u0308\"']\n" + X + "[features.g]\ncategories = ['ö']", "An accent here"),
        ("target = { probability = 2 }\n" + X, "target: The target's probability is 2"),
        ("", "model: Under [model], give either"),
        ("model = 'm.skops'", "model: It must be a table"),
        (X + "[table]\ndecimal = ';'", "table: The table option decimal"),
        (X + "[scm.fit]\ny = ['x']", "scm.fit: Fitting needs data"),
        (X + "[scm]\nmechanism = 'liner'", "scm.mechanism: Unknown mechanism 'liner'"),
        (X + "[scm.equations]\ny = 'x +'", "scm.equations.y: In the equation of 'y'"),
        (X + "[scm.equations]\ny = 'x'\nx = 'y'", "scm: The causal graph has a cycle"),
        (X + "[scm.fit]\ny = 'x'\n[scm.equations]\ny = 'x'", "scm.fit.y: It also has an equation"),
        (X + "[outcome]\ngoal = 'y'", "outcome: The key 'name' is missing"),
        (X + "[outcome]\ngoal = 'y'", "Add it, as text in quotes."),
        (X + "[outcome]\nnam = 'y'", "outcome: Unknown key 'nam'. Did you mean 'name'?"),
        (X + "[features.'a.b']\nstep = 2024-01-31", 'features."a.b".step: It must be a number'),
        (X + "[features]\ny = 3", "features.y: It must be a table, not 3."),
        (X + "[scm.equations]\ny = 3", "scm.equations.y: It must be text in quotes, or a model"),
        (X + "[scm.equations]\ny = { path = 'gone' }", "scm.equations.y.path: There is no file"),
        ("target = [1]\n" + X, "target: It must be a class, or a table"),
        ("target = { low = '1' }\n" + X, "target.low: It must be a number"),
        (X + "[joint_actions]\nname = 'a'", "each headed [[joint_actions]]"),
        (X + "[[joint_actions]]\nname = 'a'\ncost = 1\neffects.x = 3", "joint_actions[1].effects.x: It must"),
        (X + "[[joint_actions]]\nname = 'a'\ncost = 1\neffects.x = { set = 1, add = 1 }", "Give either"),
    ],
)
def test_errors_name_the_file_and_the_key(load, tmp_path, text, message):
    with pytest.raises(RecourseError, match=re.escape(message)) as error:
        load(text)
    assert str(error.value).startswith(str(tmp_path / "p.toml"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (X.encode(), "format is missing"),
        (b"format = 2\nnew = 1", "Upgrade"),
        (b"PK\x03\x00\x81", "not valid"),
    ],
)
def test_other_formats_are_refused(tmp_path, content, message):
    (tmp_path / "p.toml").write_bytes(content)
    with pytest.raises(RecourseError, match=message):
        load_problem(tmp_path / "p.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_any_editor_may_save_the_file(tmp_path, encoding, newline):
    text = 'format = 1\n[model]\nrule = "größe >= 5"\n[features."größe"]\nbounds = [0, 10]\n'
    (tmp_path / "p.toml").write_bytes(text.replace("\n", newline).encode(encoding))
    assert load_problem(tmp_path / "p.toml").solve({"größe": 1}).actions == {"größe": Set(5)}


def test_only_the_caller_allows_a_pickle(load, tmp_path):
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(score_x()))
    with pytest.raises(RecourseError, match=r"model\.path: .*--allow-pickle"):
        load('[model]\npath = "m.pkl"\n[features.x]\nbounds = [-5, 5]')
    assert load_problem(tmp_path / "p.toml", allow_pickle=True).solve({"x": -1}).status == "optimal"


def test_a_target_is_a_label_or_a_table(load):
    rest = '\n[model]\npath = "m"\n[features.x]\nbounds = [-5, 5]'
    assert load('target = "deny"' + rest, m=score_x()).solve({"x": -1}).status == "already_accepted"
    result = load('target = { label = "ok", probability = 0.7 }' + rest).solve({"x": -1})
    assert result.counterfactual["x"] == pytest.approx(math.log(7 / 3), abs=1e-3)


def test_cost_rules_and_transitions_take_effect(load):
    # From a, only b is open, and then x must reach 3. The jump to c, or x alone, would be one action.
    text = """cost = { l0 = 1, l1 = 0.5 }\nrules = ["new.x <= old.x + 4"]
        [model]\nrule = "x + 2 * (g == 'b') + 9 * (g == 'c') >= 5"
        [features]\nx.bounds = [0, 10]\ng = { categories = ["a", "b", "c"], transitions = { a = ["b"] } }"""
    result = load(text).solve({"x": 0, "g": "a"})
    assert result.actions == {"x": Set(3), "g": Set("b")}
    assert result.cost == pytest.approx(2 + 0.5 * 1.3)
    assert load("max_actions = 1\n" + text).solve({"x": 0, "g": "a"}).status == "infeasible"


def test_a_graph_is_fitted_where_the_data_allow(load, tmp_path):
    graph = 'digraph { x -> y -> z; x -> w; U [observed="no"]; U -> v; x -> v }'
    text = """[model]\nrule = "z >= 30"\n[features]\nw.role = "mutable"\nv.role = "mutable"
        [scm]\ngraph = "g.dot"\n[scm.equations]\ny = "5 * x"\n[table]\nseparator = ","\n"""
    problem = load(text, "x,y,z,v\n0,0,1,0\n1,2,7,1\n10,20,61,2\n", **{"g.dot": graph})
    world = compiled_of(problem).world
    assert (set(world.equations), world.hidden) == ({"y", "z"}, {"U"})
    assert {("x", "w"), ("x", "v"), ("U", "v")} < set(world.edges)
    new = problem.simulate({"x": 1, "y": 2, "z": 7, "v": 0, "w": 0}, {"x": Set(2)})
    assert (new["y"], new["z"]) == (7, 22)
    assert problem_inputs(tmp_path / "p.toml") == [tmp_path / n for n in ("p.toml", "train.csv", "g.dot")]
    assert problem_table(tmp_path / "p.toml") == TableOptions(separator=",")


def test_an_equation_may_be_a_saved_regressor(load, tmp_path):
    double = LinearRegression().fit(pd.DataFrame({"x": [0, 1]}), [0, 2])
    problem = load('[model]\nrule = "y >= 9"\n[scm.equations]\ny = { path = "r" }', CHAIN, r=double)
    assert problem.simulate({"x": 1, "y": 3}, {"x": Set(4)})["y"] == 9
    assert tmp_path / "r" in problem_inputs(tmp_path / "p.toml")


def test_each_child_may_have_its_own_mechanism(load):
    text = '[model]\nrule = "z > 9"\n[scm]\nmechanism = { z = "tree" }\nfit = { y = "x", z = ["y"] }'
    equations = compiled_of(load(text, CHAIN)).world.equations
    assert equations["y"].text.startswith("2 * x")
    assert equations["z"].text == "DecisionTreeRegressor of y"


def test_a_declared_ordinal_is_fitted_in_its_order(load):
    text = """[model]\nrule = "level == 'high'"\n[scm.fit]\nlevel = ["x"]
        [features.level]\nkind = "ordinal"\ncategories = ["low", "mid", "high"]\nrole = "mutable" """
    problem = load(text, "x,level\n0,LOW\n10,Mid\n20,high\n")
    # The level is x / 10, and halves round up.
    assert problem.solve({"x": 0, "level": "low"}).actions == {"x": Set(15)}


def test_dummy_columns_are_one_parent(load):
    text = """[model]\nrule = "pay >= 50"\n[scm.fit]\npay = ["grade"]\n[features.pay]\nrole = "mutable"
        [features.grade]\ncategories = [1, 2, 3]\ndummies = { 2 = "g2", 3 = "g3" }"""
    problem = load(text, "g2,g3,pay\n0,0,10\n1,0,50\n0,1,20\n")
    assert problem.solve({"g2": 0, "g3": 0, "pay": 10}).actions == {"grade": Set(2)}


@pytest.mark.parametrize(
    ("cells", "categories"),
    [("1 2 10", (1, 2, 10)), ("1 2 other", ("1", "2", "other")), ("01 02 10", ("01", "02", "10"))],
)
def test_a_declared_kind_holds(load, cells, categories):
    data = "X,Code\n" + "".join(f"{x},{cell}\n" for x, cell in enumerate(cells.split()))
    problem = load(X + 'kind = "real"\n[features.code]\nkind = "categorical"', data)
    variables = compiled_of(problem).world.variables
    assert (variables["x"].kind, variables["code"].categories) == ("real", categories)


def test_the_models_spelling_of_names_and_categories_wins(load):
    train = pd.DataFrame({"home": ["Own", "Rent", "Own", "Rent"]})
    model = make_pipeline(make_column_transformer((OneHotEncoder(), ["home"])), LogisticRegression())
    problem = load('[model]\npath = "m"', "HOME,n\nown,1\n RENT,2\n", m=model.fit(train, [1, 0, 1, 0]))
    assert data_of(problem)["home"].tolist() == ["Own", "Rent"]
    assert problem.solve({"home": "Rent"}).actions == {"home": Set("Own")}


def test_a_number_that_the_encoder_has_not_met_stays_a_number(load):
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    problem = load('[model]\npath = "m"', "n\n1\n2\n3\n", m=model.fit(pd.DataFrame({"n": [1, 2]}), [0, 1]))
    assert data_of(problem)["n"].tolist() == [1, 2, 3]


def test_a_misspelt_feature_is_not_ignored(load):
    with pytest.raises(RecourseError, match=r"Unknown feature 'X' in features\. Did you mean 'x'"):
        load('[model]\nrule = "x >= 5"\n[features.X]\nrole = "immutable"', CHAIN)


def test_an_outcome_can_be_declared(load):
    text = """[model]\nrule = "x + y >= 5"\n[features]\nx.bounds = [0, 10]\ny.bounds = [0, 100]
        [scm]\nnoiseless = ["skill"]\nequations = { skill = "2 * x" }
        [outcome]\nname = "skill"\ngoal = "skill >= 10" """
    assert load(text).solve({"x": 0, "y": 0}, method="mar").actions == {"x": Set(5)}
