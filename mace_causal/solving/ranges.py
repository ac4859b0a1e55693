"""How far each action of a plan may stray, with every combination still proved to work."""

import math
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import TypeAlias

from mace_causal.engines.protocol import Undecided
from mace_causal.results.findings import PendingRanges, Ranges
from mace_causal.results.result import Result
from mace_causal.runtime.deadline import LOCK, Deadline, OutOfTime
from mace_causal.semantics.counterfactual import Impossible, simulate
from mace_causal.semantics.replay import replay
from mace_causal.semantics.request import Scenario, Slip
from mace_causal.solving.action_range import HIGH, LOW, ActionRange, Ends
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.given_plans import GivenPlan
from mace_causal.solving.options import Options
from mace_causal.solving.scenarios import slips_of
from mace_causal.spec.actions import Plan, Set
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.rows import read_plan
from mace_causal.spec.variable import State

_Box: TypeAlias = dict[str, Ends]

_MOST_GUESSES = 3
"""After this many ends that could not be proved, each step of the bisection is a proof."""
_SHARED_OVERSHOOTS = (math.inf, Fraction(1), Fraction(1, 4), Fraction(1, 20))


def with_ranges(result: Result, compiled: CompiledProblem, options: Options) -> Result:
    """The result, able to work out its plan's ranges."""
    if result.status not in ("optimal", "feasible") or result.confidence:
        return result
    source = partial(_of_result, compiled, result, options)
    return replace(result, _ranges=PendingRanges(source, options.shows_ranges))


def _of_result(compiled: CompiledProblem, result: Result, options: Options) -> Ranges:
    compiled = compiled.for_row(result.factual, result.preferences)
    plan = read_plan(compiled.world, result.actions, result.joint_actions)
    return find_ranges(compiled, compiled.read(result.factual)[1], plan, options, is_proved=True)


def find_ranges(
    compiled: CompiledProblem, row: State, plan: Plan, options: Options, *, is_proved: bool = False
) -> Ranges:
    """Ranges that cover the overshoot, under the other cases of `options.robust`.

    `is_proved` says that the plan is known to work in those cases.
    """
    with LOCK:
        widening, are_widest = _Widening(compiled, row, plan, options), True
        try:
            widening.start(is_proved)
            is_proved = True
            widening.share_out()
            for is_far in (True, False):
                for name, action in widening.actions.items():
                    widening.widen(name, action.far_side if is_far else 1 - action.far_side)
        except OutOfTime:
            if not is_proved:
                raise RecourseError(
                    "Could not tell in time whether the plan works. Raise time_limit."
                ) from None
            are_widest = False
        open_ended = widening.open_ended()
    actions, box = widening.actions, widening.box
    in_levels = [name for name, action in actions.items() if action.is_in_levels]
    shown = {name: action.shown(box[name]) for name, action in actions.items()}
    return Ranges(shown, open_ended, are_widest, in_levels)


def failing_within(
    compiled: CompiledProblem, row: State, plan: Plan, ranges: Ranges, options: Options
) -> Scenario | None:
    """A way to fail within saved ranges, or None if there is none. May raise `OutOfTime` or `Undecided`."""
    with LOCK:
        widening = _Widening(compiled, row, plan, options)
        if ranges.keys() != widening.actions.keys():
            raise RecourseError("Its ranges are not those of its actions on numbers and ordinals.")
        widening.stops_at_bounds = True
        box = {name: action.read(ranges[name]) for name, action in widening.actions.items()}
        box = widening.run_on(box, ranges.open_ended)
        return widening.given.failing(widening.deadline, widening.slips(box))


class _Widening:
    """A box of ranges that is proved, and that only grows. An end that is stuck stays so as others move."""

    def __init__(self, compiled: CompiledProblem, row: State, plan: Plan, options: Options) -> None:
        self.deadline, self._slips = Deadline.after(options.seconds), slips_of(compiled.world, options.robust)
        self.given = GivenPlan(compiled, row, plan, self._slips, options)
        try:
            new = simulate(self.given.query.request.person, plan)
        except Impossible as problem:
            raise RecourseError(f"Only a plan that works has ranges. {problem}") from None
        self.actions = {
            name: ActionRange(variable, plan.actions[name], row[name] or Fraction(0), new[name])
            for name, variable in compiled.world.variables.items()
            if name in plan.actions and variable.kind != "categorical"
        }
        self.box = {n: a.with_overshoot(self._slip(n).overshoot) for n, a in self.actions.items()}
        self.stops_at_bounds = False
        self._pushed = {
            name
            for name, action in self.actions.items()
            if not isinstance(action.action, Set)
            and any(world.parents[name] for world in (compiled.world, *compiled.rivals))
        }

    def start(self, is_proved: bool) -> None:
        """Prove the box that the overshoot asks for."""
        given = self.given
        if is_proved and all(isinstance(action.action, Set) for action in self.actions.values()):
            return
        if not self._holds(self.box):
            # Parents can push a soft action's feature to its bound, and an overshoot stops there.
            self.stops_at_bounds = True
            is_proved = is_proved or self._holds(self.box)
        elif not is_proved:
            is_proved = replay(given.query.request, given.plan) is not None
        if not is_proved:
            raise RecourseError("Only a plan that works has ranges, and this one does not. score says why.")

    def share_out(self) -> None:
        """Let all actions go further alike, so that the first to be widened does not take all the room."""
        for overshoot in _SHARED_OVERSHOOTS if len(self.box) > 1 else ():
            shared = {}
            for name, action in self.actions.items():
                low, high = action.shortened(action.with_overshoot(overshoot))
                shared[name] = min(low, self.box[name][LOW]), max(high, self.box[name][HIGH])
            if shared == self.box or self._holds(shared):
                self.box = shared
                return

    def widen(self, name: str, side: int) -> None:
        """Find the end by quick looks, and then prove it. A proof that fails shows them where to look."""
        beyond = self.actions[name].limits[side]
        for _ in range(_MOST_GUESSES):
            box = self._bisected(name, side, beyond, self._seems_to_hold)
            if box == self.box or self._holds(box):
                self.box = box
                return
            beyond = box[name][side]
        self.box = self._bisected(name, side, beyond, self._holds)

    def open_ended(self) -> set[str]:
        """The actions that may go on until their feature meets its bound, wherever its parents put it."""
        names = {name for name, action in self.actions.items() if action.is_open_ended(self.box[name])}
        if names & self._pushed:
            self.stops_at_bounds = True
            with suppress(OutOfTime):
                if self._holds(self.run_on(self.box, names)):
                    return names
        return names - self._pushed

    def run_on(self, box: _Box, open_ended: Collection[str]) -> _Box:
        """Parents that stray can leave a soft action room beyond its range, which "at least" takes in."""
        return box | {n: self.actions[n].endless(box[n]) for n in self._pushed.intersection(open_ended)}

    def _bisected(self, name: str, side: int, beyond: Fraction, holds: Callable[[_Box], bool]) -> _Box:
        """The box with one end moved as far toward `beyond` as it holds."""
        action, box = self.actions[name], self.box

        def moved(end: Fraction) -> _Box:
            return {**box, name: (box[name][LOW], end) if side == HIGH else (end, box[name][HIGH])}

        end = box[name][side]
        if end == beyond:
            return box
        # A cheapest plan mostly has no room at its near end, which one look can show.
        nearest = action.next_to(box[name], side)
        if side != action.far_side and abs(nearest - end) < abs(beyond - end) and not holds(moved(nearest)):
            return box
        if holds(moved(beyond)):
            return moved(beyond)
        while (middle := action.between(box[name], side, beyond)) is not None:
            if holds(moved(middle)):
                box = moved(middle)
            else:
                beyond = middle
        return box

    def _holds(self, box: _Box) -> bool:
        self.deadline.check()
        try:
            return self.given.failing(self.deadline, self.slips(box)) is None
        except Undecided:
            return False

    def _seems_to_hold(self, box: _Box) -> bool:
        self.deadline.check()
        return self.given.suspect(self.deadline, self.slips(box)) is None

    def slips(self, box: _Box) -> dict[str, Slip]:
        return {
            name: Slip(
                self._slip(name).radius,
                changes=self.actions[name].changes(ends),
                stops_at_bounds=self.stops_at_bounds,
            )
            for name, ends in box.items()
        }

    def _slip(self, name: str) -> Slip:
        return self._slips.get(name, Slip())
