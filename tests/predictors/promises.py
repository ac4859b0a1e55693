"""What every type of model must pass. The truth is always the library's own prediction on a DataFrame."""

import itertools
import math
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

import mace_causal as mc
from mace_causal.engines import FASTEST_FIRST
from mace_causal.files.results import writing
from mace_causal.files.results.flat import columns_for
from mace_causal.problem import compiled_of
from tests.assurance.test_certificates import second_opinion
from tests.predictors import zoo
from tests.predictors.probing import library_accepts
from tests.properties.test_brute_force import solve

ZOO_DOMAINS = {
    "years": list(range(7)),
    "income": [step * 3 / 10 for step in range(8)],
    "owner": [False, True],
    "job": list(zoo.JOBS),
    "grade": list(zoo.GRADES),
}
_CHANGE_OF_CATEGORY = 0.35


@dataclass
class Setup:
    """A fitted model, on a table whose columns have so few values that brute force is cheap."""

    model: object
    table: pd.DataFrame = field(default_factory=zoo.table)
    target: mc.Target | None = None
    domains: dict = field(default_factory=lambda: ZOO_DOMAINS)
    """By column: evenly spaced numbers, or categories. A row's gaps and other values, such as codes, stay."""
    judge: Callable | None = None
    """Whether the library accepts each row of a DataFrame, if it lacks scikit-learn's methods."""
    options: dict = field(default_factory=dict)
    """Further arguments of `Problem`."""

    @cached_property
    def numbers(self):
        return [name for name, values in self.domains.items() if type(values[0]) in (int, float)]

    @cached_property
    def problem(self):
        features = {}
        for name, values in self.domains.items():
            if name not in self.numbers:
                features[name] = mc.Feature(kind="categorical", categories=values, weight=_CHANGE_OF_CATEGORY)
            else:
                kind, step = "integer" if type(values[0]) is int else "real", round(values[1] - values[0], 9)
                features[name] = mc.Feature(kind=kind, bounds=(values[0], values[-1]), step=step)
        return mc.Problem(self.model, data=self.table, features=features, target=self.target, **self.options)

    def frame(self, rows):
        frame = pd.DataFrame(rows)[list(self.table.columns)]
        return frame.where(frame.notna(), np.nan).astype(self.table.dtypes.to_dict())

    def accepts(self, rows):
        with warnings.catch_warnings(action="ignore"):
            if self.judge:
                return np.asarray(self.judge(self.frame(rows)), dtype=bool)
            target = self.target or mc.Target(self.model.classes_[1])
            return np.ravel(library_accepts(self.model, self.frame(rows), target))

    def rejected(self, count):
        """Rejected rows: first one with a gap in each column that has any, then others."""
        rows = self.table[~self.accepts(self.table.to_dict("records"))].drop_duplicates()
        gaps = [rows[rows[name].isna()].head(1) for name in rows.columns]
        return pd.concat([*gaps, rows.dropna()]).head(count).to_dict("records")

    def cost(self, row, new):
        total = 0.0
        for name, values in self.domains.items():
            if row[name] in values and new[name] != row[name]:
                is_number = name in self.numbers
                total += abs(new[name] - row[name]) / np.ptp(values) if is_number else _CHANGE_OF_CATEGORY
        return total

    def points_around(self, row):
        free = [name for name, values in self.domains.items() if row[name] in values]
        return [
            row | dict(zip(free, v, strict=True)) for v in itertools.product(*map(self.domains.get, free))
        ]

    def least_cost(self, row):
        points = self.points_around(row)
        costs = (self.cost(row, point) for point in itertools.compress(points, self.accepts(points)))
        return min(costs, default=math.inf)


def check_thresholds(setup, thresholds=None, most_unsure=0.02):
    """On every cut and one float either side, the reading's verdict is the library's.

    `thresholds` are the library's own, by raw column. They find a cut that the reading has lost.
    """
    compiled, rng = compiled_of(setup.problem), np.random.default_rng(0)
    decision, variables = compiled.model.decision, compiled.world.variables
    table = setup.table.to_dict("records")
    rows = table[:120]
    for name, cuts in [*decision.form.cuts().items(), *(thresholds or {}).items()]:
        for cut in np.unique([cut for cut in cuts if abs(cut) < 1e30]) if name in setup.numbers else ():
            around = [np.nextafter(cut, -np.inf), cut, np.nextafter(cut, np.inf)]
            if variables[name].kind == "integer":
                around = [math.ceil(cut) - 1, math.floor(cut), math.floor(cut) + 1]
            low, *_, high = setup.domains[name]
            for index in rng.integers(len(table), size=3):
                rows += [table[index] | {name: x} for x in around if low <= x <= high]

    def number(name, cell):
        categories = variables[name].categories
        return math.nan if pd.isna(cell) else float(categories.index(cell) if categories else cell)

    points = [{name: number(name, row[name]) for name in compiled.model.features} for row in rows]
    truth, verdicts = setup.accepts(rows), [decision.verdict(point) for point in points]
    assert 0 < truth.sum() < len(truth)
    assert compiled.model.accepts(points).tolist() == truth.tolist()
    for row, verdict, accepted in zip(rows, verdicts, truth, strict=True):
        assert verdict in (None, accepted), row
    assert verdicts.count(None) <= most_unsure * len(rows)


def through_our_csv(problem, result):
    """The counterfactual as pandas reads it from the file that `solve --out` writes."""
    variables = compiled_of(problem).world.variables
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "plans.csv")
        layout = writing(path, columns_for(list(result.factual), variables))
        path.write_bytes(layout.header + layout.encode({"row": 1, "id": None, **result.to_dict()}))
        (saved,) = pd.read_csv(path).to_dict("records")
    return {name: saved[f"new.{name}"] for name in result.factual}


def check_costs(setup, rows=3, engines=FASTEST_FIRST):
    """Each engine that applies finds brute force's cost, with a plan that passes after a trip through CSV."""
    plans = 0
    for row in setup.rejected(rows):
        least = setup.least_cost(row)
        for result in filter(None, (solve(setup.problem, row, engine=engine) for engine in engines)):
            assert result.status == ("optimal" if least < math.inf else "infeasible"), (result.engine, row)
            if least < math.inf:
                assert result.lower_bound - 1e-9 <= least <= result.cost + 1e-9, (result.engine, row)
                assert result.cost <= least + 1e-4
                assert setup.accepts([result.counterfactual, through_our_csv(setup.problem, result)]).all()
                plans += 1
    assert plans


def check_assurances(setup):
    """A certificate that cvc5 confirms, and ranges under an overshoot in which the library accepts."""
    problem = setup.problem
    row = next(row for row in setup.rejected(10) if setup.least_cost(row) < math.inf)
    plain = problem.solve(row)
    assert second_opinion(problem.certificate(plain)) == "unsat"

    robust = problem.solve(row, robust=mc.Robust(overshoot=1))
    assert robust.status in ("optimal", "infeasible")
    assert robust.lower_bound >= plain.lower_bound - 1e-4
    for result in (plain, robust) if robust.status == "optimal" else (plain,):
        spans = {}
        for name, (low, high) in result.ranges.items():
            whole = type(setup.domains[name][0]) is int
            spans[name] = range(math.ceil(low), math.floor(high) + 1) if whole else np.linspace(low, high, 9)
            if result is robust:
                values = setup.domains[name]
                twice = np.clip(2 * result.counterfactual[name] - row[name], values[0], values[-1])
                assert low - 1e-9 <= twice <= high + 1e-9
        landings = (dict(zip(spans, values, strict=True)) for values in itertools.product(*spans.values()))
        assert setup.accepts([result.counterfactual | landing for landing in landings]).all()
