"""The structural causal model, as the user states it."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from types import MappingProxyType
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from mace_causal.spec.errors import RecourseError, unknown
from mace_causal.spec.expressions.parser import Source
from mace_causal.spec.frames import from_polars
from mace_causal.spec.noise.fits import Fit, fit_of, rows_to_keep
from mace_causal.spec.noise.laws import Law, StatedLaw
from mace_causal.spec.sampling import draw_noise, propagate
from mace_causal.spec.scm_fitting import fit_equation


class SCM:
    """Each child's equation, as text or as a fitted model with named inputs.

    `edges` are (parent, child) arrows with no known equation, `hidden` are variables that no row holds, and
    `noiseless` are those that their equation determines in full. `noise` has the law of each variable's
    noise, as a SciPy distribution. Only `sample`, and a query with a confidence, need it.
    """

    def __init__(
        self,
        equations: Mapping[str, Any],
        *,
        edges: Iterable[tuple[str, str]] = (),
        hidden: Iterable[str] = (),
        noiseless: Iterable[str] = (),
        noise: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(equations, Mapping):
            raise RecourseError(
                'An SCM takes children mapped to equations, as in {"balance": "0.3 * salary"}.'
            )
        self._equations = dict(equations)
        self.edges = tuple(map(_edge, edges))
        self.hidden = (hidden,) if isinstance(hidden, str) else tuple(hidden)
        self.noiseless = (noiseless,) if isinstance(noiseless, str) else tuple(noiseless)
        self._graph = nx.DiGraph(self.edges)
        for child, equation in self._equations.items():
            self._graph.add_node(child)
            self._graph.add_edges_from((parent, child) for parent in parents_in(child, equation))
        _refuse_cycles(self._graph)
        if not isinstance(noise, Mapping | None):
            raise RecourseError('noise maps variables to laws, as in {"x": scipy.stats.norm(0, 1)}.')
        self._stated = {name: StatedLaw.of(name, law) for name, law in (noise or {}).items()}
        self._graph.add_nodes_from(self._stated)
        self._fits = {child: fit for child, given in self._equations.items() if (fit := fit_of(given))}
        self._roots = pd.DataFrame()
        for name in self.hidden:
            if name not in self._graph:
                raise unknown("variable", name, self._graph, "the SCM's hidden")
        for name in self.noiseless:
            if name not in self._equations:
                raise unknown("equation", name, self._equations, "the SCM's noiseless")
            if name in self._stated:
                raise RecourseError(f"{name!r} is noiseless, but its noise has a law. Remove one of the two.")

    @property
    def equations(self) -> Mapping[str, Any]:
        return MappingProxyType(self._equations)

    @property
    def noise(self) -> Mapping[str, Any]:
        """The laws that were given."""
        return MappingProxyType({name: law.frozen for name, law in self._stated.items()})

    @property
    def _laws(self) -> dict[str, Law]:
        """Those, and the residuals of the other fitted equations."""
        return {child: fit.residuals for child, fit in self._fits.items() if fit.residuals} | self._stated

    @property
    def graph(self) -> Any:
        """A `networkx.DiGraph` with an arrow from each parent to its child."""
        return self._graph.copy()

    @classmethod
    def fit(cls, data: Any, graph: Any, mechanism: str | Mapping[str, str] = "linear") -> "SCM":
        """Fit each child on its parents. `graph` maps children to parents, or is a `networkx.DiGraph`.

        `mechanism` is linear, polynomial, tree, network or gp: one for all, or by child.
        """
        data, hidden = from_polars(data), []
        if isinstance(graph, nx.DiGraph):
            hidden = [
                name for name, seen in graph.nodes(data="observed") if seen is False and graph.degree(name)
            ]
            parents = {child: list(graph.predecessors(child)) for child in graph}
        elif isinstance(graph, Mapping):
            parents = {c: [p] if isinstance(p, str) else list(dict.fromkeys(p)) for c, p in graph.items()}
        else:
            raise RecourseError(
                "The graph must map each child to its parents, or be a networkx.DiGraph. For a DOT or GML "
                "file, pass read_graph(path)."
            )
        _refuse_cycles(nx.DiGraph([(parent, child) for child in parents for parent in parents[child]]))
        chosen = mechanism if isinstance(mechanism, Mapping) else dict.fromkeys(parents, mechanism)
        for child in chosen:
            if child not in parents:
                raise unknown("child", child, parents, "mechanism")
        fittable = {c: p for c, p in parents.items() if p and not {c, *p} & set(hidden)}
        fitted = {c: fit_equation(data, c, p, chosen.get(c, "linear")) for c, p in fittable.items()}
        scm = cls(
            fitted,
            edges=[(parent, c) for c, p in parents.items() if c not in fittable for parent in p],
            hidden=hidden,
        )
        if fitted:
            roots = data[[n for n, count in scm._graph.in_degree if not count and n in data]].dropna()
            others = (name for name in roots if roots[name].dtype.kind not in "biuf")
            scm._roots = roots.astype(dict.fromkeys(others, "category")).iloc[rows_to_keep(len(roots))]
        return scm

    @classmethod
    def bootstrap(
        cls,
        data: Any,
        graph: Any,
        mechanism: str | Mapping[str, str] = "linear",
        *,
        n: int = 10,
        seed: int = 0,
    ) -> list["SCM"]:
        """`fit` on each of n resamples of the data, for `Robust(scms=...)`."""
        data = from_polars(data)
        if not isinstance(n, int) or n < 1 or not hasattr(data, "iloc"):
            raise RecourseError("SCM.bootstrap takes a DataFrame, a graph, and n of at least 1.")
        draws = np.random.default_rng(seed).integers(max(len(data), 1), size=(n, len(data)))
        return [cls.fit(data.iloc[rows].reset_index(drop=True), graph, mechanism) for rows in draws]

    def sample(self, n: int, seed: int = 0) -> pd.DataFrame:
        """n rows, with a column for each variable that is not hidden."""
        if not all(isinstance(number, Integral) for number in (n, seed)) or n < 1 or seed < 0:
            raise RecourseError("sample takes whole numbers: n of at least 1, and a seed of at least 0.")
        return propagate(self, draw_noise(self, n, seed)).drop(columns=list(self.hidden))

    def __repr__(self) -> str:
        extras = {
            "edges": self.edges,
            "hidden": self.hidden,
            "noiseless": self.noiseless,
            "noise": self._stated,
        }
        return f"SCM({self._equations!r}{''.join(f', {k}={v!r}' for k, v in extras.items() if v)})"


def fits_of(scm: SCM) -> Mapping[str, Fit]:
    """By child, for the equations that `SCM.fit` made."""
    return scm._fits


def laws_of(scm: SCM) -> Mapping[str, Law]:
    return scm._laws


def equation_source(child: str, text: str) -> Source:
    return Source(text, f"the equation of {child!r}")


def parents_in(child: str, equation: Any) -> list[str]:
    """The variables that an equation reads."""
    if isinstance(equation, str):
        return equation_source(child, equation).names()
    # The second is CatBoost's name for them.
    inputs = getattr(equation, "feature_names_in_", getattr(equation, "feature_names_", None))
    if inputs is None:
        raise RecourseError(
            f"The equation of {child!r} ({type(equation).__name__}) must be text, or a fitted model with "
            "named inputs. Fit it on a DataFrame of the parents."
        )
    return [str(name) for name in inputs]


def _edge(pair: Any) -> tuple[str, str]:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise RecourseError(f"An edge of the SCM must be a pair (parent, child), not {pair!r}.")
    return pair[0], pair[1]


def _refuse_cycles(graph: Any) -> None:
    if not nx.is_directed_acyclic_graph(graph):
        loop = [parent for parent, _ in nx.find_cycle(graph)]
        path = " -> ".join(map(str, [*loop, loop[0]]))
        raise RecourseError(f"The causal graph has a cycle: {path}. Remove one of these arrows.")
