"""Noise laws, sampling, and what a fitted mechanism keeps."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mace_causal as mc
from mace_causal.spec.scm import fits_of
from tests.noise.worlds import EQUATIONS, LAWS, noise_of, truth


def bent(count, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(0, 1.5, count)
    return pd.DataFrame({"x": x, "z": 2 * np.tanh(x) + rng.normal(0, 0.3, count)})


@pytest.mark.parametrize("world", EQUATIONS)
def test_a_sample_follows_the_equations(world):
    scm = mc.SCM(EQUATIONS[world], noise=LAWS)
    drawn, expected = scm.sample(20_000), truth(world, noise_of(20_000, 1))
    assert np.allclose(drawn[expected.columns].cov(), expected.cov(), rtol=0.06, atol=0.02)
    assert drawn.equals(scm.sample(20_000))
    assert not drawn.equals(scm.sample(20_000, seed=1))


def test_a_sample_has_each_variables_own_type_and_no_hidden_one():
    equations = {"b": "h > noise", "c": '"low" if noise < 0.25 else "high"', "n": "2 * b", "twice": "2 * n"}
    laws = {"h": stats.norm(), "b": stats.norm(), "c": stats.uniform(), "n": stats.poisson(3)}
    rows = mc.SCM(equations, noise=laws, hidden=["h"], noiseless=["twice"]).sample(4000)
    assert {name: rows[name].dtype.kind for name in rows} == {"b": "b", "c": "O", "n": "i", "twice": "i"}
    assert [rows.b.mean(), (rows.c == "low").mean(), rows.n.mean() / 4] == pytest.approx(
        [0.5, 0.25, 1], abs=0.03
    )
    assert (rows.twice == 2 * rows.n).all()


@pytest.mark.parametrize("mechanism", ["linear", "polynomial", "tree", "network", "gp"])
@pytest.mark.slow
def test_a_fitted_scm_samples_rows_like_its_data(mechanism):
    data = truth("noncausal", noise_of(1500, 0))
    scm = mc.SCM.fit(data, {"x2": ["x1"], "y": ["x1", "x2"], "x3": ["x1", "x2", "y"]}, mechanism)
    drawn = pickle.loads(pickle.dumps(scm)).sample(6000)[data.columns]
    assert np.allclose(drawn.corr(), data.corr(), atol=0.05)
    assert np.allclose(drawn.std(), data.std(), rtol=0.06)


def test_a_gaussian_process_follows_a_curve_and_doubts_what_lies_beyond_the_data():
    scm = mc.SCM.fit(bent(250), {"z": ["x"]}, "gp")
    problem = mc.Problem(
        "z >= 1.5",
        features={"x": mc.Feature(bounds=(-9, 9)), "z": mc.Feature(role="mutable", bounds=(-9, 9))},
        scm=scm,
    )
    row = {"x": -1, "z": 2 * np.tanh(-1)}
    assert problem.solve(row).actions["x"].value == pytest.approx(np.arctanh(0.75), abs=0.2)
    draws = fits_of(scm)["z"].posterior.draw(400, np.random.default_rng(0))
    inside, beyond = (draws.at(np.full((400, 1), x)).std() for x in (0.0, 8.0))
    assert 0.02 < inside < 0.08 < 0.5 < beyond


@pytest.mark.parametrize("mechanism", ["linear", "gp"])
@pytest.mark.slow
def test_the_true_function_lies_among_the_draws_about_as_often_as_it_should(mechanism):
    inside, true = 0, (lambda x: 2 * np.tanh(x)) if mechanism == "gp" else (lambda x: 0.7 * x)
    for seed in range(60):
        data = bent(100, seed)
        data["z"] += true(data.x) - 2 * np.tanh(data.x)
        posterior = fits_of(mc.SCM.fit(data, {"z": ["x"]}, mechanism))["z"].posterior
        draws = posterior.draw(300, np.random.default_rng(0))
        low, high = np.quantile(
            draws.at(np.full((300, 1), 1.5)) - draws.at(np.full((300, 1), -1.0)), [0.1, 0.9]
        )
        inside += low <= true(1.5) - true(-1.0) <= high
    assert 40 <= inside <= 57


@pytest.mark.parametrize("mechanism", ["linear", "tree"])
def test_a_fitted_equation_stays_uncertain_in_another_scm(mechanism):
    fitted = mc.SCM.fit(bent(60), {"z": ["x"]}, mechanism)
    features = {"x": mc.Feature(bounds=(-9, 9)), "z": mc.Feature(role="mutable", bounds=(-9, 9))}
    problems = [
        mc.Problem("z >= 1", features=features, scm=scm) for scm in (fitted, mc.SCM({**fitted.equations}))
    ]
    own, moved = (problem.solve({"x": -1, "z": -1}, confidence=0.9) for problem in problems)
    assert own.scenarios
    assert own.cost == moved.cost > problems[0].solve({"x": -1, "z": -1}).cost


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: mc.SCM({}, noise={"x": 1.0}), "must be a SciPy law"),
        (lambda: mc.SCM({}, noise={"x": stats.norm(0, -1)}), "out of range"),
        (lambda: mc.SCM({}, noise={"x": stats.gamma}), "missing"),
        (lambda: mc.SCM({"z": "x"}, noise={"z": stats.norm()}, noiseless=["z"]), "Remove one"),
        (lambda: mc.SCM({"z": "x"}, noise={"z": stats.norm()}).sample(5), "noise of 'x'"),
        (
            lambda: mc.SCM({"z": "log(x)"}, noise={"x": stats.norm(), "z": stats.norm()}).sample(50),
            "no value",
        ),
        (lambda: mc.SCM({}, noise={"x": stats.norm()}).sample(0), "at least 1"),
        (lambda: mc.Confidence(90), "such as 0.9"),
        (lambda: mc.Confidence(0.9, over="population"), "Did you mean 'subpopulation'"),
        (lambda: mc.Confidence(0.9, samples=0), "at least 1"),
    ],
)
def test_bad_input_is_named(make, words):
    with pytest.raises(mc.RecourseError, match=words):
        make()
