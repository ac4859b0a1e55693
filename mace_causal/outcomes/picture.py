"""A problem's graph, with what each variable is to it."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

from matplotlib.figure import Figure

from mace_causal.results.pictures.graph import BLUE, GREEN, MUTED, RED, Node, Style, draw
from mace_causal.spec.world import World

_BOXES = {
    "actionable": Style("#dcebfc", BLUE),
    "mutable": Style("white", BLUE),
    "immutable": Style("#e8ebef"),
    "hidden": Style("white", MUTED, dashed=True),
    "outcome": Style("#d8f1e2", GREEN, 1.8),
}
_UNSTABLE = Style("#dcebfc", RED, 1.8)
_ARROW, _NO_EQUATION, _OPEN = Style(line=MUTED), Style(line=MUTED, dashed=True), Style(line=RED, weight=1.6)


def plot_world(world: World, open_paths: Mapping[str, tuple[str, ...]]) -> Figure:
    """`open_paths` holds, for each variable that is unstable under intervention, the path to blame."""
    nodes, parts = {}, set()
    for name, variable in world.variables.items():
        part = "outcome" if name == world.outcome else "hidden" if name in world.hidden else variable.role
        style = _BOXES[part]
        parts.add(part)
        notes = ["cause"] if name in world.causes else []
        if name not in world.inputs and name not in world.latent:
            notes.append("not in the model")
        if name in open_paths:
            style = replace(_UNSTABLE, fill=style.fill)
            notes.append("unstable")
        if name == world.outcome and world.goal:
            notes.append(f"goal: {world.goal.text}")
        nodes[name] = Node(style, (", ".join(notes),) if notes else ())
    box_key: dict[str, Style] = {part: style for part, style in _BOXES.items() if part in parts}

    blamed = {frozenset(step) for path in open_paths.values() for step in pairwise(path)}
    arrows, arrow_key = {}, {}
    for parent, child in world.edges:
        is_known = child in world.equations and parent in world.equations[child].parents
        style = _OPEN if {parent, child} in blamed else _ARROW
        arrows[parent, child] = replace(style, dashed=not is_known)
        if not is_known:
            arrow_key["no equation"] = _NO_EQUATION
    if open_paths:
        box_key["unstable under intervention"], arrow_key["open path"] = _UNSTABLE, _OPEN
    return draw(nodes, arrows, box_key=box_key, arrow_key=arrow_key)
