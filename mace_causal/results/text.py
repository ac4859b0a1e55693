"""A result in plain words: what to do, what follows, what it costs, and what is proved."""

import json
import math
from decimal import ROUND_FLOOR, Context, Decimal

from mace_causal.results.conflict import conflict_in_lines
from mace_causal.results.findings import THE_MODEL, Findings, Robustness, shown_ranges
from mace_causal.results.probability import guarantee_under_noise, probability_in_words
from mace_causal.results.steps import steps
from mace_causal.spec.actions import Set
from mace_causal.spec.numbers import show

_VERDICTS = {
    "improves": "The plan improves {name}, which meets its goal",
    "games": "The plan games the model: it does not improve {name} as required",
    "undetermined": "The plan acts on causes of {name}, but the SCM does not say whether that is enough",
}


def describe(result: Findings) -> str:
    if result.status == "error":
        return f"Error: {result.message}"
    warnings = [f"Warning: {warning}" for warning in result.warnings]
    if result.status == "already_accepted":
        chances = probability_in_words(result) if result.method in ("mar", "icr") else []
        findings = [*prediction_in_words(result), *chances]
        return "\n".join(["Already accepted: there is nothing to do.", *findings, *warnings])
    if result.cost is None:
        notes = [*filter(None, [result.message]), *warnings]
        cases = [robustness_in_words(result)] if _is_robust(result) else []
        findings = [*_turned_down(result), *prediction_in_words(result), *_preferences(result)]
        return "\n".join([guarantee(result), *cases, *conflict_in_words(result), *findings, *notes])
    lines = [*_turned_down(result), "Do:", *(f"  {step}" for step in steps(result) or ["nothing"])]
    if follows := consequences(result):
        title = "What typically follows:" if result.confidence else "What follows:"
        lines += [title, *(f"  {change}" for change in follows)]
    lines += [*prediction_in_words(result), *probability_in_words(result)]
    lines += [f"Cost: {show(result.cost, 6)}", guarantee(result)]
    lines += _preferences(result)
    if _is_robust(result):
        lines.append(robustness_in_words(result))
    if (ranges := shown_ranges(result)) and not ranges.are_widest:
        lines.append("The ranges are proved, but time ran out: wider ones may hold too.")
    if result.outcome:
        lines.append(outcome_in_words(result))
    return "\n".join([*lines, *warnings])


def _is_robust(result: Findings) -> bool:
    """A `Robust()` that lists no case gives the plain optimum, which reads as one."""
    return bool(result.robust and result.robust.asks_anything)


def plan_in_words(result: Findings) -> str:
    return "; ".join(steps(result))


def consequences(result: Findings) -> list[str]:
    """What changes without being set."""
    return [
        f"{name} goes from {show(old, 10)} to {show(new, 10)}"
        for name, new in (result.counterfactual or {}).items()
        if new != (old := result.factual.get(name)) and new is not None and old is not None
        if not isinstance(result.actions.get(name), Set)
    ]


def guarantee(result: Findings) -> str:
    if result.confidence:
        return guarantee_under_noise(result, _rounded_down(result.lower_bound))
    if math.isinf(result.lower_bound):
        aim = {"mar": " and meets the outcome's goal", "ear": " by acting on causes of the outcome"}
        how = aim.get(result.method, "") + (" in every case listed" if _is_robust(result) else "")
        return f"Infeasible: it is proved that no allowed plan gets this person accepted{how}."
    bound = _rounded_down(result.lower_bound)
    blind = ", ignoring causes" if result.method == "mace" else ""
    blind += " without repeating an earlier plan" if result.avoids else ""
    plan = "such plan" if result.avoids or _is_robust(result) or result.method in ("mar", "ear") else "plan"
    if result.status == "optimal":
        proved = f"it is proved that no {plan} costs less than {bound}"
        return f"Optimal{blind}: the model accepts this, and {proved}."
    if result.status == "feasible":
        return f"Feasible{blind}: the model accepts this. A cheaper plan may exist, but none below {bound}."
    return f"Unknown: no plan was found, and none is ruled out. None costs less than {bound}."


def _rounded_down(bound: float) -> str:
    """So that a sentence with it stays true."""
    return show(float(Context(6, ROUND_FLOOR).create_decimal(Decimal(repr(bound)))))


def conflict_in_words(result: Findings) -> list[str]:
    return [] if result.conflict is None else conflict_in_lines(result.conflict)


def _turned_down(result: Findings) -> list[str]:
    """That the model alone turned the person down goes without saying."""
    if set(result.rejected_by) <= {THE_MODEL}:
        return []
    return ["Turned down by:", *(f"  {c if c == THE_MODEL else f'policy: {c}'}" for c in result.rejected_by)]


def _preferences(result: Findings) -> list[str]:
    if not result.preferences:
        return []
    return [f"With this person's preferences: {json.dumps(result.preferences, ensure_ascii=False)}"]


def prediction_in_words(result: Findings) -> list[str]:
    if (prediction := result.prediction) is None:
        return []
    before, after = prediction.before, prediction.after
    what: str = "predicted value" if prediction.measure == "value" else prediction.measure
    if after is None or after == before:
        return [f"The model's {what} {'stays' if result.cost else 'is'} {show(before, 4)}."]
    # Just short of a cut-off and just past it must not read alike.
    digits = next(digits for digits in range(4, 18) if show(before, digits) != show(after, digits))
    what += " typically" if result.confidence else ""
    return [f"The model's {what} goes from {show(before, digits)} to {show(after, digits)}."]


def robustness_in_words(result: Findings) -> str:
    robust = result.robust
    assert robust is not None
    if not (cases := _cases(robust, bool(result.joint_actions))):
        return "No robustness is claimed: nothing slips, and there is no other model or SCM."
    *others, last = cases
    listed = f"{', '.join(others)} and {last}" if others else last
    if result.cost is None:
        return f"A plan must be robust to {listed}."
    price = "" if robust.price is None else f" That adds {show(robust.price, 6)} to the cost."
    return f"Robust to {listed}.{price}"


def _cases(robust: Robustness, has_joint_actions: bool) -> list[str]:
    cases = []
    if robust.overshoot:
        share = f"an overshoot of up to {show(robust.overshoot * 100, 12)}%"
        how_far = "any overshoot" if math.isinf(robust.overshoot) else share
        which = "each action that is not joint" if has_joint_actions else "each action"
        cases.append(f"{how_far} in {which} (within its limits)")
    cases += [f"a drift of up to {show(size)} in {name}" for name, size in robust.drift.items() if size]
    if robust.radius and robust.slipping != ():
        where = f" in {', '.join(robust.slipping)}" if robust.slipping else ""
        cases.append(f"slips of up to {show(robust.radius * 100, 6)}% of each range{where}")
    counts = ((robust.models, "other model"), (robust.scms, "other SCM"))
    return cases + [f"{count} {what}{'s' * (count > 1)}" for count, what in counts if count]


def outcome_in_words(result: Findings) -> str:
    effect = result.outcome
    assert effect is not None
    text = _VERDICTS[effect.verdict].format(name=effect.name)
    if result.confidence and effect.verdict == "improves" and effect.after is None:
        text += " with that probability"
    if effect.before is not None and effect.after is not None:
        before, after = show(effect.before, 6), show(effect.after, 6)
        text += f" (it stays {before})" if effect.before == effect.after else f" ({before} to {after})"
    if effect.non_causes:
        text += f". No cause of {effect.name}: {', '.join(effect.non_causes)}"
    return text + "."
