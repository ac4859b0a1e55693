"""The bounds on the score for a model with ramps, links or profiles, from the quickest to the tightest.

They take as long to compile as all the rest of the search, so plain trees get a search without them.
"""

import numpy as np

from .arrays import KEPT, Extended, Forest, Leaves, Program, Scratch, Stack
from .jit import phase
from .knapsack_bound import add_ramp_gains, knapsack_bound, parts_per_cost, tabulate_gains
from .linked_bound import tabulate_linked_gains
from .priced_bound import priced_bound
from .profiles import knapsack_of_profiles, tabulate_profiles
from .ramps import edge_at_jump


@phase
def extended_bounds(
    program: Program,
    forest: Forest,
    leaves: Leaves,
    stack: Stack,
    scratch: Scratch,
    extended: Extended,
    output: int,
    shortfall: float,
    slack: float,
) -> tuple[int, int, float]:
    """As `knapsack_bound`. Each later bound may know a better place to split."""
    status, scale = scratch.status[0], parts_per_cost(slack)
    box, none = stack.boxes[status.depth], int(np.int64(0))
    if len(forest.links):
        noted, listed, shortfall = tabulate_linked_gains(
            program, forest, leaves, stack, scratch, extended, scale
        )
    else:
        extended.weights[:], extended.weights[output] = 0.0, 1.0
        noted, listed = tabulate_gains(program, forest, leaves, stack, scratch, output, scale, none)
        noted, listed = add_ramp_gains(program, forest, leaves, box, scratch, output, scale, noted, listed)
    outcome, side, edge = knapsack_bound(program, leaves, box, scratch, noted, listed, shortfall, scale)

    with_profiles = status.effort >= forest.profiles_from
    if outcome == KEPT and with_profiles:
        listed = tabulate_profiles(program, forest, leaves, stack, scratch, extended, scale)
        if not len(forest.ramps):
            outcome, own_side, own_edge = knapsack_of_profiles(
                program, box, scratch, extended, listed, shortfall, scale
            )
            side, edge = (own_side, own_edge) if own_side >= 0 else (side, edge)
    if outcome == KEPT and (with_profiles or len(forest.ramps)):
        outcome, own_side, own_edge = priced_bound(
            program, forest, box, scratch, extended, shortfall, slack, output, with_profiles
        )
        side, edge = (own_side, own_edge) if own_side >= 0 else (side, edge)
    if outcome == KEPT and side >= 0:
        side, edge = edge_at_jump(program, forest, box, side, edge)
    return outcome, side, edge
