"""What a result with a confidence claims, in words: how likely its plan is, and what its bound speaks of."""

import math

from mace_causal.results.findings import Findings, Probability


def probability_in_words(result: Findings) -> list[str]:
    if (probability := result.probability) is None or result.confidence is None:
        return []
    over = "" if result.confidence.over == "individual" else ", over the subpopulation"
    lines = [f"Probability {_aim(result)}{over}: {figure(probability)}."]
    if probability.accepted is not None:
        lines.append(f"Probability of acceptance, which is not required: about {probability.accepted:.2f}.")
    return lines


def figure(probability: Probability) -> str:
    """Rounded down, so that nothing short of 1 reads as certain."""
    estimate, at_least = (
        math.floor(p * 10**4 + 1e-9) / 10**4 for p in (probability.estimate, probability.at_least)
    )
    return (
        f"{estimate:g}, by formula" if probability.exact else f"about {estimate:g}, and at least {at_least:g}"
    )


def _aim(result: Findings) -> str:
    aims = {"icr": "of meeting the outcome's goal", "mar": "of acceptance with the outcome's goal met"}
    return aims.get(result.method, "of acceptance")


def guarantee_under_noise(result: Findings, bound: str) -> str:
    assert result.confidence is not None
    plan = "plan on causes of the outcome" if result.method in ("ear", "icr") else "plan"
    plan += " that repeats no earlier one and" if result.avoids else " that"
    if result.scenarios:
        where, enough = " over the drawn scenarios", "works in {} of the {}".format(*result.scenarios)
    else:
        where, enough = "", f"works with a probability of {result.confidence.level:g}"
    if result.status == "infeasible":
        luck = " Other draws could allow one." if result.scenarios else ""
        return f"Infeasible{where}: it is proved that there is no allowed {plan} {enough}.{luck}"
    proved = f"no {plan} {enough} costs less than {bound}"
    if result.status == "optimal":
        return f"Optimal{where}: it is proved that {proved}."
    if result.status == "feasible":
        return f"Feasible{where}: a cheaper plan may exist, but {proved}."
    return f"Unknown{where}: no plan was found, and none is ruled out, but {proved}."
