import json

import pytest

import mace_causal as mc
from tests.report.browser import CAN_BROWSE, browse

PROBLEM = """
format = 1
data = "german.csv"
rules = ["new.credit >= 0.5 * old.credit"]
policy = ["sex != '<b>&' or duration <= 12"]
model = { rule = "duration <= 22 and (sex == 'male' or credit <= 4000)" }
scm.fit = { credit = ["sex", "age"], duration = ["credit"] }

[features]
sex = { role = "immutable", label = "<b>&amp;sex" }
age = { role = "immutable" }
credit = { kind = "real", label = "<b>&credit", unit = "<i>DM" }
duration = { role = "mutable" }
"""
VISIBLE = """[...document.querySelectorAll("#people tbody tr")].filter(row => row.offsetHeight)
    .map(row => Number(row.cells[0].textContent))"""
CUT_OFF = """[...document.querySelectorAll("html, section")]
    .filter(part => part.scrollWidth > part.clientWidth).map(part => part.id)"""


@pytest.mark.skipif(not CAN_BROWSE, reason="needs chromium on PATH")
def test_the_german_credit_audit_works_in_a_browser(cli, tmp_path):
    german = mc.datasets.german_credit()[["sex", "age", "credit", "duration"]]
    german.loc[[0, 2], "sex"] = "<script>"
    german.loc[[4, 5], "sex"] = "<b>&"
    german.to_csv(tmp_path / "german.csv", index=False)
    rows = german[:28].assign(name=["</td><img src=x onerror=alert(1)>", *range(27)])
    rows.to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "german.toml").write_text(PROBLEM)
    out = tmp_path / "report.html"
    flags = ["--by=sex", "--reference=<b>&", "--id=name", "--out", out]
    run = cli("audit", tmp_path / "german.toml", tmp_path / "rows.csv", *flags)
    assert run.status == 0, run.err
    people = json.loads(out.with_suffix(".json").read_text())["people"]

    with browse(tmp_path / "profile") as page:
        page.open(out)
        assert page.value(VISIBLE) == list(range(25))
        page.value("document.getElementById('more').click()")
        assert page.value(VISIBLE) == list(range(28))
        for words, wanted in {
            "male": rows.index[rows["sex"] == "male"].tolist(),
            "Infeasible FEM": [
                p["row"] for p in people if (p["group"], p["status"]) == ("female", "infeasible")
            ],
            "<script>": [0, 2],
        }.items():
            page.type("#search", words)
            assert page.value(VISIBLE) == wanted != []
        page.type("#search", "nobody")
        assert page.value("document.getElementById('found').textContent") == "0 of 28 people"

        for place, words in {
            "h1": "by <b>&amp;sex",
            "#recourse": "<script>",
            "#impact": "the reference group, <b>&.",
            "#rejections": "policy: sex != '<b>&' or duration <= 12",
            "#units": "<i>DM costs",
            "#actions": "lower <b>&credit",
            "#twins": "male → <b>&",
            ".tiles": "enough to lower <b>&credit by",
        }.items():
            assert words in page.value(f"document.querySelector({place!r}).innerText")
        assert page.value("[document.scripts.length, document.images.length]") == [1, 1]
        assert page.value("document.images[0].naturalWidth") > 0
        assert page.requests == [out.as_uri()]
        assert page.complaints == []

        # Paper cannot scroll. A4 within its margins is 718 pixels wide.
        page.call("Emulation.setEmulatedMedia", media="print")
        page.call(
            "Emulation.setDeviceMetricsOverride", width=718, height=1000, deviceScaleFactor=1, mobile=False
        )
        assert page.value(CUT_OFF) == []
        # The checks above can fail: a fault does reach the list.
        page.value("console.error('on purpose')")
        assert len(page.complaints) == 1
