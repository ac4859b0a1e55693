"""The arrays of the search by score. An axis's thresholds cut it into cells, numbered across all axes."""

from typing import NamedTuple

from .arrays import Bools, Floats, Ints, Records, _record

# An axis's cells are `first` to `last`. If it is tested by category, each category has one.
AXIS = _record(first=int, last=int, by_category=bool)

# One tree's dealings with one axis. Its thresholds part the axis into the segments `first` to `last`.
LINK = _record(axis=int, first=int, last=int, column=int)

# A tree's leaves and links start at `leaves` and `links`. Its spans are a table of leaves by links.
TREE = _record(leaves=int, links=int, spans=int, width=int)

# The segments of one link that lead to one leaf: those from `first` to `last` whose bit is set.
SPAN = _record(first=int, last=int, bits=int, takes_missing=bool)

# `fee` is what the totals of the box in hand have paid for each action.
PROGRESS = _record(depth=int, effort=int, stalls=int, started=bool, max_actions=int, fee=float)


class Grid(NamedTuple):
    """A model by cells. It depends on no row."""

    axes: Records
    tops: Floats
    """By cell: the greatest value in it."""
    trees: Records
    """With one more at the end, where the last tree stops."""
    links: Records
    segment_starts: Ints
    """By segment: its first cell."""
    segment_ends: Ints
    spans: Records
    scores: Floats
    """By leaf, as in the `Forest`."""


class Frames(NamedTuple):
    """The boxes that are still open, by depth, each with a bound on the score of the plans in it.

    Where a plan is accepted, a tree scores at most its `rest` plus the `shares` of the segments that the
    plan lies in.
    """

    boxes: Floats
    shares: Floats
    totals: Floats
    """By cell: the sum of the shares that cover it, or minus infinity if no plan ends there."""
    rests: Floats
    live_leaves: Ints
    """By tree: how many of its leaves, in `Work.leaves`, are within the box."""
    live_links: Ints
    """By tree: how many of its links, in `Work.links`, tell those apart. 0 once its shares are final."""


class Work(NamedTuple):
    progress: Records
    leaves: Ints
    links: Ints
    lows: Ints
    """By axis: its first cell in the box in hand."""
    highs: Ints
    peaks: Floats
    """By axis: its greatest total."""
    chosen: Ints
    """By axis: the cell of the box's own point."""
    gains: Floats
    """By axis: what a further action adds to its peak."""
    first_free: Ints
    """By axis: the first cell that needs no further action."""
    last_free: Ints
    others: Floats
    """By segment: the greatest total in it, less its own share."""
    best: Floats
    """By segment: the most that its tree and that tree's other links can add to it."""
    values: Floats
    """By leaf."""
    blame: Floats
    """By cell: how much of the bound's excess a split at its top would bear on."""
    narrowed: Floats
    """The box in hand, on its way to a point."""
    saved: Floats
    divisors: Bools
    """By variable and step: whether the variable's equation has no value if that step divides by 0."""
