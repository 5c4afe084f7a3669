"""The default run on ten times the cells, from a cold file cache. It needs 35 GB of disk."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread

import typer
from aenetmox import VENV_BIN, WORK_DIRECTORY, build_benchmark_references, create_large_matrix
from measurement import measure_command


def evict_from_page_cache(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def sample_disk_usage(directory: Path, sizes: list[int], finished: Event) -> None:
    while not finished.wait(2):
        with suppress(OSError):
            sizes.append(sum(path.stat().st_size for path in directory.rglob("*")))


def main(work: Path = WORK_DIRECTORY, cells: int = 117_000, threads: int = 2) -> None:
    references, outdir = build_benchmark_references(work), work / "scale"
    options = "--references", references, "--outdir", outdir, "--threads", threads, "--timepoint-key", "timepoint"
    command = [VENV_BIN / "netmox", "run", *options]
    measure_command([*command, "--input", create_large_matrix(work, 2000), "--seeds", 1])  # Compiles the kernels.
    print("| Cells | File | Time | Times the first | Memory | Most on disk |\n|---|---|---|---|---|---|")
    baseline_seconds = 0.0
    for count in (cells, 10 * cells):
        matrix, sizes, finished = create_large_matrix(work, count), [0], Event()
        shutil.rmtree(outdir)
        evict_from_page_cache(matrix)
        Thread(target=sample_disk_usage, args=(outdir, sizes, finished), daemon=True).start()
        usage = measure_command([*command, "--input", matrix])
        finished.set()
        baseline_seconds = baseline_seconds or usage.seconds
        print(
            f"| {count:,} | {matrix.stat().st_size / 1e9:.1f} GB | {usage.seconds:.0f} s "
            f"| {usage.seconds / baseline_seconds:.1f} | {usage.gigabytes:.2f} GB | {max(sizes) / 1e9:.1f} GB |"
        )
        sys.stdout.flush()


if __name__ == "__main__":
    typer.run(main)
