"""Every range here can be read off its rule."""

import json
import math

import pandas as pd
import pytest

from mace_causal import SCM, Add, Feature, Problem, Result, Robust, Set

LEVELS = ["none", "school", "college", "master", "<phd>"]
NUDGE = Robust(overshoot=0.001)
"""Too small to move any plan here. With an overshoot, results show their ranges."""


def whole(**keys):
    return Feature(kind="integer", bounds=(0, 2000), **keys)


def solved(rule, feature, old, robust=NUDGE, **problem):
    return Problem(rule, features={"x": feature}, **problem).solve({"x": old}, robust=robust)


def step_of(result):
    return str(result).splitlines()[1].strip()


SOFT, STEPPED = whole(intervention="soft"), whole(step=100)
ORDINAL = Feature(kind="ordinal", categories=LEVELS)


@pytest.mark.parametrize(
    ("rule", "feature", "old", "words"),
    [
        ("x >= 806", whole(), 260, "raise x from 260 to at least 806"),
        ("806 <= x <= 1240", whole(), 260, "raise x from 260 to between 806 and 1,240"),
        ("x >= 806", whole(max_change=700), 260, "raise x from 260 to between 806 and 960"),
        ("x == 806", whole(), 260, "raise x from 260 to exactly 806"),
        ("x <= 30", whole(), 260, "lower x from 260 to at most 30"),
        ("20 <= x <= 30", whole(), 260, "lower x from 260 to between 20 and 30"),
        ("x >= 806", STEPPED, 200, "raise x from 200 to 900 (806 or more is accepted)"),
        ("x <= 30", STEPPED, 210, "lower x from 210 to 10 (30 or less is accepted)"),
        ("x >= 1950", STEPPED, 1800, "raise x from 1,800 to 2,000 (1,950 or more is accepted)"),
        (
            "806 <= x <= 950",
            STEPPED,
            200,
            "raise x from 200 to 900 (anything between 806 and 950 is accepted)",
        ),
        ("x >= 300", SOFT, 260, "add at least 40 to x"),
        ("x <= 200", SOFT, 260, "take at least 60 off x"),
        ("150 <= x <= 200", SOFT, 260, "take between 60 and 110 off x"),
        ("x <= 200", whole(intervention="soft", step=100), 260, "take 100 off x (60 or more is accepted)"),
        ('x >= "college"', ORDINAL, "none", "change x from none to college or any level up to <phd>"),
        ('x <= "school"', ORDINAL, "master", "change x from master to school or any level down to none"),
        ('x == "college"', ORDINAL, "none", "change x from none to college"),
        ("x >= 24", Feature(kind="ordinal", categories=[12, 24, 36]), 12, "raise x from 12 to at least 24"),
        # "At least 2" would take in the 9, which is turned down.
        (
            "2 <= x <= 3",
            Feature(kind="ordinal", categories=[9, 1, 2, 3]),
            1,
            "raise x from 1 to 2 or any level up to 3",
        ),
        ('x == "own"', Feature(categories=["rent", "own"]), "rent", "change x from rent to own"),
    ],
)
def test_a_step_says_its_range_and_reads_the_same_once_saved(rule, feature, old, words):
    result = solved(rule, feature, old)
    assert step_of(result) == words
    assert step_of(Result.from_dict(json.loads(json.dumps(result.to_dict())))) == words


def edited(result, **changes):
    return Result.from_dict(result.to_dict() | changes)


@pytest.mark.parametrize(
    ("action", "ends", "words"),
    [
        ({"set": 260}, (260, 300), "hold x at 260 (anything between 260 and 300 is accepted)"),
        ({"set": 260}, (260, 260), "hold x at exactly 260"),
        ({"add": -5}, (-9, 2), "take 5 off x (any change from -9 to 2 is accepted)"),
    ],
)
def test_holds_and_ranges_that_cross_zero(action, ends, words):
    ranges = {"x": {"low": ends[0], "high": ends[1], "open_ended": False}}
    assert step_of(edited(solved("x >= 806", whole(), 260), actions={"x": action}, ranges=ranges)) == words


def test_ranges_cut_short_by_time_do_not_claim_that_there_is_no_room():
    result = edited(solved("x == 806", whole(), 260), ranges_are_widest=False)
    assert step_of(result) == "raise x from 260 to 806"
    assert "time ran out" in str(result)


def test_without_an_overshoot_looking_at_the_ranges_changes_nothing():
    result = solved("x >= 806", whole(), 260, robust=None)
    assert result.ranges == {"x": (806, 2000)}
    assert step_of(result) == "raise x from 260 to 806"
    assert "ranges" not in result.to_dict()
    assert "Range" not in result._repr_html_()


@pytest.mark.parametrize("rule", ["x >= 806", "x >= 3000"])
def test_a_robust_that_asks_nothing_reads_as_the_plain_result(rule):
    assert str(solved(rule, whole(), 260, Robust())) == str(solved(rule, whole(), 260, None))


@pytest.mark.parametrize(
    ("robust", "words"),
    [
        (
            Robust(overshoot=0.25),
            "an overshoot of up to 25% in each action (within its limits). That adds 0 ",
        ),
        (
            Robust(overshoot=math.inf, drift={"x": 20}),
            "any overshoot in each action (within its limits) and a drift of up to 20 in x.",
        ),
    ],
)
def test_the_cases_are_named_and_saved(robust, words):
    result = solved("x >= 806", whole(), 260, robust)
    assert f"Robust to {words}" in str(result)
    assert Result.from_dict(json.loads(json.dumps(result.to_dict(), allow_nan=False))) == result


def test_a_row_with_no_plan_is_told_which_cases_were_asked_for():
    result = solved("x == 806", whole(), 260, Robust(drift={"x": 1}))
    assert "in every case listed.\nA plan must be robust to a drift of up to 1 in x.\n" in str(result)


def test_the_table_the_picture_and_the_frame_show_ranges():
    result = solved('x >= "college"', ORDINAL, "none")
    assert ">college to &lt;phd&gt;</td>" in result._repr_html_()
    assert "<phd>" not in result._repr_html_()
    picture = solved("x <= 30", whole(), 260, robust=None).plot()
    assert "range: 30 or less" in [text.get_text() for text in picture.axes[0].texts]
    problem = Problem("x >= 806", features={"x": whole()})
    frame = problem.solve_many(pd.DataFrame({"x": [260, 900]}), robust=NUDGE).to_frame()
    assert (frame.ranges[0], frame.plan[0]) == ({"x": (806, 2000)}, "raise x from 260 to at least 806")


@pytest.mark.parametrize("engine", ["smt", "milp"])
@pytest.mark.parametrize(("hole", "open_ended"), [(99, set()), (101, {"x"})])
def test_at_least_holds_wherever_the_parents_put_a_soft_actions_feature(engine, hole, open_ended):
    """Adding 90 takes x to its bound if z is 10. If z is 5, it takes 95, and 94 lands in the hole."""
    problem = Problem(
        f"x >= 50 and 5 <= z <= 10 and not (x >= {hole} and z <= 8)",
        features={"z": Feature(bounds=(0, 20)), "x": Feature(bounds=(0, 100), intervention="soft")},
        scm=SCM({"x": "z"}),
    )
    ranges = problem.ranges({"z": 20, "x": 20}, {"z": Set(10), "x": Add(50)}, engine=engine)
    assert (ranges["z"], ranges["x"][1], ranges.open_ended) == ((5, 10), 90, open_ended)
