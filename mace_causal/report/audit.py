"""The figures of an audit, as plain JSON values. docs/audit.md describes each of them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import Any, get_args

import numpy as np

from mace_causal.report.applicants import Applicant, Roster
from mace_causal.report.confidence import CONFIDENCE, bootstrap, share, share_gap
from mace_causal.report.overshoot import BROKEN, Fate, Verdict
from mace_causal.results.findings import Status
from mace_causal.results.result import Result
from mace_causal.results.text import consequences, plan_in_words
from mace_causal.solving.options import Options
from mace_causal.spec.actions import Add
from mace_causal.spec.feature import is_number
from mace_causal.spec.numbers import show
from mace_causal.spec.robust import Robust
from mace_causal.spec.variable import Label
from mace_causal.spec.world import World

FORMAT = 1
_BINS = 20
_PAIRS = ("both_accepted", "priced", "only_person", "only_twin", "neither", "undecided", "error")


def audit_figures(
    world: World,
    roster: Roster,
    applicants: Sequence[Applicant],
    options: Options,
    overshoot: float | None,
    seed: int,
) -> dict[str, Any]:
    """`overshoot` is the one that plain plans were put to, if any."""
    members: dict[Label | None, list[Applicant]] = {label: [] for label in roster.labels}
    if roster.by is not None:
        for applicant in applicants:
            members.setdefault(applicant.group, []).append(applicant)
    edges = _bin_edges(_costs(applicants))

    def summary(people: Sequence[Applicant]) -> dict[str, Any]:
        fates = [person.fate for person in people if person.fate]
        return {**_summary(world, people, edges, seed), "lasting": overshoot and _lasting(fates, seed)}

    groups = {label: summary(people) for label, people in members.items()}
    reference = max(roster.labels, key=lambda label: len(members[label]), default=None)

    def gap(label: Label) -> dict[str, Any]:
        ours, theirs = groups[label], groups[reference]
        costs = _costs(members[label]), _costs(members[reference])
        return {
            "group": label,
            "reference": reference,
            "accepted": share_gap(
                *((s["statuses"]["already_accepted"], s["judged"]) for s in (ours, theirs))
            ),
            "recourse": share_gap(*((s["plans"], s["rejected"]) for s in (ours, theirs))),
            "mean_cost": bootstrap(np.mean, *costs, seed=seed),
            "median_cost": bootstrap(np.median, *costs, seed=seed),
        }

    return {
        "format": FORMAT,
        "by": roster.by,
        "by_is_feature": roster.is_feature,
        "method": options.method,
        "epsilon": float(options.epsilon),
        "robust": _cases(options.robust),
        "lasting_overshoot": overshoot and _as_json(overshoot),
        "outcome": world.outcome,
        "confidence": CONFIDENCE,
        "seed": seed,
        "cost_bins": edges,
        "overall": summary(applicants),
        "groups": [{"group": label, **figures} for label, figures in groups.items()],
        "gaps": [gap(label) for label in roster.labels if label != reference],
        "twins": [
            {"group": label, "twin_group": other, **_twins(pairs, seed)}
            for label, other in permutations(roster.labels, 2)
            if (pairs := [(a.result, a.twins[other]) for a in members[label] if other in a.twins])
        ],
        "people": [_person(at, applicant) for at, applicant in enumerate(applicants)],
    }


def _cases(robust: Robust | None) -> dict[str, Any] | None:
    if robust is None or robust == Robust():
        return None
    return {
        "overshoot": _as_json(robust.overshoot),
        "drift": {name: float(size) for name, size in robust.drift.items()},
        "radius": float(robust.radius),
        "models": len(robust.models),
        "scms": len(robust.scms),
    }


def _as_json(overshoot: float) -> float | str:
    return "inf" if math.isinf(overshoot) else float(overshoot)


def _has_plan(result: Result) -> bool:
    return result.status in ("optimal", "feasible")


def _costs(people: Sequence[Applicant]) -> list[float]:
    return [person.result.cost or 0.0 for person in people if _has_plan(person.result)]


def _bin_edges(costs: Sequence[float]) -> list[float]:
    from matplotlib.ticker import MaxNLocator

    dearest = max(costs, default=0.0) or 1.0
    edges = [
        float(f"{edge:.12g}") for edge in MaxNLocator(_BINS, steps=[1, 2, 2.5, 5]).tick_values(0, dearest)
    ]
    return [*edges[:-1], max(edges[-1], dearest)]


def _summary(world: World, people: Sequence[Applicant], edges: list[float], seed: int) -> dict[str, Any]:
    statuses, costs = Counter(person.result.status for person in people), _costs(people)
    judged = len(people) - statuses["error"]
    rejected = judged - statuses["already_accepted"]
    plans = [person.result for person in people if _has_plan(person.result)]
    verdicts = Counter(plan.outcome.verdict for plan in plans if plan.outcome)
    actions = Counter(action for plan in plans for action in _kinds_of_action(plan))
    conflicts = Counter(tuple(sorted(p.conflict)) for p in people if p.conflict is not None)
    return {
        "people": len(people),
        "statuses": {status: statuses[status] for status in get_args(Status)},
        "judged": judged,
        "rejected": rejected,
        "plans": len(plans),
        "accepted": share(statuses["already_accepted"], judged),
        "recourse": share(len(plans), rejected),
        "recourse_at_most": (len(plans) + statuses["unknown"]) / rejected if rejected else None,
        "mean_cost": bootstrap(np.mean, costs, seed=seed),
        "median_cost": bootstrap(np.median, costs, seed=seed),
        "cost_quartiles": np.quantile(costs, [0, 0.25, 0.5, 0.75, 1]).tolist() if costs else None,
        "cost_histogram": np.histogram(costs, edges)[0].tolist(),
        "verdicts": world.outcome
        and {name: verdicts[name] for name in ("improves", "games", "undetermined")},
        "gaming": share(verdicts["games"], len(plans)) if world.outcome else None,
        "with_warnings": sum(bool(plan.warnings) for plan in plans),
        "actions": [{"action": action, "count": count} for action, count in _ranked(actions)],
        "conflicts": [{"conflict": list(conflict), "count": count} for conflict, count in _ranked(conflicts)],
    }


def _lasting(fates: Sequence[Fate], seed: int) -> dict[str, Any]:
    """The undecided count as plans that are not known to break, so `broken` can only be too low."""
    verdicts = Counter(fate.verdict for fate in fates)
    broken = sum(verdicts[verdict] for verdict in BROKEN)
    plans = broken + verdicts["holds"] + verdicts["undecided"]
    cured = [fate for fate in fates if fate.verdict == "cured"]
    before, after = [f.plain_cost or 0.0 for f in cured], [f.lasting_cost or 0.0 for f in cured]
    # A plain plan that is not quite the cheapest can cost more than the lasting one.
    prices = [max(lasting - plain, 0.0) for plain, lasting in zip(before, after, strict=True)]
    return {
        "verdicts": {verdict: verdicts[verdict] for verdict in get_args(Verdict)},
        "plain_plans": plans,
        "broken_plans": broken,
        "broken": share(broken, plans),
        "broken_at_most": (broken + verdicts["undecided"]) / plans if plans else None,
        "median_plain_cost": bootstrap(np.median, before, seed=seed),
        "median_price": bootstrap(np.median, prices, seed=seed),
        "mean_price": bootstrap(np.mean, prices, seed=seed),
        "not_proved_cheapest": sum(not fate.is_proved_cheapest for fate in cured),
    }


def _ranked(counts: Counter[Any]) -> list[tuple[Any, int]]:
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))


def _kinds_of_action(result: Result) -> Iterator[str]:
    """A plan's steps without their amounts, so that they can be counted."""
    yield from result.joint_actions
    for name, action in result.actions.items():
        old = result.factual.get(name)
        if isinstance(action, Add):
            yield f"{'raise' if action.amount > 0 else 'lower'} {name}"
        elif action.value == old:
            yield f"hold {name}"
        elif is_number(old):
            yield f"{'raise' if action.value > old else 'lower'} {name}"
        else:
            yield f"change {name} to {show(action.value)}"


def _kind_of_pair(person: Result, twin: Result) -> str:
    statuses = {person.status, twin.status}
    if "error" in statuses:
        return "error"
    if "unknown" in statuses:
        return "undecided"
    if statuses == {"already_accepted"}:
        return "both_accepted"
    if statuses == {"infeasible"}:
        return "neither"
    if "infeasible" in statuses:
        return "only_person" if twin.status == "infeasible" else "only_twin"
    return "priced"


def _twins(pairs: Sequence[tuple[Result, Result]], seed: int) -> dict[str, Any]:
    """Two accepted twins would water the gap down, and an infeasible one has no cost. Those are counted."""
    kinds = Counter(_kind_of_pair(*pair) for pair in pairs)
    priced = [pair for pair in pairs if _kind_of_pair(*pair) == "priced"]
    gaps = [(twin.cost or 0.0) - (person.cost or 0.0) for person, twin in priced]
    tolerance = pairs[0][0].epsilon
    decided = [
        (person.status == "already_accepted", twin.status == "already_accepted")
        for person, twin in pairs
        if _kind_of_pair(person, twin) != "error"
    ]
    return {
        "pairs": {kind: kinds[kind] for kind in _PAIRS},
        "twin_accepted_instead": decided.count((False, True)),
        "twin_rejected_instead": decided.count((True, False)),
        "twin_pays_less": sum(gap < -tolerance for gap in gaps),
        "twin_pays_more": sum(gap > tolerance for gap in gaps),
        "not_proved_cheapest": sum("feasible" in (person.status, twin.status) for person, twin in priced),
        "mean_gap": bootstrap(np.mean, gaps, seed=seed),
        "median_gap": bootstrap(np.median, gaps, seed=seed),
    }


def _person(at: int, applicant: Applicant) -> dict[str, Any]:
    result, fate = applicant.result, applicant.fate
    return {
        "row": at,
        "id": applicant.id,
        "group": applicant.group,
        "status": result.status,
        "cost": result.cost,
        "plan": plan_in_words(result),
        "follows": consequences(result),
        "verdict": result.outcome and result.outcome.verdict,
        "conflict": None if applicant.conflict is None else list(applicant.conflict),
        "message": result.message,
        "warnings": list(result.warnings),
        "lasting": fate
        and {key: getattr(fate, key) for key in ("verdict", "plain_cost", "lasting_cost", "message")},
        "twins": [
            {
                "group": group,
                "status": twin.status,
                "cost": twin.cost,
                "gap": None if twin.cost is None or result.cost is None else twin.cost - result.cost,
                "message": twin.message,
            }
            for group, twin in applicant.twins.items()
        ],
    }
