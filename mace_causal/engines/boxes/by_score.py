"""Whether a query has a plan at any cost, by a search that heeds the score alone."""

import math

import numpy as np

from mace_causal.engines.boxes.forest import forest_of
from mace_causal.engines.boxes.grid import grid_of
from mace_causal.engines.boxes.kernel import arrays, cell_arrays
from mace_causal.engines.boxes.kernel.arrays import Program
from mace_causal.engines.boxes.kernel.cell_arrays import Frames, Grid, Work
from mace_causal.engines.boxes.launch import seek
from mace_causal.engines.boxes.lowering import TapedLayout
from mace_causal.engines.boxes.workspace import SLICE, new_scratch
from mace_causal.engines.protocol import Answer, TooHard
from mace_causal.predictors.forms import Decision, Trees
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query
from mace_causal.semantics.rounding import written_down
from mace_causal.spec.numbers import Bools

_FIRST_DEPTH = 16
_MOST_UNDECIDED = 20
_READS_EVERY_ARGUMENT = (arrays.SUM, arrays.TIMES, arrays.INVERSE, arrays.FLOOR)


def search_by_score(query: Query, decision: Decision, deadline: Deadline, effort: float) -> Answer:
    """A plan, a proof that there is none, or neither, if floats leave some box open.

    It searches the first scenario alone, so its candidates may fail in another. May raise `TooHard`.
    """
    assert isinstance(decision.form, Trees)
    layout, forest, grid = TapedLayout(query, decision.form, deadline), forest_of(decision), grid_of(decision)
    program = layout.program
    scratch = new_scratch(program, layout.sides, decision.form, forest)
    frames, work = _frames(program, grid), _work(program, grid)
    progress, undecided = work.progress[0], 0
    most = query.world.max_actions
    progress["max_actions"] = program.owners if most is None else most
    while undecided < (_MOST_UNDECIDED if query.adversary is None else 1):
        deadline.check()
        if progress["effort"] >= effort:
            raise TooHard
        until = int(min(progress["effort"] + SLICE, effort))
        stop = seek(program, forest, grid, frames, scratch, work, until)
        if stop == arrays.FINISHED:
            return Answer() if undecided else Answer(lower_bound=math.inf)
        if stop == arrays.STACK_FULL:
            frames = Frames._make(np.concatenate([table, table]) for table in frames)
        elif stop != arrays.PAUSED:
            plan = written_down(layout.plan(scratch.point)) if stop == arrays.CANDIDATE else None
            if plan is not None and (found := query.replayed(plan, deadline)):
                return Answer(found)
            progress["depth"] -= 1
            undecided += 1
    return Answer()


def _frames(program: Program, grid: Grid) -> Frames:
    trees = len(grid.trees) - 1
    frames = Frames(
        boxes=np.empty((_FIRST_DEPTH, len(program.root))),
        shares=np.empty((_FIRST_DEPTH, len(grid.segment_ends))),
        totals=np.empty((_FIRST_DEPTH, len(grid.tops))),
        rests=np.empty((_FIRST_DEPTH, trees)),
        live_leaves=np.empty((_FIRST_DEPTH, trees), np.int64),
        live_links=np.empty((_FIRST_DEPTH, trees), np.int64),
    )
    frames.boxes[0], frames.shares[0], frames.totals[0] = program.root, 0.0, 0.0
    return frames


def _work(program: Program, grid: Grid) -> Work:
    axes, segments = len(grid.axes), len(grid.segment_ends)
    return Work(
        progress=np.zeros(1, cell_arrays.PROGRESS),
        leaves=np.arange(len(grid.scores)),
        links=np.arange(len(grid.links)),
        lows=np.zeros(axes, np.int64),
        highs=np.zeros(axes, np.int64),
        peaks=np.zeros(axes),
        chosen=np.zeros(axes, np.int64),
        gains=np.zeros(axes),
        first_free=np.zeros(axes, np.int64),
        last_free=np.zeros(axes, np.int64),
        others=np.empty(segments),
        best=np.empty(segments),
        values=np.empty(len(grid.scores)),
        blame=np.empty(len(grid.tops)),
        narrowed=np.empty(len(program.root)),
        saved=np.empty(len(program.root)),
        divisors=_divisors(program),
    )


def _divisors(program: Program) -> Bools:
    """By variable and step: whether the equation has no value if that step's divisor is a float 0."""
    variables, steps = program.variables, program.steps.tolist()
    divisors = np.zeros((len(variables), len(steps)), bool)
    # A whole number, or one that only an action can set, is exactly 0 if it rounds to 0.
    is_exact = program.whole.copy()
    is_exact[variables["value"][~variables["driven"]]] = True
    for owner in np.flatnonzero(variables["driven"]):
        pending = [variables["natural"][owner]]
        while pending:
            if (index := program.defined_by[pending.pop()]) >= 0 and steps[index][0] in _READS_EVERY_ARGUMENT:
                code, _, first, last, *_ = steps[index]
                divisors[owner, index] = code == arrays.INVERSE and is_exact[program.args[first]]
                pending += program.args[first:last].tolist()
    return divisors
