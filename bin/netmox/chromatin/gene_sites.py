"""Each TF's best site in the peaks that are linked to each gene."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from netmox.chromatin.accessibility import FULL_ENHANCER_WEIGHT
from netmox.numerics.ranks import compute_rank_surprisal
from netmox.priors.derived import PeakLinks, PeakSites
from netmox.runtime.jit import kernel

MIN_ACCESSIBILITY = 0.05
GENES_PER_STRATUM, MAX_STRATUM_COUNT = 300, 8
HALF_CONFIDENCE_Z = 2.5
MIN_BASELINE_TF_COUNT, MAX_BASELINE_TF_COUNT = 10, 100  # The mean of fewer TFs is mostly their own sites.


class BestSites(NamedTuple):
    """One element per gene. An index is -1 for a gene with no site."""

    distal_surprisals: np.ndarray  # Of the best site outside the promoter, less what all TFs share.
    surprisals: np.ndarray
    ranks: np.ndarray  # The fraction of comparable genes with a better site.
    site_indices: np.ndarray
    link_indices: np.ndarray


class GeneSiteScorer:
    """A scorer of the genes `gene_indices`, which index `links.genes` or are -1.

    A site scores -ln(p) + ln(its peak's share of the gene's link weights). A gene's best score is ranked among genes
    with about as many open peaks, so more peaks alone give no more evidence. The promoter window of a gene in the mask
    `has_promoter` is left out of its distal score, since the promoters' own scores cover it.
    """

    def __init__(self, links: PeakLinks, sites: PeakSites, gene_indices: np.ndarray, has_promoter: np.ndarray) -> None:
        self._links, self._sites, self._gene_indices = links, sites, gene_indices
        is_used, skips_promoter = np.zeros((2, len(links.genes) + 1), bool)  # The last element takes the index -1.
        is_used[gene_indices], skips_promoter[gene_indices] = True, has_promoter
        peaks, genes = links.pairs.T
        is_open = (links.accessibility[peaks] >= MIN_ACCESSIBILITY) & (links.weights > 0)
        rows = np.flatnonzero(is_open & is_used[genes])
        self._link_indices = np.append(rows, -1)
        peaks, genes, weights = peaks[rows], genes[rows], links.weights[rows] * links.accessibility[peaks[rows]]
        # The constant keeps a gene's only peak from counting fully if it is distant or barely open.
        shares = weights / (np.bincount(genes, weights, len(links.genes)) + FULL_ENHANCER_WEIGHT)[genes]
        windows = links.start_sites[rows, None] + links.strands[rows, None] * sites.promoter_window
        windows = np.where(skips_promoter[genes, None], np.sort(windows) - sites.scan_starts[peaks, None], -1)
        link_bounds = np.searchsorted(peaks, np.arange(len(links.peaks) + 1))
        self._link_arrays = link_bounds, genes, np.log(shares).astype(np.float32), windows

        located = np.flatnonzero(gene_indices >= 0)
        peak_counts = np.bincount(genes, minlength=len(links.genes))[gene_indices[located]]
        stratum_count = min(max(len(located) // GENES_PER_STRATUM, 1), MAX_STRATUM_COUNT)
        limits = np.sort(peak_counts)[len(located) * np.arange(1, stratum_count) // stratum_count]
        strata = np.searchsorted(limits, peak_counts, "right")
        self._strata = [located[strata == stratum] for stratum in np.unique(strata)]

        # Marker genes have nearer and more open enhancers, and so better sites of every motif.
        tf_count, self._baseline = len(sites.tfs), np.zeros(len(gene_indices), np.float32)
        if tf_count >= MIN_BASELINE_TF_COUNT:
            tfs = np.linspace(0, tf_count - 1, min(tf_count, MAX_BASELINE_TF_COUNT)).round().astype(np.int64)
            totals = sum((self.score_distal_sites(int(tf)) for tf in tfs), self._baseline)
            self._baseline = totals / max(np.sqrt(np.square(totals).sum()), 1e-6)

    def score_tf(self, tf: int) -> BestSites:
        """Return each gene's rank surprisals and best site for the index `tf` into `sites.tfs`."""
        scores, best = self._find_sites(tf)
        site_indices, links = best.T
        surprisals, ranks = self._rank_within_strata(scores[:, 0])
        return BestSites(self._rank_distal_sites(scores), surprisals, ranks, site_indices, self._link_indices[links])

    def score_distal_sites(self, tf: int) -> np.ndarray:
        """Return each gene's rank surprisal of its best non-promoter site, for the index `tf` into `sites.tfs`."""
        return self._rank_distal_sites(self._find_sites(tf)[0])

    def _rank_distal_sites(self, scores: np.ndarray) -> np.ndarray:
        """Return the rank surprisals of the distal `scores`, less their projection on the mean of the TFs."""
        surprisals = self._rank_within_strata(scores[:, 1])[0]
        return surprisals - self._baseline * (surprisals * self._baseline).sum()

    def _find_sites(self, tf: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores of `tf` (best site, best distal site) and their indices (best site, its link), per gene."""
        sites, gene_count = self._sites, len(self._links.genes) + 1
        scores, best = np.full((gene_count, 2), -np.inf, np.float32), np.full((gene_count, 2), -1)
        for motif in sites.tf_motif_pairs[sites.tf_motif_pairs[:, 0] == tf, 1]:
            first_site, site_stop = sites.bounds[motif : motif + 2]
            site_arguments = sites.peaks, sites.surprisals, sites.locations, first_site, site_stop
            _find_best_sites(*site_arguments, sites.motif_lengths[motif], *self._link_arrays, scores, best)
        return scores.take(self._gene_indices, axis=0), best.take(self._gene_indices, axis=0)

    def _rank_within_strata(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the centred rank surprisal of each of `scores` within its stratum, and its rank as a fraction."""
        surprisals, ranks = np.zeros((2, len(scores)), np.float32)
        for genes in self._strata:
            values = compute_rank_surprisal(scores[genes], scores[genes])
            surprisals[genes] = values - values.mean()  # Ties would lower the mean of a stratum with few sites.
            ranks[genes] = np.exp(-1 - values)
        return surprisals, ranks


@kernel
def _find_best_sites(
    site_peaks: np.ndarray,
    site_surprisals: np.ndarray,
    site_locations: np.ndarray,
    first_site: int,
    site_stop: int,
    motif_length: int,
    link_bounds: np.ndarray,
    link_genes: np.ndarray,
    log_shares: np.ndarray,
    windows: np.ndarray,
    scores: np.ndarray,
    best: np.ndarray,
) -> None:
    """Update `scores` with one motif's sites. Per gene, it has the maximum of all sites and of non-promoter ones.

    `windows` has each link's promoter range. `best` receives the site index and link index of `scores[:, 0]`.
    """
    for site in range(first_site, site_stop):
        peak, start = site_peaks[site], site_locations[site] // 2
        for link in range(link_bounds[peak], link_bounds[peak + 1]):
            gene, score = link_genes[link], site_surprisals[site] + log_shares[link]
            if score > scores[gene, 0]:
                scores[gene, 0], best[gene, 0], best[gene, 1] = score, site, link
            if start < windows[link, 0] or start + motif_length - 1 > windows[link, 1]:
                scores[gene, 1] = max(scores[gene, 1], score)


def compute_confidence(enrichment_z: np.ndarray | float) -> np.ndarray:
    """Convert the z-score of a TF's sites among its likely targets to a factor: 0.01 at z = 0, and 0.95 at z = 4."""
    return expit(2 * (enrichment_z - HALF_CONFIDENCE_Z))


def tabulate_sites(
    links: PeakLinks, sites: PeakSites, ranks: np.ndarray, site_indices: np.ndarray, link_indices: np.ndarray
) -> dict[str, pd.api.extensions.ExtensionArray]:
    """Return the `site_` columns of edges with these fields of `BestSites`. They are missing where there is no site."""
    has_site = site_indices >= 0
    rows, link_rows = site_indices[has_site], link_indices[has_site]
    peaks, motifs = sites.peaks[rows], np.searchsorted(sites.bounds, rows, "right") - 1
    offsets, is_minus = np.divmod(sites.locations[rows], 2)
    starts = sites.scan_starts[peaks] + offsets
    ends = starts + sites.motif_lengths[motifs]
    motif_codes, motif_ids = pd.factorize(sites.motifs.astype(object))  # IDs may repeat.
    columns = {
        "site_chromosome": pd.Categorical.from_codes(links.peaks[peaks, 0], sites.chromosomes.astype(object)),
        "site_start": pd.array(starts, "Int64"),
        "site_end": pd.array(ends, "Int64"),
        "site_strand": pd.Categorical.from_codes(is_minus, ["+", "-"]),
        "site_distance": pd.array(
            ((starts + ends) // 2 - links.start_sites[link_rows]) * links.strands[link_rows], "Int64"
        ),
        "site_motif": pd.Categorical.from_codes(motif_codes[motifs], motif_ids),
        "site_p": pd.array(np.exp(-sites.surprisals[rows]), "Float32"),
        "site_rank": pd.array(ranks[has_site], "Float32"),
    }
    positions = np.where(has_site, np.cumsum(has_site) - 1, -1)
    return {name: values.take(positions, allow_fill=True) for name, values in columns.items()}
