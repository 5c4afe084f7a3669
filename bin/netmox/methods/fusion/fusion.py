"""Fusion: the weighted sum of all evidence terms of an edge."""

import numpy as np
import pandas as pd

from netmox.core.expression import Expression
from netmox.core.network import Network
from netmox.methods.fusion.dataset_support import add_dataset_edges
from netmox.methods.fusion.evidence_terms import compute_evidence_term
from netmox.methods.fusion.expression_terms import (
    CandidateEdges,
    compute_correlation_term,
    compute_crowding_term,
    select_significant_edges,
)
from netmox.methods.fusion.motif_terms import compute_motif_terms
from netmox.methods.fusion.peak_terms import compute_peak_terms
from netmox.methods.fusion.ppi_terms import compute_ppi_terms
from netmox.numerics.ranks import compute_rank_surprisal
from netmox.priors.derived import Priors
from netmox.settings.fusion import FusionSettings


def infer_network(expression: Expression, priors: Priors, settings: FusionSettings) -> Network:
    """Rank the edges whose correlation passes `settings.fusion_max_fdr` by the sum of their `from_` columns.

    weight = sign(r) x log(1 + exp(sum)), which approaches the sum for a strong edge. Missing evidence adds 0.
    With `priors.dataset`, the correlation may pass in the dataset instead.
    """
    edges = select_significant_edges(expression, settings.fusion_max_fdr)
    supported = add_dataset_edges(edges, priors.dataset) if priors.dataset else None
    edges = supported.edges if supported else edges
    terms, labels = compute_terms(edges, priors, settings)
    if supported:
        terms["from_specificity"] = settings.fusion_specificity * supported.specificity + 0  # Converts -0.0 to 0.0.
    note = "" if len(edges.pairs) else f"no TF-gene pair is correlated at FDR <= {settings.fusion_max_fdr:g}"
    return Network(
        edges.pairs,
        np.sign(edges.r) * compute_magnitudes(terms),
        {**(supported.columns if supported else {}), **terms, **labels},
        note,
    )


def compute_terms(
    edges: CandidateEdges,
    priors: Priors,
    settings: FusionSettings,
    *,
    with_correlation: bool = True,
    with_crowding: bool = True,
) -> tuple[dict[str, np.ndarray], dict[str, pd.api.extensions.ExtensionArray]]:
    """Return the weighted `from_` columns of `edges`, and their other columns.

    If `with_correlation` is False, no correlation is read: the terms that need one are omitted or 0.
    """
    terms: dict[str, np.ndarray] = {}
    labels, means = {}, edges.expression.statistics.uncentred_mean
    if with_correlation:
        correlation = compute_correlation_term(edges, settings.fusion_repression)
        terms["from_correlation"] = settings.fusion_correlation * correlation
    terms["from_abundance"] = settings.fusion_abundance * compute_rank_surprisal(means, means)[edges.targets]
    if priors.motifs:
        sites, enrichment, labels["motif_status"] = compute_motif_terms(edges, priors.motifs, with_correlation)
        terms["from_motif"] = settings.fusion_motif * sites
        terms["from_enrichment"] = settings.fusion_enrichment * enrichment
    # Before the remaining terms, so that each of those adds one column and changes no other.
    if with_crowding:
        terms["from_crowding"] = settings.fusion_crowding * compute_crowding_term(edges, sum_terms(terms))
    if priors.evidence and len(priors.evidence.links):
        terms["from_evidence"] = settings.fusion_evidence * compute_evidence_term(edges, priors.evidence)
    peak_terms, site_columns = compute_peak_terms(edges, priors, settings, terms, with_sites=with_correlation)
    terms |= peak_terms
    if priors.ppi:
        repression_weight = settings.fusion_repression
        partners, tf_degree, target_degree = compute_ppi_terms(edges, priors.ppi, repression_weight, with_correlation)
        terms["from_partners"] = settings.fusion_partners * partners
        terms["from_tf_degree"] = settings.fusion_tf_degree * tf_degree
        terms["from_target_degree"] = settings.fusion_target_degree * target_degree

    for term in terms.values():
        term += 0  # Converts -0.0 to 0.0.
    return terms, labels | site_columns


def compute_magnitudes(terms: dict[str, np.ndarray]) -> np.ndarray:
    """Return each edge's |weight|: log(1 + exp(the sum of its `terms`)), which is never 0."""
    return np.maximum(np.logaddexp(0, sum_terms(terms)), np.finfo(np.float32).tiny)


def sum_terms(terms: dict[str, np.ndarray]) -> np.ndarray:
    """Add the per-edge arrays in `terms` in float64, without temporary copies."""
    total = np.zeros(len(terms["from_abundance"]))
    for term in terms.values():
        total += term
    return total
