"""Over-representation of gene sets among a TF's targets, against the analysed genes."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import gammaln

from netmox.analysis.gene_sets import GeneSetLibrary
from netmox.io.edges.keys import sort_unique_keys
from netmox.io.symbols import find_symbol_indices
from netmox.numerics.multiple_testing import adjust_p_values
from netmox.settings.analysis import AnalysisSettings

COLUMNS = ("source", "library", "term", "targets", "overlap", "term_genes", "background", "fold", "p", "fdr", "genes")


def compute_hypergeometric_tail(overlaps: np.ndarray, sizes: np.ndarray, drawn: int, total: int) -> np.ndarray:
    """Compute P(X >= overlap) for each set, with `drawn` of `total` genes sampled and `sizes` in the sets.

    It equals SciPy's `hypergeom.sf(overlaps - 1)`, but is faster, since sets of one size share a table of tails.
    """
    distinct_sizes, row = np.unique(sizes, return_inverse=True)
    size, hits = distinct_sizes[:, None], np.arange(min(drawn, sizes.max(initial=0)) + 1)

    def compute_log_choose(n: np.ndarray | int, k: np.ndarray | int) -> np.ndarray:
        return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)  # -inf where k > n.

    log_counts = compute_log_choose(size, hits) + compute_log_choose(total - size, drawn - hits)
    masses = np.exp(log_counts - compute_log_choose(total, drawn))
    return np.minimum(np.cumsum(masses[:, ::-1], axis=1)[:, ::-1][row, overlaps], 1)


class Enrichment:
    """The sets of `gene_sets`, restricted to a background of genes with the given `names` and reference `symbols`."""

    def __init__(
        self, gene_sets: GeneSetLibrary, names: Sequence[str], symbols: Sequence[str], settings: AnalysisSettings
    ) -> None:
        """Index the sets of testable size by background gene, which has a matrix name and a reference symbol."""
        self.gene_sets, self.settings, self.names = gene_sets, settings, np.array(names, dtype=object)
        term_count = max(len(gene_sets.terms), 1)
        genes = find_symbol_indices(gene_sets.genes.tolist(), symbols)[gene_sets.members[1]]
        genes, terms = np.divmod(sort_unique_keys((genes * term_count + gene_sets.members[0])[genes >= 0]), term_count)
        self.sizes = np.bincount(terms, minlength=len(gene_sets.terms))
        is_tested = (self.sizes >= settings.enrichment_min_genes) & (self.sizes <= settings.enrichment_max_genes)
        self.test_counts = np.bincount(gene_sets.library_of_term[is_tested], minlength=len(gene_sets.libraries))
        self.is_annotated = np.bincount(genes, minlength=len(names)) > 0
        genes, terms = genes[is_tested[terms]], terms[is_tested[terms]]
        self.terms_of_gene = np.split(terms, np.searchsorted(genes, np.arange(1, len(names))))

    @property
    def libraries(self) -> list[str]:
        """The names of the libraries that have a set of testable size."""
        return self.gene_sets.libraries[self.test_counts > 0].tolist()

    def find_enriched_sets(self, targets: Mapping[str, np.ndarray]) -> pd.DataFrame:
        """List each TF's enriched sets by rising p-value. `targets` gives each TF's indices into the background."""
        testable = {tf: genes for tf, genes in targets.items() if self.can_test(genes)}
        rows = [(tf, *row) for tf, genes in testable.items() for row in self._test_targets(genes)]
        return pd.DataFrame(rows, columns=COLUMNS)

    def can_test(self, targets: np.ndarray) -> bool:
        """Return whether there are enough `targets`, and any gene set, for a test."""
        return len(targets) >= self.settings.enrichment_min_genes and bool(self.test_counts.any())

    def _test_targets(self, targets: np.ndarray) -> list[tuple[object, ...]]:
        """Return a row of COLUMNS[1:] per set enriched in `targets`. The FDR is over all tested sets of a library."""
        targets, gene_sets = np.sort(targets), self.gene_sets
        memberships = [self.terms_of_gene[gene] for gene in targets]
        member_terms = np.concatenate(memberships)
        members = np.repeat(self.names[targets], [len(terms) for terms in memberships])
        terms, overlaps = np.unique(member_terms, return_counts=True)
        sizes, libraries, total = self.sizes[terms], gene_sets.library_of_term[terms], len(self.names)
        p, fdr = compute_hypergeometric_tail(overlaps, sizes, len(targets), total), np.ones(len(terms))
        for library, test_count in enumerate(self.test_counts):
            fdr[libraries == library] = adjust_p_values(p[libraries == library], int(test_count))
        significant = np.flatnonzero(fdr <= self.settings.enrichment_fdr)
        return [
            (
                *(str(gene_sets.libraries[libraries[i]]), str(gene_sets.terms[terms[i]])),
                *(len(targets), overlaps[i], sizes[i], total, overlaps[i] * total / (sizes[i] * len(targets))),
                *(p[i], fdr[i], " ".join(members[member_terms == terms[i]])),
            )
            for i in significant[np.argsort(p[significant], kind="stable")]
        ]
