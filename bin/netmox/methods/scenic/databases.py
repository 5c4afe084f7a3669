"""cisTarget databases, indexed for the genes of the modules to test."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from netmox.io.symbols import find_symbol_indices
from netmox.numerics.recovery import RankIndex, RankLimits, concatenate_indices, index_ranks, index_top_items
from netmox.priors.builder.cistarget_files import RankingsHeader, read_rank_columns
from netmox.priors.derived import Cistarget
from netmox.runtime.errors import InputError
from netmox.runtime.progress import track_progress
from netmox.runtime.threads import map_in_order

RANKS_PER_READ = 1 << 25  # Each read parses the file's schema, which has a field per gene.


class RankingDatabase(NamedTuple):
    name: str
    motifs: list[str]
    item_of_gene: np.ndarray  # Each gene's item in `ranks`, or -1 if the database lacks the gene.
    ranks: RankIndex


class RankThresholds(NamedTuple):
    """The part of a motif's ranking that cisTarget reads, and the names of the options that set it."""

    auc_fraction: float
    max_rank: int
    auc_flag: str
    rank_flag: str

    def resolve_limits(self, database: str, motif_count: int, gene_count: int) -> RankLimits:
        """Convert the thresholds to ranks in `database`. Raise InputError if they select too few or too many genes."""
        auc_gene_count, curve_length = round(self.auc_fraction * gene_count), min(self.max_rank, gene_count - 1)
        if not 2 <= auc_gene_count <= curve_length:
            raise InputError(
                f"{self.auc_flag} {self.auc_fraction:g} selects {auc_gene_count:,} of the {gene_count:,} genes of the "
                f"cisTarget database '{database}'. It must select at least 2, fewer than all, and at most "
                f"{self.rank_flag} {self.max_rank}."
            )
        return RankLimits(motif_count, auc_gene_count - 1, curve_length)


def list_stored_limits(cistarget: Cistarget, thresholds: RankThresholds) -> list[RankLimits]:
    """Return the limits of each database of a reference directory."""
    sizes = zip(np.bincount(cistarget.database_of_motif).tolist(), cistarget.gene_counts.tolist(), strict=True)
    return [thresholds.resolve_limits(name, *size) for name, size in zip(cistarget.databases, sizes, strict=True)]


def index_stored_databases(
    cistarget: Cistarget, symbols: Sequence[str], thresholds: RankThresholds
) -> Iterator[RankingDatabase]:
    """Yield each database of a reference directory, for the genes `symbols`."""
    stored_genes, first_motif = find_symbol_indices(symbols, cistarget.genes.tolist()), 0
    for database, limits in enumerate(list_stored_limits(cistarget, thresholds)):
        is_ranked = (stored_genes >= 0) & cistarget.is_ranked[database, stored_genes]
        item_of_gene = _number_items(np.where(is_ranked, stored_genes, -1))
        new_indices = np.full(len(cistarget.genes), -1)
        new_indices[stored_genes[is_ranked]] = item_of_gene[is_ranked]
        motifs = slice(first_motif, first_motif := first_motif + limits.ranking_count)
        index = index_top_items(cistarget.best_genes[motifs], new_indices, limits)
        yield RankingDatabase(
            str(cistarget.databases[database]), cistarget.motifs[motifs].tolist(), item_of_gene, index
        )


def index_feather_database(
    header: RankingsHeader, genes: Sequence[str], is_needed: np.ndarray, thresholds: RankThresholds, threads: int
) -> RankingDatabase:
    """Index the Feather file of `header` for `genes`. Only the columns of those in the mask `is_needed` are read."""
    limits = thresholds.resolve_limits(header.name, len(header.motifs), len(header.genes))
    column_of_gene = np.where(is_needed, pd.Index(header.genes).get_indexer(genes), -1)
    columns = np.unique(column_of_gene[column_of_gene >= 0])
    read_count = -(-len(columns) * len(header.motifs) // RANKS_PER_READ)
    batches = np.array_split(columns, read_count) if read_count else []
    parts = map_in_order(lambda batch: index_ranks(read_rank_columns(header, batch), limits), batches, threads)
    index = concatenate_indices(list(track_progress(parts, len(batches), "Reading cisTarget rankings")), limits)
    return RankingDatabase(header.name, header.motifs, _number_items(column_of_gene), index)


def _number_items(indices: np.ndarray) -> np.ndarray:
    """Replace each non-negative value of `indices` with its position among the sorted distinct ones. -1 is kept."""
    return np.unique(np.append(indices, -1), return_inverse=True)[1][:-1] - 1
