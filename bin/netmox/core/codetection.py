"""The number of cells that detect both genes of an edge, from bitsets."""

from collections.abc import Iterable
from functools import partial
from itertools import batched
from weakref import WeakKeyDictionary

import numpy as np

from netmox.core.expression import Expression
from netmox.runtime.jit import kernel
from netmox.runtime.progress import track_progress
from netmox.runtime.threads import map_in_order, run_in_threads

CELLS_PER_BLOCK = 1024
BLOCKS_PER_BATCH = 16
EDGES_PER_JOB = 1 << 16
MAX_CACHED_BITS = 1 << 30

_cached_bitsets = WeakKeyDictionary[Expression, list[np.ndarray]]()


def count_codetections(expression: Expression, pairs: np.ndarray) -> np.ndarray:
    """Count, for each of `pairs`, the cells in which both the TF and the target are non-zero."""
    sources, targets = expression.get_pair_columns(pairs)
    counts = np.zeros(len(pairs), np.int32)

    def add_counts(bitsets: np.ndarray, first_edge: int) -> None:
        """Add to `counts` the cells in `bitsets` with both genes of an edge, for one job from `first_edge`."""
        edges = slice(first_edge, first_edge + EDGES_PER_JOB)
        _count_common_bits(bitsets, sources[edges], targets[edges], counts[edges])

    for bitsets in _load_bitsets(expression) if len(pairs) else ():
        run_in_threads(partial(add_counts, bitsets), range(0, len(pairs), EDGES_PER_JOB), expression.threads)
    return counts


def _load_bitsets(expression: Expression) -> Iterable[np.ndarray]:
    """Return genes x words bitsets of the cells that detect each gene, by batch. A small matrix's are cached."""
    if expression in _cached_bitsets:
        return _cached_bitsets[expression]
    matrix = expression.group.matrix

    def read_bitsets(first_cell: int) -> np.ndarray:
        block = matrix.read(first_cell, min(first_cell + CELLS_PER_BLOCK, expression.n_cells))
        bitsets = np.zeros((matrix.shape[1], CELLS_PER_BLOCK // 64), np.uint64)
        _set_detection_bits(block.indptr, block.indices, bitsets)
        return bitsets

    batches = list(batched(range(0, expression.n_cells, CELLS_PER_BLOCK), BLOCKS_PER_BATCH))
    parts = (
        np.hstack(list(map_in_order(read_bitsets, batch, expression.threads)))
        for batch in track_progress(batches, len(batches), "Counting co-detections")
    )
    is_small = matrix.shape[0] * matrix.shape[1] <= MAX_CACHED_BITS
    return _cached_bitsets.setdefault(expression, list(parts)) if is_small else parts


@kernel
def _set_detection_bits(indptr: np.ndarray, genes: np.ndarray, bitsets: np.ndarray) -> None:
    """Set bit `cell` of `bitsets[gene]` for each entry of the CSR structure `indptr`, `genes`."""
    for cell in range(len(indptr) - 1):
        word, bit = np.uint64(cell // 64), np.uint64(1) << np.uint64(cell % 64)
        for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            bitsets[genes[entry], word] |= bit


@kernel
def _count_common_bits(bitsets: np.ndarray, sources: np.ndarray, targets: np.ndarray, counts: np.ndarray) -> None:
    """Add to `counts[edge]` the population count of `bitsets[sources[edge]] & bitsets[targets[edge]]`."""
    for edge in range(len(sources)):
        source, target, total = sources[edge], targets[edge], np.uint64(0)
        for word in range(bitsets.shape[1]):
            x = bitsets[source, word] & bitsets[target, word]  # LLVM compiles this idiom to a popcount instruction.
            x -= (x >> np.uint64(1)) & np.uint64(0x5555555555555555)
            x = (x & np.uint64(0x3333333333333333)) + ((x >> np.uint64(2)) & np.uint64(0x3333333333333333))
            x = (x + (x >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
            total += (x * np.uint64(0x0101010101010101)) >> np.uint64(56)
        counts[edge] += np.int32(total)
