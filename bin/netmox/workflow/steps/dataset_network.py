"""The step that infers the network of all of a dataset's cells, and stores the statistics that its groups read."""

import logging
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from netmox.analysis.sites import write_site_bed
from netmox.core.expression import Expression
from netmox.core.gene_statistics import compute_gene_statistics
from netmox.core.network import build_edge_table
from netmox.core.stored_products import find_pooled_products
from netmox.io.results.layout import get_study_directory
from netmox.io.tables import write_table
from netmox.methods.fusion.expression_terms import select_significant_edges
from netmox.preprocessing.study import Study, load_study
from netmox.priors.derived import DatasetStatistics, Priors
from netmox.regulons.inference import pool_groups
from netmox.settings.base import Options
from netmox.settings.fusion import FusionSettings
from netmox.settings.run import CorrelationSettings, NetworkSettings, RunSettings
from netmox.workflow.steps.infer import run_method
from netmox.workflow.task_io import save_priors

if TYPE_CHECKING:
    from netmox.workflow.steps.study import StudySummary

log = logging.getLogger(__name__)


def infer_dataset_network(
    dataset: str,
    study_directory: Path,
    groups_directory: Path,
    priors: Priors,
    options: Options,
    *,
    statistics_directory: Path,
    output_directory: Path,
    threads: int,
) -> "StudySummary":
    """Write analysis/<dataset>/network.tsv under `output_directory`, unless the run has --networks-only.

    `statistics_directory` receives the prior `dataset`, unless there is one group or --independent-groups, and the
    measurements of a peak matrix.
    """
    start_time, study, settings = (
        time.perf_counter(),
        load_study(study_directory, groups_directory),
        options[RunSettings],
    )
    is_shared = len(study.matrices) > 1 and not settings.independent_groups
    summary: StudySummary = {"dataset": dataset, "files": [], "warnings": []}
    statistics_directory.mkdir(parents=True, exist_ok=True)
    if priors.peak_links:
        from netmox.workflow.steps.peaks import measure_dataset_peaks

        directories = study_directory, statistics_directory, output_directory
        priors = measure_dataset_peaks(priors, study, options, summary, *directories, threads)
    if settings.networks_only and not is_shared:
        return summary
    expression = Expression(
        pool_groups(study),
        **options[CorrelationSettings].model_dump(),
        is_pooled=True,
        threads=threads,
        load_products=find_pooled_products(study, groups_directory, threads),
    )
    if is_shared:
        statistics = _collect_statistics(study, expression, options[FusionSettings].fusion_max_fdr)
        save_priors(Priors(dataset=statistics), statistics_directory)
    if not settings.networks_only:
        network = run_method("fusion", expression, priors, options)
        edges = build_edge_table(network, expression, options[NetworkSettings].max_edges)
        path = f"{get_study_directory(dataset)}/network.tsv"
        write_table(edges, output_directory / path)
        summary["files"] += [path, *write_site_bed(edges, path, output_directory)]
        log.info("%s: %d edges over all cells (%.1f s)", dataset, len(edges), time.perf_counter() - start_time)
    return summary


def _collect_statistics(study: Study, expression: Expression, max_fdr: float) -> DatasetStatistics:
    """Return the statistics of `expression`, the pooled cells of `study`, with the pairs that pass `max_fdr`."""
    is_significant, genes = np.zeros(expression.r.shape, bool), expression.working_statistics
    is_significant.put(select_significant_edges(expression, max_fdr).pairs, True)
    if study.target_sum:  # The groups are not normalised, and their means are compared with these.
        matrices = {index: group.matrix for index, group in study.stored_groups.items()}
        genes = compute_gene_statistics(replace(study, matrices=matrices), expression.threads)
    return DatasetStatistics(
        tf_columns=expression.columns[expression.tfs],
        gene_columns=expression.columns,
        r=expression.r,
        is_significant=is_significant,
        mean=genes.mean,
        uncentred_mean=genes.uncentred_mean,
        sd=genes.sd * study.genes.is_measured,
    )
