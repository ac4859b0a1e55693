"""What an experiment reads, and the digests by which a resumed run knows it again."""

import hashlib
from pathlib import Path

from mace_causal.assurance.digests import frame_digest, model_digest, problem_digest
from mace_causal.datasets.worlds import WORLDS
from mace_causal.files.checkpoint.output import file_digest
from mace_causal.files.problems import problem_inputs
from mace_causal.problem import compiled_of, data_of, default_robust, model_and_scm_of
from mace_causal.studies.code_digests import object_digest
from mace_causal.studies.cohorts import drawn_world
from mace_causal.studies.grid import Grid
from mace_causal.studies.paper_problems import DATASETS
from mace_causal.studies.requirements import OWN

_IN_MEMORY = "(in memory)"


def input_files(grid: Grid, data_dir: Path | None) -> list[Path]:
    of_datasets = [path for name in grid.datasets for path in _files(grid, name, data_dir)]
    return of_datasets + [path for paths in _scm_files(grid).values() for path in paths]


def input_hashes(grid: Grid, data_dir: Path | None) -> dict[str, list[dict[str, str]]]:
    """By input, the SHA-256 of each file read; for a packaged table, that of the rows used, as CSV."""
    hashes = {name: _of_dataset(grid, name, data_dir) for name in grid.datasets}
    hashes |= {f"SCM {name}": _of_files(paths) for name, paths in _scm_files(grid).items()}
    hashes |= {f"SCM {name}": [(_IN_MEMORY, object_digest(scm))] for name, scm in grid.objects.scms.items()}
    hashes |= {name: [(_IN_MEMORY, object_digest(robust))] for name, robust in grid.objects.robust.items()}
    return {
        name: [{"file": file, "sha256": digest} for file, digest in each] for name, each in hashes.items()
    }


def _of_dataset(grid: Grid, name: str, data_dir: Path | None) -> list[tuple[str, str]]:
    if problem := grid.objects.datasets.get(name):
        compiled, data = compiled_of(problem), data_of(problem)
        parts = [("(model)", model_digest(compiled)), ("(problem)", problem_digest(compiled))]
        parts.append(("(SCM)", object_digest(model_and_scm_of(problem)[1])))
        if OWN in (grid.robust or ()):
            parts.append(("(robust)", object_digest(default_robust(problem))))
        return parts if data is None else [*parts, ("(data)", frame_digest(data))]
    if paths := _files(grid, name, data_dir):
        return _of_files(paths)
    if name in WORLDS:
        # Rounded, since another processor may work out a curve's last digit differently.
        tables = {seed: drawn_world(name, seed).data.round(4) for seed in grid.seeds}
        return [(f"(drawn with seed {seed})", frame_digest(table)) for seed, table in tables.items()]
    text = DATASETS[name].load().to_csv(lineterminator="\n")
    return [("(packaged)", hashlib.sha256(text.encode()).hexdigest())]


def _of_files(paths: list[Path]) -> list[tuple[str, str]]:
    return [(path.name, file_digest(path)) for path in paths]


def _files(grid: Grid, name: str, data_dir: Path | None) -> list[Path]:
    if name in grid.objects.datasets or name in WORLDS:
        return []
    if name not in DATASETS:
        return problem_inputs(grid.folder / name)
    path = DATASETS[name].file(data_dir)
    return [path] if path else []


def _scm_files(grid: Grid) -> dict[str, list[Path]]:
    return {name: problem_inputs(path) for name in (*grid.scms, grid.judge) if (path := grid.scm_file(name))}
