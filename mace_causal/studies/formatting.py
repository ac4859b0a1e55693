"""A table of results, as Markdown, CSV and LaTeX. In each, a cell's text stays text."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from mace_causal.files.results.escaping import csv_cell

Cell: TypeAlias = str | int | float | None

SUFFIXES = ("md", "csv", "tex")

_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$]")
_LATEX = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        # At the start of a row these would be read as arguments of the \\ before it.
        **{mark: f"{{{mark}}}" for mark in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


@dataclass(frozen=True)
class Table:
    name: str
    """The stem of its files."""
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def markdown(self) -> str:
        def line(cells: Sequence[Cell]) -> str:
            return "| " + " | ".join(_MARKDOWN.sub(r"\\\g<0>", _one_line(cell)) for cell in cells) + " |"

        rule = "|" + "".join("--:|" if numeric else "---|" for numeric in self._numeric())
        return "\n".join([f"### {self.title}", "", line(self.columns), rule, *map(line, self.rows), ""])

    def csv(self) -> str:
        text = io.StringIO()
        csv.writer(text).writerows(
            [csv_cell(cell) if isinstance(cell, str) else cell for cell in row]
            for row in (self.columns, *self.rows)
        )
        return text.getvalue()

    def latex(self) -> str:
        """A `tabular` that needs no package."""

        def line(cells: Sequence[Cell]) -> str:
            return " & ".join(_one_line(cell).translate(_LATEX) for cell in cells) + r" \\"

        alignment = "".join("r" if numeric else "l" for numeric in self._numeric())
        body = [r"\hline", line(self.columns), r"\hline", *map(line, self.rows), r"\hline"]
        return "\n".join(
            [f"% {self.title}", rf"\begin{{tabular}}{{{alignment}}}", *body, r"\end{tabular}", ""]
        )

    def files(self, prefix: str) -> dict[str, bytes]:
        forms = zip(SUFFIXES, (self.markdown(), self.csv(), self.latex()), strict=True)
        return {f"{prefix}-{self.name}.{suffix}": text.encode(errors="replace") for suffix, text in forms}

    def _numeric(self) -> list[bool]:
        return [not any(isinstance(row[at], str) for row in self.rows) for at in range(len(self.columns))]


def _one_line(cell: Cell) -> str:
    if cell is None:
        return "-"
    return " ".join(cell.split()) if isinstance(cell, str) else f"{cell:.10g}"
