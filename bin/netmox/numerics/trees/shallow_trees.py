"""Shallow regression trees with exact splits for gradient boosting, with an independent target in each SIMD lane.

The targets share each tree's samples and each node's candidate features, so one pass over a feature's sorted non-zero
values evaluates every threshold for all targets. The caller supplies the random draws and decides when to stop.
"""

import numpy as np

from netmox.numerics.simd import LANES, broadcast, convert_to_float64, is_any_lane_set, load, store, where
from netmox.runtime.jit import kernel

OUT_OF_BAG_OFFSET = 128  # Added to the leaf index of an out-of-bag sample.
MIN_GAIN = 1e-14  # For a target with variance 1. A smaller gain is rounding error.


@kernel
def fit_trees(
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    is_tied: np.ndarray,
    minimum: np.ndarray,
    bags: np.ndarray,
    orders: np.ndarray,
    excluded: np.ndarray,
    max_features: np.ndarray,
    learning_rate: float,
    residuals: np.ndarray,
    split_features: np.ndarray,
    gains: np.ndarray,
    improvements: np.ndarray,
) -> None:
    """Fit trees in sequence, subtracting `learning_rate` times each prediction from `residuals` (samples x lanes).

    The first five arrays are the features' `RankedColumns`. `bags` (trees x samples) marks the in-bag samples. A node
    tries the first `max_features` of its row of `orders` (trees x nodes x features), skipping the lane's `excluded`
    feature. Nodes are in breadth-first order, and their count sets the depth.

    The outputs must be zero-filled. `split_features` and `gains` (trees x nodes x lanes) receive each split's feature
    and reduction in squared error, and `improvements` (trees x lanes) each tree's out-of-bag reduction.
    """
    n_leaves = orders.shape[1] + 1
    leaves = np.empty((len(residuals), LANES), np.uint8)
    sums, sizes = np.empty((n_leaves, LANES), np.float64), np.empty((n_leaves, LANES), np.float64)
    means, is_final = np.empty((n_leaves, LANES), np.float32), np.empty((n_leaves, LANES), np.bool_)
    node_sizes, splits = np.empty((1, LANES), np.float32), np.empty((3, LANES), np.float32)
    ends, moved_counts = np.empty((1, LANES), np.float32), np.empty((1, LANES), np.float32)
    moved_sums = np.empty((1, LANES), np.float64)
    for tree in range(len(bags)):
        total, size = broadcast(np.float64(0)), 0
        for sample in range(len(residuals)):
            in_bag = bags[tree, sample]
            store(leaves, sample, broadcast(np.uint8(0 if in_bag else OUT_OF_BAG_OFFSET)))
            total = total + convert_to_float64(load(residuals, sample)) * broadcast(np.float64(in_bag))
            size += in_bag
        store(sums, 0, total)
        for lane in range(LANES):
            sizes[0, lane], means[0, lane], is_final[0, lane] = size, sums[0, lane] / size, max_features[lane] == 0

        # A split keeps the samples below its threshold, including the zeros, in `leaf`. The others move to `right`.
        width = 1
        for node in range(n_leaves - 1):
            if node + 1 == 2 * width:
                width *= 2
            leaf = node + 1 - width
            right, order = leaf + width, orders[tree, node]
            for lane in range(LANES):
                node_sizes[0, lane] = 0 if is_final[leaf, lane] or sizes[leaf, lane] < 2 else sizes[leaf, lane]
            _find_best_splits(
                starts, rows, is_tied, order, excluded, max_features, residuals, leaves, leaf, means, node_sizes, splits
            )
            for lane in range(LANES):
                is_final[leaf, lane] = is_final[right, lane] = not splits[0, lane] * node_sizes[0, lane] > MIN_GAIN
                sizes[right, lane] = means[right, lane] = moved_counts[0, lane] = moved_sums[0, lane] = 0
            for lane in range(LANES):
                if is_final[leaf, lane]:
                    continue
                feature = int(splits[1, lane])
                start, stop = starts[feature], starts[feature + 1]
                if not moved_counts[0, lane]:  # All lanes that chose this feature are processed in one pass.
                    for other in range(LANES):
                        shares_feature = splits[1, other] == feature and not is_final[leaf, other]
                        ends[0, other] = splits[2, other] * shares_feature
                    _move_samples(rows, start, ends, residuals, leaves, leaf, right, moved_counts, moved_sums)
                cut = start + int(splits[2, lane])
                _move_out_of_bag_samples(rows, values, cut, stop, minimum[feature], leaves, lane, leaf, right)
                count, high_sum = int(moved_counts[0, lane]), moved_sums[0, lane]
                size, low_sum = sizes[leaf, lane], sums[leaf, lane] - high_sum
                sums[right, lane], sizes[right, lane], means[right, lane] = high_sum, count, high_sum / count
                sums[leaf, lane], sizes[leaf, lane], means[leaf, lane] = low_sum, size - count, low_sum / (size - count)
                difference = high_sum / count - low_sum / (size - count)
                split_features[tree, node, lane] = feature
                gains[tree, node, lane] = difference * difference * count * (size - count) / size

        improvement = broadcast(np.float64(0))
        for sample in range(len(residuals)):
            in_bag, sample_leaves, prediction = bags[tree, sample], load(leaves, sample), load(means, 0)
            for leaf in range(1, n_leaves):
                in_leaf = sample_leaves == broadcast(np.uint8(leaf if in_bag else leaf + OUT_OF_BAG_OFFSET))
                prediction = where(in_leaf, load(means, leaf), prediction)
            residual, update = load(residuals, sample), prediction * broadcast(np.float32(learning_rate))
            store(residuals, sample, residual - update)
            if not in_bag:
                improvement = improvement + convert_to_float64(update * (residual + residual - update))
        store(improvements, tree, improvement)


@kernel
def _find_best_splits(
    starts: np.ndarray,
    rows: np.ndarray,
    is_tied: np.ndarray,
    order: np.ndarray,
    excluded: np.ndarray,
    max_features: np.ndarray,
    residuals: np.ndarray,
    leaves: np.ndarray,
    leaf: int,
    means: np.ndarray,
    sizes: np.ndarray,
    splits: np.ndarray,
) -> None:
    """Write each lane's best split of `leaf` to the rows of `splits`: gain / size (or -1), feature, entries above it.

    With s the sum of the centred residuals of the n samples above a threshold, gain / size = s^2 / (n (size - n)).
    A lane with 0 in `sizes` is skipped. `leaves` holds each sample's leaf, and the other arrays are as in `fit_trees`.
    """
    zero, one, no_gain = broadcast(np.float32(0)), broadcast(np.float32(1)), broadcast(np.float32(-1))
    leaf_vector, mean = broadcast(np.uint8(leaf)), load(means, leaf)
    best_gain, best_feature, best_end, remaining = no_gain, zero, zero, load(max_features, 0)
    # No threshold separates tied values. Looking up a size of 0 for them is faster than an unpredictable branch.
    size_by_tie = np.zeros((2, LANES), np.float32)
    for feature in order:
        # As in scikit-learn, a lane continues past max_features until it finds a feature that varies in the leaf.
        size = where(remaining > zero, load(sizes, 0), where(zero > best_gain, load(sizes, 0), zero))
        if not is_any_lane_set(size > zero):
            break
        is_excluded = load(excluded, 0) == broadcast(feature)
        size, remaining = where(is_excluded, zero, size), remaining - where(is_excluded, zero, one)
        total, count, previous_gain = zero, zero, best_gain
        store(size_by_tie, 0, size)
        start, stop = np.uint64(starts[feature]), np.uint64(starts[feature + 1])
        # Counts are mostly tied, and for them a branch that skips the gains is predictable.
        skips_ties = np.uint8(stop - start > 3)
        for quarter in range(1, 4 * skips_ties):
            skips_ties &= is_tied[start + (stop - start) * np.uint64(quarter) // np.uint64(4) - np.uint64(1)]
        entry = start
        while entry < stop:
            while True:
                sample, entry_is_tied = rows[entry], is_tied[entry]
                in_leaf = load(leaves, sample) == leaf_vector
                total = total + where(in_leaf, load(residuals, sample) - mean, zero)
                count, entry = count + where(in_leaf, one, zero), entry + np.uint64(1)
                if not entry_is_tied & skips_ties:
                    break
            denominator = count * (load(size_by_tie, entry_is_tied) - count)
            gain = where(denominator > zero, total * total / denominator, no_gain)
            best_end = where(gain > best_gain, broadcast(np.float32(np.int64(entry - start))), best_end)
            best_gain = where(gain > best_gain, gain, best_gain)
        best_feature = where(best_gain > previous_gain, broadcast(np.float32(feature)), best_feature)
    store(splits, 0, best_gain)
    store(splits, 1, best_feature)
    store(splits, 2, best_end)


@kernel
def _move_samples(
    rows: np.ndarray,
    start: int,
    ends: np.ndarray,
    residuals: np.ndarray,
    leaves: np.ndarray,
    leaf: int,
    right: int,
    counts: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Move the samples of `leaf` in `rows[start : start + ends[lane]]` to the leaf `right`, in each lane of `leaves`.

    Add the number of in-bag samples moved to `counts`, and their `residuals` to `sums`.
    """
    one, in_bag_leaf = broadcast(np.float32(1)), broadcast(np.uint8(leaf))
    out_of_bag_leaf = broadcast(np.uint8(leaf + OUT_OF_BAG_OFFSET))
    remaining, count, total = load(ends, 0), load(counts, 0), load(sums, 0)
    for entry in range(np.uint64(start), np.uint64(start + int(ends.max()))):
        sample = rows[entry]
        labels, is_above = load(leaves, sample), remaining > broadcast(np.float32(0))
        is_counted = is_above & (labels == in_bag_leaf)
        total = where(is_counted, total + convert_to_float64(load(residuals, sample)), total)
        count, remaining = where(is_counted, count + one, count), remaining - one
        labels = where(is_above & (labels == out_of_bag_leaf), broadcast(np.uint8(right + OUT_OF_BAG_OFFSET)), labels)
        store(leaves, sample, where(is_counted, broadcast(np.uint8(right)), labels))
    store(counts, 0, count)
    store(sums, 0, total)


@kernel
def _move_out_of_bag_samples(
    rows: np.ndarray,
    values: np.ndarray,
    entry: int,
    stop: int,
    minimum: float,
    leaves: np.ndarray,
    lane: int,
    leaf: int,
    right: int,
) -> None:
    """Move the out-of-bag samples of `leaf` in `rows[entry:stop]` to `right` if their `values` exceed the threshold.

    The threshold is the midpoint between the last in-bag sample in `right` and the first in `leaf`, or else `minimum`.
    """
    last_moved, first_kept = entry - 1, entry
    while leaves[rows[last_moved], lane] != right:
        last_moved -= 1
    while first_kept < stop and leaves[rows[first_kept], lane] != leaf:
        first_kept += 1
    threshold = (np.float64(values[last_moved]) + (values[first_kept] if first_kept < stop else minimum)) / 2
    while entry < first_kept and values[entry] > threshold:
        if leaves[rows[entry], lane] == leaf + OUT_OF_BAG_OFFSET:
            leaves[rows[entry], lane] = right + OUT_OF_BAG_OFFSET
        entry += 1
