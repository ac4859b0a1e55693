"""Each action of a plan in words, with its range if there is one."""

from typing import Any

from mace_causal.results.findings import Findings, Ranges, shown_ranges
from mace_causal.spec.actions import Action, Add
from mace_causal.spec.feature import is_number
from mace_causal.spec.numbers import show


def steps(result: Findings) -> list[str]:
    """What the person does."""
    ranges, said = shown_ranges(result) or Ranges(), list(result.joint_actions)
    for name, action in result.actions.items():
        old = result.factual.get(name)
        if isinstance(action, Add):
            said.append(_adding(name, old, action.amount, ranges))
        else:
            said.append(_setting(name, old, action.value, ranges))
    return said


def range_in_words(name: str, old: Any, action: Action, ranges: Ranges) -> str:
    """A range on its own, such as "806 or more" or "806 to 1,240". For `Add`, these are signed amounts."""
    low, high = ranges[name]
    if low == high:
        return show(low)
    if name not in ranges.open_ended or name in ranges.in_levels:
        return f"{show(low)} to {show(high)}"
    rises = action.amount > 0 if isinstance(action, Add) else action.value > old
    return f"{show(low)} or more" if rises else f"{show(high)} or less"


def _setting(name: str, old: Any, value: Any, ranges: Ranges) -> str:
    if value == old:
        start = f"hold {name} at"
    else:
        verb = ("raise" if value > old else "lower") if is_number(old) else "change"
        start = f"{verb} {name} from {show(old)} to"
    if name not in ranges:
        return f"{start} {show(value)}"
    if name in ranges.in_levels:
        return f"{start} {_levels(value, *ranges[name])}"
    direction = (value > old) - (value < old)
    target, aside = _quantity(value, *ranges[name], direction, name in ranges.open_ended, ranges.are_widest)
    return f"{start} {target}{aside}"


def _adding(name: str, old: Any, amount: Any, ranges: Ranges) -> str:
    size, aside = show(abs(amount)), ""
    if name in ranges:
        low, high = ranges[name]
        least, most = (low, high) if amount > 0 else (-high, -low)
        if least < 0:
            aside = f" (any change from {show(low)} to {show(high)} is accepted)"
        else:
            size, aside = _quantity(
                abs(amount), abs(least), most, 1, name in ranges.open_ended, ranges.are_widest
            )
    size += "" if is_number(old) else " level(s)"
    return f"add {size} to {name}{aside}" if amount > 0 else f"take {size} off {name}{aside}"


def _quantity(
    own: Any, low: Any, high: Any, direction: int, is_open: bool, is_widest: bool
) -> tuple[str, str]:
    """The words that stand for the plan's own number, and any to put at the end of the step.

    A range stands in for that number only if it starts there, so that the number can always be read off.
    """
    if low == high:
        # If time ran out, there may be room that was never looked for.
        return f"exactly {show(own)}" if is_widest else show(own), ""
    if is_open and direction > 0:
        target, anything = f"at least {show(low)}", f"{show(low)} or more"
    elif is_open and direction < 0:
        target, anything = f"at most {show(high)}", f"{show(high)} or less"
    else:
        target = f"between {show(low)} and {show(high)}"
        anything = f"anything {target}"
    starts_there = direction != 0 and own == (low if direction > 0 else high)
    return (target, "") if starts_there else (show(own), f" ({anything} is accepted)")


def _levels(own: Any, low: Any, high: Any) -> str:
    if low == high:
        return show(own)
    if own == low:
        return f"{show(own)} or any level up to {show(high)}"
    if own == high:
        return f"{show(own)} or any level down to {show(low)}"
    return f"{show(own)} (any level from {show(low)} to {show(high)} is accepted)"
