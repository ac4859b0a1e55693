"""The arrays that the compiled search reads and writes. `box.py` explains registers, sides and edges."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Records: TypeAlias = NDArray[Any]
Record: TypeAlias = Any
Indices: TypeAlias = NDArray[np.uint32]
"""Unsigned, so that compiled code need not allow for counting from the end."""

PAD = 2.0**-50  # relative; a few times the rounding of one operation
SCORE_BITS = 34  # of a sum of trees; leaves room for the rounding of sums of shares of scores
PARTS = 32  # how finely the knapsack cuts the budget
CELLS = 16  # how finely the priced bound cuts a range, on each side of the point

VARIABLE, LANDING, SUM, MIN, AT_LEAST_0, FLOOR, IF, LOOKUP, TIMES, INVERSE, EXP, LOG, TANH, POWER = range(14)

# What pruning made of a box.
EMPTY = 0  # it holds no plan
NARROWED = 1  # it shrank, so it must be bounded again
POINT_LOST = 2  # it stays, but its own point lies in a leaf that was dropped
KEPT = 3

LEAST, AT_POINT, GREATEST = range(3)  # the rows of `Scratch.sums`

# Why the compiled search came back to Python.
FINISHED = 0
PAUSED = 1
STACK_FULL = 2  # the stack needs more room
LEAVES_FULL = 3  # the leaves' conditions do
CANDIDATE = 4  # the point of the box in hand should be replayed
ACCEPTED_BOX = 5  # the trees accept all of the box in hand
NEAR_TIE = 6  # all of it reaches the same leaves, and their verdict is within rounding error
STALLED = 7  # splitting does not lead to a plan at the box's bound


def _record(**fields: type) -> np.dtype[Any]:
    return np.dtype([(name, np.int64 if kind is int else kind) for name, kind in fields.items()], align=True)


STEP = _record(
    code=int,
    out=int,
    first=int,  # its arguments are `args[first:last]`; for VARIABLE and LANDING, the index of the variable
    last=int,
    constant=float,  # SUM: what is added. AT_LEAST_0: the size of the least negative value. POWER: the power
    denominator=float,  # SUM: the result is a multiple of one over this; 0 if none is known
)

VARIABLES = _record(
    value=int,
    natural=int,  # what its parents and the joint actions make of it
    change=int,  # the size and sign of its own action, if that is taken
    acts=int,
    levels=int,  # how many categories; after `value` comes a true-or-false register for each
    old=float,
    unit=float,  # 0 if changes are continuous
    min_change=float,  # no action is smaller
    negligible=float,  # a change too small to matter to the cost
    rate_down=float,  # the size of a decrease by one unit
    rate_up=float,
    rate=float,  # the greater of the two
    fixed_cost=float,
    slope=float,  # the cost per unit of size, under the norms that add up
    weight_down=float,  # the cost per unit of percentile shift, for a decrease
    weight_up=float,
    weight=float,  # the greater of the two
    first=int,  # its distribution is `quantiles[first:last]`
    last=int,
    driven=bool,  # whether it can move with no action of its own
    soft=bool,  # whether it is driven, and its action adds to that
    can_hold=bool,  # whether an action may keep the value as it is
    nominal=bool,
    coupled=bool,  # whether it shares an equation or a rule, or slips
    # The rest is for where a variable lands. That has a row of its own, which shares `change` and `acts`.
    owner=int,  # the row that pays for the action, or -1 if the plan is given
    landing=int,  # in the owner's row: the step that gives its landing, or 0 if there is none
    intended=int,  # the register of the owner's value
    radius=float,
    stretch=float,  # a change may turn out up to stretch / stretch_parts times as large
    stretch_parts=float,
    max_change=float,
    lowest=float,  # where an overshoot stops
    highest=float,
    first_parent=int,  # its parents' registers and old values are `args` and `weights` from here
    last_parent=int,
    moves_cuts=bool,  # whether it follows from its owner's value alone, so that trees can test that instead
    keeps_to_levels=bool,
    is_round=bool,  # whether its value and the ends of its landing are whole, so that nothing is rounded
)

NODE = _record(cut=float, axis=np.int32, left=np.int32, right=np.int32, left_set=np.int32, missing_left=bool)

# A score that only rises, or only falls, along one axis. Its knots and heights run from `first` up to `last`.
RAMP = _record(axis=int, output=int, first=int, last=int, rises=bool)

# What a member adds to the margin, by its score. It rises.
LINK = _record(first=int, last=int)

MEMBER = _record(
    most=float,  # the most that its score can be within the budget
    listed=int,  # along how many sides it can gain
)

# A side that one tree tests, and how the leaf in hand lies along it.
TESTED = _record(side=int, first=float, last=float, least=float, share=float)

# A part of one variable's range: the most that it gains, and the least that it adds to the cost.
CELL = _record(low=float, high=float, gain=float, cost=float)

CHOICE = _record(
    variable=int,
    count=int,  # of its cells
    cell=int,  # the best at the latest price
)

# What one variable's action costs under the norms that add up, and its size for those that do not.
PAID = _record(cost=float, size=float)

# What it costs to move one side away from the box's own point.
MOVE_COST = _record(
    start=float,  # where the box's own point lies on this side
    free=float,  # how far the side can go at no further cost
    base=float,  # where its action is counted from
    fixed=float,  # an action of length d adds fixed + slope * d + curvature * d * d to the box's bound
    slope=float,
    curvature=float,
    pivot=float,  # up to this edge an overshoot helps, and the action's length is (edge - far_base) * shrink
    far_base=float,
    shrink=float,
    percentile_of=int,  # the variable, if a percentile shift comes on top; else -1
)

# How much of a leaf's gain is credited to one of its conditions, and the part of the budget that meets it.
CREDIT = _record(side=int, part=int, edge=float, gain=float)

STATUS = _record(
    depth=int,
    cutoff=float,  # plans that cost more are of no interest
    gap=float,  # how far below a plan's cost the cutoff drops
    proved=float,  # no plan costs less
    best=float,
    bound=float,  # of the box in hand
    cost=float,  # of its point
    effort=int,  # a count of leaves and steps visited, which stands in for time
    stalls=int,  # splits of boxes whose point the trees accept, less twice the other splits
    collected=bool,
    bisecting=bool,  # whether each plan takes the cutoff halfway down to what is proved
    verifying=bool,  # whether each candidate, and each box that needs an exact solve, goes back to Python
    asking=bool,  # whether each candidate does, while splitting goes on as if it did not
    climbing=bool,  # whether a candidate raises the score that is needed, in place of lowering the cutoff
    replayed=bool,  # whether Python has seen the candidate of the box in hand
)


class Program(NamedTuple):
    """A query, apart from its model."""

    steps: Records
    args: Ints
    weights: Floats
    variables: Records
    whole: Bools
    """By register."""
    defined_by: Ints
    """By register: the step that gives its value, or -1."""
    blank: Floats
    """A box that knows the constants and nothing else."""
    root: Floats
    quantiles: Floats
    cdf: Floats
    """The share of rows at or below each quantile."""
    axes: Ints
    """By axis of the trees: its variable, or -1 where the value is missing."""
    aims: Floats
    """A box by variable: it lands as near as it can to some value in this range. NaN if it does not slip."""
    owners: int
    """How many variables are a plan's own. Landings come after them."""
    l2: float
    linf: float


class Forest(NamedTuple):
    """A model. Scores are whole numbers, rounded to the generous side, so their sums are exact."""

    nodes: Records
    roots: Ints
    left_sets: Bools
    scores: Floats
    first_sums: Ints
    """By tree: the output to which the first of its scores adds."""
    ramps: Records
    links: Records
    """By output, or empty. If there are any, output 0 is the margin, and the others are members' scores."""
    knots: Floats
    heights: Floats
    needed: Floats
    """By output: no lower sum is accepted."""
    error: Floats
    """By output: how far the library's own sum may be below ours."""
    scale: Floats
    odds: float
    """Infinite if there is no cut-off on a softmax."""
    profiles_from: float
    """The effort from which boxes are bounded by profiles too. Infinite for trees that they do not suit."""
    most_cuts: int
    """On any one axis, if profiles are used."""


class Leaves(NamedTuple):
    """The leaves within reach, and the conditions on the path to each."""

    order: Indices
    """Tree t's live leaves are the first `counts[depth, t]` from `starts[t]` on."""
    starts: Ints
    scores: Floats
    conditions: Indices
    """Leaf l's path conditions are the sides and edges from `conditions[l]` up to `conditions[l + 1]`."""
    sides: Indices
    edges: Floats
    unmet: Ints
    """By leaf: how many of them the box's own point fails."""
    credits: Records


class Stack(NamedTuple):
    """The boxes that are still open, by depth."""

    boxes: Floats
    counts: Ints
    """0 for a tree that is down to one leaf."""
    fixed_scores: Floats
    """The summed scores of such trees."""


class Profiles(NamedTuple):
    """By side: a step function of its position, which is 0 before the first edge."""

    counts: Ints
    edges: Floats
    heights: Floats


class Scratch(NamedTuple):
    status: Records
    point: Floats
    """The box's own point, a cheap one, as a box with no width."""
    best: Floats
    demands: Floats
    """The box, with what the point's landings demand of its actions."""
    box_paid: Records
    """By variable: the least that any plan in the box pays."""
    point_paid: Records
    move_costs: Records
    sums: Floats
    """By output: the least, the point's own and the greatest sum of scores."""
    point_scores: Floats
    """By tree and output: the score at the point."""
    tree_gains: Floats
    """By side and part of the budget: what one tree can gain."""
    gains: Floats
    """The same for all trees."""
    combined: Floats
    """Row k: the most that the first k gaining sides gain together, by part of the budget."""
    gaining_sides: Ints
    tree_room: Floats
    """By output: how far the trees alone can raise it above the point's."""
    ramps_at_point: Floats
    last_tree: Ints
    """By side: the last tree that added to its gains, or -1."""
    path: Floats
    """The box, cut down to the path to the node in hand."""
    trail: Records
    """What each condition of that path overwrote, for backtracking."""
    pending: Records
    """The nodes that are still to visit."""


class Extended(NamedTuple):
    """The tables of the bounds through links, by profiles and by a price. Plain trees need none."""

    members: Records
    member_sides: Ints
    member_gains: Floats
    """By member of a model with links: its own `gaining_sides` and `gains`."""
    profiles: Profiles
    tree_profiles: Profiles
    tested: Records
    has_categories: Bools
    """By side."""
    weights: Floats
    """By output: what it counts for in the bound in hand."""
    slopes: Floats
    """By register: what each unit of it adds to the score, in the priced bound."""
    choices: Records
    cells: Records
    """By choice."""


TRAIL = _record(side=int, edge=float, before=float)
PENDING = _record(node=int, parent=int, trail=int, spent=float)
