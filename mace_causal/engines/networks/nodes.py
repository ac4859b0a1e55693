"""A node of the search, and its bound: the least that it costs to make planes above the network reach 0."""

from collections.abc import Mapping
from dataclasses import dataclass

from mace_causal.engines.linear.program import Program
from mace_causal.engines.linear.tableau import Tableau
from mace_causal.engines.networks.planes import Above, ChangedNetwork, Planes, Relaxation
from mace_causal.engines.networks.regions import Region

_ROUNDS = 3
"""The most linear programs for one node. Each has one more plane for each output."""
_TOUCHING = 1e-7


@dataclass(frozen=True)
class Node:
    bound: float
    """Proved for the plans of its region."""
    program: Program
    """With the node's limits, and no planes."""
    region: Region
    relaxation: Relaxation
    point: Mapping[int, float]
    """The cheapest that the planes accept."""
    latest: Above
    """The planes that are lowest at that point."""
    binding: Planes
    """Those that keep it from being cheaper."""

    def __lt__(self, other: "Node") -> bool:
        return self.bound < other.bound


def node_for(
    network: ChangedNetwork, program: Program, region: Region, parent: Node | None, cutoff: float
) -> Node | None:
    """None if it is proved that the network accepts no plan of the region. May raise `Undecided`."""
    relaxation = network.relaxed(region, parent.relaxation if parent else None)
    latest = network.above(relaxation)
    planes = latest.planes.joined(parent.binding) if parent else latest.planes
    for _ in range(_ROUNDS):
        tableau = Tableau(planes.required_in(program))
        if not tableau.solve():
            return None
        point = network.vector(tableau.point)
        if tableau.cost >= cutoff:
            break
        latest = network.above(relaxation, near=point)
        if latest.planes.at(point).min() > -_TOUCHING:
            break
        planes = planes.joined(latest.planes)
    bound, binding = max(tableau.bound(), parent.bound if parent else 0.0), planes.at(point) < _TOUCHING
    return Node(bound, program, region, relaxation, tableau.point, latest, planes.picked(binding))
