"""The neural methods' optimised components against reference implementations."""

from itertools import product

import numpy as np
import pytest
import scipy.optimize
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from netmox.settings.neural import NeuralSettings
from netmox.structure.neural.activations import apply_elu, apply_relu_
from netmox.structure.neural.bilevel import compute_bome_direction
from netmox.structure.neural.optimiser import FlatParameters, Optimiser
from netmox.structure.neural.pairs import NodePairs
from netmox.structure.neural.recipe import ISIDG, MPM, NRI, RCSI
from netmox.structure.neural.reservoir import Reservoir
from netmox.structure.neural.series import ScaledSeries
from netmox.structure.neural.training import Trainer
from netmox.structure.trajectories import Trajectories

BATCH_SIZE, N_NODES, LENGTH = 2, 3, 6
seeds = st.integers(0, 2**32 - 1)


def draw_normal(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def create_trainer(recipe, length=LENGTH, **options):
    """Return a small Trainer with the published scaling, and one training batch."""
    sizes = {"neural_width": 5, "neural_batch_size": BATCH_SIZE, "neural_window": 0, "neural_scaling": "range"}
    settings = recipe.resolve_settings(NeuralSettings(**sizes | options), N_NODES)
    series = ScaledSeries(Trajectories(np.random.default_rng(0).normal(size=(4, length, 2, N_NODES))), settings, "cpu")
    return Trainer(recipe, series, settings), next(series.sample_batches(1, np.random.default_rng(0)))


@pytest.mark.parametrize(("activation", "reference"), [(apply_elu, functional.elu), (apply_relu_, functional.relu)])
def test_activations_and_gradients_match_torch(activation, reference):
    values = (draw_normal(0, 500) * torch.logspace(-3, 3, 500)).requires_grad_()
    results = [function(values + 0) for function in (activation, reference)]
    torch.testing.assert_close(*results, atol=2e-7, rtol=1e-6)
    torch.testing.assert_close(*(torch.autograd.grad(result, values, draw_normal(1, 500))[0] for result in results))


def test_optimiser_matches_torch_adam():
    actual, expected = ([torch.nn.Parameter(draw_normal(0, *shape)) for shape in [(3, 2), (4,)]] for _ in range(2))
    adam, reference = Optimiser(FlatParameters(actual), 0.05), torch.optim.Adam(expected, 0.05)
    for _ in range(20):
        adam.update_weights(adam.weights.compute_gradient(sum(part.sin().sum() for part in actual)))
        reference.zero_grad()
        sum(part.sin().sum() for part in expected).backward()
        reference.step()
    torch.testing.assert_close(actual, expected)


def test_learning_rate_halves_after_fifty_losses_without_new_minimum():
    adam, rates = Optimiser(FlatParameters([torch.nn.Parameter(torch.ones(1))]), 1), []
    for loss in [5] * 30 + [4] * 101:
        adam.reduce_rate_on_plateau(loss)
        rates.append(adam.learning_rate)
    assert rates == [1] * 80 + [0.5] * 50 + [0.25]


@given(seeds, st.integers(2, 6), st.booleans())
def test_node_pairs_match_reference_loop(seed, n, has_self_pairs):
    pairs, nodes = NodePairs(n, has_self_pairs), draw_normal(seed, 2, n, 3)
    pairs.mask.copy_(draw_normal(seed + 1, n, n) > -1)
    sources = [[j for j in range(n) if has_self_pairs or j != i] for i in range(n)]
    joined, weights = pairs.concatenate_endpoints(nodes), draw_normal(seed + 2, 2, n, len(sources[0]))
    total, square = torch.zeros(2, n, 6), torch.zeros(2, n, n)
    for i in range(n):
        for k, j in enumerate(sources[i]):
            assert torch.equal(joined[:, i, k], torch.cat([nodes[:, j], nodes[:, i]], dim=1) * pairs.mask[i, j])
            total[:, i] += weights[:, i, k, None] * joined[:, i, k]
            square[:, i, j] = weights[:, i, k]
    torch.testing.assert_close(pairs.sum_incoming(joined, weights), total)
    assert torch.equal(pairs.expand_to_matrix(weights), square)


@given(seeds, st.integers(2, 4))
def test_pruning_matches_published_rule_below_five_edges(seed, n):
    random, pairs, mask = np.random.default_rng(seed), NodePairs(n, True), np.ones((n, n))
    for _ in range(3):
        probabilities = random.random((n, n)) * 0.25
        probabilities[range(n), random.integers(n, size=n)] = 0.9
        likely, degrees = probabilities >= 0.15, mask.sum(axis=1)
        mixed = 0.3 * mask / np.sqrt(np.outer(degrees, degrees)) + 0.7 * likely / likely.sum(axis=1, keepdims=True)
        mask = mixed >= 0.15
        pairs.prune_mask(torch.from_numpy(probabilities), 0.15)
        np.testing.assert_array_equal(pairs.mask, mask)


def test_pruning_keeps_hub_edges_and_an_input_per_node():
    probabilities = torch.eye(12).roll(1, dims=1)
    probabilities[0, 1:9], probabilities[1] = 0.9, 0
    pairs = NodePairs(12, True)
    pairs.prune_mask(probabilities, 0.15)
    assert pairs.mask.sum(dim=1).tolist() == [8, 12] + [1] * 10


def compute_reference_log_odds(model, series):
    """Compute the log-odds of NRI's or iSIDG's encoder in evaluation mode, for one trajectory."""
    encoder, mask, is_iterative = model.encoder, model.pairs.mask, model.recipe.is_iterative

    def apply_block(layers, *parts):
        hidden = functional.elu(layers.second(functional.elu(layers.first(torch.cat(parts)))))
        return layers.norm((hidden.view(2, -1).amax(dim=0) if layers.is_pooled else hidden)[None])[0]

    h = [apply_block(encoder.embedding, node.flatten()) for node in series]
    all_pairs = list(product(range(N_NODES), repeat=2))
    e = {(i, j): apply_block(encoder.first_pair_block, mask[i, j] * h[j], mask[i, j] * h[i]) for i, j in all_pairs}
    h = [
        apply_block(
            encoder.node_block, is_iterative * h[i] + sum(mask[i, j] * e[i, j] for j in range(N_NODES)) / N_NODES
        )
        for i in range(N_NODES)
    ]
    e = [apply_block(encoder.second_pair_block, mask[i, j] * h[j], mask[i, j] * h[i], e[i, j]) for i, j in all_pairs]
    return encoder.classifier(torch.stack(e)).diff().view(N_NODES, N_NODES)


@pytest.mark.parametrize("recipe", [NRI, ISIDG])
def test_encoder_matches_reference_loop(recipe):
    trainer, batch = create_trainer(recipe)
    model = trainer.model
    model.pairs.mask[0, 1] = 0
    model(batch)  # So that the batch norms hold statistics.
    expected = torch.stack([compute_reference_log_odds(model.eval(), series) for series in batch.series])
    torch.testing.assert_close(model.compute_log_odds(batch.series), expected)


def compute_reference_error(model, series, edges, rollout):
    """Compute the decoder's squared error on one trajectory, pair by pair. `edges` is [targets, sources]."""
    decoder, total, memory = model.decoder, 0, {}

    def apply_gru(cell, key, value, t):
        if decoder.gru_cells and t % rollout:
            value = decoder.gru_cells[cell](value, memory[key])
        memory[key] = value
        return value

    for t in range(series.shape[1] - 1):
        if t % rollout == 0:
            x = series[:, t]
        next_states = []
        for i in range(N_NODES):
            incoming = 0
            for j in range(N_NODES):
                message = decoder.message[1](decoder.message[0](torch.cat([x[j], x[i]])).relu()).relu()
                incoming += edges[i, j] * apply_gru(0, (i, j), message, t)
            hidden = decoder.output[0](apply_gru(1, i, torch.cat([x[i], incoming]), t)).relu()
            next_states.append(x[i] + decoder.output[2](decoder.output[1](hidden).relu()))
        x = torch.stack(next_states)
        total += (x - series[:, t + 1]).square().sum()
    return total


@pytest.mark.parametrize(
    ("recipe", "length", "rollout"), [(NRI, LENGTH, 3), (ISIDG, LENGTH, 1), (MPM, LENGTH, 1), (MPM, 49, 3)]
)
@torch.no_grad()
def test_loss_matches_published_formula(recipe, length, rollout):
    trainer, batch = create_trainer(recipe, length, neural_rollout=3)
    model, x = trainer.model, batch.series
    output = model(batch)
    a = output.probabilities
    q = torch.stack([1 - a, a], dim=-1)
    gumbel = torch.stack([torch.zeros_like(a), model.pairs.select_pairs(batch.noise)], dim=-1)
    edges = model.pairs.expand_to_matrix(((q.log() + gumbel) / 0.5).softmax(dim=-1)[..., 1])
    nll = sum(compute_reference_error(model, x[b], edges[b], rollout) for b in range(BATCH_SIZE)) / (
        2 * 5e-5 * BATCH_SIZE * N_NODES
    )
    penalty = (q * q.log()).sum() / (BATCH_SIZE * N_NODES)
    if recipe.is_iterative:
        distances = (x[:, None] - x[:, :, None]).square().sum(dim=(3, 4))
        penalty = 200 * penalty + (50 * a * distances + 20 * a**2).sum() / (BATCH_SIZE * N_NODES**2)
        penalty -= 10 * a.sum(dim=2).log().sum() / (BATCH_SIZE * N_NODES)
    torch.testing.assert_close((output.nll, output.penalty), (nll, penalty), rtol=1e-4, atol=0)


def test_reservoir_matches_recurrence_and_trains_only_readout():
    reservoir, inputs = Reservoir(7, 2, 5, 20, np.random.default_rng(0)), draw_normal(0, BATCH_SIZE, N_NODES, LENGTH, 7)
    states, expected = [torch.zeros(BATCH_SIZE, N_NODES, 20)] * 5, []
    for t in range(LENGTH):
        below = inputs[:, :, t]
        for index, layer in enumerate(reservoir.layers):
            recurrent = states[index] @ layer.weight_hh_l0.T
            below = states[index] = torch.tanh(below @ layer.weight_ih_l0.T + recurrent + layer.bias_ih_l0)
        expected.append(reservoir.readout(torch.cat(states, dim=-1)))
    torch.testing.assert_close(reservoir(inputs), torch.stack(expected, dim=2), atol=1e-4, rtol=1e-4)
    for layer in reservoir.layers:
        assert set(layer.weight_ih_l0.count_nonzero(dim=0).tolist()) == {10}
        assert set(layer.weight_hh_l0.count_nonzero(dim=1).tolist()) == {10}
        assert torch.linalg.eigvals(layer.weight_hh_l0).abs().max() == pytest.approx(0.99, abs=1e-4)
    trainable = [name for name, parameter in reservoir.named_parameters() if parameter.requires_grad]
    assert trainable == ["readout.weight", "readout.bias"]


@given(seeds, st.floats(-3, 3))
def test_bome_direction_solves_constrained_problem(seed, gap):
    outer, inner = draw_normal(seed, 2, 5).double()
    constraint = scipy.optimize.LinearConstraint(inner.numpy(), lb=0.5 * gap)
    solved = scipy.optimize.minimize(
        lambda d: np.square(d - outer.numpy()).sum(), np.zeros(5), constraints=constraint, tol=1e-12
    )
    np.testing.assert_allclose(compute_bome_direction(outer, inner, torch.tensor(gap)), solved.x, atol=1e-4)


def test_bilevel_step_matches_lookahead_on_model_copy():
    (trainer, batch), (reference, _), (copy, _) = (create_trainer(RCSI, rcsi_inner_steps=3) for _ in range(3))
    inner_adam = torch.optim.Adam(copy.model.parameters(), 5e-4)
    for _ in range(3):
        inner_adam.zero_grad()
        copy.model(batch).loss.backward()
        inner_adam.step()
    output = reference.model(batch)
    gap = (output.loss - copy.model(batch).loss).detach()
    error = (reference.bilevel.reservoir(output.decoder_inputs) - batch.series[:, :, 1:]).square().mean().sqrt()
    outer = reference.weights.compute_gradient(error / batch.series[:, :, 1:].std() + output.penalty, retain_graph=True)
    direction = compute_bome_direction(outer, reference.weights.compute_gradient(output.loss), gap)
    assert not torch.allclose(direction, outer)

    assert trainer.bilevel.run_round([batch], readout_only=False) == 4
    torch.testing.assert_close(trainer.bilevel.outer_optimiser.first_moment, 0.1 * direction, rtol=1e-3, atol=1e-4)
    # The weights moved by exactly one step, so the look-ahead was undone.
    assert (trainer.weights.vector - reference.weights.vector).abs().max() == pytest.approx(5e-4, rel=1e-2)
    torch.testing.assert_close(list(trainer.model.buffers()), list(reference.model.buffers()))


def test_readout_rounds_train_only_the_readout():
    trainer, batch = create_trainer(RCSI)
    weights, before = trainer.weights.vector.clone(), trainer.bilevel.compute_reservoir_error(trainer.model(batch))
    trainer.bilevel.run_round([batch] * 20, readout_only=True)
    assert trainer.bilevel.compute_reservoir_error(trainer.model(batch)) < 0.9 * before
    assert torch.equal(trainer.weights.vector, weights)


def test_full_pass_covers_each_training_segment_once():
    values = np.arange(10 * 7, dtype=float).reshape(10, 7, 1, 1).repeat(2, axis=3)
    series = ScaledSeries(
        Trajectories(values), NeuralSettings(neural_length=5, neural_batch_size=7, neural_window=2), "cpu"
    )
    batches = list(series.sample_batches(None, np.random.default_rng(0)))
    unscaled = ((torch.cat([batch.series[:, 0, :, 0] for batch in batches]) + 1) * 55 / 2).round()
    assert sorted(unscaled.tolist()) == [list(range(7 * b + t, 7 * b + t + 5)) for b in range(8) for t in range(3)]
    assert {batch.window.shape[2] for batch in batches} == {3}
    assert len(series.valid) == 2
    assert series.valid.min() > series.train.max()
