"""The public face: a model, a causal world, and what may be done in it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import pandas as pd

from mace_causal.assembly import assemble
from mace_causal.batch import solve_all
from mace_causal.counterfactual import simulate
from mace_causal.options import Options
from mace_causal.result import Result, Results
from mace_causal.scoring import Score, compared, judge, read_plan
from mace_causal.solving import Setting, solve_rows
from mace_causal.spec.actions import Action, JointAction
from mace_causal.spec.cost import Cost
from mace_causal.spec.errors import RecourseError, listing
from mace_causal.spec.feature import Feature
from mace_causal.spec.outcome import Outcome
from mace_causal.spec.person import Person
from mace_causal.spec.rows import as_record, read_state
from mace_causal.spec.scm import SCM


class Problem:
    """A recourse problem. The model is read and checked here, once; see docs/api.md for the arguments."""

    def __init__(
        self,
        model: Any,
        *,
        data: pd.DataFrame | None = None,
        features: Mapping[str, Feature] | None = None,
        scm: SCM | None = None,
        rules: Sequence[str] = (),
        joint_actions: Sequence[JointAction] = (),
        cost: str | Mapping[str, float] = "l1",
        target: Any = None,
        outcome: Outcome | None = None,
        max_actions: int | None = None,
    ) -> None:
        _expect("data", data, pd.DataFrame | None, "a pandas DataFrame")
        _expect("features", features, Mapping | None, "names mapped to Feature(...)")
        _expect("scm", scm, SCM | None, "an SCM(...) or SCM.fit(...)")
        _expect("outcome", outcome, Outcome | None, "an Outcome(name, goal)")
        _expect("rules", rules, Iterable, "a list of texts")
        _expect("joint_actions", joint_actions, Iterable, "a list of JointAction(...)")
        joint_actions, rules = list(joint_actions), [rules] if isinstance(rules, str) else list(rules)
        for name, feature in (features or {}).items():
            _expect(f"features[{name!r}]", feature, Feature, "a Feature(...)")
        for joint in joint_actions:
            _expect("Each of joint_actions", joint, JointAction, "a JointAction(...)")
        if max_actions is not None and not (isinstance(max_actions, Integral) and max_actions >= 0):
            raise RecourseError(f"max_actions must be a whole number, at least 0, not {max_actions!r}.")
        if data is not None and data.columns.has_duplicates:
            twice = listing(data.columns[data.columns.duplicated()])
            raise RecourseError(f"The data have more than one column named {twice}. Rename or drop one.")
        world, read, columns = assemble(
            model, data, features or {}, scm or SCM({}), rules, joint_actions, Cost.of(cost), target, outcome
        )
        self._data = data
        self._setting = Setting(replace(world, max_actions=max_actions), read, columns)

    def solve(
        self,
        row: Any,
        *,
        method: str = "mint",
        epsilon: float = 1e-4,
        time_limit: float | None = 60,
        engine: str = "auto",
    ) -> Result:
        """The cheapest plan for one row: a dict, a Series or a one-row DataFrame."""
        options = self._options(method, epsilon, time_limit, engine)
        (answer,) = solve_rows(self._setting, [row], options)
        if isinstance(answer, RecourseError):
            raise answer
        return answer

    def solve_many(
        self,
        rows: Any,
        *,
        n_jobs: int = 1,
        method: str = "mint",
        epsilon: float = 1e-4,
        time_limit: float | None = 60,
        engine: str = "auto",
    ) -> Results:
        """A result for each row of a DataFrame or a list, in order. A bad row gets status `error`."""
        options = self._options(method, epsilon, time_limit, engine)
        if isinstance(rows, pd.DataFrame):
            records = (
                dict(zip(rows.columns, row, strict=True)) for row in rows.itertuples(index=False, name=None)
            )
            return Results(solve_all(self._setting, records, options, n_jobs), rows.index)
        if isinstance(rows, Mapping | pd.Series | str) or not isinstance(rows, Iterable):
            raise RecourseError("solve_many takes a DataFrame or a list of rows. For one row, use solve.")
        return Results(solve_all(self._setting, rows, options, n_jobs))

    def simulate(
        self, row: Any, actions: Mapping[str, Action], joint_actions: Iterable[str] = ()
    ) -> dict[str, Any]:
        """The structural counterfactual of any actions, allowed or not."""
        world, record = self._setting.world, as_record(row)
        new = simulate(Person(world, read_state(world, record)), read_plan(world, actions, joint_actions))
        return self._setting.show(record, new)

    def score(
        self,
        row: Any,
        actions: Mapping[str, Action],
        joint_actions: Iterable[str] = (),
        *,
        method: str = "mint",
        epsilon: float = 1e-4,
        time_limit: float | None = 60,
        engine: str = "auto",
    ) -> Score:
        """Whether a plan is allowed, whether it works, its cost, and its gap to the method's optimum."""
        options = self._options(method, epsilon, time_limit, engine)
        score = judge(self._setting, row, read_plan(self._setting.world, actions, joint_actions), options)
        return compared(
            score, self.solve(row, method=method, epsilon=epsilon, time_limit=time_limit, engine=engine)
        )

    def _options(self, *values: Any) -> Options:
        options = Options(*values)
        options.check_against(self._setting.world)
        return options


def _expect(name: str, value: object, kind: Any, wanted: str) -> None:
    if not isinstance(value, kind):
        raise RecourseError(f"{name} must be {wanted}, not {type(value).__name__}.")


def setting_of(problem: Problem) -> Setting:
    """The problem as read, for the commands and reports in this package."""
    return problem._setting


def data_of(problem: Problem) -> pd.DataFrame | None:
    return problem._data
