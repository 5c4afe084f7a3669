"""The classical methods for trajectories."""

from itertools import combinations

import numpy as np
import pytest
from scipy.stats import spearmanr

from netmox import InputError
from netmox.settings.base import Options
from netmox.settings.dynamics import ClassicalSettings
from netmox.structure.classical.samples import assign_quantile_bins, compute_production, pool_samples
from netmox.structure.classical.undirected import compute_gaussian_information
from netmox.structure.files import locate_dataset
from netmox.structure.graphs import generate_graph
from netmox.structure.inference import load_method
from netmox.structure.registry import DYNAMICS_METHODS, resolve_dynamics_methods
from netmox.structure.scoring import compute_auroc
from netmox.structure.simulators import simulate_split
from netmox.structure.trajectories import ExecutionContext, Trajectories

CLASSICAL_METHODS = resolve_dynamics_methods(["classical"])
NODE_ORDER = np.random.default_rng(0).permutation(8)
CHAIN = np.eye(8, k=1, dtype=int)[np.ix_(NODE_ORDER, NODE_ORDER)]
FAST_OPTIONS = Options({"tigress_splits": 10, "dyngenie3_trees": 10, "max_transitions": 3000}, [ClassicalSettings])


def infer_scores(method, values, threads=1):
    return load_method(method, FAST_OPTIONS, ExecutionContext(threads))(Trajectories(values))


@pytest.fixture(scope="module")
def chain():
    return simulate_split(CHAIN, "netsims", "train", 300)


@pytest.mark.parametrize("method", CLASSICAL_METHODS)
def test_method_recovers_chain_identically_on_any_thread_count(method, chain):
    scores = infer_scores(method, chain)
    assert np.array_equal(scores, infer_scores(method, chain, threads=3))
    assert compute_auroc(np.abs(scores) + np.abs(scores.T), CHAIN + CHAIN.T) > 0.85


@pytest.mark.parametrize(("dynamics", "n_nodes"), [("netsims", 3), ("netsims", 5), ("netsims", 8), ("springs", 4)])
@pytest.mark.parametrize("method", [name for name in CLASSICAL_METHODS if DYNAMICS_METHODS[name].is_directed])
def test_directed_method_orients_every_chain_edge(method, dynamics, n_nodes):
    order = np.random.default_rng(n_nodes).permutation(n_nodes)
    graph = np.eye(n_nodes, k=1, dtype=bool)[np.ix_(order, order)]
    scores = infer_scores(method, simulate_split(graph.astype(int), dynamics, "train", 200))
    assert (scores[graph] > np.abs(scores.T[graph])).all()


@pytest.mark.parametrize("method", CLASSICAL_METHODS)
def test_method_handles_duplicate_nodes_constant_nodes_and_tiny_inputs(method, chain):
    values = np.concatenate([chain[:20], chain[:20, ..., :1], np.ones_like(chain[:20, ..., :1])], axis=3)
    scores = infer_scores(method, values)
    assert scores[:8, :8].any()
    assert not scores[9].any()
    assert not scores[:, 9].any()
    assert infer_scores(method, chain[:3, :3, :, :3]).shape == (3, 3)
    with pytest.raises(InputError, match="non-constant nodes, found 0"):
        infer_scores(method, np.ones((2, 5, 1, 4)))


def test_methods_handle_counts_that_are_usually_constant():
    graph = generate_graph("BN", 8)
    counts = np.trunc(5 * simulate_split(graph, "netsims", "train", 40))
    assert (np.diff(counts, axis=1) == 0).mean() > 0.7
    assert compute_auroc(infer_scores("linear", counts), graph) > 0.99
    options = Options({"dyngenie3_trees": 5, "max_transitions": 500}, [ClassicalSettings])
    assert compute_auroc(load_method("dyngenie3", options, ExecutionContext())(Trajectories(counts)), graph) > 0.7


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_linear_handles_extreme_scales(chain, unit):
    assert compute_auroc(infer_scores("linear", chain[:20] * unit), CHAIN) == 1


def test_linear_omits_unidentifiable_edges_with_too_few_trajectories(chain, caplog):
    infer_scores("linear", chain[:20])
    assert not caplog.records
    assert not infer_scores("linear", simulate_split(generate_graph("BN", 15), "springs", "train", 2, seed=5)).any()
    assert "rank-deficient" in caplog.text
    with pytest.raises(InputError, match=r"its 9 coefficients, found 9"):
        infer_scores("linear", chain[:1, :10])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("weights", "collinear"), [({2: 3.0}, [2, 8]), ({1: 1.0, 5: -0.02}, [1, 5, 8])])
def test_linear_omits_exactly_the_edges_from_collinear_nodes(chain, caplog, weights, collinear, dtype):
    extra_node = 1 + sum(weight * chain[..., [node]] for node, weight in weights.items())
    scores = infer_scores("linear", np.concatenate([chain, extra_node], axis=-1)[:50].astype(dtype).astype(float))
    assert np.flatnonzero(~scores.any(axis=1)).tolist() == collinear
    assert f"from the nodes {', '.join(map(str, collinear))}." in caplog.text
    identifiable = CHAIN * ~np.isin(np.arange(8), collinear)[:, None]
    assert compute_auroc(scores[:8, :8], identifiable) == 1


def test_linear_omits_edges_identified_only_by_rejected_outliers():
    """Nodes 0 and 1 are equal except in the first step, where node 2 jumps."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(30, 20, 1, 3))
    values[:, 1:, :, 1] = values[:, 1:, :, 0]
    for time in range(1, 20):
        noise = rng.normal(size=(30, 1)) * 0.01 if time > 1 else rng.choice([-5, 5], (30, 1))
        values[:, time, :, 2] = 0.5 * values[:, time - 1, :, 2] + values[:, time - 1, :, 0] + noise
    assert not infer_scores("linear", values)[:2, 2].any()


@pytest.mark.parametrize("method", ["pidc", "dyngenie3", "xgbgrn"])
def test_method_that_compares_sources_rejects_two_nodes(method, chain):
    with pytest.raises(InputError, match="at least 3 non-constant nodes, found 2"):
        infer_scores(method, chain[..., :2])


@pytest.mark.parametrize("dynamics", ["springs", "netsims"])
@pytest.mark.parametrize("family", ["BN", "GRN", "GCN"])
def test_linear_recovers_graph_from_noise_free_data(family, dynamics):
    graph = generate_graph(family, 15)
    assert compute_auroc(infer_scores("linear", simulate_split(graph, dynamics, "train", 100)), graph) >= 0.99


def test_linear_is_robust_to_jumps_scales_and_offsets():
    rng, rates = np.random.default_rng(0), 0.05 * CHAIN * np.where(np.arange(8) % 2, 1, -1)
    values = rng.normal(size=(20, 30, 1, 8))
    jumps = 30 * rng.normal(size=values.shape) * (rng.random(values.shape) < 0.02)
    for time in range(1, 30):
        values[:, time] = values[:, time - 1] @ (0.7 * np.eye(8) + rates) + 0.01 * values[:, time] + jumps[:, time]
    states, changes = values[:, :-1].reshape(-1, 8), np.diff(values, axis=1).reshape(-1, 8)
    assert compute_auroc(np.linalg.lstsq(states, changes)[0], CHAIN) < 0.97
    scores = infer_scores("linear", values)
    assert compute_auroc(scores, CHAIN) == 1
    assert np.array_equal(np.sign(scores[CHAIN > 0]), np.sign(rates[CHAIN > 0]))
    assert compute_auroc(infer_scores("linear", (values + 50) * 10.0 ** np.arange(-4, 4)), CHAIN) == 1


def test_auroc_on_brain_graphs_matches_independent_implementation():
    """An independent implementation returned 96.2, 94.5 and 100, as means of three graphs."""
    aurocs = []
    for replicate in (1, 2, 3):
        graph = generate_graph("BN", 15, replicate)
        values = simulate_split(graph, "netsims", "test", 2000)[:, :49]
        scores = (
            infer_scores("ppcor", values),
            compute_gaussian_information(values.reshape(-1, 15)),
            infer_scores("linear", values),
        )
        aurocs.append([100 * compute_auroc(matrix, graph) for matrix in scores])
    assert np.mean(aurocs, axis=0) == pytest.approx([96.2, 94.5, 100], abs=2)


def test_auroc_on_emt_matches_reference_values(real_data):
    files = locate_dataset(real_data / "structural" / "emt")
    data, graph = files.load_trajectories(), files.load_graph()
    assert (data.train.shape, graph.sum()) == ((577, 22, 1, 36), 2 * 103)
    assert 100 * compute_auroc(infer_scores("ppcor", data.train), graph) == pytest.approx(53.7, abs=0.1)
    assert 100 * compute_auroc(compute_gaussian_information(pool_samples(data)), graph) == pytest.approx(55.8, abs=0.5)


def test_aracne_and_clr_match_reference_formulas(chain):
    bins = assign_quantile_bins(chain.reshape(-1, 8), int((300 * 49) ** 0.5))
    assert np.ptp(np.bincount(bins[0])) <= 1
    information = -np.log(1 - (spearmanr(bins.T).statistic * (1 - np.eye(8))) ** 2) / 2
    pruned, clr_scores = information.copy(), np.zeros((8, 8))
    for triple in combinations(range(8), 3):
        weakest, second, _ = sorted(combinations(triple, 2), key=information.__getitem__)
        if information[second] - information[weakest] > 0.1:
            pruned[weakest] = pruned[weakest[::-1]] = 0
    for i, j in combinations(range(8), 2):
        z = [max(0, (information[i, j] - row.mean()) / row.std(ddof=1)) for row in information[[i, j]]]
        clr_scores[i, j] = clr_scores[j, i] = np.hypot(*z)
    assert 0 < np.count_nonzero(pruned) < 56
    np.testing.assert_allclose(infer_scores("aracne", chain), pruned, atol=1e-9)
    np.testing.assert_allclose(infer_scores("clr", chain), clr_scores, atol=1e-9)


def test_production_rate_adds_steepest_decay():
    times = np.arange(6.0)
    series = np.array([[np.exp(-0.2 * times), 0 * times], [np.exp(-0.5 * times), 0 * times]]).transpose(0, 2, 1)
    states, responses = compute_production(series, ClassicalSettings())
    np.testing.assert_allclose(responses, np.diff(series, axis=1).reshape(-1, 2) + states * [0.5, 0])
    assert len(compute_production(series, ClassicalSettings(max_transitions=4))[0]) == 4
