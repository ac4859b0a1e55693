"""Whether a saved result tells truly who turned its row down, and what the model's figures are."""

import math
from collections.abc import Iterator

from mace_causal.predictors.forms import as_point
from mace_causal.results.findings import THE_MODEL, Prediction
from mace_causal.results.result import Result
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import show
from mace_causal.spec.variable import State


def decision_faults(compiled: CompiledProblem, result: Result) -> list[str]:
    """For a result that is no error, and whose counterfactual is known to be right."""
    # The first release saved neither, so there an empty `rejected_by` claims nothing.
    if not (result.evidence or result.rejected_by or result.prediction):
        return []
    try:
        compiled = compiled.widened_for(result.factual)
        states = [compiled.read(row)[1] for row in (result.factual, result.counterfactual) if row is not None]
        faults = list(_rejection_faults(compiled, result.rejected_by, states[0]))
        if result.prediction:
            faults += _prediction_faults(compiled, result.prediction, states)
    except RecourseError as problem:
        return [str(problem).rstrip(".")]
    return faults


def _rejection_faults(compiled: CompiledProblem, saved: tuple[str, ...], row: State) -> Iterator[str]:
    names = [THE_MODEL, *(policy.text for policy in compiled.world.policy)]
    found = [
        name for name, judge in zip(names, compiled.acceptance, strict=True) if not judge.judge([row])[0]
    ]
    if sorted(found) != sorted(map(str, saved)):
        now, then = (" and ".join(map(str, each)) or "nothing" for each in (found, saved))
        yield f"the row is rejected by {now}, not by {then}"


def _prediction_faults(compiled: CompiledProblem, saved: Prediction, states: list[State]) -> Iterator[str]:
    model = compiled.model
    if saved.measure != model.measure:
        yield f"its prediction is a {saved.measure}, which is not what the model gives"
        return
    if len(states) == 1 and saved.after is not None:
        yield "it has a prediction after a plan, but no plan"
    claims = (("before", saved.before), ("after", saved.after))
    for (when, claimed), state, figure in zip(claims, states, model.predictions(states), strict=False):
        # A library rounds otherwise in a batch than for one row.
        rounding = 1e-6 + sum(float(form.outputs(as_point(state))[1].max()) for form in model.forms)
        if not (
            isinstance(claimed, int | float) and math.isclose(claimed, figure, rel_tol=1e-5, abs_tol=rounding)
        ):
            yield f"the model's {saved.measure} {when} the plan is {show(figure, 6)}, not {show(claimed, 6)}"
