"""Properties of an adjacency matrix. A generator tests thousands of graphs, for which networkx is too slow."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components


def describe_graph(graph: np.ndarray) -> dict[str, float]:
    """Measure `graph` without self-loops. Paths are undirected, because few pairs of a tree have a directed path."""
    return {
        "mean_degree": compute_mean_degree(compute_edge_mask(graph)),
        "density": compute_density(graph),
        "clustering": compute_clustering(graph),
        "path_length": compute_path_length(graph + graph.T),
    }


def compute_edge_mask(graph: np.ndarray) -> np.ndarray:
    """Return the boolean adjacency matrix of `graph` without self-loops, which affect neither dynamical system."""
    return (graph > 0) & ~np.eye(len(graph), dtype=bool)


def compute_density(graph: np.ndarray) -> float:
    return float(compute_edge_mask(graph).sum() / (len(graph) * (len(graph) - 1)))


def compute_mean_degree(graph: np.ndarray) -> float:
    """Return the mean of in-degree plus out-degree."""
    return float(2 * np.count_nonzero(graph) / len(graph))


def is_connected(graph: np.ndarray, connection: str = "weak") -> bool:
    return bool(connected_components(csr_array(graph), connection=connection, return_labels=False) == 1)


def compute_clustering(graph: np.ndarray) -> float:
    """Return the mean clustering coefficient, in Fagiolo's form for directed graphs."""
    edges = compute_edge_mask(graph).astype(np.float32)
    symmetric = edges + edges.T
    degrees, triangles = symmetric.sum(axis=1), (symmetric @ symmetric * symmetric).sum(axis=1)
    max_triangles = 2 * (degrees * (degrees - 1) - 2 * (edges * edges.T).sum(axis=1))
    return float(np.mean(triangles / np.maximum(max_triangles, 1), dtype=np.float64))


def compute_path_length(graph: np.ndarray) -> float:
    """Return the mean shortest path length over the pairs that have a path, or NaN if none has."""
    edges = compute_edge_mask(graph).astype(np.float32)
    visited = frontier = np.eye(len(graph), dtype=bool)
    pair_counts = []
    while (frontier := (frontier.astype(np.float32) @ edges > 0) & ~visited).any():
        visited = visited | frontier
        pair_counts.append(frontier.sum())
    return float(np.average(np.arange(1, len(pair_counts) + 1), weights=pair_counts)) if pair_counts else np.nan


def fit_power_law_exponent(degrees: np.ndarray) -> float:
    """Fit a continuous power law (Clauset et al. 2009), from the cut-off with the least Kolmogorov-Smirnov distance."""
    values, counts = np.unique(degrees[degrees > 0], return_counts=True)
    fits = []
    for cutoff in range(len(values) - 1):
        ratios, frequencies = values[cutoff:] / values[cutoff], counts[cutoff:] / counts[cutoff:].sum()
        exponent = 1 + 1 / (frequencies @ np.log(ratios))
        fits.append((np.abs(1 - ratios ** (1 - exponent) - (np.cumsum(frequencies) - frequencies)).max(), exponent))
    return float(min(fits)[1]) if fits else np.nan
