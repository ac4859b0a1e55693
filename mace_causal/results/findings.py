"""What a result holds, as plain data. Its words, HTML and picture are made from this."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from mace_causal.results.background import PendingBackground
from mace_causal.results.conflict import Conflict, Reason
from mace_causal.results.evidence import Evidence
from mace_causal.spec.actions import Action
from mace_causal.spec.confidence import Confidence
from mace_causal.spec.goals import Measure

Status: TypeAlias = Literal["optimal", "feasible", "infeasible", "unknown", "already_accepted", "error"]
ProofKind: TypeAlias = Literal["exact", "duals", "highs"]
"""How a bound was proved: exactly, from multipliers that we checked, or on HiGHS's word."""
THE_MODEL = "the model"
"""Its name among the conditions that turn a row down. No condition of policy can have this text."""


@dataclass(frozen=True)
class OutcomeEffect:
    """What a plan does to the true outcome. The verdicts are described in docs/outcomes.md."""

    name: str
    verdict: Literal["improves", "games", "undetermined"]
    before: Any
    after: Any
    non_causes: tuple[str, ...]
    """The features acted on that are no cause of the outcome."""


@dataclass(frozen=True)
class Probability:
    """That a plan works: that it is accepted, meets the outcome's goal, or both, as its method asks."""

    estimate: float
    at_least: float
    """The same if it is exact, and otherwise a lower limit that is too high at most 5% of the time."""
    exact: bool
    """Whether it comes from a formula, and not from draws."""
    accepted: float | None = None
    """Under `icr`, which does not ask for it: about how likely acceptance is, if the SCM can tell."""


@dataclass(frozen=True)
class Robustness:
    """The cases that a result covers, and what covering them adds to the plain optimum's cost."""

    radius: float
    models: int
    scms: int
    price: float | None
    slipping: tuple[str, ...] | None = None
    """The features that `radius` moves in this row. None if the result was saved without them."""
    overshoot: float = 0.0
    drift: Mapping[str, float] = field(default_factory=dict, hash=False)
    digests: tuple[str, ...] = ()
    """If the models and SCMs came from a problem file: a digest of each, by which to find it there again."""

    @property
    def asks_anything(self) -> bool:
        return bool(self.radius or self.overshoot or any(self.drift.values()) or self.models or self.scms)


class Ranges(dict[str, tuple[Any, Any]]):
    """For each action on a number or an ordinal: `(low, high)`, such that every combination works."""

    open_ended: frozenset[str]
    """The actions whose range runs on to the feature's bound, and so reads "at least" or "at most"."""
    are_widest: bool
    """False if time ran out, so that some end could perhaps be moved outward."""
    in_levels: frozenset[str]
    """The actions that set an ordinal whose order is not that of numbers, so that "more" would mislead."""

    def __init__(
        self,
        ends: Mapping[str, tuple[Any, Any]] | None = None,
        open_ended: Iterable[str] = (),
        are_widest: bool = True,
        in_levels: Iterable[str] = (),
    ) -> None:
        super().__init__(ends or {})
        self.open_ended, self.are_widest = frozenset(open_ended), are_widest
        self.in_levels = frozenset(in_levels)


class PendingRanges:
    """Ranges that are worked out on first use. Those that are not shown stay behind in this process."""

    def __init__(self, source: Ranges | Callable[[], Ranges] | None, are_shown: bool) -> None:
        self._source, self.are_shown = source, are_shown

    def get(self) -> Ranges | None:
        if callable(self._source):
            self._source = self._source()
        return self._source

    def __reduce__(self) -> tuple[Any, ...]:
        is_sent = self.are_shown or not callable(self._source)
        return PendingRanges, (self.get() if is_sent else None, self.are_shown)

    def __deepcopy__(self, memo: object) -> "PendingRanges":
        return self


@dataclass(frozen=True)
class Prediction:
    """The model's own figure for the row as it is, and for where its plan leads."""

    before: float
    after: float | None
    """None if there is no plan."""
    measure: Measure = "probability"
    """The target class's probability, or else the model's score for it, or a regressor's value."""


class PendingPrediction:
    """A prediction that is worked out on first use, or when it is sent to another process."""

    def __init__(self, source: Prediction | Callable[[], Prediction]) -> None:
        self._source = source

    def get(self) -> Prediction:
        if callable(self._source):
            self._source = self._source()
        return self._source

    def __reduce__(self) -> tuple[Any, ...]:
        return PendingPrediction, (self.get(),)


@dataclass(frozen=True, kw_only=True)
class Findings:
    """The fields of a `Result`."""

    status: Status
    actions: dict[str, Action] = field(default_factory=dict)
    joint_actions: tuple[str, ...] = ()
    counterfactual: dict[str, Any] | None = None
    cost: float | None = None
    lower_bound: float = 0.0
    proof: ProofKind | None = None
    """None if the bound is 0, or if the result was saved without this."""
    engine: str | None = None
    seconds: float = field(default=0.0, compare=False)
    method: str = "mint"
    epsilon: float = 1e-4
    factual: dict[str, Any] = field(default_factory=dict)
    """The row as it was understood."""
    outcome: OutcomeEffect | None = None
    warnings: tuple[str, ...] = ()
    message: str | None = None
    """For status `error`, what is wrong with the row. `solve --loosen` puts its finding here too."""

    robust: Robustness | None = None
    confidence: Confidence | None = None
    probability: Probability | None = None
    """Under a confidence, for a plan or for a row that needs none."""
    scenarios: tuple[int, int] | None = None
    """(k, n), if the search drew n scenarios. The bound then speaks of plans that work in k of them."""
    avoids: tuple[tuple[str, ...], ...] = ()
    """For an alternative: the earlier plans' features. Its bound is among plans that avoid these."""
    rejected_by: tuple[str, ...] = ()
    """What turns the row down as it is: "the model", and the text of each condition of policy that does."""
    preferences: dict[str, dict[str, Any]] = field(default_factory=dict)
    """This person's own limits and prices, under which the plan and the bound hold."""
    evidence: Evidence | None = field(default=None, repr=False, compare=False)
    """What it was made from, and when. None if it was saved without this."""
    _prediction: PendingPrediction | None = field(default=None, repr=False, compare=False)
    _reason: Reason | None = field(default=None, repr=False, compare=False)
    _ranges: PendingRanges | None = field(default=None, repr=False, compare=False)
    _background: PendingBackground | None = field(default=None, repr=False, compare=False)
    _edges: tuple[tuple[str, str], ...] = field(default=(), repr=False, compare=False)

    @property
    def prediction(self) -> Prediction | None:
        """None for a text rule, for an error, and for a result that was saved without one."""
        return self._prediction.get() if self._prediction else None

    @property
    def conflict(self) -> Conflict | None:
        """If infeasible: a minimal set of the user's restrictions that together rule recourse out."""
        return self._reason.get() if self._reason else None

    @property
    def ranges(self) -> Ranges | None:
        """How far each action may stray with the plan still proved to work. Only a certain plan has any."""
        return self._ranges.get() if self._ranges else None


def shown_ranges(result: Findings) -> Ranges | None:
    """The ranges that belong in a result's words and its saved form, if any do."""
    return result.ranges if result._ranges and result._ranges.are_shown else None
