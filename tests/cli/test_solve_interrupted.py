"""The real command, with its worker processes, stopped by real signals."""

import os
import random
import signal
import subprocess
import sys
from contextlib import nullcontext

import psutil
import pytest

import mace_causal as mc
from mace_causal.files.results import read_results
from tests.runtime.toys import RULE, eventually, is_gone

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
# Most are accepted already, which is quick and still has to be written.
ROWS = [
    {"salary": 60_000 + row if row % 25 == 0 else 190_000, "balance": 20_000 + row} for row in range(2500)
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("interrupted")
    (folder / "p.toml").write_text(RULE)
    (folder / "rows.csv").write_text(
        "salary,balance\n" + "".join("{salary},{balance}\n".format(**r) for r in ROWS)
    )
    return folder


@pytest.fixture(scope="module")
def unbroken(folder):
    results = mc.load_problem(folder / "p.toml").solve_many(ROWS, engine="smt")
    return [(row, None, result) for row, result in enumerate(results)]


def stopped(arguments, growing, size, stop):
    """Run the command until its file has that size. Returns its exit status and what it said."""
    command = [sys.executable, "-m", "mace_causal", *arguments]
    # A shell that runs the tests in the background has them ignore Ctrl-C, and children inherit that.
    hearing = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), "start_new_session": True}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **hearing) as process:
        try:
            eventually(
                lambda: process.poll() is not None or (growing.exists() and growing.stat().st_size > size)
            )
            children = psutil.Process(process.pid).children()
            stop(process)
            said = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    eventually(lambda: all(is_gone(child.pid) for child in children), seconds=30)
    return process.returncode, said


@pytest.mark.slow
@pytest.mark.parametrize(("name", "jobs"), [("o.jsonl", "2"), ("o.csv", "1"), ("o.parquet", "1")])
def test_a_killed_run_resumes_to_an_unbroken_one(cli, folder, unbroken, monkeypatch, name, jobs):
    arguments = ["solve", folder / "p.toml", folder / "rows.csv", "--out", folder / name, "--resume"]
    arguments += ["--engine", "smt"]  # The quickest to load.
    growing = folder / name.replace(".parquet", ".parquet.partial")
    size = random.Random(name).randrange(10_000, 60_000)
    if jobs == "2":
        status, said = stopped([*arguments, "--jobs", jobs], growing, size, ctrl_c)
        assert (status, said.split()[0]) == (130, "Stopped.")
        assert "--resume" in said
        assert "Traceback" not in said
        size += growing.stat().st_size
    assert stopped(arguments, growing, size, subprocess.Popen.kill)[0] == -signal.SIGKILL
    with growing.open("ab") as file:
        file.write(b'{"row": 9, "half a')

    monkeypatch.setattr("mace_causal.cli.workers.open_pool", lambda *_: nullcontext())
    run = cli(*arguments)
    assert (run.status, run.err.split()[0]) == (0, "Resuming")
    assert list(read_results(folder / name)) == unbroken


def ctrl_c(process):
    """A terminal signals the workers too."""
    os.killpg(process.pid, signal.SIGINT)
