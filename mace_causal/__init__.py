"""Exact, causal algorithmic recourse: the cheapest thing to do, with a proof that nothing is cheaper."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mace_causal import datasets
    from mace_causal.files.graphs import read_graph
    from mace_causal.files.problems import load_problem
    from mace_causal.predictors.reading import register_reader
    from mace_causal.problem import Problem
    from mace_causal.report.audit import audit
    from mace_causal.results.result import Result
    from mace_causal.spec.actions import Add, JointAction, Set
    from mace_causal.spec.confidence import Confidence
    from mace_causal.spec.errors import RecourseError
    from mace_causal.spec.feature import Feature
    from mace_causal.spec.goals import Outcome, Target
    from mace_causal.spec.robust import Robust
    from mace_causal.spec.scm import SCM
    from mace_causal.studies.from_python import run_experiment
    from mace_causal.studies.refit import simulate_refit

__all__ = [
    "SCM",
    "Add",
    "Confidence",
    "Feature",
    "JointAction",
    "Outcome",
    "Problem",
    "RecourseError",
    "Result",
    "Robust",
    "Set",
    "Target",
    "audit",
    "datasets",
    "load_problem",
    "read_graph",
    "register_reader",
    "run_experiment",
    "simulate_refit",
]

# Loaded on first use, so that `mace-causal --help` needs neither pandas nor a solver.
_HOMES = {
    "SCM": "spec.scm",
    "Add": "spec.actions",
    "Confidence": "spec.confidence",
    "Feature": "spec.feature",
    "JointAction": "spec.actions",
    "Outcome": "spec.goals",
    "Problem": "problem",
    "RecourseError": "spec.errors",
    "Result": "results.result",
    "Robust": "spec.robust",
    "Set": "spec.actions",
    "Target": "spec.goals",
    "audit": "report.audit",
    "load_problem": "files.problems",
    "read_graph": "files.graphs",
    "register_reader": "predictors.reading",
    "run_experiment": "studies.from_python",
    "simulate_refit": "studies.refit",
}


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module(f"{__name__}.datasets")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
