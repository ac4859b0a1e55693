"""A result as HTML for notebooks. Colours are inherited or translucent, so that dark themes work too."""

from html import escape

from mace_causal.results.findings import Findings, Ranges, shown_ranges
from mace_causal.results.steps import range_in_words
from mace_causal.results.text import describe
from mace_causal.spec.actions import Add
from mace_causal.spec.numbers import show

_COLOURS = {"optimal": "#2e9e63", "already_accepted": "#2e9e63", "infeasible": "#d6492f", "error": "#d6492f"}
_CELL = 'style="text-align:left;padding:2px 14px 2px 6px"'
# Notebooks typeset whatever stands between dollar signs, unless it is inside one of these classes.
_NO_MATH = "tex2jax_ignore mathjax_ignore"


def result_html(result: Findings) -> str:
    """The printed result, with a table of what changes."""
    colour = _COLOURS.get(result.status, "#d69a2f")
    return (
        f'<div class="{_NO_MATH}" style="border-left:4px solid {colour};padding:4px 12px;line-height:1.5">'
        f"<strong>{escape(result.status.replace('_', ' ').capitalize())}</strong> ({escape(result.method)})"
        f'<div style="white-space:pre-wrap">{escape(describe(result))}</div>{_changes(result)}</div>'
    )


def _changes(result: Findings) -> str:
    rows, ranges = [], shown_ranges(result)
    for name, new in (result.counterfactual or {}).items():
        old, is_acted_on = result.factual.get(name), name in result.actions
        if is_acted_on or (new != old and None not in (old, new)):
            cells = [name, show(old, 10), show(new, 10), "action" if is_acted_on else "follows"]
            if ranges:
                cells.append(_range(result, name, ranges) if name in ranges else "")
            tint = "rgba(60,130,220,.16)" if is_acted_on else "transparent"
            row = "".join(f"<td {_CELL}>{escape(str(cell))}</td>" for cell in cells)
            rows.append(f'<tr style="background:{tint}">{row}</tr>')
    if not rows:
        return ""
    titles = ["Variable", "Now", "After", "How", *(["Range"] if ranges else [])]
    head = "".join(f"<th {_CELL}>{title}</th>" for title in titles)
    return (
        '<table style="border-collapse:collapse;margin:8px 0 4px">'
        f"<thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    )


def _range(result: Findings, name: str, ranges: Ranges) -> str:
    action = result.actions[name]
    words = range_in_words(name, result.factual.get(name), action, ranges)
    return f"add {words}" if isinstance(action, Add) else words
