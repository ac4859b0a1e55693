"""A local search for a cheap plan. No proof rests on it, but a low ceiling makes the proof much shorter."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from mace_causal.engines.linear.branching import dodged_choice
from mace_causal.engines.linear.changes import Changes
from mace_causal.engines.linear.program import Program, Side
from mace_causal.engines.linear.tableau import Tableau
from mace_causal.engines.networks.planes import ChangedNetwork
from mace_causal.engines.protocol import Undecided
from mace_causal.spec.numbers import Floats

_MOST_STEPS = 30
_HEAD_START = 0.995


def descend(
    network: ChangedNetwork, changes: Changes, program: Program, start: Floats, cutoff: float
) -> Mapping[int, float] | None:
    """A point below the cutoff that the network seems to accept, if one is found near the start.

    It solves on the network's tangents, and adds the tangents at each point that falls short. Once a point is
    accepted, it settles the choices that the point has dodged, one by one and never looking back.
    """
    program = network.tangents(start).required_in(program)
    with suppress(Undecided):
        for _ in range(_MOST_STEPS):
            tableau = Tableau(program)
            if not tableau.solve() or tableau.cost >= cutoff:
                return None
            point = network.vector(tableau.point)
            if network.misses(point) > network.tolerance:
                program = network.tangents(point).required_in(program)
            elif (dodged := dodged_choice(program, tableau.point)) is None:
                return tableau.point
            elif sides := sorted(_priced(tableau, program, map(changes.without_rivals, dodged))):
                program = program.within(sides[0][1]) or program
            else:
                return None
    return None


def _priced(tableau: Tableau, program: Program, sides: Iterable[Side]) -> Iterator[tuple[float, Side]]:
    """To round an action down mostly passes the fraction on to another, so rounding up has a head start."""
    for side in sides:
        if (part := tableau.within(side)) and part.solve():
            rounds_up = any(limit.low > 0 and program.costs.get(limit.variable) for limit in side)
            yield part.cost * (_HEAD_START if rounds_up else 1), side
