import mace_causal as mc
from mace_causal import Feature
from mace_causal.results.conflict import Conflict, conflict_in_a_cell, conflict_in_lines, grouped


def test_a_conflict_names_the_condition_of_policy_that_cannot_be_met():
    features = {"score": Feature(bounds=(300, 850)), "years": Feature(role="immutable", bounds=(0, 40))}
    problem = mc.Problem("score >= 600", features=features, policy=["score <= 800", "years >= 2"])
    conflict = problem.solve({"score": 500, "years": 1}).conflict
    assert conflict == ("years is immutable", "policy: years >= 2")
    assert conflict.is_minimal


def test_alike_restrictions_are_shown_as_one_also_once_read_back():
    features = dict.fromkeys("abc", Feature(role="immutable")) | dict.fromkeys(
        "xyz", Feature(bounds=(0, 2500))
    )
    problem = mc.Problem("a + b + c + x + y + z >= 9000", features=features)
    result = problem.solve(dict.fromkeys("abcxyz", 0))
    assert len(result.conflict) == 6
    for shown in (result, mc.Result.from_dict(result.to_dict())):
        assert "  these 3 features are immutable: c, b, a\n" in str(shown)
        assert "  these 3 features are at most 2,500: z, y, x" in str(shown)


def test_pairs_and_rules_stay_as_they_are():
    rules = [f"new.{name} != 'it is at least 3'" for name in "abc"]
    restrictions = ["a is immutable", *rules, "b is immutable", "a is at most 1", "b is at most 2"]
    assert grouped(restrictions) == restrictions
    limits = [f"{name} changes only by its listed transitions" for name in "abc"]
    assert grouped(limits) == ["these 3 features change only by their listed transitions: a, b, c"]


def test_a_conflict_that_is_not_minimal_is_marked_in_lines_and_in_a_cell():
    restrictions = ["a is immutable", "b may only increase"]
    assert conflict_in_a_cell(Conflict(restrictions)) == "a is immutable; b may only increase"
    unsure = Conflict(restrictions, is_minimal=False)
    assert conflict_in_a_cell(unsure).endswith("increase (not all of them may be needed)")
    assert conflict_in_lines(unsure)[0] == "Ruled out by (not all of them may be needed):"
