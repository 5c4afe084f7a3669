#!/usr/bin/env python3
"""Run arboreto, or pySCENIC's modules and cisTarget, on a job directory that netmox exported.

This file runs on pySCENIC's Python 3.10, so it imports nothing from netmox.
It calls the functions that both packages submit to Dask workers, because a Dask cluster would listen on a socket.

job.json holds the task, the genes and the settings. An arboreto job has sparse rows in cells.indptr, cells.indices and
cells.values (little-endian int64, int32 and float32), and this script adds importances<N>.npz. A SCENIC job has
adjacencies.npz, rankings<N>.npz and annotations.npz, and this script adds regulons.json.
"""

# mypy: disable-error-code="import-not-found, import-untyped"

from __future__ import annotations

import argparse
import json
import logging
import multiprocessing
import os
import platform
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module, metadata
from multiprocessing.connection import wait
from pathlib import Path
from threading import Thread
from types import SimpleNamespace
from typing import Any

# One core per process. The libraries read these variables at import.
for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR"):
    os.environ[f"{library}_NUM_THREADS"] = "1"
os.environ["NUMBA_THREADING_LAYER"] = "workqueue"  # The only layer that is always fork-safe.

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
from scipy.sparse import csr_matrix  # noqa: E402

FORMAT_VERSION = 2
OUT_OF_MEMORY_STATUS = 137
MODULES = ("arboreto.core", "pyscenic.transform", "pyscenic.utils")
PACKAGES = ("pyscenic", "ctxcore", "arboreto", "scikit-learn", "numpy", "pandas")

_worker_functions: list[Callable[[int], Any]] = []


def _call_worker_function(index: int) -> Any:
    """Call the latest function of `Job.map_indices` with `index`. Workers inherit it by fork, without pickling."""
    return _worker_functions[-1](index)


def _watch_parent() -> None:
    """Exit this worker when its parent process dies. An orphan would block forever, holding the output pipe open."""
    if parent := multiprocessing.parent_process():
        Thread(target=lambda: wait([parent.sentinel]) and os._exit(1), daemon=True).start()


class Job:
    """An exported job directory, and the number of processes that may work on it."""

    def __init__(self, directory: Path, process_count: int, show_progress: bool) -> None:
        self.directory, self.process_count, self.show_progress = directory, process_count, show_progress
        self.settings = SimpleNamespace(**json.loads((directory / "job.json").read_text(encoding="utf-8")))
        if (version := self.settings.format_version) != FORMAT_VERSION:
            sys.exit(f"{directory}/job.json has format_version {version}, expected {FORMAT_VERSION}.")
        self.genes = self.settings.genes

    def load_arrays(self, name: str) -> dict[str, np.ndarray]:
        with np.load(self.directory / f"{name}.npz", allow_pickle=False) as arrays:
            return dict(arrays)

    def read_cells(self) -> csr_matrix:
        """Read the float32 cells x genes matrix."""
        indptr, indices, values = (
            np.fromfile(self.directory / f"cells.{name}", dtype)
            for name, dtype in (("indptr", "<i8"), ("indices", "<i4"), ("values", "<f4"))
        )
        return csr_matrix((values, indices, indptr), shape=(len(indptr) - 1, len(self.genes)))

    def map_indices(self, function: Callable[[int], Any], count: int, description: str) -> list[Any]:
        """Return `function(index)` for each index below `count`, in order, computed by forked workers."""
        self._print_progress(f"{count} {description}")
        _worker_functions.append(function)
        workers = min(self.process_count, count)
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _watch_parent) if workers > 1 else None
        results = []
        for result in (pool.map if pool else map)(_call_worker_function, range(count)):
            results.append(result)
            self._print_progress("")
        if pool:
            pool.shutdown()
        return results

    def _print_progress(self, line: str) -> None:
        if self.show_progress:
            print(line, flush=True)


def restore_oob_improvement(monitor: Callable[..., bool]) -> Callable[..., bool]:
    """Wrap the early-stopping `monitor` to see the out-of-bag improvements of scikit-learn 1.2, as arboreto expects.

    Later versions subtract the losses of two different bags, and that noise ends boosting after a quarter of its trees.
    """
    previous = None

    def should_stop(stage: int, model: Any, state: dict[str, Any]) -> bool:
        """Recompute the out-of-bag gain of the tree `stage` of `model`, then apply arboreto's early stopping rule."""
        nonlocal previous
        y, predictions, is_out_of_bag = state["y"], state["raw_predictions"].ravel().copy(), ~state["sample_mask"]
        gains = (y - (previous if stage else y.mean())) ** 2 - (y - predictions) ** 2
        model.oob_improvement_[stage], previous = gains[is_out_of_bag].mean(), predictions
        return monitor(stage, model, state)

    return should_stop


def run_arboreto(job: Job, output_directory: Path, part: int, part_count: int) -> None:
    """Run GRNBoost2 with arboreto's defaults on every `part_count`-th target of `job`, starting at index `part`."""
    from arboreto import core
    from arboreto.core import SGBM_KWARGS, EarlyStopMonitor, infer_partial_network

    if not metadata.version("scikit-learn").startswith("1.2."):
        core.EarlyStopMonitor = lambda window: restore_oob_improvement(EarlyStopMonitor(window))
    cells, tfs, targets = job.read_cells().tocsc(), job.settings.tfs, job.settings.targets[part::part_count]
    regulators = cells[:, tfs].toarray(order="F")  # Trees read by column.

    def fit_target(index: int) -> np.ndarray:
        target = targets[index]
        if not set(tfs) - {target}:
            return np.zeros((0, 3))
        values = cells[:, target].toarray().ravel().astype(float)
        links, trees = infer_partial_network(
            "GBM", SGBM_KWARGS, regulators, tfs, target, values, include_meta=True, seed=job.settings.seed
        )
        if trees.empty:  # arboreto logs any error and continues, which would look like a gene with no regulator.
            raise RuntimeError(f"arboreto failed to fit the target gene {job.genes[target]}")
        return links.to_numpy(float)

    tf, target, values = np.concatenate([np.zeros((0, 3)), *job.map_indices(fit_target, len(targets), "arboreto")]).T
    path = output_directory / f"importances{part}.npz"
    np.savez(path, tf=tf.astype(int), target=target.astype(int), importance=values)


def run_scenic(job: Job, output_directory: Path) -> None:
    """Build and prune the modules of `job`, and write regulons.json to `output_directory`."""
    regulons, module_counts = prune_modules(job, build_modules(job))
    rows = [
        {
            "name": regulon.name,
            "tf": regulon.transcription_factor,
            "weights": dict(regulon.gene2weight),
            "context": sorted(regulon.context),
            "nes": regulon.nes,
        }
        for regulon in regulons
    ]
    (output_directory / "regulons.json").write_text(json.dumps({"module_counts": module_counts, "regulons": rows}))


def build_modules(job: Job) -> list[Any]:
    """Build co-expression modules from the adjacencies of `job`. They are signed, so pySCENIC needs no matrix."""
    from pyscenic.utils import modules_from_adjacencies

    links, genes, settings = job.load_arrays("adjacencies"), np.array(job.genes, object), job.settings
    regulation = links["regulation"]
    if not (regulation != 0 if settings.repressors else regulation > 0).any():
        return []
    adjacencies = {"TF": genes[links["tf"]], "target": genes[links["target"]], "importance": links["importance"]}
    return modules_from_adjacencies(
        pd.DataFrame({**adjacencies, "regulation": regulation, "rho": regulation}),
        pd.DataFrame(columns=job.genes),
        thresholds=settings.quantiles,
        top_n_targets=settings.top_targets,
        top_n_regulators=settings.top_regulators,
        min_genes=settings.min_genes,
        keep_only_activating=not settings.repressors,
    )


class RankingDatabase:
    """The ranks of one group's genes in a cisTarget database, with the interface of ctxcore's databases."""

    def __init__(self, name: str, arrays: dict[str, np.ndarray], genes: Sequence[str]) -> None:
        self.name, self.motifs, self.ranks = name, arrays["motifs"].astype(object), arrays["ranks"]
        self.total_genes, self.rank_threshold = int(arrays["total_genes"]), int(arrays["rank_threshold"])
        self.row_of_gene = {genes[gene]: row for row, gene in enumerate(arrays["genes"])}

    def load(self, module: Any) -> pd.DataFrame:
        """Return the ranks of the genes of `module`, as motifs x genes. pySCENIC calls this method by name."""
        genes = sorted(gene for gene in module.genes if gene in self.row_of_gene)
        return pd.DataFrame(self.ranks[[self.row_of_gene[gene] for gene in genes]].T, self.motifs, genes)

    def can_score(self, module: Any) -> bool:
        """Return whether over 80% of `module` is ranked. pySCENIC drops other modules, but only after scoring them."""
        return sum(gene not in self.row_of_gene for gene in module.genes) / len(module) < 0.2


def find_enriched_motifs(job: Job, database: RankingDatabase, module: Any, annotations: Any, **options: Any) -> Any:
    """Test `module` in `database`. Return the enriched motifs, their recovery curves and ranks, genes and cut-off."""
    from pyscenic.transform import module2features_auc1st_impl

    limits = database.rank_threshold, job.settings.motif_auc_threshold
    try:
        return module2features_auc1st_impl(
            database, module, annotations, *limits, job.settings.nes_threshold, **options
        )
    except MemoryError:  # pySCENIC would log it, and drop the module.
        kill_processes(OUT_OF_MEMORY_STATUS)


def prune_modules(job: Job, modules: list[Any]) -> tuple[list[Any], dict[str, int]]:
    """Run cisTarget on `modules`. Return the regulons, and the number of modules that reached each stage."""
    from pyscenic.transform import df2regulons, module2df

    table = job.load_arrays("annotations")
    annotations = pd.DataFrame(
        {"MotifSimilarityQvalue": table["qvalue"], "OrthologousIdentity": table["identity"], "Annotation": "given"},
        pd.MultiIndex.from_arrays([table["tf"], table["motif"]], names=["TF", "MotifID"]),
    )
    annotations_by_tf = dict(iter(annotations.groupby(level="TF")))
    names = enumerate(job.settings.databases)
    databases = [RankingDatabase(name, job.load_arrays(f"rankings{index}"), job.genes) for index, name in names]
    with_motif = [module for module in modules if module.transcription_factor in annotations_by_tf]
    tasks = [(database, module) for database in databases for module in with_motif if database.can_score(module)]

    def compute_enrichment(index: int) -> pd.DataFrame:
        (database, module), test = tasks[index], partial(find_enriched_motifs, job)
        return module2df(database, module, annotations_by_tf[module.transcription_factor], module2features_func=test)

    enriched = [table for table in job.map_indices(compute_enrichment, len(tasks), "cisTarget") if len(table)]
    with redirect_stdout(None):
        regulons = list(df2regulons(pd.concat(enriched), save_columns=["NES"])) if enriched else []
    tested_count = len({id(module) for _, module in tasks})
    return regulons, {"built": len(modules), "with_motif": len(with_motif), "tested": tested_count}


def get_versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: metadata.version(name) for name in PACKAGES}}


def kill_processes(status: int) -> None:
    """Kill the workers and exit with `status`. A normal exit would first wait for all queued tasks."""
    for worker in multiprocessing.active_children():
        worker.kill()
    os._exit(status)


def main() -> None:
    """Run the job directory on the command line or, without one, print the package versions as JSON."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path, help="Job directory. If omitted, print package versions.")
    parser.add_argument("--output", type=Path, help="Output directory. Default: the job directory.")
    parser.add_argument("--parts", type=int, default=1, help="Number of runs that share arboreto's targets.")
    parser.add_argument("--part", type=int, default=0, help="Zero-based index of this run among --parts.")
    parser.add_argument("--threads", type=int, default=1, help="Number of worker processes.")
    parser.add_argument("--progress", action="store_true", help="Print 'COUNT STAGE', then a line per finished item.")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # The pinned packages emit deprecation warnings.
    if arguments.directory is None:
        for module in MODULES:
            import_module(module)
        print(json.dumps(get_versions()))
        return
    logging.getLogger("pyscenic").setLevel(logging.ERROR)
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda number, frame: kill_processes(128 + number))
    output_directory = arguments.output or arguments.directory
    try:
        job = Job(arguments.directory, arguments.threads, arguments.progress)
        output_directory.mkdir(parents=True, exist_ok=True)
        if job.settings.task == "arboreto":
            run_arboreto(job, output_directory, arguments.part, arguments.parts)
        else:
            run_scenic(job, output_directory)
    except Exception as error:
        try:
            traceback.print_exc()
        finally:  # A broken pool nearly always means that the kernel's OOM killer ended a worker.
            kill_processes(OUT_OF_MEMORY_STATUS if isinstance(error, (MemoryError, BrokenProcessPool)) else 1)
    lines = (f"    {name}: {json.dumps(version)}\n" for name, version in get_versions().items())
    (output_directory / "versions.yml").write_text("run_scenic:\n" + "".join(lines))


if __name__ == "__main__":
    main()
