"""The benchmark's table and plot, built from its records."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from experiments.contest import CONTENDERS
from experiments.pages import agreement, duration, figure, provenance, ratio, table, verdict, write_page
from experiments.records import Record, pairs, speed_up

Records = Mapping[tuple[str, str], Record]

ROWS, ROWS_IF_SLOW = 50, 20


@dataclass(frozen=True)
class Contest:
    title: str
    aims: Mapping[str, int | None]
    """Baselines, and how many times faster mace-causal aims to be."""

    @property
    def targets(self) -> Mapping[str, int | None]:
        """Every baseline. The release is always one, since no workload may get slower."""
        return {**self.aims, "released": self.aims.get("released", 1)}


CONTESTS = {
    "forest-5": Contest("credit, forest of depth 5", {"treecf": 150, "oceanpy": 100, "dice": None}),
    "forest-8": Contest("credit, forest of depth 8", {"treecf": 150, "oceanpy": 100}),
    "xgboost": Contest("credit, XGBoost", {"treecf": 40}),
    "lightgbm": Contest("credit, LightGBM", {"treecf": 40}),
    "linf-5": Contest("credit, linf, forest of depth 5", {"veritas": 3}),
    "linf-8": Contest("credit, linf, forest of depth 8", {"veritas": 3}),
    "scm-soft": Contest("credit, forest, soft SCM", {"forest-milp": 100}),
    "scm-hard": Contest("credit, forest, hard SCM", {"forest-milp": 100}),
    "adult": Contest("Adult, LightGBM, SCM", {"smt": 30}),
    "network-10": Contest("credit, 2 x 10 network", {"network-milp": 5}),
    "network-50": Contest("credit, 2 x 50 network", {"network-milp": 20}),
    "german": Contest("German, logistic, SCM", {"smt": 5, "released": 5}),
    "german-tree": Contest("German, tree, SCM", {"released": 5}),
}

_METHOD = """
## Method

- **Workloads** are in `experiments/workloads.py`. Models are fitted on 70% of the table with seed 0, and
  the rows are the first {rows} held-out ones that the model rejects. oceanpy, DiCE and the two MILPs get the
  first {rows_if_slow}, and each ratio is over the rows that both sides had. Forests have 100 trees and
  balanced class weights, and XGBoost has 200 trees of depth 4. LightGBM has its defaults, and the German tree
  has depth 6.
  The cost is `l1` over each feature's range. For `linf`, the table is scaled to [0, 1] and the forests have
  no class weights. All 14 credit features are free, and of the same kind for every contender: integers for
  XGBoost and under an SCM, and otherwise real. XGBoost's thresholds sit on the data's own values, so over the
  reals a move of a millionth would win for most rows. The credit SCM is linear with five edges, under the
  forest of depth 5.
- **Time** is the geometric mean of the wall time of a row. Each contender has its own process, pinned to
  one core, and {limit} s for each row. A row that runs out of time counts at that limit, which makes the
  ratio an underestimate ("over"). mace-causal gets all rows in one call of `solve_many`, replay included,
  at its default `epsilon` of 0.0001. Every baseline that takes an absolute gap gets the same one.
- **Set-up** is left out of the time: loading the solver or the compiled code, reading the model, and
  collecting the garbage that this leaves. The [first use](first_use.md) has a table of its own.
- **Valid** plans end within the bounds, at a point that the model's own `predict` accepts. **Cost** is the
  mean over them, and **excess** is the median by which one costs more than mace-causal's for the same row.
- **Memory** is the peak resident size of the whole process.
- **Baselines** are in `experiments/contenders/`, each with its settings. treecf runs its exact backend with
  `search="refine"`, Veritas bisects on the radius, oceanpy runs CP-SAT with one worker, and DiCE samples at
  random. The two MILPs run on HiGHS.
  The network's big-M values are tightened by LPs over the whole domain.
"""


def publish(records: Records, out: Path) -> bool:
    """False if any optima disagree."""
    shown = [
        records[name, contender]
        for name, contest in CONTESTS.items()
        for contender in ("ours", *contest.targets)
        if (name, contender) in records
    ]
    if not shown:
        raise SystemExit("There are no records to build a table from.")
    contests = [
        (ours, theirs)
        for theirs in shown
        if theirs.contender != "ours" and (ours := records.get((theirs.workload, "ours")))
    ]
    agreed, in_words = verdict(contests)
    missing = [
        f"{name} ({contender})"
        for name, contest in CONTESTS.items()
        for contender in ("ours", *contest.targets)
        if (name, contender) not in records
    ]
    is_shared = any("--jobs" in record.run.command for record in shown)
    method = _METHOD.format(
        limit=" or ".join(f"{limit:g}" for limit in sorted({record.run.limit for record in shown})),
        rows=max(len(record.rows) for record in shown),
        rows_if_slow=ROWS_IF_SLOW,
    )
    peers = [(ours, theirs) for ours, theirs in contests if theirs.contender not in ("dice", "released")]
    release = [(ours, theirs) for ours, theirs in contests if theirs.contender == "released"]
    aimed_at = [r for r in shown if r.contender in ("ours", *CONTESTS[r.workload].aims)]
    _plot(aimed_at or shown, out / "docs" / "images" / "benchmark.png")
    write_page(
        out,
        "benchmark",
        "# Speed against peers and baselines",
        _ratios(peers),
        "A target is met if the ratio reaches it and mace-causal proves every row. " + in_words,
        f"**Not measured:** {', '.join(missing)}." if missing else "",
        "![Seconds for each row, by workload and contender](../../docs/images/benchmark.png)",
        "## Against the release",
        "Where the target is 1, the aim is to be no slower.",
        _ratios(release),
        "## Each contender",
        table(
            ("workload", "contender", "time", "proved", "valid", "cost", "excess", "memory", "set-up"),
            (_details(record, records.get((record.workload, "ours"))) for record in shown),
        ),
        method,
        "## Conditions",
        "With `--jobs`, baselines ran side by side, a core each. mace-causal ran alone." if is_shared else "",
        provenance(shown),
    )
    return agreed


def _ratios(contests: list[tuple[Record, Record]]) -> str:
    return table(
        ("workload", "baseline", "its time", "our time", "times faster", "target", "met", "same optimum"),
        (_headline(ours, theirs) for ours, theirs in contests),
    )


def _headline(ours: Record, theirs: Record) -> list[object]:
    contest, faster = CONTESTS[ours.workload], speed_up(ours, theirs)
    target = contest.targets[theirs.contender] or 0
    return [
        contest.title,
        CONTENDERS[theirs.contender].title,
        duration(theirs.seconds),
        duration(ours.seconds),
        ratio(ours, theirs),
        target,
        "yes" if faster >= target and ours.proofs == len(ours.rows) else "**no**",
        agreement(ours, theirs),
    ]


def _details(record: Record, ours: Record | None) -> list[object]:
    costs = [row.cost for row in record.rows if row.valid and row.cost is not None]
    excess = [
        b.cost / a.cost - 1
        for a, b in (pairs(ours, record) if ours and ours is not record else ())
        if b.valid and b.cost is not None and a.cost
    ]
    title = CONTENDERS[record.contender].title
    if record is ours:
        title += f" ({', '.join(sorted({row.engine for row in record.rows if row.engine}))})"
    return [
        CONTESTS[record.workload].title,
        title,
        duration(record.seconds),
        f"{record.proofs} of {len(record.rows)}",
        f"{len(costs)} of {len(record.rows)}",
        f"{statistics.mean(costs):.4f}" if costs else "",
        f"{statistics.median(excess):z,.1%}" if excess else "",
        f"{figure(record.megabytes)} MB",
        duration(record.setup),
    ]


def _plot(records: list[Record], path: Path) -> None:
    from matplotlib.figure import Figure

    picture = Figure(figsize=(9.5, 1.3 + 0.3 * len(records)), layout="constrained")
    axes = picture.subplots()
    heights, height, previous = [], 0.0, None
    for record in records:
        if record.workload != previous:
            height, previous = height - 1.2, record.workload
            title = CONTESTS[record.workload].title
            axes.text(-0.01, height, title, transform=axes.get_yaxis_transform(), ha="right", va="center",
                      weight="bold", size=9)  # fmt: skip
        heights.append(height := height - 1)
        colour = "#0b66c3" if record.contender == "ours" else "#c2571a"
        for row in record.rows:
            fill = colour if record.is_proved(row) else "none"
            axes.plot(record.charged(row), height, "o", color=colour, mfc=fill, ms=4.5, alpha=0.5)
        axes.plot(record.seconds, height, "|", color="black", ms=12, mew=2)
        summary = f"{duration(record.seconds)}, {record.proofs} of {len(record.rows)} proved"
        axes.text(1.01, height, summary, transform=axes.get_yaxis_transform(), va="center", size=9)
    axes.axvline(max(record.run.limit for record in records), color="grey", ls=":", zorder=0)
    axes.set_yticks(heights, [CONTENDERS[record.contender].title for record in records], size=9)
    axes.set(xscale="log", ylim=(height - 1, -0.4))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.tick_params(axis="y", length=0)
    axes.set_xlabel(
        "Seconds for one row, on one core. Filled: proved. Bar: geometric mean. Dotted: time limit.", size=9
    )
    axes.grid(axis="x", alpha=0.25)
    axes.spines[["top", "right", "left"]].set_visible(False)
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.savefig(path, dpi=130)
