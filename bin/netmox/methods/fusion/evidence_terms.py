"""Fusion's term from the user's table, --evidence."""

import logging

import numpy as np

from netmox.methods.fusion.expression_terms import CandidateEdges
from netmox.numerics.ranks import compute_rank_surprisal
from netmox.priors.derived import Evidence

log = logging.getLogger(__name__)


def compute_evidence_term(edges: CandidateEdges, evidence: Evidence) -> np.ndarray:
    """Return per edge -log(rank in `evidence.links` / (listed TFs x usable genes)), or 0 if it is not listed."""
    expression, n_genes = edges.expression, len(edges.expression.columns)
    tfs = invert_indices(expression.locate_genes(evidence.tfs)[expression.tfs], len(evidence.tfs))
    targets = invert_indices(expression.locate_genes(evidence.targets), len(evidence.targets))
    tfs, targets = tfs[evidence.links[:, 0]], targets[evidence.links[:, 1]]
    is_usable = (tfs >= 0) & (targets >= 0)
    tfs, targets, strengths = tfs[is_usable], targets[is_usable], evidence.strengths[is_usable]
    term = np.zeros(expression.r.shape, np.float32)
    if len(strengths):
        selectivity = np.log(len(np.unique(tfs)) * n_genes / len(tfs))
        term[tfs, targets] = compute_rank_surprisal(strengths, strengths) + 1 + selectivity
    else:
        log.warning("--evidence has no effect: none of its %d pairs has a usable TF and target", len(evidence.links))
    return term.take(edges.pairs)


def invert_indices(indices: np.ndarray, size: int) -> np.ndarray:
    """Return, for each value in range(`size`), its position in `indices`, or -1. Negative `indices` are ignored."""
    inverse = np.full(size, -1)
    inverse[indices[indices >= 0]] = np.flatnonzero(indices >= 0)
    return inverse
