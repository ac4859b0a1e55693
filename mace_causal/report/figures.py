"""The figures of an audit, as plain JSON values. docs/audit.md describes each of them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import permutations
from typing import Any, get_args

import numpy as np

from mace_causal.report.applicants import Applicant
from mace_causal.report.confidence import CONFIDENCE, bootstrap, share, share_gap, share_ratio
from mace_causal.report.levers import in_own_units, moves_of, price_list
from mace_causal.report.overshoot import BROKEN, Fate, Verdict
from mace_causal.report.roster import Roster
from mace_causal.report.twins import largest_gap, twin_figures
from mace_causal.results.findings import THE_MODEL, Status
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


def audit_figures(
    world: World,
    roster: Roster,
    reference: Label | None,
    applicants: Sequence[Applicant],
    options: Options,
    with_twins: bool,
    overshoot: float | None,
    seed: int,
) -> dict[str, Any]:
    """`overshoot` is the one that plain plans were put to, if any."""
    members: dict[Label | None, list[Applicant]] = {label: [] for label in roster.labels}
    if roster.by is not None:
        for applicant in applicants:
            members.setdefault(applicant.group, []).append(applicant)
    edges, moves = _bin_edges(_costs(applicants)), moves_of(world, options.method)

    def summary(people: Sequence[Applicant]) -> dict[str, Any]:
        fates = [person.fate for person in people if person.fate]
        return {
            **_summary(world, people, edges, seed),
            **_turned_down(world, people),
            "levers": list(in_own_units(moves, _plans(people))),
            "lasting": overshoot and _lasting(fates, seed),
        }

    groups = {label: summary(people) for label, people in members.items()}

    def gap(label: Label) -> dict[str, Any]:
        both = groups[label], groups[reference]
        accepted = [(each["statuses"]["already_accepted"], each["judged"]) for each in both]
        recourse = [(each["plans"], each["rejected"]) for each in both]
        costs = _costs(members[label]), _costs(members[reference])
        return {
            "group": label,
            "reference": reference,
            "accepted": share_gap(*accepted),
            "recourse": share_gap(*recourse),
            "accepted_ratio": share_ratio(*accepted),
            "recourse_ratio": share_ratio(*recourse),
            "mean_cost": bootstrap(np.mean, *costs, seed=seed),
            "median_cost": bootstrap(np.median, *costs, seed=seed),
        }

    return {
        "format": FORMAT,
        "by": roster.by,
        "by_is_feature": roster.feature is not None,
        "reference": reference,
        "method": options.method,
        "epsilon": float(options.epsilon),
        "with_twins": with_twins,
        "with_reasons": options.with_reasons,
        "policy": [condition.text for condition in world.policy],
        "robust": _cases(options.robust),
        "plan_confidence": options.confidence and asdict(options.confidence),
        "with_scenarios": sum(person.result.scenarios is not None for person in applicants),
        "lasting_overshoot": overshoot and _as_json(overshoot),
        "outcome": world.outcome,
        "confidence": CONFIDENCE,
        "seed": seed,
        "cost_bins": edges,
        "prices": price_list(world, moves),
        "overall": summary(applicants),
        "groups": [{"group": label, **figures} for label, figures in groups.items()],
        "gaps": [gap(label) for label in roster.labels if label != reference],
        "twins": [
            {"group": label, "twin_group": other, **twin_figures(paired, other, seed)}
            for label, other in permutations(roster.labels, 2)
            if (paired := [person for person in members[label] if other in person.twins])
        ],
        "largest_twin_gap": largest_gap(applicants),
        "people": list(map(_person, applicants)),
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


def _plans(people: Sequence[Applicant]) -> list[Result]:
    return [person.result for person in people if person.result.status in ("optimal", "feasible")]


def _costs(people: Sequence[Applicant]) -> list[float]:
    return [plan.cost or 0.0 for plan in _plans(people)]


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
    plans = _plans(people)
    verdicts = Counter(plan.outcome.verdict for plan in plans if plan.outcome)
    actions = Counter(action for plan in plans for action in _kinds_of_action(world, plan))
    conflicts = Counter(
        (tuple(sorted(p.conflict)), p.conflict.is_minimal) for p in people if p.conflict is not None
    )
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
        "with_preferences": sum(bool(person.result.preferences) for person in people),
        "with_warnings": sum(bool(plan.warnings) for plan in plans),
        "actions": [
            {"action": action, "label": label, "count": count} for (action, label), count in _ranked(actions)
        ],
        "conflicts": [
            {"conflict": list(conflict), "is_minimal": is_minimal, "count": count}
            for (conflict, is_minimal), count in _ranked(conflicts)
        ],
    }


def _turned_down(world: World, people: Sequence[Applicant]) -> dict[str, Any]:
    causes = [p.result.rejected_by for p in people if p.result.status not in ("already_accepted", "error")]
    return {
        "rejected_by": [
            {
                "condition": condition,
                "count": sum(condition in own for own in causes),
                "alone": sum(set(own) == {condition} for own in causes),
            }
            for condition in dict.fromkeys([THE_MODEL, *(policy.text for policy in world.policy)])
        ],
        "rejected_by_policy_alone": sum(bool(own) and THE_MODEL not in own for own in causes),
        # Accepted as they are, but not in every robust case, or short of the outcome's goal.
        "rejected_by_nothing": causes.count(()),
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


def _kinds_of_action(world: World, result: Result) -> Iterator[tuple[str, str]]:
    """A plan's steps without their amounts, so that they can be counted: by name, and by label."""
    yield from ((name, name) for name in result.joint_actions)
    for name, action in result.actions.items():
        old, end = result.factual.get(name), ""
        if isinstance(action, Add):
            verb = "raise" if action.amount > 0 else "lower"
        elif action.value == old:
            verb = "hold"
        elif is_number(old):
            verb = "raise" if action.value > old else "lower"
        else:
            verb, end = "change", f" to {show(action.value)}"
        yield f"{verb} {name}{end}", f"{verb} {world.variables[name].label or name}{end}"


def _person(applicant: Applicant) -> dict[str, Any]:
    result, fate = applicant.result, applicant.fate
    return {
        "row": applicant.row,
        "id": applicant.id,
        "group": applicant.group,
        "status": result.status,
        "rejected_by": list(result.rejected_by),
        "preferences": result.preferences,
        "cost": result.cost,
        "plan": plan_in_words(result),
        "follows": consequences(result),
        "verdict": result.outcome and result.outcome.verdict,
        "conflict": None if applicant.conflict is None else list(applicant.conflict),
        "conflict_is_minimal": None if applicant.conflict is None else applicant.conflict.is_minimal,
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
