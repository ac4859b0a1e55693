"""An audit's figures as one HTML page that needs nothing else."""

import base64
import hashlib
import io
import warnings
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import jinja2
import matplotlib

from mace_causal.outcomes.picture import plot_world
from mace_causal.outcomes.stability import stability
from mace_causal.report.confidence import FEWEST, RESAMPLES, Estimate
from mace_causal.report.robust_words import cases_in_words, overshoot_in_words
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
_OTHER_FATES = {
    "incurable": "  {:,} proved to have no lasting plan",
    "cure_unknown": "  {:,} with no lasting plan found, and none ruled out",
    "undecided": "Plain plans that could not be judged, and may break too: {:,}.",
    "plain_unknown": "People left out, as no plain plan was found and none is ruled out: {:,}.",
    "error": "People left out for an error in testing their plan: {:,}.",
}


def audit_page(figures: Mapping[str, Any], world: World, robust: Robust | None) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(
        whole=lambda count: f"{count:,}",
        cost=_cost,
        percent=_percent,
        points=_points,
        label=_label,
        reach=_reach,
        overshoot=lambda saved: overshoot_in_words(float(saved)),
    )
    template = environment.from_string(files(__package__).joinpath("audit.html").read_text("utf-8"))
    return template.render(
        **figures,
        cases=list(cases_in_words(robust or Robust())),
        graph=_graph(world),
        script=_SCRIPT,
        script_hash=base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode(),
        fewest=FEWEST,
        resamples=RESAMPLES,
        version=version("mace-causal"),
    )


def lasting_lines(figures: Mapping[str, Any]) -> Iterator[str]:
    """The page's findings on overshoot, as plain text."""
    if not (lasting := figures["overall"]["lasting"]):
        return
    counts = lasting["verdicts"]
    if lasting["plain_plans"]:
        yield (
            f"An overshoot of {show(float(figures['lasting_overshoot']))} breaks "
            f"{lasting['broken_plans']:,} of {lasting['plain_plans']:,} plain plans "
            f"({_percent(lasting['broken']['value'])})."
        )
    if counts["cured"]:
        price, plain = (_cost(lasting[key]["value"]) for key in ("median_price", "median_plain_cost"))
        unproved = lasting["not_proved_cheapest"]
        yield (
            f"  {counts['cured']:,} with a lasting plan instead, at a median price of {price} on top of a "
            f"median cost of {plain}" + (f" ({unproved:,} not proved cheapest)" if unproved else "")
        )
    yield from (words.format(counts[verdict]) for verdict, words in _OTHER_FATES.items() if counts[verdict])


def _graph(world: World) -> str:
    """An SVG whose text stays text, so that the browser finds glyphs that matplotlib's font lacks."""
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "audit"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = plot_world(world, stability(world).open_paths if world.outcome else {})
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return base64.b64encode(buffer.getvalue()).decode()


def _cost(value: float, signed: bool = False) -> str:
    return ("+" if signed and value > 0 else "") + show(round(value, 6) + 0.0, 3)


def _percent(value: float, signed: bool = False) -> str:
    """Only all is 100%, and only none is 0%."""
    text = f"{100 * value:.1f}".removesuffix(".0")
    return {"0": "<0.1%" if value else "0%", "100": ">99.9%" if value < 1 else "100%"}.get(text, f"{text}%")


def _points(value: float, signed: bool = True) -> str:
    return f"{100 * value:+.1f}"


def _label(group: Any) -> str:
    return "(missing)" if group is None else str(group)


def _reach(estimates: Iterable[Estimate | None]) -> float:
    """The half-width of an axis about 0 that holds all these intervals."""
    ends = (end for found in estimates if found for end in (found["value"], found["low"], found["high"]))
    return max((abs(end) for end in ends if end), default=1.0)
