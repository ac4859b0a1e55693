"""What an overshoot does to one person's plain plan, and what a plan that lasts would cost them."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from mace_causal.assurance.scoring import judge_robustly
from mace_causal.engines.protocol import Undecided
from mace_causal.results.findings import Status
from mace_causal.results.result import Result
from mace_causal.runtime.deadline import OutOfTime
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.options import Options
from mace_causal.solving.preferences import preferences_in
from mace_causal.solving.rows import solve_rows
from mace_causal.spec.actions import Action
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.robust import Robust
from mace_causal.spec.rows import read_plan

DEFAULT_OVERSHOOT = 1.0

Verdict: TypeAlias = Literal[
    "holds", "cured", "incurable", "cure_unknown", "undecided", "plain_unknown", "error"
]
"""docs/audit.md defines each."""
BROKEN: tuple[Verdict, ...] = ("cured", "incurable", "cure_unknown")


@dataclass(frozen=True)
class Answer:
    """As much of a result as is needed here. A whole one would work out its ranges or conflict to be sent."""

    status: Status
    cost: float | None
    actions: dict[str, Action]
    joint_actions: tuple[str, ...]

    @classmethod
    def of(cls, result: Result) -> "Answer":
        return cls(result.status, result.cost, result.actions, result.joint_actions)


@dataclass(frozen=True)
class Fate:
    """What becomes of a plain plan."""

    verdict: Verdict
    plain_cost: float | None = None
    lasting_cost: float | None = None
    """Only for a plan that is `cured`."""
    is_proved_cheapest: bool = False
    """Whether both costs are."""
    message: str | None = None


_Item: TypeAlias = tuple[Any, Answer]
"""A row, and the audit's own answer for it."""


@dataclass(frozen=True)
class Overshooting:
    """The work that finds each plain plan's fate. Of the audit's robust cases, only the overshoot counts."""

    compiled: CompiledProblem
    options: Options
    """The audit's own."""

    @property
    def overshoot(self) -> float:
        return float((self.options.robust or Robust()).overshoot or DEFAULT_OVERSHOOT)

    @property
    def seconds(self) -> float:
        # The plain plan, the search for a landing that breaks it, and the lasting plan.
        return 3 * self.options.seconds

    def __call__(self, items: list[_Item]) -> list[Fate | None]:
        """None for someone who is proved to need no plain plan, or to have none."""
        fates: list[Fate | None] = []
        for row, known in items:
            try:
                fates.append(self._fate(row, known))
            except RecourseError as error:
                fates.append(Fate("error", message=str(error)))
        return fates

    def failed(self, item: _Item, reason: str) -> Fate | None:
        return Fate("error", message=f"{reason.rstrip('.')}. Try another engine, and please report it.")

    def _fate(self, row: Any, known: Answer) -> Fate | None:
        overshooting = Robust(overshoot=self.overshoot)
        plain = self._answer(row, Robust(), known)
        if plain.status in ("already_accepted", "infeasible"):
            return None
        if plain.status == "unknown":
            return Fate("plain_unknown")
        try:
            if self._holds(row, plain, overshooting):
                return Fate("holds", plain.cost)
        except (OutOfTime, Undecided):
            return Fate("undecided", plain.cost)
        lasting = self._answer(row, overshooting, known)
        if lasting.status == "infeasible":
            return Fate("incurable", plain.cost)
        if lasting.status == "unknown":
            return Fate("cure_unknown", plain.cost)
        return Fate("cured", plain.cost, lasting.cost, plain.status == lasting.status == "optimal")

    def _holds(self, row: Any, answer: Answer, robust: Robust) -> bool:
        preferences = preferences_in(row, self.options.preferences)
        compiled = self.compiled.without_robustness.for_row(row, preferences)
        plan = read_plan(compiled.world, answer.actions, answer.joint_actions)
        return judge_robustly(compiled, row, plan, replace(self.options, robust=robust)).works

    def _answer(self, row: Any, robust: Robust, known: Answer) -> Answer:
        """The row is solved, unless the audit has asked this very question."""
        has_others = self.compiled.challengers or self.compiled.rivals
        if robust == (self.options.robust or Robust()) and not has_others:
            return known
        options = replace(self.options, robust=None if robust == Robust() else robust)
        (result,) = solve_rows(self.compiled.without_robustness, [row], options)
        if isinstance(result, RecourseError):
            raise result
        return Answer.of(result)
