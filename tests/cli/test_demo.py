import re

import pandas as pd

from mace_causal.studies.demos.lasting import forest_and_people


def test_the_papers_numbers_are_printed(cli):
    run = cli("demo")
    first, german = run.out.split("2. German credit")
    mint, mace = first.split("\nmace:")
    assert run.status == 0
    assert "raise salary from 75,000 to 85,000" in mint
    assert "balance goes from 25,000 to 28,000" in mint
    assert "raise balance from 25,000 to 30,000" in mace
    assert "Optimal" in german.split("\nmace:")[0]


def test_the_paddy_fails_both_ways_and_mint_succeeds(cli):
    # The score is 11 of 12. Ignoring causes, 250 m add 1 at a cost of 0.125. In truth they take 2.5 degrees,
    # and so 0.75, off again. 1,000 m would cost 0.5, and 500 mm of water cost 1/3.
    out = cli("demo", "paddy").out
    assert "raise altitude from 300 to 550" in out
    assert "changed features only fails.\n  It leads to altitude 550, temperature 23.5" in out
    assert "every feature fails." in out
    assert "temperature is mutable, and cannot be acted on" in out
    assert "raise water from 1,000 to 1,500" in out


def test_an_unknown_demo_gets_a_suggestion(cli):
    run = cli("demo", "pady")
    assert (run.status, run.err) == (2, "Error: Unknown demo 'pady'. Did you mean 'paddy'?\n")


def test_the_forest_rejects_the_overshot_plain_plan_and_no_landing_of_the_lasting_one(cli):
    run, (forest, train, _) = cli("demo", "lasting"), forest_and_people()
    lines = re.findall(r"^  ([a-z, ]+?)((?: +\d+){4}) +(accepted|rejected)$", run.out, re.MULTILINE)
    table = pd.DataFrame({name: map(int, values.split()) for name, values, _ in lines}, index=train.columns).T
    assert [said == "accepted" for *_, said in lines] == list(forest.predict(table)) == [0, 1, 0, 1, 1]
    old, plain, overshot, lasting, doubled = table.to_numpy()
    assert ((overshot - plain) * (2 * plain - old - overshot) >= 0).all()
    spans = [range(min(ends), max(ends) + 1) for ends in zip(lasting, doubled, strict=True)]
    assert forest.predict(pd.MultiIndex.from_product(spans, names=train.columns).to_frame()).all()
