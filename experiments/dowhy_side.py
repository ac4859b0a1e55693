"""DoWhy's half of `against_dowhy`, run in DoWhy's environment: python -m experiments.dowhy_side JOB ANSWERS.

The equations are written a second time here, in NumPy, so that nothing of ours stands between the two.
"""

import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from dowhy import gcm  # type: ignore[import-not-found]
from dowhy.gcm.ml.regression import InvertibleExponentialFunction  # type: ignore[import-not-found]

EQUATIONS: dict[str, dict[str, Callable[[Any], Any]]] = {
    "linear": {
        "x2": lambda p: -0.8 * p.x1,
        "x3": lambda p: 0.5 * p.x1 + 1.5 * p.x2 + 2,
        "x4": lambda p: 0.3 * p.x2 - 0.7 * p.x3,
    },
    "polynomial": {"x2": lambda p: p.x1, "x3": lambda p: np.sqrt(3) * p.x1 * p.x2**2},
    "smooth": {
        "x2": lambda p: 3 * np.tanh(p.x1),
        "x3": lambda p: np.exp(p.x1 / 2) + 2 / (1 + np.exp(-p.x2)),
        "x4": lambda p: np.log(1 + p.x2**2) + p.x3 / np.sqrt(1 + p.x1**2),
    },
    "piecewise": {
        "x2": lambda p: np.where(p.x1 > 0.25, 2 * p.x1, -p.x1),
        "x3": lambda p: np.maximum(p.x1, p.x2) - np.abs(p.x2 - 1),
    },
}
# Inside an exponential, with the noise.
LOGARITHMS: dict[str, Callable[[Any], Any]] = {
    "x2": lambda p: np.log(p.x1),
    "x3": lambda p: np.log(p.x1 + p.x2),
}


class Known(gcm.ml.PredictionModel):  # type: ignore[misc]
    """A mechanism that is given, which `gcm.fit` leaves alone."""

    def __init__(self, function: Callable[[Any], Any], parents: list[str]) -> None:
        self.function, self.parents = function, parents

    def fit(self, X: Any, Y: Any) -> None:
        pass

    def predict(self, X: Any) -> Any:
        # DoWhy passes the parents in sorted order.
        frame = pd.DataFrame(X, columns=sorted(self.parents))[self.parents]
        return np.asarray(self.function(frame), dtype=float).reshape(-1, 1)

    def clone(self) -> "Known":
        return self


def mechanism(name: str, child: str, parents: list[str], regressors: dict[str, Any]) -> Any:
    if child in regressors:
        fitted = regressors[child]
        return gcm.AdditiveNoiseModel(Known(fitted.predict, list(fitted.feature_names_in_)))
    if name == "german":
        return gcm.AdditiveNoiseModel(gcm.ml.create_linear_regressor())
    if name == "multiplicative":
        inner = Known(LOGARITHMS[child], parents)
        return gcm.PostNonlinearModel(inner, gcm.EmpiricalDistribution(), InvertibleExponentialFunction())
    return gcm.AdditiveNoiseModel(Known(EQUATIONS[name][child], parents))


def counterfactuals(name: str, case: dict[str, Any]) -> list[dict[str, float]]:
    data, graph = pd.DataFrame(case["data"]), nx.DiGraph(case["edges"])
    model = gcm.InvertibleStructuralCausalModel(graph)
    for node in graph:
        parents = list(graph.predecessors(node))
        model.set_causal_mechanism(
            node,
            mechanism(name, node, parents, case["regressors"]) if parents else gcm.EmpiricalDistribution(),
        )
    gcm.fit(model, data)
    answers = []
    for index, plan in case["queries"]:
        actions = {node: _intervention(soft, value) for node, (soft, value) in plan.items()}
        new = gcm.counterfactual_samples(model, actions, observed_data=data.iloc[[index]])
        answers.append({node: float(new[node].iloc[0]) for node in graph})
    return answers


def _intervention(soft: bool, value: float) -> Callable[[Any], Any]:
    return lambda natural: natural + value if soft else value


if __name__ == "__main__":
    gcm.config.disable_progress_bars()
    job, out = map(Path, sys.argv[1:])
    cases = pickle.loads(job.read_bytes())
    out.write_bytes(pickle.dumps({name: counterfactuals(name, case) for name, case in cases.items()}))
