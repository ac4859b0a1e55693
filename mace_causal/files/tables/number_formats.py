"""Settling how a column writes its numbers, and saying what is wrong with a cell that does not fit."""

import re
import shlex
from collections.abc import Iterable, Mapping

from mace_causal.files.tables.matching import fold
from mace_causal.files.tables.numbers import OTHER_MARK, Evidence, NumberFormat, is_amount
from mace_causal.files.tables.options import TableOptions, option
from mace_causal.files.tables.records import Table, tell
from mace_causal.files.tables.signs import Bounds, Percentage, shifted, split_sign
from mace_causal.spec.errors import RecourseError, listing

# Only these are offered to --missing, which would as gladly blank "83.7%", "twelve" or "yes".
_SOUNDS_MISSING = re.compile(
    r"[-_?*./x\u2013\u2014]+|#[a-z/0]+[!?]?|n\W?[acdkrs]\W?|k\W? ?a\W?|nil|nat|tb[acd]|unk|(not|no) [a-z ]+"
    r"|\W*(unknown|missing|blank|empty|null|undefined|unavailable|refused|withheld|pending)\W*",
    re.IGNORECASE,
)


def number_format(
    table: Table,
    column: int,
    evidence: Mapping[int, Evidence],
    options: TableOptions,
    bounds: Bounds | None = None,
    quietly: bool = False,
) -> NumberFormat:
    """`bounds` are those of the column's feature. `quietly` is for a column that nothing may read."""
    if column not in evidence:  # It holds text.
        return NumberFormat(options.decimal or ".")
    decimal, signs = _decimal_mark(table, column, evidence, options), evidence[column].signs
    sign, percent = signs.sign, _given_scale(table, column, options) if signs.counts["%"] else None
    if percent is None and signs.counts["%"] and (sign == "%" or not signs.typed_out):
        line, number = signs.first
        example = {"points": f"{number:g}", "fraction": f"{shifted(number, -2):g}"}
        if (implied := signs.scale(bounds)) is None:
            others = [table.header[at] for at in evidence if at != column and evidence[at].signs.counts["%"]]
            also = (
                f" That also holds for {listing(others)}; to set one column apart, add an entry such as "
                f'"{table.header[column]}=fraction".'
            )
            raise RecourseError(
                f"{table.place(line, column)}: {number:g}% is ambiguous, as the file does not say how the "
                f"model takes it. Give {option('percent', 'points')} if as {example['points']}, or "
                f"{option('percent', 'fraction')} if as {example['fraction']}." + (also if others else "")
            )
        percent, reason = implied
        if not quietly:
            tell(
                f"{table.place(line, column)}: {number:g}% is read as {example[percent]}, since {reason}. "
                f"If the model takes it otherwise, give "
                f"{option('percent', 'fraction' if percent == 'points' else 'points')}."
            )
    if sign == "%" and percent == "fraction" and not signs.typed_out:
        sign = ""  # Every cell is then read as it is stored, whatever its format.
    return NumberFormat(decimal, options.thousands, sign, percent, evidence[column].codes)


def _given_scale(table: Table, column: int, options: TableOptions) -> str | None:
    entries = [entry.rpartition("=") for entry in options.percent]
    scales = {fold(name): scale.strip() for name, _, scale in entries}
    for name, _, _ in entries:
        # No error, since the training data may have a column that the applicants lack.
        if name and fold(name) not in map(fold, table.header):
            tell(f"The table option percent names {name!r}, and {table.where} has no such column.")
    return scales.get(fold(table.header[column]), scales.get(""))


def _decimal_mark(table: Table, column: int, evidence: Mapping[int, Evidence], options: TableOptions) -> str:
    """From the options, else the column's own cells, else the file's other numeric columns."""
    own = evidence[column]
    given = options.decimal or OTHER_MARK.get(options.thousands or "")
    # Money seldom has three decimals, so no custom says what 1.234 euros are.
    by_custom = table.comma_separated and own.signs.sign in ("", "%")
    marks = {given} if given else _possible_marks(own, evidence.values(), by_custom)
    if len(marks) == 1:
        return marks.pop()
    line, text = min(own.doubts.values()) if own.doubts else own.examples[","]
    raise RecourseError(
        f"{table.place(line, column)}: {text.strip()!r} is ambiguous, as the file does not settle whether "
        f"its decimal mark is a point or a comma. Give {option('decimal', '.')} if one and a half is written "
        f"1.5, or {option('decimal', ',')} if it is written 1,5."
    )


def _possible_marks(own: Evidence, others: Iterable[Evidence], by_custom: bool) -> set[str]:
    points, commas = own.votes["."], own.votes[","]
    if not own.doubts:
        # Every cell reads one way only, so the minority can be reported cell by cell.
        return {".", ","} if commas and commas == points else {"," if commas > points else "."}
    witnesses = [own, *(other for other in others if not other.has_text)]
    seen = set(own.votes) or {mark for witness in witnesses for mark in witness.votes}
    if by_custom and set(own.doubts) == {"."}:
        # Here 1.234 is a decimal by custom, and one stray "1,5" must not multiply a column by a thousand.
        if points > commas or "," not in seen:
            return {"."}
        if not any(witness.points_group for witness in witnesses):
            return {".", ","}
    return seen


def not_a_number(cell: object, form: NumberFormat) -> str:
    """What is wrong with a cell of a numeric column, and how to mend it."""
    text = f"{cell.shown:g}%" if isinstance(cell, Percentage) else str(cell).strip()
    shown = text if len(text) <= 40 else text[:37] + "..."
    if is_amount(cell):
        bare, sign = split_sign(cell)
        if NumberFormat(form.decimal, form.thousands).read(bare) is None:
            return (
                f"{shown!r} does not fit the column's number format, whose decimal mark is {form.decimal!r}. "
                f"Correct the cell; or if the whole file writes {OTHER_MARK[form.decimal]!r}, give "
                f"{option('decimal', OTHER_MARK[form.decimal])}."
            )
        has = f"the sign {sign}" if sign else "no sign"
        most = f"most of its column has {form.sign}" if form.sign else "the column has no one sign throughout"
        return f"{shown!r} has {has}, but {most}. Write the whole column in the unit that the model takes."
    advice = "Write a plain number with no unit, or leave the cell empty"
    if shown == text and _SOUNDS_MISSING.fullmatch(text):
        advice += (
            f"; if it means a missing value, give --missing {shlex.quote(text)} "
            f"(in a problem file, missing = [{text!r}] under [table])"
        )
    return f"{shown!r} is not a finite number. {advice}."
