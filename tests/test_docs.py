"""Every example in the docs runs, and every link between files leads somewhere."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PLAIN_COMMAND = re.compile(r"mace-causal [\w ./=,:-]+")
IN_A_SHELL = "batches.md"
"""This page's commands get a process each. Elsewhere the plain ones share this one's imports."""
SLOW = ("audit.md", "batches.md", "experiments.md", "letters.md", "papers.md")
"""`make test-slow` runs these pages."""
NEEDS_LIBRARIES = ("scorecards.md", "catboost-and-ebm.md", "other-libraries.md", "ensembles.md")
"""`make test-libraries` runs these pages. The last needs no library, but is slow to compile."""


def steps(page):
    """A page's blocks as (language, file name, text).

    Blocks marked `text` are for reading only. One with shows="FILE" is what that file must hold by then.
    """
    for language, title, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        assert language in ("python", "sh", "toml", "csv", "text"), f"{page.name}: mark each block's language"
        named = re.search(r'title="(.+)"', title) or re.match(r"# (\S+\.toml)\n", text)
        if shown := re.search(r'shows="(.+)"', title):
            yield "output", shown[1], text
        elif named or language in ("python", "sh"):
            yield language, named and named[1], text


def with_examples(*, need_libraries):
    pages = [page for page in PAGES if any(steps(page)) and (page.name in NEEDS_LIBRARIES) == need_libraries]
    return pytest.mark.parametrize(
        "page", [pytest.param(p, id=p.name, marks=[pytest.mark.slow] * (p.name in SLOW)) for p in pages]
    )


@with_examples(need_libraries=False)
def test_the_examples_run(page, tmp_path, monkeypatch, cli):
    run_examples(page, tmp_path, monkeypatch, cli)


def run_examples(page, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {"__name__": "__main__"}
    for language, name, text in steps(page):
        if language == "output":
            assert Path(name).read_text(encoding="utf-8") == text
        elif name:
            Path(name).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif page.name != IN_A_SHELL and all(map(PLAIN_COMMAND.fullmatch, text.splitlines())):
            for line in text.splitlines():
                run = cli(*shlex.split(line)[1:])
                assert run.status == 0, f"{line}\n{run.out}\n{run.err}"
        else:
            done = subprocess.run(["bash", "-e", "-c", text], capture_output=True, text=True)
            assert done.returncode == 0, f"{text}\n{done.stdout}\n{done.stderr}"


def test_the_letter_in_the_readme_is_the_one_that_the_docs_write():
    (letter,) = (text for language, _, text in steps(ROOT / "docs/letters.md") if language == "output")
    assert letter in PAGES[0].read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), f"{page.name} links to {path}"
        if anchor:
            headings = re.findall(r"^#+ (.+)$", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", h.lower()).replace(" ", "-") for h in headings]
