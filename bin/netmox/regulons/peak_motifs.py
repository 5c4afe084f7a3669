"""The enrichment of each TF's sites in the peaks that are linked to a label's marker genes and open in that label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from netmox.chromatin.accessibility import apply_measurements
from netmox.chromatin.gene_sites import GeneSiteScorer, compute_confidence
from netmox.io.symbols import find_symbol_indices
from netmox.priors.derived import Priors
from netmox.regulons.marker_motifs import compute_marker_weights
from netmox.runtime.threads import map_in_order


@dataclass(frozen=True)
class PeakMotifScorer:
    """A scorer of the genes `tfs`, which are indices into `symbols`, with the peaks in `priors`."""

    priors: Priors
    symbols: Sequence[str]
    tfs: np.ndarray
    threads: int

    def add_peak_enrichment(
        self, promoter_z: ArrayLike, partition: str, labels: Sequence[str], gene_z: np.ndarray
    ) -> np.ndarray:
        """Return `promoter_z` (labels x TFs), moved towards any higher z-score of sites in peaks by its confidence.

        `gene_z` is labels x genes, and ranks the markers of each of `labels` in `partition`.
        """
        links, sites, motifs = self.priors.peak_links, self.priors.peak_sites, self.priors.motifs
        if not (links and sites):
            return np.asarray(promoter_z)
        genes = find_symbol_indices(self.symbols, links.genes.tolist())
        has_promoter = find_symbol_indices(self.symbols, motifs.genes.tolist() if motifs else []) >= 0
        rows = find_symbol_indices(self.symbols, sites.tfs.tolist())[self.tfs]

        def compute_z(label_index: int) -> np.ndarray:
            """Return per TF the permutation z-score of its distal sites among the markers of `labels[label_index]`."""
            label_links = apply_measurements(self.priors, partition, str(labels[label_index])).peak_links or links
            scorer = GeneSiteScorer(label_links, sites, genes[genes >= 0], has_promoter[genes >= 0])
            weights, z = compute_marker_weights(gene_z[label_index][genes >= 0]), np.zeros(len(rows))
            for tf in np.flatnonzero(rows >= 0) if len(weights) and np.ptp(weights) else ():
                surprisals = scorer.score_distal_sites(rows[tf])  # Their mean is 0.
                null_sd = weights.std() * surprisals.std(dtype=np.float64) * np.sqrt(len(weights))
                z[tf] = (weights * surprisals).sum() / null_sd if null_sd > 1e-3 else 0
            return z

        peak_z, raised = np.array(list(map_in_order(compute_z, range(len(labels)), self.threads))), np.array(promoter_z)
        raised[: len(labels)] += compute_confidence(peak_z) * np.maximum(peak_z - raised[: len(labels)], 0)
        return raised
