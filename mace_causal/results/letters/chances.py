"""For a plan that is likely to work, but not certain to: what a letter says in place of a promise."""

import math

from mace_causal.results.findings import Findings


def chance_in_words(result: Findings, has_options: bool) -> str:
    """Empty if the plan is certain to be accepted. Every option reaches the level, so that is the figure."""
    confidence, probability = result.confidence, result.probability
    if confidence is None or probability is None:
        return ""
    if result.method != "icr" and probability.exact and probability.at_least == 1 and not has_options:
        return ""
    changes = "take any one of the options below" if has_options else "follow the plan below"
    share = f"at least {math.floor(confidence.level * 100 + 1e-9)} in 100"
    among = "people in your situation" if confidence.over == "individual" else "people with your background"
    # Those who were turned down tend to have worse noise than their subpopulation.
    caveat = "" if confidence.over == "individual" else " Your own chance may be lower."
    if result.method != "icr":
        return f"Of {among} who {changes}, we expect {share} to meet our requirements.{caveat}"
    return (
        f"Of {among} who {changes}, we expect {share} to reach the circumstances that our assessment "
        f"looks for.{caveat} It does not follow that you would meet our requirements."
    )
