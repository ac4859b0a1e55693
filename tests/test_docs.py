"""The examples in the docs run and print what their pages show, and every link leads somewhere.

A block's opening line says what is done with it:

    python, sh           It is run, in a folder and a namespace that the page's blocks share.
    text output          It is what the last block that ran has printed: standard output, then standard error.
    text shows="FILE"    It is what that file holds by then.
    csv title="FILE"     It is saved as that file, in any language. So is TOML that starts with `# FILE`.
    text                 It is only for reading.
"""

import io
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PLAIN_COMMAND = re.compile(r"mace-causal [\w ./=,:-]+")
NUMBER = re.compile(r"(\d+(?:\.\d+)?)")
PROGRESS = re.compile(r"^(?:[\d,]+ of [\d,]+|.*[Cc]ompil.*)\n", re.MULTILINE)
"""A command writes such lines only when it runs slowly, or is the first to need the compiled search."""
IN_A_SHELL = "batches.md"
"""This page's commands get a process each. Elsewhere the plain ones share this one's imports."""
SLOW = ("audit.md", "batches.md", "benchmarks.md", "experiments.md", "letters.md", "noise.md", "papers.md")
"""`make test-slow` runs these pages."""
NEEDS_LIBRARIES = ("scorecards.md", "other-libraries.md")
"""`make test-libraries` runs these pages."""


def name_of(page):
    return page.relative_to(ROOT).as_posix().removeprefix("docs/")


def prose_of(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def steps(page):
    """A page's blocks as (what to do, file name, text)."""
    for language, title, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        assert language in ("python", "sh", "toml", "csv", "text"), f"{page.name}: mark each block's language"
        if title.strip() == "output":
            yield "output", None, text
        elif shown := re.search(r'shows="(.+)"', title):
            yield "shows", shown[1], text
        elif named := re.search(r'title="(.+)"', title) or re.match(r"# (\S+\.toml)\n", text):
            yield "save", named[1], text
        elif language in ("python", "sh"):
            yield language, None, text
        else:
            assert not title, f"{page.name}: {title} is no mark that these tests know"


def with_examples(*, need_libraries):
    pages = [page for page in PAGES if any(steps(page)) and (page.name in NEEDS_LIBRARIES) == need_libraries]
    return pytest.mark.parametrize(
        "page", [pytest.param(p, id=name_of(p), marks=[pytest.mark.slow] * (p.name in SLOW)) for p in pages]
    )


@with_examples(need_libraries=False)
def test_the_examples_run(page, tmp_path, monkeypatch, cli):
    run_examples(page, tmp_path, monkeypatch, cli)


def run_examples(page, tmp_path, monkeypatch, cli):
    if page.parent.name == "examples":
        shutil.copytree(page.parent, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))  # For `python -m experiments...`.
    names, printed = {"__name__": "__main__"}, ""
    for action, name, text in steps(page):
        if action == "output":
            assert_shows(text, printed)
        elif action == "shows":
            assert_shows(text, Path(name).read_text(encoding="utf-8"))
        elif action == "save":
            Path(name).write_text(text, encoding="utf-8")
        elif action == "python":
            with redirect_stdout(io.StringIO()) as out:
                exec(compile(text, page.name, "exec"), names)
            printed = out.getvalue()
        elif page.name != IN_A_SHELL and all(map(PLAIN_COMMAND.fullmatch, text.splitlines())):
            printed = "".join(run_in_this_process(line, cli) for line in text.splitlines())
        else:
            printed = run_in_a_shell(text)


def run_in_this_process(command, cli):
    run = cli(*shlex.split(command)[1:])
    assert run.status == 0, f"{command}\n{run.out}\n{run.err}"
    return run.out + PROGRESS.sub("", run.err)


def run_in_a_shell(script):
    done = subprocess.run(["bash", "-e", "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
    return done.stdout + PROGRESS.sub("", done.stderr)


def assert_shows(shown, printed):
    assert agrees(shown, printed), f"The page shows:\n{shown}\nThe example gives:\n{printed}"


def agrees(shown, printed):
    """Whether the lines are the same, where a line of `...` stands for any that the page leaves out."""

    def match(wanted, lines):
        if not wanted:
            return not lines
        if wanted[0] == "...":
            return any(match(wanted[1:], lines[start:]) for start in range(len(lines) + 1))
        return bool(lines) and same_line(wanted[0], lines[0]) and match(wanted[1:], lines[1:])

    return match(shown.rstrip().splitlines(), printed.rstrip().splitlines())


def same_line(shown, printed):
    ours, theirs = NUMBER.split(shown.rstrip()), NUMBER.split(printed.rstrip())
    return ours[::2] == theirs[::2] and all(map(same_number, ours[1::2], theirs[1::2]))


def same_number(shown, printed):
    """A bound or a cost is only settled to within epsilon, so long decimals may differ by about that."""
    is_long = any(len(number.partition(".")[2]) >= 4 for number in (shown, printed))
    return shown == printed or (is_long and math.isclose(float(shown), float(printed), abs_tol=1.5e-4))


@pytest.mark.parametrize(
    ("shown", "printed", "expected"),
    [
        ("less than 0.0499994.", "less than 0.04992.", True),
        ("less than 0.0499994.", "less than 0.0497.", False),
        ("to 85,000", "to 85,001", False),
        ("raise x", "lower x", False),
        ("a", "a\nb", False),
        ("a\nb", "a", False),
        ("a\n...\nd", "a\nb\nc\nd", True),
        ("a\n...\nd", "a\nb\nc", False),
    ],
)
def test_shown_output_may_differ_only_in_last_digits_and_marked_gaps(shown, printed, expected):
    assert agrees(shown, printed) == expected


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_page_opens_with_its_purpose_and_an_example_with_its_output(page):
    text = page.read_text(encoding="utf-8")
    assert re.match(r"# .+\n\n\w", text), "Below the title, say what the page is for."
    output = next((block for block in BLOCK.finditer(text) if block[2].strip() == "output"), None)
    assert output, "Show what an example prints, in a block marked `text output`."
    assert re.search(r"\w", output[3]), "The first example must print something."
    before = BLOCK.sub("", text[: output.start()])
    assert before.count("\n## ") <= 1, "The example belongs in the first section, or above it."
    assert "\n|" not in before, "The example comes before any table."


def test_the_letter_in_the_readme_is_the_one_that_the_docs_write():
    (letter,) = (text for action, _, text in steps(ROOT / "docs/letters.md") if action == "shows")
    assert letter in PAGES[0].read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), f"{page.name} links to {path}"
        if anchor:
            headings = re.findall(r"^#+ (.+)$", prose_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", h.lower()).replace(" ", "-") for h in headings]
