"""An empirical null: the location and scale of most features, among those that are about equally noisy."""

import numpy as np
from scipy.special import ndtri

FEATURES_PER_BIN = 200


def bin_by_count(counts: np.ndarray) -> list[np.ndarray]:
    """Split the indices of `counts`, in descending order of count, into bins of about FEATURES_PER_BIN."""
    return np.array_split(np.argsort(-counts, kind="stable"), max(len(counts) // FEATURES_PER_BIN, 1))


def compute_robust_scale(values: np.ndarray) -> np.ndarray:
    """Return the SD along the last axis of `values`, from their median absolute deviation. It is at least 0.001."""
    deviations = np.abs(values - np.median(values, axis=-1, keepdims=True))
    return np.maximum(np.median(deviations, axis=-1) / ndtri(0.75), 1e-3)
