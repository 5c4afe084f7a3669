"""The steps that read and scan a run's peaks, and that measure them in the cells of each dataset."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from netmox.analysis.sites import tabulate_links
from netmox.chromatin.accessibility import apply_measurements
from netmox.chromatin.cell_matching import LabelValues
from netmox.chromatin.measurement import measure_peaks
from netmox.io.files import require_existing_path
from netmox.io.results.layout import get_study_directory
from netmox.io.symbols import GeneSymbolResolver
from netmox.io.tables import write_table
from netmox.preprocessing.group import Group
from netmox.preprocessing.study import Study, load_all_genes
from netmox.priors.derived import Priors
from netmox.priors.directory import ReferenceDirectory
from netmox.priors.download.catalog import SourceSelection
from netmox.priors.download.genomes import find_genome
from netmox.priors.download.resolution import ResolvedSources
from netmox.priors.peaks.links import read_linked_peaks
from netmox.priors.peaks.matrix import PeakMatrix, is_peak_matrix, open_peak_matrix
from netmox.priors.peaks.sites import load_or_scan_peaks
from netmox.settings.base import Options
from netmox.settings.fusion import EvidenceSettings
from netmox.settings.priors import MotifSettings
from netmox.settings.run import RunSettings
from netmox.settings.sources import SourceSettings
from netmox.workflow.task_io import save_priors

if TYPE_CHECKING:
    from netmox.workflow.steps.study import StudySummary

log = logging.getLogger(__name__)

MIN_PEAK_WIDTH = 20


def add_peaks(
    priors: Priors, references: ReferenceDirectory | None, resolver: GeneSymbolResolver, options: Options, threads: int
) -> tuple[Priors, Path | None, list[str]]:
    """Add the linked peaks of `options` to `priors` and, given motifs and a genome, their sites.

    Also return the genome that was scanned, and the warnings.
    """
    linked = read_linked_peaks(options[EvidenceSettings], references, resolver, threads, _get_peak_object(options))
    priors, warnings = replace(priors, peak_links=linked.links), list(linked.warnings)
    if not (references and references.has_source("motifs")):
        if options[SourceSettings].genome or options[EvidenceSettings].peak_gene_links:
            warnings.append("The peaks were not scanned for motifs, which needs references built with --motifs")
        return priors, None, warnings
    if not (genome := _locate_genome(references, options)):
        record = references.manifest["sources"].get("genome")
        cause = f"the references' genome, {record['name']}, is not in the cache" if record else "there is no genome"
        return priors, None, [*warnings, f"The peaks were not scanned for motifs: {cause}. Set --genome"]
    settings, build_settings = (
        options[MotifSettings],
        SourceSettings.model_validate(references.manifest.get("settings", {})),
    )
    window = -build_settings.promoter_upstream, build_settings.promoter_downstream
    matrices = priors.matrices or references.load_motif_matrices(settings)
    if not len(matrices.motifs):
        return priors, None, [*warnings, "The peaks were not scanned for motifs: no motif's name matches a TF"]
    if (width := np.median(np.diff(linked.links.peaks[:, 1:]))) < MIN_PEAK_WIDTH:
        problem = f"their median width is {width:g} bases, expected at least {MIN_PEAK_WIDTH}"
        return priors, None, [*warnings, f"The peaks were not scanned for motifs: {problem}. Give peaks, not summits"]
    sites = load_or_scan_peaks(linked, genome, matrices, settings.motif_pseudocount, window, threads)
    return replace(priors, peak_sites=sites), genome, warnings


def _locate_genome(references: ReferenceDirectory, options: Options) -> Path | None:
    """Return --genome, downloaded if it is a URL, or else the genome of `references` if it is still there."""
    settings, resolved = options[SourceSettings], ResolvedSources()
    if settings.genome:
        source_settings = SourceSettings.model_validate({"genome": settings.genome})  # Other sources may be gone.
        resolved.fetch_sources(SourceSelection(source_settings).user_sources["genome"], settings, required=True)
        return resolved.sources["genome"].local_path
    record = references.manifest["sources"].get("genome")
    return find_genome(record) if record else None


def _get_peak_object(options: Options) -> Any:
    """Return the in-memory object that a Python caller passed as `open_chromatin`, or None."""
    return options.objects.get("open_chromatin")


def _open_matrix(priors: Priors, options: Options) -> PeakMatrix | None:
    """Open --open-chromatin if `priors` has its peaks and it is a matrix, not a list of coordinates."""
    if not (priors.peak_links and (location := options[EvidenceSettings].open_chromatin)):
        return None
    source = require_existing_path(location) if _get_peak_object(options) is None else _get_peak_object(options)
    return open_peak_matrix(source) if is_peak_matrix(source) else None


def measure_dataset_peaks(
    priors: Priors,
    study: Study,
    options: Options,
    summary: "StudySummary",
    study_directory: Path,
    statistics_directory: Path,
    output_directory: Path,
    threads: int,
) -> Priors:
    """Measure the peaks in the groups and cell types of `study`, and return `priors` as they apply to all its cells.

    `statistics_directory` receives the measurements, `output_directory` the links, and `summary` files and warnings.
    """
    priors, warnings = measure_study_peaks(priors, study, load_all_genes(study, study_directory), options, threads)
    summary["warnings"] += [f"{summary['dataset']}: {warning}" for warning in warnings]
    save_priors(Priors(peak_measurements=priors.peak_measurements), statistics_directory)
    correlation_z = priors.peak_measurements.correlation_z if priors.peak_measurements else None
    priors = apply_measurements(priors)
    if priors.peak_links and not options[RunSettings].networks_only:
        summary["files"].append(path := f"{get_study_directory(summary['dataset'])}/peak_gene_links.tsv.gz")
        write_table(tabulate_links(priors.peak_links, correlation_z, study.genes), output_directory / path)
    return priors


def measure_study_peaks(
    priors: Priors, study: Study, all_genes: Study, options: Options, threads: int
) -> tuple[Priors, list[str]]:
    """Add to `priors` the measurements of the peaks in the groups and cell types of `study`. Also return warnings.

    `all_genes` is `study` with every gene that peaks are correlated with.
    """
    if not (priors.peak_links and (matrix := _open_matrix(priors, options))):
        return priors, []
    cells = study.kept_cells.assign(group=np.array(study.group_names, dtype=object)[study.kept_cells["group"]])
    cell_types = sorted(map(str, cells["cell_type"].dropna().unique())) if "cell_type" in cells else []
    partitions: dict[str, LabelValues] = {
        "cell_type": {name: {"cell_type": name} for name in cell_types},
        "group": dict(zip(study.group_names, study.group_labels, strict=True)),
    }
    partitions = {name: label_values for name, label_values in partitions.items() if len(label_values) > 1}
    group = Group(all_genes, all_genes.genes)
    measurements, warnings = measure_peaks(priors.peak_links, matrix, group, cells, partitions, threads, study)
    return replace(priors, peak_measurements=measurements), warnings


def measure_group_peaks(priors: Priors, group: Group, barcodes: pd.Index, options: Options, threads: int) -> Priors:
    """Add to `priors` the measurements of the peaks in all cells of `group`, which are named `barcodes`."""
    if not (priors.peak_links and (matrix := _open_matrix(priors, options))):
        return priors
    cells = pd.DataFrame({name: column.array for name, column in group.cells.items()}, barcodes)
    return replace(priors, peak_measurements=measure_peaks(priors.peak_links, matrix, group, cells, {}, threads)[0])
