import shutil
from pathlib import Path
from unittest.mock import patch

import pytest

import mace_causal as mc


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Work in a copy of one of the release's folders."""

    def copy(name):
        monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "ce2737d" / name, tmp_path / name))

    return copy


@pytest.fixture
def read_back(cli):
    """The records in a results file of any format, as today's code understands them.

    `verify` is the public way to open CSV and Parquet results, so this notes each result that it reads.
    """

    def read(name):
        with patch.object(mc.Result, "from_dict", wraps=mc.Result.from_dict) as spy:
            run = cli("verify", "problem.toml", name)
        assert (run.status, " 0 fail," in run.out) == (0, True), run.out + run.err
        return [
            {**call.args[0], **mc.Result.from_dict(call.args[0]).to_dict()} for call in spy.call_args_list
        ]

    return read
