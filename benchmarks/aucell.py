"""Compare AUCell's time and memory with rustscenic's and pySCENIC's, and its binary calls with pySCENIC's."""

import json
import sys
import tempfile
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import typer
from aenetmox import WORK_DIRECTORY, build_benchmark_references, create_large_matrix
from five_sets import DATA_DIRECTORY
from grnboost2_cases import RUSTSCENIC_PYTHON, SCENIC_PYTHON
from measurement import ResourceUsage, measure_command

import netmox
from netmox.core.aucell import AucellScorer
from netmox.regulons.aucell.thresholds import binarise_scores, fit_thresholds
from netmox.workflow.pyscenic.expression import open_pyscenic_matrix

PYTHON_BY_TOOL = {"netmox": Path(sys.executable), "rustscenic": RUSTSCENIC_PYTHON, "pyscenic": SCENIC_PYTHON}
# pySCENIC needs dense cells. The difference between the two sizes excludes its fixed costs from the extrapolation.
PYSCENIC_CELL_COUNTS = 200, 2200

app = typer.Typer()


def run_task(task: str, path: Path, directory: Path, threads: int, *outputs: Path) -> tuple[ResourceUsage, float]:
    """Run `task` on `path` and the regulons.json in `directory`. Return the process's usage and the call's seconds."""
    python, script = PYTHON_BY_TOOL[task.partition("_")[0]], Path(__file__).with_name("aucell_peer.py")
    command = [python, script, task, path, directory / "regulons.json", threads, *outputs]
    usage = measure_command(command, env={"RAYON_NUM_THREADS": str(threads), "OMP_NUM_THREADS": "1"})
    return usage, float((directory / "seconds").read_text())


def save_table(table: pd.DataFrame, path: Path) -> Path:
    np.savez(path, values=table.to_numpy(), columns=table.columns.to_numpy(str))
    return path


@app.command("speed")
def measure_speed(cells: Path | None = None, regulon_count: int = 500, threads: int = 2, pyscenic: bool = True) -> None:
    """Time each tool from the h5ad file `cells` to its scores, with regulons of 10 to 500 expressed genes."""
    cells = cells or create_large_matrix(WORK_DIRECTORY, 100_000)
    adata, rng = anndata.read_h5ad(cells, backed="r"), np.random.default_rng(0)
    head = adata[: PYSCENIC_CELL_COUNTS[1]].to_memory().to_df()
    genes, sizes = head.columns[(head > 0).mean() >= 0.01], np.geomspace(10, 500, regulon_count).astype(int)
    regulons = {f"R{index:04}": rng.choice(genes, size, replace=False).tolist() for index, size in enumerate(sizes)}
    members = pd.Series(regulons, name="target").explode().rename_axis("source").reset_index()
    # This also compiles the kernels, which the timed process then loads.
    scores = AucellScorer(members, head.columns).score_block(open_pyscenic_matrix(cells).read(0, len(head)))
    print(f"{adata.n_obs:,} cells x {adata.n_vars:,} genes, {regulon_count} regulons, {threads} threads")
    with tempfile.TemporaryDirectory() as name:
        directory, results = Path(name), {}
        (directory / "regulons.json").write_text(json.dumps(regulons))
        for tool in ("netmox", "rustscenic"):
            results[tool] = usage, seconds = run_task(tool, cells, directory, threads)
            print(f"{tool}: process {usage.seconds:.1f} s, call {seconds:.1f} s, {usage.gigabytes:.2f} GB")
        (usage, seconds), (peer_usage, peer_seconds) = results.values()
        print(f"Times as fast: process {peer_usage.seconds / usage.seconds:.1f}, call {peer_seconds / seconds:.1f}")
        print(f"Share of the memory: {usage.gigabytes / peer_usage.gigabytes:.2f}")
        if not pyscenic:
            return
        paths = [save_table(head[:count], directory / f"{count}.npz") for count in PYSCENIC_CELL_COUNTS]
        times = [run_task("pyscenic", path, directory, threads, directory / "scores.npy")[1] for path in paths]
        error = np.abs(np.load(directory / "scores.npy") - scores).max()
    pyscenic_seconds = adata.n_obs * np.diff(times)[0] / np.diff(PYSCENIC_CELL_COUNTS)[0]
    print(f"pyscenic: {times[0]:.1f} s and {times[1]:.1f} s on {PYSCENIC_CELL_COUNTS} cells: {pyscenic_seconds:.0f} s")
    print(f"Against pySCENIC's call: process {pyscenic_seconds / usage.seconds:.0f}x; largest difference {error:.1e}")


@app.command("binarisation")
def compare_binary_calls(references: Path | None = None, cell_count: int = 600, regulon_count: int = 16) -> None:
    """Compare the binary calls on a random sample of the cells and inferred regulons of two real datasets."""
    references = references or build_benchmark_references(WORK_DIRECTORY)
    for path in (DATA_DIRECTORY / "expression" / name / f"{name}.h5ad" for name in ("kang_8_donors", "pbmc3k")):
        adata = anndata.read_h5ad(path)
        netmox.score_regulons(adata, netmox.infer_regulons(adata, references=references))
        table = adata.obsm["score_aucell"].sample(cell_count, random_state=0)
        table = table.sample(regulon_count, axis="columns", random_state=0).astype(np.float64)
        is_active = binarise_scores(table.to_numpy(), fit_thresholds(table.to_numpy(), list(table)))
        with tempfile.TemporaryDirectory() as name:
            (directory := Path(name)).joinpath("regulons.json").write_text("{}")
            run_task("pyscenic_binarize", save_table(table, directory / "x.npz"), directory, 1, directory / "y.npy")
            expected = np.load(directory / "y.npy") > 0
        agreement, baseline = (is_active == expected).mean(axis=0), (~expected).mean()
        print(f"{path.stem}: {agreement.mean():.2%} of calls agree; calling no cell active gives {baseline:.1%}")
        print(f"  {(agreement >= 0.98).sum()} of {regulon_count} regulons reach 98%; the lowest {agreement.min():.1%}")


if __name__ == "__main__":
    app()
