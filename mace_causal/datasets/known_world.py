"""People drawn from a known SCM. Their noise is kept, so the true effect of any action can be told."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from mace_causal.problem import Problem
from mace_causal.spec.actions import Action, Add, Set
from mace_causal.spec.errors import RecourseError, unknown
from mace_causal.spec.feature import Feature, is_number
from mace_causal.spec.goals import Outcome
from mace_causal.spec.sampling import propagate
from mace_causal.spec.scm import SCM


@dataclass(frozen=True, eq=False)
class KnownWorld:
    scm: SCM
    features: Mapping[str, Feature]
    outcome: Outcome | None
    cost: str
    data: pd.DataFrame = field(repr=False)
    """The features and then the label, which is the outcome where there is one."""
    noise: pd.DataFrame = field(repr=False)

    def problem(self, model: Any, **changes: Any) -> Problem:
        """The paper's problem for this model. `changes` replace arguments of `Problem`, such as `scm`."""
        own = {"features": self.features, "scm": self.scm, "outcome": self.outcome, "cost": self.cost}
        return Problem(model, **{"data": self.data, **own, **changes})

    def after(self, row: int, actions: Mapping[str, Action]) -> dict[str, Any]:
        """What truly becomes of the person in this row of `data`, outcome included, if they so act."""
        if not is_number(row) or row not in self.noise.index:
            raise RecourseError(
                f"Give the row's number in data, from 0 to {len(self.data) - 1}, not {row!r}."
            )
        if not isinstance(actions, Mapping):
            raise RecourseError('Actions map features to Set or Add, as in {"x1": Set(2)}.')
        for name, action in actions.items():
            if name not in self.features:
                raise unknown("feature", name, self.features, "the actions")
            size = action.value if isinstance(action, Set) else getattr(action, "amount", None)
            if not (isinstance(action, Set | Add) and is_number(size)):
                raise RecourseError(f"The action on {name!r} must Set or Add a number, and is {action!r}.")
        new = propagate(self.scm, self.noise.loc[[row]], actions)
        return {name: new[name].item() for name in self.data.columns if name in new}
