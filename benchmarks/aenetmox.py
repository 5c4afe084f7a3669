"""AENetMoX from counts to networks, through each interface, against the plain recipe in the same run."""

import sys
from pathlib import Path

import typer
from five_sets import DATASET_PATHS, HUMAN_DIRECTORY, REFERENCE_SOURCES, require_data
from measurement import ResourceUsage, measure_command

BENCHMARKS_DIRECTORY, VENV_BIN = Path(__file__).resolve().parent, Path(sys.executable).parent
WORK_DIRECTORY = BENCHMARKS_DIRECTORY.parent / ".cache" / "benchmarks"
EVALUATION_FILES = {
    "validation": ("trrust_rawdata.human.tsv.gz", "dorothea_omnipath_2023_A-D.tsv.gz"),
    "chip": ("ChEA3_ReMap_ChIP-seq.gmt.gz",),
    "gene-sets": tuple(
        f"Enrichr_{name}.gmt.gz"
        for name in ("GO_Biological_Process_2025", "KEGG_2021_Human", "MSigDB_Hallmark_2020", "Reactome_Pathways_2024")
    ),
}


def build_benchmark_references(work: Path) -> Path:
    """Build human references under `work`, with ground truths and gene sets so that a run evaluates and analyses."""
    require_data()
    sources = [
        *REFERENCE_SOURCES.items(),
        *((role, HUMAN_DIRECTORY / name) for role, names in EVALUATION_FILES.items() for name in names),
    ]
    arguments = [word for role, path in sources for word in (f"--{role}", path)]
    measure_command(
        [VENV_BIN / "netmox", "references", "--outdir", work / "known_references", "--no-download", *arguments]
    )
    return work / "known_references"


def create_large_matrix(work: Path, cells: int) -> Path:
    """Return an .h5ad file under `work` with `cells` cells generated from pbmc3k, creating it if it is missing."""
    matrix = work / f"cells{cells}.h5ad"
    if not matrix.exists():
        work.mkdir(parents=True, exist_ok=True)
        measure_command(
            [
                sys.executable,
                BENCHMARKS_DIRECTORY / "make_cells.py",
                DATASET_PATHS["pbmc3k"],
                cells,
                work / "partial.h5ad",
            ]
        )
        (work / "partial.h5ad").rename(matrix)
    return matrix


def main(work: Path = WORK_DIRECTORY, cells: int = 117_000, threads: int = 2) -> None:
    require_data()
    work = work.resolve()
    matrix = create_large_matrix(work, cells)
    references = build_benchmark_references(work)
    common_options = ["--references", references, "--outdir", work / "results"]
    run_command = [VENV_BIN / "netmox", "run", *common_options, "--threads", threads]
    measure_command([*run_command, "--input", DATASET_PATHS["pbmc3k"], "--seeds", 1])  # Compiles the kernels.

    large_input = ["--input", matrix, "--methods", "aenetmox"]
    cli_options, nextflow_options = (
        ["--timepoint-key", "timepoint", "--networks-only"],
        ["--timepoint_key", "timepoint", "--networks_only"],
    )
    python_code = (
        f"import netmox; netmox.run({str(matrix)!r}, references={str(references)!r}, outdir={str(work / 'results')!r}, "
        f"timepoint_key='timepoint', networks_only=True, methods='aenetmox', seeds=1, threads={threads})"
    )
    pipeline = [
        VENV_BIN / "nextflow",
        "run",
        BENCHMARKS_DIRECTORY.parent,
        "--references",
        references,
        "--outdir",
        work / "pipeline",
    ]
    measure_command([*pipeline, "--input", DATASET_PATHS["pbmc3k"], "--seeds", 1, "--methods", "aenetmox"], cwd=work)
    commands: dict[str, list[object]] = {
        "`plain_recipe.py`, 1 seed": [
            sys.executable,
            BENCHMARKS_DIRECTORY / "plain_recipe.py",
            matrix,
            REFERENCE_SOURCES["tfs"],
        ],
        "`netmox run`, 1 seed": [*run_command, *large_input, *cli_options, "--seeds", 1],
        "`netmox run`, 8 seeds": [*run_command, *large_input, *cli_options],
        "`netmox.run`, 1 seed": [sys.executable, "-c", python_code],
        "`nextflow run`, 1 seed": [*pipeline, *large_input, *nextflow_options, "--seeds", 1],
    }
    print("| Command | Time | Times as fast | Memory | Share of the memory |\n|---|---|---|---|---|")
    baseline: ResourceUsage | None = None
    for name, command in commands.items():
        usage = measure_command(command, cwd=work)
        baseline = baseline or usage
        speedup, memory_ratio = baseline.seconds / usage.seconds, usage.gigabytes / baseline.gigabytes
        print(
            f"| {name} | {usage.seconds:.1f} s | {speedup:.1f} | {usage.gigabytes:.2f} GB | {memory_ratio:.0%} |",
            flush=True,
        )

    short_commands: dict[str, list[object]] = {
        "`netmox --help`": [VENV_BIN / "netmox", "--help"],
        "`netmox check` of the large file": [VENV_BIN / "netmox", "check", matrix, "--references", references],
        "`netmox run` on `pbmc3k`, default methods": [*run_command, "--input", DATASET_PATHS["pbmc3k"]],
        "`nextflow run` on `pbmc3k`, default methods": [*pipeline, "--input", DATASET_PATHS["pbmc3k"]],
        "`nextflow run . -profile test`": [*pipeline[:3], "-profile", "test", "--outdir", work / "demo"],
    }
    print("\n| Command | Time | Memory |\n|---|---|---|")
    for name, command in short_commands.items():
        usage = measure_command(command, cwd=work)
        print(f"| {name} | {usage.seconds:.2f} s | {usage.gigabytes:.2f} GB |", flush=True)


if __name__ == "__main__":
    typer.run(main)
