import base64
import re

import pytest

import mace_causal as mc
from tests.report.browser import CAN_BROWSE, browse


@pytest.fixture(scope="module")
def result():
    features = {
        "x": mc.Feature(bounds=(0, 9), label="<b>& {{ 7 * 7 }}", unit="<i>"),
        "kind": mc.Feature(categories=["<b>&", "<img src=x>"]),
    }
    problem = mc.Problem("x >= 5", features=features, policy=["kind == '<img src=x>'"])
    return problem.solve({"x": 1, "kind": "<b>&"})


def rendered(result, path, source):
    path.write_text(source, encoding="utf-8")
    return result.letter(template=path)


def test_a_template_gets_the_parts_of_each_step(result, tmp_path):
    source = "{% for s in plans[0].steps %}{{ s.kind }}|{{ s.name }}|{{ s.target }}|{{ s.high }};{% endfor %}"
    assert rendered(result, tmp_path / "own.txt", source + "{{ application.x }}{{ id }}") == (
        'raise|x|5 <i>|9 <i>;change|kind|"<img src=x>"|"<img src=x>";1.0'
    )


@pytest.mark.parametrize("name", ["own.html", "OWN.HTM", "own.html.j2"])
def test_a_template_that_is_named_as_html_is_escaped(result, tmp_path, name):
    assert rendered(result, tmp_path / name, "<p>{{ application.kind }}") == "<p>&lt;b&gt;&amp;"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{{ cost }}", "'cost' is undefined"),
        ("{{ plans[0].price }}", "price"),
        ("{% if kind %", "unexpected"),
        ("{{ kind | shout }}", "shout"),
        ("{{ 1 / 0 }}", "division"),
        ("{{ plans.__class__ }}", "unsafe"),
        ("{{ application.clear() }}", "unsafe"),
        ("{% include 'train.csv' %}", "a template is one file"),
    ],
)
def test_a_fault_names_the_template_and_its_line(result, tmp_path, line, cause):
    with pytest.raises(mc.RecourseError, match=rf"own\.txt, line 3: .*{cause}"):
        rendered(result, tmp_path / "own.txt", f"Dear applicant,\n\n{line}")


def test_a_template_that_cannot_be_read_says_why(result, tmp_path):
    (tmp_path / "latin.txt").write_bytes("Chère".encode("latin-1"))
    for options, words in [
        ({"template": tmp_path / "none.txt"}, "Cannot read the template"),
        ({"template": tmp_path / "latin.txt"}, "Save it as UTF-8"),
        ({"template": tmp_path / "latin.txt", "html": True}, "is text"),
        ({"template": "Dear {{ id }}"}, "path of a file"),
    ]:
        with pytest.raises(mc.RecourseError, match=words):
            result.letter(**options)


@pytest.mark.skipif(not CAN_BROWSE, reason="needs chromium on PATH")
def test_the_page_shows_what_the_text_says_and_prints_on_one_sheet(result, tmp_path):
    path = tmp_path / "letter.html"
    path.write_text(result.letter(html=True), encoding="utf-8")
    with browse(tmp_path / "profile") as page:
        page.open(path)
        shown = " ".join(page.value("document.body.innerText").split())
        assert "<b>& {{ 7 * 7 }}: raise from 1 <i> to 5 <i>." in shown
        assert 'change from "<b>&" to "<img src=x>".' in shown
        assert shown == " ".join(re.sub(r"(?m)^  (-|\d\.) ", "", result.letter()).split())
        assert page.value("document.querySelectorAll('img, i, b b, script').length") == 0
        assert (page.requests, page.complaints) == ([path.as_uri()], [])
        assert b"/Count 1\n" in base64.b64decode(page.call("Page.printToPDF")["data"])
