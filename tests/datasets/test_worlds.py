"""The follow-ups' worlds, against their equations typed out in NumPy and the authors' own figures."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import integrate
from scipy.special import expit as s

import mace_causal as mc

N = 20_000


def chance(p, u):
    return (p >= u).astype(int)


# Each equation takes the values so far and its own noise. A root is its noise.
EQUATIONS = {
    "linear": {"x2": lambda v, u: -v.x1 + u, "x3": lambda v, u: 0.05 * v.x1 + 0.25 * v.x2 + u},
    "nonlinear-additive": {
        "x2": lambda v, u: -1 + 3 * s(2 * v.x1) + u,
        "x3": lambda v, u: -0.05 * v.x1 - 0.25 * v.x2**2 + u,
    },
    "non-additive": {
        "x2": lambda v, u: 0.25 * np.sign(u) * v.x1**2 * (1 + u**2),
        "x3": lambda v, u: -1 + 0.1 * np.sign(u) * (v.x1**2 + v.x2**2) + u,
    },
    "loan": {
        "education": lambda v, u: -0.5 + s(-1 + 0.5 * v.gender + s(0.1 * v.age) + u),
        "amount": lambda v, u: 1 - 0.01 * (v.age - 5) ** 2 + v.gender + u,
        "duration": lambda v, u: -1 + 0.1 * v.age + 2 * v.gender + v.amount + u,
        "income": lambda v, u: -4 + 0.1 * (v.age + 35) + 2 * v.gender + v.gender * v.education + u,
        "savings": lambda v, u: -4 + 1.5 * np.maximum(v.income, 0) + u,
    },
    "3var-causal": {
        "x2": lambda v, u: v.x1 + u,
        "x3": lambda v, u: v.x1 + v.x2 + u,
        "y": lambda v, u: chance(s(v.x1 + v.x2 + v.x3), u),
    },
    "3var-noncausal": {
        "x2": lambda v, u: v.x1 + u,
        "y": lambda v, u: chance(s(v.x1 + v.x2), u),
        "x3": lambda v, u: v.x1 + v.x2 + v.y + u,
    },
    "5var-skill": {
        "senior": lambda v, u: chance(s(-10 + 3 * v.experience + 4 * v.degree), u),
        "commits": lambda v, u: 10 * v.experience * (1 + 100 * v.senior) + u,
        "languages": lambda v, u: v.senior + u,
        "stars": lambda v, u: 10 * v.senior + u,
    },
    "7var-covid": {
        "covid_free": lambda v, u: chance(
            s(3 - v.density + v.flu_shot + 2.5 * v.covid_shots - 0.2 * v.bmi**2), u
        ),
        "appetite": lambda v, u: v.covid_free + u,
        "fever": lambda v, u: chance(s(6 - 9 * v.covid_free), u),
        "fatigue": lambda v, u: chance(s(-1 + v.bmi**2 - 2 * v.covid_free), u),
    },
}
# The mean and the variance of each noise. That of a Poisson count with a Gamma rate is m + m^2 / shape.
UNIFORM, STANDARD = (0.5, 1 / 12), (0, 1)
MOMENTS = {
    "linear": {"x1": (-0.5, 3.5), "x2": STANDARD, "x3": STANDARD},
    "nonlinear-additive": {"x1": (-0.5, 3.5), "x2": (0, 0.1), "x3": STANDARD},
    "non-additive": {"x1": (0, 7.25), "x2": (0, 0.25), "x3": (0, 0.0625)},
    "loan": {"gender": (0.5, 0.25), "age": (0, 122.5), "education": (0, 0.25), "amount": (0, 4)}
    | {"duration": (0, 9), "income": (0, 4), "savings": (0, 25)},
    "3var-causal": {"x1": STANDARD, "x2": STANDARD, "x3": (0, 0.01), "y": UNIFORM},
    "3var-noncausal": {"x1": STANDARD, "x2": STANDARD, "x3": STANDARD, "y": UNIFORM},
    "5var-skill": {"experience": (3, 4.125), "degree": (1.1, 1.09), "senior": UNIFORM}
    | {"commits": (4, 4.4), "languages": (4, 12), "stars": (4, 7.2)},
    "7var-covid": {
        "density": (3, 2.25),
        "flu_shot": (0.39, 0.2379),
        "covid_shots": (2.09, 1.5619),
        "bmi": (0, 0.01),
    }
    | dict.fromkeys(("covid_free", "appetite", "fever", "fatigue"), UNIFORM),
}
every_world = pytest.mark.parametrize("name", EQUATIONS)


@cache
def drawn(name):
    return mc.datasets.world(name, N, seed=1)


def by_hand(name, noise, **held):
    values = noise.assign(**held)
    for child, equation in EQUATIONS[name].items():
        if child not in held:
            values[child] = equation(values, noise[child])
    return values


@every_world
def test_the_rows_follow_the_equations_and_the_laws(name):
    world = drawn(name)
    expected = by_hand(name, world.noise)
    np.testing.assert_allclose(world.data[expected.columns], expected, atol=1e-9)
    assert set(world.noise) == set(MOMENTS[name])
    for variable, (mean, variance) in MOMENTS[name].items():
        assert world.noise[variable].mean() == pytest.approx(mean, abs=4 * np.sqrt(variance / N))
        assert world.noise[variable].var() == pytest.approx(variance, rel=0.07)
    for feature, declared in world.features.items():
        assert world.data[feature].between(*declared.bounds or (0, 1)).all()


@every_world
def test_an_action_plays_out_with_the_persons_own_noise(name):
    world = drawn(name)
    first = next(feature for feature, declared in world.features.items() if declared.role is None)
    expected = by_hand(name, world.noise.head(4), **{first: 2})
    for row in range(4):
        assert world.after(row, {first: mc.Set(2)}) == pytest.approx(expected.loc[row].to_dict())


@pytest.mark.parametrize(
    ("name", "share"),
    [("3var-causal", 0.51), ("3var-noncausal", 0.51), ("5var-skill", 0.65), ("7var-covid", 0.89)],
)
def test_the_outcome_is_as_common_as_in_the_authors_data(name, share):
    world = drawn(name)
    assert world.data.columns[-1] == world.outcome.name
    assert world.data[world.outcome.name].mean() == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize("name", ["linear", "non-additive", "loan"])
def test_the_label_is_drawn_with_the_papers_chance(name):
    v = drawn(name).data
    if name == "loan":
        odds = 0.3 * (-v.amount - v.duration + v.income + v.savings + v.income * v.savings)
    else:
        odds = 2.5 * (v.x1 + v.x2 + v.x3) / (v.x1 + v.x2 + v.x3).abs().mean()
    means = pd.DataFrame({"seen": v.approved, "due": s(odds)}).groupby(pd.qcut(odds, 5), observed=True).mean()
    np.testing.assert_allclose(means["seen"], means["due"], atol=0.03)


def test_a_mixture_is_a_law_like_any_other():
    law = pickle.loads(pickle.dumps(drawn("linear").scm.noise["x1"]))
    shares = np.array([1e-6, 0.3, 0.5, 0.99])
    assert [integrate.quad(law.pdf, -20, x)[0] for x in law.ppf(shares)] == pytest.approx(shares)
    assert (law.mean(), law.std() ** 2) == pytest.approx(MOMENTS["linear"]["x1"])


def test_the_seed_decides_the_draw():
    first, again, other = (mc.datasets.world("loan", 5, seed).data for seed in (3, 3, 4))
    assert (first.equals(again), first.equals(other)) == (True, False)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mc.datasets.world("nonadditive"), "Did you mean 'non-additive'"),
        (lambda: mc.datasets.world("loan", 0), "n must be a whole number, 1 or more"),
        (lambda: drawn("linear").after(N, {}), "row's number"),
        (lambda: drawn("linear").after(0, {"x4": mc.Set(1)}), "Unknown feature 'x4'"),
        (lambda: drawn("linear").after(0, {"x1": 1}), "must Set or Add a number"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(mc.RecourseError, match=message):
        call()
