"""StructInfer's 11 graph families.

Each generator sweeps a parameter upwards, draws many graphs per value, and yields those that meet its family's rule.
It yields networkx's [tail, head] matrix. In StructInfer the head drives the tail, so that is [target, source].
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from random import Random

import networkx as nx
import numpy as np
from numpy.random import Generator

from netmox.runtime.errors import InputError
from netmox.structure.graph_properties import (
    compute_clustering,
    compute_density,
    compute_mean_degree,
    compute_path_length,
    fit_power_law_exponent,
    is_connected,
)

Graphs = Iterator[np.ndarray]
MAX_FULL_SWEEP_NODES = 30


def generate_graph(family: str, n_nodes: int, replicate: int = 1, seed: int = 42) -> np.ndarray:
    """Return the `replicate`-th random graph of `family`, as a [source, target] matrix of edge counts."""
    rng = np.random.default_rng([seed, n_nodes, *family.encode()])
    for graph in islice(GENERATORS[family](n_nodes, rng), replicate - 1, None):
        return np.ascontiguousarray(graph.T, dtype=np.int64)
    raise InputError(
        f"No replicate {replicate}: family {family} has fewer than {replicate} graphs of {n_nodes} nodes. "
        "Choose a lower replicate, or another node count."
    )


def _generate_brain_graphs(n_nodes: int, rng: Generator) -> Graphs:
    """Yield adjacency matrices without end: random directed trees of 5 nodes, whose roots are joined in a path."""
    while True:
        trees = [nx.gn_graph(min(5, n_nodes - root), seed=_derive_python_rng(rng)) for root in range(0, n_nodes, 5)]
        graph = nx.disjoint_union_all(trees)
        nx.add_path(graph, range(0, n_nodes, 5))
        yield _build_adjacency(graph)


def _generate_atmospheric_reaction_graphs(n_nodes: int, rng: Generator) -> Graphs:
    """Yield strongly connected G(n, p) graphs with density, clustering and path length in StructInfer's ranges."""
    for graph in _generate_gnp_graphs(n_nodes, _build_sweep(0.05, 0.75, 45, 150, n_nodes), rng):
        is_in_range = 0.02 <= compute_density(graph) <= 0.315 and 0.25 <= compute_clustering(graph) <= 0.62
        if is_in_range and is_connected(graph, "strong") and 1.5 <= compute_path_length(graph) <= 2.8:
            yield graph


def _generate_food_webs(n_nodes: int, rng: Generator) -> Graphs:
    """Yield strongly connected matrices of edge counts, with exponential degrees and mean path length 1.5 to 2.5."""
    for sparsity in _build_sweep(1, 10, 45, 150, n_nodes):
        degrees = rng.exponential(n_nodes / sparsity, n_nodes).astype(int).clip(1, n_nodes)
        tails, heads = (np.repeat(np.arange(n_nodes), counts) for counts in (rng.permutation(degrees), degrees))
        graph = np.bincount(tails * n_nodes + rng.permutation(heads), minlength=n_nodes**2).reshape(n_nodes, n_nodes)
        if 1.5 <= compute_path_length(graph) <= 2.5 and is_connected(graph, "strong"):
            yield graph


def _generate_coexpression_graphs(n_nodes: int, rng: Generator) -> Graphs:
    """Yield connected undirected graphs with power-law degrees, if path length and exponent are in the target range."""
    for exponent in _build_sweep(1.4, 2.8, 30, 150, n_nodes):
        degrees = np.ones(1, int)
        while degrees.sum() % 2:
            # Inverse transform sampling of a Pareto distribution truncated at n_nodes.
            degrees = (rng.uniform(n_nodes ** (1 - exponent), 1, n_nodes) ** (1 / (1 - exponent))).astype(int)
        network = nx.Graph(nx.configuration_model(degrees.tolist(), seed=_derive_python_rng(rng)))
        for connectivity in (1,) if nx.is_connected(network) else (1, 2):
            network.add_edges_from(list(nx.k_edge_augmentation(network, connectivity)))
            graph, degrees = _build_adjacency(network), np.array([degree for _, degree in network.degree])
            if 2.5 <= compute_path_length(graph) <= 5.2 and 1.2 <= fit_power_law_exponent(degrees) <= 2.4:
                yield graph
                break


def _generate_regulatory_graphs(n_nodes: int, rng: Generator) -> Graphs:
    """Approximate FFLatt: grow one feed-forward loop by preferential attachment to regulators with many targets."""

    def draw_regulator(adjacency_rows: np.ndarray) -> int:
        """Draw a row index of `adjacency_rows`, with probability proportional to its number of targets plus 1."""
        weights = adjacency_rows.sum(axis=1) + 1
        return int(rng.choice(len(adjacency_rows), p=weights / weights.sum()))

    while True:
        regulates = np.zeros((n_nodes, n_nodes), int)
        regulates[[0, 0, 1], [1, 2, 2]] = 1
        for gene in range(3, n_nodes):
            regulator = draw_regulator(regulates[:gene])
            neighbours = np.flatnonzero(regulates[regulator] + regulates[:, regulator])
            regulates[regulator, gene] = 1
            if rng.random() < 0.37:
                regulates[rng.choice(neighbours), gene] = 1
        while regulates.sum() < round(2.3 * n_nodes):
            source, target = draw_regulator(regulates), rng.integers(n_nodes)
            regulates[source, target] = source != target
        autoregulated = rng.choice(n_nodes, n_nodes // 5, replace=False)
        regulates[autoregulated, autoregulated] = 1
        yield regulates.T


def _generate_intercellular_graphs(n_nodes: int, rng: Generator) -> Graphs:
    """Yield the weakly connected graphs among directed G(n, p) draws, with p rising from 0.05 to 0.75."""
    return filter(is_connected, _generate_gnp_graphs(n_nodes, np.linspace(0.05, 0.75, 10).repeat(15), rng))


def _generate_landscape_graphs(n_nodes: int, rng: Generator) -> Graphs:
    """Yield nine geographical threshold graphs: three each at thresholds of 0.5, 1 and 2 times `n_nodes`."""
    for threshold in np.repeat([0.5, 1, 2], 3) * n_nodes:
        yield _build_adjacency(nx.geographical_threshold_graph(n_nodes, int(threshold), seed=_derive_python_rng(rng)))


def _generate_organic_reaction_graphs(n_nodes: int, rng: Generator) -> Graphs:
    """Yield connected scale-free graphs with degree exponents near 2.7 and 2.1, and a mean degree of 2 to 3.6."""
    for alpha in np.linspace(0.01, 0.97, 45):
        for beta in _build_sweep(0.01, 0.99 - alpha, 45, 150, n_nodes):
            graph = _draw_scale_free(n_nodes, alpha, beta, (rng.uniform(0.01, 0.4), rng.uniform(0, 0.15)), rng)
            is_in_range = _has_exponent(graph.sum(axis=0), 2.7) and _has_exponent(graph.sum(axis=1), 2.1)
            if is_in_range and 2 <= compute_mean_degree(graph) <= 3.6 and is_connected(graph):
                yield graph


def _generate_metabolic_graphs(n_nodes: int, rng: Generator) -> Graphs:
    """Yield directed scale-free adjacency matrices without end, all drawn with the same parameters."""
    while True:  # Every draw meets the rule of weak connectivity, so the sweep stays at its first value.
        yield _draw_scale_free(n_nodes, 0.01, 0.01, (0.01, 0), rng)


def _generate_social_graphs(n_nodes: int, rng: Generator) -> Graphs:
    """Yield strongly connected G(n, p) graphs in at least two target ranges of density, clustering and path length."""
    for graph in _generate_gnp_graphs(n_nodes, _build_sweep(0.01, 0.99, 990, 600, n_nodes), rng):
        if not (graph.any(axis=0).all() and graph.any(axis=1).all()):
            continue  # A cheap necessary condition of strong connectivity.
        rules_met = (0.095 <= compute_density(graph) <= 0.15) + (0.13 <= compute_clustering(graph) <= 0.2)
        if rules_met and rules_met + (2 <= compute_path_length(graph) <= 2.7) >= 2 and is_connected(graph, "strong"):
            yield graph


def _generate_vascular_graphs(n_nodes: int, rng: Generator) -> Graphs:
    """Yield the adjacency matrices of directed power-law trees whose degree exponent is near 3.8."""
    for exponent in _build_sweep(1.5, 4.9, 90, 1500, n_nodes):
        with suppress(nx.NetworkXError):  # Most degree sequences are not those of a tree.
            graph = np.triu(_build_adjacency(nx.random_powerlaw_tree(n_nodes, exponent, seed=_derive_python_rng(rng))))
            if _has_exponent(graph.sum(axis=1), 3.8):
                yield graph


def _build_sweep(low: float, high: float, n_values: int, n_draws: int, n_nodes: int) -> np.ndarray:
    """Return `n_values` values from `low` to `high`, each `n_draws` times, or less often for a large `n_nodes`."""
    repeats = max(5, round(n_draws * min(1, (MAX_FULL_SWEEP_NODES / n_nodes) ** 2)))
    return np.linspace(low, high, n_values).repeat(repeats)


def _generate_gnp_graphs(n_nodes: int, edge_probabilities: np.ndarray, rng: Generator) -> Graphs:
    return ((rng.random((n_nodes, n_nodes)) < p) & ~np.eye(n_nodes, dtype=bool) for p in edge_probabilities)


def _draw_scale_free(n_nodes: int, alpha: float, beta: float, deltas: Sequence[float], rng: Generator) -> np.ndarray:
    """Draw `nx.scale_free_graph` as an adjacency matrix. `deltas` are its delta_in and delta_out."""
    graph = nx.scale_free_graph(n_nodes, alpha, beta, 1 - alpha - beta, *deltas, seed=_derive_python_rng(rng))
    return _build_adjacency(graph)


def _has_exponent(degrees: np.ndarray, expected: float) -> bool:
    """Return whether the power-law exponent of `degrees` is within 25% of `expected`."""
    return abs(fit_power_law_exponent(degrees) - expected) <= expected / 4


def _build_adjacency(graph: nx.Graph) -> np.ndarray:
    """Return the 0/1 adjacency matrix of `graph`, in which parallel edges are merged."""
    return nx.to_numpy_array(graph, nodelist=sorted(graph), weight=None).clip(0, 1).astype(int)


def _derive_python_rng(rng: Generator) -> Random:
    """Seed a standard-library generator from `rng`, because networkx draws far faster from it than from NumPy's."""
    return Random(int(rng.integers(2**63)))


GENERATORS: dict[str, Callable[[int, Generator], Graphs]] = {
    "BN": _generate_brain_graphs,
    "CRNA": _generate_atmospheric_reaction_graphs,
    "FW": _generate_food_webs,
    "GCN": _generate_coexpression_graphs,
    "GRN": _generate_regulatory_graphs,
    "IN": _generate_intercellular_graphs,
    "LN": _generate_landscape_graphs,
    "MMO": _generate_organic_reaction_graphs,
    "RNLO": _generate_metabolic_graphs,
    "SN": _generate_social_graphs,
    "VN": _generate_vascular_graphs,
}
