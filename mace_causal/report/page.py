"""An audit's figures as one HTML page that needs nothing else."""

import base64
import hashlib
import io
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import jinja2
import matplotlib

from mace_causal.outcomes.picture import plot_world
from mace_causal.outcomes.stability import stability
from mace_causal.report import text
from mace_causal.report.confidence import FEWEST, RESAMPLES, SMALL_GROUP, Estimate
from mace_causal.report.robust_words import cases_in_words, overshoot_in_words
from mace_causal.results.conflict import Conflict, conflict_in_a_cell
from mace_causal.results.findings import THE_MODEL
from mace_causal.spec.numbers import show
from mace_causal.spec.robust import Robust
from mace_causal.spec.world import World

# The page's policy lets this script run, by its hash, and nothing else.
_SCRIPT = r"""
const search = document.getElementById("search"), more = document.getElementById("more");
const people = [...document.querySelectorAll("#people tbody tr")].map(row => ({
  row, text: " " + [...row.cells].map(cell => cell.textContent).join(" ").toLowerCase()
}));
let limit = 25;
// A word matches from its start, so that "male" does not find "female".
const holds = (text, word) => {
  for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + 1))
    if (!/[a-z0-9]/.test(text[at - 1]) || !/[a-z0-9]/.test(word[0])) return true;
  return false;
};
function refresh() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  let found = 0;
  for (const {row, text} of people)
    row.hidden = !(words.every(word => holds(text, word)) && ++found <= limit);
  const count = number => number.toLocaleString("en");
  const cut = found > limit ? `, first ${count(limit)} shown` : "";
  document.getElementById("found").textContent = `${count(found)} of ${count(people.length)} people${cut}`;
  more.hidden = found <= limit;
}
search.addEventListener("input", () => { limit = 25; refresh(); });
more.addEventListener("click", () => { limit *= 4; refresh(); });
refresh();
"""


def audit_page(figures: Mapping[str, Any], world: World, robust: Robust | None) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mace_causal.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        whole=lambda count: f"{count:,}",
        cost=text.show_cost,
        percent=text.show_percent,
        points=text.show_points,
        ratio=text.show_ratio,
        label=text.show_label,
        change=text.show_change,
        value=show,
        one_sided=text.count_one_sided,
        condition=lambda words: words if words == THE_MODEL else f"policy: {words}",
        conflict=_conflict,
        chance=text.confidence_in_words,
        reach=_reach,
        on_axis=lambda ratio: round(100 * (min(ratio, 2.08) - 1), 1),
        overshoot=lambda saved: overshoot_in_words(float(saved)),
    )
    by = figures["by"]
    return environment.get_template("audit.html").render(
        **figures,
        by_label=(figures["by_is_feature"] and world.variables[by].label) or by,
        verbs=text.VERBS,
        median_in_units=text.median_in_units(figures),
        small_group=SMALL_GROUP,
        cases=list(cases_in_words(robust or Robust())),
        graph=_graph(world),
        script=_SCRIPT,
        script_hash=base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode(),
        fewest=FEWEST,
        resamples=RESAMPLES,
    )


def _graph(world: World) -> str:
    """An SVG whose text stays text, so that the browser finds glyphs that matplotlib's font lacks."""
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "audit"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = plot_world(world, stability(world).open_paths if world.outcome else {})
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return base64.b64encode(buffer.getvalue()).decode()


def _conflict(restrictions: Iterable[str], is_minimal: bool) -> str:
    conflict = Conflict(restrictions, is_minimal)
    return conflict_in_a_cell(conflict) if conflict else "no plan, even with every restriction lifted"


def _reach(estimates: Iterable[Estimate | None]) -> float:
    """The half-width of an axis about 0 that holds all these intervals."""
    ends = (end for found in estimates if found for end in (found["value"], found["low"], found["high"]))
    return max((abs(end) for end in ends if end), default=1.0)
