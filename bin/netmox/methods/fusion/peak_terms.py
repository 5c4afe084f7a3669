"""Fusion's terms from chromatin: the openness of the target, and the TF's sites in the peaks linked to it."""

import logging
from collections.abc import Mapping

import numpy as np
import pandas as pd

from netmox.chromatin.accessibility import compute_openness
from netmox.chromatin.gene_sites import GeneSiteScorer, compute_confidence, tabulate_sites
from netmox.methods.fusion.expression_terms import CandidateEdges
from netmox.methods.fusion.motif_terms import SITE_GAIN_PER_ENRICHMENT, compute_enrichment
from netmox.priors.derived import MotifScores, PeakLinks, PeakSites, Priors
from netmox.runtime.threads import run_in_threads
from netmox.settings.fusion import FusionSettings

log = logging.getLogger(__name__)


def compute_peak_terms(
    edges: CandidateEdges, priors: Priors, settings: FusionSettings, terms: Mapping[str, np.ndarray], with_sites: bool
) -> tuple[dict[str, np.ndarray], dict[str, pd.api.extensions.ExtensionArray]]:
    """Return `from_open_chromatin` and, `with_sites`, `from_peaks` and the `site_` columns, given the other `terms`.

    `from_peaks` replaces the term of the promoter's site by that of the best site in any linked peak, the promoter's
    included, and `from_enrichment` rises to the enrichment of the TF's sites outside promoters. Both are scaled by
    the confidence in that enrichment, so the edges of a TF with no enriched sites are unchanged.
    """
    if not (links := priors.peak_links):
        return {}, {}
    zeros = np.zeros(len(edges.pairs), np.float32)
    promoter_sites, promoter_enrichment = (terms.get(name, zeros) for name in ("from_motif", "from_enrichment"))
    openness, closed_fractions = (
        _compute_target_openness(edges, links) if settings.fusion_open_chromatin else (zeros, zeros)
    )
    lost_sites = closed_fractions * np.maximum(promoter_sites, 0)  # A site in closed chromatin is not bound.
    peak_terms = {"from_open_chromatin": settings.fusion_open_chromatin * openness - lost_sites}
    if not (with_sites and priors.peak_sites):
        return peak_terms, {}
    surprisals, enrichment, columns = _score_sites(edges, links, priors.peak_sites, priors.motifs)
    peak_sites = settings.fusion_motif * surprisals * (1 + SITE_GAIN_PER_ENRICHMENT * enrichment)
    gains = peak_sites - (promoter_sites - lost_sites)
    covers_promoter = (edges.expression.locate_genes(links.genes) >= 0)[edges.targets] & links.shows_open_promoters
    gains = np.where(covers_promoter, gains, np.maximum(gains, 0))
    confidence = settings.fusion_peaks * np.where(enrichment > 0, compute_confidence(np.sinh(enrichment)), 0)
    enrichment_gains = np.maximum(settings.fusion_enrichment * enrichment - promoter_enrichment, 0)
    return peak_terms | {
        "from_enrichment": promoter_enrichment + confidence * enrichment_gains,
        "from_peaks": confidence * gains,
    }, columns


def _compute_target_openness(edges: CandidateEdges, links: PeakLinks) -> tuple[np.ndarray, np.ndarray]:
    """Return per edge the target's openness minus the genes' mean, and 1 minus the openness of its promoters.

    A target is as open as its promoters or its enhancers. Both values are 0 where they are not known.
    """
    indices = edges.expression.locate_genes(links.genes)
    if not (is_known := indices >= 0).any():
        log.warning(
            "--open-chromatin has no effect: none of the %d usable genes has a start site. "
            "Check the gene names in --start-sites",
            len(indices),
        )
    values = np.zeros((2, len(indices)), np.float32)
    if is_known.any() and links.shows_open_promoters:
        promoters, enhancers = (openness[indices[is_known]] for openness in compute_openness(links))
        openness = np.maximum(promoters, enhancers)
        values[:, is_known] = openness - openness.mean(), 1 - promoters
    return values[0, edges.targets], values[1, edges.targets]


def _score_sites(
    edges: CandidateEdges, links: PeakLinks, sites: PeakSites, motifs: MotifScores | None
) -> tuple[np.ndarray, np.ndarray, dict[str, pd.api.extensions.ExtensionArray]]:
    """Return per edge the rank surprisal of its best site, its TF's enrichment if positive, and the `site_` columns."""
    expression = edges.expression
    rows, genes = expression.locate_genes(sites.tfs)[expression.tfs], expression.locate_genes(links.genes)
    has_promoter = expression.locate_genes(motifs.genes) >= 0 if motifs else np.zeros(len(genes), bool)
    scorer = GeneSiteScorer(links, sites, genes, has_promoter)
    surprisals, ranks, enrichment = np.zeros((3, len(edges.pairs)), np.float32)
    site_indices, link_indices = np.full((2, len(edges.pairs)), -1, np.int32)

    def score_tf_edges(job: tuple[int, slice]) -> None:
        """Fill the per-edge site arrays for `job`, a TF index and the slice of its edges."""
        tf, span = job
        best, targets = scorer.score_tf(rows[tf]), edges.targets[span]
        enrichment[span] = max(compute_enrichment(expression.r[tf, genes >= 0], best.distal_surprisals[genes >= 0]), 0)
        surprisals[span], ranks[span], site_indices[span], link_indices[span] = (values[targets] for values in best[1:])

    run_in_threads(score_tf_edges, (job for job in edges.iter_tf_slices() if rows[job[0]] >= 0), expression.threads)
    return surprisals, enrichment, tabulate_sites(links, sites, ranks, site_indices, link_indices)
