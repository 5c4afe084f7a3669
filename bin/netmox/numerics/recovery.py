"""Recovery curves of a set of items in many rankings: the count of its items at or above each rank.

Only the top of each ranking matters, so the rankings are stored sparsely and by item. Testing a set then costs the
number of its items' top ranks, not the size of the set times the number of rankings.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netmox.runtime.jit import kernel

BASELINE_SD_COUNT = 2.0  # A leading edge ends where a curve most exceeds the mean curve plus this many SDs.


class RankLimits(NamedTuple):
    ranking_count: int
    area_cutoff: int  # A curve's area is taken over the zero-based ranks below this one.
    curve_length: int  # At least `area_cutoff`.

    @property
    def dtype(self) -> type[np.unsignedinteger]:
        """The smallest type that holds a ranking's index and a rank."""
        return np.uint16 if max(self) <= np.iinfo(np.uint16).max else np.uint32


class RankIndex(NamedTuple):
    """The entries of the rankings by item. Segment 2i has item i's ranks below the area cutoff, 2i + 1 its others."""

    starts: np.ndarray  # int64, one per segment and one more
    rankings: np.ndarray
    ranks: np.ndarray
    limits: RankLimits


def _allocate_index(segment_sizes: np.ndarray, limits: RankLimits) -> RankIndex:
    starts = np.append(0, np.cumsum(segment_sizes, dtype=np.int64))
    return RankIndex(starts, np.empty(starts[-1], limits.dtype), np.empty(starts[-1], limits.dtype), limits)


def index_ranks(ranks: np.ndarray, limits: RankLimits) -> RankIndex:
    """Index `ranks`, an integer array of items x rankings. A negative rank counts as unranked."""
    ranks = np.ascontiguousarray(ranks).view(f"u{ranks.itemsize}")
    index = _allocate_index(_count_top_ranks(ranks, limits), limits)
    _copy_top_ranks(ranks, index)
    return index


def index_top_items(top_items: np.ndarray, new_indices: np.ndarray, limits: RankLimits) -> RankIndex:
    """Index `top_items`, rankings x ranks. Item i becomes the item `new_indices[i]`, or is dropped if that is -1."""
    segment_sizes = np.zeros(2 * (new_indices.max(initial=-1) + 1), np.int64)
    _scatter_top_items(top_items, new_indices, segment_sizes, _allocate_index(segment_sizes, limits), False)
    index = _allocate_index(segment_sizes, limits)
    _scatter_top_items(top_items, new_indices, index.starts.copy(), index, True)
    return index


def concatenate_indices(parts: Sequence[RankIndex], limits: RankLimits) -> RankIndex:
    """Return one index of the items of all `parts`, in order."""
    sizes = np.concatenate([np.zeros(0, np.int64), *(np.diff(part.starts) for part in parts)])
    index = _allocate_index(sizes, limits)
    if parts:
        np.concatenate([part.rankings for part in parts], out=index.rankings)
        np.concatenate([part.ranks for part in parts], out=index.ranks)
    return index


def find_enriched_rankings(index: RankIndex, items: np.ndarray, min_z: float) -> tuple[np.ndarray, ...]:
    """Return the rankings in which the area under the curve of the distinct `items` has a z-score of at least `min_z`.

    Also return their areas, as fractions of the area of a curve that recovers all items at once, and their z-scores.
    """
    areas = np.zeros(index.limits.ranking_count, np.uint32 if index.ranks.itemsize == 2 else np.uint64)
    rankings, z_scores = _select_large_areas(index, items, min_z, areas)
    return rankings, areas[rankings] / ((index.limits.area_cutoff + 1) * len(items)), z_scores


def find_leading_edges(index: RankIndex, items: np.ndarray, rankings: np.ndarray) -> list[tuple[np.ndarray, int]]:
    """Return the leading edge of the distinct `items` in each of the distinct `rankings`, and its last rank.

    A leading edge lists positions in `items`, by ascending rank.
    """
    ranks = np.full((len(rankings), len(items)), index.limits.curve_length)
    last_ranks = _find_peaks(ranks, _compute_baseline(index, items, rankings, ranks)).tolist()
    edges = []
    for row, last_rank in zip(ranks, last_ranks, strict=True):
        positions = np.flatnonzero(row <= last_rank)
        edges.append((positions[np.argsort(row[positions])], last_rank))
    return edges


@kernel
def _count_top_ranks(ranks: np.ndarray, limits: RankLimits) -> np.ndarray:
    """Return the size of each segment of the `RankIndex` of `ranks`."""
    sizes = np.empty(2 * len(ranks), np.int64)
    area_cutoff, curve_length = np.uint32(limits.area_cutoff), np.uint32(limits.curve_length)
    for item in range(len(ranks)):
        area_count = curve_count = 0
        for ranking in range(ranks.shape[1]):
            area_count += ranks[item, ranking] < area_cutoff
            curve_count += ranks[item, ranking] < curve_length
        sizes[2 * item], sizes[2 * item + 1] = area_count, curve_count - area_count
    return sizes


@kernel
def _copy_top_ranks(ranks: np.ndarray, index: RankIndex) -> None:
    """Fill the entries of `index` from `ranks`. Ranks are unpredictable, so neither loop branches on them."""
    starts, output_rankings, output_ranks, limits = index
    selected = np.empty(ranks.shape[1] + 1, np.uint32)
    for item in range(len(ranks)):
        row, count = ranks[item], np.uint64(0)
        for ranking in range(len(row)):
            selected[count] = ranking
            count += np.uint64(row[ranking] < np.uint32(limits.curve_length))
        low, high = np.uint64(starts[2 * item]), np.uint64(starts[2 * item + 1])
        for ranking in selected[:count]:
            is_low = row[ranking] < np.uint32(limits.area_cutoff)
            entry = low if is_low else high
            output_rankings[entry], output_ranks[entry] = ranking, row[ranking]
            low, high = low + np.uint64(is_low), high + np.uint64(not is_low)


@kernel
def _scatter_top_items(
    top_items: np.ndarray, new_indices: np.ndarray, cursors: np.ndarray, index: RankIndex, writes_entries: bool
) -> None:
    """Advance the `cursors` of the segments over the entries of `top_items`, and store them if `writes_entries`."""
    _, rankings, ranks, limits = index
    for ranking in range(len(top_items)):
        for rank in range(limits.curve_length):
            item = new_indices[top_items[ranking, rank]]
            if item >= 0:
                segment = 2 * item + (rank >= limits.area_cutoff)
                if writes_entries:
                    rankings[cursors[segment]], ranks[cursors[segment]] = ranking, rank
                cursors[segment] += 1


@kernel
def _select_large_areas(
    index: RankIndex, items: np.ndarray, min_z: float, areas: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Add the area of `items` in each ranking to `areas`. Return the rankings with z >= `min_z`, and their z."""
    starts, rankings, ranks, limits = index
    for item in items:
        for entry in range(np.uint64(starts[2 * item]), np.uint64(starts[2 * item + 1])):
            areas[rankings[entry]] += np.uint32(limits.area_cutoff - ranks[entry])
    mean, sum_of_squares = areas.sum() / len(areas), 0.0
    for area in areas:
        sum_of_squares += (area - mean) ** 2
    sd = np.sqrt(sum_of_squares / len(areas))
    selected, z_scores, count = np.empty(len(areas), np.int64), np.empty(len(areas)), 0
    for ranking in range(len(areas)):
        z_score = (areas[ranking] - mean) / sd  # NaN if all areas are equal.
        if z_score >= min_z:
            selected[count], z_scores[count] = ranking, z_score
            count += 1
    return selected[:count], z_scores[:count]


@kernel
def _compute_baseline(index: RankIndex, items: np.ndarray, selected: np.ndarray, output: np.ndarray) -> np.ndarray:
    """Return the mean plus `BASELINE_SD_COUNT` SDs of the curves of `items` in all rankings, at each rank.

    Write the ranks of `items` in the `selected` rankings to the rows of `output`. No curve is built: with the entries
    sorted by rank, one that raises its curve from k to k + 1 adds 1 to the sum of curves and 2k + 1 to that of squares.
    """
    starts, rankings, ranks, limits = index
    output_rows = np.full(limits.ranking_count, -1, np.int32)
    for row in range(len(selected)):
        output_rows[selected[row]] = row
    cursors = np.zeros(limits.curve_length, np.uint32)
    for item in items:
        for entry in range(np.uint64(starts[2 * item]), np.uint64(starts[2 * item + 2])):
            cursors[ranks[entry]] += 1
    entry_count = np.int64(0)
    for rank in range(len(cursors)):
        cursors[rank], entry_count = entry_count, entry_count + np.int64(cursors[rank])
    rankings_by_rank = np.empty(entry_count, rankings.dtype)
    for position in range(len(items)):
        item = items[position]
        for entry in range(np.uint64(starts[2 * item]), np.uint64(starts[2 * item + 2])):
            ranking, entry_rank = rankings[entry], ranks[entry]
            cursor = cursors[entry_rank]
            rankings_by_rank[cursor], cursors[entry_rank] = ranking, cursor + 1
            if output_rows[ranking] >= 0:
                output[output_rows[ranking], position] = entry_rank

    heights, baseline = np.zeros(limits.ranking_count, np.int32), np.empty(limits.curve_length)
    start, sum_of_squares = np.uint64(0), 0
    for rank in range(len(baseline)):
        stop = np.uint64(cursors[rank])
        for entry in range(start, stop):
            height = heights[rankings_by_rank[entry]]
            heights[rankings_by_rank[entry]] = height + 1
            sum_of_squares += 2 * height + 1
        start, mean = stop, stop / len(heights)
        baseline[rank] = mean + BASELINE_SD_COUNT * np.sqrt(max(sum_of_squares / len(heights) - mean * mean, 0.0))
    return baseline


@kernel
def _find_peaks(ranks: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """Return the first rank at which the curve of each row of `ranks` most exceeds `baseline`."""
    peaks, counts = np.zeros(len(ranks), np.int64), np.zeros(len(baseline) + 1, np.int32)
    for row in range(len(ranks)):
        for rank in ranks[row]:
            counts[rank] += 1
        height, max_excess = 0, -np.inf
        for rank in range(len(baseline)):
            height, counts[rank] = height + counts[rank], 0
            if height - baseline[rank] > max_excess:
                peaks[row], max_excess = rank, height - baseline[rank]
    return peaks
