"""StructInfer's two dynamical systems. A `graph` is a [source, target] matrix of edge counts."""

from collections.abc import Mapping

import numpy as np

from netmox.io.limits import require_within_limit
from netmox.runtime.errors import InputError
from netmox.runtime.jit import kernel
from netmox.runtime.threads import run_in_threads
from netmox.structure.trajectories import SPLITS, Trajectories

TIME_POINT_COUNTS = {"train": 49, "valid": 49, "test": 99}
FEATURE_GROUP_SIZES = {"springs": (2, 2), "netsims": (1,)}

TIME_STEP, STEPS_PER_SAMPLE = 0.001, 100
STIFFNESS, MAX_FORCE, WALL_POSITION = 0.1, 100.0, 5.0
BATCH_SIZE = 32  # Trajectories that are integrated together. On small graphs their state fits the L1 cache.


def simulate_trajectories(
    graph: np.ndarray, dynamics: str, counts: Mapping[str, int], *, noise: float = 0, seed: int = 42, threads: int = 1
) -> Trajectories:
    """Simulate `counts[split]` trajectories for each split in `counts`."""
    splits = {
        split: simulate_split(graph, dynamics, split, count, noise=noise, seed=seed, threads=threads)
        for split, count in counts.items()
    }
    return Trajectories(**splits, feature_group_sizes=FEATURE_GROUP_SIZES[dynamics])


def simulate_split(
    graph: np.ndarray, dynamics: str, split: str, count: int, *, noise: float = 0, seed: int = 42, threads: int = 1
) -> np.ndarray:
    """Simulate `count` trajectories of `split`. Without `noise`, they are a prefix of those of a larger `count`."""
    n_times, n_nodes = TIME_POINT_COUNTS[split], len(graph)
    value_count = count * n_times * sum(FEATURE_GROUP_SIZES[dynamics]) * n_nodes
    require_within_limit("values to load whole", value_count, f"The {split} split")
    state_rng, noise_rng = (np.random.default_rng([seed, SPLITS.index(split), stream]) for stream in range(2))
    if dynamics == "springs":
        initial_states = state_rng.standard_normal((count, 4, n_nodes)) / 2
        initial_states[:, 2:] /= 2 * np.linalg.norm(initial_states[:, 2:], axis=1, keepdims=True)
        values = simulate_springs(graph, initial_states, n_times, threads)
    else:
        values = simulate_netsims(graph, state_rng.standard_normal((count, 1, n_nodes)), n_times)
    if noise:
        noise_scale = noise
        if dynamics == "netsims":
            means = values.mean(axis=3, keepdims=True)
            noise_scale = noise * means / means.min()
        values += noise_scale * noise_rng.standard_normal(values.shape)
    return values


def simulate_netsims(graph: np.ndarray, initial_states: np.ndarray, n_times: int) -> np.ndarray:
    """Iterate x += TIME_STEP (inputs - x) from [trajectories, 1, nodes] states. Record after 99, 199, ... steps."""
    identity = np.eye(len(graph))
    step_matrix = identity + TIME_STEP * np.where(identity, -1, graph)
    values = np.empty((len(initial_states), n_times, 1, len(graph)))
    with np.errstate(over="ignore", invalid="ignore"):
        sample_matrix = np.linalg.matrix_power(step_matrix, STEPS_PER_SAMPLE)
        state = initial_states[:, 0] @ np.linalg.matrix_power(step_matrix, STEPS_PER_SAMPLE - 1)
        for time in range(n_times):
            values[:, time, 0], state = state, state @ sample_matrix
    if not np.isfinite(values[:, -1]).all():
        raise InputError(f"NetSims overflows float64 on a graph of {graph.sum():.0f} edges. Use a sparser graph.")
    return values


def simulate_springs(graph: np.ndarray, initial_states: np.ndarray, n_times: int, threads: int = 1) -> np.ndarray:
    """Simulate unit masses in a box, pulled by their sources, from [trajectories, (x, y, vx, vy), nodes] states."""
    n_nodes = len(graph)
    targets, sources = np.nonzero(graph.T * (1 - np.eye(n_nodes)))
    edges = np.searchsorted(targets, np.arange(n_nodes + 1)), sources.copy(), graph[sources, targets].astype(np.float64)
    values = np.empty((len(initial_states), n_times, 4, n_nodes))

    def simulate_batch(start: int) -> None:
        # The x and y axes are independent, so each axis of each trajectory is one SIMD lane.
        batch = initial_states[start : start + BATCH_SIZE]
        state = np.zeros((2, n_nodes, 2 * BATCH_SIZE))
        state[:, :, : 2 * len(batch)] = batch.reshape(-1, 2, 2, n_nodes).transpose(1, 3, 0, 2).reshape(2, n_nodes, -1)
        _integrate_springs(*edges, state[0], state[1], values[start : start + BATCH_SIZE])

    run_in_threads(simulate_batch, range(0, len(initial_states), BATCH_SIZE), threads)
    return values


@kernel
def _integrate_springs(
    indptr: np.ndarray, sources: np.ndarray, weights: np.ndarray, x: np.ndarray, v: np.ndarray, output: np.ndarray
) -> None:
    """Advance the [nodes, lanes] positions `x` and velocities `v`, and record [trajectories, times, 4, nodes] `output`.

    `indptr`, `sources` and `weights` are the graph as a CSR matrix with a row per target.
    """
    n_nodes, n_lanes = len(x), 2 * BATCH_SIZE
    extension = np.empty(n_lanes)
    for time in range(output.shape[1]):
        for _ in range(STEPS_PER_SAMPLE):
            for node in range(n_nodes):
                if indptr[node] == indptr[node + 1]:
                    continue
                extension[:] = 0
                for edge in range(indptr[node], indptr[node + 1]):
                    source, weight = np.uint64(sources[edge]), weights[edge]
                    for lane in range(n_lanes):
                        extension[lane] += weight * (x[source, lane] - x[node, lane])
                for lane in range(n_lanes):
                    v[node, lane] += TIME_STEP * min(max(STIFFNESS * extension[lane], -MAX_FORCE), MAX_FORCE)
            for node in range(n_nodes):
                is_outside = False
                for lane in range(n_lanes):
                    x[node, lane] += TIME_STEP * v[node, lane]
                    is_outside |= abs(x[node, lane]) > WALL_POSITION
                if is_outside:
                    for lane in range(n_lanes):
                        if abs(x[node, lane]) > WALL_POSITION:
                            side = np.sign(x[node, lane])
                            x[node, lane] = 2 * WALL_POSITION * side - x[node, lane]
                            v[node, lane] = -side * abs(v[node, lane])
        for lane in range(2 * len(output)):
            for node in range(n_nodes):
                output[lane // 2, time, lane % 2, node] = x[node, lane]
                output[lane // 2, time, 2 + lane % 2, node] = v[node, lane]
