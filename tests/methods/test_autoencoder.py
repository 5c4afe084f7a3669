"""The batched model's manual backward pass against one nn.Sequential per seed, and the CPU's kernels against it."""

import numpy as np
import pytest
import torch
from torch import nn

import netmox
from netmox.methods.aenetmox.autoencoder import BatchedAutoencoder
from netmox.methods.aenetmox.cpu_autoencoder import CpuAutoencoder
from netmox.methods.aenetmox.device_training import generate_training_steps, train_on_device
from netmox.methods.aenetmox.training import compute_latent_norms
from netmox.methods.aenetmox.training_plan import iter_epochs
from netmox.settings.aenetmox import AutoencoderSettings


class FixedMaskDropout(nn.Module):
    mask = None

    def forward(self, values):
        return values * self.mask if self.training else values


def build_reference_model(batched, seed):
    """Build an nn.Sequential with the current weights of the model at index `seed` in `batched`."""
    modules = []
    for layer in batched.layers:
        outputs, inputs = layer.weight[seed].shape
        modules.append(nn.Linear(inputs, outputs, bias=layer.gain is None))
        modules[-1].weight.data = layer.weight[seed].clone()
        if layer.gain is None:
            modules[-1].bias.data = layer.bias.view(-1, outputs)[seed].clone()
        else:
            modules += [nn.BatchNorm1d(outputs), nn.ReLU(), FixedMaskDropout()]
    return nn.Sequential(*modules)


@pytest.fixture(scope="module")
def real_features(real_data, human_references):
    """The feature matrix on which AENetMoX trains for pbmc3k."""
    captured_features = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "netmox.methods.aenetmox.training.compute_latent_norms",
            lambda x, *_: captured_features.append(x) or np.ones((1, len(x))),
        )
        netmox.infer(real_data / "expression/pbmc3k/pbmc3k.h5ad", method="aenetmox", references=human_references)
    assert captured_features[0].shape[1] == 26
    return captured_features[0]


def generate_features(n_edges=300, n_features=7):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n_edges, 3)) @ rng.normal(size=(3, n_features))


@pytest.mark.parametrize("source", ["real", "generated"])
def test_training_matches_torch_autograd_and_adam(request, source):
    features = request.getfixturevalue("real_features") if source == "real" else generate_features()
    # In float64, since training magnifies rounding until two correct models diverge.
    rows = torch.tensor(features[:1000])
    settings = AutoencoderSettings(seeds=3, epochs=5)
    rngs = [np.random.default_rng(seed) for seed in range(3)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "float32", torch.float64)
        batched = BatchedAutoencoder([rows.shape[1], 64, 32, 16, 8], rngs, "cpu")
        steps = list(generate_training_steps(rows, sum(batched.hidden_widths), rngs, settings))
    reference_models = [build_reference_model(batched, seed).double() for seed in range(3)]
    assert [m.out_features for m in reference_models[0] if isinstance(m, nn.Linear)] == [
        64,
        32,
        16,
        8,
        16,
        32,
        64,
        rows.shape[1],
    ]

    for step in steps:
        batched.train_step(*step)
    for seed, model in enumerate(reference_models):
        optimiser = torch.optim.Adam(model.parameters(), lr=1e-3)
        dropouts = [module for module in model if isinstance(module, FixedMaskDropout)]
        for batch, masks, _ in steps:
            for dropout, mask in zip(dropouts, masks[seed].split(batched.hidden_widths), strict=True):
                dropout.mask = mask.T
            optimiser.zero_grad()
            nn.functional.mse_loss(model(batch[seed].T), batch[seed].T).backward()
            optimiser.step()
        torch.testing.assert_close(batched.encode_edges(rows.T)[seed].T, model.eval()[:13](rows), atol=1e-5, rtol=1e-5)


def test_each_epoch_samples_each_edge_once_and_drops_a_fifth_of_units():
    rows = torch.arange(600.0)[:, None]
    steps = list(generate_training_steps(rows, 224, [np.random.default_rng(0)], AutoencoderSettings(epochs=2)))
    assert [batch.shape[2] for batch, _, _ in steps] == [256, 256, 88] * 2
    first, second = (torch.cat([step[0].ravel() for step in epoch]).tolist() for epoch in (steps[:3], steps[3:]))
    assert sorted(first) == sorted(second) == list(range(600))
    assert first != second
    assert set(steps[0][1].unique().tolist()) == {0, 1.25}
    assert (steps[0][1] == 0).float().mean() == pytest.approx(0.2, abs=0.01)
    assert not steps[0][1].equal(steps[1][1])


@pytest.mark.parametrize(("n_edges", "hidden_layers"), [(256, (64, 32, 16)), (37, (9, 5)), (5, (3,))])
def test_cpu_gradient_matches_the_batched_model(n_edges, hidden_layers):
    features, settings = generate_features(n_edges), AutoencoderSettings(hidden_layers=hidden_layers, bottleneck=3)
    model = CpuAutoencoder(features, rng := np.random.default_rng(0), settings)
    model.train_epoch(next(iter_epochs(n_edges, [rng], settings)))
    batched = BatchedAutoencoder([7, *hidden_layers, 3], rngs := [np.random.default_rng(0)], "cpu")
    steps = generate_training_steps(torch.tensor(features).float(), sum(batched.hidden_widths), rngs, settings)
    np.testing.assert_allclose(model.state.gradient, batched.compute_gradient(*next(steps)[:2]), atol=1e-5, rtol=1e-4)


def test_cpu_training_matches_the_batched_model():
    """The bottleneck's bias has a gradient of 0, whose rounding error Adam magnifies, so the tolerance is wide."""
    features, settings = generate_features(600), AutoencoderSettings(seeds=2, epochs=5)
    threads = torch.get_num_threads()
    expected = train_on_device(features, [np.random.default_rng([settings.seed, i]) for i in range(2)], settings, "cpu")
    np.testing.assert_allclose(compute_latent_norms(features, settings, "cpu"), expected, atol=0.01)
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize("n_edges", [2, 257])
def test_training_is_reproducible_per_seed_for_any_thread_count(n_edges):
    settings = AutoencoderSettings(seeds=2, epochs=3, hidden_layers="5", bottleneck=2)
    norms = compute_latent_norms(generate_features(n_edges), settings, "cpu")
    assert norms.shape == (2, n_edges)
    assert (norms == compute_latent_norms(generate_features(n_edges), settings, "cpu", threads=2)).all()
    assert (norms[0] != norms[1]).all()
