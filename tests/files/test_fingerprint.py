import math
from enum import Enum
from pathlib import Path

import pytest

from mace_causal.files.fingerprint import Choice, changes

Speed = Enum("Speed", {"FAST": "fast"})


@pytest.mark.parametrize(
    ("saved", "value"),
    [
        ("60", 60.0),
        ("('a',)", ["a"]),
        ("()", None),
        ("inf", math.inf),
        ("'fast'", Speed.FAST),
        ("'a/b'", Path("a/b")),
        ("[{'l0': 1}]", ({"l0": 1.0},)),
    ],
)
def test_an_option_counts_by_its_value_and_not_its_type(saved, value):
    choice = Choice(value, default="other")
    assert changes({"--x": saved}, {"--x": choice}) == []
    assert changes({"--x": str(choice)}, {"--x": choice}) == []
    assert changes({"--x": saved}, {"--x": Choice("other", default="other")}) == ["--x"]


def test_only_an_option_has_a_default_to_fall_back_on():
    now = {"--usual": Choice(1, default=1), "--unusual": Choice(2, default=1), "a new input": "ab12"}
    saved = {"the version of mace-causal": "0.1.0", "--unknown": "True"}
    assert changes(saved, now) == ["--unknown", "--unusual", "a new input"]


def test_an_object_that_a_later_version_might_print_otherwise_is_never_saved():
    with pytest.raises(TypeError, match="only plain values"):
        str(Choice([object()], default=None))
