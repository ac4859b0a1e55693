"""How people fare beside their counterfactual twins, as plain JSON values."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mace_causal.report.applicants import Applicant
from mace_causal.report.confidence import bootstrap
from mace_causal.results.result import Result
from mace_causal.spec.variable import Label

_PAIRS = ("both_accepted", "priced", "only_person", "only_twin", "neither", "undecided", "error")


def twin_figures(people: Sequence[Applicant], other: Label, seed: int) -> dict[str, Any]:
    """Two accepted twins would water the gap down, and an infeasible one has no cost. Those are counted."""
    pairs = [(person.result, person.twins[other]) for person in people]
    kinds = Counter(_kind_of_pair(*pair) for pair in pairs)
    priced = list(_priced((person, other) for person in people))
    gaps = [pair["gap"] for pair in priced]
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
        "not_proved_cheapest": sum(not pair["is_proved"] for pair in priced),
        "mean_gap": bootstrap(np.mean, gaps, seed=seed),
        "median_gap": bootstrap(np.median, gaps, seed=seed),
        "largest_gap": _largest(priced),
    }


def largest_gap(people: Sequence[Applicant]) -> dict[str, Any] | None:
    """Between anyone and any of their twins, whichever of the two pays more."""
    return _largest(_priced((person, other) for person in people for other in person.twins))


def _largest(priced: Iterable[dict[str, Any]]) -> dict[str, Any] | None:
    return max(priced, key=lambda pair: abs(pair["gap"]), default=None)


def _priced(pairs: Iterable[tuple[Applicant, Label]]) -> Iterable[dict[str, Any]]:
    for person, other in pairs:
        own, twin = person.result, person.twins[other]
        if _kind_of_pair(own, twin) == "priced":
            yield {
                "row": person.row,
                "id": person.id,
                "group": person.group,
                "twin_group": other,
                "cost": own.cost,
                "twin_cost": twin.cost,
                "gap": (twin.cost or 0.0) - (own.cost or 0.0),
                "is_proved": "feasible" not in (own.status, twin.status),
            }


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
