"""The StructInfer benchmark in one process, and the summary step that it shares with the pipeline."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from netmox.io.files import write_json
from netmox.io.output_directory import stage_output_directory
from netmox.io.results.layout import FORMAT_VERSION, MANIFEST_PATH, REPORT_PATH
from netmox.io.tables import write_table
from netmox.protocols.structinfer.grid import plan_grid
from netmox.protocols.structinfer.page import build_structinfer_page
from netmox.protocols.structinfer.runner import GridPointRunner, ScoreRow
from netmox.protocols.structinfer.settings import BENCHMARK_SECTIONS, GridSettings
from netmox.runtime.device import choose_device
from netmox.runtime.errors import InputError
from netmox.runtime.paths import expand_user_path
from netmox.runtime.progress import show_progress, track_progress
from netmox.runtime.threads import resolve_thread_count
from netmox.runtime.version import __version__
from netmox.runtime.warning_summary import summarise_warnings
from netmox.settings.base import Options
from netmox.structure.files import locate_dataset
from netmox.structure.registry import DYNAMICS_METHODS
from netmox.structure.trajectories import ExecutionContext
from netmox.workflow.checkpoints import Checkpoints, compute_run_key
from netmox.workflow.versions import write_versions

log = logging.getLogger(__name__)

MODE, TABLE_PATH = "structinfer", "evaluation/structinfer.tsv"
MANAGED_PATHS = ("networks", "evaluation", "pipeline_info", REPORT_PATH)
SORT_COLUMNS = ["family", "dynamics", "nodes", "replicate", "noise", "dataset", "fraction", "length", "method", "seed"]


def run_benchmark(
    outdir: str | Path,
    *,
    checkpoints: str | Path | None = None,
    threads: int | None = None,
    gpu: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Run a grid, write its networks, scores and report to `outdir`, and return a row of scores per grid point.

    After an interruption, the same call skips the finished grid points.
    """
    settings, outdir = Options(options, BENCHMARK_SECTIONS), expand_user_path(outdir)
    threads, device, points = resolve_thread_count(threads), choose_device(gpu), plan_grid(settings)
    log.info("The benchmark grid has %d points: combinations of dataset, data size, method and seed", len(points))
    data_directory = expand_user_path(settings[GridSettings].grid_data)
    files = sorted({point.dataset.file for point in points if point.dataset.file})
    inputs = [path for file in files for path in locate_dataset(data_directory / file).paths]
    key = compute_run_key(inputs, MODE, settings.effective_values, device)
    with stage_output_directory(
        outdir, manifest=MANIFEST_PATH, managed_paths=MANAGED_PATHS, inputs=inputs, mode=MODE, resume_key=key
    ) as staging:
        runner, finished = GridPointRunner(settings, data_directory, staging), Checkpoints(staging.parent / "done")
        rows = []
        with show_progress():
            for point in track_progress(points, len(points), "Grid points"):
                checkpoint_directory = expand_user_path(checkpoints) / point.name if checkpoints else None
                context = ExecutionContext(threads, device, checkpoint_directory)
                rows.append(finished.load_or_compute(point.name, partial(runner.run_point, point, context)))
        table = summarise_grid(rows, settings, staging)
        write_versions("netmox dynamics benchmark", staging / "pipeline_info" / "versions.yml")
    log.info("Wrote the report %s", outdir / REPORT_PATH)
    return table


def summarise_grid(rows: list[ScoreRow], options: Options, output_directory: Path) -> pd.DataFrame:
    """Write the table of `rows`, the report and the manifest, and return the table. Raise if no row has a score."""
    table = pd.DataFrame(sorted(rows, key=len, reverse=True))  # A scored row comes first, to set the column order.
    method_order = {name: index for index, name in enumerate(DYNAMICS_METHODS)}
    sort_keys = table[SORT_COLUMNS].assign(method=table["method"].map(method_order))
    table = table.loc[sort_keys.sort_values(SORT_COLUMNS).index].reset_index(drop=True)
    failed = table[table["note"] != ""]
    warnings = [
        f"{dataset}: no score for {', '.join(points['method'].unique())}. {note}"
        for (dataset, note), points in failed.groupby(["dataset", "note"], sort=False)
    ]
    if len(failed) == len(table):
        raise InputError(f"No grid point could be scored. {warnings[0]}")
    for warning in summarise_warnings(warnings):
        log.warning("%s", warning)
    write_table(table, output_directory / TABLE_PATH)
    build_structinfer_page(table, options, warnings).write_html(output_directory / REPORT_PATH)
    manifest = {"format_version": FORMAT_VERSION, "netmox": __version__, "mode": MODE, "warnings": warnings}
    manifest |= {"preset": options.preset, "settings": options.effective_values}
    files = sorted([TABLE_PATH, REPORT_PATH, *table["network"].dropna()])
    write_json(manifest | {"files": files}, output_directory / MANIFEST_PATH)
    return table
