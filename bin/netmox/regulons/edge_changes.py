"""Edges gained and lost between two groups that are matched in cell type, batch and depth."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.linalg import orth
from scipy.sparse import csr_matrix
from scipy.special import ndtr

from netmox.core.strata import encode_strata, enumerate_within_codes
from netmox.numerics.multiple_testing import adjust_p_values
from netmox.preprocessing.group import GeneSet
from netmox.regulons.matching import CELLS_PER_GROUP, MatchedCells, centre_within
from netmox.regulons.replicates import MAX_FDR, Replicates
from netmox.regulons.thinning import equalise_gene_means

MIN_CORRELATED_Z = 3
MIN_ABSOLUTE_R = 0.1
MIN_DETECTED_CELLS = 10
MIN_SATURATED_SHIFT = 0.5  # SDs by which both genes are higher in the group where they correlate less.
MAX_SHIFT_WITHOUT_COUNTS = 0.1  # SDs by which a gene may be higher in the group where it correlates more.
MAX_EDGE_COUNT = 5000
PAIRS_PER_BLOCK = 1 << 21
COLUMNS = ["source", "target", "change", "r_reference", "r_level", "difference", "fdr"]


def find_edge_changes(matched: MatchedCells, replicates: Replicates, genes: GeneSet, rng: Generator) -> pd.DataFrame:
    """Return the TF-gene pairs whose r differs between the groups by more than permuting the cells would explain."""
    group_rows = _draw_balanced_rows(matched, rng)
    detected_counts = [np.bincount(matched.matrix[rows].indices, minlength=len(genes.names)) for rows in group_rows]
    columns = np.flatnonzero(np.maximum(*detected_counts) >= MIN_DETECTED_CELLS)
    tfs = np.flatnonzero(np.array(genes.is_regulator)[columns])
    if not len(tfs) or len(columns) < 2 or not matched.has_equal_depth:
        return pd.DataFrame(columns=COLUMNS)
    matrix, depths, strata = matched.matrix[:, columns], matched.log_depths, matched.strata
    means, mean_squares = (
        np.array([powers[rows].mean(axis=0).A1 for rows in group_rows]) for powers in (matrix, matrix.power(2))
    )
    gene_shifts = (means[1] - means[0]) / np.sqrt(np.maximum((mean_squares - means**2).mean(axis=0), 1e-12))
    if counts := matched.counts:
        matrix = equalise_gene_means(counts, matched.is_level, group_rows, rng).to_log_matrix()[:, columns]
    # Samples differ in their genes' levels, which would correlate the genes differently in each group.
    samples = encode_strata(matched.cells, "sample", "origin", *(("batch",) if matched.is_confounded else ()))
    reference, level = (_standardise_genes(matrix[r].toarray(), depths[r], strata[r], samples[r]) for r in group_rows)
    parameter_count = max(len(np.unique(strata[rows])) + len(np.unique(samples[rows])) + 1 for rows in group_rows)
    edges, correlated_count = _test_against_permutations(reference, level, tfs, parameter_count)

    edges["change"] = _classify_changes(edges, gene_shifts, np.inf if counts else MAX_SHIFT_WITHOUT_COUNTS)
    edges = edges[edges["change"] != ""].sort_values("difference", key=np.abs, ascending=False, kind="stable")
    edges = edges.iloc[:MAX_EDGE_COUNT]
    if replicates.test and len(edges):
        p_values = _test_across_samples(edges, matched, matrix, replicates)
        sample_fdr = adjust_p_values(p_values, max(correlated_count, len(edges)))
        edges = edges.assign(fdr=np.maximum(edges["fdr"], sample_fdr))[sample_fdr <= MAX_FDR]
    names = np.array(genes.names, dtype=object)[columns]
    return edges.assign(source=names[edges["source"]], target=names[edges["target"]])[COLUMNS]


def _draw_balanced_rows(matched: MatchedCells, rng: Generator) -> list[np.ndarray]:
    """Return random rows of the reference and of the level, with equal numbers from each stratum of `matched`."""
    strata, masks = matched.strata, (~matched.is_level, matched.is_level)
    counts = np.min([np.bincount(strata[mask]) for mask in masks], axis=0)
    quotas = np.ceil(counts * min(CELLS_PER_GROUP / counts.sum(), 1))
    shuffled_rows = [rng.permutation(np.flatnonzero(mask)) for mask in masks]
    return [np.sort(rows[enumerate_within_codes(strata[rows]) < quotas[strata[rows]]]) for rows in shuffled_rows]


def _standardise_genes(values: np.ndarray, log_depths: np.ndarray, *strata: np.ndarray) -> np.ndarray:
    """Centre `values` (cells by genes) within `strata` and regress out `log_depths`. Columns get a norm of 1."""
    powers = (log_depths - log_depths.mean())[:, None] ** [1, 2]
    for codes in strata:
        values, powers = centre_within(codes, values), centre_within(codes, powers)
    basis = orth(powers, 1e-6).astype(np.float32)
    values -= basis @ (basis.T @ values)
    norms = np.sqrt(np.square(values).sum(axis=0, dtype=np.float64))
    return values * ((norms > 1e-3) / np.maximum(norms, 1e-3)).astype(np.float32)


def _test_against_permutations(
    reference: np.ndarray, level: np.ndarray, tfs: np.ndarray, parameter_count: int
) -> tuple[pd.DataFrame, int]:
    """Return the pairs of `tfs` and genes whose r differs at MAX_FDR, and the number of correlated pairs.

    `reference` and `level` are standardised cells by genes, with `parameter_count` degrees of freedom removed. The
    difference in r is compared with its variance over all permutations of the cells. Pairs that correlate in the pooled
    cells are few, hold most changes, and are the same under any permutation, so they get half of the FDR.
    """
    squares, tables, correlated_count = np.square(np.vstack([reference, level])), [], 0
    tf_count, correction = max(PAIRS_PER_BLOCK // level.shape[1], 1), len(level) / max(len(level) - parameter_count, 1)
    for block in np.split(tfs, range(tf_count, len(tfs), tf_count)):
        r_reference, r_level = reference[:, block].T @ reference, level[:, block].T @ level
        r_reference[np.arange(len(block)), block] = r_level[np.arange(len(block)), block] = 0
        variance = squares[:, block].T @ squares - (r_reference + r_level) ** 2 / len(squares)
        sd = np.sqrt(np.maximum(variance * correction, 1e-12))
        z, is_correlated = np.abs(r_level - r_reference) / sd, np.abs(r_level + r_reference) > MIN_CORRELATED_Z * sd
        correlated_count += int(np.count_nonzero(is_correlated))
        pairs = np.nonzero(z > 2)
        edges = {"source": block[pairs[0]], "target": pairs[1], "p": 2 * ndtr(-z[pairs].astype(np.float64))}
        edges |= {"r_reference": r_reference[pairs], "r_level": r_level[pairs], "is_correlated": is_correlated[pairs]}
        tables.append(pd.DataFrame(edges))
    table, pair_count = pd.concat(tables, ignore_index=True), len(tfs) * (level.shape[1] - 1)
    table["p"] *= 2 * np.where(table["is_correlated"], correlated_count, pair_count - correlated_count)
    table["fdr"] = adjust_p_values(table["p"].to_numpy(), test_count=1)  # Already multiplied by their numbers of tests.
    table["difference"] = table["r_level"] - table["r_reference"]
    return table[table["fdr"] <= MAX_FDR].copy(), correlated_count


def _classify_changes(edges: pd.DataFrame, gene_shifts: np.ndarray, max_shift: float) -> np.ndarray:
    """Return each edge's `change`, or "" if r differs only in degree, or may differ because a gene's mean does.

    `gene_shifts` is each gene's level minus reference in SDs. `max_shift` limits it towards the more correlated group.
    """
    r_reference, r_level = edges["r_reference"].to_numpy(), edges["r_level"].to_numpy()
    is_gained = np.abs(r_level) > np.abs(r_reference)
    strong_r, weak_r = np.where(is_gained, r_level, r_reference), np.where(is_gained, r_reference, r_level)
    min_shifts = (np.where(is_gained, -1, 1) * gene_shifts[edges[["source", "target"]].to_numpy().T]).min(axis=0)
    rules = [
        (np.abs(strong_r) < MIN_ABSOLUTE_R, ""),
        (weak_r * np.sign(strong_r) <= -MIN_ABSOLUTE_R, "flipped"),
        (weak_r * np.sign(strong_r) > np.abs(strong_r) / 2, ""),
        (min_shifts < -max_shift, ""),
        ((strong_r > 0) & (min_shifts >= MIN_SATURATED_SHIFT), "saturated"),  # Genes on in every cell do not covary.
    ]
    default = np.where(is_gained, "gained", "lost")
    return np.select([condition for condition, _ in rules], [change for _, change in rules], default)


def _test_across_samples(
    edges: pd.DataFrame, matched: MatchedCells, matrix: csr_matrix, replicates: Replicates
) -> np.ndarray:
    """Return a p-value for each of `edges` from its r within each sample, so that one donor cannot make a change."""
    genes, endpoints = np.unique(edges[["source", "target"]].to_numpy(), return_inverse=True)
    sources, targets = endpoints.reshape(-1, 2).T
    matrix, unit_r = matrix[:, genes], np.zeros((len(replicates.is_level), len(edges)))
    for unit, rows in pd.Series(matched.strata).groupby(replicates.unit_of_cell).indices.items():
        if unit >= 0:
            values = _standardise_genes(matrix[rows].toarray(), matched.log_depths[rows], matched.strata[rows])
            unit_r[unit] = np.einsum("ij,ij->j", values[:, sources], values[:, targets])
    difference, p_values = replicates.compare_units(unit_r)
    return np.where(difference * edges["difference"].to_numpy() > 0, p_values, 1)
