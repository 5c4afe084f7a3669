"""The default run against the plain recipe and through Nextflow, and its growth with the number of groups."""

import shutil
import sys
from pathlib import Path

import anndata
import numpy as np
import typer
from aenetmox import BENCHMARKS_DIRECTORY, VENV_BIN, WORK_DIRECTORY, build_benchmark_references, create_large_matrix
from five_sets import REFERENCE_SOURCES
from measurement import measure_command

GROUP_COUNTS = (50, 500)
CELLS_PER_GROUP, GENE_COUNT = 50, 300


def write_grouped_cells(source: Path, group_count: int, path: Path) -> Path:
    """Write `group_count` small groups of the cells in `source` to `path`, with GENE_COUNT commonly detected genes."""
    cells = anndata.read_h5ad(source, backed="r")[: group_count * CELLS_PER_GROUP].to_memory()
    genes = np.argsort(-np.bincount(cells.X[:1000].indices, minlength=cells.n_vars), kind="stable")
    cells = cells[:, np.sort(genes[: 10 * GENE_COUNT : 10])].copy()
    cells.obs["part"] = [f"part{index % group_count}" for index in range(cells.n_obs)]
    cells.write_h5ad(path)
    return path


def main(
    runs: str = "plain,default,aenetmox,nextflow,groups",
    matrix: Path | None = None,
    references: Path | None = None,
    work: Path = WORK_DIRECTORY,
    threads: int = 2,
    warm_up: bool = True,
) -> None:
    """Time each of `runs`. With `warm_up`, each front end first compiles its kernels on 2,000 cells."""
    work.mkdir(parents=True, exist_ok=True)
    work, names, outdir = work.resolve(), runs.split(","), work.resolve() / "default_run"
    matrix = (matrix or create_large_matrix(work, 117_000)).resolve()
    common = ["--references", (references or build_benchmark_references(work)).resolve(), "--outdir", outdir]
    run = [VENV_BIN / "netmox", "run", *common, "--threads", threads]
    default = [*run, "--timepoint-key", "timepoint"]
    pipeline = [VENV_BIN / "nextflow", "run", BENCHMARKS_DIRECTORY.parent, *common, "--timepoint_key", "timepoint"]
    commands: dict[str, list[object]] = {
        "plain": [sys.executable, BENCHMARKS_DIRECTORY / "plain_recipe.py", matrix, REFERENCE_SOURCES["tfs"]],
        "default": [*default, "--input", matrix],
        "aenetmox": [*default, "--input", matrix, "--methods", "aenetmox", "--seeds", 1, "--networks-only"],
        "nextflow": [*pipeline, "--input", matrix],
    }
    commands = {name: command for name, command in commands.items() if name in names}
    for count in GROUP_COUNTS if "groups" in names else ():
        path = write_grouped_cells(matrix, count, work / f"groups{count}.h5ad")
        commands[f"{count} groups"] = [*run, "--input", path, "--group-by", "part", "--no-cell-qc", "--min-cells", 20]
    for front_end in ([default, pipeline] if "nextflow" in names else [default]) if warm_up else ():
        measure_command([*front_end, "--input", create_large_matrix(work, 2000), "--seeds", 1], cwd=work)

    print("| Run | Time | CPU time | Memory |\n|---|---|---|---|")
    for name, command in commands.items():
        shutil.rmtree(outdir, ignore_errors=True)
        seconds, cpu_seconds, gigabytes = measure_command(command, cwd=work)
        print(f"| {name} | {seconds:.1f} s | {cpu_seconds:.1f} s | {gigabytes:.2f} GB |", flush=True)


if __name__ == "__main__":
    typer.run(main)
