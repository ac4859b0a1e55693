"""The workers that `--jobs` and `--scheduler` ask for."""

from contextlib import closing

from mace_causal.runtime.chunks import Pool
from mace_causal.runtime.pool import Processes, count_jobs
from mace_causal.spec.errors import RecourseError


def open_pool(jobs: int = 1, scheduler: str | None = None) -> closing[Pool]:
    """Even one job gets a process of its own, so that a crash costs one item and not the run.

    Call this before loading the problem: the first worker then does its imports in the meantime.
    """
    if scheduler is None:
        return closing(Processes(count_jobs(jobs, "--jobs"), modules=["mace_causal.solving.batch"]))
    if jobs != 1:
        raise RecourseError("With --scheduler, the cluster decides how many workers run. Leave out --jobs.")
    from mace_causal.runtime.dask import Cluster

    return closing(Cluster(scheduler))
