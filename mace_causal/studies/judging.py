"""The one yardstick for every method's plans."""

from dataclasses import dataclass, replace
from typing import Any

from mace_causal.assurance.scoring import Score, compared, judge
from mace_causal.assurance.under_noise import judge_under_noise
from mace_causal.datasets.known_world import KnownWorld
from mace_causal.predictors.conditions import accepted
from mace_causal.problem import scored
from mace_causal.results.result import Result
from mace_causal.runtime.deadline import OutOfTime
from mace_causal.solving.batch import Solving
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.options import Options
from mace_causal.spec.actions import Plan
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.rows import read_plan


@dataclass(frozen=True)
class Judge:
    optimum: Solving
    """`mint`, under the SCM that judges and with the setting's confidence or robustness."""
    truth: KnownWorld | None = None
    """If that SCM is a world's true one. Each person's own noise then decides, where no row could."""

    def __call__(self, row: int, person: dict[Any, Any], plan: Result, optimum: Result) -> dict[str, Any]:
        """The `score` of a record. May raise `RecourseError`."""
        compiled, options = self.optimum.compiled.widened_for(person), self.optimum.options
        read = read_plan(compiled.world, plan.actions, plan.joint_actions)
        if self.truth and not options.robust:
            # Only the limits and the cost are read from this.
            score = compared(judge(compiled, person, read, Options("mace")), optimum)
        else:
            score = scored(compiled, person, read, options, lambda: optimum)
        valid, improving = bool(score.works), None if compiled.world.outcome is None else _improves(score)
        if self.truth:
            after, outcome = self.truth.after(row, plan.actions), self.truth.outcome
            is_accepted = bool(accepted(compiled.acceptance, [compiled.read(after)[1]])[0])
            valid = is_accepted and (valid or not options.robust)
            improving = bool(after[outcome.name]) if outcome else None
        elif options.confidence and compiled.world.goal:
            improving = _meets_goal(compiled, person, read, options)
        return {
            "allowed": score.allowed,
            "violations": list(score.violations),
            "valid": valid,
            "improving": improving,
            "cost": score.cost,
            "gap": score.gap,
            **({"probability": score.probability.estimate} if score.probability else {}),
        }


def _meets_goal(compiled: CompiledProblem, person: dict[Any, Any], plan: Plan, options: Options) -> bool:
    """By the estimate, since a limit from other draws could put a confirmed plan a hair short."""
    assert options.confidence is not None
    try:
        chance = judge_under_noise(compiled, person, plan, replace(options, method="icr")).probability
    except (RecourseError, OutOfTime):  # The SCM may say enough for acceptance, and not for the outcome.
        return False
    return chance is not None and chance.estimate >= options.confidence.level


def _improves(score: Score) -> bool:
    return score.outcome is not None and score.outcome.verdict == "improves"
