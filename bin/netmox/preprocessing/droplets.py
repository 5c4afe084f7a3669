"""Separation of cells from empty droplets in an unfiltered matrix."""

import numpy as np

from netmox.io.matrix.blocks import RowReader
from netmox.io.matrix.row_selection import gather_rows
from netmox.preprocessing.dataset import Dataset
from netmox.runtime.errors import InputError
from netmox.settings.cells import CellQcSettings

BIN_WIDTH = 0.02  # In log10 of the total.
SMOOTHING_BINS = 3
MAX_AMBIENT_TOTAL = 1000  # Of the median empty droplet, for a gap in the totals to separate it from cells.
MAX_TESTED_TOTAL = 2500
MAX_AMBIENT_DISPERSION = 0.025  # Cells of one type have about 0.1 or more.
MIN_CELL_COUNT = 20
SAMPLED_BARCODE_COUNT = 200
ABUNDANT_GENE_COUNT = 50


def choose_min_counts(dataset: Dataset, sample_index: int, metrics: np.ndarray, settings: CellQcSettings) -> int:
    """Return the minimum total of a cell, 0 for none: --min-counts, or an estimate from the sample's QC `metrics`."""
    if settings.no_cell_qc or dataset.kind == "log":
        return 0
    matrix, is_grouped = dataset.matrices[sample_index], dataset.design.group_of_cell[sample_index] >= 0
    is_curated = dataset.is_annotated[sample_index].mean() > 0.5 or dataset.samples[sample_index].cells
    if settings.min_counts or is_curated or not is_grouped.all() or not matrix.can_be_unfiltered:
        return settings.min_counts if settings.min_counts > 1 else 0
    try:
        return estimate_min_counts(matrix, metrics[1], metrics[0] >= settings.min_genes)
    except InputError as error:
        raise InputError(f"{matrix.label}: {error}") from None


def describe_empty_droplets(empty_count: int, barcode_count: int, min_counts: int) -> str:
    return (
        f"the matrix is unfiltered, so {empty_count:,} of {barcode_count:,} barcodes with a total under {min_counts:,} "
        "are removed as empty droplets. --min-counts sets that threshold"
    )


def estimate_min_counts(matrix: RowReader, totals: np.ndarray, has_min_genes: np.ndarray) -> int:
    """Return the minimum of `totals` for a cell, or 0 if `matrix` is filtered. Raise InputError if it is ambiguous."""
    advice = "Pass the filtered matrix, or set the minimum total of a cell with --min-counts"
    min_counts = _find_valley(totals[totals > 0])
    is_low = totals < min_counts
    if min_counts and has_min_genes.mean() >= 0.5 and not _has_ambient_barcodes(matrix, totals, has_min_genes):
        raise InputError(
            f"The matrix looks unfiltered: {is_low.sum():,} of {len(totals):,} barcodes have a median total of "
            f"{np.median(totals[is_low]):,.0f}, and the others {np.median(totals[~is_low]):,.0f}. The former may be "
            f"empty droplets or small cells. {advice}: {min_counts} removes them, and 1 keeps them."
        )
    if _has_ambient_barcodes(matrix, totals, has_min_genes & ~is_low):
        raise InputError(
            "The matrix looks unfiltered: many barcodes that pass --min-genes have the same expression profile, as "
            f"empty droplets do, and no gap in the totals separates them from the cells. {advice} (1 keeps all)."
        )
    return min_counts


def _find_valley(totals: np.ndarray) -> int:
    """Return the total at the density minimum of the barcode `totals` between empty droplets and cells, or 0."""
    if len(totals) < 3 * MIN_CELL_COUNT or np.quantile(totals, 0.25) >= MAX_AMBIENT_TOTAL:
        return 0
    from scipy.ndimage import gaussian_filter1d

    bins = (np.log10(np.maximum(totals, 1)) / BIN_WIDTH).astype(np.int64)
    density = gaussian_filter1d(np.bincount(bins).astype(np.float64), SMOOTHING_BINS, mode="constant", truncate=20)
    minima = np.flatnonzero((density[1:-1] < density[:-2]) & (density[1:-1] <= density[2:])) + 1
    for valley in minima[::-1]:
        # Within a factor of 30, which excludes the barcodes with a few counts from sequencing errors.
        start = max(valley - int(1.5 / BIN_WIDTH), 0)
        below, above = totals[(bins >= start) & (bins <= valley)], totals[bins > valley]
        if len(above) < MIN_CELL_COUNT or len(below) < 2 * len(above):
            continue
        # Poisson noise in a histogram of few cells makes shallow minima, so only the deepest between two modes counts.
        low_mode, high_mode = start + density[start:valley].argmax(), valley + density[valley:].argmax()
        is_deep = density[valley] <= min(density[low_mode : high_mode + 1].min(), 0.5 * density[high_mode])
        if is_deep and np.median(below) < min(MAX_AMBIENT_TOTAL, np.median(above) / 3):
            return int(np.ceil(10 ** ((valley + 1) * BIN_WIDTH)))
    return 0


def _has_ambient_barcodes(matrix: RowReader, totals: np.ndarray, is_candidate: np.ndarray) -> bool:
    """Return whether the `is_candidate` barcodes with low `totals` share one profile, as empty droplets do."""
    candidates = np.flatnonzero(is_candidate)
    ranked = candidates[np.argsort(totals[candidates], kind="stable")]
    if len(ranked) < 8 * MIN_CELL_COUNT or totals[ranked[len(ranked) // 4]] > MAX_TESTED_TOTAL:
        return False
    quartiles = (np.sort(quartile)[:SAMPLED_BARCODE_COUNT] for quartile in np.array_split(ranked, 4)[:2])
    if all(_estimate_dispersion(matrix, rows) > MAX_AMBIENT_DISPERSION for rows in quartiles):
        return False
    return _estimate_dispersion(matrix, np.sort(ranked[-2 * MIN_CELL_COUNT :])) > 2 * MAX_AMBIENT_DISPERSION


def _estimate_dispersion(matrix: RowReader, rows: np.ndarray) -> float:
    """Return the median negative binomial dispersion of the abundant genes in `rows`. Multinomial sampling gives 0."""
    import scipy.sparse

    counts = scipy.sparse.csr_array(gather_rows(matrix, rows).to_csr(matrix.shape[1]), dtype=np.float64)
    gene_totals, totals = counts.sum(axis=0), counts.sum(axis=1)
    genes = np.argsort(-gene_totals, kind="stable")[: min(ABUNDANT_GENE_COUNT, np.count_nonzero(gene_totals))]
    expected = np.outer(totals, gene_totals[genes] / totals.sum())
    excess = ((counts[:, genes].toarray() - expected) ** 2 - expected).sum(axis=0)
    return float(np.median(excess / (expected**2).sum(axis=0)))
