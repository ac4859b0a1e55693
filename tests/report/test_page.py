import json

import pytest

import mace_causal as mc
from tests.report.browser import CAN_BROWSE, browse

PROBLEM = """
format = 1
data = "german.csv"
rules = ["new.credit >= 0.5 * old.credit"]
model = { rule = "duration <= 22 and (sex == 'male' or credit <= 4000)" }
scm.fit = { credit = ["sex", "age"], duration = ["credit"] }

[features]
sex = { role = "immutable" }
age = { role = "immutable" }
credit = { kind = "real" }
duration = { role = "mutable" }
"""
VISIBLE = """[...document.querySelectorAll("#people tbody tr")].filter(row => row.offsetHeight)
    .map(row => Number(row.cells[0].textContent))"""


@pytest.mark.skipif(not CAN_BROWSE, reason="needs chromium on PATH")
def test_the_german_credit_audit_works_in_a_browser(cli, tmp_path):
    german = mc.datasets.german_credit()[["sex", "age", "credit", "duration"]]
    german.loc[[0, 2], "sex"] = "<script>"
    german.to_csv(tmp_path / "german.csv", index=False)
    rows = german[:28].assign(name=["</td><img src=x onerror=alert(1)>", *range(27)])
    rows.to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "german.toml").write_text(PROBLEM)
    out = tmp_path / "report.html"
    run = cli("audit", tmp_path / "german.toml", tmp_path / "rows.csv", "--by=sex", "--id=name", "--out", out)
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

        assert page.value("document.querySelector('#recourse td').innerText") == "<script>"
        assert page.value("[document.scripts.length, document.images.length]") == [1, 1]
        assert page.value("document.images[0].naturalWidth") > 0
        assert page.requests == [out.as_uri()]
        assert page.complaints == []
        # The checks above can fail: a fault does reach the list.
        page.value("console.error('on purpose')")
        assert len(page.complaints) == 1
