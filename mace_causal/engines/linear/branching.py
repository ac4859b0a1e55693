"""Branch and bound for a small program. It gives up early, since HiGHS is quicker on a hard one."""

import math
from collections.abc import Mapping
from contextlib import suppress
from heapq import heappop, heappush
from typing import NamedTuple

from mace_causal.engines.linear.program import Either, Limit, Program, Side
from mace_causal.engines.linear.tableau import TOLERANCE, Tableau
from mace_causal.engines.protocol import Undecided
from mace_causal.runtime.deadline import Deadline

_WORK = 100_000
"""The most nodes to search, times the size of the tableau."""
_MOST_NODES = 300
SHARE_OF_COST = 1 / 400
"""The most of its cost that the gap may be, so that a small cost needs no second search."""
_NEARLY_WHOLE = 1e-7


class Cheapest(NamedTuple):
    point: Mapping[int, float] | None
    bound: float
    """Proved, whether or not the point is any good."""


def cheapest_point(program: Program, cutoff: float, gap: float, deadline: Deadline) -> Cheapest:
    """Only points below the cutoff are looked for. If the search gives up, the bound is 0."""
    waiting: list[tuple[float, int, Tableau]] = []
    born, bound, best = [Tableau(program)], math.inf, None
    nodes = min(_WORK // (len(program.rows) * len(program.costs) + 1), _MOST_NODES)
    with suppress(Undecided):
        while nodes > 0:
            deadline.check()
            for node in born:
                nodes -= 1
                if node.solve():
                    # The cheapest comes first. Among those that the gap cannot tell apart, the newest does.
                    heappush(waiting, (node.cost // gap, nodes, node))
            if not waiting:
                return Cheapest(_clear_of_edges(program, best) if best else None, max(bound, 0.0))
            node, born = heappop(waiting)[2], []
            if (cost := node.cost) < cutoff:
                if (split := dodged_choice(program, node.point)) is not None:
                    born = [child for child in map(node.within, reversed(split)) if child]
                    continue
                best, cutoff = node, cost - min(gap, cost * SHARE_OF_COST)
            bound = min(bound, node.bound())
    return Cheapest(None, 0.0)


def dodged_choice(program: Program, point: Mapping[int, float]) -> Either | None:
    """A choice that the point has dodged, with the side to try first. Fine steps come last."""
    for either in program.eithers:
        if not any(keeps_to(program, point, side) for side in either):
            return either
    broken = [at for at in program.whole if abs(point[at] - round(point[at])) > _NEARLY_WHOLE]
    if not broken:
        return None
    column = min(broken, key=program.sizes.__getitem__)
    below = math.floor(point[column])
    return (Limit(column, below + 1, math.inf),), (Limit(column, -math.inf, below),)


def keeps_to(program: Program, point: Mapping[int, float], limits: Side) -> bool:
    slack = {at: 2 * TOLERANCE * (program.sizes[at] or 1.0) for at, _, _ in limits}
    return all(low - slack[at] <= point[at] <= high + slack[at] for at, low, high in limits)


def _clear_of_edges(program: Program, node: Tableau) -> Mapping[int, float]:
    """The node's point, moved so far inside that rounding cannot tip it, if its real columns can do that."""
    point = node.point
    limits = [Limit(at, round(point[at]), round(point[at])) for at in program.whole]
    for either in program.eithers:
        limits += next(side for side in either if keeps_to(program, point, side))
    if decided := node.within(limits):
        margins = (
            (at, margin + 100 * TOLERANCE * program.sizes[at]) for at, margin in program.margins.items()
        )
        inside = decided.within(Limit(at, decided.low[at] + m, decided.high[at] - m) for at, m in margins)
        with suppress(Undecided):
            if inside and inside.solve():
                return inside.point
    return point
