"""Rank transforms, and a sparse matrix format with sorted columns."""

from typing import NamedTuple

import numpy as np

from netmox.runtime.jit import kernel


class RankedColumns(NamedTuple):
    """CSC arrays with each column sorted by descending value. Entries equal to the column's minimum are omitted."""

    starts: np.ndarray  # int64
    rows: np.ndarray  # uint32
    values: np.ndarray  # float32
    is_tied: np.ndarray  # uint8: 1 if the column's next entry has the same value
    minimum: np.ndarray  # float32, per column


def compute_ranks(values: np.ndarray, population: np.ndarray) -> np.ndarray:
    """Rank each of `values` within `population`, from 1 for the largest. Ties get their average rank."""
    order = _sort_indices(values)
    keys = values[order]
    return _merge_ranks(keys, order, keys if population is values else np.sort(population, axis=None))


def compute_rank_surprisal(values: np.ndarray, population: np.ndarray) -> np.ndarray:
    """Return -log(fraction of `population` above each of `values`) - 1, whose mean is about 0 for any distribution."""
    return (np.log(population.size / (compute_ranks(values, population) - 0.5)) - 1).astype(np.float32)


def find_top_entries(codes: np.ndarray, scores: np.ndarray, limits: np.ndarray | int) -> np.ndarray:
    """Return a mask of the `limits[code]` highest `scores` of each of `codes`, from 0. Earlier entries win ties."""
    counts = np.bincount(codes, minlength=np.size(limits))
    starts = np.append(0, np.cumsum(np.minimum(counts, limits)))
    is_top = np.zeros(len(scores), bool)
    is_top[_fill_heaps(codes.astype(np.int32, copy=False), scores.astype(np.float64, copy=False), starts)] = True
    return is_top


def _sort_indices(values: np.ndarray) -> np.ndarray:
    """Return `np.argsort(values)`, with ties in any order."""
    if values.dtype != np.float32:
        return np.argsort(values)
    # Sorting integers that hold a value above its index avoids the random reads of an indirect sort.
    bits = values.view(np.int32)
    keys = (bits ^ ((bits >> 31) & 0x7FFFFFFF)).astype(np.int64)
    keys <<= 32
    keys |= np.arange(len(values))
    keys.sort()
    keys &= 0xFFFFFFFF
    return keys


@kernel
def _merge_ranks(keys: np.ndarray, order: np.ndarray, population: np.ndarray) -> np.ndarray:
    """Return the rank of each of the ascending `keys` in the ascending `population`, at its index in `order`."""
    ranks, size, below, not_above = np.empty(len(keys)), np.uint64(len(population)), np.uint64(0), np.uint64(0)
    for index, key in enumerate(keys):
        while below < size and population[below] < key:
            below += np.uint64(1)
        not_above = max(not_above, below)
        while not_above < size and population[not_above] <= key:
            not_above += np.uint64(1)
        ranks[order[index]] = len(population) + (1 - np.int64(below + not_above)) / 2
    return ranks


@kernel
def _fill_heaps(codes: np.ndarray, scores: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return the indices of the highest `scores` of each of `codes`, from `starts[code]` to the next start."""
    # The root of a code's heap is its worst entry. An unused node is worse than any entry.
    indices, heap_scores = np.full(starts[-1], len(scores)), np.full(starts[-1], -np.inf)
    for index in range(len(scores)):
        root, stop, score = starts[codes[index]], starts[codes[index] + 1], scores[index]
        if root == stop or (score <= heap_scores[root] and indices[root] < index):
            continue
        node, child = root, root + 1
        while child < stop:
            if child + 1 < stop:
                left, right = heap_scores[child], heap_scores[child + 1]
                child += (right < left) | ((right == left) & (indices[child + 1] > indices[child]))
            if score <= heap_scores[child] and indices[child] < index:
                break
            indices[node], heap_scores[node] = indices[child], heap_scores[child]
            node, child = child, 2 * child - root + 1
        indices[node], heap_scores[node] = index, score
    return indices
