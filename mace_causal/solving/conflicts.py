"""Why a row has no recourse, and the least that would have to give."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import Any

from mace_causal import engines
from mace_causal.results.conflict import Conflict
from mace_causal.runtime.deadline import LOCK, Deadline, OutOfTime
from mace_causal.semantics.rounding import decimal_grid
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.options import Options
from mace_causal.solving.restrictions import Restriction, keeping, restrictions, shown_bound
from mace_causal.solving.scenarios import pose_row, slips_of
from mace_causal.solving.search import Bracket
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import exact, show
from mace_causal.spec.variable import State
from mace_causal.spec.world import World

_MOST_DOUBLINGS = 20
_MOST_MOVES = 50
_ROOM_FOR_NETWORKS = Fraction(1000)
"""A network's rounding error grows with its inputs, so their lifted bounds move out only this many ranges."""


@dataclass(frozen=True)
class Loosening:
    """Moving this bound from `old` to `new` allows a plan."""

    feature: str
    side: str
    old: Any
    new: Any

    def __str__(self) -> str:
        verb = "Raise" if self.side == "upper" else "Lower"
        return f"{verb} the {self.side} bound of {self.feature} from {show(self.old)} to {show(self.new)}."


def find_conflict(compiled: CompiledProblem, row: State, options: Options) -> Conflict:
    """Lift as many restrictions as leave the row without recourse: by halves, then one by one."""
    what_if, deadline = _WhatIf(compiled, row, options, compiled.world), Deadline.after(options.seconds)
    kept, is_minimal = restrictions(compiled.world), True
    pending = [kept]
    with LOCK:
        while pending:
            trial = pending.pop()
            rest = [restriction for restriction in kept if restriction not in trial]
            bracket = what_if.any_plan(partial(keeping, kept=rest, room=what_if.room, row=row), deadline)
            if bracket.lower_bound == math.inf:
                kept = rest
            elif len(trial) > 1:
                pending += [trial[len(trial) // 2 :], trial[: len(trial) // 2]]
            elif bracket.best is None and trial:
                is_minimal = False
    return Conflict((restriction.words for restriction in reversed(kept)), is_minimal)


def find_loosening(compiled: CompiledProblem, row: State, options: Options) -> Loosening | None:
    """Of all single bounds, the one that needs to move by the least share of its range."""
    what_if, deadline = _WhatIf(compiled, row, options, compiled.world), Deadline.after(options.seconds)
    everything = restrictions(compiled.world)
    with LOCK:
        found = [what_if.loosen(r, everything, deadline) for r in everything if r.key in ("lower", "upper")]
    return min(filter(None, found), key=lambda pair: pair[0], default=(None, None))[1]


@dataclass(frozen=True)
class _WhatIf:
    """One row, put to Z3 under other restrictions."""

    compiled: CompiledProblem
    state: State
    options: Options
    stops: World
    """Its limits stop each overshoot. If they were lifted with the rest, lifting one could break a plan."""

    def loosen(
        self, bound: Restriction, everything: Sequence[Restriction], deadline: Deadline
    ) -> tuple[Fraction, Loosening] | None:
        variable, side = self.compiled.world.variables[bound.subject], int(bound.key == "upper")
        assert variable.bounds is not None
        others = [restriction for restriction in everything if restriction != bound]
        bounds, outward = variable.bounds, 1 if side else -1
        span = (bounds[1] - bounds[0]) or Fraction(1)
        grid = decimal_grid(exact(self.options.epsilon) * span) if variable.kind == "real" else Fraction(1)

        stops = self.stops

        def needs(change: Callable[[World], World], rescaled: bool = True) -> int | None:
            """How far out, in grid points, the value of some plan lies; None if there is no plan."""
            bracket = replace(self, stops=stops).any_plan(change, deadline, rescaled)
            # A bound that ties with the model's boundary may stay undecided. The next one out will do.
            is_tied = rescaled and deadline.remaining > 0
            if bracket.best is None and bracket.lower_bound < math.inf and not is_tied:
                raise RecourseError(
                    f"Could not tell in time whether '{bound.words}' is the obstacle. Raise time_limit."
                )
            value = bracket.best.new[variable.name] if bracket.best else None
            return None if value is None else math.ceil(value * outward / grid)

        def moved_to(point: int) -> Callable[[World], World]:
            end = point * outward * grid
            moved = replace(variable, bounds=(bounds[0], end) if side else (end, bounds[1]))
            return lambda world: replace(world, variables={**world.variables, variable.name: moved})

        def least_beyond(too_little: int) -> int | None:
            enough = needs(lambda world: keeping(world, others, self.room, self.state), rescaled=False)
            if enough is None:
                return None
            enough = max(enough, too_little + 1)
            # A radius is a share of the range, so it grows as the bound moves out.
            if self.options.radius:
                for _ in range(_MOST_DOUBLINGS):
                    if needs(moved_to(enough)) is not None:
                        break
                    enough += enough - too_little
                else:
                    return None
            while enough - too_little > 1:
                middle = (enough + too_little) // 2
                too_little, enough = (
                    (middle, enough) if needs(moved_to(middle)) is None else (too_little, middle)
                )
            return enough

        enough = math.floor(bounds[side] * outward / grid)
        for _ in range(_MOST_MOVES):
            if (least := least_beyond(enough)) is None:
                return None
            # An overshoot runs on to the moved bound. If that breaks every plan, the bound must move on.
            enough, stops = least, moved_to(least)(self.stops)
            if (
                not (self.options.robust and self.options.robust.overshoot)
                or needs(moved_to(least)) is not None
            ):
                break
        else:
            raise RecourseError(
                f"Could not tell whether '{bound.words}' is the obstacle: an overshoot follows it outward."
            )
        new = enough * outward * grid
        shown = (shown_bound(variable, end) for end in (bounds[side], new))
        return abs(new - bounds[side]) / span, Loosening(variable.name, bound.key, *shown)

    @property
    def room(self) -> Fraction | float:
        conditions = (*self.compiled.acceptance, *self.compiled.challengers)
        has_neurons = any(form.neurons for condition in conditions for form in condition.forms)
        return _ROOM_FOR_NETWORKS if has_neurons else math.inf

    def any_plan(
        self, change: Callable[[World], World], deadline: Deadline, rescaled: bool = False
    ) -> Bracket:
        """A plan at any cost, a proof that there is none, or neither."""
        compiled, options = self.compiled, self.options
        slips = slips_of(change(compiled.world) if rescaled else compiled.world, options.robust)
        slips = {name: replace(slip, stopped_by=self.stops.variables[name]) for name, slip in slips.items()}
        try:
            deadline.check()
            world, *rivals = map(change, (compiled.world, *compiled.rivals))
            plausibility = compiled.plausibility if world.plausibility_inputs else ()
            changed = replace(compiled, world=world, rivals=tuple(rivals), plausibility=plausibility)
            query = pose_row(changed, self.state, options.method, exact(options.epsilon), slips)
            answer = engines.any_plan(query, options.engine, deadline)
            return Bracket(answer.lower_bound, answer.found)
        except (OutOfTime, RecourseError):
            # Freeing a variable can call for an equation or a value that this row does not have.
            return Bracket()
