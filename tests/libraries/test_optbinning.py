"""optbinning's BinningProcess and Scorecard. The truth is the library's own `predict` or `score`."""

import json
import math
import subprocess
import sys
from functools import cache
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from feature_engine.imputation import AddMissingIndicator, MeanMedianImputer
from lightgbm import LGBMClassifier
from optbinning import BinningProcess, OptimalBinning, OptimalPWBinning, Scorecard
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler

import mace_causal as mc
from mace_causal.files.models import load_model
from mace_causal.problem import compiled_of
from tests.predictors import zoo
from tests.predictors.promises import ZOO_DOMAINS, Setup, check_assurances, check_costs, check_thresholds

pytestmark = pytest.mark.filterwarnings("ignore")

SCORE = zoo._sample()[1]
GOOD = (np.median(SCORE) < SCORE).astype(int)
ODDS = {
    "scaling_method": "pdo_odds",
    "scaling_method_params": {"pdo": 20, "odds": 1, "scorecard_points": 600},
}
RANGE = {"scaling_method": "min_max", "scaling_method_params": {"min": 300, "max": 850}}
EMPIRICAL = {"metric_special": "empirical", "metric_missing": "empirical"}


def table():
    """The zoo's table, in which `years` is sometimes -9 or -8, and `income` sometimes -9."""
    frame = zoo.table()
    frame.loc[::17, "years"], frame.loc[5::23, "years"], frame.loc[3::19, "income"] = -9, -8, -9
    return frame


def process(names=tuple(ZOO_DOMAINS), **settings):
    settings = {"special_codes": [-9, -8], "categorical_variables": ["grade"], "max_n_prebins": 6, **settings}
    return BinningProcess(list(names), **settings)


def each(**settings):
    return dict.fromkeys(ZOO_DOMAINS, settings)


def card(estimator=None, y=GOOD, binning=None, fit=EMPIRICAL, **settings):
    return Scorecard(binning or process(), estimator or LogisticRegression(), **settings).fit(
        table(), y, **fit
    )


@cache
def rounded_card():
    return card(**ODDS, rounding=True, reverse_scorecard=True)


def splits(binning):
    return {name: binning.get_binned_variable(name).splits for name in zoo.NUMBERS}


def by_points(model, low=None, high=None, score=None):
    def judge(frame):
        points = (score or model.score)(frame)
        return (points >= (low or -math.inf)) & (points <= (high or math.inf))

    return Setup(model, table(), mc.Target(low=low, high=high), judge=judge)


PROCESSES = {
    "woe": lambda: process(),
    "event rate": lambda: process(binning_transform_params=each(metric="event_rate", **EMPIRICAL)),
    "indices": lambda: process(binning_transform_params=each(metric="indices", **EMPIRICAL)),
    "named codes": lambda: process(
        special_codes={"no record": -9, "others": [-8, -7]}, binning_transform_params=each(**EMPIRICAL)
    ),
    "rare categories": lambda: process(binning_fit_params={"job": {"cat_cutoff": 0.1, "cat_unknown": 2.5}}),
    "given splits": lambda: process(
        binning_fit_params={
            "income": {"user_splits": [0.6, 1.2, 1.5], "monotonic_trend": None},
            "years": {"user_splits": [2, 3, 4], "monotonic_trend": None},
            "job": {"user_splits": np.array([["clerk", "pilot"], ["driver"]], dtype=object)},
        }
    ),
    "numbers as categories": lambda: process(categorical_variables=["grade", "owner", "years"]),
    "another order": lambda: process(reversed(ZOO_DOMAINS)),
}


@pytest.mark.parametrize("name", PROCESSES)
def test_a_binning_process_is_read_as_it_transforms(name):
    model = make_pipeline(PROCESSES[name](), LogisticRegression()).fit(table(), GOOD)
    setup = Setup(model, table())
    check_thresholds(setup, {"income": splits(model[0])["income"], "years": range(7)})
    check_costs(setup, rows=1)


@pytest.mark.parametrize(
    "after",
    [
        lambda: [process(), LGBMClassifier(n_estimators=8, verbose=-1)],
        lambda: [
            process(binning_transform_params=each(metric="bins")),
            OneHotEncoder(),
            LogisticRegression(),
        ],
        lambda: [MeanMedianImputer(), process(reversed(ZOO_DOMAINS)), StandardScaler(), LogisticRegression()],
    ],
    ids=["trees", "names of bins", "between other steps"],
)
def test_it_works_among_other_steps(after):
    model = make_pipeline(*after()).fit(table(), GOOD)
    setup = Setup(model, table())
    check_thresholds(setup, splits(model["binningprocess"]))
    check_costs(setup, rows=1)


@pytest.mark.parametrize("metric", ["mean_woe", "weighted_mean_woe"])
def test_three_classes(metric):
    binning = BinningProcess(
        zoo.NUMBERS, special_codes=[-9, -8], binning_transform_params=each(metric=metric)
    )
    front = make_column_transformer((binning, zoo.NUMBERS), (OneHotEncoder(), ["owner", *zoo.LABELS]))
    model = make_pipeline(front, LogisticRegression()).fit(table(), np.digitize(SCORE, [2.5, 4]))
    setup = Setup(model, table(), mc.Target(2))
    check_thresholds(setup, splits(front.named_transformers_["binningprocess"]))
    check_costs(setup, rows=1)


def test_a_continuous_target():
    model = make_pipeline(process(), LinearRegression()).fit(table(), SCORE)
    setup = Setup(model, table(), mc.Target(low=3.5, high=9))
    check_thresholds(setup, splits(model[0]))
    check_costs(setup, rows=1)


def test_float32_columns_are_compared_as_the_library_compares_them():
    frame = table().astype({"income": "float32"})
    given = {"income": {"user_splits": [0.3, 0.9, 1.8], "monotonic_trend": None}}
    model = make_pipeline(process(binning_fit_params=given), LogisticRegression()).fit(frame, GOOD)
    check_thresholds(Setup(model, frame), splits(model[0]))


def test_a_variable_that_is_not_selected_is_no_feature():
    binning = process(selection_criteria={"iv": {"strategy": "highest", "top": 3}})
    model = make_pipeline(binning, LogisticRegression()).fit(table(), GOOD)
    kept = set(binning.get_support(names=True))
    assert len(kept) == 3
    assert set(compiled_of(mc.Problem(model, data=table())).world.variables) == kept
    setup = Setup(model, table(), domains={name: ZOO_DOMAINS[name] for name in kept})
    check_thresholds(setup, splits(binning))


@pytest.mark.parametrize(
    ("target", "fit"),
    [
        (mc.Target(1), {}),
        (mc.Target(0, probability=0.7), EMPIRICAL),
        (mc.Target(1), {"metric_special": 1.5, "metric_missing": -0.5}),
    ],
)
def test_a_scorecard_by_its_classes(target, fit):
    model = card(fit=fit, **ODDS, rounding=True)
    least = target.probability or 0.5
    setup = Setup(model, table(), target, judge=lambda X: model.predict_proba(X)[:, target.label] >= least)
    check_thresholds(setup, splits(model.binning_process_))
    check_costs(setup, rows=1)


@pytest.mark.parametrize("front", [[], [AddMissingIndicator()]], ids=["alone", "in a pipeline"])
def test_a_scorecard_without_probabilities_reports_its_decision_function(front):
    model = make_pipeline(*front, Scorecard(process(), RidgeClassifier())).fit(table(), GOOD)
    row = table()[model.predict(table()) == 0].head(1)
    given = model if front else model[-1]
    prediction = mc.Problem(given, data=table()).solve(row).prediction
    assert (prediction.measure, prediction.before) == ("score", model.decision_function(row)[0])
    with pytest.raises(mc.RecourseError, match="no predict_proba"):
        mc.Problem(given, data=table(), target=mc.Target(1, probability=0.6))


CARDS = {
    "unscaled": lambda: card(),
    "odds": lambda: card(**ODDS, fit={}),
    "odds, rounded": lambda: rounded_card(),
    "odds, from an intercept": lambda: card(**ODDS, intercept_based=True, fit={"metric_special": 1.0}),
    "range, reversed": lambda: card(**RANGE, reverse_scorecard=True),
    "range, rounded": lambda: card(**RANGE, rounding=True, intercept_based=True),
    "named codes": lambda: card(**ODDS, binning=process(special_codes={"none": -9, "old": [-8]})),
    "regressor": lambda: card(LinearRegression(), SCORE, **RANGE, rounding=True),
}


@pytest.mark.parametrize(("name", "side"), list(zip(CARDS, ["low", "high"] * 4, strict=True)))
def test_a_target_in_points(name, side):
    model = CARDS[name]()
    # For whole points this is a score that people have, so that some plans tie with it.
    cut_off = np.quantile(model.score(table()), 0.6 if side == "low" else 0.4, method="nearest")
    setup = by_points(model, **{side: cut_off if model.rounding else cut_off + 1e-6})
    check_thresholds(setup, splits(model.binning_process_), most_unsure=0)
    check_costs(setup, rows=1)


def test_the_highest_score_is_within_reach_and_one_more_is_not():
    model = rounded_card()
    row = next(
        row for row in by_points(model, low=600).rejected(20) if len(Setup(model).points_around(row)) > 1000
    )
    top = model.score(by_points(model, low=600).frame(Setup(model).points_around(row))).max()
    for engine in ("auto", "milp", "smt"):
        tied = by_points(model, low=top).problem.solve(row, engine=engine)
        assert (tied.status, tied.prediction.after, tied.prediction.measure) == ("optimal", top, "score")
        assert (
            by_points(model, low=np.nextafter(top, np.inf)).problem.solve(row, engine=engine).status
            == "infeasible"
        )


@pytest.mark.parametrize("steps", [0, 1])
def test_a_tie_with_unrounded_points_falls_as_the_library_has_it(steps):
    model, judged = card(**ODDS, reverse_scorecard=True), by_points(rounded_card(), low=600)
    row = judged.rejected(5)[-1]
    reached = by_points(model, low=600).problem.solve(row).prediction.after
    setup = by_points(model, low=np.nextafter(reached, np.inf) if steps else reached)
    for engine in ("auto", "milp", "smt"):
        result = setup.problem.solve(row, engine=engine)
        assert (result.status, result.cost) == ("optimal", pytest.approx(setup.least_cost(row), abs=1e-4))


def test_points_behind_other_steps():
    model = make_pipeline(
        AddMissingIndicator(), MeanMedianImputer(), Scorecard(process(), LogisticRegression(), **ODDS)
    )
    model.fit(table(), GOOD)
    setup = by_points(model, high=590, score=lambda X: model[-1].score(model[:-1].transform(X)))
    check_thresholds(setup, splits(model[-1].binning_process_))
    check_costs(setup, rows=1)


def test_certificates_and_ranges():
    model = rounded_card()
    check_assurances(by_points(model, low=610))
    check_assurances(Setup(model, table(), judge=lambda X: model.predict(X) == 1))


def test_an_unknown_category_gets_the_points_that_the_library_gives_it():
    model, row = (
        rounded_card(),
        {"years": 0, "income": 0.3, "owner": False, "job": "astronaut", "grade": "low"},
    )
    result = mc.Problem(model, data=table(), target=mc.Target(low=600)).solve(row)
    before, after = model.score(pd.DataFrame([row, result.counterfactual]))
    assert (result.prediction.before, result.prediction.after) == (before, after)
    assert before < 600 <= after


def codes_of(model, data, **features):
    variables = compiled_of(mc.Problem(model, data=data, features=features)).world.variables
    return {name: list(v.codes) for name, v in variables.items() if v.codes}, variables


def test_special_codes_become_the_codes_of_the_numbers_and_stay_out_of_their_bounds():
    codes, variables = codes_of(card(binning=process(special_codes=[-9, -8, -0.5, "n/a"])), table())
    assert codes == {"years": [-9, -8], "income": [-9, -8, -0.5]}
    assert variables["years"].bounds == (0, 6)
    assert variables["job"].categories == zoo.JOBS


def test_declared_codes_and_categories_come_before_the_special_codes():
    levels = mc.Feature(kind="ordinal", categories=[-9, -8, *range(7)])
    assert codes_of(rounded_card(), table(), years=levels, income=mc.Feature(codes=[-9]))[0] == {
        "income": [-9]
    }


def test_a_code_for_a_scaled_column_is_no_code_of_the_feature():
    numbers = table()[zoo.NUMBERS]
    model = make_pipeline(StandardScaler(), process(zoo.NUMBERS, special_codes=[0.5]), LogisticRegression())
    assert codes_of(model.fit(numbers, GOOD), numbers)[0] == {}


def test_no_plan_ends_on_a_code_within_the_bounds():
    data = pd.DataFrame({"x": np.repeat([0, 1, 2, 3, 4, 5], 20)})
    good = np.where(data.x.isin([2, 4, 5]), np.arange(120) % 10 > 0, np.arange(120) % 10 == 0).astype(int)
    binning = BinningProcess(["x"], special_codes=[2])
    model = Scorecard(binning, LogisticRegression()).fit(data, good, **EMPIRICAL)
    assert model.predict(pd.DataFrame({"x": range(5)})).tolist() == [0, 0, 1, 0, 1]
    assert mc.Problem(model, data=data).solve({"x": 1}).counterfactual == {"x": 4}


def test_piecewise_binning_is_refused():
    numbers = zoo.table()[zoo.NUMBERS].fillna(0)
    binning = BinningProcess(zoo.NUMBERS).fit(numbers, GOOD)

    def with_binning(kind):
        binning.update_binned_variable(
            "income", kind(name="income", max_n_prebins=3).fit(numbers.income, GOOD)
        )
        return make_pipeline(binning, LogisticRegression().fit(binning.transform(numbers), GOOD))

    with pytest.raises(mc.RecourseError, match=r"OptimalPWBinning, which cannot be read.*OptimalBinning"):
        mc.Problem(with_binning(OptimalPWBinning), data=numbers)
    mc.Problem(with_binning(OptimalBinning), data=numbers)


def test_points_that_the_library_cannot_add_up_are_refused():
    model = card(binning=process(binning_fit_params={"job": {"cat_unknown": 0.5}}))
    with pytest.raises(mc.RecourseError, match=r"own score fails.*Aim at a class"):
        mc.Problem(model, data=table(), target=mc.Target(low=0))
    mc.Problem(model, data=table())


def test_what_cannot_be_binned_is_refused():
    numbers = zoo.table()[zoo.NUMBERS].fillna(0)
    steps = [PCA(), QuantileTransformer(n_quantiles=5), BinningProcess(zoo.NUMBERS)]
    with pytest.raises(mc.RecourseError, match="after a step that mixes columns"):
        mc.Problem(make_pipeline(*steps, LogisticRegression()).fit(numbers, GOOD), data=numbers)
    mc.Problem(make_pipeline(*steps[::-1], LogisticRegression()).fit(numbers, GOOD), data=numbers)
    for unfitted in (
        Scorecard(process(), LogisticRegression()),
        make_pipeline(process(), rounded_card().estimator_),
    ):
        with pytest.raises(mc.RecourseError, match="is not fitted"):
            mc.Problem(unfitted, data=table(), target=mc.Target(1))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table().to_csv("train.csv", index=False)
    return tmp_path


@pytest.mark.parametrize("y", [GOOD, SCORE, np.digitize(SCORE, [2.5, 4])], ids=["two", "continuous", "three"])
def test_a_process_of_numbers_loads_from_skops(folder, y):
    numbers = table()[zoo.NUMBERS]
    model = make_pipeline(process(zoo.NUMBERS), LinearRegression()).fit(numbers, y)
    skops.io.dump(model, "model.skops")
    assert load_model("model.skops").predict(numbers).tolist() == model.predict(numbers).tolist()


def test_a_process_with_text_needs_a_pickle(folder):
    model = make_pipeline(process(), LogisticRegression()).fit(table(), GOOD)
    skops.io.dump(model, "model.skops")
    with pytest.raises(mc.RecourseError, match=r"cannot restore.*--allow-pickle"):
        load_model("model.skops")
    joblib.dump(model, "model.joblib")
    mc.Problem(load_model("model.joblib", allow_pickle=True), data=table())


@pytest.mark.parametrize(("reverse", "side"), [(True, "low"), (False, "high")])
def test_init_offers_points_on_the_side_that_people_want(folder, cli, reverse, side):
    draft = ["init", "train.csv", "--model", "card.pkl", "--allow-pickle", "--overwrite"]
    card(**ODDS, reverse_scorecard=reverse).save("card.pkl")
    cli(*draft)
    text = Path("problem.toml").read_text()
    assert "\ntarget = 1\n" in text
    assert f"median: target = {{ {side} = " in text
    assert text.count("special codes are -9, -8.") == 2
    assert "\ncodes =" not in text

    model = card(LinearRegression(), SCORE, **RANGE, reverse_scorecard=reverse)
    model.save("card.pkl")
    cli(*draft)
    median = float(f"{np.median(model.score(table())):.4g}")
    assert f"\ntarget = {{ {side} = {median:g} }}\n" in Path("problem.toml").read_text()


def test_equations_are_fitted_without_the_special_codes(folder):
    rounded_card().save("card.pkl")
    top = 'format = 1\ndata = "train.csv"\n[model]\npath = "card.pkl"\n[scm.fit]\nincome = ["years"]\n'
    declared = "[features.years]\ncodes = [-9, -8]\n[features.income]\ncodes = [-9, -8]\n"
    equations = []
    for text in (top, top + declared):
        Path("problem.toml").write_text(text)
        equations.append(
            compiled_of(mc.load_problem("problem.toml", allow_pickle=True)).world.equations["income"].text
        )
    assert equations[0] == equations[1]


def test_workers_solve_in_points_and_print_nothing_else(folder, cli):
    """optbinning brings OR-Tools and CVXPY, which each load a HiGHS of their own."""
    model = rounded_card()
    model.save("card.pkl")
    Path("problem.toml").write_text(
        'format = 1\ndata = "train.csv"\ntarget = { low = 610 }\n[model]\npath = "card.pkl"\n'
    )
    people = table()[model.score(table()) < 610].head(6)
    people.to_csv("people.csv", index=False)
    command = (
        "-m mace_causal solve problem.toml people.csv --allow-pickle --jobs 2 --engine milp --out plans.jsonl"
    )
    done = subprocess.run([sys.executable, *command.split()], capture_output=True, text=True, check=True)
    assert "CVXPY" not in done.stdout + done.stderr
    plans = [json.loads(line) for line in Path("plans.jsonl").read_text().splitlines()]
    plans = [plan for plan in plans if plan.get("status") == "optimal"]
    assert len(plans) == 6
    scores = model.score(pd.DataFrame([plan["counterfactual"] for plan in plans]).fillna(np.nan))
    assert [plan["prediction"]["after"] for plan in plans] == scores.tolist()
    assert scores.min() >= 610


def test_a_regressors_prediction_is_aimed_at_through_a_pipeline():
    model = make_pipeline(process(), LinearRegression()).fit(table(), SCORE)
    same = card(LinearRegression(), SCORE, fit={})
    row = table()[model.predict(table()) < 2].head(1)
    predictions = [
        mc.Problem(m, data=table(), target=mc.Target(low=3)).solve(row).prediction for m in (model, same)
    ]
    assert [(p.measure, p.before) for p in predictions] == [
        ("value", model.predict(row)[0]),
        ("score", same.score(row)[0]),
    ]


def test_a_process_that_selects_nothing_or_cannot_find_its_columns_is_refused():
    numbers = table()[zoo.NUMBERS]
    model = make_pipeline(process(zoo.NUMBERS), LogisticRegression()).fit(numbers, GOOD)
    mc.Problem(model, data=numbers)
    model[0].set_params(selection_criteria={"iv": {"min": 99}}).fit(numbers, GOOD)
    with pytest.raises(mc.RecourseError, match="Loosen its selection_criteria"):
        mc.Problem(model, data=numbers)

    def behind(remainder):
        front = make_column_transformer((StandardScaler(), zoo.NUMBERS), remainder=remainder).set_output(
            transform="pandas"
        )
        binning = BinningProcess([f"standardscaler__{name}" for name in zoo.NUMBERS])
        return make_pipeline(front, Scorecard(binning, LogisticRegression())).fit(table(), GOOD)

    with pytest.raises(mc.RecourseError, match="Drop the others"):
        mc.Problem(behind("passthrough"), data=table())
    mc.Problem(behind("drop"), data=table())
