"""AUCell's kernels, which rank each cell's top genes without a full sort and sum the regulons' recovery curves.

Genes are identified by their position in the tie order. A sort key has that position in its low 32 bits. Addresses are
computed in one loop and stored to in the next: on processors whose loads wait for the addresses of earlier stores, as
in most virtual machines, that is twice as fast.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from netmox.numerics.simd import LANES, broadcast, convert_to_float32, convert_to_float64, load_uint16, store
from netmox.runtime.jit import kernel

MAX_RANK_CUTOFF = 2**16 - 1  # Areas are uint16, so that those of LANES cells fit in the CPU cache.
BUCKET_COUNT, BISECTION_COUNT, MAX_MEAN_INSERTION_MOVES = 256, 6, 24
MAX_FLOAT32_TERMS = 64  # Bounds the rounding error of a large regulon.
INFINITY_BITS, MAGNITUDE_BITS = 0x7F800000, 0x7FFFFFFF
ONE, HALF_WIDTH, WORD_SHIFT, BIT_MASK, LOW_BITS = map(np.uint64, (1, 32, 6, 63, 2**32 - 1))


class Memberships(NamedTuple):
    """The regulons' members as CSR arrays. A member is the row of its gene among the genes that are in any regulon."""

    position_of_gene: np.ndarray  # uint32
    row_of_position: np.ndarray  # uint32. The genes that are in no regulon share one row.
    row_count: int
    starts: np.ndarray  # int64
    rows: np.ndarray  # uint32
    weights: np.ndarray  # float32
    scales: np.ndarray  # float64: the inverse of each regulon's maximum area.


@kernel
def sum_recovery_curves(
    indptr: np.ndarray, indices: np.ndarray, value_bits: np.ndarray, memberships: Memberships, rank_cutoff: int
) -> np.ndarray:
    """Return cells x regulons: the scaled sum over members of weight * max(0, `rank_cutoff` - rank).

    The cells are CSR rows with distinct indices. `value_bits` is an int32 view of their float32 values.
    """
    position_of_gene, row_of_position = memberships.position_of_gene, memberships.row_of_position
    scores = np.empty((len(indptr) - 1, len(memberships.scales)), np.float32)
    areas = np.empty((memberships.row_count, LANES), np.uint16)  # A lane per cell, so that one pass sums LANES cells.
    size = len(position_of_gene)
    for cell in range(len(scores)):
        size = max(size, indptr[cell + 1] - indptr[cell])
    keys, ranked_keys = np.empty(size, np.uint64), np.empty(size, np.uint64)
    levels, buffer = np.empty(size, np.uint32), np.empty(size, np.uint32)
    mask = np.empty(len(position_of_gene) // 64 + 1, np.uint64)  # A bit per position.
    for first_cell in range(0, len(scores), LANES):
        areas.fill(0)
        for cell in range(first_cell, min(first_cell + LANES, len(scores))):
            genes, bits = indices[indptr[cell] : indptr[cell + 1]], value_bits[indptr[cell] : indptr[cell + 1]]
            level = _find_cutoff_level(bits, rank_cutoff, levels)
            count = _gather_keys(genes, levels, position_of_gene, level + 1, INFINITY_BITS - level, keys)
            count = _sort_by_position(keys[:count], mask, buffer)
            _sort_by_value(keys[:count], rank_cutoff, buffer, ranked_keys)
            if count < rank_cutoff:  # With counts, most top genes tie at that level, and need only their tie order.
                _fill_mask(keys[: _gather_keys(genes, levels, position_of_gene, level, 1, keys)], mask)
                count += _list_positions(mask, ranked_keys[count:rank_cutoff])
            if count < rank_cutoff:
                _fill_mask(ranked_keys[:count], mask)
                _rank_remaining_genes(genes, bits, position_of_gene, mask, keys, ranked_keys[count:rank_cutoff])
            for rank in range(rank_cutoff):
                buffer[rank] = row_of_position[ranked_keys[rank] & LOW_BITS]
            for rank in range(rank_cutoff):
                areas[buffer[rank], np.uint64(cell - first_cell)] = rank_cutoff - rank
        _sum_members(areas, memberships, scores[first_cell : first_cell + LANES])
    return scores


@kernel
def _find_cutoff_level(bits: np.ndarray, min_count: int, levels: np.ndarray) -> int:
    """Return a threshold among the positive `bits` that at least `min_count` reach, or else their minimum.

    `levels` receives the bits of each positive float32, which increase with its value, and 0 for any other.
    """
    low, high = np.uint32(INFINITY_BITS), np.uint32(0)
    for entry in range(len(bits)):
        is_positive = (bits[entry] > 0) & (bits[entry] <= INFINITY_BITS)
        levels[entry] = level = np.uint32(bits[entry] if is_positive else 0)
        low, high = min(low, np.uint32(level if is_positive else INFINITY_BITS)), max(high, level)
    for _ in range(BISECTION_COUNT if len(bits) > min_count and low < high else 0):
        middle, count = np.uint32((low + high + ONE) >> ONE), np.int32(0)
        for entry in range(len(bits)):
            count = np.int32(count + (levels[entry] >= middle))
        low, high = (middle, high) if count >= min_count else (low, middle)
    lowest = np.uint32(INFINITY_BITS)
    for entry in range(len(bits)):
        lowest = min(lowest, np.uint32(levels[entry] if levels[entry] >= low else INFINITY_BITS))
    return int(np.int64(lowest))


@kernel
def _gather_keys(
    genes: np.ndarray, levels: np.ndarray, position_of_gene: np.ndarray, low: int, width: int, keys: np.ndarray
) -> int:
    """Fill `keys` with the sort keys of the `genes` with `low` <= level < `low + width`, and return their count."""
    count = np.uint64(0)
    for start in range(0, len(genes), 64):
        word_levels, word = levels[start : min(start + 64, len(genes))], np.uint64(0)
        for offset in range(len(word_levels)):  # A level under `low` wraps around.
            word |= np.uint64(np.uint32(word_levels[offset] - low) < np.uint32(width)) << np.uint64(offset)
        while word:
            index, word = np.uint64(start) + trailing_zeros(word), word & (word - ONE)
            keys[count] = ((LOW_BITS - levels[index]) << HALF_WIDTH) | position_of_gene[genes[index]]
            count += ONE
    return int(np.int64(count))


@kernel
def _fill_mask(keys: np.ndarray, mask: np.ndarray) -> None:
    """Set the bits of `mask` at the positions of `keys`, and clear all others."""
    mask.fill(0)
    for index in range(len(keys)):
        mask[(keys[index] & LOW_BITS) >> WORD_SHIFT] |= ONE << (keys[index] & BIT_MASK)


@kernel
def _list_positions(mask: np.ndarray, positions: np.ndarray) -> int:
    """Fill `positions` with the first positions that are set in `mask`, and count them."""
    count, capacity = np.uint64(0), np.uint64(len(positions))
    for word_index in range(len(mask)):
        word = mask[word_index]
        while word:
            if count == capacity:
                return len(positions)
            positions[count] = (np.uint64(word_index) << WORD_SHIFT) + trailing_zeros(word)
            count, word = count + ONE, word & (word - ONE)
    return int(np.int64(count))


@kernel
def _sort_by_position(keys: np.ndarray, mask: np.ndarray, high_bits: np.ndarray) -> int:
    """Sort `keys` by position, with the buffers `mask` and `high_bits`. Return the number of distinct positions."""
    _fill_mask(keys, mask)
    for index in range(len(keys)):
        high_bits[keys[index] & LOW_BITS] = keys[index] >> HALF_WIDTH
    count = _list_positions(mask, keys)
    for index in range(count):
        keys[index] |= np.uint64(high_bits[keys[index]]) << HALF_WIDTH
    return count


@kernel
def _sort_by_value(keys: np.ndarray, rank_cutoff: int, destinations: np.ndarray, ranked_keys: np.ndarray) -> None:
    """Fill `ranked_keys` with `keys`, sorted up to `rank_cutoff`. A stable bucket sort leaves their ties in order."""
    lowest, highest = np.uint32(LOW_BITS), np.uint32(0)
    for index in range(len(keys)):
        high_bits = np.uint32(keys[index] >> HALF_WIDTH)
        lowest, highest = min(lowest, high_bits), max(highest, high_bits)
    shift, offset = HALF_WIDTH, np.uint64(lowest) << HALF_WIDTH
    while ((np.uint64(highest) << HALF_WIDTH) - offset) >> shift >= BUCKET_COUNT:
        shift += ONE
    starts = np.zeros(BUCKET_COUNT, np.uint32)
    for index in range(len(keys)):
        key_bucket = (keys[index] - offset) >> shift
        destinations[index] = size = starts[key_bucket]
        starts[key_bucket] = size + 1
    total = sorted_count = 0
    for bucket in range(BUCKET_COUNT):
        starts[bucket], total = total, total + starts[bucket]
        sorted_count = total if sorted_count < rank_cutoff else sorted_count
    for index in range(len(keys)):
        destinations[index] += starts[(keys[index] - offset) >> shift]
    for index in range(len(keys)):
        ranked_keys[destinations[index]] = keys[index]
    _sort_nearly_sorted(ranked_keys[:sorted_count])


@kernel
def _sort_nearly_sorted(keys: np.ndarray) -> None:
    """Sort `keys` by insertion, or by quicksort once insertion exceeds a linear number of moves."""
    remaining_moves = MAX_MEAN_INSERTION_MOVES * len(keys)
    for index in range(ONE, np.uint64(len(keys))):
        key, destination = keys[index], np.uint64(index)
        if keys[destination - ONE] <= key:
            continue
        while destination and keys[destination - ONE] > key:
            keys[destination] = keys[destination - ONE]
            destination, remaining_moves = destination - ONE, remaining_moves - 1
        keys[destination] = key
        if remaining_moves < 0:
            keys.sort()
            return


@kernel
def _rank_remaining_genes(
    genes: np.ndarray,
    bits: np.ndarray,
    position_of_gene: np.ndarray,
    mask: np.ndarray,
    keys: np.ndarray,
    ranked_keys: np.ndarray,
) -> None:
    """Fill `ranked_keys` with the genes that are not in `mask`: zeros, then negative values, then NaN."""
    key_count = 0
    for entry in range(len(bits)):
        magnitude = bits[entry] & MAGNITUDE_BITS
        if magnitude > INFINITY_BITS or (bits[entry] < 0 and magnitude):
            position = np.uint64(position_of_gene[genes[entry]])
            mask[position >> WORD_SHIFT] |= ONE << (position & BIT_MASK)
            keys[key_count] = (np.uint64(min(magnitude, INFINITY_BITS + 1)) << HALF_WIDTH) | position
            key_count += 1
    for word_index in range(len(mask)):
        mask[word_index] = ~mask[word_index]
    mask[-1] &= (ONE << (np.uint64(len(position_of_gene)) & BIT_MASK)) - ONE
    count = _list_positions(mask, ranked_keys)
    if count == len(ranked_keys):
        return
    _sort_nearly_sorted(keys[:key_count])
    for index in range(len(ranked_keys) - count):
        ranked_keys[count + index] = keys[index]


@kernel
def _sum_members(areas: np.ndarray, memberships: Memberships, scores: np.ndarray) -> None:
    """Fill `scores`, which has a row per used lane of `areas`, with each regulon's scaled sum of weighted areas."""
    _, _, _, starts, rows, weights, scales = memberships
    lanes = np.empty((1, LANES))
    for regulon in range(len(scales)):
        total, stop = broadcast(0.0), starts[regulon + 1]
        for start in range(starts[regulon], stop, MAX_FLOAT32_TERMS):
            subtotal = broadcast(np.float32(0))
            for member in range(np.uint64(start), np.uint64(min(start + MAX_FLOAT32_TERMS, stop))):
                member_areas = convert_to_float32(load_uint16(areas, rows[member] * LANES))
                subtotal = subtotal + broadcast(weights[member]) * member_areas
            total = total + convert_to_float64(subtotal)
        store(lanes, 0, total * broadcast(scales[regulon]))
        for lane in range(len(scores)):
            scores[lane, regulon] = lanes[0, lane]
