import os
import signal

import psutil
import pytest
from distributed import Client, LocalCluster

import mace_causal as mc
from mace_causal.cli.workers import open_pool
from mace_causal.files.results import read_results
from mace_causal.runtime.chunks import in_order
from tests.runtime.toys import RULE, Doubling, eventually, is_gone

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def client():
    """The tests share it, and the one that kills a worker comes last."""
    settings = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_cluster_gives_the_plans_of_one_process(cli, client, tmp_path):
    problem, table, out = tmp_path / "p.toml", tmp_path / "rows.csv", tmp_path / "o.jsonl"
    rows = [{"salary": 50_000 + 3_333 * row, "balance": 25_000 - row} for row in range(20)]
    problem.write_text(RULE)
    table.write_text("salary,balance\n" + "".join("{salary},{balance}\n".format(**row) for row in rows))
    flags = ("--out", out, "--engine", "smt", "--scheduler", client.scheduler.address)
    assert cli("solve", problem, table, *flags).status == 0
    assert [result for _, _, result in read_results(out)] == list(
        mc.load_problem(problem).solve_many(rows, engine="smt")
    )


def test_every_worker_is_used_a_crash_spares_it_and_nothing_is_left_running(client, tmp_path):
    workers, arrivals = client.run(os.getpid), tmp_path / "arrivals"
    with open_pool(scheduler=client.scheduler.address) as pool:
        processes = set(in_order(Doubling(arrivals), ["nap"] * 30, pool))
        assert {psutil.Process(pid).ppid() for pid in processes} == set(workers.values())
        assert sorted(map(int, arrivals.read_text().split())) == sorted([*processes, *workers.values()])
        first, crashed, last = in_order(Doubling(), [1, "crash", 2], pool)
    assert (first, last) == (2, 4)
    assert "process died" in crashed
    assert client.run(os.getpid) == workers
    eventually(lambda: all(map(is_gone, processes)), seconds=30)


def test_a_killed_dask_worker_loses_no_item(client):
    victim = min(client.run(os.getpid).values())
    answers = []
    with open_pool(scheduler=client.scheduler.address) as pool:
        for answer in in_order(Doubling(), [item for n in range(30) for item in (n, "nap")], pool):
            answers.append(answer)
            if len(answers) == 4:
                os.kill(victim, signal.SIGKILL)
    assert answers[::2] == list(range(0, 60, 2))
    assert all(isinstance(pid, int) for pid in answers[1::2])


@pytest.mark.parametrize(
    ("jobs", "scheduler", "said"), [(0, None, "--jobs"), (2, "x", "Leave out"), (1, "no://", "Cannot reach")]
)
def test_a_pool_that_cannot_be_had_is_refused(jobs, scheduler, said):
    with pytest.raises(mc.RecourseError, match=said):
        open_pool(jobs, scheduler)
