"""An experiment from Python, where problems, methods and SCMs can be objects as well as names."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from mace_causal.files.problems.toml import toml_value
from mace_causal.problem import Problem
from mace_causal.results.result import Result
from mace_causal.runtime.pool import Processes, count_jobs
from mace_causal.semantics.request import METHODS
from mace_causal.spec.errors import RecourseError, unknown
from mace_causal.spec.robust import Robust
from mace_causal.spec.scm import SCM
from mace_causal.spec.scm_fitting import MECHANISMS
from mace_causal.studies.baseline import NEAREST
from mace_causal.studies.cells import Record
from mace_causal.studies.experiment import Experiment
from mace_causal.studies.grid import FORMAT, Grid, GridKeys, Objects
from mace_causal.studies.own_methods import OwnMethod, checked
from mace_causal.studies.requirements import NONE, OWN

_SINGLE = ("people", "time_limit", "judge", "samples")
_TAKEN = (*METHODS, NEAREST, *MECHANISMS, OWN, NONE)
_SCORES = ("allowed", "valid", "improving", "cost", "gap")
_IN_PYTHON = {
    "--resume": "resume=True",
    "--overwrite": "overwrite=True",
    "--out": "out",
    "--data-dir": "data_dir",
    "--method ": "",
    "--confidence 0.9, or ": "",
}


def run_experiment(
    out: str | PathLike[str] | None = None,
    *,
    n_jobs: int = 1,
    resume: bool = False,
    overwrite: bool = False,
    data_dir: str | PathLike[str] | None = None,
    allow_pickle: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """What `mace-causal experiment` does, with a row for each person and setting. See docs/experiments.md.

    `settings` are the keys of an experiment file. With `out`, the records, tables and figures are saved.
    """
    if resume and out is None:
        raise RecourseError("resume=True needs the folder of the earlier run. Give it as out.")
    width = count_jobs(n_jobs, "n_jobs")
    try:
        with ExitStack() as stack:
            study = Experiment(
                _grid(settings),
                "experiment",
                Path(stack.enter_context(TemporaryDirectory()) if out is None else out),
                data_dir=None if data_dir is None else Path(data_dir),
                allow_pickle=allow_pickle,
                resume=resume,
                overwrite=overwrite,
            )
            pool = stack.enter_context(closing(Processes(width))) if width > 1 else None
            for _ in study.run(stack.enter_context(study.open()), pool):
                pass
            if out is not None:
                study.report()
            return pd.DataFrame(map(_flat, study.read())).astype(dict.fromkeys(_SCORES[:3], "boolean"))
    except RecourseError as error:
        message = str(error)
        for flag, keyword in _IN_PYTHON.items():
            message = message.replace(flag, keyword)
        raise RecourseError(message) from None


def _grid(settings: Mapping[str, Any]) -> Grid:
    known = [key for key in GridKeys.model_fields if key != "format"]
    for key in settings.keys() - set(known):
        raise unknown("setting", key, known)
    given = {key: _plain(key, value) for key, value in settings.items() if value is not None}
    if isinstance(judge := given.get("judge"), SCM):
        given["judge"] = "judge"
    problems = _named(given, "datasets", lambda value: isinstance(value, Problem))
    functions = _named(given, "methods", callable)
    scms = _named(given, "scms", lambda value: isinstance(value, SCM))
    robust = _named(given, "robust", lambda value: isinstance(value, Robust))
    if isinstance(judge, SCM):
        given["judge"] = next((name for name, scm in scms.items() if scm is judge), "judge")
        if scms.setdefault(given["judge"], judge) is not judge:
            raise RecourseError("In scms, the name 'judge' is taken. Give another.")
    for key, value in given.items():
        try:
            toml_value(value)
        except (TypeError, ValueError, AttributeError):
            raise RecourseError(
                f"{key} cannot be {value!r}. See docs/experiments.md for its values."
            ) from None
    keys = GridKeys.from_toml({"format": FORMAT, **given}, Path("run_experiment")).given()
    own = {name: OwnMethod.given(name, checked(f"The method {name}", f)) for name, f in functions.items()}
    own |= {
        name: OwnMethod.named(name) for name in keys.get("methods", ()) if ":" in name and name not in own
    }
    del keys["format"]
    return Grid(**keys, own_methods=own, objects=Objects(problems, scms, robust))


def _plain(key: str, value: Any) -> Any:
    """As a file would hold it. One value stands for a list of one."""

    def item(each: Any) -> Any:
        if isinstance(each, PathLike):
            return str(each)
        return each.item() if isinstance(each, np.generic) else each

    if key in _SINGLE or (isinstance(value, Mapping) and key != "costs"):
        return item(value)
    is_list = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    return [item(each) for each in (value if is_list else [value])]


def _named(given: dict[str, Any], key: str, is_object: Callable[[Any], bool]) -> dict[str, Any]:
    """Put names in the place of an axis's objects, and return the objects by those names.

    An entry is a name, an object, or a mapping from names to objects.
    """
    if key not in given:
        return {}
    names, objects = [], dict[str, Any]()
    for at, entry in enumerate([given[key]] if isinstance(given[key], Mapping) else given[key], start=1):
        if is_object(entry):
            entry = {getattr(entry, "__name__", f"{type(entry).__name__} {at}"): entry}
        if not isinstance(entry, Mapping):
            names.append(entry)
            continue
        for name, value in entry.items():
            if not (isinstance(name, str) and is_object(value)):
                raise RecourseError(
                    f"In {key}, a mapping gives names to objects, and not {name!r} to {value!r}."
                )
            if name in (*_TAKEN, *objects):
                raise RecourseError(
                    f'In {key}, the name {name!r} is taken. Give another, as {{"mine": ...}}.'
                )
            names.append(name)
            objects[name] = value
    given[key] = names
    return objects


def _flat(record: Record) -> Record:
    score = record.get("score", {})
    return {
        **{"norm" if axis == "cost" else axis: value for axis, value in record["cell"].items()},
        "row": record["row"],
        "status": record["status"],
        **{key: score.get(key) for key in _SCORES},
        "cost": score.get("cost", record["cost"]),
        "seconds": record["seconds"],
        "actions": Result.from_dict(record).actions,
        "message": record["message"] or score.get("message"),
    }
