"""A plan on the causal graph: what is done, and what follows from it."""

from collections.abc import Iterable

from matplotlib.figure import Figure

from mace_causal.results.findings import Findings
from mace_causal.results.pictures.graph import BLUE, GREEN, RED, Node, Style, draw
from mace_causal.results.pictures.layout import Edge
from mace_causal.results.probability import figure
from mace_causal.results.steps import range_in_words
from mace_causal.spec.actions import Add, Set
from mace_causal.spec.numbers import show

_BOXES = {
    "action": Style("#dcebfc", BLUE, 1.8),
    "follows": Style("#fdf0d5", "#b7791f", 1.2),
    "unchanged": Style(),
    "not known": Style(dashed=True),
    "outcome improves": Style("#d8f1e2", GREEN, 1.8),
    "outcome falls short": Style("#fbe3de", RED, 1.8),
}
_ARROWS = {
    "carries a change": Style(line="#b7791f", weight=1.6),
    "cut by an action": Style(dashed=True),
}
_VERDICTS = {"improves": "outcome improves", "games": "outcome falls short"}


def plot_result(result: Findings, edges: Iterable[Edge]) -> Figure:
    edges, ranges = list(edges), result.ranges
    old, new = dict(result.factual), dict(result.counterfactual or result.factual)
    if effect := result.outcome:
        old[effect.name], new[effect.name] = effect.before, effect.after
    moved = {name for name in old if None not in (old[name], new.get(name)) and old[name] != new[name]}

    nodes, parts = {}, set()
    for name in dict.fromkeys([*old, *(name for edge in edges for name in edge)]):
        action, is_known = result.actions.get(name), new.get(name) is not None
        part = (
            "action" if action else "follows" if name in moved else "unchanged" if is_known else "not known"
        )
        if effect and name == effect.name:
            part = _VERDICTS.get(effect.verdict, part)
        notes = [show(new[name], 7)] if is_known else []
        if name in moved:
            notes = [f"{show(old[name], 7)} → {notes[0]}"]
        if isinstance(action, Add):
            notes.append(f"add {show(action.amount, 7)}")
        elif action and name not in moved:
            notes = [f"hold at {notes[0]}"]
        if action and ranges and name in ranges:
            notes.append(f"range: {range_in_words(name, old.get(name), action, ranges)}")
        nodes[name] = Node(_BOXES[part], tuple(notes))
        parts.add(part)

    arrows, meanings = {}, set()
    for parent, child in edges:
        meaning = "carries a change" if parent in moved else ""
        if isinstance(result.actions.get(child), Set):
            meaning = "cut by an action"
        arrows[parent, child] = _ARROWS.get(meaning, Style())
        meanings.add(meaning)
    return draw(
        nodes,
        arrows,
        title=_title(result),
        box_key={part: style for part, style in _BOXES.items() if part in parts},
        arrow_key={meaning: style for meaning, style in _ARROWS.items() if meaning in meanings},
    )


def _title(result: Findings) -> str:
    status = result.status.replace("_", " ").capitalize()
    if result.status == "already_accepted":
        return status
    if result.cost is None:
        return f"{status}: {result.message or 'no plan'}"
    joint = f"\nDo: {', '.join(result.joint_actions)}" if result.joint_actions else ""
    chance = f"\nProbability {figure(result.probability)}" if result.probability else ""
    return f"{status} plan ({result.method}), at cost {show(result.cost, 4)}{chance}{joint}"
