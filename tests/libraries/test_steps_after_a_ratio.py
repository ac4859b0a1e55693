"""Scorecards and feature-engine's steps, on a ratio that the user has stated."""

import numpy as np
import pytest
from feature_engine import imputation, outliers
from optbinning import BinningProcess, Scorecard
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal.problem import compiled_of
from tests.predictors import zoo
from tests.predictors.promises import ZOO_DOMAINS, Setup, check_assurances, check_costs, check_thresholds

pytestmark = pytest.mark.filterwarnings("ignore")

TABLE = zoo.table()[zoo.NUMBERS]


def add_ratio(table):
    return table.assign(ratio=table["income"] / (table["years"] + 1))


_NOISE = np.random.default_rng(0).normal(0, 0.1, len(TABLE))
GOOD = (add_ratio(TABLE)["ratio"].fillna(0.25) + _NOISE > 0.3).astype(int)


def setup_of(*steps, table=TABLE, target=None):
    model = make_pipeline(FunctionTransformer(add_ratio), *steps).fit(table, GOOD)
    options = {"functions": {add_ratio: {"ratio": "income / (years + 1)"}}}
    return Setup(
        model,
        table,
        domains={name: ZOO_DOMAINS[name] for name in table},
        options=options,
        target=target or mc.Target(1),
    )


def process(names=("ratio", "years", "income"), splits=(0.13, 0.27, 0.47), **settings):
    return BinningProcess(
        list(names), binning_fit_params={"ratio": {"user_splits": list(splits)}}, **settings
    )


def card(binning):
    scale = {"scaling_method": "min_max", "scaling_method_params": {"min": 300, "max": 850}}
    return Scorecard(binning, LogisticRegression(), rounding=True, reverse_scorecard=True, **scale)


def in_points():
    setup = setup_of(card(process(["years", "ratio"])), target=mc.Target(low=600))
    setup.judge = lambda frame: setup.model[-1].score(add_ratio(frame)) >= 600
    return setup


CASES = {
    "a scorecard": lambda: setup_of(card(process())),
    "points, of some columns": in_points,
    "float32": lambda: setup_of(card(process()), table=TABLE.astype({"income": "float32"})),
    "a special code": lambda: setup_of(card(process(special_codes=[-1, 0.2625]))),
    "bins before a tree": lambda: setup_of(process(), DecisionTreeClassifier(max_depth=2)),
    "bins of a projection": lambda: setup_of(
        SimpleImputer(), PCA(2), BinningProcess(["a", "b"]), LogisticRegression()
    ),
    "feature-engine": lambda: setup_of(
        imputation.AddMissingIndicator(),
        imputation.MeanMedianImputer(),
        outliers.ArbitraryOutlierCapper({"ratio": 0.9}),
        LogisticRegression(),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_reading_agrees_with_the_library(name):
    check_thresholds(CASES[name]())


@pytest.mark.parametrize("name", ["points, of some columns", "float32", "feature-engine"])
def test_costs_are_those_of_brute_force(name):
    check_costs(CASES[name](), rows=2, engines=("smt", "milp"))


@pytest.mark.slow
def test_a_ratio_on_an_edge_may_round_either_way():
    setup = setup_of(card(process(splits=(0.15, 0.3, 0.45))))
    check_thresholds(setup, most_unsure=0.5)
    for row in setup.rejected(6):
        result = setup.problem.solve(row, engine="smt")
        assert result.lower_bound <= setup.least_cost(row) + 1e-9
        assert result.cost is None or setup.accepts([result.counterfactual]).all()


def test_certificates_overshoot_and_ranges():
    check_assurances(CASES["a scorecard"]())


def test_bins_as_text_are_refused():
    binning = process(binning_transform_params={name: {"metric": "bins"} for name in (*TABLE, "ratio")})
    with pytest.raises(mc.RecourseError, match="Use its default metric"):
        compiled_of(setup_of(binning, OneHotEncoder(), LogisticRegression()).problem)
