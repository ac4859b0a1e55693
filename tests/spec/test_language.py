import pytest

import mace_causal as mc
from mace_causal.spec.expressions.parser import MOST_CHARACTERS, MOST_DEPTH

FEATURES = {
    "x": mc.Feature(role="immutable"),
    "yield": mc.Feature(role="immutable"),
    "odd `name`": mc.Feature(role="immutable"),
    "home": mc.Feature(role="immutable", categories=["rent", 'o"wn']),
    "level": mc.Feature(role="immutable", kind="ordinal", categories=["low", "mid", "high"]),
    "member": mc.Feature(role="immutable", categories=[False, True]),
}
ROW = {"x": 0.1, "yield": 2, "odd `name`": 3, "home": 'o"wn', "level": "mid", "member": True}


def holds(text):
    return mc.Problem(text, features=FEATURES).solve(ROW, engine="smt").status == "already_accepted"


@pytest.mark.parametrize(
    "text",
    [
        "x + 0.2 == 0.3",
        "-2 ** 2 == -4 and 2 ** 3 ** 2 == 512 and 2 ** -1 == 0.5",
        "10 - 3 - 2 == 5 and 12 / 2 / 3 == 2 and 1 + 2 * 3 == 7",
        "0 < x < 1 < yield",
        "`odd ``name``` == 3",
        "home in ['o\"wn'] and home not in ('rent',) and yield in {1, 2}",
        'level > "low" and level == 1 and level != "high"',
        "member and member + 1 == 2 and member == True",
        "(1 if x > 1 else 2 if x > 0 else 3) == 2",
        "implies(x > 1, 1 / (yield - 2) > 0)",
        "abs(-x) == x and min(x, 1, 2) == x and max(x, 1) == 1",
        "exp(0) == 1 and log(1) == 0 and sqrt(4) == 2 and tanh(0) == 0 and sigmoid(0) == 0.5",
        "not x > 1 or x > 1 and false",
        "1_000 == 1e3",
    ],
)
def test_an_expression_means_what_it_does_on_paper(text):
    assert holds(text)
    assert not holds(f"not ({text})")


@pytest.mark.parametrize(
    ("text", "place", "message"),
    [
        ("x + * 2 > 1", "* 2", "expected a number"),
        ("x = 1", "= 1", "Write =="),
        ("(x > 1", "", "expected '\\)'"),
        ("home == 'rent", "'rent", "never closed"),
        ("home == 'rnet'", "'rnet'", "Did you mean 'rent'"),
        ("home + 1 > 0", "home", "categorical"),
        ("home < 'rent'", "home", "no order"),
        ("x + 1", "x", "true or false"),
        ("sqr(x) > 1", "sqr", "Did you mean 'sqrt'"),
        ("new.x > 1", "new", "bare name"),
        ("x / 0 > 1", "0 >", "divides by zero"),
        ("x ** 9 ** 9 > 1", "9 ** 9", "limited"),
        ("x > 1e999999999", "1e", "beyond"),
        ("__import__('os').system('true')", "__", "unknown function"),
    ],
)
def test_a_mistake_is_pointed_at(text, place, message):
    with pytest.raises(mc.RecourseError, match=message) as caught:
        holds(text)
    _, shown, caret = str(caught.value).splitlines()
    assert shown[caret.index("^") :].startswith(place)


def test_long_and_deep_expressions_work_up_to_the_limits_and_are_refused_beyond():
    assert holds(" + ".join(["x"] * 5000) + " == 500")
    assert holds("abs(" * (MOST_DEPTH - 3) + "x" + ")" * (MOST_DEPTH - 3) + " > 0")
    for text in ("(" * 5000 + "x", "-" * 5000 + "x", "x" + " " * MOST_CHARACTERS):
        with pytest.raises(mc.RecourseError, match="limit"):
            holds(text)
