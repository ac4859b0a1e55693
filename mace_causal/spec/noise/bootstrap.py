"""Trees and networks have no posterior in closed form, so each is fitted again on resamples of its rows."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from mace_causal.spec.noise.functions import DrawnTrees, Functions, Hinges
from mace_causal.spec.noise.gaussian_process import standardising
from mace_causal.spec.numbers import Floats, Ints

REFITS = 50


@dataclass(frozen=True, eq=False)
class Refits:
    functions: Functions

    def draw(self, count: int, rng: np.random.Generator) -> Functions:
        return self.functions.picked(rng.integers(REFITS, size=count))


def new_estimator(mechanism: str, rows: int, classify: bool, seed: int = 0) -> Any:
    """The tree or the network of `SCM.fit`."""
    from sklearn.neural_network import MLPClassifier, MLPRegressor
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    if mechanism == "tree":
        tree = DecisionTreeClassifier if classify else DecisionTreeRegressor
        return tree(max_depth=5, min_samples_leaf=min(5, 1 + rows // 20), random_state=seed)
    network = MLPClassifier if classify else MLPRegressor
    return network(hidden_layer_sizes=(8,), solver="lbfgs", max_iter=500, random_state=seed)


def fitted_estimator(mechanism: str, design: Floats, observed: Floats, classify: bool, seed: int = 0) -> Any:
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return new_estimator(mechanism, len(design), classify, seed).fit(design, observed)


def refit_trees(design: Floats, observed: Floats, classes: int) -> Refits:
    trees = [model.tree_ for model in _refitted("tree", design, observed, classes)]
    roots = np.cumsum([0, *(tree.node_count for tree in trees)])[:-1]
    values = np.concatenate([tree.value[:, 0, :] for tree in trees])
    if classes:
        # Half a row more of each class, so that a pure leaf does not make any other class impossible.
        rows = np.concatenate([tree.n_node_samples for tree in trees])
        logs = np.log(values * rows[:, None] + 0.5)
        values = logs[:, 1:] - logs[:, :1]

    def children(side: str) -> Ints:
        return np.concatenate([getattr(tree, side) + root for tree, root in zip(trees, roots, strict=True)])

    axis, cut = (np.concatenate([getattr(tree, key) for tree in trees]) for key in ("feature", "threshold"))
    return Refits(DrawnTrees(roots, axis, cut, children("children_left"), children("children_right"), values))


def refit_networks(design: Floats, observed: Floats, classes: int) -> Refits:
    centre, spread = standardising(design)
    level, size = (0.0, 1.0) if classes else (observed.mean(), observed.std() or 1.0)
    models = list(_refitted("network", (design - centre) / spread, (observed - level) / size, classes))
    directions, bends = (np.array([model.coefs_[depth] for model in models]) for depth in (0, 1))
    offsets, bias = (np.array([model.intercepts_[depth] for model in models]) for depth in (0, 1))
    if classes > 2:
        bends, bias = bends[..., 1:] - bends[..., :1], bias[..., 1:] - bias[..., :1]
    slopes = np.zeros((REFITS, design.shape[1], bias.shape[1]))
    return Refits(Hinges(centre, spread, bias * size + level, slopes, directions, offsets, bends * size))


def _refitted(mechanism: str, design: Floats, observed: Floats, classes: int) -> Iterator[Any]:
    rng = np.random.default_rng(0)
    one_of_each_class = np.unique(observed, return_index=True)[1][:classes]
    for seed in range(REFITS):
        rows = np.append(one_of_each_class, rng.integers(len(design), size=len(design) - classes))
        yield fitted_estimator(mechanism, design[rows], observed[rows], bool(classes), seed)
