"""The priors that are derived from motif scores in promoters: a TF x gene matrix, and cisTarget rankings."""

import logging
from collections import defaultdict

import numpy as np

from netmox.io.symbols import GeneSymbolResolver
from netmox.priors.derived import Cistarget, MotifScores
from netmox.priors.motifs import Motif, compute_weight_matrix, match_motifs_to_tfs
from netmox.priors.promoters import Promoter
from netmox.priors.scanning import compute_best_scores
from netmox.runtime.errors import InputError
from netmox.settings.priors import MotifSettings
from netmox.settings.scenic import MAX_STORED_RANK

log = logging.getLogger(__name__)


def score_motifs(
    motifs: list[Motif], promoters: list[Promoter], resolver: GeneSymbolResolver, settings: MotifSettings, threads: int
) -> MotifScores:
    """Score each TF-gene pair by the maximum over the TF's motifs, the gene's promoters, positions and strands."""
    if not (motifs_by_tf := match_motifs_to_tfs(motifs, resolver, settings)):
        raise InputError(
            f"No motif name in --motifs matches a TF in --tfs. The first name is '{motifs[0].name}'. "
            "Name each motif's TFs with --motif-tfs."
        )
    matched = sorted({index for indices in motifs_by_tf.values() for index in indices})
    genes, motif_scores = _scan_promoters([motifs[index] for index in matched], promoters, resolver, settings, threads)
    scores = np.empty((len(motifs_by_tf), len(genes)), np.float32)
    for row, indices in enumerate(motifs_by_tf.values()):
        scores[row] = np.fmax.reduce(motif_scores[np.searchsorted(matched, indices)])
    log.info("Scored the motifs of %d TFs on the promoters of %d genes", *scores.shape)
    return MotifScores(np.array(list(motifs_by_tf), dtype=str), genes, scores)


def rank_promoters(
    motifs: list[Motif], promoters: list[Promoter], resolver: GeneSymbolResolver, settings: MotifSettings, threads: int
) -> Cistarget:
    """Rank the genes by each motif's best score. Motifs that match no TF are kept as the enrichment's background."""
    genes, scores = _scan_promoters(motifs, promoters, resolver, settings, threads)
    top_genes = np.empty((len(motifs), min(len(genes), MAX_STORED_RANK)), np.min_scalar_type(len(genes)))
    rng = np.random.default_rng(0)
    for row, gene_scores in enumerate(scores):
        # A short motif ties thousands of genes. A fixed tie order would give all such motifs the same top genes.
        shuffled = rng.permutation(len(genes))
        top_genes[row] = shuffled[np.argsort(-gene_scores[shuffled], kind="stable")[: top_genes.shape[1]]]
    motifs_by_tf = match_motifs_to_tfs(motifs, resolver, settings)
    annotations = sorted({(tf, row) for tf, rows in motifs_by_tf.items() for row in rows})
    motif_ids = [motif.id for motif in motifs]
    if len(set(motif_ids)) < len(motif_ids):  # pySCENIC requires unique IDs.
        motif_ids = [f"{motif_id}#{number}" for number, motif_id in enumerate(motif_ids, 1)]
    return Cistarget(
        databases=np.array(["promoters"]),
        genes=genes,
        is_ranked=np.ones((1, len(genes)), bool),
        motifs=np.array(motif_ids, dtype=str),
        database_of_motif=np.zeros(len(motifs), np.int64),
        best_genes=top_genes,
        annotated_tfs=np.array([tf for tf, _ in annotations], dtype=str),
        annotated_motifs=np.array([row for _, row in annotations], np.int64),
        qvalues=np.zeros(len(annotations)),
        identities=np.ones(len(annotations)),
    )


def _scan_promoters(
    motifs: list[Motif], promoters: list[Promoter], resolver: GeneSymbolResolver, settings: MotifSettings, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the current symbols of the promoters' genes, and the best scores as a motifs x genes array."""
    by_gene = defaultdict(list)
    for symbol, promoter in zip(resolver.resolve_symbols(p.gene for p in promoters), promoters, strict=True):
        by_gene[symbol].append(promoter.sequence)
    weights = [compute_weight_matrix(motif, settings) for motif in motifs]
    sequences = ["N".join(gene_sequences) for gene_sequences in by_gene.values()]
    return np.array(list(by_gene), dtype=str), compute_best_scores(weights, sequences, threads)
