"""Why a person was turned down, what stands in the way of a plan, and what a letter assumes."""

import math
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

from mace_causal.results.background import Background
from mace_causal.results.findings import THE_MODEL, Findings
from mace_causal.results.letters.conditions import Condition
from mace_causal.results.letters.vocabulary import Vocabulary, listed
from mace_causal.spec.numbers import exact
from mace_causal.spec.world import World

_ROLES = {
    "immutable": "stays as it is",
    "mutable": "changes only as a result of other changes",
    "actionable": "can be changed",
}
_DIRECTIONS = {"increase": "can only go up", "decrease": "can only go down", "any": "can go up or down"}
_MOST_GAPS_NAMED = 4
_SIZES = {"step": "in steps of", "min_change": "by no less than", "max_change": "by no more than"}


def reasons(rejected_by: tuple[str, ...], words: Vocabulary) -> Iterator[str]:
    """A condition of policy is the lender's own reason, so it is given whichever features it reads."""
    for text in rejected_by:
        if text == THE_MODEL:
            continue
        condition = Condition.of(text)
        names = [name for name in condition.names if name in words.variables]
        values = {name: words.rounded(name, words.row[name], condition.numbers) for name in names}
        said = f"{_opening(condition.in_words(words, must=True))}."
        if len(names) == 1 and said.startswith(f"{words.label(names[0])} must "):
            said += f" In your application it is {values[names[0]]}."
        elif names:
            said += f" In your application, {listed([f'{words.label(n)} is {values[n]}' for n in names])}."
        yield said
    if THE_MODEL in rejected_by:
        yield (
            "Our overall assessment, which weighs the details of your application together, did not reach "
            "the level that we require."
        )


def obstacles(background: Background, words: Vocabulary) -> Iterator[str]:
    """The part of the conflict that is about things that the person could change.

    The rest stays unnamed. "Sex is immutable" in a conflict says that a plan would exist if the person's
    sex could change, and a letter must not read as if it asked for that.
    """
    if (world := background.world) is None:
        return
    named = [said for key, subject in background.obstacles if (said := _obstacle(world, key, subject, words))]
    yield from (f"{_opening(said)}." for said in named)
    if named and background.has_spare_obstacles:
        yield "Some of the above may make no difference in your case."


def _obstacle(world: World, key: str, subject: str, words: Vocabulary) -> str | None:
    def is_fixed(name: str) -> bool:
        return name in world.variables and (
            world.variables[name].role == "immutable" or name in world.latent or words.is_age(name)
        )

    if key == "policy":
        return Condition.of(subject).in_words(words, must=True)
    if key == "max_actions":
        return f"We suggest no more than {world.max_actions} change{'s' * (world.max_actions != 1)} at a time"
    if key in ("rule", "when"):
        condition = Condition.of(subject if key == "rule" else world.when[subject].text)
        if any(map(is_fixed, [subject, *condition.names])):
            return None
        if key == "rule":
            return f"We considered only changes after which {condition.in_words(words, must=False)}"
        step = (
            f"a change in {words.label(subject)}" if subject in world.variables else f'the step "{subject}"'
        )
        return f"We considered {step} only if {condition.in_words(words, must=False)}"
    variable = world.variables.get(subject)
    if variable is None or variable.role != "actionable" or is_fixed(subject):
        return None
    if key in ("lower", "upper"):
        limit = words.bound(subject, key == "upper")
        return f"We considered {words.label(subject)} only {'up' if key == 'upper' else 'down'} to {limit}"
    if key == "transitions":
        return f"We considered only certain changes in {words.label(subject)}"
    if key == "direction":
        verb = "raising" if variable.direction == "increase" else "lowering"
        return f"We considered only {verb} {words.label(subject)}"
    if key in _SIZES:
        size = f"{'only ' * (key == 'step')}{_SIZES[key]} {words.change(subject, getattr(variable, key))}"
        return f"We considered changing {words.label(subject)} {size}"
    return None


def gaps(background: Background, words: Vocabulary) -> Iterator[str]:
    """For a person with no plan: the levers that a missing value or a code put out of reach."""
    if (world := background.world) is None:
        return
    levers = _levers(world)
    if not (stuck := [name for name in levers if words.is_gap(name)]):
        return
    if len(stuck) > _MOST_GAPS_NAMED:
        which = f"{'any' if stuck == levers else len(stuck)} of the details that you might otherwise change"
        yield f"Our records hold nothing to go on for {which}."
    else:
        labels, them = listed([words.label(name) for name in stuck], "or"), "them" if stuck[1:] else "it"
        yield f"Our records hold nothing to go on for {labels}, so we could not consider changing {them}."


def has_no_lever(background: Background, words: Vocabulary) -> bool:
    """Whether there is nothing at all that the person could be asked to do."""
    world = background.world
    return world is not None and not world.joint_actions and all(map(words.is_gap, _levers(world)))


def _levers(world: World) -> list[str]:
    return [n for n, v in world.variables.items() if v.role == "actionable" and n not in world.latent]


def narrower_search(result: Findings) -> Iterator[str]:
    """For a person with no plan, if more was asked of a plan than that it be accepted."""
    demands = []
    if result.robust and result.robust.asks_anything:
        demands.append("would still be enough if things turned out somewhat differently than planned")
    if result.confidence:
        demands.append("would be likely enough to work")
    if result.method in ("mar", "ear", "icr"):
        demands.append("would affect your real circumstances, and not only our assessment of them")
    if demands:
        yield (
            f"We considered only changes that {', and that '.join(demands)}. Other changes might be enough, "
            "but we cannot recommend them."
        )


def drift_covered(drift: Mapping[str, Fraction], words: Vocabulary) -> Iterator[str]:
    margins = [f"{words.label(n)} by up to {words.change(n, _rounded_down(d))}" for n, d in drift.items()]
    if margins:
        yield f"There is room for these to end up higher or lower than planned: {'; '.join(margins)}."


def preferences_followed(result: Findings, words: Vocabulary) -> Iterator[str]:
    wishes = [
        _limit(name, key, value, words)
        for name, fields in result.preferences.items()
        for key, value in fields.items()
    ]
    if wishes:
        yield f"We followed the preferences recorded for you: {'; '.join(dict.fromkeys(wishes))}."


def _limit(name: str, key: str, value: Any, words: Vocabulary) -> str:
    label = words.label(name)
    if key == "role" and value:
        return f"{label} {_ROLES[value]}"
    if key == "direction":
        return f"{label} {_DIRECTIONS[value]}"
    if key in _SIZES and value is not None:
        return f"{label} changes {_SIZES[key]} {words.change(name, value)}"
    if key in ("weight", "fixed_cost"):
        return f"how easy or hard it is for you to change {label}"
    return f"one of our usual limits on {label} does not apply"


def _rounded_down(size: Fraction) -> Fraction:
    """To three significant digits, so that it claims no more room than there is."""
    grid = Fraction(10) ** (math.floor(math.log10(size)) - 2)
    return exact(float(math.floor(size / grid) * grid))


def _opening(clause: str) -> str:
    """Our own first words get a capital. A label is left as the lender wrote it."""
    is_ours = clause.startswith(("if ", "the lowest of ", "the highest of ", "the application "))
    return clause[0].upper() + clause[1:] if is_ours else clause
