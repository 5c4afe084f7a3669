"""Each family meets its rule, as networkx measures it."""

from typing import get_args

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from netmox import InputError
from netmox.settings.dynamics import FamilyName
from netmox.structure.graph_properties import (
    compute_clustering,
    compute_density,
    compute_path_length,
    fit_power_law_exponent,
)
from netmox.structure.graphs import GENERATORS, generate_graph


def fit_exponent(degrees):
    return fit_power_law_exponent(np.array([degree for _, degree in degrees]))


def meets_social_rule(graph):
    limits = (nx.average_clustering, 0.13, 0.2), (nx.average_shortest_path_length, 2, 2.7), (nx.density, 0.095, 0.15)
    return sum(low <= measure(graph) <= high for measure, low, high in limits) >= 2


# networkx raises for the path length of a graph that is not strongly connected.
RULES = {
    "BN": nx.is_tree,
    "CRNA": lambda g: (
        0.25 <= nx.average_clustering(g) <= 0.62
        and 1.5 <= nx.average_shortest_path_length(g) <= 2.8
        and 0.02 <= nx.density(g) <= 0.315
    ),
    "FW": lambda g: 1.5 <= nx.average_shortest_path_length(g) <= 2.5,
    "GCN": lambda g: (
        2.5 <= nx.average_shortest_path_length(g) <= 5.2 and 1.2 <= fit_exponent(g.to_undirected().degree) <= 2.4
    ),
    "GRN": lambda g: nx.number_of_selfloops(g) == len(g) // 5 and g.size() - len(g) // 5 == round(2.3 * len(g)),
    "IN": nx.is_weakly_connected,
    "LN": lambda g: g.size() > 0,
    "MMO": lambda g: (
        nx.is_weakly_connected(g)
        and 2 <= 2 * g.size() / len(g) <= 3.6
        and abs(fit_exponent(g.in_degree) / 2.7 - 1) <= 0.25
        and abs(fit_exponent(g.out_degree) / 2.1 - 1) <= 0.25
    ),
    "RNLO": nx.is_weakly_connected,
    "SN": meets_social_rule,
    "VN": lambda g: (
        nx.is_tree(g) and all(u < v for u, v in g.edges) and abs(fit_exponent(g.out_degree) / 3.8 - 1) <= 0.25
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(("n_nodes", "replicate"), [(15, 1), (100, 3)])
@pytest.mark.parametrize("family", get_args(FamilyName))
def test_generated_graph_meets_family_rule(family, n_nodes, replicate):
    graph = generate_graph(family, n_nodes, replicate)
    assert graph.shape == (n_nodes, n_nodes)
    assert RULES[family](nx.DiGraph(graph.T))  # An arrow's head drives its tail.
    assert np.array_equal(graph, graph.T) == (family in ("GCN", "LN"))
    assert (graph.max() > 1) == (family == "FW")


def test_graph_depends_only_on_replicate_and_seed():
    assert set(GENERATORS) == set(get_args(FamilyName))
    graphs = [generate_graph("GRN", 15, *arguments).tobytes() for arguments in [(1, 42), (2, 42), (1, 0), (1, 42)]]
    assert len(set(graphs)) == 3
    with pytest.raises(InputError, match="fewer than 10 graphs"):
        generate_graph("LN", 15, 10)


@given(seed=st.integers(0, 10_000), n_nodes=st.integers(3, 20), edge_probability=st.floats(0.05, 0.9))
def test_graph_properties_match_networkx(seed, n_nodes, edge_probability):
    network = nx.gnp_random_graph(n_nodes, edge_probability, seed=seed, directed=True)
    network.add_edge(0, 1)
    graph = nx.to_numpy_array(network) + np.eye(n_nodes)
    lengths = [length for _, row in nx.shortest_path_length(network) for length in row.values() if length]
    expected = nx.average_clustering(network), nx.density(network), np.mean(lengths)
    assert (compute_clustering(graph), compute_density(graph), compute_path_length(graph)) == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({0: 13, 1: 5, 2: 1, 3: 1}, 4.90677438585873),
        ({1: 11, 2: 2, 3: 1, 13: 1, 30: 1}, 2.8932551084096803),
        ({0: 13, 1: 1, 9: 1}, 1.9102392266268373),
        ({0: 12, 1: 3}, np.nan),
    ],
)
def test_power_law_exponent_matches_powerlaw_package(counts, expected):
    """The expected values are the output of powerlaw 1.5."""
    assert fit_power_law_exponent(np.repeat(list(counts), list(counts.values()))) == pytest.approx(
        expected, nan_ok=True
    )
