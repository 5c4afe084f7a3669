"""The transcription start sites (TSSs) to which peaks are linked, and the checks that both share an assembly."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from netmox.io.symbols import GeneSymbolResolver
from netmox.io.tables import read_numbered_lines
from netmox.priors.annotation import read_gtf, read_start_sites
from netmox.priors.assemblies import CHROMOSOME_LENGTHS, list_fitting_assemblies
from netmox.priors.directory import ReferenceDirectory
from netmox.priors.peaks.intervals import format_peak, normalise_chromosome_names
from netmox.priors.promoters import read_promoters
from netmox.priors.text_files import COMMENT_PREFIXES
from netmox.runtime.errors import InputError, format_names


@dataclass(frozen=True)
class StartSites:
    label: str
    table: pd.DataFrame
    """One-base intervals, with `gene`, `strand` (1 or -1), `chromosome_name` as in the file, and any `promoter`."""
    assembly: str | None


def load_start_sites(
    path: Path | None, references: ReferenceDirectory | None, resolver: GeneSymbolResolver, threads: int
) -> StartSites:
    """Load the TSSs of the BED or GTF file `path`, or else those of the promoters in `references`."""
    label, assembly = str(path), None
    if not path:
        table = _read_promoter_sites(references)
        sources = references.manifest["sources"] if references else {}
        label, assembly = "the references", sources["genome"].get("version") if "genome" in sources else None
    elif _is_gtf(path):
        annotation = read_gtf(path, threads)
        table, assembly = annotation.start_sites, annotation.assembly
    elif (table := read_start_sites(path)).empty:
        raise InputError(f"--start-sites {path} contains no start site, expected a BED or GTF file.")
    table = table.assign(
        gene=resolver.resolve_symbols(table["gene"]),
        chromosome_name=table["chromosome"],
        chromosome=normalise_chromosome_names(table["chromosome"]),
        start=table["tss"],
        end=table["tss"] + 1,
        strand=np.where(table["strand"] == "-", -1, 1).astype(np.int8),
    )
    return StartSites(label, table, assembly)


def _is_gtf(path: Path) -> bool:
    lines = (line for _, line in islice(read_numbered_lines(path), 1000))
    cells = next((line.split("\t") for line in lines if not line.startswith(COMMENT_PREFIXES)), [])
    return len(cells) == 9 and not cells[1].isdecimal()


def _read_promoter_sites(references: ReferenceDirectory | None) -> pd.DataFrame:
    """Return the gene, chromosome, 0-based tss, strand and sequence of each promoter that has coordinates."""
    promoters = []
    if references and references.has_source("promoters"):
        promoters = read_promoters(references.get_source_path("promoters"))
    if not (rows := [(gene, *tss.rsplit(":", 2), sequence) for gene, sequence, tss in promoters if tss]):
        raise InputError(
            "Peaks require transcription start sites, which a reference directory has only if its promoters were "
            "extracted from a genome. Add --start-sites, as BED or GTF, on the peaks' assembly."
        )
    sites = pd.DataFrame(rows, columns=["gene", "chromosome", "tss", "strand", "promoter"])
    return sites.assign(tss=sites["tss"].astype(np.int64) - 1)


def require_matching_assembly(peaks: pd.DataFrame, label: str, assembly: str | None, sites: StartSites) -> None:
    """Raise InputError if the `peaks` of `label`, which may declare an `assembly`, cannot be on that of `sites`."""
    if not set(peaks["chromosome"].unique()) & set(sites.table["chromosome"].unique()):
        raise InputError(
            f"The peaks of {label} are on the chromosomes {format_names(peaks['chromosome'].unique(), 3)}, but the "
            f"start sites are on {format_names(sites.table['chromosome_name'].unique(), 3)}. Use the same chromosome "
            "names, or other --start-sites."
        )
    if sites.assembly in CHROMOSOME_LENGTHS:
        require_within_chromosomes(
            peaks, label, CHROMOSOME_LENGTHS[sites.assembly], f"{sites.assembly}, the assembly of {sites.label}"
        )
    peak_assemblies, site_assemblies = (
        [declared] if declared else list_fitting_assemblies(table["chromosome"], table["end"])
        for declared, table in ((assembly, peaks), (sites.assembly, sites.table))
    )
    if peak_assemblies and site_assemblies and not set(peak_assemblies) & set(site_assemblies):
        raise InputError(
            f"The peaks of {label} are on the assembly {' or '.join(peak_assemblies)}, but the start sites of "
            f"{sites.label} are on {' or '.join(site_assemblies)}. Lift the peaks over, or give --start-sites and "
            "--genome on their assembly."
        )


def require_within_chromosomes(peaks: pd.DataFrame, label: str, lengths: Mapping[str, int], genome_label: str) -> None:
    """Raise InputError if one of the `peaks` of the file `label` ends after its chromosome's entry in `lengths`."""
    outside = peaks[peaks["end"] > peaks["chromosome"].map(lengths)]
    if len(outside):
        peak, assemblies = outside.iloc[0], list_fitting_assemblies(peaks["chromosome"], peaks["end"])
        # Coordinates that several assemblies fit say nothing about the assembly.
        cause = f"The peaks fit the assembly {assemblies[0]}" if len(assemblies) == 1 else "Check the peaks' assembly"
        raise InputError(
            f"{label}: the peak {format_peak(peak)} is past the end of chromosome {peak['chromosome']}, which has "
            f"{lengths[peak['chromosome']]:,} bases in {genome_label} ({len(outside):,} such peaks). {cause}."
        )
