"""What the graph alone says about acting on the outcome (König et al. 2021, sections 3.3 and 6)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import networkx as nx

from mace_causal.spec.errors import RecourseError
from mace_causal.spec.world import World

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The intervention variable I of section 3.3. It is no text, so it cannot clash with a column's name.
_SWITCH = ("switch",)


@dataclass(frozen=True)
class Stability:
    """The fields are described in docs/outcomes.md."""

    outcome: str
    causes: tuple[str, ...]
    markov_blanket: tuple[str, ...]
    stable: Mapping[str, bool]
    """For each variable open to action: whether the outcome, given the model's inputs, is unmoved by it."""
    open_paths: Mapping[str, tuple[str, ...]]
    """For each unstable variable, a shortest open path from it to the outcome."""
    _world: World = field(repr=False, compare=False)

    def __str__(self) -> str:
        causes = [f"{name} (hidden)" if name in self._world.hidden else name for name in self.causes]
        lines = [
            f"Outcome: {self.outcome}",
            f"Causes: {', '.join(causes) or 'none'}",
            f"Markov blanket among the observed: {', '.join(self.markov_blanket) or 'empty'}",
            "The model's inputs under an intervention on:" if self.stable else "Nothing can be acted on.",
        ]
        for name, is_stable in self.stable.items():
            verdict = "stable" if is_stable else f"unstable, by {_arrows(self._world, self.open_paths[name])}"
            lines.append(f"  {name} ({'a cause' if name in self.causes else 'no cause'}): {verdict}")
        return "\n".join(lines)

    def plot(self) -> "Figure":
        """The graph, marking roles, causes, hidden variables and unstable interventions."""
        from mace_causal.outcomes.picture import plot_world

        return plot_world(self._world, self.open_paths)


def stability(world: World) -> Stability:
    outcome = world.outcome
    if outcome is None:
        raise RecourseError(
            "Stability is about the true outcome, and none is declared. Declare one, as a node of the SCM."
        )
    observed = set(world.variables) - world.latent
    # d-separation has the intersection property, so the blanket is whatever the others cannot screen off.
    blanket = [
        name
        for name in world.variables
        if name in observed and not nx.is_d_separator(world.graph, {name}, {outcome}, observed - {name})
    ]
    pushed = {name for joint in world.joint_actions.values() for name in joint.effects}
    paths = {
        name: _open_path(world, name)
        for name, variable in world.variables.items()
        if variable.role == "actionable" or name in pushed
    }
    return Stability(
        outcome,
        tuple(name for name in world.variables if name in world.causes),
        tuple(blanket),
        {name: path is None for name, path in paths.items()},
        {name: path for name, path in paths.items() if path},
        world,
    )


def ear_warnings(world: World) -> tuple[str, ...]:
    """Where the graph breaks what Proposition 2 assumes of the actions that `ear` allows."""
    if world.outcome is None:
        return ()
    allowed = {name for name in world.causes if world.variables[name].role == "actionable"}.union(
        *(joint.effects for joint in world.joint_actions.values() if world.causes >= set(joint.effects))
    )
    if not allowed:
        return (f"No cause of {world.outcome} can be acted on, so method 'ear' has no action to offer.",)
    return tuple(
        f"The model's inputs are not stable under an action on {name}: the path {_arrows(world, path)} is "
        f"open. Method 'ear' may then win acceptance without improving {world.outcome}."
        for name in world.variables
        if name in allowed and (path := _open_path(world, name))
    )


def _open_path(world: World, name: str) -> tuple[str, ...] | None:
    """None if the model's inputs d-separate an intervention on the variable from the outcome."""
    graph, given = world.graph.copy(), set(world.inputs)
    graph.add_edge(_SWITCH, name)
    if nx.is_d_separator(graph, {_SWITCH}, {world.outcome}, given):
        return None
    opened = given.union(*(nx.ancestors(graph, seen) for seen in given))
    # Whether a path may pass a node depends on how it came, so we search over (node, came by an arrowhead).
    # A shortest open walk never repeats a node.
    moves: Any = nx.DiGraph()
    for node in world.variables:
        for by_head in (True, False):
            if node not in given:
                moves.add_edges_from(((node, by_head), (child, True)) for child in world.graph[node])
            if node in opened if by_head else node not in given:
                moves.add_edges_from(((node, by_head), (parent, False)) for parent in world.parents[node])
    walks = nx.single_source_shortest_path(moves, (name, True))
    shortest = min((walk for (end, _), walk in walks.items() if end == world.outcome), key=len)
    return tuple(node for node, _ in shortest)


def _arrows(world: World, path: tuple[str, ...]) -> str:
    steps = (f" {'->' if world.graph.has_edge(a, b) else '<-'} {b}" for a, b in pairwise(path))
    return f"action -> {path[0]}{''.join(steps)}"
