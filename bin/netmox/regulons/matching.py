"""Sampling of the cells of two groups, matched in cell type, batch and sequencing depth."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.sparse import csr_matrix

from netmox.core.depth import MAX_EXPONENT, recover_counts
from netmox.core.strata import average_rows_by_code, encode_strata, enumerate_within_codes
from netmox.io.matrix.blocks import CsrBlock
from netmox.io.matrix.row_selection import gather_rows, merge_blocks, sort_row_entries
from netmox.preprocessing.study import Study
from netmox.regulons.size_factors import compare_genes, compute_size_factors
from netmox.regulons.thinning import ScaledCounts, equalise_depth, replace_values, scale_rows

CELLS_PER_GROUP = 2000
CELLS_PER_SAMPLE = 100  # With more, the variance between samples outweighs the noise of their cells.
MAX_CELLS_PER_GROUP = 20_000
MIN_CELLS_PER_STRATUM = 3
MIN_CELLS_PER_GROUP = 20


@dataclass(frozen=True)
class MatchedCells:
    """The cells of a comparison: those of the reference group, then those of the level."""

    matrix: csr_matrix  # Log values, as cells by genes.
    cells: pd.DataFrame  # With any of the columns `sample`, `origin`, `batch` and `cell_type`.
    is_level: np.ndarray
    strata: np.ndarray  # A code per combination of cell type and batch. Both groups have cells in each.
    is_confounded: bool  # The groups share no batch, so the strata are cell types alone.
    notes: list[str]
    log_depths: np.ndarray  # Of each cell's counts, or of its detected genes if there are no `counts`.
    counts: ScaledCounts | None  # The thinned counts, of which `matrix` is the logarithm.
    gene_z: np.ndarray  # From `compare_genes`.

    @property
    def has_equal_depth(self) -> bool:
        """Whether the two groups' counts were thinned to equal depth, or their mean log depths differ by under 0.1."""
        difference = self.log_depths[self.is_level].mean() - self.log_depths[~self.is_level].mean()
        return self.counts is not None or abs(difference) < 0.1

    def remove_depth_trend(self, values: np.ndarray) -> np.ndarray:
        """Subtract from each column of `values` its parabola in log depth, fitted within group, stratum and sample."""
        codes = encode_strata(self.cells.assign(stratum=2 * self.strata + self.is_level), "stratum", "sample")
        powers = (self.log_depths - self.log_depths.mean())[:, None] ** [1, 2]
        return values - powers @ (np.linalg.pinv(centre_within(codes, powers), 1e-6) @ values)


def centre_within(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Subtract from each row of `values` the mean of the rows with the same entry in `codes`."""
    return values - average_rows_by_code(codes, values)[codes]


def match_cells(study: Study, reference: int, level: int, rng: Generator) -> MatchedCells | None:
    """Draw cells of the group indices `reference` and `level` from shared cell types and batches, or return None.

    Their values are normalised by size factors and, if counts are recoverable, thinned to equal depth.
    """
    rows = np.concatenate([study.group_rows[reference], study.group_rows[level]])
    cells, is_level = study.kept_cells.iloc[rows], np.arange(len(rows)) >= len(study.group_rows[reference])

    def is_separated_by(role: str) -> bool:
        """Return whether too few cells have a value of the column `role` that both compared groups share."""
        return not _has_enough_cells(_find_shared_cells(encode_strata(cells, role), is_level), is_level)

    if "cell_type" in study.detected_columns and is_separated_by("cell_type"):
        cells = cells.drop(columns="cell_type")  # As in a time course whose cell types are its stages.
    is_confounded = "batch" in cells and is_separated_by("batch")
    strata = encode_strata(cells, "cell_type", *(() if is_confounded else ("batch",)))
    is_shared, notes = _find_shared_cells(strata, is_level), []
    if not is_shared.all():
        notes.append(f"{(~is_shared).sum():,} cells are excluded, as the other group lacks their cell type or batch")
    if "cell_type" not in cells:
        has_types = "cell_type" in study.kept_cells
        cause = "The groups have no cell type in common" if has_types else "No cell types are known (--cell-type-key)"
        notes.append(f"{cause}, so a difference may be one of composition")
    is_drawn = _draw_cells(encode_strata(cells, "sample"), is_level, is_shared, rng)
    is_drawn[is_drawn] = _find_shared_cells(strata[is_drawn], is_level[is_drawn], min_count=1)
    if not _has_enough_cells(is_drawn, is_level):
        return None

    drawn_rows = {reference: np.flatnonzero(is_drawn[~is_level]), level: np.flatnonzero(is_drawn[is_level])}
    block = merge_blocks([gather_rows(study.matrices[group], rows) for group, rows in drawn_rows.items()])
    sort_row_entries(block, study.shape[1])  # Otherwise SciPy sorts each matrix that is derived from it.
    matrix, cells, is_level = block.to_csr(study.shape[1]), cells[is_drawn], is_level[is_drawn]
    strata, counts = np.unique(strata[is_drawn], return_inverse=True)[1], _recover_scaled_counts(matrix)
    if counts:
        linear = counts.to_linear_matrix()
    else:
        linear = replace_values(matrix, np.expm1(matrix.data.clip(max=MAX_EXPONENT), dtype=float))
    gene_z, gene_weights = compare_genes(linear, is_level, strata)
    units = encode_strata(cells.assign(is_level=is_level), "is_level", "sample", "origin", "cell_type")
    size_factors = compute_size_factors(linear, gene_weights, units, encode_strata(cells, "cell_type"))
    if counts:
        counts = equalise_depth(ScaledCounts(counts.counts, counts.scales / size_factors), is_level, strata, rng)
        matrix, log_depths = counts.to_log_matrix(), -np.log(counts.scales)
    else:
        log_depths = np.log1p(np.diff(matrix.indptr))
        matrix = scale_rows(linear, 1 / size_factors).log1p().astype(np.float32)
    matched = MatchedCells(matrix, cells, is_level, strata, is_confounded, notes, log_depths, counts, gene_z)
    if not counts:
        notes.append("No counts could be recovered to equalise depth, so activity is adjusted for detected genes")
    if not matched.has_equal_depth:
        notes.append("The groups differ in detected genes per cell, so edges are not compared")
    return matched


def _recover_scaled_counts(matrix: csr_matrix) -> ScaledCounts | None:
    """Return the counts whose log is `matrix`, or None. Counts that were not normalised are scaled to the median."""
    if not (recovered := recover_counts(CsrBlock.from_arrays(matrix.indptr, matrix.indices, matrix.data))):
        return None
    counts, scales = replace_values(matrix, recovered.counts), recovered.units
    if not recovered.is_normalised:
        totals = np.maximum(counts @ np.ones(counts.shape[1]), 1)
        scales = np.median(totals) / totals
    return ScaledCounts(counts, np.where(np.isfinite(scales), scales, scales[np.isfinite(scales)].max()))


def _find_shared_cells(strata: np.ndarray, is_level: np.ndarray, min_count: int = MIN_CELLS_PER_STRATUM) -> np.ndarray:
    """Return a mask of the cells whose code in `strata` has `min_count` cells in both the level and the reference."""
    level_counts = np.bincount(strata, is_level)
    return (np.minimum(level_counts, np.bincount(strata) - level_counts) >= min_count)[strata]


def _has_enough_cells(mask: np.ndarray, is_level: np.ndarray) -> bool:
    """Return whether `mask` selects MIN_CELLS_PER_GROUP cells of both the level and the reference."""
    return bool(min((mask & is_level).sum(), (mask & ~is_level).sum()) >= MIN_CELLS_PER_GROUP)


def _draw_cells(samples: np.ndarray, is_level: np.ndarray, is_eligible: np.ndarray, rng: Generator) -> np.ndarray:
    """Return a mask of random `is_eligible` cells, with the same quota for each of a group's `samples`."""
    is_drawn = np.zeros(len(samples), dtype=bool)
    for is_in_group in (~is_level, is_level):
        cells = rng.permutation(np.flatnonzero(is_eligible & is_in_group))
        sample_count = max(len(np.unique(samples[cells])), 1)
        quota = max(CELLS_PER_GROUP // sample_count, min(CELLS_PER_SAMPLE, MAX_CELLS_PER_GROUP // sample_count), 10)
        is_drawn[cells[enumerate_within_codes(samples[cells]) < quota]] = True
    return is_drawn
