"""Preprocessing for the classical methods, whose published forms take one feature per node.

A variable is one feature of one node. Variables are ordered by feature, then by node.
"""

import numpy as np

from netmox.settings.dynamics import ClassicalSettings
from netmox.structure.trajectories import Trajectories

LOG_FLOOR, NORM_FLOOR = 1e-6, 1e-300
MIN_VARIABLES_TO_NORMALISE = 5  # Normalising fewer variables makes them dependent, which reverses edges.


def pool_samples(trajectories: Trajectories) -> np.ndarray:
    """Return [samples, nodes], in which each feature at each time point of each trajectory is a sample."""
    return trajectories.observed.reshape(-1, trajectories.n_nodes)


def normalise_series(trajectories: Trajectories, *, centred: bool = False) -> np.ndarray:
    """Return [trajectories, times, variables], with each state scaled to unit norm, and to mean 0 if `centred`."""
    series = trajectories.observed.reshape(*trajectories.observed.shape[:2], -1)
    if series.shape[2] < MIN_VARIABLES_TO_NORMALISE:
        return series / np.abs(series).max()
    if centred:
        series = series - series.mean(axis=2, keepdims=True)
    series = series / np.maximum(np.abs(series).max(axis=2, keepdims=True), NORM_FLOOR)  # Squares could overflow.
    return series / np.maximum(np.linalg.norm(series, axis=2, keepdims=True), NORM_FLOOR)


def sum_node_scores(scores: np.ndarray, n_nodes: int, *, normalise: bool = False) -> np.ndarray:
    """Sum [source, target] `scores` of variables per pair of distinct nodes. `normalise` scales each target's to 1."""
    n_features = len(scores) // n_nodes
    blocks = scores.reshape(n_features, n_nodes, n_features, n_nodes) * (1 - np.eye(n_nodes))[:, None]
    if normalise:
        totals = blocks.sum(axis=(0, 1))
        blocks /= n_features * np.where(totals > 0, totals, 1)
    return blocks.sum(axis=(0, 2))


def sample_transitions(series: np.ndarray, settings: ClassicalSettings) -> tuple[np.ndarray, np.ndarray]:
    """Return the [steps, variables] states before and after up to `max_transitions` random time steps of `series`."""
    n_steps = len(series) * (series.shape[1] - 1)
    steps = np.sort(np.random.default_rng(settings.seed).permutation(n_steps)[: settings.max_transitions or None])
    rows, times = np.divmod(steps, series.shape[1] - 1)
    return series[rows, times], series[rows, times + 1]


def compute_production(series: np.ndarray, settings: ClassicalSettings) -> tuple[np.ndarray, np.ndarray]:
    """Return sampled states of `series` and their production rates, change + decay rate * state, as [steps, variables].

    A variable's decay rate is that of the steepest exponential between the maximum and the minimum of a trajectory.
    """
    log_max, log_min = (np.log(np.maximum(bound - series.min(), LOG_FLOOR)) for bound in (series.max(1), series.min(1)))
    decay_rates = ((log_max - log_min) / np.maximum(np.abs(series.argmax(1) - series.argmin(1)), 1)).max(axis=0)
    before, after = sample_transitions(series, settings)
    return before, after - before + decay_rates * before


def assign_quantile_bins(samples: np.ndarray, n_bins: int) -> np.ndarray:
    """Discretise [samples, nodes] into `n_bins` equal-frequency bins, as [nodes, samples]. Ties share a bin."""
    bins = np.empty(samples.T.shape, np.int64)
    for node, values in enumerate(samples.T):
        upper_bounds = np.sort(values)[-(-np.arange(1, n_bins) * len(values) // n_bins) - 1]
        bins[node] = np.searchsorted(upper_bounds, values)
    return bins
