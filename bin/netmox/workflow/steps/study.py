"""The step that finds a dataset's regulons, scores its cells with them, and compares its groups."""

import logging
import time
from functools import partial
from pathlib import Path
from typing import TypedDict

import numpy as np
import pandas as pd

from netmox.analysis.regulator_expression import summarise_regulator_expression
from netmox.analysis.regulon_evidence import collect_regulon_evidence
from netmox.analysis.sites import tabulate_motifs, write_site_bed
from netmox.io.edges.edge_list import read_user_regulons
from netmox.io.files import read_json
from netmox.io.results.layout import AUCELL_FILE, get_study_directory
from netmox.io.tables import write_table
from netmox.preprocessing.labels import is_numbered_series, sort_durations
from netmox.preprocessing.study import ALIASES_FILE, Study, load_all_genes, load_study
from netmox.priors.derived import Priors
from netmox.regulons.activity import write_activity
from netmox.regulons.activity_changes import compare_regulon_activity
from netmox.regulons.aucell.scorer import create_regulon_scorer
from netmox.regulons.aucell.summaries import write_aucell
from netmox.regulons.comparisons import TIMEPOINT, Comparison, find_comparable_groups, plan_comparisons
from netmox.regulons.edge_changes import find_edge_changes
from netmox.regulons.inference import align_user_regulons, copy_enrichment, infer_regulons
from netmox.regulons.matching import MIN_CELLS_PER_GROUP, match_cells
from netmox.regulons.ranking import rank_study_regulators
from netmox.regulons.replicates import identify_replicates
from netmox.regulons.scoring import RegulonScorer
from netmox.runtime.errors import InputError, format_names
from netmox.runtime.progress import track_progress
from netmox.runtime.threads import map_in_order
from netmox.settings.base import Options
from netmox.settings.study import RegulonSettings

log = logging.getLogger(__name__)

MAX_CONCURRENT_COMPARISONS = 4  # Each holds a dense matrix of its cells.
COMPARISON_COLUMNS = ["cells_level", "cells_reference", "samples_level", "samples_reference", "test", "note"]


class StudySummary(TypedDict):
    dataset: str
    files: list[str]  # Relative to the output directory.
    warnings: list[str]


def analyse_study(
    dataset: str,
    study_directory: Path,
    groups_directory: Path,
    priors: Priors,
    options: Options,
    output_directory: Path,
    threads: int,
) -> StudySummary:
    """Write analysis/<dataset>/ under `output_directory`, from the two directories that `preprocess_dataset` wrote."""
    start_time, directory, settings = time.perf_counter(), get_study_directory(dataset), options[RegulonSettings]
    study = load_study(study_directory, groups_directory)
    scored_study = load_all_genes(study, study_directory)
    files, warnings, min_targets = [], [], f"{settings.regulon_min_targets} targets (--regulon-min-targets)"
    if settings.regulons:
        edges = read_user_regulons(settings.regulons)
        regulons = align_user_regulons(edges, scored_study.genes, read_json(study_directory / ALIASES_FILE), settings)
        if (count := regulons["source"].nunique()) < (total := len(edges.source_names)):
            warnings.append(f"scored only the {count} of {total} regulons with {min_targets} among the measured genes")
    else:
        regulons = infer_regulons(scored_study, priors, options, threads)
    tables = {"regulons": regulons, "composition": _tabulate_composition(study)}
    scorer = RegulonScorer(regulons, scored_study.genes.names) if len(regulons) else None
    if scorer:
        h5ad, tsv = files = [f"{directory}/activity.h5ad", f"{directory}/activity.tsv.gz"]
        tables |= write_activity(scored_study, scorer, output_directory / h5ad, output_directory / tsv, threads)
        try:
            aucell = create_regulon_scorer(regulons, scored_study.genes, options)
        except InputError as error:  # A gene panel may be too small to have a top 5%.
            warnings.append(f"no AUCell scores: {error}".rstrip("."))
        else:
            files.append(f"{directory}/{AUCELL_FILE}")
            tables |= write_aucell(scored_study, study_directory, aucell, output_directory / files[-1], threads)
    else:
        warnings.append(f"no TF has {min_targets} in the inferred network, so there are no regulons to score")

    ranked_regulons = copy_enrichment(settings.regulons, regulons) if settings.regulons else regulons
    tables["regulators"] = rank_study_regulators(scored_study, ranked_regulons, priors.motifs, threads, priors)
    files += write_site_bed(regulons, f"{directory}/regulons.tsv", output_directory)
    if priors.matrices:
        tables["motifs"] = tabulate_motifs(priors.matrices, scored_study.genes)
    tables["regulator_expression"] = summarise_regulator_expression(study, threads)
    if len(regulons) and not settings.regulons:
        tables["regulon_evidence"] = collect_regulon_evidence(scored_study, regulons, priors.motifs, threads)

    comparisons = plan_comparisons(study)
    tables |= compare_study_groups(dataset, study, scored_study, scorer, threads)
    if study.contrast and not any(comparison.keys["contrast"] == study.contrast[0] for comparison in comparisons):
        warnings.append(f"--contrast has no level to compare, since every cell has {' '.join(study.contrast)}")
    times = list(dict.fromkeys(labels[TIMEPOINT] for labels in study.group_labels if TIMEPOINT in labels))
    if len(times) > 2 and not (is_numbered_series(times) or sort_durations(times)):
        warnings.append(f"the timepoints are not all numeric, so they are ordered as {format_names(times, 20)}")

    for name, table in tables.items():
        files.append(f"{directory}/{name}.tsv")
        write_table(table, output_directory / files[-1])
    regulon_count, seconds = regulons["source"].nunique(), time.perf_counter() - start_time
    log.info("%s: %d regulons, %d comparisons (%.1f s)", dataset, regulon_count, len(comparisons), seconds)
    return StudySummary(dataset=dataset, files=files, warnings=[f"{dataset}: {warning}" for warning in warnings])


def _tabulate_composition(study: Study) -> pd.DataFrame:
    """Count the kept cells of `study` by group, cell type and sample."""
    cells = study.kept_cells.reindex(columns=["group", "cell_type", "sample"])
    table = cells.groupby(list(cells), observed=True, dropna=False).size().reset_index(name="cells")
    return table.assign(group=np.array(study.group_names, dtype=object)[table["group"]])


def compare_study_groups(
    dataset: str,
    study: Study,
    scored_study: Study,
    scorer: RegulonScorer | None,
    threads: int,
    *,
    compares_edges: bool = True,
) -> dict[str, pd.DataFrame]:
    """Return those of the tables `comparisons`, `contrasts` and `edge_changes` that a comparison of `study` gives."""
    comparisons, compare = (
        plan_comparisons(study),
        partial(_compare_groups, study, scored_study, scorer, compares_edges),
    )
    pending = map_in_order(compare, comparisons, min(threads, MAX_CONCURRENT_COMPARISONS))
    results, tables = list(track_progress(pending, len(comparisons), f"{dataset}: comparisons")), {}
    for name in ("comparisons", "contrasts", "edge_changes"):
        if parts := [result[name] for result in results if name in result]:
            tables[name] = pd.concat([part for part in parts if len(part)] or parts[:1])
    return tables


def _compare_groups(
    study: Study, scored_study: Study, scorer: RegulonScorer | None, compares_edges: bool, comparison: Comparison
) -> dict[str, pd.DataFrame]:
    """Return the rows of each table for `comparison`. `scored_study` is `study` with the genes that `scorer` takes."""
    reference, level, rng = comparison.reference_group, comparison.level_group, np.random.default_rng(0)
    tables, counts, test = {}, [0] * 4, None
    if reference is None or not {reference, level} <= (comparable_groups := find_comparable_groups(study)):
        label = comparison.keys["reference" if reference is None or level in comparable_groups else "level"]
        note = f"Not compared: {label} has fewer than {MIN_CELLS_PER_GROUP} cells."
    elif not (matched := match_cells(study, reference, level, rng)):
        note = "Not compared: too few cells of the two groups share a cell type and batch."
    else:
        replicates = identify_replicates(matched, study.detected_columns.get("sample"))
        counts = [int(mask.sum()) for flags in (matched.is_level, replicates.is_level) for mask in (flags, ~flags)]
        test, note = replicates.test, " ".join(f"{note}." for note in [*replicates.notes, *matched.notes])
        if compares_edges:
            tables["edge_changes"] = find_edge_changes(matched, replicates, study.genes, rng)
        if scored_study is not study:  # The same seed draws the same cells.
            matched = match_cells(scored_study, reference, level, np.random.default_rng(0))
        if scorer and matched:
            tables["contrasts"] = compare_regulon_activity(matched, replicates, scorer, scored_study.genes)
    tables["comparisons"] = pd.DataFrame([[*counts, test or "none", note]], columns=COMPARISON_COLUMNS)
    return {name: table.assign(**comparison.keys)[[*comparison.keys, *table]] for name, table in tables.items()}
