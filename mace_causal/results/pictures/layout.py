"""Where the boxes and arrows of a causal graph go: causes left of their effects, no arrow through a box."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations, pairwise
from statistics import fmean
from typing import Any, TypeAlias

import networkx as nx

Point: TypeAlias = tuple[float, float]
Edge: TypeAlias = tuple[str, str]

_COLUMN_GAP, _GAP, _SWEEPS = 46.0, 12.0, 8
_LEAST_WIDTH = 420.0


@dataclass(frozen=True)
class Layout:
    """In points, from the top left."""

    centres: dict[str, Point]
    routes: dict[Edge, list[Point]]
    """Each arrow runs level from its first point to its second, bends to its third, and so on."""
    width: float
    height: float


def lay_out(sizes: Mapping[str, Point], edges: Iterable[Edge]) -> Layout:
    graph = nx.DiGraph(list(edges))
    depth = {node: at for at, nodes in enumerate(nx.topological_generations(graph)) for node in nodes}
    for node in reversed(list(depth)):
        if graph.out_degree(node) > graph.in_degree(node):
            depth[node] = min(depth[child] for child in graph[node]) - 1
    # An arrow that spans several columns takes a slot of its own in each that it passes.
    chains: dict[Edge, list[Any]] = {
        (a, b): [a, *((a, b, at) for at in range(depth[a] + 1, depth[b])), b] for a, b in graph.edges
    }
    slots = nx.DiGraph([step for chain in chains.values() for step in pairwise(chain)])
    columns: list[list[Any]] = [[] for _ in range(max(depth.values(), default=-1) + 1)]
    for slot in slots:
        columns[depth[slot] if slot in depth else slot[2]].append(slot)
    columns = _untangled(columns, slots)

    size = {slot: sizes.get(slot, (0.0, 0.0)) for slot in slots}
    levels = _levels(columns, slots, {slot: height for slot, (_, height) in size.items()})
    spans, left = {}, 0.0
    for column in columns:
        right = left + max((size[slot][0] for slot in column), default=0.0)
        spans.update(dict.fromkeys(column, (left, right)))
        left = right + _COLUMN_GAP
    centres = {name: (fmean(spans[name]), levels[name]) for name in graph}

    def port(name: str, toward: Any, others: Iterable[Any]) -> float:
        """Arrows meet a box side by side, in the order that they come from."""
        order = sorted(others, key=levels.__getitem__)
        pitch = min(7.0, 0.75 * size[name][1] / len(order))
        return levels[name] + (order.index(toward) - (len(order) - 1) / 2) * pitch

    routes = {}
    for (a, b), chain in chains.items():
        start, end = port(a, chain[1], slots.successors(a)), port(b, chain[-2], slots.predecessors(b))
        routes[a, b] = [
            (centres[a][0] + size[a][0] / 2, start),
            (spans[a][1], start),
            *((x, levels[slot]) for slot in chain[1:-1] for x in spans[slot]),
            (spans[b][0] - 8, end),
            (centres[b][0] - size[b][0] / 2, end),
        ]
    width = max(left - _COLUMN_GAP, 0.0)
    height = max((levels[slot] + size[slot][1] / 2 for slot in slots), default=0.0)
    return _with_loose(Layout(centres, routes, width, height), sizes)


def _untangled(columns: list[list[Any]], slots: Any) -> list[list[Any]]:
    """The order with the fewest crossings that sorting by neighbours' mean position finds."""
    tried = []
    for sweep in range(_SWEEPS):
        rank = {slot: (at + 0.5) / len(column) for column in columns for at, slot in enumerate(column)}
        neighbours = slots.succ if sweep % 2 else slots.pred
        for column in reversed(columns) if sweep % 2 else columns:
            pull = {slot: fmean([rank[other] for other in neighbours[slot] or [slot]]) for slot in column}
            column.sort(key=pull.__getitem__)
            rank.update({slot: (at + 0.5) / len(column) for at, slot in enumerate(column)})
        crossings = sum(
            (rank[a] - rank[c]) * (rank[b] - rank[d]) < 0
            for column in columns
            for (a, b), (c, d) in combinations(slots.out_edges(column), 2)
        )
        tried.append((crossings, [list(column) for column in columns]))
    return min(tried, key=lambda attempt: attempt[0])[1]


def _levels(columns: list[list[Any]], slots: Any, heights: Mapping[Any, float]) -> dict[Any, float]:
    """Each slot as near its neighbours' level as its column's order leaves room for."""
    from sklearn.isotonic import isotonic_regression

    levels = dict.fromkeys(slots, 0.0)
    for column in filter(None, (columns + columns[::-1]) * _SWEEPS):
        packed = [0.0]
        for above, below in pairwise(column):
            packed.append(packed[-1] + (heights[above] + heights[below]) / 2 + _GAP)
        wanted = [fmean(levels[other] for other in nx.all_neighbors(slots, slot)) for slot in column]
        shifts = isotonic_regression([level - least for level, least in zip(wanted, packed, strict=True)])
        levels.update({s: float(shift) + p for s, shift, p in zip(column, shifts, packed, strict=True)})
    top = min((levels[slot] - heights[slot] / 2 for slot in slots), default=0.0)
    return {slot: level - top for slot, level in levels.items()}


def _with_loose(layout: Layout, sizes: Mapping[str, Point]) -> Layout:
    """Variables that no arrow touches go in rows underneath."""
    centres, width, bottom = dict(layout.centres), layout.width, layout.height
    x, top = 0.0, bottom + 2 * _GAP if centres else 0.0
    for name, (wide, high) in sizes.items():
        if name not in centres:
            if x and x + wide > max(layout.width, _LEAST_WIDTH):
                x, top = 0.0, bottom + _GAP
            centres[name] = x + wide / 2, top + high / 2
            width, bottom = max(width, x + wide), max(bottom, top + high)
            x += wide + _GAP
    return Layout(centres, layout.routes, width, bottom)
