"""The one yardstick for every method's plans."""

from dataclasses import dataclass
from typing import Any

from mace_causal.assurance.scoring import Score, compared, judge_robustly
from mace_causal.engines.protocol import Undecided
from mace_causal.results.result import Result
from mace_causal.runtime.deadline import OutOfTime
from mace_causal.solving.batch import Solving
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.rows import read_plan


@dataclass(frozen=True)
class Judge:
    optimum: Solving
    """`mint`, under the SCM that judges and with the setting's confidence or robustness."""

    def __call__(self, person: dict[Any, Any], plan: Result, optimum: Result) -> dict[str, Any]:
        """The `score` of a record. May raise `RecourseError`."""
        compiled, options = self.optimum.compiled.widened_for(person), self.optimum.options
        read = read_plan(compiled.world, plan.actions, plan.joint_actions)
        try:
            score = compared(judge_robustly(compiled, person, read, options), optimum)
        except (OutOfTime, Undecided):
            raise RecourseError("It could not be told in time whether the plan holds.") from None
        return {
            "allowed": score.allowed,
            "violations": list(score.violations),
            "valid": bool(score.works),
            "improving": None if compiled.world.outcome is None else _improves(score),
            "cost": score.cost,
            "gap": score.gap,
        }


def _improves(score: Score) -> bool:
    return score.outcome is not None and score.outcome.verdict == "improves"
