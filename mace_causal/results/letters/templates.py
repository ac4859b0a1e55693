"""A letter laid out by a template: ours, or the lender's own. Either runs in Jinja's sandbox."""

import datetime
import traceback
from functools import cache
from importlib.resources import files
from os import PathLike
from pathlib import Path

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from mace_causal.results.letters.content import Letter
from mace_causal.spec.errors import RecourseError


class Template:
    def __init__(self, source: str, name: str, is_html: bool) -> None:
        self.name, self.is_html = name, is_html
        environment = ImmutableSandboxedEnvironment(
            loader=jinja2.FunctionLoader(lambda asked: (source, name, None) if asked == name else None),
            autoescape=is_html,
            undefined=jinja2.StrictUndefined,
            finalize=lambda value: "" if value is None else value,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        try:
            self._compiled = environment.get_template(name)
        except jinja2.TemplateSyntaxError as fault:
            raise self._error(fault.lineno, fault.message) from None

    def render(self, letter: Letter, identifier: str | None = None) -> str:
        # On one line, so that an id cannot pass for a paragraph of the letter.
        reference = None if identifier is None else " ".join(str(identifier).split())
        try:
            return self._compiled.render(vars(letter), id=reference, date=datetime.date.today())
        except Exception as fault:  # A template is a program, and can fail in any way.
            lines = [f.lineno for f in traceback.extract_tb(fault.__traceback__) if f.filename == self.name]
            is_include = isinstance(fault, jinja2.TemplateNotFound)
            cause = f"it asks for {fault}, but a template is one file" if is_include else str(fault)
            raise self._error(lines[-1] if lines else None, cause) from None

    def _error(self, line: int | None, cause: str | None) -> RecourseError:
        place = self.name if line is None else f"{self.name}, line {line}"
        advice = "docs/letters.md lists what a template can use."
        return RecourseError(f"In the template {place}: {str(cause).rstrip('.')}. {advice}")


def load_template(path: str | PathLike[str] | None, html: bool) -> Template:
    """With no path, the default. A file that is named as HTML is escaped as HTML, asked or not."""
    if path is None:
        return _default(html)
    if not isinstance(path, str | PathLike) or "{" in str(path):
        raise RecourseError("template is the path of a file. Save the template, and give its path.")
    path = Path(path)
    if html and path.suffix.lower() == ".txt":
        raise RecourseError(f"HTML was asked for, but the template {path} is text. Give an .html template.")
    try:
        source = path.read_text(encoding="utf-8-sig")
    except OSError as fault:
        raise RecourseError(f"Cannot read the template {path}: {fault.strerror}. Check the path.") from None
    except UnicodeError:
        raise RecourseError(f"The template {path} is not UTF-8 text. Save it as UTF-8.") from None
    return Template(source, str(path), html or names_html(path))


def names_html(path: Path) -> bool:
    return not {".html", ".htm"}.isdisjoint(suffix.lower() for suffix in path.suffixes)


def default_source(html: bool) -> str:
    return files(__package__).joinpath("letter.html" if html else "letter.txt").read_text("utf-8")


@cache
def _default(html: bool) -> Template:
    return Template(default_source(html), "letter.html" if html else "letter.txt", html)
