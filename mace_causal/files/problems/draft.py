"""A first problem file, drafted from a model and its data."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mace_causal.files.models import model_files
from mace_causal.files.problems.data import read_data
from mace_causal.files.problems.draft_hints import proposal
from mace_causal.files.problems.draft_points import usual_points
from mace_causal.files.problems.draft_target import named_harm, wanted_class
from mace_causal.files.problems.draft_trends import sampled_rows, trends
from mace_causal.files.problems.schema import FORMAT
from mace_causal.files.problems.toml import toml_key, toml_value
from mace_causal.files.tables import TableOptions, read_table
from mace_causal.files.tables.matching import fold
from mace_causal.predictors.forms import Point
from mace_causal.predictors.reading import Reading, inspect_model, read_checked
from mace_causal.predictors.statements import Statement, stating
from mace_causal.solving.compiling import model_columns
from mace_causal.solving.variables import infer_variables
from mace_causal.spec.codes import likely_codes
from mace_causal.spec.dummies import dummy_groups
from mace_causal.spec.errors import RecourseError, listing, suggestion, unknown
from mace_causal.spec.feature import Feature, as_label
from mace_causal.spec.feature_inference import with_dummies_joined
from mace_causal.spec.goals import Target
from mace_causal.spec.numbers import show
from mace_causal.spec.scm import SCM
from mace_causal.spec.variable import Direction, Variable

_MOST_SHOWN = 6

_TOP = """
# The cost of a plan: l1, l0, l2, linf, percentile, or a mix such as { l0 = 0.1, l1 = 1.0 }.
cost = "l1"

# Knock-outs: whoever fails one is rejected, whatever the model says.
# policy = ["x <= 35"]

# Conditions that every plan must meet, over old.x, new.x and acts(x).
# rules = ["new.x <= 1.2 * old.x"]
# max_actions = 3
"""
_ROBUST = """
# People seldom do exactly what a plan says, and the cheapest plan may work only within a narrow gap in the
# model. With overshoot = 1, a plan must still work for someone who makes any of its changes up to twice as
# large. Use inf for "at least" and "at most" plans, or delete this table for the very cheapest plan.
[robust]
overshoot = 1"""
_FEATURES = """
# Kinds, ranges and categories come from the data. Under any feature you can write:
#   role = "immutable"        it never changes; "mutable" changes only through its causes
#   direction = "increase"    or "decrease"
#   bounds = [0, 100]         the values that it may take; a change costs its share of this range
#   kind = "ordinal"          with categories = [...] from lowest to highest
#   weight = 2                a change costs twice as much
#   label = "Annual income"   with unit = "$", for letters
# Also step, min_change, max_change, scale, fixed_cost, when, intervention, transitions, codes and default."""
_TRENDS = """\
#
# A direction is proposed where the model clearly favours one, so that a quirk of the model does not become
# advice such as "lower your income". These are proposals: a trend is what the model has learnt, and not what
# people can or should do. Each one rules plans out, so delete any that you do not want."""
_CAUSES = """
# What causes what. Each line names an effect and its causes; the equation is fitted from the data.
# Then look again at their directions. An effect's direction also forbids its causes to push it the other
# way, which can leave people with no plan. And a cause's trend was judged with its effects held still.
[scm.fit]
# effect = ["cause", "another_cause"]
"""


@dataclass
class Draft:
    lines: list[str] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)
    """What the user should confirm."""
    directions: dict[str, Direction] = field(default_factory=dict)
    """Those that come from the model's trends, and so hold only for the target that was guessed."""
    codes: dict[str, list[float]] = field(default_factory=dict)

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def guess(self, subject: str, key: str, value: Any, reason: str) -> None:
        self.lines += [f"# Confirm: {reason}.", f"{key} = {toml_value(value)}"]
        self.guesses.append(f"{subject}{key} = {toml_value(value)} ({reason})")


def draft_problem(
    data_file: Path,
    model_file: Path,
    folder: Path,
    options: TableOptions,
    ignored: Sequence[str] = (),
    allow_pickle: bool = False,
    functions: Mapping[str, Statement] | None = None,
) -> Draft:
    """A problem file that loads from `folder`. `ignored` are columns that an array model does not take."""
    with model_files(allow_pickle) as models, stating(functions):
        draft = _draft(models.load(model_file), data_file, model_file, folder, options, ignored)
    if functions:
        draft.lines += ["# What the model's own functions compute.", "[functions]"]
        draft.lines += [*(f"{toml_key(name)} = {_stated(each)}" for name, each in functions.items()), ""]
    return draft


def _stated(statement: Statement) -> str:
    if isinstance(statement, str):
        return toml_value(statement)
    return "{ " + ", ".join(f"{toml_key(key)} = {toml_value(text)}" for key, text in statement.items()) + " }"


def _draft(
    model: Any, data_file: Path, model_file: Path, folder: Path, options: TableOptions, ignored: Sequence[str]
) -> Draft:
    by_position = inspect_model(model).names is None
    listed = _positional(model, data_file, options, ignored) if by_position else {}
    data = read_data(data_file, options, model, listed)
    columns = model_columns(model, data, listed, None)
    inputs = inspect_model(model, columns)
    read = [column for column in columns if column not in inputs.ignored]
    for column in read:
        if column not in data:
            hint = suggestion(column, [name for name in data.columns if name not in columns] or data.columns)
            hint = hint.replace("Choose from", "Give the model's own training data; this file has")
            raise RecourseError(f"The model reads {column!r}, and {data_file} has no such column. {hint}")
    # Where the list of features is what names the model's columns, it cannot hold groups as well.
    must_list = by_position and len(data.columns) > len(columns)
    groups = {} if must_list else dummy_groups(data, read)
    data = with_dummies_joined(data, groups)
    variables = infer_variables(model, columns, data, groups, SCM({}), (), None)
    numeric = [v.name for v in variables.values() if not v.has_categories and v.name not in inputs.categories]
    if codes := _further_codes(data, [variables[name] for name in numeric]):
        coded = {name: Feature(codes=found) for name, found in codes.items()}
        variables = infer_variables(model, columns, data, groups | coded, SCM({}), (), None)

    draft = Draft(["# A recourse problem. See how it is understood with `mace-causal check`."], codes=codes)
    draft.lines += [f"format = {FORMAT}", f"data = {_relative(data_file, folder)}", ""]
    reading = read_checked(model, columns, variables, data)
    rows = sampled_rows(reading, variables, data)
    others = data[[name for name in data if name not in columns and name not in variables]]
    target = _add_target(draft, reading, rows, others)
    # What a name says comes first: age rises, whichever way the model would have it go.
    # Numbers that the model takes as categories may be mere codes, whose order means nothing.
    unsettled = [v for v in variables.values() if not proposal(v) and v.name not in inputs.categories]
    draft.directions = trends(reading, target, unsettled, rows)
    if draft.directions:
        draft.lines.append(
            "# The directions proposed below lead to this target. If you change it, change them too."
        )
    draft.lines += [_TOP, "[model]", f"path = {_relative(model_file, folder)}"]
    if given := {key: value for key, value in asdict(options).items() if value not in (None, ())}:
        draft.lines += ["", "[table]", *(f"{key} = {toml_value(value)}" for key, value in given.items())]
    draft.lines += [_ROBUST, _FEATURES, *([_TRENDS] if draft.directions else [])]
    if by_position:
        order = f"the model has no column names, so it is taken to read {listing(columns)}, in that order"
        draft.lines.append(f"# Confirm: {order}.")
        draft.guesses.append(order)
    for name in columns if must_list else variables:
        draft.lines += ["", f"[features.{toml_key(name)}]"]
        if name in variables:
            _add_feature(draft, variables[name], groups.get(name))
    draft.lines.append(_CAUSES)
    return draft


def _further_codes(data: pd.DataFrame, variables: Sequence[Variable]) -> dict[str, list[float]]:
    """Where the data suggest codes that the model does not name. Declared codes replace the model's own."""
    named = {v.name: [int(c) if c.denominator == 1 else float(c) for c in v.codes] for v in variables}
    return {
        name: sorted({*found, *named[name]})
        for name, found in likely_codes(data, named).items()
        if data[name].isin(set(found).difference(named[name])).any()
    }


def _positional(model: Any, path: Path, options: TableOptions, ignored: Sequence[str]) -> dict[str, Feature]:
    """The columns of a model that was fitted on an array."""
    titles = list(read_table(path, options).columns)
    for name in ignored:
        if fold(name) not in map(fold, titles):
            raise unknown("column", name, titles, "--ignore")
    kept, count = [t for t in titles if fold(t) not in map(fold, ignored)], inspect_model(model).count
    if len(kept) != count:
        advice = "Name each of the others with --ignore." if len(kept) > count else "Give it all of them."
        raise RecourseError(
            f"The model was fitted on an array of {count} unnamed columns, and {path} offers {len(kept)}: "
            f"{listing(kept)}. {advice}"
        )
    return dict.fromkeys(kept, Feature())


def _relative(path: Path, folder: Path) -> str:
    located = path.parent.resolve() / path.name
    with suppress(ValueError):  # On another Windows drive it stays absolute.
        located = Path(os.path.relpath(located, folder.resolve()))
    return toml_value(located.as_posix())


def _add_target(draft: Draft, reading: Reading, rows: Sequence[Point], unread: pd.DataFrame) -> Target:
    """`unread` are the columns that the model does not read, such as the label."""
    if reading.scores.classes is not None:
        classes = [as_label(label) for label in reading.scores.classes]
        wanted, why = wanted_class(classes, unread)
        reason = f"the class that people want, among {_some(classes, 20)}"
        draft.guess("", "target", wanted, f"{reason}; {why}" if why else reason)
        draft.lines.append(f"# With a cut-off: target = {toml_value({'label': wanted, 'probability': 0.7})}")
        if points := usual_points(reading, Target(wanted), rows):
            draft.lines.append(f"# In the scorecard's points, here its median: target = {toml_value(points)}")
        return Target(wanted)
    median = float(f"{np.median(reading.native.numbers('predict', rows or reading.points)[:, 0]):.4g}")
    harm = named_harm(list(unread.select_dtypes("number").columns))
    target = Target(high=median) if harm else Target(low=median)
    points = usual_points(reading, target, rows)
    kind, figure = ("scorecard", "score") if points else ("regressor", "prediction")
    reason = f"the model is a {kind}, and this is its median {figure}"
    if harm:
        reason += f"; the label seems to be {harm!r}, which is named like a harm"
    draft.guess("", "target", points or {"high" if harm else "low": median}, reason)
    draft.lines.append(f"# Give low, high or both: the {figure}s that count as accepted.")
    return target


def _add_feature(draft: Draft, variable: Variable, group: Feature | None) -> None:
    subject = f"{toml_key(variable.name)}: "
    if group:
        draft.lines.append(f"categories = {toml_value(group.categories)}")
        reason = f"{len(group.dummies or ())} columns of 0 and 1 are one feature"
        if None in variable.dummies:
            reason += f", which is {toml_value(variable.categories[-1])} when all are 0"
        draft.lines += [f"# Confirm: {reason}.", f"dummies = {toml_value(group.dummies)}"]
        draft.guesses.append(subject + reason)
    elif variable.has_categories:
        draft.lines.append(f"# {variable.kind}: {_some(variable.categories, _MOST_SHOWN)}")
    elif variable.bounds:
        draft.lines.append(
            f"# {variable.kind}, from {show(variable.bounds[0])} to {show(variable.bounds[1])}"
        )
    if codes := draft.codes.get(variable.name):
        draft.lines += [
            "# Confirm: these look like labels, not quantities. Plans neither change nor end on them.",
            f"codes = {toml_value(codes)}",
        ]
    elif variable.codes:
        listed = ", ".join(f"{float(code):.15g}" for code in variable.codes)
        draft.lines.append(f"# The model's special codes are {listed}. Plans neither change nor end on them.")
    if proposed := proposal(variable):
        draft.guess(subject, *proposed)
    elif direction := draft.directions.get(variable.name):
        favoured = "higher" if direction == "increase" else "lower"
        draft.lines += [f"# Confirm: the model favours {favoured} values.", f'direction = "{direction}"']


def _some(labels: Sequence[Any], most: int) -> str:
    more = f" and {len(labels) - most:,} more" if len(labels) > most else ""
    return ", ".join(map(toml_value, labels[:most])) + more
