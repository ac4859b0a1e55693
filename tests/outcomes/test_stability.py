import random
from itertools import combinations, pairwise

import networkx as nx
import pytest

import mace_causal as mc
from mace_causal.outcomes.stability import ear_warnings, stability
from mace_causal.problem import compiled_of


def world_of(edges, inputs, hidden=(), roles=None, **more):
    observed = {name for edge in edges for name in edge} - {"y", *hidden}
    problem = mc.Problem(
        " + ".join(sorted(inputs)) + " >= 1",
        features={n: mc.Feature(bounds=(0, 1), role=(roles or {}).get(n)) for n in sorted(observed)},
        scm=mc.SCM({}, edges=edges, hidden=hidden),
        outcome=mc.Outcome("y"),
        **more,
    )
    return compiled_of(problem).world


def random_graphs(count):
    chance = random.Random(0)
    while count:
        order = chance.sample([*"abcdef", "y"], 7)
        graph = nx.DiGraph([edge for edge in combinations(order, 2) if chance.random() < 0.35])
        if "y" in graph and graph.in_degree("y"):
            count -= 1
            yield graph, chance


def family(graph):
    """The outcome's parents, children and spouses."""
    return {*graph.pred["y"], *graph["y"], *(p for child in graph["y"] for p in graph.pred[child])} - {"y"}


def is_open(graph, path, given):
    """Appendix B.1 of the paper, word for word."""
    for before, node, after in zip(path, path[1:], path[2:], strict=False):
        if graph.has_edge(before, node) and graph.has_edge(after, node):
            if not given & {node, *nx.descendants(graph, node)}:
                return False
        elif node in given:
            return False
    return True


def open_paths(graph, start, given):
    return [
        path for path in nx.all_simple_paths(graph.to_undirected(), start, "y") if is_open(graph, path, given)
    ]


def test_proposition_1_an_observed_blanket_is_stable_under_interventions_on_causes():
    checked = 0
    for graph, chance in random_graphs(150):
        blanket = family(graph)
        hidden = [name for name in graph if name not in {"y", *blanket} and chance.random() < 0.4]
        world = world_of(list(graph.edges), blanket, hidden)
        found = stability(world)
        assert set(found.markov_blanket) == blanket
        assert set(found.causes) == nx.ancestors(graph, "y")
        for cause in set(found.causes) - set(hidden):
            assert found.stable[cause]
            checked += 1
        assert ear_warnings(world) == ()
    assert checked > 300


def test_proposition_1_fails_when_a_direct_cause_is_hidden():
    world = world_of([("h", "x"), ("h", "y"), ("x", "y")], "x", hidden=["h"])
    found = stability(world)
    assert found.markov_blanket == ("x",)
    assert found.stable == {"x": False}
    assert found.open_paths == {"x": ("x", "h", "y")}
    assert "x (a cause): unstable, by action -> x <- h -> y" in str(found)
    (warning,) = ear_warnings(world)
    assert "action -> x <- h -> y" in warning


def test_verdicts_paths_and_blankets_match_the_enumeration_of_all_paths():
    verdicts = set()
    for graph, chance in random_graphs(60):
        others = [name for name in graph if name != "y"]
        observed = chance.sample(others, chance.randint(1, len(others)))
        inputs = set(chance.sample(observed, chance.randint(1, len(observed))))
        found = stability(world_of(list(graph.edges), inputs, [n for n in others if n not in observed]))
        for name in observed:
            paths = open_paths(nx.DiGraph([*graph.edges, ("I", name)]), "I", inputs)
            assert found.stable[name] == (not paths)
            verdicts.add(found.stable[name])
            if paths:
                assert ["I", *found.open_paths[name]] in paths
                assert len(found.open_paths[name]) + 1 == min(map(len, paths))
        smallest = next(
            set(subset)
            for size in range(len(observed) + 1)
            for subset in combinations(observed, size)
            if not any(open_paths(graph, rest, set(subset)) for rest in observed if rest not in subset)
        )
        assert set(found.markov_blanket) == smallest
    assert verdicts == {True, False}


def test_the_target_of_a_joint_action_is_checked_though_it_is_only_mutable():
    edges, roles = [("h", "x"), ("h", "y"), ("x", "y"), ("z", "y")], {"x": "mutable"}
    assert stability(world_of(edges, "xz", ["h"], roles)).stable == {"z": True}
    world = world_of(edges, "xz", ["h"], roles, joint_actions=[mc.JointAction("move", {"x": mc.Add(1)}, 1)])
    assert stability(world).stable == {"x": False, "z": True}
    assert len(ear_warnings(world)) == 1


def test_ear_does_not_warn_of_actions_that_it_never_takes():
    world = world_of(list(pairwise("xyz")), "xz")
    assert stability(world).stable == {"x": True, "z": False}
    assert ear_warnings(world) == ()


def test_ear_warns_when_no_cause_is_open_to_action():
    (warning,) = ear_warnings(world_of(list(pairwise("xyz")), "xz", roles={"x": "immutable"}))
    assert "No cause of y can be acted on" in warning


def test_stability_needs_an_outcome():
    with pytest.raises(mc.RecourseError, match="none is declared"):
        mc.Problem("x >= 1", features={"x": mc.Feature(bounds=(0, 1))}).stability()
