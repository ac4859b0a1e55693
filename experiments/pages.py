"""The Markdown pages under experiments/tables/."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from experiments.records import Record, Run, disagreements, pairs, same_optimum, speed_up


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))


def figure(value: float) -> str:
    """Three significant digits, without an exponent."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    return f"{figure(seconds * 1000)} ms" if seconds < 1 else f"{figure(seconds)} s"


def ratio(ours: Record, theirs: Record) -> str:
    """Where only the baseline ran out of time, the true ratio is higher."""
    is_cut_short = ours.proofs == len(ours.rows) and theirs.proofs < len(theirs.rows)
    return f"{'over ' if is_cut_short else ''}{figure(speed_up(ours, theirs))}"


def agreement(ours: Record, theirs: Record) -> str:
    both = [(a, b) for a, b in pairs(ours, theirs) if a.proved and b.proved]
    return f"{sum(same_optimum(a, b) for a, b in both)} of {len(both)}"


def verdict(contests: Iterable[tuple[Record, Record]]) -> tuple[bool, str]:
    """Whether all agree, and the same in words."""
    found = [line for ours, theirs in contests for line in disagreements(ours, theirs)]
    if found:
        return False, "**These rows disagree:**\n\n" + "\n".join(f"- {line}" for line in found)
    return True, (
        "Wherever both sides proved an optimum, the two agree. On no row, proved or not, does either side's "
        "valid plan cost less than the other's lower bound."
    )


def provenance(records: Iterable[Record]) -> str:
    runs: dict[Run, list[str]] = {}
    for record in sorted(records, key=lambda record: record.run.started):
        runs.setdefault(record.run, []).append(f"{record.workload} ({record.contender})")
    if len(runs) == 1:
        return "All figures come from one run.\n\n" + conditions(*runs)
    parts = (f"{conditions(run)}\n- Records: {', '.join(names)}" for run, names in runs.items())
    return f"**The figures come from {len(runs)} separate runs.**\n\n" + "\n\n".join(
        f"Run {number}:\n\n{part}" for number, part in enumerate(parts, 1)
    )


def conditions(run: Run) -> str:
    return (
        f"- Command: `{run.command}`\n- Started: {run.started}, at commit {run.commit}\n"
        f"- Hardware: {run.hardware}\n- Versions: {run.versions}"
    )


def write_page(out: Path, name: str, *parts: str) -> None:
    print(save_page(out, name, *parts))


def save_page(out: Path, name: str, *parts: str) -> str:
    page = out / "experiments" / "tables" / f"{name}.md"
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text(text := "\n\n".join(part.strip() for part in parts if part) + "\n", encoding="utf-8")
    return text
