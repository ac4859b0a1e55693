"""The least that one bound would have to move for a row to have recourse."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple

from mace_causal.runtime.deadline import OutOfTime
from mace_causal.semantics.rounding import decimal_grid
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.noise.noisy_row import NoisyRow
from mace_causal.solving.noise.search import search_under_noise
from mace_causal.solving.options import Options
from mace_causal.solving.restrictions import Restriction, cannot_matter, restrictions, shown_bound
from mace_causal.solving.what_if import WhatIf
from mace_causal.spec.confidence import Confidence
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import exact, show
from mace_causal.spec.variable import State
from mace_causal.spec.world import World

_MOST_DOUBLINGS = 20
_MOST_MOVES = 50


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


class _Move(NamedTuple):
    share: Fraction
    """Of the bound's range."""
    loosening: Loosening
    world: World


def find_loosening(compiled: CompiledProblem, row: State, options: Options) -> Loosening | None:
    """Of all single bounds, the one that needs to move by the least share of its range."""
    what_if, everything = WhatIf.of(compiled, row, options), restrictions(compiled.world)
    bounds = [r for r in everything if r.key in ("lower", "upper")]
    found = [_loosened(what_if, r, everything) for r in bounds if not cannot_matter(r, compiled.world, row)]
    if (least := min(filter(None, found), key=lambda move: move.share, default=None)) is None:
        return None
    if options.confidence and not _has_a_likely_plan(what_if, least.world, options.confidence):
        raise RecourseError(
            f"Could not tell how far the {least.loosening.side} bound of {least.loosening.feature} must "
            "move, since an uncertain value may cross a bound. Move it, and solve again."
        )
    return least.loosening


def _has_a_likely_plan(what_if: WhatIf, world: World, confidence: Confidence) -> bool:
    """A closed form gives the bounds of uncertain values room, so its plan may not work within them."""
    options = what_if.options
    noisy = NoisyRow(replace(what_if.compiled, world=world), what_if.row, options.method, confidence)
    with what_if.time.turn() as deadline, suppress(OutOfTime):
        return search_under_noise(noisy, exact(options.epsilon), options.engine, deadline).chance is not None
    return False


def _loosened(what_if: WhatIf, bound: Restriction, everything: Sequence[Restriction]) -> _Move | None:
    options = what_if.options
    variable, side = what_if.compiled.world.variables[bound.subject], int(bound.key == "upper")
    assert variable.bounds is not None
    others = [restriction for restriction in everything if restriction != bound]
    bounds, outward = variable.bounds, 1 if side else -1
    span = (bounds[1] - bounds[0]) or Fraction(1)
    grid = decimal_grid(exact(options.epsilon) * span) if variable.kind == "real" else Fraction(1)

    stops = what_if.stops

    def needs(change: Callable[[World], World], rescaled: bool = True) -> int | None:
        """How far out, in grid points, the value of some plan lies; None if there is no plan."""
        answer = replace(what_if, stops=stops).any_plan(change, rescaled=rescaled)
        # A bound that ties with the model's boundary may stay undecided. The next one out will do.
        is_tied = rescaled and what_if.time.remaining > 0
        if not answer.is_decisive and not is_tied:
            raise RecourseError(
                f"Could not tell in time whether '{bound.words}' is the obstacle. Raise time_limit."
            )
        value = answer.found.new[variable.name] if answer.found else None
        return None if value is None else math.ceil(value * outward / grid)

    def moved_to(point: int) -> Callable[[World], World]:
        end = point * outward * grid
        moved = replace(variable, bounds=(bounds[0], end) if side else (end, bounds[1]))
        return lambda world: replace(world, variables={**world.variables, variable.name: moved})

    def least_beyond(too_little: int) -> int | None:
        enough = needs(what_if.keeping(others), rescaled=False)
        if enough is None:
            return None
        enough = max(enough, too_little + 1)
        # A radius is a share of the range, so it grows as the bound moves out.
        if options.radius:
            for _ in range(_MOST_DOUBLINGS):
                if needs(moved_to(enough)) is not None:
                    break
                enough += enough - too_little
            else:
                return None
        while enough - too_little > 1:
            middle = (enough + too_little) // 2
            too_little, enough = (middle, enough) if needs(moved_to(middle)) is None else (too_little, middle)
        return enough

    enough = math.floor(bounds[side] * outward / grid)
    for _ in range(_MOST_MOVES):
        if (least := least_beyond(enough)) is None:
            return None
        # An overshoot runs on to the moved bound. If that breaks every plan, the bound must move on.
        enough, stops = least, moved_to(least)(what_if.stops)
        if not (options.robust and options.robust.overshoot) or needs(moved_to(least)) is not None:
            break
    else:
        raise RecourseError(
            f"Could not tell whether '{bound.words}' is the obstacle: an overshoot follows it outward."
        )
    new = enough * outward * grid
    shown = (shown_bound(variable, end) for end in (bounds[side], new))
    loosening = Loosening(variable.name, bound.key, *shown)
    return _Move(abs(new - bounds[side]) / span, loosening, moved_to(enough)(what_if.compiled.world))
