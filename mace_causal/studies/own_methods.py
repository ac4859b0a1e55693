"""A researcher's own method: finding it, calling it, and reading what it returns."""

import os
import re
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from importlib import import_module, invalidate_caches
from inspect import signature
from pathlib import Path
from typing import Any

import pandas as pd

from mace_causal.problem import Problem, compiled_of
from mace_causal.results.result import Result
from mace_causal.spec.confidence import Confidence
from mace_causal.spec.errors import RecourseError, suggestion
from mace_causal.spec.robust import Robust
from mace_causal.spec.rows import read_plan, show_action
from mace_causal.spec.scm import SCM
from mace_causal.studies.code_digests import module_digest, object_digest

_NAME = re.compile(r"(?!\d)\w+(\.\w+)*:(?!\d)\w+(\.\w+)*")
_LONGEST_MESSAGE = 500


@dataclass(frozen=True)
class Setting:
    """What a method is told besides the row. The fields are described in docs/experiments.md."""

    problem: Problem
    model: Any
    scm: SCM
    data: pd.DataFrame
    confidence: Confidence | None
    robust: Robust | None
    seed: int
    time_limit: float


Method = Callable[[dict[str, Any], Setting], Any]


@dataclass(frozen=True)
class OwnMethod:
    label: str
    function: Method
    digest: str

    @classmethod
    def named(cls, name: str) -> "OwnMethod":
        """From `module:function`. The module is installed, or in the working folder."""
        module = name.partition(":")[0]
        if not _NAME.fullmatch(name) or module.endswith(".py"):
            raise RecourseError(
                f"--method {name} is not of the form module:function. For the function plan in mine.py, in "
                "this folder, give --method mine:plan."
            )
        _find(name, os.getcwd())
        digest = module_digest(module)
        return cls(name, partial(_call_named, name, os.getcwd(), digest), digest)

    @classmethod
    def given(cls, label: str, function: Method) -> "OwnMethod":
        return cls(label, function, object_digest(function))

    def __call__(self, row: Mapping[str, Any], setting: Setting) -> Result:
        """Its answer, not yet judged. It gets copies, so that no call can spoil the next."""
        arguments = dict(row), replace(setting, data=setting.data.copy())
        started = time.perf_counter()
        try:
            # Standard output is for the tables.
            with redirect_stdout(sys.stderr):
                answer = self.function(*arguments)
        except (Exception, SystemExit) as error:
            return self.failed(f"It raised {_described(error)}")
        seconds = time.perf_counter() - started
        try:
            return replace(self._read(answer, row, setting.problem), seconds=seconds)
        except RecourseError as error:
            return self.failed(f"It returned no plan that can be read. {error}")

    def failed(self, reason: str) -> Result:
        return Result(status="error", method=self.label, message=reason[:_LONGEST_MESSAGE])

    def _read(self, answer: Any, row: Mapping[str, Any], problem: Problem) -> Result:
        compiled = compiled_of(problem)
        result = Result(status="unknown", method=self.label, factual=compiled.show(*compiled.read(row)))
        joint_actions: tuple[str, ...] = ()
        if isinstance(answer, Result):
            answer, joint_actions = None if answer.cost is None else answer.actions, answer.joint_actions
        if answer is None:
            return replace(result, message="It gave no plan.")
        if not isinstance(answer, Mapping):
            raise RecourseError(
                'Return actions, as in {"salary": Set(85000)}, a Result or None, '
                f"not {type(answer).__name__}."
            )
        plan, variables = read_plan(compiled.world, answer, joint_actions), compiled.world.variables
        actions = {name: show_action(variables[name], action) for name, action in plan.actions.items()}
        return replace(result, status="feasible", actions=actions, joint_actions=plan.joint_actions)


def _call_named(name: str, folder: str, digest: str, row: dict[str, Any], setting: Setting) -> Any:
    return _unchanged(name, folder, digest)(row, setting)


@cache
def _unchanged(name: str, folder: str, digest: str) -> Method:
    """A worker imports the method for itself, perhaps long after the run began."""
    function = _find(name, folder)
    if module_digest(name.partition(":")[0]) != digest:
        raise RecourseError("its code was edited during the run. Start again with --overwrite.")
    return function


def _find(name: str, folder: str) -> Method:
    module, _, path = name.partition(":")
    # Last, so that no file there can stand in for a library.
    if folder not in sys.path:
        sys.path.append(folder)
    invalidate_caches()
    try:
        with redirect_stdout(sys.stderr):
            imported = import_module(module)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            raise RecourseError(
                f"--method {name}: there is no module {module!r}. Install it, or run from the folder that "
                f"holds {module.replace('.', '/')}.py."
            ) from None
        raise RecourseError(f"--method {name}: importing it raised {_described(error)}. Mend that.") from None
    try:
        function = reduce(getattr, path.split("."), imported)
    except AttributeError:
        hint = suggestion(path, [key for key, value in vars(imported).items() if callable(value)])
        where = getattr(imported, "__file__", None) or module
        raise RecourseError(f"--method {name}: {where} has no {path!r}. {hint}") from None
    return checked(f"--method {name}", function)


def checked(name: str, function: Any) -> Method:
    """Refuse now what would fail for every person."""
    try:
        signature(function).bind("row", "setting")
    except TypeError:
        raise RecourseError(f"{name} must be a function of two arguments, (row, setting).") from None
    except ValueError:
        pass  # Compiled code may not tell.
    method: Method = function
    return method


def _described(error: BaseException) -> str:
    """With the last line that is not ours."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = Path(__file__).parents[1]
    theirs = [f for f in frames if f.filename[0] != "<" and not Path(f.filename).is_relative_to(ours)]
    own = [f for f in theirs if f.filename == theirs[0].filename]
    is_placed = own and not isinstance(error, SyntaxError)
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if is_placed else ""
    return f"{type(error).__name__}{place}: {error}"
