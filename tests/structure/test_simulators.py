"""The simulators, against reference loops."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netmox import InputError
from netmox.structure.simulators import simulate_netsims, simulate_split, simulate_springs, simulate_trajectories

CHAIN = np.eye(4, k=1, dtype=int)


def simulate_reference_springs(graph, initial, n_times):
    """Return one trajectory, and which of the events 'wall' (a reflection) and 'clip' (a clipped force) occurred."""
    r, v, states, events = initial[:2].copy(), initial[2:].copy(), [], set()

    def compute_force():
        force = -0.1 * (graph.T * (r[:, :, None] - r[:, None, :])).sum(axis=2)
        events.update(["clip"] * bool(np.abs(force).max() > 100))
        return force.clip(-100, 100)

    v += 0.001 * compute_force()
    for step in range(1, 100 * n_times + 1):
        r += 0.001 * v
        over, under = r > 5, r < -5
        r[over], v[over] = 10 - r[over], -np.abs(v[over])
        r[under], v[under] = -10 - r[under], np.abs(v[under])
        events.update(["wall"] * bool((over | under).any()))
        if step % 100 == 0:
            states.append(np.vstack([r, v]))
        v += 0.001 * compute_force()
    return np.array(states), events


@settings(max_examples=8)
@given(seed=st.integers(0, 1000), n_nodes=st.integers(2, 7), count=st.integers(1, 70))
def test_springs_match_reference_loop(seed, n_nodes, count):
    random = np.random.default_rng(seed)
    graph, initial = random.poisson(0.5, (n_nodes, n_nodes)), random.normal(size=(count, 4, n_nodes))
    values = simulate_springs(graph, initial, 5, threads=2)
    for index in {0, count - 1}:
        np.testing.assert_allclose(values[index], simulate_reference_springs(graph, initial[index], 5)[0], atol=1e-11)


def test_wall_reflection_and_force_clipping_match_reference_loop():
    graph, initial = 400 * CHAIN, np.random.default_rng(0).uniform(-4.9, 4.9, (1, 4, 4))
    expected, events = simulate_reference_springs(graph, initial[0], 20)
    assert events == {"wall", "clip"}
    np.testing.assert_allclose(simulate_springs(graph, initial, 20)[0], expected, atol=1e-8)


def test_netsims_match_reference_loop():
    random = np.random.default_rng(1)
    graph, initial = random.poisson(0.4, (6, 6)), random.normal(size=(3, 1, 6))
    original_graph, rates, x, states = graph.copy(), graph.T.astype(float), initial[:, 0].T, []
    np.fill_diagonal(rates, -1)
    for step in range(1, 4900):
        x = x + 0.01 * 0.1 * rates @ x
        if step % 100 == 99:
            states.append(x.T)
    np.testing.assert_allclose(
        simulate_netsims(graph, initial, 49)[:, :, 0], np.stack(states, axis=1), rtol=1e-9, atol=1e-12
    )
    assert np.array_equal(graph, original_graph)


def test_splits_have_published_lengths_and_initial_states():
    data = simulate_trajectories(np.zeros((5, 5), int), "springs", counts={"train": 400, "valid": 2, "test": 3})
    assert [part.shape for part in data.splits.values()] == [(400, 49, 4, 5), (2, 49, 4, 5), (3, 99, 4, 5)]
    assert not np.array_equal(data.train[:2], data.valid)
    positions, velocities = data.train[:, 0, :2], data.train[:, 0, 2:]
    np.testing.assert_allclose(np.linalg.norm(velocities, axis=1), 0.5)
    assert (positions - 0.1 * velocities).std() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("dynamics", ["springs", "netsims"])
def test_noise_levels_scale_the_same_draws(dynamics):
    clean, one, five = (simulate_split(CHAIN, dynamics, "train", 50, noise=level) for level in (0, 1, 5))
    np.testing.assert_allclose(five - clean, 5 * (one - clean), atol=1e-12)
    means = clean.mean(axis=3, keepdims=True)
    draws = (one - clean) / (1 if dynamics == "springs" else means / means.min())
    assert draws.std() == pytest.approx(1, abs=0.03)


def test_netsims_overflow_raises_input_error():
    with pytest.raises(InputError, match="overflows float64"):
        simulate_split(np.full((9, 9), 50), "netsims", "test", 2)
