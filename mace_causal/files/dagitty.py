"""dagitty's graph text. It looks like DOT, but has arrows both ways and names that DOT forbids."""

from __future__ import annotations

import re
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from mace_causal.spec.errors import RecourseError

if TYPE_CHECKING:
    import networkx as nx

_TOKEN = re.compile(
    r'(?P<skip>[\s;,]+|(?://|#)[^\n]*)|(?P<name>"(?:[^"\\]|\\.)*"|[\w.]+)|(?P<arrow>[<@]?--?[>@]?)'
    r'|(?P<marks>\[(?:"[^"]*"|[^]"])*\])|(?P<value>=\s*(?:"[^"]*"|[\w.-]+))|(?P<other>.)'
)
_LATENT = {"latent", "l", "unobserved", "u"}
_DEEPEST = 50


def read_dagitty(text: str, file: Path) -> nx.DiGraph:
    """`a <-> b` becomes an unobserved common cause, which is what it means in a DAG."""
    return _Parser(text, file).whole()


class _Parser:
    def __init__(self, text: str, file: Path) -> None:
        import networkx as nx

        self._text, self._file, self._graph = text, file, nx.DiGraph()
        self._ahead = [token for token in _TOKEN.finditer(text) if not token["skip"]][::-1]
        self._confounded: dict[tuple[str, ...], None] = {}

    def whole(self) -> nx.DiGraph:
        if (kind := self._take("name") or "").lower() != "dag":
            raise RecourseError(
                f'{self._file} is a {kind}, whose edges leave the causes open. Start it with "dag", and '
                "write each edge as cause -> effect."
            )
        self._take("name")
        self._nodes(0)
        if self._ahead:
            raise self._invalid()
        for pair in self._confounded:
            cause = "_".join(["U", *pair])
            while cause in self._graph:
                cause += "_"
            self._graph.add_node(cause, observed=False)
            self._graph.add_edges_from((cause, effect) for effect in pair)
        return self._graph

    def _nodes(self, depth: int) -> list[str]:
        """One node, or all those between a pair of braces."""
        if depth and (word := self._take("name")):
            if self._take("value"):  # A setting of the drawing, such as bb="0,0,1,1".
                return []
            name = word[1:-1].replace('\\"', '"') if word.startswith('"') else word
            self._graph.add_node(name)
            return [name]
        if depth > _DEEPEST or not self._take("other", "{"):
            raise self._invalid()
        nodes: list[str] = []
        while not self._take("other", "}"):
            nodes += self._statement(depth + 1)
        return nodes

    def _statement(self, depth: int) -> list[str]:
        left = self._nodes(depth)
        nodes = list(left)
        marks = re.findall(r"\w+", re.sub(r'=\s*("[^"]*"|[\w.-]+)', "", self._take("marks") or ""))
        if _LATENT & {mark.lower() for mark in marks}:
            self._graph.add_nodes_from(left, observed=False)
        while arrow := self._take("arrow"):
            right = self._nodes(depth)
            for one, other in product(left, right):
                self._link(one, arrow, other)
            nodes += right
            left = right
            self._take("marks")  # These are the edge's.
        return nodes

    def _link(self, left: str, arrow: str, right: str) -> None:
        if arrow == "->":
            self._graph.add_edge(left, right)
        elif arrow == "<-":
            self._graph.add_edge(right, left)
        elif arrow == "<->":
            self._confounded[tuple(sorted((left, right)))] = None
        else:
            raise RecourseError(
                f"{self._file}: {left} {arrow} {right} has no direction. Write cause -> effect, and put "
                "quotation marks around names that hold hyphens."
            )

    def _take(self, kind: str, spelled: str | None = None) -> str | None:
        if self._ahead and self._ahead[-1][kind] and spelled in (None, self._ahead[-1][0]):
            return self._ahead.pop()[0]
        return None

    def _invalid(self) -> RecourseError:
        read = self._text[: self._ahead[-1].start()] if self._ahead else self._text.rstrip()
        line = read.count("\n") + 1
        return RecourseError(
            f"{self._file}, line {line}: this is not valid dagitty text. Write edges as a -> b, within one "
            "pair of braces, and put quotation marks around names that hold spaces or hyphens."
        )
