"""The enrichment of each TF's motif in the promoters of a label's marker genes."""

from collections.abc import Sequence

import numpy as np

from netmox.io.symbols import find_symbol_indices
from netmox.numerics.ranks import compute_rank_surprisal, compute_ranks
from netmox.priors.derived import MotifScores

MARKER_COUNT = 300
MIN_MOTIFS_FOR_CORRECTION = 100  # Among fewer motifs, the first principal component may be one TF's sites.
POWER_ITERATION_COUNT = 20


class MarkerMotifScorer:
    """The standardised motif sites of the genes `tfs`, which are indices into `symbols`, in all genes' promoters."""

    def __init__(self, motifs: MotifScores, symbols: Sequence[str], tfs: np.ndarray) -> None:
        rows, columns = (find_symbol_indices(symbols, names.tolist()) for names in (motifs.tfs, motifs.genes))
        self._rows, self._genes = rows[tfs], np.flatnonzero(columns >= 0)
        sites = np.nan_to_num(motifs.scores.take(columns[self._genes], axis=1), copy=False, nan=-np.inf)
        if len(self._genes):
            for row in sites:
                row[:] = compute_rank_surprisal(row, row)
            _standardise_rows(sites)
            if len(sites) >= MIN_MOTIFS_FOR_CORRECTION:
                _remove_first_component(sites)
                _standardise_rows(sites)
        self._sites = sites

    def compute_enrichment(self, gene_z: np.ndarray) -> np.ndarray:
        """Return per TF the permutation z-score of its sites in the top n genes by `gene_z`, weighted ln(n / rank).

        It is NaN for a TF with no motif.
        """
        weights = compute_marker_weights(gene_z[self._genes])
        if not len(weights) or not np.ptp(weights):
            return np.full(len(self._rows), np.nan)
        markers = np.flatnonzero(weights)
        z = (self._sites[:, markers] * weights[markers]).sum(axis=1) / (weights.std() * np.sqrt(len(weights)))
        return np.where(self._rows >= 0, z[self._rows], np.nan)


def compute_marker_weights(gene_z: np.ndarray) -> np.ndarray:
    """Return ln(n / rank) for the top n genes by `gene_z`, and 0 for the others."""
    return np.log(np.maximum(min(MARKER_COUNT, len(gene_z)) / compute_ranks(gene_z, gene_z), 1))


def _standardise_rows(sites: np.ndarray) -> None:
    sites -= sites.mean(axis=1, keepdims=True)
    sites /= np.maximum(sites.std(axis=1, keepdims=True), 1e-3)


def _remove_first_component(sites: np.ndarray) -> None:
    """Subtract the first principal component of `sites` (motifs x genes), which is the promoters' GC content."""
    component = sites[0]
    for _ in range(POWER_ITERATION_COUNT):  # `einsum` does not call BLAS, whose sums depend on its thread count.
        component = np.einsum("m,mg->g", np.einsum("mg,g->m", sites, component), sites)
        component /= max(np.sqrt(np.square(component).sum()), 1e-30)
    sites -= np.outer(np.einsum("mg,g->m", sites, component), component)
