"""One plan in a letter: what to do, how much further one may go, and what follows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from mace_causal.results.background import Background
from mace_causal.results.findings import THE_MODEL, Findings, Ranges
from mace_causal.results.letters.conditions import Condition
from mace_causal.results.letters.vocabulary import Vocabulary, listed, sentence
from mace_causal.spec.actions import Add
from mace_causal.spec.feature import as_label, is_number
from mace_causal.spec.numbers import exact
from mace_causal.spec.rows import plain

_SHARE_OF_ROOM = Fraction(1, 50)
"""The most of a range that is given up to make its end a round number."""


@dataclass(frozen=True)
class Step:
    kind: str
    """raise, lower, change, hold, add, subtract or joint."""
    name: str
    label: str
    text: str
    leeway: str = ""
    """A sentence on what else works, if anything is known to."""
    now: str = ""
    target: str = ""
    """The value to reach; for add and subtract, the amount."""
    low: str = ""
    high: str = ""
    """The ends of all that works, in the terms of `target`."""


@dataclass(frozen=True)
class Change:
    name: str
    label: str
    text: str
    now: str
    after: str


@dataclass(frozen=True)
class LetterPlan:
    steps: tuple[Step, ...]
    follows: tuple[Change, ...]


def letter_plan(result: Findings, background: Background, words: Vocabulary) -> LetterPlan:
    writer = _Writer(result, background, words, result.ranges or Ranges())
    joints = (Step("joint", name, name, sentence(f"Take this step: {name}")) for name in result.joint_actions)
    return LetterPlan((*joints, *map(writer.step, background.actions)), tuple(writer.follows()))


def _anything(low: str, high: str) -> str:
    return "" if low == high else f"Anything from {low} to {high} is fine."


@dataclass(frozen=True)
class _Writer:
    result: Findings
    background: Background
    words: Vocabulary
    ranges: Ranges

    def step(self, name: str) -> Step:
        action, old = self.background.actions[name], self.result.factual[name]
        if isinstance(action, Add):
            return self._adding(name, action.amount)
        if plain(action.value) == plain(old):
            return self._holding(name, old)
        if self.words.variables[name].has_categories or name in self.ranges.in_levels:
            return self._switching(name, old, action.value)
        return self._moving(name, old, action.value)

    def follows(self) -> Iterator[Change]:
        """The true outcome is left out: it is the lender's own estimate, and no part of the application."""
        outcome = self.result.outcome.name if self.result.outcome else None
        for name, new in self.background.counterfactual.items():
            old, action = self.result.factual.get(name), self.background.actions.get(name, Add(0))
            if name not in self.words.variables or name == outcome or not isinstance(action, Add):
                continue
            if old is None or new is None or plain(old) == plain(new):
                continue
            marks, label = self._thresholds(name), self.words.label(name)
            # Each stays on its own side of the midpoint, so that the two never read alike.
            marks += [(exact(old) + exact(new)) / 2] if is_number(old) and is_number(new) else []
            now, after = (self.words.rounded(name, value, marks, hedge="") for value in (old, new))
            yield Change(name, label, f"{label}: from {now} to {after}.", now, after)

    def _moving(self, name: str, old: Any, value: Any) -> Step:
        words, variable, rises = self.words, self.words.variables[name], value > old
        now, target = words.rounded(name, old, [value, *self._thresholds(name)]), words.value(name, value)
        kind = "raise" if rises else "lower"
        if rises and words.is_age(name):
            what = f"wait until it has gone from {now} to {target}"
        elif old == variable.default == 0:
            what = f"aim for {target}"
        else:
            what = f"{kind} from {now} to {target}"
        end = self._end(name, value, self.ranges[name][rises], old) if name in self.ranges else None
        far = target if end is None else words.value(name, end)
        low, high = (target, far) if rises else (far, target)
        return self._step(kind, name, what, _anything(low, high), now, target, low, high)

    def _adding(self, name: str, amount: Any) -> Step:
        words, rises = self.words, amount > 0
        size = most = words.change(name, amount)
        what, leeway = f"{'raise' if rises else 'lower'} by {size}", ""
        if self._is_moved_by_others(name, amount):
            what += ", on top of the effect of the other steps"
        end = self._end(name, amount, self.ranges[name][rises], 0) if name in self.ranges else None
        if end is not None and (proviso := self._proviso(name, rises)) is not None:
            most = words.change(name, end)
            leeway = f"A larger change is fine too, up to {most}{proviso}."
        now = words.rounded(name, self.result.factual[name], self._thresholds(name))
        return self._step("add" if rises else "subtract", name, what, leeway, now, size, size, most)

    def _holding(self, name: str, old: Any) -> Step:
        words, (lowest, highest) = self.words, self.ranges.get(name, (old, old))
        if not (words.variables[name].has_categories or name in self.ranges.in_levels):
            ends = (self._end(name, old, end, old) for end in (lowest, highest))
            lowest, highest = (old if end is None else end for end in ends)
        # The present value is the target here, and rounded it could lie outside the range.
        now, low, high = (words.value(name, value) for value in (old, lowest, highest))
        what = f"keep at {now}, whatever else changes"
        return self._step("hold", name, what, _anything(low, high), now, now, low, high)

    def _switching(self, name: str, old: Any, value: Any) -> Step:
        words, levels = self.words, self.words.variables[name].categories
        now, target = words.value(name, old), words.value(name, value)
        low = high = target
        leeway = ""
        if name in self.ranges and levels:
            start, at, first, last = (levels.index(as_label(v)) for v in (old, value, *self.ranges[name]))
            further = levels[at + 1 : last + 1] if at > start else levels[first:at][::-1]
            if others := [words.value(name, level) for level in further]:
                leeway = f"{listed(others, 'or')} is fine too."
                low, high = (target, others[-1]) if at > start else (others[-1], target)
        elif name in self.ranges:
            low, high = (words.value(name, end) for end in self.ranges[name])
            leeway = _anything(low, high)
        return self._step("change", name, f"change from {now} to {target}", leeway, now, target, low, high)

    def _step(self, kind: str, name: str, what: str, *details: str) -> Step:
        """`what` has no pronoun for the label, which may be singular or plural."""
        label = self.words.label(name)
        return Step(kind, name, label, f"{label}: {what}.", *details)

    def _end(self, name: str, own: Any, end: Any, origin: Any) -> Fraction | None:
        """A round number between the action's own and the end of its range, near the end. It is no code."""
        variable, own, end = self.words.variables[name], exact(own), exact(end)
        if own == end:
            return None
        grid = Fraction(10) ** math.floor(math.log10(_SHARE_OF_ROOM * abs(end - own)))
        if variable.kind != "real":
            # Without the problem, whole numbers may be an ordinal's levels, with nothing in between.
            grid = max(grid, Fraction(1)) if self.words.world else Fraction(1)
        if (step := variable.step) and not exact(origin) % step:
            grid = step if grid % step else grid
        inward = grid if end < own else -grid
        near = (math.ceil(end / grid) if end < own else math.floor(end / grid)) * grid
        while near + self._offset(name) in variable.codes:
            near += inward
        return near if (near - own) * (end - own) > 0 and exact(float(near)) == near else None

    def _offset(self, name: str) -> Fraction:
        """What turns an action's number into the value that its feature ends on."""
        action, new = self.background.actions[name], self.background.counterfactual[name]
        return (
            exact(new) - exact(action.amount) if isinstance(action, Add) and is_number(new) else Fraction(0)
        )

    def _proviso(self, name: str, rises: bool) -> str | None:
        """A soft action's range holds as far as its feature's bound, to which parents too can push it.

        None if that bound is not known.
        """
        world, variable = self.words.world, self.words.variables[name]
        has_company = len(self.result.actions) + len(self.result.joint_actions) > 1
        robust = self.result.robust
        if not (has_company or (robust and (robust.radius or robust.drift or robust.scms))):
            return ""
        if world is None:
            return None
        if not (world.parents[name] or (robust and robust.scms)) or variable.bounds is None:
            return ""
        return (
            f", as long as it ends no {'higher' if rises else 'lower'} than {self.words.bound(name, rises)}"
        )

    def _is_moved_by_others(self, name: str, amount: Any) -> bool:
        old, new = self.result.factual[name], self.background.counterfactual[name]
        if levels := self.words.variables[name].categories:
            old, new = levels.index(as_label(old)), levels.index(as_label(new))
        return is_number(old) and not math.isclose(new, old + amount)

    def _thresholds(self, name: str) -> list[Fraction]:
        """The numbers that policy compares a feature with. Rounding must not carry a value across one."""
        world = self.words.world
        texts = [policy.text for policy in world.policy] if world else self.result.rejected_by
        conditions = [Condition.of(text) for text in texts if text != THE_MODEL]
        return [number for condition in conditions if name in condition.names for number in condition.numbers]
