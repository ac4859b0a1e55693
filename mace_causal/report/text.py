"""An audit's numbers for people to read, and its main findings as plain text."""

import math
from collections.abc import Iterator, Mapping, Sequence
from decimal import ROUND_FLOOR, Context
from itertools import islice
from typing import Any

from mace_causal.report.confidence import SMALL_GROUP
from mace_causal.report.robust_words import cases_in_words
from mace_causal.results.letters.vocabulary import with_unit
from mace_causal.spec.numbers import exact, show
from mace_causal.spec.robust import Robust

VERBS = {"increase": "raise", "decrease": "lower", "change": "change"}
_OTHER_FATES = {
    "incurable": "  {:,} proved to have no lasting plan",
    "cure_unknown": "  {:,} with no lasting plan found, and none ruled out",
    "undecided": "Plain plans that could not be judged, and may break too: {:,}.",
    "plain_unknown": "People left out, as no plain plan was found and none is ruled out: {:,}.",
    "error": "People left out for an error in testing their plan: {:,}.",
}


def confidence_in_words(confidence: Mapping[str, Any], method: str, sampled: int) -> str:
    aim = {"icr": "meets the outcome's goal", "mar": "is accepted and meets the outcome's goal"}
    luck = (
        f" For {sampled:,}, what is proved holds only for the scenarios that were drawn." if sampled else ""
    )
    return (
        f"A plan counts only if it {aim.get(method, 'is accepted')} with a probability of at least "
        f"{confidence['level']:g}, over the {confidence['over']}.{luck}"
    )


def finding_lines(figures: Mapping[str, Any], robust: Robust | None) -> Iterator[str]:
    if cases := list(cases_in_words(robust or Robust())):
        yield f"A plan counts only if it holds under {'; '.join(cases)}."
    if wanted := figures["plan_confidence"]:
        yield confidence_in_words(wanted, figures["method"], figures["with_scenarios"])
    if declined := figures["overall"]["rejected_by_policy_alone"]:
        yield f"Policy turns down {declined:,} whom the model accepts."
    yield from _ratio_lines(figures)
    if words := median_in_units(figures):
        yield f"The median cost is {show_cost(figures['overall']['median_cost']['value'])}, {words}."
    if largest := figures["largest_twin_gap"]:
        size = show_cost(abs(largest["gap"]))
        yield f"The largest gap in cost between twins is {size}, in row {largest['row']}."
    if one_sided := count_one_sided(figures["twins"]):
        yield f"Pairs of twins in which only one has any way to be accepted: {one_sided:,}."
    yield from _lasting_lines(figures)


def median_in_units(figures: Mapping[str, Any]) -> str:
    """The median cost as an amount of the commonest lever that can take all of it. Empty if none can."""
    levers = zip(figures["overall"]["levers"], figures["prices"]["levers"], strict=True)
    for use, lever in sorted(levers, key=lambda pair: -pair[0]["plans"]):
        if use["plans"] and 0 < use["median_cost_buys"] < lever["largest_change"]:
            amount = show_change(use["median_cost_buys"], lever)
            return f"enough to {VERBS[lever['direction']]} {lever['label']} by {amount}"
    return ""


def count_one_sided(twins: Sequence[Mapping[str, Any]]) -> int:
    """The pairs whose gap is infinite."""
    return sum(each["pairs"]["only_person"] + each["pairs"]["only_twin"] for each in twins)


def _ratio_lines(figures: Mapping[str, Any]) -> Iterator[str]:
    groups = {group["group"]: group for group in figures["groups"]}
    for gap in figures["gaps"]:
        both = groups[gap["group"]], groups[gap["reference"]]
        accepted = _ratio_in_words(gap["accepted_ratio"], min(group["judged"] for group in both))
        recourse = _ratio_in_words(gap["recourse_ratio"], min(group["rejected"] for group in both))
        yield f"Ratio of {gap['group']} to {gap['reference']}: accepted {accepted}, recourse {recourse}."


def _ratio_in_words(found: Mapping[str, float] | None, fewest: int) -> str:
    if found is None:
        return "undefined"
    value, low, high = (show_ratio(found[key]) for key in ("value", "low", "high"))
    return f"{value} ({low} to {high}{f'; one share is of only {fewest}' if fewest < SMALL_GROUP else ''})"


def _lasting_lines(figures: Mapping[str, Any]) -> Iterator[str]:
    if not (lasting := figures["overall"]["lasting"]):
        return
    counts = lasting["verdicts"]
    if lasting["plain_plans"]:
        yield (
            f"An overshoot of {show(float(figures['lasting_overshoot']))} breaks "
            f"{lasting['broken_plans']:,} of {lasting['plain_plans']:,} plain plans "
            f"({show_percent(lasting['broken']['value'])})."
        )
    if counts["cured"]:
        price, plain = (show_cost(lasting[key]["value"]) for key in ("median_price", "median_plain_cost"))
        unproved = lasting["not_proved_cheapest"]
        yield (
            f"  {counts['cured']:,} with a lasting plan instead, at a median price of {price} on top of a "
            f"median cost of {plain}" + (f" ({unproved:,} not proved cheapest)" if unproved else "")
        )
    yield from (words.format(counts[verdict]) for verdict, words in _OTHER_FATES.items() if counts[verdict])


def error_lines(figures: Mapping[str, Any]) -> list[str]:
    """The first few."""
    return [f"Error in {place}: {message}" for place, message in islice(_faults(figures["people"]), 3)]


def _faults(people: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, str]]:
    """Where each error is, and its message. The rows' own come first."""
    yield from ((f"row {p['row']}", p["message"]) for p in people if p["status"] == "error")
    for person in people:
        if person["status"] == "error":
            continue
        for twin in person["twins"]:
            if twin["status"] == "error":
                yield f"the twin of row {person['row']}", twin["message"]
        if person["lasting"] and person["lasting"]["verdict"] == "error":
            yield f"testing the plain plan of row {person['row']}", person["lasting"]["message"]


def show_cost(value: float, signed: bool = False) -> str:
    return ("+" if signed and value > 0 else "") + show(round(value, 6) + 0.0, 3)


def show_percent(value: float, signed: bool = False) -> str:
    """Only all is 100%, and only none is 0%."""
    text = f"{100 * value:.1f}".removesuffix(".0")
    return {"0": "<0.1%" if value else "0%", "100": ">99.9%" if value < 1 else "100%"}.get(text, f"{text}%")


def show_points(value: float, signed: bool = True) -> str:
    return f"{100 * value:+.1f}"


def show_label(group: Any) -> str:
    return "(missing)" if group is None else str(group)


def show_ratio(value: float, signed: bool = False) -> str:
    """With as many digits as keep it on its own side of 0, of four fifths and of 1."""
    texts = (f"{value:.{digits}f}" for digits in range(2, 18))
    return next((text for text in texts if float(text) not in {0, 0.8, 1} - {value}), str(value))


def show_change(change: float, lever: Mapping[str, Any]) -> str:
    """A change in a feature's own unit."""
    if lever["kind"] == "categorical":
        return "a change"
    size = exact(change) * exact(lever["level_size"] or 1)
    # Rounded down, so that a cost is still enough for it.
    short = math.floor(size) if size >= 1000 else Context(4, ROUND_FLOOR).create_decimal(repr(float(size)))
    if lever["kind"] == "ordinal" and not lever["level_size"]:
        return with_unit(exact(short), "levels")
    return with_unit(exact(short), "percentage points" if lever["unit"] == "%" else lever["unit"])
