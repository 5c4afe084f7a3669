"""The BEELINE protocol in one process, with the same steps as the Nextflow pipeline."""

import logging
import time
from pathlib import Path
from typing import Any

from netmox.core.network import Network
from netmox.io.output_directory import stage_output_directory
from netmox.io.results.layout import MANIFEST_PATH, REPORT_PATH, RESULT_DIRECTORIES
from netmox.protocols.beeline.prepare import prepare_datasets
from netmox.protocols.beeline.results import MODE, score_dataset, write_results
from netmox.protocols.beeline.settings import BEELINE_SECTIONS
from netmox.runtime.device import choose_device
from netmox.runtime.paths import expand_user_path
from netmox.runtime.progress import show_progress, track_progress
from netmox.runtime.threads import resolve_thread_count
from netmox.settings.base import Options
from netmox.settings.beeline_methods import BEELINE_OVERRIDES
from netmox.workflow.steps.aggregate import aggregate_group
from netmox.workflow.steps.infer import open_group, publish_network, run_method
from netmox.workflow.versions import write_versions

log = logging.getLogger(__name__)


@show_progress()
def run_beeline(
    input: str | Path,
    *,
    outdir: str | Path,
    references: str | Path | None = None,
    threads: int | None = None,
    gpu: bool = False,
    **values: Any,
) -> Path:
    """Run the methods and aggregators on every dataset under `input`, and write their scores and report to `outdir`."""
    options = Options(values | BEELINE_OVERRIDES, BEELINE_SECTIONS)
    outdir, reference_path = expand_user_path(outdir), expand_user_path(references) if references else None
    threads, device, paths = resolve_thread_count(threads), choose_device(gpu), (*RESULT_DIRECTORIES, REPORT_PATH)
    with stage_output_directory(
        outdir, manifest=MANIFEST_PATH, managed_paths=paths, inputs=options.input_files, mode=MODE
    ) as staging_directory:
        groups_directory, results = staging_directory.parent / "groups", []
        plan, priors = prepare_datasets(Path(input), reference_path, options, groups_directory, threads)
        datasets = [summary["dataset"] for summary in plan["datasets"]]
        for dataset in track_progress(datasets, len(datasets), "Running datasets"):
            expression = open_group(groups_directory / dataset, options, threads, device)
            networks: dict[str, Network] = {}
            for method in plan["methods"]:
                start_time = time.perf_counter()
                networks[method] = run_method(method, expression, priors, options)
                n_edges, seconds = len(networks[method].pairs), time.perf_counter() - start_time
                log.info("%s: %s inferred %d edges in %.1f s", dataset, method, n_edges, seconds)
            aggregators = plan["aggregators"].items()
            networks |= {name: aggregate_group(key, networks, expression, options) for key, name in aggregators}
            for name, network in networks.items():
                publish_network(dataset, "all", name, network, expression, options, staging_directory)
            results.append(score_dataset(dataset, groups_directory / dataset, expression, networks, plan, options))
        write_results(results, plan, options, staging_directory)
        write_versions("netmox beeline", staging_directory / "pipeline_info" / "versions.yml")
    log.info("Results are in %s", outdir)
    return outdir
