"""Problem files: TOML with the same words as `Problem`. docs/problem-file.md describes every key."""

import unicodedata
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from mace_causal.assurance.digests import model_digest
from mace_causal.assurance.evidence import Sources, cutoff_of
from mace_causal.files.models import ModelFiles, model_files, model_parts
from mace_causal.files.problems.data import doubts_without_data, read_data, with_model_codes
from mace_causal.files.problems.robust import case_digests, digest_of, read_robust
from mace_causal.files.problems.schema import ProblemKeys, read_keys, saved_models
from mace_causal.files.problems.scm import fitted_scm, written_scm
from mace_causal.files.problems.validation import errors_at
from mace_causal.files.tables.options import TableOptions
from mace_causal.predictors.reading import inspect_model, require_isolation_forest
from mace_causal.predictors.statements import stating
from mace_causal.problem import Problem, add_warnings, compiled_of, data_of, set_default_robust, set_sources
from mace_causal.solving.compiling import policy_sources, rule_sources, when_sources
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.parser import Source
from mace_causal.spec.feature import Feature

_IN_TOML = {
    "bounds=(lower, upper)": "bounds = [lower, upper]",
    "Target(low=50000)": "target = { low = 50000 }",
    'kind="': 'kind = "',
    'role="': 'role = "',
}
"""Advice in Python's spelling, and the same in a file's."""


def load_problem(path: str | PathLike[str], *, allow_pickle: bool = False) -> Problem:
    """Read a problem file. A pickled model can run any code, so only the caller can allow one."""
    file = Path(path)
    try:
        with model_files(allow_pickle) as models:
            keys = read_keys(file)
            with stating(keys.functions):
                problem, features = _problem(file, keys, models)
                robust = read_robust(
                    file, keys.model_copy(update={"features": features}), models, data_of(problem)
                )
        add_warnings(problem, *models.warnings)
        set_sources(problem, _sources(file, keys, problem))
        if robust:
            with errors_at(file, "robust"):
                set_default_robust(problem, robust, case_digests(keys))
        return problem
    except RecourseError as error:
        message = str(error)
        for python, toml in _IN_TOML.items():
            message = message.replace(python, toml)
        if "under [table]" in message:
            message += (
                "\nFor the problem's data, options go under [table]: flags apply only to the applicants."
            )
        if not unicodedata.is_normalized("NFC", message):
            message += (
                "\nAn accent here is a character of its own, as macOS may store it. Type the word again."
            )
        raise RecourseError(message) from None


def problem_inputs(path: str | PathLike[str]) -> list[Path]:
    """The problem file and every file that it refers to."""
    keys = read_keys(Path(path))
    models, named = saved_models(keys), _inputs(Path(path), keys)
    return [part for item in named for part in (model_parts(item) if item in models else [item])]


def _inputs(file: Path, keys: ProblemKeys) -> list[Path]:
    named: list[object] = [file, keys.data, keys.plausibility]
    named += [model.path for model in (keys.model, *keys.robust.models)]
    for scm in (keys.scm, *keys.robust.scms):
        named += [scm.graph, *scm.equations.values()]
    return list(dict.fromkeys(item for item in named if isinstance(item, Path)))


def problem_table(path: str | PathLike[str]) -> TableOptions:
    """What the file says under [table]."""
    return read_keys(Path(path)).table


def _sources(file: Path, keys: ProblemKeys, problem: Problem) -> Sources:
    """Hashed as they are loaded, since a file may change while the problem lives on."""
    compiled, digests = compiled_of(problem), {path: digest_of(path, keys) for path in _inputs(file, keys)}
    own = digests.pop(file)
    model = digests.pop(keys.model.path) if keys.model.path else model_digest(compiled)
    others = {_from(file.parent, path): digest for path, digest in digests.items()}
    return Sources(model, own, cutoff_of(compiled), others)


def _from(folder: Path, path: Path) -> str:
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def _problem(file: Path, keys: ProblemKeys, models: ModelFiles) -> tuple[Problem, Mapping[str, Feature]]:
    """The problem, and its features as equations are fitted on them."""
    model: Any = keys.model.rule
    if keys.model.path:
        with errors_at(file, "model", "path"):
            model = models.load(keys.model.path)
    forest, of_forest = None, list[str]()
    if keys.plausibility:
        with errors_at(file, "plausibility"):
            forest = models.load(keys.plausibility)
            of_forest = _forest_columns(forest, model) if keys.data else []
    written, drawn = written_scm(file, ("scm",), keys.scm, models)
    data, features = None, dict(keys.features)
    if keys.data:
        with errors_at(file):
            mentioned = [*written.graph, *_mentioned(keys), *of_forest]
            outcome = keys.outcome.name if keys.outcome else None
            data = read_data(keys.data, keys.table, model, keys.features, mentioned, outcome)
            features |= with_model_codes(features, model, data, outcome)
    scm = fitted_scm(file, ("scm",), keys.scm, written, drawn, data, features)
    with errors_at(file):
        problem = Problem(
            model,
            data=data,
            features=keys.features,
            scm=scm,
            policy=keys.policy,
            rules=keys.rules,
            joint_actions=keys.joint_actions,
            cost=keys.cost,
            target=keys.target,
            outcome=keys.outcome,
            max_actions=keys.max_actions,
            plausibility=forest,
            functions=keys.functions,
        )
    if data is None:
        add_warnings(problem, *doubts_without_data(model, compiled_of(problem).columns))
    return problem, features


def _forest_columns(forest: Any, model: Any) -> list[str]:
    """The columns that the data must keep for the forest, beyond the model's."""
    require_isolation_forest(forest)
    if (read := inspect_model(forest)).names:
        return list(read.names)
    # The data are read in the model's order, which is the forest's only if both were fitted on such an array.
    if isinstance(model, str) or (main := inspect_model(model)).names or main.count != read.count:
        raise RecourseError(
            f"The IsolationForest was fitted on an array of {read.count} unnamed columns, and it is not "
            "clear which they are. Fit it on a DataFrame."
        )
    return []


def _mentioned(keys: ProblemKeys) -> list[str]:
    """The names in policy, rules, conditions and effects."""
    sources = [*policy_sources(keys.policy), *rule_sources(keys.rules)]
    sources += when_sources(keys.features, keys.joint_actions).values()
    if keys.outcome and keys.outcome.goal is not None:
        sources.append(Source(keys.outcome.goal, "the outcome's goal"))
    effects = [name for joint in keys.joint_actions for name in joint.effects]
    return [*(name for source in sources for name in source.names()), *effects]
