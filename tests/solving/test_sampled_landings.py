"""The sampler that referees the benchmark of robust plans, on landings worked out by hand."""

import itertools

import mace_causal as mc
from experiments import landings
from mace_causal.problem import compiled_of

FEATURES = {
    "x": mc.Feature(kind="integer", bounds=(0, 5)),
    "y": mc.Feature(kind="integer", bounds=(0, 20), intervention="soft", max_change=3),
    "z": mc.Feature(kind="real", bounds=(0, 100), role="mutable"),
}
SCM = mc.SCM({"y": "0.5 * x", "z": "noise * y"})
WORLD = compiled_of(mc.Problem("z >= 50", features=FEATURES, scm=SCM)).world
ROW = {"x": 0, "y": 2, "z": 6.0}


def sampled(actions, robust, ranges=None):
    points = landings.sample(WORLD, ROW, actions, robust, ranges)
    return list(points[["x", "y", "z"]].itertuples(index=False, name=None))


def test_an_overshoot_stops_at_the_limits_and_its_consequences_follow():
    points = sampled({"x": {"set": 3}, "y": {"add": 2}}, mc.Robust(overshoot=1, drift={"y": 1}))
    natural = {3: 4, 4: 4, 5: 5}
    choices = itertools.product(natural, (2, 3), (-1, 0, 1))
    ends = {(x, natural[x] + added + off) for x, added, off in choices}
    assert set(points) == {(x, y, 3 * y) for x, y in ends}
    assert points[0] == (3, 6, 18)


def test_ranges_replace_the_overshoot_and_the_corners_of_a_radius_are_exact():
    points = sampled({"x": {"set": 3}}, mc.Robust(radius=0.001, overshoot=1), {"x": (2, 3)})
    assert {x for x, _, _ in points} == {2, 3}
    assert (min(points), max(points)) == ((2, 3, 8.9), (3, 4, 12.1))
