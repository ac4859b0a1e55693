"""A program that was laid out for one row, with the numbers of another written over it.

Laying out takes longer than an easy search. Under linear equations with no rules, two rows with the same
levers have programs that differ only in their old values, their limits and one constant for each variable.
"""

from collections.abc import Hashable
from fractions import Fraction
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from mace_causal.engines.boxes.kernel import arrays
from mace_causal.engines.boxes.kernel.arrays import Records
from mace_causal.engines.boxes.kernel.box import high_side, low_side
from mace_causal.engines.boxes.lowering import Layout, TapedLayout, closed_positions
from mace_causal.engines.boxes.tape import LARGEST_DENOMINATOR
from mace_causal.predictors.forms import Trees
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.cost import Objective
from mace_causal.semantics.query import Query
from mace_causal.spec.numbers import Ints, to_float

_ZERO = Fraction(0)
_MOST_SHAPES = 256
_STENCILS: WeakKeyDictionary[Objective, dict[Hashable, "Stencil"]] = WeakKeyDictionary()


def layout_of(query: Query, trees: Trees, deadline: Deadline) -> Layout:
    """The very program that `TapedLayout` gives, whichever rows have come before."""
    if (shape := _shape(query, trees)) is None:
        return TapedLayout(query, trees, deadline)
    stencils = _STENCILS.setdefault(query.objective, {})
    if stencil := stencils.get(shape):
        return stencil.filled_in(query)
    layout = TapedLayout(query, trees, deadline)
    if (sums := _sums_in(layout)) is not None:
        if len(stencils) >= _MOST_SHAPES:
            stencils.clear()
        stencils[shape] = Stencil(layout, sums)
    return layout


def _shape(query: Query, trees: Trees) -> Hashable | None:
    """All that decides a program's steps and prices, beside the objective. None if a row's values could."""
    scenario = query.scenarios[0]
    statement = query.statement(scenario)
    has_rules = statement.constraints or query.constraints or any(c.predicates for c in scenario.acceptance)
    if has_rules or query.joint_actions or not trees.is_axis_aligned or query.epsilon is not query.asked:
        return None
    shape: list[Hashable] = [id(query.world), trees, query.epsilon.as_integer_ratio()]
    for name, assignment in statement.assignments.items():
        if assignment.linear is None:
            return None
        lever = query.levers.get(name)
        kind_of_sum = _kind_of(assignment.linear.constant) if assignment.follows_parents else None
        shape.append((name, kind_of_sum, lever and (lever.can_hold, closed_positions(lever))))
    return *shape, *(name for name, value in query.old.items() if value is None)


def _kind_of(constant: Fraction) -> Hashable:
    """What a tape heeds of a sum's constant: a short denominator, and whether it may be 0 or -1/2."""
    top, bottom = constant.as_integer_ratio()
    return min(bottom, 2 * LARGEST_DENOMINATOR + 1), top == 0, top == -1


class _Sum(NamedTuple):
    """The step that adds up a variable's equation."""

    step: int
    is_rounded: bool
    """Then a half is added, and the next step takes the floor."""


def _sums_in(layout: TapedLayout) -> dict[str, _Sum] | None:
    """For each variable that follows its parents. None if the tape had no need of a step for one."""
    program, sums = layout.program, {}
    for name, assignment in layout.statement.assignments.items():
        if assignment.follows_parents:
            step = program.defined_by[layout.rows[name]["natural"]]
            if is_rounded := step >= 0 and program.steps[step]["code"] == arrays.FLOOR:
                step = program.defined_by[program.args[program.steps[step]["first"]]]
            if step < 0 or program.steps[step]["code"] != arrays.SUM:
                return None
            sums[name] = _Sum(int(step), bool(is_rounded))
    return sums


def _sides_of(registers: list[int]) -> Ints:
    return np.array([side(register) for register in registers for side in (low_side, high_side)], int)


def _copy_of(records: Records) -> Records:
    """NumPy's own copy goes field by field, which takes several times as long."""
    return np.frombuffer(bytearray(records.tobytes()), records.dtype)


class Stencil:
    def __init__(self, layout: TapedLayout, sums: dict[str, _Sum]) -> None:
        query, rows = layout.query, layout.rows
        self._world = query.world
        """Kept so that no other world can get its `id`."""
        self._trees, self._sides, self._program, self._sums = layout.trees, layout.sides, layout.program, sums
        self._rows = {name: {key: row[key] for key in row if key != "old"} for name, row in rows.items()}
        self._names = list(map(str, rows))
        self._still = [at for at, name in enumerate(rows) if name not in sums]
        """The variables whose natural value is their old one."""
        self._naturals = layout.program.variables["natural"][self._still]
        self._natural_sides = _sides_of(self._naturals.tolist())
        self._moving, self._levers = list(layout.statement.assignments), list(query.levers)
        limited = [
            *(rows[name]["value"] for name in self._moving),
            *(rows[name]["change"] for name in self._levers),
        ]
        self._limited_sides = _sides_of(limited)

    def filled_in(self, query: Query) -> Layout:
        model, assignments = self._program, query.statement(query.scenarios[0]).assignments
        steps, variables, whole = _copy_of(model.steps), _copy_of(model.variables), model.whole.copy()
        blank, root, old = model.blank.copy(), model.root.copy(), query.old
        olds = [old[name] or _ZERO for name in self._names]
        variables["old"] = floats = list(map(to_float, olds))

        edges = [edge for at in self._still for edge in (floats[at], -floats[at])]
        blank[self._natural_sides] = root[self._natural_sides] = edges
        whole[self._naturals] = [olds[at].denominator == 1 for at in self._still]
        for name, (step, is_rounded) in self._sums.items():
            linear = assignments[name].linear
            assert linear is not None
            top, bottom = linear.constant.as_integer_ratio()
            steps["constant"][step] = (2 * top + bottom * is_rounded) / (2 * bottom)

        limits = [(assignments[name].low, assignments[name].high) for name in self._moving]
        limits += [(query.levers[name].low, query.levers[name].high) for name in self._levers]
        edges = [edge for low, high in limits for edge in (to_float(low), -to_float(high))]
        root[self._limited_sides] = np.maximum(blank[self._limited_sides], edges)

        program = model._replace(steps=steps, variables=variables, whole=whole, blank=blank, root=root)
        return Layout(query, self._trees, self._rows, {}, self._sides, program)
