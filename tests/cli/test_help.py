import subprocess
import sys

HEAVY = {"pandas", "numpy", "sklearn", "z3", "pysmt", "highspy", "numba", "matplotlib"}
SCRIPT = """
import contextlib, sys
from mace_causal.cli import COMMANDS, main
for command in ([], *([name] for name in COMMANDS)):
    with contextlib.suppress(SystemExit):
        main([*command, "--help"])
print(*sys.modules)
"""


def test_help_loads_neither_pandas_nor_a_solver():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    loaded = set(run.stdout.splitlines()[-1].split())
    assert "mace_causal.cli.check" in loaded
    assert not loaded & HEAVY


def test_a_missing_command_is_bad_usage(cli):
    run = cli("chek")
    assert (run.status, "chek" in run.err) == (2, True)
