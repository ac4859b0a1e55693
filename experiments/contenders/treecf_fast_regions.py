"""The same regions in treecf's default mode, `fast`, which stops an end where a rough bound fails."""

from experiments.contenders import Solve, Task, treecf_regions


def prepare(task: Task) -> Solve:
    return treecf_regions.prepare(task, "fast")
