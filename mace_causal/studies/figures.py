"""The figures, as PNG. They are drawn without pyplot, so no display and no global state is involved."""

import io
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from mace_causal.studies.populations import Population
from mace_causal.studies.summary import IMPROVEMENT, SECONDS, SERIES, finest, solved, varying

# Okabe and Ito's palette, which readers with any colour vision can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^Dv"


def costs_by_method(populations: Sequence[Population]) -> bytes:
    models = [model for model in dict.fromkeys(p.model for p in populations) if model != "rule"]
    figure, (panels,) = _panels(1, len(models), height=3.8)
    for panel, model in zip(panels, models, strict=True):
        costs = [pair for p in populations if p.model == model for pair in p.costs]
        panel.loglog([c[1] for c in costs], [c[0] for c in costs], "o", ms=3.5, alpha=0.5, c=_COLOURS[0])
        panel.set(title=f"{model}: {len(costs)} people", xlabel="cost of the nearest counterfactual (mace)")
    ends = [end for panel in panels for end in (*panel.get_xlim(), *panel.get_ylim())]
    for panel in panels:
        panel.plot(span := (min(ends), max(ends)), span, c="grey", lw=0.8, zorder=0, label="equal cost")
        panel.set(xlim=span, ylim=span)
    panels[0].set_ylabel("cost of the minimal intervention (mint)")
    panels[0].legend(frameon=False)
    figure.suptitle("German credit, all splits")
    return _png(figure)


def time_against_epsilon(summary: pd.DataFrame) -> bytes:
    ours = solved(summary)
    datasets, costs = list(ours["dataset"].unique()), list(ours["cost"].unique())
    figure, panels = _panels(len(costs), len(datasets), height=2.4)
    for index, label, rows in _series(ours):
        for (cost, dataset), line in rows.groupby(["cost", "dataset"], sort=False):
            panel, line = panels[costs.index(cost)][datasets.index(dataset)], line.sort_values("epsilon")
            style = {"color": _COLOURS[index % len(_COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}
            timed = line[line[SECONDS].notna()]
            if timed["epsilon"].notna().any():
                panel.plot(list(timed["epsilon"]), list(timed[SECONDS]), ms=4, label=label, **style)
            elif len(timed):  # Someone's own method, which takes no epsilon.
                panel.axhline(timed[SECONDS].iloc[0], ls="--", label=label, color=style["color"])
            panel.set(title=_plain(f"{dataset}, {cost}"))
    epsilons = sorted(set(ours["epsilon"].dropna()))
    if ours[SECONDS].notna().any():
        panels[0][0].set(xscale="log", yscale="log")
    panels[0][0].set_xticks(epsilons, [f"{epsilon:g}" for epsilon in epsilons])
    panels[0][0].set_xticks([], minor=True)
    panels[0][0].invert_xaxis()
    figure.supxlabel("epsilon" if epsilons else "")
    figure.supylabel("median seconds per person")
    return _png(_with_legend(figure, ours))


def improvement(summary: pd.DataFrame) -> bytes:
    ours = solved(finest(summary))
    datasets, costs = list(ours["dataset"].unique()), list(ours["cost"].unique())
    figure, (panels,) = _panels(1, len(datasets), height=3.2)
    series = list(_series(ours))
    width = 0.8 / len(series)
    for index, label, rows in series:
        for dataset, bars in rows[rows[IMPROVEMENT].notna()].groupby("dataset", sort=False):
            places = [costs.index(cost) - 0.4 + (index + 0.5) * width for cost in bars["cost"]]
            style = {"color": _COLOURS[index % len(_COLOURS)], "hatch": "/" * (index // len(_COLOURS) * 2)}
            panel = panels[datasets.index(dataset)]
            drawn = panel.bar(places, list(bars[IMPROVEMENT]), width, label=label, **style)
            # The number tells a saving of nothing from a bar that is missing.
            panel.bar_label(drawn, fmt="%.0f", fontsize=7)
    for panel, dataset in zip(panels, datasets, strict=True):
        panel.set(title=_plain(dataset), xlabel="cost")
        panel.set_xticks(range(len(costs)), costs)
        panel.grid(visible=False, axis="x")
    panels[0].set_ylabel("saving over the nearest\naccepted row, %")
    return _png(_with_legend(figure, ours))


def _axes(rows: pd.DataFrame) -> list[str]:
    """Those that tell the series apart. Someone's own method is named even if it is the only one."""
    shown = {*varying(rows, SERIES), *(["method"] if rows["epsilon"].isna().any() else [])}
    return ["model", *(axis for axis in SERIES if axis in shown)]


def _series(rows: pd.DataFrame) -> Iterator[tuple[int, str, pd.DataFrame]]:
    for index, (key, group) in enumerate(rows.groupby(_axes(rows), sort=False, dropna=False)):
        yield index, _plain(", ".join(str(part) for part in key if isinstance(part, str))), group


def _panels(rows: int, columns: int, height: float) -> tuple[Figure, Any]:
    figure = Figure(figsize=(3 * columns + 2, height * rows + 0.6), layout="constrained")
    panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
    for panel in panels.flat:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.3)
        panel.set_axisbelow(True)
    return figure, panels


def _with_legend(figure: Figure, rows: pd.DataFrame) -> Figure:
    entries: dict[str, Any] = {}
    for panel in figure.axes:
        handles, labels = panel.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    if shown := [label for _, label, _ in _series(rows) if label in entries]:
        figure.set_figwidth(figure.get_figwidth() + max(0, 0.08 * max(map(len, shown)) - 1.2))
        figure.set_figheight(max(figure.get_figheight(), 0.23 * len(shown) + 0.6))
        handles, title = [entries[label] for label in shown], ", ".join(_axes(rows))
        figure.legend(handles, shown, title=title, loc="outside right center", frameon=False)
    return figure


def _plain(text: str) -> str:
    """Matplotlib would read what stands between dollar signs as mathematics."""
    return text.replace("$", r"\$")


def _png(figure: Figure) -> bytes:
    image = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(image, format="png", dpi=110)
    return image.getvalue()
