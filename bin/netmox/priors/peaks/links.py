"""The links from peaks to genes: by distance to the start sites, or from the user's table."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from netmox.io.files import require_existing_path
from netmox.io.symbols import GeneSymbolResolver
from netmox.priors.derived import PeakLinks
from netmox.priors.directory import ReferenceDirectory
from netmox.priors.peaks.intervals import PEAK_COLUMNS, find_nearby_pairs, read_peaks
from netmox.priors.peaks.link_tables import PROMOTER_DISTANCE, read_link_table
from netmox.priors.peaks.matrix import is_peak_matrix, open_peak_matrix
from netmox.priors.peaks.start_sites import StartSites, load_start_sites, require_matching_assembly
from netmox.runtime.errors import InputError
from netmox.settings.fusion import EvidenceSettings

log = logging.getLogger(__name__)

HALF_CONTACT_DISTANCE = 10_000
# Peaks on the TSSs' assembly cover most promoters, and several times more of them than of shifted positions.
MIN_OPEN_FRACTION, MIN_PROMOTER_ENRICHMENT, CONTROL_SHIFT = 0.2, 2, 37_000


@dataclass(frozen=True)
class LinkedPeaks:
    """The prior `links`, with what the scan of its peaks checks the genome against."""

    links: PeakLinks
    label: str
    all_peaks: pd.DataFrame
    assembly: str | None
    sites: StartSites
    warnings: list[str]


def read_linked_peaks(
    settings: EvidenceSettings,
    references: ReferenceDirectory | None,
    resolver: GeneSymbolResolver,
    threads: int,
    peak_matrix: Any = None,
) -> LinkedPeaks:
    """Read and link the peaks of `settings`. `peak_matrix`, an AnnData or MuData, replaces --open-chromatin."""
    site_path = require_existing_path(settings.start_sites) if settings.start_sites else None
    sites, table, warnings = load_start_sites(site_path, references, resolver, threads), None, []
    if settings.peak_gene_links:
        table = read_link_table(require_existing_path(settings.peak_gene_links), settings.link_column, sites, resolver)
        require_matching_assembly(table, settings.peak_gene_links, None, sites)
    source = (
        require_existing_path(settings.open_chromatin)
        if peak_matrix is None and settings.open_chromatin
        else peak_matrix
    )
    if source is None and table is not None:
        label, peaks, assembly = settings.peak_gene_links, table[PEAK_COLUMNS], None
    else:
        label, peaks, assembly = _read_source_peaks(source)
        require_matching_assembly(peaks, label, assembly, sites)
    peaks = peaks.drop_duplicates().sort_values(PEAK_COLUMNS, ignore_index=True)
    # A chromosome with no peak was probably excluded from peak calling, so its genes are not taken to be closed.
    located = sites.table[sites.table["chromosome"].isin(peaks["chromosome"].unique())].reset_index(drop=True)
    pairs = link_by_distance(peaks, located, settings.link_distance)
    if table is not None:
        pairs = _replace_with_table_links(pairs, table, peaks, located, is_table_only=source is None)
    if pairs.empty:
        raise InputError(f"No peak of {label} is within --link-distance {settings.link_distance} of a start site.")
    shows_open_promoters = source is not None and not (problem := _diagnose_promoter_coverage(peaks, located))
    if source is not None and not shows_open_promoters:
        name = Path(label).name
        warnings.append(
            f"{name}: {problem}, so no promoter is penalised as closed chromatin. Check the peaks' assembly"
        )
    counts = len(peaks), pairs["peak"].nunique(), pairs["gene"].nunique(), len(pairs)
    log.info("%s: read %d peaks, and linked %d of them to %d genes (%d links)", label, *counts)
    links = _build_prior(peaks, located, pairs, shows_open_promoters, settings.open_distance)
    return LinkedPeaks(links, label, peaks, assembly or sites.assembly, sites, warnings)


def _read_source_peaks(source: Any) -> tuple[str, pd.DataFrame, str | None]:
    """Return a label for `source`, a text file or a matrix, its peaks, and the assembly that it declares."""
    if not is_peak_matrix(source):
        return str(source), read_peaks(source), None
    matrix = open_peak_matrix(source)
    return matrix.label, matrix.peaks, matrix.assembly


def link_by_distance(peaks: pd.DataFrame, sites: pd.DataFrame, max_distance: int) -> pd.DataFrame:
    """Link `peaks` to each gene with a TSS in `sites` within `max_distance`.

    The result has `gene`, `distance`, `weight`, and the row positions `peak` and `site`, the gene's nearest TSS. The
    weight is the contact, 1 / (1 + distance / 10 kb), times the gene's share of all the peak's contacts.
    """
    pairs = find_nearby_pairs(peaks, sites, max_distance).set_axis(["peak", "site", "distance"], axis=1)
    pairs = _keep_nearest_site(pairs.assign(gene=sites["gene"].to_numpy()[pairs["site"]]))
    contacts = 1 / (1 + pairs["distance"] / HALF_CONTACT_DISTANCE)
    return pairs.assign(weight=contacts**2 / contacts.groupby(pairs["peak"]).transform("sum"))


def _keep_nearest_site(pairs: pd.DataFrame) -> pd.DataFrame:
    return pairs.sort_values("distance", kind="stable").drop_duplicates(["peak", "gene"], ignore_index=True)


def _replace_with_table_links(
    pairs: pd.DataFrame, table: pd.DataFrame, peaks: pd.DataFrame, sites: pd.DataFrame, *, is_table_only: bool
) -> pd.DataFrame:
    """Replace the distal `pairs` of each gene in `table` by its links there, to the `peaks` that they overlap.

    If `is_table_only`, the peaks are the table's intervals, and none of `pairs` is kept.
    """
    if is_table_only:
        listed = table.merge(peaks.assign(peak=np.arange(len(peaks))))
    else:
        overlaps = find_nearby_pairs(table, peaks, 0)
        listed = table.iloc[overlaps["first"]].assign(peak=overlaps["second"].to_numpy())
    listed = listed.groupby(["peak", "gene", "chromosome"], as_index=False)["weight"].max()
    listed = listed.merge(sites[["gene", "chromosome", "start"]].assign(site=np.arange(len(sites))))
    if listed.empty:
        raise InputError("No link of --peak-gene-links joins an open peak to a gene on the same chromosome.")
    starts, ends = peaks[["start", "end"]].to_numpy()[listed["peak"]].T
    distances = np.maximum(np.maximum(starts - listed["start"], listed["start"] - ends + 1), 0)
    listed = _keep_nearest_site(listed.assign(distance=distances)[pairs.columns])
    is_kept = (pairs["distance"] <= PROMOTER_DISTANCE) | ~pairs["gene"].isin(table["gene"].unique())
    links = pd.concat([listed, pairs[is_kept & (not is_table_only)]])
    return links.sort_values("weight", kind="stable").drop_duplicates(["peak", "gene"], keep="last")


def _diagnose_promoter_coverage(peaks: pd.DataFrame, sites: pd.DataFrame) -> str:
    """Say how `peaks` fail to mark the open promoters among `sites`. Return '' if they mark them."""

    def compute_open_fraction(shift: int) -> float:
        shifted = sites.assign(start=sites["start"] + shift, end=sites["end"] + shift)
        near_sites = find_nearby_pairs(peaks, shifted, PROMOTER_DISTANCE)["second"]
        return sites["gene"].iloc[near_sites].nunique() / sites["gene"].nunique()

    fraction, control = compute_open_fraction(0), compute_open_fraction(CONTROL_SHIFT)
    # Odds, since a dense set of peaks covers most positions.
    if fraction >= MIN_OPEN_FRACTION and fraction * (1 - control) >= MIN_PROMOTER_ENRICHMENT * control * (1 - fraction):
        return ""
    return (
        f"only {fraction:.0%} of genes have a peak within {PROMOTER_DISTANCE} bases of a start site, against "
        f"{control:.0%} by chance"
    )


def _build_prior(
    peaks: pd.DataFrame, sites: pd.DataFrame, pairs: pd.DataFrame, shows_open_promoters: bool, half_distance: int
) -> PeakLinks:
    """Convert `pairs`, as `link_by_distance` returns them, to arrays. Peaks with no link are dropped."""
    gene_of_site, genes = pd.factorize(sites["gene"], sort=True)
    pairs = pairs.assign(gene=gene_of_site[pairs["site"]]).sort_values(["peak", "gene"])
    linked_rows, peak_indices = np.unique(pairs["peak"], return_inverse=True)
    peaks, link_sites = peaks.iloc[linked_rows], pairs["site"].to_numpy()
    chromosome_codes, chromosomes = pd.factorize(peaks["chromosome"])
    spellings = sites.groupby("chromosome")["chromosome_name"].first()
    return PeakLinks(
        genes=np.array(genes, dtype=str),
        shows_open_promoters=np.array(shows_open_promoters),
        chromosomes=np.array(spellings[chromosomes], dtype=str),
        peaks=np.column_stack([chromosome_codes, peaks["start"], peaks["end"]]),
        accessibility=np.ones(len(peaks), np.float32),
        pairs=np.column_stack([peak_indices, pairs["gene"]]).astype(np.int32),
        weights=pairs["weight"].to_numpy(np.float32),
        proximities=np.exp2(-pairs["distance"].to_numpy(np.float64) / half_distance).astype(np.float32),
        start_sites=sites["start"].to_numpy()[link_sites],
        strands=sites["strand"].to_numpy()[link_sites],
    )
