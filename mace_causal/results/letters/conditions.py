"""A condition of policy, or a rule, in words: "dti <= 35" becomes "Debt ratio must be at most 35%"."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

from mace_causal.results.letters.vocabulary import Vocabulary, digits, listed, with_unit
from mace_causal.spec.expressions.parser import Source, Syntax

_RELATIONS = {"<": "below ", "<=": "at most ", ">": "above ", ">=": "at least "}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "==", "in": "not", "not": "in"}
_OPERATORS = {"+": "plus", "-": "minus", "*": "times", "/": "divided by"}


class _NoWords(Exception):
    """The expression holds mathematics that a letter should not spell out."""


@dataclass(frozen=True)
class Condition:
    syntax: Syntax

    @classmethod
    def of(cls, text: str) -> "Condition":
        return cls(Source(text, "a condition").parse())

    @property
    def names(self) -> list[str]:
        """Of features, and of any joint actions that are written bare."""
        return list(dict.fromkeys(node.value[1] for node in self.syntax.everything() if node.form == "name"))

    @property
    def numbers(self) -> list[Fraction]:
        literals = map(_literal, self.syntax.everything())
        return [literal for literal in literals if isinstance(literal, Fraction)]

    def in_words(self, words: Vocabulary, *, must: bool) -> str:
        """A clause that says "must be", or else "is". It names the features even if it can say no more."""
        try:
            return _Speaker(words, must, is_about_one=len(self.names) == 1).clause(self.syntax)
        except _NoWords:
            labels = [words.label(name) for name in self.names if name in words.variables]
            verb = "must meet" if must else "meet" if len(labels) > 1 else "meets"
            subject = listed(labels or ["the application"]) + (", taken together," if len(labels) > 1 else "")
            return f"{subject} {verb} a requirement of ours"


@dataclass(frozen=True)
class _Speaker:
    words: Vocabulary
    must: bool
    is_about_one: bool
    """Whether the condition reads one feature, which is then "it" once it has been named."""
    named: set[str] = field(default_factory=set)
    subject: str | None = None
    """The feature that the comparison at hand is about."""

    def clause(self, node: Syntax, holds: bool = True, *, nested: bool = False) -> str:
        """That the node is true, or with `holds` off, that it is false."""
        match node.form, node.value:
            case "not", _:
                return self.clause(node.parts[0], not holds, nested=nested)
            case ("and" | "or") as form, _:
                clauses = [self.clause(part, holds, nested=True) for part in node.parts]
                return _joined(clauses, "and" if (form == "and") == holds else "or", nested)
            case "compare", operators:
                pairs = zip(operators, node.parts, node.parts[1:], strict=False)
                clauses = [self._comparison(op if holds else _NEGATED[op], a, b) for op, a, b in pairs]
                return _joined(clauses, "and" if holds else "or", nested)
            case "name", _:
                return f"{self._term(node)} {self._verb()} {'yes' if holds else 'no'}"
            case "call", "acts":
                name = node.parts[0].value if node.parts[0].form == "text" else node.parts[0].value[1]
                if name in self.words.variables:
                    return f"{self.words.label(name)} {self._verb(holds)} changed"
                return f'the step "{name}" {self._verb(holds)} taken'
            case ("call", "implies") | ("if", _) if holds or node.form == "if":
                premise = replace(self, must=False).clause(node.parts[0], nested=True)
                branches = [self.clause(part, holds, nested=True) for part in node.parts[1:]]
                said = f"if {premise}, then {', and otherwise '.join(branches)}"
                return f"({said})" if nested else said
        raise _NoWords

    def _verb(self, holds: bool = True) -> str:
        return ("must be" if holds else "must not be") if self.must else ("is" if holds else "is not")

    def _comparison(self, operator: str, left: Syntax, right: Syntax) -> str:
        if operator in _MIRRORED and _literal(left) is not None:
            operator, left, right = _MIRRORED[operator], right, left
        subject = self._term(left)
        speaker = replace(self, subject=left.value[1] if left.form == "name" else None)
        objects = [
            (operator not in _RELATIONS and speaker._code(item)) or speaker._term(item, left)
            for item in (right.parts if right.form == "list" else [right])
        ]
        if not objects:
            raise _NoWords
        verb = self._verb(operator not in ("!=", "not"))
        return f"{subject} {verb} {_RELATIONS.get(operator, '')}{listed(objects, 'or')}"

    def _code(self, node: Syntax) -> str | None:
        return self.words.code(self.subject, _literal(node)) if self.subject else None

    def _term(self, node: Syntax, like: Syntax | None = None, *, nested: bool = False) -> str:
        """`like` is what the node is compared with or added to, and lends its unit to a bare number."""
        if (literal := _literal(node)) is not None:
            return self._constant(literal, like)
        match node.form, node.value:
            case "name", (prefix, name):
                return self._name(prefix, name)
            case "sum", ("-",) if change := self._change(*node.parts):
                return change
            case "sum", operators:
                like = node if self._measured_as(node) else like
                terms = [self._term(part, like, nested=part.form == "sum") for part in node.parts]
            case "product", ("*",) if share := self._share(node):
                return share
            case "product", operators:
                terms = [self._term(part, nested=True) for part in node.parts]
            case "call", "min" | "max":
                ends = listed([self._term(part, node, nested=True) for part in node.parts])
                return f"the {'lowest' if node.value == 'min' else 'highest'} of {ends}"
            case _:
                raise _NoWords
        said = terms[0] + "".join(f" {_OPERATORS[o]} {t}" for o, t in zip(operators, terms[1:], strict=True))
        return f"({said})" if nested else said

    def _name(self, prefix: str | None, name: str) -> str:
        if name not in self.words.variables:
            raise _NoWords
        if prefix == "old":
            return "what it is now" if name == self.subject else f"your current {self.words.label(name)}"
        is_repeated = self.is_about_one and name in self.named
        self.named.add(name)
        return "it" if is_repeated else self.words.label(name)

    def _change(self, first: Syntax, second: Syntax) -> str | None:
        """For old.debt - new.debt: the fall in Debt."""
        if not (first.form == second.form == "name" and first.value[1] == second.value[1]):
            return None
        (prefix, name), other = first.value, second.value[0]
        if {prefix, other} != {"old", "new"} or name not in self.words.variables:
            return None
        return f"the {'fall' if prefix == 'old' else 'rise'} in {self.words.label(name)}"

    def _share(self, product: Syntax) -> str | None:
        """For 0.45 * income: 45% of Income."""
        for factor, whole in (product.parts, product.parts[::-1]):
            if factor.form == "number" and factor.value < 2 and _literal(whole) is None:
                return f"{digits(100 * factor.value)}% of {self._term(whole, nested=True)}"
        return None

    def _constant(self, literal: Any, like: Syntax | None) -> str:
        if like is None or (name := self._measured_as(like)) is None:
            if not isinstance(literal, Fraction):
                raise _NoWords
            return digits(literal)
        variable = self.words.variables[name]
        is_level = isinstance(literal, Fraction) and any(isinstance(c, str) for c in variable.categories)
        if is_level and variable.kind == "ordinal":
            if like.form != "name" or literal not in range(len(variable.categories)):
                raise _NoWords
            return self.words.value(name, variable.categories[int(literal)])
        if like.form != "name" and isinstance(literal, Fraction):
            return with_unit(literal, variable.unit)
        return self.words.value(name, literal)

    def _measured_as(self, node: Syntax) -> str | None:
        """The feature whose unit the node has, if that is plain."""
        if node.form == "name":
            return node.value[1] if node.value[1] in self.words.variables else None
        names = [self._measured_as(part) for part in node.parts if _literal(part) is None]
        is_scaled = node.form == "product" and len(names) == 1 and "/" not in node.value
        if (
            not (is_scaled or node.form == "sum" or node.value in ("min", "max"))
            or not names
            or None in names
        ):
            return None
        units = {self.words.variables[name].unit for name in names if name}
        return names[0] if len(units) == 1 else None


def _joined(clauses: list[str], word: str, nested: bool) -> str:
    said = f", {word} ".join(clauses)
    return f"({said})" if nested and len(clauses) > 1 else said


def _literal(node: Syntax) -> Any:
    if node.form == "negate" and node.parts[0].form == "number":
        return -node.parts[0].value
    return node.value if node.form in ("number", "text", "truth") else None
