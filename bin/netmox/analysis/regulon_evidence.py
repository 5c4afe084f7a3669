"""The evidence on which the shortlist selects regulon edges: their correlation within a cell type, and their site."""

from dataclasses import replace

import numpy as np
import pandas as pd

from netmox.analysis.shortlist import MAX_FDR
from netmox.core.expression import Expression
from netmox.io.matrix.row_selection import gather_rows
from netmox.io.matrix.storage import create_row_reader
from netmox.io.symbols import find_symbol_indices
from netmox.numerics.ranks import compute_ranks
from netmox.preprocessing.group import GeneSet, Group
from netmox.preprocessing.study import Study
from netmox.priors.derived import MotifScores
from netmox.regulons.inference import pool_groups

MAX_CELLS, CELLS_PER_RANGE = 20_000, 64
MAX_TYPES, MIN_TYPE_CELLS, MAX_TYPE_CELLS = 30, 30, 3000
MIN_DETECTED_CELLS = 30


def collect_regulon_evidence(
    study: Study, regulons: pd.DataFrame, motifs: MotifScores | None, threads: int
) -> pd.DataFrame:
    """Return the rows of regulon_evidence.tsv, in the order of `regulons`, which were inferred from `study`."""
    names = pd.Index(study.genes.names)
    sources, targets = (names.get_indexer(regulons[column]) for column in ("source", "target"))
    table = regulons[["source", "target"]].reset_index(drop=True)
    if motifs:
        table["promoter_rank"] = _rank_promoters(motifs, study.genes, sources, targets)
    return table.join(_correlate_within_types(study, sources, targets, threads))


def _rank_promoters(motifs: MotifScores, genes: GeneSet, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return per edge the fraction of all promoters that match its TF's motif as well as its target's, or NaN."""
    rows = find_symbol_indices(genes.symbols, motifs.tfs.tolist())[sources]
    columns = find_symbol_indices(genes.symbols, motifs.genes.tolist())[targets]
    fractions = np.full(len(sources), np.nan, np.float32)
    for row in np.unique(rows[rows >= 0]):
        scores = motifs.scores[row]
        edges = np.flatnonzero((rows == row) & (columns >= 0) & ~np.isnan(scores[columns]))
        population = scores[~np.isnan(scores)]
        fractions[edges] = compute_ranks(scores[columns[edges]], population) / max(len(population), 1)
    return fractions


def _correlate_within_types(study: Study, sources: np.ndarray, targets: np.ndarray, threads: int) -> pd.DataFrame:
    """Test each edge within each cell type. Edges are pairs of gene indices.

    A type's groups are pooled as for the regulons, so a response to a condition counts and a sample's effect does not.
    """
    cells, rows_by_type = pool_groups(study).cells, _sample_type_rows(study)
    r, tested_counts = np.zeros((len(sources), len(rows_by_type) + 1), np.float32), np.zeros(len(sources), np.int64)
    if rows_by_type:
        # The other TFs are read, because their low counts show a cell's sequencing depth.
        columns = np.union1d(np.union1d(sources, targets), np.flatnonzero(study.genes.is_regulator))
        genes = GeneSet(**{name: [values[index] for index in columns] for name, values in vars(study.genes).items()})
        is_source, is_target = np.isin(columns, sources), np.isin(columns, targets)
        genes = replace(genes, is_regulator=is_source.tolist(), is_measured=(is_source | is_target).tolist())
        endpoints = np.searchsorted(columns, sources), np.searchsorted(columns, targets)

        def test_cell_type(type_rows: np.ndarray) -> np.ndarray:
            matrix = gather_rows(study, type_rows).to_csr(study.shape[1])[:, columns]
            group = Group(create_row_reader(matrix), genes, cells.iloc[type_rows].reset_index(drop=True))
            return _select_significant_correlations(group, *endpoints, threads)

        # One type at a time, since each holds several TFs x targets matrices.
        type_r = np.column_stack([test_cell_type(type_rows) for type_rows in rows_by_type.values()])
        r[:, 1:], tested_counts = np.nan_to_num(type_r), np.count_nonzero(~np.isnan(type_r), axis=1)
    best = r.argmax(axis=1)  # Column 0 stands for no type.
    return pd.DataFrame(
        {
            "within": np.array(["", *rows_by_type], dtype=object)[best],
            "r_within": np.where(best > 0, r.max(axis=1), np.float32(np.nan)),
            "types_seen": np.count_nonzero(r > 0, axis=1),
            "types_tested": tested_counts,
        }
    )


def _sample_type_rows(study: Study) -> dict[str, np.ndarray]:
    """Return sorted rows of `study.kept_cells` for each of its largest cell types."""
    cells = study.kept_cells
    if "cell_type" not in cells:
        return {}
    labels = pd.Categorical(cells["cell_type"])
    # Evenly spaced ranges of cells, so that the others are never read.
    is_sampled = np.arange(len(cells)) // CELLS_PER_RANGE % -(-len(cells) // MAX_CELLS) == 0
    codes = np.where(is_sampled, labels.codes, -1)
    counts = np.bincount(codes[codes >= 0], minlength=len(labels.categories))
    rows_by_type = {}
    for code in np.sort(np.argsort(-counts, kind="stable")[:MAX_TYPES]):
        if len(rows := np.flatnonzero(codes == code)) >= MIN_TYPE_CELLS:
            indices = np.linspace(0, len(rows) - 1, min(len(rows), MAX_TYPE_CELLS)).round().astype(np.int64)
            rows_by_type[str(labels.categories[code])] = rows[indices]
    return rows_by_type


def _select_significant_correlations(
    group: Group, sources: np.ndarray, targets: np.ndarray, threads: int
) -> np.ndarray:
    """Return each edge's correlation in `group`: 0 unless it passes `MAX_FDR`, and NaN if a gene is not usable.

    `sources` and `targets` are columns of the group's matrix. The FDR is over all pairs of those genes.
    """
    expression = Expression(group, min_detected=MIN_DETECTED_CELLS, is_pooled=True, threads=threads)
    r = np.full(len(sources), np.nan, np.float32)
    tfs = pd.Index(expression.columns[expression.tfs]).get_indexer(sources)
    genes = pd.Index(expression.columns).get_indexer(targets)
    if (is_usable := (tfs >= 0) & (genes >= 0)).any():
        pairs = (tfs * len(expression.columns) + genes)[is_usable]
        r[is_usable] = expression.r.take(pairs) * np.isin(pairs, expression.fdr.find_discoveries(MAX_FDR), kind="table")
    return r
