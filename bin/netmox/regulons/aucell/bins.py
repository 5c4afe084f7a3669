"""Assignment of cells to the bins of an embedding and of pseudotime. No bin is small enough to reveal one cell."""

import numpy as np
import pandas as pd

from netmox.io.matrix.embeddings import Embedding

MIN_CELLS_PER_BIN = 5
GRID_SIZE_BOUNDS, OUTLIER_FRACTION = (3, 48), 0.001
MAX_PSEUDOTIME_BINS = 20
SIGNIFICANT_DIGITS = 5


def bin_embedding(embedding: Embedding, labels: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Return each cell's bin in a square grid or -1, and the bins with the most frequent value of each of `labels`."""
    has_coordinates = np.isfinite(embedding.coordinates).all(axis=1)
    if len(points := embedding.coordinates[has_coordinates].astype(np.float64)) < MIN_CELLS_PER_BIN:
        return np.full(len(has_coordinates), -1), pd.DataFrame()
    size = int(np.clip(round(len(points) ** 0.5 / 2), *GRID_SIZE_BOUNDS))
    low, high = np.quantile(points, [OUTLIER_FRACTION, 1 - OUTLIER_FRACTION], axis=0)
    widths = np.where(high > low, high - low, 1) / size
    columns, rows = ((points - low) / widths).clip(0, size - 1).astype(np.int64).T
    codes, squares, counts = _encode_bins(rows * size + columns, has_coordinates)
    table = pd.DataFrame({"bin": range(len(squares)), "column": squares % size, "row": squares // size})
    centres = low + (table[["column", "row"]].to_numpy() + 0.5) * widths
    table = table.assign(
        x=_round_to_significant_digits(centres[:, 0]), y=_round_to_significant_digits(centres[:, 1]), cells=counts
    )
    for name, column in labels.items():
        pairs = pd.DataFrame({"bin": codes, name: column.array}).groupby(["bin", name], observed=True).size()
        modal_labels = pairs.sort_values(ascending=False, kind="stable").reset_index().drop_duplicates("bin")
        table[name] = modal_labels.set_index("bin")[name].astype(object)
    table.insert(0, "embedding", embedding.name)
    return codes, table


def bin_pseudotime(times: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    """Return each cell's bin or -1, and the bins. They have equal cell counts, except that no tie is split."""
    has_time = np.isfinite(times)
    if len(values := times[has_time]) < MIN_CELLS_PER_BIN:
        return np.full(len(times), -1), pd.DataFrame()
    bin_count = np.clip(len(values) // (2 * MIN_CELLS_PER_BIN), 1, MAX_PSEUDOTIME_BINS)
    codes, _, counts = _encode_bins(np.searchsorted(np.sort(values), values) * bin_count // len(values), has_time)
    means = np.bincount(codes[codes >= 0], times[codes >= 0], len(counts)) / counts
    return codes, pd.DataFrame(
        {"bin": range(len(counts)), "pseudotime": _round_to_significant_digits(means), "cells": counts}
    )


def _encode_bins(keys: np.ndarray, has_key: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each cell's bin code or -1, and each bin's key and cell count.

    `keys` has a value per cell in the mask `has_key`. A key with under MIN_CELLS_PER_BIN cells gets no bin.
    """
    distinct_keys, indices, counts = np.unique(keys, return_inverse=True, return_counts=True)
    is_kept, codes = counts >= MIN_CELLS_PER_BIN, np.full(len(has_key), -1)
    codes[has_key] = np.where(is_kept, np.cumsum(is_kept) - 1, -1)[indices]
    return codes, distinct_keys[is_kept], counts[is_kept]


def _round_to_significant_digits(values: np.ndarray) -> list[float]:
    return [float(f"{value:.{SIGNIFICANT_DIGITS}g}") for value in values]
