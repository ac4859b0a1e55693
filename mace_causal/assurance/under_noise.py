"""Anyone's plan, judged under a confidence, and whether a saved result's probability holds up."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from mace_causal.assurance.scoring import Score, judge
from mace_causal.outcomes.improvement import effect_under_noise
from mace_causal.results.findings import Probability
from mace_causal.runtime.deadline import LOCK, Deadline
from mace_causal.semantics.counterfactual import Impossible
from mace_causal.semantics.replay import cost_of
from mace_causal.semantics.request import WITH_A_GOAL, Request
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.noise.chances import chance_of, draws_for_a_check
from mace_causal.solving.noise.noisy_row import NoisyRow
from mace_causal.solving.options import Options
from mace_causal.spec.actions import Plan
from mace_causal.spec.confidence import Confidence
from mace_causal.spec.feature import is_number
from mace_causal.spec.person import Person

_STANDARD_ERRORS = 5
"""Two honest estimates differ by this many less than once in a million times."""


def judge_under_noise(compiled: CompiledProblem, row: Any, plan: Plan, options: Options) -> Score:
    """All but the comparison with the optimum. May raise `OutOfTime`."""
    (record, state), confidence = compiled.read(row), options.confidence
    assert isinstance(confidence, Confidence)
    if plan == Plan() and options.method not in WITH_A_GOAL:
        score = judge(compiled, row, plan, options)
        return replace(score, probability=Probability(float(score.works), float(score.works), exact=True))
    if plan != Plan():
        compiled.check_for_plans(state)
    noisy = NoisyRow(compiled, state, options.method, confidence, also_acted_on=frozenset(plan.actions))
    cost = float(cost_of(Request.for_person(Person(compiled.world, state), (), options.method, ()), plan))
    try:
        with LOCK:
            chance = chance_of(noisy, plan, Deadline.after(options.seconds))
    except Impossible as problem:
        return Score(False, (str(problem).rstrip("."),), False, cost, None, None)
    works, violations = (
        chance.probability.at_least >= confidence.level,
        tuple(dict.fromkeys(chance.violations)),
    )
    meets_goal = works and options.method in WITH_A_GOAL
    effect = effect_under_noise(Person(compiled.world, state), plan, compiled.noise, confidence, meets_goal)
    counterfactual = compiled.show(record, chance.typical)
    drawn = (compiled.world.variables[name] for name in chance.uncertain)
    columns = frozenset(
        column for variable in drawn for column in (variable.name, *variable.dummies) if column
    )
    score = Score(not violations, violations, works, cost, counterfactual, effect)
    return replace(score, probability=chance.probability, _uncertain=columns)


def probability_faults(saved: Probability | None, found: Probability | None, level: float) -> Iterator[str]:
    """`found` is worked out anew. If it is sampled, neither the search nor its checks saw the draws."""
    if saved is None or not (is_number(saved.estimate) and is_number(saved.at_least)):
        yield "it has a confidence, but no probability"
        return
    if not level <= saved.at_least <= saved.estimate <= 1:
        yield f"its probability of {saved.estimate}, and at least {saved.at_least}, does not fit the level"
    if found is None:
        return
    middle = min(saved.estimate, found.estimate) if found.estimate > 0.5 else 0.5
    allowed = _STANDARD_ERRORS * math.sqrt(1.2 * max(middle * (1 - middle), 1e-3) / draws_for_a_check(level))
    if saved.exact and not found.exact:
        yield "its probability is called exact, but no closed form bears that out"
    elif abs(saved.estimate - found.estimate) > (1e-9 if saved.exact else allowed):
        yield f"it works with a probability of {found.estimate:.4f}, not {saved.estimate:.4f}"
    elif found.estimate + (0 if found.exact else 3 * (found.estimate - found.at_least)) < level:
        yield f"it works with a probability of {found.estimate:.4f}, which is short of {level}"
