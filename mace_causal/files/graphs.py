"""Causal graphs from DOT, GML and dagitty files."""

from __future__ import annotations

import contextlib
import io
import re
from collections.abc import Mapping
from itertools import accumulate
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mace_causal.files.dagitty import read_dagitty
from mace_causal.files.text import read_text
from mace_causal.spec.errors import RecourseError

if TYPE_CHECKING:
    import networkx as nx

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = r"(?://|#)[^\n]*|/\*.*?\*/"
_NO = ("no", "false", "0")
_DEEPEST = 8  # The time that pydot takes doubles with each level.


def read_graph(path: str | PathLike[str]) -> nx.DiGraph:
    """Read a directed graph. Nodes are named by text, and those marked unobserved get `observed=False`."""
    file = Path(path)
    text = re.sub(r"\r\n?", "\n", read_text(file))
    bare = re.sub(f"{_STRING}|{_COMMENT}", " ", text, flags=re.DOTALL)
    if re.match(r"\s*(strict\s+)?(di)?graph\b[^\[{]*\{", bare, re.IGNORECASE):
        graph = _read_dot(text, file)
    elif re.match(r"\s*(dag|pdag|mag|pag)\b[^\[{]*\{", bare, re.IGNORECASE):
        graph = read_dagitty(text, file)
    elif re.search(r"\bgraph\s*\[", bare):
        graph = _read_gml(text, file)
    else:
        raise RecourseError(
            f'{file} is not a graph file. Write DOT, as in "digraph {{ age -> credit }}", '
            'GML, which starts with "graph [", or dagitty text, which starts with "dag {".'
        )
    if not graph:
        raise RecourseError(f"{file} has no nodes. Add the edges, each from a cause to its effect.")
    return graph


def _is_unobserved(attributes: Mapping[str, Any]) -> bool:
    """By DoWhy's mark, or by dagitty's, which needs no value."""
    said = {_unquote(key).casefold(): _unquote(value).casefold() for key, value in attributes.items()}
    marked = any(said.get(mark, "no") not in _NO for mark in ("latent", "unobserved"))
    return marked or said.get("observed") in _NO


def _read_gml(text: str, file: Path) -> nx.DiGraph:
    import networkx as nx

    if re.search(r"\bdirected\s+0", re.sub(_STRING, '""', text)):
        raise RecourseError(f'{file} is an undirected graph. Write "directed 1", with each cause as source.')
    # Without these networkx forgets which end of an edge is the source, and refuses an edge given twice.
    opened = False

    def amend(match: re.Match[str]) -> str:
        nonlocal opened
        if match["flag"]:
            return ""
        if match["graph"] and not opened:
            opened = True
            return "graph [ directed 1 multigraph 1 "
        return match[0]

    text = re.sub(
        r'"[^"]*"|#[^\n]*|(?P<graph>\bgraph\s*\[)|(?P<flag>\b(?:directed|multigraph)\s+\d)', amend, text
    )
    try:
        parsed = nx.parse_gml(text, label=None)
    except (nx.NetworkXError, ValueError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise RecourseError(
            f"{file} is not valid GML: {error}. Each node needs an id, and each edge a source and a target "
            "among those ids."
        ) from None
    # In GML the label is the name, as it is for networkx and DoWhy.
    names = {node: str(attributes.get("label", node)) for node, attributes in parsed.nodes(data=True)}
    graph = nx.DiGraph()
    for node, name in names.items():
        if name in graph:
            raise RecourseError(f"{file}: two nodes are called {name!r}. Give each its own label.")
        graph.add_node(name, **({"observed": False} if _is_unobserved(parsed.nodes[node]) else {}))
    graph.add_edges_from((names[source], names[target]) for source, target in parsed.edges())
    return graph


def _read_dot(text: str, file: Path) -> nx.DiGraph:
    import networkx as nx
    import pydot

    bare = re.sub(f"{_STRING}|{_COMMENT}|<[^<>]*>", " ", text, flags=re.DOTALL)
    depths = list(accumulate((mark == "{") - (mark == "}") for mark in bare))
    if max(depths) > _DEEPEST:
        raise RecourseError(f"{file} nests braces more than {_DEEPEST} deep. Write the edges one by one.")
    complaint = io.StringIO()
    with contextlib.redirect_stdout(complaint):  # pydot prints its parse errors.
        parsed = pydot.graph_from_dot_data(text)
    if not parsed:
        place = re.search(r"line:(\d+), col:(\d+)", complaint.getvalue())
        where = f"{file}, line {place[1]}, column {place[2]}" if place else str(file)
        raise RecourseError(
            f"{where}: this is not valid DOT. Write edges as a -> b, close every brace, and put quotation "
            "marks around names that hold spaces or hyphens."
        )
    if len(parsed) > 1:
        raise RecourseError(f"{file} holds {len(parsed)} graphs. Keep one.")
    # pydot stops at the brace that closes the graph, and would drop any edges after it.
    end = next((at for at, mark in enumerate(bare) if mark == "}" and depths[at] == 0), len(bare))
    if bare[end + 1 :].replace(";", "").strip():
        raise RecourseError(
            f"{file} is not valid DOT: there is more after the brace that closes the graph. Move it inside."
        )
    if parsed[0].get_type().lower() != "digraph" or "--" in bare:
        raise RecourseError(
            f'{file} has undirected edges. Start it with "digraph", and write each edge as cause -> effect.'
        )
    walk = _DotWalk(file, nx.DiGraph())
    walk.statements(parsed[0].obj_dict, {}, {})
    return walk.named_graph()


def _unquote(word: object) -> str:
    text = str(word)
    if len(text) > 1 and text[0] == text[-1] == '"':
        return text[1:-1].replace('\\"', '"').replace("\\\n", "")
    return text


def _node_id(word: object) -> str:
    """A node's id without its port: `a:n` is the north side of `a`."""
    text = str(word)
    quoted = re.match(_STRING, text, re.DOTALL)
    return _unquote(quoted[0]) if quoted else text.partition(":")[0]


class _DotWalk:
    """Goes through DOT statements in their order, on which the reach of a default depends."""

    def __init__(self, file: Path, graph: nx.DiGraph) -> None:
        self._file, self._graph = file, graph

    def statements(self, block: Mapping[str, Any], nodes: dict[str, Any], edges: dict[str, Any]) -> list[str]:
        """Add a graph or subgraph under the given defaults, and return the nodes that it mentions."""
        nodes, edges = dict(nodes), dict(edges)
        entries = [
            (kind, entry)
            for kind in ("nodes", "edges", "subgraphs")
            for same in block[kind].values()
            for entry in same
        ]
        mentioned: list[str] = []
        for kind, entry in sorted(entries, key=lambda pair: pair[1].get("sequence") or 0):
            if kind == "subgraphs":
                mentioned += self.statements(entry, nodes, edges)
            elif kind == "edges":
                tails, heads = (self._end(end, nodes, edges) for end in entry["points"])
                self._link(tails, heads, edges | entry["attributes"])
                mentioned += tails + heads
            elif entry["name"].lower() in ("node", "edge", "graph"):
                {"node": nodes, "edge": edges}.get(entry["name"].lower(), {}).update(entry["attributes"])
            else:
                (node,) = self._end(entry["name"], nodes, edges)
                self._graph.nodes[node].update(entry["attributes"])
                mentioned.append(node)
        return mentioned

    def _end(self, end: object, nodes: dict[str, Any], edges: dict[str, Any]) -> list[str]:
        if isinstance(end, Mapping):
            return self.statements(end, nodes, edges)
        node = _node_id(end)
        if node not in self._graph:
            self._graph.add_nodes_from([(node, nodes)])
        return [node]

    def _link(self, tails: list[str], heads: list[str], attributes: Mapping[str, Any]) -> None:
        if "invis" in str(attributes.get("style")):  # Such edges only steer the drawing.
            return
        direction = _unquote(attributes.get("dir", "forward"))
        for tail in tails:
            for head in heads:
                if direction in ("both", "none"):
                    raise RecourseError(
                        f"{self._file}: the edge between {tail!r} and {head!r} has dir={direction}. "
                        'Give it one direction, or add their common cause as a node with observed="no".'
                    )
                self._graph.add_edge(*((head, tail) if direction == "back" else (tail, head)))

    def named_graph(self) -> nx.DiGraph:
        """Ids are the names, as in DoWhy. Where a tool has numbered the nodes, their labels are."""
        import networkx as nx

        labels = {node: _unquote(data.get("label", "")) for node, data in self._graph.nodes(data=True)}
        numbered = all(node.isdigit() and label not in ("", "\\N") for node, label in labels.items())
        names = labels if numbered and len(set(labels.values())) == len(labels) else {n: n for n in labels}
        graph = nx.DiGraph()
        for node, data in self._graph.nodes(data=True):
            graph.add_node(names[node], **({"observed": False} if _is_unobserved(data) else {}))
        graph.add_edges_from((names[tail], names[head]) for tail, head in self._graph.edges)
        return graph
