"""Text to a syntax tree. Nothing here knows what the names stand for, and nothing is run as Python."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

from mace_causal.spec.errors import RecourseError, suggestion

MOST_CHARACTERS = 100_000
MOST_DEPTH = 100

FUNCTIONS = {"abs": 1, "exp": 1, "log": 1, "sqrt": 1, "tanh": 1, "sigmoid": 1, "acts": 1, "implies": 2}
_VARIADIC = ("min", "max")
_TRUTHS = {"True": True, "true": True, "False": False, "false": False}
_KEYWORDS = {"and", "or", "not", "in", "if", "else"}

_IF, _OR, _AND, _NOT, _COMPARE, _SUM, _PRODUCT, _SIGN, _POWER = range(1, 10)
_BINDING = {
    **{"if": _IF, "or": _OR, "and": _AND, "+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT, "**": _POWER},
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!=", "in", "not"), _COMPARE),
}
_CHAINS = {_OR: "or", _AND: "and", _COMPARE: "compare", _SUM: "sum", _PRODUCT: "product"}
_HINTS = {"=": "Write == to compare.", "^": "Write ** for a power.", "&": "Write 'and'.", "|": "Write 'or'."}

_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<word>[^\W\d]\w*)
      | (?P<quoted>`(?:[^`]|``)+`)
      | (?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
      | (?P<sign>\*\*|[<>=!]=|[-+*/<>(),.\[\]{}])""",
    re.VERBOSE | re.DOTALL,
)
_SPACE = re.compile(r"\s*")


class _Token(NamedTuple):
    kind: str
    text: str
    at: int


@dataclass(frozen=True)
class Syntax:
    """`form` is number, text, truth, name, call, list, if, not, negate, power, or a chain: or, and, compare,
    sum, product. A name's value is (prefix, name); a chain's value is its operators."""

    form: str
    at: int
    parts: tuple["Syntax", ...] = ()
    value: Any = None
    depth: int = 1

    def everything(self) -> Iterator["Syntax"]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(node.parts))


@dataclass(frozen=True)
class Source:
    """An expression's text, and where the user wrote it."""

    text: str
    where: str

    def error(self, at: int, message: str) -> RecourseError:
        start = max(0, at - 60)
        line = re.sub(r"\s", " ", self.text[start : at + 40])
        return RecourseError(f"In {self.where}: {message}\n    {line}\n    {' ' * (at - start)}^")

    def parse(self) -> Syntax:
        if not isinstance(self.text, str):
            raise RecourseError(f"Write {self.where} as text, not as {type(self.text).__name__}.")
        if len(self.text) > MOST_CHARACTERS:
            raise RecourseError(
                f"In {self.where}: the expression has {len(self.text):,} characters, and the limit is "
                f"{MOST_CHARACTERS:,}. Shorten it, or give a fitted model."
            )
        return _Parser(self).whole()

    def names(self) -> list[str]:
        """The variables mentioned, in order of first mention."""
        found = (node.value[1] for node in self.parse().everything() if node.form == "name")
        return list(dict.fromkeys(found))


def quote_name(name: str) -> str:
    """A column's name as an expression spells it."""
    reserved = name in _KEYWORDS or name in _TRUTHS or name == "noise"
    plain = re.fullmatch(r"[^\W\d]\w*", name) and not reserved
    return name if plain else "`" + name.replace("`", "``") + "`"


def quote_label(label: object) -> str:
    """A category as an expression spells it."""
    if isinstance(label, str):
        return '"' + label.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return repr(label)


class _Parser:
    """Precedence climbing. Runs of one precedence become one node, so a long sum is not a deep tree."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.tokens = list(self._scan())[::-1]
        self.nesting = 0

    def _scan(self) -> Iterator[_Token]:
        text, at = self.source.text, 0
        while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            match = _TOKEN.match(text, at)
            if match is None:
                if text[at] in "\"'`":
                    raise self.source.error(at, f"this {text[at]} is never closed.")
                hint = _HINTS.get(text[at], "Put an odd column name in backticks, and a category in quotes.")
                raise self.source.error(at, f"{text[at]!r} has no meaning here. {hint}")
            is_sign = match.lastgroup == "sign" or match[0] in _KEYWORDS
            yield _Token(match[0] if is_sign else str(match.lastgroup), match[0], at)
            at = match.end()
        yield _Token("end", "", len(text))

    def whole(self) -> Syntax:
        tree = self._expression(_IF)
        self._expect("end", "an operator")
        return tree

    def _take(self, kind: str) -> bool:
        found = self.tokens[-1].kind == kind
        if found:
            self.tokens.pop()
        return found

    def _expect(self, kind: str, wanted: str) -> None:
        if not self._take(kind):
            raise self._unexpected(self.tokens[-1], wanted)

    def _unexpected(self, token: _Token, wanted: str) -> RecourseError:
        found = "the expression ends" if token.kind == "end" else f"found {token.text!r}"
        hint = " Put a name with spaces in backticks." if token.kind == "word" else ""
        return self.source.error(token.at, f"expected {wanted}, but {found}.{hint}")

    def _node(self, form: str, at: int, parts: list[Syntax], value: Any = None) -> Syntax:
        depth = 1 + max((part.depth for part in parts), default=0)
        self._check_depth(depth, at)
        return Syntax(form, at, tuple(parts), value, depth)

    def _check_depth(self, depth: int, at: int) -> None:
        if depth > MOST_DEPTH:
            raise self.source.error(
                at, f"this nests deeper than the limit of {MOST_DEPTH} levels. Flatten it."
            )

    def _expression(self, least: int) -> Syntax:
        self.nesting += 1
        self._check_depth(self.nesting, self.tokens[-1].at)
        left = self._operand()
        while (binding := _BINDING.get(self.tokens[-1].kind, 0)) >= least:
            if self._take("if"):
                condition = self._expression(_OR)
                self._expect("else", "'else'")
                left = self._node("if", left.at, [condition, left, self._expression(_IF)])
            elif self._take("**"):
                left = self._node("power", left.at, [left, self._expression(_SIGN)])
            else:
                parts, operators = [left], []
                while _BINDING.get(self.tokens[-1].kind) == binding:
                    operators.append(self.tokens.pop().kind)
                    if operators[-1] == "not":
                        self._expect("in", "'in'")
                    listed = operators[-1] in ("in", "not")
                    parts.append(self._list() if listed else self._expression(binding + 1))
                left = self._node(_CHAINS[binding], left.at, parts, tuple(operators))
        self.nesting -= 1
        return left

    def _operand(self) -> Syntax:
        token = self.tokens.pop()
        match token.kind:
            case "number":
                exponent = token.text.lower().partition("e")[2]
                if len(token.text) > 400 or abs(int(exponent or 0)) > 308:
                    raise self.source.error(token.at, "this number is beyond what a float can hold.")
                return Syntax("number", token.at, value=Fraction(token.text.replace("_", "")))
            case "text":
                return Syntax("text", token.at, value=re.sub(r"\\([\\\"'])", r"\1", token.text[1:-1]))
            case "word" | "quoted":
                return self._named(token)
            case "not":
                return self._node("not", token.at, [self._expression(_NOT)])
            case "-":
                return self._node("negate", token.at, [self._expression(_SIGN)])
            case "+":
                return self._expression(_SIGN)
            case "(":
                inner = self._expression(_IF)
                self._expect(")", "')'")
                return inner
        raise self._unexpected(token, "a number, a name or '('")

    def _named(self, token: _Token) -> Syntax:
        if token.kind == "word" and self._take("("):
            return self._call(token)
        if token.text in _TRUTHS:
            return Syntax("truth", token.at, value=_TRUTHS[token.text])
        if token.text == "noise":
            return Syntax("noise", token.at)
        prefix, name = None, token
        if self._take("."):
            if token.text not in ("old", "new"):
                raise self.source.error(
                    token.at, "only 'old' and 'new' go before a dot. Put a name with a dot in backticks."
                )
            prefix, name = token.text, self.tokens.pop()
            if name.kind not in ("word", "quoted"):
                raise self._unexpected(name, "a feature's name")
        spelled = name.text[1:-1].replace("``", "`") if name.kind == "quoted" else name.text
        return Syntax("name", token.at, value=(prefix, spelled))

    def _call(self, token: _Token) -> Syntax:
        if token.text not in FUNCTIONS and token.text not in _VARIADIC:
            hint = suggestion(token.text, [*FUNCTIONS, *_VARIADIC])
            raise self.source.error(token.at, f"unknown function {token.text!r}. {hint}")
        arguments = self._items(")")
        wanted = FUNCTIONS.get(token.text)
        if len(arguments) != wanted if wanted else len(arguments) < 2:
            count = {1: "one argument", 2: "two arguments", None: "two or more arguments"}[wanted]
            raise self.source.error(token.at, f"{token.text} takes {count}.")
        return self._node("call", token.at, arguments, token.text)

    def _list(self) -> Syntax:
        token = self.tokens.pop()
        closer = {"(": ")", "[": "]", "{": "}"}.get(token.kind)
        if closer is None:
            raise self._unexpected(token, 'a list such as ["a", "b"]')
        return self._node("list", token.at, self._items(closer))

    def _items(self, closer: str) -> list[Syntax]:
        items = []
        while not self._take(closer):
            items.append(self._expression(_IF))
            if self.tokens[-1].kind != closer:
                self._expect(",", f"',' or '{closer}'")
        return items
