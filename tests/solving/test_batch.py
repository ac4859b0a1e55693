import os
import signal
import subprocess
import sys
import threading
from contextlib import closing
from itertools import count, islice
from pathlib import Path

import pytest
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal.runtime import waits
from mace_causal.runtime.chunks import in_order
from mace_causal.runtime.pool import Processes
from tests.runtime.toys import Doubling, eventually, is_gone


@pytest.fixture(scope="module")
def pool():
    with closing(Processes(2)) as processes:
        yield processes


def test_answers_keep_their_order_and_the_work_goes_to_each_process_once(pool, tmp_path):
    arrivals = tmp_path / "arrivals"
    answers = list(in_order(Doubling(arrivals), [*["nap"] * 6, *range(3000)], pool))
    assert answers[6:] == list(range(0, 6000, 2))
    processes = arrivals.read_text().split()
    assert len(processes) == len(set(processes)) == 2


@pytest.mark.parametrize("here", [True, False])
def test_an_endless_input_is_read_only_as_needed(pool, here):
    numbers = count()
    assert list(islice(in_order(Doubling(), numbers, None if here else pool), 20_000))[-1] == 39_998
    assert next(numbers) < 25_000


def test_a_worker_has_one_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    with closing(Processes(1)) as pool:
        assert list(in_order(Doubling(), ["threads"], pool)) == [("1", "1")]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("raise", "ZeroDivisionError: on purpose"), ("crash", "process died"), ("hang", "past its time limit")],
)
def test_a_fault_costs_one_item(pool, monkeypatch, fault, reason):
    work = Doubling()
    if fault == "hang":
        monkeypatch.setattr("mace_causal.runtime.pool._GRACE", (0.0, 1.0))
        work.seconds = 0.5
    answers = list(in_order(work, [*range(100), fault, *range(100)], pool))
    assert reason in answers.pop(100)
    assert answers == [*range(0, 200, 2)] * 2


@pytest.mark.slow
def test_workers_that_compile_are_waited_for_and_spoken_of_once(pool, monkeypatch, capfd):
    monkeypatch.setattr("mace_causal.runtime.pool._GRACE", (0.0, 0.0))
    monkeypatch.setattr(waits, "_printed", set())
    work = Doubling()
    work.seconds = 2.0
    with waits.announced_to(waits._print_once):
        assert list(in_order(work, ["compile"] * 2, pool)) == ["compiled"] * 2
    assert capfd.readouterr() == ("", "mace-causal is compiling a toy, which can take a minute. Wait.\n")


def test_a_worker_killed_while_idle_costs_nothing():
    with closing(Processes(1)) as pool:
        (pid,) = in_order(Doubling(), ["nap"], pool)
        os.kill(pid, signal.SIGTERM)
        eventually(lambda: is_gone(pid))
        assert list(in_order(Doubling(), [1, 2], pool)) == [2, 4]


def test_a_script_needs_no_main_guard_and_may_define_the_work(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from mace_causal.runtime import chunks, pool\n"
        "class Negating:\n"
        "    seconds = 30\n"
        "    def __call__(self, items): return [-item for item in items]\n"
        "print(*chunks.in_order(Negating(), [1, 2], pool.Processes(1)))\n"
    )
    run = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (run.stdout, run.stderr) == ("-1 -2\n", "")


def test_a_stuck_worker_does_not_outlive_a_killed_parent(tmp_path):
    note = tmp_path / "pid"
    script = (
        "import sys, pathlib; from mace_causal.runtime import chunks, pool;"
        "from tests.runtime.toys import Doubling;"
        "list(chunks.in_order(Doubling(), [pathlib.Path(sys.argv[1])], pool.Processes(1)))"
    )
    with subprocess.Popen([sys.executable, "-c", script, note], cwd=Path(__file__).parents[2]) as parent:
        try:
            eventually(lambda: note.exists() and note.read_text())
        finally:
            parent.kill()
    if sys.platform == "linux":
        eventually(lambda: is_gone(int(note.read_text())), seconds=30)


def test_work_that_cannot_be_pickled_is_refused(pool):
    with pytest.raises(mc.RecourseError, match="n_jobs=1"):
        list(in_order(Doubling(threading.Lock()), [1], pool))


@pytest.mark.slow
def test_two_processes_give_the_results_of_one():
    german = mc.datasets.german_credit()
    data = german[["age", "credit", "duration"]]
    tree = DecisionTreeClassifier(max_depth=5, class_weight="balanced", random_state=0)
    problem = mc.Problem(
        tree.fit(data, german.good_risk),
        data=data,
        features={"age": mc.Feature(role="immutable"), "credit": mc.Feature(max_change=300)}
        | {"duration": mc.Feature(role="mutable")},
        scm=mc.SCM.fit(data, {"duration": ["credit"]}),
    )
    rows = [*data[:40].to_dict("records"), {"age": 30}]
    one, two = (problem.solve_many(rows, n_jobs=n, engine="smt") for n in (1, 2))
    assert list(one) == list(two)
    assert [result.conflict for result in one] == [result.conflict for result in two]
    assert {result.status for result in two} == {"optimal", "infeasible", "already_accepted", "error"}


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_a_bad_number_of_jobs_is_refused(n_jobs):
    problem = mc.Problem("x >= 1", features={"x": mc.Feature(bounds=(0, 2))})
    with pytest.raises(mc.RecourseError, match="n_jobs"):
        problem.solve_many([{"x": 0}], n_jobs=n_jobs)
