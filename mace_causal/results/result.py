"""What a query returns, and its saved form."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass
from os import PathLike
from typing import Any, overload

import pandas as pd

from mace_causal.results.conflict import Conflict, Reason, conflict_in_a_cell
from mace_causal.results.evidence import Evidence
from mace_causal.results.findings import (
    THE_MODEL,
    Findings,
    OutcomeEffect,
    PendingPrediction,
    PendingRanges,
    Prediction,
    Probability,
    Ranges,
    Robustness,
    shown_ranges,
)
from mace_causal.results.html import result_html
from mace_causal.results.text import describe, plan_in_words
from mace_causal.spec.actions import Add, Set
from mace_causal.spec.confidence import Confidence
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.rows import plain

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Result(Findings):
    """The answer for one row, in the user's own names, units and labels. See docs/guarantees.md."""

    def __str__(self) -> str:
        return describe(self)

    def plot(self) -> Any:
        """A matplotlib figure of the actions, their ranges and their consequences on the causal graph."""
        from mace_causal.results.pictures.plan import plot_result

        return plot_result(self, self._edges)

    def letter(
        self,
        *,
        html: bool = False,
        template: str | PathLike[str] | None = None,
        alternatives: Iterable["Result"] = (),
    ) -> str:
        """The plan, or why there is none, in words for the applicant. See docs/letters.md.

        `template` is the path of a Jinja file, and `alternatives` are further results for the same row.
        """
        from mace_causal.results.letters.content import compose
        from mace_causal.results.letters.templates import load_template

        return load_template(template, html).render(compose(self, alternatives))

    def _repr_html_(self) -> str:
        return result_html(self)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values. An infinite `lower_bound`, which JSON cannot hold, is None."""
        ranges = shown_ranges(self)
        return {
            "format": FORMAT,
            "status": self.status,
            "method": self.method,
            "actions": {
                name: {"set": plain(action.value)} if isinstance(action, Set) else {"add": action.amount}
                for name, action in self.actions.items()
            },
            "joint_actions": list(self.joint_actions),
            **({} if ranges is None else _saved_ranges(ranges)),
            "factual": _plain_row(self.factual),
            "counterfactual": None if self.counterfactual is None else _plain_row(self.counterfactual),
            "cost": self.cost,
            "lower_bound": None if math.isinf(self.lower_bound) else self.lower_bound,
            **({"proof": self.proof} if self.proof else {}),
            "epsilon": self.epsilon,
            "outcome": self.outcome and {**asdict(self.outcome), "non_causes": list(self.outcome.non_causes)},
            "robust": self.robust and _saved_robustness(self.robust),
            **({"confidence": asdict(self.confidence)} if self.confidence else {}),
            **({"probability": asdict(self.probability)} if self.probability else {}),
            **({"scenarios": list(self.scenarios)} if self.scenarios else {}),
            "avoids": [list(features) for features in self.avoids],
            "conflict": None if self.conflict is None else list(self.conflict),
            "conflict_is_minimal": None if self.conflict is None else self.conflict.is_minimal,
            **({"rejected_by": list(self.rejected_by)} if self.rejected_by else {}),
            **({"prediction": asdict(self.prediction)} if self.prediction else {}),
            **({"preferences": deepcopy(self.preferences)} if self.preferences else {}),
            "warnings": list(self.warnings),
            "message": self.message,
            "engine": self.engine,
            "seconds": self.seconds,
            **({"evidence": self.evidence.to_dict()} if self.evidence else {}),
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Result":
        """The inverse of `to_dict`. Other keys, such as a results file's `row` and `id`, are passed over."""
        if saved.get("format") != FORMAT:
            raise RecourseError(
                f"This result has format {saved.get('format')!r}, and this mace-causal reads format "
                f"{FORMAT}. If it is newer, upgrade mace-causal."
            )
        try:
            effect, conflict, prediction = saved["outcome"], saved["conflict"], saved.get("prediction")
            plain = (
                "status",
                "method",
                "factual",
                "counterfactual",
                "cost",
                "epsilon",
                "message",
                "engine",
                "seconds",
            )
            return cls(
                **{key: saved[key] for key in plain},
                actions={
                    n: Set(a["set"]) if "set" in a else Add(a["add"]) for n, a in saved["actions"].items()
                },
                joint_actions=tuple(saved["joint_actions"]),
                lower_bound=math.inf if saved["lower_bound"] is None else float(saved["lower_bound"]),
                proof=saved.get("proof"),
                outcome=effect and OutcomeEffect(**{**effect, "non_causes": tuple(effect["non_causes"])}),
                warnings=tuple(saved["warnings"]),
                robust=saved["robust"] and _robustness_from(saved["robust"]),
                confidence=Confidence(**saved["confidence"]) if saved.get("confidence") else None,
                probability=Probability(**saved["probability"]) if saved.get("probability") else None,
                scenarios=tuple(saved["scenarios"]) if saved.get("scenarios") else None,
                avoids=tuple(map(tuple, saved["avoids"])),
                rejected_by=tuple(saved.get("rejected_by", ())),
                preferences={name: dict(fields) for name, fields in saved.get("preferences", {}).items()},
                evidence=Evidence.from_dict(saved["evidence"]) if saved.get("evidence") else None,
                _prediction=prediction and PendingPrediction(Prediction(**prediction)),
                _ranges=None if saved.get("ranges") is None else PendingRanges(_ranges_from(saved), True),
                _reason=None
                if conflict is None
                else Reason(Conflict(conflict, saved["conflict_is_minimal"])),
            )
        except (KeyError, TypeError, AttributeError, ValueError) as fault:
            raise RecourseError(f"This result is damaged ({fault!r}). Solve its row again.") from None


def _saved_ranges(ranges: Ranges) -> dict[str, Any]:
    each = {
        name: {"low": plain(low), "high": plain(high), "open_ended": name in ranges.open_ended}
        | ({"in_levels": True} if name in ranges.in_levels else {})
        for name, (low, high) in ranges.items()
    }
    return {"ranges": each, "ranges_are_widest": ranges.are_widest}


def _ranges_from(saved: Mapping[str, Any]) -> Ranges:
    each = saved["ranges"]
    return Ranges(
        {name: (one["low"], one["high"]) for name, one in each.items()},
        open_ended=[name for name, one in each.items() if one["open_ended"]],
        are_widest=bool(saved["ranges_are_widest"]),
        in_levels=[name for name, one in each.items() if one.get("in_levels")],
    )


def _saved_robustness(robust: Robustness) -> dict[str, Any]:
    saved = asdict(robust)
    slipping, overshoot, drift = saved.pop("slipping"), saved.pop("overshoot"), saved.pop("drift")
    if overshoot:
        saved["overshoot"] = "inf" if math.isinf(overshoot) else overshoot
    if drift:
        saved["drift"] = drift
    if digests := saved.pop("digests"):
        saved["digests"] = list(digests)
    return saved if slipping is None else saved | {"slipping": list(slipping)}


def _robustness_from(saved: Mapping[str, Any]) -> Robustness:
    slipping = saved.get("slipping")
    read = {
        "slipping": None if slipping is None else tuple(slipping),
        "overshoot": float(saved.get("overshoot", 0)),
        "digests": tuple(map(str, saved.get("digests", ()))),
    }
    return Robustness(**{**saved, **read})


def _plain_row(row: Mapping[str, Any]) -> dict[str, Any]:
    """With text for a category that JSON cannot hold, such as an interval."""
    return {
        name: value if isinstance(value, str | int | float) else plain(value) for name, value in row.items()
    }


def flat_row(result: Result) -> dict[str, Any]:
    """A result as one flat row of a table."""
    record: dict[str, Any] = {
        "status": result.status,
        "cost": result.cost,
        "lower_bound": result.lower_bound,
        "plan": plan_in_words(result),
        "conflict": None if result.conflict is None else conflict_in_a_cell(result.conflict),
        "method": result.method,
        "engine": result.engine,
        "seconds": result.seconds,
        "message": result.message or " ".join(result.warnings) or None,
    }
    if (ranges := shown_ranges(result)) is not None:
        record["ranges"] = dict(ranges)
    if prediction := result.prediction:
        record |= {"prediction_before": prediction.before, "prediction_after": prediction.after}
    if set(result.rejected_by) - {THE_MODEL}:
        record["rejected_by"] = "; ".join(result.rejected_by)
    if result.preferences:
        record["preferences"] = result.preferences
    if result.robust:
        record["price_of_robustness"] = result.robust.price
    if result.confidence:
        chance = result.probability
        record |= {
            "probability_estimate": chance and chance.estimate,
            "probability_at_least": chance and chance.at_least,
        }
        if result.method == "icr":
            record["probability_accepted"] = chance and chance.accepted
    if result.outcome:
        record["outcome"] = result.outcome.verdict
    return record | {f"new.{name}": (result.counterfactual or {}).get(name) for name in result.factual}


class Results(Sequence[Result]):
    """The results of a batch, in the order of its rows."""

    def __init__(self, results: Iterable[Result], index: Any = None) -> None:
        self._results = list(results)
        self._index = pd.RangeIndex(len(self._results)) if index is None else index

    @overload
    def __getitem__(self, at: int) -> Result: ...
    @overload
    def __getitem__(self, at: slice) -> "Results": ...
    def __getitem__(self, at: int | slice) -> "Result | Results":
        return Results(self._results[at], self._index[at]) if isinstance(at, slice) else self._results[at]

    def __iter__(self) -> Iterator[Result]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        counts = pd.Series([result.status for result in self], dtype=object).value_counts()
        return f"<{len(self)} results: {', '.join(f'{count} {status}' for status, count in counts.items())}>"

    def to_frame(self) -> pd.DataFrame:
        """One row per result, under the input's index. The columns `new.x` hold the counterfactuals."""
        columns = None if self._results else list(flat_row(Result(status="error")))
        return pd.DataFrame([flat_row(result) for result in self], index=self._index, columns=columns)
