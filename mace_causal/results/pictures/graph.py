"""A causal graph as a figure of labelled boxes and arrows. Nothing here touches pyplot."""

import io
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyBboxPatch, PathPatch, Polygon
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from mace_causal.results.pictures.layout import Edge, Point, lay_out

INK, MUTED, BLUE, GREEN, RED = "#1c2430", "#5d6877", "#1f62b4", "#1d7a4c", "#c2381f"
_NAME, _NOTE, _TITLE = 10.0, 8.0, 11.0
_LEADING, _MARGIN, _KEY_ROW = 1.3, 14.0, 17.0


@dataclass(frozen=True)
class Style:
    fill: str = "white"
    line: str = "#9aa4b1"
    weight: float = 1.0
    dashed: bool = False


@dataclass(frozen=True)
class Node:
    style: Style
    notes: tuple[str, ...] = ()


class Picture(Figure):
    def _repr_png_(self) -> bytes:
        """Notebooks show a plain Figure only once pyplot has set them up."""
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def draw(
    nodes: Mapping[str, Node],
    arrows: Mapping[Edge, Style],
    *,
    title: str = "",
    box_key: Mapping[str, Style],
    arrow_key: Mapping[str, Style],
) -> Figure:
    """The figure takes the size that its text needs. The keys say what the styles mean."""
    labels = {name: _label(name, node) for name, node in nodes.items()}
    sizes = {
        name: (max(_width(*line) for line in lines) + 18, sum(size for _, size in lines) * _LEADING + 12)
        for name, lines in labels.items()
    }
    layout = lay_out(sizes, arrows)
    width = max(layout.width, 340.0)
    heading = [line for part in title.splitlines() for line in textwrap.wrap(part, int(width / 6.4))]
    top = -(len(heading) * _TITLE * _LEADING + 12) if heading else 0.0
    keys, x, y = [], 0.0, layout.height + 24
    for is_box, key in ((True, box_key), (False, arrow_key)):
        for words, style in key.items():
            if x + (needed := 24 + _width(words, _NOTE)) > width:
                x, y = 0.0, y + _KEY_ROW
            keys.append((is_box, words, style, x, y))
            x += needed + 14
    width = max([width, *(_width(line, _TITLE) for line in heading)])
    bottom = y + 4 if keys else layout.height

    inches = (width + 2 * _MARGIN) / 72, (bottom - top + 2 * _MARGIN) / 72
    figure = Picture(figsize=inches, dpi=120, facecolor="white")
    figure.set_layout_engine("none")
    axes = figure.add_axes(
        (0, 0, 1, 1), xlim=(-_MARGIN, width + _MARGIN), ylim=(bottom + _MARGIN, top - _MARGIN)
    )
    axes.set_axis_off()
    for at, line in enumerate(heading):
        _write(axes, (0, top + (at + 0.5) * _TITLE * _LEADING), line, _TITLE, ha="left")
    for edge, style in sorted(arrows.items(), key=lambda arrow: arrow[1].weight):
        _arrow(axes, layout.routes[edge], style)
    for name, node in nodes.items():
        x, y = layout.centres[name]
        _box(axes, (x, y), sizes[name], node.style)
        y -= sizes[name][1] / 2 - 6
        for line, size in labels[name]:
            _write(axes, (x, y + size * _LEADING / 2), line, size, ha="center")
            y += size * _LEADING
    for is_box, words, style, x, y in keys:
        if is_box:
            _box(axes, (x + 9, y), (18, 10), style)
        else:
            _arrow(axes, [(x, y), (x + 19, y)], style)
        _write(axes, (x + 24, y), words, _NOTE, ha="left")
    return figure


def _label(name: str, node: Node) -> list[tuple[str, float]]:
    notes = [(line, _NOTE) for note in node.notes for line in textwrap.wrap(note, 30, max_lines=3)]
    return [*((line, _NAME) for line in textwrap.wrap(name, 24, max_lines=3) or [" "]), *notes]


def _font(size: float) -> FontProperties:
    return FontProperties(family=["DejaVu Sans", "sans-serif"], size=size)


def _width(text: str, size: float) -> float:
    return float(text_to_path.get_text_width_height_descent(text, _font(size), ismath=False)[0])


def _write(axes: Axes, at: Point, text: str, size: float, **alignment: Any) -> None:
    colour = "#3f4a59" if size == _NOTE else INK
    # Names are the user's text: a pair of dollar signs is no formula.
    plain: dict[str, Any] = {"parse_math": False, "usetex": False}
    axes.text(
        at[0], at[1] + 0.35 * size, text, fontproperties=_font(size), color=colour, **plain, **alignment
    )


def _stroke(style: Style) -> dict[str, Any]:
    return {"edgecolor": style.line, "linewidth": style.weight, "linestyle": "--" if style.dashed else "-"}


def _box(axes: Axes, centre: Point, size: Point, style: Style) -> None:
    corner = centre[0] - size[0] / 2, centre[1] - size[1] / 2
    shape = f"round,pad=0,rounding_size={min(6, size[1] / 4)}"
    axes.add_artist(FancyBboxPatch(corner, *size, boxstyle=shape, facecolor=style.fill, **_stroke(style)))


def _arrow(axes: Axes, route: Sequence[Point], style: Style) -> None:
    x, y = route[-1]
    points, codes = [route[0]], [Path.MOVETO]
    for at, (right, level) in enumerate([*route[1:-1], (x - 6, y)]):
        if at % 2:
            left, before = points[-1]
            points += [((left + right) / 2, before), ((left + right) / 2, level), (right, level)]
            codes += [Path.CURVE4] * 3
        else:
            points.append((right, level))
            codes.append(Path.LINETO)
    axes.add_artist(PathPatch(Path(points, codes), fill=False, **_stroke(style)))
    axes.add_artist(
        Polygon([(x - 0.5, y), (x - 7, y - 2.8), (x - 7, y + 2.8)], color=style.line, linewidth=0)
    )
