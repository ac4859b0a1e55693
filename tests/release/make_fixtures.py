"""Have a release write the files that every later version must open. README.md says how to run this."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import lightgbm
import pandas as pd
import surface

import mace_causal as mc

LOAN = """\
format = 1
data = "train.csv"
rules = ["new.salary <= 1.5 * old.salary"]
cost = { l0 = 0.1, l1 = 1.0 }
max_actions = 2

[model]
rule = '''salary + 5 * savings - debt + 1000 * tenure + 8000 * (home == "own") \
+ 6000 * (degree >= "bachelor") + 2000 * (city == "Zürich") >= 150000 and age >= 21'''

[table]
separator = ";"
decimal = ","
thousands = "."
encoding = "cp1252"
header_row = 2
missing = ["unbekannt"]

[features.age]
role = "immutable"

[features.salary]
kind = "real"
bounds = [0, 200_000]
direction = "increase"
step = 1000
max_change = 30_000

[features.savings]
bounds = [0, 60_000]
intervention = "soft"
step = 500
min_change = 1000
weight = 2

[features.debt]
role = "mutable"
bounds = [0, 50_000]

[features.tenure]
kind = "integer"
role = "mutable"

[features.degree]
kind = "ordinal"
categories = ["none", "bachelor", "master"]
when = "old.age <= 40"
fixed_cost = 0.05

[features.city]
categories = ["Genève", "Zürich", "Bern"]
transitions = { "Genève" = ["Bern"], Bern = ["Zürich"], "Zürich" = [] }

[features.home]
dummies = { own = "home_own", rent = "home_rent" }

[scm]
graph = "causes.dot"
mechanism = { debt = "linear" }
edges = [["thrift", "age"]]
hidden = ["thrift"]
noiseless = ["cushion"]

[scm.equations]
savings = "0.2 * salary"
cushion = "savings - 0.5 * debt"

[scm.fit]
debt = ["salary"]

[[joint_actions]]
name = "take a new job"
effects = { salary = { add = 13_000 }, tenure = { set = 0 } }
cost = 0.12
when = "old.tenure >= 2"

[outcome]
name = "cushion"
goal = "cushion >= 10000"
"""
COLUMNS = "age;salary;savings;debt;tenure;degree;city;home_own;home_rent"
TRAIN = f"""\
Kundenliste
{COLUMNS}
18;20.000,0;1.000,5;2.000,0;0;none;Bern;0;1
30;60.000,0;12.000,0;6.000,0;3;bachelor;Genève;0;1
45;90.000,0;20.000,0;9.000,0;10;none;Zürich;1;0
70;140.000,0;30.000,0;14.000,0;30;master;Bern;1;0
"""
PEOPLE = f"""\
Anträge
customer;{COLUMNS}
007;30;70.000,0;14.000,5;7.000,0;1;none;Genève;0;1
Zoë;35;66.000,0;12.000,0;6.000,0;2;bachelor;Bern;0;1
=young;19;50.000,0;9.000,0;5.000,0;0;none;Bern;0;1
rich;50;120.000,0;25.000,0;12.000,0;20;master;Zürich;1;0
blank;40;unbekannt;9.000,0;5.000,0;4;none;Bern;0;1
"""
SIMPLE = """\
format = 1
data = "train.csv"

[model]
rule = "salary + 5 * balance >= 225000"

[features]
salary = { bounds = [0, 200000], step = 1000 }
balance = { bounds = [0, 60000], step = 1000 }

[scm.equations]
balance = "0.3 * salary"
"""
STUDY = """\
format = 1
datasets = ["problem.toml"]
methods = ["mint", "mace"]
costs = ["l1", { l0 = 0.1, l1 = 1 }]
engines = ["smt"]
people = 3
"""
FORMATS = ("jsonl", "csv", "parquet")
PROGRAM = [sys.executable, "-m", "mace_causal"]


def run(folder, command, status=0):
    done = subprocess.run([*PROGRAM, *shlex.split(command)], cwd=folder, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr


def interrupt(folder, command, growing, lines, stop):
    """Send the signal once the file has so many lines. If the run ends first, try again."""
    for _ in range(10):
        before = set(folder.iterdir())
        with subprocess.Popen([*PROGRAM, *shlex.split(command)], cwd=folder, preexec_fn=hear_ctrl_c) as job:
            path = folder / growing
            while job.poll() is None and not (path.exists() and path.read_bytes().count(b"\n") >= lines):
                time.sleep(0.001)
            job.send_signal(stop)
        checkpoint = folder / f"{growing.removesuffix('.partial')}.checkpoint"
        if not json.loads(checkpoint.read_text().splitlines()[-1])["finished"]:
            return
        for path in set(folder.iterdir()) - before:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    raise SystemExit(f"Could not interrupt: {command}")


def hear_ctrl_c():
    """A shell has its background jobs ignore it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def snapshot(path, entries):
    lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in sorted(entries.items())]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def drafted(folder):
    people = mc.datasets.salary_and_balance(40).round(2)
    people.to_csv(folder / "train.csv", index=False)
    rows = lightgbm.Dataset(people[["salary", "balance"]], people["approved"])
    settings = {"objective": "binary", "num_leaves": 3, "min_data_in_leaf": 3, "learning_rate": 1}
    lightgbm.train(settings | {"verbose": -1}, rows, 2).save_model(folder / "model.txt")
    run(folder, "init train.csv --model model.txt")
    pd.DataFrame({"salary": [60_000, 140_000], "balance": [17_000.5, 40_000.5]}).to_csv(
        folder / "people.csv", index=False
    )
    run(folder, "solve problem.toml people.csv --engine smt --out plans.jsonl")


def loan(folder):
    (folder / "problem.toml").write_text(LOAN, encoding="utf-8")
    (folder / "causes.dot").write_text("digraph { age -> tenure }\n")
    (folder / "train.csv").write_text(TRAIN, encoding="cp1252")
    (folder / "people.csv").write_text(PEOPLE, encoding="cp1252")
    solve = "solve problem.toml people.csv --id customer --engine smt"
    for suffix in FORMATS:
        run(folder, f"{solve} --alternatives 2 --loosen --out plans.{suffix}", status=1)
        run(folder, f"{solve} --radius 0.01 --method mar --out robust.{suffix}", status=1)
    run(folder, "verify problem.toml plans.jsonl --certificates proofs")
    for path in (folder / "proofs").iterdir():
        if path.name not in ("row-0-1.smt2", "row-2-1.smt2"):
            path.unlink()


def runs(folder):
    (folder / "problem.toml").write_text(SIMPLE)
    train = "salary,balance\n60000,18000\n75000,25000\n80000,21000\n95000,31000\n"
    (folder / "train.csv").write_text(train)
    rows = "".join(f"c{n:02}\t{50_000 + 3000 * n}\t{15_000 + 700 * n}\n" for n in range(16))
    (folder / "people.tsv").write_text("customer\tsalary\tbalance\n" + rows)
    solve = "solve problem.toml people.tsv --id customer --engine smt --separator tab --missing none"
    run(folder, f"{solve} --out whole.jsonl")
    interrupt(folder, f"{solve} --out stopped.jsonl", "stopped.jsonl", 3, signal.SIGINT)
    interrupt(folder, f"{solve} --out stopped.csv", "stopped.csv", 4, signal.SIGKILL)
    interrupt(folder, f"{solve} --out stopped.parquet", "stopped.parquet.partial", 3, signal.SIGINT)

    (folder / "study.toml").write_text(STUDY)
    run(folder, "experiment study.toml --out whole")
    interrupt(folder, "experiment study.toml --out stopped", "stopped/study-records.jsonl", 8, signal.SIGINT)
    packaged = "--dataset salary --dataset german --dataset adult --engine smt --people 1"
    run(folder, f"experiment {packaged} --out packaged")
    # These show nothing that `whole` does not, and a resumed run draws them again.
    for path in [*folder.glob("packaged/*.png"), *folder.glob("packaged/*.tex")]:
        path.unlink()


def main():
    release = Path(mc.__file__).parent.parent
    assert str(release) == os.environ.get("PYTHONPATH"), "Set PYTHONPATH to a clean clone of the release."
    commit = subprocess.check_output(["git", "describe", "--always", "--dirty", "--exclude=*"], cwd=release)
    top = Path(__file__).parent / commit.decode().strip()
    top.mkdir()
    snapshot(top / "python.json", surface.python_surface())
    snapshot(top / "commands.json", surface.command_surface())
    for make in (drafted, loan, runs):
        (top / make.__name__).mkdir()
        make(top / make.__name__)


if __name__ == "__main__":
    main()
