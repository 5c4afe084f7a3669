"""Sums over cells of the products of every gene with some TFs, or with weighted sums of genes, on the CPU.

The TF operand is dense and centred, in tiles that fit the cache. The gene operand stays sparse, so each non-zero value
costs one vector operation per tile, and zeros cost nothing. A rarely detected TF stays sparse too.
"""

from functools import partial
from itertools import batched, pairwise, product
from operator import methodcaller
from typing import NamedTuple

import numpy as np
import scipy.sparse

from netmox.core.gene_statistics import GeneStatistics
from netmox.core.weighted_sums import WeightedSums
from netmox.io.matrix.blocks import CsrBlock, RowReader
from netmox.numerics.simd import LANES, broadcast, convert_to_float64, load, multiply_add, store
from netmox.runtime.jit import allocate_aligned_zeros, kernel
from netmox.runtime.progress import track_progress
from netmox.runtime.threads import map_in_order, run_in_threads

CELLS_PER_BLOCK = 1024
VECTORS_PER_TILE = 4
TILE_WIDTH = VECTORS_PER_TILE * LANES
JOBS_PER_THREAD = 4
MAX_SPARSE_DETECTION = 0.05  # Above this fraction of cells, a TF's vector lane is faster than its scalar products.


class _Operands(NamedTuple):
    rows: CsrBlock  # By cell, with genes as indices and shifted values.
    dense: np.ndarray  # Cells x weighted sums, centred.
    starts: np.ndarray  # Per gene, its first row of `entries`.
    entries: np.ndarray  # By gene: a cell and the bits of its float32 value. One array halves the cache misses.


def compute_cpu_products(
    matrix: RowReader, columns: np.ndarray, weights: scipy.sparse.sparray, statistics: GeneStatistics, threads: int
) -> np.ndarray:
    """Sum (x - mean) (gene - mean) over cells for each x in `weights` @ genes, as float32 rows of `weights` x genes.

    The genes are the `columns` of `matrix`, and `statistics` describes them.
    """
    n_cells, weights = matrix.shape[0], scipy.sparse.csr_array(weights)
    gene_of_column = np.full(matrix.shape[1], len(columns), np.uint32)  # An extra gene collects the other columns.
    gene_of_column[columns] = np.arange(len(columns))
    # Centring one operand suffices, but float32 loses digits of a gene far from zero. One with no zeros can be shifted.
    shifts = np.append(np.where(statistics.detection_counts < n_cells, 0, statistics.mean), 0).astype(np.float32)
    is_sparse = np.diff(weights.indptr) == 1
    is_sparse &= (weights != 0) @ statistics.detection_counts < MAX_SPARSE_DETECTION * n_cells
    dense_weights, sparse_weights = weights[~is_sparse], weights[is_sparse]
    sums, offsets = WeightedSums(dense_weights, columns, matrix.shape[1]), -(dense_weights @ statistics.mean)
    tile_totals = np.zeros((-(-len(offsets) // TILE_WIDTH), len(columns), TILE_WIDTH))
    sparse_tfs, sparse_totals = sparse_weights.indices.astype(np.int64), np.zeros((sparse_weights.nnz, len(columns)))

    def read_operands(first_cell: int) -> _Operands:
        """Read the block of cells from `first_cell`, with its centred weighted sums and its entries sorted by gene."""
        block = matrix.read(first_cell, min(first_cell + CELLS_PER_BLOCK, n_cells))
        dense, entries = sums.compute_sums(block, offsets, np.float32), np.empty((len(block.values), 2), np.uint32)
        starts = _sort_by_gene(block, gene_of_column, shifts, entries, entries.view(np.float32))
        return _Operands(block, dense, starts, entries)

    def accumulate_tile(tile: int, genes: slice, blocks: list[_Operands]) -> None:
        """Add to `tile_totals` the products in `blocks` of `genes` with the TILE_WIDTH weighted sums of `tile`."""
        buffer, totals = allocate_aligned_zeros(CELLS_PER_BLOCK, TILE_WIDTH), tile_totals[tile, genes]
        for _, dense, starts, entries in blocks:
            part = dense[:, tile * TILE_WIDTH : (tile + 1) * TILE_WIDTH]
            buffer[: len(part), : part.shape[1]] = part
            _add_tile_products(starts[genes.start :], entries, entries.view(np.float32), buffer, totals)

    def accumulate_sparse_tfs(tfs: slice, blocks: list[_Operands]) -> None:
        """Add to `sparse_totals` the products in `blocks` of every gene with the rarely detected TFs in `tfs`."""
        for rows, _, starts, entries in blocks:
            _add_sparse_products(rows, starts, entries, entries.view(np.float32), sparse_tfs[tfs], sparse_totals[tfs])

    # No sum depends on how the work is divided between jobs.
    gene_spans = _split_range(len(columns), -(-JOBS_PER_THREAD * threads // max(len(tile_totals), 1)))
    jobs = [partial(accumulate_tile, *job) for job in product(range(len(tile_totals)), gene_spans)]
    jobs += [partial(accumulate_sparse_tfs, span) for span in _split_range(len(sparse_tfs), JOBS_PER_THREAD * threads)]
    batches = list(batched(range(0, n_cells, CELLS_PER_BLOCK), threads))
    for batch in track_progress(batches, len(batches), "Correlations"):
        blocks = list(map_in_order(read_operands, batch, threads))
        run_in_threads(methodcaller("__call__", blocks), jobs, threads)
        del blocks  # Frees them before the next batch is read.

    products, dense_rows = np.empty(weights.shape, np.float32), np.flatnonzero(~is_sparse)
    for rows, totals in zip(batched(dense_rows, TILE_WIDTH), tile_totals, strict=True):
        products[list(rows)] = totals.T[: len(rows)]
    gene_sums = n_cells * (statistics.mean - shifts[:-1])
    for row, tf, weight, totals in zip(
        np.flatnonzero(is_sparse), sparse_tfs, sparse_weights.data, sparse_totals, strict=True
    ):
        products[row] = weight * (totals - statistics.mean[tf] * gene_sums)
    return products


def create_gene_selector(genes: np.ndarray, gene_count: int) -> scipy.sparse.csr_array:
    """Return the `weights` of `compute_cpu_products` that select each of `genes`, out of `gene_count`."""
    return scipy.sparse.eye_array(gene_count, format="csr")[genes]


def _split_range(size: int, part_count: int) -> list[slice]:
    """Return at most `part_count` nonempty slices of about equal length that cover range(`size`)."""
    return [slice(*span) for span in pairwise(np.unique(np.linspace(0, size, part_count + 1).astype(np.int64)))]


@kernel
def _sort_by_gene(
    block: CsrBlock, gene_of_column: np.ndarray, shifts: np.ndarray, cells: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Map `block` to genes and subtract `shifts`, in place. Copy it by gene to `cells[:, 0]` and `values[:, 1]`.

    Return each gene's first row of those.
    """
    (indptr, genes, block_values), starts = block, np.zeros(len(shifts) + 1, np.int64)
    cursors = np.zeros(len(shifts), np.uint32)
    for entry in range(len(genes)):
        gene = genes[entry] = gene_of_column[genes[entry]]
        block_values[entry] -= shifts[gene]
        cursors[gene] += 1
    for gene in range(len(shifts)):
        starts[gene + 1] = starts[gene] + cursors[gene]
        cursors[gene] = starts[gene]
    for cell in range(len(indptr) - 1):
        for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            cursor = cursors[genes[entry]]
            cursors[genes[entry]] = cursor + 1
            cells[cursor, 0], values[cursor, 1] = cell, block_values[entry]
    return starts


@kernel
def _add_tile_products(
    starts: np.ndarray, cells: np.ndarray, values: np.ndarray, tile: np.ndarray, totals: np.ndarray
) -> None:
    """Add to `totals`, genes x TILE_WIDTH, the products of each gene's entries with `tile`, cells x TILE_WIDTH."""
    for gene in range(len(totals)):
        if starts[gene] == starts[gene + 1]:
            continue
        first = second = third = fourth = broadcast(np.float32(0))
        for entry in range(np.uint64(starts[gene]), np.uint64(starts[gene + 1])):
            row, value = VECTORS_PER_TILE * np.int64(cells[entry, 0]), broadcast(values[entry, 1])
            first = multiply_add(value, load(tile, row), first)
            second = multiply_add(value, load(tile, row + 1), second)
            third = multiply_add(value, load(tile, row + 2), third)
            fourth = multiply_add(value, load(tile, row + 3), fourth)
        output = VECTORS_PER_TILE * gene
        store(totals, output, load(totals, output) + convert_to_float64(first))
        store(totals, output + 1, load(totals, output + 1) + convert_to_float64(second))
        store(totals, output + 2, load(totals, output + 2) + convert_to_float64(third))
        store(totals, output + 3, load(totals, output + 3) + convert_to_float64(fourth))


@kernel
def _add_sparse_products(
    block: CsrBlock, starts: np.ndarray, cells: np.ndarray, values: np.ndarray, tfs: np.ndarray, totals: np.ndarray
) -> None:
    """Add to `totals`, `tfs` x genes, the uncentred products of each TF's entries with their rows of `block`."""
    (indptr, genes, row_values), sums = block, np.zeros(len(starts) - 1, np.float32)
    for index, tf in enumerate(tfs):
        if starts[tf] == starts[tf + 1]:
            continue
        for tf_entry in range(starts[tf], starts[tf + 1]):
            cell, value = np.int64(cells[tf_entry, 0]), values[tf_entry, 1]
            for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
                sums[genes[entry]] += value * row_values[entry]
        for gene in range(totals.shape[1]):
            totals[index, gene] += sums[gene]
            sums[gene] = 0
