"""Fusion's motif terms: the TF's site in the target's promoters, and its enrichment in the TF's correlated genes."""

import numpy as np
import pandas as pd

from netmox.methods.aenetmox.candidates import MOTIF_STATUSES
from netmox.methods.fusion.expression_terms import CandidateEdges
from netmox.numerics.ranks import compute_rank_surprisal, compute_ranks
from netmox.priors.derived import MotifScores
from netmox.runtime.threads import run_in_threads

ENRICHMENT_GENE_COUNT = 100  # The number of a TF's most correlated genes in which enrichment is measured.
SITE_GAIN_PER_ENRICHMENT = 1 / 3


def compute_motif_terms(
    edges: CandidateEdges, motifs: MotifScores, with_correlation: bool = True
) -> tuple[np.ndarray, np.ndarray, pd.Categorical]:
    """Return the site term, the TF's motif enrichment and the `motif_status` of each of `edges`.

    A site's rank surprisal is taken among all promoters in `motifs` for that TF, so motif length has no effect. The
    enrichment is 0 if `with_correlation` is False.
    """
    expression = edges.expression
    rows, columns = expression.locate_genes(motifs.tfs)[expression.tfs], expression.locate_genes(motifs.genes)
    sites, enrichment = np.zeros((2, len(edges.pairs)), np.float32)
    lacks_promoter = (columns < 0)[edges.targets]

    def score_tf_edges(job: tuple[int, slice]) -> None:
        tf, span = job
        scores = motifs.scores[rows[tf]]
        is_scored = (columns >= 0) & ~np.isnan(scores[columns])
        surprisals = np.zeros(len(columns), np.float32)
        surprisals[is_scored] = compute_rank_surprisal(scores[columns[is_scored]], scores[~np.isnan(scores)])
        tf_enrichment = (
            compute_enrichment(expression.r[tf, is_scored], surprisals[is_scored]) if with_correlation else 0
        )
        enrichment[span] = tf_enrichment
        sites[span] = surprisals[edges.targets[span]] * (1 + SITE_GAIN_PER_ENRICHMENT * max(tf_enrichment, 0))
        lacks_promoter[span] = ~is_scored[edges.targets[span]]

    run_in_threads(score_tf_edges, (job for job in edges.iter_tf_slices() if rows[job[0]] >= 0), expression.threads)
    statuses = (rows < 0)[edges.tfs] + np.int8(2) * lacks_promoter
    return sites, enrichment, pd.Categorical.from_codes(statuses, MOTIF_STATUSES)


def compute_enrichment(r: np.ndarray, surprisals: np.ndarray) -> float:
    """Return asinh(permutation z-score) of the site `surprisals` of the top n genes by `r`, weighted ln(n / rank)."""
    if not len(r) or not np.ptp(r) or not np.ptp(surprisals):
        return 0
    top_count = min(ENRICHMENT_GENE_COUNT, len(r))
    top_genes = np.flatnonzero(r >= np.partition(r, -top_count)[-top_count])
    weights = np.zeros(len(r))
    weights[top_genes] = np.log(np.maximum(top_count / compute_ranks(r[top_genes], r[top_genes]), 1))
    weights -= weights.mean()
    null_sd = np.sqrt((weights**2).sum()) * surprisals.std(dtype=np.float64)
    return float(np.arcsinh((weights * surprisals).sum() / null_sd)) if null_sd else 0
