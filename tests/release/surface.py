"""All that a program can use of the package, as plain JSON, and how two such snapshots may differ.

Nothing here knows an internal module, so the same code describes the release and every later version.
"""

import dataclasses
import inspect
from collections.abc import Sequence
from unittest.mock import patch

import pandas as pd
import typer

import mace_causal as mc
from mace_causal.cli import main

BASES = (ValueError, tuple, Sequence)
TABLES = ("adult", "german_credit", "salary_and_balance")
HOOKS = ("__getitem__", "__iter__", "__len__", "__str__", "_repr_html_")
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
STARS = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}
ROW = {"training": 2, "score": 3, "skill": 3}


def hiring():
    training = [0, 2, 4, 12, 16, 20]
    skill = [value / 2 for value in training]
    return mc.Problem(
        "score >= 6",
        data=pd.DataFrame({"training": training, "skill": skill, "score": skill}),
        scm=mc.SCM({"skill": "0.5 * training", "score": "skill"}),
        outcome=mc.Outcome("skill", "skill >= 5"),
    )


def hopeless():
    return mc.Problem("score >= 6", features={"score": mc.Feature(bounds=(0, 5))})


def python_surface():
    """Each public name, and each member of the objects that a program builds or is given."""
    from sklearn.linear_model import LogisticRegression

    found = {}
    for prefix, module in (("", mc), ("datasets.", mc.datasets)):
        found |= {prefix + name: describe(getattr(module, name)) for name in module.__all__}

    problem, smt = hiring(), {"engine": "smt"}
    result = problem.solve(ROW, robust=mc.Robust(radius=0.01), **smt)
    results = problem.solve_many([ROW], robust=mc.Robust(radius=0.01), **smt)
    # Those that have no public class go by the call that returns them.
    objects = {
        "Add": mc.Add(1),
        "Feature": mc.Feature(),
        "JointAction": mc.JointAction("study", {"score": mc.Add(1)}, 1),
        "Outcome": mc.Outcome("skill"),
        "Problem": problem,
        "RecourseError": mc.RecourseError(),
        "Result": result,
        "Robust": mc.Robust(),
        "SCM": mc.SCM({}),
        "Set": mc.Set(1),
        "Target": mc.Target(),
        "Problem.loosening()": hopeless().loosening({"score": 3}, **smt),
        "Problem.score()": problem.score(ROW, {"score": mc.Set(7)}, **smt),
        "Problem.solve_many()": results,
        "Problem.stability()": problem.stability(),
        "Result.conflict": hopeless().solve({"score": 3}, **smt).conflict,
        "Result.outcome": result.outcome,
        "Result.robust": result.robust,
    }
    for name, instance in objects.items():
        found |= members(name, instance)

    tables = {
        "Problem.solve_many().to_frame()": results.to_frame(),
        "Result.to_dict()": result.to_dict(),
        "simulate_refit()": mc.simulate_refit(problem, LogisticRegression(), methods=["mint"], **smt),
        **{f"datasets.{n}()": getattr(mc.datasets, n)() for n in TABLES},
    }
    return found | {f"{name}[{key!r}]": {"is": "key"} for name, table in tables.items() for key in table}


def members(name, instance):
    """A field, an inherited field and a property are all the same to a caller: an attribute."""
    kind = type(instance)
    foreign = [base for base in kind.__mro__[1:] if base.__module__ in ("builtins", "collections.abc")]
    inherited = {member for base in foreign for member in dir(base)}
    public = [member for member in dir(instance) if not member.startswith("_") and member not in inherited]
    found = {f"{name}.{member}": describe(getattr(instance, member)) for member in public}
    for hook in HOOKS:
        if getattr(kind, hook, None) is not getattr(object, hook, None):
            found[f"{name}.{hook}"] = {"is": "hook"}
    return found | {f"{name} as {b.__name__}": {"is": "base"} for b in BASES if isinstance(instance, b)}


def describe(value):
    if inspect.isclass(value):
        return {"is": "class", "parameters": {} if issubclass(value, Exception) else parameters(value)}
    if inspect.isroutine(value):
        on_class = inspect.ismethod(value) and inspect.isclass(value.__self__)
        return {"is": "class method" if on_class else "function", "parameters": parameters(value)}
    return {"is": "attribute"}


def parameters(function):
    """Order is kept only where a caller can rely on it: among parameters that may be given by position."""
    fields = dataclasses.fields(function) if dataclasses.is_dataclass(function) else ()
    made = {f.name: f.default_factory() for f in fields if f.default_factory is not dataclasses.MISSING}
    found = {}
    for position, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        kind = parameter.kind.name
        entry = {"kind": kind, "required": parameter.default is parameter.empty and kind not in STARS}
        if kind in POSITIONAL:
            entry["position"] = position
        if parameter.default is not parameter.empty:
            entry["default"] = repr(made.get(name, parameter.default))
        if not name.startswith("_"):
            found[STARS.get(kind, name)] = entry
    return found


def command_line():
    """The commands as Typer holds them, caught as `main` is about to run them."""
    with patch.object(typer.Typer, "__call__", autospec=True) as run:
        main([])
    return typer.main.get_command(run.call_args.args[0])


def command_surface():
    top = command_line()
    commands = {"mace-causal": top, **{f"mace-causal {name}": c for name, c in top.commands.items()}}
    return {name: {"is": "command", "parameters": flags(command)} for name, command in commands.items()}


def flags(command):
    """Arguments go by their position, and flags by each of their spellings."""
    found, position = {}, 0
    for parameter in command.params:
        entry = {"repeats": parameter.multiple, "required": parameter.required}
        entry["takes a value"] = not getattr(parameter, "is_flag", False)
        if not parameter.required:
            entry["default"] = None if parameter.default is None else str(parameter.default)
        if parameter.param_type_name == "argument":
            position += 1
            found[f"argument {position}"] = entry
        else:
            found |= dict.fromkeys([*parameter.opts, *parameter.secondary_opts], entry)
    return found


def breaks(released, today):
    """A sentence for each way in which a program written for `released` could fail under `today`."""
    found = []
    for name, old in released.items():
        if name not in today:
            found.append(f"{name} is gone")
        elif today[name]["is"] != old["is"]:
            found.append(f"{name} has changed from {old['is']} to {today[name]['is']}")
        else:
            before, now = old.get("parameters", {}), today[name].get("parameters", {})
            for key in before | now:
                if key not in now:
                    found.append(f"{name}: {key} is gone")
                elif key not in before and now[key]["required"]:
                    found.append(f"{name}: {key} is new and required")
                elif key in before and now[key] != before[key]:
                    found.append(f"{name}: {key} has changed from {before[key]} to {now[key]}")
    return found
